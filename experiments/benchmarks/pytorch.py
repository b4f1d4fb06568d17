"""The rival: both papers' networks and the MMD, as a PyTorch user would write them.

    python -m experiments.benchmarks.pytorch FILE [--mode MODE] [--device cuda]

FILE holds ready-made features and each trial's rows, so the rival pays for no reading and no report.
"""

import argparse
import json
import multiprocessing
import os
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

MODES = {
    "eager": "all cores on one trial at a time",
    "compiled": "the same under torch.compile",
    "processes": "one process per core",
    "bfloat16": "one process per core, with autocast to bfloat16",
}


def mmd2(x: Tensor, y: Tensor, bandwidths: tuple[float, ...] = (1, 2, 4, 8, 16)) -> Tensor:
    both, n = torch.cat([x, y]), len(x)
    distances = torch.cdist(both, both).square()
    kernel = torch.stack([torch.exp(-distances / (2 * sigma**2)) for sigma in bandwidths]).sum(0)
    return kernel[:n, :n].mean() + kernel[n:, n:].mean() - 2 * kernel[:n, n:].mean()


class MultiScale(nn.Module):
    def __init__(self, channels: int, stride: int) -> None:
        super().__init__()
        sizes = ((1, 16), (3, 32), (5, 16))
        self.branches = nn.ModuleList(nn.Conv1d(channels, n, k, stride, k // 2) for k, n in sizes)

    def forward(self, x: Tensor) -> Tensor:
        return functional.leaky_relu(torch.cat([branch(x) for branch in self.branches], 1), 0.2)


class Mdcn(nn.Module):
    def __init__(self, classes: int) -> None:
        super().__init__()
        self.subnets = nn.ModuleList(self.subnet() for _ in range(2))
        self.head = nn.Sequential(
            nn.Linear(1024, 512), nn.LeakyReLU(0.2), nn.Dropout(), nn.Linear(512, classes)
        )

    @staticmethod
    def subnet() -> nn.Module:
        wide = nn.Conv1d(1, 32, 32, 8, 12), nn.LeakyReLU(0.2), nn.MaxPool1d(2)
        return nn.Sequential(*wide, MultiScale(32, 1), MultiScale(64, 2), nn.MaxPool1d(2), nn.Flatten())

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        a, b = (subnet(x[:, i : i + 1]) for i, subnet in enumerate(self.subnets))
        return self.head(torch.cat([a, b], 1)), 0.5 * mmd2(a, b)


class Fusion(nn.Module):
    def __init__(self, classes: int, shape: tuple[int, ...], layers: list[list[int]], hidden: int) -> None:
        super().__init__()
        sensors, bins = shape
        self.channels = nn.ModuleList(self.channel(layers) for _ in range(sensors))
        size = self.channels[0](torch.zeros(1, 1, bins)).shape[1]
        self.weights = nn.Parameter(torch.full((sensors, size), 1 / sensors))
        self.head = nn.Sequential(
            nn.Linear(size, hidden), nn.ReLU(), nn.Dropout(), nn.Linear(hidden, classes)
        )

    @staticmethod
    def channel(layers: list[list[int]]) -> nn.Module:
        parts: list[nn.Module] = []
        for inputs, (size, features, stride) in zip(
            [1, *(layer[1] for layer in layers)], layers, strict=False
        ):
            parts += [
                nn.Conv1d(inputs, features, size, stride, size // 2),
                nn.ReLU(),
                nn.MaxPool1d(2, ceil_mode=True),
            ]
        return nn.Sequential(*parts, nn.Flatten())

    def forward(self, x: Tensor) -> tuple[Tensor, float]:
        features = [channel(x[:, i : i + 1]) for i, channel in enumerate(self.channels)]
        fused = features[0] if len(features) == 1 else (torch.stack(features, 1) * self.weights).sum(1)
        return self.head(fused), 0.0


def fit(net: nn.Module, x: Tensor, y: Tensor, plan: dict, mode: str) -> Callable[[Tensor], Tensor]:
    """Train, and return the function from inputs to probabilities."""
    for layer in net.modules():
        if isinstance(layer, nn.Conv1d | nn.Linear):
            nn.init.kaiming_normal_(layer.weight, nonlinearity="linear")
            nn.init.zeros_(layer.get_parameter("bias"))
    net.to(x.device)
    make = torch.optim.NAdam if plan["nadam"] else partial(torch.optim.SGD, momentum=plan["momentum"])
    optimiser = make(net.parameters(), lr=plan["learning_rate"])
    steps = len(x) // plan["batch"]
    schedule = torch.optim.lr_scheduler.ExponentialLR(optimiser, plan["decay"] ** (1 / steps))
    forward = torch.compile(net) if mode == "compiled" else net
    for _ in range(plan["epochs"]):
        for rows in torch.randperm(len(x), device=x.device).split(plan["batch"])[:steps]:
            with torch.autocast(x.device.type, torch.bfloat16, enabled=mode == "bfloat16"):
                logits, penalty = forward(x[rows])
            optimiser.zero_grad()
            (functional.cross_entropy(logits.float(), y[rows]) + penalty).backward()
            optimiser.step()
            schedule.step()
    net.eval()
    return torch.no_grad()(lambda inputs: net(inputs)[0].softmax(1))


def trial(path: str, device: str, mode: str, seed: int) -> float:
    """One trial's test accuracy."""
    torch.manual_seed(seed)
    with np.load(path) as file:
        x, y = torch.tensor(file["x"], device=device), torch.tensor(file["y"], device=device).long()
        train, test, plan = file["train"][seed], file["test"][seed], json.loads(str(file["plan"]))
    classes, run = int(y.max()) + 1, partial(fit, y=y[train], plan=plan, mode=mode)
    if "layers" not in plan:
        return float((run(Mdcn(classes), x[train])(x[test]).argmax(1) == y[test]).float().mean())

    from sklearn.svm import SVC

    low, high = x[train].amin(0), x[train].amax(0)
    x = (x - low) / (high - low)
    parts = [
        run(Fusion(classes, own.shape[1:], plan["layers"], plan["hidden"]), own[train])(own)
        for own in (x[:, :1], x[:, 1:], x)
    ]
    joined, labels = torch.cat(parts, 1).cpu().numpy(), y.cpu().numpy()
    return SVC().fit(joined[train], labels[train]).score(joined[test], labels[test])


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("file")
    parser.add_argument("--mode", default="eager", choices=MODES, help=str(MODES))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--trials", type=int, default=10)
    options = parser.parse_args()
    one = partial(trial, options.file, options.device, options.mode)
    if options.mode in ("processes", "bfloat16"):
        count = min(len(os.sched_getaffinity(0)), options.trials)
        with multiprocessing.get_context("spawn").Pool(count, torch.set_num_threads, [1]) as pool:
            print(json.dumps({"accuracy": pool.map(one, range(options.trials), chunksize=1)}))
        return
    clock, accuracy = [time.perf_counter()], []
    for seed in range(options.trials):
        accuracy.append(one(seed))
        clock.append(time.perf_counter())
    print(json.dumps({"accuracy": accuracy, "seconds": np.diff(clock).tolist()}))


if __name__ == "__main__":
    main()
