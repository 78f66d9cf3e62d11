"""Lets the scenes in one register share a list, so that its entries index memory alike in all.

On XLA, on a GPU and alone, a scene shares with no other, and each of these returns its argument.
A function must give the same results whichever scenes it shares with.
"""

from __future__ import annotations

import jax

from jaxsim._compiler.intrinsics import intrinsic


@intrinsic
def in_any_lane(flag: jax.Array) -> jax.Array:
    """() bool: set if it is in any scene of the register that has come this way."""
    return flag | False


@intrinsic
def in_every_lane(index: jax.Array) -> jax.Array:
    """An integer () that the caller knows to be the same in all those scenes.

    What it indexes is then loaded for all at once. A gather would cost what the lanes save.
    """
    return index + 0


@intrinsic
def outgrows_sharing(flag: jax.Array) -> jax.Array:
    """() bool. If it is set where scenes share, the whole call is begun again, one at a time."""
    return flag | False


# The operation of the intermediate form for each. It takes the value, and the lanes that run.
SHARING = {"in_any_lane": "some", "in_every_lane": "first", "outgrows_sharing": "give_up"}
