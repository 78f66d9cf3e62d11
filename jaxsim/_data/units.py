"""The units of mechanics as people write them, and the headings that hold them."""

from __future__ import annotations

import math
import re
import unicodedata
from typing import NamedTuple

import numpy as np


class Unit(NamedTuple):
    size: float  # In SI and radians.
    kind: tuple[int, ...]  # Powers of length, mass, time and angle.


_LENGTH, _MASS, _TIME, _ANGLE = (1, 0, 0, 0), (0, 1, 0, 0), (0, 0, 1, 0), (0, 0, 0, 1)
_FORCE, _WORK = (1, 1, -2, 0), (2, 1, -2, 0)
_PREFIXES = {"k": 1e3, "": 1.0, "d": 0.1, "c": 1e-2, "m": 1e-3, "μ": 1e-6, "u": 1e-6, "n": 1e-9}
_METRIC = {"m": _LENGTH, "s": _TIME, "rad": _ANGLE, "N": _FORCE, "J": _WORK, "Nm": _WORK}
_NAMED = {
    "meter meters metre metres": Unit(1.0, _LENGTH),
    "in inch inches": Unit(0.0254, _LENGTH),
    "ft foot feet": Unit(0.3048, _LENGTH),
    "kg": Unit(1.0, _MASS),
    "sec secs second seconds": Unit(1.0, _TIME),
    "msec millisecond milliseconds": Unit(1e-3, _TIME),
    "min minute minutes": Unit(60.0, _TIME),
    "h hour hours": Unit(3600.0, _TIME),
    "radian radians": Unit(1.0, _ANGLE),
    "° deg degree degrees": Unit(math.pi / 180, _ANGLE),
    "rev turn turns": Unit(math.tau, _ANGLE),
    "rpm": Unit(math.tau / 60, (0, 0, -1, 1)),
    "g0": Unit(9.80665, (1, 0, -2, 0)),  # A bare `g` may be grams.
    "- 1": Unit(1.0, (0, 0, 0, 0)),
}
_ATOMS = {
    prefix + symbol: Unit(size, kind)
    for symbol, kind in _METRIC.items()
    for prefix, size in _PREFIXES.items()
} | {name: unit for names, unit in _NAMED.items() for name in names.split()}
# For headings in capitals. `NM` stays unknown: it may be a length or a torque.
_ANY_CASE = {*" ".join(_NAMED).split(), "s", "ms", "m", "cm", "mm", "km", "rad"}
_COUNTS = ("px", "pixel", "pixels", "frame", "frames")
_SCALE = re.compile(r"(\d+(?:\.\d+)?(?:e[-+]?\d{1,2})?) +(.+)")
_FACTOR = re.compile(r"(/?)(g0|1|-|[^\W\d]+|°)(?:\^?(-?[1-4]))?")
_BRACKETS = re.compile(r"[(\[]((?:[^()\[\]]|\([^()]*\))*)[)\]]")


def tidy(text: str) -> str:
    """Without full-width forms, superscripts, typographic signs or spare spaces."""
    plain = unicodedata.normalize("NFKC", text.replace("º", "°")).replace("−", "-")
    return " ".join(plain.split())


def parse_unit(text: str) -> Unit | None:
    """As in `cm`, `m/s²`, `m.s-1`, `N m` or `0.002 m`. None if it is not known."""
    size, kind, text = 1.0, np.zeros(4, int), tidy(text)
    if scaled := _SCALE.fullmatch(text):
        size, text = float(scaled[1]), scaled[2]
    text = re.sub(r"\bms(?=\^?-)", "m s", text)  # `ms-1` is a speed.
    for word in re.sub(r"[.*·⋅]", " ", re.sub(r" ?/ ?", " /", text)).split():
        if not (factor := _FACTOR.fullmatch(word)):
            return None
        name = factor[2].lower() if factor[2].lower() in _ANY_CASE else factor[2]
        if name not in _ATOMS:
            return None
        power = int(factor[3] or 1) * (-1 if factor[1] else 1)
        size, kind = size * _ATOMS[name].size ** power, kind + power * np.array(_ATOMS[name].kind)
    return Unit(size, tuple(kind.tolist())) if 0 < size < math.inf else None


def split_heading(heading: str) -> tuple[str, str]:
    """The name and unit of `x (cm)`, `x [cm]`, `x / cm` or `x in cm`. The unit may be empty."""
    for inner in reversed(list(_BRACKETS.finditer(heading))):
        before, after = heading[: inner.start()], heading[inner.end() :]
        # Editors number copies, as in `Cube (1)`, and an id may end in brackets: `arm (m).mass`.
        if inner[1].isdigit() or re.match(r"\.[^\W\d]", after):
            continue
        if not after or parse_unit(inner[1]):
            return (before.rstrip() + after).strip(), inner[1].strip()
    for mark in ("/", " in ", " en "):
        name, _, unit = heading.partition(mark)
        if name and unit and parse_unit(unit):
            return name.strip(), unit.strip()
    return heading, ""


def hinted_unit(name: str, wanted: Unit | None) -> str | None:
    """The end of a name such as `x_cm` or `omega_deg_s`, if as a unit it would matter."""
    words = [word for word in re.findall(r"[^\W_°]+|°", name)[1:] if word != "per"]
    for ending in (" ".join(words[-1:]), "/".join(words[-2:])):
        unit = parse_unit(ending)
        fits = unit and unit.size != 1 and (wanted is None or unit.kind == wanted.kind)
        if fits or ending.lower() in _COUNTS:
            return ending
    return None
