"""The model's rows for joints in space, and the motions that meet them."""

from __future__ import annotations

from typing import NamedTuple

import jax

from jaxsim._description import Description, Findings, Joint
from jaxsim._description.mass import MassProperties
from jaxsim._math.spatial import Array, norm
from jaxsim._model import types
from jaxsim._model.assembly import Fitted, Motion, assemble
from jaxsim._model.specs import JointSpec
from jaxsim._model.stacking import given
from jaxsim._model.tree import grow_tree


class Jointed(NamedTuple):
    motions: list[Motion]  # Of every body.
    specs: list[JointSpec]
    rows: list[types.Joints]
    fitted: list[Fitted]


def _is_given(number: Array) -> bool:
    return isinstance(number, jax.Array) or bool(number != 0)


def _joint_spec(scene: Description, joint: Joint, in_tree: bool) -> JointSpec:
    ends = (joint.a.body, joint.b.body)
    rests_as_loaded = joint.kind == "spring" and joint.lower is None and joint.upper is None
    is_locked = any(scene.bodies[end].locks_rotation for end in ends)
    may_be_row = not in_tree or is_locked or joint.break_impulse is not None
    return JointSpec(
        joint.kind,
        *ends,
        has_lower=joint.lower is not None or rests_as_loaded,
        has_upper=joint.upper is not None or rests_as_loaded,
        is_damped=joint.damping is not None,
        has_friction=joint.friction is not None,
        has_armature=may_be_row and _is_given(joint.armature),
        can_break=joint.break_impulse is not None,
        may_be_redundant=joint.kind != "spring" and (not in_tree or is_locked),
        is_sprung=joint.relaxed is not None,
        is_soft=joint.softness is not None,
        counts_twist=joint.kind == "ball" and joint.reference is not None,
    )


def _joint_row(
    scene: Description, joint: Joint, fit: Fitted, masses: list[MassProperties]
) -> types.Joints:
    reaches = [
        norm(frame.position) + masses[end.body].size
        for end, frame in ((joint.a, fit.frame_a), (joint.b, fit.frame_b))
        if scene.bodies[end.body].kind == "dynamic"
    ]
    length = fit.position if joint.traits.is_cord else 0.0
    # An absent bound is never read, but must differ from the other: equal ones make a rod.
    has_bound = joint.lower is not None or joint.upper is not None
    lower = given(joint.lower, -1.0 if has_bound else length)
    upper = given(joint.upper, 2 * abs(lower) + 1 if has_bound else length)
    return types.Joints(
        fit.frame_a,
        fit.frame_b,
        lower,
        upper,
        joint.stiffness,
        given(joint.damping, 0.0),
        given(joint.break_impulse, 0.0),
        sum(reaches) / len(reaches) + length,
        given(joint.friction, 0.0),
        joint.armature,
        given(joint.relaxed, 0.0),
    )


def fit_joints(scene: Description, masses: list[MassProperties], findings: Findings) -> Jointed:
    branches = grow_tree(scene)
    in_tree = {branch.joint for branch in branches}
    motions, fitted = assemble(scene, branches, masses, findings)

    return Jointed(
        motions,
        [_joint_spec(scene, joint, index in in_tree) for index, joint in enumerate(scene.joints)],
        [_joint_row(scene, *pair, masses) for pair in zip(scene.joints, fitted, strict=True)],
        fitted,
    )
