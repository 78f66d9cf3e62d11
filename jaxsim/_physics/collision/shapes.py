"""What the collision functions take and give."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._spatial import Array, apply, apply_transposed, dot


class Placed(NamedTuple):
    """A shape in the world: a box of `half` sides, its *core*, grown by `radius`."""

    centre: Array  # (3,)
    axes: Array  # (3, 3) columns
    half: Array  # (3,)
    radius: Array  # ()

    def to_local(self, point: Array) -> Array:
        return apply_transposed(self.axes, point - self.centre)

    def to_world(self, point: Array) -> Array:
        return self.centre + apply(self.axes, point)


class Touch(NamedTuple):
    """The slots of one pair: a point on each core, and the normal from b to a."""

    normal: Array  # (slots, 3)
    on_a: Array  # (slots, 3)
    on_b: Array  # (slots, 3)
    valid: Array  # (slots,) bool

    @property
    def core_gap(self) -> Array:
        return dot(self.normal, self.on_a - self.on_b)
