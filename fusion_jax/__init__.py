"""Fault diagnosis of rotating machines from several sensors at once."""

import importlib
from typing import Any

__version__ = "0.2.0"

# Imported on first use, so that the command line starts without JAX.
_HOMES = {
    "FusionClassifier": "fusion_jax.deploy.estimator",
    "InputError": "fusion_jax.errors",
    "add_network": "fusion_jax.methods.registry",
    "load_model": "fusion_jax.deploy.model",
    "mmd2": "fusion_jax.mmd",
    "read_recording": "fusion_jax.data.reading",
}
__all__ = ["FusionClassifier", "InputError", "add_network", "load_model", "mmd2", "models", "read_recording"]


def __getattr__(name: str) -> Any:
    if name == "models":
        return importlib.import_module("fusion_jax.models")
    if name in _HOMES:
        return getattr(importlib.import_module(_HOMES[name]), name)
    raise AttributeError(f"module 'fusion_jax' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
