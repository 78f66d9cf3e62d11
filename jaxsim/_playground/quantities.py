"""The words and the unit of each number that a file can hold, by the file's own key.

A unit may hold those that differ from scene to scene, or from joint to joint: see `naming.py`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Literal, NamedTuple


class Quantity(NamedTuple):
    words: str
    unit: str = ""
    sign: Literal["any", "positive", "not negative"] = "any"
    usual: float = 0.0  # A size that its slider reaches, however small it is in the file.
    parts: Sequence[str] = "xyz"  # Each follows its words, or if it starts in capitals is them.
    is_speed: bool = False


def _size(words: str, parts: Sequence[str] = "xyz") -> Quantity:
    return Quantity(words, "{length}", "positive", parts=parts)


def _place(words: str) -> Quantity:
    return Quantity(words, "{length}")


def _amount(words: str, unit: str = "", parts: Sequence[str] = "xyz") -> Quantity:
    return Quantity(words, unit, "not negative", parts=parts)


def _speed(words: str, unit: str, usual: float = 10.0) -> Quantity:
    return Quantity(words, unit, usual=usual, is_speed=True)


_TENSOR = ("xx", "yy", "zz", "xy", "xz", "yz")
_INERTIA = Quantity("Moment of inertia", "kg·{length}²", "positive", parts=_TENSOR)
_STEP = Quantity("Time step", "s", "positive")
_ENDS = ("from", "to")
_IMPEDANCE = ("at first", "at most", "width", "midpoint", "power")
_REFERENCE = ("time constant", "damping ratio")

COMMON = {
    "mass": Quantity("Mass", "kg", "positive"),
    "density": Quantity("Density", "kg/{length}³", "positive"),
    "inertia": _INERTIA,
    "position": _place("Position"),
    "velocity": _speed("Velocity", "{length}/s"),
    "gravity": Quantity("Gravity", "{length}/s²", usual=30),
    "friction": Quantity("Friction", "", "not negative", 1),
    "restitution": Quantity("Restitution", "", "not negative", 1),
    "radius": _size("Radius"),
    "dt": _STEP,
    "stiffness": _amount("Stiffness", "{stiffness}"),
    "damping": _amount("Damping", "{damping}"),
    "armature": _amount("Inertia of the motor", "{rotor}"),
}

PLANAR = COMMON | {
    "angle": Quantity("Angle", "rad", usual=3.14),
    "angular_velocity": _speed("Angular velocity", "rad/s"),
    "friction": COMMON["friction"]._replace(parts=("Static friction", "Kinetic friction")),
    "circle": _size("Radius"),
    "rectangle": _size("Size", ("Width", "Height")),
    "polygon": _place("Corner"),
    "normal": Quantity("Normal of the surface"),
    "offset": _place("Offset of the surface"),
    "force": Quantity("Force", "N", usual=10),
    "point": _place("Point of action"),
    "from": _amount("Starts at", "s"),
    "until": _amount("Ends at", "s"),
    "torque": Quantity("Torque", "N·m"),
    "fixed": _place("Fixed point"),
    "local": _place("Point on the body"),
    "rest_length": _amount("Rest length", "m"),
    "length": _size("Length"),
    "linear_drag.coefficient": _amount("Coefficient", "kg/s"),
    "quadratic_drag.coefficient": _amount("Coefficient", "kg/m"),
    "amplitude": Quantity("Amplitude", "N"),
    "angular_frequency": _amount("Angular frequency", "rad/s"),
    "phase": Quantity("Phase", "rad", usual=3.14),
    "constant": _amount("Constant", "N·m²/kg²"),
    "at": _place("Position"),
    "origin": _place("Point on the slot"),
    "direction": Quantity("Direction"),
    "peg": _place("Position of the peg"),
    "center": _place("Centre of the pulley"),
}

WORLD = COMMON | {
    **{axis: _place(f"Position {axis}") for axis in "xyz"},
    **{f"r{axis}": Quantity(f"Turn about {axis}", "°", usual=180) for axis in "xyz"},
    "ground.y": _place("Height of the ground"),
    "ground.restitution": COMMON["restitution"]._replace(words="Restitution of the ground"),
    "ground.friction": COMMON["friction"]._replace(words="Friction of the ground"),
    "size": _size("Size"),
    "angularVelocity": _speed("Angular velocity", "°/s", 720),
}

RIG = COMMON | {
    "stepSeconds": _STEP,
    "scale": Quantity("Scale", "", "positive"),
    "angularVelocityDegrees": WORLD["angularVelocity"],
    "centerOfMass": _place("Centre of mass"),
    "drag": _amount("Share of speed lost in 1 s"),
    "angularDrag": _amount("Share of spin lost in 1 s"),
    "gravityScale": Quantity("Factor on gravity"),
    "massScale": Quantity("Factor on mass and inertia", "", "positive"),
    "height": _size("Height"),
    "halfExtents": _size("Half size"),
    "offset": _place("Offset of the shape"),
    "restitutionThreshold": _amount("Least speed for a bounce", "{length}/s"),
    "rateHz": Quantity("Sample rate", "Hz", "positive"),
    "rangeMin": _amount("Least range", "{length}"),
    "rangeMax": _size("Greatest range"),
    "fovDegrees": _amount("Field of view", "°"),
    "anchorA": _place("Anchor on the first body"),
    "anchorB": _place("Anchor on the second body"),
    "axis": Quantity("Axis"),
    "min": Quantity("Lower limit", "{coordinate}"),
    "max": Quantity("Upper limit", "{coordinate}"),
    "swingDegrees": _amount("Greatest swing", "°"),
    "breakForce": _amount("Impulse that breaks it", "kg·{length}/s"),
    "mimicMultiplier": Quantity("Factor on its leader"),
    "mimicOffset": Quantity("Offset from its leader", "{coordinate}"),
    "joint.position": Quantity("Starting position", "{coordinate}"),
    "joint.velocity": _speed("Starting speed", "{coordinate}/s"),
    "joint.friction": _amount("Dry friction", "{effort}"),
    "actuator.stiffness": _amount("Stiffness of the drive", "{stiffness}"),
    "actuator.damping": _amount("Damping of the drive", "{damping}"),
    "effort": Quantity("Greatest effort", "{effort}", "positive"),
    "maxSpeed": Quantity("Greatest speed", "{coordinate}/s", "positive"),
}

MJCF = COMMON | {
    "timestep": _STEP,
    "option.density": _amount("Density of the air", "kg/m³"),
    "viscosity": _amount("Viscosity of the air", "Pa·s"),
    "wind": _speed("Wind", "m/s"),
    "impratio": Quantity("Hardness of friction", "", "positive"),
    "settotalmass": Quantity("Total mass", "kg", "positive"),
    "pos": _place("Position"),
    "inertial.pos": _place("Centre of mass"),
    "diaginertia": _INERTIA,
    "fullinertia": _INERTIA,
    "gravcomp": Quantity("Share of weight borne for it"),
    "geom.mass": Quantity("Mass of the shape", "kg", "positive"),
    "size": _size("Half size"),
    "hfield.size": _size("Size", ("Half width", "Half length", "Height")),
    "friction": _amount(
        "Friction", "", ("Friction", "Twisting friction (m)", "Rolling friction (m)")
    ),
    "margin": _amount("Margin of contact", "m"),
    "joint.margin": _amount("Margin of the limits", "{coordinate}"),
    "solref": Quantity("Contact", parts=_REFERENCE),
    "solimp": Quantity("Impedance", "", "positive", parts=_IMPEDANCE),
    "equality.solref": Quantity("Constraint", parts=_REFERENCE),
    "solreflimit": Quantity("Limit", parts=_REFERENCE),
    "solimplimit": Quantity("Impedance of the limit", "", "positive", parts=_IMPEDANCE),
    "frictionloss": _amount("Dry friction", "{effort}"),
    "springdamper": Quantity("Spring", "", "positive", parts=_REFERENCE),
    "springref": Quantity("Rest position of the spring", "{stated}"),
    "range": Quantity("Limit", "{stated}", parts=("Lower limit", "Upper limit")),
    "actuatorfrcrange": Quantity("Effort of all motors", "{effort}", parts=_ENDS),
    "qpos": Quantity("Starting position", "{coordinate}"),
    "qvel": _speed("Starting speed", "{coordinate}/s"),
    "free.qpos": _place("Starting position"),
    "free.qvel": _speed("Starting", "")._replace(
        parts=[f"velocity {x} (m/s)" for x in "xyz"] + [f"spin {x} (rad/s)" for x in "xyz"]
    ),
    "gear": Quantity("Gear", parts=[*"xyz", *(f"about {x}" for x in "xyz")]),
    "kp": _amount("Stiffness of the servo", "{stiffness}"),
    "kv": _amount("Damping of the servo", "{damping}"),
    "dampratio": _amount("Damping ratio"),
    "actuator.damping": _amount("Damping of the motor", "{damping}"),
    "actuator.armature": _amount("Inertia of the rotor", "{rotor}"),
    "timeconst": _amount("Time constant", "s"),
    "dynprm": _amount("Time constant", "s", ("Time constant",)),
    "gainprm": Quantity("Gain", parts=("Gain", "by length", "by speed")),
    "biasprm": Quantity("Bias", parts=("Bias", "by length", "by speed")),
    "bias": Quantity("Bias", parts=("Bias", "by length", "by speed")),
    "area": Quantity("Area", "m²", "positive"),
    "diameter": _size("Diameter"),
    "forcerange": Quantity("Force", "{output}", parts=_ENDS),
    "ctrlrange": Quantity("Command", "{command}", parts=_ENDS),
    "actrange": Quantity("Activation", parts=_ENDS),
    "inheritrange": _amount("Share of the joint's range"),
    "polycoef": Quantity("Coefficient of power", parts="01234"),
    "anchor": _place("Anchor"),
}
