"""Springs, drag, pushes and gravitation in the plane, against closed forms."""

import numpy as np
import pytest
from planes import box, imbalance, on, point, push, scene
from rigs import DT, G, close


def test_a_spring_keeps_its_period_and_energy():
    spring = {"a": {"fixed": (0, 0)}, "b": on("it"), "stiffness": 100, "rest_length": 0}
    run = scene(point("it", (0.1, 0)), forces=[{"spring": spring}], gravity=(0, 0)).run(100)
    # The step makes the frequency too high by (ω dt)² / 24.
    close(run.body("it")["position"][:, 0], 0.1 * np.cos(10 * run.t), atol=0.1 * 1000 * 1e-4 / 23)
    close(run.energy()["conserved"], 0.5, rtol=(10 * DT) ** 3)
    close(run.force("it", "spring"), -100 * run.body("it")["position"], atol=1e-12)


def falling(linear, quadratic, **settings):
    drags = [
        {"linear_drag": {"body": "it", "coefficient": linear}},
        {"quadratic_drag": {"body": "it", "coefficient": quadratic}},
    ]
    return scene(point("it", (0, 0), mass=2), forces=drags, **settings)


def test_quadratic_drag_is_second_order_and_its_work_balances():
    terminal = np.sqrt(2 * G / 0.5)

    def error(dt):
        run = falling(0, 0.5, dt=dt).run(2)
        velocity = run.body("it")["velocity"][:, 1]
        close(run.force("it", "drag")[:, 1], 0.5 * velocity**2, atol=1e-12)
        assert imbalance(run) < 1e-7 * run.energy()["dissipated"][-1]
        return np.abs(velocity + terminal * np.tanh(G * run.t / terminal)).max()

    assert error(DT) < G * DT**2
    close(np.log2(error(2 * DT) / error(DT)), 2, atol=0.1)


def test_drag_too_strong_for_the_step_does_not_ring():
    run = falling(1e5, 0).run(0.02, 1)
    close(run.body("it")["velocity"][3:, 1], -2 * G / 1e5, rtol=1e-3)


def test_a_push_off_the_centre_turns_a_body_and_its_work_balances():
    forces = [push("it", (0, 3), point=(0.2, 0)), {"torque": {"body": "it", "torque": 0.1}}]
    run = scene(box("it", (0, 0)), forces=forces, gravity=(0, 0)).run(2)
    body = run.body("it")
    close(body["angular_acceleration"], (0.6 * np.cos(body["angle"]) + 0.1) * 60, atol=1e-9)
    rise = body["position"][:, 1] + 0.2 * np.sin(body["angle"])
    close(run.energy()["external_work"], 3 * rise + 0.1 * body["angle"], atol=1e-10)
    assert imbalance(run) < 1e-5 * run.energy()["kinetic"][-1]
    close(run.force("it", "torque"), 0)


def test_two_stars_circle_their_centre_of_mass():
    stars = point("a", (-1, 0), mass=3, velocity=(0, -0.25))
    stars = stars, point("b", (3, 0), velocity=(0, 0.75))
    run = scene(*stars, forces=[{"gravitation": {"constant": 1}}], gravity=(0, 0)).run(8 * np.pi)
    close(run.body("b")["position"][:, 0], 3 * np.cos(run.t / 4), atol=1e-6)
    close(run.force("a", "gravity")[0], [3 / 16, 0], atol=1e-15)
    close(run.energy()["conserved"], -3 / 8, rtol=1e-9)


@pytest.mark.parametrize(("linear", "quadratic"), [(3000, 0), (0, 10), (0, 100)])
def test_drag_that_stops_a_body_within_steps_dissipates_all_its_energy(linear, quadratic):
    run = falling(linear, quadratic, gravity=(0, 0)).replace({"it.velocity.x": 30}).run(1, 1)
    close(run.energy()["conserved"], 900, rtol=1e-12)
