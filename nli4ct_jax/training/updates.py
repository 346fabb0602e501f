"""Feeds a stage's examples to the train step, one update at a time."""

import itertools
import math
import os
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor

import jax
import numpy as np

from nli4ct_jax.core import progress
from nli4ct_jax.engine import allocator, runtime
from nli4ct_jax.engine.config import TrainConfig
from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.devices.feed import Feed, Indices
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.examples import Example
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.model import Params
from nli4ct_jax.training import step
from nli4ct_jax.training.step import StepConfig, TrainState

# The tokens that one device holds at once, unless --micro_batch_size says otherwise.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 1024, 8192
_MOST_COMPILERS = 4  # Each takes host memory.
_APPLY_GRADIENTS = 0  # Stands among the row lengths for the program that all of them share.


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
        self._compiled: dict[int, jax.stages.Compiled] = {}

    def examples_in_use(self) -> list[Example]:
        """Fewer than all, where --max_steps ends training within the first epoch."""
        return [self.feed.examples[i] for chosen in self._first_epoch() for i in chosen]

    def lengths_in_use(self) -> list[int]:
        """The longest first, which take the longest to compile."""
        return sorted(set(map(self._length, self._first_epoch())), reverse=True)

    def batches(self, first_step: int) -> Iterator[tuple[Batch, int]]:
        """Each update from `first_step` on, on the devices, with its count of real tokens."""
        for chosen in self.schedule.updates(first_step):
            yield self.batch(chosen), self._tokens(chosen)

    def tokens_before(self, number: int) -> int:
        """The real tokens of the first so many updates."""
        epochs, rest = divmod(number, self.schedule.steps_per_epoch)
        last = itertools.islice(self.schedule.updates(number - rest), rest)
        return epochs * self._tokens(range(len(self.feed.examples))) + sum(map(self._tokens, last))

    def batch(self, chosen: Indices) -> Batch:
        length = self._length(chosen)
        return self.feed.batch(chosen, self._split(length), length)

    def apply(
        self, number: int, state: TrainState, frozen: Params, update: Batch
    ) -> tuple[TrainState, dict[str, jax.Array]]:
        """Starts update `number`, counted from 0. The old `state` is donated to it."""
        length, hyperparameters = update.token_ids.shape[-1], step.hyperparameters(self._config, number, self.total)
        self.compile([length], state, frozen)
        grads, losses = self._compiled[length](state.params, frozen, update, hyperparameters)
        state, norm = self._compiled[_APPLY_GRADIENTS](state, grads, hyperparameters)
        return state, {**losses, "gradient_norm": norm}

    def compile(
        self, lengths: Iterable[int], state: TrainState, frozen: Params, between: Callable[[], None] = lambda: None
    ) -> None:
        """Compiles what updates of these row lengths still need, side by side: only tracing holds Python's lock."""
        missing = [key for key in (_APPLY_GRADIENTS, *lengths) if key not in self._compiled]
        if not missing:
            return
        jax.block_until_ready(state)  # So that the work before is not timed as compilation.
        start, pool = time.perf_counter(), ThreadPoolExecutor(min(os.cpu_count() or 1, _MOST_COMPILERS))
        try:
            with progress.bar("Compiling", len(missing), "programs", leave=False) as bar:
                started = {key: pool.submit(self._lowered(key, state, frozen).compile) for key in missing}
                for key, compiled in started.items():
                    self._compiled[key] = compiled.result()
                    bar.update()
                    between()
        finally:
            pool.shutdown(cancel_futures=True)
        allocator.release_freed_memory()
        self.compile_seconds += time.perf_counter() - start

    def _lowered(self, key: int, state: TrainState, frozen: Params) -> jax.stages.Lowered:
        hyperparameters = step.hyperparameters(self._config, 0, self.total)
        if key != _APPLY_GRADIENTS:
            filler = self.feed.batch(np.zeros(0, int), self._split(key), key)
            return step.gradient.lower(self._spec, state.params, frozen, filler, hyperparameters)
        places = self._spec.shares(state.params)
        grads = {
            name: jax.ShapeDtypeStruct(x.shape, x.dtype, sharding=places[name]) for name, x in state.params.items()
        }
        return step.apply_gradients.lower(self._spec, state, grads, hyperparameters)

    def _first_epoch(self) -> Iterator[Indices]:
        return itertools.islice(self.schedule.updates(), min(self.total, self.schedule.steps_per_epoch))

    def _tokens(self, chosen: Iterable[int]) -> int:
        return sum(len(self.feed.examples[i].token_ids) for i in chosen)

    def _length(self, chosen: Indices) -> int:
        return int(self.schedule.lengths[chosen].max())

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
