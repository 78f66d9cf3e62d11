"""Loops over time whose reverse pass keeps about 2√n states for n steps.

It keeps the state at the start of each group of steps. On the way back it runs one group again,
keeping every state, and then each step again, keeping all its values.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import lax

from jaxsim._compiler import in_any_lane
from jaxsim._math.spatial import Array
from jaxsim._physics.loops import fold, rarely, when

T = TypeVar("T")

_FEW = 1024  # Steps. Groups would save little memory, and take longer to compile.

_checkpoint = functools.partial(jax.checkpoint, prevent_cse=False)


def checkpoint_spacing(steps: int) -> int:
    """The steps in a group, or 0 for no groups."""
    return math.isqrt(steps) if steps > _FEW else 0


def repeat_while(
    goes_on: Callable[[T], Array], change: Callable[[T], T], value: T, most: int, group: int
) -> T:
    """A while loop that is known to end within `most` turns."""
    if 1 < group < most:
        change = functools.partial(repeat_while, goes_on, change, most=group, group=0)
        most = -(-most // group)
    turn = _checkpoint(lambda value, _: (when(goes_on(value), change, value), None))
    return lax.scan(turn, value, length=most)[0]


def repeat_until(
    is_done: Callable[[T], Array],
    may_go_on: Callable[[T], Array],
    change: Callable[[T], T],
    value: T,
    lead: Array,
    most: int,
) -> tuple[T, Array]:
    """A loop that mostly takes one turn. The rest are in groups, to be skipped quickly.

    While one scene in a register takes more, those that `may_go_on` start on the next call's turns
    rather than idle. Their `lead`, which is also returned, counts the calls that they have done.
    """
    size = math.isqrt(most - 1) + 1

    def with_flag(value: T, lead: Array) -> tuple[T, Array, Array]:
        is_behind = lead <= 0
        return value, lead, is_behind | (in_any_lane(is_behind) & may_go_on(value))

    def once(carry: tuple[T, Array, Array]) -> tuple[T, Array, Array]:
        changed = change(carry[0])
        return with_flag(changed, carry[1] + is_done(changed))

    def repeated(body: Callable[[Any], Any], carry: Any) -> Any:
        return fold(lambda own, _: rarely(own[2], body, own), carry, size)

    value, lead, _ = repeated(functools.partial(repeated, once), with_flag(value, lead))
    return value, lead - 1


def scan_in_groups(
    body: Callable[[T, Array], tuple[T, Any]], value: T, items: Array, group: int, idle: int
) -> tuple[T, Any]:
    """`lax.scan`, whose `body` must leave the value alone for the item `idle`."""
    if not 1 < group < len(items):
        return lax.scan(body, value, items)
    padded = jnp.pad(items, (0, -len(items) % group), constant_values=idle)
    grouped = _checkpoint(functools.partial(lax.scan, body))
    value, results = lax.scan(grouped, value, padded.reshape(-1, group))
    return value, jax.tree.map(lambda x: lax.collapse(x, 0, 2)[: len(items)], results)
