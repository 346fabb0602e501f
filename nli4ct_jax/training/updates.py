"""Feeds a stage's examples to the train step, one update at a time."""

import math
import time
from collections.abc import Iterator, Sequence

import jax

from nli4ct_jax import runtime
from nli4ct_jax.config import TrainConfig
from nli4ct_jax.inputs import batching
from nli4ct_jax.inputs.batching import Batch
from nli4ct_jax.inputs.examples import Example
from nli4ct_jax.models.model import Params
from nli4ct_jax.training import sharding, step
from nli4ct_jax.training.step import StepConfig, TrainState

# The tokens that one device holds at once, unless --micro_batch_size says otherwise.
_CPU_TOKENS, _ACCELERATOR_TOKENS = 2048, 8192
# A row length is compiled only if it saves this share of an epoch's tokens, and at least this many.
_SHAPE_SHARE, _SHAPE_TOKENS = 0.01, 4000


class Updates:
    def __init__(
        self, examples: Sequence[Example], window: int, batch_size: int, config: TrainConfig, spec: StepConfig
    ):
        self._examples = examples
        self._config = config
        self._spec = spec
        sizes = [example.size for example in examples]
        lengths = batching.row_lengths(sizes, window, max(_SHAPE_SHARE * sum(sizes), _SHAPE_TOKENS))
        self.schedule = batching.Schedule(lengths, batch_size, config.seed)
        self.total = config.max_steps or config.epochs * self.schedule.steps_per_epoch
        self.compile_seconds = 0.0
        self._compiled: dict[tuple[int, ...], jax.stages.Compiled] = {}

    def batches(self, first_step: int) -> Iterator[tuple[Batch, int]]:
        """Each update from `first_step` on, on the devices, with its count of real tokens."""
        for chosen in self.schedule.updates(first_step):
            length = int(self.schedule.lengths[chosen].max())
            parts, rows = self._split(length)
            examples = [self._examples[i] for i in chosen]
            batch = batching.collate(examples, parts * rows, length, self._spec.model.feature_count)
            update = Batch(*(x.reshape(parts, rows, *x.shape[1:]) for x in batch))
            yield sharding.split_rows(update, axis=1), int(batch.token_count.sum())

    def apply(
        self, number: int, state: TrainState, frozen: Params, update: Batch
    ) -> tuple[TrainState, dict[str, jax.Array]]:
        """Starts update `number`, counted from 0. The old `state` is donated to it."""
        dials = step.dials(self._config, number, self.total)
        shape = update.token_ids.shape
        if shape not in self._compiled:
            jax.block_until_ready(state)  # So that the update before is not timed as compilation.
            start = time.perf_counter()
            self._compiled[shape] = step.train_step.lower(self._spec, state, frozen, update, dials).compile()
            self.compile_seconds += time.perf_counter() - start
        return self._compiled[shape](state, frozen, update, dials)

    def _split(self, length: int) -> tuple[int, int]:
        """The number of micro-batches in an update, and the rows of each over all devices."""
        devices = sharding.mesh().size
        budget = _CPU_TOKENS if runtime.on_cpu() else _ACCELERATOR_TOKENS
        most = self._config.micro_batch_size or max(1, budget // length)
        per_device = math.ceil(self.schedule.batch_size / devices)
        parts = math.ceil(per_device / most)
        return parts, math.ceil(per_device / parts) * devices
