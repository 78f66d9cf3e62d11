"""Takes broken joints out of a document, with whatever refers to them."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import jax

from jaxsim._formats.rig import schema

_DRIVE = (schema.Actuator.key, schema.ActuatorExtension.key)
_JOINT = (schema.Joint.key, schema.JointExtension.key)
_SETTERS = (schema.Domain.key, "rig.anim.track")  # Each sets one field of its target.
_LISTS = ("rig.sim.episode", "rig.ai.policy")
_LABELS = {schema.Named.key, schema.Relationship.key, schema.Transform.key}  # Idle by themselves.


def _sets_removed_field(setter: dict[str, Any], kept: Collection[str], gone: list[str]) -> bool:
    key = setter["propertyKey"].partition(".")[0]
    declaring = {name for name, record in schema.COMPONENTS.items() if key in record.keys()}  # noqa: SIM118
    return bool(declaring & set(gone)) and not declaring & set(kept)


def remove_joints(document: dict[str, Any], broken: Collection[str]) -> None:
    """An entity stays if it has other components, or if anything still mentions its id."""
    entities = {entity["id"]: entity["components"] for entity in document["entities"]}
    gone: dict[str, list[str]] = {}

    def remove(name: str, *keys: str) -> None:
        gone.setdefault(name, []).extend(k for k in keys if entities[name].pop(k, None) is not None)

    for name, components in entities.items():
        if name in broken:
            remove(name, *_JOINT)
        if components.get(schema.Actuator.key, {}).get("joint") in broken:
            remove(name, *_DRIVE)
        if (joint := components.get(schema.Joint.key, {})).get("mimic") in broken:
            for field in ("mimic", "mimicMultiplier", "mimicOffset"):
                joint.pop(field, None)
    for name, components in entities.items():
        for key in _SETTERS:
            target = components.get(key, {}).get("target")
            if target in gone and _sets_removed_field(
                components[key], entities[target], gone[target]
            ):
                remove(name, key)

    idle = [name for name in gone if entities[name].keys() <= _LABELS]
    undriven = [name for name, keys in gone.items() if schema.Actuator.key in keys]
    for record in (own[key] for own in entities.values() for key in _LISTS if key in own):
        for field, dropped in (("actions", idle + undriven), ("observations", idle)):
            if isinstance(record.get(field), list):
                record[field] = [name for name in record[field] if name not in dropped]

    def mentions(name: str) -> set[str]:
        own = {key: x for key, x in entities[name].items() if key != schema.Named.key}
        return {leaf for leaf in jax.tree.leaves(own) if isinstance(leaf, str)}

    kept = entities.keys() - idle
    while more := set(idle) - kept & set().union(*map(mentions, kept)):
        kept |= more
    document["entities"] = [entity for entity in document["entities"] if entity["id"] in kept]
