"""Running a study into a folder: the last step of `fusion-jax evaluate` and of every experiment."""

import sys
from pathlib import Path

from fusion_jax.evaluation.cache import save_arrays
from fusion_jax.evaluation.results import Results, save_results
from fusion_jax.evaluation.study import Study, run_study
from fusion_jax.evaluation.workspace import Workspace
from fusion_jax.report.terminal import summary
from fusion_jax.training.hosts import is_writer


def publish(study: Study, out: Path, *, overwrite: bool = False, pdf: bool = False) -> Results:
    """Run or resume the study, write its results and its report into `out`, and print its summary."""
    workspace = Workspace(out, study.key)
    workspace.claim(overwrite)
    results, probabilities = run_study(study, workspace.part, needed_later=["fusion_jax.report.page"])
    if is_writer():
        from fusion_jax.report.page import write_report

        workspace.confirm(overwrite)
        save_results(results, out / "results.json")
        arrays = {f"{split}/{name}": x for split, own in probabilities.items() for name, x in own.items()}
        save_arrays(out / "probabilities.npz", arrays)
        write_report(results, out, pdf=pdf)
        workspace.finish()
        print(summary(results))  # last: a closed pipe must not cost the results
        print(f"Report: {out / 'report.html'}", file=sys.stderr)
    return results
