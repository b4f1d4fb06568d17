"""A model as ONNX, from raw windows to probabilities. See docs/model-file.md."""

import json
import os
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import fusion_jax
from fusion_jax.data.windows import Windows
from fusion_jax.deploy.model import Model
from fusion_jax.deploy.prediction import signs_of_life
from fusion_jax.errors import InputError
from fusion_jax.files import atomic, check_target
from fusion_jax.methods.auto.features import NEED_SPEED
from fusion_jax.methods.auto.method import Auto, fitted_aspects

PROBES = 24  # made-up windows on which ONNX Runtime must agree with JAX
TOLERANCE = 1e-3


def export_onnx(
    model: Model, path: str | os.PathLike[str], *, overwrite: bool = False
) -> dict[str, list[int]]:
    """Write the model as ONNX, once ONNX Runtime agrees with it, and return each input's shape."""
    check_target(Path(path), overwrite)
    try:
        import onnx
        import onnxruntime

        from fusion_jax.deploy.translation import translate
    except ImportError as error:
        raise InputError(f"export needs the onnx extra ({error}): pip install onnx onnxruntime") from error
    method, task, layout = model.card.method, model.card.task, model.layout
    names = {i: f"sensor_{layout.sensors[i]}" for i in method.used(task)}
    inputs: dict[str, tuple[int, ...]] = {name: (layout.lengths[i],) for i, name in names.items()}
    if isinstance(method, Auto) and any(a.kind in NEED_SPEED for a in fitted_aspects(model.state, task)):
        inputs["rpm"] = ()

    def one_window(*rows: jax.Array) -> jax.Array:
        given = dict(zip(inputs, rows, strict=True))
        signals = (given.get(names.get(i, ""), jnp.zeros(n))[None] for i, n in enumerate(layout.lengths))
        windows = Windows(tuple(signals), given.get("rpm", jnp.zeros(()))[None] / 60)
        found = method.predict(jax.tree.map(jnp.asarray, model.state), method.view(windows, task), task)
        for heard in signs_of_life(model.card, windows).values():
            found = jnp.where(heard, found, 1 / len(task.classes))
        return found[0]

    proto = translate(one_window, inputs, "probabilities")
    proto.producer_name, proto.producer_version = "fusion_jax", fusion_jax.__version__
    facts = {
        "method": model.card.name,
        "classes": task.classes,
        "sensors": [layout.sensors[i] for i in names],
        "rates": [layout.rates[i] for i in names],
        "units": [model.card.units[i] for i in names],
        "window": layout.window,
        "simulated": model.card.simulated,
    }
    onnx.helper.set_model_props(proto, {name: json.dumps(value) for name, value in facts.items()})
    onnx.checker.check_model(proto, full_check=True)
    content = proto.SerializeToString()

    signals, rpm = _probes(model)
    feed = {name: signals[layout.sensors[i]] for i, name in names.items()} | {"rpm": rpm}
    session = onnxruntime.InferenceSession(content, providers=["CPUExecutionProvider"])
    (found,) = session.run(None, {name: feed[name] for name in inputs})
    errors = np.abs(found - model.predict_windows(signals, rpm=rpm)).max(1)
    # Trees and SVM votes jump at a threshold, so rounding may tip one window.
    if not np.isfinite(errors).all() or np.sum(errors > TOLERANCE) > 1:
        raise InputError(f"{path} is not written: ONNX Runtime differs from this model by {errors.max():.2g}")
    with atomic(Path(path)) as scratch:
        scratch.write_bytes(content)
    return {name: list(shape) for name, shape in inputs.items()}


def _probes(model: Model) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Tones in noise at about the training level, and shaft speeds."""
    rng, signals = np.random.default_rng(0), {}
    for name, length, level in zip(
        model.layout.sensors, model.layout.lengths, model.card.quietest, strict=True
    ):
        x = rng.standard_normal((PROBES, length), np.float32)
        for _ in range(3):
            turns = rng.uniform(0, 0.7, (PROBES, 1)) ** 2 * np.arange(length)
            x += rng.uniform(0, 3, (PROBES, 1)) * np.sin(2 * np.pi * turns)
        signals[name] = x * np.float32(level / 2)
    return signals, rng.uniform(600, 3000, PROBES).astype(np.float32)
