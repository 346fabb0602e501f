"""A result, or a trial, as plain text."""

import textwrap

from nli4ct_jax.data.records import ROLES, Trial
from nli4ct_jax.inference.results import Result
from nli4ct_jax.reporting import wording

_WIDTH, _MOST_LINES, _MOST_ROWS_OF_A_LINE = 100, 12, 4


def format_result(result: Result) -> str:
    verdict = wording.verdict(result)
    if result.verdict:
        gold = f"; labelled {result.claim.label}" if result.claim.label else ""
        verdict += f" (probability of entailment {result.entailment_probability:.2f}{gold})"
    fields = [("Claim:", result.claim.statement), ("Verdict:", verdict)]
    if result.not_in_record:
        fields.append(("Absent:", f"{', '.join(result.not_in_record)} (nowhere in the record)"))
    names = [f"{role}:" for role in ROLES] if len(result.trials) > 1 else ["Trial:"]
    fields += [(name, _name(trial)) for name, trial in zip(names, result.trials, strict=True)]
    read = f"; {wording.lines_read(result)}" if result.verdict else ""
    fields.append(("Section:", wording.section(result) + read + " (see --read_all)" * bool(result.prediction.read)))
    lines = [_wrapped(name.ljust(11), text) for name, text in fields]
    return "\n".join([*lines, *_evidence(result)])


def format_trial(trial: Trial) -> str:
    lines = [_printable(_name(trial))]
    for section, texts in trial.sections.items():
        lines += ["", "== Text, which is read as any section ==" if trial.is_text else f"== {section} =="]
        reason = trial.why_empty(section)
        lines += [f"({reason})"] if reason else (f"{i:5}  {_printable(text)}".rstrip() for i, text in enumerate(texts))
        if trial.is_text:
            break
    return "\n".join(lines)


def _evidence(result: Result) -> list[str]:
    if result.prediction.evidence is None:
        return []
    if not result.evidence:
        return ["Evidence:  no line is above the threshold"]
    groups, more = wording.evidence_groups(result, _MOST_LINES)
    lines = ["Evidence:"]
    before: list[str] = []
    for role, headings, members in groups:
        path = [f"{role.capitalize()} trial"] * (len(result.trials) > 1) + headings
        lines += (
            _wrapped("  ", text, 2) for depth, text in enumerate(path) if path[: depth + 1] != before[: depth + 1]
        )
        lines += (
            _wrapped(f"    {line.probability:.2f}  line {line.index:<4} ", line.text, _MOST_ROWS_OF_A_LINE)
            for line in members
        )
        before = path
    return lines + [f"  {wording.more_lines(more)}, which --json and --html show"] * bool(more)


def _name(trial: Trial) -> str:
    title, dates = textwrap.shorten(trial.title, _WIDTH, placeholder=" ..."), wording.dates(trial)
    return trial.id + f", {title}" * bool(title) + f" ({dates})" * bool(dates)


def _wrapped(label: str, text: str, rows: int | None = None) -> str:
    text = " ".join(_printable(text).split())
    indent = " " * len(label)
    return textwrap.fill(
        text,
        _WIDTH,
        initial_indent=label,
        subsequent_indent=indent,
        max_lines=rows,
        placeholder=" ...",
        break_on_hyphens=False,
    )


def _printable(text: str) -> str:
    """Keeps a file's text from steering the terminal."""
    return "".join(character if character.isprintable() else " " for character in text)
