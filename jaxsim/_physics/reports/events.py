"""A journal of what changes during a run: contacts, slips, taut ropes, breaks and stillness.

Each thing that is watched is a *subject* that is on or off, and an entry is one switching.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxsim._math.spatial import Array, angular, divide, linear, norm, where
from jaxsim._model.stacking import indices
from jaxsim._model.topology import Topology
from jaxsim._physics.constraints.lasting import opening_rate
from jaxsim._physics.kick import Kick
from jaxsim._physics.loops import fold, put, take, when

CAPACITY = 1024  # Entries that one call keeps. It can be repeated for the following ones.
_STILL = 1e-3  # m/s and rad/s


class Subject(NamedTuple):
    kind: str  # "contact", "rope", "friction", "joint" or "still".
    members: tuple[int, ...]  # Two links, a segment of rope, or a joint.


class Watched(NamedTuple):
    subjects: list[Subject]  # The gaps come first, and the contacts first among them.
    contacts: int
    gaps: int  # Each contact's friction follows the gaps; then joints, and stillness.
    of_pairs: np.ndarray  # The subject of each pair of shapes.
    of_rows: list[np.ndarray]  # That of each row of each `Gaps` after the contacts, or -1.


@functools.lru_cache(maxsize=64)
def watched(topology: Topology) -> Watched:
    pairs = [Subject("contact", (*own,)) for own in np.sort(topology.pair_links, axis=1).tolist()]
    ropes = range(len(topology.segment_bodies))
    tables: list[list[Subject | None]] = [[Subject("rope", (index,)) for index in ropes]]
    # The upper limit of a distance joint is a rope too.
    for spec in topology.tables_of("limits").values():
        limits = zip(spec.joints, spec.sides, strict=True)
        ties = [(j, side < 0 and topology.joints[j].kind == "distance") for j, side in limits]
        tables.append([Subject("rope", (-1 - j,)) if is_rope else None for j, is_rope in ties])
    gaps = list(dict.fromkeys([*pairs, *(own for table in tables for own in table if own)]))
    number = {subject: index for index, subject in enumerate(gaps)}
    friction = [Subject("friction", own.members) for own in gaps if own.kind == "contact"]
    joints = [Subject("joint", (index,)) for index in range(len(topology.joints))]
    return Watched(
        [*gaps, *friction, *joints, Subject("still", ())],
        len(friction),
        len(gaps),
        indices([number[own] for own in pairs]),
        [indices([number[own] if own else -1 for own in table]) for table in tables if table],
    )


class Journal(NamedTuple):
    on: Array  # (subjects,) bool
    pressed: Array  # (gaps,) s: until when each was last known not to be opening.
    count: Array  # () int32: where the next entry goes. Those outside the capacity are dropped.
    times: Array  # (CAPACITY,) s
    codes: Array  # (CAPACITY,) int32: twice the subject, and 1 more if it came on.
    first: Array | None = None  # (subjects,) s: when each first came on, in place of the entries.


def blank_journal(topology: Topology, dtype: Any) -> Journal:
    subjects, _, gaps, *_ = watched(topology)
    entries = np.zeros(CAPACITY, dtype), np.zeros(CAPACITY, np.int32)
    return Journal(np.zeros(len(subjects), bool), np.zeros(gaps, dtype), np.int32(0), *entries)


def blank_firsts(topology: Topology, dtype: Any) -> Journal:
    """A journal that cannot fill up, as it keeps only `first`."""
    blank = blank_journal(topology, dtype)
    never = np.full(len(blank.on), np.inf, dtype)
    return blank._replace(times=blank.times[:0], codes=blank.codes[:0], first=never)


def first_time(topology: Topology, first: Array, kind: str, members: tuple[int, ...]) -> Array:
    """When a subject of this kind, with at least these members, first came on; or inf."""
    subjects = enumerate(watched(topology).subjects)
    chosen = [i for i, own in subjects if own.kind == kind and set(members) <= set(own.members)]
    return first[indices(chosen)].min()


def _note(journal: Journal, subject: Array, on: Array, time: Array, aloud: Array) -> Journal:
    def enter(journal: Journal) -> Journal:
        journal = journal._replace(on=put(journal.on, subject, on))
        if journal.first is not None:
            known = take(journal.first, subject)
            first = where(aloud & on & (known == np.inf), time, known)
            return journal._replace(first=put(journal.first, subject, first))
        entry = (time, 2 * subject + on.astype(np.int32))
        fits = (journal.count >= 0) & (journal.count < CAPACITY)
        kept = when(aloud & fits, lambda rows: put(rows, journal.count, entry), journal[3:5])
        return Journal(*journal[:2], journal.count + aloud.astype(np.int32), *kept)

    return when(take(journal.on, subject) != on, enter, journal)


def _press(journal: Journal, subject: Array, until: Array) -> Journal:
    return journal._replace(pressed=put(journal.pressed, subject, until))


def _over_rows(
    topology: Topology, kick: Kick, near: list[Array], visit: Callable[..., Any], totals: Any
) -> Any:
    """Apply `visit(totals, table, row, subject)` to each watched row that is `near`."""
    *_, of_pairs, of_rows = watched(topology)
    for table in range(len(topology.contact_sets)):
        pairs = kick.gaps[table].rows.pairs

        def visit_contact(totals: Any, row: Array) -> Any:
            return visit(totals, table, row, take(of_pairs, take(pairs, row)))

        totals = fold(visit_contact, totals, len(near[table]), only=near[table])
    for table, subjects in enumerate(of_rows, len(topology.contact_sets)):
        rows = np.column_stack([indices(range(len(subjects))), subjects])[subjects >= 0]
        totals = fold(lambda own, *row: visit(own, table, *row), totals, rows, only=near[table])
    return totals


def _gap_states(kick: Kick, was_on: Array) -> Array:
    """(gaps, 4) bool: whether each is touching or taut, is pressed, bears friction, and slides."""
    model, memory, small, slipping = kick.model, kick.memory, kick.small, kick.slipping()
    touching = [kick.is_touching(index) for index in range(len(kick.gaps))]

    def visit(states: Array, index: int, row: Array, subject: Array) -> Array:
        gaps, table = kick.gaps[index], kick.tables[index].table
        impulse, (gap, active) = kick.impulse(index, row), take((gaps.gap, touching[index]), row)
        loaded = impulse[0] > small.trifle
        own = [loaded, loaded, False, False]
        if gaps.surfaces is not None:
            within = gap <= jnp.maximum(4 * small.of_row(gaps.rows, row).skin, model.touching)
            static = gaps.surfaces.static_friction
            friction = table.friction if static is None else static
            rough = gaps.has_friction and take(friction, row) > 0
            own = [
                active | (within & (take(was_on, subject) | (memory.steps == 0))),
                loaded
                | (
                    within
                    & (opening_rate(gaps, row, kick.lagging, memory.owed) < 1e-4 * small.slow)
                ),
                loaded & rough,
                loaded & rough & (gaps.has_friction and slipping(index, row)),
            ]
        return put(states, subject, take(states, subject) | jnp.array(own))

    states = jnp.zeros((watched(model.topology).gaps, 4), bool)
    return _over_rows(model.topology, kick, [gaps.near for gaps in kick.gaps], visit, states)


def note_step(journal: Journal, kick: Kick, struck: list[Array], broken: Array) -> Journal:
    """What the force solve shows at the step's start, and then what happens within the step.

    `struck` has, for each row of each `Gaps`, the time into the step of its first impact, or inf.
    """
    model, memory = kick.model, kick.memory
    topology, (subjects, contacts, gaps, *_) = model.topology, watched(model.topology)
    dt, time, always = model.dt, memory.steps * model.dt, jnp.array(True)
    states = _gap_states(kick, journal.on)

    def note_gap(journal: Journal, subject: Array) -> Journal:
        # Bodies part slowly, so once they are clear the parting is dated back to its start.
        (on, presses, *_), until = take((states, journal.pressed), subject)
        journal = _note(journal, subject, on, where(on, time, until), memory.steps > 0)
        return _press(journal, subject, where(presses | (memory.steps == 0), time + dt, until))

    def note_friction(journal: Journal, contact: Array) -> Journal:
        touching, _, bears, slides = take(states, contact)
        on = where(bears, slides, touching & take(journal.on, gaps + contact))
        return _note(journal, gaps + contact, on, time, bears)

    def note_impact(journal: Journal, table: int, row: Array, subject: Array) -> Journal:
        journal = _note(journal, subject, always, time + take(struck[table], row), always)
        return _press(journal, subject, time + dt)

    def note_break(journal: Journal, joint: Array) -> Journal:
        subject = gaps + contacts + joint
        return _note(journal, subject, take(broken, joint), time + dt, always)

    def note_closing(journal: Journal, table: int, row: Array, subject: Array) -> Journal:
        own = kick.gaps[table]
        gap, speed = take(own.gap, row), -own.rows.rate(row, kick.lagging)[0]
        wait = divide(gap, speed, (gap > 0) & (gap < 2 * speed * dt))
        return _note(journal, subject, always, time + jnp.minimum(wait, dt), always)

    if kick.speculates is not None:
        closing = [kick.speculates & kick.is_touching(index) for index in range(len(kick.gaps))]
        journal = _over_rows(topology, kick, closing, note_closing, journal)
    journal = fold(note_friction, fold(note_gap, journal, gaps), contacts)
    now = kick.twists(kick.now).bodies
    still = (jnp.maximum(norm(linear(now)), norm(angular(now))) < _STILL).all()
    journal = _note(journal, jnp.int32(len(subjects) - 1), still, time, always)
    hit = [times < np.inf for times in struck]
    journal = _over_rows(topology, kick, hit, note_impact, journal)
    breakable = indices([i for i, joint in enumerate(topology.joints) if joint.can_break])
    return fold(note_break, journal, breakable)
