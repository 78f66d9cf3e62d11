"""The task of walking: what it finds in a robot, what it makes of its file, and how it scores."""

import dataclasses
import functools
import re
import warnings

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from rigs import ROOT
from rigs import close as within

import jaxsim
from bench.mjcf_models import SAMPLES
from bench.robot_data import urdf_files
from jaxsim import SceneError
from jaxsim.envs import Env, ForBrax, Transition, walking

pytestmark = pytest.mark.long

DOG = (ROOT / "scenes" / "mjcf" / "quadruped.xml").read_text("utf-8")
LEGS = ["front_left", "front_right", "hind_left", "hind_right"]
HOME = np.tile([0, 0.75, -1.5], 4)
HIPS = 2 * 0.19 * np.cos(0.75) + 0.024  # m: two links and the foot's radius.
RUNS = 16
close = functools.partial(within, atol=1e-6)


def dog(*edits):
    text = DOG
    for old, new in edits:
        text, count = re.subn(old, new, text, flags=re.S)
        assert count, old
    return jaxsim.from_dict({"mujoco": text})


NO_KEYFRAME = "<keyframe>.*</keyframe>", ""
NO_FLOOR = '<geom name="floor".*?/>', ""
MOTORS = ("<position kp.*?/>", '<motor gear="-4" ctrlrange="-2 5"/>'), ("<position", "<motor")


def trot(env):
    return env._task.reward.__self__


def twin(env):
    model = mujoco.MjModel.from_xml_string(env.scene.to_dict()["mujoco"])
    return model, mujoco.MjData(model)


def quietly(path, **options):
    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        return walking(path, **options)


def stock(name):
    try:
        return urdf_files()[name]
    except SystemExit:
        pytest.skip("example-robot-data is not installed")


def play(env, steps, action):
    def advance(now, _):
        now = jax.vmap(lambda now: env.step(now, action))(now)
        return now, now

    first = jax.vmap(env.reset)(jax.random.split(jax.random.key(0), RUNS))
    return first, jax.lax.scan(advance, first, length=steps)[1]


# What it finds.


def test_it_stands_as_its_keyframe_has_it():
    env = walking()
    stance = trot(env).stance
    assert [foot.body for foot in stance.feet] == [f"{leg}_shin" for leg in LEGS]
    close(trot(env).servos.rest, HOME)
    close([stance.hips, stance.height], [HIPS, HIPS + 0.01])
    close(trot(env).weight, 9.81 * twin(env)[0].body_mass.sum())
    assert env.action_bounds[1].tolist() == [1] * 12 and env.dt == pytest.approx(0.02)


def test_straight_legs_are_bent_until_the_feet_lie_level_below_the_hips():
    env = walking(dog(NO_KEYFRAME))
    model, data = twin(env)
    data.qpos[2], data.qpos[7:] = trot(env).stance.height, trot(env).servos.rest
    mujoco.mj_kinematics(model, data)
    for leg in LEGS:
        foot, hip = data.geom(f"{leg}_foot").xpos, data.body(f"{leg}_thigh").xpos
        close(foot[2], 0.024, atol=1e-4)
        close(hip - foot, [0, 0, 0.75 * 0.38], atol=0.01)


def test_a_pose_and_feet_can_be_named():
    low = '<key name="low" qpos="0 0 0.2 1 0 0 0' + " 0 1.1 -2.2" * 4 + '"/></keyframe>'
    scene, feet = dog(("</keyframe>", low)), [f"{leg}_shin" for leg in LEGS[::-1]]
    angles = {f"{x}_swing": 1.1 for x in LEGS} | {f"{x}_knee": -2.2 for x in LEGS}
    for pose in ("low", angles):
        stance = trot(walking(scene, pose=pose, feet=feet, trunk="trunk")).stance
        close(stance.hips, 0.38 * np.cos(1.1) + 0.024)
        assert [foot.body for foot in stance.feet] == feet


def test_speeds_and_times_follow_the_size_and_gravity():
    earth, moon = (trot(walking(dog().replace({"option.gravity.2": g}))) for g in (-9.8, -2.45))
    close(moon.speeds, earth.speeds / 2)
    close([moon.dt, moon.weight], [2 * earth.dt, earth.weight / 4], rtol=0.11)  # Whole steps.
    close(trot(walking(forward=0.4, turning=(0, 1))).speeds[:, ::2], [[0.4, 0], [0.4, 1]])


@pytest.mark.parametrize("file", ["scene.xml", "go1.xml"])
def test_go1_stands_at_home_on_four_contacts(file):
    if not (path := SAMPLES / "unitree_go1" / file).exists():
        pytest.skip("the Go1 sample is not beside the clone")
    env = quietly(path)
    close(trot(env).servos.rest, np.tile([0, 0.9, -1.8], 4))
    assert len(env.model.topology.pair_holders) == 4
    assert len(quietly(path, contacts="all").model.topology.pair_holders) > 100


@pytest.mark.parametrize(
    ("name", "actions", "foot"),
    [
        ("a1_description/a1", 12, "FR_foot"),
        ("anymal_b_simple_description/anymal-kinova", 12, "LF_FOOT"),  # Its arm is no leg.
        ("solo_description/solo", 8, "FL_FOOT"),
    ],
)
def test_the_legs_of_stock_robots_are_found(name, actions, foot):
    env = quietly(stock(name))
    assert env.action_bounds[0].shape == (actions,) and trot(env).stance.feet[0].body == foot
    assert len(trot(env).holding) == len(env.scene.actuators) - actions


# What it makes of the file.


def test_a_torque_motor_becomes_a_servo_within_its_own_bounds():
    env = walking(dog(*MOTORS))
    (model, data), servos = twin(env), trot(env).servos
    data.qpos[7:], data.ctrl = HOME, servos.command + servos.slope * np.tile([0.1, 3, -3], 4)
    mujoco.mj_forward(model, data)
    stiffness = 1.5 * trot(env).weight * HIPS
    close(data.qfrc_actuator[6:], np.tile([0.1 * stiffness, 8, -20], 4))


@pytest.mark.parametrize(("contacts", "touching"), [("feet", 4), ("all", 5)])
def test_a_floor_is_added_and_only_what_is_asked_for_meets_it(contacts, touching):
    model, data = twin(walking(dog(NO_FLOOR), contacts=contacts))
    data.qpos[2] = 0
    mujoco.mj_forward(model, data)
    assert len({tuple(pair) for pair in data.contact.geom}) == touching


def test_the_task_knows_the_height_of_rough_ground():
    env = walking(dog(('name="floor"', 'name="floor" pos="0 0 -1"')), ground="rough")
    (model, data), ground = twin(env), trot(env).ground
    data.qpos[2] = 10
    mujoco.mj_forward(model, data)
    points = np.random.default_rng(0).uniform(-1.1, 1.1, (200, 3)) * [ground.half, ground.half, 0]
    down, hit = np.array([0, 0, -1.0]), np.zeros(1, np.int32)
    heights = [-mujoco.mj_ray(model, data, x, down, None, True, -1, hit) for x in points]
    close(ground.height(points), heights, atol=1e-5)
    assert 0.1 * HIPS < np.ptp(heights) <= 0.15 * HIPS


# How it scores.


@functools.cache
def scorer():
    env = walking()
    model, state = env.scene.compile()

    @jax.jit
    def score(qpos, qvel, command, steps):
        seen = jaxsim.observe(model, jaxsim.place(model, state, qpos, qvel))
        memory = {"command": command, "action": jnp.zeros(12)}
        move = Transition(seen, jnp.zeros(12), seen, memory, steps, None)
        return trot(env).reward(move), trot(env).terminated(move), trot(env).info(move)

    return score


def scored(turn=(1, 0, 0, 0), height=HIPS + 0.01, legs=HOME, velocity=(), command=(0, 0, 0), at=0):
    qvel = np.pad(np.array(velocity, float), (0, 18 - len(velocity)))
    return scorer()(np.r_[0, 0, height, turn, legs], qvel, np.array(command, float), at)


def test_the_command_is_in_the_trunks_own_axes():
    close(scored()[0], 1, atol=1e-5)
    left, moving = (1, 0, 0, 1), (-0.1, 0.5, 0, 0, 0, 0.3)
    reward, _, info = scored(left, velocity=moving, command=(0.5, 0.1, 0.3))
    close([reward, info["speed_error"], info["turning_error"]], [1, 0, 0], atol=1e-5)
    reward, _, info = scored(left, velocity=moving, command=(-0.1, 0.9, -1.7))
    close([reward, info["speed_error"], info["turning_error"]], [0.3, 1, 2], atol=1e-3)


def test_diagonal_feet_are_to_lift_in_turn():
    def lifted(*legs):
        return np.concatenate([[0, 1.0, -2.0] if x in legs else HOME[:3] for x in range(4)])

    for step, due, other in ((6, (0, 3), (1, 2)), (18, (1, 2), (0, 3))):  # A stride takes 24.6.
        right, *wrong = (scored(legs=lifted(*x), at=step)[0] for x in (due, other, (0, 1), ()))
        assert right > 0.9 and max(wrong) < 0.75


def test_leaning_sinking_or_kneeling_is_a_fall():
    def rolled(angle):
        return np.cos(angle / 2), np.sin(angle / 2), 0, 0

    folded = np.tile([0, 1.4, -2.6], 4)
    assert not scored(rolled(0.7), height=1)[1] and scored(rolled(0.9), height=1)[1]
    assert not scored(height=0.18, legs=folded)[1] and scored(height=0.15, legs=folded)[1]
    assert scored(height=0.18, legs=np.tile([0, 0, -2.6], 4))[1]


# In the kernel.


@functools.cache
def rough():
    ranges = {"trunk.mass": (4, 7)}
    scene = dog(*MOTORS, NO_FLOOR, ('ctrlrange="-2 5"', 'ctrlrange="-5 5"'))
    return walking(scene, ground="rough", parameters=ranges, episode_steps=40, backend="fused")


def test_it_stands_on_rough_ground_with_a_mass_and_a_command_for_each_episode():
    first, later = play(env := rough(), 41, jnp.zeros(12))
    assert not later.status.any() and not later.terminated.any()
    assert later.truncated[39].all() and later.truncated.sum() == RUNS
    close(later.observation[38, :, 3:9], 0, atol=0.1)  # It has come to rest.
    assert (later.observation[38, :, 2] > 0.95).all()
    for drawn, (low, high) in (
        (lambda now: now.parameters["trunk.mass"], (4, 7)),
        (lambda now: now.memory["command"], trot(env).speeds),
    ):
        own = np.asarray(drawn(later))
        assert (own[38] == drawn(first)).all() and (own[39] != own[38]).all()
        assert (low <= own).all() and (own <= high).all()


def test_an_action_moves_its_own_joint():
    action = jnp.zeros(12).at[jnp.array([1, 4])].set(jnp.array([-0.3, -9.0]))
    before, after = (play(rough(), 2, x)[1].observation[1] for x in (0 * action, action))
    change = (after - before)[:, 9:21].mean(axis=0)
    assert change[4] < change[1] < -0.05 and np.abs(change[6:]).max() < 0.05
    close(after[:, 33:45], np.tile(np.clip(action, -1, 1), (RUNS, 1)))


def test_brax_is_told_which_endings_are_truncations():
    batch = ForBrax(rough())
    state = jax.jit(batch.reset)(jax.random.split(jax.random.PRNGKey(0), RUNS))
    assert (batch.observation_size, batch.action_size) == (50, 12)
    now = state.pipeline_state
    # The second half are in their last step, and the odd ones have been driven into the ground.
    is_late, is_down = np.arange(RUNS) >= RUNS // 2, np.arange(RUNS) % 2 == 1
    velocity = now.state.velocity.at[is_down, 1:, 2].set(-20.0)
    thrown = dataclasses.replace(now.state, velocity=velocity)
    now = dataclasses.replace(now, steps=jnp.int32(39 * is_late), state=thrown)
    step, still = jax.jit(batch.step), jnp.zeros((RUNS, 12))
    second = step(first := step(state.replace(pipeline_state=now), still), still)
    close(first.done, is_late | is_down)
    close(first.info["truncation"], is_late & ~is_down)
    close(first.info["steps"], 1 + 39 * is_late)
    total = second.reward + (1 - first.done) * first.reward
    close(second.info["episode_metrics"]["sum_reward"], total, atol=1e-6)


def test_braxs_actions_span_the_bounds():
    bounds = [-2, -np.inf], [6, np.inf]
    task = {"observation": lambda move: move.action, "reward": lambda _: 0}
    close(ForBrax(Env(dog(), **task, action_bounds=bounds)).action(np.r_[0.5, 3]), [4, 3])


def test_a_urdf_robot_stands_on_servos():
    env = quietly(stock("a1_description/a1"), backend="fused")
    now = env.reset(0)
    for _ in range(50):
        now = env.step(now, np.zeros(12))
        assert not now.done
    feet = [jaxsim.observe(env.model, now.state).frame(f"{x}_foot") for x in ("FR", "RL")]
    close([foot["position"][2] for foot in feet], 0.02, atol=1e-3)
    close(now.observation[9:21], 0, atol=0.15)


# Bad input.

THREE_LEGS = NO_KEYFRAME, ('<position name="hind_left_(spread|swing)".*?/>', "")


@pytest.mark.parametrize(
    ("edits", "options", "message"),
    [
        ([NO_KEYFRAME, ("<freejoint/>", "")], {}, "no body is free to move. .*freejoint"),
        (THREE_LEGS, {}, "needs four legs, and it has 3: .*front_left_shin"),
        ([("<position kp.*?/>", ""), ("<position", "<velocity")], {}, "cannot hold an angle"),
        ([("<option", '<option gravity="0 -9 0"')], {}, "gravity along -Z"),
        ([NO_KEYFRAME, ('"0 0 0.415"', '"0 0 1" euler="3 0 0"')], {}, "no standing pose was found"),
        ([], {"trunk": "trunc"}, "trunk: no body is named 'trunc'. Did you mean 'trunk'"),
        ([], {"feet": ["front_left_shin"] * 4}, "each of four legs"),
        ([], {"feet": ["trunk"]}, "'trunk' needs a shape that collides, and two joints"),
        ([], {"pose": "hom"}, "Did you mean 'home'"),
        ([], {"pose": [0.0] * 12}, "a dict of angles by joint"),
        ([], {"pose": {"front_left_nee": -1}}, "Did you mean 'front_left_knee'"),
        ([], {"pose": {"front_left_knee": -90}}, "in radians, from -2.6 to 0"),
        ([], {"pose": {"front_left_knee": -1.5}}, "feet are not level"),
        ([], {"ground": "ruff"}, "ground: found 'ruff'"),
        ([], {"ground": "rough", "roughness": -1}, "roughness: found -1"),
        ([], {"contacts": True}, "contacts: found True"),
        ([], {"forward": (1, 0)}, r"forward: .* \(low, high\)"),
        ([], {"turning": np.nan}, "turning: found nan"),
        ([], {"control_every": 0}, "control_every: found 0"),
        ([], {"parameters": {"trunk.mas": (1, 2)}}, "Did you mean 'trunk.mass'"),
        ([], {"parameters": {"trunk.mass": 5}}, r"Give \(low, high\)"),
    ],
)
def test_bad_input_is_named(edits, options, message):
    scene = dog(*edits)
    with pytest.raises(SceneError, match=message):
        walking(scene, **options)


def test_other_formats_are_refused_what_they_cannot_have():
    with pytest.raises(SceneError, match="an MJCF or a URDF robot"):
        walking(ROOT / "scenes" / "rig" / "walker.rig")
    with pytest.raises(SceneError, match="only MJCF has"):
        walking(cartpole := ROOT / "scenes" / "urdf" / "cartpole.urdf", ground="rough")
    with pytest.raises(SceneError, match="floating=True"):
        walking(jaxsim.load(cartpole))
    with pytest.raises(SceneError, match="a Scene or a path"):
        walking(3)
