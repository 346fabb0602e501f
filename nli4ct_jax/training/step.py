"""The one train step: a loss that masks absent labels, accumulated over micro-batches, and AdamW."""

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
import optax
from jaxtyping import Array, ArrayLike, Float, Int

from nli4ct_jax.config import TrainConfig
from nli4ct_jax.inputs.batching import Batch
from nli4ct_jax.inputs.examples import ABSENT
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.models.model import Params

Scalar = Float[Array, ""]


class TrainState(NamedTuple):
    params: Params  # Only those that are trained.
    optimizer: optax.OptState


class Dials(NamedTuple):
    """What changes between updates or runs without a new compilation."""

    step: Int[ArrayLike, ""]
    seed: Int[ArrayLike, ""]
    learning_rate: Float[ArrayLike, ""]
    head_learning_rate: Float[ArrayLike, ""]


class Losses(NamedTuple):
    verdict: Scalar
    evidence: Scalar


@dataclasses.dataclass(frozen=True)
class StepConfig:
    """What a compiled step depends on."""

    model: ModelConfig
    compute: Compute
    dropout: float
    evidence_weight: float
    weight_decay: float
    clip_norm: float

    @classmethod
    def of(cls, config: TrainConfig, model: ModelConfig, compute: Compute) -> "StepConfig":
        # The weight sets one loss against the other, and means nothing where there is only one.
        weight = config.evidence_weight if model.gate else 1.0
        return cls(model, compute, config.dropout, weight, config.weight_decay, config.clip_norm)

    def optimizer(self) -> optax.GradientTransformation:
        """AdamW short of its learning rate, which `train_step` applies."""
        return optax.chain(
            optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity(),
            optax.scale_by_adam(),
            # By name, not by rank: stacking layers makes matrices of biases and norms.
            optax.add_decayed_weights(
                self.weight_decay, lambda params: {name: not name.endswith((".bias", ".scale")) for name in params}
            ),
        )

    def is_new(self, name: str) -> bool:
        """Whether a parameter starts from random values, and so learns at the heads' rate."""
        classifier = self.model.classifier
        return not name.startswith(("encoder.", "classifier.") if classifier and classifier.pretrained else "encoder.")


def dials(config: TrainConfig, step: int, total_steps: int) -> Dials:
    """The rates rise linearly over the warm-up, and then fall linearly. Neither end wastes an update at zero."""
    warmup = round(config.warmup * total_steps)
    share = (step + 1) / warmup if step < warmup else (total_steps - step) / (total_steps - warmup)
    return Dials(step, config.seed, share * config.learning_rate, share * config.head_learning_rate)


@functools.partial(jax.jit, static_argnames="config")
def initial_state(config: StepConfig, params: Params) -> optax.OptState:
    return config.optimizer().init(params)


@functools.partial(jax.jit, static_argnames="config", donate_argnames="state")
def train_step(
    config: StepConfig, state: TrainState, frozen: Params, update: Batch, dials: Dials
) -> tuple[TrainState, dict[str, Scalar]]:
    """One update, whose arrays have a leading axis of micro-batches."""
    dropout = Dropout(config.dropout, dials.seed).at(dials.step)
    (loss, losses), grads = loss_and_gradient(config, state.params, frozen, update, dropout)
    state, norm = _apply(config, state, grads, dials)
    return state, {
        "loss": loss,
        "verdict_loss": losses.verdict,
        "evidence_loss": losses.evidence,
        "gradient_norm": norm,
    }


def loss_and_gradient(
    config: StepConfig, params: Params, frozen: Params, update: Batch, dropout: Dropout
) -> tuple[tuple[Scalar, Losses], Params]:
    """Each loss is divided by the whole update's count of its labels, so the split into micro-batches is immaterial."""
    verdicts, lines = (jnp.maximum((labels != ABSENT).sum(), 1) for labels in (update.verdict, update.evidence))

    @functools.partial(jax.value_and_grad, has_aux=True)
    def share(params: Params, batch: Batch, rows: Int[Array, " rows"]) -> tuple[Scalar, Losses]:
        net = model.bind(config.model, params | frozen)
        logits = net(batch, dataclasses.replace(dropout, rows=rows), config.compute)
        losses = Losses(
            verdict=_summed_loss(logits.verdict, batch.verdict) / verdicts,
            evidence=_summed_loss(logits.evidence, batch.evidence) / lines,
        )
        return losses.verdict + config.evidence_weight * losses.evidence, losses

    parts = (update, jnp.arange(update.verdict.size).reshape(update.verdict.shape))
    if len(update.verdict) == 1:  # No accumulator, which is as large as the model.
        return share(params, *jax.tree.map(lambda x: x[0], parts))
    zeros = ((jnp.zeros(()), Losses(jnp.zeros(()), jnp.zeros(()))), optax.tree.zeros_like(params))
    return jax.lax.scan(lambda total, part: (optax.tree.add(total, share(params, *part)), None), zeros, parts)[0]


def _summed_loss(logits: Float[Array, "rows ..."] | None, labels: Int[Array, "rows ..."]) -> Scalar:
    if logits is None:
        return jnp.zeros(())
    labels = labels[..., : logits.shape[-1]]  # A head that reads only the first token fills only the first slot.
    return optax.sigmoid_binary_cross_entropy(logits, labels).sum(where=labels != ABSENT)


# Jitted within the step so that it is traced once, not once for each shape of batch.
@functools.partial(jax.jit, static_argnames="config")
def _apply(config: StepConfig, state: TrainState, grads: Params, dials: Dials) -> tuple[TrainState, Scalar]:
    directions, optimizer = config.optimizer().update(grads, state.optimizer, state.params)
    params = {
        name: value - (dials.head_learning_rate if config.is_new(name) else dials.learning_rate) * directions[name]
        for name, value in state.params.items()
    }
    return TrainState(params, optimizer), optax.tree.norm(grads)
