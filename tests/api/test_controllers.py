"""Controllers in the kernel, against closed forms and against a loop around `step`."""

import dataclasses
import json
from typing import NamedTuple

import equinox
import flax.linen
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose as close
from rigs import ROOT

import jaxsim
from jaxsim import Controller, SceneError
from jaxsim._compiler import close_over, machine
from jaxsim._runtime.laws import close_loop

pytestmark = pytest.mark.usefixtures("x64")

MASS, DT = 2.0, 0.01
SLIDER = f"""<mujoco><option timestep="{DT}" gravity="0 0 0"/><worldbody><body name="cart">
<joint name="x" type="slide" axis="1 0 0"/><geom size="0.1" mass="{MASS}"/></body></worldbody>
<actuator><motor name="push" joint="x" ctrlrange="-50 50"/></actuator></mujoco>"""


@pytest.fixture(scope="module")
def slider(tmp_path_factory):
    (path := tmp_path_factory.mktemp("slider") / "slider.xml").write_text(SLIDER)
    return jaxsim.load(path)


def pid(seen, gains, integral):
    error = 1 - seen.qpos[0]
    force = gains["kp"] * error + gains["ki"] * integral - gains["kd"] * seen.qvel[0]
    return {"push": force}, integral + error


PID = Controller(pid, {"kp": 20.0, "ki": 0.3, "kd": 6.0}, memory=0)


def held(steps, every=4, kp=20.0, ki=0.3, kd=6.0, mass=MASS):
    """Rows of position, velocity and force. Under a force that holds, the motion is a parabola."""
    x = v = integral = 0.0
    rows = []
    for step in range(steps + 1):
        if step % every == 0:
            force, integral = kp * (1 - x) + ki * integral - kd * v, integral + 1 - x
        rows.append((x, v, force))
        x, v = x + v * DT + force / mass * DT**2 / 2, v + force / mass * DT
    return np.array(rows)


def test_a_digital_controller_moves_a_mass_as_its_difference_equation_says(slider):
    path = jaxsim.rollout(*slider.compile(backend="fused"), 63, 3, PID, control_every=4)
    x, v, force = held(63)[::3].T
    close(path.qpos[:, 0], x, atol=1e-11)
    close(path.qvel[:, 0], v, atol=1e-11)
    close(path.controls[:, 0], force, atol=1e-11)
    close(path.joint("x")["effort"][0], 20)


def test_it_is_the_loop_that_a_user_would_write_around_step(slider):
    model, state = slider.compile()
    path = jaxsim.rollout(model, state, 63, 3, PID, control_every=4)
    controller, forces = PID, []
    for step in range(63):
        if step % 4 == 0:
            commands, controller = controller(jaxsim.observe(model, state))
        state = jaxsim.step(model, state, commands)
        forces.append(commands["push"])
    close(path.controls[:-1, 0], np.array(forces)[::3], rtol=1e-12)
    close(path.state.position, state.position, atol=1e-14)
    close(path.memory, controller.memory, rtol=1e-13)


def test_what_was_commanded_replays_the_run(slider):
    run = slider.run(2.0, controls=PID, control_every=4)  # Which takes several blocks of samples.
    again = slider.run(2.0, controls=run.controls[:-1])
    close(again.qpos, run.qpos, atol=1e-13)
    close(again.controls[:-1], run.controls[:-1], rtol=0)
    close(run.qpos[:, 0], held(200)[:, 0], atol=1e-11)


def test_a_run_goes_on_from_its_state_and_its_memory(slider):
    model, state = slider.compile()

    def go(state, memory, steps):
        controller = dataclasses.replace(PID, memory=memory)
        return jaxsim.rollout(model, state, steps, 3, controller, control_every=4)

    first, whole = go(state, 0, 24), go(state, 0, 48)
    second = go(first.state, first.memory, 24)
    close(second.controls, whole.controls[8:], rtol=1e-12)
    close(second.memory, whole.memory, rtol=1e-13)


def test_gains_are_swept_beside_the_scenes_own_parameters(slider):
    grid = {"controller.kp": [10.0, 20.0, 30.0], "cart.mass": [2.0, 3.0]}
    table = jaxsim.sweep(slider, grid, 0.6, ["qpos.x"], controls=PID, control_every=4)
    expected = [[held(60, kp=kp, mass=mass)[-1, 0] for mass in (2, 3)] for kp in (10, 20, 30)]
    close(table["qpos.x"], expected, atol=1e-11)
    recorded = json.loads(table.attrs["provenance"])["arguments"]
    assert recorded["control_every"] == 4 and "def pid" in recorded["controls"]["law"]


def test_many_scenes_take_one_controller_and_a_part_of_a_gain_has_a_slope(slider):
    def law(seen, gains):
        return gains["k"] @ jnp.array([1 - seen.qpos[0], -seen.qvel[0]])

    options = {"controls": Controller(law, {"k": [20.0, 6.0]}), "control_every": 4}
    scenes = [slider, slider.replace({"cart.mass": 3.0})]
    plain = jaxsim.sweep(scenes, until=0.6, outputs=["qpos.x"], **options)
    close(plain["qpos.x"], [held(60, ki=0, mass=mass)[-1, 0] for mass in (2, 3)], atol=1e-11)
    table = jaxsim.sweep(
        slider, {"controller.k.1": [6.0]}, 0.6, ["qpos.x"], gradient=True, **options
    )
    slope = (held(60, ki=0, kd=6.001)[-1, 0] - held(60, ki=0, kd=5.999)[-1, 0]) / 0.002
    close(table["qpos.x.gradient"], [[slope]], rtol=1e-6)


def test_gains_are_fitted(slider):
    data = {"t": np.arange(101) * DT, "qpos.x": held(100, kp=14, kd=4)[:, 0]}
    ranges = {"controller.kp": (5, 40), "controller.kd": (1, 20)}
    fit = jaxsim.fit(slider, data, ranges, controls=PID, control_every=4)
    close(list(fit.values.values()), [14, 4], rtol=1e-7)
    assert fit.controller.gains == {
        "kp": fit.values["controller.kp"],
        "ki": 0.3,
        "kd": fit.values["controller.kd"],
    }
    assert "controller.kp" not in fit.scene.parameters()
    with pytest.raises(SceneError, match="memory at the start of each window"):
        jaxsim.fit(slider, data, ranges, controls=PID, window=0.5)
    with pytest.raises(SceneError, match="controls of its own"):
        jaxsim.fit(slider, jaxsim.Recording(data, controls={"push": 1}), ranges, controls=PID)


def test_what_it_closes_over_has_gradients_in_both_modes(slider):
    model, state = slider.compile(backend="fused")

    def reached(gains):
        def policy(seen):
            return gains[0] * (1 - seen.qpos) - gains[1] * seen.qvel

        return jaxsim.rollout(model, state, 60, 60, policy, control_every=4).qpos[-1, 0]

    def exact(kp, kd):
        return held(60, kp=kp, ki=0, kd=kd)[-1, 0]

    slopes = [exact(20.001, 6) - exact(19.999, 6), exact(20, 6.001) - exact(20, 5.999)]
    back, forward = (slope(reached)(jnp.array([20.0, 6.0])) for slope in (jax.grad, jax.jacfwd))
    close(back, np.array(slopes) / 0.002, rtol=1e-6)
    close(back, forward, rtol=1e-10)


def test_other_numbers_in_a_controller_compile_nothing(slider, monkeypatch):
    model, state = slider.compile()

    def reached(gain, weights):
        def policy(seen):
            return gain - weights * seen.qpos

        return jaxsim.rollout(model, state, 4, 4, policy, control_every=4).qpos[-1, 0]

    close(reached(3.0, jnp.ones(1)), 3 / MASS * (4 * DT) ** 2 / 2)
    monkeypatch.setenv("JAXSIM_CACHE", "off")
    monkeypatch.setattr(machine, "machine_code", None)
    close(reached(5.0, jnp.zeros(1)), 5 / MASS * (4 * DT) ** 2 / 2)


def test_functions_that_differ_in_anything_but_their_numbers_do_not_share_a_kernel():
    def with_slope(slope):
        function = jax.custom_jvp(lambda x: x)
        function.defjvp(lambda x, change: (x[0], slope * change[0]))
        return function

    def with_cotangent(slope):
        function = jax.custom_vjp(lambda x: x)
        function.defvjp(lambda x: (x, None), lambda _, weight: (slope * weight,))
        return function

    makers = [
        with_slope,
        with_cotangent,
        lambda n: jax.jit(lambda x: x * np.arange(3.0) * n),
        lambda n: jax.jit(lambda x: x + (1 + n * 1e-15)),
        lambda n: lambda x: x[np.array([0, n - 1])],
        lambda n: lambda x: x**n,
        lambda n: lambda x: jax.random.normal(jax.random.PRNGKey(0), (n,)),
    ]
    for make in makers:
        one, same, other = (close_over(make(n), jnp.ones(3)).code for n in (2, 2, 3))
        assert one == same and one != other and repr(one) == repr(same) != repr(other)


def test_networks_and_random_numbers_run_in_the_kernel_as_on_xla(slider):
    key, two = jax.random.key(0), jnp.zeros(2)
    linen = flax.linen.Sequential([flax.linen.Dense(32), flax.linen.relu, flax.linen.Dense(1)])
    weights = linen.init(key, two), equinox.nn.MLP(2, 1, 32, 2, jnp.tanh, key=key)
    model, state = slider.compile(backend="fused")

    def ask(weights, x, key):
        key, noise = jax.random.split(key)
        return linen.apply(weights[0], x) + weights[1](x) + jax.random.normal(noise), key

    def by_kernel(weights, key):
        def law(seen, key):
            return ask(weights, jnp.append(seen.qpos, seen.qvel), key)

        return jaxsim.rollout(model, state, 5, 5, Controller(law, memory=key)).qvel[-1, 0]

    def by_hand(weights, key):
        x = v = 0.0
        for _ in range(5):
            (force,), key = ask(weights, jnp.array([x, v]), key)
            x, v = x + v * DT + force / MASS * DT**2 / 2, v + force / MASS * DT
        return v

    def mean(function):
        def batch(weights):
            return jax.vmap(function, (None, 0))(weights, jax.random.split(key, 3)).mean()

        return equinox.filter_jit(equinox.filter_value_and_grad(batch))(weights)

    for found, expected in zip(
        *(jax.tree.leaves(mean(x)) for x in (by_kernel, by_hand)), strict=True
    ):
        close(found, expected, atol=1e-6)


def test_it_feels_a_contact_and_only_what_it_reads_is_sampled():
    pogo = jaxsim.load(ROOT / "scenes/mjcf/pogo.xml")
    model, state = pogo.compile()
    foot = pogo.bodies[-1]

    def by_feel(seen):
        return 1e-3 * seen.force(foot, "normal")[2] * jnp.ones(len(pogo.actuators))

    path = jaxsim.rollout(model, state, 400, 5, by_feel, control_every=5)
    pressed = path.force(foot, "normal")[:, 2]
    assert pressed.max() > 1
    close(path.controls[:, 0], 1e-3 * pressed, rtol=1e-12)
    law = close_loop(Controller(lambda seen: seen.time * model.actuators.target), 1, model, state)
    assert law[0].fields == ("time",)


def test_a_command_that_is_not_a_number_is_not_hidden_by_the_actuators_range(slider):
    with pytest.warns(RuntimeWarning, match="non-finite"):
        slider.run(0.1, controls=lambda seen: jnp.sqrt(0.05 - seen.time))


@pytest.mark.parametrize(
    ("controls", "every", "message"),
    [
        (lambda seen: jnp.zeros(2), 1, r"shape \(2,\). Return a number for each of \['push'\]"),
        (lambda seen: None, 1, "its result: found None"),
        (lambda seen: {"psuh": 1}, 1, "Did you mean 'push'"),
        (lambda seen: 1 if seen.qpos[0] > 0 else 0, 1, "jnp.where for an if"),
        (lambda seen: np.tanh(seen.qpos), 1, "jax.numpy for numpy"),
        (Controller(lambda seen, memory: seen.qpos, memory=0), 1, r"\(commands, memory\)"),
        (Controller(lambda seen, memory: (0, seen.qpos), memory=0), 1, "comes back with"),
        (Controller(lambda seen, memory: (0, memory), memory="text"), 1, "Give numbers or arrays"),
        (Controller(pid, [1, 2]), 1, "Give a dict"),
        ({"push": 1}, 5, "control_every is for a controller"),
        (PID, 0, "control_every: found 0"),
    ],
)
def test_a_fault_in_a_controller_is_named(slider, controls, every, message):
    options = {"controls": controls, "control_every": every}
    with pytest.raises(SceneError, match=message):
        slider.run(1, **options)
    with pytest.raises(SceneError, match=message):
        jaxsim.sweep(slider, until=1, **options)


def test_a_misspelt_gain_gets_a_suggestion(slider):
    with pytest.raises(SceneError, match=r"Did you mean 'controller\.kp'"):
        jaxsim.sweep(slider, {"controller.kpp": [1]}, 1, controls=PID)


@pytest.mark.parametrize(
    ("name", "operation"),
    [("cbrt", jnp.cbrt), ("debug_print", lambda x: jax.debug.print("{}", x) or x)],
)
@pytest.mark.long
def test_an_operation_that_the_kernel_lacks_is_named(slider, name, operation):
    def policy(seen):
        return operation(jnp.append(seen.qpos, 1))[1]

    with pytest.warns(jaxsim.SceneWarning, match=f"{name}.*runs on XLA"):
        close(slider.run(0.1, controls=policy).qpos[-1], 0.1**2 / 2 / MASS)


def test_a_controller_may_make_mutable_arrays(slider):
    def policy(seen):
        force = jax.new_ref(jnp.ones(1))

        def triple():
            force[0] *= 3

        jax.lax.cond(seen.qpos[0] > 0.5, triple, lambda: None)
        return force[...]

    table = jaxsim.sweep(slider, {"x.qpos": [0, 1]}, 0.1, ["qvel"], controls=policy)
    close(table["qvel"].squeeze(), np.array([1, 3]) * 0.1 / MASS)


def test_a_mutable_array_from_outside_is_refused(slider):
    count = jax.new_ref(jnp.zeros(1))
    with pytest.raises(SceneError, match=r"jax\.Ref from outside"):
        slider.run(0.1, controls=lambda seen: count[...])


def test_a_memory_may_be_of_a_class_of_the_users_own(slider):
    class Count(NamedTuple):
        asked: int

    def law(seen, count):
        return count.asked, Count(count.asked + 1)

    run = slider.run(0.1, controls=Controller(law, memory=Count(0)), control_every=4)
    assert run.memory == Count(3) and run.controls[:, 0].tolist() == [0] * 4 + [1] * 4 + [2] * 3
    env = jaxsim.envs.Env(
        slider,
        observation=lambda move: move.memory,
        reward=lambda move: 0,
        memory=lambda key: Count(0),
        remember=lambda move: law(move.seen, move.memory)[1],
    )
    assert env.step(env.reset(0), [0]).observation == Count(1)


def test_a_memory_keeps_its_first_value_and_takes_the_types_that_it_needs(slider):
    def relay(seen, last):
        return last, jnp.where(seen.qpos[0] > 0, 1, -1)

    def delay(seen, line):
        return 1 + line[1], (0.5 + 0 * seen.time, line[0])

    for law, memory, expected in [(relay, 0.5, [0.5, -1, 1]), (delay, (0, 0), [1, 1, 1.5])]:
        close(slider.run(2 * DT, controls=Controller(law, memory=memory)).controls[:, 0], expected)


def test_a_command_that_is_never_applied_spoils_nothing(slider):
    run = slider.run(0.1, controls=lambda seen: jnp.sqrt(0.095 - seen.time))
    assert run.status == "ok" and np.isnan(run.controls[:, 0]).tolist() == [False] * 10 + [True]


def test_windows_of_a_fit_start_when_the_controller_is_asked(slider):
    def law(seen, gains):
        return gains["K"] @ jnp.append(1 - seen.qpos, -seen.qvel)

    x, v, _ = held(100, every=10, ki=0).T
    table = {"t": np.arange(101) * DT, "qpos.x": x, "v": v}
    data = jaxsim.Recording(table, initial={"x.qpos": "qpos.x", "x.qvel": "v"})
    options = {"controls": Controller(law, {"K": [[12.0, 6.0]]}), "control_every": 10}
    fit = jaxsim.fit(slider, data, {"controller.K.0": (5, 40)}, window=0.25, **options)
    close(fit.controller.gains["K"], [[20, 6]], rtol=1e-7)


def test_a_checkpoint_tells_apart_controllers_that_differ_in_an_attribute(slider, tmp_path):
    class Pusher:
        def __init__(self, force):
            self.force, self.owner = force, self

        def act(self, seen):
            return self.force

    def sweep(force):
        return jaxsim.sweep(
            slider, until=0.1, controls=Pusher(force).act, checkpoint=tmp_path / "a"
        )

    assert sweep(1.0).equals(sweep(1.0))
    with pytest.raises(SceneError, match="differs in controls"):
        sweep(2.0)
