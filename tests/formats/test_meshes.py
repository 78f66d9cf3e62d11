"""Reading meshes and cylinders: their hulls, their mass, and what is said of them."""

import jax
import numpy as np
import pytest
import trimesh
from rigs import body, box, close, entity, turn
from scipy.spatial.transform import Rotation
from solids import PLATONIC, cylinder, die, mesh, scene

import jaxsim
from jaxsim._math.hulls import MAX_VERTICES, hull_of, platonic

pytestmark = pytest.mark.usefixtures("x64")
LUMP = np.random.default_rng(0).normal(size=(20, 3)) * [1, 2, 3] + [4, 5, 6]
SQUARE = [(-1, 0, -1), (-1, 0, 1), (1, 0, 1), (1, 0, -1)]


def solid(world, values=None):
    model, state = world.compile(values)
    return model.bodies.mass[1], state.position[1], model.bodies.inertia[1]


def extent(world):
    """The lowest and highest corner of the box around the first shape."""
    model, state = world.compile()
    centre = state.position[1] + model.shapes.offset[0]
    return centre - model.shapes.half[0], centre + model.shapes.half[0]


@pytest.mark.parametrize(
    ("name", "counts"),
    list(zip(PLATONIC, [(4, 4), (8, 6), (6, 8), (20, 12), (12, 20)], strict=True)),
)
def test_platonic_solids_keep_their_faces_when_turned_and_rounded(name, counts):
    vertices = Rotation.from_quat(turn((1, 2, 3), 50)).apply(platonic(name).vertices)
    for hull in (platonic(name), hull_of(vertices.round(4))):
        assert (len(hull.vertices), len(hull.faces)) == counts
        assert np.ptp(hull.planes()[1]) < 2e-4
    close(np.abs(platonic(name).vertices).max(axis=0), 1, 1e-15)


def test_a_finely_divided_box_with_rounding_errors_is_a_box():
    points = trimesh.creation.box([1, 2, 0.01]).subdivide().subdivide().subdivide().vertices
    turned = Rotation.from_quat(turn((1, 2, 3), 50)).apply(np.array(points)).astype(np.float32)
    hull = hull_of(turned)
    assert (len(hull.vertices), len(hull.faces)) == (8, 6)


@pytest.mark.parametrize("scale", [(1, 1, 1), (2, -0.5, 3)])
def test_a_hull_has_the_mass_properties_that_trimesh_finds(scale):
    shape = mesh(LUMP, density=2e-3, offset=(1, 2, 3))
    world = scene(body("lump", (10, 0, 0), shape, scale=scale), unit="cm")
    reference = trimesh.convex.convex_hull((LUMP + np.array([1, 2, 3])) * scale / 100)
    reference.density = 2e3
    mass, centre, inertia = solid(world)
    close(mass, reference.mass, rtol=1e-12)
    close(centre - np.array([0.1, 0, 0]), reference.center_mass, rtol=1e-12)
    close(inertia, reference.moment_inertia, 1e-15, 1e-10)


@pytest.mark.parametrize(
    ("unit", "metres"), [("decimetres", 0.1), ("μm", 1e-6), ("Yards", 0.9144), ("mi", 1609.344)]
)
def test_a_mesh_in_a_rare_unit_has_its_size(unit, metres):
    world = scene(body("cube", shape=die("cube", 1.0)), unit=unit)
    close(extent(world)[1], metres, rtol=1e-12)


def test_the_inertia_of_a_hull_follows_a_traced_scale():
    world = scene(body("cube", shape=die("cube", 1.0, density=1)))
    slope = jax.jit(jax.grad(lambda x: solid(world, {"cube.scale.x": x})[2][1, 1]))(2.0)
    close(slope, 8 / 3 * (3 * 2**2 + 1), rtol=1e-12)  # Of 8 x (x² + 1) / 3.


def test_a_cylinder_has_its_textbook_mass_and_a_sensor_none():
    zone = entity("zone", (5, 0, 0), box(1, sensor=True, density=9), parent="can")
    can = body("can", shape=cylinder(0.2, 0.25, density=10), scale=(1, 2, 1))
    world = scene(can, zone)
    mass, centre, inertia = solid(world)
    across = (3 * 0.2**2 + 0.5**2) / 12
    close(mass, 10 * np.pi * 0.2**2 * 0.5, rtol=1e-12)
    close(centre, 0)
    close(inertia, mass * np.diag([across, 0.2**2 / 2, across]), 1e-15)
    assert world.warnings == []


def test_a_collider_may_use_another_entitys_mesh_in_its_own_frame():
    drawn = {"id": "drawn", "components": die("cube")["with"]}
    drawn["components"]["rig.spatial.transform"] = {"position": [9, 9, 9], "scale": [5, 5, 5]}
    world = scene(body("cube", (1, 0, 0), {"kind": "mesh", "mesh": "drawn"}), drawn)
    close(extent(world), [[0.9, -0.1, -0.1], [1.1, 0.1, 0.1]], 1e-15)
    assert world.warnings == []
    assert scene(drawn).warnings == ["drawn: not simulated: rig.geometry.mesh"]


def test_vertices_that_no_index_uses_are_left_out():
    cube = trimesh.creation.box()
    world = scene(body("cube", shape=mesh([*cube.vertices, (9, 9, 9)], cube.faces * 1.0)))
    close(extent(world), [[-0.5], [0.5]], 1e-15)
    assert world.warnings == []


def test_a_dense_mesh_is_reduced_with_a_warning():
    ball = trimesh.creation.icosphere(3)
    world = scene(body("ball", shape=mesh(ball.vertices, ball.faces)))
    (warning,) = world.warnings
    assert f"reduced to {MAX_VERTICES} vertices" in warning
    assert 0.94 < world.compile()[0].shapes.hulls.offsets.min() < 1


def test_a_concave_mesh_gets_a_warning():
    ring = trimesh.creation.annulus(0.5, 1, 0.2, sections=8)
    world = scene(body("ring", shape=mesh(ring.vertices, ring.faces)))
    assert world.warnings == ["ring: its mesh is concave, and collides as its convex hull"]


@pytest.mark.parametrize(("order", "heights"), [(1, (-0.02, 0)), (-1, (0, 0.02))])
def test_a_flat_mesh_is_backed_behind_its_front(order, heights):
    world = scene(entity("sheet", shape=mesh(SQUARE, [0, 1, 2, 0, 2, 3][::order])))
    close(np.array(extent(world))[:, 1], heights, 1e-15)
    assert "flat" in world.warnings[0]


def extended(shape, kind):
    return shape | {"with": {"x.jaxsim.collider": {"kind": kind}}}


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ({"kind": "mesh"}, "collider.mesh: 'thing' has no rig.geometry.mesh"),
        (mesh([]), "positions: found 0 numbers"),
        (mesh(range(10)), "positions: found 10 numbers"),
        (mesh(range(12)), "positions: they lie on one line"),
        (mesh(np.ones(12)), "positions: they lie on one line"),
        (mesh(LUMP * 1e200), "positions: a number is too large"),
        (mesh(SQUARE, [0, 1, 4]), "indices: found 4. Write vertex numbers from 0 to 3"),
        (mesh(SQUARE, [0, 1, -1]), "indices: found -1"),
        (mesh(SQUARE, [0, 1, 2, 3]), "indices: found 4 numbers"),
        (cylinder(0.1, 0), "height: a cylinder needs a height"),
        (extended(box(), "cylinder"), "kind: a cylinder is sized by a capsule"),
        (extended(box(), "halfspace"), "Make 'thing' static or kinematic"),
    ],
)
def test_a_shape_that_cannot_be_made_is_refused(shape, message):
    with pytest.raises(jaxsim.SceneError, match=message):
        scene(body("thing", shape=shape))
