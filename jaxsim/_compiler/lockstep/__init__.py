"""Runs a function of one scene on XLA, for a whole batch in step: `vmap`, made for simulation.

`jax.vmap` takes both sides of every branch, and gives each scene its own copy of whatever a branch
reads, so a row's index turns a slice into a gather. It also puts the batch first, which leaves
vectors of three in the innermost loop. Here the batch comes last, and a branch is taken under a
mask, and only if some scene needs it.

The result is not meant to be differentiated: derivatives are taken for one scene, beforehand.
"""

from jaxsim._compiler.lockstep.control import in_lockstep

__all__ = ["in_lockstep"]
