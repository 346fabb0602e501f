"""Scores and verdicts as plain text."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from nli4ct_jax.data.records import ROLES, Case, Prediction

_NAMES = {"f1": "F1", "auc": "AUC"}
_BREAKDOWN = (
    ("verdict", "f1"),
    ("verdict", "accuracy"),
    ("evidence", "f1"),
    ("contrast", "faithfulness"),
    ("contrast", "consistency"),
)


def format_scores(report: Mapping[str, Any]) -> str:
    """`report` comes from `scores.report`. Figures are shown in percent."""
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
    return f"{_table(overall)}\n\n{_table(groups)}"


def format_verdict(case: Case, prediction: Prediction) -> str:
    claim = case.claim
    gold = f"; labelled {claim.label}" if claim.label else ""
    lines = [
        textwrap.fill(f"Claim:    {_printable(claim.statement)}", 100, subsequent_indent=" " * 10),
        f"Verdict:  {prediction.verdict} (probability of entailment {prediction.entailment_probability:.2f}{gold})",
    ]
    for trial, indices in enumerate(prediction.evidence or ()):
        assert prediction.evidence_probabilities
        lines.append(
            f"Evidence: {claim.section} of the {ROLES[trial].lower()} trial, {_printable(claim.trial_ids[trial])}"
        )
        for index in indices:
            text = textwrap.shorten(_printable(case.lines[trial][index]), 80, placeholder=" ...")
            lines.append(f"  {prediction.evidence_probabilities[trial][index]:.2f}  line {index:<3} {text}")
        if not indices:
            lines.append("  no line is above the threshold")
    return "\n".join(lines)


def _printable(text: str) -> str:
    """Keeps a file's text from steering the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)


def _title(part: str, name: str) -> str:
    return name if part == "contrast" else f"{part} {_NAMES.get(name, name)}"


def _percent(scores: Mapping[str, Any], part: str, name: str) -> str:
    return f"{100 * scores[part][name]:.1f}" if name in scores.get(part, {}) else ""


def _table(rows: Sequence[Sequence[str]]) -> str:
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    padded = ([title.ljust(first), *map(str.rjust, cells, others)] for title, *cells in rows)
    return "\n".join("  ".join(cells).rstrip() for cells in padded)
