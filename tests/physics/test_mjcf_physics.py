"""What MJCF adds to the engine, against closed forms and against MuJoCo at a far finer step."""

import functools

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest

import jaxsim

G = 9.81


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    folder = tmp_path_factory.mktemp("mjcf")

    @functools.cache
    def loaded(text):
        (file := folder / f"{len(list(folder.iterdir()))}.xml").write_text(text)
        return jaxsim.load(file)

    return loaded


def reference(text, steps, controls=None, qvel=None, finer=20):
    """MuJoCo's `qpos` at each step, by RK4 at a finer one. Time constants stay as they are."""
    model = mujoco.MjModel.from_xml_string(text)
    model.opt.timestep /= finer
    model.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    data = mujoco.MjData(model)
    data.qvel = 0 if qvel is None else qvel
    found = [data.qpos.copy()]
    for step in range(steps):
        data.ctrl = 0 if controls is None else controls[step]
        mujoco.mj_step(model, data, finer)
        found.append(data.qpos.copy())
    return np.array(found)


def path_of(scene, steps, values=None, controls=None, qvel=None):
    model, state = scene.compile(values)
    if qvel is not None:
        state = jaxsim.place(model, state, qvel=qvel)
    return jaxsim.rollout(model, state, steps, controls=controls)


def slopes_agree(function, at, nudge=1e-6, rel=1e-4):
    at = np.asarray(at, float)
    steps = nudge * np.diag(at)
    ahead, behind = (np.array([function(at + sign * own) for own in steps]) for sign in (1, -1))
    differences = (ahead - behind) / (2 * np.diag(steps))
    assert (differences != 0).all()
    assert np.asarray(jax.grad(function)(at)) == pytest.approx(differences, rel=rel)


pytestmark = pytest.mark.usefixtures("x64")

# Three balls that never meet: a rigid one with a margin, a soft one, and one that resists turning.
BALLS = """
<mujoco>
  <option timestep="0.001" cone="{cone}"/>
  <default><geom contype="0" conaffinity="1"/></default>
  <worldbody>
    <geom name="floor" type="plane" size="1 1 1" contype="1" friction="0.1 0 0"/>
    <body name="rigid" pos="0 0 0.3">
      <freejoint/><geom name="hard" size="0.1" margin="0.01" friction="0.5"/>
    </body>
    <body name="soft" pos="0 1 0.3">
      <freejoint/>
      <geom name="foam" size="0.1" solref="0.05 0.4" solimp="0.1 0.9 0.02" friction="0.7"/>
    </body>
    <body name="rough" pos="0 2 0.1">
      <freejoint/><geom name="felt" size="0.1" condim="6" friction="1 0.02 0.004"/>
    </body>
  </worldbody>
</mujoco>"""


def balls(load, steps, values=None, cone="pyramidal", **speeds):
    qvel = jnp.concatenate(
        [jnp.array(speeds.get(x, [0.0] * 6)) for x in ("rigid", "soft", "rough")]
    )
    return path_of(load(BALLS.format(cone=cone)), steps, values, qvel=qvel)


@pytest.mark.parametrize("cone", ["pyramidal", "elliptic"])
def test_a_soft_ball_bounces_and_sinks_as_in_mujoco(load, cone):
    height = balls(load, 1500, cone=cone).qpos[:, 9]
    wanted = reference(BALLS.format(cone=cone), 1500)[:, 9]
    assert wanted.min() < 0.09 and 0.09 < wanted[-1] < 0.099  # It is far from rigid.
    assert np.abs(height - wanted).max() < 1e-4  # A twentieth of what it falls in one step.
    assert height[-1] == pytest.approx(wanted[-1], abs=1e-6)


def test_a_rigid_ball_lands_on_its_margin_and_rolls_as_after_an_impact_at_that_instant(load):
    path = balls(load, 1500, rigid=[1.0, 0, 0, 0, 0, 0])
    ball, landing = jax.device_get(path.body("rigid")), (2 * 0.19 / G) ** 0.5
    assert ball["position"][:, 2].min() == pytest.approx(0.11, abs=1e-9)
    # It is pushed midway between the surfaces, and the impact's friction is enough to make it roll.
    wanted = 1 / (1 + 0.4 * 0.1**2 / 0.105**2)
    # In the step that lands it, that point is up to 1 mm further out.
    rolling = ball["velocity"][-1, 0]
    assert rolling == pytest.approx(wanted, rel=2 * 0.01 * (1 - wanted))
    wanted = landing + rolling * (1.5 - landing)
    assert ball["position"][-1, 0] == pytest.approx(wanted, abs=1e-5)  # A hundredth of a step.


def test_torsional_and_rolling_friction_slow_a_ball_steadily_and_then_hold_it(load):
    spin = balls(load, 1500, rough=[0, 0, 0, 0, 0, 20.0]).body("rough")["angular_velocity"][:, 2]
    assert (spin[100] - spin[300]) / 0.2 == pytest.approx(0.02 * G / (0.4 * 0.1**2), rel=1e-6)
    assert abs(spin[-1]) < 1e-6
    path = balls(load, 1500, rough=[0.3, 0, 0, 0, 3.0, 0])
    speed = path.body("rough")["velocity"][:, 0]
    assert (speed[100] - speed[300]) / 0.2 == pytest.approx(0.004 * G / (1.4 * 0.1), rel=1e-4)
    assert abs(speed[-1]) < 1e-5
    assert np.ptp(path.energy()["conserved"]) < 2e-3 * path.energy()["dissipated"][-1]


def test_contacts_have_the_gradients_of_their_own_motion(load):
    names = ["foam.solref.0", "foam.solimp.2", "felt.friction.2", "hard.margin"]

    @jax.jit
    def ends(x):
        speeds = {"rigid": [1.0, 0, 0, 0, 0, 0], "rough": [0.3, 0, 0, 0, 3.0, 0]}
        qpos = balls(load, 300, dict(zip(names, x, strict=True)), **speeds).qpos[-1]
        return qpos[0] + qpos[9] + qpos[14]

    slopes_agree(ends, [0.05, 0.02, 0.004, 0.01], rel=1e-3)


# Every kind of tendon, equality and actuator, on three trees and a free body in a wind.
MACHINE = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.002" density="40" viscosity="0.3" wind="1 0 0.5">
    <flag contact="disable"/>
  </option>
  <default>
    <geom type="capsule" size="0.03" fromto="0 0 0 0.2 0 0"/>
    <joint axis="0 1 0" damping="0.05" armature="0.01"/>
  </default>
  <worldbody>
    <site name="peg" pos="0.1 0.1 0.6"/>
    <body name="upper">
      <joint name="yaw" axis="0 0 1" stiffness="2" springref="0.3"/>
      <joint name="shoulder" ref="0.2" range="-0.1 0.6" solreflimit="0.05 0.7"
             solimplimit="0 0.9 0.05"/>
      <geom/>
      <body name="lower" pos="0.2 0 0" gravcomp="0.5">
        <joint name="elbow"/><geom/><site name="cuff" pos="0.1 0 0.03"/>
        <body name="hand" pos="0.2 0 0">
          <joint name="wrist" type="ball" stiffness="1.5"/><geom/>
        </body>
      </body>
    </body>
    <body name="left" pos="0 1 0"><joint name="a"/><geom/></body>
    <body name="right" pos="0 2 0"><joint name="b" type="slide" axis="1 0 1"/><geom/></body>
    <body name="kite" pos="0.3 0.3 0.4">
      <freejoint/><geom type="box" size="0.1 0.05" fromto="0 0 0 0 0 0.04" mass="0.4"/>
      <site name="rotor" pos="0.01 0 0" euler="0.2 0 0"/>
    </body>
  </worldbody>
  <tendon>
    <fixed name="cord" stiffness="3" damping="0.1" springlength="-0.1 0.1">
      <joint joint="shoulder" coef="0.5"/><joint joint="elbow" coef="-1"/>
    </fixed>
    <spatial name="line" stiffness="30" damping="1">
      <site site="cuff"/><site site="peg"/><site site="rotor"/>
    </spatial>
  </tendon>
  <equality><joint joint1="b" joint2="a" polycoef="0 0.1 0.02 0 0"/></equality>
  <actuator>
    <motor name="turn" joint="yaw" gear="0.5" ctrlrange="-0.6 0.6"/>
    <position name="servo" joint="a" kp="8" kv="0.2" forcerange="-2 3"/>
    <general name="winch" tendon="cord" dyntype="filter" dynprm="0.05" gainprm="4"
             biastype="affine" biasprm="0.2 -4 -0.1"/>
    <intvelocity name="bend" joint="elbow" kp="5" actrange="-0.1 0.05"/>
    <motor name="twist" joint="wrist" gear="0.1 0 0.2"/>
    <motor name="fan" site="rotor" gear="0 0 2 0 0 0.02"/>
    <damper name="brake" joint="shoulder" kv="0.5" ctrlrange="0 1"/>
  </actuator>
</mujoco>"""
COMMANDS = np.random.default_rng(0).uniform(-1, 1, (25, 7)).repeat(20, axis=0)


def test_tendons_equalities_actuators_and_fluid_move_a_machine_as_in_mujoco(load):
    path, wanted = path_of(load(MACHINE), 500, controls=COMMANDS), reference(MACHINE, 500, COMMANDS)
    assert path.state.status == 0
    assert wanted[:, 1].max() > 0.6  # The soft limit takes part.
    model = mujoco.MjModel.from_xml_string(MACHINE)
    data = mujoco.MjData(model)
    for data.ctrl in COMMANDS:
        mujoco.mj_step(model, data)
    # Second order against first, at a step of about a fiftieth of the quickest time constants.
    assert np.abs(path.qpos[-1] - wanted[-1]).max() < np.abs(data.qpos - wanted[-1]).max() / 10


def test_the_machine_s_ledger_balances(load):
    energy = path_of(load(MACHINE), 500, controls=COMMANDS).energy()
    assert energy["dissipated"][-1] > 1 and abs(energy["external_work"][-1]) > 0.1
    assert np.ptp(energy["conserved"]) < 2e-3 * energy["dissipated"][-1]


def test_the_machine_has_the_gradients_of_its_own_motion(load):
    values = {
        "line.stiffness": 30,
        "cord.damping": 0.1,
        "winch.dynprm.0": 0.05,
        "servo.kp": 8,
        "wrist.stiffness": 1.5,
        "option.density": 40,
        "shoulder.solreflimit.0": 0.05,
    }

    @jax.jit
    def end(x):
        given = dict(zip(values, x, strict=True))
        return path_of(load(MACHINE), 200, given, COMMANDS[:200]).qpos[-1].sum()

    slopes_agree(end, list(values.values()), nudge=1e-4, rel=2e-3)


TETHERS = """
<mujoco>
  <compiler angle="radian"/>
  <option timestep="0.001"><flag contact="disable"/></option>
  <worldbody>
    <site name="hook"/>
    <body name="bob" pos="0.3 0 0"><freejoint/><geom size="0.05" mass="2"/><site name="eye"/></body>
    <body name="block" pos="1 0 0">
      <joint name="rail" type="slide"/><geom size="0.05" mass="1"/>
    </body>
    <body name="flap" pos="2 0 0">
      <joint name="pin" range="0.5 1"/><geom size="0.05" pos="0.1 0 0"/>
    </body>
    <body name="knob" pos="3 0 0">
      <joint name="socket" type="ball" range="0 0.4"/><geom size="0.05"/>
    </body>
  </worldbody>
  <tendon>
    <spatial name="string" range="0 0.5"><site site="hook"/><site site="eye"/></spatial>
    <fixed name="brake" frictionloss="2"><joint joint="rail" coef="2"/></fixed>
  </tendon>
</mujoco>"""


@pytest.fixture(scope="module")
def tethered(load):
    with pytest.warns(jaxsim.SceneWarning, match="pin: it starts outside its limits"):
        scene = load(TETHERS)
    with jax.enable_x64(True):
        return path_of(scene, 600, qvel=np.array([0] * 10 + [2.0]))


def test_a_string_snaps_taut_without_a_bounce_and_then_keeps_its_length(tethered):
    bob = jax.device_get(tethered.body("bob"))
    reach = np.linalg.norm(bob["position"], axis=1).max()
    assert reach == pytest.approx(0.5, abs=2e-5)  # 2 g h²
    # It has fallen 0.4 m, and keeps the three fifths of its speed that lie across the string.
    energy = (bob["velocity"][-1] ** 2).sum() / 2 + G * bob["position"][-1, 2]
    assert energy == pytest.approx(-G * 0.4 * (1 - 0.6**2), rel=2e-3)
    pull = np.linalg.norm(np.asarray(tethered.force("bob", "tension")[-1]))
    wanted = 2 * ((bob["velocity"][-1] ** 2).sum() - G * bob["position"][-1, 2]) / 0.5
    assert pull == pytest.approx(wanted, rel=1e-2)


def test_a_tendon_s_dry_friction_acts_through_its_factor(tethered):
    assert tethered.joint("rail")["velocity"][-1] == pytest.approx(-(G - 4) * 0.6, rel=1e-9)


def test_a_joint_that_starts_beyond_a_rigid_limit_is_moved_to_it_and_gains_no_speed(tethered):
    pin = tethered.joint("pin")
    assert np.asarray(pin["position"]) == pytest.approx(0.5, abs=1e-4)
    assert np.abs(pin["velocity"]).max() < 1e-6


def test_a_ball_joint_s_limit_bounds_its_twist_too(tethered):
    assert tethered.joint("socket")["position"][-1] == pytest.approx(0.4, abs=1e-5)


STIFF = """
<mujoco>
  <option timestep="0.02" gravity="0 0 0"/>
  <worldbody>
    <body>
      <joint name="carriage" type="slide"/><geom size="0.1" mass="0.2"/>
      <body><joint name="ram" type="slide" damping="50"/><geom size="0.1" mass="1"/></body>
    </body>
  </worldbody>
  <actuator><motor joint="ram" gear="50"/></actuator>
</mujoco>"""


def test_a_joint_whose_damper_is_quicker_than_the_step_follows_its_commands_at_once(load):
    commands = np.repeat([1.0, -1.0, 0.5], 10)
    ram = np.asarray(path_of(load(STIFF), 30, controls=commands[:, None]).joint("ram")["position"])
    # It moves at the command, in m/s, after a lag of the reduced mass over the damping.
    wanted = 0.02 * commands.cumsum() - commands * (0.2 / 1.2) / 50
    assert np.abs(ram[1:] - wanted).max() < 0.3 * 0.02  # Half a step late, it would be 0.02 off.


def test_an_effort_follows_a_timed_table_without_lag_and_does_not_foresee_a_jump(load):
    table = {"t": [0, 0.2, 0.2001], "ram": [0, 1, -1]}
    path = path_of(load(STIFF), 30, controls=table)
    effort = np.asarray(path.joint("ram")["effort"])
    assert 50 * np.asarray(path.actuator("ram")["force"]) == pytest.approx(effort)
    assert effort[2:10] == pytest.approx(50 * np.arange(2, 10) / 10)
    assert 47 < effort[10] <= 50 and effort[11:] == pytest.approx(-50)


DRONE = """
<mujoco>
  <worldbody>
    <body name="drone"><freejoint/><geom size="0.1" mass="2"/><site name="rotor"/></body>
  </worldbody>
  <actuator><motor site="rotor" gear="0 0 1 0 0 0.001"/></actuator>
</mujoco>"""


def test_a_thruster_lifts_and_spins_a_body_that_has_no_joints(load):
    path = path_of(load(DRONE), 500, controls=[24.0])
    wanted = [0, 0, 12 - G, 0, 0, 0.024 / 0.008]
    assert np.asarray(path.qvel[-1]) == pytest.approx(wanted, abs=1e-9)
    assert np.asarray(path.force("drone", "applied")[-1]) == pytest.approx([0, 0, 24])


# A parallelogram whose crank starts beyond its limit, and a block that starts away from its weld.
LOOPS = """
<mujoco>
  <compiler angle="radian"/>
  <option gravity="0 0 0"><flag contact="disable"/></option>
  <default><geom size="0.02" fromto="0 0 0 0 0 -0.2" type="capsule"/><joint axis="0 1 0"/></default>
  <worldbody>
    <body>
      <joint name="crank" range="0.5 1"/><geom/>
      <body name="bar" pos="0 0 -0.2"><joint/><geom fromto="0 0 0 0.3 0 0"/></body>
    </body>
    <body name="rocker" pos="0.3 0 0"><joint name="rocker"/><geom/></body>
    <body name="target" mocap="true" pos="1 0 0"/>
    <body name="block" pos="1 0 0"><freejoint/><geom/></body>
  </worldbody>
  <equality>
    <connect body1="bar" body2="rocker" anchor="0.3 0 0"/><weld body1="block" body2="target"/>
  </equality>
</mujoco>"""


@pytest.mark.filterwarnings("ignore:.*starts outside its limits")
def test_loops_are_closed_before_the_first_sample_and_gain_no_speed(load):
    path = path_of(load(LOOPS), 10, {"target.mpos.2": 0.15})
    assert path.state.status == 0
    for joint in ("crank", "rocker"):
        assert np.asarray(path.joint(joint)["position"]) == pytest.approx(0.5, abs=0.02)
    assert np.asarray(path.frame("block")["position"][:, 2]) == pytest.approx(0.15, abs=1e-6)
    assert np.abs(path.qvel).max() < 1e-5


@pytest.mark.long
def test_no_load_is_left_on_a_contact_that_has_parted(load, x64):
    """A run clears only the groups of rows that it has loaded, and a single step all of them."""
    balls = "".join(
        f'<body pos="{i / 6} 0 {0.1 + i / 8}"><freejoint/><geom size="0.1" condim="6"/></body>'
        for i in range(10)
    )
    text = f'<mujoco><worldbody><geom type="plane" size="9 9 1"/>{balls}</worldbody></mujoco>'
    model, state = load(text).compile()

    def step(state, _):
        state = jaxsim.step(model, state)
        return state, state.memory.loads

    whole = jaxsim.rollout(model, state, 300, 300).state
    stepped, loads = jax.lax.scan(step, state, length=300)
    for one, other, ever in zip(whole.memory.loads, stepped.memory.loads, loads, strict=True):
        np.testing.assert_allclose(one, other, rtol=0, atol=1e-6)
        assert len(one) <= 32 or (ever.any(axis=(0, 2)) & ~other.any(axis=1)).any()
