"""Writes new values into a copy of a model's tree."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf import keyframes, masses
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.xml_file import Node


def as_text(*values: Any) -> str:
    numbers = (number for value in values for number in np.ravel(value).tolist())
    return " ".join(repr(number + 0.0).removesuffix(".0") for number in numbers)


def _copy(node: Node, changes: Mapping[Node, dict[str, str]]) -> Node:
    attributes = node.attributes | changes.get(node, {})
    children = [_copy(child, changes) for child in node.children]
    return dataclasses.replace(node, attributes=attributes, children=children)


def _geom_masses(spec: Spec, body: int) -> dict[KeyPath, Any]:
    """That add up to the mass which a body without an <inertial> has been given."""
    geoms = masses.weighing_geoms(spec, body, False)
    weights = np.array([mass for mass, _ in masses.weighed(spec, geoms)])
    weights *= spec["body"][body].values["mass"] / weights.sum()
    return {("geom", geom, "mass"): mass for geom, mass in zip(geoms, weights, strict=True)}


def _start(spec: Spec, arrays: set[str]) -> Node:
    """The keyframe that it starts from, with these arrays written anew."""
    index = spec.names["key"].get(keyframes.START)
    key = Node("key", {}) if index is None else spec["key"][index].node
    values = keyframes.start_values(spec)
    written = {
        array: as_text(*(value for path, value in values.items() if path[2] == array))
        for array in keyframes.ARRAYS
        if array in arrays
    }
    return dataclasses.replace(key, attributes=key.attributes | written)


def rewritten(spec: Spec, values: Mapping[KeyPath, Any]) -> Node:
    """`spec` has these values already."""
    values = dict(values)
    for path in [path for path in values if path[::2] == ("body", "mass")]:
        del values[path]
        values |= _geom_masses(spec, path[1])
    changes: dict[Node, dict[str, str]] = {}
    for (kind, index, attribute), value in values.items():
        if attribute not in keyframes.ARRAYS:
            changes.setdefault(spec[kind][index].node, {})[attribute] = as_text(value)
    outer, option = spec.outer, spec.option.node
    if option in changes and option not in outer.children:
        outer = dataclasses.replace(outer, children=[option, *outer.children])
    outer = _copy(outer, changes)
    arrays = {path[2] for path in values} & set(keyframes.ARRAYS)
    return keyframes.with_start(outer, _start(spec, arrays)) if arrays else outer
