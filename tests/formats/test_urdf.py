"""URDF files of our own: what each element becomes, and what is said about bad ones."""

import functools
import json
import math

import jax
import numpy as np
import pytest
import trimesh
from rigs import DT, ROOT, SAMPLES, G, close, needs_samples
from robots import LIMIT, arm, collision, components, inertial, joint, link, load_text, robot, start

import jaxsim
from jaxsim._formats import limits

CARTPOLE = ROOT / "scenes" / "urdf" / "cartpole.urdf"


@pytest.fixture
def load(tmp_path):
    return functools.partial(load_text, tmp_path)


EVERYTHING = robot(
    link("world", collision('<box size="1 1 0.1"/>', "3 0 0")),
    link("puck", inertial(3), collision('<cylinder radius="0.1" length="0.1"/>')),
    link("flange"),
    link("upper", inertial(2, "0.1 0 0.3", rpy="0.3 0.2 0.1")),
    link("finger", inertial(0.5), collision('<capsule radius="0.02" length="0.1"/>')),
    link("camera", inertial(0.2)),
    joint("table", "planar", "world", "puck", at="0 0 1", rpy="0.2 0 0", axis="0 0 1"),
    joint("mount", "fixed", "puck", "flange", at="0 0 0.1", rpy="3.141592653589793 0 0.5"),
    joint(
        "upper", "revolute", "flange", "upper", LIMIT, '<dynamics damping="0.1" friction="0.2"/>'
    ),
    joint("rack", "prismatic", "upper", "finger", LIMIT, '<mimic joint="upper" multiplier="0.1"/>'),
    joint("bracket", "fixed", "upper", "camera", at="0 0.2 0"),
)


def test_a_saved_robot_runs_the_same_and_can_be_continued(load, tmp_path):
    scene = load(EVERYTHING).replace({"upper.position": 0.7, "table.velocity": 2})
    scene.save(tmp_path / "saved.rig")
    saved = jaxsim.load(tmp_path / "saved.rig")
    assert scene.warnings == saved.warnings == []
    close(saved.parameters()["upper.joint.position"], math.degrees(0.7), 1e-12)
    first, second = (own.run(0.4, controls={"upper": 1}) for own in (scene, saved))
    resumed = scene.run(0.2, controls={"upper": 1}).final
    rest = resumed.run(0.2, controls={"upper": 1})
    close(resumed.parameters()["upper.position"], first.joint("upper")["position"][200], 1e-9)
    for name in scene.bodies:
        close(first.body(name)["position"], second.body(name)["position"])
        close(rest.body(name)["position"][-1], first.body(name)["position"][-1], 1e-6)
    # The first step finds its friction after the joints are met, which leaves a third-order error.
    close(first.joint("rack")["position"], 0.1 * first.joint("upper")["position"], 10 * DT**3)
    assert np.ptp(first.joint("upper")["position"]) > 0.05


@needs_samples
def test_a_saved_robot_meets_rigs_schemas(load, tmp_path):
    import jsonschema
    import referencing

    trimesh.creation.box().export(tmp_path / "part.stl")
    text = EVERYTHING.replace('<box size="1 1 0.1"/>', '<mesh filename="part.stl"/>')
    document = load(text, floating=True, drives={"upper": {"target": 0.5}}).to_dict()
    schemas = [json.loads(path.read_text()) for path in (SAMPLES / "schemas").iterdir()]
    registry = referencing.Registry().with_contents((own["$id"], own) for own in schemas)
    envelope = next(own for own in schemas if own.get("title") == "rig.document")
    jsonschema.validate(document, envelope, registry=registry)


def test_origins_turn_by_roll_then_pitch_then_yaw(load):
    text = robot(
        link("base"),
        link("arm", inertial(at="1 2 3", moments=(1, 2, 2.5), rpy=f"0 0 {math.pi / 6}")),
        joint(
            "elbow", "continuous", "base", "arm", at="0 0 1", rpy=f"{math.pi / 2} 0 {math.pi / 2}"
        ),
    )
    scene = load(text)
    close(start(scene)["arm"][0], [3, 1, 3], 1e-12)
    close(start(scene, {"elbow.position": math.pi / 2})["arm"][0], [-1, 3, 3], 1e-12)
    close(start(scene, {"elbow.origin.position.z": 2})["arm"][0], [3, 1, 4], 1e-12)
    inertia = [scene.parameters()[f"arm.inertia.{part}"] for part in range(6)]
    close(inertia, [1.25, 1.75, 2.5, -(3**0.5) / 4, 0, 0], 1e-12)
    quaternion = text.replace(f'rpy="{math.pi / 2} 0 {math.pi / 2}"', 'quat_xyzw="0.5 0.5 0.5 0.5"')
    close(start(load(quaternion))["arm"][0], [3, 1, 3], 1e-12)


def test_parameters_have_urdfs_names_and_radians(load):
    drives = {"elbow": {"target": 0.5, "damping": 7}}
    scene = load(arm(LIMIT, '<dynamics damping="0.3" friction="0.4"/>'), drives=drives)
    expected = {"lower": -1, "upper": 2, "position": 0, "velocity": 0, "damping": 0.3}
    expected |= {"friction": 0.4, "effort": 5, "maxSpeed": 3, "target": 0.5, "actuator.damping": 7}
    assert {key: scene.parameters()[f"elbow.{key}"] for key in expected} == expected
    assert scene.replace(scene.parameters()) is scene
    edited = scene.replace({"elbow.upper": 0.25, "elbow.min": -0.5, "elbow.damping": 2})
    stated = components(edited, "elbow")["rig.sim.joint"]
    close([stated[key] for key in ("min", "max", "damping")], [-28.6479, 14.3239, 2], 1e-4)
    assert edited.parameters()["elbow.upper"] == 0.25


@pytest.mark.parametrize("none", ["inf", "Infinity", "1e16", "1.79769e+308"])
def test_an_infinite_limit_is_no_limit(load, none):
    scene = load(arm(f'<limit lower="-{none}" upper="-1" effort="{none}" velocity="{none}"/>'))
    known = scene.parameters()
    assert known["elbow.upper"] == known["elbow.position"] == -1 and not scene.warnings
    assert not {"elbow.lower", "elbow.effort"} & known.keys()


def test_followers_start_where_their_leader_does_and_that_within_its_limits(load):
    scene = load(
        robot(
            *(link(name, inertial(at="1 0 0")) for name in ("base", "a", "b", "c")),
            joint("third", "continuous", "base", "c", '<mimic joint="second" multiplier="10"/>'),
            joint("second", "prismatic", "base", "b", LIMIT, '<mimic joint="first" offset="0.1"/>'),
            joint("first", "revolute", "base", "a", '<limit lower="-0.9" upper="-0.2"/>'),
        )
    )
    assert scene.actuators == ["first"]
    assert scene.parameters()["second.multiplier"] == 1
    for own, leader in ((scene, -0.2), (scene.replace({"first.position": -0.8}), -0.8)):
        positions = [own.parameters()[f"{name}.position"] for name in ("first", "second", "third")]
        close(positions, [leader, leader + 0.1, 10 * leader + 1], 1e-12)
        assert own.warnings == []
    close(start(scene, {"first.position": -0.8})["c"][0], [math.cos(7), 0, math.sin(7)], 1e-12)


@pytest.mark.parametrize(
    ("lower", "upper", "kept"), [(0, 0.9, False), (0, 0, False), (1, 2, False), (-0.5, 0, True)]
)
def test_a_followers_limits_do_not_jam_its_leader(load, lower, upper, kept):
    leader = joint("knuckle", "revolute", "palm", "a", '<limit lower="0" upper="0.8"/>')
    own = f'<limit lower="{lower}" upper="{upper}"/><mimic joint="knuckle" multiplier="-1"/>'
    links = link("palm"), link("a", inertial()), link("b", inertial())
    scene = load(robot(*links, leader, joint("tip", "revolute", "a", "b", own)))
    assert ("tip.lower" in scene.parameters()) == kept
    said = "tip: not simulated: its limits, which would keep 'knuckle' from moving"
    assert scene.warnings == ([] if kept else [said])


def test_a_torque_stops_at_the_effort_limit_and_has_a_derivative(load, x64):
    scene = load(arm(LIMIT))

    def angle(torque, start):
        model, state = scene.compile({"elbow.position": start})
        path = jaxsim.rollout(model, state, 200, 200, controls={"elbow": torque})
        return path.joint("elbow")["position"][-1]

    slopes = jax.jit(jax.jacfwd(angle, (0, 1)))
    close(slopes(2.0, 0.1), np.array([0.2**2 / 2 / 0.2, 1]), 1e-6)
    close(slopes(6.0, 0.1), np.array([0, 1]), 1e-6)


def test_a_sweep_takes_radians_and_reports_tool_frames():
    angles = np.array([0.5, 2, 4])
    table = jaxsim.sweep(
        jaxsim.load(CARTPOLE),
        {"pivot.position": angles},
        0,
        outputs="tip.position",
        backend="fused",
    )
    close(table["tip.position"].T, [np.sin(angles), 0 * angles, 0.05 + np.cos(angles)], 1e-12)


def test_a_drive_moves_no_faster_than_the_velocity_limit(load):
    drives = {"elbow": {"target": 1.5, "stiffness": 2000, "damping": 40, "effort": None}}
    angle = load(arm(LIMIT), drives=drives).run(1).joint("elbow")["position"]
    close(angle[400] - angle[300], 0.3, 1e-6)
    close(angle[-1], 1.5, 1e-9)


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_a_massless_link_between_two_hinges_makes_a_conical_pendulum(load, dtype):
    scene = load(
        robot(
            link("base"),
            link("cross"),
            link("bob", inertial(2, "0 0 -1", (0.01, 0.01, 0.01))),
            joint("turn", "continuous", "base", "cross", axis="0 0 1"),
            joint("lean", "continuous", "cross", "bob"),
        )
    )
    assert scene.warnings == []
    spin = (G / math.cos(0.5)) ** 0.5
    run = scene.replace({"lean.position": 0.5, "turn.velocity": spin}).run(2, dtype=dtype)
    close(run.joint("lean")["position"], 0.5, (spin * DT) ** 2)


def test_the_shapes_of_a_weightless_leaf_are_as_dense_as_water(load):
    box = collision('<box size="0.1 0.2 0.3"/>')
    scene = load(robot(link("base"), joint("j", "continuous", "base", "it"), link("it", box)))
    assert len(scene.warnings) == 1
    close(scene.compile()[0].bodies.mass[2], 6, 1e-5)


def test_a_massless_base_takes_over_the_link_that_is_welded_to_it(load):
    text = robot(
        link("base", collision('<sphere radius="0.2"/>')),
        link("ballast", inertial(4, "0.1 0 0")),
        link("dummy", inertial(1e-9, moments=(1e-12,) * 3)),
        joint("weld", "fixed", "base", "ballast", at="0 0 0.5", rpy=f"0 0 {math.pi / 2}"),
        joint("other", "fixed", "base", "dummy", at="1 0 0"),
    )
    scene = load(text, floating=True)
    assert (scene.joints, scene.warnings) == ([], [])
    values = {"base.position.z": 1, "base.angularVelocityDegrees.z": math.degrees(2)}
    bodies = start(scene, values)
    close([bodies[name][0] for name in ("base", "ballast")], [0, 0.1, 1.5], 1e-12)
    close(bodies["dummy"][2], [0.2, 2, 0], 1e-12)
    close(scene.parameters()["base.inertia.0"], 0.2, 1e-12)
    assert scene.replace({"ballast.mass": 5}).compile()[0].bodies.mass.sum() == 5


@pytest.mark.parametrize(
    ("shape", "depth"),
    [
        ('<sphere radius="0.2"/>', 0.2),
        ('<box size="0.2 0.4 0.6"/>', 0.2 * 0.6 + 0.3 * 0.8),
        ('<cylinder radius="0.1" length="0.6"/>', 0.1 * 0.6 + 0.3 * 0.8),
        ('<capsule radius="0.1" length="0.6"/>', 0.1 + 0.3 * 0.8),
        ('<mesh filename="cube.obj" scale="0.2 -0.4 0.6"/>', 0.2 * 0.6 + 0.3 * 0.8),
    ],
)
def test_a_floating_robot_starts_a_millimetre_above_its_floor(load, tmp_path, shape, depth):
    trimesh.creation.box().export(tmp_path / "cube.obj")
    part = link("part", inertial(), collision(shape, "0 0 -1", f"{math.asin(0.6)} 0 0"))
    for text in (robot(part), robot(link("world"), part, joint("j", "fixed", "world", "part"))):
        scene = load(text, floating=True)
        assert scene.warnings == []
        close(start(scene)["part"][0], [0, 0, 1.001 + depth], 1e-12)
        assert len(scene.compile()[0].topology.pairs) == 1
        assert not load(text).compile()[0].topology.pairs


def test_a_free_link_lands_on_the_robot_and_a_frame_reports_its_own_contact(load):
    ball = collision('<sphere radius="0.1"/>')
    scene = load(
        robot(
            link("world", collision('<box size="1 1 1"/>')),
            link("lollipop", inertial(2)),
            link("foot", ball),
            joint("free", "floating", "world", "lollipop", at="0 0 0.7"),
            joint("stick", "fixed", "lollipop", "foot", at="0 0 0.05"),
        )
    )
    run = scene.run(0.5)
    close(run.body("foot")["position"][-1], [0, 0, 0.6], 2 * G * DT**2)
    close(run.force("foot", "normal")[-1], [0, 0, 2 * G], 1e-8)


def test_links_of_one_robot_pass_through_each_other(load):
    ball = collision('<sphere radius="1"/>')
    links = [link(name, inertial(), ball) for name in "abc"]
    text = robot(*links, joint("j", "continuous", "a", "b"), joint("k", "continuous", "b", "c"))
    assert not load(text).compile()[0].topology.pairs


def with_mesh(filename):
    return robot(
        link("part", inertial(), collision(f'<mesh filename="{filename}" scale="2 2 2"/>'))
    )


@pytest.mark.parametrize(
    ("urdf", "mesh", "filename"),
    [
        ("arm/urdf/r.urdf", "arm/meshes/a.stl", "package://arm/meshes/a.stl"),
        ("src/arm/urdf/r.urdf", "src/hand/meshes/a.obj", "package://hand/meshes/a.obj"),
        ("r.urdf", "arm/meshes/a.ply", "package://arm/meshes/a.ply"),
        ("arm-main/urdf/r.urdf", "arm-main/meshes/a.STL", "package://arm/meshes/a.STL"),
        ("x/r.urdf", "listed/ros/share/arm/a.glb", "package://arm/a.glb"),
        ("arm/r.urdf", "arm/méshes/a b.off", "méshes\\a b.off"),
        ("arm/urdf/r.urdf", "arm/meshes/a.stl", "../meshes/a.stl"),
        ("r.urdf", "a b.stl", "file://HERE/a%20b.stl"),
    ],
)
def test_meshes_are_found_as_ros_lays_them_out(load, tmp_path, monkeypatch, urdf, mesh, filename):
    monkeypatch.setenv("AMENT_PREFIX_PATH", str(tmp_path / "listed" / "ros"))
    (tmp_path / mesh).parent.mkdir(parents=True, exist_ok=True)
    trimesh.creation.box((1, 2, 3)).export(tmp_path / mesh)
    scene = load(with_mesh(filename.replace("HERE", tmp_path.as_posix())), urdf)
    assert scene.warnings == []
    points = np.reshape(
        components(scene, "part.collision")["rig.geometry.mesh"]["positions"], (8, 3)
    )
    close(abs(points), [1, 3, 2] if mesh.endswith(".glb") else [1, 2, 3], 1e-6)


def test_a_dense_mesh_is_saved_as_its_reduced_hull(load, tmp_path):
    trimesh.creation.icosphere(4).export(tmp_path / "ball.stl")
    scene = load(with_mesh("ball.stl"))
    (warning,) = scene.warnings
    assert "reduced to 64 vertices" in warning
    mesh = components(scene, "part.collision")["rig.geometry.mesh"]
    solid = trimesh.Trimesh(
        np.reshape(mesh["positions"], (64, 3)), np.reshape(mesh["indices"], (-1, 3))
    )
    assert solid.is_convex and 0.85 < solid.volume / (4 / 3 * np.pi * 8) < 1


@pytest.mark.parametrize(
    ("kind", "resave"),
    [
        ("stl", lambda data: b"solid".ljust(80) + data[80:] + b"\0\0"),
        ("stl_ascii", lambda text: text.replace("solid", "solid pièce").encode("cp1252")),
        ("obj", lambda text: f"# pièce\n{text}".encode("cp1252")),
        ("obj", lambda text: text[text.index("\nv ") + 1 :].encode("utf-8-sig")),
        ("obj", lambda text: text.replace(" ", "\t").replace("\n", "\r").encode()),
    ],
)
def test_a_mesh_as_programs_export_it(load, tmp_path, kind, resave):
    name = f"part.{kind[:3]}"
    (tmp_path / name).write_bytes(resave(trimesh.creation.box((1, 2, 4)).export(file_type=kind)))
    scene = load(with_mesh(name))
    corners = np.reshape(
        components(scene, "part.collision")["rig.geometry.mesh"]["positions"], (8, 3)
    )
    assert not scene.warnings
    close(abs(corners), [1, 2, 4])


def test_a_collada_mesh_keeps_its_unit_and_may_hold_no_entities(load, tmp_path):
    text = trimesh.creation.box((100, 200, 300)).export(file_type="dae").decode()
    (tmp_path / "a.dae").write_text(
        text.replace("</asset>", '<unit name="cm" meter="0.01"/></asset>')
    )
    mesh = components(load(with_mesh("a.dae")), "part.collision")["rig.geometry.mesh"]
    close(abs(np.reshape(mesh["positions"], (8, 3))), [1, 2, 3], 1e-6)
    (tmp_path / "a.dae").write_text('<!DOCTYPE COLLADA [<!ENTITY a "a">]>' + text)
    assert "EntitiesForbidden" in load(with_mesh("a.dae")).warnings[0]


def test_loading_issues_the_first_warning_and_counts_the_rest(load):
    lost = [collision(f'<mesh filename="{name}.stl"/>') for name in "abc"]
    with pytest.warns(jaxsim.SceneWarning) as caught:
        scene = load(robot(link("base", inertial(), *lost)))
        scene.replace({"world.gravity.z": -1})
    (message,) = (str(warning.message) for warning in caught)
    assert message.endswith(f"{scene.warnings[0]} (and 2 more in scene.warnings)")
    assert "a.stl" in message


def test_unusable_meshes(load, tmp_path, monkeypatch):
    (tmp_path / "broken.stl").write_text("version https://git-lfs")
    (tmp_path / "part.step").write_text("")
    for filename, why in {
        "package://arm/none.stl": "was not found",
        "https://example.invalid/a.stl": "nothing is downloaded",
        "broken.stl": "only a pointer to Git LFS",
        "part.step": "no format that is read",
    }.items():
        (warning,) = load(with_mesh(filename)).warnings
        assert warning.startswith("part: not simulated") and filename in warning and why in warning
    monkeypatch.setattr(limits, "MESH_BYTES", 10)
    with pytest.raises(jaxsim.SceneError, match="too large"):
        load(with_mesh("broken.stl"))


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: text.replace('"1.0"?>', '"1.0" encoding="latin-1"?><!-- é -->').encode(
            "latin-1"
        ),
        lambda text: "\n  " + text,
        lambda text: "<!-- A licence -->\n" + text,
        lambda text: text.replace("<link", "<!-- ---- 90° ---- --><link").encode("cp1252"),
        lambda text: text.replace('"1.0"?>', '"1.0" encoding="UTF-8"?>').encode("utf-16"),
        lambda text: text.replace('"1.0"?>', '"1.0" encoding="UTF-16"?>'),
        lambda text: text.replace("</robot>", "<gazebo><![CDATA[<!--]]></gazebo><!----></robot>"),
        lambda text: text.replace('"0 0 0.5"', '" 0.\t+0\n 5E-1 "'),
        lambda text: text.replace("<robot", '<robot xmlns="http://www.ros.org"'),
        lambda text: text.replace(
            "</robot>", "<gazebo><sensor:ray a='$(find x)'/></gazebo></robot>"
        ),
    ],
)
def test_a_file_as_people_save_it(load, resave):
    assert load(resave(CARTPOLE.read_text())).to_dict() == jaxsim.load(CARTPOLE).to_dict()


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (arm(LIMIT, "<safety_controller/>"), "not simulated: <safety_controller>"),
        (arm(LIMIT).replace("rpy", "ryp"), "not simulated: ryp of <origin>, here and 1 more"),
        (arm(LIMIT).replace('<axis xyz="0 1 0"/>', "<axis>0 1 0</axis>"), "the text of <axis>"),
        (arm(), "elbow: it has no <limit>"),
        (arm('<limit lower="1" upper="-1"/>'), "moves without limits"),
        (arm('<limit effort="0" velocity="0"/>'), "cannot move"),
        (arm(LIMIT, '<mimic joint="elbow"/>'), "cycle"),
        (arm('<dynamics damping="1"/>', kind="planar"), "not simulated: <dynamics>"),
        (robot(link("a", '<origin xyz="0 0 1"/>')), "<origin>. It belongs in <inertial>, <coll"),
        (arm(LIMIT, "<type>fixed</type>"), 'Write it as an attribute: type="..."'),
        (robot(link("a", collision('<cone radius="1"/>'))), "cone is no known shape"),
        (robot(link("a", collision('<box size="1 0 1"/>'))), "has no volume"),
    ],
    ids=lambda value: value[:30],
)
def test_nothing_is_skipped_silently(load, text, words):
    (warning,) = load(text).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (arm(LIMIT)[:-5], "line 8, column 1: invalid XML"),
        ("\ufeff\n", "invalid XML: the file is empty"),
        ("404: Not Found", "line 1, column 1: invalid XML"),
        ("<sdf><model/></sdf>", "not URDF"),
        (robot(), "0 links"),
        (robot("<xacro:arm/>"), "line 3, <xacro:arm>: this is xacro"),
        (arm(at="0 0 ${height}"), "which is xacro"),
        (arm(at="0 0 0,5"), r"line 7, <origin>: xyz is '0 0 0,5'. Write 3 numbers"),
        (arm(at="0 0 nan"), "Write 3 numbers"),
        (arm(axis="0 0 0"), "it is zero"),
        (arm().replace('rpy="0 0 0"', 'quat_xyzw="0 0 0 0"'), "it is zero"),
        (arm('<limit lower="inf" upper="inf"/>'), "same infinity"),
        ("<!--\n-->\n" + arm(axis="0 1"), "line 9, <axis>"),
        (robot("<!--" * 100_000), "invalid XML"),
        (arm(kind="revolut"), "Did you mean 'revolute'"),
        (arm('<mimic joint="elbo"/>'), "Did you mean 'elbow'"),
        (arm('<dynamics damping="-1"/>'), "negative"),
        (arm().replace('link="arm"', 'link="Arm"'), "Did you mean 'arm'"),
        (arm().replace('ixy="0"', 'ixy="1"'), "principal moment"),
        (robot(link("a"), link("a")), "line 3 is named 'a' too"),
        (robot(link("a"), link("b")), "neither 'a' nor 'b' has a parent"),
        (robot(link("a"), joint("j", "fixed", "a", "a")), "form a loop"),
        (robot(link("a"), link("b"), *(joint(j, "fixed", "a", "b") for j in "jk")), "no loops"),
        ('<!DOCTYPE r [<!ENTITY a "aa"><!ENTITY b "&a;&a;">]><robot name="&b;"/>', "entities"),
        ('<!DOCTYPE r [<!ENTITY a SYSTEM "robot.urdf">]><robot>&a;</robot>', "entities"),
        ('<!DOCTYPE r SYSTEM "robot.urdf"><robot/>', "external"),
        (robot("<a/>" * 300_000), "200,000 elements"),
        (robot(" " * limits.XML_BYTES), "16 MiB"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(load, text, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        load(text)


@pytest.mark.parametrize(
    ("drives", "words"),
    [
        ({"elbo": {}}, "Did you mean 'elbow'"),
        ({"elbow": {"stifness": 1}}, r"drives\['elbow'\].stifness: unknown key"),
        ({"elbow": {"mode": "torque"}}, "'effort'"),
        ({"elbow": 100}, "a dict of fields"),
    ],
)
def test_bad_drives_are_refused(load, drives, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        load(arm(LIMIT), drives=drives)


def test_from_json_points_xml_to_load():
    with pytest.raises(jaxsim.SceneError, match="it is XML"):
        jaxsim.from_json(arm(LIMIT))


def test_a_sweep_says_once_that_its_starts_are_outside_the_limits(load):
    with pytest.warns(jaxsim.SceneWarning) as caught:
        ends = jaxsim.sweep(load(arm(LIMIT)), {"elbow.position": [1, 10, 20]}, 0, "elbow.position")
    (message,) = (str(warning.message) for warning in caught)
    assert "with elbow.position=20, elbow: it starts outside its limits" in message
    assert (ends["status"] == "ok").all()


@pytest.mark.filterwarnings("error::jaxsim.SceneWarning")
def test_setting_a_joints_start_issues_no_warning():
    mallet = jaxsim.load(ROOT / "scenes" / "rig" / "mallet.rig")
    assert "bodies are moved" in mallet.replace({"pivot.position": -20}).warnings[0]
    jaxsim.sweep(mallet, {"pivot.position": [-90, -10]}, 0)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (arm(LIMIT.replace('"5"', '"-5"')), "elbow: its effort limit is negative"),
        (arm(LIMIT.replace('"3"', '"-1"')), "elbow: its velocity limit is negative"),
        (arm(LIMIT).replace('izz="0.25"', 'izz="0.31"'), "arm: no real body has its inertia"),
        (arm(LIMIT, "<dynamics><damping>1</damping></dynamics>"), 'an attribute: damping="..."'),
        (arm(LIMIT).replace("<axis xyz", "<axis xzy"), "Did you mean 'xyz'?"),
    ],
)
def test_a_usual_slip_is_named(load, text, words):
    (warning,) = load(text).warnings
    assert words in warning


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ('<origin xyz="0 0 1" rpy="0 0 0"/>', '<origin xyz="5 5 5"/>'),
        ('<origin xyz="0 2 0" rpy="0 0 0"/>', '<origin xyz="no number"/>'),
        (inertial(3), inertial(7)),
        ('<mass value="3"/>', '<mass value="7"/>'),
        ('<dynamics damping="1"/>', '<dynamics damping="2" friction="3"/>'),
        (LIMIT, '<limit lower="0" upper="1"/>'),
        ('<axis xyz="0 1 0"/>', '<axis xyz="1 0 0"/>'),
        ('<sphere radius="1"/>', '<box size="1 1 1"/>'),
        ("</geometry>", '<geometry><box size="1 1 1"/></geometry>'),
    ],
    ids=lambda value: value[:12],
)
def test_of_a_repeated_element_the_first_counts(load, first, second):
    text = robot(
        link("base"),
        link("arm", inertial(3), collision('<sphere radius="1"/>', "0 2 0")),
        joint("elbow", "revolute", "base", "arm", LIMIT, '<dynamics damping="1"/>', at="0 0 1"),
    )
    with pytest.warns(jaxsim.SceneWarning, match="comes first"):
        scene = load(text.replace(first, first + second))
    assert scene.to_dict() == load(text).to_dict()
    assert len(scene.warnings) == 1


def test_a_plate_is_a_real_body(load):
    assert load(arm(LIMIT).replace('izz="0.25"', 'izz="0.301"')).warnings == []


def test_a_target_in_degrees_is_noticed(load):
    (warning,) = load(arm(LIMIT), drives={"elbow": {"target": 45}}).warnings
    assert "in radians" in warning


@pytest.mark.parametrize(("old", "new"), [(0.5, -1), (0.5, 0.2), (-1, 0.5)])
def test_a_new_limit_moves_the_start_as_it_would_in_the_file(load, old, new):
    before, after = (load(arm(f'<limit lower="{lower}" upper="2"/>')) for lower in (old, new))
    edited = before.replace({"elbow.lower": new})
    assert edited.parameters() == after.parameters()
    assert edited.warnings == after.warnings
    traced = jax.jit(lambda lower: before.initial_state({"elbow.lower": lower}).rotation)(new)
    close(traced, after.initial_state().rotation, 1e-6)  # float32
    posed = before.replace({"elbow.lower": new, "elbow.position": 1}).replace({"elbow.upper": 3})
    assert posed.parameters()["elbow.position"] == 1
