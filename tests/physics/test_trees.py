"""Trees of joints whose links are very fast, very light, very stiffly driven or welded."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from rigs import DT, G, body, close, drive, hinge, joint, rotate, scene, total_energy, weightless
from robots import collision, inertial, link, load_text, robot
from robots import joint as urdf_joint
from scipy.integrate import solve_ivp

import jaxsim

pytestmark = [
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]

X, Y, Z = np.eye(3)
BACK = np.array([-1, -1, -1, 1])  # Times a quaternion, its inverse.


def moments(xx, yy=None, zz=None):
    return [xx, yy or xx, zz or xx, 0, 0, 0]


def weld(id, a, b):
    return joint(id, "fixed", a, b)


def angular_momentum(run, parts):
    """About the origin, of bodies given as `{name: (mass, moments)}`."""
    angular = 0
    for name, (mass, inertia) in parts.items():
        own = run.body(name)
        spin = rotate(own["rotation"] * BACK, own["angular_velocity"])
        angular += mass * np.cross(own["position"], own["velocity"])
        angular += rotate(own["rotation"], np.array(inertia[:3]) * spin)
    return angular


def rotors(speed):
    """A hub with two blades, and a bare one."""
    return weightless(
        body("hub", mass=0.01, inertia=moments(1e-6)),
        body("left", -0.05 * X, mass=0.004, inertia=moments(1e-7)),
        body("right", 0.05 * X, mass=0.004, inertia=moments(1e-7)),
        body("bare", Y, mass=0.01, inertia=moments(1e-6)),
        hinge("shaft", "hub", velocity=np.degrees(speed)),
        weld("left-root", "left", "hub"),
        weld("right-root", "right", "hub"),
        hinge("spindle", "bare", velocity=np.degrees(speed)),
    )


# From 6,000 rpm to more than a turn in each step.
@pytest.mark.parametrize("speed", [200 * np.pi, 3000, -3000, 10_000])
def test_a_free_rotor_keeps_its_speed_and_counts_its_turns(speed):
    run = rotors(speed).run(1)
    # No torque acts about the axis, so only the rounding of 1,000 steps is left.
    for name in ("shaft", "spindle"):
        close(run.joint(name)["velocity"], speed, rtol=1e-11)
        close(run.joint(name)["position"], speed * run.t, rtol=1e-11)
    circle = np.stack([np.cos(speed * run.t), np.sin(speed * run.t), 0 * run.t], axis=1)
    close(run.body("right")["position"], 0.05 * circle, 0.05 * 1e-11 * abs(speed))
    close(total_energy(run), (2.2e-6 + 0.008 * 0.05**2) * speed**2 / 2, rtol=1e-11)


@pytest.mark.parametrize("speed", [200 * np.pi, 3000])
def test_an_unbalanced_rotor_keeps_its_speed_and_loads_its_bearing(speed):
    run = rotors(speed).replace({"right.mass": 0.005}).run(1)
    close(run.joint("shaft")["velocity"], speed, rtol=1e-11)
    pull = -(speed**2) * run.body("right")["position"]  # For each kg of the blade.
    # Forces are impulses over a step, which magnifies their rounding by 1 / dt.
    close(run.joint("right-root")["force"], 0.005 * pull, 1e-9 * speed**2)
    close(run.joint("shaft")["force"], 0.001 * pull, 1e-9 * speed**2)


HULL, ALONG, ACROSS = np.array([0.02, 0.03, 0.04]), 2e-4, 1.2e-4  # kg m²
WHEELS = {f"wheel{i}": (0.1, ACROSS + (ALONG - ACROSS) * axis) for i, axis in enumerate((X, Y, Z))}
TUMBLE = np.array([1.0, -2.0, 1.5])


def satellite(speeds):
    """Each wheel is at the hull's centre, on one of its axes."""
    parts = [body("hull", mass=3, inertia=moments(*HULL), spin=TUMBLE)]
    for i, (name, (mass, inertia)) in enumerate(WHEELS.items()):
        parts += [
            body(name, mass=mass, inertia=moments(*inertia)),
            hinge(f"axle{i}", name, "hull", axis=np.eye(3)[i], velocity=np.degrees(speeds[i])),
        ]
    return weightless(*parts)


FAST_WHEELS = [(300, -200, 500), (0, 0, 3000), (3000, -2000, 1000)]


@pytest.mark.parametrize("speeds", FAST_WHEELS, ids=str)
def test_fast_wheels_on_a_tumbling_body_keep_the_total_angular_momentum(speeds):
    run = satellite(speeds).run(2)
    exact = (HULL + ALONG + 2 * ACROSS) * TUMBLE + ALONG * np.array(speeds)
    close(angular_momentum(run, {"hull": (3, HULL), **WHEELS}), exact, 1e-12)  # Rounding alone.
    # Only the hull's turning trades energy between the parts, and that is second order.
    close(total_energy(run), total_energy(run)[0], rtol=(np.linalg.norm(TUMBLE) * DT) ** 2)


@pytest.mark.parametrize("speeds", FAST_WHEELS, ids=str)
def test_fast_wheels_make_a_tumbling_body_nutate_as_a_gyrostat_does(speeds):
    # A free wheel keeps its momentum along its axle, and the rest of it turns with the hull.
    stored, inertia = ALONG * (TUMBLE + speeds), HULL + 2 * ACROSS

    def euler(_, spin):
        return np.cross(inertia * spin + stored, spin) / inertia

    errors = []
    for dt in (DT, DT / 2):
        run = satellite(speeds).run(1, dt=dt)
        exact = solve_ivp(euler, (0, 1), TUMBLE, "DOP853", run.t, rtol=1e-12, atol=1e-12).y.T
        errors.append(np.abs(run.qvel[:, 3:6] - exact).max())
    nutation = np.linalg.norm(stored) / inertia.min() + np.linalg.norm(TUMBLE)  # rad/s, at most.
    # A second-order step is out of phase by (rate · dt)² / 12 for each radian.
    assert errors[0] < np.linalg.norm(TUMBLE) * nutation * (nutation * DT) ** 2 / 12
    close(errors[0] / errors[1], 4, 0.1)


def hand(torque=0, force=0):
    """A finger of 6.5e-6 kg m² and a pin of 2 g, and the same finger on a heavy, free wrist."""
    finger = {"mass": 0.01, "inertia": moments(2.5e-6)}
    knuckle = {"anchorA": -0.02 * X, "min": np.degrees(-0.4), "max": np.degrees(1.2)}
    return weightless(
        body("finger", 0.02 * X, **finger),
        hinge("knuckle", "finger", **knuckle),
        drive("curl", "knuckle", mode="effort", target=torque),
        body("pin", Y, mass=0.002, inertia=moments(1e-8)),
        joint("bore", "slider", "pin", axis=X, min=-0.01, max=0.04),
        drive("thrust", "bore", mode="effort", target=force),
        body("palm", Z, mass=5, inertia=moments(0.05)),
        hinge("wrist", "palm"),
        body("thumb", Z + 0.02 * X, **finger),
        hinge("thumb-knuckle", "thumb", "palm", **knuckle),
        drive("thumb-curl", "thumb-knuckle", mode="effort", target=torque),
    )


def stopped(run, acceleration, lower, upper):
    return np.clip(acceleration * run.t**2 / 2, lower, upper)


# From 20 steps to the limit, to a quarter of one.
@pytest.mark.parametrize("torque", [0.05, 5, 50, -0.05, -5, -50])
def test_a_light_finger_stops_at_either_limit_however_hard_it_is_pushed(torque):
    run = hand(torque=torque).run(0.1)
    knuckle = run.joint("knuckle")
    # A steady force is integrated exactly, and a stop is met within the step.
    close(knuckle["position"], stopped(run, torque / 6.5e-6, -0.4, 1.2), 1e-9)
    close(knuckle["velocity"][30:], 0, 1e-9 / DT)


@pytest.mark.parametrize("force", [0.5, 100, 5000, -0.5, -100, -5000])
def test_a_light_slider_stops_at_either_limit_however_hard_it_is_pushed(force):
    run = hand(force=force).run(0.1)
    close(run.joint("bore")["position"], stopped(run, force / 0.002, -0.01, 0.04), 1e-9)
    close(run.joint("bore")["velocity"][30:], 0, 1e-9 / DT)


@pytest.mark.parametrize("torque", [5, 50, -50])
def test_a_light_finger_that_hits_its_limit_leaves_a_free_wrist_at_rest(torque):
    run = hand(torque=torque).run(0.1)
    angle = stopped(run, torque * (1 / 6.5e-6 + 1 / 0.05), -0.4, 1.2)
    close(run.joint("thumb-knuckle")["position"], angle, 1e-9)
    # They turn about one axis, and have no angular momentum between them.
    close(run.joint("wrist")["position"], -angle * 6.5e-6 / (0.05 + 6.5e-6), 1e-9)


def test_a_light_finger_leaves_its_limit_as_soon_as_the_torque_turns():
    torque = np.where(np.arange(100) < 50, 50, -0.001)
    run = hand().run(0.1, controls={"curl": torque})
    since = run.t[50:] - 0.05
    # A kick straddles two steps, so the stop takes up the new torque for half of one.
    acceleration = 0.001 / 6.5e-6
    exact = 1.2 - acceleration * since**2 / 2
    close(run.joint("knuckle")["position"][50:], exact, acceleration * 0.05 * DT / 2 + 1e-9)


def servos(hertz, target):
    """Critically damped, each on 1e-3 kg m² or kg. One has a limit on its effort, out of reach."""
    rate = 2 * np.pi * hertz
    gains = {"stiffness": 1e-3 * rate**2, "damping": 2e-3 * rate}
    return weightless(
        *(body(name, mass=1e-3, inertia=moments(1e-3)) for name in ("horn", "limited-horn", "ram")),
        hinge("plain", "horn"),
        hinge("limited", "limited-horn"),
        joint("linear", "slider", "ram"),
        drive("plain-servo", "plain", target=np.degrees(target), **gains),
        drive("limited-servo", "limited", target=np.degrees(target), effort=1e9, **gains),
        drive("linear-servo", "linear", target=target, **gains),
    )


@pytest.mark.parametrize("target", [0.1, -2])
@pytest.mark.parametrize("hertz", [30, 100, 200, 300, 500, 1000, 10_000])
def test_a_stiff_critically_damped_servo_never_passes_its_target(hertz, target):
    run = servos(hertz, target).run(0.3)
    for name in ("plain", "limited", "linear"):
        share = run.joint(name)["position"] / target
        assert share.max() < 1 + 1e-12
        assert np.diff(share).min() > -1e-12
        # Nor is it slow: it stays within two steps of the true motion.
        phase = 2 * np.pi * hertz * np.maximum(run.t - 2 * DT, 0)
        assert (share > 1 - (1 + phase) * np.exp(-phase) - 1e-12).all()


SPECK = """<inertial><mass value="1e-6"/>
    <inertia ixx="1e-6" ixy="1e-6" ixz="1e-6" iyy="1e-6" iyz="1e-6" izz="1e-6"/></inertial>"""


def quadruped():
    """As makers write them: a speck for a root, and light feet that are welded on."""
    parts = [link("base", SPECK), link("trunk", inertial(5, moments=(0.02, 0.06, 0.07)))]
    parts.append(urdf_joint("weld", "fixed", "base", "trunk"))
    for i, (x, y) in enumerate([(0.2, 0.1), (0.2, -0.1), (-0.2, 0.1), (-0.2, -0.1)]):
        foot = inertial(0.01, moments=(1e-6,) * 3), collision('<sphere radius="0.02"/>')
        parts += [
            link(f"leg{i}", inertial(0.2, "0 0 -0.1", (1e-3, 1e-3, 1e-5))),
            link(f"foot{i}", *foot),
            urdf_joint(f"hip{i}", "continuous", "trunk", f"leg{i}", at=f"{x} {y} 0"),
            urdf_joint(f"ankle{i}", "fixed", f"leg{i}", f"foot{i}", at="0 0 -0.2"),
        ]
    return robot(*parts)


@pytest.mark.parametrize("drop", [0.001, 0.5])
def test_a_robot_whose_root_is_a_singular_speck_lands_and_stands(tmp_path, drop):
    drives = {"*": {"stiffness": 100, "damping": 2}}
    standing = load_text(tmp_path, quadruped(), floating=True, drives=drives)
    run = standing.replace({"base.position.z": 0.22 + drop}).run(1)
    assert run.status == "ok"
    # It lands on straight legs, without a bounce. The step of the impact may end short by g dt².
    height = 0.22 + np.maximum(drop - G * run.t**2 / 2, 0)
    close(run.body("trunk")["position"], np.outer(height, Z), G * DT**2)
    carried = sum(run.force(f"foot{i}", "normal")[-1] for i in range(4))
    close(carried, (5.84 + 1e-6) * G * Z, 1e-6)


def test_a_thin_rod_whose_least_moment_was_rounded_below_zero_makes_a_conical_pendulum(tmp_path):
    rod = inertial(0.3, "0 0 -0.5", (0.025, 0.025, -5e-20))
    text = robot(
        *(link("base"), link("cross"), link("rod", rod)),
        urdf_joint("turn", "continuous", "base", "cross", axis="0 0 1"),
        urdf_joint("lean", "continuous", "cross", "rod"),
    )
    rate = np.sqrt(0.3 * G * 0.5 / (0.1 * np.cos(0.7)))  # It has 0.1 kg m² about its end.
    run = load_text(tmp_path, text).replace({"lean.position": 0.7, "turn.velocity": rate}).run(2)
    # Both rates are steady in joint coordinates, so the step has nothing to approximate.
    close(run.joint("lean")["position"], 0.7, 1e-9)
    close(run.joint("turn")["position"], rate * run.t, 1e-9)


def welded():
    """A free dumbbell with a speck on it, and a door with a handle."""
    return weightless(
        body("big", mass=3, inertia=moments(0.1)),
        body("small", X, mass=1, inertia=moments(0.05)),
        body("speck", 2 * X, mass=1e-9, inertia=moments(1e-12)),
        weld("bar", "small", "big"),
        weld("glue", "speck", "small"),
        body("door", Z + 0.5 * X, mass=4, inertia=moments(0.5)),
        body("handle", Z + X, mass=0.5, inertia=moments(0.01)),
        hinge("post", "door", anchorA=-0.5 * X),
        weld("screw", "handle", "door"),
    )


def after_adding(field, change, names, is_under_way=False):
    """Ten steps, after a change to these links' rows of a field of `State`."""
    things = welded()
    model, state = things.compile()
    if is_under_way:
        state = jaxsim.rollout(model, state, 10).state
    rows = np.array([1 + things.bodies.index(name) for name in names])
    edited = jnp.asarray(getattr(state, field)).at[rows].add(change)
    return jaxsim.rollout(model, dataclasses.replace(state, **{field: edited}), 10)


SPECKS_SHARE = 1e-8  # It has 1e-9 kg, at 2 m, which the closed forms leave out.


@pytest.mark.parametrize("is_under_way", [False, True], ids=["at the start", "in mid-run"])
@pytest.mark.parametrize(("name", "mass", "arm"), [("small", 1, 0.75), ("big", 3, -0.25)])
def test_a_velocity_added_to_a_welded_link_is_an_impulse_on_its_body(name, mass, arm, is_under_way):
    path = after_adding("velocity", np.array([1.0, 2, 0]), [name], is_under_way)
    centre = (3 * path.body("big")["velocity"] + path.body("small")["velocity"]) / 4
    close(centre, mass * np.array([1, 2, 0]) / 4, SPECKS_SHARE)
    # The dumbbell has 0.9 kg m² about its centre of mass.
    for own in ("big", "small", "speck"):
        close(path.body(own)["angular_velocity"], 2 * mass * arm / 0.9 * Z, SPECKS_SHARE)


def test_a_spin_added_to_a_welded_link_is_shared_with_its_body():
    path = after_adding("angular_velocity", 3 * X, ["small"])
    close(path.body("big")["angular_velocity"], 3 * 0.05 / 0.15 * X, SPECKS_SHARE)


@pytest.mark.parametrize("names", [["big", "small", "speck"], ["speck"]], ids=["all", "speck"])
def test_a_velocity_added_to_all_links_or_to_one_of_next_to_no_mass_moves_the_whole_body(names):
    path = after_adding("velocity", np.array([1.0, 2, -3]), names)
    for name, start in (("big", 0 * X), ("small", X), ("speck", 2 * X)):
        close(path.body(name)["position"], start + np.outer(path.t, [1, 2, -3]), 1e-12)


def test_a_velocity_added_to_a_link_welded_to_a_door_turns_it_as_far_as_the_hinge_allows():
    path = after_adding("velocity", np.array([5.0, 2, -7]), ["handle"])
    rate = 0.5 * 2 / (0.5 + 4 * 0.5**2 + 0.01 + 0.5)
    close(path.joint("post")["position"], rate * path.t, 1e-12)
    close(path.body("handle")["velocity"][0], rate * Y, 1e-12)


def flail():
    stick = body(
        "stick", spin=(3, 1, 8), velocity=(1, 4, 0), mass=1, inertia=moments(0.1, 0.2, 0.25)
    )
    head = body("head", (0.5, 0, 0), mass=3, inertia=moments(0.02))
    return scene(stick, head, hinge("pin", "head", "stick", anchorA=(-0.3, 0.1, 0)))


def test_the_centre_of_mass_of_a_tumbling_tree_flies_on_an_exact_parabola():
    run = flail().run(1)
    stick, head = run.body("stick"), run.body("head")
    position, velocity = ((stick[key] + 3 * head[key]) / 4 for key in ("position", "velocity"))
    t = run.t[:, None]
    close(position, position[0] + velocity[0] * t + np.array([0, -G, 0]) * t**2 / 2, 1e-11)


def test_moving_the_root_of_a_floating_tree_moves_all_of_it():
    model, state = flail().compile()
    state, shift = jaxsim.step(model, state), np.array([1.0, 2, 3])
    ends = [
        jaxsim.step(model, dataclasses.replace(state, position=state.position.at[1].add(own)))
        for own in (0 * shift, shift)
    ]
    close(ends[1].position[1:] - ends[0].position[1:], [shift, shift], 1e-12)
