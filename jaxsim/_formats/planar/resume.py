"""The document of a scene at a later moment, from which its motion carries on."""

from __future__ import annotations

import dataclasses
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsim._description import Findings
from jaxsim._formats.document import Moment
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.parameters import written
from jaxsim._formats.planar import constraints, schema
from jaxsim._formats.planar.bodies import centroid_offset
from jaxsim._formats.planar.ropes import read_node, segment_lengths
from jaxsim._formats.planar.stage import Place, Stage
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose

_Changes = Iterator[tuple[KeyPath, Any]]


def _bodies(scene: schema.Scene, now: Moment) -> _Changes:
    for index, body in enumerate(scene.bodies):
        row = index + 1
        if body.kind != "static":
            offset = spatial.rotate(now.rotation[row], centroid_offset(body))
            yield ("bodies", index, "position"), now.position[row] - offset
            yield ("bodies", index, "velocity"), now.velocity[row]
        if body.kind == "rigid":
            yield ("bodies", index, "angle"), now.rotation[row, 2]
            yield ("bodies", index, "angular_velocity"), now.angular_velocity[row, 0]


def _measured_lengths(scene: schema.Scene, start: Stage) -> _Changes:
    for path, record in schema.records(scene):
        if isinstance(record, schema.Rod) and record.length is None:
            yield (*path, "length"), start.distance(record)
        elif isinstance(record, schema.Spring) and record.rest_length is None:
            yield (*path, "rest_length"), start.distance(record)


def _times(scene: schema.Scene, elapsed: float) -> _Changes:
    for path, record in schema.records(scene):
        if isinstance(record, schema.Applied):
            edges = {"from": record.start, "until": record.until}
            yield from (((*path, key), t - elapsed) for key, t in edges.items() if t is not None)
        elif isinstance(record, schema.Driving):
            phase = record.phase + record.angular_frequency * elapsed
            yield (*path, "phase"), math.remainder(phase, math.tau)
        elif isinstance(record, schema.Trigger) and record.time is not None:
            yield (*path, "time"), max(record.time - elapsed, 0.0)


def _rope_lengths(scene: schema.Scene, start: Stage, now: Moment, top: Place) -> _Changes:
    poses = map(Pose, now.position, now.rotation)
    end = Stage([dataclasses.replace(b, pose=p) for b, p in zip(start.bodies, poses, strict=True)])
    slacks = iter(now.rope_slack.tolist())
    for index, constraint in enumerate(scene.constraints):
        if not (rope := constraint.rope) or constraints.why_idle(constraint, start):
            continue
        nodes, place = [read_node(node, start) for node in rope.nodes], top.at("constraints", index)
        original = sum(segment_lengths(nodes, start)) if rope.length is None else rope.length
        paths = segment_lengths(nodes, end)
        *earlier, last = (next(slacks) for _ in paths)
        rounding = now.epsilon**0.6 * max(original, sum(paths))
        length = sum(paths) + last
        yield (
            (*place.path, "rope", "length"),
            original if abs(length - original) <= rounding else length,
        )
        lost = max(earlier, default=0.0)
        message = f"{lost:.3g} m of slack before a wheel is lost: a file has it only after the last"
        place.at("rope").warn(message, only_if=lost > rounding)


def snapshot(
    content: dict[str, Any], scene: schema.Scene, start: Stage, now: Moment, findings: Findings
) -> dict[str, Any]:
    changes = [
        (("world", "dt"), now.dt),
        *_bodies(scene, now),
        *_measured_lengths(scene, start),
        *_times(scene, now.time),
        *_rope_lengths(scene, start, now, Place(findings)),
    ]
    for path, value in changes:
        content = written(content, path, np.asarray(value, float).tolist())
    return content
