"""Small MJCF models, one for each trap, are read as MuJoCo compiles them."""

import struct

import mujoco
import numpy as np
import pytest
from mjcf_checks import axes_of, check_against, posed, same
from mjcf_models import compiled, load_text, model
from mjcf_parts import ARM, BOX, FLOOR, LOPSIDED, TENDONS, free, notched
from PIL import Image

import jaxsim
from bench.mjcf_models import mujoco_twin
from jaxsim._math import spatial
from jaxsim._scene.scene import loaded_of

TURNS = [
    'quat="1 2 3 4"',
    'euler="10 20 30"',
    'axisangle="1 2 3 40"',
    'xyaxes="1 1 0 0 1 1"',
    'xyaxes="-1 0 0 0 1 0"',
    'zaxis="1 2 -3"',
    'zaxis="0 0 -1"',
    'zaxis="0 .00001 -1"',
]
PRIMITIVES = ["sphere", "capsule", "cylinder", "ellipsoid", "box"]
SHORTCUTS = [
    "motor",
    "position",
    "velocity",
    "intvelocity",
    'damper ctrlrange="0 2"',
    "cylinder",
    "general",
]
DEFAULTS = [
    'general dyntype="filter" dynprm=".3" gainprm="5 1 2" biasprm="1 2 -3" gear="2"',
    'general dyntype="filterexact" dynprm=".3" gainprm="5" biastype="affine" biasprm="0 -5 2"',
    'general gaintype="affine" gainprm="1 2 -3"',
    'position kp="4" kv="2" timeconst=".2" forcerange="-1 3"',
    'position kp="4" dampratio=".7" inheritrange=".8"',
    'velocity kv="7" ctrlrange="-1 1" ctrllimited="false"',
    'intvelocity kp="6" kv="3"',
    'damper kv="3" ctrlrange="0 1"',
    'cylinder diameter=".3" timeconst=".4" bias="1 2 3"',
]

TRAPS = {
    **{
        f"{turn} {compiler}": model(
            free(f'<geom type="box" size=".1 .2 .3" {turn}/>', at=turn), f"<compiler {compiler}/>"
        )
        for turn in TURNS
        for compiler in ('angle="degree"', 'angle="radian" eulerseq="zXy"')
    },
    **{
        f"{kind} {more}": model(free(f'<geom type="{kind}" size=".1 .2 .3" {more}/>'))
        for kind in PRIMITIVES
        for more in ('euler="9 8 7" density="70"', 'shellinertia="true"', 'fromto="0 1 2 3 2 1"')
        if kind != "sphere" or "fromto" not in more
    },
    **{
        f"compiler {rule}": model(
            free(
                LOPSIDED,
                '<geom size=".1" group="3" mass="9"/><geom size=".2" mass="0"/>',
                '<body pos="1 2 3"><geom type="capsule" size=".01 .3"/>',
                '<inertial pos="0 .1 0" mass="2" diaginertia=".2 .3 .4" euler="1 2 3"/></body>',
                '<body><inertial pos="0 0 .1" mass=".1" fullinertia=".2 .3 .4 .01 .02 .03"/>',
                "</body>",
                '<body pos=".1 .2 .3"/>',
            )
            + '<body pos="3 0 0"><geom size=".1"/></body>',
            f"<compiler {rule}/>",
        )
        for rule in (
            "",
            'inertiafromgeom="true"',
            'inertiagrouprange="0 2"',
            'settotalmass="14"',
            'boundmass="1" boundinertia=".25"',
        )
    },
    "inertiafromgeom off": model(
        free('<inertial pos="0 0 0" mass="1" diaginertia="1 1 2"/>', f"<body>{BOX}</body>"),
        '<compiler inertiafromgeom="false"/>',
    ),
    "balanceinertia": model(
        free(
            '<inertial pos="0 0 0" mass="1" diaginertia="1 1 4"/>',
            '<body><inertial pos="0 0 0" mass="1" fullinertia="1 1 4 .1 0 .2"/></body>',
        ),
        '<compiler balanceinertia="true"/>',
    ),
    "classes": model(
        f"""{FLOOR}<body childclass="a"><joint/><geom/><geom class="b" friction=".2"/>
        <frame childclass="b"><geom quat="0 1 1 0" size=".4"/></frame>
        <body><joint class="main" type="slide"/><geom solimp=".5 .6"/></body></body>
        <body pos="5 0 0"><freejoint/><geom size="1"/></body>""",
        """<default><default class="a"><geom type="box" size=".1 .2 .3" euler="0 30 0"/>
        <joint range="-1 1" solreflimit=".1" stiffness="2" springref="30" margin=".001"/>
        <default class="b"><geom friction=".7 .1 .2" condim="6" priority="2" solmix="3"/></default>
        </default><joint damping="3" frictionloss=".1"/><geom solimp=".1 .2 .3 .4 5"/></default>""",
    ),
    "frames": model(
        f"""{FLOOR}<frame pos="1 0 0" euler="0 0 90"><frame pos="0 1 0" euler="30 0 0">
        <body pos="0 0 1"><frame pos=".1 .2 .3" euler="10 20 30"><joint axis="1 0 0" pos="0 1 0"/>
        <geom type="capsule" fromto="0 0 0 1 1 0" size=".1"/>
        <inertial pos=".1 0 0" mass="2" diaginertia="2 3 4"/></frame></body></frame></frame>""",
        '<keyframe><key qpos="1" qvel="2"/></keyframe>',
    ),
    "repeated sections": model(
        free(BOX),
        '<option gravity="1 2 3" timestep=".1"/><option timestep=".01"/>',
        '<worldbody><body pos="3 0 0" euler="1 0 0"><joint/><geom/></body></worldbody>',
        '<compiler angle="radian"/><compiler autolimits="true"/>',
        '<default><geom size=".3"/></default><default><joint damping="2"/></default>',
    ),
    "limits": model(
        f"""<body><joint range="0 1" limited="false"/><joint axis="1 0 0"/>
        <joint type="slide" range="-1 1" limited="true"/>{BOX}</body>""",
        '<compiler autolimits="false"/>',
    ),
    "a keyframe": model(
        ARM + '<body mocap="true" pos="2 0 0"><geom size=".1"/><body pos="0 0 1"><joint/>'
        f'{BOX}</body></body><body pos="4 0 0" euler="0 0 30"><freejoint/>{LOPSIDED}</body>',
        '<actuator><position joint="elbow" timeconst=".1"/><motor joint="reach"/></actuator>',
        """<keyframe><key qpos=".3 -.2 .15 1 .1 .2 0 .4 5 6 7 1 2 3 4" ctrl="1 2" act=".5"
        qvel="1 2 3 4 5 6 7 1 2 3 4 5 6" mpos="3 3 3" mquat="1 1 0 0"/></keyframe>""",
    ),
    "a short keyframe": model(ARM, '<keyframe><key qpos=".3" qvel="1 2"/></keyframe>'),
    "a damped free joint": model(
        f"""{FLOOR}<body pos="1 2 3" euler="10 20 30">
        <joint name="root" type="free" damping=".1" armature=".2"/>{LOPSIDED}
        <body pos="1 0 0"><joint/>{BOX}</body></body>""",
        '<keyframe><key qpos="3 2 1 1 2 3 4 .5" qvel="1 2 3 4 5 6 7"/></keyframe>',
    ),
    "springdamper": model(
        ARM.replace("<joint ", '<joint springdamper=".1 .7" ')
        + f'<body pos="3 0 0"><joint type="free" springdamper=".2 1"/>{BOX}</body>'
    ),
    "tendons and equalities": model(
        ARM,
        TENDONS,
        """<equality><joint joint1="elbow" joint2="shoulder" polycoef="0 2 .1" solref=".1"/>
        <joint joint1="reach"/><joint joint1="shoulder" active="false"/>
        <tendon tendon1="cord" tendon2="both"/></equality>""",
        """<actuator><position tendon="both" kp="3" dampratio="1" gear="2" inheritrange="1"/>
        <motor joint="elbow" gear="3" armature=".1" damping=".2"/>
        <intvelocity joint="reach" inheritrange=".5" kp="9" dampratio=".5"/></actuator>""",
    ),
    **{
        f"default {default}": model(
            ARM,
            f'<default><{default}/><default class="b"><motor gear="3"/></default></default>',
            "<actuator>",
            *(f'<{x} joint="elbow"/><{x} joint="reach" class="b"/>' for x in SHORTCUTS),
            "</actuator>",
        )
        for default in DEFAULTS
    },
    **{
        f"filters {flag}": model(
            f"""{FLOOR}<body name="base"><geom size=".1"/>
            <body name="a"><joint/><geom size=".1"/><body><geom size=".1"/>
              <body name="b"><joint/><joint axis="1 0 0"/><geom size=".1"/>
                <body name="c"><joint/><geom name="c" size=".1"/>
                  <geom size=".1" contype="2" conaffinity="4"/></body></body></body></body></body>
            <body mocap="true"><geom size=".1" contype="0" conaffinity="3"/>
              <body><joint/><geom size=".1"/></body></body>
            <body><freejoint/><geom name="ghost" size=".1" contype="0" conaffinity="0"/>
              <geom size=".1" contype="4" conaffinity="0"/></body>""",
            '<contact><exclude body1="a" body2="c"/><exclude body1="world" body2="b"/>',
            '<pair geom1="ghost" geom2="c"/></contact>',
            f"<option><flag {flag}/></option>",
        )
        for flag in ("", 'filterparent="disable"', 'contact="disable"')
    },
    **{
        f"no {flag}": model(
            ARM,
            '<default><joint damping="1" stiffness="2" frictionloss="3"/></default>',
            f'<option><flag {flag}="disable"/></option>',
        )
        for flag in ("gravity", "constraint", "limit", "frictionloss", "spring", "damper")
    },
    "replicas": model(
        f"""{FLOOR}<replicate count="10" offset="1 0 .1" euler="5 10 30" sep="-">
        <replicate count="2" offset="0 2 0"><body name="b" pos="0 1 0"><joint name="j"/>{BOX}
        <site name="s" pos="1 0 0"/></body><site name="post"/></replicate></replicate>""",
        '<tendon><spatial name="t"><site site="s"/><site site="post"/></spatial></tendon>',
        '<actuator><motor name="a" joint="j"/></actuator>',
    ),
    "blank attributes": model(free('<geom name="" size=".1" pos="" friction=" " condim=" 4"/>')),
    "an inline mesh": model(
        free('<geom type="mesh" mesh="m" pos="1 0 0" euler="0 40 0"/>', at='gravcomp=".5"'),
        '<asset><mesh name="m" vertex="0 0 0 1 0 0 0 2 0 0 0 3 1 1 1"/></asset>',
    ),
    "height fields": model(
        '<geom type="hfield" hfield="a" pos="0 0 -3" euler="0 0 30"/>'
        '<geom type="hfield" hfield="b" pos="0 0 -9"/>' + free(BOX),
        '<asset><hfield name="a" nrow="2" ncol="3" size="1 2 .5 .1" elevation="1 2 3 4 5 9"/>',
        '<hfield name="b" nrow="3" ncol="2" size="1 2 .5 .1"/></asset>',
    ),
}


def check(folder, text):
    key = 0 if "<key " in text else None
    scene = load_text(folder, text, keyframe=key)
    check_against(scene, compiled(mujoco.MjSpec.from_file(str(folder / "model.xml"))), key)
    return scene


def described(folder, *sections):
    return loaded_of(load_text(folder, model(*sections))).description


@pytest.mark.parametrize("name", TRAPS)
def test_a_trap_is_read_as_mujoco_compiles_it(name, tmp_path):
    check(tmp_path, TRAPS[name])


@pytest.mark.parametrize("rule", ["legacy", "convex", "exact", "shell"])
@pytest.mark.parametrize("ending", ["stl", "obj", "msh"])
def test_a_mesh_weighs_by_its_rule_and_collides_as_one_hull(rule, ending, tmp_path):
    mesh, path = notched(), tmp_path / "parts" / f"lump.{ending}"
    path.parent.mkdir()
    if ending == "msh":
        counts = struct.pack("<4i", len(mesh.vertices), 0, 0, len(mesh.faces))
        arrays = mesh.vertices.astype("<f4"), mesh.faces.astype("<i4")
        path.write_bytes(counts + b"".join(array.tobytes() for array in arrays))
    else:
        mesh.export(path)
    placing = 'scale="1 -2 1.5" refpos=".1 0 .2" refquat="4 1 2 3"'
    text = model(
        free('<geom type="mesh" mesh="lump" pos="0 .1 0" euler="10 0 20"/>'),
        '<compiler assetdir="parts" strippath="true"/>',
        f'<asset><mesh file="else/where/lump.{ending}" inertia="{rule}" {placing}/></asset>',
    )
    assert len(loaded_of(check(tmp_path, text)).description.shapes) == 2


@pytest.mark.parametrize("kind", PRIMITIVES)
@pytest.mark.parametrize("to_bounds", ["true", "false"])
def test_a_primitive_is_fitted_to_a_mesh(kind, to_bounds, tmp_path):
    notched().export(tmp_path / "lump.stl")
    geom = f'<geom type="{kind}" mesh="lump" fitscale="1.2" pos="0 .1 0" euler="10 0 20"/>'
    assets = '<asset><mesh file="lump.stl"/></asset>'
    check(tmp_path, model(free(geom), f'<compiler fitaabb="{to_bounds}"/>', assets))


@pytest.mark.parametrize("name", ["grey.png", "deep.png", "colour.png", "raw.bin"])
def test_a_height_field_is_read_from_a_file(name, tmp_path):
    values = np.random.default_rng(0).integers(0, 256, (4, 5, 3), np.uint8)
    pictures = {"grey": values[..., 0], "deep": values[..., 0] * np.uint16(251), "colour": values}
    if name == "raw.bin":
        content = struct.pack("<2i", 4, 5) + values[..., 0].astype("<f4").tobytes()
        (tmp_path / name).write_bytes(content)
    else:
        Image.fromarray(pictures[name[:-4]]).save(tmp_path / name)
    asset = f'<asset><hfield name="h" file="{name}" size="1 2 .5 .1"/></asset>'
    check(tmp_path, model('<geom type="hfield" hfield="h" pos="0 0 -3"/>' + free(BOX), asset))


def test_includes_nest_and_find_what_lies_beside_them(tmp_path):
    (folder := tmp_path / "robot").mkdir()
    notched().export(folder / "lump.stl")
    (folder / "shape.xml").write_text('<mujoco><geom type="mesh" mesh="lump"/></mujoco>')
    inner = model(free('<include file="shape.xml"/>'), '<asset><mesh file="lump.stl"/></asset>')
    (folder / "robot.xml").write_text(inner)
    check(tmp_path, model("", '<include file="robot/robot.xml"/>'))


def test_parts_without_names_get_ones_that_do_not_clash(tmp_path):
    world = f"""<body><freejoint/>{BOX}<body name="body1"><joint/><joint name="j" axis="1 0 0"/>
        {BOX}<body>{BOX}</body></body></body>"""
    scene = load_text(tmp_path, model(world, "<actuator>", '<motor joint="j"/>' * 2, "</actuator>"))
    assert scene.bodies == ["body1_", "body1", "body3"]
    assert (scene.joints, scene.actuators) == (["joint1", "j"], ["j", "actuator1"])
    assert list(scene.coordinates) == ["body1_", "joint1", "j"]
    assert repr(scene).endswith("3 bodies, 2 joints, 2 actuators>")
    with pytest.raises(jaxsim.SceneError, match="'body3' has no joint"):
        scene.coordinates["body3"]


def test_only_what_states_its_softness_is_soft(tmp_path):
    world = ARM.replace('name="hand" size', 'name="hand" solimp=".8" size')
    scene = described(tmp_path, world.replace('"elbow"', '"elbow" solreflimit=".1"'))
    assert [shape.material.finish.is_soft for shape in scene.shapes] == [False] * 3 + [True]
    assert [joint.softness is not None for joint in scene.joints] == [False, True, False, False]
    assert all(x.damping is x.friction is x.relaxed is None for x in scene.joints)
    assert scene.medium is None
    assert scene.pyramid_ratio == 1
    assert described(tmp_path, ARM, '<option cone="elliptic" impratio="9"/>').pyramid_ratio is None


@pytest.mark.parametrize("flag", ["disable", "enable"])
def test_a_pair_and_an_override_give_the_contact_that_mujoco_makes(flag, tmp_path):
    scene = described(
        tmp_path,
        free('<geom name="ball" size="9.1" friction=".1" margin=".3"/>'),
        '<contact><pair geom1="ball" geom2="floor" condim="4" friction=".4 .4 .1" margin=".02"',
        'solref=".1"/></contact><option o_margin=".04" o_solref=".3" o_friction=".6 .6">',
        f'<flag override="{flag}"/></option>',
    )
    mujoco.mj_collision(twin := mujoco_twin(tmp_path / "model.xml"), data := posed(twin))
    (contact,), ((_, material),) = data.contact, scene.pairings
    finish = material.finish
    same([material.friction, finish.torsion, finish.rolling], contact.friction[::2], "friction")
    same(np.concatenate(finish.softness), [*contact.solref, *contact.solimp], "softness")
    assert (finish.margin, finish.directions) == (contact.includemargin, contact.dim)


def test_geoms_that_meet_nothing_are_only_drawn_unless_a_ray_may_hit_them(tmp_path):
    world = free(BOX, '<geom size=".5" contype="0" conaffinity="0"/><site name="eye"/>')
    loaded = loaded_of(load_text(tmp_path, model(world)))
    assert len(loaded.description.shapes) == 2
    assert [x.kind for x in loaded.appearance.looks] == ["halfspace", "box", "sphere"]
    seen = described(tmp_path, world, '<sensor><rangefinder site="eye"/></sensor>')
    assert len(seen.shapes) == 2 and len(seen.surroundings.visible) == 3


def test_a_joints_force_range_and_the_flags_bound_a_motor(tmp_path):
    world = ARM.replace('"elbow"', '"elbow" actuatorfrcrange="-4 10"')
    motor = '<actuator><motor joint="elbow" gear="-2" forcerange="-3 9" ctrlrange="0 1" group="2"/>'

    def motor_with(option):
        return described(tmp_path, world, motor, "</actuator>", option).actuators[0].motor

    assert motor_with("").forces.tolist() == [-3, 2]
    assert motor_with('<option><flag clampctrl="disable"/></option>').commands is None
    assert not motor_with('<option><flag actuation="disable"/></option>').gain.any()
    assert not motor_with('<option actuatorgroupdisable="1 2"/>').gain.any()
    assert motor_with('<option actuatorgroupdisable="1"/>').gain.tolist() == [1, 0, 0]


def test_several_actuators_may_share_a_force_range_that_they_cannot_reach(tmp_path):
    world = ARM.replace('"reach"', '"reach" actuatorfrcrange="-4 10"')
    motors = '<motor joint="reach" forcerange="-1 1"/><motor tendon="both" forcerange="-9 3"/>'
    scene = described(tmp_path, world, TENDONS, f"<actuator>{motors}</actuator>")
    assert [own.motor.forces.tolist() for own in scene.actuators] == [[-1, 1], [-9, 3]]
    with pytest.raises(jaxsim.SceneError, match="only for one actuator"):
        described(tmp_path, world, TENDONS, f"<actuator>{motors.replace('3', '4')}</actuator>")


def test_an_obj_file_of_several_objects_is_one_hull_that_weighs_as_the_first(tmp_path):
    def cuboid(x, first):
        corners = [f"v {x + a} {2 * b} {3 * c}" for a in (0, 1) for b in (0, 1) for c in (0, 1)]
        sides = ["0132", "4675", "0451", "2376", "0264", "1573"]
        faces = ["f " + " ".join(str(first + int(k)) for k in side) for side in sides]
        return "\n".join([f"o part{x}", *corners, *faces, ""])

    (tmp_path / "two.obj").write_text(cuboid(0, 1) + cuboid(3, 9))
    asset = '<asset><mesh file="two.obj"/></asset>'
    check(tmp_path, model(free('<geom type="mesh" mesh="two"/>'), asset))


def test_sites_balls_and_free_joints_take_an_actuators_force_as_in_mujoco(tmp_path):
    targets = ['site="middle"', 'joint="wrist"', 'joint="root"']
    scene = described(
        tmp_path,
        f'{ARM}<body pos="3 0 0" euler="10 20 30"><freejoint name="root"/>{BOX}</body>',
        "<actuator>",
        *(f'<motor {target} gear="1 2 3 4 5 6"/>' for target in targets),
        "</actuator>",
    )
    mujoco.mj_forward(twin := mujoco_twin(tmp_path / "model.xml"), data := posed(twin))
    moments = np.zeros((twin.nu, twin.nv))
    sparse = data.moment_rownnz, data.moment_rowadr, data.moment_colind
    mujoco.mju_sparse2dense(moments, data.actuator_moment, *sparse)
    on_site, on_ball, on_free = (scene.tendons[actuator.tendon] for actuator in scene.actuators)
    same(np.hstack([factor for _, factor in on_ball.terms]), moments[1, 3:6], "ball")
    same(np.hstack([factor for _, factor in on_free.terms]), moments[2, 6:], "free")
    (body, point), wrench = on_site.thrust
    pose, applied = scene.bodies[body].pose, np.zeros(twin.nv)
    force, torque = (spatial.rotate(pose.rotation, part) for part in wrench.reshape(2, 3))
    mujoco.mj_applyFT(twin, data, force, torque, pose.point(point), body, applied)
    same(applied, moments[0], "site")


@pytest.mark.parametrize(
    "loop",
    [
        'connect body1="hand" anchor=".1 .2 .3"',
        'connect body1="hand" body2="upper" anchor=".1 .2 .3"',
        'connect site1="tip" site2="middle"',
        'weld body1="hand" body2="upper" anchor=".1 .2 .3"',
        'weld body1="hand" body2="upper" anchor=".1 .2 .3" relpose=".3 0 .1 4 1 2 3"',
        'weld site1="tip" site2="middle"',
    ],
)
def test_a_loop_starts_as_far_from_closed_as_in_mujoco(loop, tmp_path):
    text = model(
        ARM.replace("range=", "user="),
        f'<equality><{loop} name="loop"/></equality>',
        '<keyframe><key qpos=".3 -.2 .15 1 .1 .2 0"/></keyframe>',
    )
    loaded = loaded_of(load_text(tmp_path, text, keyframe=0))
    mujoco.mj_forward(twin := mujoco_twin(tmp_path / "model.xml"), data := posed(twin, 0))
    joint, fit, state = (
        loaded.description.joints[-1],
        loaded.built.joints["loop"],
        loaded.built.state,
    )
    a, b = (
        spatial.Pose(state.position[end.body], state.rotation[end.body]).then(frame)
        for end, frame in ((joint.a, fit.frame_a), (joint.b, fit.frame_b))
    )
    assert joint.closes_loop
    same(a.position - b.position, data.efc_pos[:3], "gap")
    if joint.kind == "fixed":
        same(abs(b.inverse().then(a).rotation[:3]), abs(data.efc_pos[3:6]), "turn")


@pytest.mark.parametrize(
    "inside",
    [
        '<geom type="capsule" fromto="0 0 0 1 2 3" size=".1"/>',
        LOPSIDED + '<geom size=".1" pos="1 0 0"/>',
        '<inertial pos="0 0 0" mass="1" diaginertia="1 1 1" euler="10 20 30"/>',
    ],
)
def test_a_fluid_drags_along_mujocos_principal_axes(inside, tmp_path):
    scene = described(tmp_path, free(inside), '<option density="9" wind="1 2 3"/>')
    theirs = axes_of(mujoco_twin(tmp_path / "model.xml").body_iquat[1])
    same(abs(spatial.matrix(scene.bodies[1].principal).T @ theirs).max(axis=0), 1, "axes")
    assert (scene.medium.density, scene.medium.wind.tolist()) == (9, [1, 2, 3])
