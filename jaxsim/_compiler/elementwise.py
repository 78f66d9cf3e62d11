"""JAX's elementwise primitives, as functions of scalars."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from jaxsim._compiler.arrays import Array, Arrays, dtype_of
from jaxsim._compiler.builder import COMPARISONS, Builder
from jaxsim._compiler.ir import BOOL, UnsupportedError, Value
from jaxsim._compiler.trigonometry import atan2, sine

LIBRARY_FUNCTIONS = ("tan", "asin", "acos", "atan", "tanh", "exp", "log")
_DIRECT = (
    *("add", "sub", "mul", "neg", "abs", "sqrt", "floor", "ceil", "and", "or", "xor"),
    *COMPARISONS,
    *LIBRARY_FUNCTIONS,
)


def _direct(op: str) -> Callable[..., Value]:
    return lambda b, *args, **_: b.op(op, *args)


def _extreme(comparison: str, b: Builder, x: Value, y: Value, **_: Any) -> Value:
    takes_x = b.op(comparison, x, y)
    if x.dtype.kind == "f":
        takes_x = b.op("or", takes_x, b.op("ne", x, x))  # NaN wins from either side.
    return b.op("select", takes_x, x, y)


maximum = functools.partial(_extreme, "gt")
minimum = functools.partial(_extreme, "lt")


def _divide(op: str, b: Builder, x: Value, y: Value, **_: Any) -> Value:
    # The processor traps on these two integer divisors, even in a lane that is sitting out.
    if x.dtype.kind == "i" and (y.op != "const" or y.detail in (0, -1)):
        raise UnsupportedError("the fused kernel divides integers only by constants")
    return b.op(op, x, y)


def _power(b: Builder, x: Value, y: Value, **_: Any) -> Value:
    return b.op("pow", x, b.convert(y, x.dtype))


def _integer_power(b: Builder, x: Value, *, y: int) -> Value:
    if y < 0:
        return b.op("div", b.constant(1, x.dtype), _integer_power(b, x, y=-y))
    if y == 0:
        return b.constant(1, x.dtype)
    half = _integer_power(b, x, y=y // 2)
    square = b.op("mul", half, half)
    return b.op("mul", square, x) if y % 2 else square


def _sign(b: Builder, x: Value) -> Value:
    zero, one, minus_one = (b.constant(n, x.dtype) for n in (0, 1, -1))
    below = b.op("select", b.op("lt", x, zero), minus_one, x)
    return b.op("select", b.op("gt", x, zero), one, below)


def _select(b: Builder, which: Value, *cases: Value) -> Value:
    if which.dtype == BOOL:
        return b.op("select", which, cases[-1], cases[0])
    result = cases[0]
    for index, case in enumerate(cases[1:], 1):
        result = b.op("select", b.op("ge", which, b.constant(index, which.dtype)), case, result)
    return result


def _round(b: Builder, x: Value, *, rounding_method: lax.RoundingMethod) -> Value:
    to_even = rounding_method == lax.RoundingMethod.TO_NEAREST_EVEN
    return b.op("roundeven" if to_even else "round", x)


# The arithmetic that these become has the wrong derivative at ties and at zero.
WHOLE: dict[str, Callable[..., Value]] = {
    "max": maximum,
    "min": minimum,
    "atan2": atan2,
    "sin": lambda b, x: sine(b, x, 0),
    "cos": lambda b, x: sine(b, x, 1),
    "sign": _sign,
    "clamp": lambda b, low, x, high: minimum(b, maximum(b, x, low), high),
}


def _whole(op: str, b: Builder, *args: Value, **_: Any) -> Value:
    if b.is_differentiable and args[0].dtype.kind == "f" and any(x.varying for x in args):
        return b.op(op, *args)
    return WHOLE[op](b, *args)


SCALAR_RULES: dict[str, Callable[..., Value]] = {
    **{name: _direct(name) for name in _DIRECT},
    "add_any": _direct("add"),
    "div": functools.partial(_divide, "div"),
    "rem": functools.partial(_divide, "rem"),
    **{name: functools.partial(_whole, name) for name in WHOLE},
    "pow": _power,
    "integer_pow": _integer_power,
    "select_n": _select,
    "round": _round,
    "square": lambda b, x: b.op("mul", x, x),
    "rsqrt": lambda b, x, **_: b.op("div", b.constant(1, x.dtype), b.op("sqrt", x)),
    "not": lambda b, x: b.op("xor", x, b.constant(-1, x.dtype)),
    "is_finite": lambda b, x: b.op("lt", b.op("abs", x), b.constant(np.inf, x.dtype)),
    "convert_element_type": lambda b, x, new_dtype, **_: b.convert(x, np.dtype(new_dtype)),
}


def lower_elementwise(arrays: Arrays, equation: Any, inputs: list[Array]) -> list[Array]:
    rule = functools.partial(SCALAR_RULES[equation.primitive.name], arrays, **equation.params)
    return [arrays.map(rule, inputs, dtype_of(equation.outvars[0].aval))]
