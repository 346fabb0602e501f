import json
import shutil

import pytest
from support import SAMPLE, call, editing, metrics, predicted, probabilities, refusal, run, snapshot

from nli4ct_jax.engine import forward

CLAIMS = (f"--claims={SAMPLE / 'dev.json'}", "--trials=sample")


def test_the_format(trained):
    said = json.loads(predicted(trained()))
    assert list(said) == list(json.loads((SAMPLE / "dev.json").read_text()))
    keys = ["Prediction", "Entailment_probability", "Primary_evidence_index", "Primary_evidence_probability"]
    assert list(said["dev-01"]) == keys
    assert list(said["dev-09"]) == [*keys, "Secondary_evidence_index", "Secondary_evidence_probability"]
    assert list(json.loads(predicted(trained("--mode=prompt")))["dev-09"]) == keys[:2]
    for record in said.values():
        lines = record["Primary_evidence_probability"]
        assert record["Primary_evidence_index"] == [index for index, p in enumerate(lines) if p > 0.5]


@pytest.mark.parametrize("flags", [(), ("--mode=pipeline",)])
def test_a_claim_alone_gets_what_it_gets_in_a_batch(trained, sample, flags):
    together = json.loads(predicted(trained(*flags)))["dev-03"]
    with editing(sample / "dev.json") as claims:
        for key in set(claims) - {"dev-03"}:
            del claims[key]
    alone = predicted(trained(*flags), f"--claims={sample / 'dev.json'}")
    assert probabilities(alone) == pytest.approx(probabilities(json.dumps({"dev-03": together})), abs=1e-4)


def test_the_deciding_line_is_found_last_of_150_and_after_blank_lines(trained, sample):
    folder = trained("--max_steps=120", "--eval_every=120", "--head_learning_rate=1e-2")
    with editing(sample / "CT json" / "FICTION5.json") as trial:
        trial["Eligibility"] = ["Exclusion Criteria:", "", "  ", *["Current smoker"] * 146, "Severe liver disease"]
    lines = json.loads(predicted(folder, f"--trials={sample}"))["dev-01"]["Primary_evidence_probability"]
    assert len(lines) == 150
    assert min(lines) > 0
    assert lines[149] > max(0.5, *lines[1:149])


def test_an_ensemble_of_the_three_modes(trained):
    folders = [trained("--mode=pipeline"), trained(), trained("--mode=prompt")]
    a, b, c = (json.loads(predicted(folder))["dev-01"] for folder in folders)
    said = json.loads(predicted(",".join(map(str, folders)), "--weights=0.2,0.3,0.5", "--max_evidence=1"))["dev-01"]
    verdicts = (each["Entailment_probability"] for each in (a, b, c))
    expected = sum(weight * p for weight, p in zip((0.2, 0.3, 0.5), verdicts, strict=True))
    assert said["Entailment_probability"] == pytest.approx(expected, abs=1e-5)
    lines = zip(a["Primary_evidence_probability"], b["Primary_evidence_probability"], strict=True)
    assert said["Primary_evidence_probability"] == pytest.approx([0.4 * x + 0.6 * y for x, y in lines], abs=1e-5)
    assert len(said["Primary_evidence_index"]) <= 1


def test_a_run_can_be_moved_and_needs_no_base_checkpoint(trained, tmp_path):
    moved = shutil.copytree(trained(), tmp_path / "moved elsewhere")
    with editing(moved / "run.json") as record:
        record["config"]["model"] = str(tmp_path / "gone")
    assert predicted(moved) == predicted(trained())


@pytest.mark.parametrize("flags", [(), ("--max_evidence=1",)])
def test_predict_then_score_equals_evaluate(trained, tmp_path, flags):
    out = tmp_path / "new" / "predictions.json"
    for _ in range(2):  # Earlier predictions may be replaced.
        assert predicted(trained(), f"--out={out}", *flags) == ""
    scores = run("score", f"--predictions={out}", f"--gold={SAMPLE / 'dev.json'}", "--json")
    assert scores == run("evaluate", f"--run={trained()}", "--json", *flags)
    assert list(out.parent.iterdir()) == [out]


def test_gold_evidence_gives_the_pipeline_its_training_time_score(trained):
    folder = trained("--mode=pipeline")
    best = max(each["verdict"]["auc"] for each in metrics(folder, "dev") if "verdict" in each)
    assert json.loads(run("evaluate", f"--run={folder}", "--gold_evidence", "--json"))["verdict"]["auc"] == best
    assert "Only a pipeline" in refusal("evaluate", f"--run={trained()}", "--gold_evidence")


def test_predict_overwrites_nothing_else(trained, sample):
    before = snapshot(sample)
    assert "is not an unchanged file that nli4ct wrote" in refusal(
        "predict", f"--run={trained()}", *CLAIMS, f"--out={sample / 'dev.json'}"
    )
    assert snapshot(sample) == before


@pytest.mark.parametrize(
    ("change", "message"),
    [({"format_version": 99}, "Upgrade nli4ct_jax"), ({"thresholds": "high"}, "damaged at thresholds")],
)
def test_a_run_that_cannot_be_read_says_why(trained, tmp_path, change, message):
    assert "not a run folder" in refusal("predict", f"--run={tmp_path}", *CLAIMS)
    copy = shutil.copytree(trained(), tmp_path / "copy")
    with editing(copy / "run.json") as record:
        record.update(change)
    assert message in refusal("predict", f"--run={copy}", *CLAIMS)


def test_a_stopped_prediction_goes_on_from_where_it_was(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("NLI4CT_CACHE", str(tmp_path))
    command, batches, make_batch = ("predict", f"--run={trained()}", *CLAIMS), [], forward.Feed.batch
    stop_at = None

    def counted(*given):
        if len(batches) == stop_at:
            raise KeyboardInterrupt
        batches.append(given)
        return make_batch(*given)

    monkeypatch.setattr(forward.Feed, "batch", counted)
    whole, total = run(*command), len(batches)
    stop_at = total + 4
    status, _, log = call(*command)
    assert (status, "Run the same command" in log) == (130, True)
    batches.clear()
    assert (run(*command), len(batches)) == (whole, total - 3)
    assert not list((tmp_path / "unfinished").iterdir())
