"""The methods by name. A name is `base`, then any `+variant`, then for one sensor `:SENSOR`."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import flax.linen as nn

from fusion_jax.errors import InputError, unknown
from fusion_jax.methods.auto import Auto
from fusion_jax.methods.base import Method
from fusion_jax.methods.classical import Classical
from fusion_jax.methods.learners import ADABOOST, FOREST, SVM
from fusion_jax.methods.network import Network
from fusion_jax.methods.own import OwnNet
from fusion_jax.methods.stack import Stack
from fusion_jax.methods.views import LowSpectra, StandardSpectra, Waveforms, fit_scaling, fit_spread
from fusion_jax.models import CouplingNet, FusionNet, RawNet
from fusion_jax.training.recipe import Recipe


@dataclass(frozen=True)
class Settings:
    """What a study may change in the papers' methods. `epochs=None` keeps each network's own number."""

    epochs: int | None = None
    learning_rate: float | None = None
    momentum: float = 0.9
    alpha: float = 0.5
    band: float = 1000.0
    log: bool = False
    held_out: bool = False

    def recipe(self, base: Recipe) -> Recipe:
        rate = self.learning_rate or base.learning_rate
        return replace(base, epochs=self.epochs or base.epochs, learning_rate=rate, momentum=self.momentum)


NADAM = Recipe(epochs=30, batch=64, learning_rate=0.0005, decay=1.0, nadam=True)
PlainNet = partial(CouplingNet, multi_scale=False)


def _like_mdcn(build: Callable[[int], nn.Module], s: Settings) -> Network:
    return Network(view=StandardSpectra(), build=build, recipe=s.recipe(Recipe()))


def _like_ecnn(s: Settings) -> Network:
    view = LowSpectra(s.band, s.log)
    return Network(view=view, build=FusionNet, recipe=s.recipe(NADAM), scaling=fit_scaling)


def _stack(s: Settings, fusion: bool) -> Stack:
    network = _like_ecnn(s)
    return Stack(view=network.view, network=network, fusion=fusion, held_out=s.held_out)


METHODS: dict[str, Callable[[Settings], Method]] = {
    "auto": lambda _: Auto(),
    "cnn": partial(_like_mdcn, PlainNet),
    "mcn": partial(_like_mdcn, CouplingNet),
    "mcn-f": partial(_like_mdcn, CouplingNet),
    "mdcn": lambda s: replace(_like_mdcn(CouplingNet, s), alpha=s.alpha),
    "branch": _like_ecnn,
    "mcf-cnn": _like_ecnn,
    "fcnn": partial(_stack, fusion=False),
    "ecnn": partial(_stack, fusion=True),
    "svm": lambda s: Classical(view=LowSpectra(s.band, s.log), learner=SVM),
    "rf": lambda s: Classical(view=LowSpectra(s.band, s.log), learner=FOREST),
    "adaboost": lambda s: Classical(view=LowSpectra(s.band, s.log), learner=ADABOOST),
    "dcnn": lambda s: Network(view=Waveforms(), build=RawNet, recipe=s.recipe(NADAM), scaling=fit_spread),
}
PER_SENSOR = {"cnn", "mcn", "branch"}
VARIANTS: dict[str, Callable[[Settings], Settings]] = {
    "log": partial(replace, log=True),
    "held-out": partial(replace, held_out=True),
}
BUILT_IN = frozenset(METHODS)


def add_network(name: str, build: Callable[[int], nn.Module]) -> None:
    """Make a Flax network a method that any study can name. It gets MDCN's spectra and training recipe.

    Args:
        build: from the number of classes to a Linen module; a module class whose first field is that
            number will do. The module is called with one (batch, bins) array per sensor and, if it takes
            one, a flag such as `train` or `deterministic`; it returns logits.
    """
    if name in BUILT_IN or not name or set(name) & set(",:+"):
        raise InputError(f"{name!r} cannot name a network: choose a new name, without ',', ':' or '+'")
    if isinstance(build, nn.Module) or (isinstance(build, type) and not issubclass(build, nn.Module)):
        raise InputError(
            f"{name}: give a Linen module's class, or a function from the number of classes to a Linen module"
        )
    METHODS[name] = partial(_like_mdcn, partial(OwnNet, build))


def base_name(name: str) -> str:
    """Without variants and sensor: `branch` of `branch+log:DE`."""
    return name.partition(":")[0].partition("+")[0]


def find_methods(
    names: Sequence[str], sensors: Sequence[str], settings: Settings | None = None
) -> dict[str, Method]:
    """The methods by their full names: `cnn` becomes `cnn:SENSOR` for each sensor."""
    methods = {}
    for name in names:
        spelled, _, sensor = name.partition(":")
        base, *variants = spelled.split("+")
        if base not in METHODS:
            raise unknown("method", base, METHODS)
        own = settings or Settings()
        for variant in variants:
            if variant not in VARIANTS:
                raise unknown("variant", variant, VARIANTS)
            before, own = own, VARIANTS[variant](own)
            if METHODS[base](own) == METHODS[base](before):
                raise InputError(f"the variant {variant!r} does not apply to {base!r}")
        method = METHODS[base](own)
        if sensor and sensor not in sensors:
            raise unknown("sensor", sensor, sensors)
        if sensor or base in PER_SENSOR:
            for each in [sensor] if sensor else sensors:
                methods[f"{spelled}:{each}"] = method.only([sensors.index(each)])
        else:
            methods[name] = method
    if not methods:
        raise InputError(f"no method is named; choose from: {', '.join(METHODS)}")
    return methods
