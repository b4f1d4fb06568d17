"""A user's own Flax network: called as its signature asks, and checked before any training."""

import hashlib
import inspect
from collections.abc import Callable, Sequence
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from jax import Array

from fusion_jax.errors import InputError
from fusion_jax.methods.base import Method, Task
from fusion_jax.methods.network import Network
from fusion_jax.training.trial import streams


class OwnNet(nn.Module):
    """`build(classes)` with its own variables, behind the call `(spectra, train)` of the other networks."""

    build: Callable[[int], nn.Module]
    classes: int

    @nn.compact
    def __call__(self, spectra: Sequence[Array], train: bool) -> Array:
        network = self.build(self.classes)
        nn.share_scope(self, network)
        flags = list(inspect.signature(type(network).__call__).parameters)[2:]
        usual = {"train": train, "training": train, "is_training": train, "deterministic": not train}
        named = {flag: usual[flag] for flag in flags if flag in usual}
        logits: Any = network(spectra, train) if flags and not named else network(spectra, **named)
        shape, due = jax.tree.map(jnp.shape, logits), (len(spectra[0]), self.classes)
        if shape != due:
            raise InputError(
                f"{type(network).__name__} must return logits of (batch, classes) = {due}, not {shape}"
            )
        return logits


def fingerprint(method: Method, task: Task) -> str | None:
    """A digest of all that a user's network computes, so that an edited one is a different study."""
    if not isinstance(method, Network) or not isinstance(network := method.build(len(task.classes)), OwnNet):
        return None

    def train_and_test(key: Array, *spectra: Array) -> Any:
        variables = network.init(key, spectra, False)
        trained = network.apply(variables, spectra, True, rngs=streams(key), mutable=True)
        return trained, network.apply(variables, spectra, False)

    spectra = [jax.ShapeDtypeStruct((2, task.layout.lengths[i] // 2), "float32") for i in method.used(task)]
    program = jax.jit(train_and_test).lower(jax.random.key(0), *spectra).as_text()
    return hashlib.sha256(program.encode()).hexdigest()
