"""Convex shapes against height fields.

A search tries the faces, ridges and peaks of the cells under the shape. A contact counts only if
its normal is one that the surface has there, so seams and creases catch nothing. Those that are
kept are then worked out again, with derivatives.

Where a shape has more contacts than slots, it keeps those that are deep and far apart. A cylinder's
cap stands on eight points, which reach 92 % of its radius. An edge or a rim that a soft contact has
let sink into a sharp ridge can lose that contact, until another part meets the ground.
"""

from __future__ import annotations

import dataclasses
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxsim._math.spatial import Array, apply, cross, dot, norm, unit, where
from jaxsim._physics.collision.field_parts import Parts
from jaxsim._physics.collision.fields import Fan, Field, bottom
from jaxsim._physics.collision.shapes import Outlook, Placed, Touch, choose
from jaxsim._physics.collision.solids import Solid, across
from jaxsim._physics.loops import fill, fold, take, when

_FACE, _EDGE, _VERTEX, _BURIED = range(4)
_ALIKE = 1e-3  # Contacts that differ by less, in rad and in the shape's size, are one.
_DETOUR = 4  # A point does not leave by a face that is so many times as far as the nearest.


class _Found(NamedTuple):
    """Contacts, or one. An empty slot has an infinite gap."""

    gap: Array  # (slots,) m
    mark: Array  # (slots, 6) its normal, and its place on the shape over that one's size.
    # (slots, 5) int32: a fan's column and row; the kind of feature, and which; the shape's part.
    name: Array


@jax.jit
def _with_one_more(found: _Found, new: _Found, look: Array) -> _Found:
    """If the slots are full, the contact goes that is shallow and most like another."""
    slots = np.arange(len(found.gap), dtype=np.int32)

    def least_useful(_: Array) -> Array:
        gaps, marks = jnp.append(found.gap, new.gap), jnp.vstack([found.mark, new.mark])
        tilt = look - 2 * jnp.minimum(gaps.min(), 0)  # m of gap that a unit of unlikeness is worth.

        def worth(index: Array) -> Array:
            apart = jnp.abs(marks - take(marks, index)).sum(axis=1)
            nearest = where(np.arange(len(gaps)) == index, np.inf, apart).min()
            return tilt * nearest - take(gaps, index)

        return lax.map(worth, np.arange(len(gaps), dtype=np.int32)).argmin().astype(np.int32)

    is_empty = found.gap == np.inf
    is_alike = ~is_empty & (jnp.abs(found.mark - new.mark).sum(axis=1) < _ALIKE)
    is_free = where(is_alike.any(), is_alike, is_empty)
    slot = when(~is_free.any(), least_useful, is_free.argmax().astype(np.int32))
    return choose((slots == slot) & ~(is_alike & (found.gap <= new.gap)), new, found)


def _on_face(parts: Parts, fan: Fan, face: Array, corner: Array) -> Touch:
    normal = fan.normal(face)
    on_a = parts.corner(corner, normal)
    return Touch(normal, on_a, on_a - dot(on_a - fan.point, normal) * normal, jnp.array(True))


def _on_edge(parts: Parts, fan: Fan, edge: Array, side: Array) -> Touch:
    up = fan.normal(edge - 1) + fan.normal(edge)
    return parts.on_edge(side, fan.point, unit(fan.spoke(edge)), up)


def _on_vertex(parts: Parts, fan: Fan, _: Array, face: Array) -> Touch:
    return parts.on_vertex(face, fan.point)


def _under_surface(parts: Parts, field: Field) -> Touch:
    """Its lowest point, against the face that is straight above that."""
    point = parts.solid.support(jnp.array([0, 0, -1], field.half.dtype))
    height, slopes = field.surface(point)
    normal = unit(jnp.append(-slopes, 1))
    return Touch(normal, point, point + (height - point[2]) * normal[2] * normal, jnp.array(True))


def _entry(parts: Parts, touch: Touch, name: Array) -> _Found:
    shape = parts.solid.shape
    mark = jnp.append(touch.normal, touch.on_a / shape.size)
    return _Found(touch.core_gap - shape.radius, mark, name)


@dataclasses.dataclass(frozen=True)
class _Search:
    """Of one cell. All is frozen, and in the plan frame."""

    parts: Parts
    field: Field
    look: Array  # m: a wider gap is of no interest.
    slack: Array  # m, as the outlook's.
    vertex: Array
    fan: Fan

    @property
    def _eps(self) -> float:
        return float(jnp.finfo(self.look.dtype).eps)

    @property
    def _rounding(self) -> Array:
        """m, of a point."""
        return (
            8
            * self._eps
            * (jnp.abs(self.fan.point).sum() + self.field.half.sum() + self.parts.solid.shape.size)
        )

    @property
    def _flat(self) -> Array:
        """m, of a height."""
        return 8 * self._eps * (jnp.abs(self.fan.point[2]) + self.field.spacing.sum())

    def _gap(self, touch: Touch) -> Array:
        return touch.core_gap - self.parts.solid.shape.radius

    def _above(self, normal: Array) -> Array:
        """The shape's gap to a plane through the vertex."""
        solid = self.parts.solid
        return dot(solid.support(-normal) - self.fan.point, normal) - solid.shape.radius

    def _faces_away(self, normal: Array, directions: Array) -> Array:
        """Whether the surface, which runs in these directions, stays behind a contact's plane."""
        lean = self.parts.lean + self._eps**0.5
        return (dot(directions, normal) <= lean * norm(directions)).all()

    def _is_plausible(self, touch: Touch, kind: int) -> Array:
        """What lies behind a face or a ridge may have come out on the other side, or have a far
        shorter way out."""
        sunk = -touch.core_gap - self.slack - self._rounding

        def check(_: Array) -> Array:
            depths = self.field.depth(touch.on_a), self.parts.depth(touch.on_b)
            is_real = sunk <= _DETOUR * jnp.maximum(*depths)
            if kind != _EDGE:
                return is_real
            # Two sharp edges overlap though neither's point is within the other.
            shape = self.parts.solid.shape
            is_outermost = self._gap(touch) - self._above(touch.normal) <= _ALIKE * shape.size
            return is_real | (is_outermost & (sunk < shape.inner / _DETOUR))

        return when(sunk > 0, check, jnp.array(True))

    def _offer(self, found: _Found, touch: Touch, counts: Array, *name: Array) -> _Found:
        def keep(found: _Found) -> _Found:
            named = jnp.append(self.vertex, jnp.array(name, np.int32))
            return _with_one_more(found, _entry(self.parts, touch, named), self.look)

        return when(
            counts & touch.valid & (self._gap(touch) < self.look),
            lambda found: when(self._is_plausible(touch, name[0]), keep, found),
            found,
        )

    def face(self, found: _Found, face: Array) -> _Found:
        fan, normal = self.fan, self.fan.normal(face)

        def corners(found: _Found) -> _Found:
            first, second = fan.spoke(face), fan.spoke(face + 1)
            outward = unit(cross(jnp.stack([first, second - first, -second]), normal))
            offsets = jnp.array([0, dot(outward[1], first), 0])

            def visit(found: _Found, corner: Array) -> _Found:
                touch = _on_face(self.parts, fan, face, corner)
                beside = (dot(outward, touch.on_b - fan.point) - offsets).max()
                margin = self.look + self._rounding - jnp.minimum(touch.core_gap, 0)

                def offer(found: _Found) -> _Found:
                    # A face's plane holds wherever it runs within the ground, as past a crease.
                    is_grounded = self.field.depth(touch.on_b) >= -self._rounding
                    return self._offer(found, touch, is_grounded, _FACE, face, corner)

                return when((beside <= margin) & (self._gap(touch) < self.look), offer, found)

            return self.parts.each_corner(visit, found)

        return when((dot(normal, normal) > 0) & (self._above(normal) < self.look), corners, found)

    def edge(self, found: _Found, edge: Array) -> _Found:
        fan, spoke = self.fan, self.fan.spoke(edge)
        wings = jnp.stack([fan.spoke(edge - 1), fan.spoke(edge + 1)])

        def sides(found: _Found) -> _Found:
            along, beyond = unit(spoke), self._rounding + _ALIKE * self.parts.solid.shape.inner
            # No way out over a ridge is longer than that over one of its faces.
            normals = [fan.normal(face) for face in (edge - 1, edge)]
            least = jnp.array([where(dot(x, x) > 0, self._above(x), -np.inf) for x in normals])
            least = (
                least.max()
                - self.slack
                - self.parts.lean * self.parts.solid.shape.size
                - self._rounding
            )

            def visit(found: _Found, side: Array) -> _Found:
                touch = _on_edge(self.parts, fan, edge, side)
                place = dot(touch.on_b - fan.point, along)
                counts = (place >= -beyond) & (place <= norm(spoke) + beyond)
                counts &= self._faces_away(touch.normal, across(wings, along))
                counts &= self._gap(touch) >= least
                return self._offer(found, touch, counts, _EDGE, edge, side)

            return when(least < self.look, lambda x: self.parts.each_side(visit, x), found)

        # Six times the volume under the two faces, which is positive at a ridge.
        volume = dot(cross(spoke, wings[0]), wings[1])
        is_ridge = volume > self._flat * self.field.spacing.prod()
        is_post = (norm(spoke[:2]) == 0) & (spoke[2] != 0)  # Between two pieces of the walls.
        is_corner = ((self.vertex <= 0) | (self.vertex >= self.field.cells)).all()
        return when(is_ridge | (is_post & is_corner), sides, found)

    def peak(self, found: _Found) -> _Found:
        spokes = self.fan.spokes

        def visit(best: tuple[Touch, Array, Array], face: Array) -> tuple[Touch, Array, Array]:
            touch = self.parts.on_vertex(face, self.fan.point)
            touch = touch._replace(valid=self._faces_away(touch.normal, spokes))
            is_better = touch.valid & (~best[0].valid | (touch.core_gap > best[0].core_gap))
            return *choose(is_better, (touch, face), best[:2]), jnp.maximum(touch.core_gap, best[2])

        def faces(found: _Found) -> _Found:
            none = Touch._make([*[self.fan.point] * 3, jnp.array(False)])
            start = none, jnp.int32(0), jnp.full_like(self.look, -np.inf)
            touch, face, widest = self.parts.each_face(visit, start)
            # From within, it may have to leave by another face than the nearest.
            counts = (widest < 0) | (touch.core_gap == widest)
            return self._offer(found, touch, counts, _VERTEX, 0, face)

        return when((spokes[:3, 2] + spokes[3:, 2] < -self._flat).all(), faces, found)


def _search(parts: Parts, field: Field, look: Array, slack: Array, slots: int) -> _Found:
    def visit(found: _Found, vertex: Array, fan: Fan) -> _Found:
        search = _Search(parts, field, look, slack, vertex, fan)
        return search.peak(fold(search.edge, fold(search.face, found, 2), 3))

    gaps, marks = jnp.full(slots, np.inf, look.dtype), jnp.zeros((slots, 6), look.dtype)
    none = _Found(gaps, marks, jnp.zeros((slots, 5), np.int32))
    found = field.each_cell(parts.solid, look, visit, none)

    # Far under the surface, a shape may have no way out that is near enough to be found.
    lowest = _under_surface(parts, field)
    is_lost = (field.depth(lowest.on_a) > slack) & (found.gap.min() > -slack / 2)
    name = np.array([0, 0, _BURIED, 0, 0], np.int32)
    return choose(is_lost & (np.arange(slots) == 0), _entry(parts, lowest, name), found)


def _ranks(classes: Array) -> Array:
    """Each one's place if they were sorted, with equals left in order."""
    keys = len(classes) * classes.astype(np.int32) + np.arange(len(classes), dtype=np.int32)
    return (keys[:, None] > keys).sum(axis=1)


def _seats(found: _Found, field: Field, a: Placed, outlook: Outlook) -> Array:
    """Each contact's slot.

    Contacts come and go, but a slot remembers its load. So those that rest take the slots that bore
    one, and those that strike take the others, where they count as impacts.
    """
    if outlook.shifts is None:
        return jnp.arange(len(found.gap))
    slack, points = outlook.slack, field.plan.to_world(found.mark[:, 3:] * a.size)
    strikes = dot(field.turned_to_plan(outlook.shifts(points)), found.mark[:, :3]) < -slack
    classes = where(found.gap == np.inf, 2, where(strikes, 3, found.gap > slack))
    return (_ranks(classes)[:, None] == _ranks(outlook.loads <= 0)).argmax(axis=1)


def against_field(a: Solid, b: Field, outlook: Outlook, parts_of: type[Parts], slots: int) -> Touch:
    local = b.in_plan(a)
    parts, still, field = parts_of(local), local.frozen(), b.frozen()
    reach, slack = lax.stop_gradient((outlook.reach, outlook.slack))
    look = jnp.minimum(reach, field.farthest_look(still.shape))
    found = _search(parts_of(still), field, look, slack, slots)

    seats = _seats(found, field, still.shape, outlook)
    is_used = ((seats == np.arange(slots)[:, None]) & (found.gap < np.inf)).any(axis=1)

    def contact(slot: Array) -> tuple[Array, ...]:
        name = take(found.name, (seats == slot).argmax())
        fan, plan = b.fan(name[:2], bottom(still.shape, look)), b.plan
        ways = [lambda *x, way=way: way(parts, fan, *x) for way in (_on_face, _on_edge, _on_vertex)]
        ways.append(lambda *_: _under_surface(parts, b))
        normal, on_a, on_b, _ = lax.switch(name[2], ways, name[3], name[4])
        return apply(plan.axes, normal), plan.to_world(on_a), plan.to_world(on_b)

    blank = tuple(jnp.tile(x, (slots, 1)) for x in (b.shape.axes[:, 1], *[a.shape.centre] * 2))
    return Touch._make([*fill(contact, blank, slots, only=is_used), is_used])
