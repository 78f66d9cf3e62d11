"""What an MJCF file cannot hold is refused by name, file and line, and quickly."""

import random
import re
import time

import pytest
from mjcf_models import load_text, model
from mjcf_parts import ARM, BOX, TENDONS, free
from mutations import mutated
from rigs import ROOT

import jaxsim
from jaxsim._formats import limits

SPATIAL = '<site site="post"/><site site="tip"/></spatial></tendon>'


def actuator(text):
    return f"<actuator><{text}/></actuator>"


def body(text):
    return f"<worldbody><body>{text}</body></worldbody>"


# Each is a section on line 3, beside an arm; the element that is blamed; and what is said.
REFUSED = [
    (body('<flexcomp name="f"/>'), "flexcomp", "a deformable body is not simulated"),
    ("<deformable><flex/></deformable>", "flex", "a deformable body is not simulated"),
    (body('<composite type="cable"/>'), "composite", "composite body is not simulated"),
    (body('<plugin plugin="x"/>'), "plugin", "a plugin is not simulated"),
    (body('<geom type="sdf"/>'), "geom", "type is 'sdf'. That is not simulated"),
    (body('<geom size="1" surfacevel="1 0 0 0 0 0"/>'), "geom", "moving surface is not simulated"),
    (body('<geom size="1" adhesion="2"/>'), "geom", "Adhesion is not simulated"),
    (body('<geom size="1" fluidshape="ellipsoid"/>') + '<option density="1"/>', "geom", "fluid"),
    (body('<attach model="m"/>'), "attach", "Have MuJoCo write it out"),
    (body('<replicate count="999999"><site/></replicate>'), "replicate", "the limit is 200,000"),
    (body('<joint damping="1 2"/>'), "joint", "beyond the linear one"),
    (body('<joint springyield="1"/>'), "joint", "spring that yields"),
    (body(f'<freejoint align="true"/>{BOX}'), "freejoint", "aligning a body"),
    (actuator('muscle joint="elbow"'), "muscle", "a muscle is not simulated"),
    (actuator('general joint="elbow" gaintype="muscle"'), "general", "'muscle'. That is not"),
    (actuator('adhesion body="hand"'), "adhesion", "adhesion is not simulated"),
    (actuator('dcmotor joint="elbow"'), "dcmotor", "kind of actuator is not simulated"),
    (actuator('motor cranksite="tip" slidersite="post"'), "motor", "slider-crank"),
    (actuator('motor site="tip" refsite="post"'), "motor", "refsite"),
    (actuator('motor joint="elbow" delay=".1"'), "motor", "delay is not simulated"),
    (actuator('motor jointinparent="wrist"'), "motor", "jointinparent"),
    (f'<tendon><spatial armature="1">{SPATIAL}', "spatial", "armature is not simulated"),
    (f'<tendon><spatial><geom geom="upper"/>{SPATIAL}', "geom", "wraps round a geom"),
    (f'<tendon><spatial damping="1" springlength="0 1">{SPATIAL}', "spatial", "cable"),
    ('<contact><pair geom1="hand" geom2="floor" friction="1 2"/></contact>', "pair", "direction"),
    ('<option fricmix="geometric"/>', "option", "That is not simulated"),
    ('<compiler coordinate="global"/>', "compiler", "That is not simulated"),
    (
        body(f'<joint name="j" actuatorfrcrange="-1 1"/>{BOX}') + 2 * actuator('motor joint="j"'),
        "joint",
        "only for one actuator",
    ),
    # Slips.
    (body("<goem/>"), "goem", "Did you mean <geom>?"),
    (body('<geom size="1" fricton="1"/>'), "geom", "no attribute fricton. Did you mean 'friction'"),
    ('<visual><map znaer="1"/></visual>', "map", "Did you mean 'znear'"),
    (body('<joint type="slider"/>'), "joint", "Did you mean 'slide'"),
    (body('<geom size="0,1"/>'), "geom", "with . for decimals"),
    (body('<geom size="nan"/>'), "geom", "finite"),
    (body('<geom size="1" pos="1 2"/>'), "geom", "Write 3 finite numbers"),
    (body('<geom size="1" mass="-1"/>'), "geom", "Write 0 or more"),
    (body('<geom type="box" size="1"/>'), "geom", "a box needs a size of 3 numbers"),
    (body('<geom size="1" euler="0 0 0" quat="1 0 0 0"/>'), "geom", "both quat and euler"),
    (body('<geom size="1" quat="0 0 0 0"/>'), "geom", "no direction"),
    (body('<geom size="1" class="mian"/>'), "geom", "no class 'mian'. Did you mean 'main'"),
    (body('<geom size="1" name="hand"/>'), "geom", "another geom is named 'hand'"),
    (body('<joint/><geom type="plane" size="1 1 1"/>'), "geom", "a plane cannot move"),
    (body(f"<body><freejoint/>{BOX}</body>"), "freejoint", "a child of the world"),
    (body(f'<joint limited="true"/>{BOX}'), "joint", "its range is empty"),
    (body('<inertial pos="0 0 0" mass="1" diaginertia="1 1 3"/>'), "inertial", "balanceinertia"),
    (body('<inertial pos="0 0 0" mass="1" fullinertia="1 1 1 2 0 0"/>'), "inertial", "negative"),
    (actuator('motor joint="elbw"'), "motor", "no joint named 'elbw'. Did you mean 'elbow'"),
    (actuator("motor"), "motor", "exactly one joint, tendon or site"),
    ('<equality><joint joint1="wrist"/></equality>', "joint", "is a ball joint"),
    ('<keyframe><key name="jaxsim_start" ctrl="1"/></keyframe>', "key", "the model has 0"),
    ('<include file="lost.xml"/>', "include", "'lost.xml' was not found"),
    (
        body('<joint/><geom type="mesh" mesh="a"/>') + '<asset><mesh file="a.stl"/></asset>',
        "mesh",
        "It collides or gives a body its mass",
    ),
    (
        body('<geom type="hfield" hfield="h"/>')
        + '<asset><hfield name="h" nrow="99999" ncol="99999" size="1 1 1 1"/></asset>',
        "hfield",
        "4,200,000 in all",
    ),
]


@pytest.mark.parametrize(("section", "tag", "words"), REFUSED, ids=[own[2] for own in REFUSED])
def test_it_is_refused_by_name_and_line(section, tag, words, tmp_path):
    with pytest.raises(jaxsim.SceneError, match=f"xml: line 3, <{tag}>: .*{re.escape(words)}"):
        load_text(tmp_path, model(ARM.replace("\n", ""), section))


def test_a_range_needs_its_switch_without_autolimits(tmp_path):
    with pytest.raises(jaxsim.SceneError, match=r"autolimits is off\. State limited too"):
        load_text(tmp_path, model(ARM, '<compiler autolimits="false"/>'))


def test_a_fault_in_an_included_file_names_that_file(tmp_path):
    (tmp_path / "part.xml").write_text(model("<body>\n<composite/></body>"))
    with pytest.raises(jaxsim.SceneError, match=r"model\.xml: part\.xml, line 3, <composite>"):
        load_text(tmp_path, model("", '<include file="part.xml"/>'))


def test_includes_cannot_loop_or_multiply(tmp_path):
    with pytest.raises(jaxsim.SceneError, match="included twice, or by itself"):
        load_text(tmp_path, model("", '<include file="model.xml"/>'))
    for k in range(300):
        (tmp_path / f"{k}.xml").write_text(f'<mujoco><include file="{k + 1}.xml"/></mujoco>')
        (tmp_path / f"leaf{k}.xml").write_text("<mujoco><option/></mujoco>")
    with pytest.raises(jaxsim.SceneError, match="levels, and the limit is 100"):
        jaxsim.load(tmp_path / "0.xml")
    with pytest.raises(jaxsim.SceneError, match="included files, and the limit is 200"):
        load_text(tmp_path, model("", *(f'<include file="leaf{k}.xml"/>' for k in range(300))))


@pytest.mark.parametrize(
    ("world", "most"),
    [("<body/>" * 50_000, limits.BODIES), ('<geom size="1"/>' * 2001, limits.SHAPES)],
    ids=["bodies", "geoms"],
)
def test_too_many_parts_are_refused_quickly(world, most, tmp_path):
    start = time.process_time()
    with pytest.raises(jaxsim.SceneError, match=f"the limit is {most:,}"):
        load_text(tmp_path, model(world))
    assert time.process_time() - start < 3


def test_missing_files_that_are_only_for_show_are_one_warning(tmp_path):
    ghost = '<geom type="mesh" mesh="a" contype="0" conaffinity="0" density="0"/>'
    assets = '<asset><mesh file="a.stl"/><mesh file="b.obj"/><texture file="c.png"/></asset>'
    scene = load_text(tmp_path, model(free(BOX, ghost), assets))
    assert scene.warnings == ["line 3, <mesh>: only for show, and not found: a.stl, b.obj, c.png"]


def test_options_of_other_formats_and_unknown_keyframes_are_refused():
    pogo = ROOT / "scenes/mjcf/pogo.xml"
    with pytest.raises(jaxsim.SceneError, match="floating: this option is for URDF robots"):
        jaxsim.load(pogo, floating=True)
    with pytest.raises(jaxsim.SceneError, match=r"none named 'lep'\. Did you mean 'leap'"):
        jaxsim.load(pogo, keyframe="lep")
    for other in ("urdf/cartpole.urdf", "rig/cube.rig"):
        with pytest.raises(jaxsim.SceneError, match="keyframe: this option is for MJCF files"):
            jaxsim.load(ROOT / "scenes" / other, keyframe=0)


@pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")
def test_a_damaged_file_loads_or_is_refused(tmp_path):
    text = model(
        ARM + free(BOX).replace("floor", "ground"),
        TENDONS,
        '<equality><joint joint1="elbow" joint2="reach"/><weld body1="hand"/></equality>',
        actuator('position tendon="both" kp="3" dampratio="1" inheritrange="1"'),
        '<keyframe><key name="jaxsim_start" qpos="0 0 0 1 0 0 0" ctrl="1"/></keyframe>',
    )
    chance, loaded = random.Random(0), 0
    for _ in range(300):
        (path := tmp_path / "damaged.xml").write_bytes(mutated(text, chance))
        try:
            loaded += bool(jaxsim.load(path).parameters())
        except jaxsim.SceneError as error:
            assert str(error).startswith(str(path))
    assert 20 < loaded < 280
