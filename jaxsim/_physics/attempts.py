"""A kick may be refused: a drive did not hold, or the step is too long.

It is then solved again by the same loop that takes the steps, so a kernel has the kick only once.
"""

from __future__ import annotations

import dataclasses
import functools
from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxsim._math.spatial import Array, where
from jaxsim._model.types import Model, State
from jaxsim._physics import splitting
from jaxsim._physics.breaking import Borne, nothing_borne
from jaxsim._physics.constraints.holding import MOST_REVISIONS, Revision, revised, unrevised
from jaxsim._physics.dynamics.loads import Purpose
from jaxsim._physics.kick import Kick
from jaxsim._physics.reports.events import Journal
from jaxsim._physics.splitting import Part, Verdict
from jaxsim._physics.step import Control, find_kick, move
from jaxsim._physics.strains import can_strain
from jaxsim._physics.strains.measuring import MOST_PARTS

MOST = MOST_PARTS + splitting.MOST_REFUSALS + MOST_REVISIONS  # Kicks in a step.


class Attempt(NamedTuple):
    """What the kicks of one step hand to each other."""

    done: Array  # () int32: of the step, in its shortest parts.
    revision: Revision | None
    borne: Borne
    asked: Array  # () the strain at which a sample was refused. The run must not remember it.
    goes_on: Array  # () bool: the last kick was refused, or parts are left.


def first_attempt(model: Model) -> Attempt | None:
    if not can_strain(model.topology):
        return None
    revision, borne = unrevised(model.topology), nothing_borne(model)
    return Attempt(jnp.int32(0), revision, borne, jnp.zeros_like(model.dt), jnp.array(False))


@dataclasses.dataclass(frozen=True)
class Trial:
    kick: Kick
    control: Control
    part: Part | None = None  # These two are None if no kick is ever refused.
    verdict: Verdict | None = None

    def noted(self, state: State, attempt: Attempt) -> tuple[State, Attempt]:
        """With what the next kick must know. The attempt goes on if this one is refused."""
        assert self.verdict is not None
        again, revision = self.verdict.is_refused, attempt.revision
        strain = where(again & self.verdict.moves, self.verdict.strain, state.memory.strain)
        asked = where(again & ~self.verdict.moves, self.verdict.strain, attempt.asked)
        if revision is not None and self.kick.overloaded is not None:
            gives = self.kick.overloaded.any()
            revision = _either(gives, revised(revision, self.kick.overloaded), revision)
            strain, again = where(gives, state.memory.strain, strain), again | gives
            # A step forgets its revisions when its last part has moved, and a sample at once.
            is_kept = again | self.verdict.moves
            revision = _either(is_kept, revision, unrevised(self.kick.model.topology))
        state = dataclasses.replace(state, memory=state.memory._replace(strain=strain))
        return state, attempt._replace(
            revision=revision, asked=where(again, asked, 0.0), goes_on=again
        )

    def move(
        self, state: State, attempt: Attempt | None, keeps_books: bool, journal: Journal | None
    ) -> tuple[State, Journal | None, Attempt | None]:
        kick, control, model = self.kick, self.control, self.kick.model
        if attempt is None or self.part is None or self.verdict is None:
            state, _, journal = move(
                state, kick, control, nothing_borne(model), keeps_books, journal
            )
            return state, journal, None
        moved, borne, journal = move(state, kick, control, attempt.borne, keeps_books, journal)
        state, done = splitting.joined(model, state, moved, self.part, self.verdict)
        revision = _either(done > 0, attempt.revision, unrevised(model.topology))
        return state, journal, Attempt(done, revision, borne, attempt.asked, done > 0)


def _either(condition: Array, one: Revision | None, other: Revision | None) -> Revision | None:
    chosen: Revision | None = jax.tree.map(functools.partial(where, condition), one, other)
    return chosen


def try_kick(
    model: Model, state: State, control: Control, purpose: Array, attempt: Attempt | None
) -> Trial:
    if attempt is None:
        return Trial(find_kick(model, state, control, purpose, None), control)
    moves = purpose == Purpose.MOVE
    part = splitting.next_part(model, state.memory, attempt.done, attempt.asked)
    elapsed = model.dt * (attempt.done.astype(model.dt.dtype) / MOST_PARTS)
    control = control._replace(step=control.step._replace(elapsed=elapsed))
    kick = find_kick(
        part.model(model), part.state(model, state), control, purpose, attempt.revision
    )
    return Trial(kick, control, part, splitting.judge(kick, part, state, moves))
