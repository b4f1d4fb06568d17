"""Holding out recordings or physical units."""

from collections.abc import Sequence

import numpy as np

from fusion_jax.data.conditions import determines
from fusion_jax.data.folds import IN_TIME, deal
from fusion_jax.data.recording import Fold, Recording, Span, Split
from fusion_jax.data.splits.sides import duration, labels_of, longest_copies, whole_fold
from fusion_jax.data.wording import classes
from fusion_jax.errors import InputError

GROUP_FOLDS = 5


def group_split(
    recordings: Sequence[Recording], copies: np.ndarray, name: str, window: float, seed: int
) -> Split:
    """Folds of whole units or recordings, falling back class by class as far as blocks of time."""
    labels = np.array(labels_of(recordings))
    names = [recording.unit or "" for recording in recordings]
    known = np.array([bool(unit) and name == "unit" for unit in names])
    unit = np.where(known, np.unique(names, return_inverse=True)[1], -1)
    label = np.unique(labels, return_inverse=True)[1]
    dealt = deal(label, copies, unit, folds=GROUP_FOLDS, seed=seed)
    timed = {
        i: duration(recordings[i]) for i in longest_copies(recordings, copies) if dealt.fold[i] == IN_TIME
    }
    for index, seconds in timed.items():
        if seconds < 4 * window:
            raise InputError(
                f"{recordings[index].file} is the only recording of class {labels[index]}, and too short "
                f"to split in time. Add a recording, or use a --window under {seconds / 4:.3g}"
            )
        if seconds < 2 * window * dealt.folds:  # a block must hold a window and a gap
            dealt = deal(label, copies, unit, folds=int(seconds / (2 * window)), seed=seed)

    folds, whole = [], dealt.fold != IN_TIME
    for number in range(dealt.folds):
        fold = whole_fold(f"fold {number + 1}", copies, whole, dealt.fold == number)
        train, test = list(fold.train), list(fold.test)
        for index, seconds in timed.items():
            start, stop = seconds * number / dealt.folds, seconds * (number + 1) / dealt.folds
            test.append(Span(index, start, stop))
            sides = Span(index, 0.0, start - window), Span(index, stop + window, seconds)
            train += [side for side in sides if side.stop > side.start]
        if test:
            folds.append(Fold(fold.name, tuple(train), tuple(test)))

    notes = []
    if name == "unit" and (fallen := ~dealt.by_unit & whole).any():
        notes.append(
            f"Too few known units in {classes(labels[fallen])}: split by recording instead, so the same unit "
            "is on both sides. This flatters the score."
        )
    if timed:
        notes.append(
            f"Only one recording in {classes(labels[~whole])}: split in blocks of time with a gap of "
            f"{window:.3g} s. Testing on the recording that was trained on flatters the score."
        )
    if name == "recording" and all(names) and determines(labels.tolist(), names):
        notes.append("Each class is one physical unit, so no split of these recordings tests a new one.")
    reached = "an unseen unit" if dealt.by_unit.any() else "an unseen recording"
    description = reached if whole.any() else "an unseen stretch of the same recordings"
    return Split(name, description, tuple(folds), tuple(notes))
