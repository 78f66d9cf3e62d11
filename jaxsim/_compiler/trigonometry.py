"""`atan2`, `sin` and `cos` in plain arithmetic, because libm's take a lane at a time."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from jaxsim._compiler.builder import Builder
from jaxsim._compiler.ir import Value

_TAN_EIGHTH = np.tan(np.pi / 8)

# P(t²) in atan(t) = t + t³ P(t²) for |t| <= tan(π/8): the Taylor series, economised to the fewest
# terms that reach float64's rounding.
_TAYLOR = np.polynomial.Polynomial([(-1) ** (n + 1) / (2 * n + 3) for n in range(30)])
_ECONOMISED = _TAYLOR.convert((0, _TAN_EIGHTH**2), np.polynomial.Chebyshev).truncate(11)
_COEFFICIENTS = _ECONOMISED.convert(kind=np.polynomial.Polynomial).coef

# Parts that sum to π/2. All but the last are short, so their whole multiples are exact.
_QUARTER_TURN = {
    8: (1.5707963267341256, 6.077100506303966e-11, 2.0222662487959506e-21),
    4: (1.5703125, 4.837512969970703e-4, 7.549789948768648e-8),
}


def polynomial(b: Builder, x: Value, coefficients: Any) -> Value:
    series = b.constant(0, x.dtype)
    for coefficient in reversed(coefficients):
        series = b.op("add", b.op("mul", series, x), b.constant(coefficient, x.dtype))
    return series


def sine(b: Builder, x: Value, quarters: int) -> Value:
    """The sine of `x` plus 0 or 1 quarter turn. Past 10⁶ rad it is as good as `x` is known."""

    def number(value: float) -> Value:
        return b.constant(value, x.dtype)

    count, rest = b.op("roundeven", b.op("mul", x, number(2 / np.pi))), x
    for part in _QUARTER_TURN[x.dtype.itemsize]:
        rest = b.op("sub", rest, b.op("mul", count, number(part)))
    # Where floats lie radians apart, `count` is far off, and the series would leave [-1, 1].
    rest = b.op("select", b.op("gt", b.op("abs", rest), number(2)), number(0), rest)
    # Taylor's series, to below rounding at 45°.
    terms = [
        (-1) ** (n // 2) / math.factorial(n) for n in range(18 if x.dtype.itemsize == 8 else 11)
    ]
    even, odd = (polynomial(b, b.op("mul", rest, rest), terms[start::2]) for start in (0, 1))
    turns = b.op("mul", count, number(0.25))
    share = b.op("sub", turns, b.op("floor", turns))  # 0, ¼, ½ or ¾.

    def distance(centre: float) -> Value:
        return b.op("abs", b.op("sub", share, number(centre)))

    is_sideways, near = b.op("eq", distance(0.5), number(0.25)), b.op("mul", odd, rest)
    value = b.op("select", is_sideways, *((near, even) if quarters else (even, near)))
    is_negative = b.op("lt", distance(5 / 8 - quarters / 4), number(0.25))
    return b.op("select", is_negative, b.op("neg", value), value)


def atan2(b: Builder, y: Value, x: Value) -> Value:
    def number(value: float) -> Value:
        return b.constant(value, x.dtype)

    def reflect(condition: Value, about: float, angle: Value) -> Value:
        return b.op("select", condition, b.op("sub", number(about), angle), angle)

    rise, run = b.op("abs", y), b.op("abs", x)
    steep = b.op("gt", rise, run)
    low, high = b.op("select", steep, run, rise), b.op("select", steep, rise, run)
    # Past 22.5°, measure back from 45°.
    far = b.op("gt", low, b.op("mul", high, number(_TAN_EIGHTH)))
    top = b.op("select", far, b.op("sub", high, low), low)
    bottom = b.op("select", far, b.op("add", high, low), high)
    tie = b.op("eq", low, high)  # Includes 0/0 and inf/inf.
    t = b.op("select", tie, number(0), b.op("div", top, bottom))
    far = b.op("select", tie, b.op("gt", high, number(0)), far)

    squared = b.op("mul", t, t)
    series = polynomial(b, squared, _COEFFICIENTS)
    angle = b.op("add", b.op("mul", b.op("mul", t, squared), series), t)
    angle = reflect(steep, np.pi / 2, reflect(far, np.pi / 4, angle))
    leftward = b.op("lt", b.op("copysign", number(1), x), number(0))
    return b.op("copysign", reflect(leftward, np.pi, angle), y)
