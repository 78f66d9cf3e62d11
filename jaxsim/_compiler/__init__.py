"""Turns a JAX function of one scene into one native kernel. Knows no physics."""

from jaxsim._compiler.ir import UnsupportedError
from jaxsim._compiler.kernel import core_count
from jaxsim._compiler.lowering import placeholder, unrolling
from jaxsim._compiler.primitive import fuse

__all__ = ["UnsupportedError", "core_count", "fuse", "placeholder", "unrolling"]
