"""Claims and trials as people save them."""

import csv
import dataclasses
import json

import pytest
from support import editing, refusal

from nli4ct_jax.data.claims import read_claims
from nli4ct_jax.data.records import Claim
from nli4ct_jax.errors import UserError

HEADER = "id,Statement,Section_id,Primary_id,Secondary_id,Label"
ROWS = ['007,"Dose ≥ 5 µg, or ""more""; NA",Adverse Events,NCT1,,Entailment', "NA,Both differ,Results,NCT1,NCT2,"]
CLAIMS = [
    Claim("007", 'Dose ≥ 5 µg, or "more"; NA', "Adverse Events", ("NCT1",), "Entailment"),
    Claim("NA", "Both differ", "Results", ("NCT1", "NCT2")),
]
CLEAN = "\n".join([HEADER, *ROWS]) + "\n"


def with_delimiter(delimiter):
    quoted = (
        delimiter.join('"' + cell.replace('"', '""') + '"' for cell in row) for row in csv.reader([HEADER, *ROWS])
    )
    return "\n".join(quoted)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        "Claims for review,,\n\n" + CLEAN.replace("\n", "\n,,,,,\n\n"),
        CLEAN.replace("Both differ", "Both\u00a0differ"),
        with_delimiter(";"),
        with_delimiter("\t"),
        CLEAN.replace(HEADER, " ID ,statement,SECTION ID,primary_id ,Secondary_ID,label"),
        CLEAN.replace("Adverse Events,NCT1,,Entailment", " adverse events , nct1 ,,ENTAILMENT "),
    ],
)
def test_a_table_from_a_spreadsheet_reads_like_a_clean_one(tmp_path, text):
    (tmp_path / "claims.csv").write_bytes(text.encode())
    assert read_claims(tmp_path / "claims.csv") == CLAIMS


@pytest.mark.parametrize("name", ["claims.jsonl", "claims.parquet", "claims[1].parquet"])
def test_every_format_gives_the_same_claims(sample, tmp_path, name):
    import datasets

    records = json.loads((sample / "dev.json").read_text())
    blank = {"Secondary_id": None, "Secondary_evidence_index": None}
    table = datasets.Dataset.from_list([{"id": key, **blank, **record} for key, record in records.items()])
    (table.to_json if name.endswith("jsonl") else table.to_parquet)(tmp_path / name)
    assert read_claims(tmp_path / name) == read_claims(sample / "dev.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("utf-16"), "Save the file as UTF-8"),
        (CLEAN.replace("NA,Both", "007,Both").encode(), "line 3: the id '007' is repeated"),
        (CLEAN.replace("Both differ", "One, two, three").encode(), "line 3: broken CSV .more cells than columns"),
        (CLEAN.replace("Both differ", '"Both').encode(), "broken CSV"),
        (CLEAN.replace("Label", "statement").encode(), "same name"),
        (CLEAN.replace("Both differ", "x" * 10_001).encode(), "limit of 10,000 characters"),
        ("\n".join(ROWS).encode(), "no header row"),
        (HEADER.encode(), "holds no claims"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, content, message):
    (tmp_path / "claims.csv").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_claims(tmp_path / "claims.csv")


def test_a_repeated_evidence_index_counts_once(sample):
    before = read_claims(sample / "dev.json")[0]
    with editing(sample / "dev.json") as claims:
        claims["dev-01"]["Primary_evidence_index"] = [6, 4, 6]
    assert read_claims(sample / "dev.json")[0] == dataclasses.replace(before, evidence=((4, 6),))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Primary_id": "NCT404"}, "trial NCT404 is not in"),
        ({"Section_id": "Methods"}, "unknown Section_id 'Methods'. Use one of: Intervention"),
        ({"Label": "Neutral"}, "unknown Label 'Neutral'"),
        ({"Label": None}, "has no Label"),
        ({"Primary_evidence_index": [99]}, "99 is out of range. The section has 6 lines"),
        ({"Primary_evidence_index": [-1]}, "must list line numbers from 0 up"),
        ({"Statement": " "}, "Statement is missing or empty"),
        ({"Type": "Comparison"}, "Secondary_id is missing"),
        ({"Statement": "word " * 600}, "the limit is"),
    ],
)
def test_a_bad_claim_stops_training_before_anything_is_written(sample, tmp_path, checkpoint, change, message):
    with editing(sample / "train.json") as claims:
        claims["train-02"] |= change
    said = refusal(f"--data={sample}", f"--model={checkpoint()}", f"--out={tmp_path / 'run'}")
    assert message in said
    assert "train-02" in said
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("train.json", '"train-03":', '"train-03"', "train.json, line 4, column 12: broken JSON"),
        ("train.json", "train-03", "train-02", "'train-02' is repeated"),
        ("CT json/FICTION1.json", '"Eligibility": [', '"Eligibility": [1, ', "Eligibility must be a list of lines"),
    ],
)
def test_a_broken_file_is_named(sample, tmp_path, file, old, new, message):
    (sample / file).write_text((sample / file).read_text().replace(old, new))
    assert message in refusal(f"--data={sample}", f"--out={tmp_path / 'run'}")
