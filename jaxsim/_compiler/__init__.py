"""Turns a JAX function of one scene into one native kernel. Knows no physics."""

from jaxsim._compiler.closures import Closure, by_path, close_over, from_paths
from jaxsim._compiler.interrupts import as_interrupt, interrupt
from jaxsim._compiler.ir import UnsupportedError
from jaxsim._compiler.kernel import core_count
from jaxsim._compiler.lowering import placeholder, unrolling
from jaxsim._compiler.primitive import fuse

__all__ = [
    "Closure",
    "UnsupportedError",
    "as_interrupt",
    "by_path",
    "close_over",
    "core_count",
    "from_paths",
    "fuse",
    "interrupt",
    "placeholder",
    "unrolling",
]
