"""The file formats. Each module has `read(path) -> Contents` and is imported when first needed."""

import importlib
from pathlib import Path

from fusion_jax.data.formats.contents import Contents
from fusion_jax.errors import InputError

MODULES = {
    ".csv": "text",
    ".tsv": "text",
    ".txt": "text",
    ".lvm": "text",
    ".mat": "matlab",
    ".npy": "arrays",
    ".npz": "arrays",
    ".wav": "audio",
    ".flac": "audio",
    ".tdms": "tdms",
    ".uff": "uff",
    ".unv": "uff",
    ".parquet": "parquet",
}


def read(path: Path) -> Contents:
    """What the file holds, by the reader that its extension names."""
    module = MODULES.get(path.suffix.lower())
    if module is None:
        raise InputError(f"not a known kind of recording. Save it as one of: {', '.join(MODULES)}")
    return importlib.import_module(f"{__name__}.{module}").read(path)
