"""Which splits a data set is scored on, and which of them leads."""

import itertools
from collections.abc import Iterable, Sequence

from fusion_jax.data.conditions import (
    Column,
    columns,
    determines,
    find_column,
    levels,
)
from fusion_jax.data.copies import consistent_groups
from fusion_jax.data.recording import Recording, Span, Split
from fusion_jax.data.splits.by_condition import CONDITION_FOLDS, condition_split
from fusion_jax.data.splits.by_group import group_split
from fusion_jax.data.splits.sides import labels_of
from fusion_jax.errors import InputError


def ladder(
    recordings: Sequence[Recording],
    *,
    window: float,
    hold_out: Sequence[str] = (),
    train_on: Sequence[str] = (),
    seed: int = 0,
) -> list[Split]:
    """The splits to score on: unseen recordings, unseen units, then each condition that can be held out.

    Args:
        window: the window length in seconds, which is also the gap between blocks of time.
        hold_out: make only these splits, each testing on one value of a column after training on the others.
            `recording` and `unit` count as columns.
        train_on: make only these, each training on one value of a column and testing on the others.
    """
    copies = consistent_groups(recordings)
    labels = labels_of(recordings)
    if len(set(labels)) < 2:
        raise InputError("fitting needs at least two classes: give each its own label or sub-folder")
    requests = [(name, False) for name in hold_out] + [(name, True) for name in train_on]
    splits = {}
    for name, only in requests or [(name, False) for name in _unasked(recordings)]:
        name, column = (name, []) if (name, only) == ("recording", False) else find_column(recordings, name)
        if name in ("recording", "unit") and not only:
            splits[name] = group_split(recordings, copies, name, window, seed)
            continue
        split = condition_split(labels, copies, name, column, only)
        if split.folds:
            splits[split.name] = split
        elif requests:
            raise InputError(f"cannot split by {name!r}: {split.notes[0]}. Choose another column")
    return list(splits.values())


def headline(splits: Sequence[Split], recordings: Sequence[Recording]) -> str:
    """The split to lead with: `unit` if it tests every class on unseen units, otherwise the first."""

    def units(spans: Iterable[Span]) -> set[str | None]:
        return {recordings[span.recording].unit for span in spans}

    for split in splits:
        known = split.name == "unit" and all(recording.unit for recording in recordings)
        if known and all(units(fold.train).isdisjoint(units(fold.test)) for fold in split.folds):
            return split.name
    return splits[0].name


def _unasked(recordings: Sequence[Recording]) -> list[str]:
    """The splits worth making by default."""
    table, labels = columns(recordings), labels_of(recordings)
    units = table.pop("unit", None)
    kept: dict[str, Column] = {}
    for name, column in table.items():
        measured = name == "rpm" and not _are_set_points(levels(column))
        repeated = any(determines(column, other) and determines(other, column) for other in kept.values())
        if not (measured or repeated or determines(column, labels)):
            kept[name] = column
    return ["recording", *(["unit"] if units and not determines(labels, units) else []), *kept]


def _are_set_points(speeds: list[str]) -> bool:
    """Whether there are a few distinct speeds, and not measurements that scatter around them."""
    steps = itertools.pairwise(map(float, speeds))
    return len(speeds) <= CONDITION_FOLDS and all(higher > 1.005 * lower for lower, higher in steps)
