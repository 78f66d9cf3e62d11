"""Setting a parameter of an MJCF model equals editing its file; and saving and continuing."""

import json
import pickle
import shutil

import jax
import mujoco
import numpy as np
import pytest
from mjcf_checks import check_against, same
from mjcf_models import load_text, model
from mjcf_parts import ARM, BOX, LOPSIDED, TENDONS, free, notched
from rigs import ROOT
from typer.testing import CliRunner

import jaxsim
from bench.mjcf_models import mujoco_twin
from jaxsim._cli import app
from jaxsim._jobs.digests import digest
from jaxsim._runtime.outputs import known_outputs, usual_outputs
from jaxsim._scene.scene import loaded_of

pytestmark = pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")

POGO = ROOT / "scenes/mjcf/pogo.xml"
TEXT = model(
    f"""{ARM}<body name="cube" pos="3 0 0"><joint name="root" type="free"/>{BOX}
    <inertial pos="0 0 .1" mass="2" diaginertia=".2 .3 .4"/></body>
    <body name="pair" pos="5 0 0"><freejoint/><geom size=".1" mass="1"/>
    <geom size=".2" pos="1 0 0" mass="3"/></body>""",
    TENDONS,
    '<default><geom friction=".7 .1 .2"/><position kp="7" ctrlrange="-2 2"/></default>',
    '<equality><joint name="tie" joint1="reach" joint2="shoulder" polycoef="0 .1"/></equality>',
    '<actuator><position name="elbow" joint="elbow" dampratio=".5"/>',
    '<general name="winch" tendon="cord" dyntype="filter" gainprm="3"/></actuator>',
    "<option/><keyframe></keyframe>",
)


def start(arrays):
    return "<keyframe>", f'<keyframe><key name="jaxsim_start" {arrays}/>'


# A parameter, its new value, and the change of the text that says the same.
EDITS = [
    ("cube.mass", 5, 'mass="2"', 'mass="5"'),
    ("cube.diaginertia.1", 0.25, ".2 .3 .4", ".2 .25 .4"),
    ("cube.inertial.pos.0", 0.1, 'pos="0 0 .1" mass', 'pos=".1 0 .1" mass'),
    ("cube.pos.2", 1, 'pos="3 0 0"', 'pos="3 0 1"'),
    ("cube.gravcomp", 0.5, 'name="cube"', 'name="cube" gravcomp=".5"'),
    (
        "pair.mass",
        8,
        '1"/>\n    <geom size=".2" pos="1 0 0" mass="3',
        '2"/><geom size=".2" pos="1 0 0" mass="6',
    ),
    ("upper.euler.1", 50, 'euler="0 20 0"', 'euler="0 50 0"'),
    ("upper.size.0", 0.06, 'size=".04"', 'size=".06"'),
    ("upper.fromto.5", 0.2, "0 0 0 .4 0 0", "0 0 0 .4 0 .2"),
    ("lower.geom.pos.1", 0.1, 'pos=".2 0 0"', 'pos=".2 .1 0"'),
    ("hand.density", 300, 'name="hand" size', 'name="hand" density="300" size'),
    ("hand.friction.0", 0.2, 'name="hand" size', 'name="hand" friction=".2" size'),
    ("hand.solref.0", 0.02, 'name="hand" size', 'name="hand" solref=".02" size'),
    ("shoulder.range.1", 45, "-30 60", "-30 45"),
    ("shoulder.ref", 20, 'ref="10"', 'ref="20"'),
    ("shoulder.stiffness", 3, 'ref="10"', 'ref="10" stiffness="3"'),
    ("elbow.damping", 0.3, 'armature=".02"', 'armature=".02" damping=".3"'),
    ("elbow.frictionloss", 0.3, 'armature=".02"', 'armature=".02" frictionloss=".3"'),
    ("elbow.actuator.damping", 0.3, 'dampratio=".5"', 'dampratio=".5" damping=".3"'),
    ("root.armature", 0.3, 'type="free"', 'type="free" armature=".3"'),
    ("elbow.kp", 20, 'dampratio=".5"', 'dampratio=".5" kp="20"'),
    ("elbow.dampratio", 2, 'dampratio=".5"', 'dampratio="2"'),
    ("elbow.ctrlrange.0", -1, 'dampratio=".5"', 'dampratio=".5" ctrlrange="-1 2"'),
    ("winch.gear.0", 4, 'gainprm="3"', 'gainprm="3" gear="4"'),
    ("winch.gainprm.0", 4, 'gainprm="3"', 'gainprm="4"'),
    ("cord.stiffness", 9, 'stiffness="5" damping', 'stiffness="9" damping'),
    ("tip.pos.0", 0.5, 'pos=".3 0 0"', 'pos=".5 0 0"'),
    ("tie.polycoef.1", 0.3, '0 .1"/></eq', '0 .3"/></eq'),
    ("option.gravity.2", -3, "<option/>", '<option gravity="0 0 -3"/>'),
    ("option.timestep", 0.01, "<option/>", '<option timestep=".01"/>'),
    ("option.viscosity", 0.1, "<option/>", '<option viscosity=".1"/>'),
    ("shoulder.qpos", 0.4, *start('qpos=".4"')),
    ("elbow.qvel", 2, *start('qvel="0 2"')),
    ("cube.qvel.4", 2, *start('qvel="0 0 0 0 0 0 0 0 0 0 2"')),
    ("winch.ctrl", 2, *start('ctrl="0 2"')),
    ("winch.act", 2, *start('act="2"')),
]


def built(scene, values=None):
    own = loaded_of(scene).build(values or {})
    return own.model, own.state


def assert_alike(one, other):
    for a, b in zip(*map(jax.tree.leaves, (one, other)), strict=True):
        same(a, b, "a leaf")


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    return load_text(tmp_path_factory.mktemp("mjcf"), TEXT)


@pytest.mark.parametrize(("name", "value", "old", "new"), EDITS, ids=[own[0] for own in EDITS])
def test_setting_a_parameter_equals_editing_the_file(name, value, old, new, scene, tmp_path):
    assert TEXT.count(old) == 1
    expected = built(load_text(tmp_path, TEXT.replace(old, new)))
    assert_alike(built(scene, {name: value}), expected)
    assert_alike(built(edited := scene.replace({name: value})), expected)
    assert edited.to_dict() != scene.to_dict()
    edited.save(path := tmp_path / "saved.xml")
    check_against(jaxsim.load(path), mujoco_twin(path), 0 if "jaxsim_start" in new else None)


@pytest.mark.usefixtures("x64")
@pytest.mark.long
def test_traced_values_build_what_plain_ones_do(scene):
    values = {name: float(value) for name, value, *_ in EDITS}
    assert_alike(jax.jit(lambda own: built(scene, own))(values), built(scene, values))


def test_every_listed_parameter_can_be_traced_at_once_and_changes_nothing_as_it_stands(scene):
    listed = scene.parameters()
    assert scene.replace(listed) is scene
    assert (listed["shoulder.range.1"], listed["pair.mass"], listed["elbow.kp"]) == (60, 4, 7)
    assert listed["shoulder.qpos"] == pytest.approx(np.radians(10))
    model, _ = jax.eval_shape(lambda own: built(scene, own), listed)
    assert model.names == built(scene)[0].names


def test_a_value_that_no_file_could_hold_is_refused(scene):
    for name, value, words in [
        ("cube.mass", -1, "at least 0"),
        ("hand.size.0", 0, "above 0"),
        ("cube.diaginertia.2", 9, "above the sum"),
        ("elbow.kd", 1, "Did you mean 'elbow.kp'"),
    ]:
        with pytest.raises(jaxsim.SceneError, match=words):
            scene.replace({name: value})
    status = jax.jit(lambda x: built(scene, {"shoulder.range.1": x})[1].status)
    assert (status(50.0), bool(status(-40.0))) == (0, True)


def test_a_saved_model_keeps_its_looks_its_keyframe_and_its_meshes(tmp_path):
    (folder := tmp_path / "robot" / "parts").mkdir(parents=True)
    notched().export(folder / "lump.stl")
    looks = '<mujoco><asset><material name="é &amp; ü" rgba="1 0 0 1"/></asset></mujoco>'
    (folder / "looks.xml").write_text(looks)
    text = model(
        free('<geom type="mesh" mesh="lump" material="é &amp; ü"/><camera name="eye"/>'),
        '<compiler assetdir="parts"/><include file="parts/looks.xml"/>',
        '<asset><mesh file="lump.stl"/></asset><keyframe><key qpos="1 2 3"/></keyframe>',
    )
    scene = load_text(folder.parent, text, keyframe=0)
    for name in ("robot/again.xml", "above.xml", "else/where.xml", "whole.json"):
        scene.save(path := tmp_path / name)
        assert_alike(built(jaxsim.load(path)), built(scene))
        if name.endswith(".xml"):
            check_against(jaxsim.load(path), twin := mujoco_twin(path), "jaxsim_start")
            assert (twin.material(0).name, twin.camera(0).name) == ("é & ü", "eye")
    assert 'meshdir="robot/parts"' in (tmp_path / "above.xml").read_text()
    assert_alike(built(jaxsim.from_json(scene.to_json())), built(scene))
    with pytest.raises(jaxsim.SceneError, match=r"End it in \.xml"):
        scene.save(tmp_path / "robot.urdf")

    # A checkpoint goes by what is in the meshes, and a worker needs none of the files.
    shutil.copytree(folder.parent, moved := tmp_path / "moved")
    assert digest(jaxsim.load(moved / "model.xml", keyframe=0)) == digest(scene)
    notched().apply_scale(2).export(moved / "parts" / "lump.stl")
    assert digest(jaxsim.load(moved / "model.xml", keyframe=0)) != digest(scene)
    shutil.rmtree(folder.parent)
    sent = pickle.loads(pickle.dumps(scene))
    assert_alike(built(sent, {"body1.mass": 2}), built(scene.replace({"body1.mass": 2})))


@pytest.mark.long
def test_a_run_goes_on_from_its_saved_end(tmp_path):
    world = f"""<body name="top" euler="0 20 0"><freejoint/>{LOPSIDED}
        <body pos="1 0 0" euler="30 0 0"><joint name="arm" ref="20"/>
        <joint type="ball" pos="0 .1 0"/>{LOPSIDED}</body></body>"""
    motor = '<actuator><position joint="arm" kp="5" timeconst=".1"/></actuator>'
    key = '<keyframe><key qvel="1 2 3 1 2 3 1 2 1 2"/></keyframe>'
    scene = load_text(tmp_path, model(world, motor, key), keyframe=0)
    whole, half = (scene.run(until, controls={"arm": 1.0}) for until in (0.2, 0.1))
    half.final.save(path := tmp_path / "later.xml")
    rest = jaxsim.load(path).run(0.1)
    same(rest.qpos, whole.qpos[50:], "qpos", 1e-6)
    same(rest.qvel, whole.qvel[50:], "qvel", 1e-5)
    saved = mujoco.MjModel.from_xml_path(str(path)).key("jaxsim_start")
    same([*saved.qpos, *saved.qvel], [*half.qpos[-1], *half.qvel[-1]], "the keyframe")
    same([*saved.ctrl, *saved.act], [1, 1 - np.exp(-1)], "ctrl and act", 1e-2)
    assert whole.labels == ["top", "body2"]
    whole.save(tmp_path / "last.png")


def test_links_and_welds_without_a_name_are_never_shown(tmp_path):
    scene = load_text(tmp_path, model(ARM.replace('<site name="tip"', f"<body>{BOX}</body><site")))
    names = (own := built(scene)[0]).names
    assert "" in names.joints
    assert "" in names.bodies[1:]
    assert not [x for x in (*known_outputs(own), *usual_outputs(own)) if x.startswith(".")]
    drawn = [text.get_text() for text in scene.plot().axes[0].texts]
    assert {*scene.bodies} <= {*drawn}
    assert "" not in drawn


def test_the_command_line_takes_a_keyframe():
    result = CliRunner().invoke(app, ["check", str(POGO), "--keyframe", "leap", "--parameters"])
    assert "joints: forward, height, hip, spring\n" in result.output
    assert "height.qpos = 0.9\n" in result.output
    assert json.loads(jaxsim.load(POGO).to_json()).keys() == {"mujoco"}
