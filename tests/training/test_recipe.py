"""The parts of the shipped checker's recipe: the fold, pairs, generated claims, calibration and packing."""

import collections
import dataclasses
import json
import re

import numpy as np
import pytest
from support import make_claim, metrics, predicted, probabilities, refusal, run

from nli4ct_jax.engine import calibration
from nli4ct_jax.engine.ensemble import Probabilities
from nli4ct_jax.engine.inputs.batching import Schedule
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training import line_readers, step, trainer
from nli4ct_jax.training.folds import hold_out
from nli4ct_jax.training.generation.generate import generate
from nli4ct_jax.training.generation.rewrites import rewrite


@pytest.fixture(scope="module")
def splits(official):
    release = Release(str(official / "nli4ct-2023" / "training_data.zip"))
    return *hold_out(release.split("train"), 300), release.split("dev")


def trials_of(claims):
    return {trial for claim in claims for trial in claim.trial_ids}


def test_the_fold_shares_no_trial_with_the_rest(splits):
    kept, fold, _ = splits
    assert (len(kept), len(fold), trials_of(kept) & trials_of(fold)) == (1400, 300, set())


def test_generated_claims_use_no_reserved_trial_and_their_labels_follow_from_their_lines(splits):
    kept, fold, dev = splits
    claims = generate(kept, fold + dev, 1500, seed=0)
    unreserved = [claim for claim in kept + fold if not trials_of([claim]) & trials_of(fold)]
    assert claims[:100] == generate(unreserved + dev, fold + dev, 50, seed=0)
    assert all(a.texts == b.texts and a.text != b.text for a, b in zip(claims[::2], claims[1::2], strict=True))
    checked = collections.Counter()
    for claim in claims:
        evidence = "\n".join(line for line, gold in zip(sum(claim.texts, ()), claim.gold_lines, strict=True) if gold)
        counts = re.findall(r" (\d+)/(\d+) \(\d+\.\d\d%\)", evidence)
        said = re.fullmatch(r"(\d+)(?: of | out of | of the |/)(\d+) [a-z]+ [^,]*", claim.text)
        bound = re.fullmatch(r"(More|Less) than (\d+)% of [^,]*", claim.text)
        if len(counts) == 1 and (said or bound):
            share = 100 * int(counts[0][0]) / int(counts[0][1])
            is_true = said.groups() == counts[0] if said else (share > int(bound[2])) == (bound[1] == "More")
            assert is_true == (claim.label == "Entailment"), claim
            checked[is_true] += 1
    assert min(checked[True], checked[False]) > 10


def test_a_rewrite_keeps_the_label_and_the_evidence():
    claims = [
        make_claim("3 patients, or 2.5%, had grade 3 rash", [str(i)], label="Entailment", evidence=((0,),))
        for i in range(2)
    ]
    copies = [copy for seed in range(20) for copy in rewrite(claims, 1.0, seed)]
    assert {(copy.label, copy.evidence) for copy in copies} == {("Entailment", ((0,),))}
    assert {copy.text.lower().split(" rash")[0] for copy in copies} == {
        "3 patients, or 2.5%, had grade 3",
        "three patients, or 2.5 percent, had grade 3",
    }


def test_pairs_stay_side_by_side_and_an_epoch_holds_each_example_once():
    schedule = Schedule(np.random.default_rng(0).choice([16, 32, 64], 23), 4, seed=0, together=2)
    updates = [update for update, _ in zip(schedule.updates(), range(schedule.steps_per_epoch), strict=False)]
    assert sorted(np.concatenate(updates)) == list(range(23))
    assert all(
        first % 2 == 0 and second == first + 1
        for each in updates
        for first, second in zip(each[::2], each[1::2], strict=False)
    )


def test_the_ranking_loss_adds_to_the_loss_however_an_update_is_split(trained):
    flags = ("--pair_weight=0.5", "--dropout=0", "--batch_size=8", "--max_steps=3")
    whole, split = trained(*flags), trained(*flags, "--micro_batch_size=1")
    assert metrics(whole) == pytest.approx(metrics(split), abs=1e-4)
    rest = np.add(metrics(whole, "verdict_loss"), np.multiply(2, metrics(whole, "evidence_loss")))
    # An untrained model ranks by chance.
    assert metrics(whole) - rest == pytest.approx(0.5 * np.log(2), abs=0.2)


def test_the_ranking_loss_is_small_where_the_true_claim_ranks_higher():
    logits = np.array([2.0, -1.0])
    right, wrong = (float(step._ranking_loss(logits, np.array(labels))) for labels in ([1, 0], [0, 1]))
    assert (right, wrong) == pytest.approx((2 * np.log1p(np.exp(-3)), 2 * np.log1p(np.exp(3))), rel=1e-5)
    assert step._ranking_loss(logits, np.array([1, 1])) == 0


@pytest.mark.slow
def test_the_line_readers_learn_from_neither_rewritten_nor_generated_claims(checkpoint, tmp_path, monkeypatch):
    def generated(train, *_):
        return [dataclasses.replace(claim, is_generated=True) for claim in train]

    def fit(network, feed, *_):
        seen.append([example.token_ids.tolist() for example in feed.examples])
        return {}

    seen = []
    monkeypatch.setattr(trainer, "generate", generated)
    monkeypatch.setattr(line_readers, "fit", fit)
    flags = (f"--model={checkpoint()}", "--max_steps=1", "--adapter_layers=1", "--line_readers=2")
    run("train", *flags, f"--out={tmp_path / 'plain'}")
    run("train", *flags, f"--out={tmp_path / 'more'}", "--rewrites=1", "--generated_pairs=1")
    assert seen[0] == seen[1] != []


def test_calibration_finds_the_temperature_of_an_overconfident_model():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 2, 4000)
    labels = np.where(rng.random(4000) < 1 / (1 + np.exp(-logits)), "Entailment", "Contradiction")
    found = [Probabilities(1 / (1 + np.exp(-2 * logit)), None) for logit in logits]
    fitted = calibration.fit([make_claim("claim", ["line"], label=label) for label in labels], found)
    assert fitted == {"temperature": pytest.approx(2, abs=0.15), "verdict": pytest.approx(0.46, abs=0.06)}
    assert calibration.temperature_scaled(found[0], 2).entailment == pytest.approx(1 / (1 + np.exp(-logits[0])))


def test_a_run_stores_what_it_fitted_on_its_fold_and_packs_into_16_bits(trained, sample, checkpoint, tmp_path):
    claims = json.loads((sample / "train.json").read_text())
    (sample / "train.json").write_text(
        json.dumps({key: each for key, each in claims.items() if "Secondary_id" not in each})
    )
    folder, packed = (
        trained(f"--data={sample}", "--holdout=14", "--adapter_layers=1", "--rewrites=0.5", "--line_readers=2"),
        tmp_path / "packed",
    )
    record = json.loads((folder / "run.json").read_text())
    assert (record["temperature"] != 1, record["thresholds"] != {"verdict": 0.5, "evidence": 0.5}) == (True, True)
    run("export", f"--run={folder}", f"--out={packed}", "--packed")
    assert sorted(path.name for path in packed.iterdir()) == ["joint.safetensors", "run.json", "tokenizer.json.gz"]
    assert probabilities(predicted(packed)) == pytest.approx(probabilities(predicted(folder)), abs=5e-3)
    assert "packed run" in refusal(f"--model={checkpoint()}", f"--out={packed}")
    assert "--adapter_layers" in refusal("export", f"--run={trained()}", f"--out={tmp_path / 'other'}", "--packed")
