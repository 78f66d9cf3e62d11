"""Quotients and square roots in float32, rounded as the CPU's are, without a branch.

ptxas's own branch to a subroutine for unusual operands, which lengthens the code and its assembly.
Here an estimate is corrected by its exact residual. Where that fails, at zero, at infinity and near
the ends of the range, the GPU's approximation serves: it is exact for the first two, and otherwise
within two units in the last place.
"""

from __future__ import annotations

from collections.abc import Callable

Apply = Callable[..., str]  # From an operation's name and its operands to its result.

_FMA = "llvm.fma.f32"


def _quotient(do: Apply, dividend: str, divisor: str) -> str:
    rough, negated = do("llvm.nvvm.rcp.approx.ftz.f", divisor), do("fneg", divisor)
    inverse = do(_FMA, rough, do(_FMA, negated, rough, "1.0"), rough)
    estimate = do("fmul", dividend, inverse)
    corrected = do(_FMA, do(_FMA, negated, estimate, dividend), inverse, estimate)
    return do("unless", corrected, do("llvm.nvvm.div.full", dividend, divisor))


def _root(do: Apply, square: str) -> str:
    inverse = do("llvm.nvvm.rsqrt.approx.ftz.f", square)
    estimate = do("fmul", square, inverse)
    residual = do(_FMA, do("fneg", estimate), estimate, square)
    corrected = do(_FMA, residual, do("fmul", inverse, "0.5"), estimate)
    return do("unless", corrected, do("llvm.nvvm.sqrt.approx.f", square))


ROUNDED: dict[str, Callable[..., str]] = {"div": _quotient, "sqrt": _root}
