"""`step`, `observe` and `rollout` as pure functions, and the two back ends against each other."""

import dataclasses
import re

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from rigs import (
    DT,
    G,
    body,
    box,
    capsule,
    close,
    drive,
    entity,
    floor,
    hinge,
    joint,
    scene,
    shipped,
    sphere,
    weightless,
)

import jaxsim
from jaxsim._compiler import kernel


def block_scene(name="block", mass=1.0):
    slider = body(
        name, (0, 0.02, 0), box(0.1, 0.02, 0.1, friction=0.3), velocity=(2, 0, 0), mass=mass
    )
    return scene(floor(friction=0.3), slider)


def cart_scene():
    return weightless(
        body("cart", shape=box(), mass=2),
        joint("rail", "slider", "cart", axis=(1, 0, 0)),
        drive("push", "rail", mode="effort", target=1),
    )


def same(one, other):
    jax.tree.map(np.testing.assert_array_equal, one, other)


def test_a_step_keeps_its_types_and_compiles_once(monkeypatch):
    @jax.jit
    @chex.assert_max_traces(n=1)
    def step(model, state):
        return jaxsim.step(model, state)

    model, state = block_scene().compile()
    after = step(model, step(model, state))
    step(*block_scene().compile({"block.mass": 3}))
    assert jax.tree.map(jax.typeof, after) == jax.tree.map(jax.typeof, state)
    assert after.position.dtype == np.float32

    monkeypatch.setattr(kernel.Kernel, "__init__", lambda *_: pytest.fail("compiled again"))
    renamed = jaxsim.step(*block_scene("another name", mass=7).compile())
    close(renamed.velocity[2, 0], 2 - 0.3 * G * DT, 1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_every_slot_of_every_batch_gives_the_same_bits(dtype):
    @jax.jit
    @jax.vmap
    def slide(state):
        return jaxsim.rollout(model, state, 700, 700).state

    with jax.enable_x64(dtype == "float64"):
        model, state = block_scene().compile()
        alone = jaxsim.rollout(model, state, 700, 700).state
        close(alone.position[2, 0], 0.679579, 1e-5 if dtype == "float64" else 1e-4)
        for size in (1, 7, 8192, 8193):
            batch = jax.tree.map(lambda x: jnp.broadcast_to(x, (size, *x.shape)), state)
            if size > 1:
                batch = dataclasses.replace(batch, velocity=batch.velocity.at[3, 2].set(np.inf))
            ends, sound = slide(batch), np.arange(size) != 3
            close(ends.position[sound], alone.position)
            assert ends.status.tolist() == np.where(sound, 0, jaxsim.Status.NON_FINITE).tolist()


def test_slow_motion_far_away_is_kept_in_float64_and_reported_lost_in_float32():
    far = weightless(body("mote", (1000, 0, 0), sphere(), velocity=(0.01, 0, 0)))
    close(far.run(1).body("mote")["position"][-1, 0], 1000.01, 1000 * np.spacing(1000.0))
    with pytest.warns(RuntimeWarning, match="lost precision"):
        assert far.run(1, dtype="float32").status == "lost precision"
    assert not jax.config.jax_enable_x64


def test_sampling_and_resuming_do_not_change_a_run(x64):
    model, state = shipped("cube").compile()
    dense, sparse = jaxsim.rollout(model, state, 250), jaxsim.rollout(model, state, 250, 100)
    close(sparse.t, [0, 0.2, 0.4], 1e-15)
    same(sparse.body("cube"), jax.tree.map(lambda x: x[::100], dense.body("cube")))
    same(sparse.state, dense.state)
    stepped = jax.lax.fori_loop(0, 250, lambda _, state: jaxsim.step(model, state), state)
    close(stepped.position, dense.state.position, 1e-12)
    close(shipped("cube").run(0.5).body("cube")["velocity"], dense.body("cube")["velocity"], 1e-12)


def test_a_changed_velocity_takes_effect_and_part_of_a_batch_can_be_reset(x64):
    model, first = scene(body("stone", shape=sphere())).compile()
    falling = jaxsim.rollout(model, first, 100).state
    thrown = dataclasses.replace(
        falling, velocity=falling.velocity.at[1].set(jnp.array([1, 2, 0.0]))
    )
    close(jaxsim.step(model, thrown).velocity[1], [1, 2 - G * DT, 0], 1e-14)

    @jax.vmap
    def reset_and_step(done):
        state = jax.tree.map(lambda new, old: jnp.where(done, new, old), first, falling)
        return jaxsim.observe(model, jaxsim.step(model, state))

    close(
        reset_and_step(jnp.array([True, False])).body("stone")["velocity"][:, 1],
        [-G * DT, -101 * G * DT],
        1e-13,
    )


def test_controls_take_every_form():
    cart = cart_scene()
    ramp = (np.arange(1000) + 0.5) * DT

    def speed(controls):
        return cart.run(1, controls=controls).joint("rail")["velocity"][-1]

    close(speed(None), 0.5, 1e-12)
    for constant in ({"push": 4}, [4], np.full((1000, 1), 4)):
        close(speed(constant), 2, 1e-12)
    table = {"t": [0, 1], "push": [0, 1]}
    for rising in ({"push": ramp}, ramp[:, None], table, pd.DataFrame(table)):
        close(speed(rising), 0.25, 1e-12)


def test_a_control_acts_for_exactly_its_step(x64):
    model, state = cart_scene().compile()
    forces = np.array([3.0, -1, 0, 8])
    path = jaxsim.rollout(model, state, 4, controls={"push": forces})
    close(path.joint("rail")["velocity"][1:], np.cumsum(forces) * DT / 2, 1e-16)
    for force in forces:
        state = jaxsim.step(model, state, [force])
    close(state.position, path.state.position, 1e-18)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"controls": {"pus": 1}}, "Did you mean 'push'"),
        ({"controls": {"push": [1, 2]}}, "one for each step"),
        ({"controls": [1, 2]}, "a column for each"),
        ({"controls": {"t": [1, 0], "push": [1, 2]}}, "times that rise"),
        ({"controls": [np.nan]}, "missing"),
        ({"until": -1}, "0 or more"),
        ({"until": 1e12}, "limit"),
        ({"until": 9e5}, "Raise record_every"),
        ({"record_every": 0}, "whole number"),
        ({"dt": 0}, "above 0"),
        ({"backend": "fuse"}, "Did you mean 'fused'"),
        ({"dtype": "int32"}, "float32"),
    ],
)
def test_bad_options_are_refused(options, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        cart_scene().run(**{"until": 1, **options})


@pytest.mark.long
def test_one_process_traces_a_scene_in_both_precisions():
    world = menagerie()
    for wide in (False, True, False):
        with jax.enable_x64(wide):
            traced = jax.jit(world.compile)(world.parameters())
            tolerance = 1e-12 if wide else 1e-4
            jax.tree.map(
                lambda x, y: close(x, y, tolerance, tolerance),
                traced[1].position,
                world.compile()[1].position,
            )
            assert traced[0].dt.dtype == (np.float64 if wide else np.float32)


@pytest.mark.parametrize(
    ("field", "value", "words"),
    [
        ("velocity", np.ones(3), r"the shape \(3,\)\. Give an array of shape \(2, 3\)"),
        ("angular_velocity", 0.0, r"0\.0\. Give an array of shape \(2, 3\)"),
        ("rotation", np.ones((2, 3)), r"the shape \(2, 3\)\. Give an array of shape \(2, 4\)"),
        ("position", np.ones((5, 2, 3)), r"the shape \(5, 2, 3\)\."),
    ],
)
@pytest.mark.parametrize("function", [jaxsim.step, jaxsim.observe, jaxsim.place])
def test_an_edited_state_of_the_wrong_shape_is_refused(function, field, value, words):
    model, state = cart_scene().compile()
    with pytest.raises(jaxsim.SceneError, match=rf"state\.{field}: found {words}"):
        function(model, dataclasses.replace(state, **{field: value}))


def test_tracing_structure_is_an_error():
    with pytest.raises(jaxsim.SceneError, match="cannot be traced"):
        jax.jit(lambda steps: jaxsim.rollout(*cart_scene().compile(), steps))(3)


def menagerie():
    """Every kind of joint, drive and pair of shapes."""
    return scene(
        floor(),
        body("a", (0, 0.5, 0), box(), drag=0.1),
        body("b", (0.4, 0.5, 0), capsule()),
        body("c", (0.4, 0.2, 0.3), sphere(restitution=0.5)),
        body("d", (0.45, 0.27, 0.12), capsule(), velocity=(0, 0, -0.5)),
        body("e", (0.45, 0.45, 0.3), sphere()),
        body("f", (-1, 1, 0), sphere(mask=0)),
        joint("rail", "slider", "a", min=-0.1, max=0.6),
        hinge(
            "elbow", "b", "a", anchorB=(0, 0, 0), mimic="rail", mimicMultiplier=20, mimicOffset=-10
        ),
        joint("socket", "ball", "c", "a", anchorB=(0, 0, 0), swingDegrees=20),
        joint("spring", "spring", "d", "a", stiffness=30, damping=1),
        joint("rope", "distance", "e", max=0.75),
        joint("weld", "fixed", "f", "a", breakForce=0.02),
        drive("lift", "rail", stiffness=100, effort=10, maxSpeed=1, target=0.2),
    )


# XLA takes up to a minute over each. The cube follows, and test_properties.py has free mechanisms.
@pytest.mark.parametrize("name", ["chain2", "stack5", "menagerie"])
@pytest.mark.long
def test_the_kernel_agrees_with_xla_on_whole_scenes(name):
    world = menagerie() if name == "menagerie" else shipped(name)
    values = {"world.gravity.y": np.linspace(-8, -12, 5)}
    fused, xla = (jaxsim.sweep(world, values, 0.4, backend=backend) for backend in ("fused", "xla"))
    assert (fused["status"] == "ok").all()
    for output in fused.drop_vars("status"):
        # A rounding can decide whether the solver takes another round, which is worth 1e-5 m/s.
        close(
            fused[output].astype(float),
            xla[output].astype(float),
            1e-9 if name == "chain2" else 1e-4,
        )


@pytest.mark.long
def test_the_kernel_agrees_with_xla_in_float32():
    values = {"world.gravity.y": np.linspace(-8, -12, 9)}
    fused, xla = (
        jaxsim.sweep(shipped("cube"), values, 0.3, dtype="float32", backend=b)
        for b in ("fused", "xla")
    )
    assert fused["cube.position"].dtype == np.float32
    close(fused["cube.position"], xla["cube.position"], 1e-4)  # 150 steps of 1e-7, and an impact.


@pytest.mark.long
def test_cuda_gets_plain_xla_and_the_cpu_gets_the_kernel():
    pendulum = body("bob", (0, -1, 0), sphere()), hinge("pivot", "bob", anchorB=(0, 0, 0))

    def swing(speed, *others):
        start = scene(*pendulum, *others).compile({"pivot.velocity": speed})
        return jaxsim.rollout(*start, 100, 10).body("bob")["position"][-1, 0]

    def strike(speed):
        return swing(speed, entity("wall", (0.3, -1, 0), box()))

    speeds = jnp.ones(4)
    assert "@jaxsim_kernel" in jax.jit(jax.vmap(swing)).lower(speeds).as_text()
    # JAX is slow to differentiate a contact, which test_gradients.py has it do.
    for function in (strike, jax.grad(swing)):
        exported = jax.export.export(jax.jit(jax.vmap(function)), platforms=["cuda"])(speeds)
        text = exported.mlir_module()
        assert "stablehlo.while" in text
        assert not re.findall(r"custom_call @\w*(callback|kernel)", text)


@pytest.mark.parametrize("backend", ["fused", "xla"])
@pytest.mark.parametrize("slope", [jax.grad, jax.jacfwd])
@pytest.mark.long
def test_a_state_that_nobody_has_changed_still_has_slopes_in_its_fields(x64, backend, slope):
    model, state = jaxsim.scenario("free-fall").compile(backend=backend)
    later = jaxsim.step(model, state)

    def height(velocity):
        return (
            jaxsim.step(model, dataclasses.replace(later, velocity=velocity)).position[:, 1].sum()
        )

    np.testing.assert_allclose(slope(height)(later.velocity).max(), model.dt, rtol=1e-12)
