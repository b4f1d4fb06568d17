"""Telling a recording of a known class from one that merely lies nearest to it."""

import math

import numpy as np

from fusion_jax.methods.base import State

DECLINED = 0.04  # of known recordings; under 5%, as the same held-out ones also set the mean and spread
NEAR = 0.2  # a departure that is never declined, however closely the training recordings agreed
PER_CLASS = 8  # recordings; fewer say too little of a class's spread


def blend(scores: np.ndarray, gram: np.ndarray) -> np.ndarray:
    """Each window as a blend of the class means: (windows, classes), with rows that sum to one.

    Probabilities cannot show how well a class fits, since the nearest gets nearly all however far away it is.
    """
    return (scores + gram.diagonal() / 2) @ np.linalg.pinv(gram, rcond=1e-4) + 1 / len(gram)


def departure(blends: np.ndarray, named: np.ndarray | int) -> np.ndarray:
    """The distance of blends from their named class alone. A more severe case of that class is at zero."""
    count = blends.shape[-1]
    pure, found = np.eye(count)[named] - 1 / count, blends - 1 / count
    severity = (found * pure).sum(-1, keepdims=True) / (1 - 1 / count)
    return np.linalg.norm(found / np.maximum(severity, 1) - pure, axis=-1)


def fit_limits(scores: np.ndarray, blends: np.ndarray, recording: np.ndarray) -> State:
    """From held-out windows, each class's greatest departure, such that DECLINED of recordings exceed it.

    Departures are standardised by class, and then share one conformal quantile, which needs 24 recordings.
    With too few, a recording must also be halfway from the usual departure to that of an even blend.
    """
    from scipy.special import softmax

    _, group, windows = np.unique(recording, return_inverse=True, return_counts=True)
    classes, mean = blends.shape[1], per_recording(blends, recording)
    named = per_recording(softmax(scores, axis=1), recording).argmax(1)
    away = departure(mean, named)
    members = [away[named == k] if k in named else away for k in range(classes)]
    usual, variance, count = np.array([(values.mean(), values.var(), len(values)) for values in members]).T
    spread = np.sqrt((count * variance + variance.mean()) / (count + 1)) + 1e-6
    rank = math.floor(DECLINED * (len(away) + 1))
    quantile = np.sort((away - usual[named]) / spread[named])[-max(rank, 1)]
    # Widened, since a new recording has not drawn its class's mean towards itself as these have.
    limit = usual + spread * quantile * (1 + 1 / count)
    enough = rank > 0 and len(away) >= PER_CLASS * classes
    return {
        "limit": np.maximum(limit, NEAR if enough else (usual + math.sqrt(1 - 1 / classes)) / 2),
        "scatter": np.sqrt(((blends - mean[group]) ** 2).sum(1).mean()),
        "windows": np.median(windows),
    }


def per_recording(x: np.ndarray, recording: np.ndarray) -> np.ndarray:
    """The mean row of each recording, in ascending order of their numbers."""
    _, group, windows = np.unique(recording, return_inverse=True, return_counts=True)
    sums = np.zeros((len(windows), *x.shape[1:]))
    np.add.at(sums, group, x)
    return (sums.T / windows).T


def objection(limits: State, blends: np.ndarray, named: int, name: str) -> str | None:
    """Why the windows of one recording should not be called `name`, the class at position `named`."""
    # A recording shorter than those held out averages away less of the scatter between windows.
    noise = limits["scatter"] * math.sqrt(max(1 / len(blends) - 1 / limits["windows"], 0))
    away, limit = departure(blends.mean(0), named), limits["limit"][named] + noise
    if away <= limit:
        return None
    return (
        f"an unknown fault or operating condition: it lies {away / limit - 1:.0%} further from the nearest "
        f"class, {name}, than the limit that known recordings set"
    )
