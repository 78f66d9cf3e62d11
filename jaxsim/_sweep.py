"""`sweep`: one scene at many values of its parameters, in chunks of bounded memory."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxsim import _run
from jaxsim._controls import Controls, commands, read_controls
from jaxsim._description import Findings
from jaxsim._engine import advance, sample_counts
from jaxsim._errors import SceneError
from jaxsim._formats.parameters import Edit
from jaxsim._fused import core_count
from jaxsim._grid import Grid, read_grid
from jaxsim._model.clips import find_clip
from jaxsim._model.types import Backend, Integrator, Status
from jaxsim._outputs import Output, find_outputs
from jaxsim._progress import progress_bar
from jaxsim._results import status_words
from jaxsim._scene import Scene, checked_step
from jaxsim._spatial import Array

if TYPE_CHECKING:
    import xarray

_CHUNK_BYTES = 64 * 2**20
_RUNS_PER_CORE = 128  # In a chunk: enough to hide the cost of a call, few enough to show progress.
_CHUNK_BYTES_ON_GPU = 2**30
_RUNS_ON_GPU = 16_384
_FUSED_RUNS_ON_GPU = 131_072  # The kernel gives each a thread, and fewer leave the GPU idle.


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


def sweep(
    scene: Scene,
    parameters: Mapping[str, Any] | None = None,
    until: float | None = None,
    outputs: Sequence[str] | None = None,
    *,
    record_every: int | None = None,
    paired: bool = False,
    samples: int | None = None,
    seed: int | None = None,
    dt: float | None = None,
    controls: Any = None,
    clip: str | None = None,
    dtype: Any = "float64",
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = 8,
    progress: bool | None = None,
) -> xarray.Dataset:
    """Run every combination of the values in `parameters`, or with `paired` each row of them.

    The result has a dimension for each parameter (or one, `run`), the `outputs` at the last step
    (or along `t`, with `record_every`), and each run's `status`. A run whose values no file could
    hold gives NaN. `progress` shows a bar; by default only in a terminal.

    `samples` adds the dimension `sample`, along which the file's domains are drawn. The same `seed`
    gives the same draws.
    """
    if not isinstance(scene, Scene):
        raise SceneError(f"sweep takes a Scene, not {scene!r:.40}. Read the file with jaxsim.load.")
    if until is None:
        raise SceneError("sweep needs until. Give the seconds to simulate, as in until=1.0.")
    grid = read_grid(scene, {} if parameters is None else parameters, paired, samples, seed)
    options: dict[str, Any] = {
        "backend": backend,
        "integrator": integrator,
        "iterations": iterations,
    }
    options |= {"dt": dt, "clip": clip}
    if clip is not None:
        find_clip(scene._document.description, clip, Findings(scene._source))
    chosen = find_outputs(scene._built.model, outputs, scene._source)
    _check_size(grid.shape, 1, chosen.values())
    schedule = _Schedule.of(scene, grid, until, dt, record_every)
    _check_size(grid.shape, schedule.samples, chosen.values())
    given = read_controls(controls, scene.actuators, schedule.longest)
    varies = any(column.ndim for column in given.columns.values())
    if varies and given.times is None and schedule.step_varies:
        raise SceneError("the step is swept, so give controls as a timed table.")
    request = _Request(
        scene, tuple(chosen.values()), tuple(options.items()), schedule.longest * varies
    )

    with _run.precision(dtype), progress_bar(math.prod(grid.shape), progress) as report:
        status, results = _run_all(request, grid, schedule, given, report)
    dataset = _dataset(grid, schedule, status, chosen, results)
    return dataset.assign_attrs(scene=scene.title, until=until)


def _check_size(shape: tuple[int, ...], samples: int, outputs: Iterable[Output]) -> None:
    width = sum(len(output.labels) or 1 for output in outputs)
    remedy = "Use fewer values or outputs, or raise record_every."
    _run.check_result_size(math.prod(shape) * (samples * width + 8) * 8, remedy)


def _steps_of_runs(scene: Scene, grid: Grid) -> np.ndarray:
    """Each run's step in seconds, broadcastable to the grid. Infinite where there can be none."""
    values = grid.at(np.indices(grid.shape, sparse=True))
    parameters = {name: scene._parameter(name) for name in values}
    edits = [Edit(name, p.field, p.part, values[name]) for name, p in parameters.items()]
    step = np.asarray(scene._document.step(edits))
    return np.where(step > 0, step, np.inf)


@dataclasses.dataclass(frozen=True)
class _Schedule:
    """How many steps each run takes, and when it is sampled."""

    dt: float  # Of every run, unless `step_varies`.
    steps: np.ndarray  # For each run, in the shape of the sweep.
    longest: int
    step_varies: bool
    every: int | None

    @classmethod
    def of(cls, scene: Scene, grid: Grid, until: float, dt: Any, every: int | None) -> _Schedule:
        swept = next((name for name in grid.axes if scene._parameter(name).field.is_step), None)
        if swept and (dt is not None or every is not None):
            raise SceneError(f"{swept!r} is swept, so leave out dt and record_every.")
        step = _steps_of_runs(scene, grid) if dt is None else checked_step(dt)
        distinct = np.unique(step[step < np.inf])
        varies = len(distinct) > 1
        if varies and every is not None:
            raise SceneError(
                "the scenario chooses different steps for these values, so the runs share no "
                "times. Give dt, or leave out record_every."
            )
        common = float(distinct[0]) if len(distinct) else scene.dt
        steps = _run.count_steps(until, step if varies else common)
        every = None if every is None else scene._sampling(every)
        each = np.broadcast_to(steps, grid.shape or (1,))
        return cls(common, each, int(steps.max()), varies, every)

    @property
    def samples(self) -> int:
        return 1 if self.every is None else self.longest // self.every + 1

    def counts(self, indices: tuple[np.ndarray, ...]) -> np.ndarray:
        """The steps before each sample, for the runs at these indices."""
        if self.every is not None:
            return np.tile(sample_counts(self.longest, self.every), (len(indices[0]), 1))
        return self.steps[indices][:, None]


def _chunk_size(run_bytes: int, backend: Backend) -> int:
    if jax.default_backend() == "cpu":
        usual, room = _RUNS_PER_CORE * core_count(), _CHUNK_BYTES
    else:
        usual = _FUSED_RUNS_ON_GPU if backend == "fused" else _RUNS_ON_GPU
        room = _CHUNK_BYTES_ON_GPU
    return min(usual, max(room // run_bytes, 8))


def _run_all(
    request: _Request,
    grid: Grid,
    schedule: _Schedule,
    controls: Controls,
    report: Callable[[int], None],
) -> tuple[np.ndarray, list[np.ndarray]]:
    model, total = request.scene._built.model, math.prod(grid.shape)
    recorded = _run.sample_bytes(model, frozenset(output.field for output in request.outputs))
    run_bytes = schedule.samples * recorded + 8 * request.control_steps * len(model.names.actuators)
    run_bytes += sum(leaf.nbytes for leaf in jax.tree.leaves((model, request.scene._built.state)))
    size = min(total, _chunk_size(run_bytes, dict(request.options)["backend"]))

    status = np.empty(total, np.int32)
    results: list[np.ndarray] = []
    for start in range(0, total, size):
        # The last chunk is padded with runs of no steps, so that all share one compilation.
        runs = np.minimum(np.arange(start, start + size), total - 1)
        real = min(size, total - start)
        indices = np.unravel_index(runs, grid.shape or (1,))
        counts = schedule.counts(indices)
        counts[real:] = -1
        codes, parts = jax.device_get(_batched(request)(grid.at(indices), counts, controls))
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
    grid: Grid,
    schedule: _Schedule,
    status: np.ndarray,
    outputs: dict[str, Output],
    results: list[np.ndarray],
) -> xarray.Dataset:
    import xarray  # Slow to import, and only sweeps need it.

    def label(name: str) -> str:
        return f"initial.{name}" if name in outputs else name

    shape, dimensions = grid.shape, list(map(label, grid.sizes))
    coordinates: dict[str, Any] = {
        label(name): (label(axis.dimension), axis.values) for name, axis in grid.axes.items()
    }
    time = {} if schedule.every is None else {"t": schedule.samples}
    if schedule.every is not None:
        times = np.arange(schedule.samples) * schedule.every * schedule.dt
        coordinates["t"] = ("t", times, {"units": "s"})
    variables: dict[str, Any] = {}
    for (name, output), result in zip(outputs.items(), results, strict=True):
        own = [output.dimension] if output.dimension else []
        coordinates |= {dimension: list(output.labels) for dimension in own}
        values = result.reshape((*shape, *time.values(), *result.shape[2:]))
        variables[name] = ([*dimensions, *time, *own], values, {"units": output.unit})
    variables["status"] = (dimensions, status_words(status).reshape(shape))
    return xarray.Dataset(variables, coordinates)
