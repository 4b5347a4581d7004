from collections.abc import Callable
from typing import Any, TypeVar

Converter = Callable[..., Any]
F = TypeVar("F", bound=Converter)

CONVERTERS: dict[str, Converter] = {}


def converts(names: str) -> Callable[[F], F]:
    """Each name is an overload such as "div.Tensor_mode", all overloads such as "div", or "prims.div"."""

    def register(converter: F) -> F:
        for name in names.split():
            CONVERTERS[name if name.startswith("prims.") else f"aten.{name}"] = converter
        return converter

    return register


def converter_for(operator: Any) -> Any:
    return CONVERTERS.get(str(operator)) or CONVERTERS.get(str(operator.overloadpacket))
