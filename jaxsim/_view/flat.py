"""The outlines of a scene in the plane."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from jaxsim._description import (
    Anchor,
    Attraction,
    Couple,
    Description,
    Figure,
    PlanarJoint,
    Presentation,
    Push,
    Shake,
    Spring,
)
from jaxsim._math.spatial import left, norm, unit
from jaxsim._view import curves
from jaxsim._view.drawing import (
    INK,
    PAPER,
    ROPE,
    STEEL,
    STONE,
    STONE_EDGE,
    Layer,
    Outline,
    mixed,
)
from jaxsim._view.film import Film
from jaxsim._view.labels import Named, quantity

_FAR = 2000  # Dots: beyond the edge of any picture.
_LEAST_RADIUS = 1.0  # Dots: a smaller body is drawn this large.
_ARROW = 13  # Dots.


def figure_points(figure: Figure, shown: Presentation, sides: int = 64) -> np.ndarray:
    """Round a disc or a polygon, in its body's frame."""
    if figure.kind == "disc":
        return figure.corners[0] + curves.circle(figure.radius, sides)
    return np.asarray(shown.outlines.get(figure.body, figure.corners))


def body_points(scene: Description, shown: Presentation) -> dict[int, np.ndarray]:
    """For each body but the half-planes."""
    finite = (figure for figure in scene.figures if figure.kind != "halfplane")
    return {figure.body: figure_points(figure, shown) for figure in finite}


def fixtures(scene: Description) -> list[tuple[int, np.ndarray]]:
    """Points that a picture must hold besides the bodies, each with the body that it is on."""
    ends = [
        end
        for link in scene.planar_joints
        if link.kind in ("pin", "rod")
        for end in (link.a, link.b)
    ]
    ends += [end for load in scene.loads if isinstance(load, Spring) for end in (load.a, load.b)]
    ends += [Anchor(0, at) for at in _sources(scene)]
    nodes = (node for rope in scene.ropes for node in rope.nodes)
    rims = [(n.centre.body, n.centre.point + curves.circle(n.radius or 0.0, 8)) for n in nodes]
    return rims + [(end.body, end.point[None]) for end in ends]


def _sources(scene: Description) -> list[np.ndarray]:
    return [at for load in scene.loads if isinstance(load, Attraction) for at, _ in load.fixed]


class Flat:
    """Marks are sized in dots, each a hundredth of the picture's height."""

    def __init__(self, film: Film, bounds: np.ndarray, dot: float, colours: dict[int, str]) -> None:
        self.film, self.middle, self.dot, self.colours = film, bounds.mean(axis=0), dot, colours
        self.scene = film.scene.description
        self.shown = film.scene.document.presentation()
        self.clouds = body_points(self.scene, self.shown)
        self.notes: list[Named] = []  # Of the arrows that have been drawn.

    def outlines(self) -> Iterator[Outline]:
        for figure in {figure.body: figure for figure in self.scene.figures}.values():
            yield from (
                self._half_plane(figure) if figure.kind == "halfplane" else self._body(figure)
            )
        for link in self.scene.planar_joints:
            yield from self._link(link)
        yield from self._ropes()
        for load in self.scene.loads:
            if isinstance(load, Spring):
                yield from self._spring(load)
            elif isinstance(load, Push | Shake):
                yield self._pull(load)
            elif isinstance(load, Couple) and load.torque[0]:
                yield from self._couple(load)
        for at in _sources(self.scene):
            if not any(norm(body.pose.position - at) < self.dot for body in self.scene.bodies[1:]):
                yield self._disc(Layer.GUIDES, Anchor(0, at), self.dot, STEEL, STONE_EDGE)

    def _disc(self, layer: Layer, at: Anchor, radius: float, stroke: str, fill: str) -> Outline:
        points = at.point + curves.circle(radius, 48)
        return Outline(layer, at.body, points[None], stroke, 1.2, fill)

    def _pivot(self, at: Anchor) -> Outline:
        return self._disc(Layer.MARKS, at, 0.65 * self.dot, INK, PAPER)

    def _line(self, point: np.ndarray, along: np.ndarray) -> np.ndarray:
        """Its ends, far to either side of the picture."""
        nearest = point + (self.middle - point) @ along * along
        return nearest + _FAR * self.dot * np.array([-along, along])

    def _half_plane(self, figure: Figure) -> Iterator[Outline]:
        normal = self.film.rotation[0, figure.body] @ figure.normals[0]
        edge = self._line(self.film.point(figure.body, figure.corners[0])[0], left(normal))
        corners = np.concatenate([edge, edge[::-1] - _FAR * self.dot * normal])
        yield Outline(Layer.SCENERY, 0, corners[None], STONE_EDGE, 1.2, STONE)

    def _body(self, figure: Figure) -> Iterator[Outline]:
        row, is_huge = figure.body, figure.radius > 20 * self.dot
        points = figure_points(figure, self.shown, 720 if is_huge else 64)
        if is_tiny := norm(points).max() < _LEAST_RADIUS * self.dot:
            points = curves.circle(_LEAST_RADIUS * self.dot, 24)
        if row not in self.colours:
            yield Outline(Layer.SCENERY, row, points[None], STONE_EDGE, 1.2, STONE)
            return
        own = self.colours[row]
        edge = mixed(own, INK, 0.35)
        # One that may hold others, such as a lift, must not hide them.
        opacity = 0.55 if np.ptp(points, axis=0).min() > 25 * self.dot else 1.0
        yield Outline(Layer.BODIES, row, points[None], edge, 1.4, mixed(own, PAPER, 0.3), opacity)
        if figure.kind == "disc" and not (self.scene.bodies[row].locks_rotation or is_tiny):
            yield Outline(Layer.BODIES, row, np.array([[[0, 0], points[0]]]), edge)

    def _link(self, link: PlanarJoint) -> Iterator[Outline]:
        if link.kind == "pin":
            yield self._pivot(link.a)
        elif link.kind == "rod":
            ends = np.stack([self.film.point(*end) for end in (link.a, link.b)], axis=1)
            yield Outline(Layer.CORDS, 0, ends, STEEL, 3.0)
            yield from map(self._pivot, (link.a, link.b))
        elif link.kind == "rail":
            line = self._line(link.b.point, curves.heading(link.value))
            yield Outline(Layer.GUIDES, 0, line[None], mixed(STONE_EDGE, PAPER, 0.4), 1.0)

    def _ropes(self) -> Iterator[Outline]:
        first = 0
        for rope in self.scene.ropes:
            path = curves.rope_path(rope, self.film, self.film.rope_slack[:, first:])
            first += rope.segments
            # A rope passes in front of a body whose wheel is not its rim.
            rims = {(figure.body, figure.radius) for figure in self.scene.figures}
            drums = [
                n.grips and (n.centre.body, abs(n.radius or 0)) not in rims for n in rope.nodes
            ]
            layer = Layer.MARKS if any(drums) else Layer.CORDS
            for node, is_drum in zip(rope.nodes, drums, strict=True):
                if is_drum:
                    rim = node.centre.point + curves.circle(node.radius or 0.0, 48)
                    yield Outline(layer, node.centre.body, rim[None], STEEL, 1.0, PAPER, 0.25)
                elif node.radius and not node.grips:
                    yield self._disc(Layer.GUIDES, node.centre, abs(node.radius), STEEL, STONE)
            yield Outline(layer, 0, path, ROPE, 1.8)
            yield from (self._pivot(node.centre) for node in rope.nodes if node.centre.body == 0)

    def _spring(self, spring: Spring) -> Iterator[Outline]:
        base, end = sorted((spring.a, spring.b), key=lambda end: end.body in self.colours)
        a, b = self.film.point(*base), self.film.point(*end)
        if spring.pushes_only:  # It is left behind, at its own length.
            b = a + unit(b - a) * np.minimum(norm(b - a), spring.rest_length)[:, None]
        yield Outline(Layer.CORDS, 0, curves.coil(a, b, 1.6 * self.dot), STEEL, 1.5)
        if base.body == 0:
            yield self._pivot(base)

    def _arrow(self, tail: np.ndarray, vector: np.ndarray, colour: str, note: str) -> Outline:
        """`vector` (F, 2) is at most 1 long."""
        points = curves.arrow(tail, tail + _ARROW * self.dot * vector, 2.6 * self.dot)
        points[norm(vector) < 0.05] = np.nan
        self.notes.append(Named(note, colour, points))
        return Outline(Layer.MARKS, 0, points, colour, 0.5, colour)

    def _pushes(self, load: Push) -> bool:
        """Whether its arrow ends at its point: it acts from behind, or would hide what is ahead."""
        at, row = self.film.point(*load.at)[0], load.at.body
        ahead = at + _ARROW * self.dot / 2 * unit(load.force)
        others = (self.film.first_points(i, self.clouds[i]) for i in self.colours if i != row)
        hides = any(((each.min(0) < ahead) & (ahead < each.max(0))).all() for each in others)
        return hides or (at - self.film.position[0, row]) @ load.force < 0

    def _pull(self, load: Push | Shake) -> Outline:
        t = self.film.t
        if isinstance(load, Shake):
            share = np.cos(load.frequency * t + load.phase)
            tail, force = self.film.position[:, load.body], load.amplitude
            # Beside the body, which would hide it for much of each swing.
            beside, note = left(unit(force)), "driving force"
            rim = self.film.points(load.body, self.clouds[load.body])
            tail = tail + (((rim[0] - tail[0]) @ beside).max() + 2.5 * self.dot) * beside
        else:
            start = -np.inf if load.start is None else load.start
            share = (t >= start) & (t < (np.inf if load.end is None else load.end))
            tail, force = self.film.point(*load.at), load.force
            note = quantity(norm(force), "N")
            if self._pushes(load):
                tail = tail - _ARROW * self.dot * unit(force)
        return self._arrow(tail, share[:, None] * unit(force, (0, 0)), INK, note)

    def _couple(self, load: Couple) -> Iterator[Outline]:
        turn = np.sign(load.torque[0]) * np.linspace(-1.0, 1.0, 21) + np.pi / 2
        arc = self.film.position[:, load.body, None] + 7 * self.dot * curves.heading(turn)
        self.notes.append(Named(quantity(abs(load.torque[0]), "N m"), INK, arc))
        yield Outline(Layer.MARKS, 0, arc[:, :-2], INK, 2.0)
        head = curves.arrow(arc[:, -6], arc[:, -1], 2.6 * self.dot)[:, 2:5]
        yield Outline(Layer.MARKS, 0, head, INK, 0.5, INK)

    def launches(self) -> Iterator[Outline]:
        """An arrow for each body's first velocity."""
        velocities = self.film.scene.built.state.velocity
        for row, own in self.colours.items():
            if velocities[row].any():
                vector = velocities[row, None] / norm(velocities).max()
                speed = quantity(norm(velocities[row]), "m/s")
                yield self._arrow(self.film.position[:, row], vector, mixed(own, INK, 0.35), speed)
