"""A step that is too long for the motion of a tree is taken in *parts*: halves, quarters and so on.

The measure is the *strain*, the angular acceleration that drives do not account for. It is great
where a chain whips, a gimbal nears its lock, or tension shakes a light link. It fades slowly, so
that a vibration is not given a long step each time that it passes through its middle.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array, angular, where
from jaxsim._model.types import Books, Memory, Model, State, Status
from jaxsim._physics.dynamics.kinematics import spread
from jaxsim._physics.kick import Kick, driven_change
from jaxsim._physics.loops import when
from jaxsim._physics.passes import turning
from jaxsim._physics.step import flag

_HALVINGS = 6
MOST_PARTS = 2**_HALVINGS
# A refusal adds a halving or more, and the fading within one step undoes less than one.
MOST_REFUSALS = _HALVINGS + 1
_FADING = 0.99  # In a part.
# These are in radians: the strain times the square of a part's length.
_AIMED = 0.001  # Whipping chains then keep their energy to about 1 %.
_REFUSED = 4 * _AIMED  # The part is begun again, shorter. Up to this, a step stays whole.
_UNTRUSTED = 0.05  # In a part that can be no shorter.
_LAST_STEP = 2**31 // MOST_PARTS - 1  # After it, the parts could not be counted in an int32.


class Part(NamedTuple):
    count: Array  # () int32: so many of these make a step.
    length: Array  # () int32, in the shortest parts.
    done: Array  # () int32: what comes before it in the step, likewise.

    def model(self, whole: Model) -> Model:
        return dataclasses.replace(whole, dt=whole.dt / self.count.astype(whole.dt.dtype))

    def state(self, model: Model, whole: State) -> State:
        """With a clock that counts such parts."""
        steps = whole.memory.steps * self.count + self.done * self.count // MOST_PARTS
        owed = whole.memory.owed / self.lag(model)
        return dataclasses.replace(whole, memory=whole.memory._replace(steps=steps, owed=owed))

    def lag(self, model: Model) -> Array:
        """The factor on what a velocity is owed. Euler's is half of whichever step comes next."""
        return 1 if model.options.integrator == "leapfrog" else self.count.astype(model.dt.dtype)


def next_part(model: Model, memory: Memory, done: Array) -> Part:
    """The longest that the strain allows, and that ends on a multiple of its own length."""
    excess = memory.strain * lax.stop_gradient(model.dt) ** 2 / _AIMED

    def halve(part: Part) -> Part:
        for count in (2**k for k in range(_HALVINGS)):
            length = MOST_PARTS // count
            is_too_long = (excess > count**2) | (done % length != 0)
            half = Part(jnp.int32(2 * count), jnp.int32(length // 2), done)
            part = jax.tree.map(functools.partial(where, is_too_long), half, part)
        return part

    is_split = ((excess > _REFUSED / _AIMED) | (done > 0)) & (memory.steps < _LAST_STEP)
    return when(is_split, halve, Part(jnp.int32(1), jnp.int32(MOST_PARTS), done))


class Verdict(NamedTuple):
    strain: Array  # () rad/s², to remember.
    moves: Array  # () bool: the kick is a step's. A sample's is never refused.
    is_refused: Array
    is_untrusted: Array


def _strain(kick: Kick, span: Array) -> Array:
    model, every = kick.model, turning(kick.model, kick.acceleration)

    def discounted(_: Array) -> Array:
        own = jnp.abs(every)
        if kick.drives is not None:
            driven = turning(model, driven_change(kick)) * lax.stop_gradient(1 / kick.duration)
            own = jnp.minimum(own, jnp.abs(every - driven))
        if kick.gaps:  # A contact that catches a body gives one sharp kick, whatever the step.
            touches = jnp.array([table.is_needed for table in kick.tables[: len(kick.gaps)]]).any()
            last = jnp.abs(turning(model, kick.memory.trend[0]))
            own = where(touches, jnp.minimum(own, last), own)
        return own.max()

    strain = jnp.abs(every).max()
    return when(strain * span > _AIMED / 4, discounted, strain)


def _felt(kick: Kick) -> Array:
    """rad/s² of the bodies with mass. Near its lock, a gimbal's own angles race to no effect."""
    model = kick.model.rolled()
    spins = angular(spread(model, kick.posture, kick.acceleration).bodies)
    return lax.stop_gradient(where(model.bodies.mass[:, None] > 0, jnp.abs(spins), 0.0).max())


def judge(kick: Kick, part: Part, steps: Array, moves: Array) -> Verdict:
    span = lax.stop_gradient(kick.model.dt) ** 2
    strain = _strain(kick, span)
    is_untrusted = strain * span > _UNTRUSTED
    is_untrusted = when(is_untrusted, lambda _: _felt(kick) * span > _UNTRUSTED, is_untrusted)
    # A failed kick has left out the very forces that would have shown the strain.
    strain = where(kick.has_failed, jnp.maximum(strain, _UNTRUSTED / span), strain)
    can_split = moves & (part.count < MOST_PARTS) & (steps < _LAST_STEP)
    is_refused = can_split & (strain * span > 1.01 * _REFUSED)  # Clear of rounding.
    faded = _FADING * kick.memory.strain
    most = _REFUSED * part.length.astype(span.dtype) ** 2 / span  # It asks for the shortest parts.
    strain = jnp.minimum(where(strain > faded, strain, faded), most)
    return Verdict(strain, moves, is_refused, is_untrusted | kick.has_failed)


def joined(
    model: Model, before: State, after: State, part: Part, verdict: Verdict
) -> tuple[State, Array]:
    """The state after a part, with its clock in whole steps again, and how much of one is done."""
    done, old, books = part.done + part.length, before.memory, after.memory.books
    earlier = jax.tree.map(lambda own: where(part.done > 0, own, 0.0), old.books)
    books = Books(books.work, books.jolt + earlier.jolt, books.jolt_forces + earlier.jolt_forces)
    is_last = done == MOST_PARTS
    steps = old.steps + is_last
    owed = after.memory.owed * part.lag(model)
    memory = after.memory._replace(steps=steps, owed=owed, strain=verdict.strain, books=books)
    status = after.status | flag(verdict.is_untrusted, Status.STEP_TOO_LONG)
    return dataclasses.replace(after, status=status, memory=memory), where(is_last, 0, done)
