"""Registry records: how they are rendered, found and fetched."""

import datetime
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from records import ID, saved, study, without_results
from support import call, refusal, run, serving

from nli4ct_jax import UserError, load_trial
from nli4ct_jax.sources.registry import fetch
from nli4ct_jax.sources.registry.groups import Numbering
from nli4ct_jax.sources.registry.schema import Group
from nli4ct_jax.sources.release import Release


@pytest.fixture
def record(tmp_path):
    return saved(tmp_path / "record.json", study())


def test_an_arm_keeps_its_number_and_its_events_whatever_the_tables_order(record):
    assert load_trial(record).sections["Adverse Events"] == (
        *("Adverse Events 1:", "Arm/Group Title: zorvatinib", "Total: 15/50 (30.00%), serious"),
        *("Anaemia 2/50 (4.00%), serious", "Diarrhoea 6/50 (12.00%), serious", "Diarrhoea 31/50 (62.00%), non-serious"),
        *("Adverse Events 2:", "Arm/Group Title: Placebo", "Total: 4/40 (10.00%), serious"),
        *("Anaemia 0/40 (0.00%), serious", "Diarrhoea 1/40 (2.50%), serious", "Diarrhoea 9/40 (22.50%), non-serious"),
        *("REPORTING:", "Non-serious events are listed only above a frequency threshold of 5% in some group."),
    )


def test_every_outcome_is_rendered_and_values_join_on_the_group(record):
    assert load_trial(record).sections["Results"] == (
        *("Outcome Measurement:", "Overall Survival", "Time frame: Up to 3 years", "Outcome type: Primary"),
        *("Results 1:", "Arm/Group Title: Zorvatinib", "Overall Number of Participants Analyzed: 50"),
        *("Median (95% Confidence Interval)", "Unit of Measure: months  18.5 (15 to 23)"),
        *("Results 2:", "Arm/Group Title: Placebo", "Overall Number of Participants Analyzed: 40"),
        *("Median (95% Confidence Interval)", "Unit of Measure: months  9.5 (7 to NA); Not reached"),
        *(
            "STATISTICAL ANALYSIS:",
            "Zorvatinib and Placebo, compared: Hazard Ratio (HR) 0.61 (95% CI 0.4 to 0.9); p <0.01",
        ),
        *("Outcome Measurement:", "Response Rate", "Time frame: Week 12", "Outcome type: Secondary"),
        *(
            "Results 2:",
            "Arm/Group Title: Arm B: Placebo",
            "Measure Type: Number",
            "Unit of Measure: percent  Partial: 8",
        ),
        *("Results 3:", "Arm/Group Title: Marker Positive", "Measure Type: Number"),
        *("Unit of Measure: percent  Complete: 12", "Partial: 30"),
        *("Participant Flow 1:", "Arm/Group Title: Zorvatinib", "Not completed because of Death: 1"),
        *("Participant Flow 2:", "Arm/Group Title: Placebo", "Not completed because of Death: 3"),
    )


def test_a_value_stands_under_its_own_outcome_and_a_withdrawal_under_none(record):
    over = {line.text: [heading.text for heading in line.headings] for line in load_trial(record).lines}
    assert over["Partial: 30"][1:] == [
        "Response Rate",
        "Time frame: Week 12",
        "Results 3:",
        "Arm/Group Title: Marker Positive",
    ]
    assert over["Not completed because of Death: 3"] == ["Participant Flow 2:", "Arm/Group Title: Placebo"]


def changed(tmp_path, change):
    """The text of a record's lines, after a change to its results."""
    content = study()
    change(content["resultsSection"])
    return "\n".join(line.text for line in load_trial(saved(tmp_path / "changed.json", content)).lines)


def test_what_the_registry_leaves_cryptic_is_said_plainly(tmp_path):
    def change(results):
        [analysis] = results["outcomeMeasuresModule"]["outcomeMeasures"][1]["analyses"]
        analysis |= {"ciUpperLimit": None, "ciNumSides": "ONE_SIDED", "nonInferiorityType": "SUPERIORITY"}
        events = results["adverseEventsModule"]
        events["frequencyThreshold"] = "0"
        events["eventGroups"][0] |= {"deathsNumAffected": 0, "deathsNumAtRisk": 0}
        results["moreInfoModule"] = {"limitationsAndCaveats": {"description": "Stopped early."}}

    text = changed(tmp_path, change)
    assert "(one-sided 95% CI with the lower limit 0.4); p <0.01; test type: superiority" in text
    assert "Non-serious events are listed however rare they were." in text
    assert "Deaths from any cause: 0/0 (not assessed: nobody was at risk)" in text
    assert "Limitations: Stopped early." in text


def test_nested_criteria_keep_their_parents_and_prose_is_no_heading(tmp_path):
    content = study()
    content["protocolSection"]["eligibilityModule"]["eligibilityCriteria"] = (
        "Inclusion Criteria:\n* No exclusion based on race\n* Good organs:\n  * ANC 1.5\n* Adult\n"
        "Exclusion Criteria:\nCARDIAC:\n* Heart failure"
    )
    lines = load_trial(saved(tmp_path / "a.json", content)).section("Eligibility")
    found = {line.text: (line.topic, *(heading.text for heading in line.headings)) for line in lines}
    assert found["Adult"] == found["No exclusion based on race"] == ("inclusion", "Inclusion Criteria:")
    assert found["ANC 1.5"] == ("inclusion", "Inclusion Criteria:", "Good organs:")
    assert found["Heart failure"] == ("exclusion", "Exclusion Criteria:", "CARDIAC:")


def test_a_record_saved_with_only_some_fields_names_what_is_missing(tmp_path):
    shown = run("show", f"--trial={saved(tmp_path / 'a.json', {'protocolSection': study()['protocolSection']})}")
    assert "does not say whether results are posted; this file lacks the record's sponsor, summary," in shown


def test_a_records_own_id_decides_and_the_newer_copy_is_used(tmp_path):
    newer = study()
    newer["protocolSection"]["statusModule"]["lastUpdatePostDateStruct"]["date"] = "2025-01-01"
    newer["protocolSection"]["identificationModule"]["nctIdAliases"] = ["NCT00000007"]
    saved(tmp_path / f"{ID}.json", study())
    saved(tmp_path / "NCT00000002.json", newer)
    (tmp_path / "STUDY1.txt").write_text("Nobody died.")
    _, shown, log = call("show", f"--trials={tmp_path}", f"--trial={ID}")
    assert ("record updated 2025-01-01" in shown, "Using the newest" in log) == (True, True)
    assert f"holds {ID}, and not NCT00000002" in refusal("show", f"--trials={tmp_path}", "--trial=NCT00000002")
    assert load_trial("NCT00000007", trials=tmp_path).id == ID
    assert load_trial("study1", trials=tmp_path).sections["Results"] == ("Nobody died.",)


def test_criteria_lose_their_markup_and_treatments_keep_their_other_names(record):
    sections = load_trial(record).sections
    assert sections["Eligibility"] == (
        *("Inclusion Criteria:", "Age >= 18", "ANC > 1.5 x 10^9", "Exclusion Criteria:", "Pregnancy"),
        *("AGE AND SEX:", "Minimum age: 18 Years", "Sex: All, so both women and men"),
    )
    assert sections["Intervention"][:4] == ("INTERVENTION 1:", "Zorvatinib", "INTERVENTION 2:", "Placebo")
    assert {"Arm/Group Title: Active", "Drug: Zorvatinib (also called ZV-12)"} <= set(sections["Intervention"])


@pytest.mark.parametrize(
    ("first", "second", "numbers"),
    [
        (["1 Placebo", "2. Drug"], ["Patients Who Received Drug", "placebo"], [2, 1]),
        (["HR+, HER2+", "HR+, HER2-"], ["HR+, HER2-"], [2]),
        (["A then B", "B then A"], ["B Then A"], [2]),
        (["Drug + Docetaxel", "Placebo"], ["Docetaxel", "Placebo Then Drug"], [3, 4]),
        (["2 Weeks", "Drug 10 mg"], ["4 Weeks", "Drug 1.0 mg"], [3, 4]),
        (["Drug"], ["Drug 120 mg Q4W"], [1]),
        (["Drug"], ["Drug Extension"], [2]),
        (["A Then B", "B Then A"], ["B First A Second", "A First Then B"], [2, 1]),
        (["First Line"], ["Second Line"], [2]),
        (["Drug"], ["Drug", "Drug"], [1, 2]),
        (["", "Drug"], ["Drug", ""], [2, 3]),
    ],
)
def test_groups_match_only_on_good_grounds(first, second, numbers):
    numbering = Numbering()
    numbering.number([Group(id=f"G{i}", title=title) for i, title in enumerate(first)])
    found = numbering.number([Group(id=f"G{i}", title=title) for i, title in enumerate(second)])
    assert [number for number, _, _ in sorted(found, key=lambda each: each[1])] == numbers


def test_show_prints_what_reads_back_as_the_same_trial(record, tmp_path):
    (tmp_path / "copy.json").write_text(run("show", f"--trial={record}", "--json"))
    assert load_trial(tmp_path / "copy.json").sections == load_trial(record).sections
    assert "record updated 2024-05-06" in run("show", f"--trial={record}")


@pytest.mark.parametrize("wrap", [list, lambda studies: {"studies": studies}])
def test_a_file_of_several_studies_lists_them_and_serves_as_trials(tmp_path, wrap):
    page = saved(tmp_path / "page.json", wrap([study(), without_results("NCT00000002")]))
    assert f"{ID}, NCT00000002. Pick one with --trials={page} --trial=" in refusal("show", f"--trial={page}")
    for collection in (page, tmp_path):
        assert "(no results posted)" in run("show", f"--trials={collection}", "--trial=nct00000002")
    assert load_trial(saved(page, wrap([study()]))).id == ID


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"FullStudiesResponse": {}}', "retired v1 format"),
        ("a.json", b'{"studies": []}', "holds no studies"),
        ("a.json", b'{"protocolSection": {}}', "has no nctId"),
        ("a.json", b'{"name": 1}', "not an NLI4CT trial"),
        (
            "a.json",
            json.dumps(study() | {"resultsSection": {"adverseEventsModule": 3}}).encode(),
            "adverseEventsModule",
        ),
        ("a.json", json.dumps(study()).encode()[:200], "broken JSON"),
        ("a.pdf", b"%PDF-1.7", "JSON or plain text"),
        ("a.txt", b" \n", "is empty"),
        ("a.txt", b"%PDF-1.7", "JSON or plain text"),
        ("a", b"\n<!DOCTYPE html><p>Trial</p>", "is a web page"),
        ("a.txt", b"\x89PNG\0\0\0", "Save the file as UTF-8"),
        ("a.txt", b"line\n" * 100_001, "limit of 100,000 lines"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_trial_is_refused_for_its_real_reason(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    assert message in refusal("show", f"--trial={tmp_path / name}")


def test_a_text_file_reads_the_same_however_it_was_saved(tmp_path):
    (tmp_path / "notes.txt").write_bytes("\ufeffAge\u00a0≥ 18\r\n\r\nNo smokers\r\n".encode())
    assert load_trial(tmp_path / "notes.txt").sections["Eligibility"] == ("Age ≥ 18", "", "No smokers")


@pytest.mark.parametrize("nct_id", "NCT00896454 NCT01045421 NCT01631552 NCT01806675 NCT01967823 NCT02308020".split())
def test_real_records_begin_as_nli4ct_renders_them(official, nct_id):
    theirs = Release(str(official / "nli4ct-2023" / "training_data.zip")).find_trial(nct_id).sections
    ours = load_trial(nct_id, trials=official / "registry").sections
    for section in ("Eligibility", "Intervention"):
        a, b = (
            ["".join(line.replace(">=", "").replace("<=", "").split()) for line in each[section]]
            for each in (theirs, ours)
        )
        assert a == b[: len(a)]


@pytest.fixture
def registry(monkeypatch):
    """A registry on loopback: the answers that it will give in turn, and the paths asked of it."""
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    answers = []
    with serving(lambda path: answers.pop(0)) as (url, requests):
        monkeypatch.setenv("NLI4CT_REGISTRY_URL", url)
        yield answers, requests


def test_a_record_is_fetched_through_failures_and_an_alias_and_then_cached(registry):
    answers, requests = registry
    answers += [(503, b""), (429, b"", ("Retry-After", "1")), (301, b"", ("Location", f"/studies/{ID}"))]
    answers += [(200, json.dumps(study()).encode())] * 2
    shown = run("show", "--trial= nct00000009 ")
    assert f"{ID}, Zorvatinib in Lung Cancer (record updated 2024-05-06, fetched {datetime.date.today()})" in shown
    assert run("show", "--trial=NCT00000009") == shown
    assert requests == ["/studies/NCT00000009"] * 3 + [f"/studies/{ID}"]
    run("show", "--trial=NCT00000009", "--refresh")
    assert not answers


def test_an_old_copy_is_fetched_again_and_serves_if_that_fails(registry):
    answers, requests = registry
    answers += [(200, json.dumps(study()).encode()), (403, b"")]
    load_trial(ID)
    os.utime(fetch.cached_path(ID), (noon := datetime.datetime(2020, 2, 3, 12).timestamp(), noon))
    assert (load_trial(ID).fetched, len(requests)) == ("2020-02-03", 2)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ([(404, b"no")], "has no trial"),
        ([(500, b"")] * 4, "HTTP 500"),
        ([(200, b"<html>")], "other than a record"),
        ([(200, b'{"protocolSection": {}}')], "other than a record"),
    ],
)
def test_a_failed_fetch_says_why_and_caches_nothing(registry, given, message):
    answers, _ = registry
    for _ in range(2):
        answers += given
        with pytest.raises(UserError, match=message):
            load_trial(ID)
    assert not answers


def test_only_a_whole_nct_id_is_sent(registry):
    assert "NCT and 8 digits" in refusal("show", "--trial=NCT123")
    assert "No such file" in refusal("show", f"--trial={ID}.json")
    assert registry[1] == []


def test_threads_take_turns_and_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "cache").touch()
    monkeypatch.setenv("NLI4CT_CACHE", str(tmp_path / "cache"))
    waits = []
    monkeypatch.setattr(time, "sleep", waits.append)
    with serving(lambda path: (200, json.dumps(study()).encode())) as (url, _), ThreadPoolExecutor(8) as pool:
        monkeypatch.setenv("NLI4CT_REGISTRY_URL", url)
        assert {trial.id for trial in pool.map(load_trial, [ID] * 16)} == {ID}
    assert sum(wait > 0 for wait in waits) == 15


def test_a_server_that_never_finishes_meets_the_deadline(monkeypatch):
    monkeypatch.setattr(fetch, "_DEADLINE_SECONDS", 0.2)
    released = threading.Event()
    with serving(lambda path: (released.wait(30), (404, b""))[1]) as (url, _):
        monkeypatch.setenv("NLI4CT_REGISTRY_URL", url)
        with pytest.raises(UserError, match=r"within 0\.2 seconds"):
            load_trial(ID)
        released.set()
