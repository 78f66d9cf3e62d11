"""`step`, `observe` and `rollout`: the engine as pure functions, on the chosen back end."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import pathlib
import typing
from collections.abc import Callable, Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.arguments import one_of, whole_number
from jaxsim._base.errors import SceneError
from jaxsim._base.forks import refuse_if_forked
from jaxsim._compiler import fuse
from jaxsim._math.spatial import Array
from jaxsim._model.memory import blank_memory
from jaxsim._model.types import Backend, Commands, Integrator, Model, Names, Options, State
from jaxsim._physics.integrator import simulate
from jaxsim._physics.reports.events import Journal
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._physics.reports.readings import Readings, possible_fields
from jaxsim._physics.reports.sensors import held_fields
from jaxsim._physics.restart import misfits, recent_joint_positions, refitted
from jaxsim._physics.settling import settle
from jaxsim._runtime.controls import commands, read_controls, with_pushes
from jaxsim._runtime.results import Observation, Path, recorded_fields

MAX_SAMPLES = 10_000_000
MAX_ITERATIONS = 1000
# All the modules that a kernel is made from. The others may change without touching any.
KERNEL_MODULES = ("_compiler", "_description", "_math", "_model", "_physics", "_runtime/engine")


def _code_digest() -> str:
    package = pathlib.Path(__file__).parents[1]
    patterns = (f"{module}{ending}" for module in KERNEL_MODULES for ending in (".py", "/**/*.py"))
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(pathlib.Path.read_bytes, files))).hexdigest()


_CODE = _code_digest()  # On import, as the files may be edited or upgraded under a live process.
_ONE_SCENE = "Give both from one `model, state = scene.compile()`."
_blank_memory = functools.lru_cache(maxsize=64)(blank_memory)


def check_pair(model: Model, state: State) -> None:
    refuse_if_forked()
    if not (isinstance(model, Model) and isinstance(state, State)):
        found = f"{type(model).__name__} and {type(state).__name__}"
        raise SceneError(f"model, state: found {found}. {_ONE_SCENE}")
    if np.shape(state.position)[-2:] != np.shape(model.links.gravity)[-2:]:
        raise SceneError(f"this state does not have the bodies of this model. {_ONE_SCENE}")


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


@functools.cache
def _compiled(
    function: Callable[..., Any], backend: Backend, simd: bool = True, **static: Any
) -> Callable[..., Any]:
    bound = functools.partial(function, **static)
    ordered = {key: sorted(x) if isinstance(x, frozenset) else x for key, x in static.items()}
    name = f"{_CODE} {function.__module__}.{function.__name__} {ordered}"
    strict, native = backend == "fused", backend != "xla"
    return jax.jit(fuse(bound, strict=strict, native=native, simd=simd, name=name))


def evaluate(function: Callable[[Model, State], Any], model: Model, state: State) -> Any:
    """A function that takes no step, on the model's back end. It compiles once for a structure."""
    bare = dataclasses.replace(model.rolled(), names=Names(), options=Options())
    return _compiled(function, model.options.backend)(bare, state)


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


def advance_noting(
    model: Model,
    state: State,
    journal: Journal | None,
    *schedule: Array,
    fields: frozenset[str],
    longest: int | None,
) -> tuple[State, Journal | None, Readings]:
    """`simulate`, compiled once for each structure."""
    if np.ndim(state.time) or np.ndim(model.dt):
        raise SceneError("this is a batch of scenes. Apply the function to it with jax.vmap.")
    # In a pool each run has its own bodies in a slot, and gathering them costs what lanes save.
    simd = not model.topology.pools
    simulator = _compiled(simulate, model.options.backend, simd, fields=fields, longest=longest)
    options = dataclasses.replace(model.options, backend="auto")
    bare = dataclasses.replace(model, names=Names(), options=options)
    return simulator(bare, conformed(model, state), journal, *schedule)


def advance(
    model: Model,
    state: State,
    rows: Commands,
    start: Array,
    counts: Array,
    fields: frozenset[str],
    longest: int | None,
) -> tuple[State, Readings]:
    """The same without a journal."""
    last, _, samples = advance_noting(
        model, state, None, rows, start, counts, fields=fields, longest=longest
    )
    return last, samples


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


def _advance_by(
    model: Model,
    state: State,
    controls: Any,
    pushes: Any,
    counts: np.ndarray,
    fields: frozenset[str],
) -> tuple[State, Readings]:
    steps = int(counts.sum())
    rows = commands(model, read_controls(controls, model.names.actuators, steps), state.time, steps)
    rows = with_pushes(rows, model, pushes, steps)
    return advance(model, state, rows, state.memory.steps, counts, fields, int(counts.max()))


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
    """The state one step later. Options that are left out are those of `Scene.compile`.

    `pushes` gives bodies a force and a torque (6,) each, in world axes and at the centre of mass.
    """
    check_pair(model, state)
    model = with_options(model, backend, integrator, iterations)
    # Asking for these keeps the books and the sensors' samples, for `observe` to read.
    kept = held_fields(model.topology) | {"dissipated"}
    return _advance_by(model, state, controls, pushes, np.ones(1, np.int32), kept)[0]


def observe(model: Model, state: State) -> Observation:
    """Poses, velocities, joint coordinates, forces, energy and sensors at this state."""
    check_pair(model, state)
    counts, fields = np.zeros(1, np.int32), possible_fields(model.topology)
    readings = jax.tree.map(
        lambda x: x[0], _advance_by(model, state, None, None, counts, fields)[1]
    )
    # Taken from the state itself, these let `jit` drop the force solve when nothing else is read.
    held = ("time", "position", "rotation", "velocity", "angular_velocity")
    readings = readings._replace(**{field: getattr(state, field) for field in held})
    linkage, turns = linkage_of(model), recent_joint_positions(state)
    return Observation(readings, model.names, model.topology, _linkage=linkage, _turns=turns)


def rollout(
    model: Model,
    state: State,
    steps: int,
    record_every: int = 1,
    controls: Any = None,
    *,
    pushes: Mapping[str, Any] | None = None,
    backend: Backend | None = None,
    integrator: Integrator | None = None,
    iterations: int | None = None,
) -> Path:
    """Take `steps` steps, with `steps // record_every + 1` samples, the first at the start."""
    check_pair(model, state)
    steps, every = whole_number("steps", steps, 0), whole_number("record_every", record_every, 1)
    model = with_options(model, backend, integrator, iterations)
    counts, fields = sample_counts(steps, every), recorded_fields(model.topology)
    last, readings = _advance_by(model, state, controls, pushes, counts, fields)
    readings = jax.tree.map(lambda x: x[: steps // every + 1], readings)
    return Path(readings, model.names, model.topology, last, _linkage=linkage_of(model))
