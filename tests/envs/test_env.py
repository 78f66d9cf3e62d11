"""`Env`, on a mass that slides freely, whose motion is known exactly."""

import dataclasses

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose as close

import jaxsim
from jaxsim import SceneError, Status
from jaxsim.envs import Env

pytestmark = pytest.mark.usefixtures("x64")

SLIDER = """<mujoco><option timestep="0.01" gravity="0 0 0"/><worldbody><body name="cart">
<joint name="x" type="slide" axis="1 0 0"/><geom size="0.1" mass="2"/></body></worldbody>
<actuator><motor name="push" joint="x" ctrlrange="-50 50"/></actuator></mujoco>"""
PERIOD = 0.05


@pytest.fixture(scope="module")
def slider(tmp_path_factory):
    (path := tmp_path_factory.mktemp("slider") / "slider.xml").write_text(SLIDER)
    return jaxsim.load(path)


def task(slider, **changes):
    functions = {
        "observation": lambda now: jnp.array([*now.seen.qpos, *now.seen.qvel, now.memory["sum"]]),
        "reward": lambda now: (
            now.seen.qpos[0] - now.before.qpos[0] + 0 * jnp.log(9 - now.action[0])
        ),
        "terminated": lambda now: now.seen.qpos[0] < -1,
        "info": lambda now: {"effort": now.seen.joint("x")["effort"], "goal": now.memory["goal"]},
        "command": lambda now: 2 * now.action,
        "pushes": lambda now: {"cart": jnp.zeros(6).at[0].set(1.0)},
        "remember": lambda now: now.memory | {"sum": now.memory["sum"] + now.action[0]},
        "memory": lambda key: {"sum": 0.0, "goal": jax.random.normal(key)},
        "parameters": lambda key: {"cart.mass": jax.random.uniform(key, minval=1, maxval=3)},
        "start": lambda model, state, key: jaxsim.place(
            model, state, jax.random.uniform(key, (1,))
        ),
    }
    return Env(
        slider, control_every=5, episode_steps=3, **{"backend": "fused"} | functions | changes
    )


@pytest.fixture(scope="module")
def env(slider):
    return task(slider)


def test_steps_follow_the_mass_that_was_drawn_and_the_last_one_restarts(env):
    now = first = env.reset(0)
    (x, v, total), mass = first.observation, first.parameters["cart.mass"]
    assert (v, total, first.reward, first.done) == (0, 0, 0, False) and 0 < x < 1
    close(env.model_of(now).links.mass[1], mass)
    close([env.dt, env.model.links.mass[1], *np.ravel(env.action_bounds)], [PERIOD, 2, -50, 50])
    for step, action in enumerate([1.0, -3.0, 2.0]):
        now, change = env.step(now, [action]), (2 * action + 1) / mass * PERIOD
        moved = (v + change / 2) * PERIOD
        x, v, total = x + moved, v + change, total + action
        close([*now.final_observation, now.reward], [x, v, total, moved], atol=1e-13)
        close([now.info["effort"], now.info["goal"]], [2 * action, first.memory["goal"]])
        assert (now.truncated, now.terminated, now.status) == (step == 2, False, 0)
        assert (now.observation == now.final_observation).all() == (step < 2)
    assert (now.steps, now.state.time, *now.observation[1:]) == (0, 0, 0, 0)
    fresh = [(x.observation[0], x.parameters["cart.mass"], x.memory["goal"]) for x in (first, now)]
    assert (np.diff(fresh, axis=0) != 0).all()
    close(env.step(now, [0.0]).observation[1], PERIOD / now.parameters["cart.mass"])


def test_in_a_batch_each_episode_ends_by_itself_and_none_hands_on_nan(env):
    keys = jax.random.split(jax.random.key(1), 5)
    first = jax.vmap(env.reset)(keys)
    # The second falls off, the third's action is lost, and the fourth's reward is.
    speeds = jnp.zeros_like(first.state.velocity).at[1, 1, 0].set(-50)
    first = dataclasses.replace(first, state=dataclasses.replace(first.state, velocity=speeds))
    now = jax.vmap(env.step)(first, jnp.array([[1], [1], [np.nan], [10], [1]]))
    assert now.terminated.tolist() == [False, True, False, False, False]
    assert now.truncated.tolist() == [False, False, True, True, False]
    assert [Status.NON_FINITE in Status(x) for x in now.status.tolist()] == now.truncated.tolist()
    assert now.steps.tolist() == [1, 0, 0, 0, 1] and not now.state.status.any()
    close(now.final_observation[2:4], first.observation[2:4], rtol=0)
    assert not now.reward[2:4].any() and now.reward[1] < -2
    arrays = jax.tree.leaves(dataclasses.replace(now, key=None))
    assert all(np.isfinite(x).all() for x in arrays)
    close(env.step(env.reset(keys[4]), [1]).observation, now.observation[4], rtol=1e-14)


def test_a_parameter_that_no_file_could_hold_ends_its_episode(slider):
    env = task(slider, parameters=lambda key: {"cart.mass": -jax.random.uniform(key)})
    now = env.step(first := env.reset(0), [1.0])
    assert now.truncated and now.status & Status.INVALID_PARAMETER and now.reward == 0
    assert np.isfinite([first.observation, now.observation, now.final_observation]).all()


def test_rewards_have_gradients_in_the_actions_and_none_across_a_restart(env):
    first = env.reset(0)

    def rewards(actions):
        def step(now, action):
            return (now := env.step(now, action)), now.reward

        return jax.lax.scan(step, first, actions)[1].sum()

    # Each force acts for one period, and its speed then lasts to the episode's end.
    slopes = jax.grad(rewards)(jnp.ones((4, 1)))[:, 0]
    close(slopes[:3], 2 * PERIOD**2 / first.parameters["cart.mass"] * np.array([2.5, 1.5, 0.5]))


def test_a_failed_episode_leaves_the_gradient_of_a_batch_as_it_is(env):
    first = jax.vmap(env.reset)(jax.random.split(jax.random.key(1), 5))

    def rewards(actions):
        return jax.vmap(env.step)(first, actions).reward.sum()

    # The third's motion is lost, and the fourth's reward.
    slopes = jax.grad(rewards)(jnp.array([[1], [1], [np.nan], [10], [1]]))[:, 0]
    close(slopes, np.array([1, 1, 0, 0, 1]) * PERIOD**2 / first.parameters["cart.mass"])


@pytest.mark.long
def test_xla_gives_the_same_episodes(slider, env):
    keys, found = jax.random.split(jax.random.key(1), 5), []
    for own in (env, task(slider, backend="xla")):
        now = jax.vmap(own.reset)(keys)
        for _ in range(4):
            now = jax.vmap(own.step)(now, jnp.ones((5, 1)))
        found.append(now.observation)
    close(*found, rtol=1e-12)


def test_an_episode_becomes_a_run(env):
    def policy(observation):
        return 1 - observation[:1]

    run, now = env.run(policy, 3), env.reset(3)
    for sample in range(3):
        close(
            [run.qpos[sample], run.controls[sample]],
            [now.observation[:1], 2 * policy(now.observation)],
        )
        now = env.step(now, policy(now.observation))
    close(run.t, PERIOD * np.arange(4))
    close(run.final.run(0).qpos[0], now.final_observation[0])
    energy = run.energy()
    assert run.status == "ok" and energy["kinetic"][-1] > 1e-3
    close(energy["external_work"], energy["kinetic"], atol=1e-12)
    assert len(env.run(policy, 3, steps=2).t) == 3


def test_a_planar_scene_is_pushed_from_a_state_that_meets_its_constraints():
    atwood = jaxsim.scenario("atwood", m1=2, m2=3)
    env = Env(
        atwood,
        observation=lambda now: {"speed": now.seen.body("m2")["velocity"][1]},
        reward=lambda now: now.seen.force("m2", "tension")[1],
        pushes=lambda now: {"m2": jnp.array([0, now.action[0], 0])},
        command=lambda now: {},
        action_bounds=([-20], [20]),
        control_every=10,
    )
    now = env.step(env.reset(0), [4.8])
    close([now.observation["speed"], now.reward], [-(9.8 - 4.8) / 5 * env.dt, 2 * (9.8 + 1)], 1e-6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"reward": None}, "reward: found None"),
        ({"reward": lambda now: jnp.ones(2)}, r"reward: it returns the shape \(2,\)"),
        ({"reward": lambda now: {"a": 1}}, "Return one value"),
        ({"reward": lambda now: None}, "reward: it returns None"),
        ({"observation": lambda now: None}, "observation: it returns None"),
        ({"terminated": lambda now: now.steps > 1 and now.steps < 5}, "terminated: JAX cannot"),
        ({"command": lambda now: jnp.ones(3)}, "command: its result has the shape"),
        ({"remember": lambda now: 1.0}, "memory: it starts with the shape"),
        ({"memory": lambda key: {"sum": 0, "goal": 0}}, "Start it as 0.0"),
        ({"parameters": lambda key: {"cart.mas": 1}}, "Did you mean 'cart.mass'"),
        ({"start": lambda model, state, key: key}, "Return a State"),
        ({"action_bounds": (1, -1)}, "low at most high"),
    ],
)
def test_a_fault_in_a_task_is_named(slider, changes, message):
    with pytest.raises(SceneError, match=message):
        task(slider, **changes).reset(0)


def test_a_fault_in_a_call_is_named(env):
    keys = jax.random.split(jax.random.key(1), 5)
    for call, message in [
        (lambda: env.reset(keys), "batch of keys"),
        (lambda: env.reset("seed"), "Give a seed"),
        (lambda: env.step(env.reset(0), [1, 2]), r"Give the shape \(1,\)"),
        (lambda: env.step(env.reset(0).state, [1]), "what `reset` or `step` returned"),
        (lambda: env.step(jax.vmap(env.reset)(keys), [1]), "batch of episodes"),
    ]:
        with pytest.raises(SceneError, match=message):
            call()
    close(env.reset(jax.random.PRNGKey(4)).observation, env.reset(4).observation, rtol=0)
