"""The model's rows for joints in the plane. Bodies stay as posed, for the engine to settle."""

from __future__ import annotations

from jaxsim._description import Description, PlanarJoint
from jaxsim._description.mass import MassProperties
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose, in_plane, norm
from jaxsim._model import types
from jaxsim._model.assembly import Fitted, Motion
from jaxsim._model.joints import Jointed
from jaxsim._model.specs import JointSpec


def _specs(scene: Description) -> list[JointSpec]:
    group = [index if body.kind == "dynamic" else 0 for index, body in enumerate(scene.bodies)]
    specs = []
    for link in scene.planar_joints:
        a, b = group[link.a.body], group[link.b.body]
        # In a tree the other links are independent through translation alone, whatever is held.
        closes_loop = a == b and link.kind != "orientation"
        if link.kind != "orientation":
            group = [a if own == b else own for own in group]
        specs.append(JointSpec(link.kind, link.a.body, link.b.body, may_be_redundant=closes_loop))
    return specs


def _row(scene: Description, link: PlanarJoint, masses: list[MassProperties]) -> types.Joints:
    length, angle = (link.value, 0.0) if link.kind == "rod" else (0.0, link.value)
    moving = [end for end in (link.a, link.b) if scene.bodies[end.body].kind == "dynamic"]
    reach = sum(norm(end.point) + masses[end.body].size for end in moving) / len(moving)
    frames = Pose(link.a.point, in_plane(0.0)), Pose(link.b.point, in_plane(angle))
    return types.Joints(*frames, length, length, 0.0, 0.0, 0.0, reach + length)


def fit_planar_joints(scene: Description, masses: list[MassProperties]) -> Jointed:
    motions = [Motion(body.pose, body.velocity, body.angular_velocity) for body in scene.bodies]
    rows = [_row(scene, link, masses) for link in scene.planar_joints]
    fitted = [Fitted(row.frame_a, row.frame_b, spatial.array(0), spatial.array(0)) for row in rows]
    return Jointed(motions, _specs(scene), rows, fitted)
