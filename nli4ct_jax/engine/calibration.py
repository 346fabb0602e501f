"""Fits thresholds and a temperature to held-out claims."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from jaxtyping import Bool, Float

from nli4ct_jax.core.claim import ENTAILMENT, Claim
from nli4ct_jax.engine.ensemble import Probabilities

_THRESHOLDS = np.linspace(0.2, 0.8, 61)
_TEMPERATURES = np.geomspace(0.25, 8, 101)
# On some hundreds of claims the best hard threshold is mostly noise, so a decision this close to it counts in part.
_BLUR = 0.04
_SUREST = 1e-7


def fit(claims: Sequence[Claim], found: Sequence[Probabilities]) -> dict[str, float]:
    """Of `temperature` and the `verdict` and `evidence` thresholds, those that the model has a head for."""
    fitted = {}
    if found[0].entailment is not None:
        gold = np.array([claim.label == ENTAILMENT for claim in claims])
        logits = _logit(np.array([each.entailment for each in found], float))
        losses = np.logaddexp(0, np.where(gold, -logits, logits) / _TEMPERATURES[:, None]).mean(1)
        temperature = float(_TEMPERATURES[losses.argmin()].round(3))
        f1, accuracy = _curves(_sigmoid(logits / temperature), gold)
        # F1 alone rewards saying Entailment.
        fitted = {"temperature": temperature, "verdict": _best(f1 + accuracy)}
    lines = [(each.evidence, claim.gold_lines) for claim, each in zip(claims, found, strict=True)]
    if labelled := [(ours, gold) for ours, gold in lines if ours is not None and gold is not None]:
        fitted["evidence"] = _best(_curves(*map(np.concatenate, zip(*labelled, strict=True)))[0])
    return fitted


def temperature_scaled(found: Probabilities, temperature: float) -> Probabilities:
    if found.entailment is None or temperature == 1:
        return found
    return dataclasses.replace(found, entailment=float(_sigmoid(_logit(np.array(found.entailment)) / temperature)))


def _curves(
    probabilities: Float[np.ndarray, " n"], gold: Bool[np.ndarray, " n"]
) -> tuple[Float[np.ndarray, " thresholds"], Float[np.ndarray, " thresholds"]]:
    """F1 and accuracy."""
    said = _sigmoid((probabilities - _THRESHOLDS[:, None]) / _BLUR)
    return 2 * (said @ gold) / (said.sum(1) + gold.sum()), np.where(gold, said, 1 - said).mean(1)


def _best(curve: Float[np.ndarray, " thresholds"]) -> float:
    return float(_THRESHOLDS[curve.argmax()].round(2))


def _logit(probabilities: np.ndarray) -> np.ndarray:
    clipped = probabilities.clip(_SUREST, 1 - _SUREST)
    return np.log(clipped) - np.log1p(-clipped)


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 0.5 + 0.5 * np.tanh(logits / 2)
