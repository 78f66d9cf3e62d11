"""An environment's step and its restart, as one function for the kernel."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._base.errors import SceneError
from jaxsim._compiler import Closure, close_over
from jaxsim._math.spatial import Array
from jaxsim._model.types import Commands, Model, State, Status
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._physics.loops import when
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.reports.sensors import held_fields
from jaxsim._physics.step import flag
from jaxsim._runtime.engine import advance, settled
from jaxsim._runtime.laws import fields_in, observable
from jaxsim._runtime.precision import on_device
from jaxsim._runtime.results import observation_at
from jaxsim.envs._lowering import in_kernel
from jaxsim.envs._records import TimeStep, Transition
from jaxsim.envs._task import Task

Build = Callable[[Mapping[str, Array]], tuple[Model, State]]


class _Instant(NamedTuple):
    """An `Observation`, as arrays alone."""

    sample: Readings
    state: State


def _zeros(types: Any) -> Any:
    return jax.tree.map(lambda x: jnp.zeros(x.shape, x.dtype), types)


def _is_finite(values: Any) -> Array:
    floats = [x for x in jax.tree.leaves(values) if jnp.issubdtype(x.dtype, np.floating)]
    return jnp.array([jnp.isfinite(x).all() for x in floats], bool).all()


def _keys(now: TimeStep) -> Array:
    """For the next step, for a restart, and for this step's functions."""
    return jax.random.split(now.key, 3)


def _either(condition: Array, one: Any, other: Any) -> Any:
    return jax.tree.map(functools.partial(lax.select, condition), one, other)


class Episodes:
    """A task, traced in one precision. It may hold tracers, so it must not outlive a call."""

    def __init__(
        self, task: Task, build: Build, action: tuple[int, ...], every: int, limit: int | None
    ) -> None:
        self._task, self._build, self._every, self._limit = task, build, every, limit
        self._no_action, key = jnp.zeros(action), jax.random.key(0)
        self._structure: Any = None
        self._start = jax.jit(self._draw_start)  # So that its constants stay constants.
        self._first = jax.eval_shape(self._start, key)  # Which sets `_fixed` and `_structure`.
        _, drawn, state, memory = self._first
        model = jax.eval_shape(self.model_with, drawn)
        instant = _Instant(observable(model), state)
        types = (model, instant, self._no_action, instant, memory, np.int32(0), key)
        self._act, self._judge, self._look = functions = [
            close_over(functools.partial(_with_transition, own), *types)
            for own in (task.act, lambda _, x: task.judge(x), lambda _, x: task.look(x))
        ]
        self._verdict, self._observation = (
            jax.eval_shape(Closure.__call__, own, *types) for own in functions[1:]
        )
        reads = [own.reads(*types) for own in functions]
        earlier = {field for own in reads for field in fields_in(own[1].sample)}
        self._kept = frozenset(earlier.union(fields_in(reads[0][3].sample)))
        later = {field for own in reads for field in fields_in(own[3].sample)}
        self._fields = self._kept | later | held_fields(model.topology)
        self._blank = instant.sample

    def _draw_start(self, key: Array) -> tuple[Any, ...]:
        """An episode's parameters, the parts of the model that they reach, its state and memory."""
        of_parameters, of_start, of_memory = jax.random.split(key, 3)
        model, state = self._build(values := self._task.draw(of_parameters))
        leaves, self._structure = jax.tree.flatten(model)
        self._fixed = [None if isinstance(x, jax.core.Tracer) else x for x in leaves]
        drawn = [on_device(x) for x in leaves if isinstance(x, jax.core.Tracer)]
        model, state = jax.tree.map(on_device, (model, state))
        state = settled(model, state)
        first = self._task.call("start", state, model, state, of_start)
        if not isinstance(first, State):
            raise SceneError(f"start: it returns {first!r:.40}. Return a State, as `place` does.")
        first = jax.tree.map(lambda x, own: jnp.asarray(x, own.dtype), first, state)
        return values, drawn, first, self._task.first_memory(of_memory)

    def model_with(self, drawn: list[Array]) -> Model:
        own = iter(drawn)
        leaves = [next(own) if x is None else on_device(x) for x in self._fixed]
        model: Model = self._structure.unflatten(leaves)
        return model

    def _only(self, fields: frozenset[str], sample: Readings) -> Readings:
        return sample._replace(**dict.fromkeys(set(Readings._fields) - fields))

    def blank(self, key: Array) -> TimeStep:
        """To restart from. Only its key is read."""
        values, drawn, state, memory = self._first
        verdict, sample = self._verdict, self._only(self._kept, self._blank)
        ending = verdict.reward, verdict.terminated, verdict.terminated, np.int32(0)
        seen = self._observation, verdict.info, self._observation
        types = TimeStep(*ending, *seen, state, memory, values, np.int32(0), key, drawn, sample)
        return dataclasses.replace(_zeros(types), key=key)

    def _restarted(self, key: Array, now: TimeStep) -> TimeStep:
        values, drawn, state, memory = self._start(key)
        fresh = {"parameters": values, "_drawn": drawn, "state": state, "memory": memory}
        return dataclasses.replace(now, steps=jnp.int32(0), **fresh)

    def commands(self, now: TimeStep, action: Array) -> Commands:
        model, seen = self.model_with(now._drawn), _Instant(now._sample, now.state)
        rows: Commands = self._act(model, seen, action, seen, now.memory, now.steps, _keys(now)[2])
        return rows

    def _turn(self, action: Array, now: TimeStep, restarts: Array) -> TimeStep:
        """A step, or a restart, which takes the same force solve to see its first state."""
        key, of_start, of_step = _keys(now)
        now = when(restarts, functools.partial(self._restarted, of_start), now)
        model, before = self.model_with(now._drawn), _Instant(now._sample, now.state)
        action = jnp.where(restarts, 0, action)
        rows = self.commands(now, action)
        is_lost = jnp.isnan(rows.rows).any() & ~restarts  # An actuator's limits might hide it.
        rows = rows._replace(rows=jnp.where(restarts, model.actuators.target, rows.rows))
        if rows.pushes is not None:
            rows = rows._replace(pushes=jnp.where(restarts, 0, rows.pushes))
        counts = jnp.where(restarts, 0, np.array([self._every], np.int32))
        schedule = Schedule(counts, rows, now.state.memory.steps)
        run, samples = advance(model, Progress(now.state), schedule, self._fields, self._every)
        seen = _Instant(jax.tree.map(lambda x: x[0], samples), run.state)
        kept = self._only(self._kept, seen.sample)
        before = _either(restarts, _Instant(kept, seen.state), before)
        steps = jnp.where(restarts, now.steps, now.steps + 1)

        def judged(now: TimeStep) -> TimeStep:
            verdict = self._judge(model, before, action, seen, now.memory, steps, of_step)
            return dataclasses.replace(now, **verdict._asdict())

        now = when(~restarts, judged, now)
        observation = self._look(model, before, action, seen, now.memory, steps, of_step)
        is_lost |= ~_is_finite((observation, now.reward))
        status = seen.state.status | flag(is_lost, Status.NON_FINITE)
        state = dataclasses.replace(seen.state, status=status)
        now = dataclasses.replace(now, state=state, steps=steps, key=key, _sample=kept)
        return lax.cond(restarts, _begun, self._concluded, now, observation)

    def _concluded(self, now: TimeStep, observation: Any) -> TimeStep:
        """A step that cannot be trusted earns nothing, and shows what the one before it did."""
        is_ok = now.state.status == 0
        is_late = False if self._limit is None else now.steps >= self._limit
        observation = _either(is_ok, observation, now.observation)
        return dataclasses.replace(
            now,
            reward=jnp.where(is_ok, now.reward, 0),
            terminated=is_ok & now.terminated,
            truncated=~is_ok | is_late,
            status=now.state.status,
            info=_either(is_ok, now.info, _zeros(now.info)),
            observation=observation,
            final_observation=observation,
        )

    def _step(self, now: TimeStep, action: Array, resets: Array) -> TimeStep:
        # As two turns of one loop, so that the kernel holds the physics once.
        def turn(now: TimeStep, restarts: Array) -> tuple[TimeStep, None]:
            is_due = jnp.where(restarts, resets | now.done, ~resets)
            return when(is_due, lambda now: self._turn(action, now, restarts), now), None

        return lax.scan(turn, now, np.array([False, True]))[0]

    def step(self, now: TimeStep, action: Array, resets: bool) -> TimeStep:
        model = jax.eval_shape(self.model_with, self._first[1])
        return in_kernel(self._step, model, now, action, jnp.array(resets))

    def reset(self, key: Array) -> TimeStep:
        now = self.step(self.blank(key), self._no_action, True)
        return dataclasses.replace(now, final_observation=now.observation)


def _begun(now: TimeStep, observation: Any) -> TimeStep:
    """A start that cannot be trusted keeps its status, so the episode's first step ends it."""
    is_finite = _is_finite(observation)
    return dataclasses.replace(
        now, observation=_either(is_finite, observation, _zeros(observation))
    )


def _with_transition(
    function: Callable[[Model, Transition], Any],
    model: Model,
    before: _Instant,
    action: Array,
    seen: _Instant,
    *rest: Any,
) -> Any:
    earlier, later = (observation_at(model, own.state, own.sample) for own in (before, seen))
    return function(model, Transition(earlier, action, later, *rest))
