"""The stops, dampers and dry friction that joints and tendons state alike."""

from __future__ import annotations

from typing import Any

from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math.spatial import Array


def stiffness_of(spec: Spec, part: Part) -> Array | None:
    return part.nonzero("stiffness") if spec.has("spring") else None


def passive_fields(spec: Spec, part: Part, unit: float = 1.0) -> dict[str, Any]:
    """Of a `Joint` or a `Tendon`. `unit` is that of its range, and its margin is always in SI."""
    fields = {
        "damping": part.nonzero("damping") if spec.has("damper") else None,
        "friction": part.nonzero("frictionloss") if spec.has("frictionloss") else None,
    }
    kind = part.values.get("type")
    bounds = None if kind == "free" else spec.bounds(part, "range", "limited")
    if bounds is None or not spec.has("limit"):
        return fields | {"lower": None, "upper": None}
    lower, upper = bounds[0] * unit + part["margin"], bounds[1] * unit - part["margin"]
    is_left = (0.0 if kind == "ball" else lower) <= upper
    spec.require(is_left, part, "its margin leaves nothing of its range. Make it smaller.")
    softness = part.softness("limit") if part.is_soft("limit") else None
    return fields | {
        "lower": None if kind == "ball" else lower,
        "upper": upper,
        "softness": softness,
    }
