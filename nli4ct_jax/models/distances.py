"""DeBERTa's position terms, with no gather or scatter.

A position term depends only on the distance from query to key. So each token is scored against a run of consecutive
distances, and a reshape shifts each row of scores into place.
"""

import functools
import math

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from nli4ct_jax.models.config import RelativeConfig
from nli4ct_jax.models.products import product

# A block of n tokens needs length + n distances, where all the tokens together need twice the length. But each block
# needs a copy of its distances, which costs about as much as this many more of them.
_BLOCK_COST = 26


def table_rows(config: RelativeConfig, n: int, others: int, from_keys: bool) -> Int[np.ndarray, " distances"]:
    """The rows of DeBERTa's position table that `scores` needs for n queries against other keys, or the reverse."""
    distance = n - 1 - np.arange(n + others)
    distance = -distance if from_keys else distance
    if config.buckets:
        middle = config.buckets // 2
        # In float32, as the checkpoints were trained: rounding decides the bucket at some distances.
        far = np.maximum(np.abs(distance), middle).astype(np.float32) / np.float32(middle)
        bucket = np.ceil(np.log(far) / np.log(np.float32((config.max_distance - 1) / middle)) * (middle - 1)) + middle
        distance = np.where(np.abs(distance) <= middle, distance, np.sign(distance) * bucket.astype(int))
    return np.clip(distance + config.table_size // 2, 0, config.table_size - 1)


def scores(
    x: Float[Array, "heads rows n size"], positions: Float[Array, "heads distances size"], others: int, dtype: str
) -> Float[Array, "heads rows n others"]:
    """Entry (i, j) is x[i] · positions[n - 1 - i + j]."""
    heads, rows, n, size = x.shape
    divisors = (count for count in range(1, math.isqrt(n) + 1) if n % count == 0)
    block = n // min(divisors, key=lambda count: n / count + _BLOCK_COST * count)
    blocks, run = x.reshape(heads, rows, -1, block, size).swapaxes(1, 2), others + block
    runs = jnp.stack([positions[:, start : start + run] for start in reversed(range(0, n, block))], axis=1)
    against_runs = product("hbrqs,hbds->hbrqd", blocks, runs, dtype)
    return _shift(against_runs, others, run).swapaxes(1, 2).reshape(heads, rows, n, others)


@functools.partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _shift(x: Float[Array, "*batch block run"], others: int, run: int) -> Float[Array, "*batch block others"]:
    """Reading the rows back one entry shorter starts each an entry further left than the row above."""
    *batch, block, _ = x.shape
    shorter = x.reshape(*batch, -1)[..., : block * (run - 1)].reshape(*batch, block, run - 1)
    return shorter[..., block - 1 : block - 1 + others]


def _shift_back(others: int, run: int, kept: None, grad: Array) -> tuple[Array]:
    """With one padding, where automatic differentiation would pad twice; padding is slow on a CPU."""
    *batch, block, _ = grad.shape
    padded = jnp.pad(grad, [(0, 0)] * len(batch) + [(0, 1), (block - 1, run - block - others)])
    return (padded.reshape(*batch, -1)[..., : block * run].reshape(*batch, block, run),)


_shift.defvjp(lambda x, others, run: (_shift(x, others, run), None), _shift_back)
