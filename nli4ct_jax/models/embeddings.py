"""What an encoder does beside its layers: embeddings, DeBERTa's position table and its convolution."""

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float, Int

from nli4ct_jax.models.block import Hidden
from nli4ct_jax.models.config import EncoderConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import ACTIVATIONS, Dense, Norm


def _table(rows: int, width: int, rngs: nnx.Rngs) -> nnx.Param | None:
    return nnx.Param(0.02 * jax.random.normal(rngs.params(), (rows, width))) if rows else None


class Embeddings(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        self.config = config
        width = config.embedding_width or config.width
        self.words = _table(config.vocab_size, width, rngs)
        self.positions = _table(config.first_position + config.max_positions, width, rngs)
        self.segments = _table(config.segments, width, rngs)
        self.tasks = _table(config.tasks, width, rngs)
        self.norm = None if config.norm_first else Norm(width, config.norm_epsilon)
        self.projection = Dense(width, config.width, rngs) if config.embedding_width else None

    def look_up(self, token_ids: Int[Array, "rows length"]) -> Hidden:
        assert self.words is not None
        # An id beyond the table gives NaN, where plain indexing would quietly take the last row.
        return jnp.take(self.words[...], token_ids, axis=0, mode="fill").astype(jnp.float32)

    def __call__(
        self,
        x: Hidden,
        segment_ids: Int[Array, "rows length"],
        dropout: Dropout,
        dtype: str,
        places: Int[Array, "rows length"] | None = None,
    ) -> Hidden:
        """`x` comes from `look_up`. `places` are the tokens' positions in their texts, where a row holds several."""
        if self.positions is not None:
            length, limit = x.shape[1], self.config.max_positions
            if length > limit:
                raise ValueError(f"This encoder reads at most {limit} tokens, not {length}.")
            x += self.positions[...][self.config.first_position :][slice(length) if places is None else places]
        if self.segments is not None:
            # A model with a single segment uses it for both texts of a pair.
            x += jnp.take(self.segments[...], segment_ids, axis=0, mode="clip")
        if self.tasks is not None:
            x += self.tasks[...][0]
        x = dropout(self.norm(x) if self.norm else x)
        return self.projection(x, dtype) if self.projection else x


class PositionTable(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        assert config.relative
        self.table = _table(config.relative.table_size, config.width, rngs)
        self.norm = Norm(config.width, config.norm_epsilon) if config.relative.normalised else None

    def __call__(self, rows: Int[Array, " rows"]) -> Float[Array, "rows width"]:
        assert self.table is not None
        table = self.table[...].take(rows, axis=0, mode="clip")
        return self.norm(table) if self.norm else table


class Convolution(nnx.Module):
    """DeBERTa-v2 adds a convolution of the embeddings to its first layer's output."""

    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        self.config = config
        self.dense = Dense(config.width * config.conv_size, config.width, rngs)
        self.norm = Norm(config.width, config.norm_epsilon)

    def __call__(self, embedded: Hidden, x: Hidden, dropout: Dropout, dtype: str) -> Hidden:
        size, (rows, length, _) = self.config.conv_size, x.shape
        padded = jnp.pad(embedded, ((0, 0), (size // 2, size // 2), (0, 0)))
        patches = jnp.stack([padded[:, i : i + length] for i in range(size)], axis=-1).reshape(rows, length, -1)
        return self.norm(x + ACTIVATIONS[self.config.conv_activation](dropout(self.dense(patches, dtype))))
