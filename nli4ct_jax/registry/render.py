"""A registry record as a trial. docs/registry.md lists the lines that each field becomes."""

from collections.abc import Iterator
from typing import Any

import pydantic

from nli4ct_jax.data import shape
from nli4ct_jax.data.records import SECTIONS, Trial
from nli4ct_jax.errors import UserError
from nli4ct_jax.registry import schema
from nli4ct_jax.registry.events import event_lines
from nli4ct_jax.registry.groups import UNTITLED, Numbering
from nli4ct_jax.registry.results import outcomes_in_order, results_lines
from nli4ct_jax.registry.schema import paragraphs, spelled


def render(record: Any, source: str) -> Trial:
    try:
        study = schema.Study.model_validate(record)
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"]))
        raise UserError(f"{source}, {place}: {first['msg']}. Download the whole record again.") from error
    protocol, results, groups = study.protocol_section, study.results_section or schema.Results(), Numbering()
    # Numbers are given out in this order, so the primary outcome's groups are the first.
    first_groups = next((outcome.groups for outcome in outcomes_in_order(results) if outcome.groups), [])
    intervention = tuple(_intervention(protocol.arms_interventions_module, groups.number(first_groups)))
    events = tuple(event_lines(results.adverse_events_module, groups))
    outcomes = tuple(
        results_lines(results, protocol.design_module.enrollment_info, groups) if study.results_section else ()
    )
    sections = (intervention, tuple(_eligibility(protocol.eligibility_module)), outcomes, events)
    missing = "results are posted, but this file leaves them out" if study.has_results else "no results posted"
    return Trial(
        id=protocol.identification_module.nct_id.upper(),
        sections=dict(zip(SECTIONS, sections, strict=True)),
        is_record=True,
        title=protocol.identification_module.brief_title,
        updated=protocol.status_module.last_update_post_date_struct.date or None,
        why_no_results=None if study.results_section else missing,
    )


def _intervention(planned: schema.Arms, reported: list[tuple[int, schema.Group]]) -> Iterator[str]:
    """An outcome's groups may be strata, or only some of the arms, so the protocol's arms always follow."""
    for number, group in reported:
        yield from (shape.group_heading(shape.INTERVENTION, number), group.title or UNTITLED)
        yield from paragraphs(group.description)
    for number, arm in enumerate(planned.arm_groups, start=1):
        yield "PROTOCOL ARM:" if reported else shape.group_heading(shape.INTERVENTION, number)
        yield f"{shape.TITLE} {arm.label or UNTITLED}" if reported else arm.label or UNTITLED
        yield from paragraphs(arm.description)
        if arm.type:
            yield f"Arm type: {spelled(arm.type)}"
        if arm.intervention_names:
            yield f"Receives: {'; '.join(arm.intervention_names)}"
    if planned.interventions:
        yield "TREATMENTS:"
    for each in planned.interventions:
        aliases = f" (also called {', '.join(each.other_names)})" if each.other_names else ""
        yield f"{spelled(each.type) or 'Other'}: {each.name}{aliases}"
        yield from (f"{each.name}: {paragraph}" for paragraph in paragraphs(each.description))


def _eligibility(eligibility: schema.Eligibility) -> Iterator[str]:
    yield from paragraphs(eligibility.criteria)
    volunteers = {True: "accepted", False: "not accepted", None: ""}[eligibility.healthy_volunteers]
    fields = (
        (shape.MINIMUM_AGE, eligibility.minimum_age),
        (shape.MAXIMUM_AGE, eligibility.maximum_age),
        ("Sex:", spelled(eligibility.sex)),
        ("Healthy volunteers:", volunteers),
        ("Study population:", eligibility.study_population),
    )
    if lines := [f"{name} {value}" for name, value in fields if value]:
        yield from (shape.AGE_AND_SEX, *lines)
