"""The measures with their intervals, breakdowns and trivial baselines."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim, check_evidence_range
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.finding import Finding, Prediction
from nli4ct_jax.core.trial import SECTIONS
from nli4ct_jax.engine.measures import Predictions, Scores, Tallies, divide, measures, ratios, tally

_RESAMPLES = 1000


def check_labelled(claims: Sequence[Claim], source: str) -> None:
    if unlabelled := [claim.id for claim in claims if claim.label is None]:
        raise UserError(f"Claim {unlabelled[0]} of {source} has no Label to score against. Use predict.")


def of_findings(findings: Sequence[Finding]) -> dict[str, Any]:
    return report([each.claim for each in findings], {each.claim.id: each.prediction for each in findings})


def report(claims: Sequence[Claim], predictions: Predictions) -> dict[str, Any]:
    """All that `score --json` prints. Without the trials, the predictions say how many lines they have."""
    scores = measures(claims, predictions)
    tallies = tally(claims, predictions)
    counts = {claim.id: list(map(len, claim.texts)) for claim in claims if claim.section and all(claim.texts)}
    counts = counts or _predicted_line_counts(claims, predictions)
    for claim_id, sizes in counts.items():
        check_evidence_range(predictions[claim_id].evidence, sizes, f"The prediction for claim {claim_id}")

    def breakdown(values: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
        members = {name: np.array(values) == name for name in names}
        return {name: {"claims": int(m.sum()), **ratios(tallies, m)} for name, m in members.items() if m.any()}

    return {
        **scores,
        "claims": len(claims),
        "intervals": _intervals(claims, tallies),
        "by_section": breakdown([claim.section for claim in claims], SECTIONS),
        "by_type": breakdown([claim.type for claim in claims], ("Single", "Comparison")),
        "baselines": _baselines(claims, scores, counts),
    }


def _intervals(claims: Sequence[Claim], tallies: Tallies) -> dict[str, dict[str, list[float]]]:
    """95% percentile intervals. Claims on the same trial section are not independent, so they are drawn together."""
    numbers: dict[object, int] = {}
    group = [numbers.setdefault((claim.section, claim.trial_ids), len(numbers)) for claim in claims]
    totals = np.array([[np.bincount(group, row) for row in shares] for shares in tallies.values()])
    rng = np.random.default_rng(0)
    draws = (
        np.bincount(rng.integers(len(numbers), size=len(numbers)), minlength=len(numbers)) for _ in range(_RESAMPLES)
    )
    samples = np.array([divide((totals @ draw).T) for draw in draws])
    intervals: dict[str, dict[str, list[float]]] = {}
    for (part, name), bounds in zip(tallies, np.quantile(samples, [0.025, 0.975], axis=0).T, strict=True):
        intervals.setdefault(part, {})[name] = bounds.tolist()
    return intervals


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
