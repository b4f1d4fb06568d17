"""What the papers show beside their scores: losses, views of the layers, and example signals."""

import numpy as np

from fusion_jax.data.recording import Span
from fusion_jax.data.windows import Cutting, cut
from fusion_jax.evaluation.dataset import Dataset
from fusion_jax.evaluation.runs import Outcome, Trials
from fusion_jax.methods.base import Method, State
from fusion_jax.methods.network import Network
from fusion_jax.mmd import BANDWIDTHS, mmd2

POINTS = 400  # windows in a projection
EXAMPLE_SAMPLES = 4096
LIBRARIES = {"t-SNE": "sklearn.manifold", "LDA": "sklearn.discriminant_analysis"}  # slow to import


def diagnostics(
    trials: Trials, method: Method, states: list[State | None], projection: str | None
) -> Outcome:
    """A network's mean "loss/NAME" and, from its first run, its MMD's "bandwidths" and "points/LAYER"."""
    finished = [(i, state) for i, state in enumerate(states) if state]
    if not isinstance(method, Network) or not finished:
        return {}
    run, first = finished[0]
    found = {
        f"loss/{name}": np.mean([s["loss"][name] for _, s in finished], axis=0) for name in first["loss"]
    }
    if not projection and "mmd" not in first["loss"]:
        return found

    def layers(rows: np.ndarray) -> dict[str, np.ndarray]:
        return method.layers(first, trials.job.rows(method.view, rows), trials.job.task)

    labels, rows = trials.table.origins.label, _spread(trials.tests[run], POINTS)
    tested = layers(rows)
    if "mmd" in first["loss"]:
        x, y = _spread(tested["coupled"], method.recipe.batch).swapaxes(0, 1)[:2]
        found["bandwidths"] = np.array([mmd2(x, y, [sigma]) for sigma in BANDWIDTHS])
    if projection == "t-SNE" and len(rows) > 3:
        found |= {"labels": labels[rows], "points/hidden": _tsne(tested["hidden"])}
    if projection == "LDA":
        train = _spread(trials.job.runs[run].rows, 4 * POINTS)
        points = {f"points/{name}": _lda(x, labels[train], tested[name]) for name, x in layers(train).items()}
        found |= {"labels": labels[rows], **points}
    return found


def examples(data: Dataset, cutting: Cutting) -> dict[str, dict[str, list[float]]]:
    """The start of each class's first window, as the methods see it."""
    found: dict[str, dict[str, list[float]]] = {}
    layout, first = data.task.layout, Cutting(count=1, snr=cutting.snr, seed=cutting.seed)
    for i, recording in enumerate(data.recordings):
        for _, windows in cut(recording, Span(i), layout, first) if recording.label not in found else ():
            found[str(recording.label)] = {
                sensor: [float(f"{value:.4g}") for value in x[0, :EXAMPLE_SAMPLES].tolist()]
                for sensor, x in zip(layout.sensors, windows.signals, strict=True)
            }
    return {name: found[name] for name in data.task.classes if name in found}


def _spread(x: np.ndarray, most: int) -> np.ndarray:
    return x[np.linspace(0, len(x) - 1, min(most, len(x))).astype(int)]


def _tsne(x: np.ndarray) -> np.ndarray:
    from sklearn.manifold import TSNE

    perplexity = min(30, (len(x) - 1) / 3)
    return TSNE(perplexity=perplexity, max_iter=400, init="random", random_state=0).fit_transform(x)


def _lda(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> np.ndarray:
    """Directions from the training windows alone: fitted on what it shows, LDA would separate noise."""
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

    pca = PCA(max(min(60, train.shape[1], len(train) // 4), 2), random_state=0).fit(train)
    lda = LinearDiscriminantAnalysis().fit(pca.transform(train), labels)
    return np.hstack([lda.transform(pca.transform(test)), pca.transform(test)])[:, :2]  # two classes give one
