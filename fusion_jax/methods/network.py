"""A Flax network as a method."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import numpy as np
from flax import traverse_util
from jax import Array

from fusion_jax.methods.base import Features, Job, Method, State, Task
from fusion_jax.methods.batches import in_batches
from fusion_jax.methods.views import no_scaling, pick
from fusion_jax.training.placement import map_trials
from fusion_jax.training.recipe import Recipe
from fusion_jax.training.trial import Data, Trainer, Trial, scale


@dataclass(frozen=True, kw_only=True)
class Network(Method):
    """Its state holds the "variables", the "scaling" of its inputs and each epoch's "loss".

    Attributes:
        build: from the number of classes to a module, called as `module(inputs, train)` for logits.
        alpha: the MMD's weight; None for no MMD.
        scaling: fits each sensor's offset and gain on the training rows.
    """

    build: Callable[[int], nn.Module]
    recipe: Recipe = field(default_factory=Recipe)
    alpha: float | None = None
    scaling: Callable[[Any, np.ndarray], State] = no_scaling

    def fit(self, job: Job) -> list[State | None]:
        return self.fit_each(job, [self.alpha or 0.0] * len(job.runs))

    def fit_each(self, job: Job, alphas: list[float]) -> list[State | None]:
        """Fit each run with its own alpha. Alpha is data, so a sweep over it compiles once."""
        inputs = pick(job.features[self.view], self.used(job.task))
        longest = max(len(run.rows) for run in job.runs)
        scalings = [self.scaling(inputs, run.rows) for run in job.runs]
        trials = [
            Trial(np.uint32(seed), np.resize(rows, longest), len(rows), scaling, np.float32(alpha))
            for (rows, seed), alpha, scaling in zip(job.runs, alphas, scalings, strict=True)
        ]
        coupled = self.alpha is not None and len(inputs) > 1
        trainer = Trainer(self.build(len(job.task.classes)), self.recipe, coupled)
        trained = map_trials(trainer, Data(inputs, job.origins.label), trials, meanwhile=job.meanwhile)
        return [
            None if diverged(variables, loss) else {"variables": variables, "scaling": scaling, "loss": loss}
            for (variables, loss), scaling in zip(trained, scalings, strict=True)
        ]

    def predict(self, state: State, features: Features, task: Task) -> Array:
        inputs = scale(pick(features, self.used(task)), state["scaling"])
        logits: Any = self.build(len(task.classes)).apply(state["variables"], inputs, False)
        return jax.nn.softmax(logits)

    def layers(self, state: State, features: Features, task: Task) -> dict[str, np.ndarray]:
        """The input, and the activations that the network sows, by the last part of their names."""
        inputs = scale(pick(features, self.used(task)), state["scaling"])
        sown = in_batches(partial(_sown, self.build(len(task.classes)), state["variables"]), inputs)
        layers: dict[str, list[np.ndarray]] = {"input": list(inputs)}
        for path, values in traverse_util.flatten_dict(sown).items():
            layers.setdefault(path[-1], []).extend(values)
        return {name: np.concatenate(parts, axis=1) for name, parts in layers.items()}


def diverged(variables: Any, loss: dict[str, np.ndarray]) -> bool:
    """A weight or loss is not finite, or the loss ended at over twice its first epoch's, and above 1."""
    finite = all(np.isfinite(leaf).all() for leaf in jax.tree.leaves((variables, loss)))
    return not finite or loss["total"][-1] > max(2 * loss["total"][0], 1)


@partial(jax.jit, static_argnums=0)
def _sown(network: nn.Module, variables: Any, inputs: Any) -> Any:
    return network.apply(variables, inputs, False, mutable="intermediates")[1]
