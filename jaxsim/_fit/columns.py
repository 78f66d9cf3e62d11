"""Which of a scene's outputs each measured column is, and how the two are compared."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._data import Recording
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math import spatial
from jaxsim._math.spatial import Array
from jaxsim._model.types import Model
from jaxsim._physics.reports.readings import Readings
from jaxsim._runtime.formulas import path_of, trace_formula
from jaxsim._runtime.outputs import Output, find_outputs, known_outputs
from jaxsim._runtime.results import Path


# Compared by identity: a function may close over something that has changed since the last fit.
@dataclasses.dataclass(frozen=True, eq=False)
class _Formula:
    function: Callable[[Path], Any]
    fields: frozenset[str]


class _ByPart(dict[str, Any]):
    """A weight for each column of a vector."""


@dataclasses.dataclass(frozen=True)
class Column:
    """One column of the data, or the several that make up a vector."""

    names: tuple[str, ...]
    label: str  # The output's name.
    source: Output | _Formula

    @property
    def fields(self) -> frozenset[str]:
        return self.source.fields

    @property
    def function(self) -> Callable[[Path], Any] | None:
        return self.source.function if isinstance(self.source, _Formula) else None

    @property
    def unit(self) -> str | None:
        return None if isinstance(self.source, _Formula) else self.source.unit

    @property
    def is_rotation(self) -> bool:
        return isinstance(self.source, Output) and self.source.dimension == "quaternion"

    @property
    def parts(self) -> tuple[str, ...]:
        """The names of its residuals."""
        return tuple(f"{self.label}.{axis}" for axis in "xyz") if self.is_rotation else self.names

    @property
    def residual_unit(self) -> str | None:
        return "rad" if self.is_rotation else self.unit

    def predict(self, samples: Readings, rows: int, model: Model) -> Array:
        """(rows, names)"""
        source = self.source
        if isinstance(source, _Formula):
            values = source.function(path_of(samples, rows, model.names, model, None))
        else:
            values = source.pick(samples, model)
        return jnp.asarray(values, float).reshape(-1, len(self.names))

    def residuals(self, measured: Array, predicted: Array) -> Array:
        """(rows, parts)"""
        return jax.vmap(_turn)(measured, predicted) if self.is_rotation else measured - predicted

    def read(self, recording: Recording) -> np.ndarray:
        """(rows, names) in SI, with NaN for a gap."""
        values = np.stack([recording._table.column(name, self.unit) for name in self.names], 1)
        if not self.is_rotation:
            return values
        length = np.linalg.norm(values, axis=1, keepdims=True)
        if (wrong := np.abs(length - 1) > 0.1).any():
            raise SceneError(
                f"{recording._table.place(int(wrong.argmax()))}: columns {self.names} have the "
                f"length {length[wrong][0]:.3g}. Give a unit quaternion, or leave a gap."
            )
        return values / length

    def weigh(self, recording: Recording, measured: np.ndarray, weight: Any) -> np.ndarray:
        """(rows, parts), and 0 where there is nothing to compare."""
        each = []
        for key, own in weight.items() if isinstance(weight, _ByPart) else [(self.names, weight)]:
            place = f"{recording._table.source}: weights[{_key(_names(key))!r}]"
            each.append(weights := for_each_row(recording, own, place))
            if weights.ndim != 1 or (weights < 0).any() or np.isinf(weights).any():
                raise SceneError(f"{place}: give finite numbers, 0 or more.")
        known = ~np.isnan(measured)[:, : len(self.parts)]
        return np.nan_to_num(np.stack(each, 1)) * known


def _turn(measured: Array, predicted: Array) -> Array:
    """The shortest rotation from one orientation to the other: rad about the world's axes."""
    turn = spatial.compose(measured, spatial.inverse(predicted))
    turn *= jnp.where(turn[3] < 0, -1, 1)
    sine = spatial.norm(turn[:3])
    is_clear = sine > 1e-4  # Below this the angle is its sine, and the quotient loses its slope.
    ratio = spatial.divide(spatial.angle_of(sine, turn[3]), sine, is_clear)
    return 2 * jnp.where(is_clear, ratio, 1.0) * turn[:3]


def for_each_row(recording: Recording, given: Any, place: str) -> np.ndarray:
    """A number, a column's name or a function of the recording, with a first axis of rows."""
    rows = len(recording.t)
    if isinstance(given, str):
        return recording[given]
    found = np.asarray(given(recording) if callable(given) else given)
    if found.dtype.kind not in "biuf" or found.shape[:1] not in ((), (rows,)):
        raise SceneError(
            f"{place}: found {found.tolist()!r:.40}. Give a number, the name of a column, or a "
            f"function of the recording with a value for each of its {rows} rows."
        )
    return np.broadcast_to(found.astype(float), (rows, *found.shape[1:]))


def _formula(function: Callable[[Path], Any], model: Model, names: tuple[str, ...]) -> _Formula:
    rows, place = 7, f"columns[{_key(names)!r}]"
    fields, found = trace_formula(
        lambda path: jnp.asarray(function(path)), rows, model, None, place
    )
    if (rows, len(names)) not in (found.shape, (*found.shape, 1)):
        raise SceneError(
            f"{place}: for {rows} times the function gave the shape {found.shape}. "
            f"Return {len(names)} value{'s' * (len(names) > 1)} for each time in path.t."
        )
    return _Formula(function, fields)


def _names(key: Any) -> tuple[str, ...]:
    return tuple(key) if isinstance(key, tuple) else (key,)


def _key(names: tuple[str, ...]) -> Any:
    return names[0] if len(names) == 1 else names


def read_columns(scene: LoadedScene, columns: Any, first: Recording) -> tuple[Column, ...]:
    model = scene.built.model
    known = known_outputs(model)
    if columns is None:
        named = {name.casefold(): name for name in known}
        columns = {own: named[own.casefold()] for own in first.columns if own.casefold() in named}
    if not isinstance(columns, Mapping) or not columns:
        raise SceneError(
            f"{first._table.source}: say which output each of its columns measures, as in "
            "columns={'y': 'ball.position.y'} (--column y=ball.position.y)."
        )
    found, places = [], set()
    for key, output in columns.items():
        names = _names(key)
        if key in known and key not in first and not callable(output) and str(output) not in known:
            raise SceneError(f"columns[{key!r}]: name the column first, and then the output.")
        for name in names:
            if (place := first._table.index(name)) in places:
                raise SceneError(
                    f"columns: {name!r} is compared twice, which would make the errors too small. "
                    "Keep one."
                )
            places.add(place)
        if callable(output):
            found.append(Column(names, "", _formula(output, model, names)))
            continue
        source = find_outputs(model, [str(output)], scene.source)[str(output)]
        if len(names) != (len(source.labels) or 1):
            example = source.labels and f", such as {source.labels}, or one part: '{output}.x'"
            wanted = f"Give {len(source.labels) or 1} column{'s' * bool(example)}{example or ''}."
            raise SceneError(f"columns[{key!r}]: it does not match the parts of {output}. {wanted}")
        found.append(Column(names, output, source))
    return tuple(found)


def read_weights(columns: Sequence[Column], weights: Any) -> list[Any]:
    if not isinstance(weights, Mapping | None):
        raise SceneError(f"weights: found {weights!r:.40}. Give a dict, as in {{'y': 1 / 0.002}}.")
    given = {_names(key): weight for key, weight in (weights or {}).items()}
    keys = [_key(column.names) for column in columns]
    found = []
    for column in columns:
        if column.names in given or column.is_rotation:
            found.append(given.pop(column.names, 1.0))
        elif any((name,) in given for name in column.names):
            found.append(_ByPart({name: given.pop((name,), 1.0) for name in column.names}))
        else:
            found.append(1.0)
    for names in given:
        raise SceneError(
            f"weights: {_key(names)!r} is not a key of columns, which has {keys}. Weigh a vector "
            "either whole or by its columns, and a rotation whole."
        )
    return found
