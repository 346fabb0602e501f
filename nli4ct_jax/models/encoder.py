"""One transformer encoder. BERT and DeBERTa-v2/v3 are settings of its config."""

import dataclasses
import itertools
from collections.abc import Sequence
from typing import NamedTuple

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Bool, Float, Int

from nli4ct_jax.models import attention
from nli4ct_jax.models.config import EncoderConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.layers import ACTIVATIONS, Dense, Norm

Hidden = Float[Array, "rows length width"]


@dataclasses.dataclass(frozen=True)
class Compute:
    """How to compute. Parameters, sums and norms are float32 whatever the `dtype` of matrix products."""

    dtype: str = "float32"
    remat: bool = False


class Positions(NamedTuple):
    """DeBERTa's embedding of each distance that a row holds, and the table row that it came from."""

    embeddings: Float[Array, "distances width"]
    table_rows: Int[Array, " distances"]


def _table(rows: int, width: int, rngs: nnx.Rngs) -> nnx.Param:
    return nnx.Param(0.02 * jax.random.normal(rngs.params(), (rows, width)))


class Embeddings(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        self.words = _table(config.vocab_size, config.width, rngs)
        self.positions = _table(config.max_positions, config.width, rngs) if config.max_positions else None
        self.segments = _table(config.segments, config.width, rngs) if config.segments else None
        self.norm = Norm(config.width, config.norm_epsilon)

    def __call__(self, token_ids: Int[Array, "rows length"], segment_ids: Int[Array, "rows length"]) -> Hidden:
        # An id beyond the table gives NaN, where plain indexing would quietly take the last row.
        x = jnp.take(self.words[...], token_ids, axis=0, mode="fill")
        if self.positions is not None:
            length, limit = token_ids.shape[1], self.positions.shape[0]
            if length > limit:
                raise ValueError(f"This encoder reads at most {limit} tokens, not {length}.")
            x += self.positions[...][:length]
        if self.segments is not None:
            # A model with a single segment uses it for both texts of a pair.
            x += jnp.take(self.segments[...], segment_ids, axis=0, mode="clip")
        return self.norm(x)


class RelativePositions(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        assert config.relative
        self.config = config.relative
        self.table = _table(self.config.table_size, config.width, rngs)
        self.norm = Norm(config.width, config.norm_epsilon) if self.config.normalised else None

    def __call__(self, length: int) -> Positions:
        table = self.norm(self.table[...]) if self.norm else self.table[...]
        rows = jnp.asarray(attention.table_rows(self.config, length))
        return Positions(table[rows], rows)


class Block(nnx.Module):
    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs):
        self.config = config
        width, relative = config.width, config.relative
        self.query, self.key, self.value, self.output = (Dense(width, width, rngs) for _ in range(4))
        if relative and not relative.shares_projections:
            self.position_key = Dense(width, width, rngs) if relative.content_to_position else None
            self.position_query = Dense(width, width, rngs) if relative.position_to_content else None
        self.attention_norm = Norm(width, config.norm_epsilon)
        self.expand = Dense(width, config.mlp_width, rngs)
        self.contract = Dense(config.mlp_width, width, rngs)
        self.mlp_norm = Norm(width, config.norm_epsilon)

    def __call__(
        self,
        x: Hidden,
        mask: Bool[Array, "rows length"],
        positions: Positions | None,
        dropout: Dropout,
        dtype: str,
        queries: int,
    ) -> Float[Array, "rows queries width"]:
        """The layer's output for the first `queries` tokens."""
        heads = attention.Heads(
            self._heads(self.query, x[:, :queries], dtype),
            self._heads(self.key, x, dtype),
            self._heads(self.value, x, dtype),
            *self._position_heads(positions, dropout.at(0), dtype),
        )
        x = x[:, :queries]
        attended = jnp.moveaxis(attention.attend(heads, mask, dropout.at(1), dtype), 0, -2).reshape(x.shape)
        x = self.attention_norm(x + dropout.at(2)(self.output(attended, dtype)))
        expanded = ACTIVATIONS[self.config.activation](self.expand(x, dtype))
        return self.mlp_norm(x + dropout.at(3)(self.contract(expanded, dtype)))

    def _heads(self, dense: Dense | None, x: Float[Array, "... width"], dtype: str) -> Float[Array, "heads ... size"]:
        assert dense is not None
        return jnp.moveaxis(dense(x, dtype).reshape(*x.shape[:-1], self.config.heads, -1), -2, 0)

    def _position_heads(self, positions: Positions | None, dropout: Dropout, dtype: str) -> list[Array | None]:
        relative = self.config.relative
        if relative is None or positions is None:
            return []
        x = dropout.shared(positions.embeddings, positions.table_rows)
        key, query = (self.key, self.query) if relative.shares_projections else (self.position_key, self.position_query)
        return [
            self._heads(key, x, dtype) if relative.content_to_position else None,
            self._heads(query, x, dtype) if relative.position_to_content else None,
        ]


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


def stack_ranges(config: EncoderConfig, cuts: Sequence[int]) -> list[range]:
    """The layers of each stack. A new stack begins at each cut, and after the convolution."""
    edges = sorted({0, config.depth, *cuts, *([1] if config.conv_size else [])})
    return [range(start, stop) for start, stop in itertools.pairwise(edges)]


class Encoder(nnx.Module):
    """Layers are kept in stacks along a leading axis and scanned, so that compile time does not grow with depth.

    With `first_token_only` the last layer, a stack of its own, computes only the first token's output.
    """

    def __init__(self, config: EncoderConfig, rngs: nnx.Rngs, first_token_only: bool = False):
        self.config = config
        self.first_token_only = first_token_only
        self.ranges = tuple(stack_ranges(config, [config.depth - 1] if first_token_only else []))
        self.embeddings = Embeddings(config, rngs)
        self.relative = RelativePositions(config, rngs) if config.relative else None
        self.convolution = Convolution(config, rngs) if config.conv_size else None
        build = jax.vmap(lambda key: Block(config, nnx.Rngs(key)))
        self.stacks = nnx.Dict(
            {f"from_{layers.start}": build(jax.random.split(rngs.params(), len(layers))) for layers in self.ranges}
        )

    def __call__(
        self,
        token_ids: Int[Array, "rows length"],
        mask: Bool[Array, "rows length"] | None = None,
        segment_ids: Int[Array, "rows length"] | None = None,
        dropout: Dropout = Dropout(),
        compute: Compute = Compute(),
    ) -> Hidden:
        mask = jnp.ones(token_ids.shape, bool) if mask is None else jnp.asarray(mask, bool)
        segment_ids = jnp.zeros_like(token_ids) if segment_ids is None else segment_ids
        positions = self.relative(token_ids.shape[1]) if self.relative else None
        x = embedded = dropout.at(0)(self.embeddings(token_ids, segment_ids) * mask[..., None])
        for layers in self.ranges:
            x = self._run_stack(layers, x, mask, positions, dropout.at(1), compute)
            if self.convolution and layers.start == 0:
                x = self.convolution(embedded, x, dropout.at(2), compute.dtype)
        return x

    def _run_stack(
        self,
        layers: range,
        x: Hidden,
        mask: Bool[Array, "rows length"],
        positions: Positions | None,
        dropout: Dropout,
        compute: Compute,
    ) -> Hidden:
        narrows = self.first_token_only and layers.stop == self.config.depth
        queries = 1 if narrows else x.shape[1]

        def run_layer(x: Hidden, layer: tuple[Block, Array]) -> tuple[Hidden, None]:
            block, number = layer
            return block(x, mask, positions, dropout.at(number), compute.dtype, queries), None

        body = jax.checkpoint(run_layer, prevent_cse=narrows) if compute.remat else run_layer
        stack = (self.stacks[f"from_{layers.start}"], jnp.arange(layers.start, layers.stop))
        if narrows:  # Its output has another shape than its input, which a scan cannot carry.
            return body(x, jax.tree.map(lambda leaf: leaf[0], stack))[0]
        return jax.lax.scan(body, x, stack)[0]
