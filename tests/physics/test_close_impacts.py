"""Impacts that nearly coincide, and contacts that last a few steps, against closed forms."""

import numpy as np
import planes
import pytest
from rigs import body, box, close, floor, scene, turn

pytestmark = [pytest.mark.long, pytest.mark.usefixtures("x64")]

SPEED, WIDTH, HEIGHT, BOUNCE = 2.0, 0.4, 0.2, 0.8


def after_corners_in_turn():
    """The velocity and spin of a smooth box whose left corner lands first, by Newton's law."""
    gyration, velocity, spin, arm = (WIDTH**2 + HEIGHT**2) / 12, -SPEED, 0.0, -WIDTH / 2
    while (rate := velocity + spin * arm) < 0:
        impulse = -(1 + BOUNCE) * rate / (1 + arm**2 / gyration)
        velocity, spin, arm = velocity + impulse, spin + impulse * arm / gyration, -arm
    return velocity, spin


def landing_in_the_plane(tilt):
    surface = {"restitution": BOUNCE, "friction": (0, 0)}
    motion = {"velocity": (0, -SPEED), "angle": tilt}
    it = planes.box("it", (0, HEIGHT / 2 + 1e-5), (WIDTH, HEIGHT), **motion, **surface)
    return planes.scene(planes.ground(**surface), it)


def landing_in_space(tilt):
    surface = {"restitution": BOUNCE, "friction": 0}
    shape, rotation = box(WIDTH / 2, HEIGHT / 2, 0.1, **surface), turn((0, 0, 1), np.degrees(tilt))
    it = body("it", (0, HEIGHT / 2 + 1e-5, 0), shape, rotation, velocity=(0, -SPEED, 0))
    return scene(floor(**surface), it)


@pytest.mark.parametrize("dt", [1e-3, 1e-4])
@pytest.mark.parametrize("landing", [landing_in_the_plane, landing_in_space])
def test_corners_bounce_in_turn_though_the_second_is_within_the_skin(landing, dt):
    for tilt, expected in ((1e-5, after_corners_in_turn()), (0, (BOUNCE * SPEED, 0))):
        it = landing(tilt).run(0.01, dt=dt).body("it")
        found = it["velocity"][-1, 1] + planes.G * 0.01, np.ravel(it["angular_velocity"][-1])[-1]
        close(found, expected, 2e-3)  # What gravity adds in the 10 µs before, over the half width.


def ball_before_a_wall(striker, gap, restitutions):
    """The velocities of a ball of mass `striker`, and of the one of 1 kg that it drives home."""
    between, wall = ({"restitution": x, "friction": (0, 0)} for x in restitutions)
    run = planes.scene(
        planes.ground(normal=(-1, 0), **wall),
        planes.disc("struck", (-0.1 - gap, 0), restitution=1, friction=(0, 0)),
        planes.disc("striker", (-0.3105 - gap, 0), mass=striker, velocity=(1, 0), **between),
        gravity=(0, 0),
    ).run(0.05)
    assert run.status == "ok"
    return [run.body(name)["velocity"][-1, 0] for name in ("striker", "struck")]


@pytest.mark.parametrize("gap", [1e-7, 1e-5, 1e-3])
def test_endless_bounces_between_a_heavy_ball_and_a_wall_stop_it(gap):
    close(ball_before_a_wall(1e3, gap, (0.4, 0.1)), 0, 1e-5)  # Slower ones are no impacts.


def test_a_few_bounces_within_the_skin_come_in_turn():
    # The two go on at 1/4 and 3/4, the wall turns the second round, and they part at 1/2.
    close(ball_before_a_wall(1, 0, (0.5, 1)), (-0.5, 0), 1e-6)


def test_a_bead_leaves_the_tip_of_a_whirling_paddle_at_the_right_speed():
    spin, reach, half, smooth = 30.0, 0.5, 0.02, {"restitution": 0, "friction": (0, 0)}
    paddle = planes.box(
        "paddle", (0, 0), (2 * reach, 2 * half), 1e9, angular_velocity=spin, **smooth
    )
    for start in np.linspace(0.1, 0.108, 5):  # So that it leaves at any time within a step.
        bead = planes.point("bead", (start, half), velocity=(-spin * half, spin * start), **smooth)
        run = planes.scene(paddle, bead, gravity=(0, 0)).run(0.09, 1)
        # Along the paddle it moves as cosh(spin t).
        speed = spin * np.hypot(np.sqrt(reach**2 - start**2) - half, reach)
        close(np.linalg.norm(run.body("bead")["velocity"][-1]), speed, rtol=0.01)  # See `_PRESS`.
