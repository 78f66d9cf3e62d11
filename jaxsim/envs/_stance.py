"""The pose that a quadruped stands in: given, read from its file, or worked out."""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.arguments import numbers
from jaxsim._base.errors import suggest
from jaxsim.envs._legs import Angles, Leg, Skeleton, outline

_CROUCH = 0.75  # Of a leg's full length, from the hip to the foot, in a pose that is worked out.
_BENT = (0.45, 0.93)  # Likewise, in a pose that is good to walk from.
_LEVEL = 0.1  # Of the legs' length: feet this close in height all reach the ground.


class Point(NamedTuple):
    body: str
    place: np.ndarray  # (3,) m, in its frame.


class Stance(NamedTuple):
    angles: Angles
    height: float  # m, from the ground to the trunk's origin.
    hips: float  # m, from the ground to the hips: the robot's size.
    feet: list[Point]
    knees: list[Point]
    places: np.ndarray  # (4, 3) m, of those feet from the ground below the trunk's origin.
    soles: set[int]  # The shapes that it stands on.


def _tip(robot: Skeleton, leg: Leg) -> tuple[int, np.ndarray]:
    """The body and the point in it at the far end of a leg, such as the centre of a round foot."""
    knee, ends = robot.joints[leg.chain[-1]].a.anchor, []
    for shape in (robot.description.shapes[index] for index in leg.shapes):
        points = outline(shape)
        back = robot.description.bodies[shape.body].pose.inverse()
        reach = np.linalg.norm(points - back.point(knee), axis=1)
        far = points[reach >= 0.98 * reach.max()].mean(axis=0)
        ends.append((reach.max() + shape.radius, shape.body, far))
    return max(ends, key=lambda end: end[0])[1:]


class _Limb:
    """A leg, with the joints that are its own. It may share others, such as a spine's."""

    def __init__(self, robot: Skeleton, leg: Leg, legs: Sequence[Leg]) -> None:
        shared = {x for other in legs if other is not leg for x in other.chain}
        own = [x for x in leg.chain if x in robot.driven and x not in shared]
        self.joints = [robot.joints[x] for x in own if robot.joints[x].kind == "hinge"]
        self.robot, self.leg, (self.body, self.tip) = robot, leg, _tip(robot, leg)
        if len(self.joints) < 2:
            name = robot.description.bodies[self.body].id
            raise robot.error(f"the leg of {name!r} needs two hinges of its own with actuators.")
        # The hip and the knee. A third joint swings the leg sideways, and comes first.
        ids = [robot.joints[x].id for x in leg.chain]
        self._rows = [ids.index(joint.id) for joint in self.joints[len(self.joints) > 2 :]]
        self.length = np.linalg.norm(np.diff(self.points(robot.start), axis=0), axis=1).sum()

    def points(self, angles: Angles) -> np.ndarray:
        """(n, 3): the hip, the joints below it, and the foot."""
        foot = self.robot.pose(self.body, angles).point(self.tip)
        return np.vstack([self.robot.anchors(self.leg.chain, angles)[self._rows], foot])

    def bottom(self, angles: Angles) -> float:
        return min(self.robot.bottom(shape, angles) for shape in self.leg.shapes)

    def is_bent(self, angles: Angles) -> bool:
        hip, *_, foot = self.points(angles)
        return bool(_BENT[0] < np.linalg.norm(foot - hip) / self.length < _BENT[1])

    def crouched(self, depth: float) -> Angles:
        """With the foot below the hip, at the height `-depth`, as nearly as the limits allow."""
        from scipy.optimize import least_squares

        start, ids = self.robot.start, [joint.id for joint in self.joints]
        hip, *_, foot = self.points(start)
        target, first = np.array([hip[0], foot[1], -depth]), np.array([start[id] for id in ids])
        ranges = [(joint.lower, joint.upper) for joint in self.joints]
        low, high = np.array(ranges, float).T
        low, high = np.where(np.isnan(low), -np.pi, low), np.where(np.isnan(high), np.pi, high)
        spare = np.minimum(0.2, (high - low) / 4)  # rad, to move in.
        low, high = low + spare, np.maximum(high - spare, low + spare + 1e-9)

        def misses(values: np.ndarray) -> np.ndarray:
            knee, foot = self.points(start | _by_id(ids, values))[-2:]
            # The height comes first. Of two ways to bend, the knee takes that towards the middle.
            outwards = np.sign(hip[0]) * (knee[0] - hip[0]) / self.length
            errors = [0.1, 0.1, 1] * (foot - target) / self.length
            return np.array([*errors, *0.003 * (values - first), 0.01 * (1 + outwards)])

        guesses = (np.clip(first + bend * np.eye(len(ids))[-1], low, high) for bend in (-1, 1))
        fits = [least_squares(misses, guess, bounds=(low, high), ftol=1e-4) for guess in guesses]
        return _by_id(ids, min(fits, key=lambda fit: fit.cost).x)


def _by_id(ids: Sequence[str], values: np.ndarray) -> dict[str, float]:
    return dict(zip(ids, values.tolist(), strict=True))


def _fault(limbs: Sequence[_Limb], angles: Angles) -> str | None:
    """Why it could not stand so."""
    length, bottoms = np.mean([x.length for x in limbs]), [x.bottom(angles) for x in limbs]
    points = [limb.points(angles) for limb in limbs]
    if np.ptp(bottoms) > _LEVEL * length:
        return f"its feet are not level, but {np.ptp(bottoms):.3g} m apart in height"
    if max(bottoms) > min(0, *(own[0, 2] for own in points)) - 2 * _LEVEL * length:
        return "its feet are not well below its trunk and its hips, along -Z"
    feet = np.array([own[-1, :2] for own in points])
    if len(np.unique(feet > feet.mean(axis=0), axis=0)) < 4:
        return "it has not one foot at each corner, facing +X"
    return None


def _read_pose(robot: Skeleton, pose: Any) -> Angles:
    if not isinstance(pose, Mapping):
        remedy = "Give a dict of angles by joint, or an MJCF keyframe's name."
        raise robot.error(f"pose: found {pose!r:.40}. {remedy}")
    angles, joints = dict(robot.start), {joint.id: joint for joint in robot.joints}
    for id, given in pose.items():
        if id not in angles:
            raise robot.error(f"pose: it has no hinge or slider {id!r}. {suggest(id, angles)}")
        value, ends = numbers(given, f"pose: {id!r}"), (joints[id].lower, joints[id].upper)
        low, high = np.where([end is None for end in ends], [-1e9, 1e9], np.array(ends, float))
        if value.shape or not low - 1e-6 <= value <= high + 1e-6:
            remedy = f"Give a number in radians, from {low:.4g} to {high:.4g}."
            raise robot.error(f"pose: {id!r} is {given!r:.40}. {remedy}")
        angles[id] = float(value)
    return angles


def _choose(robot: Skeleton, limbs: Sequence[_Limb], keyframes: Iterable[Angles]) -> Angles:
    for angles in itertools.chain([robot.start], keyframes):
        if all(limb.is_bent(angles) for limb in limbs) and not _fault(limbs, angles):
            hips, feet = np.mean([limb.points(angles)[[0, -1]] for limb in limbs], axis=0)
            if np.abs(feet - hips)[:2].max() < 2 * _LEVEL * limbs[0].length:
                return angles
    depth = min(_CROUCH * limb.length - limb.points(robot.start)[0, 2] for limb in limbs)
    return robot.start | {id: x for limb in limbs for id, x in limb.crouched(depth).items()}


def find_stance(
    robot: Skeleton, legs: Sequence[Leg], pose: Any, keyframes: Iterable[Angles]
) -> Stance:
    """Without a `pose`: the first of its start and its keyframes that suits, or else a crouch."""
    limbs = [_Limb(robot, leg, legs) for leg in legs]
    angles = _choose(robot, limbs, keyframes) if pose is None else _read_pose(robot, pose)
    if fault := _fault(limbs, angles):
        subject = "no standing pose was found. At best" if pose is None else "pose:"
        raise robot.error(f"{subject} {fault}. Give pose= the joints' angles as it stands.")
    height, bodies = -min(limb.bottom(angles) for limb in limbs), robot.description.bodies
    points = [limb.points(angles) for limb in limbs]
    knees, soles = [], set()
    for limb in limbs:
        knee = limb.joints[-1].a
        knees.append(
            Point(bodies[knee.body].id, bodies[knee.body].pose.inverse().point(knee.anchor))
        )
        ceiling = limb.bottom(angles) + 0.02 * limb.length
        soles |= {shape for shape in limb.leg.shapes if robot.bottom(shape, angles) < ceiling}
    return Stance(
        angles,
        height,
        float(height + np.mean([own[0, 2] for own in points])),
        [Point(bodies[limb.body].id, limb.tip) for limb in limbs],
        knees,
        np.array([own[-1] for own in points]) + np.array([0, 0, height]),
        soles,
    )
