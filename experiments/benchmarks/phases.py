"""Run an experiment, and print last how long it took to start and to train, as JSON.

python -m experiments.benchmarks.phases experiments.mdcn [ITS FLAGS]
"""

import contextlib
import json
import runpy
import sys
import time
from typing import Any


def main() -> None:
    began, clock = time.perf_counter(), []
    from fusion_jax.training import placement

    in_threads = placement.in_threads  # `map_trials` calls it once its program is compiled

    def timed(*arguments: Any) -> list[Any]:
        start, results = time.perf_counter(), in_threads(*arguments)
        clock.append((start, time.perf_counter()))
        return results

    placement.in_threads = timed  # type: ignore[assignment]
    del sys.argv[0]
    with contextlib.suppress(SystemExit):
        runpy.run_module(sys.argv[0], run_name="__main__")
    training = sum(stop - start for start, stop in clock)
    print(
        json.dumps({"Start-up and compilation, s": clock[-1][1] - began - training, "Training, s": training})
    )


if __name__ == "__main__":
    main()
