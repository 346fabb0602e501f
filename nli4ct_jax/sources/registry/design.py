"""The Design section: what kind of trial it is, who ran it, when and where, and the outcomes that it registered."""

import calendar
import re

from nli4ct_jax.core.trial import DESIGN, Cell, Line, Topic
from nli4ct_jax.sources import shape
from nli4ct_jax.sources.registry import schema
from nli4ct_jax.sources.registry.schema import spelled
from nli4ct_jax.sources.section import Section
from nli4ct_jax.sources.shape import bracketed, joined

_ALLOCATIONS = {
    "RANDOMIZED": "randomized",
    "NON_RANDOMIZED": "not randomized",
    "NA": "not applicable, so not randomized",
}
_MASKINGS = {
    "NONE": "none, so open-label and not blinded",
    "SINGLE": "single masking, so single-blind",
    **{name: f"{name.lower()} masking, so double-blind" for name in ("DOUBLE", "TRIPLE", "QUADRUPLE")},
}
_MASKED = ("PARTICIPANT", "CARE_PROVIDER", "INVESTIGATOR", "OUTCOMES_ASSESSOR")
_MODELS = {"PARALLEL": "parallel groups", "SINGLE_GROUP": "single group"}
_STATUSES = {"TERMINATED": "terminated, so stopped early", "WITHDRAWN": "withdrawn before anyone was enrolled"}
_SPONSORS = {"INDUSTRY": "industry", "NIH": "NIH", "FED": "US government", "OTHER_GOV": "government"}


class _Design(Section):
    def fact(self, path: str, topic: Topic, name: str, said: str, value: str = "", is_count: bool = False) -> None:
        """With a `value`, the fact is typed: it has a cell, which holds the registry's own constant or number."""
        if said:
            path = f"protocolSection.{path}"
            cell = Cell(path, path, name, value, is_count=is_count) if value else None
            self.add(path, f"{name}: {said}", topic, cell=cell)


def design_lines(protocol: schema.Protocol) -> list[Line]:
    section, names = _Design(DESIGN), protocol.identification_module
    section.fact("identificationModule.briefTitle", Topic.TITLE, "Title", names.brief_title)
    section.fact("identificationModule.officialTitle", Topic.TITLE, "Official title", names.official_title)
    section.fact("identificationModule.acronym", Topic.TITLE, "Acronym", names.acronym)
    registered = f"at ClinicalTrials.gov, with the number {names.nct_id}"
    section.fact("identificationModule.nctId", Topic.TITLE, "Registered", registered)
    _methods(section, protocol.design_module, protocol.arms_interventions_module)
    _conduct(section, protocol)
    for name, label, text in (
        ("briefSummary", "Summary:", protocol.description_module.brief_summary),
        ("detailedDescription", "Description:", protocol.description_module.detailed_description),
    ):
        section.paragraphs(f"protocolSection.descriptionModule.{name}", text, Topic.SUMMARY, label=label)
    _outcomes(section, protocol.outcomes_module)
    return section.lines


def _methods(section: _Design, design: schema.Design, planned: schema.Arms) -> None:
    info, masking = design.design_info, design.design_info.masking_info
    section.fact("designModule.studyType", Topic.STUDY_TYPE, "Study type", _said(design.study_type))
    phases = "/".join(phase[-1] for phase in design.phases if phase[-1:].isdigit())
    said = f"{'early ' * ('EARLY_PHASE1' in design.phases)}phase {phases}" if phases else "not applicable"
    section.fact("designModule.phases", Topic.PHASE, "Phase", said * bool(design.phases), phases)
    path = "designModule.designInfo"
    allocation = _said(info.allocation, _ALLOCATIONS)
    section.fact(f"{path}.allocation", Topic.ALLOCATION, "Allocation", allocation, info.allocation)
    who = ", ".join(map(_said, masking.who_masked))
    others = ", ".join(_said(name) for name in _MASKED if name not in masking.who_masked)
    said = joined(
        "; ", _said(masking.masking, _MASKINGS), who and f"masked: {who}", who and others and f"not masked: {others}"
    )
    section.fact(f"{path}.maskingInfo", Topic.MASKING, "Masking", said, masking.masking)
    place = f"protocolSection.{path}"
    section.paragraphs(f"{place}.maskingInfo.maskingDescription", masking.masking_description, Topic.MASKING)
    model = _said(info.intervention_model, _MODELS)
    section.fact(f"{path}.interventionModel", Topic.MODEL, "Design", model, info.intervention_model)
    section.paragraphs(f"{place}.interventionModelDescription", info.intervention_model_description, Topic.MODEL)
    observed = joined(", ", _said(info.observational_model), _said(info.time_perspective))
    section.fact(f"{path}.observationalModel", Topic.MODEL, "Observational design", observed)
    if planned.arm_groups:
        count = str(len(planned.arm_groups))
        section.fact("armsInterventionsModule.armGroups", Topic.ARMS, "Arms", _arms(planned), count)
    section.fact(f"{path}.primaryPurpose", Topic.PURPOSE, "Purpose", _said(info.primary_purpose))
    if (enrolled := design.enrollment_info).count is not None:
        name = "Participants planned" if enrolled.type == "ESTIMATED" else shape.ENROLLED.rstrip(":")
        said = f"{enrolled.count}{bracketed(enrolled.type.lower())}"
        section.fact("designModule.enrollmentInfo", Topic.ENROLMENT, name, said, str(enrolled.count), is_count=True)


def _arms(planned: schema.Arms) -> str:
    arms = planned.arm_groups
    listed = "; ".join(arm.label + bracketed(_said(arm.type)) for arm in arms)
    if len(arms) == 1:
        return f"1, so single-arm with no control group: {listed}"
    has_placebo = re.search("placebo|sham|dummy|vehicle", planned.model_dump_json(), re.IGNORECASE)
    is_controlled = any(re.search("placebo|sham", f"{arm.type} {arm.label}", re.IGNORECASE) for arm in arms)
    return f"{len(arms)}{', placebo-controlled' if is_controlled else '' if has_placebo else ', no placebo'}: {listed}"


def _conduct(section: _Design, protocol: schema.Protocol) -> None:
    status, sponsors = protocol.status_module, protocol.sponsor_collaborators_module
    conditions = "; ".join(protocol.conditions_module.conditions)
    section.fact("conditionsModule.conditions", Topic.CONDITION, "Conditions", conditions)
    for path, name, named in (
        ("leadSponsor", "Sponsor", [sponsors.lead_sponsor]),
        ("collaborators", "Collaborators", sponsors.collaborators),
    ):
        said = "; ".join(each.name + bracketed(_SPONSORS.get(each.kind, "")) for each in named)
        section.fact(f"sponsorCollaboratorsModule.{path}", Topic.SPONSOR, name, said)
    section.fact("statusModule.overallStatus", Topic.STATUS, "Status", _said(status.overall_status, _STATUSES))
    section.fact("statusModule.whyStopped", Topic.STATUS, "Reason for stopping", status.why_stopped)
    for path, name, date in (
        ("startDateStruct", "Start date", status.start_date_struct),
        ("primaryCompletionDateStruct", "Primary completion date", status.primary_completion_date_struct),
        ("completionDateStruct", "Completion date", status.completion_date_struct),
    ):
        said = _date(date.date) + bracketed("estimated" * (date.type == "ESTIMATED"))
        section.fact(f"statusModule.{path}", Topic.DATE, name, said)
    if sites := protocol.contacts_locations_module.locations:
        countries = sorted({site.country for site in sites if site.country})
        said = f"{len(sites)} sites, so multicenter" if len(sites) > 1 else "1 site, so single-center"
        where = f"{len(countries)} countries" if len(countries) > 1 else "1 country"
        said += f", in {where}: {', '.join(countries)}" * bool(countries)
        section.fact("contactsLocationsModule.locations", Topic.SITES, "Sites", said)


def _outcomes(section: Section, registered: schema.RegisteredOutcomes) -> None:
    for rank, outcomes in (
        ("primary", registered.primary_outcomes),
        ("secondary", registered.secondary_outcomes),
        ("other", registered.other_outcomes),
    ):
        for number, outcome in enumerate(outcomes):
            path = f"protocolSection.outcomesModule.{rank}Outcomes.{number}"
            when = bracketed(outcome.time_frame and f"time frame: {outcome.time_frame}")
            cell = Cell(path, path, outcome.measure, "", time_frame=outcome.time_frame, rank=rank)
            text = f"{rank.capitalize()} outcome: {outcome.measure}{when}"
            line = section.add(path, text, Topic.REGISTERED_OUTCOME, cell=cell)
            section.paragraphs(f"{path}.description", outcome.description, Topic.OUTCOME_DETAIL, (line,))


def _said(constant: str, wordings: dict[str, str] | None = None) -> str:
    return (wordings or {}).get(constant) or spelled(constant).lower()


def _date(written: str) -> str:
    if found := re.fullmatch(r"(\d{4})-(0[1-9]|1[0-2])(?:-0?(\d+))?", written):
        return joined(" ", found[3], calendar.month_name[int(found[2])], found[1])
    return written
