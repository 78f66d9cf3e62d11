"""The numbers that a fit may change, and the points that it starts from."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.arguments import numbers
from jaxsim._base.errors import SceneError
from jaxsim._formats.parameters import Parameter
from jaxsim._loaded.loaded_scene import LoadedScene


class Ranges(NamedTuple):
    """Arrays of one shape. A number that is given has all three the same."""

    low: np.ndarray
    guess: np.ndarray
    high: np.ndarray

    @property
    def free(self) -> np.ndarray:
        return self.low < self.high

    @property
    def size(self) -> np.ndarray:
        """Of a change that counts as large."""
        span = self.high - self.low
        return np.maximum(np.abs(self.guess), np.where(span < np.inf, span, 1.0) / 10)


def settable(scene: LoadedScene, name: str) -> Parameter:
    parameter = scene.parameter(name)
    if parameter.field.is_step:
        raise SceneError(f"{name!r} is the step, which a fit holds fixed. Set it with dt=.")
    return parameter


def first_part(scene: LoadedScene, name: str) -> str:
    """Of a list, as `scene.parameters()` calls it."""
    return f"{name}.x" if f"{name}.x" in scene.parameters else f"{name}.0"


def ranges_of(low: Any, high: Any, present: float | None, place: str) -> Ranges:
    """The guess is the `present` value, or the middle of a range that does not hold it."""
    if np.any(low >= high):
        raise SceneError(f"{place}: its range is empty. Give (low, high), with low below high.")
    with np.errstate(invalid="ignore"):
        guess = np.where(low > 0, np.sqrt(low * high), (low + high) / 2)
    if present is not None:
        guess = np.where((low <= present) & (present <= high), present, guess)
    if (np.isinf(low) | np.isinf(high)).any() and not np.isfinite(guess).all():
        raise SceneError(f"{place}: the scene has no value in its range. Give finite bounds.")
    return Ranges(low, guess, high)


def read_parameters(scene: LoadedScene, parameters: Any) -> Ranges:
    if not isinstance(parameters, Mapping):
        fix = "Give a range for each, as in {'ball.mass': (0.1, 10)}."
        raise SceneError(f"parameters: found {parameters!r:.40}. {fix}")
    found = []
    for name, given in parameters.items():
        parameter, place = settable(scene, name), f"{scene.source}: parameter {name!r}"
        if parameter.shape:
            part = first_part(scene, name)
            raise SceneError(f"{place}: it is a list. Fit its parts, such as {part!r}.")
        bounds = numbers(given, place)
        if bounds.shape != (2,) or np.isnan(bounds).any():
            raise SceneError(f"{place}: found {given!r:.40}. Give its range, as (low, high).")
        found.append(ranges_of(bounds[0], bounds[1], parameter.value, place))
    return Ranges(*np.array(found, float).reshape(-1, 3).T)


@dataclasses.dataclass(frozen=True)
class Unknowns:
    """S parameters that all W windows share, and L initial values that some of them fit.

    A point is the S, and then each window's free values in turn.
    """

    shared: tuple[str, ...]
    initial: tuple[str, ...]
    table: Ranges  # (W, S + L): what each window sees.

    @functools.cached_property
    def places(self) -> np.ndarray:
        """(W, S + L): where each value is in a point, or -1 if it is given."""
        count, places = len(self.shared), np.full_like(self.table.low, -1, int)
        own = self.table.free & (np.arange(places.shape[1]) >= count)
        places[:, :count], places[own] = np.arange(count), count + np.arange(own.sum())
        return places

    @functools.cached_property
    def ranges(self) -> Ranges:
        """Of a point."""
        places, first = np.unique(self.places, return_index=True)
        return Ranges(*(x.ravel()[first[places >= 0]] for x in self.table))

    def spread(self, point: np.ndarray) -> np.ndarray:
        """(W, S + L)"""
        return np.where(self.table.free, np.append(point, 0.0)[self.places], self.table.guess)

    def starts(self, count: int, seed: int) -> np.ndarray:
        """The guess, then a Latin hypercube, in the logarithm of ranges that lie above zero."""
        points = np.tile(self.ranges.guess, (count, 1))
        # Of many windows, every start would draw some badly.
        drawn = len(self.shared) if len(self.table.low) > 1 else points.shape[1]
        if count == 1:
            return points
        low, _, high = (x[:drawn] for x in self.ranges)
        if np.isinf(high - low).any():
            raise SceneError("starts are drawn from the ranges, so give finite bounds.")
        random = np.random.default_rng(seed)
        cells = random.permuted(np.indices((count - 1, drawn))[0], axis=0)
        share = (cells + random.random(cells.shape)) / (count - 1)
        ratio = np.divide(high, low, out=np.ones(drawn), where=low > 0)
        points[1:, :drawn] = np.where(low > 0, low * ratio**share, low + share * (high - low))
        return points
