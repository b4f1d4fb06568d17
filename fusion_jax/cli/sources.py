"""What DATA names: files on disk, or a public data set."""

import os
from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from fusion_jax.data.loading import load_recordings
from fusion_jax.data.public import DATASETS, load_public
from fusion_jax.data.recording import Recording


def is_public(source: str, args: Namespace) -> bool:
    """A file or folder of the same name comes first, unless --data is given."""
    return args.data is not None or (source in DATASETS and not os.path.lexists(source))


def load(source: str, args: Namespace, *, labelled: bool = True) -> list[Recording]:
    if is_public(source, args):
        return [replace(r, rpm=r.rpm or args.rpm) for r in load_public(source, args.data)]
    return load_recordings(source, rate=args.rate, rpm=args.rpm, labelled=labelled)


def title(source: str, args: Namespace) -> str:
    """The data's name, without the folders above it."""
    if is_public(source, args):
        return DATASETS[source]
    path = Path(source).resolve()
    return path.parent.name if path.name.lower() == "recordings.csv" else path.name
