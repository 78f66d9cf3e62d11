"""Which joints become coordinates, and the model's rows for their degrees of freedom."""

from __future__ import annotations

from collections.abc import Sequence

import jax
import numpy as np

from jaxsim._description import Description, Findings
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, dot, join, origin, where
from jaxsim._model.forest import Dof, Forest, Hung
from jaxsim._model.specs import JointSpec
from jaxsim._model.stacking import stack
from jaxsim._model.tree import Branch, grow_forest, grow_tree
from jaxsim._model.types import Alignment, Bodies, Dofs, Joints

_MOST_UNROLLED = 12  # Dofs. More would take too long to compile.
_ROUNDING = 1e-14  # What posing a chain of joints leaves of a 0 or a 1.


def find_forest(scene: Description, joints: Sequence[JointSpec]) -> Forest:
    """A joint stays a row if it closes a loop, can break, or sets only a distance or an angle.

    So does one that a link with a locked rotation would hang from: the lock is a loop too.
    """
    locked = tuple(index for index, link in enumerate(scene.bodies) if link.locks_rotation)

    def is_coordinate(branch: Branch) -> bool:
        spec = joints[branch.joint]
        has_dofs = spec.traits.motions is not None
        return has_dofs and not spec.can_break and branch.child not in locked

    if scene.planar_joints:
        ends = {i: (spec.a, spec.b) for i, spec in enumerate(joints) if not spec.may_be_redundant}
        ends = {index: pair for index, pair in ends.items() if joints[index].traits.motions}
        branches = grow_forest(scene, ends, dict.fromkeys(ends, 0), locked)
    else:
        branches = grow_tree(scene)
    hung = (
        Hung(branch, joints[branch.joint].kind, branch.child != joints[branch.joint].a)
        for branch in filter(is_coordinate, branches)
    )
    return Forest(tuple(link.kind for link in scene.bodies), (*hung,), (*scene.frames,), locked)


def _screw(dof: Dof, frame: Pose) -> Array:
    """The twist of a unit rate, at the joint's anchor and in the child's axes."""
    size = len(frame.position)
    turns = np.eye(size if size == 3 else 1)
    if dof.kind == "slider":
        return join(spatial.matrix(frame.rotation)[:, dof.axis], np.zeros(len(turns)))
    is_fixed = dof.kind == "ball" or size == 2
    axis = turns[dof.axis] if is_fixed else spatial.matrix(frame.rotation)[:, dof.axis]
    return join(np.zeros(size), axis)


def carried_masses(forest: Forest, bodies: Sequence[Bodies]) -> list[Array]:
    """Each body's mass, with that of all beyond it."""
    masses = [body.mass for body in bodies]
    for dof in reversed(forest.dofs):
        if dof.parent != dof.body:
            masses[dof.parent] = masses[dof.parent] + masses[dof.body]
    return masses


def dof_rows(
    forest: Forest,
    joints: Sequence[Joints],
    frames: Sequence[tuple[Pose, Pose]],
    bodies: Sequence[Bodies],
    carried: Sequence[Array],
    names: Sequence[str],
    findings: Findings,
) -> list[Dofs]:
    """`frames` are each joint's a and b, in their bodies. `carried` is from `carried_masses`."""
    rows = []
    is_reversed = {own.branch.joint: own.is_reversed for own in forest.hung}
    for index, dof in enumerate(forest.dofs):
        sign, joint = -1 if is_reversed[dof.joint] else 1, joints[dof.joint]
        below, above = frames[dof.joint][::sign]
        seat, reach = origin(len(below.position)), np.zeros(len(below.position))
        if index == dof.first:
            rest = spatial.compose(above.rotation, spatial.inverse(below.rotation))
            seat = Pose(above.position, rest)
            message = "it moves no mass, so the least force sends it flying"
            findings.warn(names[dof.joint], message, only_if=carried[dof.body] == 0)
        elif dof.kind == "ball":  # The first has put the body in place: to the anchor, and back.
            seat = seat._replace(position=below.position)
        if dof.kind == "ball" or index == dof.last:
            reach = -below.position
        whole = carried[forest.root_of[dof.body]]
        mass = where(carried[dof.body] > 0, carried[dof.body], where(whole > 0, whole, 1.0))
        squared = bodies[dof.body].size ** 2 + dot(below.position, below.position)
        is_slider = dof.kind == "slider"
        is_geared = dof.kind == "ball" or forest.dof_of.get(dof.joint) == index
        rows.append(
            Dofs(
                seat,
                _screw(dof, below) * (1 if dof.kind == "ball" else sign),
                reach,
                joint.armature if is_geared else 0.0,
                mass if is_slider else mass * squared,
                1 / joint.size if is_slider else 1.0,
            )
        )
    return rows


def stack_dofs(rows: Sequence[Dofs], dimensions: int) -> Dofs:
    vector = np.zeros(dimensions)
    return stack(rows, Dofs(origin(dimensions), np.zeros(3 * dimensions - 3), vector, 0, 0, 0))


def alignment_of(scene: Description, forest: Forest, rows: Sequence[Dofs]) -> Alignment:
    def exact(numbers: Array) -> tuple[int | None, ...]:
        if isinstance(numbers, jax.Array) or len(numbers) == 3:  # The plane has little to gain.
            return (None,) * len(numbers)
        whole = np.rint(np.nan_to_num(numbers)).clip(-1, 1)
        is_whole = abs(numbers - whole) <= _ROUNDING
        return tuple(int(x) if flag else None for x, flag in zip(whole, is_whole, strict=True))

    if len(rows) > _MOST_UNROLLED:
        return Alignment()
    bases = np.intersect1d(forest.dof_table[:, 1], forest.bodies_of("static")).tolist()
    turns = {body: exact(scene.bodies[forest.leads[body]].pose.rotation) for body in bases}
    upright = tuple(body for body in bases if turns[body] == (0, 0, 0, 1))
    return Alignment(tuple(exact(row.seat.rotation) + exact(row.screw) for row in rows), upright)
