"""The papers' figures, in percent, to be shown beside ours."""

from collections.abc import Mapping, Sequence

from experiments.config import load_config
from fusion_jax.data.simulator import CLASSES
from fusion_jax.evaluation.results import Paper, Published

# Our name ({0} and {1} are the built-in config's sensors): the paper's name, mean and standard deviation.
Rows = Mapping[str, tuple[str, float, float]]
MDCN: Rows = {
    "cnn:{0}": ("CNN-V", 92.69, 1.152),
    "cnn:{1}": ("CNN-S", 80.86, 0.997),
    "mcn:{0}": ("MCN-V", 94.67, 0.841),
    "mcn:{1}": ("MCN-S", 82.22, 0.962),
    "mcn-f": ("MCN-F", 98.39, 0.509),
    "mdcn": ("MDCN", 99.50, 0.324),
}
MDCN_F1 = {
    "CNN-S": (81.41, 79.49, 76.97, 82.23, 95.75, 68.46),
    "MCN-S": (80.95, 76.78, 78.45, 85.77, 95.70, 73.92),
    "CNN-V": (96.95, 94.90, 93.63, 95.67, 88.29, 86.86),
    "MCN-V": (98.04, 98.35, 95.31, 93.29, 90.90, 91.99),
    "MCN-F": (99.34, 98.12, 97.57, 98.47, 98.99, 97.85),
    "MDCN": (99.66, 99.42, 99.25, 99.58, 99.58, 99.51),
}
CWRU: Rows = {
    "svm": ("SVM", 77.25, 8.02),
    "rf": ("RF", 69.20, 6.76),
    "adaboost": ("AdaBoost", 68.23, 7.40),
    "dcnn": ("DCNN", 86.50, 8.47),
    "ecnn": ("ECNN", 96.78, 2.93),
}
PADERBORN: Rows = {
    "svm": ("SVM", 85.75, 3.13),
    "rf": ("RF", 70.50, 7.07),
    "adaboost": ("AdaBoost", 87.50, 3.10),
    "branch:{0}": ("CNN_U", 86.42, 2.75),
    "branch:{1}": ("CNN_V", 67.25, 6.57),
    "fcnn": ("FCNN", 92.50, 3.05),
    "mcf-cnn": ("MCF-CNN", 97.75, 1.92),
    "ecnn": ("ECNN", 98.17, 1.74),
}


def published(paper: str, dataset: str, sensors: Sequence[str], classes: Sequence[str]) -> Paper:
    metric, theirs = "accuracy", {"cwru": 10, "paderborn": 3}.get(dataset)
    if paper == "mdcn":
        rows, source = MDCN, "the MDCN paper, Tables 3 and 4"
        note = "From other data: the authors' own gearbox, with acceleration (V) and velocity (S)."
    elif dataset == "paderborn":
        rows, source, metric = PADERBORN, "the ECNN paper, Tables 7 and 8", "recording_accuracy"
        note = f"On Paderborn's {theirs} classes, by recording; ours are on {len(classes)}."
    else:
        rows, source = CWRU, "the ECNN paper, Table 2"
        note = (
            f"On {theirs} CWRU classes; ours are on {len(classes)}." if theirs else "From other data: CWRU."
        )
    usual = load_config(paper, dataset, {}).sensors.split(",")
    if set(sensors) != set(usual):
        note += f" Ours use {', '.join(sensors)} in place of {' and '.join(usual)}."
    methods: dict[str, Published] = {}
    for ours, (name, mean, std) in rows.items():
        row = methods[ours.format(*usual)] = {"name": name, "mean": mean / 100, "std": std / 100}
        if paper == "mdcn" and set(classes) == set(CLASSES):
            row["f1"] = [MDCN_F1[name][CLASSES.index(label)] / 100 for label in classes]
    return {"source": source, "note": note, "metric": metric, "methods": methods}
