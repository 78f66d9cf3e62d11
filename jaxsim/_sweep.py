"""`sweep`: one scene at many values of its parameters, in chunks of bounded memory."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxsim import _run
from jaxsim._controls import Controls, commands, numbers, read_controls
from jaxsim._engine import advance, sample_counts, whole_number
from jaxsim._errors import SceneError
from jaxsim._fused import core_count
from jaxsim._model.types import Backend, Integrator, Status
from jaxsim._outputs import AXES, Output, find_outputs
from jaxsim._progress import progress_bar
from jaxsim._results import status_words
from jaxsim._scene import Scene, checked_step
from jaxsim._spatial import Array

if TYPE_CHECKING:
    import xarray

_CHUNK_BYTES = 64 * 2**20
_RUNS_PER_CORE = 128  # In a chunk: enough to hide the cost of a call, few enough to show progress.
_RUNS_ON_GPU = 16384


@dataclasses.dataclass(frozen=True)
class _Request:
    """All that the compiled function of one run depends on."""

    scene: Scene
    outputs: tuple[Output, ...]
    options: tuple[tuple[str, Any], ...]
    control_steps: int  # 0 for constant controls.


@functools.lru_cache(maxsize=16)
def _batched(request: _Request) -> Callable[..., Any]:
    fields = frozenset(output.field for output in request.outputs)

    def one_run(values: dict[str, Array], counts: Array, controls: Controls) -> Any:
        model, state = request.scene.compile(values, **dict(request.options))
        rows = commands(model, controls, 0.0, request.control_steps)
        last, samples = advance(model, state, rows, np.int32(0), counts, fields, None)
        return last.status, [output.pick(samples) for output in request.outputs]

    return jax.jit(jax.vmap(one_run, (0, 0, None)))


def _read_axes(scene: Scene, parameters: Mapping[str, Any], paired: bool) -> dict[str, np.ndarray]:
    axes = {}
    for name, given in parameters.items():
        place = f"{scene._source}: parameter {name!r}"
        if scene._parameter(name).shape:
            raise SceneError(f"{place}: it is a vector. Sweep its parts, such as '{name}.0'.")
        axes[name] = np.atleast_1d(numbers(given, place))
        if axes[name].ndim != 1 or axes[name].size == 0:
            raise SceneError(f"{place}: found the shape {axes[name].shape}. Give a list of values.")
    lengths = {name: len(values) for name, values in axes.items()}
    if paired and len(set(lengths.values())) > 1:
        raise SceneError(f"paired lists must be equally long, and these have {lengths}.")
    return axes


def sweep(
    scene: Scene,
    parameters: Mapping[str, Any],
    until: float,
    outputs: Sequence[str] | None = None,
    *,
    record_every: int | None = None,
    paired: bool = False,
    dt: float | None = None,
    controls: Any = None,
    dtype: Any = "float64",
    backend: Backend = "auto",
    integrator: Integrator = "leapfrog",
    iterations: int = 8,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Run every combination of the values in `parameters`, or with `paired` each row of them.

    The result has a dimension for each parameter (or one, `run`), the `outputs` at the last step
    (or along `t`, with `record_every`), and each run's `status`. A run whose values no file could
    hold gives NaN. `progress` shows a bar; by default only in a terminal.
    """
    if not isinstance(scene, Scene):
        raise SceneError(f"sweep takes a Scene, not {scene!r:.40}. Read the file with jaxsim.load.")
    axes = _read_axes(scene, parameters, paired)
    shape = tuple(len(values) for values in axes.values())[: 1 if paired else None]
    options = {"dt": dt, "backend": backend, "integrator": integrator, "iterations": iterations}
    chosen = find_outputs(scene._built.model, outputs, scene._source)
    schedule = _Schedule.of(scene, axes, until, dt, record_every)
    given = read_controls(controls, scene.actuators, schedule.longest)
    varies = any(column.ndim for column in given.columns.values())
    if varies and given.times is None and schedule.varied_by:
        raise SceneError(f"{schedule.varied_by!r} is swept, so give controls as a timed table.")
    request = _Request(
        scene, tuple(chosen.values()), tuple(options.items()), schedule.longest * varies
    )

    with _run.precision(dtype), progress_bar(math.prod(shape), progress) as report:
        status, results = _run_all(request, axes, shape, schedule, given, report)
    dataset = _dataset(axes, paired, shape, schedule, status, chosen, results)
    return dataset.assign_attrs(scene=scene.title, until=until)


@dataclasses.dataclass(frozen=True)
class _Schedule:
    """How many steps each run takes, and when it is sampled."""

    dt: float
    steps: np.ndarray  # One number, or one for each value of the parameter `varied_by`.
    varied_by: str | None
    every: int | None

    @classmethod
    def of(
        cls, scene: Scene, axes: dict[str, np.ndarray], until: float, dt: Any, every: int | None
    ) -> _Schedule:
        step = scene.dt if dt is None else float(checked_step(dt))
        varied_by = next((name for name in axes if scene._parameter(name).is_step), None)
        if varied_by is None:
            every = None if every is None else whole_number("record_every", every, 1)
            return cls(step, _run.count_steps(until, step), None, every)
        if dt is not None or every is not None:
            raise SceneError(f"{varied_by!r} is swept, so leave out dt and record_every.")
        usable = np.where(axes[varied_by] > 0, axes[varied_by], np.inf)
        return cls(step, _run.count_steps(until, usable), varied_by, None)

    @property
    def longest(self) -> int:
        return int(self.steps.max())

    @property
    def samples(self) -> int:
        return 1 if self.every is None else self.longest // self.every + 1

    def counts(self, positions: dict[str, np.ndarray], runs: int) -> np.ndarray:
        if self.every is not None:
            return np.tile(sample_counts(self.longest, self.every), (runs, 1))
        steps = self.steps[positions[self.varied_by]] if self.varied_by else self.steps
        return np.full(runs, steps, np.int32)[:, None]


def _run_all(
    request: _Request,
    axes: dict[str, np.ndarray],
    shape: tuple[int, ...],
    schedule: _Schedule,
    controls: Controls,
    report: Callable[[int], None],
) -> tuple[np.ndarray, list[np.ndarray]]:
    model, total = request.scene._built.model, math.prod(shape)
    width = sum(len(AXES.get(output.dimension or "", "1")) for output in request.outputs)
    remedy = "Use fewer values or outputs, or raise record_every."
    _run.check_result_size(total * (schedule.samples * width + 8) * 8, remedy)

    recorded = _run.sample_bytes(model, frozenset(output.field for output in request.outputs))
    run_bytes = schedule.samples * recorded + 8 * request.control_steps * len(model.names.actuators)
    run_bytes += sum(leaf.nbytes for leaf in jax.tree.leaves((model, request.scene._built.state)))
    usual = _RUNS_PER_CORE * core_count() if jax.default_backend() == "cpu" else _RUNS_ON_GPU
    size = min(total, usual, max(_CHUNK_BYTES // run_bytes, 8))

    status = np.empty(total, np.int32)
    results: list[np.ndarray] = []
    for start in range(0, total, size):
        # The last chunk is padded with runs of no steps, so that all share one compilation.
        runs = np.minimum(np.arange(start, start + size), total - 1)
        real = min(size, total - start)
        grid = np.unravel_index(runs, shape or (1,))
        positions = {name: grid[axis % len(grid)] for axis, name in enumerate(axes)}
        counts = schedule.counts(positions, size)
        counts[real:] = -1
        values = {name: axes[name][position] for name, position in positions.items()}
        codes, parts = jax.device_get(_batched(request)(values, counts, controls))
        if not results:
            results = [np.empty((total, schedule.samples, *p.shape[2:]), p.dtype) for p in parts]
        status[start : start + real] = codes[:real]
        for result, part in zip(results, parts, strict=True):
            result[start : start + real] = part[:real, : schedule.samples]
        report(real)

    invalid = (status & Status.INVALID_PARAMETER) != 0
    for result in results:
        result[invalid] = np.nan if result.dtype.kind == "f" else False
    return status, results


def _dataset(
    axes: dict[str, np.ndarray],
    paired: bool,
    shape: tuple[int, ...],
    schedule: _Schedule,
    status: np.ndarray,
    outputs: dict[str, Output],
    results: list[np.ndarray],
) -> xarray.Dataset:
    import xarray  # Slow to import, and only sweeps need it.

    inputs = {f"initial.{name}" if name in outputs else name: x for name, x in axes.items()}
    dimensions = ["run"][: len(shape)] if paired else list(inputs)
    coordinates: dict[str, Any] = {
        name: ("run" if paired else name, x) for name, x in inputs.items()
    }
    time = {} if schedule.every is None else {"t": schedule.samples}
    if schedule.every is not None:
        times = np.arange(schedule.samples) * schedule.every * schedule.dt
        coordinates["t"] = ("t", times, {"units": "s"})
    variables: dict[str, Any] = {}
    for (name, output), result in zip(outputs.items(), results, strict=True):
        own = [output.dimension] if output.dimension else []
        coordinates |= {dimension: AXES[dimension] for dimension in own}
        values = result.reshape((*shape, *time.values(), *result.shape[2:]))
        variables[name] = ([*dimensions, *time, *own], values, {"units": output.unit})
    variables["status"] = (dimensions, status_words(status).reshape(shape))
    return xarray.Dataset(variables, coordinates)
