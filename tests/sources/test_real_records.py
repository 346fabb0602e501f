"""Every fact and every table cell of real records reaches a line."""

import json
import re
import zipfile

import pytest

from nli4ct_jax import load_trial
from nli4ct_jax.sources.registry.render import render
from nli4ct_jax.sources.trial_files import read_entries

# Where the facts that a reviewer asks about stand in a record, with N for a place in a list.
FACTS = re.compile(
    r"protocolSection\.(?:"
    r"identificationModule\.(?:briefTitle|officialTitle|acronym)"
    r"|statusModule\.(?:overallStatus|whyStopped|(?:start|primaryCompletion|completion)DateStruct)"
    r"|sponsorCollaboratorsModule\.(?:leadSponsor|collaborators)"
    r"|descriptionModule\.\w+|conditionsModule\.conditions|contactsLocationsModule\.locations"
    r"|designModule\.(?:studyType|phases|enrollmentInfo|designInfo\.(?:allocation|maskingInfo|interventionModel|primaryPurpose))"
    r"|outcomesModule\.\w+\.\d+|armsInterventionsModule\.\w+\.\d+"
    r"|eligibilityModule\.(?:eligibilityCriteria|sex|minimumAge|maximumAge))"
    r"|resultsSection\.(?:moreInfoModule\.limitationsAndCaveats|participantFlowModule\.(?:recruitment|preAssignment)Details)"
)
CELLS = re.compile(
    r"resultsSection\..*\.(?:measurements|stats|achievements|reasons|analyses)\.\d+|.*eventGroups\.\d+\.\w+NumAffected"
)


def places(value, path=""):
    yield path, value
    if isinstance(value, dict | list):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from places(each, f"{path}.{key}" if path else key)


def assert_whole(record, trial):
    lines = {line.id: line for line in trial.lines}
    assert len(lines) == len(trial.lines)
    reached = {line.id.partition("#")[0] for line in trial.lines}
    for path, value in places({name: record.get(name, {}) for name in ("protocolSection", "resultsSection")}):
        if value and FACTS.fullmatch(path):
            assert path in reached, (trial.id, path)
        elif CELLS.fullmatch(path):
            keys = ("value", "numSubjects", "numAffected", "paramValue")
            written = str(next((value[key] for key in keys if key in value), "") if isinstance(value, dict) else value)
            if written.strip():
                assert lines[path].cell.value == written.strip(), (trial.id, path)
                assert written.strip() in lines[path].text, (trial.id, path)


def test_records_of_every_shape(official):
    paths = [path for path in (official / "registry").glob("*.json") if "legacy" not in path.name]
    for path in paths:
        parsed = json.loads(path.read_bytes())
        studies = parsed if isinstance(parsed, list) else parsed.get("studies", [parsed])
        for record, entry in zip(studies, read_entries(path), strict=True):
            assert_whole(record, entry.load())
    assert len(paths) > 20


@pytest.mark.slow
def test_a_thousand_records_with_results(official):
    with zipfile.ZipFile(official / "records.zip") as archive:
        names = [name for name in archive.namelist() if name.endswith(".json")]
        for name in names:
            record = json.loads(archive.read(name))
            assert_whole(record, render(record, name))
    assert len(names) == 1077


@pytest.fixture(scope="module")
def real(official):
    with zipfile.ZipFile(official / "records.zip") as archive:
        names = archive.namelist()
        yield lambda nct_id: render(json.loads(archive.read(next(name for name in names if nct_id in name))), nct_id)


def numbers(trial):
    """Each group's number, by its title."""
    titles = (line for line in trial.lines if line.text.startswith("Arm/Group Title") and "groups" in line.id.lower())
    return {
        line.text.partition(": ")[2]: line.headings[-1].text.split()[-1]
        for line in titles
        if "armGroups" not in line.id
    }


def test_one_number_for_one_group(real):
    strata, routes, orders = (numbers(real(name)) for name in ("NCT02087423", "NCT00559585", "NCT00781508"))
    assert len({strata[title] for title in ("Cohort 2", "Cohort 2 PD-L1+ (>=25%)", "Cohort 2 PD-L1+ (<25%)")}) == 3
    assert routes["SC Abatacept"] == routes["Subcutaneous Abatacept"] != routes["IV Abatacept"]
    assert (
        orders["Sildenafil Then Placebo"]
        == orders["Sildenafil First Placebo Second"]
        != orders["Placebo Then Sildenafil"]
    )


def test_an_analysis_gives_no_direction_and_the_reason_for_stopping_is_shown(real):
    assert not any(
        " vs " in line.text.partition(":")[0] for line in real("NCT02008227").lines if line.topic == "analysis"
    )
    assert any(text.startswith("Reason for stopping: ") for text in real("NCT00281099").sections["Design"])
    assert any(text.startswith("Limitations: ") for text in real("NCT00065182").sections["Results"])


def test_design_facts_are_written_as_people_say_them(official):
    design = load_trial(official / "registry" / "NCT01933932.json").sections["Design"]
    assert {"Phase: phase 3", "Allocation: randomized", "Sponsor: AstraZeneca (industry)"} <= set(design)
    assert any(text.startswith("Masking: quadruple masking, so double-blind; masked: participant") for text in design)
