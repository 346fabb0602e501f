"""A small transformer over a window's lines, each pooled from the output of the frozen layers.

It needs nothing that training changes, so it is fitted first, for many epochs, at almost no cost.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float

from nli4ct_jax.models.attention import Positions
from nli4ct_jax.models.batch import Batch
from nli4ct_jax.models.block import Block, Context, Hidden
from nli4ct_jax.models.config import EncoderConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.heads import pool_spans
from nli4ct_jax.models.layers import Dense, Norm

_WIDTH = 64
_LAYER = EncoderConfig(1, _WIDTH, 1, 4, 2 * _WIDTH, "relu", 1e-5, max_positions=0, segments=0, norm_first=True)
# The vectors start out far weaker than the features, since they alone let it learn the training claims by heart.
_VECTOR_SCALE = 0.1
_INITIAL_SCALE = 3**-0.5


class Lines(NamedTuple):
    """On the host or on devices."""

    vectors: Float[Any, "rows slots width"]
    claim: Float[Any, "rows 1 width"]
    features: Float[Any, "rows slots features"]
    mask: Bool[Any, "rows slots"]


def pool(hidden: Hidden, batch: Batch) -> Lines:
    """The mean of each line's tokens, and of the second segment's."""
    slots, position, evenly = batch.features.shape[1], jnp.arange(hidden.shape[1]), jnp.zeros(hidden.shape[:2])
    in_claim = (position >= batch.second_segment[:, None]) & (position < batch.token_count[:, None] - 1)
    claim = pool_spans(hidden, evenly, in_claim - 1, 1)
    mask = jnp.arange(slots) < batch.span_count[:, None]
    return Lines(pool_spans(hidden, evenly, batch.span_ids, slots), claim, batch.features, mask)


class _Projection(nnx.Module):
    """Of standardised vectors. `centre` and `spread` are measured, not trained."""

    def __init__(self, width: int, rngs: nnx.Rngs):
        self.centre, self.spread = nnx.Param(jnp.zeros(width)), nnx.Param(jnp.ones(width))
        self.dense = Dense(width, _WIDTH, rngs, _INITIAL_SCALE)

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... narrow"]:
        centre, spread = jax.lax.stop_gradient((self.centre[...], self.spread[...]))
        return self.dense((x - centre) * (_VECTOR_SCALE / spread))


class Reader(nnx.Module):
    def __init__(self, width: int, features: int, rngs: nnx.Rngs):
        self.line, self.claim = _Projection(width, rngs), _Projection(width, rngs)
        self.expand, self.contract = Dense(features, 2 * _WIDTH, rngs), Dense(2 * _WIDTH, _WIDTH, rngs, _INITIAL_SCALE)
        self.block = Block(_LAYER, rngs, rank=0)
        self.norm = Norm(_WIDTH, _LAYER.norm_epsilon)
        self.output = Dense(_WIDTH, 1, rngs, _INITIAL_SCALE)

    def __call__(
        self, lines: Lines, dropout: Dropout = Dropout(), noise: Float[Array, "rows slots #narrow"] | float = 0.0
    ) -> Float[Array, "rows slots"]:
        x = self.contract(jax.nn.relu(self.expand(lines.features))) + self.line(lines.vectors) + self.claim(lines.claim)
        x = self.block(x + noise, Context(lines.mask), Positions(), dropout, "float32", queries=x.shape[1])
        return self.output(self.norm(x))[..., 0]

    @property
    def width(self) -> int:
        return _WIDTH


def readers(count: int, width: int, features: int, rngs: nnx.Rngs) -> Reader:
    """Several, stacked along a leading axis. Their logits are averaged."""
    return jax.vmap(lambda key: Reader(width, features, nnx.Rngs(key)))(jax.random.split(rngs.params(), count))
