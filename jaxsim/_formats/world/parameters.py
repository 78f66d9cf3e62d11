"""The numbers of a World scene that can be set by name."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic.alias_generators import to_camel, to_snake

from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.parameters import Field, Parameter, add_names, spellings
from jaxsim._formats.world import schema
from jaxsim._formats.world.solids import HALF_EXTENTS

_POSITION, _ANGLES = ("x", "y", "z"), ("rx", "ry", "rz")

_Named = Iterator[tuple[str, Field, bool]]  # And whether it can change a run.


def _fields(
    prefix: str, path: KeyPath, record: schema.Record, names: Sequence[str], acts: bool
) -> _Named:
    for name in names:
        value, limits = getattr(record, name), type(record).model_fields[name].metadata
        unit = math.radians(1) if name in (*_ANGLES, "angular_velocity") else 1.0
        field = Field((*path, to_camel(name)), value, value, limits, name == "dt", unit)
        yield f"{prefix}.{to_camel(name)}", field, acts


def _node_fields(node: schema.Node, path: KeyPath, has_body: bool, rigid: bool) -> _Named:
    yield from _fields(f"{node.id}.pose", (*path, "pose"), node.pose, _POSITION, has_body)
    yield from _fields(f"{node.id}.pose", (*path, "pose"), node.pose, _ANGLES, has_body and rigid)
    if node.solid == "sphere":
        yield from _fields(node.id, path, node, ["radius"], has_body)
    else:
        size = 0.5 / HALF_EXTENTS[node.solid] if node.size is None else node.size
        positive = schema.Node.model_fields["radius"].metadata
        yield f"{node.id}.size", Field((*path, "size"), size, size, positive), has_body


def _all_fields(scene: schema.Scene, rigid: bool) -> _Named:
    sim, moved = scene.sim, set(scene.moved)
    yield from _fields("sim", ("sim",), sim, ("dt", "gravity"), True)
    yield from _fields("sim.ground", ("sim", "ground"), sim.ground, ("y", "restitution"), True)
    yield from _fields("sim.ground", ("sim", "ground"), sim.ground, ["friction"] * rigid, True)
    for index, node in enumerate(scene.nodes):
        yield from _node_fields(node, ("nodes", index), index in moved, rigid)
    for index, body in enumerate(sim.bodies):
        path = ("sim", "bodies", index)
        yield from _fields(body.id, path, body, ["restitution", *["friction"] * rigid], True)
        yield from _fields(body.id, path, body, ("mass", "velocity"), body.awake)
        yield from _fields(body.id, path, body, ["angular_velocity"], body.awake and rigid)


def find_parameters(scene: schema.Scene, rigid: bool) -> dict[str, Parameter]:
    """Every accepted name. What only the picture or the saved file shows is not listed."""
    parameters: dict[str, Parameter] = {}
    for name, field, acts in _all_fields(scene, rigid):
        add_names(parameters, spellings(name, field, "xyz", listed=acts))
    return parameters


def with_value(record: Any, path: KeyPath, value: Any) -> Any:
    """A copy of a record, or of a list of them. It is not validated, as `value` may be traced."""
    key, *deeper = path
    if isinstance(key, int):
        return [*record[:key], with_value(record[key], tuple(deeper), value), *record[key + 1 :]]
    name = to_snake(key)
    value = with_value(getattr(record, name), tuple(deeper), value) if deeper else value
    return record.model_copy(update={name: value})
