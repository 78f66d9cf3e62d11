"""Derivatives against the physics. Finite differences at the same step would share its faults."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rigs import (
    DT,
    G,
    body,
    box,
    close,
    drive,
    floor,
    hinge,
    joint,
    scene,
    sensor,
    sphere,
    turn,
    weightless,
)

import jaxsim
from bench.derivatives import blend, slopes
from jaxsim._physics.time_loops import checkpoint_spacing

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]
BACKENDS = pytest.mark.parametrize(
    "backend", ["fused", pytest.param("xla", marks=pytest.mark.early)]
)


def final(world, values, steps, **options):
    model, state = world.compile(values, **options)
    return jaxsim.observe(model, jaxsim.rollout(model, state, steps, steps).state)


def ends(world, values, steps, **options):
    """A path's first and last samples. On XLA, `observe` would compile the engine a second time."""
    return jaxsim.rollout(*world.compile(values, **options), steps, steps)


@BACKENDS
def test_the_rotation_of_a_body_at_rest_has_a_derivative(backend):
    ball = weightless(body("ball", shape=sphere()))

    def rotation(spin):
        values = {"ball.angularVelocityDegrees": jnp.degrees(spin)}
        return final(ball, values, 1000, backend=backend).body("ball")["rotation"][:3]

    for jacobian in (jax.jacfwd, jax.jacrev):
        close(jax.jit(jacobian(rotation))(jnp.zeros(3)), np.eye(3) / 2, 1e-12)


@BACKENDS
def test_a_pendulum_at_rest_has_the_derivative_of_small_swings(backend):
    bob = body("bob", (0, -1, 0), sphere(1e-3))
    pendulum = scene(bob, hinge("pivot", "bob", anchorA=(0, 1, 0)))

    def angle(start, mass):
        values = {"pivot.position": jnp.degrees(start), "bob.mass": mass}
        return ends(pendulum, values, 1000, backend=backend).joint("pivot")["position"][-1]

    by_start, by_mass = jax.jit(jax.grad(angle, (0, 1)))(0.0, 1.0)
    close(by_start, np.cos(np.sqrt(G)), G * DT**2 / 10)
    close(by_mass, 0, 1e-12)


def test_a_joint_at_rest_sticks_in_the_derivative_only_if_it_has_friction():
    bob = body("bob", (0, -1, 0), sphere(1e-3))
    pendulum = scene(bob, hinge("pivot", "bob", anchorA=(0, 1, 0)))

    @jax.grad
    def slope(start, friction):
        values = {"pivot.position": jnp.degrees(start), "pivot.friction": friction}
        path = jaxsim.rollout(*pendulum.compile(values), 1000, 1000)
        return path.joint("pivot")["position"][-1]

    close(jax.vmap(slope)(np.zeros(2), np.array([0, 0.1])), [np.cos(np.sqrt(G)), 1], G * DT**2 / 10)


@BACKENDS
def test_a_bounce_has_the_derivatives_of_its_closed_form(backend):
    dropped = scene(floor(), body("ball", shape=sphere()))

    def simulated(height, restitution):
        values = {"ball.position.y": height + 0.1, "ball.restitution": restitution}
        return ends(dropped, values, 800, backend=backend).body("ball")["position"][-1, 1] - 0.1

    def exact(height, restitution):
        since = 0.8 - jnp.sqrt(2 * height / G)
        return restitution * jnp.sqrt(2 * G * height) * since - G * since**2 / 2

    got, expected = (jax.jit(jax.value_and_grad(f, (0, 1)))(1.0, 0.8) for f in (simulated, exact))
    close(jax.tree.leaves(expected), [0.639204, 0.589202, 1.543558], 1e-6)
    close(jax.tree.leaves(got), jax.tree.leaves(expected), 1e-9)


def test_the_stopping_distance_has_the_derivatives_of_its_closed_form():
    block = body("block", (0, 0.02, 0), box(0.1, 0.02, 0.1, frictionCombine="minimum"))
    sliding = scene(floor(friction=1), block)

    def distance(x):
        values = dict(zip(("block.friction", "block.velocity.x", "block.mass"), x, strict=True))
        return final(sliding, values, 1000).body("block")["position"][0]

    # It stops within one step in 680.
    close(jax.grad(distance)(jnp.array([0.3, 2, 1])), [-2.265262, 0.679579, 0], 1e-9, 1 / 680)


def test_the_corners_of_a_box_at_rest_bear_loads_in_proportion_to_its_mass():
    """Statics leaves their shares open, so they depend on the solver's path."""
    resting = scene(floor(), body("block", (0, 0.1, 0), box()))

    def loads(mass):
        return final(resting, {"block.mass": mass}, 50).contacts("block", "floor")["force"]

    forces, by_mass = jax.jvp(loads, (2.0,), (1.0,))
    close(forces.sum(axis=0), [0, 2 * G, 0], 1e-6)
    close(by_mass, forces / 2, 1e-9)


def lift():
    return scene(
        body("cart", shape=box(), mass=2),
        joint("rail", "slider", "cart", axis=(0, 1, 0), min=-1),
        drive("motor", "rail", mode="effort"),
        sensor("imu", "imu", "cart"),
    )


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.jacrev])
def test_controls_limits_forces_and_sensors_have_their_derivatives(mode):
    steps, mass, world = 600, 2.0, lift()

    def results(pushes, mass, stop):
        model, state = world.compile({"cart.mass": mass, "rail.min": stop}, backend="fused")
        path = jaxsim.rollout(model, state, steps, steps, {"motor": pushes.repeat(steps // 3)})
        rail, felt = path.joint("rail"), path.sensor("imu")["acceleration"]
        return jnp.array([rail["position"][-1], rail["force"][-1, 1], felt[-1, 1]])

    def aloft(pushes, mass, stop):
        third = steps * DT / 3
        height = ((pushes / mass - G) * third**2 * np.array([2.5, 1.5, 0.5])).sum()
        return jnp.array([height, pushes[2], pushes[2] / mass])

    def landed(pushes, mass, stop):
        return jnp.array([stop, mass * G, G])

    jacobian = jax.jit(mode(results, (0, 1, 2)))
    # A control starts half a step early, and a body rests within g h² of its stop.
    for exact, pushes in ((aloft, [30.0, 10, 25]), (landed, [1.0, 2, 3])):
        point = np.array(pushes), mass, -1.0
        for got, expected in zip(jacobian(*point), mode(exact, (0, 1, 2))(*point), strict=True):
            close(got, expected, 1e-6, 3 / steps)


def test_derivatives_compose_with_vmap_and_jit_in_any_order():
    bob = body("bob", (0, -1, 0), sphere(1e-3))
    pendulum = scene(bob, hinge("pivot", "bob", anchorA=(0, 1, 0), position=0.01))

    def angle(gravity):
        path = jaxsim.rollout(*pendulum.compile({"world.gravity.y": -gravity}), 500, 500)
        return path.joint("pivot")["position"][-1] / np.radians(0.01)

    def exact(gravity):
        return jnp.cos(jnp.sqrt(gravity) * 0.5)

    gravities = np.array([1.6, 3.7, 9.8])
    for way in (
        lambda f: jax.jit(jax.vmap(jax.grad(f))),
        lambda f: jax.grad(lambda g: jax.vmap(jax.jit(f))(g).sum()),
        lambda f: jax.jacfwd(jax.jit(jax.vmap(f))),
        lambda f: jax.vmap(jax.jit(jax.hessian(f))),
    ):
        close(way(angle)(gravities), way(exact)(gravities), rtol=10 * G * DT**2)


@BACKENDS
def test_every_parameter_that_changes_a_run_has_its_slope(backend):
    arm = body("arm", (0.3, 0, 0), box(0.3, 0.05, 0.1), spin=(0, 0, 1), drag=0.1)
    motor = drive("motor", "pivot", stiffness=2, damping=0.1, target=20)
    world = scene(arm, hinge("pivot", "arm", anchorA=(-0.3, 0, 0)), motor)
    everything, function = world.parameters(), blend(world, 100, backend)
    # Once a joint's start is stated, it wins over the body's own rotation and spin.
    # The reader settles that, before either back end.
    arms = {name: value for name, value in everything.items() if name.startswith("arm.")}
    for values in (everything, arms) if backend == "fused" else (everything,):
        found, nudged, _ = slopes(function, values)
        sloped = np.isfinite(nudged)
        assert np.isfinite(found).all() and sloped.sum() > len(values) / 2
        close(found[sloped], nudged[sloped], rtol=0.01)  # As far as the two nudges agree.


def test_a_chain_at_rest_has_the_slopes_of_its_first_velocity_and_its_scale():
    tilted = turn((1, 2, 3), 40)  # Its scale is then 1 only to rounding.
    links = [body(f"link{i}", (i, 0, 0), sphere(), tilted) for i in (1, 2)]
    chain = scene(*links, joint("top", "ball", "link1"), joint("middle", "ball", "link2", "link1"))
    chain = chain.replace({"top.anchorA": (-0.5, 0, 0), "middle.anchorA": (-0.5, 0, 0)})
    values = {"link1.velocity.y": 0.0} | {f"link2.scale.{axis}": 1.0 for axis in "xyz"}

    def spins(values):
        model, state = chain.compile(values)
        return state.angular_velocity.sum() + 100 * model.shapes.radius.sum()

    gradient = jax.grad(spins)(values)
    close(gradient["link1.velocity.y"], slopes(spins, values)[1:, 0].mean(), rtol=1e-6)
    close([gradient[f"link2.scale.{axis}"] for axis in "xyz"], 100 * 0.1 / 3, rtol=1e-9)


def test_a_gradient_does_not_depend_on_the_checkpoints():
    thrown = scene(floor(friction=0.02), body("ball", (0, 1, 0), sphere()))
    values = {"ball.restitution": 0.7, "ball.friction": 0.02, "ball.velocity.x": 3.0}

    def gradient(stretches, steps, every):
        def place(values):
            model, state = thrown.compile(values)
            for _ in range(stretches):
                state = jaxsim.rollout(model, state, steps, every).state
            return state.position[-1].sum()

        return jax.tree.leaves(jax.grad(place)(values))

    assert checkpoint_spacing(700) == 0 < checkpoint_spacing(1400)
    without = gradient(2, 700, 700)
    assert np.all(np.abs(without) > 0.01)
    for every in (1400, 7):  # Groups of steps, and groups of samples.
        close(gradient(1, 1400, every), without, rtol=1e-11)


def test_a_tumbling_cube_has_the_jacobian_of_a_far_finer_step():
    cube = scene(floor(friction=2), body("cube", (0, 0.3, 0), box(frictionCombine="minimum")))
    rng, throws, until = np.random.default_rng(0), 48, 0.6
    rotations = np.array([turn(rng.normal(size=3), rng.uniform(0, 360)) for _ in range(throws)])
    spins = rng.normal(0, 200, (throws, 3))
    points = np.column_stack(
        [rng.uniform(0.2, 0.6, throws), rng.normal([2, 0, 0], 0.5, (throws, 3))]
    )

    def landing(point, rotation, spin, dt):
        values = {"cube.friction": point[0], "cube.velocity": point[1:]}
        values |= {"cube.rotation": rotation, "cube.angularVelocityDegrees": spin}
        return final(cube, values, round(until / dt), dt=dt).body("cube")["position"]

    @jax.jit
    @jax.vmap
    def stencils(point, rotation, spin):
        widths = jnp.array([1e-3, 1e-2])[:, None, None]
        nudged = point + jnp.stack([widths * jnp.eye(4), -widths * jnp.eye(4)])
        ends = jax.vmap(lambda p: landing(p, rotation, spin, 2e-5))(nudged.reshape(-1, 4))
        ahead, behind = ends.reshape(2, 2, 4, 3)
        return ((ahead - behind) / (2 * widths)).swapaxes(1, 2)

    def difference(one, other):
        return np.linalg.norm(one - other, axis=(1, 2)) / np.linalg.norm(other, axis=(1, 2))

    narrow, wide = stencils(points, rotations, spins).swapaxes(0, 1)
    jacobian = jax.vmap(jax.jacrev(lambda *throw: landing(*throw, DT)))
    jacobians = jax.jit(jacobian)(points, rotations, spins)
    assert np.isfinite(jacobians).all()
    errors = difference(jacobians, narrow)[difference(wide, narrow) < 0.01]
    assert len(errors) >= 20
    assert np.median(errors) < 0.01
    assert errors.max() < 0.05
