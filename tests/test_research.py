"""Training, predicting and scoring from Python."""

import json

import pytest
from support import SAMPLE, metrics, run
lazy import datasets
lazy import pandas

import nli4ct_jax

ROWS = [
    {"id": key, "Secondary_id": None, "Secondary_evidence_index": None} | row
    for key, row in json.loads((SAMPLE / "dev.json").read_text()).items()
]


def test_training_from_python_equals_the_command_line(trained, checkpoint, tmp_path):
    result = nli4ct_jax.train("sample", tmp_path, nli4ct_jax.TrainConfig(max_steps=6), model=checkpoint(), eval_every=3)
    assert metrics(result.run) == metrics(trained())
    assert result.dev.report == json.loads(run("evaluate", f"--run={trained()}", "--json"))


@pytest.mark.parametrize("kind", ["dicts", "frame", "dataset"])
def test_any_table_of_claims_is_predicted_and_scored(trained, kind):
    claims = (
        ROWS if kind == "dicts" else pandas.DataFrame(ROWS) if kind == "frame" else datasets.Dataset.from_list(ROWS)
    )
    results = nli4ct_jax.predict(claims, "sample", trained())
    assert list(results) == [row["id"] for row in ROWS]
    scores = nli4ct_jax.score(results, claims)
    assert scores == nli4ct_jax.evaluate("sample", trained()) == nli4ct_jax.evaluate("sample", trained(), claims=claims)
    assert scores.accuracy == sum(results[row["id"]].verdict == row["Label"] for row in ROWS) / len(ROWS)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"epoch": 1}, "Unknown setting 'epoch'"),
        ({"mode": "both"}, "mode='both' is not allowed"),
        ({"epochs": "2"}, "epochs='2'"),
        ({"claims": {"a": 1}}, "not dict"),
    ],
)
def test_a_mistake_is_a_user_error(tmp_path, settings, message):
    with pytest.raises(nli4ct_jax.UserError, match=message):
        nli4ct_jax.train("sample", tmp_path, **settings)
