"""The wording of NLI4CT's lines, and of those that a registry record adds to them.

The renderer of records and the generator of training claims both write these, so the model meets in use what it met
in training.
"""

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
REPORTING = "REPORTING:"
SERIOUS, OTHER = "serious", "non-serious"

# What a group's number follows in its heading.
INTERVENTION, RESULTS, EVENTS = "INTERVENTION", "Results", "Adverse Events"
BASELINE, FLOW = "Baseline Characteristics", "Participant Flow"


def group_heading(block: str, number: int) -> str:
    return f"{block} {number}:"


def event_line(term: str, affected: int, at_risk: int | None, table: str | None = None) -> str:
    """`table` is SERIOUS or OTHER. It stands in every line, since a term can be in both."""
    count = (
        f"{affected}/{at_risk} ({affected / at_risk:.2%})" if at_risk else f"{affected}/{'?' if at_risk is None else 0}"
    )
    return f"{term} {count}, {table}" if table else f"{term} {count}"
