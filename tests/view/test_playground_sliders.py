"""The words, the units and the ranges of a file's sliders."""

import collections
import re

import pytest
import sights
from rigs import ROOT, body, document, sphere

import jaxsim
from jaxsim._playground.sliders import COMMANDS, JOINTS, commanded_by, sliders_of

pytestmark = pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")

_PLAIN = re.compile(  # Numbers that have no unit.
    "friction$|Friction|Restitution|Factor|Share|Scale|Axis|Normal|Direction|Gear|Gain|Bias|"
    "Impedance|Hardness|Command|command$"
)


def by_name(scene):
    return {each.name: each for each in sliders_of(scene._loaded)}


@pytest.mark.parametrize("kind", ["planar", "world", "rig", "urdf"])
def test_a_files_sliders_hold_its_values_and_keep_masses_positive(kind, tmp_path):
    scene = jaxsim.load(sights.write(kind, tmp_path))
    sliders = sliders_of(scene._loaded)
    settable = {name: x for name, x in scene.parameters().items() if ".rotation." not in name}
    assert {each.name: each.value for each in sliders} == settable
    assert all(each.min <= each.value <= each.max for each in sliders)
    masses = {each.name: each.min for each in sliders if each.label == "Mass (kg)"}
    assert masses and scene.replace(masses).parameters().items() >= masses.items()


@pytest.mark.long
def test_every_slider_of_the_shipped_scenes_has_words_of_its_own_and_a_unit():
    scenes = [jaxsim.load(path) for path in sorted(ROOT.glob("scenes/*/*")) if path.is_file()]
    scenes += [jaxsim.from_dict(jaxsim.scenario(x["id"]).to_dict()) for x in jaxsim.catalogue()]
    for scene in scenes:
        sliders = sliders_of(scene._loaded)
        assert max(collections.Counter((x.group, x.label) for x in sliders).values()) == 1
        for each in sliders:
            assert each.label.endswith(")") or _PLAIN.search(each.label), each
            assert each.group in (JOINTS, COMMANDS) or not re.search(r"[._]|[a-z][A-Z]", each.label)


def test_units_are_the_files_own():
    small = document(body("stone", shape=sphere())) | {"document": {"defaultUnit": "cm"}}
    assert by_name(jaxsim.from_dict(small))["stone.velocity.x"].label == "Velocity x (cm/s)"
    walker = by_name(jaxsim.load(ROOT / "scenes/rig/walker.rig"))
    assert walker["shin0-hinge.position"][1:5] == ("shin0-hinge (°)", JOINTS, -90, 90)
    model = """<mujoco><worldbody><body><joint name="hip" range="-90 45"/><geom size="0.1"/></body>
      </worldbody><actuator><motor name="direct" joint="hip" ctrlrange="-2 3"/>
      <motor name="geared" joint="hip" gear="5"/></actuator></mujoco>"""
    sliders = by_name(jaxsim.from_dict({"mujoco": model}))
    assert sliders["hip.qpos"][1:5] == ("hip (rad)", JOINTS, -1.57, 0.78)
    assert sliders["hip.range.0"].label == "Lower limit (°)"
    assert sliders["direct.ctrl"][1:5] == ("direct torque (N·m)", COMMANDS, -2, 3)
    assert sliders["geared.ctrl"].label == "geared command"


def test_a_clip_takes_the_commands_that_it_gives():
    gripper = jaxsim.load(ROOT / "scenes/rig/gripper.rig")
    assert commanded_by(gripper._loaded, gripper.clips[0]) == {"hoist.target", "grip.target"}
    assert not commanded_by(gripper._loaded, None)
