"""`exp`, `log`, `erf` and their kin in plain arithmetic, because libm's take a lane at a time."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxsim._compiler.builder import Builder
from jaxsim._compiler.ir import INDEX, Value
from jaxsim._compiler.trigonometry import polynomial

# Parts that sum to ln 2. The first is short, so its whole multiples are exact.
_LN2 = (0.693145751953125, 1.4286068203094173e-06)
_ERFC_CENTRE = 4.0  # (x - 4) / (x + 4) maps the half line to [-1, 1].


class _Floats:
    """Arithmetic in one type, on values and plain numbers alike."""

    def __init__(self, b: Builder, dtype: np.dtype) -> None:
        self.b, self.dtype, self.info = b, dtype, np.finfo(dtype)
        self.bits, self.is_double = np.dtype(f"i{dtype.itemsize}"), dtype.itemsize == 8

    def __call__(self, op: str, *args: Any) -> Value:
        values = (x if isinstance(x, Value) else self.b.constant(x, self.dtype) for x in args)
        return self.b.op(op, *values)

    def at_most(self, x: Value, limit: float) -> Value:
        """NaN passes, here and in `at_least`."""
        return self("select", self("gt", x, limit), limit, x)

    def at_least(self, x: Value, limit: float) -> Value:
        return self("select", self("lt", x, limit), limit, x)

    def shift(self, op: str, bits: Value) -> Value:
        """Between the lowest bits and the exponent's."""
        return self.b.op(op, bits, self.b.constant(self.info.nmant, self.bits))

    def two_to(self, whole: Value) -> Value:
        # In this sum the last bit is worth one, so the lowest hold the biased exponent.
        biased = self("add", whole, 2.0**self.info.nmant + self.info.maxexp - 1)
        return self.b.bitcast(self.shift("shl", self.b.bitcast(biased, self.bits)), self.dtype)

    def scaled(self, whole: Value, small: Value) -> Value:
        """2ⁿ (1 + q), through two factors whose exponents are both in range."""
        half = self("floor", self("mul", whole, 0.5))
        first = self.two_to(half)
        return self("mul", self("fma", small, first, first), self.two_to(self("sub", whole, half)))

    def reduced(self, x: Value) -> tuple[Value, Value]:
        """A whole n and a small q with exp(x) = 2ⁿ (1 + q)."""
        whole, rest = self("roundeven", self("mul", x, 1 / math.log(2))), x
        for part in _LN2:
            rest = self("fma", whole, -part, rest)
        # Taylor's series, to below rounding at ln 2 / 2.
        terms = [1 / math.factorial(n) for n in range(2, 14 if self.is_double else 8)]
        return whole, self("fma", self("mul", rest, rest), polynomial(self.b, rest, terms), rest)

    def chebyshev(self, t: Value, coefficients: np.ndarray) -> Value:
        """Clenshaw's sum of the terms that matter in this type."""
        floor = max(float(self.info.eps) / 8, 1e-16)  # A fit's coefficients are noise below that.
        count = np.flatnonzero(np.abs(coefficients) > floor)[-1] + 1
        twice, last, before = self("add", t, t), *[self.b.constant(0, self.dtype)] * 2
        for coefficient in coefficients[count - 1 : 0 : -1]:
            last, before = self("fma", twice, last, self("sub", coefficient, before)), last
        return self("add", self("fma", t, last, self("neg", before)), coefficients[0])


def exp(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    limit = 1.25 * math.log(f.info.max)  # Past both overflow and the last denormal.
    return f.scaled(*f.reduced(f.at_least(f.at_most(x, limit), -limit)))


def exp2(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    limit = 1.25 * f.info.maxexp
    whole = f("roundeven", x := f.at_least(f.at_most(x, limit), -limit))
    more, small = f.reduced(f("mul", f("sub", x, whole), math.log(2)))
    return f.scaled(f("add", whole, more), small)


def expm1(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    whole, small = f.reduced(f.at_least(f.at_most(x, math.log(f.info.max) + 0.25), -40))
    half = f.two_to(f("sub", whole, 1))  # The power itself overflows a little too soon.
    large = f("mul", f("fma", half, small, f("sub", half, 0.5)), 2)
    return f("copysign", f("select", f("eq", whole, 0), small, large), x)  # Also that of a zero.


def tanh(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    whole, small = f.reduced(f("mul", f.at_most(f("abs", x), 20), 2))
    power = f.two_to(whole)
    grown = f("fma", power, small, f("sub", power, 1))
    return f("copysign", f("div", grown, f("add", grown, 2)), x)


def _half_angle(f: _Floats, x: Value) -> tuple[Value, Value]:
    """2 sinh and 2 cosh of |x| / 2. The exponential of x itself would overflow too soon."""
    grown = expm1(f.b, f.at_most(f("mul", f("abs", x), 0.5), 0.75 * math.log(f.info.max)))
    power = f("add", grown, 1)
    return f("add", grown, f("div", grown, power)), f("add", power, f("div", 1, power))


def sinh(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    odd, even = _half_angle(f, x)
    result = f("copysign", f("mul", odd, f("mul", even, 0.5)), x)
    return f("select", f("lt", f("abs", x), f.info.eps), x, result)  # Half of x may underflow.


def cosh(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    odd, _ = _half_angle(f, x)
    return f("fma", odd, f("mul", odd, 0.5), 1)


def logistic(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    return f("div", 1, f("add", exp(b, f("neg", x)), 1))


def _logarithm(f: _Floats, x: Value, join: Callable[[Value, Value], Value]) -> Value:
    """`join` makes it from a whole n and a small r with x = 2ⁿ exp(r)."""
    b = f.b
    is_denormal = f("lt", x, f.info.tiny)
    bits = b.bitcast(f("select", is_denormal, f("mul", x, 2.0**f.info.nmant), x), f.bits)
    # x = 2ⁿ (1 + q), with 1 + q between √½ and √2.
    least = b.bitcast(b.constant(math.sqrt(0.5), x.dtype), f.bits)
    exponent = f.shift("ashr", b.op("sub", bits, least))
    q = f("sub", b.bitcast(b.op("sub", bits, f.shift("shl", exponent)), x.dtype), 1)
    whole = b.convert(b.convert(exponent, INDEX), x.dtype)
    whole = f("sub", whole, f("select", is_denormal, f.info.nmant, 0))
    # log(1 + q) = 2 atanh(s), and 2 s = q - s q keeps the leading term exact.
    s = f("div", q, f("add", q, 2))
    squared = f("mul", s, s)
    series = polynomial(b, squared, [2 / n for n in range(3, 23 if f.is_double else 11, 2)])
    result = join(whole, f("fma", s, f("fma", squared, series, f("neg", q)), q))
    outside = f("select", f("eq", x, 0), -np.inf, f("select", f("lt", x, 0), np.nan, x))
    return f("select", f("and", f("gt", x, 0), f("lt", x, np.inf)), result, outside)


def log(b: Builder, x: Value) -> Value:
    f, (high, low) = _Floats(b, x.dtype), _LN2
    return _logarithm(f, x, lambda whole, rest: f("fma", whole, high, f("fma", whole, low, rest)))


def log2(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    return _logarithm(f, x, lambda whole, rest: f("fma", rest, 1 / math.log(2), whole))


def log1p(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    total = f("add", x, 1)
    lost = f("div", f("sub", x, f("sub", total, 1)), total)  # In rounding the sum.
    result = f("add", log(b, total), f("select", f("eq", lost, lost), lost, 0))
    return f("copysign", result, x)  # Also that of a zero.


def _hyperbolic_angle(f: _Floats, size: Value, excess: Value) -> Value:
    """log(1 + excess). For a huge size the excess is twice that, and may have overflowed."""
    is_huge = f("gt", size, 1 / f.info.eps)
    angle = log1p(f.b, f("select", is_huge, size, excess))
    return f("add", angle, f("select", is_huge, math.log(2), 0))


def asinh(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    size, square = f("abs", x), f("mul", x, x)
    excess = f("add", size, f("div", square, f("add", f("sqrt", f("add", square, 1)), 1)))
    return f("copysign", _hyperbolic_angle(f, size, excess), x)


def acosh(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    above = f("sub", x, 1)
    return _hyperbolic_angle(f, x, f("fma", f("sqrt", above), f("sqrt", f("add", x, 1)), above))


def _fit(function: Callable[[np.ndarray], np.ndarray], terms: int) -> np.ndarray:
    """Chebyshev coefficients on [-1, 1], from so many points that their roundings average out."""
    from scipy.fft import dct  # SciPy comes with JAX, but is slow to load.

    points = 4096
    nodes = np.cos(np.pi * (np.arange(points) + 0.5) / points)
    coefficients: np.ndarray = dct(function(nodes))[:terms] / points
    coefficients[0] /= 2
    return coefficients


@functools.cache
def _erfc_series() -> np.ndarray:
    from scipy.special import erfcx

    def level(t: np.ndarray) -> Any:
        x = _ERFC_CENTRE * (1 + t) / (1 - t)
        return (1 + 2 * x) * erfcx(x)

    return _fit(level, 26)


def erfc(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    size = f.at_most(f("abs", x), 28)  # Where the result has underflowed.
    t = f("div", f("sub", size, _ERFC_CENTRE), f("add", size, _ERFC_CENTRE))
    scaled = f("div", f.chebyshev(t, _erfc_series()), f("fma", size, 2, 1))
    square = f("mul", size, size)
    lost = f("fma", size, size, f("neg", square))  # The exponential would magnify this rounding.
    tail = f("mul", exp(b, f("neg", square)), f("fma", f("neg", lost), scaled, scaled))
    return f("select", f("lt", x, 0), f("sub", 2, tail), tail)


def erf(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    terms = [
        2 / math.sqrt(math.pi) * (-1) ** n / math.factorial(n) / (2 * n + 1)
        for n in range(18 if f.is_double else 10)
    ]
    near = f("mul", x, polynomial(b, f("mul", x, x), terms))
    far = f("copysign", f("sub", 1, erfc(b, f("abs", x))), x)
    return f("select", f("lt", f("abs", x), 1), near, far)


@functools.cache
def _erf_inv_series(dtype: np.dtype) -> tuple[float, np.ndarray]:
    """erf⁻¹(x) / (x s) against s = √(4 - log(1 - x²)), from 2 up to the s that is given too."""
    from scipy.special import erfcinv, erfinv

    top = math.sqrt(4 - math.log(np.finfo(dtype).eps / 2))

    def level(t: np.ndarray) -> Any:
        s = 2 + (top - 2) * (t + 1) / 2
        w = (s - 2) * (s + 2)
        x = np.sqrt(-np.expm1(-w))
        return np.where(x < 0.5, erfinv(x), erfcinv(np.exp(-w) / (1 + x))) / (x * s)

    return top, _fit(level, 56)


def erf_inv(b: Builder, x: Value) -> Value:
    f = _Floats(b, x.dtype)
    top, series = _erf_inv_series(x.dtype)
    s = f("sqrt", f("sub", 4, log(b, f("fma", f("neg", x), x, 1))))
    level = f.chebyshev(f("fma", f("sub", s, 2), 2 / (top - 2), -1), series)
    return f("mul", x, f("select", f("eq", f("abs", x), 1), np.inf, f("mul", level, s)))
