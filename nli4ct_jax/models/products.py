"""Matrix products, with gradients of their own.

Automatic differentiation would multiply by the float32 gradient, and so run a bfloat16 model's backward pass in
float32. It would also leave the compiler to transpose the larger operand, which a CPU does slowly.
"""

import functools
import re
import string

import jax
import jax.numpy as jnp
from jaxtyping import Array, ArrayLike


def product(spec: str, a: ArrayLike, b: ArrayLike, dtype: str) -> Array:
    """An einsum of `dtype` inputs with a float32 result. Float32 means float32 on accelerators too.

    Only `a` and the result may have an ellipsis.
    """
    a, b = jnp.asarray(a), jnp.asarray(b)
    leading = a.ndim - len(spec.partition(",")[0].removeprefix("..."))
    return _product(tuple(re.split(",|->", spec.replace("...", string.ascii_uppercase[:leading]))), dtype, a, b)


@functools.partial(jax.custom_vjp, nondiff_argnums=(0, 1))
def _product(axes: tuple[str, ...], dtype: str, a: Array, b: Array) -> Array:
    first, second, result = axes
    return _contract(first, second, result, a.astype(dtype), b.astype(dtype))


def _gradients(axes: tuple[str, ...], dtype: str, inputs: tuple[Array, Array], grad: Array) -> tuple[Array, Array]:
    (a, b), (first, second, result), grad = inputs, axes, grad.astype(dtype)
    return (
        _contract(result, second, first, grad, b.astype(dtype)).astype(a.dtype),
        _contract(result, first, second, grad, a.astype(dtype)).astype(b.dtype),
    )


_product.defvjp(lambda axes, dtype, a, b: (_product(axes, dtype, a, b), (a, b)), _gradients)


def _contract(first: str, second: str, result: str, a: Array, b: Array) -> Array:
    """The CPU's fast kernel needs the summed axes last in its left operand. An accelerator's takes them anywhere."""
    summed = "".join(axis for axis in first if axis not in result)
    is_moved = jax.default_backend() == "cpu" and not first.endswith(summed)
    if is_moved:
        if b.size < a.size:
            first, second, a, b = second, first, b, a
        moved = "".join(axis for axis in first if axis in result) + summed
        # The barriers keep the compiler from folding the transpositions back into the product.
        first, a = moved, jax.lax.optimization_barrier(a.transpose([first.index(axis) for axis in moved]))
    shared = [axis for axis in first if axis in second and axis in result]
    numbers = [[[names.index(axis) for axis in each] for names in (first, second)] for each in (summed, shared)]
    precision = jax.lax.Precision.HIGHEST if a.dtype == jnp.float32 else None
    found = jax.lax.dot_general(a, b, numbers, precision, preferred_element_type=jnp.float32)  # type: ignore[arg-type]
    order = shared + [axis for axis in first + second if axis in result and axis not in shared]
    found = jax.lax.optimization_barrier(found) if is_moved else found
    return found.transpose([order.index(axis) for axis in result])
