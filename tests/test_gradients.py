"""Derivatives against the physics. Finite differences at the same step would share its faults."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from rigs import DT, G, body, box, close, floor, hinge, scene, sphere, turn, weightless

import jaxsim

pytestmark = pytest.mark.usefixtures("x64")
BACKENDS = pytest.mark.parametrize("backend", ["fused", "xla"])


def final(world, values, steps, **options):
    model, state = world.compile(values, **options)
    return jaxsim.observe(model, jaxsim.rollout(model, state, steps, steps).state)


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
        return final(pendulum, values, 1000, backend=backend).joint("pivot")["position"]

    by_start, by_mass = jax.jit(jax.grad(angle, (0, 1)))(0.0, 1.0)
    close(by_start, np.cos(np.sqrt(G)), G * DT**2 / 10)
    close(by_mass, 0, 1e-12)


@BACKENDS
def test_a_bounce_has_the_derivatives_of_its_closed_form(backend):
    dropped = scene(floor(), body("ball", shape=sphere()))

    def simulated(height, restitution):
        values = {"ball.position.y": height + 0.1, "ball.restitution": restitution}
        return final(dropped, values, 800, backend=backend).body("ball")["position"][1] - 0.1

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
    close(jax.jacfwd(distance)(jnp.array([0.3, 2, 1])), [-2.265262, 0.679579, 0], 1e-9, 1 / 680)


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
    jacobian = jax.vmap(jax.jacfwd(lambda *throw: landing(*throw, DT)))
    jacobians = jax.jit(jacobian)(points, rotations, spins)
    assert np.isfinite(jacobians).all()
    errors = difference(jacobians, narrow)[difference(wide, narrow) < 0.01]
    assert len(errors) >= 20
    assert np.median(errors) < 0.01
    assert errors.max() < 0.05
