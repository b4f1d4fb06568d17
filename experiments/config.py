"""An experiment's settings: a TOML file, by name or by path, and overrides."""

import math
import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

from fusion_jax.errors import InputError, unknown

CONFIGS = Path(__file__).with_name("configs")


def _field(default: Any, meaning: str, least: float = -math.inf, most: float = math.inf) -> Any:
    return field(default=default, metadata={"meaning": meaning, "least": least, "most": most})


@dataclass(frozen=True)
class Config:
    dataset: str = _field("gearbox", "the data and their split: the name of a built-in config")
    methods: str = _field("", "comma-separated")
    trials: int = _field(10, "trial i has seed `seed + i`", 1, 10_000)
    seed: int = _field(0, "the first trial's seed", 0, 2**31)
    epochs: int = _field(15, "passes over the training windows", 1, 10_000)
    learning_rate: float | None = _field(None, "at the first step; by default each network's own", 0, 1e12)
    momentum: float = _field(0.9, "of SGD; 0 is the MDCN paper's literal form", 0, 1)
    alpha: float = _field(0.5, "the MMD's weight in MDCN's loss", 0, 1e12)
    band: float = _field(1000.0, "Hz; the ECNN paper's methods see the spectrum up to here", 1, 1e9)
    sensors: str = _field("", "comma-separated channels")
    rate: float | None = _field(None, "Hz to resample to; by default, or with 0, the recordings' own", 0, 1e9)
    window: float = _field(0.2, "seconds", 1e-6, 1e6)
    hop: float | None = _field(None, "between windows, in windows; 0 spreads them over the recording", 0, 1e6)
    train_windows: int = _field(40, "per training recording", 1, 100_000)
    test_windows: int = _field(4, "per test recording", 1, 100_000)
    snr: float = _field(math.inf, "dB of added white noise; inf for none", -100)


FIELDS = {each.name: each for each in fields(Config)}


def built_in(paper: str) -> dict[str, Path]:
    return {path.stem: path for path in sorted((CONFIGS / paper).glob("*.toml"))}


def load_config(paper: str, name: str, overrides: Mapping[str, Any]) -> Config:
    """A file of one's own need only hold what differs from the built-in config that its `dataset` names."""
    known = built_in(paper)
    if name not in known and not Path(name).is_file():
        raise unknown("config", name, known)
    given = {**({"dataset": name} if name in known else _read(Path(name))), **overrides}
    dataset = str(given.get("dataset", Config.dataset))
    if dataset not in known:
        raise unknown("dataset", dataset, known)
    return Config(**{key: _checked(key, value) for key, value in {**_read(known[dataset]), **given}.items()})


def _read(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(path.read_text("utf-8-sig"))
    except ValueError as error:
        raise InputError(
            f"{path}: a config is a TOML file, with lines such as trials = 3 ({error})"
        ) from None


def _checked(name: str, value: Any) -> Any:
    if name not in FIELDS:
        raise unknown("config field", name, FIELDS)
    default, limits = FIELDS[name].default, FIELDS[name].metadata
    kind: type = float if default is None else type(default)
    if kind is str:
        items = value if isinstance(value, list | tuple) else str(value).split(",")
        return ",".join(text for item in items if (text := str(item).strip()))
    try:
        number = kind(str(value))
    except ValueError:
        number = math.nan
    if not limits["least"] <= number <= limits["most"]:
        what = "a whole number" if kind is int else "a number"
        raise InputError(
            f"{name} must be {what} from {limits['least']:g} to {limits['most']:g}, not {value!r}"
        )
    return None if default is None and not number else number
