"""`check`, a reviewer's table and the Python API, on a tiny model whose verdicts mean nothing."""

import csv
import json
import subprocess
import sys

import pytest
import python_calamine
from records import ID, saved, study, without_results
from support import SAMPLE, predicted, refusal, run, serving

import nli4ct_jax
from nli4ct_jax.checking import combine
from nli4ct_jax.core import progress
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.finding import Citation, Finding, Part, Prediction, Status
from nli4ct_jax.reporting import terminal
from nli4ct_jax.sources.release import Release

CLAIM = "More patients had serious diarrhea on zorvatinib than on placebo"


@pytest.fixture
def trials(tmp_path):
    return saved(tmp_path / "page.json", [study(), study("NCT00000002", filler=400), without_results("NCT00000003")])


def check(trained, trials, trial, *flags):
    return json.loads(run("check", f"--run={trained()}", f"--trials={trials}", f"--trial={trial}", "--json", *flags))


def test_check_and_the_api_agree_with_predict(trained):
    claim = Release("sample").split("dev")[0]
    expected = json.loads(predicted(trained()))[claim.id]
    path = SAMPLE / "CT json" / f"{claim.trial_ids[0]}.json"
    flags = (f"--run={trained()}", f"--trial={path}", f"--claim={claim.text}")
    found = json.loads(run("check", *flags, f"--section={claim.section.lower()}", "--json"))
    assert found["entailment_probability"] == pytest.approx(expected["Entailment_probability"], abs=1e-4)
    assert [line["index"] for line in found["evidence"]] == expected["Primary_evidence_index"]
    assert all(line["text"] == claim.texts[0][line["index"]] for line in found["evidence"])
    checker = nli4ct_jax.Checker(trained())
    assert checker.check(claim.text, path, section=claim.section).to_dict() == found
    many = checker.check_many(["Nobody died.", claim.text], [path, nli4ct_jax.load_trial(path)], section=claim.section)
    assert many[1].entailment_probability == pytest.approx(found["entailment_probability"], abs=1e-4)


def test_of_a_record_only_the_rows_that_bear_on_the_claim_are_read(trained, trials):
    found = check(trained, trials, "NCT00000002", f"--claim={CLAIM}")
    assert (found["section"], found["section_was_chosen"], 0 < found["lines_read"] < 30) == (
        "Adverse Events",
        True,
        True,
    )
    assert [(line["section"], line["text"]) for line in found["evidence"][:2]] == [
        ("Adverse Events", "Diarrhoea 6/50 (12.00%), serious"),
        ("Adverse Events", "Diarrhoea 1/40 (2.50%), serious"),
    ]
    assert list(found["parts"][0]) == ["text", "finding", "evidence", "calculation"]
    assert check(trained, trials, "NCT00000002", f"--claim={CLAIM}", "--read_all")["lines_read"] == 814
    assert len(check(trained, trials, "NCT00000002", f"--claim={CLAIM}", "--max_evidence=1")["evidence"]) == 1


def test_unread_lines_get_0_and_indices_are_the_sections_own(trained, trials, tmp_path):
    claims = saved(tmp_path / "claims.json", {"a": {"Statement": CLAIM, "Primary_id": "NCT00000002"}})
    found = json.loads(run("predict", f"--run={trained()}", f"--claims={claims}", f"--trials={trials}"))["a"]
    lines = nli4ct_jax.load_trial("NCT00000002", trials=trials).sections[found["Chosen_section"]]
    read = [line for line, chance in zip(lines, found["Primary_evidence_probability"], strict=True) if chance]
    assert 2 <= len(read) <= found["Lines_read"]
    assert "Diarrhoea 6/50 (12.00%), serious" in [lines[index] for index in found["Primary_evidence_index"]]


def test_a_trial_without_results_is_answered_from_its_protocol(trained, trials):
    found = check(trained, trials, "NCT00000003", "--claim=The trial enrolled 90 patients")
    assert (found["evidence"][0]["text"], found["parts"][0]["calculation"]) == (
        "Participants enrolled: 90 (actual)",
        "claim 90, record 90",
    )
    flags = (
        "check",
        "--run=never-opened",
        f"--trials={trials}",
        "--trial=NCT00000003",
        f"--claim={CLAIM}",
        "--section=Results",
    )
    found = json.loads(run(*flags, "--json"))
    assert (found["verdict"], found["reason"], found["evidence"]) == (None, "NCT00000003: no results posted", [])
    assert "No verdict (NCT00000003: no results posted)" in run(*flags)


def test_each_part_of_a_comparison_is_checked_against_the_trial_that_it_names(trained, trials):
    claim = "--claim=The primary trial enrolled 90 patients, whereas the secondary trial excluded pregnant women"
    found = check(trained, trials, ID, "--secondary_trial=NCT00000003", claim)
    assert [{line["role"] for line in part["evidence"]} for part in found["parts"]] == [{"primary"}, {"secondary"}]


def test_the_terminal_puts_a_value_under_its_outcome_and_arm(trials):
    trial = nli4ct_jax.load_trial(ID, trials=trials)
    cited = (Citation(0, trial.section("Results")[8], 0.9),)
    part = Part("It works", Status.UNCERTAIN, cited, "claim 12, record 18.5")
    finding = Finding(
        Claim("1", "It \x1b[2Jworks", (trial,)),
        part.status,
        Prediction("Contradiction", 0.4),
        "Results",
        (part,),
        cited,
    )
    shown = terminal.format_finding(finding)
    assert ("Finding:   Uncertain" in shown, "\x1b" in shown) == (True, False)
    assert shown.splitlines()[-6:] == [
        "Working:   claim 12, record 18.5",
        "Evidence:",
        "  Outcome Measurement: Overall Survival",
        "  Time frame: Up to 3 years",
        "  Results 1: Zorvatinib",
        "    line 8    Unit of Measure: months 18.5 (15 to 23)",
    ]


def test_progress_counts_claims_and_each_record_is_indexed_once(trained, trials, monkeypatch):
    checker, totals, bar = nli4ct_jax.Checker(trained()), [], progress.bar
    monkeypatch.setattr(
        progress,
        "bar",
        lambda title, total, *rest, **named: (totals.append(total), bar(title, total, *rest, **named))[1],
    )
    records = [nli4ct_jax.load_trial(name, trials=trials) for name in (ID, "NCT00000003")]
    results = checker.check_many(["Ninety took part, and pregnant women were excluded"] * 6, records * 3)
    assert (set(totals), [result.trials[0].id for result in results]) == ({6}, [ID, "NCT00000003"] * 3)
    assert checker._system.retriever.index.cache_info().misses == 2


@pytest.mark.parametrize(
    "claims", ["One claim", {"a": "claim"}, [3], None, type("Frame", (list,), {"columns": []})(["name"])]
)
def test_check_many_refuses_what_is_not_a_list_of_claims(trained, trials, claims):
    with pytest.raises(nli4ct_jax.UserError, match=r"list of claims|must be text"):
        nli4ct_jax.Checker(trained()).check_many(claims, nli4ct_jax.load_trial(ID, trials=trials))


def test_a_checker_leaves_its_host_as_it_was(trained, trials):
    code = f"""
import logging, random, numpy, nli4ct_jax
from nli4ct_jax.engine import allocator
allocator.keep_freed_memory = None
def draws():
    return random.random(), numpy.random.random()
def seed():
    random.seed(0), numpy.random.seed(0)
seed(); expected = draws(); seed()
trial = nli4ct_jax.load_trial({ID!r}, trials={str(trials)!r})
nli4ct_jax.Checker({str(trained())!r}).check("Nobody died", trial)
assert (draws(), logging.root.handlers) == (expected, [])
"""
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr


def test_a_workbook_holds_text_as_text_and_an_uncertain_row_has_no_verdict(trained, trials, tmp_path, monkeypatch):
    monkeypatch.setattr(combine, "part_status", lambda *_: Status.UNCERTAIN)
    (tmp_path / "claims.csv").write_text(f"claim,NCT number,Mine\n{CLAIM},{ID},=1+1\n")
    flags = (f"--run={trained()}", f"--claims={tmp_path / 'claims.csv'}", f"--trials={trials}")
    run("predict", *flags, f"--out={tmp_path / 'out.xlsx'}")
    row = dict(
        zip(
            *python_calamine.load_workbook(tmp_path / "out.xlsx")
            .get_sheet_by_index(0, load_merged_cells=False)
            .to_python(),
            strict=True,
        )
    )
    assert (row["Mine"], row["Finding"], row["Verdict"]) == ("=1+1", "uncertain", "")
    assert "Score the file that predict writes with --out=FILE.json" in refusal(
        "score", f"--predictions={tmp_path / 'out.xlsx'}", f"--gold={tmp_path / 'claims.csv'}"
    )


def test_a_table_comes_back_with_its_own_columns_and_no_formula(trained, trials, tmp_path):
    source, out = tmp_path / "claims.csv", tmp_path / "out.csv"
    source.write_text(
        f"Review;;;\nid;Statement;Primary_id;Verdict;Section\n"
        f"007;{CLAIM};{ID};=1+1\n-2;@{CLAIM};nct 00000003;;Results\n"
    )
    flags = ("predict", f"--run={trained()}", f"--claims={source}", f"--trials={trials}")
    for _ in range(2):  # An earlier table may be replaced.
        run(*flags, f"--out={out}")
    first, second = csv.DictReader(out.read_text("utf-8-sig").splitlines(keepends=True))
    assert list(first.values())[:4] == ["007", CLAIM, ID, "'=1+1"]
    assert (first["Finding"] in list(Status), first["Record_date"]) == (True, "2024-05-06")
    assert (second["id"], second["Statement"], second["New_Verdict"]) == ("-2", f"'@{CLAIM}", "")
    assert second["Reading"] == "No verdict (NCT00000003: no results posted)"
    out.write_text(out.read_text().replace("=1+1", "My note"))
    for taken in (source, out):
        assert "not an unchanged file" in refusal(*flags, f"--out={taken}")


def test_predict_fetches_only_when_asked(trained, trials, tmp_path, monkeypatch):
    claims = saved(
        tmp_path / "claims.json", {"a": {"Statement": CLAIM, "Primary_id": ID, "Secondary_id": "NCT00000004"}}
    )
    flags = ("predict", f"--run={trained()}", f"--claims={claims}", f"--trials={trials}")
    with serving(lambda path: (200, json.dumps(study("NCT00000004")).encode())) as (url, requests):
        monkeypatch.setenv("NLI4CT_REGISTRY_URL", url)
        assert "or pass --fetch" in refusal(*flags)
        assert requests == []
        assert "Secondary_evidence_index" in run(*flags, "--fetch")
        assert requests == ["/studies/NCT00000004"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--claim=" + "x" * 10_001, "limit of 10,000 characters"),
        ("--claim= ", "claim is missing or empty"),
        ("--section=Methods", "unknown section 'Methods'"),
        ("--html=report", "ends in .html"),
        ("--claim=The secondary trial gives docetaxel", "only one trial is given"),
    ],
    ids=["long", "blank", "section", "page", "comparison"],
)
def test_a_mistake_is_refused_before_a_model_is_loaded(trials, flag, message):
    assert message in refusal("check", "--run=never-opened", f"--trials={trials}", f"--trial={ID}", "--claim=A", flag)
