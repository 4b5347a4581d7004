"""What the commands `verify` and `inspect` do."""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np

from . import _core
from ._arrays import Array
from ._engine import Engine, build, load
from ._errors import InvalidError, UnsupportedError
from ._network import Network, OnnxModel
from ._runner import Inputs, in_order

#: By the engine's precision, by that of its weights, or by the type of an output.
TOLERANCES = {"fp16": 5e-3, "float16": 5e-3, "tf32": 5e-3, "bf16": 4e-2, "bfloat16": 4e-2}
TOLERANCES |= dict.fromkeys(["int4", "int8", "fp8"], 1e-1)
FP32_TOLERANCE = 1e-4


@dataclass(frozen=True)
class Verification:
    """Errors are relative L2, against the FP32 reference. It is true if every output is within the tolerance."""

    tolerance: float
    outputs: dict[str, float]
    #: If an output is not: the layers that are past the tolerance when they run one by one, in the model's order.
    layers: dict[str, float]

    def __bool__(self) -> bool:
        return all(error <= self.tolerance for error in self.outputs.values())


def relative_error(found: Array, expected: Array) -> float:
    if found.shape != expected.shape:
        return np.inf
    found, expected = found.astype(np.float64), expected.astype(np.float64)
    differs = (found != expected) & ~(np.isnan(found) & np.isnan(expected))
    distance = np.linalg.norm(found[differs] - expected[differs])
    size = np.linalg.norm(expected[np.isfinite(expected)])
    return 0.0 if distance == 0 else float(distance / size) if np.isfinite(distance) and size > 0 else np.inf


def errors_of(engine: Engine, network: Network, inputs: Inputs) -> dict[str, float]:
    reference = build(network, device="reference", precision="fp32")
    names = [port.name for port in reference.outputs]
    if names != [port.name for port in engine.outputs]:
        raise InvalidError("the engine was not built from this model: their outputs differ")
    found, expected = (each._runner.run_on_host(in_order(inputs, each.inputs)) for each in (engine, reference))
    return dict(zip(names, map(relative_error, found, expected), strict=True))


def with_layers_exposed(model: OnnxModel) -> Network:
    network = Network(model)
    outputs = {port.name for port in network._handle.outputs()}
    for value in map(network.find, network._handle.result_names()):
        if value.name not in outputs and "float" in value.dtype:
            network.add_output(value.name, value)
    return network


def verify(
    model: OnnxModel | Network,
    inputs: Inputs,
    *,
    engine: Engine | None = None,
    tolerance: float | None = None,
    **options: Any,
) -> Verification:
    """Compares `engine`, or one that is built with the `options` of `build`, with the model's FP32 reference.

    Layers are looked into only for an ONNX model, which is built again for that.
    """
    if "samples" in options and hasattr(options["samples"], "__next__"):
        options["samples"] = list(options["samples"])
    network = model if isinstance(model, Network) else Network(model)
    engine = engine or build(network, **options)
    built = {option: engine.describe()[option] for option in ("precision", "weights")}
    if tolerance is None:
        tolerance = max(
            TOLERANCES.get(kind, FP32_TOLERANCE) for kind in [*built.values(), *(p.dtype for p in engine.outputs)]
        )
    result = Verification(tolerance, errors_of(engine, network, inputs), {})
    if result or isinstance(model, Network):
        return result

    known: dict[str, Any] = built | {"device": engine.device, "calibration_cache": engine.calibration_cache() or None}
    exposed = with_layers_exposed(model)
    errors = errors_of(build(exposed, **known | options), exposed, inputs)
    result.layers.update(
        (name, errors[name]) for name in exposed._handle.result_names() if errors.get(name, 0) > tolerance
    )
    return result


def inspect(model: OnnxModel) -> dict[str, Any]:
    """Describes an engine file, or an ONNX model with all its "problems", and builds nothing."""
    if isinstance(model, str | os.PathLike) and _core.is_engine_file(os.fspath(model)):
        return load(model, device="none").describe()
    network = Network()
    try:
        network._parse(model)
    except (InvalidError, UnsupportedError):
        if not network.describe()["problems"]:
            raise
    return network.describe()
