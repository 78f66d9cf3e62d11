"""Finds the trunk and the four legs of a robot, whatever its file calls them."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.errors import SceneError, suggest
from jaxsim._description import Shape
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose
from jaxsim._model.coordinates import layout_of
from jaxsim._model.specs import NO_JOINT
from jaxsim._scene.scene import Scene, loaded_of

Angles = Mapping[str, float]  # By the id of a hinge or slider.
_SIGNS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Leg(NamedTuple):
    chain: tuple[int, ...]  # The hinges and sliders from the trunk to the foot.
    shapes: tuple[int, ...]  # Any of which may be the foot.


def outline(shape: Shape) -> np.ndarray:
    """(n, 3) in its body's frame. Grown by its radius, the shape lies about their hull."""
    points = _SIGNS * shape.half
    if shape.hull is not None:
        points = np.asarray(shape.hull.vertices)
    elif (rings := shape.traits.profile(2)) is not None:
        turns = np.linspace(0, 2 * np.pi, 16, endpoint=False)
        round_ = [(r * np.cos(turn), y, r * np.sin(turn)) for r, y in rings for turn in turns]
        points = np.array(round_) * shape.half
    return np.asarray(shape.pose.position + points @ spatial.matrix(shape.pose.rotation).T)


class Skeleton:
    """A robot's tree. Places are from the trunk's origin, in world axes as the file poses it."""

    def __init__(self, scene: Scene, trunk: str | None) -> None:
        loaded = loaded_of(scene)
        self.scene, self.source, self.description = scene, loaded.source, loaded.description
        self._layout = layout_of(loaded.built.model.topology)
        self._ids = [body.id for body in self.description.bodies]
        self.joints = self.description.joints
        self.driven = {own.joint for own in self.description.actuators if own.joint is not None}
        self.trunk = self._find_trunk(trunk)
        self.bodies = [x for x in range(len(self._ids)) if self.trunk in self._lineage(x)]
        self.start: dict[str, float] = {
            own.id: float(own.position or 0.0)
            for own in self.joints
            if own.kind in ("hinge", "slider") and self._is_within(own.a.body, own.b.body)
        }

    def error(self, message: str) -> SceneError:
        return SceneError(f"{self.source}: {message}")

    def _is_within(self, *bodies: int) -> bool:
        return set(bodies) <= set(self.bodies)

    def _lineage(self, body: int) -> list[int]:
        """Itself, and all that it hangs from."""
        found = [body]
        while (parent := int(self._layout.parent[found[-1]])) != found[-1]:
            found.append(parent)
        return found

    def _named(self, option: str, name: Any) -> int:
        if not isinstance(name, str) or not name or name not in self._ids:
            hint = suggest(name, self.scene.bodies)
            raise self.error(f"{option}: no body is named {name!r:.40}. {hint}")
        return self._ids.index(name)

    def _find_trunk(self, name: str | None) -> int:
        """The free body that bears the most actuators, or that bears the named body."""
        free, coordinates = [], self.scene.coordinates
        for body, id in enumerate(self._ids):
            with contextlib.suppress(SceneError):
                span = coordinates[id].qpos
                free += [body] * (span.stop - span.start == 7)
        if name is not None:
            free = [body for body in free if body in self._lineage(self._named("trunk", name))]
        if not free:
            subject = "no body is" if name is None else f"trunk: {name!r} is not"
            remedy = "Give the trunk a <freejoint/>, or load a URDF file with floating=True."
            raise self.error(f"{subject} free to move. {remedy}")
        above = [body for x in self.driven for body in self._lineage(self.joints[x].a.body)]
        return max(free, key=above.count)

    def chain(self, body: int) -> tuple[int, ...]:
        """The joints that move it on the trunk, from the trunk outwards."""
        lineage = self._lineage(body)
        mounts = [int(self._layout.joint[x]) for x in lineage[: lineage.index(self.trunk)][::-1]]
        return tuple(x for x in mounts if x != NO_JOINT and self.joints[x].kind != "fixed")

    def motion(self, chain: Sequence[int], angles: Angles) -> Pose:
        """Takes a point at the end of the chain from the file's world to its place."""
        pose = Pose(-self.description.bodies[self.trunk].pose.position, spatial.identity())
        for joint in (self.joints[index] for index in chain):
            if joint.kind not in ("hinge", "slider"):
                continue  # It stays as it is posed.
            axis, anchor = spatial.rotate(joint.a.frame.rotation, joint.axis), joint.a.anchor
            posed = self.start[joint.id] if joint.reference is None else joint.reference
            travel = np.float64(angles[joint.id] - posed)
            if joint.kind == "slider":
                pose = pose.then(Pose(travel * axis, spatial.identity()))
            else:
                turn = spatial.about(axis, travel)
                pose = pose.then(Pose(anchor - spatial.rotate(turn, anchor), turn))
        return pose

    def pose(self, body: int, angles: Angles) -> Pose:
        return self.motion(self.chain(body), angles).then(self.description.bodies[body].pose)

    def anchors(self, chain: Sequence[int], angles: Angles) -> np.ndarray:
        """(joints, 3)"""
        places = [self.joints[index].a.anchor for index in chain]
        return np.array([self.motion(chain[:k], angles).point(x) for k, x in enumerate(places)])

    def bottom(self, index: int, angles: Angles) -> float:
        """The height of a shape's lowest point."""
        shape = self.description.shapes[index]
        position, rotation = self.pose(shape.body, angles)
        lowest = (outline(shape) @ spatial.matrix(rotation)[2]).min()
        return float(position[2] + lowest - shape.radius)

    def _limbs(self) -> list[Leg]:
        """Each chain of two or more driven joints that has shapes at its very end."""
        ends: dict[tuple[int, ...], list[int]] = {}
        for index, shape in enumerate(self.description.shapes):
            if shape.body in self.bodies:
                ends.setdefault(self.chain(shape.body), []).append(index)
        inner = {chain[:count] for chain in ends for count in range(len(chain))}
        return [
            Leg(chain, tuple(shapes))
            for chain, shapes in ends.items()
            if chain not in inner and len(self.driven.intersection(chain)) >= 2
        ]

    def _named_leg(self, name: str) -> Leg:
        if (body := self._named("feet", name)) not in self.bodies:
            raise self.error(f"feet: {name!r} is no part of the robot. Name one of its bodies.")
        chain, shapes = self.chain(body), list(enumerate(self.description.shapes))
        own = [i for i, x in shapes if x.body == body]
        own = own or [i for i, x in shapes if x.body in self.bodies and self.chain(x.body) == chain]
        if not own or len(self.driven.intersection(chain)) < 2:
            message = "needs a shape that collides, and two joints with actuators above it"
            raise self.error(f"feet: {name!r} {message}. Name the last body of a leg.")
        return Leg(chain, tuple(own))

    def legs(self, feet: Sequence[str] | None) -> list[Leg]:
        if feet is not None:
            is_list = isinstance(feet, list | tuple)
            legs = [self._named_leg(name) for name in feet] if is_list else []
            if len(legs) != 4 or len({leg.chain for leg in legs}) != 4:
                raise self.error(f"feet: found {feet!r:.60}. Name a body on each of four legs.")
            return legs
        limbs = self._limbs()
        depths = {leg: -min(self.bottom(x, self.start) for x in leg.shapes) for leg in limbs}
        # An arm or a tail stays well above the feet.
        legs = [x for x in limbs if len(limbs) <= 4 or depths[x] > max(depths.values()) / 2]
        if len(legs) != 4:
            ends = [self._ids[self.description.shapes[leg.shapes[-1]].body] for leg in legs]
            raise self.error(
                f"walking needs four legs, and it has {len(legs)}{f': {ends}' * bool(ends)}. A leg "
                "has actuators on two or more joints, and ends in a shape that collides. "
                "feet= names the bodies to walk on."
            )
        return legs
