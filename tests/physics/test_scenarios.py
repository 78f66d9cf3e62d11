"""Every answer of every scenario and example, measured from a run.

A measurement may use what the problem gives, such as a mass, but never its answer's formula.
"""

import dataclasses
from collections.abc import Callable
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.polynomial import Polynomial

import jaxsim

pytestmark = pytest.mark.long

X, Y = 0, 1
G = 9.8  # m/s²
ROUNDING = 1e-9  # A step is exact under constant acceleration, so only this remains.
CLEARANCE = 0.002  # m under a ball as it is thrown.
TUMBLING = 10  # rad/s: about the fastest that a falling plank or a tripped block turns.

ACCOUNTS = ("kinetic", "potential", "dissipated", "external_work")
JOLTS = ("contact_begin", "rope_taut", "friction_stick")

TIME_IS_UP = "the problem's time window ended"
AT_REST = "everything came to rest"
NEVER_MOVES = "nothing moves, it is in equilibrium from the start"


def close(value, tolerance=ROUNDING, scale=None):
    """Equal to an answer within the share `tolerance` of `value`, or else of `scale`."""
    return pytest.approx(value, abs=tolerance * (abs(value) if scale is None else scale))


@dataclasses.dataclass
class Threshold:
    """Equal to an answer if something `happens` just above that value, and not just below."""

    happens: Callable[[float], bool]
    margin: float

    def __eq__(self, answer):
        below, above = answer * (1 - self.margin), answer * (1 + self.margin)
        return self.happens(above) and not self.happens(below)


@dataclasses.dataclass
class CannotShow:
    """Stands for an answer that the run gives no way to measure."""

    reason: str

    def __eq__(self, answer):
        return np.isfinite(answer)


class Trial:
    """A scene to measure, and the values `given` to it."""

    def __init__(self, scene, id=None, **given):
        self.scene, self.id, self.given = scene, id, SimpleNamespace(**given)

    @classmethod
    def of(cls, id, **values):
        (entry,) = (each for each in jaxsim.catalogue() if each["id"] == id)
        defaults = {parameter["name"]: parameter["default"] for parameter in entry["params"]}
        return cls(jaxsim.scenario(id, **values), id, **defaults | values)

    def but(self, **changes):
        return Trial.of(self.id, **vars(self.given) | changes)

    def second_order(self, rate):
        """The relative error allowed in a motion that turns at `rate` radians a second.

        A second-order step errs by (ω dt)²/24 in a period, and by (ω dt)²/8 in a speed.
        """
        return (rate * self.scene.dt) ** 2 / 4

    def run(self, until, record_every=1):
        run = self.scene.run(until, record_every=record_every)
        assert run.status == "ok"
        return run

    def watch(self, rate=0.0, until=None, record_every=1):
        """A run, to the end of the problem's time by default, in which energy is accounted for.

        Motion that turns at `rate` may misplace the share (ω dt)² of the energy. An impact or a
        stop within a step may misplace what a step of free fall is worth, m (g dt)²/2.
        """
        run, dt = self.run(until or self.time_allowed(), record_every), self.scene.dt
        energy = run.energy()
        scale = max(1, energy["kinetic"][0], *(np.ptp(energy[kind]) for kind in ACCOUNTS))
        weight = sum(size(run.force(id, "gravity")[0]) for id in run.labels)
        jolts = sum(event["kind"] in JOLTS for event in run.events)
        allowed = (ROUNDING + (rate * dt) ** 2) * scale + jolts * weight * G * dt**2 / 2
        assert np.ptp(energy["conserved"]) <= allowed
        return run

    def time_allowed(self):
        return self.scene.to_dict()["finish"][-1]["when"]["time"]

    def ends(self, reason, time, within=None):
        """Checks how the problem finishes. An impact is dated to second order in the step."""
        # Stillness takes half a second to be recognised.
        after = 5 * self.scene.dt + (0.5 if reason in (AT_REST, NEVER_MOVES) else 0)
        expected = pytest.approx(time, abs=within or self.scene.dt**2)
        assert self.run(time + after, 100).finished == {"time": expected, "reason": reason}

    def lasts(self, time, tolerance=ROUNDING):
        assert self.time_allowed() == close(time, tolerance)
        self.ends(TIME_IS_UP, self.time_allowed())


def spring_rate(trial, stiffness=None):
    """About how fast the trial's mass swings, in rad/s. It only ever sets a tolerance."""
    return np.sqrt((stiffness or trial.given.stiffness) / trial.given.mass)


def size(vectors):
    return np.linalg.norm(vectors, axis=-1)


def crossings(t, y):
    """The values of `t` at which `y` changes sign."""
    (i,) = np.nonzero(np.diff(y > 0))
    return t[i] - y[i] * (t[i + 1] - t[i]) / (y[i + 1] - y[i])


def period(t, y):
    times = crossings(t, y)[::2]
    return (times[-1] - times[0]) / (len(times) - 1)


def peak(t, y):
    """The place and height of the greatest value, between samples."""
    i = 1 + np.argmax(y[1:-1])
    parabola = Polynomial.fit(t[i - 1 : i + 2], y[i - 1 : i + 2], 2)
    (top,) = parabola.deriv().roots()
    return top, parabola(top)


def first_event(run, kind="contact_begin"):
    return next((event["time"] for event in run.events if event["kind"] == kind), np.inf)


def steady(run, values, until=np.inf, rounding=ROUNDING):
    """The value that a quantity keeps from the start, up to the first impact or `until`."""
    values = values[run.t < min(until, first_event(run)) - run.t[1]]
    # A small acceleration is what is left of g, and has its rounding.
    assert np.ptp(values) <= rounding * max(abs(values).max(), G)
    return values.mean()


def acceleration(run, id):
    """The size of a steady acceleration, on which the body's speed must agree."""
    body = run.body(id)
    reported = steady(run, size(body["acceleration"]))
    assert size(body["velocity"][100]) / run.t[100] == close(reported, scale=10)
    return reported


def pull(run, id, kind="tension"):
    return steady(run, size(run.force(id, kind)))


def moves(run, id):
    return np.ptp(run.body(id)["position"], axis=0).max() > 1e-9


class Flight:
    """The parabola that a ball's samples lie on, until it lands."""

    def __init__(self, run, slope=0.0):
        aloft = run.t < first_event(run) - run.t[1]
        cos, sin = np.cos(np.radians(slope)), np.sin(np.radians(slope))
        position = run.body("ball")["position"][aloft]
        path = (position - position[0]) @ [[cos, -sin], [sin, cos]]
        self.along, self.above = (Polynomial.fit(run.t[aloft], each, 2) for each in path.T)
        assert abs(self.above(run.t[aloft]) - path[:, Y]).max() < ROUNDING

    def time_down_to(self, height):
        return (self.above - height).roots().max()

    def speed(self, time):
        return np.hypot(self.along.deriv()(time), self.above.deriv()(time))

    def top(self):
        (time,) = self.above.deriv().roots()
        return time, self.above(time)


MEASUREMENTS = {}


def scenario(id, *settings):
    def register(measure):
        MEASUREMENTS[id] = measure, settings

    return register


@scenario("free-fall", {"height": 2}, {"height": 70})
def _(trial):
    flight = Flight(trial.watch())
    time = flight.time_down_to(-trial.given.height)
    trial.ends("ball touched ground", time)
    return {
        "Time to reach the ground (s)": close(time),
        "Speed on impact (m/s)": close(flight.speed(time)),
    }


@scenario("thrown-upward", {"speed": 6}, {"speed": 19})
def _(trial):
    flight = Flight(trial.watch())
    trial.ends("ball touched ground", flight.time_down_to(-CLEARANCE))
    return {
        "Maximum height (m)": close(flight.top()[1]),
        "Time to the top (s)": close(flight.top()[0]),
        "Time of flight (s)": close(flight.time_down_to(0)),
    }


@scenario("stopping-distance", {"speed": 25, "friction": 1.1}, {"speed": 2, "friction": 0})
def _(trial):
    run = trial.watch()
    block = run.body("block")
    speed = block["velocity"][:, X]
    deceleration = steady(
        run, -block["acceleration"][:, X], until=first_event(run, "friction_stick")
    )
    measured = {"Deceleration (m/s²)": close(deceleration, scale=10)}
    if speed[-1] > ROUNDING:
        trial.lasts(4)
        return measured
    sliding = run.t < first_event(run, "friction_stick") - run.t[1]
    (time,) = Polynomial.fit(run.t[sliding], speed[sliding], 1).roots()
    trial.ends(AT_REST, time, within=2 * trial.scene.dt)
    return measured | {
        # The step in which it stops is off by a dt²/8 at most, and the distance is a t²/2.
        "Stopping distance (m)": close(block["position"][-1, X], trial.second_order(1 / time)),
        "Time to stop (s)": close(time),
    }


@scenario("projectile", {"speed": 28, "angle": 30}, {"speed": 9, "angle": 80})
def _(trial):
    flight = Flight(trial.watch())
    time = flight.time_down_to(0)
    trial.ends("ball touched ground", flight.time_down_to(-CLEARANCE))
    return {
        "Range (m)": close(flight.along(time)),
        "Maximum height (m)": close(flight.top()[1]),
        "Time of flight (s)": close(time),
    }


@scenario("projectile-from-height", {"angle": 0, "height": 80}, {"speed": 4, "angle": 80})
def _(trial):
    flight = Flight(trial.watch())
    time = flight.time_down_to(-trial.given.height)
    trial.ends("ball touched ground", flight.time_down_to(-trial.given.height - CLEARANCE))
    return {
        "Horizontal range (m)": close(flight.along(time)),
        "Time of flight (s)": close(time),
        "Speed on landing (m/s)": close(flight.speed(time)),
    }


@scenario("projectile-on-incline", {"speed": 30, "slope": 5}, {"elevation": 70, "slope": 50})
def _(trial):
    slope = trial.given.slope

    def reach(elevation):
        other = trial.but(elevation=elevation)
        flight = Flight(other.run(other.time_allowed(), 10), slope)
        return flight.along(flight.time_down_to(0))

    lower, best, higher = (reach((90 - slope) / 2 + change) for change in (-1, 0, 1))
    assert lower == close(higher) and higher < best

    flight = Flight(trial.watch(), slope)
    time = flight.time_down_to(0)
    trial.ends("ball touched slope", flight.time_down_to(-CLEARANCE))
    assert trial.time_allowed() == close(1.5 * time + 1)
    return {
        "Range along the slope (m)": close(flight.along(time)),
        "Time of flight (s)": close(time),
        "Greatest range at this speed (m)": close(best),
    }


@scenario("circular-motion", {"radius": 0.3, "mass": 4}, {"radius": 6, "speed": 15})
def _(trial):
    rate = trial.given.speed / trial.given.radius
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    stone = run.body("stone")
    time = period(run.t, stone["position"][:, X])
    trial.lasts(2.05 * time, tolerance)
    return {
        "Centripetal acceleration (m/s²)": close(size(stone["acceleration"]).mean(), tolerance),
        "Tension (N)": close(size(run.force("stone", "tension")).mean(), tolerance),
        "Period (s)": close(time, tolerance),
    }


@scenario("incline-friction", {"angle": 25, "mass": 30}, {"angle": 60, "static_friction": 0.2})
def _(trial):
    run = trial.watch(TUMBLING)
    normal = run.force("block", "normal")
    if slides := moves(run, "block"):
        # Its front corner starts 1.3 m down the slope.
        distance, rate = 6 / np.cos(np.radians(trial.given.angle)) - 1.3, acceleration(run, "block")
        if (time := np.sqrt(2 * distance / rate)) < 3:
            trial.ends("block touched ground", time)
        else:
            trial.lasts(3)
    else:
        trial.ends(NEVER_MOVES, 0)
    return {
        "tan θ": close(normal[0, X] / normal[0, Y]),
        "Slides? (1 = yes)": slides,
        "Acceleration (m/s²)": close(acceleration(run, "block"), scale=10),
        "Normal force (N)": close(pull(run, "block", "normal")),
        "Friction (N)": close(pull(run, "block", "friction")),
    }


@scenario("pushed-block", {"push": 12}, {"push": 300, "mass": 40, "static_friction": 0.1})
def _(trial):
    run = trial.watch()
    trial.lasts(3) if moves(run, "block") else trial.ends(NEVER_MOVES, 0)
    return {
        "Push needed to move it (N)": Threshold(
            lambda push: moves(trial.but(push=push).run(1, 100), "block"), 1e-5
        ),
        "Moves? (1 = yes)": moves(run, "block"),
        "Acceleration (m/s²)": close(acceleration(run, "block"), scale=10),
        "Friction (N)": close(pull(run, "block", "friction")),
    }


@scenario("connected-blocks", {"m1": 7, "force": 60, "friction": 0.3}, {"friction": 0.25})
def _(trial):
    run = trial.watch()
    measured = {
        "Moves? (1 = yes)": moves(run, "block behind"),
        "Acceleration (m/s²)": close(acceleration(run, "block behind"), scale=10),
    }
    if moves(run, "block in front"):
        trial.lasts(3)
        return measured | {"Tension (N)": close(pull(run, "block behind"))}
    trial.ends(NEVER_MOVES, 0)
    needed = Threshold(
        lambda force: moves(trial.but(force=force).run(1, 100), "block behind"), 1e-5
    )
    return measured | {"Pull needed to move them (N)": needed}


@scenario("lift", {"mass": 85, "acceleration": -3}, {"acceleration": -9.8})
def _(trial):
    run = trial.watch()
    trial.lasts(3)
    weight, support = pull(run, "person", "gravity"), pull(run, "person", "normal")
    return {
        "True weight (N)": close(weight),
        "Apparent weight (N)": close(support, scale=weight),
        "Scale reading (kg)": close(trial.given.mass * support / weight, scale=trial.given.mass),
    }


@scenario("recoil", {"gun": 100, "shell": 0.02, "speed": 400}, {"gun": 2, "shell": 6})
def _(trial):
    run = trial.watch()
    trial.lasts(2)
    gun, shell = (run.body(id)["velocity"][-1, X] for id in ("gun", "shell"))
    momentum = trial.given.shell * shell
    share = momentum * shell / 2 / run.energy()["kinetic"][-1]
    return {
        "Recoil speed of the gun (m/s)": close(-gun),
        "Momentum of the shell (kg·m/s)": close(momentum),
        "Total momentum (kg·m/s)": close(momentum + trial.given.gun * gun, scale=momentum),
        "Share of the energy the shell carries (%)": close(100 * share),
    }


def ends_after_falling(trial, run, id, drop, allowed=2):
    """Checks that the problem ends when `id` has fallen `drop` metres to the floor, if it does."""
    if not moves(run, id):
        trial.ends(NEVER_MOVES, 0)
    elif (time := np.sqrt(2 * drop / acceleration(run, id))) < allowed:
        trial.ends(f"{id} touched floor", time)
    else:
        trial.lasts(allowed)


@scenario("atwood", {"m1": 9, "m2": 4, "height": 8}, {"m1": 3})
def _(trial):
    run = trial.watch()
    ends_after_falling(trial, run, "m1" if trial.given.m1 > trial.given.m2 else "m2", 2.3)
    assert pull(run, "m1") == close(pull(run, "m2"))
    return {
        "Acceleration (m/s²)": close(acceleration(run, "m1"), scale=10),
        "Tension (N)": close(pull(run, "m1")),
    }


@scenario("table-and-hanging-mass", {"m1": 2, "friction": 0.15}, {"friction": 0.3})
def _(trial):
    run = trial.watch()
    ends_after_falling(trial, run, "hanging mass", 1.3)
    return {
        "Moves? (1 = yes)": moves(run, "block"),
        "Acceleration (m/s²)": close(acceleration(run, "block"), scale=10),
        "Tension (N)": close(pull(run, "block")),
        "Normal force on block (N)": close(pull(run, "block", "normal")),
    }


@scenario("collision-1d", {"m1": 5, "u2": -4, "restitution": 0.6}, {"u2": 1, "restitution": 0})
def _(trial):
    run = trial.watch()
    trial.ends("mass 1 touched mass 2", 2.4 / (trial.given.u1 - trial.given.u2) + 1)
    kinetic = run.energy()["kinetic"]
    return {
        "Final speed 1 (m/s)": close(run.body("mass 1")["velocity"][-1, X]),
        "Final speed 2 (m/s)": close(run.body("mass 2")["velocity"][-1, X]),
        "Kinetic energy lost (J)": close(kinetic[0] - kinetic[-1], scale=kinetic[0]),
    }


@scenario("vertical-circle", {"length": 0.5, "speed": 8, "mass": 2}, {"speed": 6})
def _(trial):
    def loops(speed):
        return first_event(trial.but(speed=speed).run(1, 100), "rope_slack") == np.inf

    rate = trial.given.speed / trial.given.length
    tolerance = trial.second_order(rate)
    run = trial.watch(rate, record_every=10)
    trial.lasts(4)
    swing = trial.run(1)
    tension = size(swing.force("bob", "tension"))
    top, _ = peak(swing.t, swing.body("bob")["position"][:, Y])
    assert size(run.body("bob")["position"]).max() == close(trial.given.length, tolerance)
    return {
        "Speed needed to complete the circle (m/s)": Threshold(loops, 1e-5),
        "Tension at the bottom (N)": close(tension[0], tolerance),
        # This follows the kinetic energy, so it may be off by as much as `watch` allows that.
        "Tension at the top if it gets there (N)": close(
            np.interp(top, swing.t, tension), 4 * tolerance, scale=tension[0]
        ),
    }


@scenario("spring-compression", {"mass": 8, "speed": 5}, {"speed": 1.3, "stiffness": 900})
def _(trial):
    rate = spring_rate(trial)
    # Meeting or leaving the spring within a step changes the energy by up to (ω dt)²/4 each.
    tolerance = 2 * trial.second_order(rate)
    run = trial.watch(rate)
    block = run.body("block")
    compression = 2.3 - block["position"][:, X]
    trial.lasts(crossings(run.t, compression)[1] + 0.6, tolerance)
    force = run.force("block", "spring")[:, X]
    return {
        "Greatest compression (m)": close(peak(run.t, compression)[1], tolerance),
        "Greatest force of the spring (N)": close(peak(run.t, force)[1], tolerance),
        "Speed it comes back with (m/s)": close(block["velocity"][-1, X], tolerance),
    }


@scenario("ball-on-spring", {"mass": 5, "height": 3, "stiffness": 800}, {"height": 0.1})
def _(trial):
    rate = spring_rate(trial)
    tolerance = 2 * trial.second_order(rate)  # As above.
    run = trial.watch(rate)
    ball = run.body("ball")
    compression = 1.35 - ball["position"][:, Y]
    arrives, leaves = crossings(run.t, compression)
    falling = run.t < arrives
    speed = -Polynomial.fit(run.t[falling], ball["velocity"][falling, Y], 1)(arrives)
    trial.lasts(leaves + min(0.3, 0.6 * speed / G), tolerance)
    return {
        "Speed on reaching the spring (m/s)": close(speed, tolerance),
        "Greatest compression (m)": close(peak(run.t, compression)[1], tolerance),
        "Compression it would rest at (m)": close(
            crossings(compression, ball["acceleration"][:, Y])[0], tolerance
        ),
    }


@scenario("oblique-collision", {"speed": 11, "offset": 0.9}, {"speed": 1, "offset": 0})
def _(trial):
    run, given = trial.watch(), trial.given
    touch = (3 - 0.6 * np.sqrt(1 - given.offset**2)) / given.speed
    trial.ends("incoming disc touched struck disc", touch + 1.2)
    incoming, struck = (
        complex(*run.body(id)["velocity"][-1]) for id in ("incoming disc", "struck disc")
    )
    # The line of centres turns at up to this rate as the discs meet.
    tolerance = trial.second_order(given.speed / 0.6)
    return {
        "Speed of the struck disc (m/s)": close(abs(struck), tolerance, scale=given.speed),
        "Speed of the incoming disc (m/s)": close(abs(incoming), tolerance, scale=given.speed),
        "Angle of the struck disc from the incoming path (°)": close(
            -np.angle(struck, deg=True), tolerance, scale=np.degrees(1)
        ),
        "Angle between the two afterwards (°)": close(np.angle(incoming / struck, deg=True))
        if abs(incoming) > ROUNDING
        else CannotShow("head on, the incoming disc stops, and has no direction"),
    }


@scenario("rolling", {"angle": 40, "inertia_ratio": 1}, {"angle": 30, "inertia_ratio": 0.4})
def _(trial):
    def rolls(run):
        disc = run.body("disc")
        return abs(size(disc["velocity"][100]) + 0.4 * disc["angular_velocity"][100]) < 1e-9

    run, slope = trial.watch(), np.radians(trial.given.angle)
    distance = 8 / np.cos(slope) - 1 - 0.4 * np.tan(slope / 2)
    trial.ends("disc touched ground", np.sqrt(2 * distance / acceleration(run, "disc")))
    return {
        "Friction needed to roll without slipping": Threshold(
            lambda friction: rolls(trial.but(static_friction=friction).run(0.1)), 1e-5
        ),
        "Rolls without slipping? (1 = yes)": rolls(run),
        "Acceleration (m/s²)": close(acceleration(run, "disc")),
    }


@scenario("atwood-massive", {"m1": 8, "pulley_mass": 20}, {"pulley_mass": 0})
def _(trial):
    run = trial.watch()
    ends_after_falling(trial, run, "m1" if trial.given.m1 > trial.given.m2 else "m2", 2.3)
    # The difference of two tensions turns the pulley, so the lighter it is, the more they round.
    lightness = pull(run, "m1") / pull(run, "pulley", "gravity")
    rounding = ROUNDING + 20 * np.finfo(float).eps * lightness
    turning = steady(run, run.body("pulley")["angular_acceleration"], rounding=rounding)
    return {
        "Acceleration (m/s²)": close(acceleration(run, "m1")),
        "Tension on the left (N)": close(pull(run, "m1")),
        "Tension on the right (N)": close(pull(run, "m2")),
        "Angular acceleration of the pulley (rad/s²)": close(abs(turning)),
    }


@scenario("flywheel", {"wheel_mass": 60, "radius": 1.5}, {"radius": 0.1, "mass": 15})
def _(trial):
    run = trial.watch()
    ends_after_falling(trial, run, "mass", 6.35, allowed=3)
    turning = steady(run, run.body("wheel")["angular_acceleration"])
    return {
        "Acceleration of the mass (m/s²)": close(acceleration(run, "mass")),
        "Tension (N)": close(pull(run, "mass")),
        "Angular acceleration of the wheel (rad/s²)": close(-turning),
    }


@scenario("seesaw", {"m1": 10, "d1": 2}, {"d1": 0.5, "m2": 6})
def _(trial):
    def moment(id):
        arm = run.body(id)["position"][0, X] - run.body("plank")["position"][0, X]
        return arm * run.force(id, "gravity")[0, Y]

    run = trial.watch(TUMBLING)
    trial.lasts(3) if moves(run, "m1") else trial.ends(NEVER_MOVES, 0)
    turning = run.body("plank")["angular_acceleration"][0]
    return {
        "Left torque m1 d1 g (N·m)": close(moment("m1")),
        "Right torque m2 d2 g (N·m)": close(-moment("m2")),
        "Initial angular acceleration (rad/s²)": close(turning, scale=10),
    }


@scenario("torque-on-rod", {"torque": 20, "length": 0.5}, {"torque": 1, "mass": 6, "length": 0.8})
def _(trial):
    rod = trial.run(2).body("rod")
    rate = rod["angular_velocity"][-1]
    tolerance = trial.second_order(rate)
    trial.watch(rate)
    trial.lasts(2)
    turning = rod["angular_acceleration"][0]
    return {
        "Moment of inertia about the pivot (kg·m²)": close(trial.given.torque / turning),
        # The speed's error grows as t³, so the slope of the speed has thrice the share of it.
        "Angular acceleration (rad/s²)": close(rod["angular_acceleration"][-1], 3 * tolerance),
        "Angular speed after 2 s (rad/s)": close(rod["angular_velocity"][-1], tolerance),
        "Turns made in 2 s": close(rod["angle"][-1] / (2 * np.pi), tolerance),
    }


def orbit(trial):
    """A satellite's run, its distances and speeds, and the error that the step may cause."""
    start = trial.run(0).body("satellite")
    rate = size(start["velocity"][0]) / size(start["position"][0])
    # The step's error in the pull is an error in the size of the orbit, and so in its period.
    tolerance = 4 * trial.second_order(rate)
    run = trial.watch(rate)
    satellite = run.body("satellite")
    time = period(run.t, satellite["position"][:, X])
    trial.lasts(2.05 * time, tolerance)
    return run, size(satellite["position"]), size(satellite["velocity"]), time, tolerance


@scenario("circular-orbit", {"altitude": 150}, {"altitude": 35786})
def _(trial):
    run, _, speed, time, tolerance = orbit(trial)
    inward = size(run.body("satellite")["acceleration"])
    assert np.ptp(speed) < tolerance * speed[0]
    return {
        "Orbital speed (km/s)": close(speed.mean() / 1000, tolerance),
        "Period (min)": close(time / 60, tolerance),
        "Acceleration (m/s²)": close(inward.mean(), tolerance),
    }


@scenario("elliptical-orbit", {"perigee": 3000, "boost": 1.05}, {"boost": 1.3})
def _(trial):
    run, distance, speed, time, tolerance = orbit(trial)
    farthest, nearest = peak(run.t, distance)[1], -peak(run.t, -distance)[1]
    eccentricity = (farthest - nearest) / (farthest + nearest)
    return {
        "Farthest altitude (km)": close(farthest / 1000 - 6371, tolerance, scale=farthest / 1000),
        "Period (min)": close(time / 60, tolerance),
        "Speed at the nearest point (km/s)": close(peak(run.t, speed)[1] / 1000, tolerance),
        "Speed at the farthest point (km/s)": close(-peak(run.t, -speed)[1] / 1000, tolerance),
        "Eccentricity": close(eccentricity, tolerance, scale=1),
    }


@scenario("escape-velocity", {"speed": 3}, {"speed": 13})
def _(trial):
    rate = max(trial.given.speed, 11.2) / 6371  # Earth radii a second.
    tolerance = 4 * trial.second_order(rate)  # As for an orbit.
    run = trial.watch(rate)
    rocket, landing = run.body("rocket"), first_event(run)
    distance, speed = (
        rocket[field][run.t < landing, Y] / 1000 for field in ("position", "velocity")
    )
    # The speed squared falls in line with 1 / distance. The line leads on to infinity.
    left, spent = Polynomial.fit(distance[0] / distance, speed**2, 1).convert().coef
    measured = {
        "Escape speed (km/s)": close(np.sqrt(spent), tolerance),
        "Escapes? (1 = yes)": left > 0,
    }
    if landing == np.inf:
        trial.lasts(3 * 3600)
        return measured | {"Speed left when far away (km/s)": close(np.sqrt(left), tolerance)}
    rise_time, top = peak(run.t, distance)
    assert trial.time_allowed() == close(2.2 * rise_time, tolerance)
    assert landing == close(2 * rise_time + 0.01 / trial.given.speed, tolerance)  # From 10 m up.
    # One of these long steps on the ground is enough for rest to replace the landing.
    trial.ends(AT_REST, landing, within=2 * trial.scene.dt)
    return measured | {"Maximum height (km)": close(top - distance[0], tolerance)}


@scenario("spring-mass", {"mass": 5, "amplitude": 1.4}, {"mass": 0.3, "stiffness": 400})
def _(trial):
    rate = spring_rate(trial)
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    trial.lasts(6)
    block = run.body("block")
    return {
        "Period (s)": close(period(run.t, block["position"][:, X] - 2), tolerance),
        "Maximum speed (m/s)": close(peak(run.t, block["velocity"][:, X])[1], tolerance),
        "Maximum force (N)": close(peak(run.t, run.force("block", "spring")[:, X])[1], tolerance),
    }


@scenario("vertical-spring", {"mass": 6, "stiffness": 25}, {"mass": 0.5, "stiffness": 300})
def _(trial):
    rate = spring_rate(trial)
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    mass = run.body("mass")
    stretch, net = -1 - mass["position"][:, Y], mass["acceleration"][:, Y]
    trial.lasts(2.05 * period(run.t, net), tolerance)
    return {
        "Stretch it would hang at (m)": close(crossings(stretch, net)[0]),
        "Lowest point below the release (m)": close(peak(run.t, stretch)[1], tolerance),
        "Period (s)": close(period(run.t, net), tolerance),
        "Greatest speed (m/s)": close(peak(run.t, mass["velocity"][:, Y])[1], tolerance),
    }


@scenario("springs-in-series", {"k1": 200, "k2": 15, "mass": 3}, {"k2": 900, "amplitude": 1.2})
def _(trial):
    given = trial.given
    run = trial.watch(spring_rate(trial, given.k1))
    block, join = (run.body(id)["position"][:, X] for id in ("block", "join"))
    force = -run.force("block", "spring")[0, X]
    assert run.force("join", "spring")[0, X] == close(0, scale=force)
    # The textbook's join weighs nothing. This one adds at most its own mass to the block's.
    tolerance = size(run.force("join", "gravity")[0]) / size(run.force("block", "gravity")[0]) / 2
    trial.lasts(2.05 * period(run.t, block - 3.3), tolerance)
    return {
        "Effective spring constant (N/m)": close(force / (block[0] - 3.3)),
        "Period (s)": close(period(run.t, block - 3.3), tolerance),
        "Stretch of the first spring at the start (m)": close(join[0] - 1.5),
        "Stretch of the second spring at the start (m)": close(block[0] - 0.3 - join[0] - 1.5),
    }


@scenario("springs-in-parallel", {"k1": 200, "k2": 15, "mass": 3}, {"k2": 900, "amplitude": 1.2})
def _(trial):
    def force(**changes):
        return -trial.but(**changes).run(0).force("block", "spring")[0, X]

    given = trial.given
    rate = spring_rate(trial, given.k1 + given.k2)
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    stretch = run.body("block")["position"][:, X] - 2.3
    trial.lasts(2.05 * period(run.t, stretch), tolerance)
    # A run reports only the sum, to which a spring that is doubled adds its own pull again.
    return {
        "Effective spring constant (N/m)": close(force() / stretch[0]),
        "Period (s)": close(period(run.t, stretch), tolerance),
        "Pull of the first spring at the start (N)": close(force(k1=2 * given.k1) - force()),
        "Pull of the second spring at the start (N)": close(force(k2=2 * given.k2) - force()),
    }


@scenario("simple-pendulum", {"length": 0.3, "amplitude": 60}, {"length": 1, "amplitude": 160})
def _(trial):
    def swing(run):
        return period(run.t, run.body("bob")["position"][:, X])

    # The rod turns at up to twice the rate of small swings.
    rate = 2 * np.sqrt(G / trial.given.length)
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    trial.lasts(8)
    # A swing of 0.01° is slower than the limit by two parts in a billion.
    small = trial.but(amplitude=0.01).run(8)
    fastest = peak(run.t, size(run.body("bob")["velocity"]))[1]
    return {
        "Period, small-angle formula (s)": close(swing(small), tolerance),
        "Period, exact (s)": close(swing(run), tolerance),
        "Speed at the bottom (m/s)": close(fastest, tolerance),
    }


@scenario("damped-oscillator", {"mass": 2, "stiffness": 90, "damping": 0}, {"damping": 12})
def _(trial):
    rate = spring_rate(trial)
    tolerance = trial.second_order(rate)
    run, undamped = trial.watch(rate), trial.but(damping=0).run(10)
    trial.lasts(10)
    stretch, free = (each.body("block")["position"][:, X] - 2 for each in (run, undamped))
    measured = {
        "Oscillates? (1 = yes)": stretch.min() < -ROUNDING,
        "Period without damping (s)": close(period(run.t, free), tolerance),
    }
    if stretch.min() >= -ROUNDING:
        return measured | {"Time for the swing to halve (s)": CannotShow("it never swings")}
    measured["Period (s)"] = close(period(run.t, stretch), tolerance)
    late = run.t > crossings(run.t, stretch)[3]
    time, swing = peak(run.t[late], stretch[late])
    if (halvings := np.log2(stretch[0] / swing)) > ROUNDING:
        measured["Time for the swing to halve (s)"] = close(time / halvings, tolerance)
    return measured


@scenario("driven-oscillator", {"damping": 2, "frequency": 7}, {"damping": 8, "force": 15})
def _(trial):
    given = trial.given
    decay_time = 2 * given.mass / given.damping

    def response(frequency):
        """The steady swing, as a complex number whose argument is its lag."""
        run = trial.but(frequency=frequency).run(20 * decay_time + 4, 20)
        late = run.t > 20 * decay_time
        waves = np.stack([np.cos(frequency * run.t[late]), np.sin(frequency * run.t[late])], 1)
        return complex(*np.linalg.lstsq(waves, run.body("block")["position"][late, X] - 2)[0])

    rate = max(np.sqrt(given.stiffness / given.mass), given.frequency)
    # Resonance multiplies an error in frequency by the radians that pass in a decay time.
    tolerance = trial.second_order(rate) * max(rate * decay_time, 1)
    trial.watch(rate, record_every=10)
    trial.lasts(np.clip(6 * decay_time + 10 * np.pi / given.frequency, 10, 60))
    # A constant force sets an undamped block swinging at its own frequency.
    free = trial.but(damping=0, frequency=0).run(5)
    frequency = 2 * np.pi / period(free.t, free.body("block")["acceleration"][:, X])
    swing = response(given.frequency)
    measured = {
        "Natural frequency ω₀ (rad/s)": close(frequency, trial.second_order(spring_rate(trial))),
        "Steady amplitude (m)": close(abs(swing), tolerance),
        "Lag behind the force (°)": close(
            np.angle(swing, deg=True), tolerance, scale=np.degrees(1)
        ),
    }
    if abs(response(0.2)) < abs(response(0.1)):
        return measured
    # The answer only says where to look: the peak is found from three runs.
    near = trial.scene.answers()["Frequency of the largest swing (rad/s)"] * np.linspace(
        0.999, 1.001, 3
    )
    best, largest = peak(near, np.abs([response(each) for each in near]))
    return measured | {
        "Frequency of the largest swing (rad/s)": close(best, tolerance),
        "Largest steady amplitude (m)": close(largest, tolerance),
    }


@scenario(
    "coupled-oscillators", {"mass": 2, "coupling": 9, "first": -0.6}, {"coupling": 0, "second": 0.1}
)
def _(trial):
    given = trial.given
    rate = spring_rate(trial, given.stiffness + 2 * given.coupling)
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    blocks = run.body("left block"), run.body("right block")
    left, right = blocks[0]["position"][:, X] - 2, blocks[1]["position"][:, X] - 4
    together, against = period(run.t, left + right), period(run.t, left - right)
    measured = {
        "Period moving together (s)": close(together, tolerance),
        "Period moving against each other (s)": close(against, tolerance),
    }
    if together == close(against, tolerance):
        trial.lasts(10)
        return measured
    # The left block's envelope: its two modes add, each as a turning arrow.
    speeds = [block["velocity"][:, X] for block in blocks]
    quadrature = together * (speeds[0] + speeds[1]) + against * (speeds[0] - speeds[1])
    envelope = left**2 + (quadrature / (4 * np.pi)) ** 2
    early = run.t < run.t[np.argmax(envelope < envelope[0] / 2)] * 3
    stillest, _ = peak(run.t[early], -envelope[early])
    trial.lasts(np.clip(2.2 * stillest, 10, 40), tolerance)
    return measured | {"Time for the motion to cross over (s)": close(stillest, tolerance)}


# Some measurements take a parameter to a limit, such as a force that never alternates.
@pytest.mark.filterwarnings("ignore:.*(outside its usual range|exceeds `static_friction`)")
@pytest.mark.parametrize("id", [entry["id"] for entry in jaxsim.catalogue()])
def test_a_scenario_shows_its_answers(id):
    measure, (first, second) = MEASUREMENTS[id]
    assert not jaxsim.scenario(id).warnings
    for values in {}, first, second:  # In one test, so that they share a kernel.
        trial = Trial.of(id, **values)
        assert trial.scene.answers() == measure(trial), values


EXAMPLES = Path(__file__).parents[2] / "scenes" / "planar"
EXAMPLE_MEASUREMENTS = {}


def example(name):
    def register(measure):
        EXAMPLE_MEASUREMENTS[name] = measure

    return register


@example("block-and-hanging-mass")
def _(trial):
    run = trial.watch(until=2.5)
    trial.ends("weight touched floor", first_event(run))
    x = run.body("block")["position"][:, X]
    return {
        "Acceleration (m/s²)": close(acceleration(run, "block")),
        "Tension (N)": close(pull(run, "block")),
        "Time until the weight lands (s)": close(first_event(run), trial.second_order(2)),
        "Distance the block slides in all (m)": close(x[-1] - x[0], trial.second_order(2)),
    }


@example("block-and-tackle")
def _(trial):
    run = trial.watch(until=1.5)
    trial.ends("weight touched floor", first_event(run))
    load, weight = (steady(run, run.body(id)["acceleration"][:, Y]) for id in ("load", "weight"))
    return {
        "Upward acceleration of the load (m/s²)": close(load),
        "Downward acceleration of the weight (m/s²)": close(-weight),
        "Tension (N)": close(pull(run, "weight")),
        "Lift on the load (N)": close(pull(run, "load")),
    }


@example("yo-yo")
def _(trial):
    run = trial.watch()
    return {
        "Acceleration (m/s²)": close(acceleration(run, "yo-yo")),
        "Tension (N)": close(pull(run, "yo-yo")),
        "Angular speed after 1 s (rad/s)": close(-run.body("yo-yo")["angular_velocity"][-1]),
    }


@example("sliding-ladder")
def _(trial):
    rate = 2.5  # The ladder turns at up to 2.5 rad/s.
    tolerance = trial.second_order(rate)
    run = trial.watch(rate)
    ladder = run.body("ladder")
    top, push = 2 * ladder["position"][:, Y], run.force("ladder", "normal")[:, X]
    return {
        "Angular acceleration at the start (rad/s²)": close(
            # The slot that closes the loop is met at the step's end, after a turn of α dt²/2.
            ladder["angular_acceleration"][0],
            1.764 * trial.scene.dt**2 / 2,
        ),
        "Height of the top when the wall stops pushing (m)": close(
            crossings(top, push)[0], tolerance
        ),
        "Angular speed when level (rad/s)": close(
            crossings(ladder["angular_velocity"], top)[0], tolerance
        ),
    }


@example("ball-on-stairs")
def _(trial):
    run = trial.watch()
    bounces = [event["time"] for event in run.events if event["kind"] == "contact_begin"]
    assert len(bounces) == 4
    third = (run.t > bounces[2]) & (run.t < bounces[3])
    top = peak(run.t[third], run.body("ball")["position"][third, Y])[1]
    tolerance = trial.second_order(2 / 0.15)  # A bounce rises for 0.15 s.
    return {
        "Time between bounces (s)": close(bounces[3] - bounces[2], tolerance),
        "Height of each bounce (m)": close(top - 0.03 + 2 * 0.196, tolerance),
        "Energy lost in each bounce (J)": close(run.energy()["dissipated"][-1] / 4, tolerance),
    }


@pytest.mark.parametrize("path", sorted(EXAMPLES.glob("*.json")), ids=lambda path: path.stem)
def test_an_example_shows_its_answers(path):
    scene = jaxsim.load(path)
    assert not scene.warnings
    assert scene.answers() == EXAMPLE_MEASUREMENTS[path.stem](Trial(scene))
