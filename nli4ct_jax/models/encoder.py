"""One transformer. Every family of checkpoints is a setting of its config."""

import dataclasses
import itertools
import math
from collections.abc import Mapping
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax import nnx
from jaxtyping import Array, Bool, Int

from nli4ct_jax.models import distances
from nli4ct_jax.models.attention import Positions
from nli4ct_jax.models.block import Block, Context, Hidden
from nli4ct_jax.models.config import AdapterConfig, EncoderConfig
from nli4ct_jax.models.dropout import Dropout
from nli4ct_jax.models.embeddings import Convolution, Embeddings, PositionTable
from nli4ct_jax.models.layers import KEPT, Norm

# Each stack's projections of the whole position table, by the number of the stack's first layer.
Tables = Mapping[int, Positions]


@dataclasses.dataclass(frozen=True)
class Compute:
    """How to compute. Parameters, sums and norms are float32 whatever the `dtype` of matrix products."""

    dtype: str = "float32"
    remat: bool = False
    unroll: bool = False  # Compiles each layer apart, which takes far longer. The benchmark compares the two.


class ForwardOptions(NamedTuple):
    """What one pass through the layers holds fixed."""

    dropout: Dropout = Dropout()
    compute: Compute = Compute()
    tables: Tables | None = None  # From `Encoder.tables`, where the weights do not change between passes.
    axis: str | None = None  # Within `shard_map`, the axis of devices, which then share the position projections.


class Encoder(nnx.Module):
    """Layers are kept in stacks along a leading axis and scanned, so that compile time does not grow with depth.

    A new stack begins where the adapters do, and after the convolution. With `first_token_only` the last layer, a
    stack of its own, computes only the first token's output.
    """

    def __init__(
        self,
        config: EncoderConfig,
        rngs: nnx.Rngs,
        first_token_only: bool = False,
        adapter: AdapterConfig | None = None,
    ):
        self.config = config
        self.first_token_only = first_token_only
        self.cut = config.depth - adapter.layers if adapter else 0
        edges = sorted({0, int(config.conv_size > 0), self.cut, config.depth - first_token_only, config.depth})
        self.ranges = tuple(itertools.starmap(range, itertools.pairwise(edges)))
        self.embeddings = Embeddings(config, rngs)
        self.relative = PositionTable(config, rngs) if config.relative else None
        self.convolution = Convolution(config, rngs) if config.conv_size else None

        def stack(layers: range) -> Block:
            rank = adapter.rank if adapter and layers.start >= self.cut else 0
            keys = jax.random.split(rngs.params(), len(layers))
            return jax.vmap(lambda key: Block(config, nnx.Rngs(key), rank))(keys)

        stored = [range(1)] if config.shares_layers else self.ranges
        self.stacks = nnx.Dict({f"from_{layers.start}": stack(layers) for layers in stored})
        self.norm = Norm(config.width, config.norm_epsilon) if config.norm_first else None
        self.decoder = Encoder(config.decoder, rngs) if config.decoder else None

    def __call__(
        self,
        token_ids: Int[Array, "rows length"],
        mask: Bool[Array, "rows length"] | None = None,
        segment_ids: Int[Array, "rows length"] | None = None,
        options: ForwardOptions = ForwardOptions(),
    ) -> Hidden:
        mask = jnp.ones(token_ids.shape, bool) if mask is None else jnp.asarray(mask, bool)
        segment_ids = jnp.zeros_like(token_ids) if segment_ids is None else segment_ids
        x = self.upper(self.lower(token_ids, mask, segment_ids, options), Context(mask), options)
        if self.decoder is None:
            return x
        shifted = jnp.pad(token_ids[:, :-1], ((0, 0), (1, 0)), constant_values=self.config.decoder_start)
        options = options._replace(dropout=options.dropout.at(4))
        y = self.decoder.embeddings(
            self.embeddings.look_up(shifted), segment_ids, options.dropout.at(0), options.compute.dtype
        )
        return self.decoder.upper(y, Context(mask, memory=x), options)

    def packed(
        self, token_ids: Int[Array, "rows length"], places: Int[Array, "rows length"], options: ForwardOptions
    ) -> Hidden:
        """Several texts to a row, each read as if it were alone. One begins wherever its tokens' `places` are 0."""
        words, segment_ids = self.embeddings.look_up(token_ids), jnp.zeros_like(token_ids)
        x = self.embeddings(words, segment_ids, options.dropout.at(0), options.compute.dtype, places)
        return self.upper(x, Context(jnp.ones(token_ids.shape, bool), texts=(places == 0).cumsum(1)), options)

    def lower(
        self,
        token_ids: Int[Array, "rows length"],
        mask: Bool[Array, "rows length"],
        segment_ids: Int[Array, "rows length"],
        options: ForwardOptions,
    ) -> Hidden:
        """The embeddings, and the frozen layers below the adapters if there are any."""
        x = self.embeddings(
            self.embeddings.look_up(token_ids), segment_ids, options.dropout.at(0), options.compute.dtype
        )
        return self._run(range(self.cut), x * mask[..., None], Context(mask), options)

    def upper(self, x: Hidden, context: Context, options: ForwardOptions) -> Hidden:
        x = self._run(range(self.cut, self.config.depth), x, context, options)
        return self.norm(x) if self.norm else x

    def tables(self, dtype: str) -> Tables:
        if self.config.relative is None:
            return {}
        rows = range(self.config.relative.table_size)
        return {
            layers.start: self._project(layers, rows, ForwardOptions(compute=Compute(dtype))) for layers in self.ranges
        }

    def _run(self, wanted: range, x: Hidden, context: Context, options: ForwardOptions) -> Hidden:
        for layers in self.ranges:
            if layers.start in wanted:
                before, x = x, self._run_stack(layers, x, context, options)
                if self.convolution and layers.start == 0:
                    x = self.convolution(before, x, options.dropout.at(2), options.compute.dtype)
        return x

    def _run_stack(self, layers: range, x: Hidden, context: Context, options: ForwardOptions) -> Hidden:
        narrows = self.first_token_only and layers.stop == self.config.depth
        queries = 1 if narrows else x.shape[1]
        shared = jax.tree.map(lambda leaf: leaf[0], self.stacks["from_0"]) if self.config.shares_layers else None

        def run_layer(x: Hidden, layer: tuple[Block, Positions, Array]) -> tuple[Hidden, None]:
            block, positions, number = layer
            dropout = options.dropout.at(1).at(number)
            return (shared or block)(x, context, positions, dropout, options.compute.dtype, queries), None

        kept = jax.checkpoint_policies.save_only_these_names(*([] if options.compute.remat else [KEPT]))
        body = jax.checkpoint(run_layer, prevent_cse=narrows and options.compute.remat, policy=kept)
        blocks = None if shared else self.stacks[f"from_{layers.start}"]
        stack = (blocks, self._positions(layers, queries, x.shape[1], options), np.array(layers))
        if narrows:  # Its output has another shape than its input, which a scan cannot carry.
            return body(x, jax.tree.map(lambda leaf: leaf[0], stack))[0]
        return jax.lax.scan(body, x, stack, unroll=options.compute.unroll or 1)[0]

    def _positions(self, layers: range, queries: int, length: int, options: ForwardOptions) -> Positions:
        """Far distances share rows of the table, so rows are projected first and then repeated, outside the layers."""
        relative = self.config.relative
        if relative is None:
            return Positions()
        wanted = (
            distances.table_rows(relative, queries, length, from_keys=False),
            distances.table_rows(relative, length, queries, from_keys=True),
        )
        if options.tables:
            rows, projected = range(relative.table_size), options.tables[layers.start]
        else:
            rows = range(min(map(min, wanted)), max(map(max, wanted)) + 1)
            projected = self._project(layers, rows, options)
        pairs = zip(projected, wanted, strict=True)
        return Positions(*(None if x is None else x.take(i - rows.start, axis=2, mode="clip") for x, i in pairs))

    def _project(self, layers: range, rows: range, options: ForwardOptions) -> Positions:
        assert self.relative
        devices, device = (
            (jax.lax.axis_size(options.axis), jax.lax.axis_index(options.axis)) if options.axis else (1, 0)
        )
        share = math.ceil(len(rows) / devices)
        own = rows.start + device * share + jnp.arange(share)
        table, dropout = self.relative(own), dataclasses.replace(options.dropout.at(3), rows=own)

        @jax.checkpoint
        def project(layer: tuple[Block, Array]) -> Positions:
            block, number = layer
            return block.attention.project(dropout.at(number)(table), options.compute.dtype)

        projected = jax.vmap(project)((self.stacks[f"from_{layers.start}"], np.array(layers)))
        return jax.lax.all_gather(projected, options.axis, axis=2, tiled=True) if options.axis else projected
