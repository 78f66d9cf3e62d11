"""The kinds of `Gauge`, by MJCF's names for them, and what each gives."""

from __future__ import annotations

from typing import NamedTuple


class Gauged(NamedTuple):
    subject: str  # What it is put on: a kind of part, any "frame", or nothing.
    key: str
    width: int
    # Where that is in rad or m as its subject is, 0 is that coordinate, 1 its rate, 2 its force.
    unit: str | int


def _along(subject: str, prefix: str, *keys: str) -> dict[str, Gauged]:
    ends = enumerate(zip(("pos", "vel", "frc"), keys, strict=False))
    return {prefix + end: Gauged(subject, key, 1, unit) for unit, (end, key) in ends}


GAUGED = {
    **_along("joint", "joint", "position", "velocity"),
    **_along("joint", "jointlimit", "distance", "velocity", "force"),
    **_along("tendon", "tendon", "length", "velocity"),
    **_along("tendon", "tendonlimit", "distance", "velocity", "force"),
    **_along("actuator", "actuator", "length", "velocity", "force"),
    "jointactuatorfrc": Gauged("joint", "effort", 1, 2),
    "tendonactuatorfrc": Gauged("tendon", "force", 1, 2),
    "ballquat": Gauged("joint", "rotation", 4, ""),
    "ballangvel": Gauged("joint", "angular_velocity", 3, "rad/s"),
    "framepos": Gauged("frame", "position", 3, "m"),
    "framequat": Gauged("frame", "rotation", 4, ""),
    **{f"frame{axis}axis": Gauged("frame", "axis", 3, "") for axis in "xyz"},
    "framelinvel": Gauged("frame", "velocity", 3, "m/s"),
    "frameangvel": Gauged("frame", "angular_velocity", 3, "rad/s"),
    "framelinacc": Gauged("frame", "acceleration", 3, "m/s²"),
    "frameangacc": Gauged("frame", "angular_acceleration", 3, "rad/s²"),
    "accelerometer": Gauged("site", "acceleration", 3, "m/s²"),
    "gyro": Gauged("site", "angular_velocity", 3, "rad/s"),
    "velocimeter": Gauged("site", "velocity", 3, "m/s"),
    "magnetometer": Gauged("site", "field", 3, "T"),
    "force": Gauged("site", "force", 3, "N"),
    "torque": Gauged("site", "torque", 3, "N m"),
    "touch": Gauged("site", "force", 1, "N"),
    "rangefinder": Gauged("site", "distance", 1, "m"),
    "subtreecom": Gauged("body", "position", 3, "m"),
    "subtreelinvel": Gauged("body", "velocity", 3, "m/s"),
    "subtreeangmom": Gauged("body", "angular_momentum", 3, "kg m²/s"),
    "clock": Gauged("", "time", 1, "s"),
    "e_kinetic": Gauged("", "energy", 1, "J"),
    "e_potential": Gauged("", "energy", 1, "J"),
}
