"""One trial, as a pure function of key and data. It knows of no other trial and no device."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import Array

from fusion_jax.mmd import mmd2
from fusion_jax.training.recipe import Recipe


class Data(NamedTuple):
    """What all trials share: for each sensor (rows, features), and the labels (rows,)."""

    inputs: tuple[Any, ...]
    labels: Any


class Trial(NamedTuple):
    """What differs between trials.

    Attributes:
        rows: the first `count` are the rows to train on. The rest pad all trials to one shape.
        scaling: what `scale` applies to the inputs.
        alpha: the MMD's weight in the loss.
    """

    seed: Any
    rows: Any
    count: Any
    scaling: Any
    alpha: Any


class Carry(NamedTuple):
    params: Any
    statistics: Any  # the network's other collections, such as those of batch normalisation
    optimiser: optax.OptState


@dataclass(frozen=True)
class Trainer:
    """Call it with `Data` and a `Trial` for the trained variables and each epoch's mean losses.

    Attributes:
        network: called as `network(inputs, train)`; returns logits.
        coupled: add alpha times the MMD between the features that the network sows as "coupled".
    """

    network: nn.Module
    recipe: Recipe
    coupled: bool = False

    def __call__(self, data: Data, trial: Trial) -> tuple[dict[str, Any], dict[str, Array]]:
        steps = self.recipe.steps(len(trial.rows))
        optimiser = self.recipe.optimiser(steps)
        init_key, order_key, dropout_key = jax.random.split(jax.random.key(trial.seed), 3)

        def step(carry: Carry, drawn: tuple[Array, Array]) -> tuple[Carry, dict[str, Array]]:
            rows, key = drawn
            inputs = scale([x[rows] for x in data.inputs], trial.scaling)
            gradients, (statistics, losses) = jax.grad(self.loss, has_aux=True)(
                carry.params, carry.statistics, Data(inputs, data.labels[rows]), key, trial.alpha
            )
            updates, state = optimiser.update(gradients, carry.optimiser, carry.params)
            return Carry(optax.apply_updates(carry.params, updates), statistics, state), losses

        variables = dict(self.network.lazy_init(init_key, _shapes(data.inputs), False))
        params = variables.pop("params")
        order = draw_batches(order_key, trial, (self.recipe.epochs, steps, self.recipe.batch))
        drawn = (order.reshape(-1, self.recipe.batch), jax.random.split(dropout_key, order[..., 0].size))
        carry, losses = jax.lax.scan(step, Carry(params, variables, optimiser.init(params)), drawn)
        per_epoch = {name: values.reshape(-1, steps).mean(1) for name, values in losses.items()}
        return {"params": carry.params, **carry.statistics}, per_epoch

    def loss(
        self, params: Any, statistics: Any, batch: Data, key: Array, alpha: Array
    ) -> tuple[Array, tuple[Any, dict[str, Array]]]:
        """Equation 9 of the MDCN paper: cross-entropy + alpha * MMD."""
        logits, changed = self.network.apply(
            {"params": params, **statistics},
            batch.inputs,
            True,
            rngs=streams(key),
            mutable=[*statistics, "intermediates"],
        )
        total = optax.softmax_cross_entropy_with_integer_labels(logits, batch.labels).mean()
        losses = {}
        if self.coupled:
            losses = {"cross_entropy": total, "mmd": coupling(changed["intermediates"]["coupled"][0])}
            total += alpha * losses["mmd"]
        return total, ({name: changed[name] for name in statistics}, {"total": total, **losses})


def streams(key: Array) -> dict[str, Array]:
    """A network's random keys for one step. Flax draws a stream of any other name from "params"."""
    return {"dropout": key, "params": jax.random.fold_in(key, 1)}


def scale(inputs: Sequence[Any], scaling: Any) -> tuple[Any, ...]:
    """`scaling` holds an "offset" and a "gain" under each input's position."""
    return tuple((x - scaling[str(i)]["offset"]) * scaling[str(i)]["gain"] for i, x in enumerate(inputs))


def coupling(features: Array) -> Array:
    """The mean MMD between each sensor and the next, of (batch, sensors, features): linear in sensors."""
    return jnp.stack([mmd2(x, y) for x, y in itertools.pairwise(jnp.unstack(features, axis=1))]).mean()


def draw_batches(key: Array, trial: Trial, shape: tuple[int, int, int]) -> Array:
    """Rows for (epochs, steps, batch): each epoch shuffles the trial's own rows, and repeats if short."""
    epochs, steps, batch = shape
    noise = jax.random.uniform(key, (epochs, len(trial.rows)))
    order = jnp.argsort(jnp.where(jnp.arange(len(trial.rows)) < trial.count, noise, 2))
    return trial.rows[order[:, jnp.arange(steps * batch) % trial.count]].reshape(shape)


def _shapes(inputs: tuple[Array, ...]) -> tuple[jax.ShapeDtypeStruct, ...]:
    return tuple(jax.ShapeDtypeStruct((2, *x.shape[1:]), x.dtype) for x in inputs)
