"""MATLAB files: version 4 through SciPy, 5 to 7 through `mat5`, and 7.3 through h5py."""

from pathlib import Path
from typing import Any

import numpy as np

from fusion_jax.data.formats import mat5, variables
from fusion_jax.data.formats.contents import Contents, check_whole

_HDF5 = b"\x89HDF"


def read(path: Path) -> Contents:
    with path.open("rb") as file:
        head = file.read(516)
        if _HDF5 in (head[:4], head[512:]):
            import h5py

            with h5py.File(path, "r", locking=False) as root:
                return variables.contents(_hdf5_tree(root, set()), path.stem)
        if 0 not in head[:4]:  # version 4 starts with a small number, and later ones with text
            return variables.contents(mat5.tree(file), path.stem)
        import scipy.io

        check_whole(path.stat().st_size)
        dense = {k: variables.sliced(v) for k, v in scipy.io.loadmat(file).items() if type(v) is np.ndarray}
        return variables.contents(dense, path.stem)


def _hdf5_tree(node: Any, seen: set[Any]) -> Any:
    """A node as dicts, lists and strings, with the numeric arrays left on disk."""
    import h5py

    kind = node.attrs.get("MATLAB_class", b"")
    kind = kind.decode() if isinstance(kind, bytes) else kind
    if node.id in seen or {"MATLAB_empty", "MATLAB_sparse", "MATLAB_object_decode"} & set(node.attrs):
        return None
    seen.add(node.id)
    variables.check_count(len(seen))
    if isinstance(node, h5py.Group):
        own = [
            name for name in node if name[0] != "#" and type(node.get(name, getlink=True)) is h5py.HardLink
        ]
        fields = {name: _hdf5_tree(node[name], seen) for name in own}
        # A struct array is stored field by field, as references without a class.
        if own and all(isinstance(fields[n], list) and "MATLAB_class" not in node[n].attrs for n in own):
            return [dict(zip(own, item, strict=True)) for item in zip(*fields.values(), strict=True)]
        return fields
    if node.external or node.is_virtual or kind == "logical":
        return None
    if h5py.check_ref_dtype(node.dtype) or kind == "char":
        check_whole(8 * node.size)
        if kind == "char":
            return node[...].T.astype("<u2").tobytes().decode("utf-16-le", "replace")
        return [_hdf5_tree(node.file[reference], seen) for reference in node[...].ravel()]
    return variables.sliced(node)
