"""The numbers of a document that can be set by name, in any format."""

from __future__ import annotations

import dataclasses
import operator
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats.json_file import KeyPath
from jaxsim._math.spatial import Array

_LIMITS = {"gt": "above", "ge": "at least", "le": "at most"}


@dataclasses.dataclass(frozen=True, eq=False)
class Field:
    """A number or a list of numbers in a document."""

    path: KeyPath
    value: Any  # What it amounts to now. None if absence means something that no number says.
    blank: Any = None  # The list to fill in, when only a part of an absent one is set.
    limits: Sequence[Any] = ()  # Pydantic's constraints on it.
    is_step: bool = False
    unit: float = 1.0  # Of a pose or a velocity: the SI or radians in one of the file's units.

    @property
    def length(self) -> int | None:
        known = self.blank if self.value is None else self.value
        return len(known) if isinstance(known, list) else None


@dataclasses.dataclass(frozen=True)
class Parameter:
    field: Field
    part: int | None  # None is the whole field.
    listed: bool

    @property
    def value(self) -> Any:
        whole = self.field.value
        return whole if whole is None or self.part is None else whole[self.part]

    @property
    def shape(self) -> tuple[int, ...]:
        return () if self.part is not None or self.field.length is None else (self.field.length,)

    def check(self, name: str, value: Array, findings: Findings) -> None:
        place = f"parameter {name!r}"
        if value.shape != self.shape:
            wanted = f"{self.shape[0]} numbers" if self.shape else "one number"
            found = f"the shape {value.shape}" if value.shape else "one number"
            parts = f", or set a part, such as '{name}.0'" * bool(self.shape)
            raise findings.error(place, f"found {found}. Give {wanted}{parts}.")
        findings.require((abs(value) < np.inf).all(), place, "it must be a finite number.")
        for constraint in self.field.limits:
            for key, words in _LIMITS.items():
                if (limit := getattr(constraint, key, None)) is not None:
                    within = getattr(operator, key)(value, limit)
                    findings.require(within, place, f"it must be {words} {limit}.")


@dataclasses.dataclass(frozen=True)
class Edit:
    """A new value for one number, which may be traced."""

    name: str
    field: Field
    part: int | None
    number: Array

    @property
    def is_change(self) -> bool:
        """False if the field is known to hold this number already."""
        present = Parameter(self.field, self.part, False).value
        return (
            not isinstance(self.number, float) or present is None or self.number != float(present)
        )


def spellings(name: str, field: Field, labels: str, listed: bool = True) -> dict[str, Parameter]:
    """The names of a field and its parts. A list's parts are listed by their `labels`."""
    listed = listed and field.value is not None
    found = {name: Parameter(field, None, listed and field.length is None)}
    for part, label in enumerate(labels[: field.length or 0]):
        found[f"{name}.{part}"] = Parameter(field, part, False)
        found[f"{name}.{label}"] = Parameter(field, part, listed)
    return found


def add_names(known: dict[str, Parameter], more: Mapping[str, Parameter]) -> None:
    """An id with dots can spell another field's name. The unlisted or later one gains a `_`."""
    for name, parameter in more.items():
        while (other := known.setdefault(name, parameter)) is not parameter:
            if parameter.listed and not other.listed:
                known[name], parameter = parameter, other
            name += "_"


def new_values(edits: Sequence[Edit]) -> dict[KeyPath, Any]:
    """Of each field that the edits touch."""
    values: dict[KeyPath, Any] = {}
    for edit in edits:
        field = edit.field
        if edit.part is None:
            values[field.path] = edit.number
        else:
            values.setdefault(field.path, list(field.value or field.blank))[edit.part] = edit.number
    return values


def written(content: Any, path: KeyPath, value: Any) -> Any:
    """A copy with `value` at `path`, and any objects that lead to it; the rest is shared."""
    key, *deeper = path
    copy: Any = dict(content) if isinstance(content, dict) else list(content)
    if deeper:
        value = written(copy.get(key, {}) if isinstance(key, str) else copy[key], (*deeper,), value)
    copy[key] = value
    return copy


def read_edits(values: Mapping[str, tuple[Parameter, Array]], findings: Findings) -> list[Edit]:
    edits: dict[tuple[KeyPath, int | None], Edit] = {}
    for name, (parameter, value) in values.items():
        parameter.check(name, value, findings)
        plain = value.tolist() if isinstance(value, np.ndarray) else value
        parts = dict(enumerate(plain)) if parameter.shape else {parameter.part: plain}
        for part, number in parts.items():
            edit = Edit(name, parameter.field, part, number)
            if (other := edits.setdefault((edit.field.path, part), edit)) is not edit:
                message = f"{other.name!r} sets it too. Keep one."
                raise findings.error(f"parameter {name!r}", message)
    return list(edits.values())
