"""The geometry that the formats in space need before a model is built."""

from __future__ import annotations

import numpy as np

from jaxsim._description import Body
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose


def fixed_body(identifier: str, pose: Pose) -> Body:
    return Body(identifier, "static", pose, *np.zeros((3, 3)))


def about_fixed_axes(angles: Array) -> Array:
    """The rotation by three angles in radians: about X, then Y, then Z."""
    x, y, z = map(spatial.about, np.eye(3), angles)
    return spatial.compose(z, spatial.compose(y, x))
