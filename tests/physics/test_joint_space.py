"""Joint space against MuJoCo, on scenes that each have a twin there.

Under `jit` none of it needs the engine's kernel, so only the tests that take steps compile one.
"""

import copy
import dataclasses
import functools
import tempfile
from pathlib import Path

import jax
import jax.numpy as jnp
import mujoco
import numpy as np
import pytest
import rigs
from rigs import ROOT, body, close, hinge, joint, sensor, turn
from scipy.spatial.transform import Rotation

import jaxsim

pytestmark = [
    pytest.mark.long,
    pytest.mark.usefixtures("x64"),
    pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning"),
]

ROUNDING = 1e-10  # Both sides work out the same numbers of order 1 to 100, in float64.


def link(name, mass=None):
    if mass is None:
        return f'<link name="{name}"/>'
    return f"""<link name="{name}"><inertial><mass value="{mass}"/>
      <origin xyz="0.1 -0.05 {0.03 * mass}" rpy="0.3 {0.2 * mass} -0.4"/>
      <inertia ixx="0.04" iyy="0.05" izz="0.06" ixy="0" ixz="0" iyz="0"/></inertial></link>"""


def hung(child, kind, parent, axis="0 0 1"):
    return f"""<joint name="to_{child}" type="{kind}"><parent link="{parent}"/>
      <child link="{child}"/><origin xyz="0.2 0.1 -0.3" rpy="0.5 -0.2 0.9"/><axis xyz="{axis}"/>
      <limit lower="-99" upper="99" effort="9" velocity="9"/></joint>"""


# Neither its links nor its joints are listed depth first. `mount`, `tool` and `wrist` have no mass,
# and `wrist` takes over that of `hand`.
URDF = "".join(
    [
        '<robot name="all"><mujoco><compiler fusestatic="false"/></mujoco>',
        *(link(name) for name in ("world", "mount", "tool", "wrist")),
        *(link(name, i + 1) for i, name in enumerate(["puck", "leg", "rod", "arm", "hand"])),
        *(link("payload", 0.5), link("trunk", 6)),
        hung("trunk", "floating", "world"),
        hung("mount", "fixed", "trunk"),
        hung("leg", "continuous", "trunk", "0.6 0 -0.8"),
        hung("puck", "planar", "leg"),
        hung("payload", "fixed", "arm"),
        hung("arm", "revolute", "mount", "0 1 0"),
        hung("rod", "prismatic", "payload", "0 0.6 0.8"),
        hung("wrist", "revolute", "rod", "1 0 0"),
        hung("hand", "fixed", "wrist"),
        hung("tool", "fixed", "hand"),
        "</robot>",
    ]
)

# Each body's parent, its joint, whether it is that joint's end b, and its pose in the world.
PARTS = {
    "post": (None, None, False, (0.3, 0.1, 0), turn((1, 2, 3), 20)),
    "socket": ("post", "ball", False, (0.5, 0.4, 0.1), turn((0, 1, 1), 50)),
    "crank": ("socket", "hinge", True, (0.9, 0.3, 0.2), turn((0, 1, 1), 50)),
    "piston": ("crank", "slider", True, (0.9, 0.3, 0.2), turn((1, 0, 1), -70)),
    "knob": ("piston", "ball", True, (1.2, 0.8, -0.3), turn((3, 1, 0), 110)),
    "cap": ("knob", "fixed", True, (1.5, 0.9, -0.1), turn((1, 1, 1), 35)),
    "stone": (None, "free", False, (-1, 2, 0.5), turn((2, -1, 1), 80)),
}
AXIS, ANCHOR, CENTRE = np.array([0.6, 0, 0.8]), np.array([0.1, -0.2, 0.05]), [0.03, 0.1, -0.07]
INERTIA, GYRO = [0.04, 0.05, 0.06, 0.004, -0.003, 0.002], ([0.1, 0.2, 0.3], turn((1, 0, 2), 40))


def machine(base="static"):
    entities = [sensor("gyro", "imu", "cap", *GYRO)]
    for name, (parent, kind, is_b, at, rotation) in PARTS.items():
        fields = {"mass": 2, "centerOfMass": CENTRE, "inertia": INERTIA}
        fields |= {} if kind else {"bodyType": base}
        entities.append(body(name, at, rotation=rotation, **fields))
        if parent:
            own, above = Rotation.from_quat(rotation), Rotation.from_quat(PARTS[parent][4])
            anchor = above.inv().apply(at + own.apply(ANCHOR) - np.array(PARTS[parent][3]))
            ends = [(name, ANCHOR), (parent, anchor)][:: -1 if is_b else 1]
            fields = {"anchorA": ends[0][1], "anchorB": ends[1][1]}
            if kind in ("hinge", "slider"):  # The parent moves back along it, if that is end a.
                fields["axis"] = -above.inv().apply(own.apply(AXIS))
            entities.append(joint(f"to_{name}", kind, ends[0][0], ends[1][0], **fields))
    # A body that only a spring holds is free.
    return rigs.scene(*entities, joint("tether", "spring", "stone", "cap", stiffness=0))


def machine_mjcf(name=None, base=""):
    def text(values):
        return " ".join(f"{x:.17g}" for x in values)

    def posed(at, rotation):
        return f'pos="{text(at)}" quat="{text(np.roll(rotation, 1))}"'

    inside = "".join(machine_mjcf(own, base) for own in PARTS if PARTS[own][0] == name)
    if name is None:
        return f'<mujoco><option gravity="0 -9.81 0"/><worldbody>{inside}</worldbody></mujoco>'
    parent, kind, _, at, rotation = PARTS[name]
    if parent:
        back = Rotation.from_quat(PARTS[parent][4]).inv()
        at = back.apply(np.subtract(at, PARTS[parent][3]))
        rotation = (back * Rotation.from_quat(rotation)).as_quat()
    where = f'pos="{text(ANCHOR)}" axis="{text(AXIS)}"'
    mount = f'<joint name="to_{name}" type="{str(kind).replace("slider", "slide")}" {where}/>'
    mount = {None: base, "fixed": "", "free": "<freejoint/>"}.get(kind, mount)
    mass = f'<inertial pos="{text(CENTRE)}" mass="2" fullinertia="{text(INERTIA)}"/>'
    site = f'<site name="gyro" {posed(*GYRO)}/>' * (name == "cap")
    return f'<body name="{name}" {posed(at, rotation)}>{mount}{mass}{site}{inside}</body>'


@functools.cache
def twins(name):
    if name == "machine":
        return machine(), mujoco.MjModel.from_xml_string(machine_mjcf())
    if name == "urdf":
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder, "all.urdf")).write_text(URDF)
            return jaxsim.load(path), mujoco.MjModel.from_xml_string(URDF)
    twin = mujoco.MjModel.from_xml_path(str(ROOT / "bench" / "mujoco" / f"{name}.xml"))
    return rigs.shipped(name), twin


def drawn(twin, seed=0):
    """Hinges are up to several turns round."""
    random = np.random.default_rng(seed)
    qpos, qvel = random.normal(size=twin.nq), random.normal(size=twin.nv)
    qpos[twin.jnt_qposadr[twin.jnt_type == mujoco.mjtJoint.mjJNT_HINGE]] *= 12
    mujoco.mj_normalizeQuat(twin, qpos)
    return qpos, qvel


def forward(twin, qpos, qvel):
    data = mujoco.MjData(twin)
    data.qpos, data.qvel = qpos, qvel
    mujoco.mj_forward(twin, data)
    return data


def mass_matrix(twin, data):
    columns = np.zeros((twin.nv, twin.nv))
    for column, unit in zip(columns, np.eye(twin.nv), strict=True):
        mujoco.mj_mulM(twin, data, column, unit)
    return columns


def sites(twin):
    bodies = [twin.body(index).name for index in range(1, twin.nbody)]
    return (*bodies, *(twin.site(index).name for index in range(twin.nsite)))


@functools.partial(jax.jit, static_argnums=2)
def look(model, state, names=()):
    seen = jaxsim.observe(model, state)
    frames = {name: seen.frame(name) | {"jacobian": seen.jacobian(name)} for name in names}
    return seen.qpos, seen.qvel, seen.mass_matrix(), seen.bias(), frames


NAMES = ["chain8", "walker", "urdf", "machine"]


@pytest.mark.parametrize("name", NAMES)
def test_a_scene_starts_at_the_coordinates_of_its_twin(name):
    scene, twin = twins(name)
    qpos, qvel, *_ = look(*scene.compile(), sites(twin))
    close(qpos, twin.qpos0, ROUNDING)
    close(qvel, twin.key_qvel[0] if twin.nkey else 0, ROUNDING)
    for id, span in scene.coordinates.items():
        index = mujoco.mj_name2id(twin, mujoco.mjtObj.mjOBJ_JOINT, id.replace("puck", "puck_TX"))
        index = twin.body(id).jntadr[0] if index < 0 else index
        assert (span.qpos.start, span.qvel.start) == (
            twin.jnt_qposadr[index],
            twin.jnt_dofadr[index],
        )
    assert (span.qpos.stop, span.qvel.stop) == (twin.nq, twin.nv)


@pytest.mark.parametrize("name", NAMES)
def test_frames_jacobians_and_dynamics_are_mujocos(name):
    scene, twin = twins(name)
    (model, state), data = scene.compile(), forward(twin, *drawn(twin))
    state = jaxsim.place(model, state, data.qpos, data.qvel)
    qpos, qvel, inertia, bias, frames = look(model, state, sites(twin))
    close(qpos, data.qpos, ROUNDING)
    close(qvel, data.qvel, ROUNDING)
    close(inertia, mass_matrix(twin, data), 1e-8)  # MuJoCo diagonalises inertias iteratively.
    close(bias, data.qfrc_bias, 1e-8)
    for id, frame in frames.items():
        own = data.site(id) if id == "gyro" else data.body(id)
        jacobian = np.zeros((6, twin.nv))
        find = mujoco.mj_jacSite if id == "gyro" else mujoco.mj_jacBody
        find(twin, data, jacobian[:3], jacobian[3:], own.id)
        close(frame["position"], own.xpos, ROUNDING)
        close(
            Rotation.from_quat(np.array(frame["rotation"])).as_matrix().ravel(), own.xmat, ROUNDING
        )
        close(frame["jacobian"], jacobian, ROUNDING)
        close(np.r_[frame["velocity"], frame["angular_velocity"]], jacobian @ data.qvel, ROUNDING)


def test_armature_adds_to_the_diagonal_of_its_own_joint():
    scene, twin = twins("machine")
    model, state = scene.compile()
    armature = model.joints.armature.at[scene.joints.index("to_piston")].set(0.3)
    geared = dataclasses.replace(model, joints=model.joints._replace(armature=armature))
    added = look(geared, state, sites(twin))[2] - look(model, state, sites(twin))[2]
    close(added, np.diag(0.3 * (np.arange(twin.nv) == twin.joint("to_piston").dofadr)), ROUNDING)


def test_coordinates_are_relative_to_a_kinematic_base_that_keeps_its_velocity():
    velocity, spin = np.array([0.4, -1, 0.7]), np.array([2, 0.5, -1])
    twin = mujoco.MjModel.from_xml_string(machine_mjcf(base="<freejoint/>"))
    model, state = machine("kinematic").compile(
        {"post.velocity": velocity, "post.angularVelocityDegrees": np.degrees(spin)}
    )
    (qpos, qvel), turned = drawn(twin), Rotation.from_quat(PARTS["post"][4])
    arm = turned.apply(CENTRE)
    qpos[:7], qvel[:6] = (
        twin.qpos0[:7],
        [*velocity - np.cross(spin, arm), *turned.inv().apply(spin)],
    )
    data = forward(twin, qpos, qvel)
    _, rates, inertia, bias, _ = look(model, jaxsim.place(model, state, qpos[7:], qvel[6:]))
    whole = mass_matrix(twin, data)
    circling = -np.cross(spin, np.cross(spin, arm))  # Its origin, round its centre of mass.
    close(rates, qvel[6:], ROUNDING)
    close(inertia, whole[6:, 6:], 1e-8)
    close(bias, data.qfrc_bias[6:] + whole[6:, :3] @ circling, 1e-8)


def test_what_place_is_not_given_keeps_its_value_and_quaternions_are_normalised():
    scene, twin = twins("machine")
    model, state = scene.compile()
    (qpos, qvel), (other_qpos, other_qvel) = drawn(twin), drawn(twin, 1)
    state = jaxsim.place(model, state, qpos, qvel)
    stretched = other_qpos.copy()
    stretched[scene.coordinates["to_knob"].qpos] *= 3
    for given, expected in (
        ({"qpos": stretched}, (other_qpos, qvel)),
        ({"qvel": other_qvel}, (qpos, other_qvel)),
    ):
        found = look(model, jaxsim.place(model, state, **given), sites(twin))
        close(np.concatenate(found[:2]), np.concatenate(expected), ROUNDING)


def test_derivatives_agree_with_differences():
    scene, twin = twins("machine")
    sizes = [twin.nq, twin.nq + twin.nv]

    def summary(numbers):
        qpos, qvel, (mass, centre) = jnp.split(numbers, sizes)
        model, state = scene.compile({"cap.mass": mass, "stone.centerOfMass.x": centre})
        leaves = jax.tree.leaves(look(model, jaxsim.place(model, state, qpos, qvel), ("gyro",)))
        flat = jnp.concatenate([leaf.ravel() for leaf in leaves])
        return flat @ jnp.cos(np.arange(len(flat)))

    both = jax.jit(jax.value_and_grad(summary))
    # At rest, every ball is at the identity and every rate is 0, where roots lose their slope.
    for point in (np.r_[*drawn(twin), 2, 0.1], np.r_[twin.qpos0, np.zeros(twin.nv), 2, 0.1]):
        steps = 1e-6 * np.eye(len(point))
        slopes = [(both(point + step)[0] - both(point - step)[0]) / 2e-6 for step in steps]
        # Values of up to 1e3 round by 1e-13, which the differences magnify by 1e6.
        close(both(point)[1], slopes, 1e-6)


def test_the_jacobian_is_the_derivative_of_a_frames_position():
    model, state = twins("chain2")[0].compile()

    def tip(qpos):
        seen = jaxsim.observe(model, jaxsim.place(model, state, qpos))
        return seen.frame("link1")["position"], seen.jacobian("link1")[:3]

    close(*jax.jit(jax.jacfwd(tip, has_aux=True))(jnp.array([0.7, -9.0])), ROUNDING)


def test_a_placed_mechanism_goes_on_as_mujocos_does():
    scene, twin = twins("chain2")
    model, state = scene.compile()
    # It has a history, which must leave no trace.
    state = jaxsim.rollout(model, state, 100).state
    qpos, qvel = np.array([20.0, -8.0]), np.array([3.0, -2.0])
    path = jaxsim.rollout(model, jaxsim.place(model, state, qpos, qvel), 100)
    close(path.t[0], state.time)
    close(np.r_[path.qpos[0], path.qvel[0]], np.r_[qpos, qvel], ROUNDING)
    close(path.qpos, np.stack([path.joint(id)["position"] for id in scene.joints], 1), ROUNDING)
    exact = copy.copy(twin)
    exact.opt.integrator = mujoco.mjtIntegrator.mjINT_RK4
    mujoco.mj_step(exact, data := forward(exact, qpos, qvel), 100)
    # Second order leaves (rate · dt)² of rates up to 10 rad/s. A stale half step would leave 1e-2.
    close(np.r_[path.qpos[-1], path.qvel[-1]], np.r_[data.qpos, data.qvel], 4e-4)


@pytest.mark.parametrize("integrator", ["leapfrog", "semi_implicit_euler"])
def test_placing_restarts_a_slow_drive_and_a_slow_sensor_as_loading_does(integrator):
    scene = rigs.scene(
        body("wheel", shape=rigs.sphere(), mass=1, centerOfMass=[0.05, 0, 0]),
        hinge("axle", "wheel", position=0, velocity=0),
        rigs.drive("motor", "axle", target=0, maxSpeed=30),
        sensor("gyro", "imu", "wheel", rateHz=10),
    )
    model, state = scene.compile(integrator=integrator)
    used = jaxsim.rollout(model, state, 50).state
    placed = jaxsim.rollout(model, jaxsim.place(model, used, [9.0], [2.0]), 50)
    values = {"axle.position": np.degrees(9), "axle.velocity": np.degrees(2)}
    fresh = jaxsim.rollout(*scene.compile(values, integrator=integrator), 50)
    close(np.c_[placed.qpos, placed.qvel], np.c_[fresh.qpos, fresh.qvel], 1e-9)
    close(placed.sensor("gyro")["angular_velocity"][0], [0, 0, 2], ROUNDING)


@pytest.mark.parametrize(("backend", "kernels"), [("auto", 2), ("xla", 0)])
def test_the_program_does_not_grow_with_the_links_and_takes_no_step(backend, kernels):
    def size(count):
        links = [body(f"b{i}", (i, 0, 0), mass=1, inertia=INERTIA) for i in range(count)]
        joints = [hinge(f"j{i}", f"b{i}", f"b{i - 1}") for i in range(1, count)]
        model, state = rigs.scene(*links, *joints).compile(backend=backend)
        both = jax.jit(lambda m, s, q: look(m, jaxsim.place(m, s, q), ("b1",)))
        text = both.lower(model, state, jnp.ones(6 + count)).as_text()
        assert text.count("custom_call") == kernels  # Only those of `qpos` and `qvel`.
        return text.count("\n")

    assert size(40) < 1.1 * size(5)
