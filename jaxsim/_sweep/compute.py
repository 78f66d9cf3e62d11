"""What a batch of a sweep computes on the device."""

from __future__ import annotations

import dataclasses
import functools
import itertools
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.recent import recent
from jaxsim._jobs.batches import Arrays, over_devices
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import Array, where
from jaxsim._model.types import Names, Status
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._physics.reports.events import blank_firsts, first_time
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.controls import Controls, commands
from jaxsim._runtime.engine import advance, settled
from jaxsim._runtime.laws import close_loop
from jaxsim._runtime.outputs import Event, Output
from jaxsim._scene.stack import Start
from jaxsim._sweep.measure import Measure

_HALVINGS = 20  # Enough to tell apart the runs of any batch.


class Loop(NamedTuple):
    scene: LoadedScene  # One whose controller the runs have.
    names: Names  # By which that knows their parts.


@dataclasses.dataclass(frozen=True)
class Request:
    """All that the compiled function of one run depends on."""

    scene: LoadedScene | None  # With one, a run's input is its values. Without, it is its `Start`.
    options: tuple[tuple[str, Any], ...]
    outputs: tuple[Output | Event, ...]
    kept: int | range  # The sample, or the samples, at which the outputs are taken.
    at: Event | None  # Or the event.
    measure: Measure | None
    gradient: tuple[str, ...]
    control_steps: int  # 0 for constant controls.
    loop: Loop | None

    @property
    def fields(self) -> frozenset[str]:
        own = frozenset().union(*(x.fields for x in self.outputs if isinstance(x, Output)))
        return own | self.measure.fields if self.measure else own


def _last_three(steps: Array, counts: Array) -> tuple[Array, Array]:
    """Counts that sample the three instants before `steps`, and how far beyond them that lies."""
    # An event at the very end of a step belongs to that step, however the division has rounded.
    before = jnp.ceil(steps * (1 - 4 * jnp.finfo(steps.dtype).eps)).astype(np.int32) - 1
    marks = jnp.maximum(before - np.array([2, 1, 0], np.int32), 0)
    # With the shape of the first pass, the second takes the same kernel.
    return jnp.full_like(counts, -1).at[:3].set(jnp.diff(marks, prepend=0)), steps - marks[2]


def _extrapolated(samples: Array, beyond: Array) -> Array:
    if samples.dtype == bool:
        return samples[2]
    # The gentler slope, as the other may span an earlier impact.
    early, late = samples[1] - samples[0], samples[2] - samples[1]
    return samples[2] + beyond * where(abs(late) <= abs(early), late, early)


def _blanked(values: Array, blank: Array) -> Array:
    return where(blank, False if values.dtype == bool else np.nan, values)


def _simulate(
    request: Request, start: Start, values: Any, counts: Array, controls: Controls
) -> tuple[Array, list[Array], list[Array]]:
    """The status; the outputs and then the measures; and whether each of those is missing."""
    model, state = start
    topology, rows = model.topology, commands(model, controls, 0.0, request.control_steps)
    events = [output for output in request.outputs if isinstance(output, Event)]
    journal = blank_firsts(topology, model.dt.dtype) if events else None
    law = feedback = None
    if request.loop is not None:
        scene, named = request.loop.scene, dataclasses.replace(model, names=request.loop.names)
        law, feedback = close_loop(scene.controller_at(values), scene.control_every, named, state)

    def take(counts: Array) -> tuple[Any, Readings]:
        run, schedule = Progress(state, journal, feedback), Schedule(counts, rows, np.int32(0), law)
        return advance(model, run, schedule, request.fields, None)

    if request.at:
        counts = jnp.pad(counts, (0, max(3 - len(counts), 0)), constant_values=-1)
    (last, filled, _), samples = take(counts)
    times = {own: first_time(topology, filled.first, own.kind, own.members) for own in events}
    if request.at:
        never = times[request.at] == np.inf
        again, beyond = _last_three(where(never, 0.0, times[request.at]) / model.dt, counts)
        approach = take(again)[1]

    def read(output: Output | Event) -> tuple[Array, Array]:
        if isinstance(output, Event):
            return times[output], times[output] == np.inf
        if request.at:
            return _extrapolated(output.pick(approach, model), beyond), never
        kept = request.kept
        return output.pick(samples, model)[
            kept if isinstance(kept, int) else slice(len(kept))
        ], False

    found = list(map(read, request.outputs))
    if request.measure:
        found += [(x, False) for x in request.measure(model, samples, last).values()]
    return last.status, [values for values, _ in found], [missing for _, missing in found]


def _one_run(request: Request, given: Any, counts: Array, controls: Controls) -> list[Array]:
    """The status, the outputs, the measures, and the gradients of those that are not flags."""

    def run(moved: Array) -> tuple[list[Array | None], Any]:
        if request.scene is None:
            model, state, values = given[0], settled(*given), {}
        else:
            values = given | dict(zip(request.gradient, moved, strict=True))
            model, state = request.scene.compile(values, **dict(request.options))
            # A scenario's step may follow a parameter, but the time at which a run ends does not.
            model = dataclasses.replace(model, dt=jax.lax.stop_gradient(model.dt))
        outcome = _simulate(request, (model, state), values, counts, controls)
        return [None if x.dtype == bool else x for x in outcome[1]], outcome

    if request.gradient:  # Forward mode keeps no history, so a longer run takes no more memory.
        moved = jnp.stack([given[name] for name in request.gradient])
        slopes, (status, results, missing) = jax.jacfwd(run, has_aux=True)(moved)
    else:
        slopes, (status, results, missing) = [], run(())[1]
    invalid = (status & int(Status.INVALID_PARAMETER)) != 0
    pairs = [*zip(results, missing, strict=True), *zip(slopes, missing, strict=False)]
    return [status, *(_blanked(x, invalid | blank) for x, blank in pairs if x is not None)]


@recent(64)
def _batched(request: Request) -> Callable[..., Any]:
    return over_devices(functools.partial(_one_run, request), (0, 0, None))


def _like_with_like(parameters: Iterable[np.ndarray]) -> np.ndarray:
    """An order of the runs that halves each parameter's values in turn.

    Runs that share a register all wait for any one's impact, and like runs have theirs together.
    """
    ranks = [np.unique(values, return_inverse=True)[1] for values in parameters]
    varied = [own for own in ranks if own.any()] or ranks
    # The binary digits of each rank's share of its parameter's, taken in turn, make one key.
    shares = [(own << _HALVINGS) // (own.max() + 1) for own in varied]
    halves = (own >> digit & 1 for digit in reversed(range(_HALVINGS)) for own in shares)
    key = functools.reduce(lambda key, half: 2 * key + half, itertools.islice(halves, _HALVINGS))
    return key.argsort(kind="stable")


def compute(
    request: Request, names: list[str], controls: Controls, inputs: tuple[Any, Array], real: int
) -> Arrays:
    """Rows beyond the `real` ones only fill the batch, and take no steps."""
    given, counts = inputs
    counts = np.where(np.arange(len(counts))[:, None] < real, counts, np.int32(-1))
    order = np.arange(len(counts))
    if request.scene is not None:
        order[:real] = _like_with_like(values[:real] for values in given.values())
        given = {name: values[order] for name, values in given.items()}
    results, back = _batched(request)(given, counts[order], controls), order.argsort()
    return {name: np.asarray(x)[back] for name, x in zip(names, results, strict=True)}
