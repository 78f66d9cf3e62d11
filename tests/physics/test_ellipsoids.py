"""Ellipsoids, against brute force and closed forms. Bodies rest within g dt² of touching."""

import dataclasses

import jax
import numpy as np
import pytest
from grounds import collider, loose, ranges, reach_along, rolled_out, shape, started
from rigs import DT, G, close, total_energy
from scipy.spatial.transform import Rotation

import jaxsim
from jaxsim._description import Findings
from jaxsim._math.spatial import unit
from jaxsim._view import meshes

pytestmark = pytest.mark.usefixtures("x64")

SKIN = G * DT**2
FLOOR = shape("halfspace")
OTHERS = {
    ("sphere", "ellipsoid"): shape("sphere", radius=0.4),
    ("capsule", "ellipsoid"): shape("capsule", (0, 0.8, 0), 0.2),
    ("ellipsoid", "ellipsoid"): shape("ellipsoid", (0.3, 1.0, 0.6)),
    ("ellipsoid", "cylinder"): shape("cylinder", (0.6, 0.5, 0.6)),
    ("ellipsoid", "hull"): shape("hull", (1, 1, 1)),
    ("ellipsoid", "box"): shape("box", (0.9, 0.1, 0.7)),
}
COUNT = 60


def egg(*half, **fields):
    return shape("ellipsoid", half, **fields)


def widest_gaps(model, centres, axes, guesses):
    """The greatest gap along any direction, by a random search that includes the `guesses`."""
    rng = np.random.default_rng(0)

    def gaps(normals):
        reach = reach_along(model, 1, axes, -normals) + reach_along(model, 0, np.eye(3), normals)
        return (normals * centres[:, None]).sum(axis=-1) - reach

    normals = np.concatenate([unit(rng.normal(size=(COUNT, 1000, 3))), guesses[:, None]], axis=1)
    for turn in 0.2 * 0.7 ** np.arange(30):
        best = normals[np.arange(COUNT), gaps(normals).argmax(axis=1), None]
        normals = unit(best + turn * rng.normal(size=(COUNT, 30, 3)) * (np.arange(30) > 0)[:, None])
    return gaps(normals).max(axis=1)


def touching(kinds, half):
    """A model, and random centres and axes at which its ellipsoid just touches the other shape."""
    model, _ = started(OTHERS[kinds], loose(egg(*half), (0, 9, 0)))
    rng, low, high = np.random.default_rng(1), np.zeros((COUNT, 1)), np.full((COUNT, 1), 4.0)
    axes, ways = Rotation.random(COUNT, rng).as_matrix(), unit(rng.normal(size=(COUNT, 3)))
    for _ in range(20):
        middle = (low + high) / 2
        overlaps = collider(kinds)(model, middle * ways, axes, 9.0)[0] < 0
        low, high = np.where(overlaps, middle, low), np.where(overlaps, high, middle)
    return model, low * ways, axes


@pytest.mark.parametrize("half", [(0.5, 0.3, 0.2), (1, 0.1, 0.1), (1, 0.7, 0.05)])
@pytest.mark.parametrize("kinds", OTHERS, ids="-".join)
def test_the_gap_is_the_widest_along_any_direction(kinds, half):
    model, centres, axes = touching(kinds, half)
    for share in (2, 1, 0.99, 0.6, 0):
        gaps, touch = jax.tree.map(np.asarray, collider(kinds)(model, share * centres, axes, 9.0))
        normals = touch.normal[:, :1]
        reach = reach_along(model, 1, axes, -normals) + reach_along(model, 0, np.eye(3), normals)
        close(gaps, share * (normals * centres[:, None]).sum(axis=-1) - reach, 1e-12)
        if share > 0.9:
            close(gaps[:, 0], widest_gaps(model, share * centres, axes, normals[:, 0]), 1e-9)
        else:  # Far inside, it is a way out, but maybe not the shortest.
            assert (gaps < 0).all()


@pytest.mark.parametrize(
    "kinds", [("ellipsoid", x) for x in ("ellipsoid", "cylinder", "box")], ids="-".join
)
def test_slopes_in_place_and_size_are_right_and_finite_when_aligned(kinds):
    model, centres, axes = touching(kinds, (0.5, 0.3, 0.2))
    centres[:4], axes[:4] = [[0, 0, 0], [0, 0.8, 0], [1.1, 0, 0], [0.6, 0.8, 0]], np.eye(3)
    weights = np.random.default_rng(0).normal(size=(3, 3))

    def value(change):
        shapes = model.shapes._replace(half=model.shapes.half + change[3] * model.shapes.half)
        grown = dataclasses.replace(model, shapes=shapes)
        _, touch = collider(kinds)(grown, centres + change[:3], axes, 9.0)
        return sum(own[:, 0] @ weight for own, weight in zip(touch[:3], weights, strict=True))

    way = np.array([0.3, -0.5, 0.2, 0.4])
    pull = jax.vjp(value, np.zeros(4))[1]
    slopes = np.array([pull(row)[0] @ way for row in np.eye(COUNT)])
    assert np.isfinite(slopes).all()
    close(slopes[4:], (value(1e-6 * way) - value(-1e-6 * way))[4:] / 2e-6, 1e-7)


def rocking(a, b, tilt):
    """An ellipsoid (a, b, 0.1) that is let go on the floor, turned about Z."""
    height = ((a * np.sin(tilt)) ** 2 + (b * np.cos(tilt)) ** 2) ** 0.5
    return FLOOR, loose(egg(a, b, 0.1), (0, height, 0), (0, 0, tilt))


def frequency(a, b):
    """rad/s. It rolls on a radius of curvature of a²/b, with its centre b above the floor."""
    return (G * (a**2 / b - b) / ((a**2 + b**2) / 5 + b**2)) ** 0.5


def test_it_rocks_at_the_frequency_of_its_curvature():
    path = rolled_out(*rocking(0.2, 0.1, 1e-3), steps=2000)
    tilt = 2 * path.body("b1")["rotation"][:, 2]
    # The step and the amplitude each shift the phase by about 10⁻⁴ rad in these 20.
    close(tilt, 1e-3 * np.cos(frequency(0.2, 0.1) * path.t), 1e-6)


def test_the_slope_of_that_rocking_in_a_size():
    def tilt(a):
        path = jaxsim.rollout(*started(*rocking(a, 0.1, 1e-3)), 300, 300, backend="fused")
        return 2 * path.body("b1")["rotation"][-1, 2]

    expected = jax.grad(lambda a: 1e-3 * jax.numpy.cos(0.3 * frequency(a, 0.1)))(0.2)
    close(jax.grad(tilt)(0.2), expected, rtol=1e-3)


@pytest.mark.parametrize("friction", [0.0, 10.0])
def test_it_keeps_its_energy_and_its_touch_as_it_wobbles_and_spins(friction):
    half, turn = np.array([0.15, 0.08, 0.1]), Rotation.from_rotvec([0.3, 0, 0.4])
    up, spin = turn.as_matrix()[1], np.array([0.5, 3.0, 0.2])
    arm = turn.apply(half * unit(half * up))  # From the point of contact to the centre.
    own = loose(
        egg(*half, friction=friction), (0, arm[1], 0), turn.as_rotvec(), np.cross(spin, arm), spin
    )
    path = rolled_out(shape("halfspace", friction=friction), own, steps=2000)
    energy, moved = total_energy(path), path.body("b1")
    assert np.ptp(energy) < 1e-3 * path.energy()["kinetic"].max()
    ups = Rotation.from_quat(moved["rotation"]).as_matrix()[:, 1]
    close(moved["position"][:, 1], np.linalg.norm(ups * half, axis=1), 1.1 * SKIN)


def test_a_round_one_rolls_off_another_where_a_ball_would():
    dome = egg(0.3, 0.3, 0.3, friction=2000.0)
    ball = loose(egg(0.1, 0.1, 0.1), (0, 0.4, 0), velocity=(0.2, 0, 0), spin=(0, 0, -2))
    moved = rolled_out(dome, ball, steps=800).body("b1")
    # It leaves when g cos(angle) = v²/R, where 7/10 (v² - 0.2²) = g R (1 - cos(angle)).
    cosine = (10 + 7 * 0.2**2 / (G * 0.4)) / 17
    close(moved["velocity"][-1, 0], np.sqrt(G * 0.4 * cosine) * cosine, 2e-3)
    close(np.linalg.norm(moved["position"][:400], axis=1), 0.4, 1.1 * SKIN)


def test_a_ray_meets_it_on_its_surface():
    half, rng = np.array([0.5, 0.3, 0.2]), np.random.default_rng(0)
    starts = 2 * unit(rng.normal(size=(50, 3)))
    targets = half * unit(starts)  # The ray comes from outside of the tangent plane there.
    found = ranges(egg(*half), starts, unit(targets - starts))
    close(found, np.linalg.norm(targets - starts, axis=1), 1e-12)
    assert (ranges(egg(*half), starts, unit(starts)) == np.inf).all()


@pytest.mark.parametrize(("at", "overlaps"), [((0.25, 0.12, 0), False), ((0.2, 0.08, 0), True)])
def test_overlap_is_warned_of_by_its_surface_and_not_by_its_box(at, overlaps):
    findings = Findings("test")
    started(egg(0.2, 0.1, 0.1), loose(shape("sphere", radius=0.08), at), findings=findings)
    assert len(findings.warnings) == overlaps


def test_it_is_drawn_on_its_surface():
    points = meshes.shape_points(egg(0.5, 0.3, 0.2))
    close(np.linalg.norm(points / [0.5, 0.3, 0.2], axis=1), 1, 1e-12)
