"""Run folders that earlier releases wrote predict what they did."""

import shutil

import pytest
from support import ROOT, editing, predicted, probabilities

STORED = ROOT / "tests" / "data"


@pytest.mark.parametrize("name", ["run-v1", "run-v2", "packed-v2"])
def test_a_stored_run_predicts_what_it_did(name, tmp_path):
    folder = shutil.copytree(STORED / name, tmp_path / name)
    with editing(folder / "run.json") as record:
        record["config"]["model"] = str(STORED / "base-v2")
    expected = probabilities((STORED / f"{name}.predictions.json").read_text())
    assert probabilities(predicted(folder)) == pytest.approx(expected, abs=1e-4)
