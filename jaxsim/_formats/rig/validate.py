"""Checks a Rig document's shape: keys, types, ranges, ids and references."""

from __future__ import annotations

import graphlib
import re
from typing import Any

import pydantic

from jaxsim._base.errors import likeliest, suggest
from jaxsim._description import Findings
from jaxsim._formats import limits
from jaxsim._formats.records import complaint
from jaxsim._formats.rig import schema

_NEWEST = (1, 5)
_COMPONENT_KEY = re.compile(r"(rig|x)\.[a-z0-9_]+\.[a-z0-9_]+")


def place_of(index: int, identifier: str, *keys: str) -> str:
    return f"$.entities[{index}] ({identifier!r})" + (" " + ".".join(keys) if keys else "")


def check_record(record: type[schema.Record], content: Any, place: str, findings: Findings) -> None:
    try:
        record.model_validate(content)
    except pydantic.ValidationError as error:
        path, message = complaint(error.errors(), record.keys())
        raise findings.error(place + path, message) from None


def _check_unit(about: dict[str, Any], findings: Findings) -> None:
    if not isinstance(about.get("defaultUnit", ""), str):
        raise findings.error("$.document.defaultUnit", 'write the name of a unit, such as "m".')
    if "defaultUnit" not in about:
        units = (key for key in about if key.lower() in ("unit", "units"))
        if near := next(units, None) or likeliest("defaultUnit", about):
            message = "unknown key, so lengths are metres. Did you mean 'defaultUnit'?"
            findings.misspelt(f"$.document.{near}", message)


def _check_counts(entities: list[Any], findings: Findings) -> None:
    limits.check(len(entities), limits.ENTITIES, "entities", "$.entities", findings)
    parts = [own.get("components") for own in entities if isinstance(own, dict)]

    def having(*kinds: type[schema.Component]) -> list[Any]:
        found = (own.get(kind.key) for kind in kinds for own in parts if isinstance(own, dict))
        return [component for component in found if isinstance(component, dict)]

    bodies = having(schema.Rigidbody, schema.Character)
    for count, most, what in (
        (sum(body.get("bodyType") != "static" for body in bodies), limits.BODIES, "bodies"),
        (len(having(schema.Collider, schema.Character)), limits.SHAPES, "shapes"),
        (len(having(schema.Joint)), limits.JOINTS, "joints"),
    ):
        limits.check(count, most, what, "$.entities", findings)


def validate(document: Any, findings: Findings) -> None:
    check_record(schema.Envelope, document, "$", findings)
    version = re.fullmatch(r"(\d{1,9})\.(\d{1,9})\.\d+", document["rig"])
    if version is None:
        raise findings.error(
            "$.rig", f'found {document["rig"]!r}. Write a version such as "1.0.0".'
        )
    if tuple(map(int, version.groups())) > _NEWEST:
        findings.warn("document", f"version {document['rig']} is newer than this reader")
    _check_unit(document.get("document", {}), findings)
    _check_counts(document["entities"], findings)

    for index, entity in enumerate(document["entities"]):
        check_record(schema.EntityRecord, entity, f"$.entities[{index}]", findings)
        findings.require(
            entity["id"] != "", f"$.entities[{index}].id", "it is empty. Write a name."
        )
        for key, content in entity["components"].items():
            place = place_of(index, entity["id"], key)
            if not _COMPONENT_KEY.fullmatch(key):
                message = (
                    "a component's key is rig.<domain>.<name> or x.<vendor>.<name>, in lower case."
                )
                raise findings.error(place, f"{message} {suggest(key, schema.COMPONENTS)}")
            if key in schema.COMPONENTS:
                check_record(schema.COMPONENTS[key], content, place, findings)
    _check_ids(document["entities"], findings)


def _check_ids(entities: list[Any], findings: Findings) -> None:
    ids: dict[str, int] = {}
    stable_ids: dict[str, int] = {}
    for index, entity in enumerate(entities):
        stable_id = entity["components"].get(schema.Named.key, {}).get("stableId")
        for label, name, seen in (("id", entity["id"], ids), ("stableId", stable_id, stable_ids)):
            if name and seen.setdefault(name, index) != index:
                message = f"$.entities[{seen[name]}] also has the {label} {name!r}. Rename one."
                raise findings.error(place_of(index, entity["id"]), message)

    parents = {}
    for index, entity in enumerate(entities):
        for key, content in entity["components"].items():
            for field in schema.REFERENCES.get(key, ()):
                target = content.get(field)
                if isinstance(target, str) and target not in ids:
                    message = f"no entity has the id {target!r}. {suggest(target, ids)}"
                    raise findings.error(place_of(index, entity["id"], key, field), message)
        parents[entity["id"]] = [
            entity["components"].get(schema.Relationship.key, {}).get("parent")
        ]
    try:
        graphlib.TopologicalSorter(parents).prepare()
    except graphlib.CycleError as error:
        cycle = error.args[1]
        place = place_of(ids[cycle[0]], cycle[0], schema.Relationship.key, "parent")
        message = f"parents form a cycle, {' -> '.join(map(repr, cycle))}. Give one another parent."
        raise findings.error(place, message) from None
