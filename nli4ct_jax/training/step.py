"""The one train step: a loss that masks absent labels, accumulated over micro-batches, and AdamW.

Its two halves are jitted apart. `gradient` is compiled for each shape of batch, and `apply_gradients`, which takes a
third of the compile time, only once.
"""

import dataclasses
import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax.sharding import AbstractMesh, Mesh, PartitionSpec
from jaxtyping import Array, ArrayLike, Float, Int

from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs.examples import ABSENT
from nli4ct_jax.models import model
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.encoder import Compute, ForwardOptions
from nli4ct_jax.models.model import Params

Scalar = Float[Array, ""]


class TrainState(NamedTuple):
    params: Params  # Only those that are trained.
    optimizer: optax.OptState


class Hyperparameters(NamedTuple):
    """What changes between updates or runs without a new compilation."""

    step: Int[ArrayLike, ""]
    seed: Int[ArrayLike, ""]
    learning_rate: Float[ArrayLike, ""]
    head_learning_rate: Float[ArrayLike, ""]


@dataclasses.dataclass(frozen=True)
class StepConfig:
    """What a compiled step depends on."""

    model: ModelConfig
    compute: Compute
    mesh: Mesh | AbstractMesh
    fsdp: bool
    dropout: float
    evidence_weight: float
    pair_weight: float
    weight_decay: float
    clip_norm: float

    @classmethod
    def of(cls, config: TrainConfig, model: ModelConfig, compute: Compute) -> "StepConfig":
        # The weight sets one loss against the other, and means nothing where there is only one.
        weight = config.evidence_weight if model.gate else 1.0
        weights = (weight, config.pair_weight if model.gate or model.classifier else 0.0)
        mesh = sharding.mesh()
        return cls(model, compute, mesh, config.fsdp, config.dropout, *weights, config.weight_decay, config.clip_norm)

    def optimizer(self) -> optax.GradientTransformation:
        """AdamW short of its learning rate, which `apply_gradients` applies."""
        return optax.chain(
            optax.clip_by_global_norm(self.clip_norm) if self.clip_norm else optax.identity(),
            optax.scale_by_adam(),
            # By name, not by rank: stacking layers makes matrices of biases and norms.
            optax.add_decayed_weights(
                self.weight_decay, lambda params: {name: not name.endswith((".bias", ".scale")) for name in params}
            ),
        )

    def shares(self, tree: Any) -> Any:
        """The places of gradients or moments. Each device updates only its share of a parameter."""
        return jax.tree.map(lambda x: sharding.for_update(x.shape, self.fsdp, self.mesh), tree)

    def places(self, state: TrainState) -> TrainState:
        return TrainState(sharding.for_parameters(state.params, self.fsdp, self.mesh), self.shares(state.optimizer))


def hyperparameters(config: TrainConfig, step: int, total_steps: int) -> Hyperparameters:
    """The rates rise linearly over the warm-up, and then fall linearly. Neither end wastes an update at zero."""
    warmup = round(config.warmup * total_steps)
    share = (step + 1) / warmup if step < warmup else (total_steps - step) / (total_steps - warmup)
    return Hyperparameters(step, config.seed, share * config.peak_learning_rate, share * config.head_learning_rate)


def _placed(config: StepConfig, state: TrainState) -> TrainState:
    return jax.lax.with_sharding_constraint(state, config.places(state))


@functools.partial(jax.jit, static_argnames="config")
def initial_state(config: StepConfig, params: Params) -> TrainState:
    return _placed(config, TrainState(params, config.optimizer().init(params)))


@functools.partial(jax.jit, static_argnames="config")
def gradient(
    config: StepConfig, params: Params, frozen: Params, update: Batch, hyperparameters: Hyperparameters
) -> tuple[Params, dict[str, Scalar]]:
    """The gradient and losses of one update, whose arrays have a leading axis of micro-batches.

    Each loss is divided by the whole update's count of its labels, so the split into micro-batches is immaterial.
    """
    counts = tuple(jnp.maximum((labels != ABSENT).sum(), 1) for labels in (update.verdict, update.evidence))
    rows = jnp.arange(update.verdict.size).reshape(update.verdict.shape)
    shared = (params, frozen, Dropout(config.dropout, hyperparameters.seed).at(hyperparameters.step), counts)
    if config.fsdp:  # The compiler gathers each layer's weights as it needs them.
        grads, losses = _accumulate(config, None, shared, (update, rows))
        return jax.lax.with_sharding_constraint(grads, config.shares(grads)), losses
    specs = {name: place.spec for name, place in config.shares(params).items()}

    def summed(x: Array, spec: PartitionSpec) -> Array:
        if not spec:
            return jax.lax.psum(x, sharding.AXIS)
        return jax.lax.psum_scatter(x, sharding.AXIS, scatter_dimension=len(spec) - 1, tiled=True)

    # Left to the compiler, devices would add up their gradients in every layer of every micro-batch, and not once.
    def on_each_device(*inputs: Any) -> tuple[Params, dict[str, Scalar]]:
        grads, losses = _accumulate(config, sharding.AXIS, *inputs)
        return jax.tree.map(summed, grads, specs), jax.lax.psum(losses, sharding.AXIS)

    whole, split = PartitionSpec(), PartitionSpec(None, sharding.AXIS)
    mapped = jax.shard_map(
        on_each_device, mesh=config.mesh, in_specs=(whole, split), out_specs=(specs, whole), check_vma=False
    )
    return mapped(shared, (update, rows))


def _accumulate(
    config: StepConfig,
    axis: str | None,
    shared: tuple[Params, Params, Dropout, tuple[Array, ...]],
    parts: tuple[Batch, Int[Array, "parts rows"]],
) -> tuple[Params, dict[str, Scalar]]:
    params, frozen, dropout, (verdicts, lines) = shared

    @functools.partial(jax.grad, has_aux=True)
    def share(params: Params, batch: Batch, rows: Int[Array, " rows"]) -> tuple[Scalar, dict[str, Scalar]]:
        net = model.bind(config.model, params | frozen)
        logits = net(batch, ForwardOptions(dataclasses.replace(dropout, rows=rows), config.compute, axis=axis))
        # Together these are the cross-entropy of three classes, where a false claim of unknown kind may be either.
        verdict = (_summed_loss(logits.verdict, batch.verdict) + _summed_loss(logits.neutral, batch.neutral)) / verdicts
        evidence = _summed_loss(logits.evidence, batch.evidence) / lines
        loss = verdict + config.evidence_weight * evidence
        if config.pair_weight and logits.verdict is not None:
            loss += config.pair_weight * _ranking_loss(logits.verdict, batch.verdict) / verdicts
        return loss, {"loss": loss, "verdict_loss": verdict, "evidence_loss": evidence}

    if len(parts[1]) == 1:  # No accumulator, which is as large as the model.
        return share(params, *jax.tree.map(lambda x: x[0], parts))
    zeros = (optax.tree.zeros_like(params), dict.fromkeys(("loss", "verdict_loss", "evidence_loss"), jnp.zeros(())))
    return jax.lax.scan(lambda total, part: (optax.tree.add(total, share(params, *part)), None), zeros, parts)[0]


@functools.partial(jax.jit, static_argnames="config", donate_argnames="state")
def apply_gradients(
    config: StepConfig, state: TrainState, grads: Params, hyperparameters: Hyperparameters
) -> tuple[TrainState, Scalar]:
    """The next state, and the gradient's norm."""
    directions, optimizer = config.optimizer().update(grads, state.optimizer, state.params)
    params = {
        name: x
        - (hyperparameters.head_learning_rate if config.model.is_new_head(name) else hyperparameters.learning_rate)
        * directions[name]
        for name, x in state.params.items()
    }
    return _placed(config, TrainState(params, optimizer)), optax.tree.norm(grads)


def _ranking_loss(logits: Float[Array, " rows"], labels: Int[Array, " rows"]) -> Scalar:
    """Summed over the claims whose neighbour, in `batching.in_pairs`, has the other label."""
    (first, second), (label, other) = logits.reshape(-1, 2).T, labels.reshape(-1, 2).T
    return 2 * optax.sigmoid_binary_cross_entropy(first - second, label).sum(where=label + other == 1)


def _summed_loss(logits: Float[Array, "rows ..."] | None, labels: Int[Array, "rows ..."]) -> Scalar:
    if logits is None:
        return jnp.zeros(())
    labels = labels[..., : logits.shape[-1]]  # A head that reads only the first token fills only the first slot.
    return optax.sigmoid_binary_cross_entropy(logits, labels).sum(where=labels != ABSENT)
