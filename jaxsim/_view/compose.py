"""From the films of one or more runs to their `Drawing`."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Literal

import numpy as np

from jaxsim._base.errors import SceneError, suggest
from jaxsim._description import Camera
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import left, norm
from jaxsim._view import aids, flat, framing, labels, lens, space
from jaxsim._view.drawing import (
    INK,
    MUTED,
    Drawing,
    Layer,
    Outline,
    Solid,
    Subject,
    Trail,
    colour,
    mixed,
    run_colours,
)
from jaxsim._view.film import Film
from jaxsim._view.labels import Named

Medium = Literal["player", "figure", "animation"]

_MOST_NAMED = 12  # With more bodies than this, only the file's focus is named.
_MOST_TRAILS = 3
_TRIANGLES = {"player": 120_000, "figure": 120_000, "animation": 50_000}  # Of one run's meshes.
_MOST_DETAILED = 3  # Runs in a picture. More share what so many would have.
_ALONE = 5.0  # Times its own size: the room round a followed body that is joined to nothing.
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
    elif space.has_meshes(film.scene):  # A robot that looks like itself needs no names over it.
        return []
    else:
        shapes, dressed = space.shape_clouds(film.scene), space.dressed_bodies(film.scene)
        colours = {row: MUTED if dressed[row] else own for row, own in colours.items()}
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
            own.add(key := film.first_points(part.body, points[0]).tobytes())
            if key in seen:
                continue
        kept.append(part)
    seen |= own
    return kept


def _up(film: Film) -> int:
    camera = film.scene.document.presentation().camera
    return lens.vertical(film.scene.description, camera, film.scene.appearance.up)


def _subjects(film: Film, camera: Camera) -> list[Subject]:
    bodies, reach = film.scene.description.bodies, space.mechanisms(film).reach
    joined = {end.body for joint in film.scene.description.joints for end in (joint.a, joint.b)}
    half = np.sin(np.radians(camera.fov / 2))
    return [
        Subject(bodies[row].id, row, float(reach[row] / half * (1.1 if row in joined else _ALONE)))
        for row in moving_rows(film.scene)
    ]


def _following(drawing: Drawing, follow: str | None) -> Drawing:
    if follow is None:
        return drawing
    if drawing.is_flat:
        raise SceneError("follow: the camera follows bodies in space, and this scene is planar.")
    known = {subject.name: subject for subject in drawing.subjects}
    if not isinstance(follow, str) or follow not in known:
        raise SceneError(
            f"follow: no body that moves is named {follow!r}. {suggest(follow, known)}"
        )
    return dataclasses.replace(drawing, followed=known[follow])


# A run that broke down is drawn as far as it goes.
@np.errstate(all="ignore")
def compose(
    films: list[Film],
    names: Sequence[str] = (),
    *,
    is_still: bool = False,
    medium: Medium = "player",
    follow: str | None = None,
) -> Drawing:
    """Several films have the same frames, and `names`. One that `is_still` shows velocities.

    Only a player has aids. The camera can `follow` a body of the first film.
    """
    bounds, budget = framing.bounds_of(films, _up(films[0])), _budget(medium, len(films))
    drawing = _following(_compose(films, names, bounds, budget, is_still, True), follow)
    if drawing.is_flat or is_still or medium != "player":
        return drawing
    return dataclasses.replace(drawing, aids=aids.overlaid(films))


@np.errstate(all="ignore")
def compose_apart(films: list[Film], *, medium: Medium, follow: str | None) -> list[Drawing]:
    """One for each, with the same bounds and without names. They have the same frames."""
    bounds, budget = framing.bounds_of(films, _up(films[0])), _budget(medium, len(films))
    drawings = [_following(_compose([f], (), bounds, budget, False, False), follow) for f in films]
    t = np.nanmax([film.t for film in films], axis=0)
    has_aids = medium == "player" and not drawings[0].is_flat
    found = aids.aids_of(films) if has_aids else [None] * len(films)
    shared: dict[str, Any] = {"t": t, "camera": drawings[0].camera}
    shared["playback"] = playback_of(films[0].scene, float(t[-1]))
    return [dataclasses.replace(a, aids=b, **shared) for a, b in zip(drawings, found, strict=True)]


def _budget(medium: Medium, runs: int) -> int:
    """Triangles for the meshes of each."""
    return int(_TRIANGLES[medium] * min(1, _MOST_DETAILED / runs))


def _compose(
    films: list[Film],
    names: Sequence[str],
    bounds: np.ndarray,
    budget: int,
    is_still: bool,
    is_named: bool,
) -> Drawing:
    first, is_overlaid, up = films[0], len(films) > 1, _up(films[0])
    scene, shown = first.scene.description, first.scene.document.presentation()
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
            sculptor = space.Space(film, bounds, dot, colours, up, budget, is_overlaid)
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
    solids = [part for part in parts if isinstance(part, Solid)]
    hills = [solid for solid in solids if solid.is_terrain and solid.body < first.position.shape[1]]
    top = max(
        (first.first_points(own.body, own.vertices)[:, up].max() for own in hills), default=floor
    )
    lines, letters = space.triad(bounds, up, top, camera, dot) if camera and is_named else ([], [])
    drawing = Drawing(
        t,
        np.concatenate([film.position for film in films], axis=1),
        np.concatenate([film.rotation for film in films], axis=1),
        bounds,
        sorted(outlines + lines, key=lambda part: (part.layer, -_bulk(part))),
        letters,
        solids=solids,
        trails=trails,
        legend=legend_of(names),
        playback=playback_of(first.scene, float(t[-1])),
        camera=camera,
        scale=f"The axes x, y and z are each {space.grid_spacing(bounds):g} m long"
        * bool(camera and is_named),
        up=up,
        floor=floor,
        subjects=_subjects(first, camera) if camera else [],
        omissions=first.scene.appearance.omissions if camera else (),
    )
    if not is_named:
        return drawing
    named = _names(first, bounds, dot, colours_of(first.scene))
    named = [each for each in named + notes if each.is_scenery or not is_overlaid]
    return dataclasses.replace(drawing, labels=labels.place(drawing, named, dot))


def _bulk(part: Outline) -> float:
    """Large bodies go behind small ones, and what marks a body stays in front of it."""
    is_area = part.fill and part.layer in (Layer.SCENERY, Layer.BODIES)
    return float(norm(np.ptp(part.points[0], axis=0))) if is_area else 0.0
