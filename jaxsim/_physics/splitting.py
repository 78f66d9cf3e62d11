"""A step that is too long for its motion is taken in *parts*: halves, quarters and so on.

The measure is the *strain*. It fades slowly, so that a vibration is not given a long step each time
that it passes through its middle.

A refused kick is begun again in parts that are half as long as the bound allows. Each part is an
ordinary step of a model with a shorter `dt`, and of a state whose `steps` count such parts, so the
rest of the physics knows nothing of splitting. Commands and pushes hold through all the parts.

The status is `STEP_TOO_LONG` if even the shortest part is too long (a spring of over 25 rad a step,
or a spin of over 200), or if a mechanism stays near that for long enough to drift by about 1 % of
its energy. Drag never sets it, as it is stable at any rate. A run with that status goes on in
longer parts, so as not to hold up its batch. After `_LAST_STEP` no step is split, and one that is
3.5 times too long sets the status.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._math.spatial import Array, where
from jaxsim._model.types import Memory, Model, State, Status
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import when
from jaxsim._physics.step import flag
from jaxsim._physics.strains import find_strain
from jaxsim._physics.strains.measuring import MOST_PARTS, ROUGH_PARTS, asking_for

_HALVINGS = MOST_PARTS.bit_length() - 1
# A refusal adds a halving or more, and the fading within one step undoes less than two.
MOST_REFUSALS = _HALVINGS + 2
_FADING = 0.99  # In a part.
# These are the strain times the square of a part's length.
_REFUSED = 1.0  # The part is begun again, shorter. Up to this, a step stays whole.
_AIMED = _REFUSED / 4
_UNTRUSTED = 12.5  # In a step that cannot be split.
_MOST_DOUBT = 2000  # Squares, summed over parts that can be no shorter: about 1 % of the energy.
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


def next_part(model: Model, memory: Memory, done: Array, asked: Array) -> Part:
    """The longest that the strain allows, and that ends on a multiple of its own length."""
    excess = jnp.maximum(memory.strain, asked) * lax.stop_gradient(model.dt) ** 2 / _AIMED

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
    strain: Array  # () 1/s², to remember.
    doubt: Array
    moves: Array  # () bool: the kick is a step's, and not a sample's.
    is_refused: Array
    is_untrusted: Array


def judge(kick: Kick, part: Part, whole: State, moves: Array) -> Verdict:
    span = lax.stop_gradient(kick.model.dt) ** 2
    strain, felt, swerving = find_strain(kick)
    is_shortest, is_rough = part.count == MOST_PARTS, part.count < ROUGH_PARTS
    is_doubtful = swerving * span > where(is_shortest, _AIMED, _REFUSED)
    doubt = kick.memory.doubt + where(is_doubtful, (swerving * span) ** 2, 0.0)
    bound = where(is_rough, _UNTRUSTED, _REFUSED * part.length.astype(span.dtype) ** 2)
    is_too_fast = felt * span > bound
    # A failed kick has left out the very forces that would have shown the strain.
    strain = where(kick.has_failed, jnp.maximum(strain, _UNTRUSTED / span), strain)
    # Only from rough parts is it seen whether shorter ones can save the run.
    is_lost = (is_too_fast & ~is_rough) | ((whole.status & Status.STEP_TOO_LONG) != 0)
    can_split = (is_rough | ~(is_shortest | is_lost)) & (whole.memory.steps < _LAST_STEP)
    is_refused = can_split & (strain * span > 1.01 * _REFUSED)  # Clear of rounding.
    faded = _FADING * kick.memory.strain
    most = where(is_rough | is_lost, asking_for(ROUGH_PARTS), _REFUSED * MOST_PARTS**2)
    most /= lax.stop_gradient(kick.step.dt) ** 2
    strain = jnp.minimum(where(strain > faded, strain, faded), most)
    is_untrusted = is_too_fast | (doubt > _MOST_DOUBT) | kick.has_failed
    return Verdict(strain, doubt, moves, is_refused, is_untrusted)


def joined(
    model: Model, before: State, after: State, part: Part, verdict: Verdict
) -> tuple[State, Array]:
    """The state after a part, with its clock in whole steps again, and how much of one is done."""
    done, old = part.done + part.length, before.memory
    is_last = done == MOST_PARTS
    steps = old.steps + is_last
    owed = after.memory.owed * part.lag(model)
    memory = after.memory._replace(
        steps=steps, owed=owed, strain=verdict.strain, doubt=verdict.doubt
    )
    status = after.status | flag(verdict.is_untrusted, Status.STEP_TOO_LONG)
    return dataclasses.replace(after, status=status, memory=memory), where(is_last, 0, done)
