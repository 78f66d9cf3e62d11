"""The catalogue of textbook problems, each of which writes a planar scene from a few parameters."""

from __future__ import annotations

from typing import Any

from jaxsim._base.errors import SceneError, suggest
from jaxsim._scenarios import energy, forces, kinematics, orbits, oscillations, rotation
from jaxsim._scenarios.recognition import is_source_of, values_behind
from jaxsim._scenarios.scenario import Scenario

__all__ = ["Scenario", "catalogue", "find", "sources_of", "values_behind"]

_SCENARIOS = {
    problem.id: Scenario(problem)
    for topic in (kinematics, forces, energy, rotation, orbits, oscillations)
    for problem in topic.PROBLEMS
}

# The rest of Soliton's catalogue.
_CHARGES_AND_MAGNETS = (
    "coulomb-force",
    "field-of-two-charges",
    "charged-pendulum",
    "charge-between-plates",
    "balanced-drop",
    "dipole-in-field",
    "gauss-law",
    "charged-wire",
    "charged-sheet",
    "charged-shell",
    "closest-approach",
    "accelerating-voltage",
    "charge-in-magnetic-field",
    "velocity-selector",
    "cyclotron",
    "bar-magnet-field",
    "compass-needle",
    "neutral-point",
    "magnetic-materials",
)


def catalogue() -> list[dict[str, Any]]:
    """List the textbook problems that `scenario` can make.

    Each is a dict with the `id`, `title`, `description`, `syllabus`, default `dt`, a `duration`
    long enough to watch it at its defaults, and `params`. Each parameter has a `name`, `label`,
    `unit` and `default`, and a `min`, `max` and `step` for a slider.
    """
    return [scenario.entry() for scenario in _SCENARIOS.values()]


def sources_of(content: dict[str, Any]) -> list[Scenario]:
    """The scenarios that a planar document's answers may have come from."""
    found = [scenario for scenario in _SCENARIOS.values() if is_source_of(scenario, content)]
    return [own for own in found if own.problem.title == content.get("title")] or found


def find(id: str) -> Scenario:
    if isinstance(id, str) and id in _SCENARIOS:
        return _SCENARIOS[id]
    if id in _CHARGES_AND_MAGNETS:
        remedy = "Charges and magnets are not simulated."
    else:
        remedy = suggest(id, _SCENARIOS)
    raise SceneError(f"unknown scenario `{id}`. {remedy} `catalogue()` lists every scenario.")
