"""Feeds a stage's examples to the train step, one update at a time."""

import itertools
import math
import time
from collections.abc import Iterator
from typing import Any

import jax

from nli4ct_jax import allocator, runtime
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.devices import sharding
from nli4ct_jax.devices.feed import Feed, Indices
from nli4ct_jax.inputs import batching
from nli4ct_jax.inputs.batching import Batch
from nli4ct_jax.inputs.examples import Example
from nli4ct_jax.models.model import Params
from nli4ct_jax.training import step
from nli4ct_jax.training.step import StepConfig, TrainState

# The tokens that one device holds at once, unless --micro_batch_size says otherwise.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 8192


class Updates:
    def __init__(self, feed: Feed, window: int, batch_size: int, config: TrainConfig, spec: StepConfig):
        self.feed = feed
        self._config = config
        self._spec = spec
        epochs = config.max_steps * batch_size / len(feed.examples) if config.max_steps else config.epochs
        lengths = batching.training_lengths([example.size for example in feed.examples], window, epochs)
        self.schedule = batching.Schedule(lengths, batch_size, config.seed, together=2 if spec.pair_weight else 1)
        self.total = config.max_steps or config.epochs * self.schedule.steps_per_epoch
        self.compile_seconds = 0.0
        self._compiled: dict[object, jax.stages.Compiled] = {}

    def examples_in_use(self) -> list[Example]:
        """Fewer than all, where --max_steps ends training within the first epoch."""
        first_epoch = itertools.islice(self.schedule.updates(), min(self.total, self.schedule.steps_per_epoch))
        return [self.feed.examples[i] for chosen in first_epoch for i in chosen]

    def batches(self, first_step: int) -> Iterator[tuple[Batch, int]]:
        """Each update from `first_step` on, on the devices, with its count of real tokens."""
        for chosen in self.schedule.updates(first_step):
            yield self.batch(chosen), sum(len(self.feed.examples[i].token_ids) for i in chosen)

    def batch(self, chosen: Indices) -> Batch:
        length = int(self.schedule.lengths[chosen].max())
        return self.feed.batch(chosen, self._split(length), length)

    def apply(
        self, number: int, state: TrainState, frozen: Params, update: Batch
    ) -> tuple[TrainState, dict[str, jax.Array]]:
        """Starts update `number`, counted from 0. The old `state` is donated to it."""
        dials = step.dials(self._config, number, self.total)
        grads, losses = self._call(update.token_ids.shape, step.gradient, state.params, frozen, update, dials)
        state, norm = self._call("descend", step.descend, state, grads, dials)
        return state, {**losses, "gradient_norm": norm}

    def _call(self, key: object, function: Any, *arguments: Any) -> Any:
        if key not in self._compiled:
            jax.block_until_ready(arguments)  # So that the work before is not timed as compilation.
            start = time.perf_counter()
            self._compiled[key] = function.lower(self._spec, *arguments).compile()
            allocator.release_freed_memory()
            self.compile_seconds += time.perf_counter() - start
        return self._compiled[key](*arguments)

    def _split(self, length: int) -> tuple[int, int]:
        """The number of micro-batches in an update, and the rows of each over all devices."""
        devices, together = sharding.mesh().size, self.schedule.together
        budget = _CPU_TOKENS if runtime.on_cpu() else _ACCELERATOR_TOKENS
        most = max(1, (self._config.micro_batch_size or budget // length) // together)
        per_device = math.ceil(self.schedule.batch_size / devices / together)
        fewest = math.ceil(per_device / most)
        # One more micro-batch is cheaper than filler rows.
        parts = min((fewest, fewest + 1), key=lambda parts: parts * math.ceil(per_device / parts))
        return parts, math.ceil(per_device / parts) * together * devices
