"""Pure functions from runs' probabilities to one system's decisions."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nli4ct_jax.data.records import CONTRADICTION, ENTAILMENT, Case, Prediction
from nli4ct_jax.errors import UserError

_DECIMALS = 6
# A verdict whose probability is this close to the threshold is shown as uncertain.
UNCERTAIN_WITHIN = 0.15


@dataclasses.dataclass(frozen=True)
class Probabilities:
    """One claim's. A part is None where the model has no head for it."""

    entailment: float | None
    evidence: Float[np.ndarray, " lines"] | None  # In the order of `Case.places`.


@dataclasses.dataclass(frozen=True)
class Thresholds:
    verdict: float = 0.5
    evidence: float = 0.5


@dataclasses.dataclass(frozen=True)
class Member:
    """A run's probabilities for a list of claims, with the thresholds that suit them."""

    probabilities: Sequence[Probabilities]
    thresholds: Thresholds


def check_weights(weights: Sequence[float], members: int) -> None:
    if len(weights) != members:
        raise UserError(f"There are {members} runs but {len(weights)} --weights. Give one weight for each run.")
    if not all(0 <= weight < math.inf for weight in weights) or not any(weights):
        raise UserError(f"--weights must be 0 or more, and not all 0; got {', '.join(map(str, weights))}.")


def combine(members: Sequence[Member], weights: Sequence[float]) -> Member:
    """Averages probabilities and thresholds alike. Evidence is averaged over the members that give it."""
    check_weights(weights, len(members))
    by_claim = zip(*(member.probabilities for member in members), strict=True)
    probabilities = [
        Probabilities(_mean([p.entailment for p in each], weights), _mean([p.evidence for p in each], weights))
        for each in by_claim
    ]
    evidence = [
        member.thresholds.evidence if any(p.evidence is not None for p in member.probabilities) else None
        for member in members
    ]
    thresholds = Thresholds(_mean([member.thresholds.verdict for member in members], weights))
    if (mean := _mean(evidence, weights)) is not None:
        thresholds = dataclasses.replace(thresholds, evidence=mean)
    return Member(probabilities, thresholds)


def decide(cases: Sequence[Case], system: Member, max_evidence: int | None = None) -> dict[str, Prediction]:
    """Applies the thresholds. `max_evidence` keeps only so many of a claim's lines, the likeliest of both trials."""
    return {
        case.claim.id: _prediction(case, probabilities, system.thresholds, max_evidence)
        for case, probabilities in zip(cases, system.probabilities, strict=True)
    }


def _mean(values: Sequence[Any], weights: Sequence[float]) -> Any:
    given = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None and weight]
    total = sum(weight for _, weight in given)
    return sum(value * (weight / total) for value, weight in given) if given else None


def _prediction(case: Case, found: Probabilities, thresholds: Thresholds, max_evidence: int | None) -> Prediction:
    # Decisions follow the probabilities as they are written, so that a reader of the file can repeat them.
    prediction = Prediction()
    if found.entailment is not None:
        entailment = round(float(found.entailment), _DECIMALS)
        verdict = ENTAILMENT if entailment > thresholds.verdict else CONTRADICTION
        prediction = Prediction(
            verdict, entailment, is_uncertain=abs(entailment - thresholds.verdict) < UNCERTAIN_WITHIN
        )
    if found.evidence is None:
        return prediction
    lines = found.evidence.astype(float).round(_DECIMALS)
    chosen = lines > thresholds.evidence
    if max_evidence is not None:
        chosen[np.argsort(-lines, kind="stable")[max_evidence:]] = False
    ends = np.cumsum([len(section) for section in case.lines])[:-1]
    return dataclasses.replace(
        prediction,
        evidence=tuple(tuple(np.flatnonzero(part).tolist()) for part in np.split(chosen, ends)),
        evidence_probabilities=tuple(tuple(part.tolist()) for part in np.split(lines, ends)),
    )
