"""Steps that are too long for a tree, and are taken in parts."""

import jax
import numpy as np
import planes
import pytest
from rigs import DT, G, body, clip, close, drive, hinge, joint, scene, sphere, track, weightless
from scipy.integrate import solve_ivp

import jaxsim

pytestmark = [
    pytest.mark.long,
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]


def test_a_chain_that_whips_keeps_its_energy_or_is_not_ok():
    links = [body(f"link{i}", (0.2 * i + 0.2, 0, 0), sphere(0.02, mask=0)) for i in range(6)]
    sockets = [
        joint(f"socket{i}", "ball", f"link{i}", f"link{i - 1}" if i else None, anchorA=(-0.2, 0, 0))
        for i in range(6)
    ]
    chain, masses = scene(*links, *sockets, dt=0.01), np.array([1, 5, 20, 100, 1e3, 1e4, 1e5, 1e7])
    table = jaxsim.sweep(chain, {"link5.mass": masses}, 10, ["energy.conserved"], record_every=10)
    is_ok = table["status"].values == "ok"
    # The motion is chaotic, so rounding decides whether a heavy end ever cracks its chain.
    assert is_ok[:4].all() and not is_ok.all()
    assert all("step too long" in status for status in table["status"].values[~is_ok])
    fall = G * (3 + 1.2 * masses)  # J, from level to hanging.
    assert (np.ptp(table["energy.conserved"].values, axis=1) < 0.02 * fall)[is_ok].all()


def test_a_chain_of_a_hundred_links_keeps_its_energy_through_the_whip():
    links = [body(f"{i}", (0.01 * i + 0.005, 0, 0), sphere(0.005, mask=0)) for i in range(100)]
    pins = [
        hinge(f"pin{i}", f"{i}", f"{i - 1}" if i else None, anchorA=(-0.005, 0, 0))
        for i in range(100)
    ]
    run = scene(*links, *pins).run(0.8, 10)
    assert np.ptp(run.energy()["conserved"]) < 0.01 * 100 * G * 0.5


def test_two_light_links_carry_a_heavy_bob_as_a_rod_would():
    down = np.array([np.sin(0.1), -np.cos(0.1), 0])
    light = {"mass": 5e-4, "inertia": [4e-7] * 3 + [0] * 3}
    pendulum = scene(
        body("upper", 0.05 * down, **light),
        body("lower", 0.15 * down, **light),
        body("bob", 0.2 * down, mass=10, inertia=[0.01] * 3 + [0] * 3),
        hinge("top", "upper", anchorA=-0.05 * down),
        hinge("middle", "lower", "upper", anchorA=-0.05 * down),
        hinge("bottom", "bob", "lower", anchorA=0 * down),
    )
    run = pendulum.run(3, 10)
    assert run.status == "ok"

    def swing(_, x):
        return x[1], -G / 0.2 * np.sin(x[0])

    angle = solve_ivp(swing, (0, 3), [0.1, 0], t_eval=run.t, rtol=1e-10, atol=1e-12).y[0]
    # The links' own mass raises the frequency by 2e-5, which is 1e-5 m after 21 rad of swinging.
    close(run.body("bob")["position"][:, 0], 0.2 * np.sin(angle), 3e-5)


def tiny_pendulum():
    """At 99 rad/s, it swings through a radian in each step."""
    bob = body("bob", (1e-3, 0, 0), mass=1, inertia=[1e-12] * 3 + [0] * 3)
    return scene(bob, hinge("pivot", "bob", anchorB=(0, 0, 0)), dt=0.01)


def exact_angle(gravity, seconds):
    def swing(_, x):
        return x[1], -gravity * 1e-3 / (1e-6 + 1e-12) * np.cos(x[0])

    return solve_ivp(swing, (0, seconds), [0, 0], "DOP853", rtol=1e-12, atol=1e-12).y[0, -1]


def test_a_split_step_keeps_the_clock_and_does_not_depend_on_sampling():
    model, state = tiny_pendulum().compile()
    path = jaxsim.rollout(model, state, 5)
    close(path.t, 0.01 * np.arange(6), 1e-15)
    # A part's strain is under 0.001 rad, and a second-order step errs by less than that in a swing.
    close(path.joint("pivot")["position"][-1], exact_angle(G, 0.05), 1e-3)
    at_once = jaxsim.rollout(model, state, 5, 5).state
    for _ in range(5):
        state = jaxsim.step(model, state)
    assert (state.position == path.state.position).all()
    assert (state.position == at_once.position).all()


@pytest.mark.parametrize("backend", ["fused", "xla"])
def test_a_split_step_has_the_gradient_of_the_motion(backend):
    pendulum = tiny_pendulum()

    def angle(gravity):
        start = pendulum.compile({"world.gravity.y": -gravity}, backend=backend)
        return jaxsim.rollout(*start, 3, 3).joint("pivot")["position"][-1]

    exact = (exact_angle(G + 1e-4, 0.03) - exact_angle(G - 1e-4, 0.03)) / 2e-4
    close(jax.grad(angle)(G), exact, rtol=1e-3)


def test_a_push_lasts_through_all_the_parts_of_its_step():
    wheel = body("wheel", mass=1, inertia=[1e-6] * 3 + [0] * 3)
    torques = np.outer([1, 0, -3, 0], [0, 0, 0, 0, 0, 0.1])
    run = weightless(wheel, hinge("axle", "wheel")).run(4 * DT, pushes={"wheel": torques})
    assert run.status == "ok"
    close(run.joint("axle")["velocity"], [0, 100, 100, -200, -200], 1e-9)
    close(run.joint("axle")["position"], [0, 0.05, 0.15, 0.1, -0.1], 1e-12)


def test_a_damped_neck_with_next_to_no_inertia_meets_its_limits_calmly():
    """Its head is a point mass, and its three axes all but meet, so one motion moves no mass."""

    def point(name, at, mass):
        return body(name, at, mass=mass, inertia=[1e-14] * 3 + [0] * 3)

    def axis(name, a, b, along, anchor, limit):
        return hinge(name, a, b, axis=along, anchorA=anchor, damping=1, min=-limit, max=limit)

    neck = scene(
        point("one", (0, 0, 0), 0.1),
        point("two", (0, 0.01, 0), 0.1),
        point("head", (0.02, 0.12, 0.01), 1.3),
        axis("pitch", "one", None, (0, 0, 1), (0, 0, 0), 30),
        axis("roll", "two", "one", (1, 0, 0), (0, 0, 0), 20),
        axis("yaw", "head", "two", (0, 1, 0), (-0.02, -0.11, -0.01), 50),
    )
    run, fine = neck.run(2), neck.run(2, 10, dt=DT / 10)
    assert run.status == "ok"
    close(run.joint("roll")["position"].max(), np.radians(20), 2e-3)  # The skin, on a short link.
    close(run.qpos, fine.qpos, 2e-3)  # It turns at about 1 rad/s, and an impact is first order.
    assert abs(run.qvel).max() < 2 * abs(fine.qvel).max()


def struck_pad(*others, **slider):
    return weightless(
        body("pad", (0, 0, 0), sphere(0.05), mass=0.05),
        body("ball", (-0.1205, 0, 0), sphere(0.05), mass=1, velocity=(2, 0, 0)),
        joint("rail", "slider", "pad", axis=(1, 0, 0), **slider),
        *others,
    ).run(0.02)


def test_a_drive_resists_an_impact_with_no_more_than_its_effort():
    run = struck_pad(drive("motor", "rail", stiffness=1e4, damping=1000, effort=1))
    # They meet at 10.25 ms, and the drive's 1 N is right to within a step.
    close(run.body("ball")["velocity"][-1, 0], (2 - (0.02 - 0.01025)) / 1.05, DT)


@pytest.mark.parametrize("damping", [200, 2e4])
def test_what_a_damper_takes_of_an_impact_is_in_the_ledger(damping):
    close(np.ptp(struck_pad(damping=damping).energy()["conserved"]), 0, 1e-9)


def test_a_joint_breaks_at_the_same_impulse_beside_a_pendulum_that_splits_the_steps():
    jerked = scene(
        body("cart", bodyType="kinematic"),
        clip(1),
        track("cart", "position", [0, 0.1, 1], [(0, 0, 0), (0, 0, 0), (0.9, 0, 0)]),
        body("box", (0, 1, 0), mass=1),
        joint("weld", "fixed", "box", "cart", breakForce=100),
        body("bob", (3.02, 0, 0), mass=0.01, inertia=[1e-9] * 3 + [0] * 3),
        hinge("pivot", "bob", anchorB=(3, 0, 0)),
        dt=0.01,
    )
    runs = [jerked.replace({"weld.breakForce": most}).run(0.3, clip="take") for most in (0.9, 1.1)]
    assert [run.joint("weld")["broken"][-1] for run in runs] == [True, False]  # It takes 1.005 N s.


@pytest.mark.parametrize("integrator", ["leapfrog", "semi_implicit_euler"])
@pytest.mark.parametrize(("start", "end"), [(0.053, 0.067), (0.052, 0.056), (0.05, 0.055)])
def test_a_timed_push_gives_its_impulse_though_it_splits_the_steps(integrator, start, end):
    window = {"from": start, "until": end}
    struck = planes.scene(
        planes.point("puck", (5, 0)),
        planes.box("arm", (0.1, 0), (0.2, 0.02)),
        constraints=[planes.pin(planes.on("arm", (-0.1, 0)), {"fixed": (0, 0)})],
        forces=[
            planes.push("puck", (100, 0), **window),
            planes.push("arm", (0, 100), point=(0.1, 0), **window),
        ],
        gravity=(0, 0),
        dt=0.01,
    )
    run = struck.run(0.12, integrator=integrator)
    close(run.body("puck")["velocity"][-1, 0], 100 * (end - start), 1e-12)


def test_the_forces_of_a_split_step_are_those_of_a_short_one():
    double = scene(
        body("inner", (0.02, 0, 0), mass=1, inertia=[1e-5] * 3 + [0] * 3),
        body("outer", (0.04, 0, 0), mass=1, inertia=[1e-6] * 3 + [0] * 3),
        hinge("pivot", "inner", anchorB=(0, 0, 0)),
        joint("rod", "distance", "outer", "inner", min=0.02, max=0.02),
        dt=0.01,
    )
    split, fine = double.run(0.2), double.run(0.2, 1000, dt=1e-5)
    close(split.joint("rod")["force"], fine.joint("rod")["force"], 0.25)  # 0.5 % of the peak.
