"""The wording of NLI4CT's lines, and of those that a registry record adds to them.

The renderer of records and the generator of training claims both write these, so the model meets in use what it met
in training.
"""

import re

from nli4ct_jax.core.trial import Topic

OUTCOME = "Outcome Measurement:"
TITLE = "Arm/Group Title:"
DESCRIPTION = "Arm/Group Description:"
TIME_FRAME = "Time frame:"
OUTCOME_TYPE = "Outcome type:"
ANALYSED = "Overall Number of Participants Analyzed:"
UNIT = "Unit of Measure:"
TOTAL, DEATHS = "Total:", "Deaths from any cause:"
ANALYSIS, ENROLMENT, AGE_AND_SEX = "STATISTICAL ANALYSIS:", "ENROLMENT:", "AGE AND SEX:"
ENROLLED, MINIMUM_AGE, MAXIMUM_AGE = "Participants enrolled:", "Minimum age:", "Maximum age:"
REPORTING, PROTOCOL_ARM = "REPORTING:", "PROTOCOL ARM:"
SERIOUS, OTHER = "serious", "non-serious"
SERIOUSNESS = {
    **dict.fromkeys((Topic.SERIOUS_TOTAL, Topic.SERIOUS_EVENT), SERIOUS),
    **dict.fromkeys((Topic.OTHER_TOTAL, Topic.OTHER_EVENT), OTHER),
}
# The measures of the cells that count participants with any event of a table.
TOTALS = {
    Topic.DEATHS: "Deaths from any cause",
    Topic.SERIOUS_TOTAL: "Any serious adverse event",
    Topic.OTHER_TOTAL: "Any non-serious adverse event",
}

# What a group's number follows in its heading.
INTERVENTION, RESULTS, EVENTS = "INTERVENTION", "Results", "Adverse Events"
BASELINE, FLOW = "Baseline Characteristics", "Participant Flow"
GROUP_HEADING = re.compile(rf"(?:{INTERVENTION}|{RESULTS}|{EVENTS}|{BASELINE}|{FLOW}) (\d+):", re.IGNORECASE)


def group_heading(block: str, number: int) -> str:
    return f"{block} {number}:"


def counts_participants(statistic: str, unit: str) -> bool:
    """Whether the values of a measure with this statistic and unit are numbers of people."""
    is_people = re.fullmatch(r"(?:(?:number|count) of )?(?:participant|patient|subject)s?(?: with .*)?", unit.lower())
    return statistic.lower() == "count of participants" or (statistic.lower() == "number" and bool(is_people))


def event_line(term: str, affected: int, at_risk: int | None, table: str | None = None) -> str:
    """`table` is SERIOUS or OTHER. It stands in every line, since a term can be in both."""
    if at_risk:
        count = f"{affected}/{at_risk} ({affected / at_risk:.2%})"
    else:
        count = f"{affected}/?" if at_risk is None or affected else "0/0 (not assessed: nobody was at risk)"
    return f"{term} {count}, {table}" if table else f"{term} {count}"


def joined(separator: str, *parts: str) -> str:
    return separator.join(filter(None, parts))


def bracketed(text: str) -> str:
    return f" ({text})" if text else ""
