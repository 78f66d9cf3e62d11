"""Centripetal and gyroscopic forces belong at the time of the poses, which lies within the kick.

So they depend on its result, and the kick is solved in *passes* until the velocity that they were
taken at is the one that comes out. That makes the step symmetric in time, which keeps its energy.

The first pass starts from a forecast of that velocity, and later ones reuse the same factors. They
end when the two agree to `_SETTLED` rad a step, which is loosened while contacts, limits or bounded
drives are being solved. If `_MOST` passes find no such velocity, the step is split.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, divide, dot, minmod, norm, where
from jaxsim._model.motion import Velocity
from jaxsim._model.types import Memory, Model
from jaxsim._physics.loops import fold, rarely, when

T = TypeVar("T")

_MOST = 16
# Errors here are in radians a step, which is also the relative error that they leave in a velocity.
_SETTLED = {"float32": 1e-7, "float64": 1e-8}
_FAILED = 1e-3  # After the last pass.
_HOPELESS = 100.0


def turning(model: Model, velocity: Velocity) -> Array:
    """rad/s of all that those forces depend on."""
    forest = model.topology.forest
    spins = angular(velocity.roots[forest.slot_of[forest.trunks]])
    return jax.lax.stop_gradient(jnp.append(velocity.rates * model.dofs.per_size, spins))


def pace(model: Model, velocity: Velocity) -> Array:
    """rad/s at which the trees turn."""
    return norm(turning(model, velocity))


def foreseen(memory: Memory) -> Velocity:
    """The velocity at the time of the poses, as the last steps suggest."""
    return memory.velocity + memory.trend[1] * memory.owed


def next_trend(
    memory: Memory, acceleration: Velocity, is_smooth: Array, may_be_struck: Array | None
) -> tuple[Velocity, ...]:
    """If an impact may be part of the acceleration, only what the last one had too will last."""
    if not memory.trend:
        return ()
    jerk = (acceleration - memory.trend[0]) * where(is_smooth, 1.0, 0.0)
    if may_be_struck is None:
        return acceleration, acceleration + jerk
    lasting = jax.tree.map(minmod, acceleration, memory.trend[0])
    return acceleration, when(may_be_struck, lambda _: lasting, acceleration + jerk)


class _Tried(NamedTuple):
    result: Velocity
    miss: Array  # From the guess to that, as `turning` gives it.


def _extrapolated(last: _Tried, earlier: tuple[_Tried, _Tried]) -> Velocity:
    """Anderson's guess. Alone, passes would spiral outwards round the nutation of a fast wheel."""
    one, other = (last.miss - own.miss for own in earlier)
    ridge = 1 + 64 * jnp.finfo(one.dtype).eps ** 0.75
    first, second, both = ridge * dot(one, one), ridge * dot(other, other), dot(one, other)
    along, across, size = dot(one, last.miss), dot(other, last.miss), first * second - both**2
    shares = (second * along - both * across, first * across - both * along)
    guess = last.result
    for own, share in zip(earlier, shares, strict=True):
        guess -= (last.result - own.result) * divide(share, size, size > 0)
    return guess


class _Progress(NamedTuple):
    solved: Any
    guess: Velocity
    earlier: tuple[_Tried, _Tried]
    goes_on: Array
    has_failed: Array


def in_passes(
    model: Model,
    attempt: Callable[[T, Velocity], tuple[T, Velocity]],
    blank: T,
    guess: Velocity,
    slack: Array,
    share: Array,
) -> tuple[T, Array]:
    """The last attempt's solution, and whether the passes failed.

    `attempt(solution to overwrite, guess)` also gives the velocity that the guess should have been.
    An error of `slack` rad/s, or of a `share` of the velocity, does not matter. If the step is far
    too long for the motion, there is no such velocity, and a last pass leaves those forces out, so
    the run stays finite.
    """
    dt, nothing = model.dt, jax.tree.map(jnp.zeros_like, guess)

    def one_pass(now: _Progress, count: Array) -> _Progress:
        solved, result = attempt(now.solved, now.guess)
        before, after = turning(model, now.guess), turning(model, result)
        last, allowed = _Tried(result, after - before), _SETTLED[dt.dtype.name] + share
        # By their squares, as most steps then take no root.
        is_settled = dt**2 * dot(last.miss, last.miss) <= allowed**2

        def is_slack(_: Array) -> Array:
            speed = norm(jnp.append(before, after))
            return dt * norm(last.miss) * speed <= allowed * speed + slack

        is_settled = when(~is_settled, is_slack, is_settled)

        def retry(now: _Progress) -> _Progress:
            error = dt * norm(last.miss)
            guess = when(count >= 2, lambda _: _extrapolated(last, now.earlier), result)
            is_last = count == _MOST - 2
            fails = (count > 0) & ~(error < where(is_last, _FAILED, _HOPELESS))
            guess = jax.tree.map(lambda part: where(fails, 0.0, part), guess)
            return _Progress(None, guess, (last, now.earlier[0]), ~is_last | fails, fails)

        done = now._replace(solved=None, goes_on=jnp.array(False))
        return when(~is_settled & ~now.has_failed, retry, done)._replace(solved=solved)

    def maybe_pass(now: _Progress, count: Array) -> _Progress:
        return rarely(now.goes_on, lambda now: one_pass(now, count), now)

    untried = _Tried(nothing, jnp.zeros_like(turning(model, guess)))
    first = _Progress(blank, guess, (untried, untried), jnp.array(True), np.False_)
    last = fold(maybe_pass, first, _MOST)
    return last.solved, last.has_failed
