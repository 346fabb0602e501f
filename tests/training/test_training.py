"""Training through the command line."""

import json
import shutil

import pytest
import tiny
from support import call, editing, metrics, predicted, probabilities, refusal, run, snapshot
lazy import datasets

from nli4ct_jax.engine import hidden_cache
from nli4ct_jax.engine.config import RunOptions
from nli4ct_jax.engine.runs import Run
from nli4ct_jax.sources.pairs import read_pairs
from nli4ct_jax.training import loop

FITTING = ("--learning_rate=3e-3", "--head_learning_rate=1e-2", "--dropout=0")


@pytest.mark.parametrize("mode", ["joint", "pipeline", "prompt"])
def test_each_mode_fits_a_small_set(sample, tmp_path, checkpoint, mode):
    shutil.copy(sample / "dev.json", sample / "train.json")
    out = tmp_path / "run"
    run(
        f"--mode={mode}",
        f"--data={sample}",
        f"--model={checkpoint()}",
        f"--out={out}",
        "--max_steps=300",
        "--eval_every=300",
        *FITTING,
    )
    report = json.loads(run("evaluate", f"--run={out}", f"--data={sample}", "--json"))
    assert report["verdict"]["accuracy"] == 1
    assert "evidence" not in report if mode == "prompt" else report["evidence"]["f1"] > 0.97


def test_the_folder_holds_a_log_a_plot_and_the_best_checkpoint(trained):
    folder = trained()
    assert metrics(folder, "step") == [1, 2, 3, 3, 4, 5, 6, 6]
    assert (folder / "training.png").read_bytes().startswith(b"\x89PNG")
    scores = metrics(folder, "score")
    best = scores.index(max(scores))
    assert [path.name for path in (folder / "joint" / "best").iterdir()] == [str(3 + 3 * best)]
    report = json.loads(run("evaluate", f"--run={folder}", "--json"))
    assert {part: report[part] for part in ("verdict", "evidence")} == metrics(folder, "dev")[best]
    assert scores[best] == pytest.approx((report["evidence"]["f1"] + report["verdict"]["auc"]) / 2)


def test_progress_counts_the_tokens_of_finished_updates(checkpoint, tmp_path, monkeypatch):
    bars, make = {}, loop.progress.bar
    monkeypatch.setattr(
        loop.progress,
        "bar",
        lambda title, *a, **k: bars.setdefault(title, []).append(made := make(title, *a, **k)) or made,
    )
    run(f"--model={checkpoint()}", f"--out={tmp_path}", "--max_steps=11")
    [bar] = bars["Training joint"]
    assert bar.n == bar.total == sum(metrics(tmp_path, "tokens"))


def test_patience_stops_a_run_that_does_not_improve(trained):
    folder = trained("--learning_rate=0", "--head_learning_rate=0", "--max_steps=50", "--patience=2")
    assert metrics(folder, "step")[-1] == 9


def test_a_folder_in_use_is_left_as_it_is(trained, checkpoint, sample, tmp_path):
    folder, flags = trained(), (f"--model={checkpoint()}", "--max_steps=6", "--eval_every=3")
    before = snapshot(folder)
    assert "--seed is 0 there and 1 here" in refusal(*flags, f"--out={folder}", "--seed=1")
    with editing(sample / "train.json") as claims:
        claims["train-01"]["Label"] = "Contradiction"
    assert "other data" in refusal(*flags, f"--out={folder}", f"--data={sample}")
    status, _, log = call(*flags, f"--out={folder}", "--remat")
    assert (status, "already trained" in log) == (0, True)
    assert snapshot(folder) == before
    assert "holds other files (CT json, README.md" in refusal(*flags, f"--out={sample}")
    assert "is a file" in refusal(*flags, f"--out={sample / 'dev.json'}")


def test_a_new_run_starts_where_a_finished_one_ended(trained):
    first = trained()
    second = trained(f"--model={first}", "--learning_rate=0", "--head_learning_rate=0", "--max_steps=1")
    assert predicted(second) == predicted(first)


def test_a_slow_epoch_names_the_flag_that_helps(checkpoint, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "_SLOW_EPOCH_HOURS", 0)
    assert "--adapter_layers=1 trains" in call(f"--model={checkpoint()}", f"--out={tmp_path}", "--max_steps=4")[2]


ADAPTERS = ("--adapter_layers=1", "--learning_rate=1e-2")


@pytest.mark.parametrize("mode", ["joint", "pipeline", "prompt"])
def test_adapters_learn_in_every_mode_and_are_all_that_the_run_stores(trained, mode):
    folder = trained(f"--mode={mode}", *ADAPTERS)
    stored = "".join(path.read_text() for path in folder.glob("*/best/*/_METADATA"))
    assert "from_1.expand.up" in stored
    assert not [name for name in ("embeddings", "from_0", "expand.weight", "classifier") if name in stored]
    # With the heads held still, only the adapters can move a prediction.
    still, moved = (
        trained(f"--mode={mode}", *ADAPTERS, "--head_learning_rate=0", *rate) for rate in (["--learning_rate=0"], [])
    )
    assert probabilities(predicted(moved)) != pytest.approx(probabilities(predicted(still)), abs=1e-3)


def test_the_cache_gives_the_losses_of_an_uncached_run(trained, checkpoint, tmp_path, monkeypatch):
    cached = trained(*ADAPTERS, "--dropout=0")
    monkeypatch.setattr(loop, "HiddenCache", lambda *_: None)
    run(f"--model={checkpoint()}", f"--out={tmp_path}", "--max_steps=6", "--eval_every=3", *ADAPTERS, "--dropout=0")
    assert metrics(tmp_path) == pytest.approx(metrics(cached), abs=1e-3)


def test_the_cache_is_reused_added_to_and_never_stale(checkpoint, sample, tmp_path, monkeypatch):
    monkeypatch.setenv("NLI4CT_CACHE", str(tmp_path / "cache"))
    written, write = [], hidden_cache.files.write_whole
    monkeypatch.setattr(
        hidden_cache.files,
        "write_whole",
        lambda path, *given, **how: (written.append(path), write(path, *given, **how)),
    )
    model = shutil.copytree(checkpoint(), tmp_path / "model")

    def entries_added(name):
        written.clear()
        run(f"--model={model}", f"--data={sample}", f"--out={tmp_path / name}", "--epochs=1", *ADAPTERS)
        return [path for path in written if "hidden" in path.parts]

    first = entries_added("first")
    assert len(first) == 60
    first[0].write_bytes(b"cut")
    first[1].write_bytes(bytes(first[1].stat().st_size))  # As a crash can leave it.
    assert set(entries_added("mended")) == set(first[:2])
    with editing(sample / "train.json") as claims:
        claims["train-01"]["Statement"] += " Fever."
    assert len(entries_added("second")) == 1
    tiny.checkpoint(model, "deberta", spread=0.11)
    assert len(entries_added("third")) == 60
    assert "not those that the run's adapters were trained on" in refusal("evaluate", f"--run={tmp_path / 'first'}")


PAIRS = [
    (f"Cohort {n} had fever.", f"{word} had fever.", label)
    for n in range(8)
    for word, label in (("Some", 0), ("Nobody", 2), ("Men", 1), ("Women", -1))
]
NAMES = ["entailment", "neutral", "contradiction"]


@pytest.mark.parametrize("name", ["pairs.csv", "pairs.jsonl", "pairs.parquet", "saved"])
def test_general_pairs_are_read_from_any_table(tmp_path, name):
    table = datasets.Dataset.from_dict(
        dict(zip(("premise", "hypothesis", "label"), zip(*PAIRS, strict=True), strict=True))
    )
    table, path = table.cast_column("label", datasets.ClassLabel(names=NAMES)), tmp_path / name
    {".csv": table.to_csv, ".jsonl": table.to_json, ".parquet": table.to_parquet, "": table.save_to_disk}[path.suffix](
        path
    )
    is_text = path.suffix in (".csv", ".jsonl")
    if is_text:
        assert "--pair_labels" in refusal(f"--pairs={path}")
    train, dev = read_pairs([str(path)], NAMES if is_text else None)
    assert [claim.label for claim in dev] == ["Entailment", "Contradiction", "Contradiction"]
    assert len(train) == 21
    assert dev[0].texts not in [claim.texts for claim in train]


@pytest.mark.slow
def test_an_nli4ct_run_starts_from_a_run_on_general_pairs(trained, tmp_path):
    rows = ({"sentence1": p, "sentence2": h, "gold_label": [*NAMES, "-"][label]} for p, h, label in PAIRS)
    (tmp_path / "mednli.jsonl").write_text("\n".join(map(json.dumps, rows)))
    general = trained(
        f"--pairs={tmp_path / 'mednli.jsonl'}", "--nokeep_classifier", "--max_steps=60", "--eval_every=60", *FITTING
    )
    assert metrics(general, "dev")[-1]["verdict"]["accuracy"] == 1
    record = json.loads((trained(f"--model={general}") / "run.json").read_text())
    assert record["models"]["joint"]["classifier"] == {"activation": "tanh", "pretrained": True, "classes": 2}


def test_three_way_training_tells_silence_from_conflict_and_exports_three_labels(trained, tmp_path):
    rows = ({"premise": p, "hypothesis": h, "label": [*NAMES, "-"][label]} for p, h, label in PAIRS)
    (tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, rows)))
    folder = trained(
        f"--pairs={tmp_path / 'pairs.jsonl'}", "--three_way", "--max_steps=80", "--eval_every=80", *FITTING
    )
    _, dev = read_pairs([str(tmp_path / "pairs.jsonl")], None)
    entailed, conflicting, silent = Run(str(folder), RunOptions()).probabilities(dev).probabilities
    assert entailed.entailment > 0.8 > 0.2 > max(conflicting.entailment, silent.entailment)
    assert silent.neutral > 0.8 > 0.2 > conflicting.neutral
    run("export", f"--run={folder}", f"--out={tmp_path / 'out'}")
    labels = json.loads((tmp_path / "out" / "config.json").read_text())["id2label"]
    assert list(labels.values()) == ["entailment", "contradiction", "neutral"]
