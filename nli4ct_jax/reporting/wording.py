"""What the terminal, the page and the table all say of a result."""

import itertools
from collections.abc import Iterator

from nli4ct_jax.data import shape
from nli4ct_jax.data.records import ENTAILMENT, Trial
from nli4ct_jax.inference.results import EvidenceLine, Result


def verdict(result: Result) -> str:
    """NLI4CT has no label for "not mentioned", so its Contradiction covers that too."""
    if result.verdict is None:
        return f"No verdict ({result.reason})"
    meaning = "supported" if result.verdict == ENTAILMENT else "contradicted or not supported"
    return f"Uncertain, leaning to {meaning}" if result.uncertain else meaning.capitalize()


def dates(trial: Trial) -> str:
    known = (("record updated", trial.updated), ("fetched", trial.fetched))
    return ", ".join(f"{name} {date}" for name, date in known if date)


def section(result: Result) -> str:
    if all(trial.is_text for trial in result.trials):
        return f"The whole text, read as {result.section}"
    return result.section + " (chosen automatically)" * result.claim.section_was_chosen


def lines_read(result: Result) -> str:
    if result.lines_read == result.lines_total:
        return f"all {result.lines_total:,} lines read"
    return f"{result.lines_read:,} of {result.lines_total:,} lines read"


def evidence_groups(result: Result, most: int) -> tuple[Iterator[tuple[str, list[str], list[EvidenceLine]]], int]:
    """The likeliest lines that the verdict saw, by role and under their headings, and how many more there are."""
    lines = [line for line in result.evidence if not line.is_heading and line.text.strip()] or list(result.evidence)
    focus = dict(zip(("primary", "secondary"), result.prediction.focus or (), strict=False))
    deciding = [line for line in lines if line.index in focus.get(line.role, ())] or lines
    shown = sorted(
        sorted(deciding, key=lambda line: -line.probability)[:most], key=lambda line: (line.role, line.index)
    )
    grouped = itertools.groupby(shown, lambda line: (line.role, line.headings))
    return ((role, _headings(above), list(group)) for (role, above), group in grouped), len(lines) - len(shown)


def more_lines(count: int) -> str:
    return f"and {count} more line{'s' * (count > 1)}"


def _headings(lines: tuple[str, ...]) -> list[str]:
    """A heading and the title after it become one."""
    merged: list[str] = []
    for line in lines:
        if merged and (line.startswith(shape.TITLE) or merged[-1] == shape.OUTCOME or _is_bare_arm(merged[-1])):
            merged[-1] += f" {line.removeprefix(shape.TITLE).strip()}"
        else:
            merged.append(line)
    return merged


def _is_bare_arm(heading: str) -> bool:
    return heading.startswith(shape.INTERVENTION) and heading.endswith(":")
