"""The model's rows for gauges and markers."""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxsim._description import Description, Marker
from jaxsim._description.gauges import GAUGED
from jaxsim._description.mass import MassProperties
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose, origin
from jaxsim._model.shapes import shape_rows, shape_specs
from jaxsim._model.specs import GaugeSpec
from jaxsim._model.stacking import given, stack
from jaxsim._model.types import UNBOUNDED, Gauges

_WORLD = Marker(0, origin())


def _scenery(scene: Description) -> Description:
    """With only the shapes that gauges need: those that rays meet, and then the zones."""
    visible = [] if scene.surroundings is None else scene.surroundings.visible
    zones = [dataclasses.replace(x.zone, sensor=x.id) for x in scene.gauges if x.zone is not None]
    return dataclasses.replace(scene, shapes=visible + zones, figures=[])


def gauge_structure(scene: Description) -> dict[str, Any]:
    """The fields of `Topology` that only reports read."""
    shapes = shape_specs(_scenery(scene), range(len(scene.bodies)))
    zones = itertools.count(sum(own.sees is None for own in shapes))
    gauges = tuple(
        GaugeSpec(
            own.kind,
            GAUGED[own.kind].width if own.kind in GAUGED else own.width,
            (own.frame or _WORLD).body,
            (own.reference or _WORLD).body,
            own.rows if own.zone is None else (next(zones),),
        )
        for own in scene.gauges
    )
    return {
        "markers": tuple(own.body for own in scene.markers.values()),
        "gauges": gauges,
        "gauge_shapes": shapes,
        "has_motors": any(own.motor is not None for own in scene.actuators),
    }


def about_centre(body: int, pose: Pose, masses: Sequence[MassProperties]) -> Pose:
    return Pose(pose.position - masses[body].centre, pose.rotation)


def marker_rows(markers: Sequence[Marker], masses: Sequence[MassProperties]) -> Pose | None:
    return stack([about_centre(*own, masses) for own in markers], origin()) if markers else None


def gauge_rows(scene: Description, masses: Sequence[MassProperties]) -> Gauges | None:
    if scene.surroundings is None:
        return None
    scenery, anything = _scenery(scene), np.array([-UNBOUNDED, UNBOUNDED])
    poses = [about_centre(own.body, own.pose, masses) for own in scenery.shapes]
    ends = [(own.frame or _WORLD, own.reference or _WORLD) for own in scene.gauges]
    frames = [tuple(about_centre(*end, masses) for end in own) for own in ends]
    pose, reference = stack(frames, frames[0])
    return Gauges(
        pose,
        reference,
        spatial.array([given(own.bounds, anything) for own in scene.gauges]),
        spatial.array([own.mass for own in masses]),
        spatial.array([own.gravity for own in scene.bodies]),
        scene.surroundings.magnetic,
        shape_rows(scenery, poses) if poses else None,
    )
