"""The one transformer layer of every family."""

import functools
from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from nli4ct_jax.models.attention import Positions, attend
from nli4ct_jax.models.config import EncoderConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import ACTIVATIONS, Dense, Norm, keep

Hidden = Float[Array, "rows length width"]


class Context(NamedTuple):
    """What every layer reads beside its input."""

    mask: Bool[Array, "rows length"]
    memory: Hidden | None = None  # For a decoder, its encoder's output.
    texts: Int[Array, "rows length"] | None = None  # Where a row holds several texts, which one each token is of.


class Attention(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs, rank: int):
        self.config = config
        dense = functools.partial(Dense, config.width, config.width, rngs, rank=rank)
        self.query, self.key, self.value, self.output = dense(), dense(), dense(), dense()
        if config.relative and not config.relative.shares_projections:
            self.position_key = dense() if config.relative.content_to_position else None
            self.position_query = dense() if config.relative.position_to_content else None
        self.norm = Norm(config.width, config.norm_epsilon)

    def __call__(
        self,
        x: Float[Array, "rows queries width"],
        source: Hidden,
        positions: Positions,
        mask: Bool[Array, "rows #queries length"],
        dropout: Dropout,
        dtype: str,
    ) -> Float[Array, "rows queries width"]:
        pairs = ((self.query, x), (self.key, source), (self.value, source))
        query, key, value = (keep(self._split(dense(inputs, dtype))) for dense, inputs in pairs)
        attended = attend(query, key, value, positions, mask, dropout, dtype)
        return self.output(jnp.moveaxis(attended, 0, -2).reshape(x.shape), dtype)

    def project(self, table: Float[Array, "rows width"], dtype: str) -> Positions:
        relative = self.config.relative
        assert relative
        key, query = (self.key, self.query) if relative.shares_projections else (self.position_key, self.position_query)
        terms = ((key, relative.content_to_position), (query, relative.position_to_content))
        return Positions(*(self._split(dense(table, dtype)) if dense and used else None for dense, used in terms))

    def _split(self, x: Float[Array, "... width"]) -> Float[Array, "heads ... size"]:
        return jnp.moveaxis(x.reshape(*x.shape[:-1], self.config.heads, -1), -2, 0)


class Block(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs, rank: int):
        self.config = config
        self.attention = Attention(config, rngs, rank)
        self.cross = None if config.vocab_size else Attention(config, rngs, rank)
        self.expand = Dense(config.width, config.mlp_width, rngs, rank=rank)
        self.contract = Dense(config.mlp_width, config.width, rngs, rank=rank)
        self.norm = Norm(config.width, config.norm_epsilon)

    def __call__(
        self, x: Hidden, context: Context, positions: Positions, dropout: Dropout, dtype: str, queries: int
    ) -> Float[Array, "rows queries width"]:
        """The layer's output for the first `queries` tokens."""
        mask = context.mask[:, None]
        own_mask = mask & jnp.tri(queries, x.shape[1], dtype=bool) if self.config.causal else mask
        if context.texts is not None:
            own_mask &= context.texts[:, :queries, None] == context.texts[:, None]

        def residual(x: Hidden, norm: Norm, branch: Callable[[Hidden], Hidden], place: int) -> Hidden:
            total = keep(x[:, :queries] + dropout.at(place)(branch(norm(x) if self.config.norm_first else x)))
            return total if self.config.norm_first else norm(total)

        def attend_to_self(x: Hidden) -> Hidden:
            return self.attention(x[:, :queries], x, positions, own_mask, dropout.at(0), dtype)

        def attend_to_memory(x: Hidden) -> Hidden:
            assert self.cross and context.memory is not None
            return self.cross(x, context.memory, Positions(), mask, dropout.at(1), dtype)

        def mlp(x: Hidden) -> Hidden:
            return self.contract(ACTIVATIONS[self.config.activation](keep(self.expand(x, dtype))), dtype)

        x = residual(x, self.attention.norm, attend_to_self, 2)
        if self.cross:
            x = residual(x, self.cross.norm, attend_to_memory, 3)
        return residual(x, self.norm, mlp, 4)
