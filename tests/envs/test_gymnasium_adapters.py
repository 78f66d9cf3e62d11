"""Gymnasium's interfaces to an `Env`. One small scene serves, so that little is compiled."""

import copy
import subprocess
import sys

import gymnasium
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.wrappers import vector as wrappers
from numpy.testing import assert_allclose, assert_array_equal

import jaxsim
from jaxsim import SceneError, envs

CART = """<mujoco><option timestep="0.05"/><worldbody><body name="cart">
<joint name="x" type="slide" axis="1 0 0"/><geom size="0.1" mass="1"/></body></worldbody>
<actuator><motor joint="x" ctrlrange="-2 2"/></actuator></mujoco>"""
COUNT, LIMIT = 3, 5
REST, APART = np.zeros((COUNT, 1)), np.array([[0.0], [2.0], [0.0]])  # That ends in its third step.


@pytest.fixture(scope="module")
def cart():
    return envs.Env(
        jaxsim.from_dict({"mujoco": CART}),
        observation=lambda move: {
            "motion": jnp.concatenate([move.seen.qpos, move.seen.qvel]),
            "steps": move.steps,
            "is_moving": move.seen.qvel > 0.01,
        },
        reward=lambda move: 1 + move.seen.qvel[0],
        terminated=lambda move: move.seen.qvel[0] > 0.25,
        info=lambda move: {"speed": move.seen.qvel[0], "last": {"action": move.action}},
        start=lambda model, state, key: jaxsim.place(model, state, jax.random.uniform(key, (1,))),
        episode_steps=LIMIT,
    )


@pytest.fixture(scope="module")
def many(cart):
    return envs.vector(cart, COUNT)


@pytest.fixture(scope="module")
def one(cart):
    return envs.single(cart)


def starts(env, **given):
    return env.reset(**given)[0]["motion"][..., 0]


@pytest.mark.filterwarnings("ignore:.*(infinity|symmetric|having a spec|numpy array)")
def test_gymnasiums_checker_passes(one):
    check_env(one)


def test_the_spaces_follow_the_functions_and_the_actuators(one, many):
    assert one.action_space == many.single_action_space == spaces.Box(-2, 2, (1,), np.float32)
    assert one.observation_space == spaces.Dict(
        is_moving=spaces.Box(0, 1, (1,), bool),
        motion=spaces.Box(-np.inf, np.inf, (2,), np.float64),
        steps=spaces.Box(-np.inf, np.inf, (), np.int32),
    )
    assert many.reset(seed=0)[0] in many.observation_space
    assert many.step(many.action_space.sample())[0] in many.observation_space
    assert not jax.config.jax_enable_x64


def test_float32_is_the_type_of_the_space_and_of_the_results(cart):
    env = envs.single(cart, dtype="float32")
    with jax.enable_x64(True):
        assert starts(env, seed=1) != starts(env, seed=1 + 2**32)
        seen = env.step([2])[0]["motion"]
    assert seen.dtype == env.observation_space["motion"].dtype == np.float32
    assert seen[1] == pytest.approx(0.1, rel=1e-6)


def test_seeds_count_up_from_a_number_or_are_listed(cart, one, many):
    own = [starts(one, seed=seed) for seed in (7, 8, 9)]
    assert len(np.unique(own)) == COUNT
    assert_array_equal(starts(many, seed=7), own)
    assert_array_equal(starts(many, seed=[9, 8, 7]), own[::-1])
    assert starts(many, seed=[None, 7, None])[1] == own[0]
    with jax.enable_x64(True):
        assert cart.reset(7).observation["motion"][0] == own[0]


@pytest.mark.parametrize(("which", "seed"), [("one", 3), ("many", 3), ("many", [1, None, 2])])
def test_without_a_seed_the_generator_goes_on(request, which, seed):
    env = request.getfixturevalue(which)
    first, again = ([starts(env, seed=seed), starts(env), starts(env)] for _ in range(2))
    assert_array_equal(first, again)
    assert len(np.unique(first)) == np.size(first)


def test_a_step_is_laid_out_as_by_gymnasiums_own_vector(cart, many):
    mode = gymnasium.vector.AutoresetMode.SAME_STEP
    peer = gymnasium.vector.SyncVectorEnv([lambda: envs.single(cart)] * COUNT, autoreset_mode=mode)
    assert many.metadata["autoreset_mode"] == mode
    assert data_equivalence(many.reset(seed=0), peer.reset(seed=0))
    for _ in range(3):
        ours, theirs = many.step(APART), peer.step(APART)
        going = ~ours[2]  # Each draws its own restarts.
        assert_allclose(ours[0]["motion"][going], theirs[0]["motion"][going], atol=1e-12)
        assert data_equivalence(ours[1:], theirs[1:])
    assert ours[2].tolist() == ours[4]["_final_obs"].tolist() == [False, True, False]
    assert ours[4]["final_obs"][1]["motion"][1] == pytest.approx(0.3)
    assert ours[0]["steps"].tolist() == [3, 0, 3]


def test_a_mask_restarts_only_its_episodes(one, many):
    many.reset(seed=0)
    before = many.step(REST)[0]
    after = many.reset(seed=10, options={"reset_mask": np.array([False, True, False])})[0]
    assert_array_equal(after["motion"][::2], before["motion"][::2])
    assert after["motion"][1, 0] == starts(one, seed=11)
    assert many.step(REST)[0]["steps"].tolist() == [2, 1, 2]


def test_a_run_that_fails_is_truncated_and_says_why(one, many):
    many.reset(seed=0)
    seen, reward, terminated, truncated, info = many.step([[0], [np.nan], [0]])
    assert truncated.tolist() == info["_status"].tolist() == [False, True, False]
    for own in (info, info["final_info"]):
        assert own["status"][::2].tolist() == [None, None] and "non-finite" in own["status"][1]
    assert reward.tolist() == [1, 0, 1] and not terminated.any()
    assert np.isfinite([*seen["motion"], info["final_obs"][1]["motion"]]).all()
    assert "status" not in many.step(REST)[4]
    one.reset(seed=0)
    *_, truncated, info = one.step([np.nan])
    assert truncated and "non-finite" in info["status"]


def test_results_are_the_callers_to_keep_and_to_write_to(many):
    def results(spoil):
        kept = []
        for step in range(4):
            found = many.step(APART) if step else many.reset(seed=0)
            kept.append(copy.deepcopy(found) if spoil else found)
            leaves = jax.tree.leaves((found, list(found[-1].get("final_obs", ()))))
            for leaf in leaves if spoil else ():
                leaf[...] = 1
        return kept

    assert data_equivalence(results(spoil=False), results(spoil=True), exact=True)


def test_gymnasiums_wrappers_count_and_transform_episodes(one, many):
    env = wrappers.RecordEpisodeStatistics(wrappers.ClipAction(many))
    env = wrappers.DictInfoToList(wrappers.NormalizeReward(env))
    env.reset(seed=0)
    infos = [env.step(10 * APART)[4] for _ in range(LIMIT)]
    assert (infos[2][1]["episode"]["r"], infos[2][1]["episode"]["l"]) == (pytest.approx(3.6), 3)
    assert (infos[4][0]["episode"]["r"], infos[4][0]["episode"]["l"]) == (LIMIT, LIMIT)
    assert infos[2][1]["final_info"]["last"]["action"] == 2

    flat = gymnasium.wrappers.FlattenObservation(gymnasium.wrappers.RecordEpisodeStatistics(one))
    flat.reset(seed=0)
    seen, _, _, truncated, info = [flat.step([0]) for _ in range(LIMIT)][-1]
    assert seen[-1] == info["episode"]["l"] == LIMIT and truncated


def test_bad_input_is_refused_in_words(cart, one, many):
    many.reset(seed=0)
    for call, message in [
        (lambda: envs.vector(cart, 0), "num_envs: found 0"),
        (lambda: envs.vector(cart, 2, frame_skip=2), "frame_skip: this Env is already made"),
        (lambda: envs.single(cart.scene), "Give an Env, or a task's name"),
        (lambda: envs.single(cart, dtype="float16"), "dtype: found 'float16'"),
        (lambda: envs.single(cart).step([0]), r"Call reset\(\) first"),
        (lambda: many.step(np.zeros(COUNT)), r"Give the shape \(3, 1\)"),
        (lambda: many.step("left"), "Give numbers"),
        (lambda: many.reset(seed=[1, 2]), "seed: found 2. Give one, or 3"),
        (lambda: one.reset(seed=-1), "seed: found -1"),
        (lambda: many.reset(options={"reset_mask": [0, 1, 0]}), "Give 3 booleans"),
        (lambda: many.reset(options={"resetmask": None}), "Did you mean 'reset_mask'"),
    ]:
        with pytest.raises(SceneError, match=message):
            call()
    one.reset(seed=0)
    assert [one.step([2])[2] for _ in range(3)] == [False, False, True]
    with pytest.raises(SceneError, match=r"Call reset\(\) first"):
        one.step([0])


WITHOUT_EXTRAS = """
import sys, jaxsim
print("gymnasium" in sys.modules)
sys.modules.update(gymnasium=None, mujoco=None)
try:
    jaxsim.envs.vector("Ant-v5", 2)
except jaxsim.SceneError as error:
    print("jaxsim-scenes[gymnasium]" in str(error))
del sys.modules["gymnasium"]
print(jaxsim.envs.make("Ant-v5").action_bounds[0].size)
"""


def test_gymnasium_is_an_extra_and_mujoco_is_not_needed():
    done = subprocess.run([sys.executable, "-c", WITHOUT_EXTRAS], capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["False", "True", "8"], "")
