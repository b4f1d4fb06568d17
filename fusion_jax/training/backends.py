"""How training is compiled on each kind of processor."""

import contextlib
from collections.abc import Iterator
from typing import Any

import jax
from numpy._core._multiarray_umath import __cpu_features__

from fusion_jax.models.convolution import quick_convolutions

_OPTIONS: dict[str, dict[str, Any]] = {
    # In JAX 0.10 this pass removes the barriers of `models.products.settle` too early.
    "cpu": {"xla_disable_hlo_passes": "cse_barrier_expander"},
    # A GPU otherwise picks its kernels by timing them, and two runs of one seed would differ.
    "gpu": {"xla_gpu_deterministic_ops": True},
}


def compiler_options() -> dict[str, Any]:
    return _OPTIONS.get(jax.default_backend(), {})


def precision() -> str:
    """Of the products in training: JAX's setting if the user made one, else the processor's quickest.

    That is bfloat16 on a CPU that has instructions for it, and by JAX's "default" TF32 on a recent GPU,
    bfloat16 on a TPU, and float32 on other CPUs.
    """
    native = jax.default_backend() == "cpu" and __cpu_features__.get("AVX512BF16")
    return jax.config.values["jax_default_matmul_precision"] or ("bfloat16" if native else "default")


@contextlib.contextmanager
def training() -> Iterator[None]:
    """The context in which a training program is traced."""
    on_cpu = jax.default_backend() == "cpu"
    with (
        jax.default_matmul_precision(precision()),
        quick_convolutions() if on_cpu else contextlib.nullcontext(),
    ):
        yield
