"""Running many trials: over hosts, over each host's devices, and within a device."""

import functools
import math
import queue
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import joblib
import numpy as np
from tqdm import tqdm

from fusion_jax.training import backends
from fusion_jax.training.hosts import gather, is_writer

Function = Callable[[Any, Any], Any]  # (shared, one trial) -> result; pure and hashable
Chores = Sequence[Callable[[], Any]]  # for the calling thread, while the others work


def map_trials(
    function: Function, shared: Any, trials: Sequence[Any], width: int | None = None, meanwhile: Chores = ()
) -> list[Any]:
    """`[function(shared, trial) for trial in trials]`, as NumPy arrays, from one compiled program.

    An accelerator runs `width` trials at once under `vmap`; by default as many as its memory holds. A CPU
    runs one per core, which keeps each in its core's cache and is faster there than `vmap`.
    """
    mine = list(trials[jax.process_index() :: jax.process_count()])
    devices = jax.local_devices()[: max(len(mine), 1)]
    copies = [(device, jax.device_put(shared, device)) for device in devices]
    on_cpu = devices[0].platform == "cpu"
    if width is None:
        width = 1 if on_cpu or not mine else _width(function, copies[0][1], mine, devices)
    free: queue.SimpleQueue = queue.SimpleQueue()
    workers = max(len(devices), joblib.cpu_count() if on_cpu else 1)
    for i in range(workers):
        free.put(copies[i % len(copies)])

    @functools.cache
    def program(device: jax.Device) -> Any:
        return _compile(function, dict(copies)[device], _stack(mine[:1], width, device))

    def run(chunk: list[Any]) -> list[Any]:
        device, data = copy = free.get()
        try:
            stacked = jax.device_get(program(device)(data, _stack(chunk, width, device)))
        finally:
            free.put(copy)
        return [jax.tree.map(lambda x, i=i: x[i], stacked) for i in range(len(chunk))]

    if mine:
        program(devices[0])  # once, before the threads all ask for it
    results = in_threads(run, [mine[i : i + width] for i in range(0, len(mine), width)], workers, meanwhile)
    like = functools.partial(jax.eval_shape, function, shared, trials[0])
    return gather([result for chunk in results for result in chunk], len(trials), like)


def in_threads(
    function: Callable[[Any], Any], items: Sequence[Any], workers: int | None = None, meanwhile: Chores = ()
) -> list[Any]:
    """Map a function that releases the interpreter's lock over the cores, with a progress bar."""
    pool = ThreadPoolExecutor(workers or joblib.cpu_count())
    try:
        hidden = None if is_writer() else True
        results = pool.map(function, items)
        for chore in meanwhile:
            chore()
        return list(tqdm(results, "  fitting", len(items), leave=False, disable=hidden, smoothing=0, delay=1))
    finally:
        pool.shutdown(wait=False, cancel_futures=True)  # Ctrl-C must not wait for the queue


def _mapped(function: Function, shared: Any, trials: Any) -> Any:
    if len(jax.tree.leaves(trials)[0]) > 1:
        return jax.vmap(function, in_axes=(None, 0))(shared, trials)
    return jax.tree.map(lambda x: x[None], function(shared, jax.tree.map(lambda x: x[0], trials)))


def _compile(function: Function, shared: Any, trials: Any) -> Any:
    with backends.training():
        return _jitted().lower(function, shared, trials).compile()


@functools.cache
def _jitted() -> Any:
    return jax.jit(_mapped, static_argnums=0, compiler_options=backends.compiler_options())


def _stack(trials: Sequence[Any], width: int, device: jax.Device) -> Any:
    """Along a new first axis, padded to `width` with repeats."""
    padded = [*trials, *[trials[-1]] * (width - len(trials))]
    return jax.device_put(jax.tree.map(lambda *xs: np.stack(xs), *padded), device)


def _width(function: Function, shared: Any, trials: Sequence[Any], devices: Sequence[jax.Device]) -> int:
    """An even share of the trials per device, split further until it fits in half the free memory."""
    share = math.ceil(len(trials) / len(devices))
    memory = devices[0].memory_stats()
    room = (memory["bytes_limit"] - memory["bytes_in_use"]) / 2
    width = math.ceil(share / math.ceil(share / 128))
    needs = _compile(function, shared, _stack(trials[:1], width, devices[0])).memory_analysis()
    return fitting_width(share, (needs.temp_size_in_bytes + needs.output_size_in_bytes) / width, room, width)


def fitting_width(share: int, bytes_per_trial: float, room: float, most: int) -> int:
    """The width that runs `share` trials in the fewest equal rounds that each fit in `room`."""
    rounds = math.ceil(share / max(min(room // bytes_per_trial, most), 1))
    return math.ceil(share / rounds)
