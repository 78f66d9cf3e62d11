"""Springs and pendulums: free, damped, driven and coupled."""

from __future__ import annotations

import numpy as np

from jaxsim._math.spatial import Array
from jaxsim._scenarios import parts
from jaxsim._scenarios.parts import fixed, on, showing, spring
from jaxsim._scenarios.problem import (
    ANY,
    NOT_NEGATIVE,
    Apparatus,
    Domain,
    G,
    Json,
    Problem,
    given,
)

_CHAPTER = "Oscillations"
_HARMONIC = "Simple harmonic motion"
_AXIS = 0.25  # m: the height of each block's centre, and of the rail through it.
_HALF_WIDTH = 0.3  # m, of a block.
_REST_LENGTH = 1.7  # m, of a lone spring between a wall and a block.


def _mass(label: str = "Mass of the block") -> Array:
    return given(1, label, "kg", (0.1, 20, 0.1))


def _stiffness(default: float, label: str = "Spring constant") -> Array:
    return given(default, label, "N/m", (1, 1200, 1))


def _amplitude(default: float) -> Array:
    return given(default, "Stretch at release", "m", (0.01, 1.4, 0.01), NOT_NEGATIVE)


def _damping() -> Array:
    return given(0.5, "Damping constant", "kg/s", (0, 20, 0.05), NOT_NEGATIVE)


def _block(id: str, mass: Array, x: Array) -> Json:
    return parts.box(id, mass, (2 * _HALF_WIDTH, 2 * _AXIS), (x, _AXIS))


def _rail(id: str) -> Json:
    return parts.rail(id, (0, _AXIS))


def _left_face(id: str, above: float = 0) -> Json:
    return on(id, (-_HALF_WIDTH, above))


def _right_face(id: str) -> Json:
    return on(id, (_HALF_WIDTH, 0))


def _period(mass: float, stiffness: float) -> float:
    return 2 * np.pi * np.sqrt(mass / stiffness)


class _BlockOnSpring(Problem):
    chapter = _CHAPTER

    mass = _mass()
    stiffness = _stiffness(20)

    def released(self, stretch: Array, *forces: Json) -> Apparatus:
        block = _block("block", self.mass, _REST_LENGTH + _HALF_WIDTH + stretch)
        return Apparatus(
            [parts.ground(), parts.wall(), block],
            [spring(fixed(0, _AXIS), _left_face("block"), self.stiffness, _REST_LENGTH), *forces],
            [_rail("block")],
        )

    def natural_frequency(self) -> float:
        return np.sqrt(self.stiffness / self.mass)

    def view(self) -> Json:
        return showing((-0.3, 4), (0, 1.5))


class SpringMass(_BlockOnSpring):
    id = "spring-mass"
    title = "A block on a spring"
    description = "The block is drawn aside and let go. Its period is the same for any amplitude."
    topic = _HARMONIC
    duration = 6

    amplitude = _amplitude(0.6)

    def apparatus(self) -> Apparatus:
        return self.released(self.amplitude)

    def answers(self) -> dict[str, float]:
        return {
            "Period (s)": _period(self.mass, self.stiffness),
            "Maximum speed (m/s)": self.amplitude * self.natural_frequency(),
            "Maximum force (N)": self.stiffness * self.amplitude,
        }


class VerticalSpring(Problem):
    id = "vertical-spring"
    title = "A mass hung on a spring"
    description = "Let go with the spring relaxed, the mass drops twice as far as it would hang."
    chapter, topic = _CHAPTER, _HARMONIC
    duration = 4

    mass = _mass("Hanging mass")
    stiffness = _stiffness(40)

    def apparatus(self) -> Apparatus:
        ceiling = parts.slab("ceiling", (-1, 1), (0, 0.2))
        return Apparatus(
            [ceiling, parts.ball("mass", self.mass, 0.15, (0, -1))],
            [spring(fixed(0, 0), on("mass"), self.stiffness, 1)],
            [parts.rail("mass", (0, 0), parts.UPRIGHT)],
        )

    def sag(self) -> float:
        return self.mass * G / self.stiffness

    def answers(self) -> dict[str, float]:
        return {
            "Stretch it would hang at (m)": self.sag(),
            "Lowest point below the release (m)": 2 * self.sag(),
            "Period (s)": _period(self.mass, self.stiffness),
            "Greatest speed (m/s)": self.sag() * np.sqrt(self.stiffness / self.mass),
        }

    def end_time(self) -> float:
        return 2.05 * _period(self.mass, self.stiffness)

    def view(self) -> Json:
        return showing((-1, 1), (-1.15 - 2 * self.sag(), 0.2))


class _TwoSprings(Problem):
    chapter, topic = _CHAPTER, "Combinations of springs"
    duration = 4

    k1 = _stiffness(30, "Constant of the first spring")
    k2 = _stiffness(60, "Constant of the second spring")
    mass = _mass()
    amplitude = _amplitude(0.5)

    def stiffness(self) -> float:
        raise NotImplementedError

    def answers(self) -> dict[str, float]:
        return {
            "Effective spring constant (N/m)": self.stiffness(),
            "Period (s)": _period(self.mass, self.stiffness()),
        }

    def end_time(self) -> float:
        return 2.05 * _period(self.mass, self.stiffness())

    def view(self) -> Json:
        return showing((-0.3, 5), (0, 1.5))


class SpringsInSeries(_TwoSprings):
    id = "springs-in-series"
    title = "Two springs end to end"
    description = (
        "Both springs carry the same force and their stretches add, so the pair is softer than "
        "either."
    )
    rest_length = 1.5  # m, of each.

    def first_stretch(self) -> Array:
        return self.amplitude * self.k2 / (self.k1 + self.k2)

    def apparatus(self) -> Apparatus:
        # The join should weigh nothing. This keeps its own vibration under half a radian a step.
        join_mass = parts.at_least(0.002 * self.mass, 4 * (self.k1 + self.k2) * self.dt() ** 2)
        return Apparatus(
            [
                parts.ground(),
                parts.wall(),
                _block("block", self.mass, 2 * self.rest_length + _HALF_WIDTH + self.amplitude),
                parts.ball(
                    "join", join_mass, 0.06, (self.rest_length + self.first_stretch(), _AXIS)
                ),
            ],
            [
                spring(fixed(0, _AXIS), on("join"), self.k1, self.rest_length),
                spring(on("join"), _left_face("block"), self.k2, self.rest_length),
            ],
            [_rail("block"), parts.kept_level("block"), _rail("join")],
        )

    def stiffness(self) -> float:
        return self.k1 * self.k2 / (self.k1 + self.k2)

    def answers(self) -> dict[str, float]:
        return super().answers() | {
            "Stretch of the first spring at the start (m)": self.first_stretch(),
            "Stretch of the second spring at the start (m)": self.amplitude - self.first_stretch(),
        }


class SpringsInParallel(_TwoSprings):
    id = "springs-in-parallel"
    title = "Two springs side by side"
    description = (
        "Both springs stretch alike and their forces add, so the pair is stiffer than either."
    )
    rest_length = 2  # m, of each.

    def apparatus(self) -> Apparatus:
        block = _block("block", self.mass, self.rest_length + _HALF_WIDTH + self.amplitude)
        springs = [
            spring(fixed(0, _AXIS + above), _left_face("block", above), stiffness, self.rest_length)
            for stiffness, above in ((self.k1, 0.13), (self.k2, -0.13))
        ]
        return Apparatus(
            [parts.ground(), parts.wall(), block],
            springs,
            [_rail("block"), parts.kept_level("block")],
        )

    def stiffness(self) -> float:
        return self.k1 + self.k2

    def answers(self) -> dict[str, float]:
        return super().answers() | {
            "Pull of the first spring at the start (N)": self.k1 * self.amplitude,
            "Pull of the second spring at the start (N)": self.k2 * self.amplitude,
        }


def _arithmetic_geometric_mean(a: float, b: float) -> float:
    for _ in range(12):  # Enough for every digit when the ratio is as extreme as 1e-16.
        a, b = (a + b) / 2, np.sqrt(a * b)
    return a


class SimplePendulum(Problem):
    id = "simple-pendulum"
    title = "A simple pendulum"
    description = (
        "A bob swings on a light rod. Wide swings take longer than the usual formula says."
    )
    chapter, topic = _CHAPTER, "Pendulums"
    duration = 8

    length = given(2, "Length of the rod", "m", (0.1, 10, 0.05))
    amplitude = given(
        20,
        "Angle of release",
        "°",
        (0.5, 170, 0.5),
        Domain(lambda value: abs(value) < 180, "be less than 180 to either side"),
    )

    def apparatus(self) -> Apparatus:
        cos, sin = parts.direction(self.amplitude)
        bob = parts.ball("bob", 1, 0.08 * self.length, (self.length * sin, -self.length * cos))
        return Apparatus([bob], constraints=[{"rod": {"a": fixed(0, 0), "b": on("bob")}}])

    def answers(self) -> dict[str, float]:
        small_angle = 2 * np.pi * np.sqrt(self.length / G)
        half_cos, half_sin = parts.direction(abs(self.amplitude) / 2)
        return {
            "Period, small-angle formula (s)": small_angle,
            # Gauss's form of the complete elliptic integral.
            "Period, exact (s)": small_angle / _arithmetic_geometric_mean(1, half_cos),
            "Speed at the bottom (m/s)": 2 * half_sin * np.sqrt(G * self.length),
        }

    def view(self) -> Json:
        top = max(0, -self.length * parts.direction(self.amplitude)[0])
        return showing((-self.length, self.length), (-self.length, top))


class _Damped(_BlockOnSpring):
    damping = _damping()

    def drag(self) -> Json:
        return {"linear_drag": {"body": "block", "coefficient": self.damping}}

    def decay_rate(self) -> float:
        """Of the amplitude, in 1/s."""
        return self.damping / (2 * self.mass)


class DampedOscillator(_Damped):
    id = "damped-oscillator"
    title = "A damped oscillator"
    description = (
        "Drag takes the same share from every swing. With enough of it, the block only creeps home."
    )
    topic = "Damping"
    duration = 10

    amplitude = _amplitude(0.8)

    def apparatus(self) -> Apparatus:
        return self.released(self.amplitude, self.drag())

    def answers(self) -> dict[str, float]:
        natural, decay = self.natural_frequency(), self.decay_rate()
        answers = {
            "Oscillates? (1 = yes)": decay < natural,
            "Period without damping (s)": 2 * np.pi / natural,
        }
        if decay < natural:
            answers["Period (s)"] = 2 * np.pi / np.sqrt(natural**2 - decay**2)
        if decay > 0:
            answers["Time for the swing to halve (s)"] = np.log(2) / decay
        return answers


class DrivenOscillator(_Damped):
    id = "driven-oscillator"
    title = "A driven oscillator"
    description = (
        "The block settles to the rhythm of the force, and swings widest near its own frequency."
    )
    topic = "Resonance"
    duration = 30

    force = given(2, "Amplitude of the force", "N", (0.1, 20, 0.1), NOT_NEGATIVE)
    frequency = given(4, "Angular frequency of the force", "rad/s", (0.2, 30, 0.1), NOT_NEGATIVE)

    def apparatus(self) -> Apparatus:
        drive = {"body": "block", "amplitude": (self.force, 0), "angular_frequency": self.frequency}
        return self.released(0, self.drag(), {"driving": drive})

    def dynamic_stiffness(self) -> complex:
        """The force for each metre of steady swing. Its argument is the lag."""
        return complex(
            self.stiffness - self.mass * self.frequency**2, self.damping * self.frequency
        )

    def answers(self) -> dict[str, float]:
        natural, decay = self.natural_frequency(), self.decay_rate()
        answers = {"Natural frequency ω₀ (rad/s)": natural}
        if stiffness := self.dynamic_stiffness():  # Undamped resonance never settles.
            answers["Steady amplitude (m)"] = self.force / abs(stiffness)
            answers["Lag behind the force (°)"] = np.degrees(np.angle(stiffness))
        if natural**2 > 2 * decay**2:
            answers["Frequency of the largest swing (rad/s)"] = np.sqrt(natural**2 - 2 * decay**2)
            if decay > 0:
                least_stiffness = self.damping * np.sqrt(natural**2 - decay**2)
                answers["Largest steady amplitude (m)"] = self.force / least_stiffness
        return answers

    def cautions(self) -> dict[str, bool]:
        too_wide = self.force > _REST_LENGTH * abs(self.dynamic_stiffness())
        return {"the block reaches the wall before its swing can settle.": too_wide}

    def end_time(self) -> float:
        # Six decay times and five cycles. Either may be infinite.
        return np.clip(6 / self.decay_rate() + 10 * np.pi / self.frequency, 10, 60)


class CoupledOscillators(Problem):
    id = "coupled-oscillators"
    title = "Two coupled oscillators"
    description = (
        "A weak spring joins two equal oscillators, and the motion passes from one to the other "
        "and back."
    )
    chapter, topic = _CHAPTER, "Normal modes and beats"
    duration = 16
    span = 6  # m between the walls.

    mass = _mass("Mass of each block")
    stiffness = _stiffness(20, "Constant of each outer spring")
    coupling = given(2, "Constant of the middle spring", "N/m", (0, 200, 0.5), NOT_NEGATIVE)
    first = given(0.4, "Displacement of the left block", "m", (-0.65, 0.65, 0.05), ANY)
    second = given(0, "Displacement of the right block", "m", (-0.65, 0.65, 0.05), ANY)

    def apparatus(self) -> Apparatus:
        left, right = "left block", "right block"
        return Apparatus(
            [
                parts.ground(),
                parts.wall("left wall"),
                parts.slab("right wall", (self.span, self.span + 0.3), (0, 1)),
                _block(left, self.mass, 2 + self.first),
                _block(right, self.mass, 4 + self.second),
            ],
            [
                spring(fixed(0, _AXIS), _left_face(left), self.stiffness, _REST_LENGTH),
                spring(_right_face(left), _left_face(right), self.coupling, 1.4),
                spring(_right_face(right), fixed(self.span, _AXIS), self.stiffness, _REST_LENGTH),
            ],
            [_rail(left), _rail(right)],
        )

    def periods(self) -> tuple[float, float]:
        """Of the blocks moving together, and against each other."""
        against = self.stiffness + 2 * self.coupling
        return _period(self.mass, self.stiffness), _period(self.mass, against)

    def cross_over_time(self) -> float:
        # π / (ω₂ - ω₁), written so that a weak coupling loses no digits.
        frequencies = sum(2 * np.pi / period for period in self.periods())
        return np.pi * frequencies * self.mass / (2 * self.coupling)

    def answers(self) -> dict[str, float]:
        together, against = self.periods()
        answers = {
            "Period moving together (s)": together,
            "Period moving against each other (s)": against,
        }
        if self.coupling > 0:
            answers["Time for the motion to cross over (s)"] = self.cross_over_time()
        return answers

    def end_time(self) -> float:
        return np.clip(2.2 * self.cross_over_time(), 10, 40) if self.coupling > 0 else 10

    def view(self) -> Json:
        return showing((-0.3, self.span + 0.3), (0, 1.5))


PROBLEMS: tuple[type[Problem], ...] = (
    SpringMass,
    VerticalSpring,
    SpringsInSeries,
    SpringsInParallel,
    SimplePendulum,
    DampedOscillator,
    DrivenOscillator,
    CoupledOscillators,
)
