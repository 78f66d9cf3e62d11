"""JAX's elementwise primitives, as functions of scalars."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
from jax import lax

from jaxsim._compiler import exponentials
from jaxsim._compiler.arrays import SMALL, Array, Arrays, dtype_of
from jaxsim._compiler.builder import COMPARISONS, Builder
from jaxsim._compiler.ir import BOOL, UnsupportedError, Value
from jaxsim._compiler.trigonometry import atan2, sine

LIBRARY_FUNCTIONS = ("tan", "asin", "acos", "atan")
_DIRECT = (
    *("add", "sub", "neg", "abs", "sqrt", "floor", "ceil", "and", "or", "xor"),
    *COMPARISONS,
    *LIBRARY_FUNCTIONS,
)


def _direct(op: str) -> Callable[..., Value]:
    return lambda b, *args, **_: b.op(op, *args)


def _multiply(b: Builder, x: Value, y: Value, out_dtype: Any = None) -> Value:
    dtype = x.dtype if out_dtype is None else np.dtype(out_dtype)
    return b.op("mul", b.convert(x, dtype), b.convert(y, dtype))


def _extreme(comparison: str, b: Builder, x: Value, y: Value, **_: Any) -> Value:
    takes_x = b.op(comparison, x, y)
    if x.dtype.kind == "f":
        takes_x = b.op("or", takes_x, b.op("ne", x, x))  # NaN wins from either side.
    return b.op("select", takes_x, x, y)


maximum = functools.partial(_extreme, "gt")
minimum = functools.partial(_extreme, "lt")


def _divide(op: str, b: Builder, x: Value, y: Value, **_: Any) -> Value:
    if x.dtype.kind == "f":
        return b.op(op, x, y)
    # The processor traps on 0 and may on -1, even in a lane that is sitting out. These are XLA's
    # results for them.
    zero, one, ones = b.constant(0, x.dtype), b.constant(1, x.dtype), _all_ones(b, x.dtype)
    by_zero = b.op("eq", y, zero)
    negates = b.op("eq", y, ones) if x.dtype.kind == "i" else b.constant(False, BOOL)
    result = b.op(op, x, b.op("select", b.op("or", by_zero, negates), one, y))
    if op == "div":
        result = b.op("select", negates, b.op("neg", result), result)
    return b.op("select", by_zero, ones if op == "div" else x, result)


def _all_ones(b: Builder, dtype: np.dtype) -> Value:
    return b.constant(~dtype.type(0), dtype)


def _shift(op: str, b: Builder, x: Value, count: Value) -> Value:
    """A shift by the width or more, which LLVM leaves undefined, moves every bit out."""
    zero, last = b.constant(0, x.dtype), b.constant(8 * x.dtype.itemsize - 1, x.dtype)
    fits = b.op("eq", b.op("and", count, last), count)
    shifted = b.op(op, x, b.op("select", fits, count, last))
    return shifted if op == "ashr" else b.op("select", fits, shifted, zero)


def _bitcast(b: Builder, x: Value, *, new_dtype: Any) -> Value:
    if np.dtype(new_dtype).itemsize != x.dtype.itemsize:
        raise UnsupportedError("the fused kernel has 'bitcast_convert_type' only for equal widths")
    return b.bitcast(x, np.dtype(new_dtype))


def _ranked(comparison: str, b: Builder, x: Value, y: Value) -> Value:
    """Compare in the total order that sorting uses, where -0 and NaN have their places."""

    def rank(value: Value) -> Value:
        if value.dtype.kind != "f":
            return value
        bits = b.bitcast(value, dtype := np.dtype(f"i{value.dtype.itemsize}"))
        mirrored = b.op("xor", bits, b.constant(np.iinfo(dtype).max, dtype))
        return b.op("select", b.op("lt", bits, b.constant(0, dtype)), mirrored, bits)

    return b.op(comparison, rank(x), rank(y))


def _next_after(b: Builder, x: Value, goal: Value) -> Value:
    zero, dtype = b.constant(0, x.dtype), np.dtype(f"i{x.dtype.itemsize}")
    grows = b.op("eq", b.op("lt", x, goal), b.op("gt", x, zero))
    step = b.op("select", grows, b.constant(1, dtype), b.constant(-1, dtype))
    moved = b.bitcast(b.op("add", b.bitcast(x, dtype), step), x.dtype)
    least = b.op("copysign", b.constant(np.finfo(x.dtype).smallest_subnormal, x.dtype), goal)
    differs = b.op("or", b.op("lt", x, goal), b.op("gt", x, goal))
    stays = b.op("select", b.op("eq", x, x), goal, x)
    return b.op("select", differs, b.op("select", b.op("eq", x, zero), least, moved), stays)


def _inverse_tanh(b: Builder, x: Value) -> Value:
    rise, fall = (_whole("log1p", b, own) for own in (x, b.op("neg", x)))
    return b.op("mul", b.op("sub", rise, fall), b.constant(0.5, x.dtype))


def _power(b: Builder, x: Value, y: Value, **_: Any) -> Value:
    return b.op("sqrt", x) if y.equals(0.5) else b.op("pow", x, b.convert(y, x.dtype))


def _integer_power(b: Builder, x: Value, *, y: int) -> Value:
    if y < 0:
        return b.op("div", b.constant(1, x.dtype), _integer_power(b, x, y=-y))
    if y == 0:
        return b.constant(1, x.dtype)
    half = _integer_power(b, x, y=y // 2)
    square = b.op("mul", half, half)
    return b.op("mul", square, x) if y % 2 else square


def _polynomial(b: Builder, x: Value, *coefficients: Value, **_: Any) -> Value:
    """By Horner's rule. The constant term comes first."""
    return functools.reduce(lambda y, c: b.op("add", b.op("mul", y, x), c), coefficients[::-1])


def _sign(b: Builder, x: Value) -> Value:
    zero, one = b.constant(0, x.dtype), b.constant(1, x.dtype)
    below = b.op("select", b.op("lt", x, zero), b.op("neg", one), x)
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


# The most elements for which each of these long functions is written out, rather than looped.
_UNROLLED = {
    **dict.fromkeys(("exp", "exp2", "expm1", "tanh", "logistic", "log", "log2", "log1p"), 16),
    **dict.fromkeys(("sinh", "cosh", "asinh", "acosh", "erf", "erfc", "erf_inv"), 4),
}

# The arithmetic that these become has the wrong derivative: at ties, at zero, or through bits.
WHOLE: dict[str, Callable[..., Value]] = {
    **{name: getattr(exponentials, name) for name in _UNROLLED},
    "max": maximum,
    "min": minimum,
    "atan2": atan2,
    "sin": lambda b, x: sine(b, x, 0),
    "cos": lambda b, x: sine(b, x, 1),
    "sign": _sign,
    "nextafter": _next_after,
    "clamp": lambda b, low, x, high: minimum(b, maximum(b, x, low), high),
}


def _whole(op: str, b: Builder, *args: Value, **_: Any) -> Value:
    if b.is_differentiable and args[0].dtype.kind == "f" and any(x.op != "const" for x in args):
        return b.op(op, *args)
    return WHOLE[op](b, *args)


SCALAR_RULES: dict[str, Callable[..., Value]] = {
    **{name: _direct(name) for name in _DIRECT},
    "add_any": _direct("add"),
    "mul": _multiply,
    "div": functools.partial(_divide, "div"),
    "rem": functools.partial(_divide, "rem"),
    **{name: functools.partial(_whole, name) for name in WHOLE},
    "shift_left": functools.partial(_shift, "shl"),
    "shift_right_logical": functools.partial(_shift, "lshr"),
    "shift_right_arithmetic": functools.partial(_shift, "ashr"),
    "bitcast_convert_type": _bitcast,
    "lt_to": functools.partial(_ranked, "lt"),
    "le_to": functools.partial(_ranked, "le"),
    "atanh": _inverse_tanh,
    "pow": _power,
    "integer_pow": _integer_power,
    "select_n": _select,
    "round": _round,
    "square": lambda b, x: b.op("mul", x, x),
    "one_minus_square": lambda b, x: b.op("sub", b.constant(1, x.dtype), b.op("mul", x, x)),
    "polynomial": _polynomial,
    "rsqrt": lambda b, x, **_: b.op("div", b.constant(1, x.dtype), b.op("sqrt", x)),
    "not": lambda b, x: b.op("xor", x, _all_ones(b, x.dtype)),
    "is_finite": lambda b, x: b.op("lt", b.op("abs", x), b.constant(np.inf, x.dtype)),
    "convert_element_type": lambda b, x, new_dtype, **_: b.convert(x, np.dtype(new_dtype)),
}


def lower_elementwise(arrays: Arrays, equation: Any, inputs: list[Array]) -> list[Array]:
    name, dtype = equation.primitive.name, dtype_of(equation.outvars[0].aval)
    rule = functools.partial(SCALAR_RULES[name], arrays, **equation.params)
    return [arrays.map(rule, inputs, dtype, _UNROLLED.get(name, SMALL))]
