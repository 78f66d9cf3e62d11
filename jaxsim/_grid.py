"""The values that a sweep gives its parameters, and the dimensions along which they lie."""

from __future__ import annotations

import dataclasses
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._controls import numbers
from jaxsim._engine import whole_number
from jaxsim._errors import SceneError
from jaxsim._scene import Scene

MAX_SAMPLES = 10_000_000


class Axis(NamedTuple):
    dimension: str
    values: np.ndarray


@dataclasses.dataclass(frozen=True)
class Grid:
    axes: dict[str, Axis]  # By parameter.

    @property
    def sizes(self) -> dict[str, int]:
        return {axis.dimension: len(axis.values) for axis in self.axes.values()}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    def at(self, indices: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Each parameter's values, given indices along each dimension."""
        along = dict(zip(self.sizes, indices, strict=False))
        return {name: axis.values[along[axis.dimension]] for name, axis in self.axes.items()}


def _listed(scene: Scene, parameters: Mapping[str, Any], paired: bool) -> dict[str, Axis]:
    if not hasattr(parameters, "items"):
        example = "as in {'cube.mass': [1, 2]}"
        raise SceneError(f"parameters: found {parameters!r:.40}. Give a dict of lists, {example}.")
    axes = {}
    for name, given in parameters.items():
        place = f"{scene._source}: parameter {name!r}"
        if scene._parameter(name).shape:
            raise SceneError(f"{place}: it is a vector. Sweep its parts, such as '{name}.0'.")
        values = np.atleast_1d(numbers(given, place))
        if values.ndim != 1 or values.size == 0:
            raise SceneError(f"{place}: found the shape {values.shape}. Give a list of values.")
        axes[name] = Axis("run" if paired else name, values)
    lengths = {name: len(axis.values) for name, axis in axes.items()}
    if paired and len(set(lengths.values())) > 1:
        raise SceneError(f"paired lists must be equally long, and these have {lengths}.")
    return axes


def _drawn(scene: Scene, listed: Collection[str], samples: int, seed: int) -> dict[str, Axis]:
    def number(name: str) -> tuple[Any, ...]:
        return scene._parameter(name).field.path, scene._parameter(name).part

    axes, taken = {}, set(map(number, listed))
    for name, low, high, own_seed in scene._document.domains:
        if number(name) not in taken:
            # A stream of its own: neither other domains nor more samples change these draws.
            stream = np.random.default_rng(
                list(f"{seed} {own_seed} {name}".encode(errors="replace"))
            )
            axes[name] = Axis("sample", stream.uniform(low, high, samples))
    if not axes:
        why = "it has no domain of a simulated number"
        why = "every domain's field is swept" if scene._document.domains else why
        fix = "Add a rig.sim.domain to a Rig document, or leave out samples."
        raise SceneError(f"{scene._source}: samples: there is nothing to draw, as {why}. {fix}")
    return axes


def read_grid(
    scene: Scene, parameters: Mapping[str, Any], paired: bool, samples: int | None, seed: int | None
) -> Grid:
    axes = _listed(scene, parameters, paired)
    if samples is None:
        if seed is not None:
            raise SceneError("seed: nothing is drawn without samples. Give both, or neither.")
        return Grid(axes)
    samples = whole_number("samples", samples, 1, MAX_SAMPLES)
    seed = whole_number("seed", 0 if seed is None else seed, 0, 2**64 - 1)
    return Grid(axes | _drawn(scene, axes, samples, seed))
