"""Newton's laws: friction, ropes and momentum."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._scenarios import parts
from jaxsim._scenarios.parts import BLOCK, direction, knot, showing
from jaxsim._scenarios.problem import (
    NOT_NEGATIVE,
    Apparatus,
    Domain,
    G,
    Json,
    Problem,
    between,
    coefficient,
    given,
)

_CHAPTER = "Laws of motion"


class _TwoCoefficients(Problem):
    static_friction: Array
    kinetic_friction: Array

    def friction(self) -> tuple[Array, Array]:
        return self.static_friction, self.kinetic_friction

    def holding(self) -> float:
        """The coefficient to overcome: a block that kinetic friction would stop never starts."""
        return max(self.friction())

    def cautions(self) -> dict[str, bool]:
        message = "`kinetic_friction` exceeds `static_friction`, so it is what holds the block."
        return {message: self.kinetic_friction > self.static_friction}


class InclineFriction(_TwoCoefficients):
    id = "incline-friction"
    title = "A block on a rough slope"
    description = (
        "The block stays put until the tangent of the slope passes the static coefficient."
    )
    chapter, topic = _CHAPTER, "Friction"
    duration = 3
    base = 6  # m

    angle = given(30, "Angle of the slope", "°", (1, 75, 1), between(0, 90))
    mass = given(2, "Mass of the block", "kg", (0.1, 100, 0.1))
    static_friction = coefficient(0.5, "Coefficient of static friction")
    kinetic_friction = coefficient(0.4, "Coefficient of kinetic friction")

    def apparatus(self) -> Apparatus:
        at, tilt = parts.near_apex(self.base, self.angle, 0.2), -self.angle * (np.pi / 180)
        return Apparatus(
            [
                parts.ground(friction=self.friction()),
                parts.incline(self.base, self.angle, friction=self.friction()),
                parts.box("block", self.mass, (0.6, 0.4), at, angle=tilt, restitution=0),
            ]
        )

    def answers(self) -> dict[str, float]:
        cos, sin = direction(self.angle)
        slides, normal = sin / cos > self.holding(), self.mass * G * cos
        return {
            "tan θ": sin / cos,
            "Slides? (1 = yes)": slides,
            "Acceleration (m/s²)": G * (sin - self.kinetic_friction * cos) if slides else 0,
            "Normal force (N)": normal,
            "Friction (N)": self.kinetic_friction * normal if slides else self.mass * G * sin,
        }

    def endings(self) -> list[Json]:
        return [parts.on_contact("block", "ground"), parts.on_rest()]

    def view(self) -> Json:
        return showing((0, self.base + 1), (0, self.base * np.tan(np.radians(self.angle)) + 1))


class PushedBlock(_TwoCoefficients):
    id = "pushed-block"
    title = "Pushing a block"
    description = (
        "Friction matches a gentle push exactly. Once the block gives way, friction drops."
    )
    chapter, topic = _CHAPTER, "Friction"
    duration = 3

    push = given(8, "Horizontal push", "N", (0, 500, 0.5), NOT_NEGATIVE)
    mass = given(2, "Mass of the block", "kg", (0.1, 100, 0.1))
    static_friction = coefficient(0.5, "Coefficient of static friction")
    kinetic_friction = coefficient(0.3, "Coefficient of kinetic friction")

    def apparatus(self) -> Apparatus:
        block = parts.box("block", self.mass, BLOCK, (0, 0.25))
        push = parts.applied("block", (self.push, 0), point=(-0.4, 0))
        return Apparatus([parts.ground(friction=self.friction()), block], [push])

    def answers(self) -> dict[str, float]:
        needed = self.holding() * self.mass * G
        moves = self.push > needed
        friction = self.kinetic_friction * self.mass * G if moves else self.push
        return {
            "Push needed to move it (N)": needed,
            "Moves? (1 = yes)": moves,
            "Acceleration (m/s²)": (self.push - friction) / self.mass,
            "Friction (N)": friction,
        }

    def endings(self) -> list[Json]:
        return [parts.on_rest()]

    def view(self) -> Json:
        reach = self.answers()["Acceleration (m/s²)"] * self.duration**2 / 2
        return showing((-2, reach + 2), (0, 2))


class ConnectedBlocks(Problem):
    id = "connected-blocks"
    title = "One block tows another"
    description = "Two blocks share one acceleration, and the string passes on part of the pull."
    chapter, topic = _CHAPTER, "Connected bodies"
    duration = 3

    m1 = given(2, "Mass behind", "kg", (0.1, 100, 0.1))
    m2 = given(3, "Mass in front", "kg", (0.1, 100, 0.1))
    force = given(10, "Pull on the front block", "N", (0, 600, 0.5), NOT_NEGATIVE)
    friction = coefficient(0)

    def apparatus(self) -> Apparatus:
        behind, front = "block behind", "block in front"
        return Apparatus(
            [
                parts.ground(friction=(self.friction, self.friction)),
                parts.box(behind, self.m1, BLOCK, (0, 0.25), restitution=0),
                parts.box(front, self.m2, BLOCK, (1.6, 0.25), restitution=0),
            ],
            [parts.applied(front, (self.force, 0), point=(0.4, 0))],
            [parts.rope(knot(behind, (0.4, 0)), knot(front, (-0.4, 0)))],
        )

    def answers(self) -> dict[str, float]:
        total = self.m1 + self.m2
        needed = self.friction * total * G
        if self.force > needed:
            return {
                "Moves? (1 = yes)": 1,
                "Acceleration (m/s²)": (self.force - needed) / total,
                "Tension (N)": self.m1 * self.force / total,
            }
        return {
            "Moves? (1 = yes)": 0,
            "Acceleration (m/s²)": 0,
            "Pull needed to move them (N)": needed,
        }

    def endings(self) -> list[Json]:
        return [parts.on_rest()]

    def view(self) -> Json:
        reach = self.answers()["Acceleration (m/s²)"] * self.duration**2 / 2
        return showing((-1, reach + 3), (0, 2))


class Lift(Problem):
    id = "lift"
    title = "Weight in a lift"
    description = "Scales read the push of the floor, which changes when the lift accelerates."
    chapter, topic = _CHAPTER, "Apparent weight"
    duration = 3
    floor_mass = 400  # kg

    mass = given(60, "Mass of the person", "kg", (10, 150, 1))
    acceleration = given(
        2,
        "Upward acceleration",
        "m/s²",
        (-G, 15, 0.1),
        Domain(lambda value: value >= -G, f"be at least {-G}, or the person leaves the floor"),
    )

    def apparatus(self) -> Apparatus:
        floor = "lift floor"
        hoist = (self.floor_mass + self.mass) * (G + self.acceleration)
        return Apparatus(
            [
                parts.box(floor, self.floor_mass, (2, 0.2), friction=(0.8, 0.6), restitution=0),
                parts.box("person", self.mass, (0.5, 1), (0, 0.6), restitution=0),
            ],
            [parts.applied(floor, (0, hoist))],
            [parts.rail(floor, (0, 0), parts.UPRIGHT), parts.kept_level(floor)],
        )

    def answers(self) -> dict[str, float]:
        apparent = self.mass * (G + self.acceleration)
        return {
            "True weight (N)": self.mass * G,
            "Apparent weight (N)": apparent,
            "Scale reading (kg)": apparent / G,
        }

    def focus(self) -> str:
        return "person"

    def view(self) -> Json:
        rise = self.acceleration * self.duration**2 / 2
        return showing((-1.5, 1.5), (min(rise, 0) - 1.5, max(rise, 0) + 1.5))


class Recoil(Problem):
    id = "recoil"
    title = "Recoil of a gun"
    description = (
        "Gun and shell get equal and opposite momentum, but the shell takes most of the energy."
    )
    chapter, topic = _CHAPTER, "Conservation of momentum"
    duration = 2
    firing_time = 0.02  # s

    gun = given(5, "Mass of the gun", "kg", (1, 200, 0.5))
    shell = given(0.5, "Mass of the shell", "kg", (0.01, 10, 0.01))
    speed = given(20, "Speed of the shell", "m/s", (1, 500, 1))

    def apparatus(self) -> Apparatus:
        blast = self.shell * self.speed / self.firing_time
        return Apparatus(
            [
                parts.ground(),
                parts.box("gun", self.gun, (1.2, 0.4), (0, 0.2), restitution=0),
                parts.ball("shell", self.shell, 0.1, (0.75, 0.1), restitution=0),
            ],
            [
                parts.applied("gun", (-blast, 0), until=self.firing_time),
                parts.applied("shell", (blast, 0), until=self.firing_time),
            ],
        )

    def answers(self) -> dict[str, float]:
        momentum = self.shell * self.speed
        return {
            "Recoil speed of the gun (m/s)": momentum / self.gun,
            "Momentum of the shell (kg·m/s)": momentum,
            "Total momentum (kg·m/s)": 0,
            "Share of the energy the shell carries (%)": 100 * self.gun / (self.gun + self.shell),
        }

    def view(self) -> Json:
        flight = self.speed * self.duration
        return showing((-flight * self.shell / self.gun - 1, flight + 2), (0, 2))


class MassesOverPulley(Problem):
    """Two masses hang level, `height` below a pulley at the origin and 2.5 m above the floor."""

    duration = 2
    pulley_radius = 0.4  # m
    height: Array

    m1 = given(2, "Mass on the left", "kg", (0.1, 50, 0.1))
    m2 = given(3, "Mass on the right", "kg", (0.1, 50, 0.1))

    def floor(self) -> Json:
        return parts.floor(-(self.height + 2.5))

    def masses(self) -> list[Json]:
        return [
            parts.ball("m1", self.m1, 0.2, (-self.pulley_radius, -self.height), restitution=0),
            parts.ball("m2", self.m2, 0.2, (self.pulley_radius, -self.height), restitution=0),
        ]

    def endings(self) -> list[Json]:
        return [parts.on_contact("m1", "floor"), parts.on_contact("m2", "floor"), parts.on_rest()]

    def focus(self) -> str:
        return "m1" if self.m1 > self.m2 else "m2"

    def view(self) -> Json:
        return showing((-1, 1), (-(self.height + 2.5), self.pulley_radius))


class Atwood(MassesOverPulley):
    id = "atwood"
    title = "Atwood's machine"
    description = (
        "Two masses hang over a light pulley. The difference in their weights moves them both."
    )
    chapter, topic = _CHAPTER, "Connected bodies"

    # The lighter mass has risen 2.3 m when the heavier lands.
    height = given(5, "Depth of the masses below the pulley", "m", (3, 20, 0.5))

    def apparatus(self) -> Apparatus:
        rope = parts.rope(knot("m1"), parts.over_pulley((0, 0), self.pulley_radius), knot("m2"))
        return Apparatus([self.floor(), *self.masses()], constraints=[rope])

    def answers(self) -> dict[str, float]:
        total = self.m1 + self.m2
        return {
            "Acceleration (m/s²)": abs(self.m2 - self.m1) * G / total,
            "Tension (N)": 2 * self.m1 * self.m2 * G / total,
        }


class TableAndHangingMass(Problem):
    id = "table-and-hanging-mass"
    title = "A block drawn along a table"
    description = (
        "A mass hangs over the edge of a table and pulls a block, unless friction holds it."
    )
    chapter, topic = _CHAPTER, "Connected bodies"
    duration = 2

    m1 = given(4, "Mass on the table", "kg", (0.1, 50, 0.1))
    m2 = given(1, "Hanging mass", "kg", (0.1, 50, 0.1))
    friction = coefficient(0)

    def apparatus(self) -> Apparatus:
        pulley = parts.over_pulley((4, 0.1), 0.15)
        return Apparatus(
            [
                parts.slab("table", (-3, 4), (-0.4, 0), friction=(self.friction, self.friction)),
                parts.floor(-3.5),
                parts.box("block", self.m1, BLOCK, (0, 0.25)),
                parts.ball("hanging mass", self.m2, 0.2, (4.15, -2), restitution=0),
            ],
            constraints=[parts.rope(knot("block", (0.4, 0)), pulley, knot("hanging mass"))],
        )

    def answers(self) -> dict[str, float]:
        excess = max(self.m2 - self.friction * self.m1, 0)
        acceleration = excess * G / (self.m1 + self.m2)
        return {
            "Moves? (1 = yes)": excess > 0,
            "Acceleration (m/s²)": acceleration,
            "Tension (N)": self.m2 * (G - acceleration),
            "Normal force on block (N)": self.m1 * G,
        }

    def endings(self) -> list[Json]:
        return [parts.on_contact("hanging mass", "floor"), parts.on_rest()]

    def view(self) -> Json:
        return showing((-3, 5), (-3.5, 1))


PROBLEMS: tuple[type[Problem], ...] = (
    InclineFriction,
    PushedBlock,
    ConnectedBlocks,
    Lift,
    Recoil,
    Atwood,
    TableAndHangingMass,
)
