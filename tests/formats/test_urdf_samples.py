"""Other people's robots, read in place, against MuJoCo and against what they are built to do."""

import re

import jax
import numpy as np
import pytest
from rigs import SAMPLES, G, close

import jaxsim

ROBOTS = SAMPLES.parent / "urdf"
pytestmark = [
    pytest.mark.long,
    pytest.mark.skipif(not ROBOTS.is_dir(), reason="the URDF samples are not present"),
]

LEGS = ("LF", "RF", "LH", "RH")


def robot(name, **options):
    return jaxsim.load(ROBOTS / f"{name}.urdf", **options)


@pytest.mark.parametrize(
    ("name", "links", "actuators", "meshes", "mass"),
    [
        ("cartpole", 3, 2, 0, 1.1),
        ("panda", 13, 8, 9, 17.452),
        ("robotiq-2f-140", 11, 1, 9, 0.364),
        ("anymal-b", 22, 12, 0, 30.421),
    ],
)
def test_they_load_whole(name, links, actuators, meshes, mass):
    fixed, free = robot(name), robot(name, floating=True, skip_missing=True)
    assert (len(fixed.bodies), len(fixed.actuators)) == (links, actuators)
    assert sum("was not found" in warning for warning in fixed.warnings) == meshes
    close(sum(x for key, x in free.parameters().items() if key.endswith(".mass")), mass, 6e-4)
    assert jaxsim.from_dict(free.to_dict()).warnings == []


@pytest.mark.parametrize(
    ("name", "start"),
    [
        ("cartpole", {"slider_to_cart": (0.2, 0.5), "cart_to_pole": (0.8, 3)}),
        (
            "panda",
            {
                f"panda_joint{number}": own
                for number, own in enumerate(
                    [(0.3, 1), (-0.5, 0), (0.2, -1), (-1.2, 0), (0.4, 0), (1.8, 0), (0.5, 2)], 1
                )
            },
        ),
    ],
)
def test_they_swing_as_in_mujoco(name, start, tmp_path):
    mujoco = pytest.importorskip("mujoco")
    # The meshes are absent, and MuJoCo's constraints are soft, so the fingers are left out of it.
    text = re.sub(
        r"<(visual|collision)>.*?</\1>", "", (ROBOTS / f"{name}.urdf").read_text(), flags=re.S
    )
    text = re.sub(r'(finger_joint\d" type=)"prismatic"', r'\1"fixed"', text)
    model = mujoco.MjModel.from_xml_string(re.sub("<mimic.*?>", "", text))
    model.opt.timestep, model.opt.integrator = 1e-3, mujoco.mjtIntegrator.mjINT_RK4
    data, expected, values = mujoco.MjData(model), [], {}
    for joint, (position, velocity) in start.items():
        data.joint(joint).qpos, data.joint(joint).qvel = position, velocity
        values |= {f"{joint}.position": position, f"{joint}.velocity": velocity}
    for _ in range(301):
        expected.append([data.joint(joint).qpos[0] for joint in start])
        mujoco.mj_step(model, data)
        assert data.nefc == 0  # No limit is near.

    run = robot(name).replace(values).run(0.3, dt=1e-3)
    found = np.transpose([run.joint(joint)["position"] for joint in start])
    close(found, expected, 1e-3)
    assert np.ptp(expected, axis=0).max() > 0.8


def test_the_grippers_mimics_hold_while_it_grips(tmp_path):
    empty = robot("robotiq-2f-140")
    pad = 1 + empty.bodies.index("left_inner_finger_pad")

    def places(angle):
        return empty.initial_state({"finger_joint.position": angle}).position

    _, y, z = places(0.35)[pad]
    width = -2 * y - 0.0085  # Half a millimetre short of each pad.
    block = f"""
        <joint name="loose" type="floating">
          <parent link="robotiq_arg2f_base_link"/><child link="block"/><origin xyz="0 0 {z}"/>
        </joint>
        <link name="block">
          <collision><geometry><box size="0.02 {width} 0.04"/></geometry></collision>
        </link></robot>"""
    path = tmp_path / "gripping.urdf"
    path.write_text((ROBOTS / "robotiq-2f-140.urdf").read_text().replace("</robot>", block))
    gripper = jaxsim.load(path, skip_missing=True).replace({"finger_joint.position": 0.35})
    run = gripper.run(1, controls={"finger_joint": 5})

    leader = run.joint("finger_joint")["position"]
    gears = {"inner_knuckle": -1, "inner_finger": 1}
    gears = {f"{side}_{part}": gear for side in ("left", "right") for part, gear in gears.items()}
    for name, gear in (gears | {"right_outer_knuckle": -1}).items():
        close(run.joint(f"{name}_joint")["position"], gear * leader, 1e-4)
    close(run.body("block")["position"][-1, 2], z, 1e-3)
    # By virtual work, the torque raises the links and the block, and presses the two pads.
    moves, masses = jax.jacfwd(places)(leader[-1]), empty.compile()[0].links.mass
    lifting = G * (masses @ moves[:, 2] + 1000 * 0.02 * width * 0.04 * moves[pad, 2])
    pressing = (5 - lifting) / (2 * moves[pad, 1])
    close(run.force("left_inner_finger_pad", "normal")[-1, 1], -pressing, rtol=1e-4)


def test_anymal_stands_on_its_drives():
    bends = {"HAA": 0, "HFE": 0.4, "KFE": -0.8}
    pose = {f"{leg}_{j}": q if leg[1] == "F" else -q for leg in LEGS for j, q in bends.items()}
    drives = {joint: {"stiffness": 400, "damping": 10} for joint in pose}
    anymal = robot("anymal-b", floating=True, drives=drives)
    run = anymal.replace({f"{joint}.position": q for joint, q in pose.items()}).run(5, 50)

    base = run.body("base")
    assert run.status == "ok"
    assert base["position"][:, 2].min() > 0.5
    close(base["rotation"], [0, 0, 0, 1], 0.01)
    close(base["velocity"][-20:], 0, 1e-3)
    for joint, angle in pose.items():
        close(run.joint(joint)["position"][-1], angle, 0.05)
    feet = np.array([run.force(f"{leg}_FOOT", "normal")[-1, 2] for leg in LEGS])
    close(feet.sum(), 30.421 * G, rtol=1e-3)
    close(feet, feet.mean(), rtol=0.05)
    resumed = jaxsim.from_dict(run.final.to_dict())
    assert resumed.warnings == []
    close(resumed.run(1, 50).body("base")["position"], base["position"][-1], 1e-4)
