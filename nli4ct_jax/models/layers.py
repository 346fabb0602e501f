"""The small layers that the encoder and the heads are built from."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jax.ad_checkpoint import checkpoint_name
from jaxtyping import Array, Float

from nli4ct_jax.models.products import product

# Under the names that Hugging Face configs use.
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 2**-0.5)),
    "gelu_new": functools.partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
}
ADAPTER_SCALE = 2.0
ADAPTER_PARAMETERS = (".down", ".up")
KEPT = "kept"


def keep(x: Array) -> Array:
    """Marks what a layer stores for the backward pass. All else is computed again, which is faster than storing it."""
    return checkpoint_name(x, KEPT)


def _matrix(outputs: int, inputs: int, rngs: nnx.Rngs, scale: float) -> nnx.Param:
    return nnx.Param(jax.random.normal(rngs.params(), (outputs, inputs)) * scale * inputs**-0.5)


class Dense(nnx.Module):
    """The weight is (outputs, inputs), as checkpoints store it. A `rank` adds an adapter, which starts at zero."""

    def __init__(
        self, inputs: int, outputs: int, rngs: nnx.Rngs, scale: float = 1.0, rank: int = 0, biased: bool = True
    ):
        self.weight = _matrix(outputs, inputs, rngs, scale)
        self.bias = nnx.Param(jnp.zeros(outputs)) if biased else None
        self.down = _matrix(rank, inputs, rngs, 3**-0.5) if rank else None
        self.up = nnx.Param(jnp.zeros((outputs, rank))) if rank else None

    def __call__(self, x: Float[Array, "... inputs"], dtype: str = "float32") -> Float[Array, "... outputs"]:
        y = product("...i,oi->...o", x, self.weight[...], dtype)
        y = y if self.bias is None else y + self.bias[...]
        if self.down is None or self.up is None:
            return y
        # Not merged into the weight, since the gradient of a merged adapter costs as much as the weight's own.
        narrow = keep(product("...i,ri->...r", x, self.down[...], dtype) * ADAPTER_SCALE)
        return y + product("...r,or->...o", narrow, self.up[...], dtype)


class Norm(nnx.Module):
    def __init__(self, width: int, epsilon: float):
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width))
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        centred = x - x.mean(-1, keepdims=True)
        normal = centred * jax.lax.rsqrt(jnp.square(centred).mean(-1, keepdims=True) + self.epsilon)
        return normal * self.scale[...] + self.bias[...]
