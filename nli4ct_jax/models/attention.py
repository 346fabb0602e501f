"""Attention, with or without DeBERTa's relative position terms."""

import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from nli4ct_jax.models import distances
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import keep
from nli4ct_jax.models.products import product

# Finite, so that a filler row, which has no key, stays finite too.
_MASKED = -1e30

Scores = Float[Array, "heads rows queries length"]
Attended = Float[Array, "heads rows queries size"]
Values = Float[Array, "heads rows length size"]
Mask = Bool[Array, "rows #queries length"]
_Kept = tuple[Scores, Float[Array, "heads rows queries 1"], Values, Attended, Dropout]


class Positions(NamedTuple):
    """A layer's projections of DeBERTa's position table: what queries meet, and what keys meet."""

    key: Float[Array, "*layers heads distances size"] | None = None
    query: Float[Array, "*layers heads distances size"] | None = None


@jax.named_scope("attention")
def attend(
    query: Attended,
    key: Values,
    value: Values,
    positions: Positions,
    mask: Mask,
    dropout: Dropout,
    dtype: str,
) -> Attended:
    scale = (query.shape[-1] * (1 + sum(term is not None for term in positions))) ** -0.5
    scores = product("hrqs,hrks->hrqk", query, key, dtype)
    if positions.key is not None:
        scores += distances.scores(query, positions.key, key.shape[2], dtype)
    if positions.query is not None:
        scores += distances.scores(key, positions.query, query.shape[2], dtype).mT
    return _weigh(scores, value, mask, dropout, scale, dtype)


@functools.partial(jax.custom_vjp, nondiff_argnums=(4, 5))
def _weigh(scores: Scores, value: Values, mask: Mask, dropout: Dropout, scale: float, dtype: str) -> Attended:
    """The values, weighted by the softmax of the scores. Its gradient keeps one array of the scores' size."""
    return _weigh_forward(scores, value, mask, dropout, scale, dtype)[0]


def _weigh_forward(
    scores: Scores, value: Values, mask: Mask, dropout: Dropout, scale: float, dtype: str
) -> tuple[Attended, _Kept]:
    scores = jnp.where(mask, scores * scale, _MASKED)
    weights = keep(jnp.exp(scores - scores.max(-1, keepdims=True)).astype(dtype))
    total = keep(weights.sum(-1, keepdims=True, dtype=jnp.float32))
    # Dividing the sum, not each weight, saves a pass over the largest array.
    attended = keep(product("hrqk,hrks->hrqs", dropout(weights, rows_axis=1), value, dtype) / total)
    return attended, (weights, total, value, attended, dropout)


def _weigh_backward(scale: float, dtype: str, kept: _Kept, grad: Attended) -> tuple[Scores, Values, None, None]:
    weights, total, value, attended, dropout = kept
    grad, dropped = grad / total, dropout(weights, rows_axis=1)
    # A masked key has a weight of 0, so the mask needs no pass of its own.
    mean = (grad * scale * attended).sum(-1, keepdims=True)
    scores = dropped * product("hrqs,hrks->hrqk", grad * scale, value, dtype) - weights * mean
    return scores, product("hrqs,hrqk->hrks", grad, dropped, dtype), None, None


_weigh.defvjp(_weigh_forward, _weigh_backward)
