"""The model's rows for what gives way, from MuJoCo's `solref` and `solimp`."""

from __future__ import annotations

import numpy as np

from jaxsim._description import Softness
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, clip, divide, where
from jaxsim._model.types import Give

_LEAST, _MOST = 1e-4, 1 - 1e-4  # Of an impedance, and of where its curve turns.


def give_of(softness: Softness | None, inverse_mass: Array, dt: Array) -> Give:
    """Of one row, or of as many as the arrays have. Without a softness, it is rigid."""
    if softness is None:
        softness, inverse_mass = Softness(np.ones(2), np.ones(5)), 0.0
    first, second = (softness.reference[..., part] for part in range(2))
    shallow, deep, width, middle, power = (softness.impedance[..., part] for part in range(5))
    shallow, deep, middle = (clip(x, _LEAST, _MOST) for x in (shallow, deep, middle))
    # A time constant and a damping ratio, or else the negatives of a stiffness and a damping.
    is_time, time = first > 0, where(first < 2 * dt, 2 * dt, first)
    stiffness = where(is_time, divide(1.0, (time * second) ** 2, is_time), -first) / deep**2
    damping = where(is_time, 2 / time, -second) / deep
    is_flat, mean = width <= 0, (shallow + deep) / 2
    ends = where(is_flat, mean, shallow), where(is_flat, mean, deep)
    curve = (where(is_flat, 1.0, width), middle, where(power < 1, 1.0, power))
    return Give(spatial.array(inverse_mass), stiffness, damping, *ends, *curve)
