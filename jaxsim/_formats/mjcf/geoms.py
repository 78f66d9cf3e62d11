"""The shape of a geom, and how its mass is spread."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Iterator

import numpy as np

from jaxsim._description import Material, Shape
from jaxsim._description.mass import solid_of, turned
from jaxsim._description.shapes import ShapeKind
from jaxsim._formats.meshes.files import Unusable
from jaxsim._formats.mjcf.assets import unusable_mesh
from jaxsim._formats.mjcf.meshes import Mesh
from jaxsim._formats.mjcf.parts import Part, is_on
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.hulls import Solid
from jaxsim._math.spatial import Array, Pose, norm

SIZES = {"sphere": 1, "capsule": 2, "cylinder": 2, "ellipsoid": 3, "box": 3}  # How many count.
_KINDS: dict[str, ShapeKind] = {"plane": "halfspace", "hfield": "heightfield", "mesh": "hull"}
_ALONG_Y = ("capsule", "cylinder", "plane", "hfield")  # In a description, and along Z in MJCF.
_THOMSEN = 1.6075  # The power in his approximation of an ellipsoid's area.


def uses_mesh(geom: Part) -> bool:
    return geom["type"] == "mesh" or (bool(geom["mesh"]) and geom["type"] in SIZES)


def lacks_mesh(spec: Spec, geom: Part) -> bool:
    return uses_mesh(geom) and spec.assets.is_absent(spec["mesh"][spec.find("mesh", geom, "mesh")])


@contextlib.contextmanager
def mesh_of(spec: Spec, geom: Part) -> Iterator[Mesh]:
    """What the block finds wrong with the mesh is an error at its line."""
    asset = spec["mesh"][spec.find("mesh", geom, "mesh")]
    try:
        yield spec.assets.mesh(asset, spec.findings)
    except Unusable as why:
        raise unusable_mesh(asset, why, spec.findings) from None


def pose_and_size(spec: Spec, geom: Part) -> tuple[Pose, tuple[Array, ...]]:
    """As MuJoCo has them, for a site too."""
    kind, pose, size = geom["type"], spec.pose(geom), geom["size"]
    if "fromto" in geom:
        message = "fromto is for a capsule, cylinder, box or ellipsoid. Use pos."
        spec.require(SIZES.get(kind, 0) > 1, geom, message)
        start, end = geom.vector("fromto").reshape(2, 3)
        size = (*[size[0]] * (SIZES[kind] - 1), norm(end - start) / 2)
    elif kind in SIZES and geom.tag == "geom" and uses_mesh(geom):
        with mesh_of(spec, geom) as mesh:
            within, fitted = mesh.fitted(kind, spec.compiler["fitaabb"] == "true")
        return pose.then(within), tuple(fitted * geom["fitscale"])
    for length in size[: SIZES.get(kind, 0)]:
        message = f"a {kind} needs a size of {SIZES[kind]} numbers above 0. Write them."
        spec.require(length > 0, geom, message)
    return pose, size


def shape_of(spec: Spec, geom: Part) -> Shape:
    """It has no material yet, and meets nothing."""
    kind, (pose, size) = geom["type"], pose_and_size(spec, geom)
    half: Array = np.zeros(3)
    hull, heights, radius = None, None, size[0] if kind in ("sphere", "capsule") else 0.0
    if kind in ("box", "ellipsoid"):
        half = spatial.array(size)
    elif kind in ("capsule", "cylinder"):
        across = size[0] if kind == "cylinder" else 0.0
        half = spatial.array([across, size[1], across])
    elif kind == "mesh":
        with mesh_of(spec, geom) as mesh:
            hull = mesh.wrapped.hull
    elif kind == "hfield":
        field = spec["hfield"][spec.find("hfield", geom, "hfield")]
        spec.require("size" in field, field, "it has no size. Add it.")
        x, y, top, _ = field["size"]
        half, heights = spatial.array([x, top, y]), top * spec.assets.heights(field, spec.findings)
    if kind in _ALONG_Y:
        pose = pose._replace(
            rotation=spatial.compose(pose.rotation, np.array([1, 0, 0, 1]) / 2**0.5)
        )
    blank = Material(0.0, 0.0, None, None, None)
    shape = Shape(_KINDS.get(kind, kind), geom.body, pose, half, radius, None, blank, 0, 0)
    return dataclasses.replace(shape, hull=hull, heights=heights)


def _shell(shape: Shape) -> tuple[Array, Array]:
    """A primitive's area, and the mean squares (3,) of the coordinates over it."""
    half = shape.half
    if shape.kind == "box":
        faces = 8 * half[0] * half[1] * half[2] / half
        return faces.sum(), half**2 * (faces + (faces.sum() - faces) / 3) / faces.sum()
    if shape.kind == "ellipsoid":  # The layer between it and one that is a little larger.
        faces = half[0] * half[1] * half[2] / half
        area = 4 * np.pi * ((faces**_THOMSEN).sum() / 3) ** (1 / _THOMSEN)
        return area, half**2 * (1 + 2 * faces / faces.sum()) / 5
    r, h = half[0] + shape.radius, half[1]
    tube = 4 * np.pi * r * h
    if shape.kind == "cylinder":
        ends, across, along = 2 * np.pi * r**2, r**2 / 4, h**2
    else:
        ends, across, along = 4 * np.pi * r**2, r**2 / 3, r**2 / 3 + h * r + h**2
    across, along = tube * r**2 / 2 + ends * across, tube * h**2 / 3 + ends * along
    return tube + ends, spatial.array([across, along, across]) / (tube + ends)


def geom_solid(spec: Spec, geom: Part) -> Solid:
    """In its body's frame. A shell's volume is its area."""
    if geom["type"] == "mesh":
        with mesh_of(spec, geom) as mesh:
            volume, centre, spread = mesh.solid
        pose = spec.pose(geom)
        return Solid(volume, pose.point(centre), turned(pose.rotation, spread))
    shape = shape_of(spec, geom)
    if geom["type"] == "hfield":  # It weighs as the box of half its height, with its base.
        x, y, top, base = spec["hfield"][spec.find("hfield", geom, "hfield")]["size"]
        shape = dataclasses.replace(
            shape, kind="box", half=spatial.array([x, top / 4 + base / 2, y])
        )
    if geom["shellinertia"] == "false":
        return Solid(*solid_of(shape))
    area, squares = _shell(shape)
    spread = turned(shape.pose.rotation, (squares.sum() - squares) * np.eye(3))
    return Solid(area, shape.pose.position, spread)


def may_weigh(spec: Spec, geom: Part) -> bool:
    first, last = spec.compiler["inertiagrouprange"]
    amount = geom["mass" if "mass" in geom else "density"]
    is_counted = first <= geom["group"] <= last and geom["type"] != "plane"
    return is_counted and is_on(amount)


def is_clear(rgba: str | None) -> bool:
    alpha = (rgba or "").split()[3:4]
    return bool(alpha) and not alpha[0].strip("0.")
