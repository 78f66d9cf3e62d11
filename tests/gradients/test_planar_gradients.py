"""Derivatives, batches and back ends in the plane. Derivatives are held to closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from planes import box, disc, ground, knot, on, point, pulley, push, rope, scene, wheel
from rigs import close

import jaxsim

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]
# Reverse mode on XLA takes minutes to compile, so test_gradients.py tries it on just one contact.
BACKENDS = pytest.mark.parametrize(
    "way",
    [
        pytest.param({"mode": jax.jacrev}, id="fused reverse"),
        pytest.param({"backend": "xla"}, id="xla forward", marks=pytest.mark.early),
    ],
)


def last(subject, names, steps, read, backend="fused"):
    """A function from the values of `names` to `read` of the path, at its last step."""

    def function(values):
        model, state = subject.compile(dict(zip(names, values, strict=True)), backend=backend)
        return read(jaxsim.rollout(model, state, steps, steps))[-1]

    return function, jnp.array([subject.parameters()[name] for name in names])


def slopes(*arguments, mode=jax.jacfwd, **options):
    function, values = last(*arguments, **options)
    return mode(function)(values)


def position(id, axis):
    return lambda path: path.body(id)["position"][:, axis]


def test_the_angle_of_a_body_at_rest_follows_its_spin():
    subject = scene(box("it", (0, 0)))
    close(slopes(subject, ["it.angular_velocity"], 1000, lambda p: p.body("it")["angle"]), 1, 1e-12)


def test_a_pendulum_at_rest_feels_its_start_and_not_its_mass():
    rod = {"rod": {"a": {"fixed": (0, 0)}, "b": on("bob")}}
    subject = scene(point("bob", (0, -1)), constraints=[rod])
    found = slopes(subject, ["bob.position.x", "bob.mass"], 1000, position("bob", 0), mode=jax.grad)
    close(found, [-0.999955, 0], atol=1e-6)


def sliding():
    return scene(ground(friction=[0.5, 0.3]), box("it", (0, 0.1), velocity=(2, 0)))


@BACKENDS
def test_a_stopping_distance_follows_kinetic_friction_and_speed(way):
    names = ["ground.friction.1", "it.velocity.x", "it.mass", "ground.friction.0"]
    found = slopes(sliding(), names, 1000, position("it", 0), **way)
    # The stop is not dated within its step, which is a 680th of the slide.
    close(found, [-2.265262, 0.679579, 0, 0], rtol=2 / 680, atol=1e-9)


def bouncer(at, velocity, restitution, other=(-9, 9), **settings):
    """Every impact has this one structure, since each takes long to compile."""
    balls = disc("it", at, velocity=velocity, restitution=restitution), disc("other", other)
    return scene(ground(), ground("wall", (-1, 0), -1.75), *balls, **settings)


def jacobian(subject, way, id="it"):
    names = [f"it.{field}.{axis}" for field in ("position", "velocity") for axis in "xy"]
    names += ["it.restitution", "other.position.x", "other.velocity.x"]
    return slopes(subject, names, 800, lambda path: path.body(id)["position"], **way)


@BACKENDS
def test_a_struck_ball_takes_over_the_derivatives_of_the_other(way):
    subject = bouncer((0, 1), (1, 0), 1, other=(0.52, 1), gravity=(0, 0), dt=1 / 800)
    close(jacobian(subject, way, "other")[0, [0, 5, 2, 6]], [1, 0, 1, 0], atol=1e-9)


@BACKENDS
def test_bounces_have_the_derivatives_of_continuous_time(way):
    drop = jacobian(bouncer((0, 1.1), (0, 0), 0.8), way)
    close(drop[1, :5], [0, 0.589202, 0, drop[1, 3], 1.543558], atol=1e-6)
    for shift in (0, 1e-3):  # Without it the impact falls exactly on a step.
        glance = jacobian(bouncer((-1, 1 + shift), (2, -2), 1, gravity=(0, 0), dt=1 / 480), way)
        close(glance[1, :4], [0, -1, 0, -800 / 480], atol=1e-9)
    corner = bouncer((-0.5, 1), (5, -5), 0.92, gravity=(0, -9.8), dt=0.6 / 800)
    miss = corner.run(0.6).body("it")["position"][-1] - [-2, 1.5]
    close(miss @ miss, 8.316139, atol=1e-6)
    close(
        2 * miss @ jacobian(corner, way)[:, :4], [-5.277120, 0.216286, -3.166272, -0.212230], 1e-6
    )


@pytest.mark.parametrize("mode", [jax.jacfwd, jax.grad])
def test_points_on_a_pulley_of_no_radius_have_derivatives_even_past_the_peg(mode):
    masses = point("a", (0, -1)), point("b", (0, -2), mass=3)
    subject = scene(*masses, constraints=[rope(knot("a"), pulley((0, 0), 0), knot("b"))])
    names = ["a.mass", "b.mass", "a.position.x", "constraints.0.rope.nodes.1.pulley.radius"]

    def heights(values):
        model, state = subject.compile(dict(zip(names, values, strict=True)), backend="fused")
        return jaxsim.rollout(model, state, 1000, 500).body("b")["position"][:, 1]

    slope = jax.jit(mode(lambda values, weights: heights(values) @ weights))
    values = jnp.array([1.0, 3, 0, 0])
    # b has fallen (b - a) / (b + a) g t² / 2.
    close(slope(values, np.array([0.0, 1, 0])), np.array([6, -2, 0, 0]) / 16 * 9.81 / 8, atol=1e-9)
    assert np.isfinite(slope(values, np.array([0.0, 0, 1]))).all()


def test_a_tension_has_the_gradient_of_its_closed_form():
    atwood = jaxsim.scenario("atwood", m1=2, m2=3)
    tension, masses = last(atwood, ["m1", "m2"], 50, lambda path: path.force("m2", "tension")[:, 1])

    def exact(masses):
        return 2 * 9.8 * masses.prod() / masses.sum()

    close(jax.grad(tension)(masses), jax.grad(exact)(masses), rtol=1e-9)


def test_a_scenario_is_differentiated_in_its_own_parameters():
    subject = jaxsim.scenario("incline-friction")
    found = slopes(
        subject,
        ["angle", "kinetic_friction"],
        1000,
        lambda p: p.energy()["dissipated"],
        mode=jax.grad,
    )

    def work(angle, friction):
        drag = friction * 9.8 * jnp.cos(jnp.radians(angle))
        return 2 * drag * (9.8 * jnp.sin(jnp.radians(angle)) - drag) / 2

    close(found, jax.grad(work, (0, 1))(30.0, 0.4), rtol=1e-8)


def test_the_end_of_a_push_has_a_derivative_even_on_the_edge_of_a_step():
    subject = scene(point("it", (0, 0), mass=2), forces=[push("it", (3, 0), until=0.25)])
    found = slopes(
        subject, ["forces.0.applied.until"], 500, lambda p: p.body("it")["velocity"][:, 0]
    )
    close(found, 1.5, rtol=1e-9)


def test_a_run_is_the_same_in_every_slot_of_any_batch():
    def distances(count):
        speeds = np.full(count + 1, 2.0)
        speeds[-1] = 1e300
        return jaxsim.sweep(sliding(), {"it.velocity.x": speeds}, 1, "it.position.x")[
            "it.position.x"
        ]

    assert len({x for count in (7, 8192) for x in distances(count).values[:-1]}) == 1


def test_float32_says_when_it_has_lost_the_motion():
    subject = scene(point("it", (1000, 0), 0.1, velocity=(0.01, 0)), gravity=(0, 0))
    close(subject.run(1).body("it")["position"][-1, 0], 1000.01, atol=1e-9)
    with pytest.warns(RuntimeWarning, match="lost precision"):
        subject.run(1, dtype="float32")


def test_single_steps_on_xla_equal_a_run_on_the_kernel():
    bodies = ground(friction=[0.5, 0.3]), box("box", (0, 0.12), angle=0.05), disc("drum", (1, 1))
    subject = scene(
        *bodies,
        constraints=[
            {"pin": {"a": on("drum"), "b": {"fixed": (1, 1)}}},
            rope(knot("box", (0.2, 0)), wheel("drum", 0.1), length=1.15),
        ],
        forces=[
            {"torque": {"body": "drum", "torque": -0.5}},
            {"quadratic_drag": {"body": "box", "coefficient": 0.2}},
            push("box", (1, 0), **{"from": 0.05, "until": 0.1}),
        ],
    )
    run = subject.run(0.3, 300, backend="fused")
    assert {"rope_taut", "contact_begin"} <= {event["kind"] for event in run.events}
    model, state = subject.compile(backend="xla")
    for _ in range(300):
        before, state = state, jaxsim.step(model, state)
    assert jax.tree.map(jax.typeof, before) == jax.tree.map(jax.typeof, state)
    close(state.position[2], run.body("box")["position"][-1], atol=1e-9)
    close(state.velocity[2], run.body("box")["velocity"][-1], atol=1e-8)


def test_a_block_that_a_slot_holds_just_on_the_floor_cannot_tilt_in_the_derivative():
    sliding = jaxsim.scenario("spring-mass")
    names = ["block.angle", "block.angular_velocity", "block.velocity.x"]

    def read(path):
        block = path.body("block")
        return jnp.stack([block["angle"], block["angular_velocity"], block["position"][:, 0]], 1)

    function, values = last(sliding, names, 1000, read)
    for mode in (jax.jacfwd, jax.jacrev):
        slopes = mode(function)(values)
        close(slopes[:2], 0, 1e-9)
        assert abs(slopes[2, 2]) > 0.01


def test_a_block_that_only_touches_a_wall_can_leave_it_in_the_derivative():
    resting = scene(ground(), box("block", (0, 0.1)), gravity=(0, 0))
    function, values = last(
        resting, ["block.velocity.y"], 100, lambda p: p.body("block")["position"]
    )
    close(jax.jacfwd(function)(values)[1], 0.1, 1e-9)


def test_the_first_pull_of_a_whirled_rope_does_not_depend_on_the_step():
    whirled = jaxsim.scenario("circular-motion")

    def pull(dt):
        return jaxsim.observe(*whirled.compile({"world.dt": dt})).force("stone", "tension")

    close(jax.jacfwd(pull)(1e-3), 0, 1e-6)
