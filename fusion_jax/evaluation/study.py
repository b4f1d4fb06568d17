"""A study: methods run over splits, as far as the contents of results.json."""

import itertools
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib import import_module, metadata
from typing import Any

import jax
import numpy as np
from tqdm import tqdm

import fusion_jax
from fusion_jax.data.recording import Split
from fusion_jax.evaluation import cache, insight, scoring, variations
from fusion_jax.evaluation.dataset import Dataset
from fusion_jax.evaluation.results import FORMAT, Data, Paper, Projection, Results, Scores
from fusion_jax.evaluation.runs import Outcome, Parts, Sides, Trials, plan, under
from fusion_jax.evaluation.table import Table, build_table
from fusion_jax.methods.base import Method
from fusion_jax.methods.own import fingerprint
from fusion_jax.mmd import BANDWIDTHS
from fusion_jax.training.hosts import is_writer


@dataclass(frozen=True, kw_only=True)
class Study:
    """Everything that decides a study's results.

    Attributes:
        headline: the split and the method that the report leads with, and compares the others against.
        sides: how training and test spans are cut; by default as the data set suggests.
        config: the user's settings, kept with the results.
        vote: score a recording by its windows' votes, and not by their mean probabilities.
        weigh_sensors: also fit the headline method on each sensor alone, and on all but each.
        projections: for some networks, "t-SNE" of the hidden layer or "LDA" of every layer.
        stacked: methods whose probabilities are exported for the training windows too.
        alphas: also fit the headline method, a coupled network, with each of these weights of the MMD.
    """

    title: str
    data: Dataset
    splits: Sequence[Split]
    methods: Mapping[str, Method]
    headline: tuple[str, str]
    trials: int = 1
    seed: int = 0
    sides: Sides | None = None
    config: Mapping[str, Any] = field(default_factory=dict)
    vote: bool = False
    weigh_sensors: bool = False
    projections: Mapping[str, str] = field(default_factory=dict)
    stacked: Sequence[str] = ()
    alphas: Sequence[float] = ()
    paper: Paper | None = None

    @property
    def cuttings(self) -> Sides:
        return self.sides or Sides(self.data.cutting, self.data.cutting)

    @cached_property
    def key(self) -> str:
        methods = {name: fingerprint(method, self.data.task) for name, method in self.methods.items()}
        settings = (self.data.task, self.splits, methods, self.trials, self.seed, self.sides)
        return cache.key(self.data.digest, settings, dict(self.config), self.alphas, versions())


def run_study(
    study: Study, parts: Parts = lambda name, compute: compute(), needed_later: Sequence[str] = ()
) -> tuple[Results, dict[str, Outcome]]:
    """The results, and for each split the arrays of probabilities.npz.

    The modules that are `needed_later` are imported while networks train, when Python is otherwise idle.
    """
    modules = [*needed_later, *(insight.LIBRARIES[kind] for kind in study.projections.values())]
    data, sides, table = study.data, study.cuttings, study_table(study)
    results: Results = {
        "format": FORMAT,
        "study": study.key,
        "title": study.title,
        "config": dict(study.config),
        "versions": versions(),
        "data": _describe(data),
        "problems": [problem._asdict() for problem in (*data.problems, *table.problems)],
        "headline": dict(zip(("split", "method"), study.headline, strict=True)),
        "protocols": {},
        "splits": {},
        "comparisons": {},
        "examples": insight.examples(data, sides.train),
    }
    if study.paper:
        results["paper"] = study.paper
    exported = {}
    total = len(study.splits) * len(study.methods)
    with tqdm(
        total=total, disable=not is_writer(), leave=False, smoothing=0, delay=1, file=sys.stderr
    ) as bar:
        for number, split in enumerate(study.splits):
            trials = plan(table, data.task, split, sides, study.trials, study.seed)
            trials.job.meanwhile.extend(partial(import_module, name) for name in modules)
            leading, outcomes = split.name == study.headline[0], {}
            for i, (name, method) in enumerate(study.methods.items()):
                bar.set_description(f"{split.name}: {name}", refresh=False)
                projection = study.projections.get(name) if leading else None
                outcomes[name] = parts(
                    f"{number}-{i}", partial(_outcome, trials, method, projection, name in study.stacked)
                )
                bar.update()
            _add_split(results, study, split.name, trials, outcomes)
            exported[split.name] = _exported(trials, outcomes, data)
            leader = study.headline[1]
            if leading and study.weigh_sensors and len(study.methods[leader].used(data.task)) > 1:
                results["sensors"] = variations.weigh_sensors(
                    trials, study.methods[leader], outcomes[leader], parts
                )
            if leading and study.alphas:
                results["sweep"] = variations.sweep(
                    trials, leader, study.methods[leader], study.alphas, parts
                )
    return results, exported


def study_table(study: Study) -> Table:
    """The features of every window that any fold and any method needs."""
    folds, sides = [fold for split in study.splits for fold in split.folds], study.cuttings
    pieces = [(span, sides.train) for fold in folds for span in fold.train]
    pieces += [(span, sides.test) for fold in folds for span in fold.test]
    return build_table(study.data, pieces, [method.view for method in study.methods.values()])


def versions() -> dict[str, str]:
    libraries = {name: metadata.version(name) for name in ("jax", "flax", "optax", "numpy", "scikit-learn")}
    return {"fusion_jax": fusion_jax.__version__, **libraries, "device": jax.local_devices()[0].device_kind}


def _outcome(trials: Trials, method: Method, projection: str | None, stacked: bool) -> Outcome:
    states = trials.job.fit(method)
    outcome = trials.probabilities(method, states) | insight.diagnostics(trials, method, states, projection)
    if stacked:
        outcome |= trials.probabilities(method, states, "train")
    if type(method).decline is not Method.decline:
        outcome |= {
            f"{i}/declined": trials.declined(method, state, i) for i, state in enumerate(states) if state
        }
    return outcome


def _add_split(
    results: Results, study: Study, split: str, trials: Trials, outcomes: dict[str, Outcome]
) -> None:
    answers = {name: trials.answers(outcome) for name, outcome in outcomes.items()}
    results["protocols"][split] = trials.protocol
    results["comparisons"][split] = scoring.compare(answers, study.headline[1], study.trials)
    results["splits"][split] = {name: _scores(answers[name], outcomes[name], study.vote) for name in outcomes}
    for name, outcome in outcomes.items():
        for layer, points in under("points/", outcome).items():
            projection: Projection = {
                "kind": study.projections[name],
                "method": name,
                "layer": layer,
                "points": points.astype(float).round(3).tolist(),
                "labels": outcome["labels"].tolist(),
            }
            results.setdefault("projections", []).append(projection)


def _scores(runs: scoring.Runs, outcome: Outcome, vote: bool) -> Scores:
    scores = scoring.score(runs, vote)
    if loss := under("loss/", outcome):
        scores["loss"] = {name: values.tolist() for name, values in loss.items()}
    if "bandwidths" in outcome and (total := outcome["bandwidths"].sum()) > 0:
        shares = (outcome["bandwidths"] / total).tolist()
        scores["bandwidth_share"] = {
            f"{sigma:g}": share for sigma, share in zip(BANDWIDTHS, shares, strict=True)
        }
    if any(runs) and any(name.endswith("/declined") for name in outcome):
        declined = [outcome.get(f"{i}/declined", np.zeros(0)) for i in range(len(runs))]
        scores["answered"] = scoring.answered(runs, declined)
    return scores


def _exported(trials: Trials, outcomes: dict[str, Outcome], data: Dataset) -> Outcome:
    files = np.array([recording.file for recording in data.recordings])
    arrays = {"classes": np.array(data.task.classes)}
    for i, rows in enumerate(trials.tests):
        arrays[f"{i}/label"] = trials.table.origins.label[rows]
        arrays[f"{i}/file"] = files[trials.table.source[rows]]
        arrays[f"{i}/start"] = trials.table.origins.start[rows]
        for (name, outcome), side in itertools.product(outcomes.items(), ("test", "train")):
            if f"{i}/{side}" in outcome:
                arrays[f"{i}/{side}/{name}"] = outcome[f"{i}/{side}"]
        if any(f"{i}/train" in outcome for outcome in outcomes.values()):
            arrays[f"{i}/train-label"] = trials.table.origins.label[trials.job.runs[i].rows]
    return arrays


def _describe(data: Dataset) -> Data:
    layout, channels = data.task.layout, data.recordings[0].channels
    return {
        "name": data.name,
        "simulated": data.simulated,
        "recordings": len(data.recordings),
        "classes": list(data.task.classes),
        "sensors": [
            {"name": name, "rate": rate, "unit": channels[name].unit}
            for name, rate in zip(layout.sensors, layout.rates, strict=True)
        ],
        "window": layout.window,
        "notes": list(data.notes),
    }
