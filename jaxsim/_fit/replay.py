"""The residuals and their exact Jacobians, for every window of many points in one call."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.recent import recent
from jaxsim._fit.columns import Column
from jaxsim._fit.unknowns import Unknowns
from jaxsim._fit.windows import Lane, Windows
from jaxsim._jobs.batches import interruptibly, over_devices
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import Array
from jaxsim._model.types import Status
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._runtime import budget
from jaxsim._runtime.engine import advance
from jaxsim._runtime.laws import close_loop


class Trial(NamedTuple):
    """One point, tried on W windows of T rows."""

    point: np.ndarray
    residuals: np.ndarray  # (W, T, parts): measured less predicted, weighted.
    jacobian: np.ndarray  # (W, T, parts, S + L) of those.
    predicted: tuple[np.ndarray, ...]  # (W, T, names) for each column.
    status: Status  # Of all the windows.

    @property
    def is_usable(self) -> bool:
        finite = np.isfinite(self.residuals).all() and np.isfinite(self.jacobian).all()
        return bool(finite) and Status.INVALID_PARAMETER not in self.status


@dataclasses.dataclass(frozen=True)
class _Request:
    """All that the compiled function depends on, besides shapes."""

    scene: LoadedScene
    names: tuple[str, ...]
    columns: tuple[Column, ...]
    options: tuple[tuple[str, Any], ...]

    @property
    def fields(self) -> frozenset[str]:
        return frozenset(["time"]).union(*(column.fields for column in self.columns))


def _between(samples: Array, lane: Lane) -> Array:
    before, after = samples[lane.around[:, 0]], samples[lane.around[:, 1]]
    if not jnp.issubdtype(samples.dtype, jnp.floating):
        return before
    return before + (after - before) * lane.fraction.reshape(-1, *[1] * (samples.ndim - 1))


@recent(16)
def _batched(request: _Request) -> Callable[..., Any]:
    def compare(values: Array, lane: Lane) -> Any:
        named = lane.given | dict(zip(request.names, values, strict=True))
        model, state = request.scene.compile(named, **dict(request.options))
        controller = request.scene.controller_at(named)
        if model.topology.has_loads or model.playback or controller:  # These follow the clock.
            state = dataclasses.replace(state, memory=state.memory._replace(steps=lane.clock))
        rows, given = lane.commands.rows, lane.commands.given
        commands = lane.commands._replace(rows=jnp.where(given, rows, model.actuators.target))
        start = state.memory.steps
        law, feedback = close_loop(controller, request.scene.control_every, model, state)
        commands = commands if law is None else commands._replace(flows=None)
        run, schedule = Progress(state, None, feedback), Schedule(lane.counts, commands, start, law)
        (last, _, _), samples = advance(model, run, schedule, request.fields, None)
        samples = samples._replace(time=samples.time + (lane.clock - start) * model.dt)
        at_rows = jax.tree.map(lambda x: _between(x, lane), samples)
        count = len(lane.fraction)
        predicted = tuple(column.predict(at_rows, count, model) for column in request.columns)
        parts = map(Column.residuals, request.columns, lane.measured, predicted)
        residuals = jnp.concatenate(list(parts), axis=1)
        return residuals, (residuals, predicted, last.status)

    def without_unknowns(values: Array, lane: Lane) -> Any:
        residuals, rest = compare(values, lane)
        return jnp.zeros((*residuals.shape, 0)), rest

    both = jax.jacfwd(compare, has_aux=True) if request.names else without_unknowns
    return over_devices(both, (0, 0))


class Replay:
    """Tries up to `slots` points at once. Every call has the same shape, so it compiles once."""

    def __init__(
        self,
        scene: LoadedScene,
        unknowns: Unknowns,
        columns: tuple[Column, ...],
        windows: Windows,
        slots: int,
        options: Mapping[str, Any],
    ) -> None:
        names = (*unknowns.shared, *unknowns.initial)
        request = _Request(scene, names, columns, tuple(options.items()))
        lanes = windows.lanes
        size = lanes.counts.size * budget.sample_bytes(scene.built.model, request.fields)
        size += sum(leaf.nbytes for leaf in jax.tree.leaves(lanes)) + 4 * windows.weights.nbytes
        remedy = "Use fewer starts, rows or parameters."
        budget.check_result_size(size * slots * (len(names) + 1), remedy)
        self._function, self._slots = _batched(request), slots
        self._unknowns, self._weights = unknowns, windows.weights
        self._lanes = jax.tree.map(lambda x: np.concatenate([x] * slots), lanes)

    def __call__(self, points: list[np.ndarray]) -> list[Trial]:
        count, weights = len(self._weights), self._weights
        padded = points + points[-1:] * (self._slots - len(points))
        values = np.concatenate([self._unknowns.spread(point) for point in padded])
        is_real = np.arange(len(values))[:, None] < count * len(points)
        lanes = self._lanes._replace(counts=np.where(is_real, self._lanes.counts, np.int32(-1)))
        results = interruptibly(lambda: jax.device_get(self._function(values, lanes)))

        def trial(slot: int, point: np.ndarray) -> Trial:
            own = jax.tree.map(lambda x: x[slot * count : (slot + 1) * count].copy(), results)
            jacobian, (residuals, predicted, status) = own
            matters = (weights > 0)[..., None] & self._unknowns.table.free[:, None, None]
            return Trial(
                point,
                np.where(weights > 0, residuals, 0.0) * weights,
                np.where(matters, jacobian, 0.0) * weights[..., None],
                predicted,
                Status(int(np.bitwise_or.reduce(status))),
            )

        return [trial(slot, point) for slot, point in enumerate(points)]
