"""The variables and coordinates of a sweep's result, and where each scene's numbers go in them."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._runtime.outputs import JOINT_SPACE_DIMENSIONS, Event, Output
from jaxsim._sweep.grid import unit_of
from jaxsim._sweep.plan import Plan, Wishes

_COORDINATES = ("joint_position", "joint_velocity")
_RESERVED = ("status", "error", "scene", "run", "sample", "t", "axis", "quaternion", "parameter")


@dataclasses.dataclass(frozen=True)
class Variable:
    sizes: dict[str, int]  # Of its own dimensions, which follow those of the runs.
    dtype: Any
    unit: str | None

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def blank(self) -> Any:
        return False if self.dtype == np.bool_ else np.nan

    @property
    def attributes(self) -> dict[str, str]:
        return {} if self.unit is None else {"units": self.unit}

    def widened(self, values: np.ndarray) -> np.ndarray:
        """Among scenes in space, a planar vector lacks z, and a planar turn has only that."""
        if values.shape[1:] == self.shape:
            return values
        wide = np.full((len(values), *self.shape), np.nan, self.dtype)
        before = [slice(None)] * (1 + list(self.sizes).index("axis"))
        wide[*before, slice(2) if values.ndim == wide.ndim else 2] = values
        return wide


class Layout:
    def __init__(
        self, plans: Mapping[int, Plan], wishes: Wishes, errors: dict[str, str] | None
    ) -> None:
        """`errors` has an entry for each of many scenes, empty if it runs."""
        grid, self._wishes = wishes.grid, wishes
        outputs = [item for plan in plans.values() for item in plan.outputs.items()]
        vectors = {name: own for name, own in outputs if isinstance(own, Output) and own.dimension}
        self.coordinates: dict[str, Any] = {}
        for _, own in outputs:
            if isinstance(own, Output) and (axis := own.dimension):
                known = self.coordinates.get(axis, [])
                self.coordinates[axis] = list(dict.fromkeys([*known, *own.labels]))
        self._time = self._times(plans)
        self._plans = plans
        self.variables: dict[str, Variable] = {}
        self._renamed: dict[int, dict[str, str]] = {place: {} for place in plans}
        for place, plan in plans.items():
            for name, own in plan.outputs.items():
                if name in vectors and isinstance(own, Output) and own.field in _COORDINATES:
                    # Its id is a body's in another scene.
                    new = ".joint.".join(name.rsplit(".", 1))
                    self._renamed[place] |= {name: new, f"{name}.gradient": f"{new}.gradient"}
                    name = new
                self._add(name, self._variable(own, vectors.get(name)))
        self._add_measures(plans)
        if wishes.gradient:
            self._add_gradients()

        def label(name: str) -> str:
            return f"initial.{name}" if name in self.variables else name

        scenes = {} if errors is None else {"scene": len(errors)}
        self.sizes = scenes | {label(name): size for name, size in grid.sizes.items()}
        inputs: dict[str, Any] = {} if errors is None else {"scene": list(errors)}
        some = next(iter(plans.values())).scene
        for name, (dimension, values) in grid.axes.items():
            unit = unit_of(some, name)
            inputs[label(name)] = (label(dimension), values, {"units": unit} if unit else {})
        self.coordinates = inputs | self.coordinates
        if errors is not None:
            self.coordinates["error"] = ("scene", list(errors.values()))

    def _times(self, plans: Mapping[int, Plan]) -> dict[str, int]:
        kept = [own for plan in plans.values() for own in plan.outputs.values()]
        is_timeless = (kept or self._wishes.measure) and all(isinstance(x, Event) for x in kept)
        if self._wishes.record_every is None or is_timeless:
            return {}
        first, *others = plans.values()
        schedule = first.schedule
        if other := next((plan for plan in others if plan.schedule.dt != schedule.dt), None):
            raise SceneError(
                f"{first.scene.source} and {other.scene.source} have different steps, so their "
                "runs share no times. Give dt, or leave out record_every."
            )
        assert schedule.every is not None
        times = np.arange(schedule.samples) * schedule.every * schedule.dt
        self.coordinates = {"t": ("t", times, {"units": "s"})} | self.coordinates
        return {"t": schedule.samples}

    def _variable(self, output: Output | Event, vector: Output | None) -> Variable:
        if isinstance(output, Event):
            return Variable({}, jnp.result_type(float), "s")
        axes = [vector.dimension] if vector and vector.dimension else []
        sizes = self._time | {axis: len(self.coordinates[axis]) for axis in axes}
        return Variable(
            sizes, np.dtype(bool) if output.is_flag else jnp.result_type(float), output.unit
        )

    def _add(self, name: str, variable: Variable) -> None:
        known = self.variables.setdefault(name, variable)
        if known.sizes != variable.sizes:
            raise SceneError(
                f"{name!r} has the shape {known.shape} in one scene and {variable.shape} in "
                "another. Sweep them apart, or give dt if their steps differ."
            )
        if variable.unit and variable.unit not in str(known.unit).split(" or "):
            unit = f"{known.unit} or {variable.unit}"  # A hinge in one scene, a slider in another.
            self.variables[name] = dataclasses.replace(known, unit=unit)

    def _add_measures(self, plans: Mapping[int, Plan]) -> None:
        taken = {*self.variables, *self.coordinates, *_RESERVED}
        for plan in plans.values():
            for name, shape in plan.measure.shapes.items() if plan.measure else ():
                if name in taken or name.endswith(".gradient"):
                    raise SceneError(f"measure: the name {name!r} is taken. Give another.")
                sizes = {f"{name}_{axis}": size for axis, size in enumerate(shape)}
                self._add(name, Variable(sizes, jnp.result_type(float), None))

    def _add_gradients(self) -> None:
        names = self.coordinates["parameter"] = list(self._wishes.gradient)
        for name, own in list(self.variables.items()):
            if own.dtype != np.bool_:
                unit = own.unit and f"{own.unit} per unit of the parameter"
                sizes = own.sizes | {"parameter": len(names)}
                self.variables[f"{name}.gradient"] = Variable(sizes, own.dtype, unit)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def runs(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        own = self.variables.values()
        return self.runs * sum(math.prod(x.shape) * x.dtype.itemsize for x in own)

    @property
    def cells(self) -> int:
        """Of the numbers in its table."""
        own = [x.sizes | self._time for x in self.variables.values()]
        inputs = len(self._wishes.grid.axes) + len(self._time)
        row = sum(math.prod(sizes.values()) for sizes in own)
        return self.runs * (row + inputs * self._time.get("t", 1))

    def _by_label(self, name: str, output: Output, values: np.ndarray) -> np.ndarray:
        """Scenes have different joints, so each fills its own among those of them all."""
        variable, dimension = self.variables[name], str(output.dimension)
        places = {label: place for place, label in enumerate(self.coordinates[dimension])}
        wide = np.full((len(values), *variable.shape), np.nan, variable.dtype)
        axis, own = 1 + list(variable.sizes).index(dimension), [places[x] for x in output.labels]
        wide.swapaxes(0, axis)[own] = values.swapaxes(0, axis)
        return wide

    def fitted(self, place: int, arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        """One scene's results, with the names and shapes of the variables."""
        named = {self._renamed[place].get(name, name): x for name, x in arrays.items()}
        for array in JOINT_SPACE_DIMENSIONS:
            if isinstance(output := self._plans[place].outputs.get(array), Output):
                for name in named.keys() & {array, f"{array}.gradient"}:
                    named[name] = self._by_label(name, output, named[name])
        return {name: self.variables[name].widened(x) for name, x in named.items()}
