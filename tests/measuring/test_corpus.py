"""The written corpus leaks nothing into any set that is scored, and its labels cannot be guessed."""

import collections
import json
import math
import re

import pytest
from support import ROOT

from experiments.corpus import nli4ct, registry
from nli4ct_jax.core.claim import Claim
from nli4ct_jax.core.trial import Trial
from nli4ct_jax.sources.release import Release
from nli4ct_jax.training.folds import hold_out

REVIEWERS = [
    json.loads(line)
    for path in (ROOT / "experiments" / "reviewer").glob("*.jsonl")
    for line in path.read_text().splitlines()
]


def plain(text):
    return tuple(re.findall(r"\w+", text.lower()))


@pytest.fixture(scope="module")
def release(official):
    return Release(str(official / "nli4ct-2023" / "training_data.zip"))


@pytest.fixture(scope="module")
def written(release):
    """The trials, the text and the truth of every claim."""
    experts = [(claim.trial_ids, claim.text, claim.label == "Entailment") for claim in nli4ct.claims(release)]
    on_records = [
        ((trial,), each.text, each.label == "supported")
        for kind in ("registry", "twins")
        for trial, own in registry.by_record(kind)
        for each in own
    ]
    return experts, on_records


def test_no_record_of_the_reviewers_claims_is_in_it():
    assert {trial for trial, _ in registry.by_record()}.isdisjoint(each["trial"] for each in REVIEWERS)


def test_no_trial_or_claim_of_a_scored_set_is_in_it(official, release, written):
    scored = [*hold_out(release.split("train"), 300)[1], *release.split("dev")]
    test = json.loads((official / "nli4ct-2023" / "test.json").read_text()).values()
    shared = [
        json.loads(line)
        for name in ("reviewer-claims.jsonl", "abstracts/labelled.jsonl")
        for line in (official / name).read_text().splitlines()
    ]
    trials = {trial for claim in scored for trial in claim.trial_ids} | {each["trial"] for each in shared + REVIEWERS}
    trials |= {each.get(key) for each in test for key in ("Primary_id", "Secondary_id")}
    texts = {plain(claim.text) for claim in scored} | {plain(each["Statement"]) for each in test}
    experts, on_records = written
    assert len(experts) + len(on_records) >= 24_000
    assert trials.isdisjoint(trial for ids, _, _ in experts + on_records for trial in ids)
    assert texts.isdisjoint(plain(text) for _, text, _ in experts + on_records)


def test_a_word_model_that_sees_only_the_claim_is_near_chance(written):
    """Naive Bayes, fitted on half of the trials and scored on the rest. Accuracy is the mean of the two classes'."""
    experts, on_records = written
    for claims in (experts, experts + on_records):
        halves = [[each for each in claims if int(each[0][0][-2]) % 2 == half] for half in (0, 1)]
        counts = {
            truth: collections.Counter(w for _, text, t in halves[0] if t == truth for w in set(plain(text)))
            for truth in (True, False)
        }
        odds = counts[True].total() / counts[False].total()
        right = {True: [], False: []}
        for _, text, truth in halves[1]:
            evidence = sum(
                math.log((counts[True][w] + 5 * odds) / (counts[False][w] + 5) / odds) for w in set(plain(text))
            )
            right[truth].append((evidence > 0) == truth)
        assert sum(sum(each) / len(each) for each in right.values()) / 2 < 0.58


def test_a_shortened_claim_keeps_its_deciding_lines_under_their_headings_and_fills_its_room():
    events = ["Adverse Events 1:", "  Total: 3/10", "  Anaemia 1/10", "  Nausea 2/10"]
    events += ["Adverse Events 2:", "  Total: 1/12", "  Anaemia 0/12", "  Nausea 1/12"]
    trials = tuple(Trial.of_texts(name, "Adverse Events", events) for name in "AB")
    claim = Claim(
        "1", "Only the primary trial's cohort 2 had nausea.", trials, "Adverse Events", "Contradiction", ((7,), ())
    )
    least, more = (nli4ct.shortened(claim, room) for room in (0, 95))
    assert least.texts == (("Adverse Events 2:", "  Nausea 1/12"), ("Adverse Events 1:", "  Nausea 2/10"))
    assert more.texts[0] == ("Adverse Events 1:", "  Nausea 2/10", "Adverse Events 2:", "  Nausea 1/12")
    assert (more.label, more.evidence) == ("Contradiction", None)
    assert nli4ct.shortened(claim, 1000).texts == claim.texts
