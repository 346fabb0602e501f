"""Scores as plain text."""

from collections.abc import Mapping, Sequence
from typing import Any

_NAMES = {"f1": "F1", "auc": "AUC", "ece": "calibration error"}
# The organisers first scored consistency against the label, and later against the original's prediction.
_CONTRAST_NAMES = {"consistency": "consistency (2024 leaderboard)", "agreement": "agreement (revised consistency)"}
_BREAKDOWN = (
    ("verdict", "f1"),
    ("verdict", "accuracy"),
    ("evidence", "f1"),
    ("contrast", "faithfulness"),
    ("contrast", "consistency"),
)


def format_scores(report: Mapping[str, Any]) -> str:
    """`report` comes from `scores.report`. Figures are shown in percent."""
    return "\n\n".join(map(_table, score_tables(report)))


def score_tables(report: Mapping[str, Any]) -> list[list[list[str]]]:
    """The overall scores and their breakdown, each with a header row."""
    baselines = report["baselines"]
    overall = [[f"{report['claims']} claims", "score", "95% interval", *(name.replace("_", " ") for name in baselines)]]
    for part in ("verdict", "evidence", "contrast"):
        for name in report.get(part, {}):
            bounds = report["intervals"][part].get(name, ())
            interval = " to ".join(f"{100 * bound:.1f}" for bound in bounds)
            beside = (_percent(baseline, part, name) for baseline in baselines.values())
            overall.append([_title(part, name), _percent(report, part, name), interval, *beside])
    columns = [(part, name) for part, name in _BREAKDOWN if name in report.get(part, {})]
    groups = [["", "claims", *(_title(*column) for column in columns)]]
    for group, scores in (report["by_section"] | report["by_type"]).items():
        groups.append([group, str(scores["claims"]), *(_percent(scores, *column) for column in columns)])
    return [overall, groups]


def _title(part: str, name: str) -> str:
    return _CONTRAST_NAMES.get(name, name) if part == "contrast" else f"{part} {_NAMES.get(name, name)}"


def _percent(scores: Mapping[str, Any], part: str, name: str) -> str:
    return f"{100 * scores[part][name]:.1f}" if name in scores.get(part, {}) else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    padded = ([title.ljust(first), *map(str.rjust, cells, others, strict=True)] for title, *cells in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
