"""A table's results as Markdown and as a plot."""

import io
import statistics
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from matplotlib.figure import Figure

from experiments.tables.spec import Table

# For each row, the scores of each seed that has been run.
Results = Mapping[str, Sequence[Mapping[str, Any]]]


def markdown(table: Table, results: Results, failed: Collection[str], changes: Sequence[str]) -> str:
    split, published = _published(table)
    count = max(map(len, published.values()))
    titles = [_title(measure) for measure in table.measures]
    lines = [["", "seeds", *titles, *(f"published {title} ({split})" for title in titles[:count])]]
    lines.append(["---", *["---:"] * (len(lines[0]) - 1)])
    for name, row in table.rows.items():
        state = "failed" if name in failed else "not run"
        seeds = f"{len(results[name])} of {len(table.seeds)}" if results[name] else state
        measured = (_cell(_values(results[name], measure)) for measure in table.measures)
        figures = [f"{value:.1f}" for value in published[name]]
        lines.append([row.title.replace("|", r"\|"), seeds, *measured, *figures, *[""] * (count - len(figures))])
    body = "".join(f"| {' | '.join(cells)} |\n" for cells in lines)
    return f"# {table.title}\n\n{_caption(table, changes)} {table.note}".rstrip() + f"\n\n{body}"


def plot(table: Table, results: Results, changes: Sequence[str]) -> bytes:
    split, published = _published(table)
    figure = Figure(figsize=(2.5 + 2.2 * len(table.measures), 2.2 + 0.3 * len(table.rows)), layout="constrained")
    panels = figure.subplots(1, len(table.measures), sharey=True, squeeze=False)[0]
    for column, (measure, axes) in enumerate(zip(table.measures, panels, strict=True)):
        for place, name in enumerate(table.rows):
            if values := _values(results[name], measure):
                spread = statistics.stdev(values) if len(values) > 1 else None
                axes.errorbar(statistics.mean(values), place, xerr=spread, fmt="C0o", label=f"measured ({table.split})")
            if column < len(published[name]):
                axes.plot(published[name][column], place, "C1x", label=f"published ({split})")
        axes.set_xlabel(_title(measure))
        axes.grid(alpha=0.3)
    titles = [row.title + " (not run)" * (not results[name]) for name, row in table.rows.items()]
    panels[0].set_yticks(range(len(titles)), titles, parse_math=False)
    panels[0].set_ylim(len(titles) - 0.5, -0.5)
    marks = dict(zip(*panels[0].get_legend_handles_labels()[::-1], strict=True))
    figure.legend(marks.values(), marks, loc="outside lower center", ncols=2)
    figure.suptitle(f"{table.title}\n{textwrap.fill(_caption(table, changes), 90)}", fontsize=9, parse_math=False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=100)
    return image.getvalue()


def _published(table: Table) -> tuple[str, dict[str, list[float]]]:
    """The paper's figures for the measured split, or else for the one that it has."""
    splits = [split for row in table.rows.values() for split in row.published]
    split = table.split if table.split in splits or not splits else splits[0]
    return split, {name: row.published.get(split, []) for name, row in table.rows.items()}


def _caption(table: Table, changes: Sequence[str]) -> str:
    changed = f" Not the paper's settings: run with {' '.join(changes)}." if changes else ""
    return f"Mean ± standard deviation over seeds, in percent, on {table.split}.{changed}"


def _title(measure: str) -> str:
    return measure.replace(".", " ").replace("f1", "F1")


def _values(seeds: Sequence[Mapping[str, Any]], measure: str) -> list[float]:
    part, _, name = measure.partition(".")
    return [100 * scores[part][name] for scores in seeds if name in scores.get(part, {})]


def _cell(values: Sequence[float]) -> str:
    spread = f" ± {statistics.stdev(values):.1f}" if len(values) > 1 else ""
    return f"{statistics.mean(values):.1f}{spread}" if values else ""
