"""Checks a planar document's structure: keys, types, counts, ids and references."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import pydantic
from pydantic_core import ErrorDetails

from jaxsim._base.errors import backticked, likeliest, suggest
from jaxsim._description import Findings
from jaxsim._formats import json_file, limits
from jaxsim._formats.planar import schema
from jaxsim._formats.planar.polygons import count_notches
from jaxsim._formats.planar.stage import Place
from jaxsim._formats.records import complaint


def _complaint(error: ErrorDetails) -> str:
    key, found, context = error["loc"][-1:], error["input"], error.get("ctx", {})
    match error["type"]:
        case "value_error" if isinstance(context["error"], schema.UnsupportedError):
            return str(context["error"])
        case "value_error":
            detail = str(context["error"])
        case "missing":
            misspelt = likeliest(str(key[0]), found)
            remedy = f"Is {backticked(misspelt)} meant for it?" if misspelt else "Add it."
            detail = f"missing field `{key[0]}`. {remedy}"
        case "literal_error" if isinstance(found, str):
            choices = context["expected"].replace("'", "`")
            detail = f"unknown variant {backticked(found)}. Use {choices}."
        case _:
            detail = complaint([error])[1]
    return f"{json_file.INVALID}: {detail}"


def read_records(content: Any, findings: Findings) -> schema.Scene:
    """The document with its defaults filled in. Its numbers may be traced."""
    try:
        return schema.Scene.model_validate(content)
    except pydantic.ValidationError as failure:
        error = failure.errors()[0]
        raise Place(findings, error["loc"]).error(_complaint(error)) from None


def _within(value: Any, *keys: str) -> list[Any]:
    """The list that the keys lead to, in a document that has not been checked."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, list) else []


def _check_counts(content: dict[str, Any], findings: Findings) -> None:
    bodies, constraints = _within(content, "bodies"), _within(content, "constraints")
    moving = [body for body in bodies if isinstance(body, dict) and body.get("kind") != "static"]
    vertices = [len(_within(body, "shape", "polygon")) for body in bodies]
    strands = sum(len(_within(own, "rope", "nodes")[2:]) for own in constraints)
    for count, most, what, key in (
        (len(moving), limits.BODIES, "bodies", "bodies"),
        (len(bodies), limits.SHAPES, "shapes", "bodies"),
        (sum(vertices), limits.PLANAR_VERTICES, "vertices", "bodies"),
        (len(_within(content, "forces")), limits.FORCES, "forces", "forces"),
        (len(constraints) + strands, limits.JOINTS, "joints and strands of rope", "constraints"),
    ):
        limits.check(count, most, what, f"$.{key}", findings)
    for index, count in enumerate(vertices):
        place = f"$.bodies[{index}].shape.polygon"
        limits.check(count, limits.POLYGON_VERTICES, "vertices", place, findings)


def validate(content: dict[str, Any], findings: Findings) -> schema.Scene:
    top = Place(findings)
    # Another version may have other keys, so this comes before any complaint about them.
    if type(version := content["schema"]) in (int, float) and version != 1:
        message = f"unsupported scene schema {json_file.shown(version)}. Only schema 1 is read."
        raise top.at("schema").error(message)
    _check_counts(content, findings)
    scene = read_records(content, findings)
    outlines = [body.shape.polygon for body in scene.bodies if body.shape.polygon]
    shapes = len(scene.bodies) + sum(map(count_notches, outlines))
    limits.check(shapes, limits.SHAPES, "shapes and notches in them", "$.bodies", findings)
    _check_ids(scene, top)
    _check_presentation(scene, top)
    for path, record in schema.records(scene):
        for key in record.model_extra or ():
            hint = suggest(key, record.attributes(), backticked)
            Place(findings, path).warn(f"unknown field {backticked(key)} is ignored. {hint}")
    return scene


def _references(scene: schema.Scene, top: Place) -> Iterator[tuple[Place, str]]:
    for path, record in schema.records(scene):
        if isinstance(record, schema.OnBody):
            yield top.at(*path, "body"), record.body
        elif isinstance(record, schema.BodyPoint):
            yield top.at(*path, "id"), record.id
        elif isinstance(record, schema.Trigger) and isinstance(record.inside, list):
            yield from ((top.at(*path, record.kind), name) for name in record.inside)
    for index, pair in enumerate(scene.ignore_collisions):
        yield from ((top.at("ignore_collisions", index), name) for name in pair)
    if scene.focus is not None:
        yield top.at("focus"), scene.focus


def _check_ids(scene: schema.Scene, top: Place) -> None:
    top.at("bodies").require(bool(scene.bodies), "a scene needs at least one body. Add one.")
    ids: dict[str, int] = {}
    for index, body in enumerate(scene.bodies):
        place, first = top.at("bodies", index, "id"), ids.setdefault(body.id, index)
        place.require(body.id != "", "it is empty. Write a name.")
        message = f"duplicate body id {backticked(body.id)}: $.bodies[{first}] has it. Rename one."
        place.require(first == index, message)
    for place, name in _references(scene, top):
        if name not in ids:
            raise place.error(f"unknown body {backticked(name)}. {suggest(name, ids, backticked)}")
    for name in scene.trails or ():
        if name not in ids:
            hint = suggest(name, ids, backticked)
            top.at("trails").warn(f"unknown body {backticked(name)} is ignored. {hint}")


def _check_presentation(scene: schema.Scene, top: Place) -> None:
    """The numbers that the motion does not depend on."""
    for index, rule in enumerate(scene.finish):
        place = top.at("finish", index)
        place.at("hold").require(rule.hold >= 0, "finish.hold must not be negative. Write seconds.")
    positive = {
        ("playback",): scene.playback,
        ("surface", "radius"): scene.surface.radius if scene.surface else None,
    }
    for path, value in positive.items():
        message = f"{'.'.join(path)} must be positive. Write a number above 0."
        top.at(*path).require(value is None or value > 0, message)
    seen = set()
    for index, answer in enumerate(scene.answers):
        message = f"{backticked(answer.name)} is given again, and replaces the earlier value"
        top.at("answers", index).warn(message, only_if=answer.name in seen)
        seen.add(answer.name)
