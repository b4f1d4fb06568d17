"""What every kind of split is made with."""

from collections.abc import Sequence

import numpy as np

from fusion_jax.data.recording import Fold, Recording, Span
from fusion_jax.data.wording import listed
from fusion_jax.errors import InputError


def labels_of(recordings: Sequence[Recording]) -> list[str]:
    if unlabelled := [recording.file for recording in recordings if recording.label is None]:
        raise InputError(f"no label for {listed(unlabelled)}: use a manifest, or one sub-folder per class")
    return [str(recording.label) for recording in recordings]


def duration(recording: Recording) -> float:
    """The duration of the fastest channels; a slow one gives it only roughly."""
    return max(recording.channels.values(), key=lambda channel: (channel.rate, -channel.seconds)).seconds


def longest_copies(recordings: Sequence[Recording], copies: np.ndarray) -> list[int]:
    """One recording per group of copies. Their clocks may differ, so only one can be cut in time."""
    order = sorted(range(len(recordings)), key=lambda index: (duration(recordings[index]), -index))
    return sorted({copies[index]: index for index in order}.values())


def whole_fold(name: str, copies: np.ndarray, train: np.ndarray, test: np.ndarray) -> Fold:
    """Whole recordings, chosen by two masks. Copies of tested recordings leave the training side."""
    train = train & ~np.isin(copies, copies[test])
    return Fold(name, *(tuple(map(Span, np.flatnonzero(side).tolist())) for side in (train, test)))
