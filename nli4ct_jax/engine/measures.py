"""The official measures of NLI4CT 2023 and 2024.

Every measure but AUC and the calibration error is a ratio of two sums over claims. So each claim is tallied once, and a
breakdown or a bootstrap sample is only another weighting of the tallies.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core.claim import ENTAILMENT, Claim
from nli4ct_jax.core.errors import UserError, some_of
from nli4ct_jax.core.finding import Prediction

Predictions = Mapping[str, Prediction]
Scores = dict[str, dict[str, float]]
# For each part and measure, every claim's share of the numerator and of the denominator.
Tallies = dict[tuple[str, str], Float[np.ndarray, "2 claims"]]

HEADLINE = (
    ("evidence F1", "evidence", "f1"),
    ("verdict F1", "verdict", "f1"),
    ("accuracy", "verdict", "accuracy"),
    ("AUC", "verdict", "auc"),
)
_BINS = 10


def measures(claims: Sequence[Claim], predictions: Predictions) -> Scores:
    """The parts that both the gold labels and the predictions allow."""
    scores = ratios(tally(claims, predictions), np.ones(len(claims), bool))
    if "verdict" in scores:
        scores["verdict"] |= _probability_measures(claims, predictions)
    return scores


def headline(scores: Scores) -> str:
    shown = [(title, scores[part][name]) for title, part, name in HEADLINE if name in scores.get(part, {})]
    return ", ".join(f"{title} {100 * value:.1f}" for title, value in shown)


def tally(claims: Sequence[Claim], predictions: Predictions) -> Tallies:
    if missing := [claim.id for claim in claims if claim.id not in predictions]:
        raise UserError(
            f"{len(missing)} of the {len(claims)} gold claims have no prediction: {some_of(missing)}. "
            "Predict every claim of the gold file."
        )
    tallies: Tallies = {}
    if any(claim.label for claim in claims) and any(predictions[claim.id].verdict for claim in claims):
        tallies |= _verdict_tallies(claims, predictions)
    if any(c.evidence is not None for c in claims) and any(predictions[c.id].evidence is not None for c in claims):
        counts = np.array([_evidence_counts(claim, predictions[claim.id]) for claim in claims])
        tallies |= _detection("evidence", *counts.T)
    if not tallies:
        raise UserError("There is nothing to score: the gold claims have no labels of a kind that was predicted.")
    return tallies


def _verdict_tallies(claims: Sequence[Claim], predictions: Predictions) -> Tallies:
    place = {claim.id: i for i, claim in enumerate(claims)}
    for claim in claims:
        if claim.label is None:
            raise UserError(f"Gold claim {claim.id} has no Label, though others have. Label it or remove it.")
        if reason := predictions[claim.id].reason:
            raise UserError(f"Claim {claim.id} has no verdict to score ({reason}). Remove it from the gold file.")
        if predictions[claim.id].verdict is None:
            raise UserError(f"Claim {claim.id} has no Prediction, though others have. Predict every claim.")
        if claim.rewrite and claim.rewrite.original_id not in place:
            raise UserError(
                f"Gold claim {claim.id} rewrites {claim.rewrite.original_id}, which the file lacks. Add it."
            )
    gold = np.array([claim.label == ENTAILMENT for claim in claims])
    said = np.array([predictions[claim.id].verdict == ENTAILMENT for claim in claims])
    original = np.array([place[claim.rewrite.original_id if claim.rewrite else claim.id] for claim in claims])
    plain = np.array([claim.rewrite is None for claim in claims])
    preserving = np.array([bool(claim.rewrite and claim.rewrite.preserves_label) for claim in claims])
    altering = ~plain & ~preserving
    shares = {
        ("verdict", "accuracy"): (said == gold, plain),
        ("contrast", "faithfulness"): (said != gold[original], altering),
        ("contrast", "consistency"): (said == gold, preserving),
        ("contrast", "agreement"): (said == said[original], preserving),
    }
    return _detection("verdict", said & gold & plain, said & plain, gold & plain) | {
        key: np.array([right & among, among], float) for key, (right, among) in shares.items() if among.any()
    }


def _evidence_counts(claim: Claim, prediction: Prediction) -> tuple[int, int, int]:
    """Lines that are in both the prediction and the gold evidence, in the first, and in the second."""
    if claim.evidence is None:
        return 0, 0, 0
    said = prediction.evidence or ()
    if len(said) < len(claim.evidence) or any(said[len(claim.evidence) :]):
        raise UserError(f"Claim {claim.id} is about {len(claim.evidence)} trial(s). Predict an evidence list for each.")
    both = sum(len(set(ours) & set(gold)) for ours, gold in zip(said, claim.evidence, strict=False))
    return both, sum(map(len, said)), sum(map(len, claim.evidence))


def _detection(part: str, both: np.ndarray, said: np.ndarray, gold: np.ndarray) -> Tallies:
    both, said, gold = (x.astype(float) for x in (both, said, gold))
    fractions = {"precision": (both, said), "recall": (both, gold), "f1": (2 * both, said + gold)}
    return {(part, name): np.array(fraction) for name, fraction in fractions.items()}


def divide(sums: Float[np.ndarray, "2 ..."]) -> Float[np.ndarray, "..."]:
    """0 where there is nothing to divide by, as in the official scorers."""
    return sums[0] / np.maximum(sums[1], 1)


def ratios(tallies: Tallies, members: np.ndarray) -> Scores:
    scores: Scores = {}
    for (part, name), shares in tallies.items():
        sums = shares[:, members].sum(axis=1)
        if sums[1] or part != "contrast":
            scores.setdefault(part, {})[name] = float(divide(sums))
    return scores


def _probability_measures(claims: Sequence[Claim], predictions: Predictions) -> dict[str, float]:
    plain = [claim for claim in claims if claim.rewrite is None]
    values = np.array([predictions[claim.id].entailment_probability for claim in plain], float)
    gold = np.array([claim.label == ENTAILMENT for claim in plain])
    if np.isnan(values).any() or gold.all() or not gold.any():
        return {}
    # The chance that a true claim gets a higher probability than a false one, ties counting half.
    false = np.sort(values[~gold])
    beaten = np.searchsorted(false, values[gold], "left") + np.searchsorted(false, values[gold], "right")
    # In equal bins of the probability of entailment, how far it is from the share of true claims.
    bins = np.minimum((values * _BINS).astype(int), _BINS - 1)
    gaps = [math.fsum((values - gold)[bins == number]) for number in range(_BINS)]
    return {"auc": float(beaten.mean() / (2 * len(false))), "ece": float(np.abs(gaps).sum() / len(plain))}
