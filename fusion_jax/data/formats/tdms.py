"""National Instruments TDMS, through npTDMS, with its scaling applied. A large file is read by chunks."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np
from nptdms import TdmsChannel, TdmsFile

from fusion_jax.data import spool
from fusion_jax.data.formats import names
from fusion_jax.data.formats.contents import Column, Contents, check_size, narrow
from fusion_jax.errors import InputError

Pieces = Iterator[tuple[int, np.ndarray]]


def read(path: Path) -> Contents:
    small = path.stat().st_size <= spool.FILE_BUDGET
    with path.open("rb") as handle:  # given a name, npTDMS would trust a stale index file beside it
        file = TdmsFile.read(handle) if small else TdmsFile.open(handle)
        if file.file_status.incomplete_final_segment:
            raise InputError("cut short in its last segment. Copy it again")
        found = [channel for group in file.groups() for channel in group.channels() if len(channel)]
        channels = [channel for channel in found if _is_signal(channel)]
        check_size(len(channels), sum(map(len, channels)))
        pieces = enumerate(channel[:] for channel in channels) if small else _chunks(file, channels)
        signals = spool.gather(_as_samples(pieces), len(channels))
    counts = Counter(channel.name for channel in channels)
    shared = names.stated_rate({k: v for k, v in file.properties.items() if isinstance(v, int | float)})
    columns = [
        Column(c.name if counts[c.name] == 1 else f"{c.group_name}.{c.name}", s, _rate(c) or shared, _unit(c))
        for c, s in zip(channels, signals, strict=True)
    ]
    others = [f"{channel.group_name}.{channel.name}" for channel in found if not _is_signal(channel)]
    notes = [names.left_out(others, "text, spectra or previews")] if others else []
    return Contents(columns, notes=notes, is_table=not any(map(_rate, channels)))


def _step_unit(channel: TdmsChannel) -> str:
    return str(channel.properties.get("wf_xunit_string", "")).strip().lower()


def _is_signal(channel: TdmsChannel) -> bool:
    is_preview = "Decimated Data_Level" in channel.group_name  # SignalExpress adds these to every log
    return channel.dtype.kind in "fiubM" and _step_unit(channel) in ("", *names.SECONDS) and not is_preview


def _rate(channel: TdmsChannel) -> float | None:
    step, unit = channel.properties.get("wf_increment"), _step_unit(channel)
    is_unset = step == 1 and not unit  # as LabVIEW leaves it
    if not isinstance(step, int | float) or not step > 0 or is_unset:
        return None
    return names.round_rate(1 / step / names.SECONDS.get(unit, 1), 1e-7)


def _unit(channel: TdmsChannel) -> str:
    return "s" if channel.dtype.kind == "M" else str(channel.properties.get("unit_string", "")).strip()


def _chunks(file: TdmsFile, channels: list[TdmsChannel]) -> Pieces:
    """Loggers write many small chunks, read here in one pass; scripts write a few huge ones, read singly."""
    if channels and len(next(channels[0].data_chunks())) > spool.BLOCK:
        for i, channel in enumerate(channels):
            for chunk in channel.data_chunks():
                yield from ((i, block) for block in spool.blocks(chunk))
        return
    chunks = ([chunk[c.group_name][c.name][:] for c in channels] for chunk in file.data_chunks())
    for batch in _batches(chunks):
        for i, parts in enumerate(zip(*batch, strict=True)):
            if filled := [part for part in parts if len(part)]:
                yield i, np.concatenate(filled)


def _batches(chunks: Iterable[list[np.ndarray]]) -> Iterator[list[list[np.ndarray]]]:
    batch, size = [], 0
    for chunk in chunks:
        batch.append(chunk)
        size += sum(len(part) + 16 for part in chunk)  # an array's header weighs as much as 16 samples
        if size >= spool.BLOCK:
            yield batch
            batch, size = [], 0
    yield batch


def _as_samples(pieces: Iterable[tuple[int, np.ndarray]]) -> Pieces:
    origins: dict[int, np.datetime64] = {}
    for i, values in pieces:
        if values.dtype.kind == "M":
            values = (values - origins.setdefault(i, values[0])) / np.timedelta64(1, "s")
        yield i, narrow(values)
