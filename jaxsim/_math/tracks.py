"""Values that change with time. As in `_spatial`, functions take NumPy or JAX arrays."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np

from jaxsim._math import spatial
from jaxsim._math.spatial import Array, divide, norm, where


class Clock(NamedTuple):
    """How a clip's own time runs."""

    start: Array  # () s that it has already played.
    duration: Array  # () s
    repeats: Array  # () bool
    reverses: Array  # () bool, on every other lap.

    def read(self, elapsed: Array) -> tuple[Array, Array]:
        """The time within the clip, and how fast that runs: 1, 0 or -1."""
        time, duration = self.start + elapsed, self.duration
        laps = spatial.namespace(time).floor(divide(time, duration, self.repeats))
        back, over = self.reverses & (laps % 2 == 1), ~self.repeats & (time >= duration)
        time = where(over, duration, time - laps * duration)
        return where(back, duration - time, time), where(over, 0.0, where(back, -1.0, 1.0))


class Track(NamedTuple):
    """K keys. It is linear between them and constant beyond, and turns by the shorter arc.

    It may also be several tracks, one after another. A *span* is the first and last key of one.
    """

    times: Array  # (K,) s, never falling.
    values: Array  # (K,), or (K, 4) rotations.
    rates: Array  # Until the next key: (K,), or (K, 3) rad/s in the turning frame.

    def at(self, time: Array, span: Array | None = None) -> tuple[Array, Array]:
        """The value and its rate. That of a rotation is a spin, in the frame that it turns in."""
        key, last = (0, len(self.times) - 1) if span is None else span
        for bit in reversed(range((len(self.times) - 1).bit_length())):
            later = where(key + 2**bit < last, key + 2**bit, last)
            key = where(self.times[later] <= time, later, key)
        value, since = self.values[key], time - self.times[key]
        rate = where(since < 0, 0.0, self.rates[key])
        if value.ndim == 0:
            return value + since * rate, rate
        turned = spatial.about(spatial.unit(rate, (0, 0, 0)), since * norm(rate))
        return spatial.compose(value, turned), spatial.rotate(value, rate)


def held(value: Array) -> Track:
    """A constant, which may be traced."""
    values = spatial.array([value])
    return Track(np.zeros(1), values, np.zeros((1, 3) if values.ndim == 2 else 1))


def through(times: np.ndarray, values: np.ndarray) -> Track:
    lengths = np.diff(times, append=times[-1])
    if values.ndim == 1:
        return Track(times, values, divide(np.diff(values, append=0), lengths, lengths > 0))
    from scipy.spatial.transform import Rotation

    turns = Rotation.from_quat(values).inv() * Rotation.from_quat(np.roll(values, -1, axis=0))
    return Track(times, values, divide(turns.as_rotvec(), lengths[:, None], lengths[:, None] > 0))


def joined(tracks: Sequence[Track]) -> Track | None:
    if not tracks:
        return None
    return jax.tree.map(lambda *parts: spatial.namespace(parts).concatenate(parts), *tracks)


def spans(counts: Sequence[int]) -> np.ndarray:
    """(tracks, 2) in the joined tracks of so many keys."""
    ends = np.cumsum(counts, dtype=np.int32)
    return np.column_stack([ends - counts, ends - 1]).astype(np.int32)
