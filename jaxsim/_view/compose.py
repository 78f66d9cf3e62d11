"""From the films of one or more runs to their `Drawing`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence

import numpy as np

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import left, norm
from jaxsim._view import flat, framing, labels, lens, space
from jaxsim._view.drawing import (
    INK,
    MUTED,
    Drawing,
    Layer,
    Outline,
    Solid,
    Trail,
    colour,
    mixed,
    run_colours,
)
from jaxsim._view.film import Film
from jaxsim._view.labels import Named

_MOST_NAMED = 12  # With more bodies than this, only the file's focus is named.
_MOST_TRAILS = 3
_WATCHED = (0.5, 60.0)  # s: a run outside these lengths plays slower or faster, by default.


def moving_rows(scene: LoadedScene) -> list[int]:
    bodies = scene.description.bodies
    return [row for row, body in enumerate(bodies) if body.kind != "static" and body.id]


def focus_of(scene: LoadedScene) -> str | None:
    """The file's, or else the first body that forces can move, or else the first."""
    bodies = scene.description.bodies[1:]
    ranked = sorted(bodies, key=lambda body: ("dynamic", "kinematic", "static").index(body.kind))
    return scene.document.presentation().focus or next((body.id for body in ranked), None)


def colours_of(scene: LoadedScene) -> dict[int, str]:
    return {row: colour(index) for index, row in enumerate(moving_rows(scene))}


def legend_of(names: Sequence[str]) -> list[tuple[str, str]]:
    """The name and the colour of each overlaid run."""
    shown = (labels.shortened(name, 48) for name in names)
    return list(zip(shown, run_colours(len(names)), strict=True))


def playback_of(scene: LoadedScene, seconds: float) -> float:
    stated = scene.document.presentation().playback
    if stated is not None:
        return stated
    if not seconds or _WATCHED[0] <= seconds <= _WATCHED[1]:
        return 1.0
    return float(f"{seconds / (2 if seconds < 1 else 15):.1g}")


def _trails(film: Film, colours: dict[int, str], is_overlaid: bool) -> list[Trail]:
    """The file's, or else those of the bodies in a small scene, or else of the one to watch."""
    shown, ids = film.scene.document.presentation(), film.scene.built.model.names.bodies
    traced = shown.trails
    if traced is None:
        few = len(colours) <= _MOST_TRAILS and not is_overlaid
        travel = np.nansum(norm(np.diff(film.position, axis=0)), axis=0)
        traced = list(ids) if few else [shown.focus or ids[travel.argmax() * is_overlaid]]
    return [
        Trail(row, own, shown.trail_seconds) for row, own in colours.items() if ids[row] in traced
    ]


def _ground_names(film: Film, bounds: np.ndarray, dot: float) -> Iterator[Named]:
    """Just inside each half-plane, near where its edge leaves the picture."""
    scene = film.scene.description
    for figure in (figure for figure in scene.figures if figure.kind == "halfplane"):
        name = scene.bodies[figure.body].id
        normal = film.rotation[0, figure.body] @ figure.normals[0]
        half = labels.half_size(name, dot)
        inside = film.point(figure.body, figure.corners[0])[0] - (abs(normal) @ half + dot) * normal
        nearest = inside + (bounds.mean(axis=0) - inside) @ left(normal) * left(normal)
        line = nearest + dot * np.arange(100, -100, -1)[:, None] * left(normal)
        margin = half + np.array([2 * dot, -dot])
        fits = ((line - margin > bounds[0]) & (line + margin < bounds[1])).all(axis=1)
        if fits.any():
            yield Named(name, MUTED, line[fits][None, :1], is_scenery=True)


def _names(film: Film, bounds: np.ndarray, dot: float, colours: dict[int, str]) -> list[Named]:
    scene, shown = film.scene.description, film.scene.document.presentation()
    names: list[Named] = []
    if scene.dimensions == 2:
        clouds = flat.body_points(scene, shown)
        names += _ground_names(film, bounds, dot)
        for row in sorted(clouds.keys() - colours.keys()):
            points = np.clip(film.points(row, clouds[row])[:1], *bounds)
            if np.ptp(points, axis=1).any() or (points != bounds[:, None]).all():
                names.append(Named(scene.bodies[row].id, MUTED, points, is_scenery=True))
    else:
        shapes = space.shape_clouds(film.scene)
        solid = {shape.body for shape, _ in shapes}
        clouds = {row: np.zeros((1, 3)) if row in solid else space.marker(dot) for row in colours}
        for shape, points in shapes:
            if shape.body in colours:
                clouds[shape.body] = np.concatenate([clouds[shape.body], points])
        props = shapes[len(shapes) - len(shown.props) :]
        names += [
            Named(id, INK, own[None]) for id, (_, own) in zip(shown.props, props, strict=True)
        ]
    moving = [
        Named(
            id, mixed(own, INK, 0.45), film.points(row, clouds[row][:: len(clouds[row]) // 64 + 1])
        )
        for row, own in colours.items()
        if (id := scene.bodies[row].id) == shown.focus or len(colours) <= _MOST_NAMED
    ]
    return moving + (names if len(names) <= _MOST_NAMED else [])


def _unseen(
    parts: Sequence[Outline | Solid], film: Film, seen: set[bytes]
) -> list[Outline | Solid]:
    """Without the still parts that an earlier run has drawn in the same place."""
    moving, kept, own = moving_rows(film.scene), [], set()
    for part in parts:
        points = part.vertices[None] if isinstance(part, Solid) else part.points
        if part.body not in moving and len(points) == 1:
            own.add(key := film.points(part.body, points[0])[0].tobytes())
            if key in seen:
                continue
        kept.append(part)
    seen |= own
    return kept


def compose(films: list[Film], names: Sequence[str] = (), *, is_still: bool = False) -> Drawing:
    """Several films have the same frames, and `names`. One that `is_still` shows velocities."""
    with np.errstate(all="ignore"):  # A run that broke down is drawn as far as it goes.
        return _compose(films, names, is_still)


def _compose(films: list[Film], names: Sequence[str], is_still: bool) -> Drawing:
    first, is_overlaid = films[0], len(films) > 1
    scene, shown = first.scene.description, first.scene.document.presentation()
    up = lens.vertical(scene, shown.camera)
    bounds = framing.bounds_of(films, up)
    camera = None if scene.dimensions == 2 else lens.camera_for(bounds, up, shown.camera)
    dot = framing.dot_of(lens.window(camera, bounds))
    notes: list[Named] = []
    parts: list[Outline | Solid] = []
    trails: list[Trail] = []
    floors, offset = [], 0
    seen: set[bytes] = set()
    for index, (film, tint) in enumerate(zip(films, run_colours(len(films)), strict=True)):
        colours = colours_of(film.scene)
        colours = dict.fromkeys(colours, tint) if is_overlaid else colours
        own: list[Outline | Solid]
        if scene.dimensions == 2:
            painter = flat.Flat(film, bounds, dot, colours)
            own = [*painter.outlines(), *(painter.launches() if is_still else ())]
            notes = painter.notes
        else:
            sculptor = space.Space(film, bounds, dot, colours, up)
            own = list(sculptor.parts())
            floors.append(sculptor.floor)
        for part in _unseen(own, film, seen):
            if index and isinstance(part, Outline) and part.layer == Layer.SCENERY:
                part = part._replace(stroke=tint, opacity=0.3)
            parts.append(part._replace(body=part.body + offset))
        trails += [t._replace(body=t.body + offset) for t in _trails(film, colours, is_overlaid)]
        offset += film.position.shape[1]

    t = np.nanmax([film.t for film in films], axis=0)
    outlines = [part for part in parts if isinstance(part, Outline)]
    floor = floors[0] if floors else None
    lines, letters = space.triad(bounds, up, floor, camera, dot) if camera else ([], [])
    drawing = Drawing(
        t,
        np.concatenate([film.position for film in films], axis=1),
        np.concatenate([film.rotation for film in films], axis=1),
        bounds,
        sorted(outlines + lines, key=lambda part: (part.layer, -_bulk(part))),
        letters,
        solids=[part for part in parts if isinstance(part, Solid)],
        trails=trails,
        legend=legend_of(names),
        playback=playback_of(first.scene, float(t[-1])),
        camera=camera,
        scale=f"The axes x, y and z are each {space.grid_spacing(bounds):g} m long" * bool(camera),
        up=up,
        floor=floor,
    )
    named = _names(first, bounds, dot, colours_of(first.scene))
    named = [each for each in named + notes if each.is_scenery or not is_overlaid]
    return dataclasses.replace(drawing, labels=labels.place(drawing, named, dot))


def _bulk(part: Outline) -> float:
    """Large bodies go behind small ones, and what marks a body stays in front of it."""
    is_area = part.fill and part.layer in (Layer.SCENERY, Layer.BODIES)
    return float(norm(np.ptp(part.points[0], axis=0))) if is_area else 0.0
