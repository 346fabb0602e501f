"""`audit`, on a tiny model whose verdicts mean nothing."""

import csv
import json

import pytest
from records import EXAMPLE, saved
from support import call, refusal, run, serving

import nli4ct_jax

TEXT = (EXAMPLE / "example.txt").read_text()
TRIAL = f"--trial={EXAMPLE / 'example.json'}"


@pytest.fixture
def audit(trained, tmp_path):
    def flags(text):
        (tmp_path / "text.txt").write_text(text, newline="")
        return "audit", f"--run={trained()}", f"--text={tmp_path / 'text.txt'}"

    return flags


def test_the_json_places_each_sentence_and_the_api_gives_the_same(audit, trained):
    text = TEXT.replace("\n", "\r\n")
    found = json.loads(run(*audit(text), TRIAL, "--json"))
    assert len(found["sentences"]) == 9
    assert all(text[each["start"] : each["end"]] == each["text"] and each["parts"] for each in found["sentences"])
    assert nli4ct_jax.Checker(trained()).audit(text, EXAMPLE / "example.json").to_dict() == found


def test_the_outcome_table_shows_a_switched_primary_outcome_even_without_results(audit, tmp_path):
    record = json.loads((EXAMPLE / "example.json").read_text())
    trial = f"--trial={saved(tmp_path / 'a.json', {'protocolSection': record['protocolSection'], 'hasResults': False})}"
    found = json.loads(run(*audit(TEXT), trial, "--json"))["outcomes"]
    assert [(each["title"], each["rank"], each["reported"], each["called_primary"]) for each in found] == [
        ("Overall Survival", "primary", True, False),
        ("Progression-free Survival", "secondary", True, True),
        ("Change in Quality of Life", "secondary", False, False),
    ]
    shown = " ".join(run(*audit("The primary outcome was the length of hospital stay."), trial).split())
    assert "Overall Survival: Not found in the text" in shown
    assert "hospital stay: Called primary in the text, but matches no registered outcome" in shown
    assert "edited after registration" in shown
    _, shown, log = call(*audit("The primary outcome was assessed in all patients of NCT00000009."), trial)
    assert ("Called primary" in shown, "names NCT00000009, and was checked against NCT00000000" in log) == (False, True)


def test_the_report_and_the_table_keep_text_as_text(audit, tmp_path):
    run(
        *audit(TEXT + "\n=HYPERLINK(1) <script>alert(1)</script>"),
        TRIAL,
        f"--html={tmp_path / 'a.html'}",
        f"--out={tmp_path / 'a.csv'}",
    )
    page = (tmp_path / "a.html").read_text()
    assert ("<script" in page, page.count('class="sentence '), "record updated 2025-06-02" in page) == (False, 10, True)
    assert page.index("Conflicts with the record") < page.index("Outcomes") < page.index("The text")
    rows = list(csv.DictReader((tmp_path / "a.csv").read_text("utf-8-sig").splitlines(keepends=True)))
    assert (len(rows), next(row["Text"][:3] for row in rows if row["Item"] == "Sentence 10")) == (13, "'=H")


def test_with_auto_only_the_number_leaves_the_machine(audit, monkeypatch):
    with serving(lambda path: (200, (EXAMPLE / "example.json").read_bytes())) as (url, requests):
        monkeypatch.setenv("NLI4CT_REGISTRY_URL", url)
        assert "no NCT number" in refusal(*audit(TEXT), "--trial=auto")
        assert "several" in refusal(*audit("NCT00000000 and NCT00000001"), "--trial=auto")
        assert "Findings:" in run(*audit("We enrolled 420 adults (NCT00000000)."), "--trial=auto")
    assert requests == ["/studies/NCT00000000"]
