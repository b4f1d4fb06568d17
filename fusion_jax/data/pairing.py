"""Telling from their names which files are the sensors of one recording."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from fusion_jax.data import formats
from fusion_jax.data.manifest import Entry, Part

_SENSOR = re.compile(
    r"(?<![^\W_])(?:acc(?:el(?:eration|erometer)?)?|vib(?:ration)?|mic(?:rophone)?|sound|audio|acoustic"
    r"|current|voltage|torque|tacho?(?:meter)?)(?![^\W_])",
    re.IGNORECASE,
)


def paired(files: Sequence[Path], folder: Path = Path()) -> list[Entry]:
    """An entry for each recording among `files`, which are named relative to `folder`.

    Files are joined if their paths differ only in a word for a sensor, as run1_vib.csv and run1_mic.wav
    do, or only in that one is audio. A recording is called after its first file.
    """
    runs: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        runs[_SENSOR.sub("/", file.with_suffix("").as_posix()).casefold()].append(file)
    entries = {}
    for run in runs.values():
        sensors = _sensors(run)
        kinds = {(sensor, _is_audio(file)) for file, sensor in zip(run, sensors, strict=True)}
        if len(kinds) == len(run):
            parts = (Part(folder / file, sensor=sensor) for file, sensor in zip(run, sensors, strict=True))
            entries[run[0]] = Entry(run[0].as_posix(), tuple(parts))
        else:
            entries |= {file: Entry(file.as_posix(), (Part(folder / file),)) for file in run}
    return [entries[file] for file in files if file in entries]


def _sensors(run: list[Path]) -> list[str]:
    """For each file, the words for a sensor that the others do not all share."""
    words = [dict.fromkeys(_SENSOR.findall(file.as_posix().lower())) for file in run]
    common = set(words[0]).intersection(*words)
    return ["_".join(word for word in own if word not in common) for own in words]


def _is_audio(file: Path) -> bool:
    return formats.MODULES.get(file.suffix.lower()) == "audio"
