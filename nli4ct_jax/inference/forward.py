"""Runs examples through a model, in batches of a few shapes."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence

import jax
import numpy as np
from jaxtyping import Int

from nli4ct_jax import runtime
from nli4ct_jax.inputs import batching
from nli4ct_jax.inputs.batching import Batch
from nli4ct_jax.inputs.examples import Example
from nli4ct_jax.models import model
from nli4ct_jax.models.config import ModelConfig
from nli4ct_jax.models.encoder import Compute
from nli4ct_jax.models.model import Logits, Params
from nli4ct_jax.training import sharding

_CPU_TOKENS, _ACCELERATOR_TOKENS = 1536, 16384
# About the arithmetic that a device could do in the time that it takes to compile one shape.
_CPU_SHAPE_FLOPS, _ACCELERATOR_SHAPE_FLOPS = 3e11, 1e14

Indices = Int[np.ndarray, " examples"]


@functools.partial(jax.jit, static_argnames=("config", "compute"))
def predict_step(config: ModelConfig, compute: Compute, params: Params, batch: Batch) -> Logits:
    """The heads' probabilities, in the shapes of their logits."""
    return jax.tree.map(jax.nn.sigmoid, model.bind(config, params)(batch, compute=compute))


def run(
    config: ModelConfig, compute: Compute, params: Params, examples: Sequence[Example], window: int
) -> Iterator[tuple[Indices, Logits]]:
    """For each batch, the indices of its examples and their probabilities on the host."""

    def start(chosen: Indices, rows: int, length: int) -> tuple[Indices, Logits]:
        batch = batching.collate([examples[i] for i in chosen], rows, length, config.feature_count)
        return chosen, predict_step(config, compute, params, sharding.split_rows(batch))

    started = itertools.starmap(start, _plan(config, examples, window))
    # A batch is read only once the next has been started, so that the device never waits for the host.
    for current, _ in itertools.pairwise(itertools.chain(started, [None])):
        assert current is not None
        yield jax.device_get(current)


def _plan(config: ModelConfig, examples: Sequence[Example], window: int) -> Iterator[tuple[Indices, int, int]]:
    """The examples, rows and length of each batch. Longest come first, so shorter ones fill up their last batch."""
    cpu = runtime.on_cpu()
    shape_cost = (_CPU_SHAPE_FLOPS if cpu else _ACCELERATOR_SHAPE_FLOPS) / config.encoder.flops_per_token
    lengths = batching.row_lengths([example.size for example in examples], window, shape_cost)
    left = np.argsort(-lengths, kind="stable")
    devices = sharding.mesh().size
    length = rows = 0
    while len(left):
        if lengths[left[0]] != length:
            length = int(lengths[left[0]])
            enough = 2 ** math.ceil(math.log2(math.ceil(len(left) / devices)))
            rows = devices * min(enough, max(1, (_CPU_TOKENS if cpu else _ACCELERATOR_TOKENS) // length))
        yield left[:rows], rows, length
        left = left[rows:]
