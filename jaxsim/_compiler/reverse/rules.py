"""Each operation's derivative, with JAX's choices where it has none."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable

from jaxsim._compiler.builder import Builder
from jaxsim._compiler.elementwise import WHOLE
from jaxsim._compiler.ir import Value

_FLAT = ("const", "load", "stop", "sign", "floor", "ceil", "round", "roundeven", "copysign")


def sloped_arguments(value: Value) -> list[tuple[int, Value]]:
    """The arguments that a derivative passes through, with their positions."""
    if value.op in _FLAT or value.dtype.kind != "f":
        return []
    return [(position, arg) for position, arg in enumerate(value.args) if arg.dtype.kind == "f"]


def share(
    b: Builder, value: Value, position: int, adjoint: Value, recall: Callable[[Value], Value]
) -> Value:
    """What the argument at `position` gains from a value's adjoint.

    `recall` gives what a value was on the way forward. Each call may cost a place on the tape.
    """
    add, sub, mul, div = (functools.partial(b.op, op) for op in ("add", "sub", "mul", "div"))
    zero, half, one = (b.constant(number, value.dtype) for number in (0, 0.5, 1))

    def arg(index: int) -> Value:
        return recall(value.args[index])

    def where(condition: Value, then: Value, otherwise: Value) -> Value:
        return b.op("select", condition, then, otherwise)

    def negated_for(second: int, slope: Value) -> Value:
        return b.op("neg", slope) if position == second else slope

    def one_plus_square(x: Value) -> Value:
        return add(mul(x, x), one)

    def one_minus_square(x: Value) -> Value:
        return sub(one, mul(x, x))

    def bell(x: Value) -> Value:
        height = b.constant(2 / math.sqrt(math.pi), x.dtype)
        return mul(height, WHOLE["exp"](b, b.op("neg", mul(x, x))))

    match value.op, position:
        case ("add", _) | ("fma", 2) | ("rem" | "nextafter", 0):
            return adjoint
        case "nextafter", 1:
            return zero
        case "sub" | "residual", _:
            return negated_for(1, adjoint)
        case "neg", _:
            return b.op("neg", adjoint)
        case "mul" | "fma", _:
            return mul(adjoint, arg(1 - position))
        case "div", 0:
            return div(adjoint, arg(1))
        case "div", 1:
            return mul(b.op("neg", div(adjoint, arg(1))), recall(value))
        case "rem", 1:
            return mul(adjoint, b.op("round", div(sub(recall(value), arg(0)), arg(1))))
        case "select", 1:
            return where(arg(0), adjoint, zero)
        case "select", 2:
            return where(arg(0), zero, adjoint)
        case "convert", _:
            return b.convert(adjoint, value.args[0].dtype)
        case "abs", _:
            return where(b.op("ge", arg(0), zero), adjoint, b.op("neg", adjoint))
        case "max" | "min", _:
            own, other = arg(position), arg(1 - position)
            wins = b.op("gt" if value.op == "max" else "lt", own, other)
            return mul(adjoint, where(wins, one, where(b.op("eq", own, other), half, zero)))
        case "clamp", _:
            low, x, high = map(arg, range(3))
            orders = [(x, low), (low, high)], [(low, x), (x, high)], [(high, x), (high, x)]
            return where(
                b.op("and", *(b.op("lt", *pair) for pair in orders[position])), adjoint, zero
            )
        case "sqrt", _:
            return div(mul(adjoint, half), recall(value))
        case "exp", _:
            return mul(adjoint, recall(value))
        case "exp2", _:
            return mul(mul(adjoint, recall(value)), b.constant(math.log(2), value.dtype))
        case "expm1", _:
            return mul(adjoint, add(recall(value), one))
        case "logistic", _:
            return mul(adjoint, mul(recall(value), sub(one, recall(value))))
        case "log", _:
            return div(adjoint, arg(0))
        case "log2", _:
            return div(adjoint, mul(arg(0), b.constant(math.log(2), value.dtype)))
        case "log1p", _:
            return div(adjoint, add(arg(0), one))
        case "erf", _:
            return mul(adjoint, bell(arg(0)))
        case "erfc", _:
            return mul(b.op("neg", adjoint), bell(arg(0)))
        case "erf_inv", _:
            return div(adjoint, bell(recall(value)))
        case "pow", 0:
            slope = mul(arg(1), b.op("pow", arg(0), sub(arg(1), one)))
            return mul(adjoint, where(b.op("eq", arg(1), zero), zero, slope))
        case "pow", 1:
            base = where(b.op("eq", arg(0), zero), one, arg(0))
            return mul(adjoint, mul(WHOLE["log"](b, base), recall(value)))
        case "sin", _:
            return mul(adjoint, WHOLE["cos"](b, arg(0)))
        case "cos", _:
            return mul(b.op("neg", adjoint), WHOLE["sin"](b, arg(0)))
        case "tan", _:
            return mul(adjoint, one_plus_square(recall(value)))
        case "tanh", _:
            return mul(adjoint, one_minus_square(recall(value)))
        case "sinh", _:
            return mul(adjoint, WHOLE["cosh"](b, arg(0)))
        case "cosh", _:
            return mul(adjoint, WHOLE["sinh"](b, arg(0)))
        case "asinh", _:
            return div(adjoint, b.op("sqrt", one_plus_square(arg(0))))
        case "acosh", _:
            return div(adjoint, b.op("sqrt", mul(sub(arg(0), one), add(arg(0), one))))
        case "asin", _:
            return div(adjoint, b.op("sqrt", one_minus_square(arg(0))))
        case "acos", _:
            return div(b.op("neg", adjoint), b.op("sqrt", one_minus_square(arg(0))))
        case "atan", _:
            return div(adjoint, one_plus_square(arg(0)))
        case "atan2", _:
            y, x = arg(0), arg(1)
            scaled = div(adjoint, add(mul(x, x), mul(y, y)))
            return mul(negated_for(1, scaled), arg(1 - position))
    raise AssertionError(f"{value.op} has no derivative")
