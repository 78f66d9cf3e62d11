"""The frames that MuJoCo gives to sites, geoms, cameras and the inertias of bodies."""

from __future__ import annotations

import numpy as np

from jaxsim._description import Marker
from jaxsim._description.mass import turned
from jaxsim._formats.mjcf.geoms import mesh_of, pose_and_size, uses_mesh
from jaxsim._formats.mjcf.masses import (
    EQUAL_MOMENTS,
    body_masses,
    diagonalised,
    inertials,
    weighing_geoms,
)
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, compose, where


def _principal_axes(inertia: Array) -> Array:
    """Their rotation. MuJoCo puts the greatest moment first, by quarter turns."""
    least, (inertia, axes) = EQUAL_MOMENTS * inertia.trace(), diagonalised(inertia)
    for i in (0, 1, 0):
        is_reversed = inertia[i, i] + least < inertia[i + 1, i + 1]
        turn = spatial.about(np.eye(3)[i - 1], where(is_reversed, np.pi / 2, 0.0))
        inertia, axes = turned(spatial.inverse(turn), inertia), compose(axes, turn)
    return axes


def geom_frame(spec: Spec, geom: Part) -> Pose:
    """A mesh's is at its centre of mass, and along its principal axes."""
    pose = pose_and_size(spec, geom)[0]
    if geom["type"] != "mesh":
        return pose
    with mesh_of(spec, geom) as mesh:
        return pose.then(Pose(mesh.solid.centre, _principal_axes(mesh.solid.spread)))


def inertial_axes(spec: Spec, body: int) -> Array:
    stated = inertials(spec).get(body)
    geoms = weighing_geoms(spec, body, stated is not None)
    if len(geoms) == 1:
        return geom_frame(spec, spec["geom"][geoms[0]]).rotation
    if not geoms and stated is not None and "fullinertia" not in spec["inertial"][stated]:
        return spec.pose(spec["inertial"][stated]).rotation
    return _principal_axes(body_masses(spec, False)[body].inertia)


def is_fixed(part: Part) -> bool:
    """Whether it keeps its pose in its body, as a camera that tracks something does not."""
    return part.tag != "camera" or part["mode"] in (None, "fixed")


def named_markers(spec: Spec) -> dict[str, Marker]:
    """Of every site, and of the geoms and cameras that have a name and need no mesh."""
    return {
        f"{part.name}.{kind}": Marker(part.body, spec.pose(part))
        for kind in ("site", "geom", "camera")
        for part in spec[kind]
        if kind == "site" or "name" in part
        if is_fixed(part) and not (kind == "geom" and uses_mesh(part))
    }
