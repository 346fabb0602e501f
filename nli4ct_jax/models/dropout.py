"""Dropout whose masks are a hash of each element's coordinates.

A mask then costs a few integer operations inside the loop that applies it, is never stored for the backward pass, and
does not depend on padding, micro-batches or devices. Threefry masks for attention cost more than attention itself on
a CPU.
"""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, ArrayLike, UInt32


def fold(seed: UInt32[ArrayLike, "..."], number: ArrayLike) -> UInt32[Array, "..."]:
    """A new seed for each `number`: a Weyl sequence, through MurmurHash3's 32-bit finaliser."""
    x = jnp.asarray(seed, jnp.uint32) + (jnp.asarray(number, jnp.uint32) + 1) * np.uint32(0x9E3779B9)
    x = (x ^ (x >> 16)) * np.uint32(0x85EBCA6B)
    x = (x ^ (x >> 13)) * np.uint32(0xC2B2AE35)
    return x ^ (x >> 16)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Dropout:
    """A source of masks. The default drops nothing; `at` gives an independent source for each place of use."""

    rate: float = dataclasses.field(default=0.0, metadata={"static": True})
    seed: UInt32[ArrayLike, ""] = 0
    rows: UInt32[ArrayLike, " rows"] = 0  # Each row's number within its update.

    def at(self, place: ArrayLike) -> "Dropout":
        return dataclasses.replace(self, seed=fold(self.seed, place)) if self.rate else self

    def __call__(self, x: Array, rows_axis: int = 0) -> Array:
        if not self.rate:
            return x
        seeds = jnp.asarray(self.seed, jnp.uint32)
        for axis, size in enumerate(x.shape):
            seeds = fold(seeds[..., None], self.rows if axis == rows_axis else jnp.arange(size, dtype=jnp.uint32))
        return jnp.where(seeds >= np.uint32(self.rate * 2**32), x / (1 - self.rate), 0)
