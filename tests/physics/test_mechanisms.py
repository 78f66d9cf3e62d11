"""Dry friction and planar joints against closed forms, and the example mechanisms."""

import jax
import numpy as np
import pytest
from rigs import (
    DT,
    ROOT,
    G,
    body,
    close,
    drive,
    hinge,
    joint,
    rotate,
    scene,
    shipped,
    turn,
    weightless,
)

import jaxsim

UNIT_INERTIA = [1, 1, 1, 0, 0, 0]


def extended(entity, **fields):
    entity["components"]["x.jaxsim.joint"] = fields
    return entity


def on_a_slope(friction, **settings):
    """2 kg on a rail down which gravity pulls with 0.6 g."""
    rail = joint("rail", "slider", "block", axis=(0.8, -0.6, 0))
    block = body("block", mass=2, inertia=UNIT_INERTIA)
    return scene(block, extended(rail, friction=friction), **settings)


def test_friction_holds_up_to_its_limit_and_then_takes_that_much():
    pull = 2 * 0.6 * G
    held = on_a_slope(1.001 * pull).run(1)
    close(held.joint("rail")["position"], 0, 1e-12)
    close(held.joint("rail")["force"], [0, 2 * G, 0], 1e-8)
    sliding = on_a_slope(5).run(1)
    travel = (pull - 5) / 2 * sliding.t**2 / 2
    close(sliding.joint("rail")["position"], travel, 1e-10)
    close(sliding.joint("rail")["force"] @ [0.8, -0.6, 0], -5, 1e-8)
    close(sliding.energy()["dissipated"], 5 * travel, 1e-9)
    close(sliding.energy()["conserved"], 0, 1e-9)
    close(sliding.energy()["external_work"], 0, 1e-12)


def test_friction_is_in_the_units_of_its_document():
    run = on_a_slope(500, unit="cm", gravity=(0, -100 * G, 0)).run(1)
    close(run.joint("rail")["position"][-1], (2 * 0.6 * G - 5) / 4, 1e-10)


def test_a_slide_ends_where_friction_has_taken_its_energy_and_has_that_derivative(x64):
    def distance(friction, speed):
        values = {"rail.friction": friction, "rail.velocity": speed}
        return jaxsim.rollout(*on_a_slope(0).compile(values, backend="fused"), 500, 500).joint(
            "rail"
        )["position"][-1]

    braking = 20 / 2 - 0.6 * G
    close(distance(20.0, 1.0), 1 / (2 * braking), braking * DT**2)
    # The last step of the slide is not dated, which shifts its end by up to a step.
    slopes = jax.jit(jax.grad(distance, (0, 1)))(20.0, 1.0)
    close(slopes, np.array([-1 / (4 * braking**2), 1 / braking]), rtol=braking * DT)


def test_friction_and_a_saturated_drive_share_a_hinge():
    axle = extended(hinge("axle", "wheel"), friction=1)
    motor = drive("motor", "axle", mode="velocity", target=1e4, damping=100, effort=3)
    run = weightless(body("wheel", inertia=UNIT_INERTIA), axle, motor).run(1)
    close(run.joint("axle")["position"], run.t**2, 1e-6)
    close(run.joint("axle")["torque"], [0, 0, 2], 1e-8)
    close([run.energy()[kind][-1] for kind in ("external_work", "dissipated")], [3, 1], 1e-6)


def test_a_bead_does_not_creep_on_a_spinning_rod_and_is_flung_off_a_faster_one():
    rod, bead = body("rod", inertia=UNIT_INERTIA), body("bead", (0.5, 0, 0), inertia=UNIT_INERTIA)
    rail = extended(joint("rail", "slider", "bead", "rod", axis=(1, 0, 0), velocity=0), friction=8)
    whirl = weightless(rod, bead, hinge("axle", "rod"), rail)
    slower, faster = (
        whirl.replace({"axle.velocity": np.degrees(spin)}).run(1).joint("rail")["position"]
        for spin in (3.9, 4.1)  # m ω² r is 8 N at 4 rad/s.
    )
    close(slower, 0.5, 1e-7)  # Holding only the rate at zero would leave 4 mm a second.
    assert faster[-1] > 0.55


@pytest.mark.parametrize("ends", [("puck", None), (None, "puck")])
def test_a_planar_joint_lets_a_spinning_puck_fly_down_a_slope(ends):
    normal, gravity = np.array([0.6, 0.8, 0]), np.array([0, -G, 0])
    start, velocity = np.array([0.8, -0.6, 2]), np.array([0, 0, 1.5])
    puck = body("puck", start, velocity=velocity, spin=3 * normal, inertia=UNIT_INERTIA)
    puck["components"]["rig.spatial.transform"]["rotation"] = turn(normal, 20)
    sloped = scene(puck, extended(hinge("slope", *ends, axis=normal), kind="planar"))
    run, sign = sloped.run(1), 1 if ends[0] else -1
    assert sloped.warnings == []
    t, downhill = run.t[:, None], gravity - (gravity @ normal) * normal
    close(run.body("puck")["position"], start + velocity * t + downhill * t**2 / 2, 1e-9)
    close(run.joint("slope")["position"], sign * (np.radians(20) + 3 * run.t), 1e-9)
    close(run.joint("slope")["force"], sign * 0.8 * G * normal, 1e-7)


def test_a_planar_joint_between_tumbling_bodies_keeps_its_plane_momentum_and_energy():
    table = body("table", spin=(1, 2, 0.5), mass=3, inertia=[1, 2, 2.5, 0, 0, 0])
    puck = body("puck", (0.3, 0.2, 0), velocity=(0.5, -0.2, 0), inertia=[0.1, 0.2, 0.25, 0, 0, 0])
    run = weightless(table, puck, extended(hinge("top", "puck", "table"), kind="planar")).run(1)
    table, puck = run.body("table"), run.body("puck")
    normal = rotate(table["rotation"], np.array([0, 0, 1.0]))
    close(((puck["position"] - table["position"]) * normal).sum(axis=1), 0, 1e-8)
    close(rotate(puck["rotation"], np.array([0, 0, 1.0])), normal, 1e-8)
    momentum = 3 * table["velocity"] + puck["velocity"]
    close(momentum, momentum[0], 1e-10)
    close(run.energy()["kinetic"], run.energy()["kinetic"][0], rtol=10 * DT**2)
    assert np.linalg.norm(puck["position"][-1] - table["position"][-1]) > 0.8


def test_a_joints_velocity_overrules_its_childs_aloud():
    def warnings(spin):
        wheel = body("wheel", spin=(0, 0, spin), inertia=UNIT_INERTIA)
        return scene(wheel, hinge("axle", "wheel", velocity=np.degrees(2))).warnings

    assert warnings(0) == warnings(2) == []
    assert "its velocity disagrees" in warnings(3)[0]


def test_the_gripper_lifts_the_block_if_friction_can_bear_it():
    gripper = shipped("gripper")
    run = gripper.run(2, clip="pick")
    assert gripper.warnings == []
    sag = 0.8 * G / 10000  # The hoist's spring carries 0.8 kg.
    close(run.joint("lift")["position"][-1], 0.15 - sag, 1e-6)
    close(run.body("block")["position"][-1], [0, 0.175 - sag, 0], 1e-3)
    close(run.joint("left-slide")["position"], -run.joint("right-slide")["position"], 1e-9)
    close(run.force("left", "normal")[-1], [-5, 0, 0], 1e-3)  # The mimic shares out the 10 N.
    # Those 10 N hold 0.8 × 10 N, which is less than 1 kg weighs.
    heavy = gripper.replace({"block.mass": 1}).run(2, clip="pick")
    close(heavy.body("block")["position"][-1, 1], 0.025, 1e-4)


def test_the_chain_breaks_at_its_weak_link_when_the_swing_pulls_hard_enough():
    chain = shipped("breaking-chain")
    run = chain.run(2)
    assert chain.warnings == []
    (broke,) = [event for event in run.events if event["kind"] == "joint_break"]
    assert broke["joint"] == "weak"
    tension = np.linalg.norm(run.joint("weak")["force"], axis=1)
    close(run.t[np.argmax(tension > 0.2 / DT)] + DT, broke["time"], 1e-12)
    close(tension[run.t >= broke["time"]], 0)
    close(run.body("weight")["position"][-1, 1], 0.07, 1e-4)
    assert run.body("link2")["position"][:, 1].min() > 1.12


def test_the_cart_pole_follows_the_textbook_equations():
    from scipy.integrate import solve_ivp

    def rates(t, y):
        _, angle, _, spin = y
        coupling = 0.05 * np.cos(angle)
        inertia = [[1.1, coupling], [coupling, 0.00834 + 0.1 * 0.5**2]]
        loads = [2 + 0.05 * spin**2 * np.sin(angle), 0.05 * G * np.sin(angle)]
        return [*y[2:], *np.linalg.solve(inertia, loads)]

    cartpole = jaxsim.load(ROOT / "scenes" / "urdf" / "cartpole.urdf")
    run = cartpole.replace({"pivot.position": 0.3}).run(1, controls={"slide": 2})
    assert cartpole.warnings == []
    x, angle, speed, spin = solve_ivp(rates, (0, 1), [0, 0.3, 0, 0], t_eval=run.t, rtol=1e-11).y
    second_order = (8 * DT) ** 2  # It turns at up to 8 rad/s.
    close(run.joint("slide")["position"], x, second_order)
    close(run.joint("pivot")["position"], angle, second_order)
    tip = run.body("tip")
    close(tip["position"].T, [x + np.sin(angle), 0 * x, 0.05 + np.cos(angle)], second_order)
    close(tip["velocity"][:, 0], speed + spin * np.cos(angle), 8 * second_order)
    close(tip["rotation"], run.body("pole")["rotation"], 1e-12)
