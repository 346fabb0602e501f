"""Turns chosen examples into a batch on the devices."""

import dataclasses
import math
from collections.abc import Callable, Sequence

import jax
import numpy as np
from jaxtyping import Float, Int

from nli4ct_jax.engine.devices import sharding
from nli4ct_jax.engine.inputs import batching
from nli4ct_jax.engine.inputs.examples import ABSENT, Example
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.config import ModelConfig

Indices = Int[np.ndarray, " examples"]
# Gives the stored output of the frozen layers for an example.
HiddenSource = Callable[[Example], Float[np.ndarray, "tokens width"]]


@dataclasses.dataclass(frozen=True)
class Feed:
    examples: Sequence[Example]
    config: ModelConfig
    hidden: HiddenSource | None = None

    def batch(self, chosen: Indices, rows: tuple[int, ...], length: int) -> Batch:
        """`rows` is the batch's leading axes, of which the last is split. Each process builds only its own share."""
        filled = np.pad(chosen, (0, math.prod(rows) - len(chosen)), constant_values=ABSENT).reshape(rows)
        own = filled[..., sharding.own_rows(rows[-1])]
        examples = [None if i == ABSENT else self.examples[i] for i in own.ravel()]
        batch = batching.collate(examples, length, self.config.feature_count)
        if self.hidden:
            hidden = np.zeros((own.size, length, self.config.encoder.width), np.float16)
            for row, example in zip(hidden, examples, strict=True):
                if example:
                    row[: len(example.token_ids)] = self.hidden(example)
            batch = batch._replace(hidden=hidden)
        return sharding.join_rows(jax.tree.map(lambda x: x.reshape(*own.shape, *x.shape[1:]), batch), len(rows) - 1)
