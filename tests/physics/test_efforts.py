"""Pushes, the efforts of actuators, and armature, against closed forms and MuJoCo."""

import copy
import functools
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
from rigs import DT, G, body, close, drive, having, hinge, joint, scene, weightless
from robots import inertial, link, load_text, robot
from robots import joint as urdf_joint
from scipy.integrate import solve_ivp

import jaxsim

pytestmark = [
    pytest.mark.long,
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]

X, Y, Z = np.eye(3)
ROUNDING = 1e-9  # Of numbers up to 100, over 1,000 steps or divided by one.


def solid(name, at=None, mass=2, moment=0.5, **fields):
    return body(name, at, mass=mass, inertia=[moment] * 3 + [0] * 3, **fields)


def extended(own, **fields):
    return having(own, "x.jaxsim.joint", **fields)


# Pushes.


@functools.cache
def pushable():
    """A loose ball, a free dumbbell, and a door with a handle welded on."""
    return weightless(
        solid("ball", -Z),
        solid("big", mass=3, moment=0.1),
        solid("small", X, mass=1, moment=0.05),
        joint("bar", "fixed", "small", "big"),
        solid("door", Z + 0.5 * X, mass=4),
        solid("handle", Z + X, mass=0.5, moment=0.01),
        hinge("post", "door", anchorA=-0.5 * X),
        joint("screw", "fixed", "handle", "door"),
    )


DOOR = 0.5 + 4 * 0.5**2 + 0.01 + 0.5  # kg m² about its post.
STEPS = 200
WRENCH = np.array([1.0, -2, 3, 0.5, 0.25, -1])


def pushed(**wrenches):
    """All get a row for each step, so that one kernel serves."""
    rows = {name: np.zeros((STEPS, 6)) + wrenches.get(name, 0) for name in pushable().bodies}
    return pushable().run(STEPS * DT, pushes=rows)


def test_a_steady_push_accelerates_a_loose_body_and_is_in_its_books():
    run = pushable().run(STEPS * DT, pushes={"ball": WRENCH})
    ball, force, torque = run.body("ball"), WRENCH[:3], WRENCH[3:]
    close(ball["position"], -Z + np.outer(run.t**2 / 2, force / 2), ROUNDING)
    close(ball["velocity"], np.outer(run.t, force / 2), ROUNDING)
    close(ball["angular_velocity"], np.outer(run.t, torque / 0.5), ROUNDING)
    close(run.force("ball", "applied"), force, ROUNDING)
    work = (force @ force / 2 + torque @ torque / 0.5) * run.t**2 / 2
    close(run.energy()["external_work"], work, ROUNDING)
    close(run.body("big")["velocity"], 0)


def test_each_row_of_a_push_lasts_for_its_own_step():
    rows = np.random.default_rng(0).normal(size=(STEPS, 6))
    ball = pushed(ball=rows).body("ball")
    close(ball["velocity"][1:], np.cumsum(rows[:, :3], 0) * DT / 2, ROUNDING)
    close(ball["angular_velocity"][1:], np.cumsum(rows[:, 3:], 0) * DT / 0.5, ROUNDING)
    mean = (ball["velocity"][1:] + ball["velocity"][:-1]) / 2
    close(np.diff(ball["position"], axis=0), mean * DT, ROUNDING * DT)


def test_a_push_given_to_one_step_ends_with_it():
    model, state = pushable().compile()
    state = jaxsim.step(model, state, pushes={"ball": WRENCH})
    for _ in range(3):
        state = jaxsim.step(model, state)
    row = 1 + pushable().bodies.index("ball")
    close(state.velocity[row], WRENCH[:3] / 2 * DT, ROUNDING * DT)
    close(state.position[row], -Z + WRENCH[:3] / 2 * 3.5 * DT**2, ROUNDING * DT)


def test_a_push_on_a_welded_link_acts_at_that_links_centre_of_mass():
    # The torque cancels the force's moment about the dumbbell's centre, which is 0.75 m away.
    run = pushed(small=[0, 4, 0, 0, 0, -3])
    close(run.body("big")["position"], np.outer(run.t**2 / 2, Y), ROUNDING)
    close(run.body("big")["angular_velocity"], 0, ROUNDING)
    # The weld holds back all that the small end does not need for itself.
    close(run.joint("bar")["force"], -3 * Y, ROUNDING)
    close(run.joint("bar")["torque"], 3 * Z, ROUNDING)


def test_pushes_on_the_links_of_one_body_add_up_and_a_hinge_takes_what_cannot_turn_it():
    run = pushed(door=[0, 0, 7, 0, 0, 2], handle=[0, 0, -3, 5, 0, 1])
    close(run.joint("post")["position"], 3 / DOOR * run.t**2 / 2, ROUNDING)
    close(run.joint("post")["force"][:, 2], -4, ROUNDING)
    close(run.joint("post")["effort"], 0)


def test_the_gradient_in_each_row_of_a_push_is_the_time_that_it_has_to_act():
    model, state = pushable().compile()

    def reach(rows):
        path = jaxsim.rollout(model, state, 20, 20, pushes={"ball": rows[0], "handle": rows[1]})
        return path.body("ball")["position"][-1, 0] + path.joint("post")["position"][-1]

    # With no push the door stays along X, so a force along Y has a lever of 1 m.
    slopes, left = jax.grad(reach)(jnp.zeros((2, 20, 6))), (19.5 - np.arange(20)) * DT**2
    close(slopes[0], np.outer(left, [1 / 2, 0, 0, 0, 0, 0]), ROUNDING * DT**2)
    close(slopes[1], np.outer(left, [0, 1 / DOOR, 0, 0, 0, 1 / DOOR]), ROUNDING * DT**2)


@pytest.mark.parametrize(
    ("pushes", "words"),
    [
        (WRENCH, "Give a dict"),
        ({"bal": WRENCH}, "no body named 'bal'"),
        ({"ball": WRENCH[:3]}, r"found the shape \(3,\)"),
        ({"ball": np.zeros((9, 6))}, r"found the shape \(9, 6\)"),
        ({"ball": WRENCH * np.nan}, "missing or infinite"),
    ],
)
def test_a_malformed_push_is_refused(pushes, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        pushable().run(10 * DT, pushes=pushes)


# A floating tree and its twin in MuJoCo.

MASSES = {"trunk": 4, "arm": 1.5, "tool": 0.5, "rod": 1, "tail": 0.8}
ARMATURE = {"shoulder": 0.07, "ram": 0.4, "wag": 0.02}
MOTORS = {"shoulder": 0.8, "ram": -0.6, "wag": 0.3}
PUSHES = {"trunk": WRENCH, "tool": WRENCH[::-1] / 2, "tail": -np.roll(WRENCH, 2) / 4}
QVEL = np.array([0.3, -0.2, 0.5, 1, -2, 1.5, 2, 0.4, -3])


def hung(name, kind, parent, child, axis="0 0 1"):
    limit = '<limit lower="-99" upper="99" effort="50" velocity="99"/>'
    placing = {"at": "0.2 0.1 -0.1", "rpy": "0.5 -0.2 0.9", "axis": axis}
    return urdf_joint(name, kind, parent, child, limit, **placing)


@functools.cache
def twins():
    """Gravity is on, and the armature is yet to be set."""
    text = robot(
        '<mujoco><compiler fusestatic="false"/></mujoco>',
        link("world"),
        *(
            link(name, inertial(mass, f"0.1 -0.05 {0.03 * mass}", (0.04, 0.05, 0.06), "0.3 1 -0.4"))
            for name, mass in MASSES.items()
        ),
        hung("free", "floating", "world", "trunk"),
        hung("shoulder", "revolute", "trunk", "arm", "0 1 0"),
        hung("flange", "fixed", "arm", "tool"),
        hung("ram", "prismatic", "tool", "rod", "0 0.6 0.8"),
        hung("wag", "revolute", "trunk", "tail", "0.6 0 -0.8"),
    )
    with tempfile.TemporaryDirectory() as folder:
        return load_text(Path(folder), text), mujoco.MjModel.from_xml_string(text)


def started(armature=None, gravity=G, dt=DT):
    """Our model and state, and MuJoCo's model and data, at the same coordinates."""
    (ours, twin), armature = twins(), dict.fromkeys(ARMATURE, 0.0) | (armature or {})
    twin = copy.copy(twin)
    twin.opt.gravity[2] = -gravity
    for name, value in armature.items():
        twin.joint(name).armature = value
    data = mujoco.MjData(twin)
    data.qpos[7:], data.qvel = [0.7, 0.1, -1.1], QVEL
    values = {f"{name}.armature": value for name, value in armature.items()}
    model, state = ours.compile(values | {"world.gravity.z": -gravity}, dt=dt)
    return model, jaxsim.place(model, state, data.qpos.copy(), QVEL), twin, data


def flown(model, state, motors=None, pushes=None):
    """400 steps. Every call has the same shapes, so that one kernel serves."""
    controls = dict.fromkeys(MOTORS, 0.0) | (motors or {})
    pushes = {name: np.zeros(6) for name in PUSHES} | (pushes or {})
    return jaxsim.rollout(model, state, 400, 20, controls, pushes=pushes)


def mujocos_flight(twin, data, motors, pushes):
    """qpos and qvel after 0.2 s. RK4 errs far less at this step than we do at ours."""
    twin.opt.integrator, twin.opt.timestep = mujoco.mjtIntegrator.mjINT_RK4, 1e-4
    for name, value in motors.items():
        data.joint(name).qfrc_applied = value
    for name, wrench in pushes.items():
        data.body(name).xfrc_applied = wrench
    mujoco.mj_step(twin, data, 2000)
    return np.r_[data.qpos, data.qvel]


@pytest.mark.parametrize(
    ("armature", "motors", "pushes"),
    [({}, {}, {}), ({}, {}, PUSHES), (ARMATURE, MOTORS, {}), (ARMATURE, MOTORS, PUSHES)],
    ids=["free", "pushed", "geared", "geared and pushed"],
)
def test_a_floating_tree_converges_on_mujocos_motion_at_second_order(armature, motors, pushes):
    exact, errors = mujocos_flight(*started(armature)[2:], motors, pushes), []
    for dt, sample in ((DT, 10), (DT / 2, 20)):
        path = flown(*started(armature, dt=dt)[:2], motors, pushes)
        errors.append(np.r_[path.qpos[sample], path.qvel[sample]] - exact)
    close(errors[0], 0, (5 * DT) ** 2)  # It turns at up to 5 rad/s.
    close(np.linalg.norm(errors[0]) / np.linalg.norm(errors[1]), 4, 0.05)
    # With the second order taken out, the third is left: (5 dt)³.
    close((4 * errors[1] - errors[0]) / 3, 0, (5 * DT) ** 3)


def momenta(twin, path):
    """Linear, and angular about the centre of mass, as MuJoCo finds them at our coordinates."""
    data, found = mujoco.MjData(twin), []
    for data.qpos, data.qvel in zip(np.array(path.qpos), np.array(path.qvel), strict=True):
        mujoco.mj_forward(twin, data)
        mujoco.mj_subtreeVel(twin, data)
        trunk = data.body("trunk")
        found.append(np.r_[sum(MASSES.values()) * trunk.subtree_linvel, trunk.subtree_angmom])
    return np.array(found)


@pytest.mark.parametrize("gravity", [0, G])
def test_a_floating_trees_own_geared_motors_leave_its_momentum_alone(gravity):
    model, state, twin, _ = started(ARMATURE, gravity)
    path = flown(model, state, MOTORS)
    found = momenta(twin, path)
    found[:, 2] += sum(MASSES.values()) * gravity * np.array(path.t)
    close(found, found[0], ROUNDING)


def test_pushes_change_a_floating_trees_momentum_by_their_impulse():
    model, state, twin, _ = started(gravity=0)
    couples = {name: wrench * [0, 0, 0, 1, 1, 1] for name, wrench in PUSHES.items()}
    for pushes, part in ((PUSHES, np.s_[:3]), (couples, np.s_[:])):
        path = flown(model, state, pushes=pushes)
        found = momenta(twin, path)
        close(
            (found - found[0])[:, part], np.outer(path.t, sum(pushes.values()))[:, part], ROUNDING
        )


def test_the_mass_matrix_with_armature_is_mujocos():
    model, state, twin, data = started(ARMATURE)
    mujoco.mj_forward(twin, data)
    columns = np.zeros((twin.nv, twin.nv))
    for column, unit in zip(columns, np.eye(twin.nv), strict=True):
        mujoco.mj_mulM(twin, data, column, unit)
    found = jax.jit(lambda *pair: jaxsim.observe(*pair).mass_matrix())(model, state)
    close(found, columns, 1e-8)  # MuJoCo diagonalises inertias iteratively.


def test_gradients_of_a_floating_tree_in_armature_and_pushes_are_mujocos_differences():
    ours, names = twins()[0], list(ARMATURE)
    qpos, weights = started()[3].qpos.copy(), np.cos(np.arange(19))

    def summary(numbers):
        values = {f"{name}.armature": numbers[i] for i, name in enumerate(names)}
        model, state = ours.compile(values)
        state = jaxsim.place(model, state, qpos, QVEL)
        path = jaxsim.rollout(model, state, 200, 200, MOTORS, pushes={"tool": numbers[3:]})
        return jnp.append(path.qpos[-1], path.qvel[-1]) @ weights

    def mujocos(numbers):
        pair = started(dict(zip(names, numbers[:3], strict=True)))[2:]
        return mujocos_flight(*pair, MOTORS, {"tool": numbers[3:]}) @ weights

    both, point = jax.jit(jax.value_and_grad(summary)), np.r_[*ARMATURE.values(), PUSHES["tool"]]
    steps, slopes = 1e-5 * np.eye(len(point)), both(point)[1]
    own = [(both(point + step)[0] - both(point - step)[0]) / 2e-5 for step in steps]
    theirs = [(mujocos(point + step) - mujocos(point - step)) / 2e-5 for step in steps]
    # Differences err by (1e-5 / an inertia of 0.05)², and the step by (5 rad/s · dt)².
    close(slopes, own, 1e-8, 1e-6)
    close(slopes, theirs, (5 * DT) ** 2 * np.abs(theirs).max())


# Efforts.

GAINS = {"stiffness": 400, "damping": 40}


@functools.cache
def arms():
    """Two hinges and a slider on a fixed base, on position drives, and their twin."""
    text = robot(
        link("base"),
        *(
            link(name, inertial(mass, "0.2 -0.05 0.1", (0.04, 0.05, 0.06), "0.3 1 -0.4"))
            for name, mass in (("arm", 2), ("forearm", 1), ("rod", 0.5))
        ),
        hung("shoulder", "revolute", "base", "arm", "0 1 0"),
        hung("wag", "revolute", "arm", "forearm", "0.6 0 -0.8"),
        hung("ram", "prismatic", "forearm", "rod", "0 0.6 0.8"),
    )
    with tempfile.TemporaryDirectory() as folder:
        ours = load_text(Path(folder), text, drives={"*": GAINS | {"maxSpeed": None}})
    twin = mujoco.MjModel.from_xml_string(text)
    for name, value in ARMATURE.items():
        twin.joint(name).armature = value
    return ours.replace({f"{name}.armature": value for name, value in ARMATURE.items()}), twin


def efforts(run):
    return np.stack([run.joint(name)["effort"] for name in ("shoulder", "wag", "ram")], axis=1)


def inverse_dynamics(twin, qpos, qvel, qacc):
    data = mujoco.MjData(twin)
    data.qpos, data.qvel, data.qacc = qpos, qvel, qacc
    mujoco.mj_inverse(twin, data)
    return data.qfrc_inverse.copy()


TARGETS = {"shoulder": 0.05, "wag": -0.08, "ram": 0.03}


def test_the_efforts_that_hold_an_arm_still_are_mujocos_inverse_dynamics():
    ours, twin = arms()
    run = ours.run(3, controls=TARGETS)
    holding = inverse_dynamics(twin, run.qpos[-1], 0, 0)
    assert np.abs(holding).min() > 0.1
    close(efforts(run)[-1], holding, ROUNDING)  # It settles as exp(-10 t), or faster.
    close(efforts(run)[-1], 400 * (list(TARGETS.values()) - run.qpos[-1]), ROUNDING)


def test_the_efforts_of_a_moving_arm_are_mujocos_inverse_dynamics():
    ours, twin = arms()
    run = ours.run(3, controls=TARGETS)
    # Second differences of the positions are the very accelerations that the step took.
    qacc, found = np.diff(run.qpos[:302], 2, axis=0) / DT**2, efforts(run)[1:301]
    rows = zip(run.qpos[1:301], run.qvel[1:301], qacc, strict=True)
    needed = np.array([inverse_dynamics(twin, *row) for row in rows])
    close(found, needed, 1e-6)  # Velocity forces are iterated until about this much is left.


@functools.cache
def levers():
    """A level lever of 2 kg at 0.5 m on each kind of actuator, and one that may break."""
    fields = {
        "pushed": {"mode": "effort", "effort": 20},
        "sprung": {"stiffness": 1e3, "damping": 60},
        "braked": {"mode": "velocity", "damping": 1e3},
        "rubbing": {"mode": "effort", "target": 3},
        "shared": {"stiffness": 1e3, "damping": 60, "effort": 20},
        "frail": {"stiffness": 1e3, "damping": 60},
    }
    parts = [drive("helper", "shared", mode="effort", target=4)]
    for name, own in fields.items():
        more = {"pushed": {"min": 0, "max": 1e-9}, "frail": {"breakForce": 1e3}}.get(name, {})
        pivot = hinge(name, f"{name}-lever", anchorA=-0.5 * X, **more)
        pivot = extended(pivot, friction=50) if name == "rubbing" else pivot
        parts += [solid(f"{name}-lever", 0.5 * X), pivot, drive(f"{name}-motor", name, **own)]
    return scene(*parts)


@pytest.mark.parametrize("name", ["sprung", "shared", "frail"])
def test_the_effort_of_all_actuators_on_a_joint_at_rest_is_the_moment_of_its_load(name):
    own = levers().run(2).joint(name)
    close(own["effort"][-1], G * np.cos(own["position"][-1]), ROUNDING)
    helped = 4 * (name == "shared")
    close(own["effort"][-1], helped - 1e3 * own["position"][-1], ROUNDING)


def test_the_effort_of_a_velocity_drive_is_its_gain_times_its_error():
    own = levers().run(2).joint("braked")
    close(own["effort"], -1e3 * own["velocity"], ROUNDING)
    # It creeps down under its weight, which slows it by 1e-6 rad/s² as the lever tilts.
    close(own["effort"][-1], G * np.cos(own["position"][-1]), 1e-5)


@pytest.mark.parametrize(("command", "clamped"), [(5, 5), (35, 20), (-35, -20)])
def test_an_effort_is_the_clamped_command_and_leaves_out_stops_and_friction(command, clamped):
    run = levers().replace({"pushed-motor.target": command}).run(2)
    close(run.joint("pushed")["effort"], clamped, ROUNDING)
    close(run.joint("rubbing")["effort"], 3, ROUNDING)
    for name in ("pushed", "rubbing"):
        close(run.joint(name)["torque"][-1], G * Z, 1e-6)


def test_a_joint_that_has_broken_has_no_effort():
    own = levers().replace({"frail.breakForce": 1.5 * G * DT}).run(2).joint("frail")
    assert not own["broken"][1]
    assert own["broken"][-1]
    close(own["effort"][own["broken"]], 0)


# Armature, on joints in a tree and on joints that are rows.


def geared(armature=0.3, push=2.0, spring=0.0):
    """Wheels and carts, on joints that are in a tree, may break, or close a loop."""
    parts = []
    for kind in ("hinge", "slider"):
        for how, more in (("tree", {}), ("frail", {"breakForce": 1e3}), ("loop", {})):
            name, fields = f"{how}-{kind}", {"axis": Z}
            parts.append(solid(f"{name}-body"))
            if how == "loop":
                parts.append(joint(f"first-{kind}", kind, f"{name}-body", **fields))
            own = joint(name, kind, f"{name}-body", **fields, **more)
            parts += [
                extended(own, armature=armature),
                drive(f"{name}-motor", name, mode="effort", target=push),
                drive(f"{name}-spring", name, stiffness=spring, damping=0, target=0),
            ]
    return weightless(*parts)


GEARED = {
    f"{how}-{kind}": inertia
    for how in ("tree", "frail", "loop")
    for kind, inertia in (("hinge", 0.5), ("slider", 2))
}


@pytest.mark.parametrize("armature", [0, 0.3, 1e3])
def test_armature_adds_to_the_inertia_that_a_motor_meets(armature):
    run = geared(armature).run(0.5)
    for name, inertia in GEARED.items():
        close(run.joint(name)["position"], 2 / (inertia + armature) * run.t**2 / 2, ROUNDING)
        close(run.joint(name)["effort"], 2, ROUNDING)
    work = sum(2 * run.joint(name)["position"] for name in GEARED)
    close(run.energy()["kinetic"], work, ROUNDING)
    close(run.energy()["conserved"], 0, ROUNDING)


def test_armature_slows_the_swing_on_a_spring():
    run = geared(spring=80).run(0.5)
    for name, inertia in GEARED.items():
        rate = np.sqrt(80 / (inertia + 0.3))
        exact = 2 / 80 * (1 - np.cos(rate * run.t))
        # It is out of phase by (rate · dt)² / 12 for each radian.
        close(run.joint(name)["position"], exact, 2 / 80 * rate * 0.5 * (rate * DT) ** 2 / 12)


def test_the_gradient_in_armature_is_that_of_the_closed_form():
    plain = geared(0)  # The file has none, so the parameter alone brings it in.

    def travel(armatures):
        values = {f"{name}.armature": armatures[i] for i, name in enumerate(GEARED)}
        path = jaxsim.rollout(*plain.compile(values), 50, 50)
        return sum(path.joint(name)["position"][-1] for name in GEARED)

    slopes = jax.jit(jax.grad(travel))
    for armature in (0.0, 0.3):
        exact = -((50 * DT / (np.array([*GEARED.values()]) + armature)) ** 2)
        close(slopes(np.full(6, armature)), exact, rtol=1e-6)


def test_armature_resists_an_impact_too():
    parts = []
    for name, more in (("tree", {}), ("frail", {"breakForce": 1e3})):
        parts += [
            *(solid(f"{name}-{part}") for part in ("table", "wheel")),
            hinge(f"{name}-stop", f"{name}-table", velocity=np.degrees(2), max=np.degrees(0.1005)),
            extended(
                hinge(name, f"{name}-wheel", f"{name}-table", velocity=0, **more), armature=0.3
            ),
        ]
    run = weightless(*parts).run(0.1)
    # The table stops dead, and the wheel on it shares its momentum with the motor's rotor.
    for name in ("tree", "frail"):
        close(run.joint(name)["velocity"][:50], 0, ROUNDING)
        close(run.joint(name)["velocity"][52:], 2 * 0.5 / (0.5 + 0.3), ROUNDING)


def double_pendulum(**elbow):
    return scene(
        solid("upper", 0.5 * X, moment=0.1),
        solid("lower", 1.5 * X, moment=0.1),
        hinge("shoulder", "upper", anchorA=-0.5 * X),
        extended(hinge("elbow", "lower", "upper", anchorA=-0.5 * X, **elbow), armature=0.3),
    )


def test_armature_on_a_flat_pendulums_breakable_elbow_converges_on_mujocos_motion():
    mass = '<inertial pos="0.5 0 0" mass="2" diaginertia="0.1 0.1 0.1"/>'
    twin = mujoco.MjModel.from_xml_string(
        f"""<mujoco><option gravity="0 -9.81 0" integrator="RK4" timestep="1e-4"/><worldbody>
        <body><joint/>{mass}<body pos="1 0 0"><joint armature="0.3"/>{mass}</body></body>
        </worldbody></mujoco>"""
    )
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 8000)
    errors = []
    for dt in (DT, DT / 2):
        run = double_pendulum(breakForce=1e3).run(0.8, dt=dt)
        errors.append(np.r_[run.qpos[-1] - data.qpos, run.qvel[-1] - data.qvel])
    close(errors[0], 0, (5 * DT) ** 2)  # It turns at under 5 rad/s.
    close(np.linalg.norm(errors[0]) / np.linalg.norm(errors[1]), 4, 0.1)


# A limit on the effort that is reached in mid-run.


def limited(velocity=0, **fields):
    """Two wheels of 1 kg m² on the same drive. The second's joint may break, so it is a row."""
    fields = {"stiffness": 100, "damping": 0, "target": 0, "effort": 5} | fields
    parts = []
    for name, more in (("tree", {}), ("frail", {"breakForce": 1e3})):
        axle = hinge(name, f"{name}-wheel", velocity=np.degrees(velocity), **more)
        parts += [solid(f"{name}-wheel", moment=1), axle, drive(f"{name}-motor", name, **fields)]
    return weightless(*parts)


@pytest.mark.parametrize("name", ["tree", "frail"])
@pytest.mark.parametrize("dt", [DT, DT / 8])
def test_a_drive_that_reaches_its_limit_in_mid_run_stays_there_until_it_needs_less(name, dt):
    run = limited(velocity=1).run(1.5, dt=dt)
    # A swing of 0.1 rad at 10 rad/s needs 5 N m at 0.05 rad, where it has cos(30°) of its speed.
    reached, speed = np.pi / 60, np.cos(np.pi / 6)
    half = 2 * reached + 2 * speed / 5
    since, sign = run.t % half, (-1) ** (run.t // half)
    since = np.minimum(since, half - since)  # Each half of a swing is symmetric.
    beyond = since - reached
    within, past = 0.1 * np.sin(10 * since), 0.05 + speed * beyond - 2.5 * beyond**2
    exact = sign * np.where(beyond < 0, within, past)
    own = run.joint(name)
    # The spring, and reaching the limit within a step, each cost up to (10 dt)² / 8 of the speed.
    error = 1.5 * (10 * dt) ** 2 / 4
    close(own["position"], exact, error)
    close(own["effort"], np.clip(-100 * exact, -5, 5), 100 * error)
    close(own["effort"][beyond > dt], -5 * sign[beyond > dt], ROUNDING)


@pytest.mark.parametrize("name", ["tree", "frail"])
def test_a_stiff_drive_gives_way_as_soon_as_a_load_exceeds_its_limit(name):
    load = np.outer(np.where(np.arange(400) < 200, 4, 8), [0, 0, 0, 0, 0, 1])
    pushes = {"tree-wheel": load, "frail-wheel": load}
    run = limited(stiffness=1e9, damping=1e5).run(0.4, pushes=pushes)
    own, since = run.joint(name), run.t[200:] - 0.2
    close(own["effort"][100:200], -4, 1e-6)
    close(own["position"][100:200], 4 / 1e9, 1e-12)
    close(own["effort"][201:], -5, ROUNDING)
    # The kick at the change has the mean of both loads, and the drive's full effort.
    close(own["velocity"][200:], 3 * since, (5 - 4) * DT / 2 + ROUNDING)


def test_a_chain_of_overloaded_drives_gives_way_in_one_step():
    # Wheels of 1 kg m² are stacked on one axis, and the last is twisted.
    limits, parts = [1, 2.5, 4.5, 7, 10], []
    for i, limit in enumerate(limits):
        parts += [
            solid(f"wheel{i}", moment=1),
            hinge(f"axle{i}", f"wheel{i}", f"wheel{i - 1}" if i else None),
            drive(f"motor{i}", f"axle{i}", mode="velocity", damping=1e9, effort=limit),
        ]
    load = np.outer(np.arange(100) >= 50, [0, 0, 0, 0, 0, 30])
    run = weightless(*parts).run(0.1, pushes={"wheel4": load})
    for i, (limit, torque) in enumerate(zip(limits, np.diff([*limits, 30]), strict=True)):
        spin = run.body(f"wheel{i}")["angular_velocity"][:, 2]
        close(run.joint(f"axle{i}")["effort"][51:], -limit, 1e-6)
        close(np.diff(spin[51:]) / DT, torque, 1e-6)


def test_drives_that_overload_each_other_in_turn_all_give_way_in_one_step():
    # They share 30 N m equally. Each that gives way leaves too much for just one more.
    limits = [2, 6.1, 7.1, 7.35, 7.42]
    brakes = [
        drive(f"brake{i}", "axle", mode="velocity", damping=1e9, effort=limit)
        for i, limit in enumerate(limits)
    ]
    braked = weightless(solid("wheel", moment=1), hinge("axle", "wheel"), *brakes)
    run = braked.run(0.1, pushes={"wheel": [0, 0, 0, 0, 0, 30]})
    close(run.joint("axle")["effort"], -sum(limits), ROUNDING)
    close(run.joint("axle")["velocity"], (30 - sum(limits)) * run.t, ROUNDING)


def test_armature_on_joints_that_may_break_converges_on_mujocos_motion():
    # The elbow is oblique and the ram swings round, so the axes of both rows turn.
    elbow = hinge("elbow", "lower", "upper", anchorA=-0.5 * X, axis=(0, 0.6, 0.8), breakForce=1e3)
    crane = scene(
        *(
            solid(name, (i + 0.5) * X, moment=0.1)
            for i, name in enumerate(["upper", "lower", "rod"])
        ),
        hinge("shoulder", "upper", anchorA=-0.5 * X),
        extended(elbow, armature=0.3),
        extended(joint("ram", "slider", "rod", "lower", axis=X, breakForce=1e3), armature=1.5),
    )
    mass = '<inertial pos="0.5 0 0" mass="2" diaginertia="0.1 0.1 0.1"/>'
    twin = mujoco.MjModel.from_xml_string(
        f"""<mujoco><option gravity="0 -9.81 0" integrator="RK4" timestep="1e-4"/><worldbody>
        <body><joint/>{mass}<body pos="1 0 0"><joint axis="0 0.6 0.8" armature="0.3"/>{mass}
        <body pos="1 0 0"><joint type="slide" axis="1 0 0" armature="1.5" ref="1"/>{mass}
        </body></body></body></worldbody></mujoco>"""
    )
    mujoco.mj_step(twin, data := mujoco.MjData(twin), 8000)
    errors = []
    for dt in (DT, DT / 2):
        run = crane.run(0.8, dt=dt)
        errors.append(np.r_[run.qpos[-1] - data.qpos, run.qvel[-1] - data.qvel])
    close(errors[0], 0, (5 * DT) ** 2)  # It turns at under 5 rad/s.
    close(np.linalg.norm(errors[0]) / np.linalg.norm(errors[1]), 4, 0.1)


@pytest.mark.parametrize("axle", [{}, {"breakForce": 1e3}], ids=["tree", "row"])
def test_a_geared_bead_that_may_break_off_a_turning_rod_is_second_order(axle):
    rail = joint("rail", "slider", "bead", "rod", axis=X, velocity=0, breakForce=1e3)
    spinner = weightless(
        solid("rod", 0 * X, moment=1),
        solid("bead", X, moment=0.1),
        hinge("axle", "rod", velocity=np.degrees(3), **axle),
        extended(rail, armature=1.5),
    )

    def radial(_, x):  # The bead has 2 kg, and the angular momentum is 3.1 * 3.
        return x[1], 2 * x[0] * (9.3 / (1.1 + 2 * x[0] ** 2)) ** 2 / (2 + 1.5)

    exact = solve_ivp(radial, (0, 1), [1, 0], "DOP853", rtol=1e-13, atol=1e-13).y[0, -1]
    errors = [spinner.run(1, dt=dt).joint("rail")["position"][-1] - exact for dt in (DT, DT / 2)]
    close(errors[0] / errors[1], 4, 0.1)
