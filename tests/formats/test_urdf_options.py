"""Armature, self-collision, and drives and friction for a whole robot. Nothing here is stepped."""

import sys

import jax
import pytest
import rigs
from rigs import ROOT, close
from robots import LIMIT, arm, collision, components, inertial, joint, link, load_text, robot

import jaxsim
from jaxsim._cli import main
from jaxsim._jobs.digests import digest
from jaxsim._scene.scene import loaded_of

BALL = collision('<sphere radius="0.1"/>')


def armatures(scene):
    return [own.armature for own in loaded_of(scene).description.joints]


def test_armature_is_a_parameter_that_is_saved_and_is_no_structure(tmp_path):
    plain = load_text(tmp_path, arm(LIMIT))
    geared = plain.replace({"elbow.armature": 0.1})
    geared.save(tmp_path / "geared.rig")
    saved = jaxsim.load(tmp_path / "geared.rig")
    for scene, expected in ((plain, 0), (geared, 0.1), (saved, 0.1)):
        assert armatures(scene) == [scene.parameters()["elbow.armature"]] == [expected]
    assert jax.tree.structure(geared.compile()) == jax.tree.structure(plain.compile())
    with pytest.raises(jaxsim.SceneError, match="at least 0"):
        plain.replace({"elbow.armature": -1})


@pytest.mark.parametrize(("kind", "si"), [("hinge", 3e-4), ("slider", 3)])
def test_armature_is_in_a_rig_documents_units(kind, si):
    parts = rigs.body("it", shape=rigs.sphere()), rigs.joint("motor", kind, "it")
    close(armatures(rigs.scene(*parts, unit="cm").replace({"motor.armature": 3})), si, rtol=1e-15)


def test_an_armature_of_zero_leaves_a_checkpoints_digest_as_it_was(tmp_path):
    scene = load_text(tmp_path, arm(LIMIT))
    heavier = [scene.replace({"arm.mass": 2} | more) for more in ({}, {"elbow.armature": 0})]
    assert digest(heavier[0]) == digest(heavier[1])
    assert digest(heavier[0]) != digest(heavier[0].replace({"elbow.armature": 1}))


def colliding(scene):
    """Pairs of bodies with names of one letter, such as "ac"."""
    model = scene.compile()[0]
    owners = [model.names.bodies[shape.link] for shape in model.topology.shapes]
    return {
        "".join(sorted(owners[shape] for shape in pair)) for pair in model.topology.pairs.shapes
    }


def chain(*kinds, massless=""):
    """Balls a, b, c and so on, a metre apart."""
    names = "abcdef"[: len(kinds) + 1]
    links = [link(name, "" if name in massless else inertial(), BALL) for name in names]
    ends = zip(kinds, names, names[1:], strict=False)
    return robot(*links, *(joint(a + b, kind, a, b, at="1 0 0") for kind, a, b in ends))


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        (chain("continuous", "continuous", "continuous"), {"ac", "ad", "bd"}),
        (chain("fixed", "continuous", "fixed", "continuous"), {"ae", "be"}),
        (chain("continuous", "continuous", "continuous", massless="b"), {"ad", "bd"}),
        (chain("continuous", "continuous", "fixed", massless="d"), {"ac"}),
        (chain("floating", "continuous", "continuous"), {"ab", "ac", "ad", "bd"}),
    ],
    ids=["hinges", "welds", "massless link", "frame", "second robot"],
)
def test_links_collide_unless_they_are_welded_or_one_joint_apart(tmp_path, text, pairs):
    scene = load_text(tmp_path, text, self_collision=True)
    scene.save(tmp_path / "saved.rig")
    assert colliding(scene) == colliding(jaxsim.load(tmp_path / "saved.rig")) == pairs
    assert scene.warnings == []


@pytest.mark.parametrize(
    "shape",
    [
        '<sphere radius="0.1"/>',
        '<box size="0.2 0.2 0.2"/>',
        '<cylinder radius="0.1" length="1"/>',
        '<capsule radius="0.1" length="1"/>',
        '<mesh filename="cube.obj" scale="0.2 0.2 0.2"/>',
    ],
)
@pytest.mark.parametrize("apart", [0.2, 0.198])
def test_links_that_overlap_in_the_files_pose_pass_through_each_other(tmp_path, shape, apart):
    import trimesh

    trimesh.creation.box().export(tmp_path / "cube.obj")
    # Turned, so that their bounding boxes overlap in any case.
    links = [link(name, inertial(), collision(shape)) for name in "abc"]
    text = robot(
        link("base"),
        *links,
        joint("mount", "fixed", "base", "a", rpy="0.3 0.4 0.8"),
        joint("ab", "continuous", "a", "b", at="0 0 2"),
        joint("bc", "continuous", "b", "c", at=f"{apart} 0 -2"),
    )
    scene = load_text(tmp_path, text, self_collision=True)
    said = "base: these links overlap in the file's pose, so pass through each other: a and c"
    assert (colliding(scene), scene.warnings) == (({"ac"}, []) if apart == 0.2 else (set(), [said]))


def test_self_collision_is_refused_for_other_formats():
    with pytest.raises(jaxsim.SceneError, match="self_collision: this option is for URDF"):
        jaxsim.load(ROOT / "scenes" / "rig" / "cube.rig", self_collision=True)


def test_an_excluded_id_must_be_a_bodys(tmp_path):
    text = load_text(tmp_path, chain("continuous"), self_collision=True).to_dict()
    text["entities"][0]["components"]["x.jaxsim.articulation"]["exclude"] = [["a", "z"]]
    with pytest.raises(jaxsim.SceneError, match="exclude: no body has the id 'z'"):
        jaxsim.from_dict(text)


def test_a_star_drives_each_joint_that_has_no_drive_of_its_own(tmp_path):
    follower = '<mimic joint="ab"/></joint>'
    head, _, tail = chain(*["continuous"] * 3).rpartition("</joint>")
    drives = {"*": {"stiffness": 100, "damping": 2}, "bc": {"mode": "effort"}}
    scene = load_text(tmp_path, head + follower + tail, drives=drives)
    assert scene.actuators == ["ab", "bc"]
    assert components(scene, "ab")["rig.sim.actuator"] == {"joint": "ab", **drives["*"]}
    assert components(scene, "bc")["rig.sim.actuator"] == {"joint": "bc", "mode": "effort"}
    with pytest.raises(jaxsim.SceneError, match=r"drives\['\*'\].stifness: unknown key"):
        load_text(tmp_path, arm(LIMIT), drives={"*": {"stifness": 1}})


def test_the_worlds_friction_is_that_of_every_contact(tmp_path, x64):
    scene = load_text(tmp_path, robot(link("ball", inertial(), BALL)), floating=True)

    def of_contact(values):
        return scene.compile(values)[0].surfaces.friction

    close(jax.jit(of_contact)({"world.friction": 0.1}), 0.1)
    close(of_contact({"floor.friction": 0.1}), 0.3)
    close(of_contact({"floor.friction": 0.3, "world.friction": 0.1}), 0.2)
    known = scene.replace({"world.friction": 0.1}).parameters()
    assert known["floor.friction"] == known["ball.collision.friction"] == 0.1


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ("--drives 100,2.5", 0, "ab.actuator.damping = 2.5"),
        ("--drives 100", 2, "write STIFFNESS,DAMPING"),
        ("--self-collision", 0, "pass through each other: a and c"),
    ],
)
def test_the_command_line_takes_a_robots_options(
    tmp_path, monkeypatch, capsys, flags, status, words
):
    (path := tmp_path / "robot.urdf").write_text(
        chain(*["continuous"] * 2).replace("1 0 0", "0 0 0")
    )
    monkeypatch.setattr(sys, "argv", ["jaxsim", "check", str(path), "--parameters", *flags.split()])
    with pytest.raises(SystemExit) as stopped:
        main()
    assert stopped.value.code == status and words in "".join(capsys.readouterr())
