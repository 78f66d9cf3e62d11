"""Turns a JAX function of one scene into one native kernel. Knows no physics."""

from jaxsim._fused.ir import UnsupportedError
from jaxsim._fused.kernel import core_count
from jaxsim._fused.lowering import placeholder
from jaxsim._fused.primitive import fuse

__all__ = ["UnsupportedError", "core_count", "fuse", "placeholder"]
