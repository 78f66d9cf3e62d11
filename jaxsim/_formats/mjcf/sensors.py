"""The elements of <sensor>, as gauges."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Collection, Iterator, Mapping

import numpy as np

from jaxsim._base.errors import suggest
from jaxsim._description import Description, Gauge, Marker, Shape, Surroundings
from jaxsim._description.gauges import GAUGED
from jaxsim._formats import limits
from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.attributes import Attribute, Numbers, Whole, Word
from jaxsim._formats.mjcf.geoms import is_clear, shape_of, uses_mesh
from jaxsim._formats.mjcf.markers import geom_frame, inertial_axes, is_fixed, named_markers
from jaxsim._formats.mjcf.parts import Part, read_values
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.targets import target_of
from jaxsim._formats.xml_file import Node
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose

Rows = Mapping[int, list[int]]

_TEXT, _OBJECT = Attribute(), Word("xbody body geom site camera")
_COMMON: schema.Table = dict.fromkeys(("name", "noise", "user", "nsample", "interp"), _TEXT)
_COMMON |= {"cutoff": Numbers(0.0, ge=0), "delay": Numbers(0.0), "interval": Numbers((0.0, 0.0), 1)}
_SIZING: schema.Table = {"name": _TEXT, "data": _TEXT, "camera": _TEXT, "mesh": _TEXT}
_SIZING |= {"dim": Whole(), "num": Whole(1)}
# Of the kinds that are not read: how many numbers each gives, where the kind alone says so.
_UNREAD = {"camprojection": 2, "insidesite": 1, "distance": 1, "normal": 3, "fromto": 6}
_UNREAD |= dict.fromkeys(("contact", "user", "tactile", "plugin"), 0)
_SCALAR_DATA = ("found", "dist", "depth")  # Any other item of `data` is a vector.
_MOST_NUMBERS = 1_000_000  # In `sensordata`.


def _table(tag: str) -> schema.Table:
    if tag not in GAUGED:
        return _SIZING
    if (subject := GAUGED[tag].subject) != "frame":
        more = ("camera", "data") if tag == "rangefinder" else ()
        return _COMMON | dict.fromkeys(filter(None, (subject, *more)), _TEXT)
    ends = ("obj",) if tag.endswith("acc") else ("obj", "ref")
    return _COMMON | {f"{x}type": _OBJECT for x in ends} | {f"{x}name": _TEXT for x in ends}


def _part(spec: Spec, node: Node) -> Part:
    if node.tag not in (known := [*GAUGED, *_UNREAD]):
        hint = suggest(node.tag, known, lambda tag: f"<{tag}>")
        raise spec.findings.error(node.place, f"<sensor> has no such element. {hint}")
    table = _table(node.tag)
    for name in node.attributes if node.tag in GAUGED else ():
        if name not in table:
            message = f"it has no attribute {name}. {suggest(name, table)}"
            raise spec.findings.error(node.place, message)
    return Part(node, table, read_values(node, table, {}, spec.findings))


def _parts(spec: Spec) -> Iterator[Part]:
    """One without a name is called after its id."""
    nodes = [node for section in spec.outer.all("sensor") for node in section.children]
    limits.check(len(nodes), limits.ENTITIES, "sensors", spec.outer.place, spec.findings)
    parts, taken = [_part(spec, node) for node in nodes], set[str]()
    for part in (part for part in parts if "name" in part):
        message = f"another sensor is named {part['name']!r}. Rename one."
        spec.require(part["name"] not in taken, part, message)
        taken.add(part["name"])
    for index, part in enumerate(parts):
        name = f"sensor{index}"
        while name in taken:
            name += "_"
        yield dataclasses.replace(part, name=part["name"] or name)


def _ends(part: Part) -> list[str]:
    return [end for end in ("obj", "ref") if f"{end}type" in part or f"{end}name" in part]


def _why_unread(spec: Spec, part: Part) -> str | None:
    if part.tag not in GAUGED:
        return "this kind of sensor"
    if part["delay"] or part["interval"][0]:
        return "a sensor with a delay or an interval"
    if part.tag == "touch" and spec["site"][spec.find("site", part, "site")]["type"] == "mesh":
        return "touch on a site that is a mesh"
    if "camera" in part or part.values.get("data", "dist").split() != ["dist"]:
        return "a rangefinder that gives more than one distance"
    cameras = [f"{end}name" for end in _ends(part) if part[f"{end}type"] == "camera"]
    if not all(is_fixed(spec["camera"][spec.find("camera", part, own)]) for own in cameras):
        return "a sensor on a camera that tracks something"
    return None


def _width(spec: Spec, part: Part) -> int | None:
    """How many numbers MuJoCo gives for it, if the file says."""
    if part.tag in ("tactile", "plugin"):
        return None
    if part.tag not in ("contact", "rangefinder", "user"):
        return GAUGED[part.tag].width if part.tag in GAUGED else _UNREAD[part.tag]
    count = part.values.get("dim", 0) if part.tag == "user" else part.values.get("num", 1)
    if "camera" in part:
        camera = spec["camera"][spec.find("camera", part, "camera")]
        count = math.prod(camera.values.get("resolution", (1, 1)))
    items = part.values.get("data", "dist").split()
    width = int(count) * sum(1 if item in _SCALAR_DATA else 3 for item in items)
    spec.require(width >= 0, part, "it gives fewer than no numbers. Correct its size.")
    return width


def _unread(spec: Spec, part: Part, what: str) -> Gauge:
    width = _width(spec, part)
    result = "sensordata has no place for it" if width is None else "it is NaN in sensordata"
    spec.findings.warn(part.place, f"{part.name} is not read, so {result}: {what} is not supported")
    return Gauge(part.name, "unread", width=width or 0)


def _marker(spec: Spec, scene: Description, part: Part, end: str) -> Marker:
    spec.require(f"{end}type" in part, part, f"it has no {end}type. Add it.")
    kind = part[f"{end}type"]
    index = spec.find(kind.removeprefix("x"), part, f"{end}name")
    if kind == "xbody":
        return Marker(index, spatial.origin())
    if kind == "body":
        has_axes = end == "ref" or GAUGED[part.tag].key in ("rotation", "axis")
        axes = inertial_axes(spec, index) if has_axes else spatial.identity()
        return Marker(index, Pose(scene.bodies[index].centre, axes))
    own = spec[kind][index]
    return Marker(own.body, geom_frame(spec, own) if kind == "geom" else spec.pose(own))


def _subtree(spec: Spec, top: int) -> tuple[int, ...]:
    """Bodies are numbered depth first."""
    end = top + 1
    while end < len(spec["body"]) and spec["body"][end].body >= top:
        end += 1
    return tuple(range(top, end))


def _on_site(spec: Spec, part: Part, gauge: Gauge) -> Gauge:
    site = spec["site"][spec.find("site", part, "site")]
    gauge = dataclasses.replace(gauge, frame=Marker(site.body, spec.pose(site)))
    if part.tag == "touch":
        return dataclasses.replace(gauge, zone=shape_of(spec, site))
    members = filter(None, _subtree(spec, site.body)) if part.tag in ("force", "torque") else ()
    return dataclasses.replace(gauge, rows=tuple(members))


def _joint_row(spec: Spec, part: Part, rows: Rows) -> int:
    joint = spec["joint"][index := spec.find("joint", part, "joint")]
    kinds = ["ball"] if part.tag.startswith("ball") else ["hinge", "slide"]
    kinds += ["ball"] * ("limit" in part.tag)
    message = f"{joint.name!r} is a {joint['type']} joint. Name a {' or '.join(kinds)}."
    spec.require(joint["type"] in kinds, part, message)
    return rows[index][0]


def _force_range(spec: Spec, scene: Description, index: int) -> Array | None:
    """The actuator's own. Its motor's is also within that of its joint."""
    actuator, motor = spec["actuator"][index], scene.actuators[index].motor
    assert motor is not None
    target = target_of(spec, actuator)
    if motor.forces is None or target.kind != "joint":
        return motor.forces
    if "actuatorfrcrange" not in spec["joint"][target.row]:
        return motor.forces
    bounds = spec.bounds(actuator, "forcerange", "forcelimited")
    return None if bounds is None else spatial.array(bounds)


def _placed(spec: Spec, scene: Description, part: Part, rows: Rows) -> Gauge:
    gauge, subject = Gauge(part.name, part.tag), GAUGED[part.tag].subject
    if subject == "site":
        return _on_site(spec, part, gauge)
    if subject == "frame":
        reference = _marker(spec, scene, part, "ref") if "ref" in _ends(part) else None
        return Gauge(part.name, part.tag, _marker(spec, scene, part, "obj"), reference)
    if subject == "joint":
        return dataclasses.replace(gauge, rows=(_joint_row(spec, part, rows),))
    if not subject:
        return gauge
    index = spec.find(subject, part, subject)
    if subject == "body":
        top = Marker(index, spatial.origin())
        return dataclasses.replace(gauge, frame=top, rows=_subtree(spec, index))
    if part.tag == "tendonactuatorfrc":
        pulling = tuple(row for row, own in enumerate(scene.actuators) if own.tendon == index)
        return dataclasses.replace(gauge, rows=pulling)
    bounds = _force_range(spec, scene, index) if part.tag == "actuatorfrc" else None
    return dataclasses.replace(gauge, rows=(index,), bounds=bounds)


def _gauge(spec: Spec, scene: Description, part: Part, rows: Rows) -> Gauge:
    if (what := _why_unread(spec, part)) is not None:
        return _unread(spec, part, what)
    gauge, cutoff = _placed(spec, scene, part, rows), part["cutoff"]
    message = "a rotation or an axis cannot be cut off. Remove its cutoff."
    spec.require(not cutoff or GAUGED[part.tag].key not in ("rotation", "axis"), part, message)
    if not cutoff and spec.has("sensor"):
        return gauge
    most = cutoff if spec.has("sensor") else 0.0
    within = np.array([-most, most])
    bounds = within if gauge.bounds is None else spatial.clip(gauge.bounds, -most, most)
    return dataclasses.replace(gauge, bounds=bounds)


def _visible(spec: Spec, scene: Description, geoms: Collection[int]) -> Iterator[Shape]:
    """Every geom that is not wholly transparent. Its material decides that, if it has one."""
    materials = (own.attributes for x in spec.outer.all("asset") for own in x.all("material"))
    colours = {own.get("name"): own.get("rgba") for own in materials}
    colliding, meshes = dict(zip(geoms, scene.shapes, strict=True)), []
    for index, geom in enumerate(spec["geom"]):
        if is_clear(colours.get(geom["material"]) if geom["material"] else geom["rgba"]):
            continue
        meshes += [geom] * (geom["type"] == "mesh" or (uses_mesh(geom) and index not in colliding))
        if index in colliding or not uses_mesh(geom):
            shape = colliding.get(index) or shape_of(spec, geom)
            sides = spatial.array([geom["size"][0], 0.0, geom["size"][1]])
            yield dataclasses.replace(shape, half=sides) if geom["type"] == "plane" else shape
    if meshes:
        message = "rangefinders see a mesh that collides as its hull, and pass through any other"
        spec.findings.warn(meshes[0].place, message)


def with_sensors(spec: Spec, scene: Description, rows: Rows, geoms: list[int]) -> Description:
    """`rows` are the joints that each of the file's has become, and `geoms` those of the shapes."""
    gauges = [_gauge(spec, scene, part, rows) for part in _parts(spec)]
    unread = sum(own.width for own in gauges)
    limits.check(unread, _MOST_NUMBERS, "numbers of sensors", spec.outer.place, spec.findings)
    has_rays = any(own.kind == "rangefinder" for own in gauges)
    visible = list(_visible(spec, scene, geoms)) if has_rays else []
    limits.check(len(visible), limits.SHAPES, "geoms to see", spec.outer.place, spec.findings)
    around = Surroundings(spec.option.vector("magnetic"), visible) if gauges else None
    return dataclasses.replace(
        scene, markers=named_markers(spec), gauges=gauges, surroundings=around
    )
