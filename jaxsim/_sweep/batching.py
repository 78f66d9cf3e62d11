"""Which scenes of a sweep share a compilation, and how many runs go in a batch.

Scenes of like structure share both, whatever their ids and numbers. With a measure or controls, the
ids that those go by must match too. With `gradient`, or when a scene's runs hold over
`_SHARED_BYTES` of models, scenes share the kernel, but each has its own batches.
"""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Hashable, Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.recent import recent
from jaxsim._compiler import core_count
from jaxsim._compiler.gpu import devices
from jaxsim._jobs.batches import Arrays, Part
from jaxsim._jobs.placement import Placement
from jaxsim._model.types import Backend, Names
from jaxsim._physics.crowding import may_crowd
from jaxsim._runtime import budget
from jaxsim._runtime.outputs import Event, Output
from jaxsim._scene.stack import Start, stacked, structure
from jaxsim._sweep.compute import Loop, Request, compute
from jaxsim._sweep.plan import Plan, Wishes, start_at

_BATCH_BYTES = 64 * 2**20
_RUNS_PER_CORE = 128  # In a batch: enough to hide the cost of a call, few enough to show progress.
_LIGHT_RUNS_PER_CORE = 2048
_WORK_PER_CORE = 2**33  # In a batch. Work is a scene's bytes times its steps.
_WORK_IN_A_SECOND = 2**34  # Of one core. The benchmark scenes lie between 2**32 and 2**37.
_BATCH_BYTES_ON_XLA, _RUNS_ON_XLA = 2**30, 16_384  # On any device but a CPU.
_RUNS_PER_MULTIPROCESSOR = 2048  # Eight times the threads that it has the registers for.
_FEWEST_RUNS, _MOST_LANES = 8, 16
_SHARED_BYTES = 16 * 2**20  # Of one scene's models. More runs than that repay a compilation.


@recent(64)  # Free memory comes and goes, and each size is compiled anew.
def _gpu_batch_size(run_bytes: int) -> int | None:
    """A run has a first state and a last, and most of the memory is for the kernel's scratch."""
    if (gpu := devices.tightest_gpu()) is None:
        return None
    affordable = max(gpu.free_bytes // 8 // run_bytes, _FEWEST_RUNS)
    return min(gpu.multiprocessors * _RUNS_PER_MULTIPROCESSOR, affordable)


def _fitting_on_cpu(run_bytes: int) -> int:
    """Whole registers of runs. Large ones get more memory, lest lanes or cores stand idle."""
    busy = min(2 * _MOST_LANES * core_count(), budget.memory_limit() // 8 // run_bytes)
    runs = max(_BATCH_BYTES // run_bytes, busy)
    return max(runs - runs % _MOST_LANES, _FEWEST_RUNS)


def _batch_size(run_bytes: int, run_work: int, backend: Backend) -> int:
    among = devices.default_devices()
    if among[0].platform == "cpu":
        runs = _RUNS_PER_CORE
        while runs < _LIGHT_RUNS_PER_CORE and 2 * runs * run_work <= _WORK_PER_CORE:
            runs *= 2
        return min(runs * core_count(), _fitting_on_cpu(run_bytes))
    if backend != "xla" and (size := _gpu_batch_size(run_bytes)):
        return len(among) * size
    return len(among) * min(_RUNS_ON_XLA, max(_BATCH_BYTES_ON_XLA // run_bytes, _FEWEST_RUNS))


def _start_bytes(plan: Plan) -> int:
    return sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(plan.start))


class Group:
    """Scenes whose runs share a compilation, by their places in the sweep.

    Each scene's runs follow the last scene's. Ids may differ, so an output is known by what it is.
    """

    def __init__(self, plans: dict[int, Plan], wishes: Wishes) -> None:
        self._places, self._plans, self._wishes = plans, list(plans.values()), wishes
        # Then each run's model is built on the device, by code compiled for that one scene.
        self._is_traced = len(plans) == 1 and bool(wishes.grid.axes or wishes.gradient)
        self._starts = functools.lru_cache(maxsize=1)(self._build_starts)
        self._keys: dict[Output | Event, str] = {}
        for number, plan in enumerate(self._plans):
            for name, output in plan.outputs.items():
                self._keys.setdefault(output, f"{number}:{name}")

    def part(self) -> Part:
        wishes, first = self._wishes, self._plans[0]
        samples, traced = first.schedule.samples, self._is_traced
        request = Request(
            first.scene if traced else None,
            tuple(wishes.options.items()) if traced else (),
            tuple(self._keys),
            samples - 1 if wishes.record_every is None else range(samples),
            first.at,
            first.measure,
            wishes.gradient,
            max(plan.control_steps for plan in self._plans),
            Loop(first.scene, first.start[0].names) if first.scene.controller else None,
        )
        measures = list(first.measure.shapes) if first.measure else []
        names = ["status", *self._keys.values(), *measures]
        if wishes.gradient:
            smooth = [key for output, key in self._keys.items() if not output.is_flag]
            names += [f"{name}.gradient" for name in smooth + measures]

        count, model = len(self._plans) * wishes.grid.size, first.start[0]
        run_bytes = samples * (budget.sample_bytes(model, request.fields) + 4)
        run_bytes += 8 * request.control_steps * len(model.names.actuators)
        run_bytes += (start_bytes := _start_bytes(first))
        run_bytes += 8 * sum(map(math.prod, first.measure.shapes.values())) if first.measure else 0
        run_bytes *= 1 + len(wishes.gradient)
        remedy = "Raise record_every, or shorten until."
        budget.check_result_size(min(count, _FEWEST_RUNS) * run_bytes, remedy, "one batch of runs")
        steps = max(plan.schedule.longest for plan in self._plans)
        run_work = start_bytes * steps * (1 + len(wishes.gradient))
        backend = wishes.options["backend"]
        place = Placement(
            count, count * run_work / _WORK_IN_A_SECOND, backend, may_crowd(model.topology)
        )
        return Part(
            list(self._places),
            wishes.grid.size,
            self._inputs,
            functools.partial(place.run, compute, request, names, first.controls),
            functools.partial(place.within, _batch_size, run_bytes, run_work, backend),
            self._named,
            place.last_device,
        )

    def _build_starts(self, number: int) -> Start:
        """Of all of one scene's runs."""
        plan, grid = self._plans[number], self._wishes.grid
        if not grid.axes:
            return stacked([plan.start], Names())
        # Outside jit, each operation is compiled once for all the scenes.
        build = jax.vmap(functools.partial(start_at, plan.scene, self._wishes.options))
        return jax.device_get(build(grid.at(grid.indices(np.arange(grid.size)))))

    def _inputs(self, start: int, stop: int) -> tuple[Any, np.ndarray]:
        grid = self._wishes.grid
        if self._is_traced:
            (plan,), runs = self._plans, np.arange(start, stop)
            held = {name: np.full(len(runs), float(x)) for name, x in plan.held.items()}
            return grid.at(grid.indices(runs)) | held, plan.schedule.counts(grid, runs)
        starts, counts = [], []
        for number in range(start // grid.size, (stop - 1) // grid.size + 1):
            first = number * grid.size
            runs = np.arange(max(start - first, 0), min(stop - first, grid.size))
            starts.append(jax.tree.map(lambda x: x[runs], self._starts(number)))
            counts.append(self._plans[number].schedule.counts(grid, runs))
        return stacked(starts, Names(), np.concatenate), np.concatenate(counts)

    def _named(self, place: int, arrays: Arrays) -> Arrays:
        plan = self._places[place]
        keys = {name: self._keys[output] for name, output in plan.outputs.items()}
        keys |= {name: name for name in ("status", *(plan.measure.shapes if plan.measure else ()))}
        keys |= {f"{name}.gradient": f"{key}.gradient" for name, key in keys.items()}
        return {name: arrays[key] for name, key in keys.items() if key in arrays}


def _likeness(plan: Plan, wishes: Wishes) -> Hashable:
    schedule, names = plan.schedule, plan.start[0].names
    return (
        structure(plan.start),
        schedule.every and schedule.longest,
        plan.at,
        (plan.measure or plan.scene.controller) and names,  # These find their rows by id.
        wishes.controls is not None and names.actuators,
    )


def make_parts(plans: Mapping[int, Plan], wishes: Wishes) -> list[Part]:
    groups: dict[Hashable, dict[int, Plan]] = collections.defaultdict(dict)
    for place, plan in plans.items():
        is_large = wishes.grid.axes and wishes.grid.size * _start_bytes(plan) > _SHARED_BYTES
        is_alone = is_large or wishes.gradient or wishes.grid.axes.keys() & plan.scene.gains.keys()
        groups[place if is_alone else _likeness(plan, wishes)][place] = plan
    return [Group(own, wishes).part() for own in groups.values()]
