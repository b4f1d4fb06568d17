"""The evidence for one answer of `auto`, as plain arrays that an engineer can check."""

from typing import NamedTuple

import numpy as np

from fusion_jax.data.windows import Windows
from fusion_jax.methods.auto.features import Aspect, axis, line_spacing, normalise
from fusion_jax.methods.auto.method import Auto, fitted_aspects, judge
from fusion_jax.methods.base import Features, State, Task
from fusion_jax.signal.envelopes import HARMONICS, envelope, fault_harmonics, modulation

_DB = 10 / np.log(10)


class Compared(NamedTuple):
    """A sensor's spectrum and the reference, in dB over `frequency` (Hz).

    Each is drawn about its own mean, to compare shapes; `louder` is the difference in RMS level, in dB.
    """

    frequency: np.ndarray
    spectrum: np.ndarray
    reference: np.ndarray
    louder: float


class Vote(NamedTuple):
    """One aspect's part in the log-odds of the answer against its rival; negative where it disagrees.

    Attributes:
        position, unit: where its bands lie, in "Hz" or by shaft "order". Empty where it has no bands.
        bands: each band's part in `total`.
    """

    kind: str
    sensors: tuple[str, ...]
    total: float
    position: np.ndarray
    unit: str
    bands: np.ndarray


class Envelope(NamedTuple):
    """The amplitude spectrum of a sensor's whitened envelope, and each fault's harmonics, all in Hz."""

    frequency: np.ndarray
    amplitude: np.ndarray
    faults: dict[str, np.ndarray]


class Evidence(NamedTuple):
    """Why `label` beat `rival`, the next most probable class. Lost sensors are left out.

    Attributes:
        reference: the class that spectra are compared with; None for the mean of all training data.
        votes: largest first. Their totals add up to the mean log-odds over the windows.
        sensors: the same sum by sensor, where a relation counts half for each of its two.
        envelopes: by sensor; empty without a bearing or a speed.
    """

    label: str
    rival: str
    reference: str | None
    spectra: dict[str, Compared]
    votes: list[Vote]
    sensors: dict[str, float]
    envelopes: dict[str, Envelope]


def evidence(state: State, features: Features, windows: Windows, task: Task) -> Evidence:
    """For one recording's `features`. Only envelopes need `windows`, and a few of them will do."""
    verdict, names = judge(state, features, task), task.layout.sensors
    trained = state["classes"].argmax(1)
    # Unlikely classes tie in probability, so their scores rank them.
    ranks = np.lexsort((-verdict.scores.mean(0), -verdict.probabilities.mean(0)[trained]))
    best, rival = np.resize(ranks, 2).tolist()
    votes = []
    sensors: dict[str, float] = {}
    for aspect, weights in zip(fitted_aspects(state, task), verdict.weights.T, strict=True):
        if weights.any():
            parts = _parts(state["aspects"][aspect.key], features[aspect.key], weights, best, rival)
            position, unit = axis(aspect, task)
            # A relation has a real and an imaginary part in each band.
            bands = parts.reshape(-1, len(position)).sum(0) if unit else position
            involved, total = tuple(names[s] for s in aspect.sensors), float(parts.sum())
            votes.append(Vote(aspect.kind, involved, total, position, unit, bands))
            for name in involved:
                sensors[name] = sensors.get(name, 0.0) + total / len(involved)
    live = [s for s, name in enumerate(names) if name in sensors]
    return Evidence(
        task.classes[trained[best]],
        task.classes[trained[rival]],
        task.healthy if state["reference"]["healthy"] else None,
        {names[s]: _compare(state, features, ~verdict.lost[:, s].astype(bool), s, task) for s in live},
        sorted(votes, key=lambda vote: -vote.total),
        {names[s]: sensors[names[s]] for s in live},
        _envelopes(windows, live, task),
    )


def rehearse(method: Auto, state: State, task: Task) -> None:
    """Judge and explain the average training window, which fails if the state lacks what that takes."""
    features = {key: model["centre"][None] for key, model in state["aspects"].items()}
    features |= {"level": state["quietest"][None], "speed": np.ones(1)}
    with np.errstate(all="ignore"):
        method.decline(state, features, task)
        evidence(state, features, Windows((), np.zeros(0)), task)


def _parts(model: State, x: np.ndarray, weights: np.ndarray, best: int, rival: int) -> np.ndarray:
    """Each feature's part in the log-odds, measured from halfway between the two classes' means."""
    halfway = (model["means"][best] + model["means"][rival]) / 2
    offset = weights @ ((x - model["centre"]) * model["gain"] - halfway) / len(x)
    return offset * (model["slopes"][:, best] - model["slopes"][:, rival])


def _compare(state: State, features: Features, rows: np.ndarray, sensor: int, task: Task) -> Compared:
    aspect, reference = Aspect("lines", (sensor,)), state["reference"][str(sensor)]
    louder = 2 * _DB * (np.log(features["level"][rows, sensor]).mean() - reference["level"])
    spectrum = features[aspect.key][rows].mean(0)
    return Compared(axis(aspect, task)[0], _DB * spectrum, _DB * reference["lines"], float(louder))


def _envelopes(windows: Windows, sensors: list[int], task: Task) -> dict[str, Envelope]:
    known = windows.speed > 0
    if task.bearing is None or not known.any():
        return {}
    harmonics = fault_harmonics(task.bearing) * np.median(windows.speed[known])
    faults = dict(zip(("outer race", "inner race", "ball"), harmonics, strict=True))
    envelopes = {}
    for sensor in sensors:
        squared = envelope(normalise(windows.signals[sensor][known])[0], whiten=True)
        amplitude = 2 * np.sqrt(np.asarray(modulation(squared)).mean(0) / squared.shape[1])
        frequency = np.arange(1, len(amplitude) + 1) * line_spacing(task.layout, sensor)
        shown = frequency <= harmonics.max() * (1 + 0.5 / HARMONICS)
        envelopes[task.layout.sensors[sensor]] = Envelope(frequency[shown], amplitude[shown], faults)
    return envelopes
