"""The solids and lines of a scene in space."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from jaxsim._description import Camera, Shape
from jaxsim._formats.appearance import Look, is_dressed, joined_groups
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import Pose, matrix, norm, unit
from jaxsim._view import curves, lens, meshes, thinning
from jaxsim._view.drawing import (
    MUTED,
    PAPER,
    ROPE,
    STEEL,
    STONE,
    STONE_EDGE,
    Label,
    Layer,
    Outline,
    Solid,
    colour,
    mixed,
)
from jaxsim._view.film import Film

_BOUNDLESS = 1e30  # m: the half-width of a half-space.
_MOST_MEASURED = 4000  # Points of one mechanism.


def looks_of(scene: LoadedScene) -> list[Shape]:
    return [*scene.appearance.looks, *scene.document.presentation().props.values()]


def has_meshes(scene: LoadedScene) -> bool:
    return any(map(meshes.mesh_of, scene.appearance.looks))


def on_body(scene: LoadedScene, shape: Shape, points: np.ndarray) -> np.ndarray:
    """From a shape's frame to its body's, about the centre of mass."""
    offset = shape.pose.position - scene.built.centres[shape.body]
    return offset + points @ matrix(shape.pose.rotation).T


def shape_clouds(scene: LoadedScene) -> list[tuple[Shape, np.ndarray]]:
    """Each shape that has an end, with its points on its body."""
    finite = (shape for shape in looks_of(scene) if shape.kind != "halfspace")
    return [(shape, on_body(scene, shape, meshes.shape_points(shape))) for shape in finite]


def marker(dot: float) -> np.ndarray:
    """The ball that stands for a body with no shape."""
    return meshes.ball(2 * dot)


def joint_frames(scene: LoadedScene) -> list[tuple[Pose, Pose]]:
    rows = scene.built.model.joints
    in_a, in_b = (map(Pose, *frames) for frames in (rows.frame_a, rows.frame_b))
    return list(zip(in_a, in_b, strict=True))


def dressed_bodies(scene: LoadedScene) -> np.ndarray:
    """(N,) whether its file says how each looks. If so, no marks of joints are added to it."""
    bodies = scene.description.bodies
    rows = [shape.body for shape in scene.appearance.looks if shape.body and is_dressed(shape)]
    welded, joined = (joined_groups(scene.description, only_welded=own) for own in (True, False))
    is_between_joints = np.array([not body.id for body in bodies])
    return np.isin(welded, welded[rows]) | (is_between_joints & np.isin(joined, joined[rows]))


def fixtures(scene: LoadedScene) -> list[tuple[int, np.ndarray]]:
    """Points that a picture must hold, each with the body that it is on: the ends of the joints
    and tendons that are drawn, and the corners of a robot's fixed base."""
    bodies, dressed = scene.description.bodies, dressed_bodies(scene)
    ends = [
        (end.body, frame.position[None])
        for joint, frames in zip(scene.description.joints, joint_frames(scene), strict=True)
        for end, frame in zip((joint.a, joint.b), frames, strict=True)
        if joint.traits.is_cord or not dressed[[joint.a.body, joint.b.body]].any()
    ]
    for tendon in scene.appearance.cords:
        sites = (end for strand in scene.description.tendons[tendon].strands for end in strand[:2])
        ends += [(body, (point - scene.built.centres[body])[None]) for body, point in sites]
    for shape, points in shape_clouds(scene):
        if shape.body and bodies[shape.body].kind == "static" and meshes.mesh_of(shape):
            outermost = {*points.argmin(axis=0), *points.argmax(axis=0)}
            ends += [(shape.body, points[[index]]) for index in outermost]
    return ends


class Mechanisms(NamedTuple):
    """For each body that moves, of all that is joined to it, in the first frame. Others have 0."""

    size: np.ndarray  # (N,) m, the diagonal of its box.
    reach: np.ndarray  # (N,) m, how far it goes from the body's centre.


def mechanisms(film: Film) -> Mechanisms:
    scene = film.scene.description
    groups = joined_groups(scene, only_welded=False)
    moving = [row for row, body in enumerate(scene.bodies) if body.kind != "static"]
    clouds: dict[int, list[np.ndarray]] = {groups[row]: [] for row in moving}
    parts = [(shape.body, points) for shape, points in shape_clouds(film.scene)]
    ends = fixtures(film.scene)
    for row, points in [*parts, *ends, *((row, np.zeros((1, 3))) for row in moving)]:
        if groups[row] in clouds:
            clouds[groups[row]].append(film.first_points(row, points))
    whole = {group: np.concatenate(own) for group, own in clouds.items()}
    found = Mechanisms(*np.zeros((2, len(scene.bodies))))
    for row in moving:
        points = whole[groups[row]]
        points = points[:: len(points) // _MOST_MEASURED + 1]
        found.size[row] = norm(np.ptp(points, axis=0)) or 2 * scene.bodies[row].bare_radius
        found.reach[row] = norm(points - film.position[0, row]).max() or found.size[row]
    return found


def _paint(shape: Shape) -> tuple[str | None, float]:
    """The colour that its file gives it, and its opacity."""
    if isinstance(shape, Look) and shape.rgba:
        return to_hex(shape.rgba[:3]), shape.rgba[3]
    return None, 0.25 if shape.sensor else 1.0


def grid_spacing(bounds: np.ndarray) -> float:
    ticks = MaxNLocator(14, steps=[1, 2, 5, 10]).tick_values(0, np.ptp(bounds, axis=0).max())
    return float(ticks[1] - ticks[0])


def triad(
    bounds: np.ndarray, up: int, floor: float | None, camera: Camera, dot: float
) -> tuple[list[Outline], list[Label]]:
    """The axes, each a grid square long, near the corner of the floor that is most to the left."""
    length, axes = grid_spacing(bounds), lens.screen_axes(camera)
    feet = meshes.corners(bounds[0] + 0.3 * length, bounds[1] - 1.3 * length)
    feet[:, up] = (bounds[0, up] if floor is None else floor) + 0.1 * dot
    origin = feet[(feet @ (axes[0] - 0.6 * axes[2])).argmin()]
    middle = np.where(np.arange(3) == up, origin, camera.target)
    for _ in range(12):  # A file's camera may not see that corner.
        tips = lens.project(camera, origin + length * np.eye(4, 3))
        if (abs(tips) < lens.window(camera, bounds)[1] - 9 * dot).all():
            break
        origin = origin + 0.12 * (middle - origin)
    lines, names = [], []
    for name, along in zip("xyz", np.eye(3), strict=True):
        ends = origin + np.array([[0 * along, length * along]])
        lines.append(Outline(Layer.TRAILS, 0, ends, MUTED, 1.3))
        beyond = 2.2 * dot * unit(axes[:2] @ along) @ axes[:2]
        names.append(Label([name], ends[:, 1] + beyond, (0, 0), MUTED))
    return lines, names


def _reach(clouds: list[np.ndarray], frame: Pose) -> float:
    """Of a body's shapes, along the axis of a joint's frame on it."""
    axis = matrix(frame.rotation)[:, 2]
    return max((abs((points - frame.position) @ axis).max() for points in clouds), default=0.0)


class Space:
    """Marks are sized in dots, each a hundredth of the picture's height."""

    def __init__(
        self,
        film: Film,
        bounds: np.ndarray,
        dot: float,
        colours: dict[int, str],
        up: int,
        budget: int,
        is_tinted: bool,
    ) -> None:
        """Its meshes get `budget` triangles. If it `is_tinted`, `colours` replace the file's."""
        self.is_tinted, looks = is_tinted, looks_of(film.scene)
        self.shares = thinning.shares(list(filter(None, map(meshes.mesh_of, looks))), budget)
        self.dressed = dressed_bodies(film.scene)
        self.film, self.bounds, self.dot, self.colours, self.up = film, bounds, dot, colours, up
        self.scene = film.scene.description
        self.clouds: dict[int, list[np.ndarray]] = {}
        for shape, points in shape_clouds(film.scene):
            self.clouds.setdefault(shape.body, []).append(points)
        self.floor: float | None = None  # Found by `parts`.

    def parts(self) -> Iterator[Solid | Outline]:
        looks = looks_of(self.film.scene)
        first_prop = len(looks) - len(self.film.scene.document.presentation().props)
        for index, shape in enumerate(looks):
            stated = None if self.is_tinted and shape.body in self.colours else _paint(shape)[0]
            if index >= first_prop:
                yield from self._shape(shape, colour(len(self.colours) + index - first_prop))
            elif shape.kind == "heightfield":
                yield self._field(shape, stated)
            elif shape.body in self.colours or shape.kind not in ("box", "halfspace"):
                yield from self._shape(shape, stated or self.colours.get(shape.body, STONE_EDGE))
            else:
                yield from self._slab(shape, stated)
        for row in sorted(self.colours.keys() - {shape.body for shape in looks}):
            if not self.dressed[row]:
                yield self._solid(row, marker(self.dot), self.colours[row], is_smooth=True)
        for index, frames in enumerate(joint_frames(self.film.scene)):
            yield from self._joint(index, *frames)
        yield from self._tendons()

    def _tendons(self) -> Iterator[Outline]:
        centres = self.film.scene.built.centres
        for index, (rgba, radius) in self.film.scene.appearance.cords.items():
            for strand in self.scene.tendons[index].strands:
                ends = [self.film.point(body, at - centres[body]) for body, at in strand[:2]]
                own = to_hex(rgba[:3]) if rgba else ROPE
                yield Outline(Layer.CORDS, 0, np.stack(ends, axis=1), own, 2.0, radius=radius)

    def _solid(self, body: int, points: np.ndarray, own: str, is_smooth: bool = False) -> Solid:
        return Solid(Layer.BODIES, body, *meshes.hull(points), own, is_smooth)

    def _shape(self, shape: Shape, own: str) -> Iterator[Solid]:
        if mesh := meshes.mesh_of(shape):
            vertices, triangles = thinning.thinned(mesh, self.shares[mesh])
        else:
            vertices, triangles = meshes.hull(meshes.shape_points(shape))
        placed, is_smooth = on_body(self.film.scene, shape, vertices), meshes.is_round(shape)
        style = own, is_smooth or bool(mesh), _paint(shape)[1], bool(mesh)
        solid, body = (
            Solid(Layer.BODIES, shape.body, placed, triangles, *style),
            self.scene.bodies[shape.body],
        )
        if (
            shape.kind != "sphere"
            or body.kind == "static"
            or body.locks_rotation
            or is_dressed(shape)
        ):
            yield solid
            return
        paler = vertices[triangles].mean(axis=1).prod(axis=1) > 0  # So that its spin shows.
        yield solid._replace(triangles=triangles[~paler])
        yield solid._replace(triangles=triangles[paler], colour=mixed(own, PAPER, 0.3))

    def _field(self, shape: Shape, own: str | None) -> Solid:
        """What lies within the bounds of a height field."""
        frame = self.film.first_points(shape.body, on_body(self.film.scene, shape, np.eye(4, 3)))
        seen = (meshes.corners(*self.bounds) - frame[3]) @ (frame[:3] - frame[3]).T
        vertices, triangles = thinning.creased(*meshes.field(shape, seen))
        placed = on_body(self.film.scene, shape, vertices)
        return Solid(
            Layer.BODIES,
            shape.body,
            placed,
            triangles,
            own or STONE_EDGE,
            is_smooth=True,
            is_terrain=True,
        )

    def _slab(self, shape: Shape, own: str | None) -> Iterator[Solid | Outline]:
        """What lies within the bounds of a box or a half-space that never moves."""
        frame = on_body(self.film.scene, shape, np.eye(4, 3))
        frame = self.film.first_points(shape.body, frame)
        origin, axes = frame[3], frame[:3] - frame[3]
        low, high = -shape.half, shape.half
        if shape.kind == "halfspace":
            low, high = np.full(3, -_BOUNDLESS), np.array([_BOUNDLESS, 0, _BOUNDLESS])
        seen = (meshes.corners(*self.bounds) - origin) @ axes.T
        least, most = np.maximum(low, seen.min(axis=0)), np.minimum(high, seen.max(axis=0))
        if (least > most).any():
            return
        corners = origin + meshes.corners(least, most) @ axes
        box, level = np.array([corners.min(axis=0), corners.max(axis=0)]), np.arange(3) != self.up
        top, covered = box[1, self.up], np.ptp(box, axis=0) / np.ptp(self.bounds, axis=0)
        is_under = top <= self.film.position[0, list(self.colours), self.up].min(initial=np.inf)
        is_level = abs(axes[:, self.up]).max() > 1 - 1e-9
        if shape.sensor or not (is_under and is_level and (covered[level] > 0.5).all()):
            is_wall = (most - least).min() < 0.15 * (most - least).max()  # It would hide the rest.
            opacity = min(_paint(shape)[1], 0.55 if is_wall and not self.dressed[shape.body] else 1)
            yield Solid(Layer.BODIES, 0, *meshes.hull(corners), own or STONE_EDGE, opacity=opacity)
            return
        yield Solid(Layer.SCENERY, 0, *meshes.hull(corners), STONE)
        if (covered[level] > 0.999).all():
            self.floor = top if self.floor is None else max(top, self.floor)
        if abs(axes).max(axis=1).min() > 1 - 1e-9:  # Or its box is not its outline.
            yield from self._grid(box)

    def _grid(self, box: np.ndarray) -> Iterator[Outline]:
        spacing = grid_spacing(self.bounds)
        for axis in (axis for axis in range(3) if axis != self.up):
            low, high = box[:, axis] / spacing
            for place in spacing * np.arange(np.ceil(low), high):
                ends = box.copy()
                ends[:, axis], ends[:, self.up] = place, box[1, self.up] + 0.05 * self.dot
                line = np.linspace(ends[0], ends[1], 9)[None]  # Part may be behind the camera.
                yield Outline(Layer.GUIDES, 0, line, mixed(STONE, STONE_EDGE, 0.45), 0.7)

    def _thickness(self, row: int, frame: Pose) -> float:
        """How far a body reaches along a joint's axis, from the joint; at most a few dots."""
        is_bare_scenery = row not in self.clouds and self.scene.bodies[row].kind == "static"
        reach = np.inf if is_bare_scenery else _reach(self.clouds.get(row, []), frame)
        return min(8 * self.dot, reach)

    def _joint(self, index: int, in_a: Pose, in_b: Pose) -> Iterator[Solid | Outline]:
        joint, dot = self.scene.joints[index], self.dot
        ends = [(joint.a.body, in_a.position), (joint.b.body, in_b.position)]
        if joint.traits.is_cord:
            a, b = (self.film.point(*end) for end in ends)
            is_spring = joint.kind == "spring"
            line = curves.coil(a, b, 1.5 * dot) if is_spring else np.stack([a, b], axis=1)
            line[self.film.joint_broken[:, index]] = np.nan
            yield Outline(Layer.CORDS, 0, line, STEEL if is_spring else ROPE, 2.0)
            yield from (self._solid(row, at + meshes.ball(0.6 * dot), STEEL) for row, at in ends)
            return
        if self.dressed[joint.a.body] or self.dressed[joint.b.body]:
            return
        axis, at = matrix(in_b.rotation)[:, 2], in_b.position
        if joint.kind == "hinge":
            # It stands out of the moving body that is thinner along it.
            frames = ((joint.a.body, in_a), (joint.b.body, in_b))
            half = min(self._thickness(row, frame) for row, frame in frames) + 0.9 * dot
            pin = meshes.rod(at - half * axis, at + half * axis, 0.8 * dot)
            yield self._solid(joint.b.body, pin, STEEL)
        elif joint.kind == "ball":
            yield self._solid(joint.b.body, at + meshes.ball(1.1 * dot), STEEL, is_smooth=True)
        elif joint.kind == "slider":
            along = self.film.rotation[:, joint.b.body] @ axis
            apart = self.film.point(*ends[0]) - self.film.point(*ends[1])
            travel = np.nan_to_num((apart * along).sum(axis=-1))
            reach = _reach(self.clouds.get(joint.a.body, []), in_a) + 8 * dot
            first, last = travel.min() - reach, travel.max() + reach
            rail = self.film.points(joint.b.body, at + np.outer([first, last], axis))
            yield Outline(Layer.TRAILS, 0, rail, STONE_EDGE, 1.5)
        for row, anchor in ends:  # An arm shows what holds a body that lies far from its joint.
            near = (
                ((anchor > own.min(axis=0) - dot) & (anchor < own.max(axis=0) + dot)).all()
                for own in self.clouds.get(row, [np.zeros((1, 3))])
            )
            if row in self.colours and not joint.traits.slides and not any(near):
                yield self._solid(row, meshes.rod(0 * anchor, anchor, 0.3 * dot), STEEL)
