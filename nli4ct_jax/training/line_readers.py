"""Fits the line readers on the cached output of the frozen layers, before the adapters are trained."""

import dataclasses
import functools
import itertools
from collections.abc import Callable, Sequence

import jax
import jax.numpy as jnp
import numpy as np
import optax
from flax import nnx
from jaxtyping import Array, Int

from nli4ct_jax.core import progress
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.devices.feed import Feed
from nli4ct_jax.engine.forward import Network
from nli4ct_jax.engine.inputs.batching import Schedule
from nli4ct_jax.engine.inputs.examples import ABSENT
from nli4ct_jax.models import line_readers, model
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.line_readers import Lines, Reader
from nli4ct_jax.models.model import Params

PREFIX = "readers."
_EPOCHS, _WINDOWS_PER_STEP, _LINES_PER_WINDOW = 7, 16, 16
_LEARNING_RATE, _WARMUP_STEPS, _WEIGHT_DECAY = 3e-3, 30, 0.1
_FEATURE_NOISE, _VECTOR_NOISE, _DROPOUT = 0.15, 0.5, 0.1
_OPTIMIZER = optax.chain(
    optax.clip_by_global_norm(1.0),
    optax.scale_by_adam(),
    optax.add_decayed_weights(_WEIGHT_DECAY, lambda params: {name: name.endswith(".weight") for name in params}),
)


def fit(network: Network, feed: Feed, window: int, seed: int, between_steps: Callable[[], None]) -> Params:
    """`feed` has the examples with evidence labels, and their cached output. The readers start from the network's."""
    windows: dict[int, Lines] = {}
    for chosen, pooled in network.run(_pooled, feed, window):
        for row, number in enumerate(chosen):
            count = len(feed.examples[number].lines)
            windows[number] = Lines(*(part[row, :count].copy() for part in pooled))
        between_steps()
    params = {
        name.removeprefix(PREFIX): sharding.to_host(x) for name, x in network.params.items() if name.startswith(PREFIX)
    }
    for name, vectors in (
        ("line", [w.vectors for w in windows.values()]),
        ("claim", [w.claim for w in windows.values()]),
    ):
        stacked, shape = np.concatenate(vectors), params[f"{name}.centre"].shape
        params[f"{name}.centre"] = np.broadcast_to(stacked.mean(0, np.float32), shape)
        params[f"{name}.spread"] = np.broadcast_to(stacked.std(0, np.float32) + 1e-3, shape)

    slots = 2 ** np.ceil(np.log2([max(len(example.lines), 8) for example in feed.examples])).astype(int)
    schedule, moments = Schedule(slots, _WINDOWS_PER_STEP, seed), jax.vmap(_OPTIMIZER.init)(params)
    total = _EPOCHS * schedule.steps_per_epoch
    with progress.bar("Fitting the line readers", total, "updates", leave=False) as bar:
        for step, chosen in enumerate(itertools.islice(schedule.updates(), total)):
            size = int(slots[chosen].max())
            parts = zip(*(windows[number] for number in chosen), strict=True)
            lines = Lines(
                *(
                    _padded(part, 1 if name == "claim" else size, 0)
                    for name, part in zip(Lines._fields, parts, strict=True)
                )
            )
            labels = _padded([feed.examples[number].evidence for number in chosen], size, ABSENT)
            rate = _LEARNING_RATE * min((step + 1) / _WARMUP_STEPS, 1 - step / total)
            params, moments = jax.block_until_ready(
                _step(network.config, params, moments, lines, labels, seed, step, rate)
            )
            bar.update()
            between_steps()
    return {PREFIX + name: jnp.asarray(value) for name, value in params.items()}


def _pooled(config: ModelConfig, compute: object, params: Params, tables: object, batch: Batch) -> Lines:
    assert batch.hidden is not None
    lines = line_readers.pool(batch.hidden.astype(jnp.float32), batch)
    return lines._replace(vectors=lines.vectors.astype(jnp.float16))


def _padded(rows: Sequence[np.ndarray], size: int, filler: int) -> np.ndarray:
    padded = np.full((_WINDOWS_PER_STEP, size, *rows[0].shape[1:]), filler, rows[0].dtype)
    for target, row in zip(padded, rows, strict=False):
        target[: len(row)] = row
    return padded


@functools.partial(jax.jit, static_argnames="config")
def _step(
    config: ModelConfig,
    params: Params,
    moments: optax.OptState,
    lines: Lines,
    labels: Int[Array, "rows slots"],
    seed: int,
    step: int,
    rate: float,
) -> tuple[Params, optax.OptState]:
    graph = nnx.graphdef(model.blueprint(config).readers)

    def loss(params: Params, number: Array) -> Array:
        one = model.with_parameters(graph, params)
        assert isinstance(one, Reader)
        keys = jax.random.split(jax.random.fold_in(jax.random.key(seed), step * config.readers + number))
        features = lines.features + _FEATURE_NOISE * jax.random.normal(keys[0], lines.features.shape)
        noise = _VECTOR_NOISE * jax.random.normal(keys[1], (*labels.shape, one.width))
        dropout = dataclasses.replace(Dropout(_DROPOUT, seed).at(step).at(number), rows=jnp.arange(len(labels)))
        losses = optax.sigmoid_binary_cross_entropy(one(lines._replace(features=features), dropout, noise), labels)
        # Divided by a constant, so that every line counts alike, whatever the length of its section.
        return losses.sum(where=labels != ABSENT) / (_WINDOWS_PER_STEP * _LINES_PER_WINDOW)

    def apply_gradients(params: Params, moments: optax.OptState, number: Array) -> tuple[Params, optax.OptState]:
        directions, moments = _OPTIMIZER.update(jax.grad(loss)(params, number), moments, params)
        return optax.tree.add_scale(params, -rate, directions), moments

    return jax.vmap(apply_gradients)(params, moments, jnp.arange(config.readers))
