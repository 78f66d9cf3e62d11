"""The numbers, graphs and free-body diagram of the body that is watched."""

from __future__ import annotations

from typing import Any

import numpy as np

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._math.spatial import norm
from jaxsim._view import graphs
from jaxsim._view.compose import moving_rows
from jaxsim._view.film import Film, readings_at
from jaxsim._view.free_body import free_body
from jaxsim._view.labels import shortened

_GRAPHS = ("position", "velocity", "energy")
_DUMMY = 1e-3  # Of the heaviest body's mass.


def first_watched(scene: LoadedScene) -> str | None:
    """The file's focus, or else the first body that is more than a robot's dummy link."""
    bodies, masses = scene.description.bodies, scene.built.model.links.mass
    rows, focus = moving_rows(scene), scene.document.presentation().focus
    least = _DUMMY * max((masses[row] for row in rows if bodies[row].kind == "dynamic"), default=0)

    def rank(row: int) -> tuple[bool, ...]:
        return bodies[row].id != focus, bodies[row].kind != "dynamic", masses[row] < least

    return bodies[min(rows, key=rank)].id if rows else None


def _readings(vectors: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """The sizes of vectors of one unit. Up to `noise` is what a solver leaves of zero."""
    sizes = {name: norm(each) for name, each in vectors.items()}
    usual = max((graphs.usual(np.nan_to_num(each)) for each in sizes.values()), default=0.0)
    noise = max(1e-6 * usual, 1e-12)
    return [{"name": name, "values": each, "noise": noise} for name, each in sizes.items()]


def about_body(run: RunRecord, body: str | None, film: Film) -> dict[str, Any]:
    if body is None:
        return {"graphs": [], "readings": [], "diagram": None, "diagram_title": ""}
    row, seen = run.body_row(body), readings_at(run, film.t)
    sizes = {"Speed (m/s)": seen.velocity[:, row]}
    if run.topology.is_planar:
        sizes["Acceleration (m/s²)"] = seen.acceleration[:, row]
    if "angular_velocity" in graphs.quantities_of(run, row):
        sizes["Angular speed (rad/s)"] = seen.angular_velocity[:, row]
    diagram = free_body(run, row, film.t, film)
    forces = {f"{own.name[0].upper()}{own.name[1:]} (N)": own.force for own in diagram.forces}
    groups = [{name: vectors} for name, vectors in sizes.items()]
    groups.append(forces)
    colours = graphs.force_colours([own.kind for own in diagram.forces])
    series = [
        graphs.Series(own.name, colour, norm(own.force), own.kind == "gravity")
        for own, colour in zip(diagram.forces, colours, strict=True)
    ]
    position, velocity, energy = (graphs.graph(run, seen, row, quantity) for quantity in _GRAPHS)
    plane = "" if run.topology.is_planar else f", in {' and '.join(diagram.axes)}"
    return {
        "graphs": [position, velocity, graphs.graph_of(series, "force"), energy],
        "readings": [reading for group in groups for reading in _readings(group)],
        "diagram": diagram.drawing,
        "diagram_title": f"Forces on {shortened(body, 18)}{plane}",
    }
