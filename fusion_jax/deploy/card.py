"""Everything about a fitted model except its arrays."""

from dataclasses import dataclass, field
from functools import cached_property

from fusion_jax.data.recording import Problem
from fusion_jax.errors import InputError
from fusion_jax.methods.base import Method, Task
from fusion_jax.methods.registry import Settings, find_methods


@dataclass(frozen=True, kw_only=True)
class Card:
    """Its fields, and theirs, are the keys of a model file's JSON: renaming one changes the format.

    Attributes:
        name: the method's, as `find_methods` takes it.
        quietest: for each sensor, the least standard deviation of a training recording.
        units: each sensor's physical unit; empty where unknown.
        data, recordings, simulated: what it was trained on.
        conditions: the operating conditions of those recordings; see `conditions.learned`.
        notes, problems: the defaults that were taken, and the audit's findings.
    """

    name: str
    settings: Settings
    task: Task
    seed: int
    quietest: tuple[float, ...]
    units: tuple[str, ...]
    data: str
    recordings: int
    simulated: bool = False
    conditions: dict[str, tuple[str, ...]] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    problems: tuple[Problem, ...] = ()
    versions: dict[str, str]

    def __post_init__(self) -> None:
        sensors, classes = self.task.layout.sensors, self.task.classes
        if not 0 < len(set(sensors)) == len(sensors) == len(self.quietest) == len(self.units):
            raise InputError("a model needs one or more sensors, each with its own name, level and unit")
        if not 1 < len(set(classes)) == len(classes):
            raise InputError("a model needs two or more classes, each with its own name")

    @cached_property
    def method(self) -> Method:
        return one_method(self.name, self.task, self.settings)


def one_method(name: str, task: Task, settings: Settings) -> Method:
    methods = find_methods([name], task.layout.sensors, settings)
    if len(methods) > 1:
        raise InputError(f"{name!r} takes one sensor. Name it: {' or '.join(methods)}")
    return next(iter(methods.values()))
