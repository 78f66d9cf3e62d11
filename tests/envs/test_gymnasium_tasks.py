"""The six tasks, against Gymnasium's own."""

import dataclasses
import functools
import inspect

import gymnasium
import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose
from rigs import ROOT

import jaxsim
from jaxsim.envs._mujoco_arrays import as_placed
from jaxsim.envs._rules import TASKS

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

# Each task compiles once. It does so with unusual options, and the usual ones are compared apart.
RUNNING = {"forward_reward_weight": 1.5, "ctrl_cost_weight": 0.03}
OPTIONS = {
    "InvertedPendulum-v5": {"frame_skip": 3, "reset_noise_scale": 0.05},
    "Hopper-v5": RUNNING | {"healthy_state_range": (-4, 4), "healthy_z_range": (1.15, 2)},
    "Walker2d-v5": RUNNING | {"healthy_angle_range": (-0.4, 0.5), "healthy_reward": 2},
    "HalfCheetah-v5": RUNNING | {"exclude_current_positions_from_observation": False},
    "Ant-v5": {"contact_force_range": (-2, 30), "healthy_z_range": (0.5, 0.7), "main_body": 4},
    "Humanoid-v5": {"contact_cost_range": (1e-3, 0.1), "terminate_when_unhealthy": False},
}
each_task = pytest.mark.parametrize("name", OPTIONS)


@functools.cache
def ours(name):
    return jaxsim.envs.make(name, **OPTIONS[name])


@functools.cache
def model_of(name):
    return ours(name).model


@functools.cache
def theirs(name):
    return gymnasium.make(name, **OPTIONS[name]).unwrapped


def step_from(name, start, action):
    now = ours(name).reset(0)
    state = jaxsim.place(model_of(name), now.state, *start)
    return ours(name).step(dataclasses.replace(now, state=state), action)


@functools.cache
def moves(name):
    """States that random actions lead to in Gymnasium, each with an action and our step from it."""
    peer, found = theirs(name), []
    peer.action_space.seed(0)
    for seed in range(4):
        peer.reset(seed=seed)
        for _ in range(40):
            peer.step(peer.action_space.sample())
            start = peer.data.qpos.copy(), peer.data.qvel.copy()
            action = peer.action_space.sample().astype(float)
            found.append((start, action, step_from(name, start, action)))
    return found


def end_of(name, later):
    """The `qpos` and `qvel` that a step led to. If it restarted, only its results hold them."""
    nq = theirs(name).model.nq
    if not later.done:
        seen = as_placed(model_of(name), later.state)
        return np.array(seen.qpos), np.array(seen.qvel)
    hidden = [later.info[key] for key in ("x_position", "y_position") if key in later.info]
    whole = np.concatenate([hidden, later.final_observation])
    return whole[:nq], whole[nq : nq + theirs(name).model.nv]


@each_task
def test_the_options_and_their_defaults_are_gymnasiums(name):
    own = {field.name: field.default for field in dataclasses.fields(TASKS[name])}
    assert own.pop("max_episode_steps") == gymnasium.spec(name).max_episode_steps
    stated = inspect.signature(type(theirs(name))).parameters
    ignored = ("default_camera_config", "kwargs")
    assert own == {key: x.default for key, x in stated.items() if key not in ignored}


@each_task
def test_the_spaces_and_the_step_are_gymnasiums(name):
    env, peer = jaxsim.envs.single(ours(name)), theirs(name)
    assert (env.observation_space, env.action_space) == (peer.observation_space, peer.action_space)
    assert env.dt == pytest.approx(peer.dt, rel=1e-12)
    assert env.metadata["render_fps"] == peer.metadata["render_fps"]


@each_task
def test_from_the_same_two_states_all_results_are_gymnasiums(name, monkeypatch):
    """Its own `step` judges our motion. The contact forces are ours too, and are tested below."""
    peer, endings = theirs(name), set()
    for start, action, later in moves(name):

        def arrive(action, frames):
            peer.data.ctrl[:] = action
            peer.set_state(*end_of(name, later))
            if "reward_contact" in later.info:
                peer.data.cfrc_ext[1:] = later.final_observation[-78:].reshape(13, 6)

        monkeypatch.setattr(peer, "do_simulation", arrive)
        peer.set_state(*start)
        observation, reward, terminated, _, info = peer.step(action)
        # Only rounding is left, of forces up to 1e4 N.
        assert_allclose(later.final_observation, observation, atol=1e-9)
        assert_allclose(later.reward, reward, atol=1e-9)
        assert (later.terminated, later.status, set(later.info)) == (terminated, 0, set(info))
        for key in info:
            assert_allclose(later.info[key], info[key], atol=1e-9, err_msg=key)
        endings.add(bool(terminated))
    assert endings == {False, name not in ("HalfCheetah-v5", "Humanoid-v5")}


def step_errors(name, start, action, later):
    """How far we end from Gymnasium in `qpos` and `qvel`, as shares of their change in the step."""
    peer = theirs(name)
    peer.reset()
    peer.set_state(*start)
    peer.step(action)
    is_clipped = later.done and name in ("Hopper-v5", "Walker2d-v5")  # As they are observed.
    qvel = peer.data.qvel.clip(-10, 10) if is_clipped else peer.data.qvel
    ends = zip(start, end_of(name, later), (peer.data.qpos, qvel), strict=True)
    return [np.linalg.norm(own - other) / np.linalg.norm(other - old) for old, own, other in ends]


@each_task
def test_a_step_that_touches_nothing_is_gymnasiums(name):
    twin, random = theirs(name).model, np.random.default_rng(0)
    qpos, hinges = twin.qpos0.copy(), twin.jnt_limited.astype(bool)
    qpos[twin.jnt_qposadr[hinges]] = twin.jnt_range[hinges].mean(axis=1) * 0.7
    if name != "InvertedPendulum-v5":
        qpos[2 if twin.nq > twin.nv else 1] += 0.1
    start, action = (qpos, random.uniform(-0.5, 0.5, twin.nv)), random.uniform(-0.1, 0.1, twin.nu)
    errors = step_errors(name, start, action, step_from(name, start, action))
    assert theirs(name).data.nefc == 0
    # Leapfrog differs from RK4 in the second order. The cheetah's file asks for Euler's method,
    # which is itself out by a part in `frame_skip`.
    assert max(errors) < (1 / 5 if name == "HalfCheetah-v5" else 0.02)


@each_task
def test_a_step_among_contacts_and_limits_is_near_gymnasiums(name):
    # The engines date the start of a contact differently, by up to a substep, and only MuJoCo's
    # friction creeps. The cheetah has Euler's error again.
    errors = [step_errors(name, *move) for move in moves(name)]
    assert np.median(errors, axis=0).max() < (1 / 5 if name == "HalfCheetah-v5" else 0.06)


@each_task
def test_starts_are_spread_as_gymnasiums(name):
    peer, count = theirs(name), 400
    own = np.array([ours(name).reset(seed).observation for seed in range(count)])
    other = np.array([peer.reset(seed=seed)[0] for seed in range(count)])
    is_fixed, nq = np.ptp(other, axis=0) < 1e-12, peer.observation_structure["qpos"]
    assert_allclose(own[:, is_fixed], other[:, is_fixed], atol=1e-12)
    is_drawn = ~is_fixed
    is_drawn[1] &= peer.model.nq == peer.model.nv  # Gymnasium shows w before it is normalised.
    spread = other.std(axis=0)
    # The errors of a difference of two means, and of two deviations, are 7 % and 5 % of the spread.
    assert (abs(own.mean(axis=0) - other.mean(axis=0)) < 0.35 * spread)[is_drawn].all()
    assert_allclose(own.std(axis=0)[is_drawn], spread[is_drawn], rtol=0.25)
    # Uniform noise ends at 1.73 deviations, and normal noise goes on.
    speeds = [x[:, nq : nq + peer.model.nv] for x in (own, other)]
    assert len({abs(x).max() > 2.3 * x.std() for x in speeds}) == 1


TRIPOD = """<mujoco><option gravity="1 2 -9"/><default><geom solref="0.005 1"/></default>
<worldbody><geom type="plane" size="0 0 1"/>
<body pos="0 0 0.3"><freejoint/><geom size="0.1" pos="0.05 0.02 0"/>
  <body pos="0.4 0 -0.25"><geom size="0.05"/></body>
  <body pos="-0.2 0.3 -0.25"><geom size="0.05"/></body>
  <body pos="-0.3 -0.4 -0.25"><geom size="0.05"/></body>
</body></worldbody></mujoco>"""


def test_contact_forces_at_rest_are_mujocos_on_a_model_of_ones_own(tmp_path):
    (file := tmp_path / "tripod.xml").write_text(TRIPOD)
    options = {"xml_file": str(file), "frame_skip": 200, "reset_noise_scale": 0}
    options |= {"contact_force_range": (-np.inf, np.inf), "max_episode_steps": 1}
    found = []
    for env in (jaxsim.envs.single("Ant-v5", **options), gymnasium.make("Ant-v5", **options)):
        env.reset()
        observation, _, _, truncated, _ = env.step(np.zeros(0))
        found.append(observation[-24:].reshape(4, 6))
        assert truncated
    own, other = found
    # Statics fixes each foot's load, and the sum of all. MuJoCo's feet creep by a millimetre.
    assert own[1:, 5].min() > 5 and not own[0].any()
    assert_allclose(own[:, 5], other[:, 5], rtol=0.01)
    assert_allclose(own.sum(axis=0), other.sum(axis=0), atol=0.01)
    # Each force acts on the floor, below its foot.
    data = env.unwrapped.data
    arms = data.xpos[2:] * [1, 1, 0] - data.subtree_com[1]
    assert_allclose(own[1:, :3], np.cross(arms, own[1:, 3:]), atol=0.02)


def test_parameters_are_drawn_for_each_episode():
    def draw(key):
        return {"cart.mass": jax.random.uniform(key, minval=5, maxval=50)}

    env = jaxsim.envs.make("InvertedPendulum-v5", parameters=draw, reset_noise_scale=0)
    steps = [env.step(env.reset(seed), [1]) for seed in range(6)]
    masses, speeds = np.array([(x.parameters["cart.mass"], x.observation[2]) for x in steps]).T
    assert (np.diff(speeds[np.argsort(masses)]) < 0).all()


def test_rigid_leaves_the_model_as_load_reads_it():
    with pytest.warns(jaxsim.SceneWarning, match="ankle_1: it starts outside its limits"):
        rigid = jaxsim.envs.make("Ant-v5", rigid=True).scene
        assert rigid.to_dict() == jaxsim.load(theirs("Ant-v5").fullpath).to_dict()
    assert not ours("Ant-v5").scene.warnings


def test_the_time_limit_takes_gymnasiums_special_values():
    made = [jaxsim.envs.make("InvertedPendulum-v5", max_episode_steps=x) for x in (None, -1, 7)]
    assert [env.episode_steps for env in made] == [1000, None, 7]


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("Ant-v4", {}, "Did you mean 'Ant-v5'"),
        (None, {}, "Use one of 'InvertedPendulum-v5'"),
        ("Ant-v5", {"ctrl_cost_wieght": 1}, "Did you mean 'ctrl_cost_weight'"),
        ("HalfCheetah-v5", {"healthy_reward": 1}, "has no option 'healthy_reward'"),
        ("Ant-v5", {"healthy_z_range": (1, 0.2)}, "low at most high"),
        ("Ant-v5", {"healthy_z_range": 1}, r"Give \(low, high\)"),
        ("Ant-v5", {"healthy_reward": "1"}, "Give a finite number"),
        ("Ant-v5", {"terminate_when_unhealthy": "no"}, "Give True or False"),
        ("Ant-v5", {"frame_skip": 0}, "frame_skip: found 0"),
        ("Ant-v5", {"main_body": 14}, "Give a name, or 1 to 13"),
        ("Ant-v5", {"main_body": "torzo"}, "Did you mean 'torso'"),
        ("Ant-v5", {"render_mode": "human"}, "draws no pictures"),
        ("Ant-v5", {"xml_file": "inverted_pendulum.xml"}, "reads 3 numbers of qpos"),
        ("Ant-v5", {"xml_file": ROOT / "scenes/rig/walker.rig"}, "is not an MJCF model"),
    ],
)
def test_bad_names_and_options_are_refused_in_words(name, options, message):
    with pytest.raises(jaxsim.SceneError, match=message):
        jaxsim.envs.single(jaxsim.envs.make(name, **options))
