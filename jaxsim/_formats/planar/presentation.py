"""The parts of a planar document that are for display only."""

from __future__ import annotations

import numpy as np

from jaxsim._description import Presentation, Window
from jaxsim._formats.planar import schema
from jaxsim._formats.planar.bodies import centroid_offset


def present(scene: schema.Scene) -> Presentation:
    view = scene.view
    ends = [rule.when.time + rule.hold for rule in scene.finish if rule.when.time is not None]
    return Presentation(
        caption=scene.description,
        focus=scene.focus,
        window=Window(np.array(view.center), view.half_width, view.half_height) if view else None,
        duration=min(ends, default=None),
        playback=scene.playback,
        trails=scene.trails,
        trail_seconds=scene.trail_length,
        outlines={
            row: np.array(body.shape.polygon) - centroid_offset(body)
            for row, body in enumerate(scene.bodies, 1)
            if body.shape.polygon
        },
    )
