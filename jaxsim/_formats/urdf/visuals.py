"""A robot's `<visual>` elements. Loading only sets them aside, so no fault in one refuses it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description import Description, Findings
from jaxsim._formats.appearance import (
    TOO_LARGE,
    Appearance,
    Look,
    Rgba,
    colour_faults,
    is_drawable,
    joined_groups,
    look,
    read_rgba,
)
from jaxsim._formats.meshes.files import Unusable
from jaxsim._formats.meshes.paints import read_painted
from jaxsim._formats.urdf.elements import Element, element_of
from jaxsim._formats.urdf.packages import MeshFinder
from jaxsim._formats.urdf.robot import read_origin
from jaxsim._formats.urdf.shapes import read_scale, y_to_z
from jaxsim._formats.xml_file import Node
from jaxsim._math.spatial import Pose

_WHITE = (1.0, 1.0, 1.0, 1.0)  # What a mesh's material reads as if it has only a texture.


def _stated_colour(material: Node) -> Rgba | None:
    return next((read_rgba(own.attributes.get("rgba")) for own in material.all("color")), None)


def _primitive(kind: str, shape: Element, pose: Pose, rgba: Rgba | None) -> Look:
    if kind == "box":
        return look("box", 0, pose, half=np.array(shape.amounts("size", 3)) / 2, rgba=rgba)
    if kind not in ("sphere", "cylinder", "capsule"):
        raise shape.error("it is no known shape.")
    (radius,) = shape.amounts("radius")
    if kind == "sphere":
        return look("sphere", 0, pose, radius=radius, rgba=rgba)
    along, pose = shape.amounts("length")[0] / 2, pose.then(y_to_z())
    if kind == "capsule":
        return look("capsule", 0, pose, half=np.array([0, along, 0]), radius=radius, rgba=rgba)
    return look("cylinder", 0, pose, half=np.array([radius, along, radius]), rgba=rgba)


def _looks(visual: Element, rgba: Rgba | None, finder: MeshFinder) -> Iterator[Look]:
    """In the frame of its link. A mesh's own colours come before the robot's, as in RViz."""
    pose, geometry = read_origin(visual), visual.one("geometry")
    if not geometry.children:
        raise geometry.error("it holds no shape.")
    shape = geometry.children[0]
    if (kind := shape.tag.rpartition(":")[2]) != "mesh":
        own = _primitive(kind, shape, pose, rgba)
        yield from [own] * bool(own.radius or np.count_nonzero(own.half) > 1)
        return
    filename, scale = shape.text("filename"), read_scale(shape)
    if np.count_nonzero(scale) < 2:  # A point or a line is how files say that there is no shape.
        return
    try:
        painted = read_painted(finder.find(filename).path, scale)
    except (Unusable, OSError) as why:
        raise shape.error(f"{filename!r} {why}".rstrip(".") + ".") from None
    for paint, mesh in painted.items():
        is_blank = paint is None or (paint == _WHITE and len(painted) == 1)
        yield look("hull", 0, pose, mesh=mesh, rgba=(rgba or paint) if is_blank else paint)


@dataclasses.dataclass(frozen=True, eq=False)
class Visuals:
    robot: Node
    folder: Path  # Of its file.

    @functools.cached_property
    def _read(self) -> tuple[dict[str, list[Look]], dict[str, list[str]]]:
        """By link: its looks, and what is wrong with its other visuals."""
        nodes = list(self.robot.walk())
        meshes = (own.attributes.get("filename", "").strip() for own in nodes if own.tag == "mesh")
        finder = MeshFinder(self.folder, meshes)
        # A material may be defined in any visual, and named in any other.
        materials = [own for own in nodes if own.tag == "material" and _stated_colour(own)]
        named = {own.attributes.get("name"): _stated_colour(own) for own in materials[::-1]}
        looks: dict[str, list[Look]] = {}
        faults: dict[str, list[str]] = {}
        for link in self.robot.all("link"):
            name = link.attributes["name"].strip()
            for visual in link.all("visual"):
                colours = (
                    _stated_colour(own) or named.get(own.attributes.get("name"))
                    for own in visual.all("material")
                )
                try:
                    element = element_of(visual, Findings(name))
                    found = list(_looks(element, next(colours, None), finder))
                    if not all(map(is_drawable, found)):
                        raise element.error(TOO_LARGE)
                    looks.setdefault(name, []).extend(found)
                except SceneError as fault:
                    faults.setdefault(name, []).append(str(fault))
        return looks, faults

    def appearance(self, scene: Description) -> Appearance:
        """A link is drawn as it collides if a visual fails, or nothing welded to it has one."""
        by_link, faults = self._read
        carriers = {frame.body: frame.carrier for frame in scene.frames}
        groups = joined_groups(scene, only_welded=True)
        looks, dressed, faulty = [], set(), set()
        for row, body in enumerate(scene.bodies):
            carrier = carriers.get(row, row)
            within = scene.bodies[carrier].pose.inverse().then(body.pose)
            for own in by_link.get(body.id, ()):
                dressed.add(groups[row])
                if own.rgba is None or own.rgba[3]:
                    looks.append(dataclasses.replace(own, body=carrier, pose=within.then(own.pose)))
            if body.id in faults:
                faulty.add(carrier)
        bare = [s for s in scene.shapes if groups[s.body] not in dressed or s.body in faulty]
        colours = (node for node in self.robot.walk() if node.tag == "color")
        omissions = [fault for own in faults.values() for fault in own] + colour_faults(colours)
        return Appearance([*bare, *looks], omissions=omissions, up=2)
