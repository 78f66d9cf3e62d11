"""`atan2` in plain arithmetic: every hinge needs it, and libm's takes a lane at a time."""

from __future__ import annotations

import numpy as np

from jaxsim._fused.builder import Builder
from jaxsim._fused.ir import Value

_TAN_EIGHTH = np.tan(np.pi / 8)

# P(t²) in atan(t) = t + t³ P(t²) for |t| <= tan(π/8): the Taylor series, economised to the fewest
# terms that reach float64's rounding.
_TAYLOR = np.polynomial.Polynomial([(-1) ** (n + 1) / (2 * n + 3) for n in range(30)])
_ECONOMISED = _TAYLOR.convert((0, _TAN_EIGHTH**2), np.polynomial.Chebyshev).truncate(11)
_COEFFICIENTS = _ECONOMISED.convert(kind=np.polynomial.Polynomial).coef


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

    squared, series = b.op("mul", t, t), number(0)
    for coefficient in _COEFFICIENTS[::-1]:
        series = b.op("add", b.op("mul", series, squared), number(coefficient))
    angle = b.op("add", b.op("mul", b.op("mul", t, squared), series), t)
    angle = reflect(steep, np.pi / 2, reflect(far, np.pi / 4, angle))
    leftward = b.op("lt", b.op("copysign", number(1), x), number(0))
    return b.op("copysign", reflect(leftward, np.pi, angle), y)
