"""Actuators such as <position> are short for a <general> one. This goes from each to the other."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxsim._formats.mjcf import schema
from jaxsim._formats.mjcf.parts import Part, Values, is_on

GENERAL = schema.ACTUATORS["general"]
# The attributes that say how the force comes about. The others are inherited from any actuator.
LAW = {"dyntype", "gaintype", "biastype", "dynprm", "gainprm", "biasprm"}
LAW |= {"kp", "kv", "dampratio", "timeconst", "area", "diameter", "bias", "inheritrange"}


def _padded(*numbers: Any) -> tuple[Any, ...]:
    return (*numbers, *[np.float64(0)] * (10 - len(numbers)))


def general_law(part: Part) -> Values:
    """As <general> states it. A positive last bias stands for a damping ratio."""
    law: dict[str, Any]
    match part.tag:
        case "general":
            return {key: part[key] for key in LAW if key in GENERAL}
        case "position" | "intvelocity":
            rate = part["dampratio"] if "dampratio" in part else -part["kv"]
            law = {"gainprm": _padded(part["kp"]), "biasprm": _padded(0.0, -part["kp"], rate)}
            law["inheritrange"] = part["inheritrange"]
            if part.tag == "intvelocity":
                law["dyntype"] = "integrator"
            elif is_on(part["timeconst"]):
                law |= {"dyntype": "filterexact", "dynprm": _padded(part["timeconst"])}
        case "velocity":
            law = {"gainprm": _padded(part["kv"]), "biasprm": _padded(0.0, 0.0, -part["kv"])}
        case "damper":
            law = {"gaintype": "affine", "gainprm": _padded(0.0, 0.0, -part["kv"])}
        case "cylinder":
            area = np.pi / 4 * part["diameter"] ** 2 if "diameter" in part else part["area"]
            law = {"gainprm": _padded(area), "biasprm": _padded(*part["bias"])}
            law |= {"dyntype": "filter", "dynprm": _padded(part["timeconst"])}
        case _:
            law = {}
    blank = {key: GENERAL[key].default for key in LAW if key in GENERAL}
    return blank | law | {"biastype": "affine" if "biasprm" in law else "none"}


def shortcut_law(tag: str, general: Values) -> Values:
    """What a shortcut makes of a default's `general_law`."""
    gain, bias, lag = general["gainprm"], general["biasprm"], general["dynprm"][0]
    match tag:
        case "position" | "intvelocity":
            law = {"kp": gain[0]} | (
                {"dampratio": bias[2]} if bias[2] > 0 else {"kv": -bias[2] + 0}
            )
            law["inheritrange"] = general["inheritrange"]
            is_filtered = tag == "position" and general["dyntype"] == "filterexact"
            return law | ({"timeconst": lag} if is_filtered else {})
        case "velocity":
            return {"kv": gain[0]}
        case "damper":
            return {"kv": -gain[2] + 0}
        case "cylinder":
            return {"area": gain[0], "bias": bias[:3], "timeconst": lag}
    return general if tag == "general" else {}
