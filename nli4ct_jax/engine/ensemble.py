"""Pure functions from runs' probabilities to one system's decisions."""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from jaxtyping import Float

from nli4ct_jax.core.claim import CONTRADICTION, ENTAILMENT, Claim
from nli4ct_jax.core.errors import UserError
from nli4ct_jax.core.finding import Prediction

_DECIMALS = 6


@dataclasses.dataclass(frozen=True)
class Probabilities:
    """One claim's. A part is None where the model has no head for it."""

    entailment: float | None
    evidence: Float[np.ndarray, " lines"] | None  # In the order of `Claim.places`.
    neutral: float | None = None  # That the claim is not mentioned, given that it is not entailed.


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
        Probabilities(
            _mean([p.entailment for p in each], weights),
            _mean([p.evidence for p in each], weights),
            _mean([p.neutral for p in each], weights),
        )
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


def decide(claims: Sequence[Claim], system: Member) -> dict[str, Prediction]:
    return {
        claim.id: prediction(claim, probabilities, system.thresholds)
        for claim, probabilities in zip(claims, system.probabilities, strict=True)
    }


def _mean(values: Sequence[Any], weights: Sequence[float]) -> Any:
    given = [(value, weight) for value, weight in zip(values, weights, strict=True) if value is not None and weight]
    total = sum(weight for _, weight in given)
    return sum(value * (weight / total) for value, weight in given) if given else None


def prediction(
    claim: Claim, found: Probabilities, thresholds: Thresholds, max_evidence: int | None = None
) -> Prediction:
    """Applies the thresholds. `max_evidence` keeps only so many of a claim's lines, the likeliest of both trials."""
    # Decisions follow the probabilities as they are written, so that a reader of the file can repeat them.
    decided = Prediction()
    if found.entailment is not None:
        entailment = round(float(found.entailment), _DECIMALS)
        verdict = ENTAILMENT if entailment > thresholds.verdict else CONTRADICTION
        decided = Prediction(verdict, entailment)
    if found.evidence is None:
        return decided
    lines = found.evidence.astype(float).round(_DECIMALS)
    chosen = lines > thresholds.evidence
    if max_evidence is not None:
        chosen[np.argsort(-lines, kind="stable")[max_evidence:]] = False
    ends = np.cumsum([len(section) for section in claim.texts])[:-1]
    return dataclasses.replace(
        decided,
        evidence=tuple(tuple(np.flatnonzero(part).tolist()) for part in np.split(chosen, ends)),
        evidence_probabilities=tuple(tuple(part.tolist()) for part in np.split(lines, ends)),
    )
