import math
from functools import partial
from typing import Any

import torch

from ..._network import Value
from .._builder import HALVES, Builder, Tensor, fits, fixed, require
from ._table import converts


def is_exact(item: Any, half: torch.dtype) -> bool:
    if isinstance(item, Tensor):
        return bool(item.dtype in (half, torch.bool))
    if not isinstance(item, int | float) or not fits(item, half):
        return False
    if item == 0 or not math.isfinite(item):
        return True
    limits = torch.finfo(half)
    return abs(item) >= limits.tiny and bool((2 * math.frexp(item)[0] / limits.eps).is_integer())


def operands(b: Builder, dtype: torch.dtype, *items: Any) -> list[Value]:
    """In the type that PyTorch computes in: it does not round a scalar to 16 bits."""
    if dtype == torch.bool:
        return [b.cast(b.cast(item, dtype), torch.uint8) for item in items]
    if dtype in HALVES and not all(is_exact(item, dtype) for item in items):
        dtype = torch.float32
    return [b.cast(item, dtype) for item in items]


def widened(b: Builder, dtype: torch.dtype, *items: Any) -> list[Value]:
    """For work of several steps, between which PyTorch does not round to 16 bits."""
    return operands(b, torch.float32 if dtype in HALVES else dtype, *items)


def plain(operator: str, b: Builder, out: torch.Tensor, *items: Any) -> Value:
    return b.add(operator, *operands(b, out.dtype, *items))


def with_prims(names: str) -> str:
    return " ".join(f"{name} prims.{name}" for name in names.split())


SAME_NAME = "abs acos acosh asin asinh atan atanh cos cosh erf exp expm1 log log1p neg sin sinh sqrt tan tanh"
for name in SAME_NAME.split():
    converts(with_prims(name))(partial(plain, name.capitalize()))

for operator, names in {
    "Add": "prims.add",
    "Div": "div.Tensor div.Scalar",
    "HardSwish": "hardswish",
    "Max": with_prims("maximum") + " clamp_min",
    "Min": with_prims("minimum") + " clamp_max",
    "Mish": "mish",
    "Mul": with_prims("mul"),
    "Pow": "pow.Scalar pow.Tensor_Tensor prims.pow",
    "Reciprocal": with_prims("reciprocal"),
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Sub": "prims.sub",
    "Swish": "silu",
}.items():
    converts(names)(partial(plain, operator))


def rounding(operator: str, b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return b.add(operator, x) if x.dtype.is_floating_point else x.value


converts(with_prims("floor"))(partial(rounding, "Floor"))
converts(with_prims("ceil"))(partial(rounding, "Ceil"))
converts("round.default prims.round")(partial(rounding, "Round"))


def towards_zero(b: Builder, x: Value) -> Value:
    return b.add("Where", b.add("Less", x, 0), b.add("Ceil", x), b.add("Floor", x))


@converts(with_prims("trunc"))
def trunc(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return towards_zero(b, x.value) if x.dtype.is_floating_point else x.value


@converts(with_prims("sign"))
def sign(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    signs = plain("Sign", b, out, x)
    return b.add("Where", b.add("IsNaN", x), 0, signs) if x.dtype.is_floating_point else signs


@converts(with_prims("rsqrt"))
def rsqrt(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return b.add("Reciprocal", b.add("Sqrt", *widened(b, out.dtype, x)))


@converts("pow.Tensor_Scalar")
def power(b: Builder, out: torch.Tensor, x: Tensor, exponent: Any) -> Value:
    """PyTorch takes a square root where it can, and that is NaN at minus infinity, unlike the power."""
    if isinstance(exponent, torch.SymFloat):
        base, varying = widened(b, out.dtype, x, exponent)
        is_root = b.add("Equal", b.add("Abs", varying), 0.5)
        root = b.add("Pow", b.add("Sqrt", base), b.add("Mul", varying, 2))
        return b.add("Where", is_root, root, b.add("Pow", base, varying))
    if isinstance(exponent, float) and abs(exponent) == 0.5:
        return plain("Sqrt", b, out, x) if exponent > 0 else rsqrt(b, out, x)
    return plain("Pow", b, out, x, exponent)


@converts(with_prims("exp2"))
def exp2(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return plain("Pow", b, out, 2, x)


def scaled_sum(operator: str, b: Builder, out: torch.Tensor, x: Any, y: Any, alpha: Any) -> Value:
    if isinstance(alpha, int | float) and alpha == 1:
        return plain(operator, b, out, x, y)
    x, y, alpha = widened(b, out.dtype, x, y, alpha)
    return b.add(operator, x, b.add("Mul", y, alpha))


converts("add.Tensor add.Scalar")(partial(scaled_sum, "Add"))
converts("sub.Tensor sub.Scalar")(partial(scaled_sum, "Sub"))


@converts("rsub")
def rsub(b: Builder, out: torch.Tensor, x: Tensor, y: Any, alpha: Any) -> Value:
    return scaled_sum("Sub", b, out, y, x, alpha)


def division_operands(b: Builder, out: torch.Tensor, x: Any, y: Any) -> list[Value]:
    # On the CPU, PyTorch raises an error for that, where Ingot gives 0.
    is_safe = out.dtype.is_floating_point or b.device.type != "cpu" or (isinstance(y, int) and y != 0)
    require(is_safe, "it may divide an integer by zero")
    return widened(b, out.dtype, x, y)


@converts(with_prims("fmod"))
def fmod(b: Builder, out: torch.Tensor, x: Any, y: Any) -> Value:
    return b.add("Mod", *division_operands(b, out, x, y), fmod=1)


@converts(with_prims("remainder"))
def remainder(b: Builder, out: torch.Tensor, x: Any, y: Any) -> Value:
    return b.add("Mod", *division_operands(b, out, x, y))


@converts("floor_divide")
def floor_divide(b: Builder, out: torch.Tensor, x: Any, y: Any) -> Value:
    """As Python does it. The floor of a rounded quotient would make 1 // 0.1 ten, not nine."""
    x, y = division_operands(b, out, x, y)
    rest = b.add("Mod", x, y, fmod=1)
    signs_differ = b.add("Xor", b.add("Less", rest, 0), b.add("Less", y, 0))
    steps_down = b.add("And", b.add("Not", b.add("Equal", rest, 0)), signs_differ)
    quotient = b.add("Div", b.add("Sub", x, rest), y)
    quotient = b.add("Where", steps_down, b.add("Sub", quotient, 1), quotient)
    if not out.dtype.is_floating_point:
        return quotient
    floor = b.add("Floor", quotient)
    nearest = b.add("Where", b.add("Greater", b.add("Sub", quotient, floor), 0.5), b.add("Add", floor, 1), floor)
    return b.add("Where", b.add("Equal", y, 0), b.add("Div", x, y), nearest)


@converts("div.Tensor_mode div.Scalar_mode prims.div")
def divide(b: Builder, out: torch.Tensor, x: Any, y: Any, mode: str | None = None) -> Value:
    if mode == "floor":
        return floor_divide(b, out, x, y)
    quotient = b.add("Div", *division_operands(b, out, x, y))
    return towards_zero(b, b.cast(quotient, out.dtype)) if mode and out.dtype.is_floating_point else quotient


def compare(operator: str, b: Builder, out: torch.Tensor, x: Any, y: Any) -> Value:
    def stand_in(item: Any) -> Any:
        return item.fake if isinstance(item, Tensor) else item.node.pytype() if hasattr(item, "node") else item

    dtype = torch.result_type(stand_in(x), stand_in(y))
    values = operands(b, dtype, x, y) if dtype == torch.bool else [b.cast(x, dtype), b.cast(y, dtype)]
    return b.add(operator, *values)


for operator, name in {
    "Equal": "eq",
    "Greater": "gt",
    "GreaterOrEqual": "ge",
    "Less": "lt",
    "LessOrEqual": "le",
}.items():
    converts(with_prims(name))(partial(compare, operator))


@converts(with_prims("ne"))
def not_equal(b: Builder, out: torch.Tensor, x: Any, y: Any) -> Value:
    return b.add("Not", compare("Equal", b, out, x, y))


def bitwise(operator: str, b: Builder, out: torch.Tensor, *items: Any) -> Value:
    prefix = "" if out.dtype == torch.bool else "Bitwise"
    return b.add(prefix + operator, *(b.cast(item, out.dtype) for item in items))


for operator in ("And", "Or", "Xor", "Not"):
    converts(with_prims(f"bitwise_{operator.lower()}") + f" logical_{operator.lower()}")(partial(bitwise, operator))


@converts(with_prims("isfinite"))
def is_finite(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return b.add("Less", b.add("Abs", b.cast(x, torch.float32)), math.inf)


@converts("where.self prims.where")
def where(b: Builder, out: torch.Tensor, condition: Tensor, x: Any, y: Any) -> Value:
    return b.add("Where", b.cast(condition, torch.bool), b.cast(x, out.dtype), b.cast(y, out.dtype))


@converts("masked_fill")
def masked_fill(b: Builder, out: torch.Tensor, x: Tensor, mask: Tensor, filler: Any) -> Value:
    return where(b, out, mask, filler, x)


@converts("clamp hardtanh")
def clamp(b: Builder, out: torch.Tensor, x: Tensor, low: Any, high: Any) -> Value:
    result = b.cast(x, out.dtype)
    for operator, bound in (("Max", low), ("Min", high)):
        if bound is not None:
            result = b.add(operator, result, b.cast(bound, out.dtype))
    return result


@converts("gelu")
def gelu(b: Builder, out: torch.Tensor, x: Tensor, approximate: str) -> Value:
    return b.add("Gelu", x, approximate=approximate)


@converts("hardsigmoid")
def hardsigmoid(b: Builder, out: torch.Tensor, x: Tensor) -> Value:
    return b.add("HardSigmoid", *widened(b, out.dtype, x), alpha=1 / 6, beta=0.5)


@converts("leaky_relu")
def leaky_relu(b: Builder, out: torch.Tensor, x: Tensor, slope: float) -> Value:
    return b.add("LeakyRelu", *widened(b, out.dtype, x), alpha=float(fixed(slope)))


@converts("_to_copy clone prims.convert_element_type prims.clone prims.view_of")
@converts("alias detach lift_fresh lift_fresh_copy")
def same(b: Builder, out: torch.Tensor, x: Tensor, *_: Any) -> Value:
    return x.value
