"""A planar document's forces."""

from __future__ import annotations

from jaxsim._description import Attraction, Couple, Drag, Load, Push, Shake, Spring
from jaxsim._formats.planar import schema
from jaxsim._formats.planar.stage import Place, Stage
from jaxsim._math import spatial


def why_idle(force: schema.Force, stage: Stage) -> str | None:
    """Why the force can have no effect, if so."""
    given = force.inside
    if force.spring:
        return stage.why_idle_between(given)
    if force.gravitation:
        return stage.why_idle(stage.rows.values())
    return stage.why_idle([stage.rows[given.body]], turning=force.kind == "torque")


def _push(given: schema.Applied, stage: Stage, place: Place) -> Push:
    at = stage.on(given.body, given.point)
    if stage.bodies[at.body].locks_rotation:
        place.warn("`point` is ignored: a particle does not turn", only_if=(at.point != 0).any())
    if given.start is not None and given.until is not None:
        message = "it never acts, since `until` is not after `from`"
        place.warn(message, only_if=given.until <= given.start)
    return Push(at, spatial.array(given.force), given.start, given.until)


def _spring(given: schema.Spring, stage: Stage, place: Place) -> Spring:
    rest_length = stage.distance(given) if given.rest_length is None else given.rest_length
    message = "a rest length must not be negative. Leave it out to have it measured."
    place.at("rest_length").require(rest_length >= 0, message)
    ends = stage.anchor(given.a), stage.anchor(given.b)
    return Spring(*ends, given.stiffness, rest_length, given.pushes_only)


def _attraction(given: schema.Gravitation, place: Place) -> Attraction:
    sources = given.fixed or []
    for index, source in enumerate(sources):
        message = "fixed mass must be positive. Write kilograms, above 0."
        place.at("fixed", index, "mass").require(source.mass > 0, message)
    return Attraction(given.constant, [(spatial.array(each.at), each.mass) for each in sources])


def read_force(force: schema.Force, stage: Stage, place: Place) -> Load:
    given = force.inside
    match force.kind:
        case "applied":
            return _push(given, stage, place)
        case "torque":
            return Couple(stage.rows[given.body], spatial.array([given.torque]))
        case "spring":
            return _spring(given, stage, place)
        case "driving":
            amplitude = spatial.array(given.amplitude)
            return Shake(stage.rows[given.body], amplitude, given.angular_frequency, given.phase)
        case "gravitation":
            return _attraction(given, place)
    return Drag(stage.rows[given.body], given.coefficient, force.kind == "quadratic_drag")
