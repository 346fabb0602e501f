"""Runs examples through a model, in batches of a few shapes."""

import dataclasses
import functools
import math
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Int

from nli4ct_jax.engine import runtime
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.devices.feed import Feed, Indices
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.journal import Journal
from nli4ct_jax.models import model
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.block import Hidden
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.encoder import Compute, ForwardOptions, Tables
from nli4ct_jax.models.model import Logits, Params

# The tokens that one device holds at once.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 16384
# About the arithmetic that the devices could do in the time that it takes to compile one shape.
_CPU_SHAPE_FLOPS, _ACCELERATOR_SHAPE_FLOPS = 1e11, 1e14
# Up to this many examples go one to a device, in a few lengths, so that the next abstract needs no new compilation.
FEW = 48
_PLAIN_LENGTHS = (96, 128, 160, 192, 224, 256, 320, 384, 448)


def predict_step(config: ModelConfig, compute: Compute, params: Params, tables: Tables, batch: Batch) -> Logits:
    """The heads' probabilities, in the shapes of their logits."""
    return jax.tree.map(
        jax.nn.sigmoid, model.bind(config, params).predict(batch, ForwardOptions(compute=compute, tables=tables))
    )


def frozen_step(config: ModelConfig, compute: Compute, params: Params, tables: Tables, batch: Batch) -> Hidden:
    """The output of the layers below the adapters."""
    return model.bind(config, params).lower(batch, ForwardOptions(compute=compute, tables=tables)).astype(jnp.float16)


def position_tables(config: ModelConfig, compute: Compute, params: Params) -> Tables:
    return model.bind(config, params).encoder.tables(compute.dtype)


def _plain_lengths(window: int) -> Int[np.ndarray, " lengths"]:
    return np.array([*(length for length in _PLAIN_LENGTHS if length < window), window])


@functools.cache
def _jitted(step: Callable[..., Any]) -> Callable[..., Any]:
    """With its result replicated, so that every process can read it."""
    return jax.jit(step, static_argnums=(0, 1), out_shardings=sharding.along(None))


@dataclasses.dataclass(frozen=True)
class Network:
    """A model with fixed weights."""

    config: ModelConfig
    compute: Compute
    params: Params
    journal: Journal | None = None
    identity: str = ""  # Stands for the weights in the journal.

    @functools.cached_property
    def _tables(self) -> Tables:
        return _jitted(position_tables)(self.config, self.compute, self.params)

    def run(self, step: Callable[..., Any], feed: Feed, window: int) -> Iterator[tuple[Indices, Any]]:
        """For each batch, the indices of its examples and the step's result on the host."""
        started = (self._start(step, feed, *part) for part in self._plan(feed, window))
        for chosen, pending, entry in runtime.one_ahead(started):
            result = jax.device_get(pending)
            if self.journal and entry:
                self.journal.write(entry, result)
            yield chosen, result

    def _start(
        self, step: Callable[..., Any], feed: Feed, chosen: Indices, rows: tuple[int], length: int
    ) -> tuple[Indices, Any, pathlib.Path | None]:
        """The last of the three is the journal's entry that is still to be written."""
        entry = None
        if self.journal:
            entry = self.journal.path(self.identity, (feed.examples[i] for i in chosen), (*rows, length))
            if earlier := self.journal.read(entry):
                return chosen, earlier, None
        batch = feed.batch(chosen, rows, length)
        return chosen, _jitted(step)(self.config, self.compute, self.params, self._tables, batch), entry

    def prepare(self, window: int) -> None:
        """Compiles the shapes that a few examples need."""
        for length in _plain_lengths(window):
            batch = Feed([], self.config).batch(np.zeros(0, int), (sharding.mesh().size,), length)
            _jitted(predict_step).lower(self.config, self.compute, self.params, self._tables, batch).compile()  # type: ignore[attr-defined]

    def _plan(self, feed: Feed, window: int) -> Iterator[tuple[Indices, tuple[int], int]]:
        """The examples, rows and length of each batch. Longest come first, so shorter ones fill up their last batch."""
        cpu = runtime.on_cpu()
        shape_cost = (_CPU_SHAPE_FLOPS if cpu else _ACCELERATOR_SHAPE_FLOPS) / self.config.encoder.flops_per_token
        sizes, plain = [example.size for example in feed.examples], _plain_lengths(window)
        is_few = len(sizes) <= FEW
        lengths = plain[np.searchsorted(plain, sizes)] if is_few else batching.row_lengths(sizes, window, shape_cost)
        left = np.argsort(-lengths, kind="stable")
        devices = sharding.mesh().size
        length = rows = 0
        while len(left):
            if lengths[left[0]] != length:
                length = int(lengths[left[0]])
                enough = 1 if is_few else 2 ** math.ceil(math.log2(math.ceil(len(left) / devices)))
                rows = devices * min(enough, max(1, (_CPU_TOKENS if cpu else _ACCELERATOR_TOKENS) // length))
            yield left[:rows], (rows,), length
            left = left[rows:]
