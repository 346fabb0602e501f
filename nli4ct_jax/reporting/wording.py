"""What the terminal, the pages and the tables all say of a finding."""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from nli4ct_jax.checking.audit import UNREGISTERED, Audit, Outcome
from nli4ct_jax.core.claim import ROLES
from nli4ct_jax.core.errors import some_of
from nli4ct_jax.core.finding import Citation, Finding, Status
from nli4ct_jax.core.trial import Line, Topic, Trial
from nli4ct_jax.sources import shape

# So that no finding is told by its colour alone.
MARKS = {
    Status.CONTRADICTED: "✗",
    Status.UNCERTAIN: "?",
    Status.PARTLY_SUPPORTED: "◐",
    Status.NOT_MENTIONED: "○",
    Status.SUPPORTED: "✓",
}
CAUTION = (
    "A finding is a lead for a person to check, and not medical advice. The checker makes mistakes, so read the lines."
)
EDITABLE = "A record's outcomes can be edited after registration, so compare its earlier versions too."


class Group(NamedTuple):
    """Evidence lines that stand under the same headings."""

    path: list[str]
    citations: list[Citation]


def status(found: Status) -> str:
    return found.replace("_", " ").capitalize()


def reading(finding: Finding) -> str:
    return f"No verdict ({finding.prediction.reason})" if finding.prediction.reason else status(finding.status)


def dates(trial: Trial) -> str:
    known = (("record updated", trial.updated), ("fetched", trial.fetched))
    return ", ".join(f"{name} {date}" for name, date in known if date)


def gaps(trial: Trial) -> str:
    """What the record cannot speak of."""
    missing = f"this file lacks the record's {', '.join(trial.missing)}" if trial.missing else ""
    return "; ".join(filter(None, (trial.why_no_results, missing)))


def history(trial: Trial) -> str:
    return f"https://clinicaltrials.gov/study/{trial.id}?tab=history"


def lines_read(finding: Finding) -> str:
    where = f" of {finding.claim.section}" * bool(finding.claim.section)
    if len(finding.read) == finding.line_count:
        return f"all {finding.line_count:,} lines{where} read"
    return f"{len(finding.read):,} of {finding.line_count:,} lines{where} read"


def evidence_groups(finding: Finding, citations: Sequence[Citation], most: int) -> tuple[list[Group], int]:
    """The likeliest of the lines, under their headings, and how many more there are."""
    body = [each for each in citations if each.line.topic != Topic.HEADING and each.line.text.strip()] or list(
        citations
    )
    shown = sorted(sorted(range(len(body)), key=lambda place: -(body[place].probability or 0))[:most])

    def path(each: Citation) -> list[str]:
        return [f"{ROLES[each.trial]} trial"] * (len(finding.claim.trials) > 1) + list(headings(each.line))

    grouped = itertools.groupby((body[place] for place in shown), path)
    return [Group(above, list(group)) for above, group in grouped], len(body) - len(shown)


def headings(line: Line) -> Iterator[str]:
    """A heading and the title after it become one. A line without any stands under its section."""
    pending = ""
    for text in (heading.text.strip() for heading in line.headings):
        if not pending and (text in (shape.OUTCOME, shape.PROTOCOL_ARM) or shape.GROUP_HEADING.fullmatch(text)):
            pending = text
        else:
            yield f"{pending} {text.removeprefix(shape.TITLE).strip()}".strip()
            pending = ""
    yield from filter(None, [pending if line.headings else line.section])


def more_lines(count: int) -> str:
    return f"and {count} more line{'s' * (count > 1)}"


def tally(findings: Sequence[Finding]) -> str:
    counts = collections.Counter(finding.status for finding in findings)
    return ", ".join(f"{counts[each]} {status(each).lower()}" for each in Status if counts[each])


def extent(audit: Audit) -> str:
    start, end = audit.span
    what = (
        "the whole text"
        if (start, end) == (0, len(audit.text))
        else f"the abstract, characters {start:,} to {end:,} of {len(audit.text):,}"
    )
    return f"{len(audit.findings)} sentence{'s' * (len(audit.findings) != 1)} in {what}"


def mismatch(audit: Audit) -> str:
    return f"The text names {some_of(audit.other_trials)}, and was checked against {audit.trial.id}." * bool(
        audit.other_trials
    )


def outcome_status(outcome: Outcome) -> str:
    where = f"sentence{'s' * (len(outcome.sentences) > 1)} {', '.join(str(number + 1) for number in outcome.sentences)}"
    if outcome.is_promoted:
        registered = (
            "matches no registered outcome" if outcome.rank == UNREGISTERED else f"is registered as {outcome.rank}"
        )
        return f"Called primary in the text, but {registered}. Named in {where}"
    return f"Reported in {where}" if outcome.sentences else "Not found in the text"


def needs_attention(outcome: Outcome) -> bool:
    return outcome.is_promoted or (outcome.rank == "primary" and not outcome.sentences)
