"""World scenes: each field, each rule of a step, rigid solids, saving and bad files."""

import copy
import json

import jax
import numpy as np
import pytest
from rigs import ROOT, G, close, document, rotate
from scipy.spatial.transform import Rotation
from scipy.stats import chisquare

import jaxsim
from jaxsim._formats.world.solids import angles_of
from jaxsim._math.hulls import platonic

pytestmark = pytest.mark.usefixtures("x64")

DT = 0.016
SKIN = G * DT**2 / 100 + 1e-9  # Within this of touching, a contact is left where it is.
NODE_KEYS = ("size", "radius")


def solid(id, type="sphere", at=(0, 0, 0), turned=(0, 0, 0), **fields):
    """A node and its body."""
    pose = dict(zip(("x", "y", "z", "rx", "ry", "rz"), (*at, *turned), strict=True))
    node = {"id": f"{id}-node", "type": type, "pose": pose}
    node |= {key: fields.pop(key) for key in NODE_KEYS if key in fields}
    return node, {"id": id, "nodeId": node["id"], **fields}


def written(*solids, **sim):
    nodes, bodies = ([pair[side] for pair in solids] for side in (0, 1))
    return {"version": 1, "nodes": nodes, "camera": {}, "sim": {**sim, "bodies": bodies}}


def world(*solids, rigid=False, **sim):
    return jaxsim.from_dict(written(*solids, **sim), rigid=rigid)


def in_space(*solids):
    return world(*solids, gravity=(0, 0, 0), ground={"y": -100})


def fixture(height=2):
    ball = solid("b1", at=(0, height, 0), restitution=0.45, velocity=(0.4, 0, 0.1))
    return world(ball, ground={"y": 0, "restitution": 0.35})


def starts(scene):
    return np.asarray(scene.initial_state().position[1:])


def test_a_ball_follows_plain_semi_implicit_euler():
    ball = solid("b", at=(1, 50, 2), velocity=(1, 2, 3))
    path = world(ball, gravity=(0.5, -G, 0)).run(100 * DT).body("b")
    x, v = np.array([1.0, 50, 2]), np.array([1.0, 2, 3])
    for step in range(1, 101):
        v += np.array([0.5, -G, 0]) * DT
        x += v * DT
        close([path["position"][step], path["velocity"][step]], [x, v], 1e-12)


def test_the_bounce_fixture_bounces_at_the_smaller_restitution_and_slides_for_ever():
    run = fixture().run(10)
    y, v = run.body("b1")["position"][:, 1] - 0.5, run.body("b1")["velocity"]
    close(v[:, ::2], [0.4, 0.1], 1e-13)
    # The steps lie on a parabola that starts at g dt / 2, so v² + 2 g y is known between bounces.
    energy = (v[:, 1] - G * DT / 2) ** 2 + 2 * G * y
    first, second = np.flatnonzero(np.diff(v[:, 1]) > 0)[:2] + 1
    close(energy[first:second] / energy[0], 0.35**2, 1e-12)
    close(np.diff(v[first:second, 1]), -G * DT, 1e-12)
    close(np.diff(y[first:second]), v[first + 1 : second, 1] * DT, 1e-12)
    assert y.min() > -SKIN
    close(y[-1], 0, SKIN)
    assert run.status == "ok"


@pytest.mark.parametrize(("own", "ground", "e"), [(0.9, 5, 0.6), (0.2, 0.5, 0.2), (-1, 0.5, 0)])
def test_restitution_is_clamped_and_the_smaller_counts(own, ground, e):
    ball = solid("b", at=(0, 3, 0), velocity=(0, -3, 0), restitution=own)
    scene = world(ball, gravity=(0, 0, 0), ground={"y": 1, "restitution": ground})
    close(scene.run(1).body("b")["velocity"][-1], [0, 3 * e, 0], 1e-9)


@pytest.mark.parametrize(("speed", "bounces"), [(1.9, False), (2.1, True)])
def test_an_approach_slower_than_two_steps_of_gravity_does_not_bounce(speed, bounces):
    # Gravity along the ground sets the threshold, and leaves the approach alone.
    ball = solid("b", at=(0, 0.6, 0), velocity=(0, -speed * G * DT, 0))
    run = world(ball, gravity=(G, 0, 0), dt=1).run(1, dt=DT)
    close(run.body("b")["velocity"][-1, 1], 0.4 * speed * G * DT * bounces, 1e-9)


@pytest.mark.parametrize(
    ("kinds", "at", "normal"),
    [
        (("sphere", "sphere"), (2, 0.6, 0), (0.8, 0.6, 0)),  # The line of centres.
        (("sphere", "cube"), (2, 0.8, 0), (0.8, 0.6, 0)),  # To the box's nearest point.
        (("octahedron", "cube"), (2, 0.8, 0.3), (1, 0, 0)),  # The axis of least overlap.
    ],
)
def test_two_bodies_exchange_the_textbook_impulse(kinds, at, normal):
    first = solid("a", kinds[0], velocity=(2, 0, 0), mass=2, restitution=0.5)
    run = in_space(first, solid("b", kinds[1], at, turned=(10, 45, 20), mass=3)).run(1)
    # An impact on a curved surface is dated by a parabola, whose error is of the third order.
    impulse = 1.4 * 2 * normal[0] / (1 / 2 + 1 / 3) * np.array(normal)
    close(run.body("a")["velocity"][-1], [2, 0, 0] - impulse / 2, 1e-4)
    close(run.body("b")["velocity"][-1], impulse / 3, 1e-4)
    turned = Rotation.from_euler("xyz", (10, 45, 20), degrees=True).as_quat()
    close(run.body("b")["rotation"], turned, 1e-14)


def test_a_body_under_the_ground_is_lifted_without_speed():
    scene = world(solid("b", velocity=(1, 0, 0)))
    ball = scene.run(1).body("b")
    close([ball["position"][:, 1], ball["velocity"][:, 1] + 0.5], 0.5, 1e-9)
    assert scene.warnings[0].startswith("b: it overlaps")
    thrown = world(solid("b", velocity=(0, -2, 0)), gravity=(0, 0, 0)).run(DT)
    close(thrown.body("b")["velocity"][1, 1], 0.8, 1e-9)


@pytest.mark.parametrize(
    ("kinds", "at", "push"),
    [
        (("sphere", "sphere"), (0.3, 0.4, 0), (0.3, 0.4, 0)),
        (("sphere", "sphere"), (0, 0, 0), (0, 1, 0)),
        (("cube", "sphere"), (0.62, 0.66, 0), (0.18, 0.24, 0)),
        (("cube", "sphere"), (0.1, 0, -0.3), (0, 0, -0.7)),
        (("cube", "cube"), (0.2, 0.1, 0.7), (0, 0, 0.3)),
    ],
)
def test_bodies_that_overlap_part_in_proportion_to_inverse_mass(kinds, at, push):
    push = np.array(push)
    pair = solid("a", kinds[0]), solid("b", kinds[1], at, mass=3)
    close(starts(in_space(*pair)), [-0.75 * push, at + 0.25 * push], 1e-14)
    pair[0][1]["awake"] = False
    close(starts(in_space(*pair)), [[0, 0, 0], at + push], 1e-14)


def test_a_heap_at_the_origin_becomes_a_tower_traced_or_not():
    heap = world(*(solid(name, "cube") for name in "abcdefghij"))
    close(starts(heap), [[0, level + 0.5, 0] for level in range(10)], 1e-3)
    traced = jax.jit(lambda mass: heap.initial_state({"a.mass": mass}).position[1:])(1.0)
    close(traced, starts(heap), 1e-12)


def test_the_bouncing_solids_come_to_rest_on_the_ground_and_the_sleeping_plinth():
    scene = jaxsim.load(ROOT / "scenes" / "world" / "bouncing-solids.json")
    run = scene.run(6)
    heights = [run.body(name)["position"][-1, 1] for name in scene.bodies]
    close(heights, [0.5] * 5 + [1.5, 0.5], SKIN)
    close(run.body("stand")["position"], [3.75, 0.5, 0])
    assert (run.status, scene.warnings) == ("ok", [])


@pytest.mark.parametrize(
    "kind", ["tetrahedron", "cube", "octahedron", "dodecahedron", "icosahedron"]
)
def test_a_size_is_an_edge_or_three_extents(kind):
    def height(**fields):
        return starts(world(solid("b", kind, turned=(0, 0, 30), **fields)))[0, 1]

    hull = platonic(kind)
    edge = np.linalg.norm(np.subtract(*hull.vertices[list(hull.faces[0][:2])]))
    close(height(size=3), 3 / edge, 1e-14)
    close([height(), height(size=[1, 4, 6]), height(size=[1, 4, 6], shape="sphere")], [0.5, 2, 3])


def test_a_picture_runs_and_saves_unchanged():
    nodes = [solid("a", "hexahedron", size=1)[0], solid("b", at=(0.8, 0.5, 0), radius=0.55)[0]]
    picture = {"version": 1.0, "title": "Still life", "nodes": nodes, "camera": {"fov": 50}}
    scene = jaxsim.from_dict(picture)
    assert (scene.title, scene.bodies, scene.dt, scene.warnings) == ("Still life", [], DT, [])
    assert scene.run(1).final.to_dict() == picture


def test_the_platonic_scene_is_a_centred_row():
    nodes = jaxsim.world.create_five_solids_scene().to_dict()["nodes"]
    assert [node["type"][:4] for node in nodes] == ["tetr", "hexa", "octa", "dode", "icos", "sphe"]
    assert [node["pose"]["x"] for node in nodes] == [-3.75, -2.25, -0.75, 0.75, 2.25, 3.75]
    assert jaxsim.world.create_platonic_scene().to_dict()["nodes"] == nodes


def test_defaults_are_parameters_and_setting_one_edits_the_file():
    scene = world(solid("b1", at=(0, 2, 0)))
    known = scene.parameters()
    defaults = {"b1.restitution": 0.4, "b1.mass": 1, "sim.gravity.y": -G, "sim.dt": DT}
    assert (
        defaults | {"sim.ground.restitution": 0.4, "b1-node.radius": 0.5}
    ).items() <= known.items()
    assert scene.replace(known) is scene
    expected = scene.to_dict()
    expected["sim"] |= {"ground": {"y": 1}, "gravity": [0, -1, 0]}
    assert scene.replace({**known, "sim.ground.y": 1, "sim.gravity.y": -1}).to_dict() == expected
    with pytest.raises(jaxsim.SceneError, match="above 0"):
        scene.replace({"b1-node.radius": 0})


def test_a_sweep_sees_the_cap_and_flags_what_no_file_could_hold():
    scene = world(solid("b", at=(0, 1, 0), velocity=(0, -2, 0)), gravity=(0, 0, 0))
    values = {"b.restitution": [0.1, 0.9], "b.mass": [1, -1], "sim.ground.restitution": 1}
    table = jaxsim.sweep(scene, values, 1.0, ["b.velocity.y"]).squeeze()
    close(table["b.velocity.y"][:, 0], [0.2, 1.2], 1e-9)
    assert set(table["status"][:, 1].values) == {"invalid parameter"}


def test_starting_higher_ends_lower_by_the_restitution():
    scene = world(solid("b", velocity=(0, -2, 0)), gravity=(0, 0, 0))

    def height(start):
        path = jaxsim.rollout(*scene.compile({"b-node.pose.y": start}), 50, 50)
        return path.body("b")["position"][-1, 1]

    close(jax.jacfwd(height)(1.003), -0.4, 1e-9)


def test_saving_writes_the_motion_keeps_the_rest_and_continues(tmp_path):
    ball = solid(
        "b", at=(0, 2, 0), turned=(1, 2, 3), restitution=0.9, angularVelocity=[1, 2, 3], tag=[1]
    )
    scene = jaxsim.from_dict(written(ball) | {"theme": "dark"})
    whole = scene.run(100 * DT).body("b")
    for steps in range(30, 70):  # On either side of two bounces.
        scene.run(steps * DT).final.save(tmp_path / "later.json")
        later = jaxsim.load(tmp_path / "later.json")
        close(later.run((100 - steps) * DT).body("b")["position"], whole["position"][steps:], 1e-9)
    expected = scene.to_dict()
    expected["nodes"][0]["pose"]["y"] = whole["position"][steps, 1]
    expected["sim"]["bodies"][0]["velocity"] = whole["velocity"][steps].tolist()
    assert later.to_dict() == expected
    close(whole["angular_velocity"], 0)


def pile(seed, kinds, rigid):
    draw = np.random.default_rng(seed).uniform
    places = [(draw(-0.4, 0.4), 0.7 + 1.8 * i, draw(-0.4, 0.4)) for i in range(len(kinds))]
    bodies = [
        solid(f"b{i}", kind, at=at, turned=draw(0, 90, 3).tolist(), mass=draw(0.5, 2))
        for i, (kind, at) in enumerate(zip(kinds, places, strict=True))
    ]
    return world(*bodies, rigid=rigid)


@pytest.mark.parametrize("rigid", [False, True])
def test_a_saved_pile_goes_on_as_if_it_had_not_stopped(tmp_path, rigid):
    for seed in range(3):
        scene = pile(seed, ["cube", "sphere", "cube", "sphere", "cube"], rigid)
        whole = scene.run(150 * DT)
        for steps in range(15, 150, 9):
            scene.run(steps * DT).final.save(tmp_path / "later.json")
            later = jaxsim.load(tmp_path / "later.json", rigid=rigid)
            rest = later.run((150 - steps) * DT)
            assert later.warnings == []
            for name in scene.bodies:  # Rounding, grown by two seconds of impacts.
                for key in ("position", "velocity"):
                    close(rest.body(name)[key], whole.body(name)[key][steps:], 1e-7)


@pytest.mark.parametrize("change", [{"b0-node.pose.y": 0.2}, {"b1-node.radius": 0.9}])
def test_a_saved_pile_that_is_then_edited_starts_afresh(change):
    later = pile(0, ["cube", "sphere", "cube", "sphere", "cube"], False).run(100 * DT).final
    content = later.replace(change).to_dict()
    edited = jaxsim.from_dict(content)
    del content["sim"]["x.jaxsim.solver"]
    runs = edited.run(20 * DT), jaxsim.from_dict(content).run(20 * DT)
    assert edited.warnings
    close(*(run.body("b1")["position"] for run in runs))


# Closed forms, per unit mass and squared edge.
@pytest.mark.parametrize(
    ("kind", "moment"),
    [
        ("tetrahedron", 1 / 20),
        ("cube", 1 / 6),
        ("octahedron", 1 / 10),
        ("dodecahedron", (95 + 39 * 5**0.5) / 300),
        ("icosahedron", (3 + 5**0.5) / 20),
    ],
)
def test_a_rigid_solid_has_its_true_inertia_and_starts_on_the_ground(kind, moment):
    model, state = world(
        solid("b", kind, turned=(10, 20, 30), size=2, mass=3), rigid=True
    ).compile()
    close(model.bodies.inertia[1], 3 * 4 * moment * np.eye(3), 1e-12)
    hull = platonic(kind)
    edge = np.linalg.norm(np.subtract(*hull.vertices[list(hull.faces[0][:2])]))
    corners = rotate(np.array(state.rotation[1]), 2 / edge * hull.vertices) + state.position[1]
    close(corners[:, 1].min(), 0, 1e-14)


def test_a_rigid_ball_slides_until_it_rolls():
    ball = solid("b", at=(0, 0.5, 0), velocity=(7, 0, 0), angularVelocity=(0, 90, 0), friction=0.2)
    path = world(ball, ground={"friction": 0.4}, rigid=True).run(2).body("b")
    close(path["velocity"][10, 0], 7 - 0.3 * G * 10 * DT, 1e-6)
    close(
        [path["velocity"][-1], path["angular_velocity"][-1]], [[5, 0, 0], [0, np.pi / 2, -10]], 1e-6
    )


def test_the_dice_tumble_come_to_rest_on_a_face_and_continue_rigid():
    scene = jaxsim.load(ROOT / "scenes" / "world" / "dice.json", rigid=True)
    run, rest = scene.run(3, 100), scene.run(0.1).final.run(0.1)
    for name, node in zip(scene.bodies, scene.to_dict()["nodes"], strict=True):
        die = run.body(name)
        normals, _ = platonic(node["type"]).planes()
        close(rotate(die["rotation"][-1], normals)[:, 1].min(), -1, 1e-6)
        close(die["velocity"][-1], 0, 1e-5)
        close(rest.body(name)["position"][-1], die["position"][2], 1e-6)
        close(abs(rest.body(name)["rotation"][-1] @ die["rotation"][2]), 1, 1e-6)
    assert (run.status, scene.warnings) == ("ok", [])


def test_a_solid_thrown_at_the_default_step_is_a_fair_die():
    throws, draw = 4096, np.random.default_rng(0).uniform
    angles = Rotation.random(throws, random_state=1).as_euler("xyz", degrees=True)
    values = {f"b-node.pose.r{axis}": own for axis, own in zip("xyz", angles.T, strict=True)}
    values |= {f"b.angularVelocity.{axis}": draw(-400, 400, throws) for axis in "xyz"}
    die = world(solid("b", "icosahedron", at=(0, 2, 0), velocity=(1, 0, 0)), rigid=True)
    table = jaxsim.sweep(die, values, 10.0, paired=True)
    normals, _ = platonic("icosahedron").planes()
    up = rotate(table["b.rotation"].values[:, None], normals)[..., 1]
    close(up.min(axis=1), -1, 1e-7)  # A tilt of two skins across a face.
    close(table["b.angular_velocity"], 0, 1e-9)
    assert chisquare(np.bincount(up.argmin(axis=1), minlength=20)).pvalue > 1e-3


@pytest.mark.parametrize("angles", [(10, 20, 30), (-170, -80, 100), (25, 90, 40), (25, -90, 40)])
def test_saved_angles_give_back_the_rotation_even_at_a_quarter_turn(angles):
    rotation = Rotation.from_euler("xyz", angles, degrees=True)
    back = Rotation.from_euler("xyz", angles_of(-rotation.as_quat()), degrees=True)
    close(back.as_matrix(), rotation.as_matrix(), 1e-14)


def test_what_has_no_effect_is_said():
    ball = solid("b", at=(0, 1, 0), size=2, angularVelocity=(1, 0, 0), friction=1, Mass=2, color=3)
    with pytest.warns(UserWarning, match="Did you mean 'mass'"):
        warnings = world(ball, integrator="rk4").warnings
        assert len(world(ball, rigid=True).warnings) == 2
    places = ["$.sim.bodies[0].Mass", "$.sim.integrator", "b-node", "b", "b"]
    assert [warning.split(":")[0] for warning in warnings] == places
    assert warnings[0].endswith("Did you mean 'mass'?")
    asleep = solid("b", "cube", awake=False, velocity=(1, 0, 0), shape="sphere")
    assert [w.split(": ")[1] for w in world(asleep, rigid=True).warnings] == ["velocity", "shape"]


GOOD = written(solid("a", "cube", size=1), solid("b"), ground={})
GONE = object()


@pytest.mark.parametrize(
    ("place", "value", "words"),
    [
        *(("version", value, "the number 1") for value in (2, "1", True, None)),
        *((key, GONE, "required") for key in ("version", "nodes", "camera", "nodes.0.pose")),
        *((key, GONE, "required") for key in ("nodes.0.id", "nodes.0.type", "sim.bodies.0.nodeId")),
        ("nodes.0.type", "torus", "'dodecahedron'"),
        ("sim.bodies.0.shape", "box", "'aabb'"),
        ("nodes.1.id", "a-node", "also has the id"),
        ("sim.bodies.1.id", "a", "also has the id"),
        ("sim.bodies.1.nodeId", "a-node", "its own node"),
        ("sim.bodies.1.nodeId", "b_node", "Did you mean 'b-node'"),
        ("nodes.0.pose.x", float("nan"), "finite"),
        ("camera.fov", float("inf"), "finite"),
        ("sim.ground.y", "0", "without quotes"),
        ("sim.bodies", GOOD["sim"]["bodies"] * 501, "the limit is 1,000"),
        ("sim.bodies.0.awake", 1, "boolean"),
        *((key, [1, 1], "exactly 3") for key in ("sim.gravity", "camera.eye", "nodes.0.size")),
        *((key, 0, "than 0") for key in ("sim.dt", "sim.bodies.0.mass", "nodes.1.radius")),
        *(("nodes.0.size", value, "than 0") for value in (-1, [1, 0, 1])),
    ],
)
def test_a_bad_field_is_refused_by_name(tmp_path, place, value, words):
    bad = parent = copy.deepcopy(GOOD)
    *above, last = keys = [int(key) if key.isdigit() else key for key in place.split(".")]
    for key in above:
        parent = parent[key]
    parent[last] = value
    if value is GONE:
        del parent[last]
    (path := tmp_path / "bad.json").write_text(json.dumps(bad))
    with pytest.raises(jaxsim.SceneError) as caught:
        jaxsim.load(path)
    named = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
    assert str(caught.value).startswith(f"{path}: ${named}")
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("text", "option"),
    [
        (json.dumps(document()), {"rigid": True}),
        (json.dumps(GOOD), {"floating": True}),
        (json.dumps(GOOD), {"drives": {}}),
        ('\ufeff <robot name="r"><link name="base"/></robot>', {"rigid": True}),
    ],
)
def test_an_option_of_another_format_is_refused(tmp_path, text, option):
    (path := tmp_path / "scene").write_text(text, "utf-8")
    jaxsim.load(path)
    with pytest.raises(jaxsim.SceneError, match=f"{next(iter(option))}: this option is for"):
        jaxsim.load(path, **option)


def test_a_null_size_is_not_taken_silently():
    node = {"id": "die", "type": "cube", "pose": {}, "size": None}
    world = jaxsim.from_dict({"version": 1, "nodes": [node], "camera": {}})
    assert world.warnings == ["die: size: it is null, so the solid fills a 1 m box"]
