"""Reading Rig documents: what each field means, and what is said about bad ones."""

import copy
import json

import numpy as np
import pytest
from rigs import (
    SAMPLES,
    G,
    body,
    box,
    capsule,
    close,
    document,
    drive,
    entity,
    floor,
    hinge,
    joint,
    needs_samples,
    scene,
    shipped,
    sphere,
    turn,
    weightless,
)

import jaxsim

pytestmark = pytest.mark.usefixtures("x64")


def start(world, name, field="position"):
    return np.asarray(getattr(world.initial_state(), field)[1 + world.bodies.index(name)])


def test_parents_place_turn_and_scale_their_children():
    world = scene(
        body("ball", (1, 0, 0), sphere(0.1, offset=(0, 1, 0)), parent="arm"),
        entity("arm", (0, 0, 5), rotation=turn((0, 0, 1), 90), scale=(2, 2, 2)),
    )
    close(start(world, "ball"), [-2, 2, 5], 1e-14)
    close(world.compile()[0].shapes.radius, 0.2, 1e-15)
    assert world.warnings == []


def test_a_compound_has_the_mass_properties_of_its_parts():
    parts = [
        entity(f"half{x}", (x, 0, 0), box(0.5, 0.25, 0.1, density=100), parent="whole")
        for x in (0.5, 1.5)
    ]
    parts[1] = entity(
        "turned", (1.5, 0, 0), box(0.25, 0.5, 0.1, density=100), turn((0, 0, 1), 90), parent="whole"
    )
    compound = scene(body("whole"), *parts)
    bodies = compound.compile()[0].bodies
    close(start(compound, "whole"), [1, 0, 0], 1e-14)
    close(bodies.mass[1], 20, 1e-12)
    close(bodies.inertia[1], np.diag([0.0725, 1.01, 1.0625]) * 20 / 3, 1e-12)


def test_stated_inertia_is_a_tensor_about_the_stated_centre():
    stated = scene(
        body(
            "b",
            shape=box(),
            scale=(2, 2, 2),
            centerOfMass=(1, 0, 0),
            inertia=[4, 5, 6, -1, 0.5, 0.25],
        )
    )
    close(
        stated.compile()[0].bodies.inertia[1], [[4, -1, 0.5], [-1, 5, 0.25], [0.5, 0.25, 6]], 1e-13
    )
    close(start(stated, "b"), [2, 0, 0])


def test_gravity_can_be_scaled_or_replaced():
    world = scene(
        body("a", shape=sphere(), gravityScale=0.5),
        body("b", (1, 0, 0), sphere(), gravity=(1, 0, 0), gravityScale=9),
    )
    close(world.compile()[0].bodies.gravity[1:], [[0, -G / 2, 0], [1, 0, 0]])


def test_a_scene_in_millimetres_moves_like_the_same_in_metres():
    def machine(k, unit):
        return scene(
            entity("floor", (0, -0.5 * k, 0), box(5 * k, 0.5 * k, 5 * k)),
            body("cart", (0, 0.5 * k, 0), sphere(0.1 * k, density=500 / k**3)),
            body("arm", (0.3 * k, 0.5 * k, 0), inertia=[0.01 * k**2] * 3 + [0] * 3),
            body(
                "ball",
                (2 * k, 0.3 * k, 0),
                sphere(0.1 * k, restitution=0.9, restitutionThreshold=1.9 * k),
                velocity=(k, 0, 0),
            ),
            joint(
                "rail",
                "slider",
                "cart",
                axis=(1, 0, 0),
                max=0.2 * k,
                damping=3,
                velocity=0.1 * k,
                breakForce=5 * k,
            ),
            hinge("elbow", "arm", "cart", anchorB=(0, 0, 0), damping=0.1 * k**2),
            drive("push", "rail", mode="effort", target=4 * k),
            drive("lift", "elbow", stiffness=20 * k**2, damping=k**2, effort=4 * k**2, target=40),
            gravity=(0, -G * k, 0),
            unit=unit,
        ).run(1)

    metres, millimetres = machine(1, "m"), machine(1000, "mm")
    for name in ("cart", "arm", "ball"):
        close(millimetres.body(name)["position"], metres.body(name)["position"], 1e-7)


@pytest.mark.parametrize(
    ("a", "b", "friction", "restitution"),
    [
        (None, None, 0.5, 0.8),
        ("minimum", None, 0.2, 0.2),
        ("average", "multiply", 0.16, 0.16),
        ("maximum", "multiply", 0.8, 0.8),
        (None, "average", 0.5, 0.5),
    ],
)
def test_combine_rules(a, b, friction, restitution):
    def shape(value, rule):
        rules = {"frictionCombine": rule, "restitutionCombine": rule} if rule else {}
        return sphere(friction=value, restitution=value, **rules)

    surfaces = (
        scene(body("a", shape=shape(0.2, a)), body("b", shape=shape(0.8, b))).compile()[0].surfaces
    )
    close([surfaces.friction[0], surfaces.restitution[0]], [friction, restitution], 1e-15)


def colliding(*entities):
    world = scene(*entities)
    ends = world.compile()[0].topology.pair_bodies
    return {"".join(sorted(world.bodies[row - 1] for row in pair)) for pair in ends}


def test_each_mask_must_hold_the_others_layer():
    shapes = {
        "a": sphere(),
        "b": sphere(layer=1.0, mask=0b101),
        "c": sphere(layer=2, mask=0b001),
        "d": sphere(layer=40),
    }
    assert colliding(*(body(name, shape=shape) for name, shape in shapes.items())) == {
        "ab",
        "ac",
        "ad",
    }


@pytest.mark.parametrize(
    ("self_collide", "pairs"), [(False, {"ad", "bd", "cd"}), (True, {"ac", "ad", "bd", "cd"})]
)
def test_an_articulation_collides_with_itself_only_if_asked(self_collide, pairs):
    root = entity("a", shape=sphere(), rigidbody={}, articulation={"selfCollide": self_collide})
    links = [body("b", shape=sphere(), parent="a"), body("c", shape=sphere(), parent="b")]
    assert (
        colliding(
            root, *links, body("d", shape=sphere()), hinge("ab", "b", "a"), hinge("bc", "c", "b")
        )
        == pairs
    )


@pytest.mark.parametrize("ends", [("arm", "base"), ("base", "arm")])
def test_position_and_velocity_move_the_child_and_all_beyond_it(ends):
    sign = 1 if ends[0] == "arm" else -1
    world = weightless(
        body("base", bodyType="static"),
        body("arm", (1, 0, 0), box()),
        body("hand", (2, 0, 0), box()),
        joint("wrist", "slider", "hand", "arm", axis=(1, 0, 0), position=1.5, velocity=2),
        hinge(
            "shoulder",
            *ends,
            **{"anchorB" if sign == 1 else "anchorA": (0, 0, 0)},
            position=90 * sign,
            velocity=np.degrees(sign),
        ),
    )
    close(start(world, "hand"), [0, 2.5, 0], 1e-14)
    close(start(world, "hand", "velocity"), [-2.5, 2, 0], 1e-14)
    assert {w.split(":")[0] for w in world.warnings if "disagrees" in w} == {"wrist", "shoulder"}


def test_two_anchors_win_over_the_poses():
    world = scene(
        body("bob", (0, -1, 0), sphere()),
        hinge("pivot", "bob", anchorA=(0, 1, 0), anchorB=(0, 0, 0)),
    )
    close(start(world.replace({"pivot.anchorA.y": 3}), "bob"), [0, -3, 0], 1e-15)


def test_a_pose_is_read_on_the_turn_that_its_limits_allow():
    wound = weightless(
        body("w", shape=box(), rotation=turn((0, 0, 1), 170)), hinge("axle", "w", min=-200, max=45)
    )
    close(wound.parameters()["axle.position"], -190, 1e-12)
    assert wound.warnings == []


def test_a_bob_given_only_a_velocity_swings():
    world = scene(
        body("bob", (0, -2, 0), sphere(1e-6), velocity=(3, 0, 1)),
        hinge("pivot", "bob", anchorB=(0, 0, 0)),
    )
    close(start(world, "bob", "velocity"), [3, 0, 0], 1e-9)
    assert any("forbids" in warning for warning in world.warnings)


def test_a_spring_without_bounds_rests_at_its_length_at_load():
    run = scene(
        body("bob", (0, -2, 0), sphere()), joint("s", "spring", "bob", stiffness=100, damping=20)
    ).run(4)
    close(run.joint("s")["position"][-1], 2 + G / 100, 1e-9)


@pytest.mark.filterwarnings("ignore:.*did you mean")
def test_whatever_is_not_simulated_is_listed_by_id():
    ignored = [
        joint("glue", "fixed", "wall"),
        joint("socket", "ball", "bob", min=0),
        joint("loose", "distance", "bob"),
        drive("motor", "socket"),
        entity("typo", rigidbdy={}),
        {"id": "slanted", "components": {"rig.spatial.transform": {"shear": [1, 0, 0]}}},
        {"id": "extra", "components": {"x.acme.note": {"text": "kept"}}},
    ]
    scenes = [
        {"id": name, "components": {"rig.spatial.vertex": {}}} for name in ("first", "second")
    ]
    others = [entity("wall", (1, 0, 0), box()), body("bob", shape=sphere())]
    others.append(body("elsewhere", shape=sphere(), parent="second"))
    world = scene(*ignored, *scenes, *others, unit="px")
    expected = {entity["id"] for entity in ignored} | {"second", "elsewhere", "document"}
    assert {warning.split(":")[0] for warning in world.warnings} == expected
    assert any("did you mean rig.sim.rigidbody" in warning for warning in world.warnings)


def test_saving_keeps_everything_and_only_the_edit_changes(tmp_path):
    written = document(
        body("würfel 1.a", shape=box()),
        {"id": "x", "components": {"x.acme.note": {"n": [1, None]}}},
    )
    original = jaxsim.from_dict(written)
    original.replace({"würfel 1.a.friction": 0.1 + 0.2}).save(tmp_path / "new" / "edited.json")
    expected = original.to_dict()
    expected["entities"][1]["components"]["rig.sim.collider"]["friction"] = 0.1 + 0.2
    assert jaxsim.load(tmp_path / "new" / "edited.json").to_dict() == expected
    assert original.parameters()["würfel 1.a.friction"] == 0.5


@pytest.mark.parametrize("name", ["cube", "walker", "mallet"])
def test_setting_every_parameter_to_its_value_changes_nothing(name):
    world = shipped(name)
    assert world.replace(world.parameters()).to_dict() == world.to_dict()
    written, named = world.initial_state(), world.initial_state(world.parameters())
    for field in ("position", "rotation", "velocity", "angular_velocity"):
        close(getattr(named, field), getattr(written, field), 1e-14)


def test_a_field_that_two_components_share_names_its_component():
    both = entity(
        "elbow", (0, 1, 0), box(), rigidbody={}, joint={"kind": "hinge", "a": "elbow", "b": None}
    )
    names = scene(both).parameters()
    assert {
        "elbow.joint.position",
        "elbow.transform.position.y",
        "elbow.mass",
        "elbow.drag",
    } <= names.keys()


def test_the_world_has_parameters_even_if_the_file_does_not_mention_it():
    bare = jaxsim.from_dict({"rig": "1.0.0", "entities": [body("b", shape=sphere())]})
    assert bare.parameters()["world.gravity.y"] == -G
    close(bare.replace({"world.gravity.y": -1}).compile()[0].bodies.gravity[1], [0, -1, 0])


GOOD = document(
    floor(), body("ball", (0, 1, 0), capsule()), hinge("pin", "ball", "floor", min=0, max=9)
)


@pytest.mark.parametrize(
    ("index", "component", "field", "value", "words"),
    [
        (2, "sim.rigidbody", "mass", 0, "greater than 0"),
        (2, "sim.rigidbody", "mass", "2", "without quotes"),
        (2, "sim.rigidbody", "mass", True, "must be a number"),
        (2, "sim.rigidbody", "mass", float("nan"), "finite"),
        (2, "sim.rigidbody", "Mass", 1, "Did you mean 'mass'"),
        (2, "sim.rigidbody", "velocity", [1, 2], "exactly 3"),
        (2, "sim.rigidbody", "bodyType", "rigid", "'dynamic'"),
        (2, "sim.rigidbody", "inertia", [1, 1, 1, 2, 0, 0], "positive definite"),
        (2, "sim.collider", "height", None, "needs height"),
        (2, "sim.collider", "restitution", 1.5, "less than or equal to 1"),
        (1, "sim.collider", "halfExtents", [1, 0, 1], "positive"),
        (2, "spatial.transform", "rotation", [0, 0, 1, 1], "unit quaternion"),
        (2, "spatial.transform", "scale", [1, 0, 1], "other than 0"),
        (2, "spatial.relationship", "parent", "ball", "cycle"),
        (3, "sim.joint", "b", "flor", "Did you mean 'floor'"),
        (3, "sim.joint", "b", "ball", "two different"),
        (3, "sim.joint", "axis", [0, 0, 0], "Write a direction"),
        (3, "sim.joint", "min", 10, "above max"),
    ],
)
def test_a_bad_field_gets_the_file_the_place_and_the_remedy(
    tmp_path, index, component, field, value, words
):
    bad = copy.deepcopy(GOOD)
    bad["entities"][index]["components"].setdefault(f"rig.{component}", {})[field] = value
    (path := tmp_path / "bad.rig").write_text(json.dumps(bad))
    with pytest.raises(jaxsim.SceneError) as caught:
        jaxsim.load(path)
    place = (
        f"{path}: $.entities[{index}] ({bad['entities'][index]['id']!r}) rig.{component}.{field}: "
    )
    assert str(caught.value).startswith(place)
    assert words in str(caught.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b'{"rig": "1.0.0",\n "entities": [,]}', "line 2, column 15"),
        (b"", "line 1, column 1"),
        (b'{"rig": "\xe9"}', "UTF-8"),
        (b"[" * 100_000, "nested too deeply|invalid scene JSON"),
        (b"[1]", "not a Rig document"),
        (b'{"rig": "1.0.0", "rig": "1.0.1"}', "Keep one"),
        (b'{"rig": "1", "entities": []}', "version"),
        (b'{"rig": "1.0.0", "entites": []}', "Did you mean 'entities'"),
        (b'{"rig": "1.0.0", "entities": [3]}', r"entities\[0\]: found 3"),
        (json.dumps(document(body("a"), body("a"))).encode(), "also has the id 'a'"),
        (json.dumps(document(body("a", shape=box(1e200)))).encode(), "too extreme"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_by_name(tmp_path, content, words):
    (tmp_path / "bad.rig").write_bytes(content)
    with pytest.raises(jaxsim.SceneError, match=rf"bad\.rig: .*({words})"):
        jaxsim.load(tmp_path / "bad.rig")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ({"ball.mas": 1}, "Did you mean 'ball.mass'"),
        ({"ball.mass": -1}, "above 0"),
        ({"ball.mass": "2"}, "Give numbers"),
        ({"ball.velocity.x": np.inf}, "finite"),
        ({"ball.velocity": 1}, "3 numbers"),
        ({"ball.inertia.0": 1}, "all 6"),
        ({"pin.min": 10}, "above max"),
        ({"ball.velocity.x": 1, "ball.velocity.0": 2}, "Keep one"),
    ],
)
@pytest.mark.parametrize("method", ["replace", "compile"])
def test_a_bad_parameter_is_refused(values, words, method):
    with pytest.raises(jaxsim.SceneError, match=words):
        getattr(jaxsim.from_dict(GOOD), method)(values)


@needs_samples
def test_robot_lab_holds_its_pose():
    lab = jaxsim.load(SAMPLES / "robot-lab.json")
    run = lab.run(2)
    assert lab.dt == 0.01
    close(np.degrees(run.joint("shoulder")["position"]), 15, 1e-9)
    close(run.body("base")["position"], [0, 0.14, 0], 1e-15)
    close(run.body("link")["position"], [0, 0.32, 0], 1e-9)
    assert not any("disagrees" in warning for warning in lab.warnings)


@needs_samples
def test_robot_lesson_follows_its_ramp():
    lesson = jaxsim.load(SAMPLES / "robot-lesson.json")
    run = lesson.run(2, controls={"t": [0, 1], "drive": np.radians([0, 40])})
    for name in ("shoulder", "shadow-hinge"):  # It lags by damping / stiffness, 0.05 s.
        close(np.degrees(run.joint(name)["position"][[1000, 2000]]), [38, 40], 40 * lesson.dt)
    close(run.body("shadow")["position"], [0, 0.3, 0.15], 1e-9)


@needs_samples
def test_play_scene_spins_to_its_limit_despite_the_overlap():
    run = jaxsim.load(SAMPLES / "play-scene.json").run(1)
    close(np.degrees(run.joint("hinge")["position"]), np.minimum(90 * run.t, 45), 1e-6)
    close(run.body("ball")["position"], [0, 2, 0], 1e-9)
    assert run.status == "ok"


def test_writing_a_default_into_the_file_changes_nothing():
    bob = body("bob", (0, -1, 0), sphere(), velocity=(1, 0, 0))
    world = scene(bob, joint("socket", "ball", "bob", anchorA=(0, 1, 0)))
    heavier = world.replace({**world.parameters(), "bob.mass": 2})
    close(start(heavier, "bob", "velocity"), [1 / (1 + 0.4 * 0.1**2), 0, 0], 1e-14)


def test_a_follower_says_when_its_leader_overrules_it():
    follower = hinge("second", "b", mimic="first", max=30, velocity=90)
    world = scene(
        body("a", shape=box()), body("b", shape=box()), hinge("first", "a", position=60), follower
    )
    assert "second: its leader starts it outside its limits" in world.warnings
    assert "second: its velocity is its leader's, not the one stated" in world.warnings
