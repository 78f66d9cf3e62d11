"""Distances and normals of hulls and cylinders, against a general optimiser."""

import functools
import itertools

import jax
import numpy as np
import pytest
from rigs import body, box, capsule, close, sphere
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation
from solids import cylinder, mesh, scene

from jaxsim._compiler import fuse
from jaxsim._physics.collision import Outlook, Placed, bounds, collide, solid

pytestmark = pytest.mark.long

GAP = 1e-3
POINTS = np.random.default_rng(1).normal(size=(24, 3))
LUMP = POINTS / np.linalg.norm(POINTS, axis=1, keepdims=True) * [1.0, 0.7, 0.5]
SHAPES = {
    "sphere": sphere(0.4),
    "capsule": capsule(0.3, 2.0),
    "cylinder": cylinder(0.6, 1.0),
    "hull": mesh(LUMP),
    "box": box(0.9, 0.5, 0.7),
}
PAIRS = [
    *(("sphere", "cylinder"), ("sphere", "hull"), ("capsule", "cylinder"), ("capsule", "hull")),
    *(("cylinder", "cylinder"), ("cylinder", "hull"), ("cylinder", "box")),
    *(("hull", "hull"), ("hull", "box")),
]


def nearest_points(kinds, model, placed):
    """Of two cores that are apart: a convex programme over a point in each one's own frame."""

    def inside(kind, half, x):
        if kind == "hull":
            count = len(model.topology.shapes[kinds.index("hull")].faces)
            hulls = model.shapes.hulls
            return hulls.offsets[:count] - hulls.normals[:count] @ x
        return np.array([half[0] ** 2 - x[0] ** 2 - x[2] ** 2 if kind == "cylinder" else 1.0])

    def apart(x):
        return placed[0].to_world(x[:3]) - placed[1].to_world(x[3:])

    halves = [own.half for own in placed]
    found = minimize(
        lambda x: apart(x) @ apart(x),
        np.zeros(6),
        jac=lambda x: 2 * np.append(apart(x) @ placed[0].axes, -apart(x) @ placed[1].axes),
        bounds=[(-half, half) for half in np.concatenate(halves)],
        constraints={
            "type": "ineq",
            "fun": lambda x: np.concatenate([*map(inside, kinds, halves, (x[:3], x[3:]))]),
        },
        method="SLSQP",
        options={"ftol": 1e-15, "maxiter": 300},
    )
    return apart(found.x)


@functools.cache
def collider(kinds):
    def deepest(model, a, b):
        a, b = (own._replace(inner=model.shapes.inner[i]) for i, own in enumerate((a, b)))
        solids = [solid(model, np.array([i]), np.int32(i), own) for i, own in enumerate((a, b))]
        touch = collide(kinds, *solids, Outlook(0 * a.centre, 0 * a.radius, 0 * a.radius + 0.1))
        gaps = jax.numpy.where(touch.valid, touch.core_gap - a.radius - b.radius, np.inf)
        return gaps.min(), touch.normal[gaps.argmin()]

    return jax.vmap(fuse(deepest, strict=True), (None, 0, 0))


def encounters(kinds, count):
    """Random poses, brought together along the line of their centres until `GAP` apart."""
    parts = [body(f"b{i}", shape=SHAPES[kind]) for i, kind in enumerate(kinds)]
    model = scene(*parts).compile()[0]
    plain, rng, cases = jax.tree.map(np.asarray, model), np.random.default_rng(0), []
    for _ in range(count):
        turns, way = Rotation.random(2, rng).as_matrix(), Rotation.random(rng=rng).as_matrix()[0]
        a, b = map(Placed, [3 * way, 0 * way], turns, plain.shapes.half, plain.shapes.radius)
        while True:
            apart = nearest_points(kinds, plain, (a, b))
            normal, gap = apart / np.linalg.norm(apart), np.linalg.norm(apart) - a.radius
            if gap < 1.5 * GAP:
                break
            a = a._replace(centre=a.centre - way * (gap - GAP) / (way @ normal))
        cases.append((a, b, gap, normal))
    return model, *jax.tree.map(lambda *leaves: np.stack(leaves), *cases)


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_gaps_and_normals_are_those_of_the_nearest_points(kinds, x64):
    model, a, b, gap, normal = encounters(kinds, 40)
    found = collider(kinds)(model, a, b)
    # A feature is kept until another is better by a ten-thousandth of the size, or about 0.01 rad.
    close(found[0], gap, 1e-4)
    close(found[1], normal, 0.02)
    assert np.median(np.linalg.norm(found[1] - normal, axis=1)) < 1e-6
    # Pushed in along the normal, they may find a shorter way out, but not a longer one.
    sunk, _ = collider(kinds)(model, a._replace(centre=a.centre - 2 * GAP * normal), b)
    assert ((gap - 2 * GAP - 1e-4 < sunk) & (sunk < 0)).all()


@pytest.mark.parametrize("kinds", PAIRS, ids="-".join)
def test_a_deep_overlap_is_found_and_none_is_made_up(kinds, x64):
    model, a, b, *_ = encounters(kinds, 40)
    for share in (0, 0.2, 0.4, 0.6, 0.8, 0.95, 1.01, 1.05, 1.2):
        gaps, _ = collider(kinds)(model, a._replace(centre=a.centre * share), b)
        assert ((gaps < 0) == (share < 1)).all()


def test_a_buried_cylinder_is_found_wherever_the_origin_is(x64):
    kinds, rng, count = ("cylinder", "box"), np.random.default_rng(0), 20_000
    model, a, b, *_ = encounters(kinds, 1)
    a, b = jax.tree.map(lambda x: np.repeat(x, count, 0), (a, b))
    a, b = (own._replace(axes=Rotation.random(count, rng).as_matrix()) for own in (a, b))
    ways = Rotation.random(count, rng).as_matrix()[:, 0]
    a = a._replace(centre=ways * rng.uniform(0, 1.8, (count, 1)))
    near, far = (
        collider(kinds)(model, *(own._replace(centre=own.centre + shift) for own in (a, b)))[0]
        for shift in (0, np.array([3, 1.5, -0.9]))
    )
    np.testing.assert_array_equal(far < 0, near < 0)


def test_a_box_meets_a_hull_as_a_hull_of_its_corners_does(x64):
    corners = np.array([*itertools.product((-0.9, 0.9), (-0.5, 0.5), (-0.7, 0.7))])
    twin = scene(body("a", shape=SHAPES["hull"]), body("b", shape=mesh(corners))).compile()[0]
    model, a, b, _, normal = encounters(("hull", "box"), 200)
    for depth in (0, 0.003, 0.05):
        sunk = a._replace(centre=a.centre - depth * normal)
        own, same = (
            collider(("hull", "box"))(model, sunk, b),
            collider(("hull", "hull"))(twin, sunk, b),
        )
        close(np.column_stack(own), np.column_stack(same), 1e-12)


def nudged(kinds, model, a, b, motion):
    """The gap and the normal once a has shifted and, to second order, turned by `motion` (6,)."""
    turning = jax.numpy.cross(motion[3:], np.eye(3)).T
    axes = a.axes + turning @ a.axes + turning @ turning @ a.axes / 2
    found = collider(kinds)(model, a._replace(centre=a.centre + motion[:3], axes=axes), b)
    return jax.numpy.column_stack(found)


@pytest.mark.parametrize("kinds", [PAIRS[4], PAIRS[5], PAIRS[8]], ids="-".join)
def test_derivatives_are_those_of_the_values_and_finite_when_aligned(kinds, x64):
    model, a, b, *_ = encounters(kinds, 40)
    # Axis on axis: face to face, side to side, and one inside the other.
    places = np.array([[0, 1, 0], [1.2, 0, 0], [1.5, 0, 0], [0, 0, 0], [0, 1.5, 0]])
    a.centre[:5], a.axes[:5], b.axes[:5] = places, np.eye(3), np.eye(3)
    weights = np.random.default_rng(0).normal(size=4)
    values = functools.partial(nudged, kinds, model, a, b)
    pull = jax.vjp(lambda motion: values(motion) @ weights, np.zeros(6))[1]
    slopes = np.array([pull(row)[0] for row in np.eye(40)])
    assert np.isfinite(slopes).all()
    differences = [(values(step) - values(-step)) @ weights / 2e-7 for step in 1e-7 * np.eye(6)]
    close(slopes[5:], np.transpose(differences)[5:], 1e-3, 1e-3)


@pytest.mark.parametrize("kinds", [x for x in PAIRS if bounds.has_rims(x)], ids="-".join)
def test_rims_rule_out_no_pair_within_reach_and_most_beyond(kinds, x64):
    _, a, b, gap, normal = encounters(kinds, 40)
    may_touch = jax.vmap(functools.partial(bounds.rims_may_touch, kinds))
    assert may_touch(a, b, gap + 1e-6).all()  # The programme is solved to about 1e-7.
    lifted = a._replace(centre=a.centre + 0.5 * normal)
    assert may_touch(lifted, b, gap + 0.5 + 1e-6).all()
    assert may_touch(lifted, b, gap).mean() < 0.5
