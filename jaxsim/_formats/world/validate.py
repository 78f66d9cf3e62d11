"""Checks a World scene, and says what in it has no effect."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pydantic
from pydantic.alias_generators import to_camel

from jaxsim._base.errors import likeliest, suggest
from jaxsim._description import Findings
from jaxsim._formats import json_file, limits
from jaxsim._formats.records import complaint
from jaxsim._formats.world import schema


def _check_counts(content: dict[str, Any], findings: Findings) -> None:
    if isinstance(nodes := content.get("nodes"), list):
        limits.check(len(nodes), limits.ENTITIES, "nodes", "$.nodes", findings)
    if isinstance(sim := content.get("sim"), dict) and isinstance(sim.get("bodies"), list):
        limits.check(len(sim["bodies"]), limits.BODIES, "bodies", "$.sim.bodies", findings)


def _records(content: dict[str, Any], findings: Findings) -> schema.Scene:
    version = content.get("version", 1)
    message = f"found {json_file.shown(version)}. Write the number 1, without quotes."
    findings.require(version == 1 and version is not True, "$.version", message)
    try:
        return schema.Scene.model_validate(content)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
    error["loc"] = tuple(key for key in error["loc"] if key not in schema.SIZE_FORMS)
    path, message = complaint([error])
    raise findings.error(f"${path}", message)


def _check_unique(
    names: Sequence[str], within: str, key: str, fix: str, findings: Findings
) -> None:
    seen: dict[str, int] = {}
    for index, name in enumerate(names):
        if seen.setdefault(name, index) != index:
            message = f"{within}[{seen[name]}] also has the {key} {name!r}. {fix}"
            raise findings.error(f"{within}[{index}].{key}", message)


def _warn_of_misspellings(scene: schema.Scene, findings: Findings) -> None:
    for path, record in scene.records():
        fields, stated = type(record).model_fields, record.model_fields_set
        for key in record.model_extra or ():
            rivals = [own for own in fields if own not in stated or own == key.lower()]
            rivals = [own for own in rivals if fields[own].validation_alias != schema.SOLVER]
            if near := likeliest(key, list(map(to_camel, rivals))):
                place = f"${json_file.path_of((*path, key))}"
                findings.misspelt(place, f"unknown key, kept but not used. Did you mean {near!r}?")


def _warn_of_idle_fields(scene: schema.Scene, rigid: bool, findings: Findings) -> None:
    sim = scene.sim
    message = f"{sim.integrator!r} is only a label: the format prescribes {schema.INTEGRATOR}"
    findings.warn("$.sim.integrator", message, only_if=sim.integrator != schema.INTEGRATOR)
    for node in scene.nodes:
        idle = "size" if node.type == "sphere" else "radius"
        stated = idle in node.model_fields_set
        findings.warn(node.id, f"{idle}: no effect on a {node.type}", only_if=stated)
        # JavaScript writes a number that is not finite as null.
        is_null = "size" in node.model_fields_set and node.size is None and idle != "size"
        findings.warn(node.id, "size: it is null, so the solid fills a 1 m box", only_if=is_null)
    for name, surface in [("$.sim.ground", sim.ground), *((body.id, body) for body in sim.bodies)]:
        stated = "friction" in surface.model_fields_set
        findings.warn(name, "friction: no effect unless rigid", only_if=stated and not rigid)
    for body, index in zip(sim.bodies, scene.moved, strict=True):
        moves = any(body.velocity) and not body.awake
        findings.warn(body.id, "velocity: no effect unless awake", only_if=moves)
        rounded = rigid and body.shape == "sphere" != scene.nodes[index].type
        findings.warn(body.id, "shape: no effect on a rigid solid", only_if=rounded)
        spins = any(body.angular_velocity) and not rigid
        findings.warn(body.id, "angularVelocity: no effect unless rigid", only_if=spins)


def validate(content: dict[str, Any], rigid: bool, findings: Findings) -> schema.Scene:
    _check_counts(content, findings)
    scene = _records(content, findings)
    nodes, bodies = [node.id for node in scene.nodes], scene.sim.bodies
    _check_unique(nodes, "$.nodes", "id", "Rename one.", findings)
    _check_unique([body.id for body in bodies], "$.sim.bodies", "id", "Rename one.", findings)
    moved = [body.node_id for body in bodies]
    _check_unique(moved, "$.sim.bodies", "nodeId", "Give each body its own node.", findings)
    known = set(nodes)
    for index, name in enumerate(moved):
        if name not in known:
            message = f"no node has the id {name!r}. {suggest(name, nodes)}"
            raise findings.error(f"$.sim.bodies[{index}].nodeId", message)
    _warn_of_misspellings(scene, findings)
    _warn_of_idle_fields(scene, rigid, findings)
    return scene
