"""The official measures of NLI4CT 2023 and 2024, with intervals, breakdowns and trivial baselines.

Every measure but AUC and the calibration error is a ratio of two sums over claims. So each claim is tallied once, and a
breakdown or a bootstrap sample is only another weighting of the tallies.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, SECTIONS, Claim, Prediction
from nli4ct_jax.data.release import check_evidence_range
from nli4ct_jax.errors import UserError, some_of

Predictions = Mapping[str, Prediction]
Scores = dict[str, dict[str, float]]
# For each part and measure, every claim's share of the numerator and of the denominator.
_Tallies = dict[tuple[str, str], Float[np.ndarray, "2 claims"]]

HEADLINE = (
    ("evidence F1", "evidence", "f1"),
    ("verdict F1", "verdict", "f1"),
    ("accuracy", "verdict", "accuracy"),
    ("AUC", "verdict", "auc"),
)
_RESAMPLES, _BINS = 1000, 10


def measures(claims: Sequence[Claim], predictions: Predictions) -> Scores:
    """The parts that both the gold labels and the predictions allow."""
    scores = _ratios(_tally(claims, predictions), np.ones(len(claims), bool))
    if "verdict" in scores:
        scores["verdict"] |= _probability_measures(claims, predictions)
    return scores


def report(
    claims: Sequence[Claim], predictions: Predictions, line_counts: Mapping[str, Sequence[int]] | None = None
) -> dict[str, Any]:
    """All that `score --json` prints. Without the trials' `line_counts`, the predictions' own are used."""
    scores = measures(claims, predictions)
    tallies = _tally(claims, predictions)
    counts = line_counts or _predicted_line_counts(claims, predictions)
    for claim_id, sizes in counts.items():
        check_evidence_range(predictions[claim_id].evidence, sizes, f"The prediction for claim {claim_id}")

    def breakdown(values: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
        members = {name: np.array(values) == name for name in names}
        return {name: {"claims": int(m.sum()), **_ratios(tallies, m)} for name, m in members.items() if m.any()}

    return {
        **scores,
        "claims": len(claims),
        "intervals": _intervals(claims, tallies),
        "by_section": breakdown([claim.section for claim in claims], SECTIONS),
        "by_type": breakdown([claim.type for claim in claims], ("Single", "Comparison")),
        "baselines": _baselines(claims, scores, counts),
    }


def headline(scores: Scores) -> str:
    shown = [(title, scores[part][name]) for title, part, name in HEADLINE if name in scores.get(part, {})]
    return ", ".join(f"{title} {100 * value:.1f}" for title, value in shown)


def _tally(claims: Sequence[Claim], predictions: Predictions) -> _Tallies:
    if missing := [claim.id for claim in claims if claim.id not in predictions]:
        raise UserError(
            f"{len(missing)} of the {len(claims)} gold claims have no prediction: {some_of(missing)}. "
            "Predict every claim of the gold file."
        )
    tallies: _Tallies = {}
    if any(claim.label for claim in claims) and any(predictions[claim.id].verdict for claim in claims):
        tallies |= _verdict_tallies(claims, predictions)
    if any(c.evidence is not None for c in claims) and any(predictions[c.id].evidence is not None for c in claims):
        counts = np.array([_evidence_counts(claim, predictions[claim.id]) for claim in claims])
        tallies |= _detection("evidence", *counts.T)
    if not tallies:
        raise UserError("There is nothing to score: the gold claims have no labels of a kind that was predicted.")
    return tallies


def _verdict_tallies(claims: Sequence[Claim], predictions: Predictions) -> _Tallies:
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


def _detection(part: str, both: np.ndarray, said: np.ndarray, gold: np.ndarray) -> _Tallies:
    both, said, gold = (x.astype(float) for x in (both, said, gold))
    fractions = {"precision": (both, said), "recall": (both, gold), "f1": (2 * both, said + gold)}
    return {(part, name): np.array(fraction) for name, fraction in fractions.items()}


def _divide(sums: Float[np.ndarray, "2 ..."]) -> Float[np.ndarray, "..."]:
    """0 where there is nothing to divide by, as in the official scorers."""
    return sums[0] / np.maximum(sums[1], 1)


def _ratios(tallies: _Tallies, members: np.ndarray) -> Scores:
    scores: Scores = {}
    for (part, name), tally in tallies.items():
        sums = tally[:, members].sum(axis=1)
        if sums[1] or part != "contrast":
            scores.setdefault(part, {})[name] = float(_divide(sums))
    return scores


def _intervals(claims: Sequence[Claim], tallies: _Tallies) -> dict[str, dict[str, list[float]]]:
    """95% percentile intervals. Claims on the same trial section are not independent, so they are drawn together."""
    numbers: dict[object, int] = {}
    group = [numbers.setdefault((claim.section, claim.trial_ids), len(numbers)) for claim in claims]
    totals = np.array([[np.bincount(group, row) for row in tally] for tally in tallies.values()])
    rng = np.random.default_rng(0)
    draws = (
        np.bincount(rng.integers(len(numbers), size=len(numbers)), minlength=len(numbers)) for _ in range(_RESAMPLES)
    )
    samples = np.array([_divide((totals @ draw).T) for draw in draws])
    intervals: dict[str, dict[str, list[float]]] = {}
    for (part, name), bounds in zip(tallies, np.quantile(samples, [0.025, 0.975], axis=0).T, strict=True):
        intervals.setdefault(part, {})[name] = bounds.tolist()
    return intervals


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


def _predicted_line_counts(claims: Sequence[Claim], predictions: Predictions) -> dict[str, list[int]]:
    lines = {claim.id: predictions[claim.id].evidence_probabilities for claim in claims}
    return {claim_id: list(map(len, trials)) for claim_id, trials in lines.items() if trials}


def _baselines(claims: Sequence[Claim], scores: Scores, line_counts: Mapping[str, Sequence[int]]) -> dict[str, Scores]:
    systems = {}
    if "verdict" in scores:
        for verdict in (ENTAILMENT, CONTRADICTION):
            systems[f"always_{verdict.lower()}"] = dict.fromkeys((claim.id for claim in claims), Prediction(verdict))
    if "evidence" in scores and len(line_counts) == len(claims):
        systems["every_line"] = {
            claim_id: Prediction(evidence=tuple(tuple(range(count)) for count in counts))
            for claim_id, counts in line_counts.items()
        }
    return {name: measures(claims, predictions) for name, predictions in systems.items()}
