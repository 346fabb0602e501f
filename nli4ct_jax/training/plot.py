"""The plot of loss and dev scores that a run folder holds."""

import io
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from nli4ct_jax.engine.measures import HEADLINE

Rows = Sequence[Mapping[str, Any]]

_POINTS = 60


def training_plot(rows: Rows) -> bytes:
    """A PNG of the rows of metrics.jsonl, with one line of panels for each stage."""
    stages = list(dict.fromkeys(row["stage"] for row in rows))
    figure = Figure(figsize=(10, 3.4 * len(stages)), layout="constrained")
    for stage, (left, right) in zip(stages, figure.subplots(len(stages), 2, sharex="row", squeeze=False), strict=True):
        own = [row for row in rows if row["stage"] == stage]
        _draw_losses(left, [row for row in own if "loss" in row])
        _draw_scores(right, [row for row in own if "dev" in row])
        for axes, title in ((left, "training loss"), (right, "dev scores (%)")):
            axes.set(title=f"{stage}: {title}", xlabel="update")
            axes.xaxis.set_major_locator(MaxNLocator(integer=True))
            axes.grid(alpha=0.3)
            if axes.lines:
                axes.legend()
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=110)
    return image.getvalue()


def _draw_losses(axes: Axes, rows: Rows) -> None:
    for name, colour in (("evidence", "C0"), ("verdict", "C1")):
        # An update that has no label of this kind logs a loss of 0.
        points = np.array([(row["step"], row[f"{name}_loss"]) for row in rows if row[f"{name}_loss"]])
        if len(points):
            means = np.array([part.mean(axis=0) for part in np.array_split(points, min(_POINTS, len(points)))])
            axes.plot(*means.T, color=colour, label=name)


def _draw_scores(axes: Axes, rows: Rows) -> None:
    for number, (title, part, name) in enumerate(HEADLINE):
        points = [(row["step"], 100 * row["dev"][part][name]) for row in rows if name in row["dev"].get(part, {})]
        if points:
            axes.plot(*np.array(points).T, color=f"C{number}", marker="o", markersize=4, label=title)
