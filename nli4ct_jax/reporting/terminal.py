"""A finding, an audit or a trial, as plain text."""

import textwrap
from collections.abc import Iterator, Sequence

from nli4ct_jax.checking.audit import Audit
from nli4ct_jax.core.claim import ROLES
from nli4ct_jax.core.finding import Citation, Finding, Status
from nli4ct_jax.core.trial import NO_SECTION, Trial
from nli4ct_jax.reporting import wording

_WIDTH, _LABEL_WIDTH, _MOST_ROWS_OF_A_LINE = 100, 11, 4
_MOST_LINES, _MOST_LINES_OF_A_PART, _MOST_LINES_IN_AN_AUDIT = 12, 6, 2


def format_finding(finding: Finding) -> str:
    claim, prediction = finding.claim, finding.prediction
    fields = [("Claim:", claim.text), ("Finding:", wording.reading(finding))]
    if prediction.verdict and (claim.label or claim.section):
        gold = f"; labelled {claim.label}" * bool(claim.label)
        fields.append(
            (
                "Verdict:",
                f"{prediction.verdict} (probability of entailment {prediction.entailment_probability:.2f}{gold})",
            )
        )
    if finding.unmentioned and finding.status != Status.SUPPORTED:
        fields.append(("Absent:", f"{', '.join(finding.unmentioned)} (nowhere in the record)"))
    for name, trial in zip(
        [f"{role}:" for role in ROLES] if len(claim.trials) > 1 else ["Trial:"], claim.trials, strict=True
    ):
        fields += [(name, _name(trial)), ("Note:", wording.gaps(trial))]
    lines = list(_fields([*fields, ("Read:", wording.lines_read(finding) * bool(finding.read))]))
    is_split = len(finding.parts) > 1
    for number, part in enumerate(finding.parts, start=1):
        if is_split:
            lines += ["", *_fields([(f"Part {number}:", part.text), ("Finding:", wording.status(part.status))])]
        lines += _fields([("Working:", part.calculation or "")])
        lines += ["Evidence:"] * bool(part.evidence)
        lines += _evidence(finding, part.evidence, _MOST_LINES_OF_A_PART if is_split else _MOST_LINES)
    return "\n".join(lines)


def format_audit(audit: Audit) -> str:
    """A short summary: the counts, the conflicts and the outcomes that need a look."""
    trial, findings = audit.trial, audit.findings
    fields = [("Trial:", _name(trial)), ("Note:", wording.gaps(trial)), ("Audited:", wording.extent(audit))]
    lines = list(_fields([*fields, ("Findings:", wording.tally(findings))]))
    for number, finding in enumerate(findings, start=1):
        for part in (part for part in finding.parts if part.status == Status.CONTRADICTED):
            lines += [
                "",
                *_fields([("Conflict:", f"sentence {number}: {part.text}"), ("Working:", part.calculation or "")]),
            ]
            lines += _evidence(finding, part.evidence[:_MOST_LINES_IN_AN_AUDIT], _MOST_LINES_IN_AN_AUDIT)
    if audit.outcomes:
        ranks = [[each for each in audit.outcomes if each.rank == rank] for rank in ("primary", "secondary")]
        counts = [
            f"{sum(bool(each.sentences) for each in same)} of {len(same)} {same[0].rank}" for same in ranks if same
        ]
        flagged = [
            ("Outcome:", f"{each.title}: {wording.outcome_status(each)}")
            for each in audit.outcomes
            if wording.needs_attention(each)
        ]
        lines += ["", *_fields([("Outcomes:", f"the text reports {' and '.join(counts)} outcomes"), *flagged])]
        lines += _fields([("History:", f"{wording.EDITABLE} {wording.history(trial)}")])
    return "\n".join([*lines, "", _wrapped("", wording.CAUTION)])


def format_trial(trial: Trial) -> str:
    lines = [_printable(_name(trial)), *[f"Note: {wording.gaps(trial)}"] * bool(trial.missing)]
    is_text = bool(trial.section(NO_SECTION))
    for section, texts in list(trial.sections.items())[: 1 if is_text else None]:
        lines += ["", "== Text, which is read as any section ==" if is_text else f"== {section} =="]
        reason = trial.why_empty(section)
        lines += [f"({reason})"] if reason else (f"{i:5}  {_printable(text)}".rstrip() for i, text in enumerate(texts))
    return "\n".join(lines)


def _fields(fields: Sequence[tuple[str, str]]) -> Iterator[str]:
    return (_wrapped(name.ljust(_LABEL_WIDTH), text) for name, text in fields if text)


def _evidence(finding: Finding, citations: Sequence[Citation], most: int) -> Iterator[str]:
    groups, more = wording.evidence_groups(finding, citations, most)
    before: list[str] = []
    for path, members in groups:
        yield from (
            _wrapped("  ", text, 2) for depth, text in enumerate(path) if path[: depth + 1] != before[: depth + 1]
        )
        yield from (
            _wrapped(f"    line {each.line.index:<5}", each.line.text, _MOST_ROWS_OF_A_LINE) for each in members
        )
        before = path
    if more:
        yield f"  {wording.more_lines(more)}, which --json and --html show"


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
