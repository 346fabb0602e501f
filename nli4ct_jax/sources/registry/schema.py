"""The parts of an API v2 record that are rendered. Any of them may be absent."""

import html
import re
from typing import Annotated, Any

import pydantic
from pydantic.alias_generators import to_camel

from nli4ct_jax.sources.fields import plain

# The models have seen these spellings, and NLI4CT has none of the signs.
_SIGNS = str.maketrans({"≥": ">=", "≤": "<=", "⩾": ">=", "⩽": "<=", "≧": ">=", "≦": "<="})


def prose(text: str) -> str:
    text = re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", text)  # CommonMark's escapes.
    text = re.sub(r"&#?\w+;", lambda entity: html.unescape(entity[0]), text)
    return plain(text).translate(_SIGNS)


Prose = Annotated[str, pydantic.AfterValidator(prose)]
Text = Annotated[Prose, pydantic.AfterValidator(lambda text: " ".join(text.split()))]  # On one line.


class Module(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(alias_generator=to_camel, coerce_numbers_to_str=True, defer_build=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, given: Any) -> Any:
        return {name: value for name, value in given.items() if value is not None} if isinstance(given, dict) else given


class Group(Module):
    id: str = ""
    title: Text = ""
    description: Prose = ""


class Value(Module):
    """Of one group, in any table."""

    group_id: str = ""
    value: Text = pydantic.Field(default="", validation_alias=pydantic.AliasChoices("value", "numSubjects"))
    spread: Text = ""
    lower_limit: Text = ""
    upper_limit: Text = ""
    comment: Text = ""


class Denominator(Module):
    units: Text = "Participants"
    counts: list[Value] = []


class Category(Module):
    title: Text = ""
    measurements: list[Value] = []


class Class(Module):
    title: Text = ""
    denoms: list[Denominator] = []
    categories: list[Category] = []


class Analysis(Module):
    group_ids: list[str] = []
    group_description: Text = ""
    param_type: Text = ""
    param_value: Text = ""
    ci_pct_value: Text = ""
    ci_num_sides: Text = ""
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


class Measure(Module):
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


class Outcomes(Module):
    outcome_measures: list[Measure] = []


class Baseline(Module):
    population_description: Prose = ""
    groups: list[Group] = []
    denoms: list[Denominator] = []
    measures: list[Measure] = []


class Milestone(Module):
    """Or a reason for leaving."""

    type: Text = ""
    values: list[Value] = pydantic.Field([], validation_alias=pydantic.AliasChoices("achievements", "reasons"))


class Period(Module):
    title: Text = ""
    milestones: list[Milestone] = []
    drop_withdraws: list[Milestone] = []


class Flow(Module):
    recruitment_details: Prose = ""
    pre_assignment_details: Prose = ""
    groups: list[Group] = []
    periods: list[Period] = []


class EventGroup(Group):
    deaths_num_affected: int | None = None
    deaths_num_at_risk: int | None = None
    serious_num_affected: int | None = None
    serious_num_at_risk: int | None = None
    other_num_affected: int | None = None
    other_num_at_risk: int | None = None


class EventCount(Module):
    group_id: str = ""
    num_affected: int | None = None
    num_at_risk: int | None = None
    num_events: int | None = None


class Event(Module):
    term: Text = ""
    organ_system: Text = ""
    notes: Text = ""
    stats: list[EventCount] = []


class Events(Module):
    frequency_threshold: Text = ""
    time_frame: Text = ""
    description: Prose = ""
    event_groups: list[EventGroup] = []
    serious_events: list[Event] = []
    other_events: list[Event] = []


class Limitations(Module):
    description: Prose = ""


class MoreInfo(Module):
    limitations_and_caveats: Limitations = Limitations()


class Results(Module):
    more_info_module: MoreInfo = MoreInfo()
    participant_flow_module: Flow = Flow()
    baseline_characteristics_module: Baseline = Baseline()
    outcome_measures_module: Outcomes = Outcomes()
    adverse_events_module: Events = Events()


class Arm(Module):
    label: Text = ""
    type: Text = ""
    description: Prose = ""
    intervention_names: list[Text] = []


class Intervention(Module):
    type: Text = ""
    name: Text = ""
    description: Prose = ""
    other_names: list[Text] = []


class Arms(Module):
    arm_groups: list[Arm] = []
    interventions: list[Intervention] = []


class Eligibility(Module):
    eligibility_criteria: str = ""  # As written, since only an unescaped marker opens a list item.
    minimum_age: Text = ""
    maximum_age: Text = ""
    sex: Text = ""
    healthy_volunteers: bool | None = None
    study_population: Text = ""


class Identification(Module):
    nct_id: Text
    brief_title: Text = ""
    official_title: Text = ""
    acronym: Text = ""


class Date(Module):
    date: Text = ""
    type: Text = ""


class Status(Module):
    overall_status: Text = ""
    why_stopped: Text = ""
    start_date_struct: Date = Date()
    primary_completion_date_struct: Date = Date()
    completion_date_struct: Date = Date()
    last_update_post_date_struct: Date = Date()


class Organisation(Module):
    name: Text = ""
    kind: Text = pydantic.Field(default="", validation_alias="class")


class Sponsors(Module):
    lead_sponsor: Organisation = Organisation()
    collaborators: list[Organisation] = []


class Description(Module):
    brief_summary: Prose = ""
    detailed_description: Prose = ""


class Conditions(Module):
    conditions: list[Text] = []


class Masking(Module):
    masking: Text = ""
    who_masked: list[Text] = []
    masking_description: Prose = ""


class DesignInfo(Module):
    allocation: Text = ""
    intervention_model: Text = ""
    intervention_model_description: Prose = ""
    observational_model: Text = ""
    time_perspective: Text = ""
    primary_purpose: Text = ""
    masking_info: Masking = Masking()


class Enrollment(Module):
    count: int | None = None
    type: Text = ""


class Design(Module):
    study_type: Text = ""
    phases: list[Text] = []
    design_info: DesignInfo = DesignInfo()
    enrollment_info: Enrollment = Enrollment()


class RegisteredOutcome(Module):
    measure: Text = ""
    description: Prose = ""
    time_frame: Text = ""


class RegisteredOutcomes(Module):
    primary_outcomes: list[RegisteredOutcome] = []
    secondary_outcomes: list[RegisteredOutcome] = []
    other_outcomes: list[RegisteredOutcome] = []


class Location(Module):
    country: str = ""


class Locations(Module):
    locations: list[Location] = []


class Protocol(Module):
    identification_module: Identification
    status_module: Status = Status()
    sponsor_collaborators_module: Sponsors = Sponsors()
    description_module: Description = Description()
    conditions_module: Conditions = Conditions()
    design_module: Design = Design()
    arms_interventions_module: Arms = Arms()
    outcomes_module: RegisteredOutcomes = RegisteredOutcomes()
    eligibility_module: Eligibility = Eligibility()
    contacts_locations_module: Locations = Locations()


class Study(Module):
    protocol_section: Protocol
    results_section: Results | None = None
    has_results: bool | None = None


def spelled(name: str) -> str:
    """One of the registry's constants, such as GEOMETRIC_MEAN, in words. Other text stays as it is."""
    return name.replace("_", " ").title().replace(" Of ", " of ") if re.fullmatch("[A-Z][A-Z0-9_]*", name) else name
