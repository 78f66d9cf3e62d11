"""Tendons over joints, and over sites."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Mapping

from jaxsim._description import Strand, Tendon
from jaxsim._formats.mjcf.parts import Part, is_on, is_traced
from jaxsim._formats.mjcf.passive import passive_fields, stiffness_of
from jaxsim._formats.mjcf.poses import body_poses, coordinate_unit, point_of
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial
from jaxsim._math.spatial import Array


def scalar_joint(spec: Spec, part: Part, attribute: str) -> int:
    index = spec.find("joint", part, attribute)
    if (joint := spec["joint"][index])["type"] not in ("hinge", "slide"):
        raise spec.error(part, f"{joint.name!r} is a {joint['type']} joint. Name a hinge or slide.")
    return index


def _terms(spec: Spec, tendon: Part) -> Iterator[tuple[int, Array]]:
    spec.require(bool(tendon.path), tendon, "it has no <joint>. Add one.")
    for step in tendon.path:
        spec.require("coef" in step, step, "it has no coef. Add it.")
        yield scalar_joint(spec, step, "joint"), step["coef"]


def _strands(spec: Spec, tendon: Part) -> Iterator[Strand]:
    branches: list[tuple[Array, list[Part]]] = [(1.0, [])]
    for step in tendon.path:
        if step.tag == "pulley":
            branches.append((1 / step["divisor"], []))
        else:
            branches[-1][1].append(step)
    for share, steps in branches[1:] if branches[1:] and not branches[0][1] else branches:
        spec.require(len(steps) > 1, tendon, "each branch of it needs two sites. Add one.")
        sites = [point_of(spec, step) for step in steps]
        yield from (Strand(a, b, share) for a, b in itertools.pairwise(sites))


def length_of(spec: Spec, tendon: Part, *, relaxed: bool = False) -> Array:
    """With each joint at its `ref`, or at its `springref`."""
    if tendon.tag == "fixed":
        terms = [(spec["joint"][index], factor) for index, factor in _terms(spec, tendon)]
        place = "springref" if relaxed else "ref"
        return sum(factor * joint[place] * coordinate_unit(spec, joint) for joint, factor in terms)
    poses = body_poses(spec, relaxed=relaxed)
    return sum(
        share * spatial.norm(poses[a.body].point(a.point) - poses[b.body].point(b.point))
        for a, b, share in _strands(spec, tendon)
    )


def _slack(spec: Spec, tendon: Part) -> Array:
    shortest, longest = tendon["springlength"]
    if not is_traced(shortest, longest) and shortest == longest == -1:
        return spatial.array([length_of(spec, tendon, relaxed=True)] * 2)
    message = "its springlength is reversed. Write the shorter one first."
    spec.require(shortest <= longest, tendon, message)
    return tendon.vector("springlength")


def read_tendon(spec: Spec, tendon: Part, rows: Mapping[int, list[int]]) -> Tendon:
    fields = passive_fields(spec, tendon)
    if (stiffness := stiffness_of(spec, tendon)) is not None:
        fields |= {"stiffness": stiffness, "slack": _slack(spec, tendon)}
    if tendon.tag == "fixed":
        terms = tuple((rows[joint][0], factor) for joint, factor in _terms(spec, tendon))
        return Tendon(tendon.name, terms, **fields)
    if is_on(tendon["damping"]):
        shortest, longest = tendon["springlength"]
        is_cable = (shortest == 0) & (longest > 0) & (tendon["damping"] > 0)
        message = "the damping of a cable, which only pulls, is not simulated. Remove it."
        spec.require(is_cable ^ True, tendon, message)
    return Tendon(tendon.name, strands=tuple(_strands(spec, tendon)), **fields)
