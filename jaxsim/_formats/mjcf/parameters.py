"""The attributes that can be set by name: a part's name, and then the file's own word."""

from __future__ import annotations

import collections
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf import masses, schema
from jaxsim._formats.mjcf.attributes import Numbers
from jaxsim._formats.mjcf.describe import Described
from jaxsim._formats.mjcf.geoms import SIZES, uses_mesh
from jaxsim._formats.mjcf.keyframes import start_values
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.ratios import is_tuned
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.targets import target_of
from jaxsim._formats.parameters import Field, Parameter, add_names

# Where parts share a name and an attribute, the short name is that of the first kind here.
_KINDS = ["option", "compiler", "body", "joint", "geom", "site", "tendon", "actuator"]
_KINDS += ["equality", "pair", "hfield"]
# Stating one of these changes the scene even at its default, so without it there is no value.
_SWITCHES = {"solref", "solimp", "solreflimit", "solimplimit", "o_solref", "o_solimp", "mass"}
_SWITCHES |= {"range", "ctrlrange", "forcerange", "actrange", "actuatorfrcrange", "dampratio"}
_LIMITS = ("range", "margin", "solreflimit", "solimplimit")
_PASSIVE = ("damping", "stiffness", "frictionloss")
_ALL = 10  # Numbers, which no attribute has more of.


class _Offer(NamedTuple):
    attribute: str
    listed: int = 0  # How many of its numbers, from the first, `Scene.parameters` lists.


def _if_stated(part: Part, *attributes: str) -> Iterator[_Offer]:
    return (_Offer(key, _ALL * (key in part)) for key in attributes if key in part.table)


def _placing(part: Part, listed: int = 0) -> Iterator[_Offer]:
    if "fromto" in part:
        yield _Offer("fromto")
        return
    yield _Offer("pos", listed)
    if "fullinertia" not in part:
        stated = [key for key in schema.ORIENTATIONS if key in part]
        yield from map(_Offer, stated or ("quat", "euler"))


def _of_joint(spec: Spec, part: Part) -> Iterator[_Offer]:
    if part.tag == "freejoint":
        return
    is_sprung, listed = is_tuned(part), int(part["type"] != "free")
    yield from (_Offer(key, listed) for key in (*_PASSIVE[2 * is_sprung :], "armature"))
    yield from [_Offer("springdamper", _ALL)] * is_sprung
    if part["type"] != "free":
        yield _Offer("pos")
        is_limited = part["limited"] != "false" and part["range"][0] < part["range"][1]
        yield from _if_stated(part, *_LIMITS) if is_limited else map(_Offer, _LIMITS)
    if part["type"] in ("hinge", "slide"):
        yield from map(_Offer, ("axis", "ref"))
        yield from _if_stated(part, "springref", "actuatorfrcrange")


def _of_geom(part: Part, collides: bool, weighs: bool) -> Iterator[_Offer]:
    yield from _placing(part)
    if not uses_mesh(part):
        sizes = SIZES.get(part["type"], 0)
        yield _Offer("size", (min(sizes, 1) if "fromto" in part else sizes) * (collides or weighs))
    yield _Offer("mass", weighs and "mass" in part)
    yield from [_Offer("density", weighs)] * ("mass" not in part)
    yield _Offer("friction", collides * {"4": 2, "6": 3}.get(part["condim"], 1))
    surface = ("solref", "solimp", "margin")
    yield from _if_stated(part, *surface) if collides else map(_Offer, surface)


def _of_actuator(spec: Spec, part: Part) -> Iterator[_Offer]:
    yield _Offer("gear", 1 if target_of(spec, part).is_scalar else _ALL)
    gains = ["kp", "dampratio" if "dampratio" in part else "kv", "bias"]
    gains.append("diameter" if "diameter" in part else "area")
    yield from (_Offer(key, _ALL) for key in gains if key in part.table)
    ranges = ["forcerange", "ctrlrange", "actrange"]
    if part.values.get("inheritrange"):
        ranges.remove("actrange" if part.tag == "intvelocity" else "ctrlrange")
        ranges.append("inheritrange")
    yield from _if_stated(part, *ranges, "timeconst", "armature", "damping")
    if part.tag == "general":
        yield _Offer("gainprm", 3 if part["gaintype"] == "affine" else 1)
        yield _Offer("biasprm", 3 * (part["biastype"] == "affine" and part["biasprm"][2] <= 0))
        yield _Offer("dynprm", part["dyntype"].startswith("filter"))


def _offers(spec: Spec, kind: str, part: Part) -> Iterator[_Offer]:
    match kind:
        case "option":
            yield from (_Offer(key, _ALL) for key in ("timestep", "gravity"))
            yield from _if_stated(part, "density", "viscosity", "wind", "impratio")
            overrides = ("o_margin", "o_solref", "o_solimp", "o_friction")
            yield from map(_Offer, overrides if spec.has("override") else ())
        case "compiler" if masses.has_total(spec):
            yield _Offer("settotalmass", 1)
        case "body" if part is not spec["body"][0]:
            yield from (*_placing(part, _ALL), *_if_stated(part, "gravcomp"))
        case "joint":
            yield from _of_joint(spec, part)
        case "site":
            yield from _placing(part)
        case "tendon":
            yield from (_Offer(key, 1) for key in _PASSIVE)
            yield from (*_if_stated(part, *_LIMITS, "actuatorfrcrange"), _Offer("springlength"))
        case "actuator":
            yield from _of_actuator(spec, part)
        case "equality":
            yield from _if_stated(part, "polycoef", "anchor", "solref", "solimp")
        case "pair":
            yield from (_Offer("friction"), *_if_stated(part, "margin", "solref", "solimp"))
        case "hfield":
            yield _Offer("size", 3)


def _field(path: KeyPath, part: Part) -> Field:
    key = path[2]
    value: Any = np.array(part[key]).tolist()
    limits = [part.table[key]]
    if key in _SWITCHES and key not in part:
        return Field(path, None, value if isinstance(value, list) else None, limits)
    return Field(path, value, limits=limits, is_step=key == "timestep")


def _fields(spec: Spec, described: Described) -> Iterator[tuple[str, Part, Field, int]]:
    """Each one's kind, the part that it is named after, and how much of it is listed."""
    stated, weighing = masses.inertials(spec), set()
    for index, body in enumerate(spec["body"]):
        listed = _ALL * spec.moves[index]
        if geoms := masses.weighing_geoms(spec, index, index in stated):
            total = float(sum(mass for mass, _ in masses.weighed(spec, geoms)))
            yield (
                "body",
                body,
                Field(("body", index, "mass"), total, None, [Numbers(0, gt=0)]),
                listed,
            )
            weighing |= set(geoms if listed else ())
        elif index in stated:
            part = spec["inertial"][stated[index]]
            moments = "fullinertia" if "fullinertia" in part else "diaginertia"
            for key, count in (_Offer("mass", 1), _Offer(moments, _ALL), *_placing(part, _ALL)):
                yield (
                    "body",
                    body,
                    _field(("inertial", stated[index], key), part),
                    min(count, listed),
                )
    colliding = set(described.shape_geoms)
    for kind in _KINDS:
        for index, part in enumerate(spec[kind]):
            offers = _offers(spec, kind, part)
            if kind == "geom":
                offers = _of_geom(part, index in colliding, index in weighing)
            for key, count in offers:
                yield kind, part, _field((kind, index, key), part), count
    for path, value in start_values(spec).items():
        part, field = spec[path[0]][path[1]], Field(path, value)
        # A quaternion's numbers mean nothing one by one.
        count = {4: 0, 7: 3}.get(int(np.size(value)), _ALL) * (path[2] in ("qpos", "qvel"))
        yield path[0], part, field, count
        if (
            path[0] == "joint"
            and part["type"] == "free"
            and part.name != spec["body"][part.body].name
        ):
            yield "body", spec["body"][part.body], field, 0


def _spellings(name: str, field: Field, listed: int) -> dict[str, Parameter]:
    listed *= field.value is not None
    found = {name: Parameter(field, None, listed > 0 and field.length is None)}
    return found | {
        f"{name}.{k}": Parameter(field, k, k < listed) for k in range(field.length or 0)
    }


def find_parameters(spec: Spec, described: Described) -> dict[str, Parameter]:
    """Parts that share a name also go by their kinds, as in `hip.actuator.damping`."""
    uses = collections.Counter(part.name for kind in _KINDS for part in spec[kind])
    found: dict[str, Parameter] = {}
    for kind, part, field, listed in _fields(spec, described):
        key = field.path[2]
        if field.path[0] == "inertial" and key in ("pos", *schema.ORIENTATIONS):
            key = f"inertial.{key}"
        if f"{part.name}.{key}" not in found or uses[part.name] == 1:
            add_names(found, _spellings(f"{part.name}.{key}", field, listed))
            listed = 0
        if uses[part.name] > 1:
            add_names(found, _spellings(f"{part.name}.{kind}.{key}", field, listed))
    return found
