"""`check`, a reviewer's table and the Python API, on a tiny model whose verdicts mean nothing."""

import csv
import json

import pytest
from records import ID, saved, study, without_results
from support import SAMPLE, predicted, refusal, run, serving

import nli4ct_jax
from nli4ct_jax.data.records import Claim, Prediction
from nli4ct_jax.data.release import Release
from nli4ct_jax.inference.results import Question, answer
from nli4ct_jax.inputs.mentions import unmentioned
from nli4ct_jax.inputs.sections import choose_section
from nli4ct_jax.inputs.shortlist import shortlist
from nli4ct_jax.reporting import verdicts

CLAIM = "More patients had serious diarrhea on zorvatinib than on placebo"


@pytest.fixture
def trials(tmp_path):
    return saved(tmp_path / "page.json", [study(), study("NCT00000002", filler=400), without_results("NCT00000003")])


def check(trained, trials, trial, *flags):
    return json.loads(run("check", f"--run={trained()}", f"--trials={trials}", f"--trial={trial}", "--json", *flags))


def test_check_and_the_api_agree_with_predict(trained):
    case = Release("sample").split("dev")[0]
    expected = json.loads(predicted(trained()))[case.claim.id]
    path = SAMPLE / "CT json" / f"{case.claim.trial_ids[0]}.json"
    flags = (f"--run={trained()}", f"--trial={path}", f"--claim={case.claim.statement}")
    found = json.loads(run("check", *flags, f"--section={case.claim.section.lower()}", "--json"))
    assert found["entailment_probability"] == pytest.approx(expected["Entailment_probability"], abs=1e-4)
    assert [line["index"] for line in found["evidence"]] == expected["Primary_evidence_index"]
    assert all(line["text"] == case.lines[0][line["index"]] for line in found["evidence"])
    checker = nli4ct_jax.Checker(trained())
    assert checker.check(case.claim.statement, path, section=case.claim.section).to_dict() == found
    many = checker.check_many(["Nobody died.", case.claim.statement], [path, nli4ct_jax.load_trial(path)])
    assert many[1].entailment_probability == pytest.approx(found["entailment_probability"], abs=1e-4)


def test_a_long_section_is_read_in_part_and_says_so(trained, trials):
    found = check(trained, trials, "NCT00000002", f"--claim={CLAIM}")
    assert (found["section"], found["section_was_chosen"], found["lines_total"]) == ("Adverse Events", True, 814)
    assert 0 < found["lines_read"] < 100
    assert check(trained, trials, "NCT00000002", f"--claim={CLAIM}", "--read_all")["lines_read"] == 814


def test_unread_lines_get_0_and_indices_are_the_sections_own(trained, trials, tmp_path):
    claims = saved(tmp_path / "claims.json", {"a": {"Statement": CLAIM, "Primary_id": "NCT00000002"}})
    found = json.loads(run("predict", f"--run={trained()}", f"--claims={claims}", f"--trials={trials}"))["a"]
    lines = nli4ct_jax.load_trial("NCT00000002", trials=trials).sections[found["Chosen_section"]]
    read = [line for line, chance in zip(lines, found["Primary_evidence_probability"], strict=True) if chance]
    assert len(read) == found["Lines_read"]
    assert [line for line in read if line.startswith(("Diarrhoea", "Arm"))] == [
        *("Arm/Group Title: zorvatinib", "Diarrhoea 6/50 (12.00%), serious", "Diarrhoea 31/50 (62.00%), non-serious"),
        *("Arm/Group Title: Placebo", "Diarrhoea 1/40 (2.50%), serious", "Diarrhoea 9/40 (22.50%), non-serious"),
    ]


@pytest.mark.parametrize(
    ("claim", "line"), [("Some had a fever", "Pyrexia was seen"), ("Two were anemic", "Anaemia: two")]
)
def test_the_last_of_many_plain_lines_is_found_under_another_name(claim, line):
    lines = (*(f"Visit {number} took place as planned" for number in range(5000)), line)
    assert 5000 in shortlist(claim, lines, lambda text: len(text.split()))


@pytest.mark.parametrize(
    ("claim", "section", "quoted"),
    [
        (
            "Anemia was more common on zorvatinib",
            "Adverse Events",
            ["Anaemia 2/50 (4.00%), serious", "Anaemia 0/40 (0.00%), serious"],
        ),
        (
            "The partial response rate was 30 percent if marker positive",
            "Results",
            ["Partial: 30", "Unit of Measure: percent  Partial: 8"],
        ),
        ("It worked", "Results", ["Outcome type: Primary"]),
    ],
)
def test_the_values_that_a_claim_names_in_a_record_are_evidence(trials, claim, section, quoted):
    trial = nli4ct_jax.load_trial(ID, trials=trials)
    nothing = Prediction("Entailment", 0.9, ((),), ((0.1,) * len(trial.sections[section]),))
    [result] = answer([Question(Claim("1", claim, section, (ID,)), (trial,))], lambda cases: {"1": nothing})
    assert sorted(line.text for line in result.evidence) == sorted(quoted)


def test_the_verdict_on_a_record_sees_only_the_rows_that_the_claim_names(trained, trials):
    checker = nli4ct_jax.Checker(trained())
    short, long = (checker.check(CLAIM, nli4ct_jax.load_trial(name, trials=trials)) for name in (ID, "NCT00000002"))
    seen = [long.trials[0].sections["Adverse Events"][index] for index in long.prediction.focus[0]]
    assert [line.split()[0] for line in seen if "/" in line and "Title" not in line].count("Diarrhoea") == 4
    assert not any(line.startswith(("Symptom", "Anaemia")) for line in seen)
    assert short.lines_read == short.lines_total
    assert checker.check("Diarrhea was the most common adverse event", long.trials[0]).prediction.focus is None


def test_a_trial_without_results_gets_a_reason_and_no_verdict(trials):
    flags = ("check", "--run=never-opened", f"--trials={trials}", "--trial=NCT00000003", f"--claim={CLAIM}")
    found = json.loads(run(*flags, "--json"))
    assert (found["verdict"], found["reason"], found["evidence"]) == (None, "NCT00000003: no results posted", [])
    assert "No verdict (NCT00000003: no results posted)" in run(*flags)


@pytest.mark.parametrize(
    ("claim", "absent"),
    [
        (CLAIM, ()),
        ("Anemia was rarer with ZV-12 than with the control treatment", ()),
        ("Pembrolizumab caused Hair loss, a stroke and diarrhoea", ("Pembrolizumab", "Hair loss", "stroke")),
    ],
)
def test_drugs_and_events_that_the_record_lacks_are_listed(trials, claim, absent):
    assert unmentioned(claim, [nli4ct_jax.load_trial(ID, trials=trials)]) == absent


def test_the_section_is_right_for_92_percent_of_dev(official):
    release = Release(str(official / "nli4ct-2023" / "training_data.zip"))
    claims = [case.claim for case in release.split("dev")]
    chosen = [
        choose_section(claim.statement, [release.find_trial(name) for name in claim.trial_ids]) for claim in claims
    ]
    assert sum(section == claim.section for section, claim in zip(chosen, claims, strict=True)) >= 0.92 * len(claims)


def test_the_terminal_puts_a_value_under_its_outcome_and_arm(trials):
    trial = nli4ct_jax.load_trial(ID, trials=trials)
    chances = tuple(0.9 * (index in (4, 8)) for index in range(len(trial.sections["Results"])))
    prediction = Prediction("Contradiction", 0.45, ((4, 8),), (chances,), is_uncertain=True)
    shown = verdicts.format_result(
        nli4ct_jax.Result(Claim("1", "It \x1b[2Jworks", "Results", (ID,)), (trial,), prediction)
    )
    assert "Uncertain, leaning to contradicted or not supported (probability of entailment 0.45)" in shown
    assert "\x1b" not in shown
    assert shown.splitlines()[-4:] == [
        "  Outcome Measurement: Overall Survival",
        "  Time frame: Up to 3 years",
        "  Results 1: Zorvatinib",
        "    0.90  line 8    Unit of Measure: months 18.5 (15 to 23)",
    ]


def test_a_table_comes_back_with_its_own_columns_and_no_formula(trained, trials, tmp_path):
    source, out = tmp_path / "claims.csv", tmp_path / "out.csv"
    source.write_text(f"Review;;;\nid;Statement;Primary_id;Verdict\n007;{CLAIM};{ID};=1+1\n-2;@{CLAIM};nct 00000003;\n")
    flags = ("predict", f"--run={trained()}", f"--claims={source}", f"--trials={trials}")
    for _ in range(2):  # An earlier table may be replaced.
        run(*flags, f"--out={out}")
    first, second = csv.DictReader(out.read_text("utf-8-sig").splitlines(keepends=True))
    assert list(first.values())[:4] == ["007", CLAIM, ID, "'=1+1"]
    assert (first["New_Verdict"] in ("Entailment", "Contradiction"), first["Record_date"]) == (True, "2024-05-06")
    assert (second["id"], second["Statement"], second["New_Verdict"]) == ("-2", f"'@{CLAIM}", "")
    assert second["Reading"] == "No verdict (NCT00000003: no results posted)"
    out.write_text(out.read_text().replace('"Record_date"', '"Record_date","My notes"'))
    for taken in (source, out):
        assert "exists and is not a predictions file" in refusal(*flags, f"--out={taken}")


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
    ],
    ids=["long", "blank", "section", "page"],
)
def test_a_mistake_is_refused_before_a_model_is_loaded(trials, flag, message):
    assert message in refusal("check", "--run=never-opened", f"--trials={trials}", f"--trial={ID}", "--claim=A", flag)
