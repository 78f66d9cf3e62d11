"""Problems that conservation laws solve: collisions, loops and springs struck by a mass."""

from __future__ import annotations

import numpy as np

from jaxsim._scenarios import parts
from jaxsim._scenarios.parts import fixed, on, showing
from jaxsim._scenarios.problem import (
    ANY,
    NOT_NEGATIVE,
    Apparatus,
    G,
    Json,
    Problem,
    between,
    given,
    within,
)

_CHAPTER = "Work, energy and power"


class HeadOnCollision(Problem):
    id = "collision-1d"
    title = "A head-on collision"
    description = "Momentum survives every collision. Kinetic energy survives only an elastic one."
    chapter, topic = _CHAPTER, "Collisions"
    duration = 4

    m1 = given(1, "Mass on the left", "kg", (0.1, 50, 0.1))
    u1 = given(3, "Velocity of the left mass", "m/s", (0.5, 20, 0.1), ANY)
    m2 = given(2, "Mass on the right", "kg", (0.1, 50, 0.1))
    u2 = given(0, "Velocity of the right mass", "m/s", (-20, 10, 0.1), ANY)
    restitution = given(1, "Coefficient of restitution", "", (0, 1, 0.05), within(0, 1))

    def apparatus(self) -> Apparatus:
        e = self.restitution
        return Apparatus(
            [
                parts.ground(),
                parts.ball("mass 1", self.m1, 0.3, (-3, 0.3), velocity=(self.u1, 0), restitution=e),
                parts.ball("mass 2", self.m2, 0.3, (0, 0.3), velocity=(self.u2, 0), restitution=e),
            ]
        )

    def answers(self) -> dict[str, float]:
        approach = max(self.u1 - self.u2, 0)
        reduced_mass = self.m1 * self.m2 / (self.m1 + self.m2)
        impulse = (1 + self.restitution) * reduced_mass * approach
        return {
            "Final speed 1 (m/s)": self.u1 - impulse / self.m1,
            "Final speed 2 (m/s)": self.u2 + impulse / self.m2,
            "Kinetic energy lost (J)": (1 - self.restitution**2) * reduced_mass * approach**2 / 2,
        }

    def cautions(self) -> dict[str, bool]:
        return {"the masses never meet, because `u1` does not exceed `u2`.": self.u1 <= self.u2}

    def endings(self) -> list[Json]:
        return [parts.on_contact("mass 1", "mass 2", hold=1)]

    def view(self) -> Json:
        return showing((-6, 6), (0, 2))


class VerticalCircle(Problem):
    id = "vertical-circle"
    title = "Looping on a string"
    description = "A bob is struck at the bottom of its swing. Too slow, and the string goes slack."
    chapter, topic = _CHAPTER, "Motion in a vertical circle"
    duration = 4

    length = given(1, "Length of the string", "m", (0.2, 5, 0.1))
    speed = given(7, "Speed at the bottom", "m/s", (0, 20, 0.1), NOT_NEGATIVE)
    mass = given(0.5, "Mass of the bob", "kg", (0.05, 10, 0.05))

    def apparatus(self) -> Apparatus:
        at = (0, -self.length)
        bob = parts.ball("bob", self.mass, 0.08 * self.length, at, velocity=(self.speed, 0))
        string = parts.rope(parts.peg(0, 0), parts.knot("bob"), length=self.length)
        return Apparatus([bob], constraints=[string])

    def dt(self) -> float:
        return 1e-4

    def answers(self) -> dict[str, float]:
        inward = self.speed**2 / self.length
        return {
            "Speed needed to complete the circle (m/s)": np.sqrt(5 * G * self.length),
            "Tension at the bottom (N)": self.mass * (inward + G),
            "Tension at the top if it gets there (N)": self.mass * max(inward - 5 * G, 0),
        }

    def view(self) -> Json:
        return showing((-self.length, self.length), (-self.length, self.length))


class SpringCompression(Problem):
    id = "spring-compression"
    title = "A block runs into a spring"
    description = "The spring stores all of the block's kinetic energy, and then gives it back."
    chapter, topic = _CHAPTER, "Energy in a spring"
    duration = 5
    rest_length, run_up = 2, 1.5  # m

    mass = given(1, "Mass of the block", "kg", (0.1, 20, 0.1))
    speed = given(3, "Speed of the block", "m/s", (0.5, 15, 0.1))
    stiffness = given(100, "Spring constant", "N/m", (10, 2000, 10))

    def apparatus(self) -> Apparatus:
        at = (self.rest_length + self.run_up + 0.3, 0.25)
        block = parts.box(
            "block", self.mass, (0.6, 0.5), at, velocity=(-self.speed, 0), restitution=0
        )
        ends = fixed(0, 0.25), on("block", (-0.3, 0))
        return Apparatus(
            [parts.ground(), parts.wall(), block],
            [parts.spring(*ends, self.stiffness, self.rest_length, pushes_only=True)],
            [parts.rail("block", (0, 0.25))],
        )

    def compression(self) -> float:
        return self.speed * np.sqrt(self.mass / self.stiffness)

    def answers(self) -> dict[str, float]:
        return {
            "Greatest compression (m)": self.compression(),
            "Greatest force of the spring (N)": self.stiffness * self.compression(),
            "Speed it comes back with (m/s)": self.speed,
        }

    def cautions(self) -> dict[str, bool]:
        message = "the block reaches the wall before the spring can stop it."
        return {message: self.compression() >= self.rest_length}

    def end_time(self) -> float:
        return self.run_up / self.speed + np.pi * np.sqrt(self.mass / self.stiffness) + 0.6

    def view(self) -> Json:
        return showing((-0.3, 5), (0, 1.5))


class BallOnSpring(Problem):
    id = "ball-on-spring"
    title = "A ball dropped on a spring"
    description = (
        "Gravity goes on doing work while the spring gives, so the ball sinks well past its "
        "balance."
    )
    chapter, topic = _CHAPTER, "Energy in a spring"
    duration = 4
    rest_length = 1.2  # m

    mass = given(1, "Mass of the ball", "kg", (0.1, 10, 0.1))
    height = given(1, "Drop to the spring", "m", (0, 10, 0.1), NOT_NEGATIVE)
    stiffness = given(500, "Spring constant", "N/m", (50, 3000, 10))

    def apparatus(self) -> Apparatus:
        at = (0, self.rest_length + 0.15 + self.height)
        ends = fixed(0, 0), on("ball", (0, -0.15))
        return Apparatus(
            [parts.ground(), parts.ball("ball", self.mass, 0.15, at, restitution=0)],
            [parts.spring(*ends, self.stiffness, self.rest_length, pushes_only=True)],
            [parts.rail("ball", (0, 0), parts.UPRIGHT)],
        )

    def arrival_speed(self) -> float:
        return np.sqrt(2 * G * self.height)

    def sag(self) -> float:
        return self.mass * G / self.stiffness

    def compression(self) -> float:
        return self.sag() + np.sqrt(self.sag() ** 2 + 2 * self.sag() * self.height)

    def answers(self) -> dict[str, float]:
        return {
            "Speed on reaching the spring (m/s)": self.arrival_speed(),
            "Greatest compression (m)": self.compression(),
            "Compression it would rest at (m)": self.sag(),
        }

    def cautions(self) -> dict[str, bool]:
        message = "the ball reaches the ground before the spring can stop it."
        return {message: self.compression() >= self.rest_length}

    def end_time(self) -> float:
        speed, frequency = self.arrival_speed(), np.sqrt(self.stiffness / self.mass)
        # Half a swing lies below the balance point, and a little more above it each way.
        on_spring = (np.pi + 2 * np.arctan2(frequency * self.sag(), speed)) / frequency
        return speed / G + on_spring + min(0.3, 0.6 * speed / G)

    def view(self) -> Json:
        return showing((-1, 1), (0, self.rest_length + self.height + 0.3))


class ObliqueCollision(Problem):
    id = "oblique-collision"
    title = "A glancing collision"
    description = "A smooth disc clips an equal one at rest, and they part at a right angle."
    chapter, topic = _CHAPTER, "Collisions"
    duration = 6
    gravity = 0
    radius = 0.3  # m

    speed = given(4, "Speed of the incoming disc", "m/s", (0.5, 20, 0.1))
    offset = given(0.5, "Offset of its path, in diameters", "", (0, 0.95, 0.01), between(-1, 1))

    def apparatus(self) -> Apparatus:
        at = (-3, 2 * self.radius * self.offset)
        incoming = parts.disc("incoming disc", 1, self.radius, at, velocity=(self.speed, 0))
        return Apparatus([incoming, parts.disc("struck disc", 1, self.radius)])

    def answers(self) -> dict[str, float]:
        angle = np.arcsin(abs(self.offset))
        return {
            "Speed of the struck disc (m/s)": self.speed * np.cos(angle),
            "Speed of the incoming disc (m/s)": self.speed * np.sin(angle),
            "Angle of the struck disc from the incoming path (°)": np.degrees(angle),
            "Angle between the two afterwards (°)": 90,
        }

    def endings(self) -> list[Json]:
        return [parts.on_contact("incoming disc", "struck disc", hold=1.2)]

    def view(self) -> Json:
        return showing((-3.5, 4.5), (-3, 3))


PROBLEMS: tuple[type[Problem], ...] = (
    HeadOnCollision,
    VerticalCircle,
    SpringCompression,
    BallOnSpring,
    ObliqueCollision,
)
