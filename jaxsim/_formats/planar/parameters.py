"""The numbers of a planar document that can be set by name."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.parameters import (
    Edit,
    Field,
    Parameter,
    add_names,
    spellings,
    written,
)
from jaxsim._formats.planar import constraints, forces, schema
from jaxsim._formats.planar.bodies import ignored_keys
from jaxsim._formats.planar.stage import Stage

_MAY_BE_ABSENT = ("inertia", "from", "until", "length", "rest_length")
_NOT_VECTORS = ("friction", "rectangle")  # Their parts are listed by position.


def _is_numbers(value: Any) -> bool:
    return isinstance(value[0] if isinstance(value, list) and value else value, float)


def _fields(top: schema.Record, within: KeyPath) -> Iterator[Field]:
    for path, record in schema.records(top, within):
        skipped = ("charge", *ignored_keys(record)) if isinstance(record, schema.Body) else ()
        for key, name in record.attributes().items():
            value = getattr(record, name)
            if key == "polygon":
                yield from (Field((*path, key, i), vertex) for i, vertex in enumerate(value or ()))
            elif key not in skipped and (_is_numbers(value) or key in _MAY_BE_ABSENT):
                default = type(record).model_fields[name].default
                yield Field((*path, key), value, default, is_step=key == "dt")


def _spellings(name: str, field: Field) -> dict[str, Parameter]:
    if field.path[-1] in _NOT_VECTORS:
        return spellings(name, field, "xy", listed=False) | spellings(name, field, "01")
    return spellings(name, field, "xy")


def find_parameters(scene: schema.Scene, stage: Stage) -> dict[str, Parameter]:
    """Every accepted name. What is ignored has none."""
    owners: list[tuple[str, KeyPath, schema.Record]] = [("world", ("world",), scene.world)]
    owners += [(body.id, ("bodies", index), body) for index, body in enumerate(scene.bodies)]
    for key, why_idle in (("forces", forces.why_idle), ("constraints", constraints.why_idle)):
        for index, item in enumerate(getattr(scene, key)):
            if not why_idle(item, stage):
                owners.append((f"{key}.{index}", (key, index), item))

    parameters: dict[str, Parameter] = {}
    for prefix, path, record in owners:
        for field in _fields(record, path):
            name = ".".join(map(str, (prefix, *field.path[len(path) :])))
            add_names(parameters, _spellings(name, field))
    return parameters


def _stated(content: Any, path: KeyPath) -> Any:
    for key in path:
        content = content.get(key) if isinstance(content, dict) else content[key]
    return content


def with_edits(content: dict[str, Any], edits: Sequence[Edit]) -> dict[str, Any]:
    for edit in edits:
        path, value = edit.field.path, edit.number
        if edit.part is not None:
            stated = _stated(content, path)
            value = written(edit.field.blank if stated is None else stated, (edit.part,), value)
        content = written(content, path, value)
    return content
