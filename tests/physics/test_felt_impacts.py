"""Summed over the steps, each force and acceleration gives the change of momentum, impacts too."""

import jax
import numpy as np
import planes
import pytest
from rigs import DT, G, body, close, floor, hinge, joint, scene, sensor, sphere

import jaxsim

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]
BOUNCE = 1.8 * np.sqrt(2 * G)  # m/s, from 1 m at a restitution of 0.8.


def loaded_ball(weld=None, **rate):
    return scene(
        floor(),
        body("ball", (0, 1.1, 0), sphere(restitution=0.8)),
        body("load", (0, 1.4, 0), mass=2),
        joint("weld", "fixed", "load", "ball", **weld or {}),
        sensor("imu", "imu", "ball", **rate),
        sensor("cell", "wrench", "load", **rate),
    )


def summed(series):
    return DT * np.sum(series, axis=0)


@pytest.mark.parametrize(
    "options", [{}, {"rateHz": 30}, {"weld": {"breakForce": 1e3}}], ids=["plain", "slow", "row"]
)
def test_a_bounce_is_felt_by_sensors_forces_and_joints(options):
    run = loaded_ball(**options).run(0.6)
    close(summed(run.sensor("imu")["acceleration"]), [0, BOUNCE, 0], 1e-6)
    close(summed(run.sensor("cell")["force"]), [0, -2 * BOUNCE, 0], 1e-6)
    close(summed(run.joint("weld")["force"]), [0, 2 * BOUNCE, 0], 1e-6)
    close(summed(run.force("ball", "normal")), [0, 3 * BOUNCE, 0], 1e-6)
    close(summed(run.force("ball", "reaction")), [0, -2 * BOUNCE, 0], 1e-6)


def test_a_bounce_is_felt_by_the_contact_and_in_a_sweep():
    model, state = loaded_ball().compile()

    def step(state, _):
        state = jaxsim.step(model, state)
        return state, jaxsim.observe(model, state).contacts("ball", "floor")

    contacts = jax.lax.scan(step, state, length=600)[1]
    close(summed(contacts["force"]), [[0, 3 * BOUNCE, 0]], 1e-6)
    close(contacts["normal"].sum(axis=0), [[0, 1, 0]], 1e-12)
    table = jaxsim.sweep(
        loaded_ball(), {"load.mass": [2, 5]}, 0.6, ["cell.force.y"], record_every=1
    )
    close(summed(table["cell.force.y"].values.T), -BOUNCE * np.array([2, 5]), 1e-6)


def test_a_pivot_feels_its_arm_hit_a_stop():
    arm = body("arm", (1, 0, 0), sphere(), spin=(0, 0, 2), velocity=(0, 2, 0))
    run = scene(arm, hinge("pivot", "arm", anchorA=(-1, 0, 0), max=10), gravity=(0, 0, 0)).run(0.2)
    close(
        summed(run.joint("pivot")["force"]), [0, -2, 0], 4 * DT
    )  # A step of its centripetal force.


def test_a_rod_in_the_plane_feels_the_blow_that_it_passes_on():
    run = planes.scene(
        planes.ground(),
        planes.point("foot", (0, 0.2), radius=0.1, velocity=(0, -3), restitution=1),
        planes.point("top", (0, 1), mass=2, velocity=(0, -3)),
        constraints=[{"rod": {"a": planes.on("top"), "b": planes.on("foot")}}],
        gravity=(0, 0),
    ).run(0.1, 1)
    change = np.diff(run.body("top")["velocity"][[0, -1]], axis=0)[0]
    assert change[1] >= 3
    close(summed(run.joint("constraints.0")["force"]), 2 * change, 1e-9)
    close(summed(run.body("top")["acceleration"]), change, 1e-9)
