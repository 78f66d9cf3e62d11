"""Flight in the Earth's gravity. Parameters and answers are in kilometres; scenes are in metres."""

from __future__ import annotations

import itertools

import numpy as np

from jaxsim._math.spatial import Array, namespace, where
from jaxsim._scenarios import parts
from jaxsim._scenarios.parts import Vector, showing
from jaxsim._scenarios.problem import Apparatus, Domain, Json, Problem, given

_NEWTONS_CONSTANT = 6.674e-11  # N m²/kg²
_EARTH_MASS = 5.972e24  # kg
_NAMED = 1.35  # A view is this much wider than an orbit, for the satellite's name.
_EARTH_RADIUS = 6.371e6  # m
_MU = _NEWTONS_CONSTANT * _EARTH_MASS  # m³/s²
_KM, _MINUTE, _HOUR = 1e3, 60.0, 3600.0  # In metres and seconds.
_ROUND_STEPS = (0.5, 1.0, 2.0, 5.0, 10.0, 20.0, 50.0, 100.0)  # s


def _circular_speed(radius: Array) -> Array:
    return namespace(radius).sqrt(_MU / radius)


def _period(semi_major_axis: Array) -> Array:
    return 2 * np.pi * semi_major_axis / _circular_speed(semi_major_axis)


class _AboutTheEarth(Problem):
    """Here `end_time` sets the step, so it meets tracers too."""

    chapter = "Gravitation"
    gravity = 0
    longest_step = 60.0  # s

    def launch(self, id: str, at: Vector, velocity: Vector) -> Apparatus:
        earth = parts.static("Earth", {"circle": _EARTH_RADIUS}, restitution=0)
        craft = parts.ball(id, 1000, 0, at, velocity=velocity, restitution=0)
        pull = {"constant": _NEWTONS_CONSTANT, "fixed": [{"at": (0, 0), "mass": _EARTH_MASS}]}
        return Apparatus([earth, craft], [{"gravitation": pull}])

    def dt(self) -> Array:
        """The longest round step that takes 6,000 or more to the end, within limits."""
        wanted, step = self.end_time() / 6000, self.longest_step
        # From the top down, so that an impossible run in a sweep, which is NaN here, is short.
        for longer, shorter in itertools.pairwise(reversed(_ROUND_STEPS)):
            step = where(wanted < longer, min(shorter, self.longest_step), step)
        return step


class CircularOrbit(_AboutTheEarth):
    id = "circular-orbit"
    title = "A satellite in a circular orbit"
    description = (
        "At just one speed, a satellite falls as fast as the Earth curves away beneath it."
    )
    topic = "Satellites"
    duration = 11000

    altitude = given(400, "Altitude", "km", (100, 40000, 10))

    def radius(self) -> Array:
        return _EARTH_RADIUS + self.altitude * _KM

    def apparatus(self) -> Apparatus:
        return self.launch("satellite", (self.radius(), 0), (0, _circular_speed(self.radius())))

    def answers(self) -> dict[str, float]:
        return {
            "Orbital speed (km/s)": _circular_speed(self.radius()) / _KM,
            "Period (min)": _period(self.radius()) / _MINUTE,
            "Acceleration (m/s²)": _MU / self.radius() ** 2,
        }

    def end_time(self) -> Array:
        return 2.05 * _period(self.radius())

    def view(self) -> Json:
        r = self.radius()
        return showing((-_NAMED * r, _NAMED * r), (-r, r))


class EllipticalOrbit(_AboutTheEarth):
    id = "elliptical-orbit"
    title = "A satellite in an elliptical orbit"
    description = (
        "Extra speed stretches a circular orbit. The satellite is slowest where it is farthest."
    )
    topic = "Kepler's laws"
    duration = 22000

    perigee = given(400, "Altitude at the nearest point", "km", (100, 10000, 10))
    boost = given(
        1.2,
        "Speed there, over the circular speed",
        "",
        (1, 1.35, 0.01),
        Domain(
            lambda value: (value >= 1) & (value**2 < 2),
            "be at least 1 and below √2, at which the satellite escapes",
        ),
    )

    def nearest(self) -> Array:
        return _EARTH_RADIUS + self.perigee * _KM

    def fastest(self) -> Array:
        return self.boost * _circular_speed(self.nearest())

    def eccentricity(self) -> Array:
        return self.boost**2 - 1

    def semi_major_axis(self) -> Array:
        return self.nearest() / (1 - self.eccentricity())

    def farthest(self) -> float:
        return 2 * self.semi_major_axis() - self.nearest()

    def apparatus(self) -> Apparatus:
        return self.launch("satellite", (self.nearest(), 0), (0, self.fastest()))

    def answers(self) -> dict[str, float]:
        slowest = self.fastest() * self.nearest() / self.farthest()
        return {
            "Farthest altitude (km)": (self.farthest() - _EARTH_RADIUS) / _KM,
            "Period (min)": _period(self.semi_major_axis()) / _MINUTE,
            "Speed at the nearest point (km/s)": self.fastest() / _KM,
            "Speed at the farthest point (km/s)": slowest / _KM,
            "Eccentricity": self.eccentricity(),
        }

    def end_time(self) -> Array:
        return 2.05 * _period(self.semi_major_axis())

    def view(self) -> Json:
        semi_minor_axis = np.sqrt(self.nearest() * self.farthest())
        room = (_NAMED - 1) * semi_minor_axis
        across = -self.farthest() - room, self.nearest() + room
        return showing(across, (-semi_minor_axis, semi_minor_axis))


class EscapeVelocity(_AboutTheEarth):
    id = "escape-velocity"
    title = "Escaping the Earth"
    description = "Gravity fades with distance, so a rocket launched fast enough never comes back."
    topic = "Escape speed"
    duration = 10000
    longest_step = 2.0
    start = _EARTH_RADIUS + 10  # m from the Earth's centre.

    speed = given(8, "Launch speed", "km/s", (1, 25, 0.1))

    def escape_speed(self) -> float:
        """In km/s."""
        return (2 * _MU / self.start) ** 0.5 / _KM

    def energy_share(self) -> Array:
        """The rocket's kinetic energy, over what it needs to escape."""
        return (self.speed / self.escape_speed()) ** 2

    def apparatus(self) -> Apparatus:
        return self.launch("rocket", (0, self.start), (0, self.speed * _KM))

    def answers(self) -> dict[str, float]:
        share, escape = self.energy_share(), self.escape_speed()
        if share >= 1:
            fate = {"Speed left when far away (km/s)": escape * np.sqrt(share - 1)}
        else:
            fate = {"Maximum height (km)": self.start * share / (1 - share) / _KM}
        return {"Escape speed (km/s)": escape, "Escapes? (1 = yes)": share >= 1, **fate}

    def end_time(self) -> Array:
        xp, escapes = namespace(self.speed), self.energy_share() >= 1
        share = where(escapes, 0.5, self.energy_share())
        # Kepler's equation for an ellipse of no width, with the anomaly counted from the top.
        anomaly = 2 * xp.arcsin(xp.sqrt(share))
        rise_time = (
            _period(self.start / (1 - share) / 2) * (anomaly + xp.sin(anomaly)) / (2 * np.pi)
        )
        return where(escapes, 3 * _HOUR, xp.minimum(2.2 * rise_time, 6 * _HOUR))

    def endings(self) -> list[Json]:
        return [parts.on_contact("rocket", "Earth")]

    def view(self) -> Json:
        top = self.start / max(1 - self.energy_share(), 0.1)  # At most ten radii.
        return showing((-_EARTH_RADIUS, _EARTH_RADIUS), (-_EARTH_RADIUS, top))


PROBLEMS: tuple[type[Problem], ...] = (CircularOrbit, EllipticalOrbit, EscapeVelocity)
