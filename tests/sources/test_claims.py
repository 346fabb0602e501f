"""Claims and trials as people save them."""

import csv
import dataclasses
import json

import pytest
import xlsxwriter
from support import editing, refusal
lazy import datasets

from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.claims import read_claim_rows, read_claims

HEADER = "id,Statement,Section_id,Primary_id,Secondary_id,Label"
ROWS = ['007,"Dose ≥ 5 µg, or ""more""; NA",Adverse Events,NCT1,,Entailment', "NA,Both differ,Results,NCT1,NCT2,"]
CLAIMS = [
    Claim("007", 'Dose ≥ 5 µg, or "more"; NA', (Trial("NCT1"),), "Adverse Events", "Entailment"),
    Claim("NA", "Both differ", (Trial("NCT1"), Trial("NCT2")), "Results"),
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


@pytest.mark.parametrize(
    ("name", "encoding"), [("a.csv", "cp1252"), ("a.csv", "utf-16"), ("a.txt", "utf-16"), ("a.txt", "utf-8")]
)
@pytest.mark.parametrize("text", ["Sjögren’s at 5 µg – or café", "é", "75 mg/m² ± 3°"])
def test_excels_encodings(tmp_path, name, encoding, text):
    (tmp_path / name).write_bytes(f"claim\tNCT number\r\n{text}\tNCT1\r\n".encode(encoding))
    assert read_claims(tmp_path / name) == [Claim("1", text, (Trial("NCT1"),))]


def test_a_workbook_reads_like_its_csv(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "claims.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet = book.add_worksheet()
        for number, row in enumerate([["Claims for review"], [], *csv.reader([HEADER, *ROWS]), [7, 0.5, "", "NCT1"]]):
            sheet.write_row(number, 0, row)
    assert read_claims(tmp_path / "claims.xlsx") == [*CLAIMS, Claim("7", "0.5", (Trial("NCT1"),))]
    (tmp_path / "claims.xlsx").write_text(CLEAN)
    with pytest.raises(UserError, match="not a readable workbook"):
        read_claims(tmp_path / "claims.xlsx")


@pytest.mark.parametrize("second", ["Secondary trial", "Secondary_trial"])
def test_a_reviewers_own_columns_pass_through(tmp_path, second):
    rows = [
        f"claim,NCT number,{second},Type,Section,Label",
        "A,NCT1,NCT2,Safety,Abstract,Supported",
        "B,NCT1,,,Results,",
    ]
    (tmp_path / "a.csv").write_text("\n".join(rows))
    (first, row), (other, _) = read_claim_rows(tmp_path / "a.csv")
    assert (first, other) == (Claim("1", "A", (Trial("NCT1"), Trial("NCT2"))), Claim("2", "B", (Trial("NCT1"),)))
    assert row["Type"] == "Safety"


def test_every_bad_row_is_reported_at_once(tmp_path):
    (tmp_path / "a.csv").write_text("claim,trial\nA,\nB,NCT1\n,NCT1\nThe secondary trial gives docetaxel,NCT1\n")
    with pytest.raises(
        UserError, match=r"(?s)3 problems.*line 2: Trial is missing.*line 4.*line 5: it speaks of a secondary"
    ):
        read_claims(tmp_path / "a.csv")


@pytest.mark.parametrize("name", ["claims.jsonl", "claims.parquet", "claims[1].parquet"])
def test_every_format_gives_the_same_claims(sample, tmp_path, name):
    records = json.loads((sample / "dev.json").read_text())
    blank = {"Secondary_id": None, "Secondary_evidence_index": None}
    table = datasets.Dataset.from_list([{"id": key, **blank, **record} for key, record in records.items()])
    (table.to_json if name.endswith("jsonl") else table.to_parquet)(tmp_path / name)
    assert read_claims(tmp_path / name) == read_claims(sample / "dev.json")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"\0\1\2" + CLEAN.encode(), "Save the file as UTF-8"),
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
        ({"Section_id": "Methods"}, "unknown Section_id 'Methods'. Use one of: Design, Intervention"),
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


@pytest.mark.parametrize("header", ["Study,claim", "Study,What the paper says"])
def test_a_column_under_an_unknown_name_is_told_its_names(tmp_path, header):
    (tmp_path / "a.csv").write_text(f"{header}\nNCT1,It worked\n")
    with pytest.raises(UserError, match=r"Primary_id \(or .*NCT number"):
        read_claims(tmp_path / "a.csv")
