"""Single folds, as the papers' protocols make them."""

from collections.abc import Sequence

import numpy as np

from fusion_jax.data.conditions import find_column, levels
from fusion_jax.data.copies import consistent_groups
from fusion_jax.data.recording import Fold, Recording, Span
from fusion_jax.data.splits.sides import duration, labels_of, longest_copies, whole_fold
from fusion_jax.data.wording import listed
from fusion_jax.errors import InputError, unknown


def by_values(
    recordings: Sequence[Recording], column: str, *, train: Sequence[str], test: Sequence[str]
) -> Fold:
    """Train on some values of a condition and test on others, such as repeat "1" and repeat "2"."""
    column, values = find_column(recordings, column)
    for value in (*train, *test):
        if value not in values:
            raise unknown(column, value, levels(values))
    name = f"{column} {listed(test)}"
    return whole_fold(name, consistent_groups(recordings), np.isin(values, train), np.isin(values, test))


def in_time(recordings: Sequence[Recording], *, test_share: float, gap: float) -> Fold:
    """Train on the start of each recording and test on its last `test_share`, `gap` seconds later."""
    train, test = [], []
    for index in longest_copies(recordings, consistent_groups(recordings)):
        seconds = duration(recordings[index])
        edge = seconds * (1 - test_share)
        if edge <= gap:
            raise InputError(f"{recordings[index].file}: {seconds:.3g} s is too short to split in time")
        train.append(Span(index, 0.0, edge - gap))
        test.append(Span(index, edge, seconds))
    return Fold("later in time", tuple(train), tuple(test))


def random_value_per_class(recordings: Sequence[Recording], column: str, *, seed: int) -> Fold:
    """For each class, test on one value of a condition, drawn at random, and train on its other values."""
    column, values = find_column(recordings, column)
    labels, table, rng = np.array(labels_of(recordings)), np.array(values), np.random.default_rng(seed)
    test = np.zeros(len(recordings), dtype=bool)
    for label in np.unique(labels):
        choices = levels(table[labels == label].tolist())
        if len(choices) < 2:
            raise InputError(f"class {label} has only one {column}, so none can be held out: leave it out")
        test |= (labels == label) & (table == choices[rng.integers(len(choices))])
    return whole_fold(f"draw {seed}", consistent_groups(recordings), ~test & (table != ""), test)


def random_recordings(recordings: Sequence[Recording], *, seed: int, test_share: float = 0.2) -> Fold:
    """Test on a random share of each class's recordings and train on the rest."""
    labels, copies = np.array(labels_of(recordings)), consistent_groups(recordings)
    rng = np.random.default_rng(seed)
    test = np.zeros(len(recordings), dtype=bool)
    for label in np.unique(labels):
        groups = rng.permutation(np.unique(copies[labels == label]))
        if len(groups) < 2:
            raise InputError(f"class {label} has only one recording, so none can be held out: leave it out")
        test |= np.isin(copies, groups[: np.clip(round(test_share * len(groups)), 1, len(groups) - 1)])
    return whole_fold(f"draw {seed}", copies, ~test, test)
