"""The matrix products that the layers spend their time in, arranged for a CPU's compiler."""

import jax
import jax.numpy as jnp
from jax import Array, lax


def settle(x: Array) -> Array:
    """`x`, written to memory as it is shaped now.

    Fused with a later reshape or transpose, the loop that computes it would not be vectorised on a CPU.
    """
    return lax.optimization_barrier(x)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` for two matrices, which honours `jax.default_matmul_precision("bfloat16")` on a CPU too.

    The factors are then rounded to bfloat16, in the gradient as well, and the sums stay in float32.
    """
    asked = jax.config.values["jax_default_matmul_precision"] == "bfloat16"
    if asked and a.dtype == b.dtype == jnp.float32 and min(*a.shape, *b.shape) > 1:
        return _rounded_matmul(a, b)
    return a @ b


@jax.custom_vjp
def _rounded_matmul(a: Array, b: Array) -> Array:
    return _forward(a, b)[0]


def _forward(a: Array, b: Array) -> tuple[Array, tuple[Array, Array]]:
    b = _rounded(b)
    return _dot(_rounded(a), b, 0), (a, b)


def _backward(factors: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    (a, b), gradient = factors, _rounded(gradient)
    return _dot(gradient, b, 1), _dot(_rounded(a.T), gradient, 0)


_rounded_matmul.defvjp(_forward, _backward)


def _dot(a: Array, b: Array, axis: int) -> Array:
    """Rows of `a` times an `axis` of `b`: the two forms for which JAX 0.10 has bfloat16 kernels.

    Factors and result are settled, or XLA would fold a transpose in and arrive at a form that cannot run.
    """
    return settle(lax.dot_general(a, b, (((1,), (axis,)), ((), ())), preferred_element_type=jnp.float32))


def _rounded(x: Array) -> Array:
    """To the nearest bfloat16, laid out by rows. A cast is slower, and leaves a transpose to the product."""
    bits = (lax.bitcast_convert_type(x.ravel(), jnp.uint32) + 0x8000) >> 16
    return settle(lax.bitcast_convert_type(bits.astype(jnp.uint16).reshape(x.shape), jnp.bfloat16))
