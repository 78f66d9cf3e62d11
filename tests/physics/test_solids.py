"""Hulls and cylinders in motion, against closed forms. Bodies rest within g dt² of touching."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rigs import DT, G, body, box, close, entity, floor, shipped, sphere, turn
from scipy.spatial.transform import Rotation
from scipy.stats import chisquare
from solids import PLATONIC, cylinder, die, ground, mesh, scene

import jaxsim
from jaxsim._math.hulls import platonic

pytestmark = pytest.mark.long

SKIN = G * DT**2
ON_ITS_SIDE = turn((1, 0, 0), 90)  # Its axis lies along Z.
FLOORS = pytest.mark.parametrize("base", [ground, floor])


def slope(degrees):
    return G * np.sin(np.radians(degrees)), -G * np.cos(np.radians(degrees)), 0


def roller(base, degrees=0, **fields):
    wheel = body("wheel", (0, 0.1, 0), cylinder(0.1, 0.3), ON_ITS_SIDE, **fields)
    return scene(base, wheel, gravity=slope(degrees))


def run(world, until, **options):
    result = world.run(until, backend="fused", **options)
    assert result.status == "ok"
    return result


@FLOORS
def test_a_cylinder_rolls_down_a_slope_at_two_thirds_of_the_pull(base):
    rolled = run(roller(base(), 20), 2)
    time, wheel = np.arange(2001) * DT, rolled.body("wheel")
    acceleration = 2 / 3 * G * np.sin(np.radians(20))
    close(wheel["position"][:, 0], acceleration * time**2 / 2, 1e-8)
    close(wheel["position"][:, 1:], [0.1, 0], 1e-8)
    close(wheel["angular_velocity"][:, 2], -acceleration * time / 0.1, 1e-6)


@FLOORS
def test_a_cylinder_stands_on_its_cap_until_its_weight_falls_outside(base):
    def tilt(degrees):
        standing = body("wheel", (0, 0.3, 0), cylinder(0.1, 0.6), turn((0, 1, 0), 50))
        path = run(scene(base(friction=2), standing, gravity=slope(degrees)), 2).body("wheel")
        return np.arccos(
            Rotation.from_quat(path["rotation"]).as_matrix()[:, 1, 1].clip(-1, 1)
        ).max()

    # A cap lies level on a polygon of 16 sides, which reaches 98 % of the radius.
    limit = np.degrees(np.arctan(0.1 / 0.3))
    assert tilt(0) < 1e-6
    assert tilt(0.97 * limit) < 2e-3  # Up to this tilt, in radians, it counts as level.
    assert tilt(1.02 * limit) > 1


def test_a_cylinder_leaves_a_tables_edge_at_the_textbook_angle():
    table = entity("floor", (-50, -0.5, 0), box(50, 0.5, 50, friction=2000))
    path = run(roller(table, velocity=(0.1, 0, 0), spin=(0, 0, -1)), 0.6).body("wheel")
    # It pivots until g cos(angle) = v²/r, where 3/4 (v² - 0.1²) = g r (1 - cos(angle)).
    cosine = (4 + 3 * 0.1**2 / (G * 0.1)) / 7
    close(
        path["velocity"][-1], [np.sqrt(G * 0.1 * cosine) * cosine, path["velocity"][-1, 1], 0], 2e-3
    )
    close(np.hypot(*path["position"][:100, :2].T), 0.1, 2 * SKIN)


def test_a_plank_on_rollers_moves_twice_as_fast_as_they_do():
    rolling = {"velocity": (0.25, 0, 0), "spin": (0, 0, -2.5)}
    rollers = [
        body(f"roller{x}", (x, 0.1, 0), cylinder(0.1, 0.5), ON_ITS_SIDE, **rolling) for x in (0, 1)
    ]
    plank = body("plank", (0.3, 0.25, 0), box(1.5, 0.05, 0.1), velocity=(0.5, 0, 0))
    moved = run(scene(ground(), *rollers, plank), 2)
    close(moved.body("plank")["position"][-1], [1.3, 0.25, 0], SKIN)
    close(moved.body("roller0")["position"][-1], [0.5, 0.1, 0], SKIN)


def test_three_logs_stand_only_with_enough_friction():
    def fall(friction):
        places = [(-0.1, 0.1, 0), (0.1, 0.1, 0.02), (0, 0.1 + 0.1 * 3**0.5, 0.01)]
        logs = [
            body(f"log{i}", at, cylinder(0.1, 0.6, friction=friction), ON_ITS_SIDE)
            for i, at in enumerate(places)
        ]
        return places[2][1] - run(scene(ground(), *logs), 1).body("log2")["position"][-1, 1]

    needed = np.tan(np.radians(15))
    assert abs(fall(1.05 * needed)) < 3 * SKIN
    assert fall(0.9 * needed) > 0.05


def prism(sides, radius):
    angles = 2 * np.pi * np.arange(sides) / sides
    return mesh([(radius * np.cos(a), y, radius * np.sin(a)) for a in angles for y in (-0.1, 0.1)])


@FLOORS
@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_a_plate_that_leans_on_a_ball_lies_still_on_any_of_its_sides(base, dtype):
    angles = np.radians(np.arange(15, 360, 30))
    corners = [(0.1 * np.cos(a), y, 0.1 * np.sin(a)) for a in angles for y in (-0.01, 0.01)]
    lean = Rotation.from_rotvec([0, 0, 0.2])
    centre = np.array([0, -lean.apply(corners)[:, 1].min(), 0])
    ball = entity("ball", centre + lean.apply([0.05, -0.02, 0.005]), sphere(0.01))
    for degrees in range(0, 360, 30):
        rotation = (lean * Rotation.from_quat(turn((0, 1, 0), degrees))).as_quat()
        leaning = scene(base(), ball, body("plate", centre, mesh(corners), rotation))
        plate = run(leaning, 0.5, dtype=dtype).body("plate")
        close(plate["position"] - centre, 0, SKIN)
        # What a solve may leave of the rim's speed.
        close(0.1 * plate["angular_velocity"][-100:], 0, 1e-4 * 4 * G * DT)


def test_a_stack_of_hulls_and_cylinders_stays_still():
    shapes = [prism(32, 0.2), die("cube"), die("cube"), cylinder(), cylinder(), prism(5, 0.15)]
    places = [(0.01 * (i % 3), 0.1 + 0.2 * i, 0) for i in range(len(shapes))]
    parts = [
        body(f"b{i}", at, shape, turn((0, 1, 0), 25 * i))
        for i, (at, shape) in enumerate(zip(places, shapes, strict=True))
    ]
    stack = run(scene(floor(), *parts), 3, record_every=10)
    for i, at in enumerate(places):
        close(stack.body(f"b{i}")["position"], at, SKIN)
        close(stack.body(f"b{i}")["velocity"][10:], 0, 1e-4 * 4 * G * DT)  # What a solve may leave.
    close(stack.force("floor", "normal")[-1], [0, -6 * G, 0], 1e-5)


def test_crossed_edges_bounce_along_their_common_normal():
    ridge = entity("ridge", (0, 0, 0), die("cube"), turn((1, 0, 0), 45))
    falling = body("cube", (0, 0.5, 0), die("cube", restitution=0.5), turn((0, 0, 1), 45))
    world = scene(ridge, falling, gravity=(0, 0, 0)).replace({"cube.velocity": (0, -2, 0)})
    cube = run(world, 0.2).body("cube")
    touch = 0.2 * 2**0.5
    close(cube["position"][-1], [0, touch + 0.2 - (0.5 - touch) / 2, 0], 1e-9)
    close(cube["angular_velocity"], 0, 1e-8)


@pytest.mark.parametrize(
    "shape", [die("cube", friction=0), cylinder(friction=0)], ids=["hull", "cap"]
)
def test_a_solid_slides_over_the_seam_between_two_tiles(shape):
    tiles = [entity(f"tile{x}", (x, -0.5, 0), box(0.5, friction=0)) for x in (0, 1)]
    slider = body("slider", (0, 0.1 - SKIN / 2, 0), shape, turn((0, 1, 0), 20), velocity=(1, 0, 0))
    close(run(scene(*tiles, slider), 1).body("slider")["velocity"], [1, 0, 0], 1e-6)


def thrown(shape):
    cube = body(
        "cube", (0, 0.3, 0), shape, turn((1, 2, 3), 40), velocity=(1, 0, 0), spin=(3, 1, -2)
    )
    return scene(ground(), cube)


def test_a_cubic_hull_tumbles_as_a_box_does_and_has_its_derivatives(x64):
    def moved(shape):
        def position(numbers):
            values = {"cube.velocity.x": numbers[0], "cube.friction": numbers[1]}
            model, state = thrown(shape).compile(values | {"cube.scale.y": numbers[2]})
            return (jaxsim.rollout(model, state, 300, 300).state.position[-1],) * 2

        return jax.jit(jax.jacfwd(position, has_aux=True))(jnp.array([1.0, 0.4, 1.2]))

    (slopes, place), (expected_slopes, expected) = moved(die("cube")), moved(box())
    assert np.abs(expected_slopes).max(axis=0).min() > 1e-3
    close(place, expected, 1e-6)
    close(slopes, expected_slopes, 1e-4)


def test_a_rolling_cylinder_has_the_derivatives_of_its_closed_form(x64):
    def spin(pull, radius):
        values = {"world.gravity.x": pull, "wheel.radius": radius, "wheel.position.y": radius}
        model, state = roller(ground()).compile(values)
        return -jaxsim.rollout(model, state, 500, 500).state.angular_velocity[-1, 2]

    exact = jax.grad(lambda pull, radius: 2 / 3 * pull * 0.5 / radius, (0, 1))
    close(jax.jit(jax.jacfwd(spin, (0, 1)))(2.0, 0.1), exact(2.0, 0.1), rtol=1e-6)


def test_a_tossed_cylinder_wobbles_without_gaining_energy():
    throws = Rotation.random(64, np.random.default_rng(0)).as_quat()
    values = {f"wheel.rotation.{axis}": throws[:, i] for i, axis in enumerate("xyzw")}
    world = roller(ground(), velocity=(1, 0, 0))
    world = world.replace({"wheel.height": 0.15, "wheel.position.y": 1, "wheel.restitution": 0.2})
    outputs = ["energy.kinetic", "energy.potential"]
    paths = jaxsim.sweep(world, values, 5, outputs, paired=True, record_every=1, backend="fused")
    energy = (paths["energy.kinetic"] + paths["energy.potential"]).values
    # Where a slide ends, the speed reported may be off by g dt, out of about 1 m/s.
    assert (energy - np.minimum.accumulate(energy, axis=1)).max() < G * DT


@pytest.mark.parametrize("name", PLATONIC)
def test_dice_come_to_rest_on_a_face_and_are_fair(name):
    throws, rng = 4096, np.random.default_rng(0)
    table = scene(ground(), body("die", (0, 0.15, 0), die(name, 0.02, restitution=0.3)), dt=2e-3)
    turns, spins = Rotation.random(throws, rng).as_quat(), rng.normal(0, 600, (throws, 3))
    starts = {f"die.rotation.{axis}": turns[:, i] for i, axis in enumerate("xyzw")}
    starts |= {f"die.angularVelocityDegrees.{axis}": spins[:, i] for i, axis in enumerate("xyz")}
    outputs = [f"die.rotation.{axis}" for axis in "xyzw"] + ["die.position.y", "energy.kinetic"]
    ends = jaxsim.sweep(table, starts, 3, outputs, paired=True, backend="fused")
    assert (ends["status"] == "ok").all()

    normals, offsets = platonic(name).planes()
    rotations = Rotation.from_quat(np.stack([ends[key] for key in outputs[:4]], axis=1))
    downward = rotations.inv().apply([0, -1, 0]) @ normals.T
    skin = G * 2e-3**2
    close(np.sqrt(2 * ends["energy.kinetic"]), 0, 1e-4 * 4 * G * 2e-3)  # What a solve may leave.
    close(ends["die.position.y"], 0.02 * offsets[0], 2 * skin)
    assert np.arccos(downward.max(axis=1).clip(max=1)).max() < 4 * skin / 0.02
    counts = np.bincount(downward.argmax(axis=1), minlength=len(normals))
    assert chisquare(counts).pvalue > 0.01


def test_the_shipped_dice_end_flat_on_the_table():
    table = shipped("dice")
    assert table.warnings == []
    end = run(table, 3)
    for name, solid in zip(("d4", "d6", "d8", "d12", "d20"), map(platonic, PLATONIC), strict=True):
        height = 0.015 * solid.planes()[1][0] / np.linalg.norm(solid.vertices[0])
        close(end.body(name)["position"][-1, 1], height, 2 * SKIN)
        close(end.body(name)["velocity"][-1], 0, 1e-4 * 4 * G * DT)
