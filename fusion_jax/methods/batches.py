"""Applying compiled functions to any number of windows, with few compilations and bounded memory."""

import math
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any

import jax
import numpy as np

from fusion_jax.data.windows import Windows
from fusion_jax.methods.base import Features, Method, State, Task, View

_VALUES = 2**20  # per batch


def batch_size(values_per_row: int) -> int:
    return int(np.clip(_VALUES // values_per_row, 1, 256))


def in_batches(function: Callable[[Any], Any], table: Any) -> Any:
    """Apply a row-wise function to a tree of arrays, in batches of one shape; the last is padded."""
    leaves = jax.tree.leaves(table)
    count, size = len(leaves[0]), batch_size(sum(leaf[0].size for leaf in leaves))

    def batch(x: np.ndarray, start: int) -> np.ndarray:
        whole = start + size <= count
        return x[start : start + size] if whole else x.take(range(start, start + size), axis=0, mode="clip")

    parts = [
        jax.device_get(function(jax.tree.map(partial(batch, start=start), table)))
        for start in range(0, count, size)
    ]
    return jax.tree.map(lambda *xs: np.concatenate(xs)[:count], *parts)


def whole_batches(tables: Iterable[Any], task: Task) -> Iterator[Any]:
    """Trees with a row per window, regrouped so that `compute_features` pads only the very last batch."""
    size = batch_size(sum(task.layout.lengths) + 1)
    waiting, count = [], 0
    for table in tables:
        waiting.append(table)
        count += len(jax.tree.leaves(table)[0])
        if count >= size:
            joined, whole = join(waiting), count - count % size
            yield take(joined, slice(whole))
            waiting, count = [take(joined, slice(whole, None))], count - whole
    if count:
        yield join(waiting)


def take(table: Any, rows: np.ndarray | slice) -> Any:
    return jax.tree.map(lambda x: x[rows], table)


def join(tables: list[Any]) -> Any:
    return jax.tree.map(lambda *xs: np.concatenate(xs), *tables)


def compute_features(view: View, windows: Windows, task: Task) -> Features:
    return in_batches(partial(_view, view, task), windows)


def probabilities(method: Method, state: State, features: Features, task: Task) -> np.ndarray:
    return in_batches(partial(_predict, method, task, jax.device_put(state)), features)


def answer_shape(method: Method, state: State, task: Task) -> tuple[int, ...]:
    """Of one window's probabilities. Nothing is compiled, and the two functions above reuse the tracing."""

    def batch(row_shapes: Any) -> Any:
        size = batch_size(sum(math.prod(row.shape[1:]) for row in jax.tree.leaves(row_shapes)))
        return jax.tree.map(lambda row: jax.ShapeDtypeStruct((size, *row.shape[1:]), row.dtype), row_shapes)

    window = Windows(
        tuple(np.empty((0, n), np.float32) for n in task.layout.lengths), np.empty(0, np.float32)
    )
    features = _view.eval_shape(method.view, task, batch(window))
    return _predict.eval_shape(method, task, state, batch(features)).shape[1:]


@partial(jax.jit, static_argnums=(0, 1))
def _view(view: View, task: Task, windows: Windows) -> Features:
    with jax.default_matmul_precision("highest"):
        return view(windows, task)


@partial(jax.jit, static_argnums=(0, 1))
def _predict(method: Method, task: Task, state: State, features: Features) -> jax.Array:
    with jax.default_matmul_precision("highest"):  # the same answer on every device
        return method.predict(state, features, task)
