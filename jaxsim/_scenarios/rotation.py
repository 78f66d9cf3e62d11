"""Torque and moment of inertia."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._scenarios import parts
from jaxsim._scenarios.forces import MassesOverPulley
from jaxsim._scenarios.parts import Vector, direction, fixed, knot, on, pin, showing
from jaxsim._scenarios.problem import (
    ANY,
    NOT_NEGATIVE,
    Apparatus,
    G,
    Json,
    Problem,
    between,
    coefficient,
    given,
)

_CHAPTER = "Rotational motion"


class Rolling(Problem):
    id = "rolling"
    title = "Rolling down a slope"
    description = (
        "Friction spins the body up as it descends. With too little of it, the body skids."
    )
    chapter, topic = _CHAPTER, "Rolling"
    duration = 3
    base, radius = 8, 0.4  # m
    kinetic_share = 0.9  # Of the static coefficient.

    angle = given(25, "Angle of the slope", "°", (1, 75, 1), between(0, 90))
    inertia_ratio = given(0.5, "I / mr²: 0.4 for a ball, 1 for a ring", "", (0.05, 1, 0.01))
    static_friction = coefficient(0.3, "Coefficient of static friction")

    def apparatus(self) -> Apparatus:
        friction = (self.static_friction, self.kinetic_share * self.static_friction)
        at = parts.near_apex(self.base, self.angle, self.radius)
        inertia = self.inertia_ratio * self.radius**2
        return Apparatus(
            [
                parts.ground(friction=friction),
                parts.incline(self.base, self.angle, friction=friction),
                parts.disc("disc", 1, self.radius, at, inertia=inertia, restitution=0),
            ]
        )

    def answers(self) -> dict[str, float]:
        (cos, sin), ratio = direction(self.angle), self.inertia_ratio
        needed = ratio * sin / cos / (1 + ratio)
        rolls = self.static_friction >= needed
        skidding = G * (sin - self.kinetic_share * self.static_friction * cos)
        return {
            "Friction needed to roll without slipping": needed,
            "Rolls without slipping? (1 = yes)": rolls,
            "Acceleration (m/s²)": G * sin / (1 + ratio) if rolls else skidding,
        }

    def endings(self) -> list[Json]:
        return [parts.on_contact("disc", "ground"), parts.on_rest()]

    def view(self) -> Json:
        return showing((0, self.base + 1), (0, self.base * np.tan(np.radians(self.angle)) + 1))


class AtwoodMassive(MassesOverPulley):
    id = "atwood-massive"
    title = "Atwood's machine with a heavy pulley"
    description = (
        "The pulley has to be spun up too, so the rope pulls harder on one side than the other."
    )
    chapter, topic = _CHAPTER, "Torque and angular acceleration"
    height = 5  # m

    pulley_mass = given(4, "Mass of the pulley", "kg", (0, 50, 0.1), NOT_NEGATIVE)

    def disc_mass(self) -> Array:
        return parts.at_least(self.pulley_mass, 1e-6)  # A body needs some mass.

    def apparatus(self) -> Apparatus:
        pulley = parts.disc("pulley", self.disc_mass(), self.pulley_radius)
        rope = parts.rope(knot("m1"), parts.over_wheel("pulley", self.pulley_radius), knot("m2"))
        return Apparatus(
            [self.floor(), pulley, *self.masses()],
            constraints=[pin(fixed(0, 0), on("pulley")), rope],
        )

    def answers(self) -> dict[str, float]:
        descent = (self.m2 - self.m1) * G / (self.m1 + self.m2 + self.disc_mass() / 2)  # Of m2.
        return {
            "Acceleration (m/s²)": abs(descent),
            "Tension on the left (N)": self.m1 * (G + descent),
            "Tension on the right (N)": self.m2 * (G - descent),
            "Angular acceleration of the pulley (rad/s²)": abs(descent) / self.pulley_radius,
        }


class Flywheel(Problem):
    id = "flywheel"
    title = "A falling mass turns a flywheel"
    description = "A cord unwinds from the rim of a solid wheel, whose inertia holds the mass back."
    chapter, topic = _CHAPTER, "Torque and angular acceleration"
    duration = 3

    wheel_mass = given(10, "Mass of the wheel", "kg", (0.5, 100, 0.5))
    radius = given(0.5, "Radius of the wheel", "m", (0.05, 2, 0.05))
    mass = given(2, "Hanging mass", "kg", (0.1, 50, 0.1))

    def apparatus(self) -> Apparatus:
        return Apparatus(
            [
                parts.floor(-9),
                parts.disc("wheel", self.wheel_mass, self.radius),
                parts.ball("mass", self.mass, 0.15, (self.radius, -2.5), restitution=0),
            ],
            constraints=[
                pin(fixed(0, 0), on("wheel")),
                parts.rope(parts.over_wheel("wheel", self.radius), knot("mass")),
            ],
        )

    def answers(self) -> dict[str, float]:
        acceleration = self.mass * G / (self.mass + self.wheel_mass / 2)
        return {
            "Acceleration of the mass (m/s²)": acceleration,
            "Tension (N)": self.mass * (G - acceleration),
            "Angular acceleration of the wheel (rad/s²)": acceleration / self.radius,
        }

    def endings(self) -> list[Json]:
        return [parts.on_contact("mass", "floor")]

    def focus(self) -> str:
        return "mass"

    def view(self) -> Json:
        return showing((-self.radius, self.radius), (-9, self.radius))


class Seesaw(Problem):
    id = "seesaw"
    title = "A seesaw"
    description = "The plank stays level only if the two loads have equal moments about the pivot."
    chapter, topic = _CHAPTER, "Moments and equilibrium"
    duration = 3
    plank_mass, plank_size = 2, (4.4, 0.1)  # kg, m
    pivot = (0, 1)

    m1 = given(3, "Mass on the left", "kg", (0.1, 40, 0.1))
    d1 = given(1, "Distance of the left mass", "m", (0.2, 2.2, 0.05), NOT_NEGATIVE)
    m2 = given(2, "Mass on the right", "kg", (0.1, 40, 0.1))
    d2 = given(1.5, "Distance of the right mass", "m", (0.2, 2.2, 0.05), NOT_NEGATIVE)

    def loads(self) -> list[tuple[str, Array, Array, Vector]]:
        """Each one's id, mass, radius and centre as seen from the pivot."""
        loads = []
        for id, mass, x in ("m1", self.m1, -self.d1), ("m2", self.m2, self.d2):
            radius = 0.15 + 0.03 * mass
            loads.append((id, mass, radius, (x, self.plank_size[1] / 2 + radius)))
        return loads

    def apparatus(self) -> Apparatus:
        bodies = [parts.box("plank", self.plank_mass, self.plank_size, self.pivot)]
        pins = [pin(fixed(*self.pivot), on("plank"))]
        for id, mass, radius, (x, y) in self.loads():
            bodies.append(parts.ball(id, mass, radius, (self.pivot[0] + x, self.pivot[1] + y)))
            pins.append(pin(on("plank", (x, y)), on(id)))
        return Apparatus(bodies, constraints=pins)

    def answers(self) -> dict[str, float]:
        inertia = self.plank_mass * sum(side**2 for side in self.plank_size) / 12
        inertia += sum(mass * (x**2 + y**2) for _, mass, _, (x, y) in self.loads())
        left, right = self.m1 * self.d1 * G, self.m2 * self.d2 * G
        return {
            "Left torque m1 d1 g (N·m)": left,
            "Right torque m2 d2 g (N·m)": right,
            "Initial angular acceleration (rad/s²)": (left - right) / inertia,
        }

    def cautions(self) -> dict[str, bool]:
        (*_, r1, centre1), (*_, r2, centre2) = self.loads()
        apart = np.hypot(*np.subtract(centre1, centre2))
        return {"the two masses overlap. Move them apart, or make them lighter.": apart < r1 + r2}

    def endings(self) -> list[Json]:
        return [parts.on_rest()]

    def view(self) -> Json:
        return showing((-2.5, 2.5), (-1.5, 3.5))


class TorqueOnRod(Problem):
    id = "torque-on-rod"
    title = "A torque spins a rod"
    description = "A steady torque turns a rod about one end, as a steady force speeds up a mass."
    chapter, topic = _CHAPTER, "Torque and angular acceleration"
    duration = 2
    gravity = 0

    torque = given(4, "Torque", "N·m", (0.1, 25, 0.1), ANY)
    mass = given(2, "Mass of the rod", "kg", (0.5, 20, 0.1))
    length = given(2, "Length of the rod", "m", (0.5, 5, 0.1))

    def apparatus(self) -> Apparatus:
        half, thin_rod = self.length / 2, self.mass * self.length**2 / 12
        return Apparatus(
            [parts.box("rod", self.mass, (self.length, 0.08), (half, 0), inertia=thin_rod)],
            [{"torque": {"body": "rod", "torque": self.torque}}],
            [pin(fixed(0, 0), on("rod", (-half, 0)))],
        )

    def answers(self) -> dict[str, float]:
        inertia = self.mass * self.length**2 / 3
        acceleration, time = self.torque / inertia, 2
        return {
            "Moment of inertia about the pivot (kg·m²)": inertia,
            "Angular acceleration (rad/s²)": acceleration,
            "Angular speed after 2 s (rad/s)": acceleration * time,
            "Turns made in 2 s": acceleration * time**2 / 2 / (2 * np.pi),
        }

    def view(self) -> Json:
        return showing((-self.length, self.length), (-self.length, self.length))


PROBLEMS: tuple[type[Problem], ...] = (Rolling, AtwoodMassive, Flywheel, Seesaw, TorqueOnRod)
