"""Height fields, against brute force, MuJoCo's rays and closed forms.

Most fields have 21 x 21 heights, and most runs `STEPS` steps, so that they share their kernels.
"""

import dataclasses

import jax
import numpy as np
import pytest
from grounds import collider, described, field, loose, ranges, rolled_out, sampled, shape, started
from rigs import DT, G, close, total_energy
from scipy.optimize import linprog
from scipy.spatial.transform import Rotation

import jaxsim
from jaxsim._compiler import kernel
from jaxsim._description import Findings
from jaxsim._math.spatial import Pose, dot, unit
from jaxsim._model.build import build
from jaxsim._physics.collision.overlaps import overlaps
from jaxsim._view import meshes

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

SKIN = G * DT**2
STEPS = 1500
ROUGH = np.random.default_rng(0).uniform(-1, 1, (21, 21))
SHAPES = {
    "sphere": shape("sphere", radius=0.1),
    "capsule": shape("capsule", (0, 0.15, 0), 0.05),
    "ellipsoid": shape("ellipsoid", (0.06, 0.15, 0.1)),
    "cylinder": shape("cylinder", (0.1, 0.08, 0.1)),
    "hull": shape("hull", (0.15, 0.15, 0.15)),
    "box": shape("box", (0.15, 0.05, 0.1)),
}
BALL, ROD, BRICK = SHAPES["sphere"], SHAPES["capsule"], SHAPES["box"]
LYING = (0, 0, np.pi / 2)  # A capsule, along X.


def moved(ground, thing, **settings):
    return rolled_out(ground, thing, steps=STEPS, **settings).body("b1")


def triangles_of(ground):
    """(T, 3, 3) of its surface."""
    vertices, triangles = meshes.field(ground)
    return vertices[triangles[: 2 * np.prod(np.array(ground.heights.shape) - 1)]]


def distances(points, triangles):
    """From each point to the nearest triangle."""
    arms, sides = points[:, None, None] - triangles, np.roll(triangles, -1, axis=1) - triangles
    normals = unit(np.cross(sides[:, 0], sides[:, 1]))
    shares = np.clip(dot(arms, sides) / dot(sides, sides), 0, 1)
    to_edges = np.linalg.norm(arms - shares[..., None] * sides, axis=-1).min(axis=-1)
    is_over = (dot(np.cross(sides, arms), normals[:, None]) >= 0).all(axis=-1)
    return np.where(is_over, abs(dot(arms[:, :, 0], normals)), to_edges).min(axis=1)


def first_touch(kind, ground, count):
    """A model, and random centres and axes at which its shape has come down onto the field."""
    model, _ = started(ground, loose(SHAPES[kind], (0, 9, 0)))
    rng, up = np.random.default_rng(1), np.array([0, 1, 0])
    axes, places = Rotation.random(count, rng).as_matrix(), rng.uniform(-0.2, 0.2, (count, 3))
    high, stride = places * (1 - up) + 0.4 * up, 0.002
    # In strides, and then in halves of the last, so that it is the first touch that is found.
    for length in [stride] * 300 + [stride / 2**n for n in range(1, 24)]:
        gaps, _ = collider((kind, "heightfield"))(model, high - length * up, axes, 0.01)
        high = high - length * up * (np.min(np.asarray(gaps), axis=1, keepdims=True) >= 0)
    return model, high, axes


@pytest.mark.parametrize(("half", "height"), [(0.4, 0.02), (1, 0.1), (9, 0.2)])
def test_a_balls_gap_is_its_distance_from_the_nearest_triangle(half, height):
    ground = field(height * ROUGH, (half, half))
    model, centres, axes = first_touch("sphere", ground, 200)
    for lift in (0.03, 0, -0.03):
        centres = centres + np.array([0, lift, 0])
        gaps, touch = collider(("sphere", "heightfield"))(model, centres, axes, 0.05)
        # Contacts within 0.001 rad of each other are one, and so are their gaps to 0.001² r.
        close(gaps.min(axis=1), distances(centres, triangles_of(ground)) - 0.1, 1e-7)
        nearest = np.arange(200), gaps.argmin(axis=1)
        close(distances(np.asarray(touch.on_b[nearest]), triangles_of(ground)), 0, 1e-3)
        close(touch.normal[nearest], unit(centres - touch.on_b[nearest]), 1e-9)


def depths(model, points):
    """About how far points lie within shape 1, in its own frame."""
    half, radius = model.shapes.half[1], model.shapes.radius[1]
    match model.topology.shapes[1].kind:
        case "ellipsoid":
            return (1 - np.linalg.norm(points / half, axis=-1)) * half.min()
        case "cylinder":
            radial = half[0] - np.linalg.norm(points[..., ::2], axis=-1)
            return np.minimum(radial, half[1] - abs(points[..., 1]))
        case "hull":
            return (model.shapes.hulls.offsets - points @ model.shapes.hulls.normals.T).min(axis=-1)
        case "box":
            return (half - abs(points)).min(axis=-1)
    return radius - np.linalg.norm(points - np.clip(points, -half, half), axis=-1)


@pytest.mark.parametrize(("half", "height"), [(0.4, 0.02), (1.5, 0.08)])
@pytest.mark.parametrize("kind", [*SHAPES][1:])
def test_a_shape_that_comes_down_touches_the_surface_and_is_nowhere_under_it(kind, half, height):
    ground = field(height * ROUGH, (half, half))
    model, centres, axes = first_touch(kind, ground, 40)
    gaps, touch = collider((kind, "heightfield"))(model, centres, axes, 0.01)
    points, triangles = (
        np.asarray(touch.on_b)[np.arange(40), gaps.argmin(axis=1)],
        triangles_of(ground),
    )
    # A ridge counts for a thousandth of the shape's inner radius past its end.
    close(distances(points, triangles), 0, 1e-4)
    close(depths(model, ((points - centres)[:, None] @ axes)[:, 0]), 0, 1e-4)
    shares = np.array([(i, j, 12 - i - j) for i in range(13) for j in range(13 - i)]) / 12
    for centre, own in zip(centres, axes, strict=True):
        near = triangles[np.linalg.norm(triangles.mean(axis=1) - centre, axis=1) < 0.2 + half / 10]
        assert depths(model, (shares @ near - centre) @ own).max() < 1e-7


@pytest.mark.parametrize("kind", ["capsule", "ellipsoid", "cylinder", "box"])
def test_slopes_of_contacts_are_right_and_finite_when_level(kind):
    model, centres, axes = first_touch(kind, field(0.02 * ROUGH, (0.4, 0.4)), 40)
    centres[:2], axes[:2] = [[0, 0.06, 0], [0.4, 0.06, 0.4]], np.eye(3)

    def value(change):
        rows = model.shapes
        rows = rows._replace(half=rows.half * (1 + change), heights=rows.heights + change * ROUGH.T)
        changed = dataclasses.replace(model, shapes=rows)
        _, touch = collider((kind, "heightfield"))(changed, centres + change, axes, 0.001)
        return (touch.valid * sum(touch[:3]).sum(axis=-1)).sum(axis=1)

    pull = jax.vjp(value, 0.0)[1]
    slopes = np.array([pull(row)[0] for row in np.eye(40)])
    assert np.isfinite(slopes).all()
    close(slopes[2:], (value(1e-8) - value(-1e-8))[2:] / 2e-8, 1e-4, rtol=1e-5)


@pytest.mark.parametrize("half", [0.7, 30])
def test_a_ball_rolls_down_a_planar_field_at_five_sevenths_of_the_pull(half):
    slope, across = 0.06, np.array([0.8, 0, 0.6])
    ground = sampled(lambda x, z: -np.tan(slope) * (0.8 * x + 0.6 * z), half=(half, half))
    down = np.cos(slope) * across - [0, np.sin(slope), 0]
    start = 0.1 * (np.sin(slope) * across + [0, np.cos(slope), 0])
    travel = 5 / 7 * G * np.sin(slope) * (np.arange(STEPS + 1) * DT) ** 2 / 2
    close(moved(ground, loose(BALL, start))["position"], start + np.outer(travel, down), 1e-8)


@pytest.mark.parametrize(
    ("own", "height", "turn"),
    [(BALL, 0.1, (0, 0, 0)), (ROD, 0.05, LYING), (BRICK, 0.05, (0, 1, 0))],
)
@pytest.mark.parametrize("velocity", [(1, 0, 0), (0.7, 0, -0.7), (0.9, 0, 0.3)])
def test_nothing_catches_on_the_seams_of_a_flat_field(own, height, turn, velocity):
    slippery = dataclasses.replace(own, material=shape("box", friction=0.0).material)
    start = np.array([0, height, 0]) - 0.75 * np.array(velocity)
    path = moved(field(0 * ROUGH, friction=0.0), loose(slippery, start, turn, velocity))
    close(path["velocity"], np.array(velocity), 1e-9)
    close(path["angular_velocity"], 0, 1e-8)


def test_a_ball_keeps_its_energy_as_it_rolls_over_a_crest():
    ground = sampled(lambda x, z: -0.1 * abs(x))
    ball = loose(BALL, (0, 0.1, 0), velocity=(0.05, 0, 0.02), spin=(0.2, 0, -0.5))
    path = rolled_out(ground, ball, steps=STEPS)
    assert path.body("b1")["position"][-1, 0] > 0.5
    assert np.ptp(total_energy(path)) < 1e-4 * path.energy()["kinetic"].max()


@pytest.mark.parametrize(
    "slopes",
    [
        [(1, 0), (-1, 0)],
        [(2, 1), (-1, -2), (-1, 1)],
        [(1, 0), (1, 1), (0, 1), (-1, 0), (-1, -1), (0, -1)],
    ],
    ids=["valley", "three faces", "six faces"],
)
def test_a_ball_comes_to_rest_between_faces(slopes):
    slopes = 0.4 * np.array(slopes)  # Along X and Z. Their creases are edges of the field.
    ground = sampled(lambda x, z: (np.stack([x, z], -1) @ slopes.T).max(axis=-1), half=(3, 3))
    normals = unit(np.insert(-slopes, 1, 1, axis=1))
    rest = linprog([0, 1, 0], -normals, np.full(len(slopes), -0.1), bounds=(-1, 1)).x
    rest[2] *= len(slopes) > 2
    path = moved(ground, loose(BALL, rest + np.array([0.001, 0.003, 0])))
    close(path["velocity"][-100:], 0, 1e-6)
    close(path["position"][-1, 1], rest[1], 2 * SKIN)
    assert (normals @ path["position"][-1]).min() > 0.1 - 1.1 * SKIN


def ridges(x, z):
    return 0.2 - abs(abs(x) - 0.1)


def peaks(x, z):
    return 0.2 * (np.isclose(abs(x), 0.1) & (abs(z) < 0.01))


@pytest.mark.parametrize("height", [ridges, lambda x, z: 0.2 - 0.5 * abs(x), peaks])
@pytest.mark.parametrize(("own", "turn"), [(ROD, LYING), (BRICK, (0, 0, 0))], ids=["rod", "brick"])
def test_ridges_and_peaks_hold_what_lies_across_them(own, turn, height):
    path = moved(sampled(height), loose(own, (0, 0.26, 0), turn))
    # Some of these are balanced, so they are judged before rounding can topple them.
    close(path["position"][100:500], [0, 0.25, 0], 2 * SKIN)


@pytest.mark.parametrize("own", [BALL, ROD, BRICK], ids=lambda own: own.kind)
@pytest.mark.parametrize("velocity", [(0, -300, 0), (300, 0, 0), (500, 0, 10)])
def test_nothing_fast_passes_through_the_ground_or_a_thin_wall(own, velocity):
    ground = sampled(lambda x, z: 9.0 * np.isclose(x, 0.5), friction=0.0)
    path = moved(ground, loose(own, (-0.5, 0.5, 0), velocity=velocity), gravity=(0, 0, 0))
    x, y, z = np.asarray(path["position"][:20]).T
    assert (y > 0.04).all()
    assert (x[(y < 9) & (abs(z) < 1)] < 0.5).all()


@pytest.mark.parametrize("own", [BALL, ROD], ids=lambda own: own.kind)
def test_what_ends_a_step_deep_in_a_wall_is_stopped_and_flagged(own):
    ground = sampled(lambda x, z: 9.0 * np.isclose(x, 0.5), friction=0.0)
    shot = loose(own, (-0.5, 0.5, 0), velocity=(1000, 0, 20))
    path = jaxsim.rollout(*started(ground, shot, gravity=(0, 0, 0)), STEPS, backend="fused")
    assert path.state.status != 0
    assert (path.body("b1")["position"][:8, 0] < 0.6).all()  # The wall's far foot.


@pytest.mark.parametrize("own", [BALL, BRICK], ids=lambda own: own.kind)
def test_what_leaves_its_edge_falls_and_meets_its_side(own):
    flat, height = field(0 * ROUGH, friction=0.0), own.half[1] + own.radius
    slippery = dataclasses.replace(own, material=flat.material)
    path = moved(flat, loose(slippery, (0.7, height, 0.2), velocity=(1, 0, 0)))
    close(path["position"][:280, 1], height, SKIN)
    assert path["position"][-1, 1] < -5
    path = moved(flat, loose(slippery, (1.3, -0.5, 0.2), velocity=(-1, 0, 0)))
    close(path["position"][-1, 0], 1 + own.half[0] + own.radius, 2 * SKIN)


@pytest.mark.parametrize("own", [BALL, ROD, BRICK], ids=lambda own: own.kind)
def test_what_is_buried_is_warned_of_and_lifted_out(own):
    ground, findings = field(0.03 * ROUGH), Findings("test")
    started(ground, loose(own, (0.1, 0.3, 0)), findings=findings)
    assert not findings.warnings
    started(ground, loose(own, (0.1, -0.6, 0)), findings=findings)
    assert findings.warnings == ["b1: it overlaps the ground, so a run first moves them apart"]
    path = moved(ground, loose(own, (0.1, -0.6, 0)))
    assert 0.02 < path["position"][0, 1] < 0.3
    close(path["velocity"][0], 0, 1e-9)


def test_the_slopes_of_a_balls_travel_in_the_heights():
    x = np.linspace(-30, 30, 21) + 0 * ROUGH

    def travel(heights):
        ball = loose(BALL, (2, -0.2 + 0.1 * np.hypot(1, 0.1) + 1e-3, -1))
        path = jaxsim.rollout(*started(field(heights, (30, 30)), ball), 500, 500, backend="fused")
        return path.body("b1")["position"][-1, 0]

    slopes = jax.grad(travel)(-0.1 * x)
    assert {*map(tuple, np.argwhere(slopes))} == {(10, 10), (10, 11), (11, 11)}  # Its triangle.
    change = 1e-6 * ROUGH
    close(
        (slopes * change).sum(),
        (travel(change - 0.1 * x) - travel(-change - 0.1 * x)) / 2,
        rtol=1e-5,
    )
    # Tilted about the ball, by which it goes 5/7 g t²/2 s/(1 + s²) along X, on a slope of s.
    expected = 5 / 7 * G * 0.5**2 / 2 * (1 - 0.1**2) / (1 + 0.1**2) ** 2
    close((slopes * (2 - x)).sum(), expected, rtol=2e-3)  # It first falls for 14 ms.


def test_rays_meet_the_triangles_that_mujoco_has():
    mujoco = pytest.importorskip("mujoco")
    heights, rng = (
        (ROUGH[:9, :14] - ROUGH[:9, :14].min()).astype(np.float32),
        np.random.default_rng(0),
    )
    theirs = mujoco.MjModel.from_xml_string(
        """<mujoco><asset><hfield name="f" nrow="9" ncol="14" size="2 1 0.2 99"/></asset>
        <worldbody><geom type="hfield" hfield="f"/></worldbody></mujoco>"""
    )
    theirs.hfield_data[:], data = heights.ravel(), mujoco.MjData(theirs)
    theirs.hfield_data[:] /= heights.max()
    mujoco.mj_forward(theirs, data)
    starts = rng.uniform([-3, -2, 0.25], [3, 2, 1], (400, 3))
    ways = unit(rng.uniform([-2.2, -1.2, -0.2], [2.2, 1.2, 0.3], (400, 3)) - starts)
    ways[:40], ways[40:80] = (0, 0, -1), unit(np.array([1, 0, -0.4]))
    expected = [
        mujoco.mj_rayHfield(theirs, data, 0, *ray) for ray in zip(starts, ways, strict=True)
    ]
    upright = Pose(np.zeros(3), Rotation.from_rotvec([np.pi / 2, 0, 0]).as_quat())
    ground = field(0.2 * theirs.hfield_data.reshape(9, 14).astype(float), (2, 1), pose=upright)
    found = ranges(ground, starts, ways)
    close(np.where(found < np.inf, found, -1), expected, 1e-6)  # Its heights are float32.
    assert (ranges(ground, starts / 4 - [0, 0, 1], ways) < 0).all()


def test_two_fields_of_different_sizes_and_a_sensor_that_sees_them():
    high = field(np.full((3, 5), 0.5), pose=Pose(np.array([3.0, 0, 0]), np.array([0, 0, 0, 1.0])))
    places = [(0, 0.09, 0), (0, 0.11, 0), (3, 0.59, 0.9), (3, 0.61, 0.9), (1.5, -1, 0), (0, -5, 0)]
    probes = [dataclasses.replace(BALL, sensor=f"s{i}") for i in range(len(places))]
    scene = described(field(np.zeros((4, 2))), *map(loose, probes, places))
    built = build(dataclasses.replace(scene, shapes=[*scene.shapes, high]), Findings("test"))
    found = jax.jit(overlaps)(built.model, Pose(built.state.position, built.state.rotation))
    assert found.tolist() == [True, False, True, False, False, True]


def test_a_batch_reads_a_large_field_in_place(monkeypatch):
    sizes, make = [], kernel.Kernel.__init__
    monkeypatch.setattr(
        kernel.Kernel,
        "__init__",
        lambda own, code, *rest: sizes.append(code.scratch_bytes) or make(own, code, *rest),
    )
    ground = sampled(lambda x, z: 0.01 * np.sin(9 * x), 1000, (20, 20))
    model, state = started(ground, loose(BALL, (0, 0.2, 0)))
    drop = jax.vmap(
        lambda own: jaxsim.rollout(model, own, 300, 300, backend="fused").state.position
    )
    close(drop(jax.tree.map(lambda x: np.stack([x] * 3), state))[:, 1, 1], 0.1, 0.01)
    assert 0 < max(sizes) < ground.heights.nbytes / 50


def test_a_dense_field_is_drawn_thinned_and_facing_out():
    ground = sampled(lambda x, z: x + 2 * z, 500)
    vertices, triangles = meshes.field(ground)
    a, b, c = vertices[triangles].swapaxes(0, 1)
    assert len(triangles) < 15_000
    assert (dot(np.cross(b - a, c - a), a - [0, -9, 0]) > 0).all()
    part, _ = meshes.field(ground, np.array([[0.1, 0, 0.5], [0.2, 0, 0.6]]))
    close([part.min(axis=0)[::2], part.max(axis=0)[::2]], [[0.1, 0.5], [0.2, 0.6]], 2 / 499)
