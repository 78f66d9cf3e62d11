"""Meshes of several parts, and those whose hull would fill a hollow."""

import sys

import jax
import numpy as np
import pytest
import trimesh
from hollows import block, channel, clearance, cup, cup_blocks, hulls, turned
from rigs import body, box, close, entity, sphere
from robots import collision, components, inertial, joint, link, load_text, robot
from solids import ground, mesh, scene

import jaxsim

pytestmark = pytest.mark.long

BALL = link("ball", inertial(0.01, moments=[4e-7] * 3), collision('<sphere radius="0.01"/>'))
DROPPED = BALL + joint("free", "floating", "cup", "ball", at="0 0 0.03")
OPENING = (0, 0, 0.09)


@pytest.fixture
def load(tmp_path):
    def load(shape, *more, name="cup.stl", scale="1 1 1", **options):
        if shape is not None:
            shape.export(tmp_path / name)
        holder = link("cup", inertial(), collision(f'<mesh filename="{name}" scale="{scale}"/>'))
        return load_text(tmp_path, robot(holder, *more), **options)

    return load


@pytest.fixture
def no_coacd(monkeypatch):
    monkeypatch.setitem(sys.modules, "coacd", None)


def collider(shape, **fields):
    return mesh(shape.vertices, shape.faces, **fields)


def pebble(**fields):
    return body("ball", (0, 0, 1), sphere(0.01, **fields))


def test_a_ball_rests_on_the_base_of_a_cup_of_five_parts(load, tmp_path, no_coacd):
    world = load(trimesh.Scene(cup_blocks()), DROPPED, name="cup.obj")
    world.save(tmp_path / "saved.rigz")
    for own in (world, jaxsim.load(tmp_path / "saved.rigz")):
        assert own.warnings == []
        close(own.run(0.3).body("ball")["position"][-1], [0, 0, 0.02], 1e-4)


@pytest.mark.parametrize("kind", ["obj", "stl", "ply", "off", "glb", "dae"])
@pytest.mark.parametrize("is_named", [False, True])
def test_each_part_is_a_hull_in_every_format(load, no_coacd, kind, is_named, tmp_path):
    parts = cup_blocks()
    if is_named and kind == "dae":
        (tmp_path / "cup.dae").write_bytes(trimesh.exchange.dae.export_collada(parts))
        parts = None
    elif is_named and kind == "stl":
        (tmp_path / "cup.stl").write_text("\n".join(x.export(file_type="stl_ascii") for x in parts))
        parts = None
    else:
        gather = trimesh.Scene if is_named and kind in ("obj", "glb") else trimesh.util.concatenate
        parts = gather(parts)
    world = load(parts, name=f"cup.{kind}")
    assert world.warnings == []
    volumes = sorted(own.hull.solid().volume for own in hulls(world))
    close(volumes, sorted(part.volume for part in cup_blocks()), rtol=1e-5)


@pytest.mark.parametrize("mark", ["o", "g", "#"])
def test_blocks_of_quadrangles_that_are_wound_any_way(load, tmp_path, no_coacd, mark):
    sides = np.array(
        [[0, 1, 3, 2], [4, 5, 7, 6], [0, 1, 5, 4], [2, 3, 7, 6], [0, 2, 6, 4], [1, 3, 7, 5]]
    )
    lines = []
    for index, part in enumerate(cup_blocks()):
        lines += [f"{mark} part{index}", *(f"v {x} {y} {z}" for x, y, z in part.vertices)]
        lines += ["f " + " ".join(map(str, side)) for side in sides + 8 * index + 1]
    (tmp_path / "cup.obj").write_text("\n".join(lines))
    assert len(hulls(load(None, DROPPED, name="cup.obj"))) == 5


def test_the_faces_of_one_block_are_one_part_however_they_are_grouped(load):
    cube = trimesh.creation.box()
    faces = trimesh.Scene(cube.submesh(cube.facets))
    assert len(hulls(load(faces, DROPPED, name="cup.glb"))) == 1
    both_ways = np.stack([cube.faces, cube.faces[:, ::-1]], axis=1).reshape(-1, 3)
    assert len(hulls(load(trimesh.Trimesh(cube.vertices, both_ways), DROPPED))) == 1
    assert len(hulls(load(cube + trimesh.creation.box([0.1] * 3), DROPPED))) == 1


def test_a_surface_of_loose_triangles_is_one_hull(load):
    for divisions, others in ((1, ()), (3, (DROPPED,))):
        ball = trimesh.creation.icosphere(divisions, 0.05)
        apart = ball.triangles + 1e-3 * (ball.triangles_center[:, None] - ball.triangles)
        crumbs = trimesh.Trimesh(**trimesh.triangles.to_kwargs(apart), process=False)
        assert len(hulls(load(crumbs, *others))) == 1


def test_the_parts_of_a_collision_share_its_parameters(load):
    world = load(trimesh.util.concatenate(cup_blocks()), scale="1 -1 2")
    rough = world.replace({"cup.collision.friction": 0.9})
    assert [own.material.friction for own in hulls(rough)] == [0.9] * 5
    close(clearance(rough, (0, 0, 0.03)), 0.01, 1e-6)


def sealed():
    inner = block((-0.04, -0.04, 0.01), (0.04, 0.04, 0.09))
    inner.invert()
    return block((-0.05, -0.05, 0), (0.05, 0.05, 0.1)) + inner


def without_lid():
    cube = block((-0.05, -0.05, 0), (0.05, 0.05, 0.1))
    return trimesh.Trimesh(cube.vertices, cube.faces[cube.face_normals[:, 2] < 0.5])


def tray():
    profile = (0, 0), (0.15, 0), (0.15, 0.015), (0.14, 0.015), (0.14, 0.005), (0, 0.005)
    return turned(*profile, sections=4)


def washer():
    ring = trimesh.creation.annulus(0.03, 0.05, 0.01, sections=8)
    return trimesh.Trimesh(ring.vertices, ring.faces[ring.face_normals[:, 2] > 0.5])


HOLLOW = {
    "cup": cup,
    "tube": lambda: trimesh.creation.annulus(0.015, 0.02, 0.5, sections=8),
    "ring": lambda: trimesh.creation.torus(0.05, 0.01, 12, 6),
    "bowl": lambda: turned((0, 0), (0.1, 0.03), (0.1, 0.035), (0, 0.005)),
    "channel": channel,
    "tray": tray,
    "sealed": sealed,
    "without lid": without_lid,
    "small hole": lambda: trimesh.creation.annulus(0.012, 1, 0.2, sections=8),
    "washer": washer,
}


@pytest.mark.parametrize("name", HOLLOW)
def test_a_hollow_that_a_ball_could_enter_is_never_filled(load, no_coacd, name):
    shape = HOLLOW[name]()
    with pytest.raises(jaxsim.SceneError, match=r"hollow of 'cup'.*\[meshes\].*--hollows fill"):
        load(shape, DROPPED)
    with pytest.raises(jaxsim.SceneError, match=r"fill a hollow.*\[meshes\].*x.jaxsim.mesh"):
        scene(entity("cup", shape=collider(shape)), pebble())
    assert len(hulls(load(shape, DROPPED, hollows="fill"))) == 1
    assert len(hulls(load(shape, floating=True))) == 1


@pytest.mark.parametrize(
    ("name", "point", "gap"),
    [
        ("cup", (0, 0, 0.02), 0.01),
        ("tube", (0, 0, 0), 0.015 * np.cos(np.pi / 8)),
        ("channel", (0.02, 0.02, 0.05), 0.01),
        ("tray", (0, 0, 0.015), 0.01),
    ],
)
def test_its_pieces_follow_its_surface(load, name, point, gap):
    world = load(HOLLOW[name](), DROPPED)
    close(clearance(world, point), gap, 1e-3)
    assert len(hulls(world)) < 40
    close(clearance(jaxsim.from_dict(world.to_dict()), point), gap, 1e-3)


def test_pieces_are_the_same_each_time(load, monkeypatch):
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    assert load(channel(), DROPPED).to_dict() == load(channel(), DROPPED).to_dict()


def test_a_ball_falls_into_a_rig_cup_whose_scale_is_swept():
    upright = cup().apply_transform(trimesh.transformations.rotation_matrix(-np.pi / 2, (1, 0, 0)))
    world = scene(entity("cup", shape=collider(upright)), body("ball", (0, 0.05, 0), sphere(0.01)))
    ends = jaxsim.sweep(world, {"cup.scale.y": [1, 2]}, 0.3, "ball.position.y")
    close(ends["ball.position.y"], [0.02, 0.03], 2e-4)


def test_a_hollow_too_narrow_to_keep_is_refused(load):
    with pytest.raises(jaxsim.SceneError, match="too narrow"):
        load(HOLLOW["small hole"](), DROPPED)


def test_what_cannot_get_in_leaves_one_hull(load, no_coacd):
    dented = turned((0, 0), (0.05, 0), (0.049, 0.05), (0.05, 0.1), (0, 0.1))
    assert len(hulls(load(dented, DROPPED))) == 1
    thing = body("cup", shape=collider(cup()))
    for other in (ground(), entity("table", (0, -2, 0), box(1)), pebble(mask=2)):
        assert len(hulls(scene(thing, other))) == 1
    accepting = collider(cup())
    accepting["with"]["x.jaxsim.mesh"] = {"hollows": "fill"}
    assert len(hulls(scene(body("cup", shape=accepting), pebble()))) == 1


def test_a_link_of_the_same_robot_enters_only_with_self_collision(load):
    rail = link("rail", inertial()), joint("turn", "continuous", "cup", "rail")
    held = *rail, BALL, joint("drop", "prismatic", "rail", "ball", at="0 0 0.05", axis="0 0 1")
    assert clearance(load(cup(), *held), OPENING) < 0
    world = load(cup(), *held, self_collision=True)
    assert clearance(world, OPENING) > 0.02
    assert len(world.compile()[0].topology.pairs) == len(hulls(world))


def test_a_limb_is_cut_only_for_what_fits_in_it(tmp_path, no_coacd):
    channel().export(tmp_path / "limb.stl")

    def arm_and_cube(side, *hand, **options):
        limb = link("limb", inertial(), collision('<mesh filename="limb.stl"/>'))
        cube = link("cube", inertial(), collision(f'<box size="{side} {side} {side}"/>'))
        joints = joint("j", "continuous", "base", "limb"), joint("k", "floating", "base", "cube")
        return load_text(tmp_path, robot(link("base"), limb, cube, *joints, *hand), **options)

    hand = link("hand", inertial()), joint("wrist", "continuous", "limb", "hand")
    assert len(hulls(arm_and_cube(0.2, *hand))) == 1
    assert len(hulls(arm_and_cube(0.2, hollows={"*": "keep", "limb": "fill"}))) == 1
    for arguments in ((0.02, *hand), (0.2,)):
        with pytest.raises(jaxsim.SceneError, match="hollow of 'limb'"):
            arm_and_cube(*arguments, hollows={"base": "fill"})


def test_a_saved_hull_is_refused_once_something_could_enter_its_hollow(load):
    def with_ball(world):
        document = world.to_dict()
        document["entities"].append(pebble())
        return jaxsim.from_dict(document)

    close(components(load(cup()), "cup.collision")["x.jaxsim.mesh"]["filledDepth"], 0.037, 0.004)
    with pytest.raises(jaxsim.SceneError, match='hollows="keep"'):
        with_ball(load(cup()))
    assert clearance(with_ball(load(cup(), hollows="keep")), OPENING) > 0.02
    assert clearance(with_ball(load(cup(), hollows="fill")), OPENING) < 0


def test_a_rig_mesh_of_polygons_has_parts_too():
    whole = trimesh.util.concatenate(cup_blocks())
    shape = collider(whole)
    drawn = shape["with"]["rig.geometry.mesh"]
    drawn |= {"loops": drawn.pop("indices"), "loopSizes": [3] * len(whole.faces)}
    assert len(hulls(scene(entity("cup", shape=shape)))) == 5


@pytest.mark.parametrize("make", [cup, sealed, lambda: trimesh.creation.icosphere(3)])
def test_a_closed_mesh_weighs_what_it_encloses(make, x64):
    world = scene(body("it", shape=collider(make(), density=700)))
    model, state = jax.jit(lambda x: world.compile({"it.scale.x": x}))(2.0)
    reference = make().apply_scale([2, 1, 1])
    close(model.bodies.mass[1], 700 * reference.volume, rtol=1e-9)
    close(state.position[1], reference.center_mass, 1e-12)
    close(model.bodies.inertia[1] / 700, reference.moment_inertia, 1e-12, 1e-9)


def test_a_sensor_of_two_parts_is_one_sensor_with_a_gap():
    ends = block((-2, -1, -1), (-1, 1, 1)) + block((1, -1, -1), (2, 1, 1))
    zone = entity("zone", shape=collider(ends, sensor=True))
    ball = body("ball", (-1.5, 0, 0), sphere(0.1), velocity=(15, 0, 0), gravityScale=0)
    seen = scene(zone, ball).run(0.2, 100).sensor("zone")["overlap"]
    assert seen.tolist() == [True, False, True]


def test_the_options_are_checked(load, tmp_path):
    with pytest.raises(jaxsim.SceneError, match="Did you mean 'keep'"):
        load(cup(), hollows="kep")
    with pytest.raises(jaxsim.SceneError, match="Did you mean 'cup'"):
        load(cup(), hollows={"cups": "keep"})
    load(cup()).save(tmp_path / "a.rig")
    with pytest.raises(jaxsim.SceneError, match="for URDF robots"):
        jaxsim.load(tmp_path / "a.rig", hollows="fill")
