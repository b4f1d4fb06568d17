"""Made-up results in every shape that the report must draw."""

import numpy as np

CLASSES = ["normal", "gear pitting", "broken tooth", "broken tooth, pinion wear", "pitting, wear", "wear"]
SENSORS = ["acceleration", "velocity"]
METHODS = ["cnn:acceleration", "cnn:velocity", "mcn:acceleration", "mcn:velocity", "mcn-f", "mdcn"]
AWKWARD = ["<b>", "=1+1", "a_b%", "$x$", "_hidden", "[1] \\input{x} & #~^", "齿轮断齿", "line\nbreak\x1b[31m"]


def estimate(mean, half=0.01):
    return {"mean": mean, "low": mean - half, "high": min(mean + half, 1.0)}


def scores(rng, level, classes, runs, coupled):
    errors = rng.dirichlet(np.full(classes, 0.2), classes)
    counts = np.array([rng.multinomial(600, p) for p in level * np.eye(classes) + (1 - level) * errors])
    mean = float(np.trace(counts) / counts.sum())
    accuracy = np.clip(rng.normal(mean, (1 - mean) / 6, runs), 0, 1).tolist()
    entropy = 1.7 * np.exp(-np.arange(15) * level / 3) + (1 - level)
    mmd = coupled * (0.1 + 0.4 * np.exp(-np.arange(15) / 4))
    bins, kept = np.linspace(0.35, 0.98, 7), np.linspace(0.05, 1, 20)
    return {
        "accuracy": accuracy,
        "recording_accuracy": np.sqrt(accuracy).tolist(),
        "macro_f1": accuracy,
        "windows": estimate(mean, (1 - mean) / 4),
        "recordings": estimate(mean**0.5, (1 - mean) / 4),
        "f1": (2 * np.diag(counts) / (counts.sum(0) + counts.sum(1))).tolist(),
        "confusion": counts.tolist(),
        "calibration": {
            "confidence": bins.tolist(),
            "accuracy": (bins * level).tolist(),
            "share": [1 / 7] * 7,
        },
        "coverage": {"coverage": kept.tolist(), "accuracy": (1 - (1 - mean) * kept**3).tolist()},
        "answered": {"share": 0.9, "accuracy": mean**0.25},
        "loss": {
            "total": (entropy + mmd / 2).tolist(),
            "cross_entropy": entropy.tolist(),
            "mmd": mmd.tolist(),
        },
    } | ({"bandwidth_share": {"1": 0.1, "2": 0.15, "4": 0.4, "8": 0.25, "16": 0.1}} if coupled else {})


def bare(
    classes=CLASSES, sensors=SENSORS, methods=METHODS, splits=("paper",), folds=1, trials=10, samples=1024
):
    """Results with none of the optional top-level keys. The last method and first split are the headline."""
    rng = np.random.default_rng(0)
    levels = np.linspace(0.99, 0.8, len(methods))[::-1]
    scored = {
        split: {
            method: scores(rng, level * 0.8**step, len(classes), folds * trials, method == methods[-1])
            for method, level in zip(methods, levels, strict=True)
        }
        for step, split in enumerate(splits)
    }

    def difference(by_method, baseline):
        return estimate(
            by_method[methods[-1]]["windows"]["mean"] - by_method[baseline]["windows"]["mean"], 0.04
        )

    def window(label):
        tone = np.sin(2 * np.pi * (300 + 60 * label) * np.arange(samples) / 5120)
        return (tone + rng.normal(size=samples)).round(4).tolist()

    parts = [{"name": f"fold {i + 1}", "train": 18, "test": 9, "untrained": []} for i in range(folds)]
    return {
        "format": 1,
        "title": "A made-up study",
        "config": {"trials": trials, "methods": list(methods), "training": {"epochs": 15, "alpha": 0.5}},
        "versions": {"fusion_jax": "0.1.0"},
        "data": {
            "name": "gearbox",
            "simulated": True,
            "recordings": 36,
            "classes": list(classes),
            "sensors": [{"name": name, "rate": 5120.0, "unit": "m/s²"} for name in sensors],
            "window": samples / 5120,
            "notes": [],
        },
        "problems": [],
        "headline": {"split": splits[0], "method": methods[-1]},
        "protocols": {
            split: {"description": f"an unseen {split}", "trials": trials, "folds": parts, "notes": []}
            for split in splits
        },
        "splits": scored,
        "comparisons": {
            split: [
                {"method": methods[-1], "baseline": m, "difference": difference(it, m)} for m in methods[:-1]
            ]
            for split, it in scored.items()
        },
        "examples": {label: {name: window(i) for name in sensors} for i, label in enumerate(classes)},
    }


def full(**shape):
    """Results with every optional key."""
    results, rng = bare(**shape), np.random.default_rng(1)
    classes, method = len(results["data"]["classes"]), results["headline"]["method"]
    labels = np.repeat(np.arange(classes), 20)
    points = rng.normal(0, 20, (classes, 2))[labels] + rng.normal(0, 2, (len(labels), 2))
    view = {
        "kind": "t-SNE",
        "method": method,
        "layer": "dense",
        "points": points.tolist(),
        "labels": labels.tolist(),
    }
    quoted = {
        name: {"name": name.upper(), "mean": 0.9123, "std": 0.0045, "f1": [0.8765] * classes}
        for name in list(results["splits"][results["headline"]["split"]])[-6:]
    }
    return results | {
        "problems": [{"kind": "clipped", "files": ["a.csv", "b.csv"], "message": "velocity is clipped"}],
        "sensors": {
            sensor["name"]: {
                "alone": estimate(0.9 - 0.03 * i),
                "fusion_gain": estimate(0.09 + 0.03 * i),
                "adds": estimate(0.05 / (1 + 3 * i), 0.02),
            }
            for i, sensor in enumerate(results["data"]["sensors"])
        },
        "paper": {
            "source": "a paper, Table 3",
            "note": "They come from other data.",
            "metric": "accuracy",
            "methods": quoted,
        },
        "projections": [view],
        "sweep": {
            "name": "alpha",
            "method": method,
            "values": [0, 0.1, 0.5, 1, 10],
            "accuracy": [*rng.uniform(0.95, 0.99, (4, 3)).tolist(), [None] * 3],
        },
    }


def awkward():
    """Names that a page, a figure, a spreadsheet, LaTeX or a terminal might take for commands."""
    sensors = ["../<i>$a$", "振动"]
    methods = [f"cnn:{sensors[0]}", "_=mine"]
    results = full(
        classes=AWKWARD, sensors=sensors, methods=methods, splits=["a/b", "A b"], trials=2, samples=64
    )
    return results | {"title": "<script>alert(1)</script>"}


def crowded(sensors=16):
    """Thirty classes and many sensors, with long names in English and Chinese."""
    names = [
        "OUTER RACE OF THE DRIVE-END BEARING, WORN TO A DEPTH OF {} MM",
        "行星齿轮箱太阳轮断齿故障第{}级",
    ]
    places = ["accelerometer on the housing, next to output shaft {}", "电机驱动端振动{}"]
    channels = [places[i % 2].format(i) for i in range(sensors)]
    classes, methods = [names[i % 2].format(i) for i in range(30)], [f"cnn:{channels[0]}", "auto"]
    return full(classes=classes, sensors=channels, methods=methods, folds=3, trials=2, samples=32)


def diverge(results, split, method):
    runs = len(results["splits"][split][method]["accuracy"])
    results["splits"][split][method] = {
        k: [None] * runs for k in ("accuracy", "recording_accuracy", "macro_f1")
    }
