"""From a problem and its values to a planar document."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._math.spatial import Array, array, namespace
from jaxsim._scenarios.problem import Json, Parameter, Problem

_SCHOOL_YEAR = 11  # The class in which all of this mechanics is taught.


@dataclasses.dataclass(frozen=True)
class Scenario:
    """An entry of the catalogue."""

    problem: type[Problem]

    @property
    def id(self) -> str:
        return self.problem.id

    @property
    def defaults(self) -> dict[str, float]:
        return {name: float(each.default) for name, each in self.problem.parameters().items()}

    def entry(self) -> Json:
        return {
            "id": self.id,
            **self._heading(),
            "params": [_describe(name, each) for name, each in self.problem.parameters().items()],
            "dt": float(self.step({})),
            "duration": float(self.problem.duration),
        }

    def document(self, values: Mapping[str, Any], findings: Findings) -> Json:
        """The scene for the defaults overridden by `values`, which are numbers or JAX scalars.

        Its structure is the same for all values. With a JAX value it has nothing for display.
        """
        checked = {
            name: _checked(name, value, self.problem.parameters()[name], findings)
            for name, value in self._with_defaults(values).items()
        }
        problem = self.problem(checked)
        with np.errstate(all="ignore"):  # `_as_json` refuses whatever overflows.
            content = physics_of(problem)
            if namespace(checked) is np:
                content |= _display(problem, content["bodies"])
                for message, applies in problem.cautions().items():
                    findings.warn(self.id, message, only_if=applies)
        return {"schema": 1, **self._heading(), **_as_json(content, findings)}

    def step(self, values: Mapping[str, Any]) -> np.ndarray:
        """The `world.dt` that `document` writes, in seconds, for arrays that broadcast."""
        arrays = {name: np.asarray(v, float) for name, v in self._with_defaults(values).items()}
        with np.errstate(all="ignore"):  # A sweep may hold impossible values; `document` says so.
            return np.asarray(self.problem(arrays).dt(), float)

    def _with_defaults(self, values: Mapping[str, Any]) -> dict[str, Any]:
        defaults = self.defaults
        for name in values:
            if name not in defaults:
                valid = ", ".join(f"`{each}`" for each in defaults)
                raise SceneError(
                    f"unknown parameter `{name}` of the scenario `{self.id}`. It has {valid}."
                )
        return {**defaults, **values}

    def _heading(self) -> Json:
        problem = self.problem
        return {
            "title": problem.title,
            "description": problem.description,
            "syllabus": {"class": _SCHOOL_YEAR, "chapter": problem.chapter, "topic": problem.topic},
        }


def _describe(name: str, parameter: Parameter) -> Json:
    return {
        "name": name,
        "label": parameter.label,
        "unit": parameter.unit,
        **dict(zip(("min", "max", "step"), map(float, parameter.slider), strict=True)),
        "default": float(parameter.default),
    }


def _checked(name: str, value: Any, parameter: Parameter, findings: Findings) -> Array:
    place = f"parameter `{name}`"
    if isinstance(value, jax.Array) and value.shape == ():
        number = array(value)
    elif np.isscalar(value) or getattr(value, "shape", None) == ():
        if np.asarray(value).dtype.kind not in "iuf":
            raise findings.error(place, f"must be a number, not {value!r}.")
        number = np.float64(value)
    else:
        raise findings.error(place, "must be a single number. To try several, use `sweep`.")

    findings.require(namespace(number).isfinite(number), place, "must be finite.")
    findings.require(parameter.domain.holds(number), place, f"must {parameter.domain.wording}.")
    low, high, _ = parameter.slider
    usual = f"{low:g} to {high:g} {parameter.unit}".rstrip().replace(" °", "°")
    findings.warn(
        name,
        f"is outside its usual range of {usual}, so the run may not show the answers.",
        only_if=(number < low) | (number > high),
    )
    return number


def physics_of(problem: Problem) -> Json:
    lists = {key: items for key, items in problem.apparatus()._asdict().items() if items}
    return {"world": {"gravity": (0, -problem.gravity), "dt": problem.dt()}, **lists}


def _display(problem: Problem, bodies: list[Json]) -> Json:
    return {
        "focus": problem.focus() or next(body["id"] for body in bodies if body["kind"] != "static"),
        "view": problem.view(),
        "finish": [*problem.endings(), {"when": {"time": problem.end_time()}}],
        "answers": [{"name": name, "value": float(v)} for name, v in problem.answers().items()],
    }


def _as_json(item: Any, findings: Findings) -> Any:
    """A copy in which each sequence is a list, and each plain number a finite Python float."""
    if isinstance(item, dict):
        return {key: _as_json(value, findings) for key, value in item.items()}
    if isinstance(item, list | tuple):
        return [_as_json(value, findings) for value in item]
    if isinstance(item, str | bool | jax.Array):
        return item
    findings.require(math.isfinite(item), "parameters", "are too large or small to compute with.")
    return float(item) + 0.0  # The sum turns -0.0 into 0.0.
