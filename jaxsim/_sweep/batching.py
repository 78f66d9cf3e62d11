"""Which scenes of a sweep share a compilation, and how many runs go in a batch."""

from __future__ import annotations

import collections
import functools
import math
from collections.abc import Hashable, Iterator, Mapping
from typing import Any

import jax
import numpy as np

from jaxsim import _run
from jaxsim._batches import Arrays, Part, devices
from jaxsim._fused import core_count
from jaxsim._model.types import Backend, Names
from jaxsim._outputs import Event, Output
from jaxsim._stack import stacked, structure
from jaxsim._sweep.compute import Request, compute
from jaxsim._sweep.plan import Plan, Wishes

_BATCH_BYTES = 64 * 2**20
_RUNS_PER_CORE = 128  # In a batch: enough to hide the cost of a call, few enough to show progress.
_BATCH_BYTES_ON_GPU = 2**30
_RUNS_ON_GPU = 16_384
_FUSED_RUNS_ON_GPU = 131_072  # The kernel gives each a thread, and fewer leave the GPU idle.
_FEWEST_RUNS = 8


def _batch_size(run_bytes: int, backend: Backend) -> int:
    if devices()[0].platform == "cpu":
        usual, room, copies = _RUNS_PER_CORE * core_count(), _BATCH_BYTES, 1
    else:
        usual = _FUSED_RUNS_ON_GPU if backend == "fused" else _RUNS_ON_GPU
        room, copies = _BATCH_BYTES_ON_GPU, len(devices())
    return copies * min(usual, max(room // run_bytes, _FEWEST_RUNS))


def _is_traced(wishes: Wishes) -> bool:
    """Whether each run's model is built on the device, from its values."""
    return bool(wishes.grid.axes or wishes.gradient)


class Group:
    """Scenes whose runs share a compilation, by their places in the sweep.

    Each scene's runs follow the last scene's. Ids may differ, so an output is known by what it is.
    """

    def __init__(self, plans: dict[int, Plan], wishes: Wishes) -> None:
        self.places, self._plans, self._wishes = list(plans), list(plans.values()), wishes
        self._keys: dict[Output | Event, str] = {}
        for number, plan in enumerate(self._plans):
            for name, output in plan.outputs.items():
                self._keys.setdefault(output, f"{number}:{name}")

    def part(self) -> Part:
        wishes, first = self._wishes, self._plans[0]
        samples, traced = first.schedule.samples, _is_traced(wishes)
        request = Request(
            first.scene if traced else None,
            tuple(wishes.options.items()) if traced else (),
            tuple(self._keys),
            samples - 1 if wishes.record_every is None else range(samples),
            first.at,
            first.measure,
            wishes.gradient,
            max(plan.control_steps for plan in self._plans),
        )
        measures = list(first.measure.shapes) if first.measure else []
        names = ["status", *self._keys.values(), *measures]
        if wishes.gradient:
            smooth = [key for output, key in self._keys.items() if not output.is_flag]
            names += [f"{name}.gradient" for name in smooth + measures]

        count, model = len(self._plans) * wishes.grid.size, first.start[0]
        run_bytes = samples * (_run.sample_bytes(model, request.fields) + 4)
        run_bytes += 8 * request.control_steps * len(model.names.actuators)
        run_bytes += sum(leaf.nbytes for leaf in jax.tree.leaves(first.start))
        run_bytes += 8 * sum(map(math.prod, first.measure.shapes.values())) if first.measure else 0
        run_bytes *= 1 + len(wishes.gradient)
        remedy = "Raise record_every, or shorten until."
        _run.check_result_size(min(count, _FEWEST_RUNS) * run_bytes, remedy, "one batch of runs")
        return Part(
            count,
            self._inputs,
            functools.partial(compute, request, names, first.controls),
            functools.partial(_batch_size, run_bytes, wishes.options["backend"]),
        )

    def _inputs(self, start: int, stop: int) -> tuple[Any, np.ndarray]:
        grid, runs = self._wishes.grid, np.arange(start, stop)
        if _is_traced(self._wishes):
            (plan,) = self._plans
            held = {name: np.full(len(runs), float(x)) for name, x in plan.held.items()}
            return grid.at(grid.indices(runs)) | held, plan.schedule.counts(grid, runs)
        plans = self._plans[start:stop]
        counts = [plan.schedule.counts(grid, np.zeros(1, int)) for plan in plans]
        return stacked([plan.start for plan in plans], Names()), np.concatenate(counts)

    def by_scene(self, start: int, arrays: Arrays) -> Iterator[tuple[int, int, np.ndarray, Arrays]]:
        """Each scene's place, its first run here, their statuses, and their results by name."""
        size, stop = self._wishes.grid.size, start + len(arrays["status"])
        for number in range(start // size, (stop - 1) // size + 1):
            plan, first = self._plans[number], max(start, number * size)
            keys = {name: self._keys[output] for name, output in plan.outputs.items()}
            keys |= {name: name for name in (plan.measure.shapes if plan.measure else ())}
            keys |= {f"{name}.gradient": f"{key}.gradient" for name, key in keys.items()}
            rows = slice(first - start, (number + 1) * size - start)
            own = {name: arrays[key][rows] for name, key in keys.items() if key in arrays}
            yield self.places[number], first % size, arrays["status"][rows], own


def _likeness(plan: Plan, wishes: Wishes) -> Hashable:
    schedule, names = plan.schedule, plan.start[0].names
    return (
        structure(plan.start),
        schedule.every and schedule.longest,
        plan.at,
        plan.measure and names,  # These two find their rows by id.
        wishes.controls is not None and names.actuators,
    )


def group_scenes(plans: Mapping[int, Plan], wishes: Wishes) -> list[Group]:
    groups: dict[Hashable, dict[int, Plan]] = collections.defaultdict(dict)
    for place, plan in plans.items():
        groups[place if _is_traced(wishes) else _likeness(plan, wishes)][place] = plan
    return [Group(own, wishes) for own in groups.values()]
