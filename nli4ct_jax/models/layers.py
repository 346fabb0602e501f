"""The small layers that the encoder and the heads are built from."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
from flax import nnx
from jaxtyping import Array, Float

# Under the names that Hugging Face configs use.
ACTIVATIONS: dict[str, Callable[[Array], Array]] = {
    "gelu": lambda x: 0.5 * x * (1 + jax.lax.erf(x * 2**-0.5)),
    "gelu_new": functools.partial(jax.nn.gelu, approximate=True),
    "relu": jax.nn.relu,
    "tanh": jnp.tanh,
}


def product(spec: str, a: Array, b: Array, dtype: str) -> Array:
    """An einsum of `dtype` inputs with a float32 result. Float32 means float32 on accelerators too."""
    precision = jax.lax.Precision.HIGHEST if dtype == "float32" else None
    return jnp.einsum(spec, a.astype(dtype), b.astype(dtype), precision=precision, preferred_element_type=jnp.float32)


class Dense(nnx.Module):
    """The weight is (outputs, inputs), as checkpoints store it, so that loading one transposes nothing."""

    def __init__(self, inputs: int, outputs: int, rngs: nnx.Rngs, scale: float = 1.0):
        self.weight = nnx.Param(jax.random.normal(rngs.params(), (outputs, inputs)) * scale * inputs**-0.5)
        self.bias = nnx.Param(jnp.zeros(outputs))

    def __call__(self, x: Float[Array, "... inputs"], dtype: str = "float32") -> Float[Array, "... outputs"]:
        return product("...i,oi->...o", x, self.weight[...], dtype) + self.bias[...]


class Norm(nnx.Module):
    def __init__(self, width: int, epsilon: float):
        self.scale = nnx.Param(jnp.ones(width))
        self.bias = nnx.Param(jnp.zeros(width))
        self.epsilon = epsilon

    def __call__(self, x: Float[Array, "... width"]) -> Float[Array, "... width"]:
        normal = jax.nn.standardize(x, epsilon=self.epsilon, algorithm="stable")
        return normal * self.scale[...] + self.bias[...]
