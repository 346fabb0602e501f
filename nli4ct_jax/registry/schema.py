"""The parts of an API v2 record that are rendered. Any of them may be absent."""

import html
import re
from typing import Annotated, Any

import pydantic
from pydantic.alias_generators import to_camel

from nli4ct_jax.data.fields import plain

# The models have seen these spellings, and NLI4CT has none of the signs.
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "⩾": ">=", "⩽": "<=", "≧": ">=", "≦": "<="})


def _prose(text: str) -> str:
    text = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)  # CommonMark's escapes.
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    return plain(text).translate(_SIGNS)


Prose = Annotated[str, pydantic.AfterValidator(_prose)]
Text = Annotated[Prose, pydantic.AfterValidator(lambda text: " ".join(text.split()))]  # On one line.


class Part(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Group(Part):
    id: str = ""
    title: Text = ""
    description: Prose = ""


class Value(Part):
    """Of one group, in any table."""

    group_id: str = ""
    value: Text = pydantic.Field("", validation_alias=pydantic.AliasChoices("value", "numSubjects"))
    spread: Text = ""
    lower_limit: Text = ""
    upper_limit: Text = ""
    comment: Text = ""


class Denominator(Part):
    units: Text = "Participants"
    counts: list[Value] = []


class Category(Part):
    title: Text = ""
    measurements: list[Value] = []


class Class(Part):
    title: Text = ""
    denoms: list[Denominator] = []
    categories: list[Category] = []


class Analysis(Part):
    group_ids: list[str] = []
    group_description: Text = ""
    param_type: Text = ""
    param_value: Text = ""
    ci_pct_value: Text = ""
    ci_lower_limit: Text = ""
    ci_upper_limit: Text = ""
    dispersion_type: Text = ""
    dispersion_value: Text = ""
    p_value: Text = ""
    statistical_method: Text = ""
    non_inferiority_type: Text = ""
    non_inferiority_comment: Text = ""
    p_value_comment: Text = ""
    estimate_comment: Text = ""
    statistical_comment: Text = ""
    other_analysis_description: Text = ""


class Measure(Part):
    """An outcome, or a baseline characteristic."""

    type: Text = ""
    title: Text = ""
    description: Prose = ""
    population_description: Text = ""
    time_frame: Text = ""
    param_type: Text = ""
    dispersion_type: Text = ""
    unit_of_measure: Text = ""
    groups: list[Group] = []
    denoms: list[Denominator] = []
    classes: list[Class] = []
    analyses: list[Analysis] = []


class Outcomes(Part):
    outcome_measures: list[Measure] = []


class Baseline(Part):
    groups: list[Group] = []
    denoms: list[Denominator] = []
    measures: list[Measure] = []


class Milestone(Part):
    """Or a reason for leaving."""

    type: Text = ""
    values: list[Value] = pydantic.Field([], validation_alias=pydantic.AliasChoices("achievements", "reasons"))


class Period(Part):
    title: Text = ""
    milestones: list[Milestone] = []
    drop_withdraws: list[Milestone] = []


class Flow(Part):
    groups: list[Group] = []
    periods: list[Period] = []


class EventGroup(Group):
    deaths_num_affected: int | None = None
    deaths_num_at_risk: int | None = None
    serious_num_affected: int | None = None
    serious_num_at_risk: int | None = None
    other_num_affected: int | None = None
    other_num_at_risk: int | None = None


class EventCount(Part):
    group_id: str = ""
    num_affected: int | None = None
    num_at_risk: int | None = None
    num_events: int | None = None


class Event(Part):
    term: Text = ""
    organ_system: Text = ""
    notes: Text = ""
    stats: list[EventCount] = []


class Events(Part):
    frequency_threshold: Text = ""
    time_frame: Text = ""
    description: Prose = ""
    event_groups: list[EventGroup] = []
    serious_events: list[Event] = []
    other_events: list[Event] = []


class Results(Part):
    participant_flow_module: Flow = Flow()
    baseline_characteristics_module: Baseline = Baseline()
    outcome_measures_module: Outcomes = Outcomes()
    adverse_events_module: Events = Events()


class Arm(Part):
    label: Text = ""
    type: Text = ""
    description: Prose = ""
    intervention_names: list[Text] = []


class Intervention(Part):
    type: Text = ""
    name: Text = ""
    description: Prose = ""
    other_names: list[Text] = []


class Arms(Part):
    arm_groups: list[Arm] = []
    interventions: list[Intervention] = []


class Eligibility(Part):
    eligibility_criteria: str = ""  # As written, since only an unescaped marker opens a list item.
    minimum_age: Text = ""
    maximum_age: Text = ""
    sex: Text = ""
    healthy_volunteers: bool | None = None
    study_population: Text = ""

    @property
    def criteria(self) -> str:
        return _prose(re.sub(r"^[ \t]*(?:(?:[-*+•]|\d{1,3}[.)])[ \t]+)+", "", self.eligibility_criteria, flags=re.M))


class Identification(Part):
    nct_id: Text
    nct_id_aliases: list[Text] = []
    brief_title: Text = ""


class Date(Part):
    date: Text = ""


class Status(Part):
    last_update_post_date_struct: Date = Date()


class Enrollment(Part):
    count: int | None = None
    type: Text = ""


class Design(Part):
    enrollment_info: Enrollment = Enrollment()


class Protocol(Part):
    identification_module: Identification
    status_module: Status = Status()
    design_module: Design = Design()
    arms_interventions_module: Arms = Arms()
    eligibility_module: Eligibility = Eligibility()


class Study(Part):
    protocol_section: Protocol
    results_section: Results | None = None
    has_results: bool = False


def paragraphs(text: str) -> list[str]:
    return [" ".join(line.split()) for line in text.splitlines() if line.strip()]


def spelled(name: str) -> str:
    """One of the registry's constants, such as GEOMETRIC_MEAN, in words. Other text stays as it is."""
    return name.replace("_", " ").title().replace(" Of ", " of ") if re.fullmatch("[A-Z][A-Z0-9_]*", name) else name
