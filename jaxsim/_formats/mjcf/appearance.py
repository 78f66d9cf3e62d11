"""The geoms and tendons to draw, in their colours."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings, Shape
from jaxsim._formats.appearance import (
    TOO_LARGE,
    Appearance,
    Cord,
    Look,
    Rgba,
    colour_faults,
    is_drawable,
    look,
    read_rgba,
)
from jaxsim._formats.meshes.files import Unusable
from jaxsim._formats.mjcf.describe import Described
from jaxsim._formats.mjcf.geoms import lacks_mesh, shape_of
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.xml_file import Node
from jaxsim._math import spatial

_SHOWN_GROUPS = range(3)  # As MuJoCo's viewer starts.
_SHEET = 0.01  # The thickness of a plane that is drawn as a box, over its width.
_UNPAINTED = (0.5, 0.5, 0.5, 1.0)  # MuJoCo's default, which yields to a material.
_WIDTH = 0.003  # m, the radius of a tendon that states none.


def _material_classes(default: Node, inherited: dict[str, str]) -> Iterator[tuple[str, dict]]:
    for material in default.all("material"):
        inherited = inherited | material.attributes
    yield default.attributes.get("class") or "main", inherited
    for within in default.all("default"):
        yield from _material_classes(within, inherited)


def _materials(outer: Node) -> dict[str | None, Rgba]:
    """Their colours. A builtin texture counts as its first colour, and any other as white."""
    classes = dict(own for top in outer.all("default") for own in _material_classes(top, {}))
    assets = [own for section in outer.all("asset") for own in section.children]
    tints = {
        own.attributes.get("name"): read_rgba(own.attributes.get("rgb1"))
        for own in assets
        if own.tag == "texture"
    }
    found = {}
    for material in (own.attributes for own in assets if own.tag == "material"):
        stated = classes.get(material.get("class", "main"), {}) | material
        factors = read_rgba(stated.get("rgba")), tints.get(stated.get("texture", ""))
        red, green, blue, alpha = (
            np.reshape([own for own in factors if own], (-1, 4)).prod(axis=0).tolist()
        )
        found[material.get("name")] = red, green, blue, alpha
    return found


def _rgba(part: Part, materials: dict[str | None, Rgba]) -> Rgba | None:
    own = read_rgba(part["rgba"])
    return materials.get(part["material"] or "", own) if own in (None, _UNPAINTED) else own


def _look(spec: Spec, geom: Part, colliding: Shape | None, rgba: Rgba | None) -> Look:
    if geom["type"] == "mesh":
        asset = spec["mesh"][spec.find("mesh", geom, "mesh")]
        try:
            mesh = spec.assets.triangles(asset, spec.findings)
        except Unusable as why:
            raise spec.error(asset, f"the mesh {asset.name!r} {why}.") from None
        return look("hull", geom.body, spec.pose(geom), mesh=mesh, rgba=rgba)
    shape = Look(**vars(colliding or shape_of(spec, geom)), rgba=rgba)
    x, y, _ = geom["size"]
    is_level = spatial.rotate(shape.pose.rotation, spatial.y_axis())[2] > 1 - 1e-9
    if shape.kind != "halfspace" or is_level or min(x, y) <= 0:
        return shape
    # A wall or a ramp is drawn at its stated size, or it would fill the picture.
    half = np.array([x, _SHEET * min(x, y), y])
    pose = shape.pose._replace(position=shape.pose.point(-half * spatial.y_axis()))
    return dataclasses.replace(shape, kind="box", half=half, pose=pose)


def _width(tendon: Part) -> float:
    try:
        stated = float(tendon["width"] or _WIDTH)
    except ValueError:
        return _WIDTH
    return stated if 0 < stated < np.inf else _WIDTH


def _cords(spec: Spec, materials: dict[str | None, Rgba]) -> Iterator[tuple[int, Cord]]:
    for index, tendon in enumerate(spec["tendon"]):
        rgba, group = _rgba(tendon, materials), (tendon["group"] or "0").strip()
        if group in map(str, _SHOWN_GROUPS) and (rgba is None or rgba[3]):
            yield index, Cord(rgba, _width(tendon))


def appearance(spec: Spec, described: Described) -> Appearance:
    """A body whose own looks are hidden or missing is drawn as it collides."""
    spec = dataclasses.replace(spec, assets=spec.assets.for_show, findings=Findings(""))
    colliding = dict(zip(described.shape_geoms, described.description.shapes, strict=True))
    materials, omissions = _materials(spec.outer), []
    looks: list[Shape] = []
    for body, geoms in enumerate(spec.geoms_of):
        own: dict[int, Shape] = {}
        is_whole = True
        for index in geoms:
            rgba = _rgba(geom := spec["geom"][index], materials)
            if geom["group"] not in _SHOWN_GROUPS or (rgba and not rgba[3]):
                continue
            try:
                if lacks_mesh(spec, geom):  # Loading has warned of it.
                    is_whole = False
                    continue
                shown = _look(spec, geom, colliding.get(index), rgba)
                spec.require(index in colliding or is_drawable(shown), geom, TOO_LARGE)
                own[index] = shown
            except SceneError as fault:
                is_whole = False
                omissions.append(str(fault).removeprefix(": "))
        if body and not (own and is_whole):
            own = {index: colliding[index] for index in geoms if index in colliding} | own
        looks += own.values()
    omissions += colour_faults(spec.outer.walk())
    return Appearance(looks, dict(_cords(spec, materials)), list(dict.fromkeys(omissions)), up=2)
