"""`step`, `observe` and `rollout`: the engine as pure functions, on the chosen back end."""

from __future__ import annotations

import dataclasses
import typing
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.arguments import one_of, require_shape, whole_number
from jaxsim._base.errors import SceneError
from jaxsim._base.forks import refuse_if_forked
from jaxsim._base.recent import recent
from jaxsim._model.memory import blank_memory
from jaxsim._model.types import Backend, Integrator, Model, Names, State
from jaxsim._physics.integrator import Progress, Schedule, simulate
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import Readings, possible_fields
from jaxsim._physics.reports.sensors import held_fields
from jaxsim._physics.restart import misfits, refitted
from jaxsim._physics.settling import settle
from jaxsim._runtime.controllers import read_controller
from jaxsim._runtime.controls import commands, read_controls, with_pushes
from jaxsim._runtime.kernels import call_compiled, evaluate
from jaxsim._runtime.laws import close_loop, memory_left
from jaxsim._runtime.results import Observation, Path, observation_at, recorded_fields

MAX_SAMPLES = 10_000_000
MAX_ITERATIONS = 1000
_ONE_SCENE = "Give both from one `model, state = scene.compile()`."
_blank_memory = recent(64)(blank_memory)


def check_pair(model: Model, state: State) -> None:
    refuse_if_forked()
    if not (isinstance(model, Model) and isinstance(state, State)):
        found = f"{type(model).__name__} and {type(state).__name__}"
        raise SceneError(f"model, state: found {found}. {_ONE_SCENE}")
    _refuse_batch(model, state)
    links, size = np.shape(model.links.gravity)[-2:]
    if np.shape(state.position)[-2:] != (links, size):
        raise SceneError(f"this state does not have the bodies of this model. {_ONE_SCENE}")
    spin = model.topology.freedoms - size
    widths = {"position": size, "rotation": size + 1, "velocity": size, "angular_velocity": spin}
    for field, width in widths.items():
        remedy = f"Give an array of shape {(links, width)}: a row for the world, and for each body."
        require_shape(f"state.{field}", getattr(state, field), (links, width), remedy=remedy)


def with_options(
    model: Model, backend: Backend | None, integrator: Integrator | None, iterations: int | None
) -> Model:
    given = {"backend": backend, "integrator": integrator, "iterations": iterations}
    changes: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    options = dataclasses.replace(model.options, **changes)
    one_of("backend", options.backend, typing.get_args(Backend))
    one_of("integrator", options.integrator, typing.get_args(Integrator))
    whole_number("iterations", options.iterations, 1, MAX_ITERATIONS)
    return dataclasses.replace(model, options=options)


def settled(model: Model, state: State) -> State:
    """The first state of a planar scene, moved to meet its constraints. Others are built so."""
    topology = model.topology
    if not (topology.is_planar and (topology.joints or topology.tables)):
        return state
    moved: State = evaluate(settle, model, state)
    return moved


def conformed(model: Model, state: State) -> State:
    """A state that an earlier release stored lacks what only its scene can give the shape of."""
    blank = _blank_memory(model.topology)
    if not (fields := misfits(state.memory, blank)):
        return state
    if "coordinates" in fields:
        raise SceneError(f"this state does not have the joints of this model. {_ONE_SCENE}")
    blank = jax.tree.map(lambda x: x.astype(model.dt.dtype) if x.dtype.kind == "f" else x, blank)
    return dataclasses.replace(state, memory=refitted(state.memory, blank, fields))


def _refuse_batch(model: Model, state: State) -> None:
    if np.ndim(state.time) or np.ndim(model.dt):
        raise SceneError("this is a batch of scenes. Apply the function to it with jax.vmap.")


def advance(
    model: Model,
    run: Progress,
    schedule: Schedule,
    fields: frozenset[str],
    longest: int | None,
    shows_overlap: bool = False,
) -> tuple[Progress, Readings]:
    """`simulate`, compiled once for each structure."""
    _refuse_batch(model, run.state)
    static = {"recorded": fields, "longest": longest, "shows_overlap": shows_overlap}
    options = dataclasses.replace(model.options, backend="auto")
    bare = dataclasses.replace(model, names=Names(), options=options)
    arguments = bare, run._replace(state=conformed(model, run.state)), schedule
    results: tuple[Progress, Readings] = call_compiled(
        simulate, model.options.backend, *arguments, **static
    )
    return results


def count_samples(steps: int, every: int) -> int:
    if (samples := steps // every + 1) > MAX_SAMPLES:
        limit = f"the limit is {MAX_SAMPLES:,}"
        raise SceneError(
            f"a run would record {samples:,} samples, and {limit}. Raise record_every."
        )
    return samples


def sample_counts(steps: int, every: int) -> np.ndarray:
    """The steps before each sample, then any that are left over."""
    whole, left = count_samples(steps, every) - 1, steps % every
    return np.repeat(np.array([0, every, left], np.int32), [1, whole, left > 0])


def _in_advance(
    model: Model, state: State, controls: Any, pushes: Any, counts: np.ndarray
) -> Schedule:
    steps = int(counts.sum())
    rows = commands(model, read_controls(controls, model.names.actuators, steps), state.time, steps)
    return Schedule(counts, with_pushes(rows, model, pushes, steps), state.memory.steps)


def step(
    model: Model,
    state: State,
    controls: Any = None,
    *,
    pushes: Mapping[str, Any] | None = None,
    backend: Backend | None = None,
    integrator: Integrator | None = None,
    iterations: int | None = None,
) -> State:
    """Advance one time step. This is a pure function, for use under `jit`, `vmap` and `grad`.

    The arguments are those of `rollout`, except that `controls` cannot be a controller. Each call
    takes a second force solve, to report velocities at the time of the positions. So a loop over
    `step` costs two or three times as much as a sparsely sampled `rollout`. Outside a `lax.scan`,
    donate the state to save a copy.
    """
    check_pair(model, state)
    model = with_options(model, backend, integrator, iterations)
    # Asking for these keeps the books and the sensors' samples, for `observe` to read.
    kept = held_fields(model.topology) | {"dissipated"}
    if callable(controls):
        raise SceneError("controls: step takes commands. Give it policy(observe(model, state)).")
    schedule = _in_advance(model, state, controls, pushes, np.ones(1, np.int32))
    return advance(model, Progress(state), schedule, kept, 1)[0].state


def observe(model: Model, state: State) -> Observation:
    """Read the poses, velocities, joint coordinates, forces, energy and sensors at a state.

    This is a pure function. Under `jit`, reading only poses, velocities, `qpos`, `qvel`, Jacobians,
    the mass matrix or the bias needs no force solve, nor the time to compile one.
    """
    check_pair(model, state)
    schedule = _in_advance(model, state, None, None, np.zeros(1, np.int32))
    fields = possible_fields(model.topology) - {"controls"}
    readings = advance(model, Progress(state), schedule, fields, 0, shows_overlap=True)[1]
    return observation_at(model, state, jax.tree.map(lambda x: x[0], readings))


def rollout(
    model: Model,
    state: State,
    steps: int,
    record_every: int = 1,
    controls: Any = None,
    *,
    control_every: int = 1,
    pushes: Mapping[str, Any] | None = None,
    backend: Backend | None = None,
    integrator: Integrator | None = None,
    iterations: int | None = None,
) -> Path:
    """Advance many steps. This is a pure function, for use under `jit`, `vmap` and `grad`.

    `backend`, `integrator` and `iterations` default to those given to `Scene.compile`.

    `controls` takes any of these forms:

    - Constant commands: `{"motor": 0.5}`, or an array in the order of `Scene.actuators`.
    - A row for each step: `{"motor": values}`, or an array of shape `(steps, actuators)`.
    - A timed table: `{"t": [0, 1], "motor": [0, 0.7]}`, or a DataFrame, whose time column may also
      be `time`. It is interpolated linearly at the middle of each step, and holds its end values.
      Forces and efforts are sampled with its value at their instant.
    - A controller: a JAX function of an `Observation`, or a `Controller`.

    An actuator that is not named follows the clip that is playing, or else the file's own command.

    Args:
        steps: How many to take, as a Python integer.
        record_every: Steps between samples, as a Python integer. There are `steps // record_every +
            1` samples, the first at the start.
        controls: Commands for the actuators. Each holds for its whole step.
        control_every: Steps between calls of a controller, which is first called at the start.
        pushes: `{body: wrench}` for dynamic bodies. A wrench is a force and then a torque, in world
            axes and at the centre of mass: six numbers, or three in a planar scene. Give one for
            all steps, or a row for each. It does not last into the next call, and a sample shows
            the push of the step before it. Pushes can be differentiated.
    """
    check_pair(model, state)
    steps, every = whole_number("steps", steps, 0), whole_number("record_every", record_every, 1)
    model = with_options(model, backend, integrator, iterations)
    counts, fields = sample_counts(steps, every), recorded_fields(model.topology)
    controller, control_every = read_controller(controls, control_every)
    law, feedback = close_loop(controller, control_every, model, state)
    schedule = _in_advance(model, state, None if controller else controls, pushes, counts)
    run, schedule = Progress(state, None, feedback), schedule._replace(law=law)
    (last, _, feedback), readings = advance(model, run, schedule, fields, int(counts.max()))
    readings = jax.tree.map(lambda x: x[: steps // every + 1], readings)
    kept = memory_left(controller, feedback, last)
    return Path(readings, model.names, model.topology, last, kept, _linkage=linkage_of(model))
