"""ONNX's backend interface, for models whose inputs and outputs are tensors."""

from typing import Any

import numpy as np
import onnx
from onnx.backend import base

from ._engine import build
from ._errors import DeviceError, InvalidError
from ._network import Network


class PreparedModel(base.BackendRep):
    def __init__(self, model: onnx.ModelProto, **options: Any) -> None:
        self._engine = build(model, **options)

    def run(self, inputs: Any, **_: Any) -> tuple[Any, ...]:
        outputs = self._engine.run([inputs] if isinstance(inputs, np.ndarray) else inputs)
        return base.namedtupledict("Outputs", list(outputs))(*outputs.values())


class Backend(base.Backend):
    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **options: Any) -> PreparedModel:
        """Takes `precision` and `shapes`, as `ingot.build` does."""
        known = {key: value for key, value in options.items() if key in ("precision", "shapes")}
        return PreparedModel(model, device=device.lower(), **known)

    @classmethod
    def supports_device(cls, device: str) -> bool:
        network = Network()
        network.add_output("y", network.add("Neg", network.add_input("x", np.float32, [1])))
        try:
            build(network, device=device.lower())
        except (DeviceError, InvalidError):
            return False
        return True


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
supports_device = Backend.supports_device
