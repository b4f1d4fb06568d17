"""Start-up, speed and memory of `fusion-jax predict`, each in a new process. Linux only.

    python -m experiments.benchmarks.prediction [--methods auto,mdcn] [--rate 64000] [--megabytes 1000]

The recordings are generated: two channels of a tone in noise, as 32-bit WAV.
"""

import os
import statistics
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from absl import flags

from experiments.benchmarks.measure import Cost, print_row, process, run

SECONDS = 4  # of a short recording

_METHODS = flags.DEFINE_list("methods", ["auto", "mdcn"], "Methods to train and time.")
_RATE = flags.DEFINE_integer("rate", 64_000, "The sampling rate in Hz.")
_MEGABYTES = flags.DEFINE_integer("megabytes", 1000, "The size of the long recording.")
_REPEATS = flags.DEFINE_integer("repeats", 5, "Short runs, of which the median counts.")


def _run(*arguments: object) -> Cost:
    return process("fusion_jax.cli", *arguments)


def _median(*arguments: str | Path) -> float:
    return statistics.median(_run(*arguments).seconds for _ in range(_REPEATS.value))


def _write(path: Path, seconds: int, share: float, rng: np.random.Generator) -> Path:
    """A tone at a `share` of the rate."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tone = 0.1 * np.sin(2 * np.pi * round(share * _RATE.value) * np.arange(_RATE.value) / _RATE.value)
    with soundfile.SoundFile(path, "w", _RATE.value, 2, "FLOAT") as file:
        for _ in range(seconds):
            file.write(tone[:, None] + rng.normal(0, 0.1, (len(tone), 2)))
    return path


def main(_: list[str]) -> None:
    rng, length = np.random.default_rng(0), round(_MEGABYTES.value * 1e6 / 8 / _RATE.value)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        os.environ["FUSION_JAX_CACHE"] = str(folder / "cache")
        for i in range(8):
            short = _write(folder / "train" / "ab"[i % 2] / f"{i}.wav", SECONDS, 0.005 * (1 + i % 2), rng)
        long = _write(folder / "long.wav", length, 0.005, rng)
        print(f"--help: {_median('--help'):.2f} s. The long recording lasts {length} s.")
        for i, method in enumerate(_METHODS.value):
            model = folder / "model"
            _run("train", folder / "train", "--method", method, "--out", model, "--overwrite")
            first, later = _run("predict", model, short).seconds, _median("predict", model, short)
            cost = _run("predict", model, long)
            cells = {"Method": method, "First run, s": first, "Later runs, s": later}
            cells |= {"Long, times real time": length / cost.seconds, "Long, peak MiB": cost.mebibytes}
            print_row(cells, i == 0)


if __name__ == "__main__":
    run(main)
