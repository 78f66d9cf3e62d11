"""Motion along a line and in a plane."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import Array, where
from jaxsim._scenarios import parts
from jaxsim._scenarios.parts import Vector, direction, showing
from jaxsim._scenarios.problem import (
    NOT_NEGATIVE,
    Apparatus,
    G,
    Json,
    Problem,
    between,
    given,
    within,
)

_ON_A_LINE, _IN_A_PLANE = "Motion in a straight line", "Motion in a plane"
_GRIPPING = (1, 1)  # Friction enough to stop a ball near where it lands.
_CLEARANCE = 0.002  # m under a ball as it is thrown, so that its first contact is its landing.


class _Flight(Problem):
    """A ball in the air, until it comes down on `target`."""

    target = "ground"
    radius = 0.25  # m

    def ball(self, at: Vector, **fields: Vector) -> Json:
        return parts.ball("ball", 1, self.radius, at, restitution=0, **fields)

    def thrown(self, at: Vector, speed: Array, degrees: Array) -> Json:
        cos, sin = direction(degrees)
        return self.ball(at, velocity=(speed * cos, speed * sin))

    def endings(self) -> list[Json]:
        return [parts.on_contact("ball", self.target)]


class FreeFall(_Flight):
    id = "free-fall"
    title = "Free fall"
    description = "A ball is let go from rest. How long does it fall, and how fast does it land?"
    chapter, topic = _ON_A_LINE, "Uniform acceleration"
    duration = 4
    radius = 0.3

    height = given(20, "Height of the drop", "m", (0.5, 200, 0.5))

    def apparatus(self) -> Apparatus:
        ball = self.ball((0, self.height + self.radius))
        return Apparatus([parts.ground(friction=_GRIPPING), ball])

    def answers(self) -> dict[str, float]:
        return {
            "Time to reach the ground (s)": np.sqrt(2 * self.height / G),
            "Speed on impact (m/s)": np.sqrt(2 * G * self.height),
        }

    def view(self) -> Json:
        return showing((-1, 1), (0, self.height + 2 * self.radius))


class ThrownUpward(_Flight):
    id = "thrown-upward"
    title = "A ball thrown straight up"
    description = "Gravity slows the ball, stops it for an instant and brings it back as fast."
    chapter, topic = _ON_A_LINE, "Uniform acceleration"
    duration = 4
    radius = 0.3

    speed = given(15, "Launch speed", "m/s", (2, 60, 0.5))

    def apparatus(self) -> Apparatus:
        ball = self.ball((0, self.radius + _CLEARANCE), velocity=(0, self.speed))
        return Apparatus([parts.ground(friction=_GRIPPING), ball])

    def answers(self) -> dict[str, float]:
        return {
            "Maximum height (m)": self.speed**2 / (2 * G),
            "Time to the top (s)": self.speed / G,
            "Time of flight (s)": 2 * self.speed / G,
        }

    def view(self) -> Json:
        return showing((-1, 1), (0, self.speed**2 / (2 * G) + 2 * self.radius))


class StoppingDistance(Problem):
    id = "stopping-distance"
    title = "Stopping distance"
    description = (
        "A block skids to a halt on rough ground. At twice the speed it goes four times as far."
    )
    chapter, topic = _ON_A_LINE, "Uniform deceleration"
    duration = 4

    speed = given(10, "Starting speed", "m/s", (1, 40, 0.5))
    friction = given(0.5, "Coefficient of friction", "", (0.05, 1.2, 0.01), NOT_NEGATIVE)

    def apparatus(self) -> Apparatus:
        block = parts.box(
            "block", 2, parts.BLOCK, (0, 0.25), velocity=(self.speed, 0), restitution=0
        )
        return Apparatus([parts.ground(friction=(self.friction, self.friction)), block])

    def answers(self) -> dict[str, float]:
        deceleration = self.friction * G
        stop = {
            "Stopping distance (m)": self.speed**2 / (2 * deceleration),
            "Time to stop (s)": self.speed / deceleration,
        }
        return (stop if deceleration > 0 else {}) | {"Deceleration (m/s²)": deceleration}

    def end_time(self) -> float:
        return 1.5 * self.speed / (self.friction * G) + 1 if self.friction > 0 else self.duration

    def endings(self) -> list[Json]:
        return [parts.on_rest()]

    def view(self) -> Json:
        reach = self.answers().get("Stopping distance (m)", self.speed * self.duration)
        return showing((-1, reach + 1), (0, 2))


class Projectile(_Flight):
    id = "projectile"
    title = "A projectile on level ground"
    description = (
        "The ball keeps its horizontal speed while it rises and falls, and so draws a parabola."
    )
    chapter, topic = _IN_A_PLANE, "Projectiles"
    duration = 5

    speed = given(20, "Launch speed", "m/s", (5, 60, 0.5))
    angle = given(45, "Angle above the horizontal", "°", (10, 90, 1), within(0, 90))

    def apparatus(self) -> Apparatus:
        ball = self.thrown((0, self.radius + _CLEARANCE), self.speed, self.angle)
        return Apparatus([parts.ground(friction=_GRIPPING), ball])

    def answers(self) -> dict[str, float]:
        across, up = self.speed * np.array(direction(self.angle))
        return {
            "Range (m)": 2 * across * up / G,
            "Maximum height (m)": up**2 / (2 * G),
            "Time of flight (s)": 2 * up / G,
        }

    def view(self) -> Json:
        reach, top, _ = self.answers().values()
        return showing((-1, reach + 1), (0, top + 1))


class ProjectileFromHeight(_Flight):
    id = "projectile-from-height"
    title = "A projectile from a cliff"
    description = (
        "A ball leaves the edge of a cliff. Its speed on landing is the same at any angle."
    )
    chapter, topic = _IN_A_PLANE, "Projectiles"
    duration = 5

    speed = given(15, "Launch speed", "m/s", (4, 60, 0.5))
    angle = given(30, "Angle above the horizontal", "°", (0, 80, 1), between(-90, 90))
    height = given(10, "Height of the cliff", "m", (1, 200, 0.5))

    def apparatus(self) -> Apparatus:
        cliff = parts.slab("cliff", (-2, 0), (0, self.height))
        ball = self.thrown((0, self.height + self.radius + _CLEARANCE), self.speed, self.angle)
        return Apparatus([parts.ground(friction=_GRIPPING), cliff, ball])

    def answers(self) -> dict[str, float]:
        across, up = self.speed * np.array(direction(self.angle))
        time = (up + np.sqrt(up**2 + 2 * G * self.height)) / G
        return {
            "Horizontal range (m)": across * time,
            "Time of flight (s)": time,
            "Speed on landing (m/s)": np.sqrt(self.speed**2 + 2 * G * self.height),
        }

    def view(self) -> Json:
        rise = (self.speed * direction(self.angle)[1]) ** 2 / (2 * G)
        return showing(
            (-2, self.answers()["Horizontal range (m)"] + 1), (0, self.height + rise + 1)
        )


class ProjectileOnIncline(_Flight):
    id = "projectile-on-incline"
    title = "A projectile up a slope"
    description = (
        "A ball is thrown uphill. It goes farthest when aimed halfway between the slope and the "
        "vertical."
    )
    chapter, topic = _IN_A_PLANE, "Projectiles"
    duration = 5
    target = "slope"
    steepest = 85  # Degrees above the horizontal. Past 90 the ball would miss the slope.

    speed = given(15, "Launch speed", "m/s", (5, 60, 0.5))
    elevation = given(30, "Angle above the slope", "°", (5, 80, 1))
    slope = given(25, "Angle of the slope", "°", (1, 60, 1), between(0, steepest))

    def aim(self) -> Array:
        """Degrees above the horizontal."""
        asked = self.slope + self.elevation
        return where(asked > self.steepest, self.steepest, asked)

    def flight(self) -> tuple[Array, Array]:
        """The range along the slope, and the time taken."""
        cos, _ = direction(self.slope)
        time = 2 * self.speed * direction(self.aim() - self.slope)[1] / (G * cos)
        return self.speed * direction(self.aim())[0] * time / cos, time

    def summit(self) -> Vector:
        cos, sin = direction(self.slope)
        width = 1.25 * self.flight()[0] * cos + 3
        return width, width * sin / cos

    def apparatus(self) -> Apparatus:
        (cos, sin), summit = direction(self.slope), self.summit()
        wedge = {"polygon": [(0, 0), (summit[0], 0), summit]}
        off = self.radius + _CLEARANCE
        ball = self.thrown((-off * sin, off * cos), self.speed, self.aim())
        return Apparatus([parts.static("slope", wedge, friction=_GRIPPING), ball])

    def answers(self) -> dict[str, float]:
        (reach, time), (_, sin) = self.flight(), direction(self.slope)
        return {
            "Range along the slope (m)": reach,
            "Time of flight (s)": time,
            "Greatest range at this speed (m)": self.speed**2 / (G * (1 + sin)),
        }

    def end_time(self) -> float:
        return 1.5 * self.flight()[1] + 1

    def view(self) -> Json:
        width, height = self.summit()
        rise = (self.speed * direction(self.aim())[1]) ** 2 / (2 * G)
        return showing((-1, width), (0, max(height, rise + 1)))


class CircularMotion(Problem):
    id = "circular-motion"
    title = "Uniform circular motion"
    description = (
        "A stone whirls on a string, without gravity. The string turns it but does no work."
    )
    chapter, topic = _IN_A_PLANE, "Centripetal acceleration"
    duration = 4
    gravity = 0

    radius = given(1, "Radius of the circle", "m", (0.2, 10, 0.1))
    speed = given(3, "Speed", "m/s", (0.5, 20, 0.1))
    mass = given(0.5, "Mass of the stone", "kg", (0.05, 10, 0.05))

    def apparatus(self) -> Apparatus:
        size = 0.08 * parts.at_least(self.radius, 0.5)
        stone = parts.ball("stone", self.mass, size, (self.radius, 0), velocity=(0, self.speed))
        return Apparatus([stone], constraints=[parts.rope(parts.peg(0, 0), parts.knot("stone"))])

    def period(self) -> float:
        return 2 * np.pi * self.radius / self.speed

    def answers(self) -> dict[str, float]:
        inward = self.speed**2 / self.radius
        return {
            "Centripetal acceleration (m/s²)": inward,
            "Tension (N)": self.mass * inward,
            "Period (s)": self.period(),
        }

    def end_time(self) -> float:
        return 2.05 * self.period()

    def view(self) -> Json:
        return showing((-self.radius, self.radius), (-self.radius, self.radius))


PROBLEMS: tuple[type[Problem], ...] = (
    FreeFall,
    ThrownUpward,
    StoppingDistance,
    Projectile,
    ProjectileFromHeight,
    ProjectileOnIncline,
    CircularMotion,
)
