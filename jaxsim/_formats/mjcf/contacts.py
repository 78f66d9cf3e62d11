"""Which geoms collide with which, and with what material."""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import numpy as np

from jaxsim._description import Finish, Material, Pairing, Shape, Softness
from jaxsim._formats import limits
from jaxsim._formats.mjcf.geoms import mesh_of, shape_of
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math.hulls import MAX_VERTICES


class Contacts(NamedTuple):
    geoms: list[int]  # That each shape is made from.
    shapes: list[Shape]
    ignoring: list[frozenset[int]]
    pairings: list[Pairing]


def _material(spec: Spec, part: Part) -> Material:
    """Of a geom or a pair."""
    is_pair, directions = part.tag == "pair", int(part["condim"])
    friction, margin, softness, is_soft = (
        part["friction"],
        part["margin"],
        part.softness(),
        part.is_soft(),
    )
    if spec.has("override"):
        option = spec.option
        friction, margin = option["o_friction"], option["o_margin"] / (1 if is_pair else 2)
        softness = Softness(option.vector("o_solref"), option.vector("o_solimp"))
        is_soft = "o_solref" in option or "o_solimp" in option
    if len(friction) == 5:
        is_even = (directions < 3) | (friction[0] == friction[1])
        is_even &= (directions < 6) | (friction[3] == friction[4])
        message = "friction that differs by direction is not simulated. Write one number twice."
        spec.require(is_even, spec.option if spec.has("override") else part, message)
        friction = friction[0], friction[2], friction[3]
    priority = 0 if is_pair else part["priority"]
    finish = Finish(priority, directions, friction[1], friction[2], margin, softness, is_soft)
    return Material(friction[0], 0.0, None, "maximum", None, finish=finish)


def _ignoring(spec: Spec) -> list[frozenset[int]]:
    """A group of welded bodies ignores the one that it hangs from, unless that is the world's."""
    members: dict[int, list[int]] = {}
    for body, top in enumerate(spec.welds):
        members.setdefault(top, []).append(body)
    above = {top: spec.welds[spec["body"][top].body] for top in members}
    groups = [members[top] + members[parent] for top, parent in above.items() if parent]
    groups = groups if spec.has("filterparent") else []
    groups += [[spec.find("body", x, key) for key in ("body1", "body2")] for x in spec["exclude"]]
    return list(map(frozenset, groups))


def _can_part(spec: Spec, bodies: np.ndarray) -> np.ndarray:
    """(n, n) bool: whether two of these bodies can move against each other."""
    moves, welds = np.array(spec.moves)[bodies], np.array(spec.welds)[bodies]
    return np.asarray((moves[:, None] | moves) & (welds[:, None] != welds))


def _filtered(spec: Spec, ignoring: list[frozenset[int]]) -> dict[int, tuple[int, int]]:
    """The layer and the mask of each geom that the filters leave anything to meet."""
    bits = {i: (x["contype"], x["conaffinity"]) for i, x in enumerate(spec["geom"])}
    bits = {index: own for index, own in bits.items() if any(own) and spec.has("contact")}
    limits.check(len(bits), limits.SHAPES, "geoms that collide", spec.outer.place, spec.findings)
    if not bits:
        return {}
    allowed = _can_part(spec, np.arange(len(spec["body"])))
    for group in ignoring:
        allowed[np.ix_(list(group), list(group))] = False
    classes, layers = np.unique(list(bits.values()), axis=0, return_inverse=True)
    meets = (classes[:, :1] & classes[:, 1]) != 0
    meets |= meets.T
    masks = [sum(1 << int(layer) for layer in np.flatnonzero(row)) for row in meets]
    bodies = [spec["geom"][index].body for index in bits]
    is_met = (allowed[np.ix_(bodies, bodies)] & meets[np.ix_(layers, layers)]).any(axis=1)
    found = zip(bits, layers.tolist(), is_met, strict=True)
    return {index: (layer, masks[layer]) for index, layer, own in found if own}


def _pairs(spec: Spec) -> list[tuple[list[int], Part]]:
    found = [([spec.find("geom", x, key) for key in ("geom1", "geom2")], x) for x in spec["pair"]]
    return [
        (geoms, pair)
        for geoms, pair in found
        if spec.has("contact")
        and _can_part(spec, np.array([spec["geom"][index].body for index in geoms]))[0, 1]
    ]


def _note_reduced_hulls(spec: Spec, geoms: list[Part]) -> None:
    cuts = []
    for geom in (geom for geom in geoms if geom["type"] == "mesh"):
        with mesh_of(spec, geom) as mesh:
            cuts.append((mesh.wrapped.cut, geom.name))
    if cuts:
        cut, name = max(cuts)
        message = f"hulls are reduced to {MAX_VERTICES} vertices, which cuts off {cut:.2%} of its "
        spec.findings.note(name, message + "width, and no more of any other's", only_if=cut > 0)


def read_contacts(spec: Spec) -> Contacts:
    for geom in spec["geom"]:
        is_loose_plane = geom["type"] == "plane" and spec.moves[geom.body]
        spec.require(not is_loose_plane, geom, "a plane cannot move. Use a box.")
    if mixed := [geom for geom in spec["geom"] if geom["solmix"] != 1]:
        spec.findings.warn(mixed[0].place, "solmix is ignored, as it is since MuJoCo 4.1")
    filters, pairs = _filtered(spec, ignoring := _ignoring(spec)), _pairs(spec)
    kept = {*filters, *(index for geoms, _ in pairs for index in geoms)}
    limits.check(len(kept), limits.SHAPES, "geoms that collide", spec.outer.place, spec.findings)
    geoms, shapes = sorted(kept), []
    for index in geoms:
        geom, (layer, mask) = spec["geom"][index], filters.get(index, (0, 0))
        shape, material = shape_of(spec, geom), _material(spec, geom)
        shapes.append(dataclasses.replace(shape, material=material, layer=layer, mask=mask))
    _note_reduced_hulls(spec, [spec["geom"][index] for index in geoms])
    rows = {index: row for row, index in enumerate(geoms)}
    pairings = [Pairing((rows[a], rows[b]), _material(spec, pair)) for (a, b), pair in pairs]
    return Contacts(geoms, shapes, ignoring, pairings)
