"""From a config to a published study."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path

from experiments import protocols
from experiments.config import Config
from experiments.published import published
from fusion_jax.cli.publish import publish
from fusion_jax.data.windows import Cutting
from fusion_jax.errors import InputError
from fusion_jax.evaluation.results import Results
from fusion_jax.evaluation.runs import Sides
from fusion_jax.evaluation.study import Study
from fusion_jax.methods.registry import BUILT_IN, Settings, base_name, find_methods
from fusion_jax.training import hosts


def make_study(
    paper: str,
    config: Config,
    data: str | Path | None,
    projections: Mapping[str, str],
    alphas: Sequence[float] = (),
) -> Study:
    settings = Settings(config.epochs, config.learning_rate, config.momentum, config.alpha, config.band)
    names = config.methods.split(",")
    methods = find_methods(names, config.sensors.split(","), settings)
    own = [name for name in methods if base_name(name) not in BUILT_IN and not alphas]
    leader = own[0] if own else paper if paper in methods else list(methods)[-1]
    if alphas and leader != "mdcn":
        raise InputError("--sweep varies the weight of MDCN's MMD: add mdcn to --config.methods")
    dataset, split, trials = protocols.load(config, None if data is None else Path(data))
    snr = config.snr if math.isfinite(config.snr) else None
    counts = config.train_windows, config.test_windows
    paper_figures = published(paper, config.dataset, dataset.task.layout.sensors, dataset.task.classes)
    return Study(
        title=f"{paper.upper()} on {config.dataset}, {len(dataset.task.classes)} classes",
        data=dataset,
        splits=[split],
        methods=methods,
        headline=(split.name, leader),
        trials=trials,
        seed=config.seed,
        sides=Sides(*(Cutting(config.hop, count, snr) for count in counts)),
        config={**asdict(config), "snr": snr},
        vote=paper_figures["metric"] == "recording_accuracy",
        projections={name: kind for name in methods if (kind := projections.get(name.partition(":")[0]))},
        stacked=[name for name in methods if name.startswith(("branch", "mcf-cnn"))],
        alphas=alphas,
        paper=paper_figures,
    )


def run_into(study: Study, name: str, out: str | Path | None, overwrite: bool, pdf: bool) -> Results:
    """With no `out`, into the first of runs/NAME-1, runs/NAME-2, ... that does not exist."""
    hosts.start()
    folders = (Path("runs", f"{name}-{i}") for i in itertools.count(1))
    folder = Path(out) if out else next(folder for folder in folders if not folder.exists())
    return publish(study, folder, overwrite=overwrite, pdf=pdf)
