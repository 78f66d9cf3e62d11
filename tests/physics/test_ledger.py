"""The energy ledger, forces and events of Rig scenes, against closed forms."""

import numpy as np
from rigs import DT, G, body, box, close, drive, floor, hinge, joint, scene, sphere, weightless

import jaxsim
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._runtime.controls import Controls, commands
from jaxsim._runtime.engine import advance


def balance(run):
    return np.ptp(run.energy()["conserved"])


def test_a_bounce_dissipates_the_textbook_loss_at_its_time():
    for restitution in (1, 0.5):
        run = scene(floor(), body("ball", (0, 1.1, 0), sphere(restitution=restitution))).run(0.6)
        close(run.energy()["dissipated"][-1], G * (1 - restitution**2), atol=1e-11)
        assert balance(run) < 1e-11
        begin, end = run.events
        assert (begin["kind"], end["kind"]) == ("contact_begin", "contact_end")
        assert begin["bodies"] == ["floor", "ball"]
        close(begin["time"], np.sqrt(2 / G), atol=1e-12)


def test_a_moving_belt_puts_in_twice_what_it_dissipates():
    belt = body(
        "belt", (0, -0.5, 0), box(9, 0.5, 9, friction=0.5), bodyType="kinematic", velocity=(1, 0, 0)
    )
    run = scene(belt, body("crate", (0, 0.05, 0), box(0.2, 0.05, 0.2, friction=0.5), mass=2)).run(
        0.5
    )
    close([run.energy()[key][-1] for key in ("dissipated", "external_work")], [1, 2], rtol=1e-8)
    assert [event["kind"] for event in run.events] == ["friction_slip", "friction_stick"]
    close(run.events[1]["time"], 1 / (0.5 * G), atol=DT)


def test_motors_put_in_what_a_damper_and_drag_do_not_take():
    run = weightless(
        body("wheel", (0, 0, 0), inertia=[1, 1, 1, 0, 0, 0], angularDrag=0.3),
        hinge("axle", "wheel", damping=2),
        drive("steady", "axle", mode="effort", target=3),
        drive("servo", "axle", mode="position", target=0, stiffness=4, damping=0),
    ).run(3)
    angle, spin = (run.joint("axle")[key] for key in ("position", "velocity"))
    close(run.energy()["external_work"], 3 * angle - 2 * angle**2, atol=1e-5)
    lost = (2 - np.log(0.7)) * np.trapezoid(spin**2, run.t)
    # Drag takes its share of the spin at the start of each kick, which is first order.
    close(run.energy()["dissipated"][-1], lost, rtol=DT)
    assert balance(run) < 1e-5


def test_a_tether_snaps_taut_carries_tension_and_breaks():
    def tethered(strength):
        ends = {"anchorA": (0, 0, 0), "anchorB": (0, 0, 0)}
        tether = joint("tether", "distance", "bob", max=1, breakForce=strength, **ends)
        return scene(body("bob", (0, -0.5, 0), sphere()), tether).run(0.5)

    run = tethered(100)
    assert [event["kind"] for event in run.events] == ["rope_taut"]
    close(run.events[0]["time"], np.sqrt(1 / G), atol=1e-9)
    close(run.energy()["dissipated"][-1], G / 2, rtol=1e-9)
    close(run.force("bob", "tension")[-1], [0, G, 0], atol=1e-9)
    close(run.force("bob", "spring"), 0)
    (broke,) = [event for event in tethered(1).events if event["kind"] == "joint_break"]
    assert (broke["joint"], broke["bodies"]) == ("tether", ["bob"])
    close(broke["time"], np.sqrt(1 / G), atol=DT)


def test_a_sweep_that_asks_for_no_ledger_keeps_none():
    def kept(field):
        subject = jaxsim.scenario("free-fall", height=1)
        model, state = subject.compile()
        rows = commands(model, Controls({}, None), 0.0, 500)
        run, schedule = Progress(state), Schedule(np.int32([500]), rows, np.int32(0))
        return advance(model, run, schedule, frozenset([field]), None)[0].state.memory.work[0]

    assert kept("position") == 0
    close(kept("dissipated"), 9.8, rtol=1e-4)
