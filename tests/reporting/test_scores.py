import json
import zipfile

import hypothesis
import pytest
from hypothesis import strategies as st
from support import editing, refusal, run

from nli4ct_jax.core.claim import Claim, Rewrite
from nli4ct_jax.core.finding import Prediction
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.reporting import scores
from nli4ct_jax.sources.release import Release

VERDICTS = ("Contradiction", "Entailment")


def scored(tmp_path, predictions, gold, *flags):
    (tmp_path / "predictions.json").write_text(json.dumps(predictions))
    return json.loads(
        run("score", f"--predictions={tmp_path / 'predictions.json'}", f"--gold={gold}", "--json", *flags)
    )


def test_the_reference_values_of_2023(official, tmp_path):
    data = official / "nli4ct-2023" / "training_data.zip"
    gold = zipfile.ZipFile(data).extract("training_data/dev.json", tmp_path)
    predictions = {
        claim.id: {"Prediction": VERDICTS[claim.id[0].isdigit()]}
        | {
            f"{role}_evidence_index": list(range(0, len(lines), 2))
            for role, lines in zip(("Primary", "Secondary"), claim.texts, strict=False)
        }
        for claim in Release(str(data)).split("dev")
    }
    report = scored(tmp_path, predictions, gold, f"--trials={data}")
    found = [report[part][name] for part in ("verdict", "evidence") for name in ("precision", "recall", "f1")]
    assert found == pytest.approx([0.496296, 0.670000, 0.570213, 0.458758, 0.519412, 0.487205], abs=1e-6)
    assert report["baselines"]["every_line"]["evidence"]["f1"] == pytest.approx(0.622, abs=5e-4)
    assert report["baselines"]["always_entailment"]["verdict"]["f1"] == pytest.approx(2 / 3)


def test_the_reference_values_of_2024(official, tmp_path):
    gold = official / "nli4ct-2024" / "gold_practice_test.json"
    predictions = {key: {"Prediction": VERDICTS[key[0].isdigit()]} for key in json.loads(gold.read_text())}
    report = scored(tmp_path, predictions, gold)
    expected = {"faithfulness": 0.357143, "consistency": 0.475093, "agreement": 0.555417}
    assert report["contrast"] == pytest.approx(expected, abs=1e-6)
    assert report["verdict"]["f1"] == pytest.approx(0.570213, abs=1e-6)
    assert "evidence" not in report
    table = run("score", f"--predictions={tmp_path / 'predictions.json'}", f"--gold={gold}")
    assert ("consistency (2024 leaderboard)" in table, "agreement (revised consistency)" in table) == (True, True)


def test_the_contrast_measures():
    def claim(name, label, preserves=None):
        rewrite = None if preserves is None else Rewrite("original", preserves)
        return Claim(name, "", (Trial("T"),), "Results", VERDICTS[label], rewrite=rewrite)

    claims = [claim("original", 1), claim("a", 1, True), claim("b", 1, True), claim("c", 1, True), claim("d", 0, False)]
    said = {each.id: Prediction(VERDICTS[label]) for each, label in zip(claims, (0, 1, 0, 0, 0), strict=True)}
    report = scores.measures(claims, said)
    assert report["contrast"] == pytest.approx({"faithfulness": 1, "consistency": 1 / 3, "agreement": 2 / 3})
    assert report["verdict"]["accuracy"] == 0


LINES = st.frozensets(st.integers(0, 5))
ROW = st.tuples(
    st.booleans(), st.sampled_from([0.1, 0.4, 0.6, 0.9]), LINES, LINES, st.sampled_from(["Results", "Eligibility"])
)


@hypothesis.given(st.lists(ROW, min_size=1, max_size=12))
def test_measures_follow_their_definitions(rows):
    claims, said = [], {}
    for number, (label, probability, gold, chosen, section) in enumerate(rows):
        claims.append(Claim(str(number), "", (Trial(str(number)),), section, VERDICTS[label], (tuple(gold),)))
        said[str(number)] = Prediction(VERDICTS[probability > 0.5], probability, (tuple(chosen),))
    report = scores.report(claims, said)

    gold, chosen = ({(i, line) for i, row in enumerate(rows) for line in row[column]} for column in (2, 3))
    assert report["evidence"]["f1"] == pytest.approx(2 * len(gold & chosen) / max(len(gold) + len(chosen), 1))
    right = [label == (probability > 0.5) for label, probability, *_ in rows]
    assert report["verdict"]["accuracy"] == pytest.approx(sum(right) / len(rows))
    wins = [(a[1] > b[1]) + (a[1] == b[1]) / 2 for a in rows if a[0] for b in rows if not b[0]]
    assert report["verdict"].get("auc") == (pytest.approx(sum(wins) / len(wins)) if wins else None)
    gaps = [sum(row[1] - row[0] for row in rows if min(int(row[1] * 10), 9) == number) for number in range(10)]
    assert report["verdict"].get("ece") == (pytest.approx(sum(map(abs, gaps)) / len(rows)) if wins else None)
    parts = report["by_section"].values()
    assert sum(part["claims"] * part["verdict"]["accuracy"] for part in parts) == pytest.approx(sum(right))
    low, high = report["intervals"]["verdict"]["accuracy"]
    assert 0 <= low <= report["verdict"]["accuracy"] <= high <= 1
    assert scores.measures(claims[::-1], said) == scores.measures(claims, said)


@pytest.fixture
def perfect(sample):
    """A predictions file that repeats dev's labels."""
    path = sample / "perfect.json"
    path.write_text((sample / "dev.json").read_text().replace('"Label"', '"Prediction"'))
    return path


def test_the_table_shows_baselines_and_breakdowns(sample, perfect):
    table = run("score", f"--predictions={perfect}", f"--gold={sample / 'dev.json'}", "--trials=sample").splitlines()
    assert " ".join(table[0].split()).endswith("95% interval always entailment always contradiction every line")
    assert table[3].split() == ["verdict", "F1", "100.0", "100.0", "to", "100.0", "66.7", "0.0"]
    assert table[-1].split() == ["Comparison", "4", "100.0", "100.0", "100.0"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda claims: claims.pop("dev-03"), "1 of the 12 gold claims have no prediction: dev-03"),
        (lambda claims: claims["dev-03"].pop("Prediction"), "dev-03 has no Prediction"),
        (lambda claims: claims["dev-09"].pop("Secondary_evidence_index"), "dev-09 is about 2 trial"),
        (lambda claims: claims["dev-03"].update(Primary_evidence_index=[50]), "50 is out of range"),
        (lambda claims: claims["dev-03"].update(Entailment_probability=2), "a number from 0 to 1"),
    ],
)
def test_incomplete_predictions_are_an_error(sample, perfect, change, message):
    with editing(perfect) as claims:
        change(claims)
    assert message in refusal("score", f"--predictions={perfect}", f"--gold={sample / 'dev.json'}", "--trials=sample")
