"""A registry record as a trial. docs/registry.md lists the lines that each field becomes."""

from collections.abc import Sequence
from typing import Any

import pydantic

from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import ELIGIBILITY, INTERVENTION, Cell, Line, Topic, Trial
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.registry import schema
from nli4ct_jax.sources.registry.design import design_lines
from nli4ct_jax.sources.registry.events import event_lines
from nli4ct_jax.sources.registry.groups import UNTITLED, Numbering
from nli4ct_jax.sources.registry.results import outcomes_in_order, results_lines
from nli4ct_jax.sources.registry.schema import spelled
from nli4ct_jax.sources.section import Section, add_criteria

# What a whole record has. The registry's API can be asked for only some fields.
_MODULES = {
    "status_module": "status and dates",
    "sponsor_collaborators_module": "sponsor",
    "description_module": "summary",
    "conditions_module": "conditions",
    "design_module": "design",
    "arms_interventions_module": "arms",
    "outcomes_module": "registered outcomes",
    "eligibility_module": "eligibility",
    "contacts_locations_module": "sites",
    "participant_flow_module": "participant flow",
    "baseline_characteristics_module": "baseline characteristics",
    "outcome_measures_module": "outcome results",
    "adverse_events_module": "adverse events",
}
_SEXES = {"ALL": "All, so both women and men", "FEMALE": "Female, so women only", "MALE": "Male, so men only"}


def render(record: Any, source: str) -> Trial:
    try:
        study = schema.Study.model_validate(record)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UserError(f"{source}, {place}: {first['msg']}. Download the whole record again.") from error
    protocol, results = study.protocol_section, study.results_section or schema.Results()
    planned = protocol.arms_interventions_module
    tables: tuple[Sequence[schema.Group], ...] = (
        results.participant_flow_module.groups,
        results.baseline_characteristics_module.groups,
        *(outcome.groups for outcome in results.outcome_measures_module.outcome_measures),
        results.adverse_events_module.event_groups,
    )
    groups = Numbering(group.title for table in tables for group in table)
    # Numbers are given out in this order, so the primary outcome's groups are the first.
    intervention = _intervention(planned, results, groups)
    events = event_lines(results.adverse_events_module, groups)
    eligibility = _eligibility(protocol.eligibility_module)
    return Trial(
        id=protocol.identification_module.nct_id.upper(),
        lines=(*design_lines(protocol), *intervention, *eligibility, *results_lines(results, groups), *events),
        title=protocol.identification_module.brief_title,
        updated=protocol.status_module.last_update_post_date_struct.date or None,
        why_no_results=None if study.results_section else _why_no_results(study.has_results),
        missing=_missing(study),
        other_names=tuple((each.name, *each.other_names) for each in planned.interventions if each.other_names),
    )


def _why_no_results(has_results: bool | None) -> str:
    if has_results is None:
        return "this file does not say whether results are posted"
    return "results are posted, but this file leaves them out" if has_results else "no results posted"


def _missing(study: schema.Study) -> tuple[str, ...]:
    present = study.protocol_section.model_fields_set | (study.results_section or study).model_fields_set
    if study.has_results is False:
        present |= schema.Results.model_fields.keys()
    return tuple(name for module, name in _MODULES.items() if module not in present)


def _intervention(planned: schema.Arms, results: schema.Results, groups: Numbering) -> list[Line]:
    """An outcome's groups may be strata, or only some of the arms, so the protocol's arms always follow."""
    section = Section(INTERVENTION)
    for order, outcome in [each for each in outcomes_in_order(results) if each[1].groups][:1]:
        for number, place, group in groups.number(outcome.groups):
            path = f"resultsSection.outcomeMeasuresModule.outcomeMeasures.{order}.groups.{place}#intervention"
            headings = section.heading(path, shape.group_heading(shape.INTERVENTION, number))
            headings = section.heading(f"{path}.title", group.title or UNTITLED, headings)
            section.paragraphs(f"{path}.description", group.description, Topic.ARM, headings)
    has_groups, module = bool(section.lines), "protocolSection.armsInterventionsModule"
    for place, arm in enumerate(planned.arm_groups):
        path = f"{module}.armGroups.{place}"
        opening = shape.PROTOCOL_ARM if has_groups else shape.group_heading(shape.INTERVENTION, place + 1)
        title = f"{shape.TITLE} " * has_groups + (arm.label or UNTITLED)
        headings = section.heading(f"{path}.label", title, section.heading(path, opening))
        section.paragraphs(f"{path}.description", arm.description, Topic.ARM, headings)
        section.paragraphs(f"{path}.type", spelled(arm.type), Topic.ARM, headings, "Arm type:")
        section.paragraphs(
            f"{path}.interventionNames", "; ".join(arm.intervention_names), Topic.ARM, headings, "Receives:"
        )
    headings = section.heading(f"{module}.interventions#heading", "TREATMENTS:") if planned.interventions else ()
    for place, each in enumerate(planned.interventions):
        path = f"{module}.interventions.{place}"
        aliases = f" (also called {', '.join(each.other_names)})" if each.other_names else ""
        section.add(path, f"{spelled(each.type) or 'Other'}: {each.name}{aliases}", Topic.TREATMENT, headings)
        described = "\n".join(f"{each.name}: {text}" for text in each.description.splitlines() if text.strip())
        section.paragraphs(f"{path}.description", described, Topic.TREATMENT, headings)
    return section.lines


def _eligibility(eligibility: schema.Eligibility) -> list[Line]:
    section, module = Section(ELIGIBILITY), "protocolSection.eligibilityModule"
    written = eligibility.eligibility_criteria.split("\n")
    add_criteria(section, f"{module}.eligibilityCriteria", written, lambda text: " ".join(schema.prose(text).split()))
    volunteers = {True: "accepted", False: "not accepted", None: ""}[eligibility.healthy_volunteers]
    fields = [
        ("minimumAge", shape.MINIMUM_AGE, eligibility.minimum_age, Topic.AGE_LIMIT),
        ("maximumAge", shape.MAXIMUM_AGE, eligibility.maximum_age, Topic.AGE_LIMIT),
        ("sex", "Sex:", _SEXES.get(eligibility.sex, eligibility.sex), Topic.SEX),
        ("healthyVolunteers", "Healthy volunteers:", volunteers, Topic.CRITERION),
        ("studyPopulation", "Study population:", eligibility.study_population, Topic.CRITERION),
    ]
    given = [field for field in fields if field[2]]
    headings = section.heading(f"{module}#heading", shape.AGE_AND_SEX) if given else ()
    for key, name, value, topic in given:
        number, _, unit = value.partition(" ")
        cell = Cell(module, f"{module}#age", name.rstrip(":"), number, unit=unit) if topic == Topic.AGE_LIMIT else None
        section.add(f"{module}.{key}", f"{name} {value}", topic, headings, cell)
    return section.lines
