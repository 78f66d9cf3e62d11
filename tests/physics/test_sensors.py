"""Sensors, against closed forms."""

import jax
import numpy as np
import pytest
from rigs import (
    DT,
    SAMPLES,
    G,
    body,
    box,
    capsule,
    close,
    drive,
    entity,
    having,
    hinge,
    joint,
    needs_samples,
    rotate,
    scene,
    sensor,
    sphere,
    turn,
    weightless,
)

import jaxsim

pytestmark = pytest.mark.long

X, Y, Z = np.eye(3)


def seen_from(rotation, vector):
    return rotate(np.asarray(rotation) * [-1, -1, -1, 1], vector)


def test_an_imu_feels_gravity_at_rest_nothing_in_free_fall_and_the_pull_of_a_turntable():
    tilt = turn(Z, 90)
    run = scene(
        sensor("shelf", "imu", rotation=tilt),
        body("stone", shape=sphere(1), gravityScale=0.5, velocity=(100, 200, 0)),
        sensor("falling", "imu", "stone"),
        body("table", (500, 0, 0), bodyType="kinematic", spin=3 * Y),
        sensor("rim", "imu", "table", (20, 0, 0), tilt),
        gravity=(0, -100 * G, 0),
        unit="cm",
    ).run(1)
    close(run.sensor("shelf")["acceleration"], G * X, 1e-12)
    close(run.sensor("shelf")["angular_velocity"], 0)
    close(run.sensor("falling")["acceleration"], 0, 1e-11)
    close(run.sensor("rim")["acceleration"], [G, 3**2 * 0.2, 0], 1e-11)
    close(run.sensor("rim")["angular_velocity"], 3 * X, 1e-12)


def test_an_imu_on_a_tumbling_body_follows_eulers_equations():
    inertia, centre, at = np.array([1.0, 2.0, 2.5]), 0.1 * Y, np.array([0.3, 0.2, -0.4])
    top = body("top", inertia=[*inertia, 0, 0, 0], centerOfMass=centre, spin=(1, 4, 2))
    run = scene(top, sensor("imu", "imu", "top", at)).run(1)
    spin, arm = seen_from(*map(run.body("top").get, ("rotation", "angular_velocity"))), at - centre
    spin_up = np.cross(inertia * spin, spin) / inertia
    close(run.sensor("imu")["angular_velocity"], spin, 1e-12)
    felt = np.cross(spin_up, arm) + np.cross(spin, np.cross(spin, arm))
    close(run.sensor("imu")["acceleration"], felt, 1e-9)


MASS, LENGTH, OWN = 2.0, 0.5, 0.01
ABOUT_PIVOT = MASS * LENGTH**2 + OWN


def pendulum(degrees, scale=1.0, unit="m", **rates):
    """The bob's sensors: an IMU halfway up its arm, and a load cell at the bob itself."""
    inertia = [OWN * scale**2] * 3 + [0] * 3
    return scene(
        body("bob", -LENGTH * scale * Y, mass=MASS, inertia=inertia),
        hinge("pivot", "bob", anchorA=LENGTH * scale * Y, anchorB=(0, 0, 0), position=degrees),
        drive("motor", "pivot", mode="effort"),
        sensor("imu", "imu", "bob", LENGTH * scale / 2 * Y, **rates.get("imu", {})),
        sensor("cell", "wrench", "bob", **rates.get("cell", {})),
        gravity=-G * scale * Y,
        unit=unit,
    )


def swing(angle, spin, radius):
    """The specific force at `radius` from the pivot, in the bob's frame."""
    spin_up = -MASS * G * LENGTH * np.sin(angle) / ABOUT_PIVOT
    parts = [radius * spin_up + G * np.sin(angle), radius * spin**2 + G * np.cos(angle), 0 * angle]
    return np.stack(parts, axis=-1)


def test_a_wrench_sensor_weighs_a_hanging_mass():
    run = pendulum(0).run(0.1)
    cell = run.sensor("cell")
    close(run.sensor("imu")["acceleration"], G * Y, 1e-9)
    close(cell["force"], -MASS * G * Y, 1e-9)
    close(cell["torque"], 0, 1e-9)


@pytest.mark.parametrize(("scale", "unit"), [(1, "m"), (1000, "mm"), (1 / 0.0254, "in")])
def test_the_sensors_of_a_swinging_pendulum(scale, unit):
    run = pendulum(60, scale, unit).run(1.5)
    angle, spin = (run.joint("pivot")[key] for key in ("position", "velocity"))
    error = 2 * (spin.max() * DT) ** 2  # Accelerations are differences of second order.
    close(run.sensor("imu")["acceleration"], swing(angle, spin, LENGTH / 2), G * error)
    close(run.sensor("imu")["angular_velocity"], spin[:, None] * Z, 1e-12)
    force = -MASS * swing(angle, spin, LENGTH)
    close(run.sensor("cell")["force"], force, MASS * G * error)
    # A hinge bears no torque about itself, so all that is left is the moment of its force.
    close(run.sensor("cell")["torque"], np.cross(LENGTH * Y, force), MASS * G * LENGTH * error)


def test_a_wrench_includes_the_drive_and_ends_when_the_joint_breaks():
    run = pendulum(0).replace({"pivot.breakForce": 100 * DT}).run(1, controls={"motor": 20})
    force, torque = (run.sensor("cell")[key] for key in ("force", "torque"))
    broken = run.joint("pivot")["broken"]
    assert 0 < broken.mean() < 1
    close((torque - np.cross(LENGTH * Y, force))[~broken], -20 * Z, 1e-9)
    close([force[broken], torque[broken]], 0)


@pytest.mark.parametrize("ends", [("hand", "arm"), ("arm", "hand")])
def test_a_wrench_sensor_bears_all_beyond_it_whichever_end_is_the_child(ends):
    tilt = turn((1, 2, 3), 50)
    run = scene(
        body("arm", (1, 0, 0), sphere(), mass=5),
        body("hand", (2, 0, 0), sphere(), mass=2),
        body("load", (2, 0, 0.5), sphere(), mass=1),
        joint("shoulder", "fixed", "arm"),
        joint("wrist", "fixed", *ends),
        joint("grip", "fixed", "load", "hand"),
        sensor("cell", "wrench", "hand", (-0.25, 0, 0), tilt),
    ).run(0.01)
    torque = np.cross([0.25, 0, 0], -2 * G * Y) + np.cross([0.25, 0, 0.5], -G * Y)
    close(run.sensor("cell")["force"], seen_from(tilt, -3 * G * Y), 1e-8)
    close(run.sensor("cell")["torque"], seen_from(tilt, torque), 1e-8)


def rated():
    return pendulum(60, imu={"rateHz": 30}, cell={"rateHz": 400})


def test_a_sample_is_held_until_the_next_however_the_run_is_recorded():
    wiggle = {"motor": np.sin(np.arange(300) / 5)}
    fresh = pendulum(60).run(0.3, controls=wiggle)
    for every in (1, 7, 50):
        run = rated().run(0.3, every, controls=wiggle)
        close(run.body("bob")["position"], fresh.body("bob")["position"][::every], 1e-13)
        for name, key, rate in (("imu", "acceleration", 30), ("cell", "force", 400)):
            taken = np.ceil(np.arange(200) / (rate * DT) - 0.5 - 1e-9).astype(int)
            latest = taken[np.searchsorted(taken, np.arange(0, 301, every), "right") - 1]
            close(run.sensor(name)[key], fresh.sensor(name)[key][latest], 1e-10)


def test_step_rollout_and_sweep_hold_the_same_samples_as_run(x64):
    held = rated().run(0.05).sensor("imu")["acceleration"]
    model, state = rated().compile()
    close(jaxsim.rollout(model, state, 50, 25).sensor("imu")["acceleration"], held[::25], 1e-10)
    state = jax.lax.fori_loop(0, 50, lambda _, state: jaxsim.step(model, state), state)
    close(jaxsim.observe(model, state).sensor("imu")["acceleration"], held[50], 1e-10)
    names = ["imu.acceleration", "imu.acceleration.y"]
    table = jaxsim.sweep(rated(), {"imu.rateHz": [30, 10]}, 0.05, names)
    close(table["imu.acceleration"], held[[50, 0]], 1e-10)
    close(table["imu.acceleration.y"], held[[50, 0], 1], 1e-10)
    assert table["imu.acceleration"].units == "m/s²"


def test_the_gradient_of_a_held_reading(x64):
    def pull(values):
        path = jaxsim.rollout(*rated().compile(values), 20, 20)
        return path.sensor("imu")["acceleration"][-1, 1] + path.sensor("cell")["force"][-1, 1]

    # Hanging still, the cell reads -m g and the IMU g.
    at_rest = {"pivot.position": 0.0, "bob.mass": MASS, "world.gravity.y": -G}
    slope = jax.grad(pull)(at_rest)
    close([slope[name] for name in at_rest], [0, -G, MASS - 1], 1e-7)


def test_a_sensor_that_is_not_asked_for_is_not_traced():
    model, state = pendulum(60).compile()
    assert (jaxsim.step(model, state).memory.held["imu"].step == -1).all()


def mesh(own, points):
    return having(own, "rig.geometry.mesh", positions=np.ravel(points), mode="triangles")


def gallery(unit="m", scale=1.0, **fields):
    """One of each shape, 10 apart along X, and a beam that looks at the first from Z = 3."""

    def at(x):
        return (x * scale, 0, 0)

    tube = capsule(0.5 * scale, 2 * scale)
    corners = [[x * X, y * Y, z * Z] for x in (1, -1) for y in (1, -1) for z in (1, -1)]
    ground = entity("ground", -5 * scale * Z, box(scale), turn(X, 90))
    return scene(
        entity("ball", at(0), sphere(0.5 * scale)),
        entity("pill", at(10), tube),
        having(entity("can", at(20), tube), "x.jaxsim.collider", kind="cylinder"),
        entity("brick", at(30), box(0.5 * scale), turn(Y, 45)),
        mesh(entity("gem", at(40), {"kind": "mesh"}), scale * np.array(corners)),
        entity("ghost", at(50), sphere(scale, sensor=True)),
        having(ground, "x.jaxsim.collider", kind="halfspace"),
        body("head", 3 * scale * Z, sphere(0.2 * scale), bodyType="kinematic"),
        sensor("beam", "range", "head", **fields),
        unit=unit,
    )


def look(subject, at=(0, 0, 3), rotation=(0, 0, 0, 1)):
    moved = subject.replace({"head.position": at, "head.rotation": rotation})
    return {key: value[0] for key, value in moved.run(0).sensor("beam").items()}


DOWN = turn(X, -90)


@pytest.mark.parametrize(
    ("at", "rotation", "distance"),
    [
        ((0, 0, 3), None, 2.5),
        ((0.3, 0, 3), None, 2.6),
        ((0.51, 0, 3), None, 7),  # Past the ball, to the half-space.
        ((0, 0, -1), None, 3),  # The ball is behind.
        ((0, 0, 0.1), None, 0),  # Inside it.
        ((10.3, 0.4, 3), None, 2.6),
        ((10, 0.8, 3), None, 2.6),  # On the capsule's cap.
        ((10.3, 3, 0), DOWN, 2.1),
        ((20.3, 0.9, 3), None, 2.6),
        ((20, 1.01, 3), None, 7),
        ((20.3, 3, 0.3), DOWN, 2),
        ((20.4, 3, 0.4), DOWN, np.inf),  # Within the cylinder's box, and parallel to the ground.
        ((30.2, 0.4, 3), None, 3.2 - np.sqrt(0.5)),
        ((30, 0.51, 3), None, 7),
        ((40.2, -0.3, 3), None, 2.5),
        ((40.6, 0.6, 3), None, 7),
        ((50, 0, 3), None, 7),  # Through a sensor collider.
        ((-9, 0, 3), turn(Y, 60), 14),
        ((-9, 0, 3), turn(Y, 180), np.inf),
    ],
)
def test_a_ray_meets_each_shape(at, rotation, distance):
    for unit, scale in (("m", 1), ("ft", 1 / 0.3048)):
        seen = look(gallery(unit, scale), scale * np.array(at), rotation or (0, 0, 0, 1))
        close(seen["distance"], distance, 1e-12)
        assert seen["hit"] == np.isfinite(distance)


def test_a_beam_has_limits_and_a_field_of_view():
    beam = gallery("cm", 100, rangeMin=50, rangeMax=1000, fovDegrees=40)
    assert look(beam, (0, 0, 80)) == {"distance": 0.5, "hit": True}
    assert look(beam, (-900, 0, 700)) == {"distance": 10, "hit": False}
    # Turned by 50 degrees, the ray on the cone's edge is 30 from the ground's normal.
    for axis in (X, -X, Y, -Y):
        seen = look(beam, (-2000, 0, 300), turn(axis, 50))
        close(seen["distance"], 7 / np.cos(np.radians(30)), 1e-12)


def test_the_gradient_of_a_range(x64):
    def distance(values):
        return jaxsim.observe(*gallery().compile(values)).sensor("beam")["distance"]

    # The distance is 3 - sqrt(r² - x²).
    slope = jax.grad(distance)({"head.position.x": 0.3, "ball.radius": 0.5})
    close([slope["head.position.x"], slope["ball.radius"]], [0.3 / 0.4, -0.5 / 0.4], 1e-12)


def test_a_sensor_collider_reports_entry_and_exit_and_stops_nothing():
    run = scene(
        body("ball", (0, 200, 0), sphere(10)),
        entity("gate", (0, 100, 0), box(50, 20, 50, sensor=True)),
        entity("blind", (0, 100, 0), box(50, 20, 50, sensor=True, mask=2)),
        gravity=(0, -100 * G, 0),
        unit="cm",
    ).run(0.7)
    enters, leaves = np.sqrt(2 * np.array([0.7, 1.3]) / G)
    assert (run.sensor("gate")["overlap"] == ((run.t > enters) & (run.t < leaves))).all()
    assert not run.sensor("blind")["overlap"].any()
    close(run.body("ball")["position"][:, 1], 2 - G * run.t**2 / 2, 1e-12)


def test_sensors_share_an_entity_with_each_other_and_with_a_body():
    probe = body("probe", shape=sphere(), rotation=turn(Z, 90), spin=Y)
    subject = weightless(having(having(probe, "rig.sensor.imu"), "rig.sensor.range", rangeMax=2))
    table = jaxsim.sweep(subject, {}, 0)
    close(table["probe.angular_velocity"], Y, 1e-12)
    close(table["probe.sensor.angular_velocity"], X, 1e-12)
    assert (table["probe.distance"], table["probe.hit"]) == (2, False)


def test_what_is_wrong_with_a_sensor_is_named():
    loose = scene(body("ball", shape=sphere()), sensor("cell", "wrench", "ball"))
    why = "it is not on a body that hangs from a joint"
    assert loose.warnings == [f"cell: not simulated: its wrench sensor, as {why}"]
    with pytest.raises(jaxsim.SceneError, match=r"no sensor named 'IMU'\. Did you mean 'imu'"):
        pendulum(0).run(0).sensor("IMU")
    with pytest.raises(jaxsim.SceneError, match=r"'beam'.*rangeMin: it is not below rangeMax"):
        scene(sensor("beam", "range", rangeMin=2, rangeMax=1))
    with pytest.raises(jaxsim.SceneError, match=r"'imu'.*rateHz: found 0"):
        scene(sensor("imu", "imu", rateHz=0))


@needs_samples
def test_robot_lab_weighs_its_link_and_sees_nothing():
    run = jaxsim.load(SAMPLES / "robot-lab.json").run(0.5)
    close(run.sensor("wrist")["force"], -0.8 * G * Y, 1e-6)
    close(run.sensor("beam")["distance"], 2)
    assert not run.sensor("beam")["hit"].any()
