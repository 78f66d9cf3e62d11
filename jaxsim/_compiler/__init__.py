"""Turns a JAX function of one scene into one native kernel. Knows no physics.

`fuse(function)` binds a JAX primitive that carries the function's jaxpr. Batching merges all `vmap`
axes into one, and a derivative is the same primitive around the jaxpr of `jax.jvp` or `jax.vjp`.

The kernel differs from XLA in a few ways. Sums and functions may round differently, and `exp`,
`log`, `tanh`, `erf` and their kin have a relative error under 5 ε. A product with a literal zero is
zero even if the other factor is not finite. In reverse mode, an extreme that three or more values
tie for shares its derivative unevenly, and a Cholesky factor depends only on the triangle that it
reads. Integers, and the bits of `jax.random`'s default partitionable Threefry, are exactly XLA's.

On the CPU, each scene's own arrays are copied to scratch memory, and those that the batch shares
are copied once for each thread. Two kinds are read in place: shared weights (over 256 elements that
go into a product as they are), and any other matrix of over 16 rows and columns, such as a height
field. A matrix that the function first changes, casts or joins to another does not count as
weights, so each lane works on a copy, at about half the speed.
"""

from jaxsim._compiler.closures import Closure, by_path, close_over, from_paths
from jaxsim._compiler.cores import core_count
from jaxsim._compiler.interrupts import as_interrupt, interrupt
from jaxsim._compiler.intrinsics import placeholder, unrolling
from jaxsim._compiler.ir import UnsupportedError
from jaxsim._compiler.primitive import fuse
from jaxsim._compiler.sharing import in_any_lane, in_every_lane, outgrows_sharing

__all__ = [
    "Closure",
    "UnsupportedError",
    "as_interrupt",
    "by_path",
    "close_over",
    "core_count",
    "from_paths",
    "fuse",
    "in_any_lane",
    "in_every_lane",
    "interrupt",
    "outgrows_sharing",
    "placeholder",
    "unrolling",
]
