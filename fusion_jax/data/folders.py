"""The recordings in a folder without a manifest, labelled by their sub-folders."""

import dataclasses
import itertools
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

from fusion_jax.data import formats, manifest
from fusion_jax.data.manifest import Entry
from fusion_jax.data.pairing import paired
from fusion_jax.data.reading import is_web_page
from fusion_jax.errors import InputError

_NOT_DATA = re.compile(r"[.~].*|__MACOSX|__pycache__|(?:readme|licen[cs]e|notes?)\.txt", re.IGNORECASE)


def read_folder(folder: Path, *, labelled: bool) -> list[Entry]:
    """The folder's recordings, in the same order on every system."""
    files = [file.relative_to(folder) for file in _recordings_under(folder, set())]
    if not files:
        raise InputError(f"{folder}: holds no recordings. Known kinds: {', '.join(formats.MODULES)}")
    if garbled := [file for file in files if re.search("[\ud800-\udfff]", str(file))]:
        name = os.fsencode(folder / garbled[0]).decode(errors="backslashreplace")
        raise InputError(f"{name}: this name is not text in the system's encoding. Rename it")
    loose = [file for file in files if len(file.parts) == 1]
    if labelled and len(loose) == len(files):
        raise InputError(
            f"{folder}: its recordings have no labels. Put them in one sub-folder per class, "
            f"or add a {manifest.NAME} with the columns file and label"
        )
    if labelled and loose:
        raise InputError(f"{folder / loose[0]}: has no label. Move it into its class's sub-folder, or away")
    if loose:
        return paired(files, folder)
    return [
        dataclasses.replace(entry, label=composed(name))
        for name, own in itertools.groupby(files, lambda file: file.parts[0])
        for entry in paired(list(own), folder)
    ]


def _recordings_under(folder: Path, seen: set[Path]) -> Iterator[Path]:
    if folder.resolve() in seen:  # a link back to a folder above
        return
    seen = seen | {folder.resolve()}
    for path in sorted(folder.iterdir(), key=_natural_order):
        if _NOT_DATA.fullmatch(path.name):
            continue
        if path.is_dir():
            yield from _recordings_under(path, seen)
        elif path.suffix.lower() in formats.MODULES and not _is_note(path):
            yield path


def _natural_order(path: Path) -> tuple[str, str]:
    """Sorts run2 before run10, the same on every system."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), composed(path.name).lower()), path.name


def composed(name: str) -> str:
    """macOS stores an accent apart from its letter, where other systems and keyboards join them."""
    return unicodedata.normalize("NFC", name)


def _is_note(path: Path) -> bool:
    """Whether this is prose or a list of files. A broken recording is not: reading it will say why."""
    if formats.MODULES[path.suffix.lower()] != "text":
        return False
    from fusion_jax.data.formats import text

    try:
        with path.open("rb") as file:
            if is_web_page(file.read(256)):
                return False
        return manifest.is_manifest(path) or (path.suffix.lower() == ".txt" and text.holds_prose(path))
    except (InputError, OSError):
        return False
