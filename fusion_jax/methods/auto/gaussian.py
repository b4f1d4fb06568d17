"""A linear discriminant for one aspect: a mean per class, and one shrunken covariance."""

from typing import Any, NamedTuple

import numpy as np

from fusion_jax.methods.base import State


class Reading(NamedTuple):
    """What a discriminant makes of some windows.

    Attributes:
        scores: (windows, classes), log-likelihoods up to a constant per window.
        distance: (windows,), the squared distance from the average class, in units of the spread.
    """

    scores: Any
    distance: Any


def fit_gaussian(x: np.ndarray, label: np.ndarray, ridge: float) -> State:
    """`ridge` times the mean variance is added to each variance. Labels run from 0, and none is absent."""
    means = np.stack([x[label == k].mean(0) for k in range(label.max() + 1)])
    residual = x - means[label]
    within = (residual**2).mean(0)
    # A band that differs widely between classes will also move with speed or load, however still it stood in
    # training. Counting both spreads keeps a few such bands from outvoting the rest.
    spread = within + means.var(0) + 1e-6
    centre, gain = means.mean(0), (spread * max(float((within / spread).mean()), 1e-3)) ** -0.5
    means, residual = (means - centre) * gain, residual * (gain / len(x) ** 0.5)
    if len(x) >= x.shape[1]:
        slopes = _ridge_solve(residual, means.T, ridge)
    else:  # Woodbury's identity gives the same from a smaller matrix
        slopes = (means.T - residual.T @ _ridge_solve(residual.T, residual @ means.T, ridge)) / ridge
    return {"centre": centre, "gain": gain, "means": means, "slopes": slopes, "gram": means @ slopes}


def read(model: State, x: Any) -> Reading:
    """For NumPy or JAX arrays."""
    z = (x - model["centre"]) * model["gain"]
    halves = (model["gram"] * np.eye(len(model["gram"]), dtype=np.float32)).sum(0) / 2
    return Reading(z @ model["slopes"] - halves, (z * z).sum(1))


def separation(gram: np.ndarray) -> np.ndarray:
    """(..., classes, classes): by how much a class's own mean scores above each rival."""
    own = np.diagonal(gram, axis1=-2, axis2=-1)
    return (own[..., :, None] + own[..., None, :]) / 2 - gram


def _ridge_solve(a: np.ndarray, b: np.ndarray, ridge: float) -> np.ndarray:
    """The x for which (a'a + ridge I) x = b."""
    return np.linalg.solve(a.T @ a + ridge * np.eye(a.shape[1], dtype=a.dtype), b)
