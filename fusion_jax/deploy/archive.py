"""The model file: an uncompressed ZIP archive of model.json and NumPy arrays. See docs/model-file.md."""

import dataclasses
import io
import json
import math
import zipfile
from pathlib import Path

import msgspec
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from fusion_jax.data.formats.contents import MAX_CHANNELS
from fusion_jax.deploy.card import Card
from fusion_jax.errors import InputError
from fusion_jax.files import atomic
from fusion_jax.methods.auto.evidence import rehearse
from fusion_jax.methods.auto.method import Auto
from fusion_jax.methods.base import State
from fusion_jax.methods.batches import answer_shape
from fusion_jax.methods.registry import METHODS, base_name

FORMAT = 1
HEADER = "model.json"
MAX_BYTES = 4 << 30
MAX_WINDOW = 2**26  # samples, over all sensors


def write_model(path: Path, card: Card, state: State) -> None:
    """The same model always gives the same bytes."""
    arrays = {name: np.asarray(x) for name, x in flatten_dict(state, sep="/").items()}
    shapes = {name: x.shape for name, x in arrays.items()}
    header = {"format": FORMAT, **dataclasses.asdict(card), "arrays": shapes}
    with atomic(path) as scratch, zipfile.ZipFile(scratch, "w") as archive:
        archive.writestr(zipfile.ZipInfo(HEADER), json.dumps(header, indent=1, allow_nan=False))
        for name, x in arrays.items():
            with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                np.save(member, x, allow_pickle=False)


def read_model(path: Path) -> tuple[Card, State]:
    if not path.is_file():
        raise InputError(f"{path}: no such model file. Make one with `fusion-jax train`")
    if path.stat().st_size > MAX_BYTES:
        raise InputError(f"{path}: larger than {MAX_BYTES >> 30} GiB, the limit for a model file")
    with path.open("rb") as file:
        try:
            card, state = _unpack(zipfile.ZipFile(file), path.stat().st_size)
            _check(card, state)
        except _Unsupported as error:
            raise InputError(f"{path}: {error}") from None
        except Exception as error:  # a damaged file makes zipfile, NumPy and JAX raise errors of any class
            cause = " ".join(str(error).split())[:120] or type(error).__name__
            raise InputError(
                f"{path}: damaged, cut short or not a model file ({cause}). Copy it again, or train again"
            ) from error
    return card, state


class _Unsupported(Exception):
    """The file is sound, but this program cannot use it."""


def _unpack(archive: zipfile.ZipFile, size: int) -> tuple[Card, State]:
    """Reading a member whole checks its CRC."""
    if sum(member.file_size for member in archive.infolist()) > size:
        raise ValueError("it claims to hold more than its own size")
    if any(member.compress_type != zipfile.ZIP_STORED for member in archive.infolist()):
        raise ValueError("it is compressed")  # zipfile unpacks a member before it cuts it to its stated size
    header = json.loads(archive.read(HEADER))
    if header["format"] > FORMAT:
        raise _Unsupported(f"model format {header['format']} needs a newer fusion_jax; upgrade it")
    card = msgspec.convert(header, Card)
    shapes = msgspec.convert(header["arrays"], dict[str, list[int]])
    arrays = {name: _array(archive.read(f"{name}.npy"), shape) for name, shape in shapes.items()}
    return card, unflatten_dict(arrays, sep="/")


def _array(content: bytes, shape: list[int]) -> np.ndarray:
    x = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    # One empty axis would let the others be of any length, and a loop over them endless.
    if list(x.shape) != shape or math.prod(max(n, 1) for n in shape) > len(content):
        raise ValueError("its arrays are not those that it lists")
    if x.dtype.kind not in "biuf" or np.isnan(x).any():
        raise ValueError("its weights are not all numbers")
    return x


def _check(card: Card, state: State) -> None:
    """Trace the model from windows to probabilities, which takes no compilation."""
    task, base = card.task, base_name(card.name)
    if base not in METHODS:
        raise _Unsupported(
            f"its method {base[:40]!r} is not built in. Upgrade fusion_jax or, for a network of your own, "
            "call add_network before load_model"
        )
    if len(task.layout.sensors) > MAX_CHANNELS or sum(task.layout.lengths) > MAX_WINDOW:
        raise ValueError("too many sensors, or too long a window")
    if answer_shape(card.method, state, task) != (len(task.classes),):
        raise ValueError("its weights do not fit its classes")
    if isinstance(card.method, Auto):
        rehearse(card.method, state, task)
