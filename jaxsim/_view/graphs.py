"""A run's numbers against time, for matplotlib and the browser alike."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.errors import SceneError, suggest
from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import norm
from jaxsim._physics.reports.readings import ENERGIES, Readings
from jaxsim._runtime.results import FORCE_KINDS
from jaxsim._view.drawing import INK, MUTED, colour, mixed

_HEADINGS = {
    "position": ("Position", "m"),
    "velocity": ("Velocity", "m/s"),
    "acceleration": ("Acceleration", "m/s²"),
    "angular_velocity": ("Angular velocity", "rad/s"),
    "force": ("Force", "N"),
    "energy": ("Energy", "J"),
}
_FORCE_COLOURS = {"gravity": MUTED, "normal": colour(0), "friction": colour(3), "applied": INK}
_FORCE_COLOURS |= {"tension": colour(1), "spring": colour(2), "drag": colour(5)}
_FORCE_COLOURS |= {"driving": colour(7), "reaction": colour(4)}
_ENERGY_COLOURS = (colour(0), colour(2), colour(3), colour(4), INK)
_NEGLIGIBLE = 1e-9  # Of the largest value in a graph.
_TURNING = 1e-3  # rad/s: any less is a contact that settles.
_SPIKE = 5  # An impact this many times the usual values runs off the graph.


class Series(NamedTuple):
    name: str
    colour: str
    values: np.ndarray  # (F,)
    is_dashed: bool = False  # It often lies on another, as a weight does on its support.


class Graph(NamedTuple):
    title: str
    unit: str
    series: list[Series]
    limits: tuple[float, float]
    is_clipped: bool = False


def force_colours(kinds: Sequence[str]) -> list[str]:
    """Each force of a kind is darker than the one before."""
    shades = (1 - 0.62 ** kinds[:index].count(kind) for index, kind in enumerate(kinds))
    return [mixed(_FORCE_COLOURS[x], INK, shade) for x, shade in zip(kinds, shades, strict=True)]


def _forces_on(run: RunRecord, seen: Readings, row: int) -> dict[str, np.ndarray]:
    """(F, D) of each kind that ever acts."""
    forces = np.nan_to_num(seen.force[:, row])
    least = _NEGLIGIBLE * usual(norm(forces).max(axis=1))
    kinds = run.topology.force_kinds
    found = {kind: forces[:, kinds.index(kind)] for kind in FORCE_KINDS if kind in kinds}
    return {kind: force for kind, force in found.items() if norm(force).max() > least}


def usual(sizes: np.ndarray) -> float:
    """The greatest of these, but for the spikes of impacts."""
    most, typical = sizes.max(initial=0), np.quantile(sizes, 0.95, method="lower")
    return float(sizes[sizes <= _SPIKE * typical].max() if typical else most)


def _series(run: RunRecord, seen: Readings, row: int, quantity: str) -> list[Series]:
    if quantity == "force":
        forces = _forces_on(run, seen, row)
        return [
            Series(kind, _FORCE_COLOURS[kind], norm(force), kind == "gravity")
            for kind, force in forces.items()
        ]
    if quantity == "energy":
        named = zip(ENERGIES, _ENERGY_COLOURS, strict=True)
        every = [
            Series(key.replace("_", " "), own, getattr(seen, key), key == "conserved")
            for key, own in named
        ]
        least = _NEGLIGIBLE * max(np.nanmax(abs(each.values), initial=0) for each in every)
        kept = ("kinetic", "conserved")
        return [each for each in every if each.name in kept or (abs(each.values) > least).any()]
    parts = getattr(seen, quantity)[:, row].T
    axes = "z" if len(parts) == 1 else "xyz"
    return [Series(a, colour("xyz".index(a)), part) for a, part in zip(axes, parts, strict=False)]


def graph(run: RunRecord, seen: Readings, row: int, quantity: str) -> Graph:
    return graph_of(_series(run, seen, row, quantity), quantity)


def graph_of(series: list[Series], quantity: str) -> Graph:
    values = np.nan_to_num([each.values for each in series] or [np.zeros(1)])
    reach = abs(values).max()
    if quantity in ("force", "acceleration"):
        reach = usual(abs(values).max(axis=0))
    within = np.clip(values, -reach, reach)
    low, high = (0.0 if quantity == "force" else within.min()), within.max()
    # Rounding is not worth magnifying, so a level line keeps some room.
    is_level = high - low <= max(1e-6 * reach, 1e-12)
    margin = (0.1 * reach if reach > 1e-12 else 1.0) if is_level else 0.07 * (high - low)
    limits = float(low - margin), float(high + margin)
    return Graph(*_HEADINGS[quantity], series, limits, bool(abs(values).max() > reach))


def _listed(asked: Any) -> list[Any]:
    return list(asked) if np.iterable(asked) and not isinstance(asked, str) else [asked]


def are_quantities(asked: Any) -> bool:
    return all(str(name) in _HEADINGS for name in _listed(asked))


def quantities_of(run: RunRecord, row: int, asked: Sequence[str] | str | None = None) -> list[str]:
    """By default the motion, the forces and the energy, with the spin of a body that turns."""
    known = [name for name in _HEADINGS if name != "acceleration" or run.topology.is_planar]
    if asked is None:
        turns = (abs(run.samples.angular_velocity[:, row]) > _TURNING).any()
        left_out = ("acceleration",) if turns else ("acceleration", "angular_velocity")
        return [name for name in known if name not in left_out]
    chosen = [str(name) for name in _listed(asked)]
    for name in chosen or [""]:
        if name not in known:
            raise SceneError(f"quantities: this run has no graph {name!r}. {suggest(name, known)}")
    return chosen
