"""Measures the catalogue's scenes against closed forms, beside what Soliton's tests demand.

    python -m bench.planar_accuracy

Errors are relative unless a unit is given. Each is the worst over all steps that it applies to.
"""

import sys
import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, special

from jaxsim import scenario

G = 9.8


class Figure(NamedTuple):
    label: str
    limit: float
    measure: Callable[[], float]


FIGURES: dict[str, Figure] = {}


def figure(label: str, limit: float):
    def register(measure):
        FIGURES[measure.__name__] = Figure(label, limit, measure)
        return measure

    return register


def error(measured, exact) -> float:
    return np.abs(measured - exact).max() / np.abs(exact).max()


def speed(run, body):
    return np.linalg.norm(run.body(body)["velocity"], axis=-1)


def size(run, body, kind):
    return np.linalg.norm(run.force(body, kind), axis=-1)


def edited(scene, values):
    with warnings.catch_warnings(action="ignore"):  # That the answers are stale.
        return scene.replace(values)


def first(run, kind) -> float:
    return next(event["time"] for event in run.events if event["kind"] == kind)


def crossings(t, x):
    """When x falls through zero, by a cubic through the four nearest samples."""
    return [
        optimize.brentq(
            np.polynomial.Polynomial.fit(t[i - 1 : i + 3], x[i - 1 : i + 3], 3), *t[i : i + 2]
        )
        for i in np.flatnonzero((x[:-1] > 0) & (x[1:] <= 0))
    ]


def order(error_at) -> float:
    return np.log2(error_at(2e-3) / error_at(1e-3))


@figure("`projectile`: position, at steps of 1 ms and 50 ms", 1e-10)
def projectile():
    def at(dt):
        run = scenario("projectile").run(2.5, 1, dt=dt)
        exact = np.outer(run.t, [200**0.5] * 2) + np.outer(run.t**2, [0, -G / 2]) + [0, 0.252]
        return error(run.body("ball")["position"], exact)

    return max(at(1e-3), at(0.05))


@figure("`recoil`: work of the timed push", 1e-10)
def timed_push():
    return error(scenario("recoil").run(1).energy()["external_work"][2:], 100 + 10)


@figure("`torque-on-rod`: spin, rad/s", 1e-10)
def torque():
    run = scenario("torque-on-rod").run(2, 1)
    return np.abs(run.body("rod")["angular_velocity"] - 1.5 * run.t).max()


@figure("`atwood`: speed and tension", 1e-10)
def atwood():
    run = scenario("atwood").run(1.5, 1)
    return max(error(speed(run, "m2"), G / 5 * run.t), error(size(run, "m1", "tension"), 2.4 * G))


@figure("`table-and-hanging-mass`: speed, tension and normal force", 1e-10)
def table():
    run = scenario("table-and-hanging-mass").run(1, 1)
    forces = (
        error(size(run, "block", "tension"), 0.8 * G),
        error(size(run, "block", "normal"), 4 * G),
    )
    return max(error(speed(run, "block"), G / 5 * run.t), *forces)


@figure("`incline-friction`: speed and friction", 1e-10)
def incline():
    run, friction = scenario("incline-friction").run(2, 1), 0.4 * G * 3**0.5 / 2
    sliding = error(speed(run, "block"), (G / 2 - friction) * run.t)
    return max(sliding, error(size(run, "block", "friction"), 2 * friction))


@figure("`pushed-block` at 12 N: speed and friction", 1e-10)
def pushed():
    run = scenario("pushed-block", push=12).run(3, 1)
    sliding = error(speed(run, "block"), (6 - 0.3 * G) * run.t)
    return max(sliding, error(size(run, "block", "friction"), 0.6 * G))


@figure("`collision-1d`: speeds after the impact", 1e-10)
def head_on():
    run = scenario("collision-1d").run(2)
    return error(np.array([run.body(f"mass {i}")["velocity"][-1, 0] for i in (1, 2)]), [-1, 2])


@figure("`incline-friction` at 20°, held: speed, m/s", 1e-12)
def held_speed():
    return speed(scenario("incline-friction", angle=20).run(3, 1), "block").max()


@figure("The same, and `pushed-block`: displacement, m; the latter's speed, m/s", 1e-10)
def held_displacement():
    runs = [scenario("incline-friction", angle=20).run(3, 1), scenario("pushed-block").run(3, 1)]
    moved = [np.ptp(run.body("block")["position"], axis=0).max() for run in runs]
    return max(*moved, speed(runs[1], "block").max())


@figure("`rolling`, and slipping at μ = 0.1: speed and spin", 1e-8)
def rolling():
    down, across = G * np.sin(np.radians(25)), G * np.cos(np.radians(25))
    errors = []
    for friction, drag in ((0.3, down / 3), (0.1, 0.09 * across)):
        run = scenario("rolling", static_friction=friction).run(1.5, 1)
        errors.append(error(speed(run, "disc"), (down - drag) * run.t))
        errors.append(error(run.body("disc")["angular_velocity"], -drag / 0.2 * run.t))
    return max(errors)


@figure("`atwood-massive`: speed and both tensions", 1e-8)
def massive_pulley():
    run, rate = scenario("atwood-massive").run(1.5, 1), G / 7
    left = error(size(run, "m1", "tension"), 2 * (G + rate))
    right = error(size(run, "m2", "tension"), 3 * (G - rate))
    return max(error(speed(run, "m2"), rate * run.t), left, right)


@figure("`flywheel`: speed and spin", 1e-8)
def flywheel():
    run, rate = scenario("flywheel").run(2, 1), 2 * G / 7
    spin = error(run.body("wheel")["angular_velocity"], -rate / 0.5 * run.t)
    return max(error(speed(run, "mass"), rate * run.t), spin)


@figure("`stopping-distance` at 0.1 ms: distance and work of friction", 1e-8)
def stopping():
    run = scenario("stopping-distance").run(2.5, dt=1e-4)
    distance = error(run.body("block")["position"][-1, 0], 100 / G)
    return max(distance, error(run.energy()["dissipated"][-1], 100))


@figure("`table-and-hanging-mass` at 2 kg and μ = 0.15: acceleration", 1e-6)
def box_on_polygon():
    run = scenario("table-and-hanging-mass", m1=2, friction=0.15).run(1, 1)
    return error(run.body("block")["acceleration"][:, 0], 0.7 * G / 3)


def period_error(amplitude, dt):
    run = scenario("simple-pendulum", amplitude=np.degrees(amplitude)).run(8, 1, dt=dt)
    period = np.diff(crossings(run.t, run.body("bob")["position"][:, 0]))
    return error(period, 4 * np.sqrt(2 / G) * special.ellipk(np.sin(amplitude / 2) ** 2))


@figure("`simple-pendulum`: period at 0.01 rad, 20° and 60°", 1e-5)
def pendulum_period():
    with warnings.catch_warnings(action="ignore"):  # That 0.01 rad is below the usual range.
        return max(period_error(angle, 1e-3) for angle in (0.01, np.radians(20), np.radians(60)))


@figure("The same at 2 rad and 0.1 ms", 1e-6)
def wide_pendulum_period():
    return period_error(2, 1e-4)


@figure("`simple-pendulum`: energy over 100 s, against that of the start", 1e-6)
def pendulum_energy():
    conserved = scenario("simple-pendulum").run(100).energy()["conserved"]
    return error(conserved, conserved[0])


@figure("`simple-pendulum`: distance of the order of the period from 2", 0.2)
def pendulum_order():
    return abs(order(lambda dt: period_error(np.radians(20), dt)) - 2)


def balance(run, energy):
    conserved = run.energy()["conserved"]
    return np.abs(conserved - conserved[0]).max() / energy


@figure("`spring-mass`: energy over 100 periods, against the spring's", 1e-5)
def spring_energy():
    return balance(scenario("spring-mass").run(200 * np.pi / 20**0.5), 10 * 0.6**2)


@figure("`damped-oscillator`: energy balance, against the spring's", 1e-7)
def drag_balance():
    return balance(scenario("damped-oscillator").run(10, 1), 10 * 0.8**2)


@figure("`damped-oscillator`: distance of the order from 2", 0.1)
def damped_order():
    def at(dt):
        run, frequency = scenario("damped-oscillator").run(10, dt=dt), np.sqrt(20 - 0.25**2)
        swing = np.cos(frequency * run.t) + 0.25 / frequency * np.sin(frequency * run.t)
        return error(run.body("block")["position"][:, 0] - 2, 0.8 * np.exp(-0.25 * run.t) * swing)

    return abs(order(at) - 2)


@figure("`free-fall` at e = 0.8 and 0.1 ms: height of the bounce", 5e-5)
def bounce_height():
    run = edited(scenario("free-fall"), {"ball.restitution": 0.8}).run(4.5, 1, dt=1e-4)
    return error((run.body("ball")["position"][run.t > 2.1, 1].max() - 0.3) / 20, 0.8**2)


@figure("`free-fall` at 0.1 ms: time of landing, s", 1e-6)
def landing_time():
    return abs(first(scenario("free-fall").run(2.5, dt=1e-4), "contact_begin") - np.sqrt(40 / G))


@figure("`circular-orbit`: radius and speed", 1e-5)
def orbit():
    run, radius = scenario("circular-orbit").run(11000, 1), 6.371e6 + 400e3
    height = error(np.linalg.norm(run.body("satellite")["position"], axis=-1), radius)
    return max(height, error(speed(run, "satellite"), np.sqrt(6.674e-11 * 5.972e24 / radius)))


@figure("`spring-compression`: greatest compression, and speed on leaving", 1e-4)
def one_sided_spring():
    run = scenario("spring-compression").run(1.2, 1)
    compression = 2.3 - run.body("block")["position"][:, 0].min()
    return max(error(compression, 0.3), error(speed(run, "block")[-1], 3))


@figure("`driven-oscillator`: steady amplitude", 2e-3)
def driven_amplitude():
    run = scenario("driven-oscillator").run(60, 1)
    return error(np.ptp(run.body("block")["position"][run.t > 55, 0]) / 2, 2 / np.hypot(4, 2))


@figure("`oblique-collision`: direction of the struck disc, degrees", 0.5)
def glancing_angle():
    x, y = scenario("oblique-collision").run(1.5).body("struck disc")["velocity"][-1]
    return abs(np.degrees(np.arctan2(-y, x)) - 30)


def main() -> int:
    print("| Quantity | Ours | Soliton's limit |\n|---|---|---|")
    all_met = True
    for label, limit, measure in FIGURES.values():
        met = (value := measure()) < limit
        print(f"| {label} | {value:.0e} | {limit:g} |{'' if met else ' MISSED'}", flush=True)
        all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
