"""A planar document's constraints."""

from __future__ import annotations

from jaxsim._description import PlanarJoint, Rope
from jaxsim._formats.planar import schema
from jaxsim._formats.planar.ropes import read_node, read_rope
from jaxsim._formats.planar.stage import Place, Stage
from jaxsim._math import spatial


def why_idle(constraint: schema.Constraint, stage: Stage) -> str | None:
    """Why the constraint can have no effect, if so."""
    given = constraint.inside
    if constraint.rope:
        return stage.why_idle(read_node(node, stage).centre.body for node in given.nodes)
    if isinstance(given, schema.Between):
        return stage.why_idle_between(given)
    return stage.why_idle([stage.rows[given.body]], turning=constraint.kind == "fixed_angle")


def read_constraint(
    constraint: schema.Constraint, stage: Stage, place: Place
) -> PlanarJoint | Rope:
    given, name = constraint.inside, f"constraints.{place.path[1]}"
    if constraint.rope:
        return read_rope(given, stage, place)
    if constraint.fixed_angle:
        return PlanarJoint(
            name, "orientation", stage.on(given.body), stage.fixed([0, 0]), given.angle
        )
    if constraint.slot:
        direction = spatial.array(given.direction)
        message = "it is zero. Write a vector along the slot, such as [1, 0]."
        place.at("direction").require(spatial.norm(direction) > 0, message)
        ends = stage.on(given.body, given.local), stage.fixed(given.origin)
        return PlanarJoint(name, "rail", *ends, spatial.angle_of(direction[1], direction[0]))

    a, b = stage.anchor(given.a), stage.anchor(given.b)
    if not stage.moves(a.body):
        a, b = b, a
    if constraint.pin:
        message = "a pin needs at least one body, not two fixed points. Put an anchor on a body."
        place.require(a.body != 0 or b.body != 0, message)
        return PlanarJoint(name, "pin", a, b)
    length = stage.distance(given) if given.length is None else given.length
    message = "a rod's length must be positive. To hold two points together, use a `pin`."
    place.at("length").require(length > 0, message)
    return PlanarJoint(name, "rod", a, b, length)
