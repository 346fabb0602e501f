"""Self-attention, with or without DeBERTa's relative position terms, and with no gather or scatter.

A position term depends only on the distance from query to key. So each query is scored against a run of consecutive
distances, and a reshape shifts each row of scores into place.
"""

import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float, Int

from nli4ct_jax import runtime
from nli4ct_jax.models.config import RelativeConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import product

# A block of n queries needs length + n distances, where all the queries together need twice the length.
_BLOCK = 64
# Finite, so that a filler row, which has no key, stays finite too.
_MASKED = -1e30


class Heads(NamedTuple):
    """Attention's inputs. Entry n of a position array is for a key that lies n - (length - 1) after its query."""

    query: Float[Array, "heads rows queries size"]
    key: Float[Array, "heads rows length size"]
    value: Float[Array, "heads rows length size"]
    position_key: Float[Array, "heads distances size"] | None = None
    position_query: Float[Array, "heads distances size"] | None = None


def table_rows(config: RelativeConfig, length: int) -> Int[np.ndarray, " distances"]:
    """The row of DeBERTa's position table for each query-minus-key distance, from length - 1 down to 1 - length."""
    distance = np.arange(length - 1, -length, -1)
    if config.buckets:
        middle = config.buckets // 2
        # In float32, as the checkpoints were trained: rounding decides the bucket at some distances.
        far = np.maximum(np.abs(distance), middle).astype(np.float32) / np.float32(middle)
        bucket = np.ceil(np.log(far) / np.log(np.float32((config.max_distance - 1) / middle)) * (middle - 1)) + middle
        distance = np.where(np.abs(distance) <= middle, distance, np.sign(distance) * bucket.astype(int))
    return np.clip(distance + config.table_size // 2, 0, config.table_size - 1)


def attend(
    heads: Heads, mask: Bool[Array, "rows length"], dropout: Dropout, dtype: str
) -> Float[Array, "heads rows queries size"]:
    def one_head(inputs: tuple[Heads, Array]) -> Float[Array, "rows queries size"]:
        head, number = inputs
        scores = jnp.where(mask[:, None, :], _scores(head, dtype), _MASKED)
        weights = jnp.exp(scores - jax.lax.stop_gradient(scores.max(-1, keepdims=True)))
        # Dividing the sum, not each weight, saves a pass over the largest array.
        return product("rqk,rks->rqs", dropout.at(number)(weights), head.value, dtype) / weights.sum(-1, keepdims=True)

    inputs = (heads, jnp.arange(len(heads.query)))
    # One head's scores fit a CPU's cache; an accelerator wants all heads at once.
    return jax.lax.map(one_head, inputs) if runtime.on_cpu() else jax.vmap(one_head)(inputs)


def _scores(head: Heads, dtype: str) -> Float[Array, "rows queries length"]:
    (_, queries, size), length = head.query.shape, head.key.shape[1]
    scale = (size * (1 + (head.position_key is not None) + (head.position_query is not None))) ** -0.5
    query = head.query * scale
    scores = product("rqs,rks->rqk", query, head.key, dtype)
    if head.position_key is not None:
        scores += _by_distance(query, head.position_key[length - queries :], length, dtype)
    if head.position_query is not None:
        from_keys = head.position_query[length - queries :][::-1] * scale
        scores += _by_distance(head.key, from_keys, queries, dtype).swapaxes(1, 2)
    return scores


def _by_distance(
    x: Float[Array, "rows n size"], positions: Float[Array, "n+others-1 size"], others: int, dtype: str
) -> Float[Array, "rows n others"]:
    """Entry (i, j) is x[i] · positions[n - 1 - i + j]."""
    rows, n, size = x.shape
    block = math.gcd(n, _BLOCK) if n > _BLOCK and n % 16 == 0 else n
    run = block + others
    positions = jnp.pad(positions, ((0, 1), (0, 0)))
    runs = jnp.stack([positions[start : start + run] for start in range(n - block, -1, -block)])
    scores = product("brqs,bds->brqd", x.reshape(rows, -1, block, size).swapaxes(0, 1), runs, dtype)
    # Reading the rows back one entry shorter starts each an entry further left than the row above.
    flat = scores.reshape(-1, rows, block * run)[..., block - 1 : block - 1 + block * (run - 1)]
    return flat.reshape(-1, rows, block, run - 1)[..., :others].swapaxes(0, 1).reshape(rows, n, others)
