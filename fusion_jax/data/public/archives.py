"""Finding a data set's files in folders and archives. Members are unpacked one at a time and not kept."""

import contextlib
import gzip
import lzma
import os
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path, PureWindowsPath
from typing import IO, NamedTuple

from fusion_jax.errors import InputError

MAX_MEMBER = 1 << 30  # bytes; the largest real one is a Paderborn archive of 0.2 GB
MAX_DEPTH = 3  # archives within archives

_TAR = (".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
_DAMAGE = (
    tarfile.TarError,
    gzip.BadGzipFile,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    RuntimeError,
)

Members = Iterator[tuple[str, Iterable[bytes]]]


class Found(NamedTuple):
    """A file that can be read at `path` until the next one is found, and where the user would look for it."""

    path: Path
    origin: str


def is_archive(name: str) -> bool:
    return name.lower().endswith((".zip", ".rar", *_TAR))


def find(sources: Iterable[Path], wanted: Callable[[str], bool]) -> Iterator[Found]:
    """The files in or under `sources` whose names are `wanted`: loose ones first, then those in archives.

    An archive is opened only if its own name is wanted.
    """
    files = [file for source in sources for file in walk(source)]
    for file in sorted(files, key=lambda file: is_archive(file.name)):
        if not file.name.startswith(".") and wanted(file.name):
            yield from _opened(Found(file, str(file)), wanted, MAX_DEPTH)


def check_rar(path: Path) -> None:
    """Read every member, which checks it against the CRC that the archive stores."""
    sizes = [sum(map(len, chunks)) for _, chunks in _rar_members(path)]
    if not sum(sizes):
        raise InputError("an empty archive")


def walk(source: Path) -> list[Path]:
    """The file itself, or those under a folder, in a stable order."""
    if not source.is_dir():
        return [source]
    files, seen = [], set()
    for folder, subfolders, names in os.walk(source, followlinks=True):
        if Path(folder).resolve() in seen:
            subfolders.clear()
            continue
        seen.add(Path(folder).resolve())
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files += [Path(folder, name) for name in sorted(names)]
    return files


def _opened(found: Found, wanted: Callable[[str], bool], depth: int) -> Iterator[Found]:
    """The file itself, or an archive's wanted members."""
    if not is_archive(found.path.name):
        yield found
        return
    with tempfile.TemporaryDirectory() as folder:
        for member in _unpacked(found, wanted, Path(folder)) if depth else ():
            yield from _opened(member, wanted, depth - 1)
            member.path.unlink()


def _unpacked(archive: Found, wanted: Callable[[str], bool], folder: Path) -> Iterator[Found]:
    name = archive.path.name.lower()
    members = _zip_members if name.endswith(".zip") else _tar_members if name.endswith(_TAR) else _rar_members
    try:
        for member, chunks in members(archive.path):
            inner = PureWindowsPath(member)  # knows both separators, and drives
            if inner.anchor or ".." in inner.parts:
                raise InputError(f"its member {member!r} points outside the folder")
            if inner.name.startswith(".") or not wanted(inner.name):
                continue
            with (folder / inner.name).open("wb") as file:
                for chunk in chunks:
                    if file.tell() + file.write(chunk) > MAX_MEMBER:
                        raise InputError(f"its member {member!r} is over {MAX_MEMBER:,} bytes")
            yield Found(folder / inner.name, f"{archive.origin}/{inner.as_posix()}")
    except (InputError, *_DAMAGE) as error:
        cause = str(error).partition("\n")[0].rstrip(":")
        raise InputError(f"{archive.origin}: bad archive ({cause}). Fetch it again, or unpack it") from error


def _chunks(open_member: Callable[[], IO[bytes] | None]) -> Iterator[bytes]:
    if member := open_member():
        with member:
            yield from iter(partial(member.read, 1 << 20), b"")


def _zip_members(path: Path) -> Members:
    with zipfile.ZipFile(path) as archive:
        for member in archive.infolist():
            if not member.is_dir():
                yield member.filename, _chunks(partial(archive.open, member))


def _tar_members(path: Path) -> Members:
    with tarfile.open(path) as archive:
        for member in archive:
            if member.isfile():
                yield member.name, _chunks(partial(archive.extractfile, member))


def _rar_members(path: Path) -> Members:
    """libarchive unpacks RAR but misses a wrong CRC in version 4, so rarfile reads the headers."""
    import rarfile

    try:
        import libarchive
    except (OSError, AttributeError, TypeError) as error:  # how ctypes fails without the C library
        raise InputError("reading it needs the libarchive library, which is not installed") from error

    @contextlib.contextmanager
    def as_input_errors() -> Iterator[None]:
        try:
            yield
        except (libarchive.ArchiveError, rarfile.Error) as error:
            raise InputError(getattr(error, "msg", error) or "cut short") from error

    def blocks(entry: libarchive.ArchiveEntry, header: rarfile.RarInfo) -> Iterator[bytes]:
        crc = 0
        with as_input_errors():
            for block in entry.get_blocks(1 << 20):
                crc = zlib.crc32(block, crc)
                yield block
        if header.CRC not in (None, crc):
            raise InputError(f"wrong CRC of {header.filename}")

    with as_input_errors(), rarfile.RarFile(path, errors="strict") as listing:
        version = "rar5" if rarfile.get_rar_version(path) == rarfile.RAR_V5 else "rar"
        with libarchive.file_reader(str(path), format_name=version) as archive:
            for header, entry in zip(listing.infolist(), archive, strict=False):
                if header.is_file():
                    yield header.filename, blocks(entry, header)
