"""NumPy's .npy and .npz files. Nothing is unpickled."""

import zipfile
from functools import partial
from pathlib import Path

from numpy.lib import format as npy

from fusion_jax.data.formats import packed, variables
from fusion_jax.data.formats.contents import Contents


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        is_single = file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX
    if is_single:
        return variables.contents({"": _variable(lambda: path.open("rb"))}, path.stem)
    with zipfile.ZipFile(path) as archive:
        members = [name for name in archive.namelist() if name.endswith(".npy")]
        variables.check_count(len(members))
        tree = {name[:-4]: _variable(partial(archive.open, name)) for name in members}
        return variables.contents(tree, path.stem)


def _variable(opener: packed.Opener) -> variables.Array | dict[str, variables.Array] | None:
    with opener() as file:
        header = npy.read_array_header_1_0 if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0
        shape, fortran, dtype = header(file)
        array = partial(packed.array, opener, file.tell(), shape[::-1] if fortran else shape, dtype)
    if dtype.hasobject or not dtype.names:
        return array() if dtype.kind in "fiu" else None
    return {name: array(name) for name in dtype.names if dtype[name].kind in "fiu"}
