"""The layers that both papers' networks are made of."""

import math
from collections.abc import Callable
from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from fusion_jax.models.convolution import convolve, max_pool
from fusion_jax.models.products import matmul, settle

Activation = Callable[[Array], Array]
MULTI_SCALE = ((1, 16), (3, 32), (5, 16))  # (kernel size, features) of each branch
Dense = partial(
    nn.Dense,
    kernel_init=nn.initializers.variance_scaling(1, "fan_in", "normal"),
    dot_general=lambda x, kernel, *_, **__: matmul(x, kernel),
)


def leaky_relu(x: Array) -> Array:
    """Equation 2 of the MDCN paper, with its slope of 0.2."""
    return jnp.where(x > 0, x, 0.2 * x)


def relu(x: Array) -> Array:
    """Equation 2 of the ECNN paper. Unlike a maximum, it passes NaN on, so divergence shows."""
    return jnp.where(x < 0, 0, x)


class MultiScaleBlock(nn.Module):
    """Parallel convolutions joined along the channels (Figure 2 of the MDCN paper), then an activation.

    Maps (batch, length, channels) to (batch, ceil(length / stride), all features), or half that length
    with `pool`. With one branch it is a plain convolution layer.

    Attributes:
        branches: (kernel size, features) of each convolution.
        pool: max-pool by two. That commutes with the bias and any rising activation, so it comes first.
    """

    branches: tuple[tuple[int, int], ...] = MULTI_SCALE
    stride: int = 1
    pool: bool = False
    activation: Activation = leaky_relu

    @nn.compact
    def __call__(self, x: Array) -> Array:
        shapes = [(size, x.shape[-1], features) for size, features in self.branches]
        drawn = self.param("kernels", _draw_kernels, shapes)
        kernels = [drawn[str(i)] for i in range(len(shapes))]
        y = convolve(x.T, kernels, self.stride)  # the transposes between two blocks cancel when compiled
        y = max_pool(y) if self.pool else y
        return self.activation(y + self.param("bias", nn.initializers.zeros, (len(y),))[:, None, None]).T


def _draw_kernels(key: Array, shapes: list[tuple[int, int, int]]) -> dict[str, Array]:
    """Variance 1 / fan-in. One draw serves all branches, since every draw is slow to compile."""
    sizes = [math.prod(shape) for shape in shapes]
    parts = jax.lax.split(jax.random.normal(key, (sum(sizes),)), sizes)
    return {str(i): parts[i].reshape(s) / math.sqrt(s[0] * s[1]) for i, s in enumerate(shapes)}


class Head(nn.Module):
    """From (batch, features) to logits: a dense layer, dropout and a second dense layer."""

    classes: int
    hidden: int
    activation: Activation = leaky_relu

    @nn.compact
    def __call__(self, x: Array, train: bool = False) -> Array:
        x = self.activation(Dense(self.hidden)(settle(x.T).T))
        self.sow("intermediates", "hidden", x)
        if train:
            x = drop_half(self.make_rng("dropout"), x)
        return Dense(self.classes)(settle(x))


def drop_half(key: Array, x: Array) -> Array:
    """Dropout at 0.5, from one random bit per value where `nn.Dropout` draws 32."""
    words = jax.random.bits(key, (-(-len(x) // 32), x.shape[1]), jnp.uint32)
    bits = (words[:, None] >> jnp.arange(32, dtype=jnp.uint32)[:, None]) & 1
    return jnp.where(bits.reshape(-1, x.shape[1])[: len(x)], 2 * x, 0)


def flatten(x: Array) -> Array:
    """From (batch, length, channels) to (batch, features), channel by channel."""
    return settle(settle(x.T).reshape(-1, len(x))).T
