"""Holding out, or training on, each value of an operating condition."""

import numpy as np

from fusion_jax.data.conditions import Column, is_identifier, is_number, levels
from fusion_jax.data.recording import Split
from fusion_jax.data.splits.sides import whole_fold
from fusion_jax.data.wording import classes, listed

CONDITION_FOLDS = 8


def condition_split(labels: list[str], copies: np.ndarray, name: str, column: Column, only: bool) -> Split:
    """One fold per value of a condition. Where there can be none, the one note says why."""
    title = f"only-{name}" if only else name
    description = f"every other {name} after training on one" if only else f"an unseen {name}"
    values, label, table = levels(column), np.array(labels), np.array(column)
    if len(values) < 2 or is_identifier(column):
        reason = "it has only one value" if len(values) < 2 else "every recording has a value of its own"
        return Split(title, description, (), (reason,))

    folds, notes = [], []
    for part, members in _parts(values).items():
        chosen = np.isin(table, members)
        others = ~chosen & (table != "")
        fold = whole_fold(f"{name} {part}", copies, *((chosen, others) if only else (others, chosen)))
        trained, tested = ({*label[[span.recording for span in side]]} for side in (fold.train, fold.test))
        action = f"{'Training only on' if only else 'Holding out'} {fold.name}"
        if len(trained) < 2 or not trained & tested:
            notes.append(f"{action} leaves nothing to learn or to score, so that fold is skipped.")
            continue
        folds.append(fold)
        if untrained := tested - trained:
            notes.append(
                f"{action} leaves {classes(untrained)} without training data, and so unscored there."
            )
    if not folds:
        return Split(
            title, description, (), ("it is tied to the label, so no tested class would be trained",)
        )
    if len(values) > CONDITION_FOLDS:
        notes.append(f"The {len(values)} values of {name} are grouped into {CONDITION_FOLDS} folds.")
    if blank := column.count(""):
        notes.append(f"Recordings that state no {name} are left out of this split: {blank} of {len(column)}.")
    return Split(title, description, tuple(folds), tuple(notes))


def _parts(values: list[str]) -> dict[str, list[str]]:
    """Values grouped into named folds: numbers by range, and names in turn."""
    count = min(len(values), CONDITION_FOLDS)
    if not all(map(is_number, values)):
        return {listed(values[first::count], most=2): values[first::count] for first in range(count)}
    ranges = [part.tolist() for part in np.array_split(np.array(values), count)]
    return {" to ".join(dict.fromkeys([part[0], part[-1]])): part for part in ranges}
