"""Judges claims on the whole of their section, as NLI4CT's experts did."""

from collections.abc import Sequence

from nli4ct_jax.core.claim import ENTAILMENT, Claim
from nli4ct_jax.core.finding import Citation, Finding, Part, Prediction, Status
from nli4ct_jax.engine import ensemble
from nli4ct_jax.engine.runs import Ensemble

_UNCERTAIN_WITHIN = 0.15  # Of the threshold.


def check_whole(claims: Sequence[Claim], models: Ensemble, max_evidence: int | None) -> list[Finding]:
    found = models.probabilities(claims)
    return [
        _finding(claim, ensemble.prediction(claim, each, found.thresholds, max_evidence), each, found.thresholds)
        for claim, each in zip(claims, found.probabilities, strict=True)
    ]


def _finding(
    claim: Claim, prediction: Prediction, found: ensemble.Probabilities, thresholds: ensemble.Thresholds
) -> Finding:
    if abs((prediction.entailment_probability or 0) - thresholds.verdict) < _UNCERTAIN_WITHIN:
        status = Status.UNCERTAIN
    elif prediction.verdict == ENTAILMENT:
        status = Status.SUPPORTED
    else:
        status = Status.NOT_MENTIONED if (found.neutral or 0) > 0.5 else Status.CONTRADICTED
    chances, chosen = prediction.evidence_probabilities, list(map(set, prediction.evidence or ()))
    read = tuple(
        Citation(number, line, chances[number][line.index] if chances else None)
        for number, trial in enumerate(claim.trials)
        for line in trial.section(claim.section)
    )
    evidence = tuple(each for each in read if chosen and each.line.index in chosen[each.trial])
    return Finding(claim, status, prediction, claim.section, (Part(claim.text, status, evidence),), evidence, read)
