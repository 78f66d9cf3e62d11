"""What a simulation gives back, looked up by id. All values are SI, in the world frame."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxsim._base.errors import SceneError, suggest
from jaxsim._base.forks import refuse_if_forked
from jaxsim._math import spatial
from jaxsim._math.spatial import Array
from jaxsim._model.specs import SENSED
from jaxsim._model.topology import Topology
from jaxsim._model.types import Backend, Model, Names, State, Status
from jaxsim._physics.reports import equations_of_motion, joint_space
from jaxsim._physics.reports.joint_space import Motion
from jaxsim._physics.reports.linkage import Linkage, linkage_of
from jaxsim._physics.reports.readings import (
    ACCELERATIONS,
    CONTACT_FIELDS,
    ENERGIES,
    IN_STATE,
    Readings,
    possible_fields,
)
from jaxsim._physics.restart import recent_joint_positions
from jaxsim._runtime import derived
from jaxsim._runtime.coordinates import find_site, require_space
from jaxsim._runtime.instants import at_each_instant

JOINT_FIELDS = ("position", "velocity", "force", "torque", "effort", "broken")
TENDON_FIELDS = ("length", "velocity", "force")
# A couple has no force, and nothing is charged, so three of these always read zero.
FORCE_KINDS = (
    *("gravity", "applied", "torque", "spring", "drag", "driving"),
    *("tension", "normal", "friction", "reaction", "electric", "magnetic"),
)


def body_fields(topology: Topology) -> dict[str, tuple[str, tuple[int, ...]]]:
    """Each key of `body`, its field of `Readings`, and which part of a row of that it is."""
    if not topology.is_planar:
        return {key: (key, ()) for key in ("position", "velocity", "rotation", "angular_velocity")}
    vectors = {key: (key, ()) for key in ("position", "velocity", "acceleration")}
    turns = {key: (key, (0,)) for key in ("angular_velocity", "angular_acceleration")}
    return {**vectors, "angle": ("rotation", (2,)), **turns}


def sensor_fields(names: Names, topology: Topology) -> dict[str, dict[str, tuple[str, int]]]:
    """For each sensor, each of its keys with its kind and its row among those of that kind."""
    found: dict[str, dict[str, tuple[str, int]]] = {name: {} for name in names.sensors}
    for kind, keys in SENSED.items():
        for row, sensor in enumerate(topology.sensors_of(kind)):
            found[names.sensors[sensor]] |= dict.fromkeys(keys, (kind, row))
    return found


def recorded_fields(topology: Topology) -> frozenset[str]:
    unused = () if topology.is_planar else ACCELERATIONS
    return possible_fields(topology).difference(CONTACT_FIELDS, ["contact_wrench"], unused)


def find_id(missing: str, name: str, names: Sequence[str], topology: Topology) -> int:
    """Its place among `names`. `missing` begins the message if it has none."""
    if name and name in names:
        return names.index(name)
    known = list(filter(None, names))
    if topology.is_planar:  # In the words that notebooks for that format expect.
        listed = ", ".join(f"`{own}`" for own in known) or "none"
        raise SceneError(f"{missing} `{name}`. The choices are: {listed}.")
    raise SceneError(f"{missing} {name!r}. {suggest(name, known)}")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Arrays have any batch axes first, then time if there is any."""

    _readings: Readings
    _names: Names = dataclasses.field(metadata={"static": True})
    _topology: Topology = dataclasses.field(metadata={"static": True})
    _linkage: Linkage | None = dataclasses.field(default=None, kw_only=True)

    def _find(self, missing: str, name: str, names: tuple[str, ...]) -> int:
        return find_id(missing, name, names, self._topology)

    def _row(self, id: str) -> int:
        return self._find("no body named", id, self._names.bodies)

    def _pick(self, field: str, *index: int) -> Array:
        if isinstance(self._readings.time, jax.Array):  # A `Run` is in NumPy, and needs no threads.
            refuse_if_forked()
        leading = [slice(None)] * np.ndim(self._readings.time)
        return getattr(self._readings, field)[*leading, *index]

    def body(self, id: str) -> dict[str, Array]:
        """A body's motion: `position`, `velocity`, `rotation` and `angular_velocity`.

        Position and velocity are those of the centre of mass, and `rotation` is a quaternion (x, y,
        z, w). In a planar scene, vectors have two components, `angle` replaces `rotation` and
        counts whole turns, and `acceleration` and `angular_acceleration` are added.
        """
        row, fields = self._row(id), body_fields(self._topology)
        return {key: self._pick(field, row, *part) for key, (field, part) in fields.items()}

    def joint(self, id: str) -> dict[str, Array]:
        """A joint's `position`, `velocity`, `effort`, `force`, `torque` and whether it is `broken`.

        `force` and `torque` act on the joint's body `a`, about its anchor, and include its limits,
        spring, drives and mimic. A weld reports them too. `effort` is the torque or force of its
        actuators alone, after clamping, and 0 if it has none.

        For a ball joint, `position` is the swing angle and `effort` the size of the torque. For a
        spring, `position` is the length.
        """
        row = self._find("no joint named", id, self._names.joints)
        found = {field: self._pick(f"joint_{field}", row) for field in JOINT_FIELDS}
        return found | {"torque": found["torque"][..., 0]} if self._topology.is_planar else found

    def force(self, id: str, kind: str) -> Array:
        """The sum of one kind of force on a body, in newtons, or zeros if there is none.

        An impact takes no time, so the sample right after one adds its impulse divided by the time
        step. This holds for every force and acceleration, including those of joints and sensors,
        and so their sum over the steps gives the change of momentum. A run that skips samples can
        miss an impact. Other forces are those of the sample's instant. Static bodies of a planar
        scene read zero.

        Args:
            id: The body.
            kind: `gravity`; `normal` or `friction` for contacts (a planar slot is `normal` too);
                `spring`; `tension` for ropes, rods and distance joints; `reaction` for other
                joints; `applied`, which includes pushes; `driving`; or `drag`. For Soliton's
                notebooks, `torque`, `electric` and `magnetic` are accepted, and are always zero.
        """
        row, present = self._row(id), self._topology.force_kinds
        self._find("unknown force kind", kind, FORCE_KINDS)
        if kind in present:
            return self._pick("force", row, present.index(kind))
        return spatial.namespace(self._readings.force).zeros_like(self._pick("force", row, 0))

    def sensor(self, id: str) -> dict[str, Array]:
        """A sensor's latest sample.

        A Rig sensor measures in its own frame. An IMU gives `acceleration` and `angular_velocity`,
        a wrench sensor `force` and `torque`, a range sensor `distance` and `hit`, and a sensor
        collider `overlap`.

        An MJCF sensor gives one key, with MuJoCo's value, sign and `cutoff`:

        | Sensors | Keys, in the same order |
        |---|---|
        | `jointpos`, `jointvel`, `jointactuatorfrc` | `position`, `velocity`, `effort` |
        | `ballquat`, `ballangvel` | `rotation`, `angular_velocity` |
        | `tendonpos`, `tendonvel`, `tendonactuatorfrc` | `length`, `velocity`, `force` |
        | `actuatorpos`, `actuatorvel`, `actuatorfrc` | `length`, `velocity`, `force` |
        | `jointlimitpos`, `jointlimitvel`, `jointlimitfrc` | `distance`, `velocity`, `force` |
        | `tendonlimitpos`, `tendonlimitvel`, `tendonlimitfrc` | `distance`, `velocity`, `force` |
        | `framepos`, `framequat`, `framexaxis` (y, z) | `position`, `rotation`, `axis` |
        | `framelinvel`, `frameangvel` | `velocity`, `angular_velocity` |
        | `framelinacc`, `frameangacc` | `acceleration`, `angular_acceleration` |
        | `accelerometer`, `gyro`, `velocimeter` | `acceleration`, `angular_velocity`, `velocity` |
        | `magnetometer`, `rangefinder` | `field`, `distance` (-1 without a hit) |
        | `force`, `torque`, `touch` | `force`, `torque`, `force` |
        | `subtreecom`, `subtreelinvel` | `position`, `velocity` |
        | `subtreeangmom` | `angular_momentum` |
        | `clock`, `e_kinetic`, `e_potential` | `time`, `energy`, `energy` |

        Its forces and accelerations are means over the step around the sample, and its efforts
        leave out `actuatorgravcomp`. A rangefinder sees every geom that is not transparent, except
        those of its own body. It sees a colliding mesh as its hull, and passes through other
        meshes, with a warning.
        """
        sensors = sensor_fields(self._names, self._topology)
        place = self._find("no sensor named", id, (*self._names.gauges, *sensors))
        if id not in sensors:
            return self._derived(derived.of_gauge(self._names, self._topology, place))
        return {key: self._pick(f"{kind}_{key}", row) for key, (kind, row) in sensors[id].items()}

    def _derived(self, parts: dict[str, derived.Derived]) -> dict[str, Array]:
        assert self._linkage is not None
        readings = self._readings._replace(joint_position=self._motion().joint_position)
        return {key: x.pick(self._topology, self._linkage, readings) for key, x in parts.items()}

    @property
    def sensordata(self) -> Array:
        """All of an MJCF model's sensors in one array, in MuJoCo's layout, with w first.

        A sensor that is not simulated is NaN, and loading warns of it. That includes one with a
        `delay` or an `interval`, or on a tracking camera. `tactile` and `plugin` get no entries.
        """
        if self._names.sensors or self._topology.is_planar:
            raise SceneError("sensordata is for MJCF models. Read each sensor with `sensor(id)`.")
        return self._derived({"": derived.of_all_gauges(self._names, self._topology)})[""]

    def actuator(self, id: str) -> dict[str, Array]:
        """An MJCF actuator's `force` after clamping, `activation`, `length` and `velocity`."""
        row = self._find("no actuator named", id, self._names.actuators)
        if not self._topology.has_motors:
            raise SceneError("actuator is for MJCF models. Read `effort` of `joint(id)`.")
        return self._derived(derived.of_actuator(self._topology, row))

    def tendon(self, id: str) -> dict[str, Array]:
        """A tendon's `length`, `velocity` and `force`, which is negative where it pulls.

        The force includes its spring, damper, friction, limits and actuators.
        """
        row = self._find("no tendon named", id, self._names.tendons)
        return {key: self._pick(f"tendon_{key}", row) for key in TENDON_FIELDS}

    def energy(self) -> dict[str, Array]:
        """The scene's energy balance, in joules.

        - `kinetic` is that of translation, rotation and the joints' armature.
        - `potential` is that of uniform gravity (zero at the origin), gravitation and springs.
        - `dissipated` is the loss so far to friction, drag, dampers, impacts, snapping ropes,
          limits and broken springs. It includes what soft contacts store.
        - `external_work` is the work so far of applied and driving forces, torques, pushes,
          actuators and kinematic bodies.
        - `conserved` is `kinetic + potential + dissipated - external_work`.

        Losses and work are summed from the forces and impulses, so a steady `conserved` is a real
        check on a run. A velocity that you change in a `State` is not accounted for.
        """
        return {kind: getattr(self._readings, kind) for kind in ENERGIES}

    def _motion(self) -> Motion:
        return Motion.of(self._readings)

    def _in_joint_space(self, function: Callable[..., Any], site: str | None = None) -> Any:
        require_space(self._topology, function.__name__)
        assert self._linkage is not None
        index = [] if site is None else [np.int32(find_site(self._names, self._topology, site))]
        motion, backend = self._motion(), self._backend_for(function)
        return at_each_instant(
            function, self._topology, self._linkage, motion, *index, backend=backend
        )

    def _backend_for(self, function: Callable[..., Any]) -> Backend:
        return "xla"

    @property
    def qpos(self) -> Array:
        """(nq,) joint positions of a 3D scene, in MuJoCo's layout.

        Joints are ordered depth first from the world, with siblings in the file's order.
        `Scene.coordinates` gives the slice of each.

        - A free body has the position of its frame's origin, then a quaternion with **w first**.
        - A hinge or slider has its `position`. A hinge counts whole turns.
        - A ball joint has the child's rotation from rest in its own axes, with w first.
        - A planar joint has two slides across its axis, then its angle.

        A broken joint keeps its coordinates, but they no longer say where the body is: use `frame`.
        `jacobian`, `mass_matrix` and `bias` treat it as unbroken.
        """
        return self._in_joint_space(joint_space.qpos)

    @property
    def qvel(self) -> Array:
        """(nv,) joint velocities of a 3D scene, in MuJoCo's layout.

        A free body has the velocity of its frame's origin in world axes, then its angular velocity
        in its own axes. A ball joint has the child's angular velocity relative to its parent, in
        the child's axes.
        """
        return self._in_joint_space(joint_space.qvel)

    def frame(self, id: str) -> dict[str, Array]:
        """The `position`, `rotation`, `velocity` and `angular_velocity` of a frame in a 3D scene.

        For a body this is its own frame, where `body` gives its centre of mass. `id` may also name
        an IMU, a wrench or range sensor, or an MJCF site, primitive geom or camera. A shared name
        means the body first, then the site, the geom and the camera. `"hand.site"` or `"hand.geom"`
        says which.
        """
        parts = self._in_joint_space(joint_space.frame, str(id))
        return dict(zip(Motion._fields[:4], parts, strict=True))

    def jacobian(self, id: str) -> Array:
        """(6, nv) from `qvel` to that `frame`'s linear and then angular velocity, in world axes."""
        return self._in_joint_space(equations_of_motion.jacobian, str(id))

    def mass_matrix(self) -> Array:
        """(nv, nv) joint-space inertia, with each joint's armature on the diagonal."""
        return self._in_joint_space(equations_of_motion.mass_matrix)

    def bias(self) -> Array:
        """(nv,) gravity, Coriolis and centrifugal forces in joint space.

        `mass_matrix() @ acceleration + bias()` is the sum of all other forces. A kinematic parent
        is taken to keep its velocity.
        """
        return self._in_joint_space(equations_of_motion.bias)

    def __repr__(self) -> str:
        bodies, joints = (sum(map(bool, ids)) for ids in (self._names.bodies, self._names.joints))
        counts = f"{bodies} bodies, {joints} joints"
        return f"<{type(self).__name__}: {counts}, shape {np.shape(self._readings.time)}>"


@dataclasses.dataclass(frozen=True)
class _MadeBy:
    """All are equal, so that observations from two back ends have one structure."""

    backend: Backend = dataclasses.field(default="xla", compare=False)


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Observation(Result):
    """One instant, from `observe` or as a controller sees it.

    It has the accessors of `Run`, such as `body`, `joint`, `qpos` and `jacobian`, but they give JAX
    arrays without a time axis.
    """

    # (J,) from the state. Unlike the readings of the joints, they count turns without a solve.
    _turns: Array | None = dataclasses.field(default=None, kw_only=True)
    _made_by: _MadeBy = dataclasses.field(
        default=_MadeBy(), kw_only=True, metadata={"static": True}
    )

    @property
    def time(self) -> Array:
        """The simulation time, in seconds."""
        return self._readings.time

    def _motion(self) -> Motion:
        return super()._motion()._replace(joint_position=self._turns)

    def _backend_for(self, function: Callable[..., Any]) -> Backend:
        """XLA takes longer over the coordinates of a batch than the kernel does over its step."""
        return self._made_by.backend if function in (joint_space.qpos, joint_space.qvel) else "xla"

    def contacts(self, a: str, b: str) -> dict[str, Array]:
        """The contact points of two bodies: `depth`, `normal` from `b` to `a`, and `force` on `a`.

        The arrays have a fixed number of rows, and those of points that are not touching are zero.
        """
        refuse_if_forked()
        bodies, readings = [self._row(a), self._row(b)], self._readings
        ends, xp = self._topology.pair_holders, spatial.namespace(readings.contact_pair)
        (between,) = np.nonzero((np.sort(ends, axis=1) == sorted(bodies)).all(axis=1))
        # For each of their slots: its pair, and which of the scene's slots may stand for it.
        pairs, places = self._topology.places_of(between)
        signs = np.where(ends[pairs, :1] == bodies[0], 1, -1).astype(np.int8)
        found = places & (readings.contact_pair[..., None, :] == pairs[:, None])

        def read(values: Array) -> Array:
            return xp.where(found[..., None], values[..., None, :, :], 0).sum(axis=-2)

        return {
            "depth": read(readings.contact_depth[..., None])[..., 0],
            "normal": signs * read(readings.contact_normal),
            "force": signs * read(readings.contact_force),
        }


def parts_of(seen: Observation) -> tuple[Names, Topology, Linkage, Readings]:
    """For what reads every link of a scene in space at once."""
    assert seen._linkage is not None
    return seen._names, seen._topology, seen._linkage, seen._readings


def observation_at(model: Model, state: State, sample: Readings) -> Observation:
    # Taken from the state itself, these let `jit` drop the force solve when nothing else is read.
    readings = sample._replace(**{field: getattr(state, field) for field in IN_STATE})
    linkage, turns = linkage_of(model), recent_joint_positions(state)
    return Observation(
        readings,
        model.names,
        model.topology,
        _linkage=linkage,
        _turns=turns,
        _made_by=_MadeBy(model.options.backend),
    )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Path(Result):
    """The samples of a `rollout`, as JAX arrays with any batch axes first, and then time.

    It has the accessors of `Run`, such as `body`, `joint`, `qpos` and `energy`.

    Attributes:
        state: The last state, to continue from. Check its `status`.
        memory: A controller's memory at that state.
    """

    state: State
    memory: Any = None

    @property
    def t(self) -> Array:
        """The times of the samples, in seconds."""
        return self._readings.time

    @property
    def controls(self) -> Array:
        """(samples, actuators): the commands for the step that follows each sample."""
        return self._readings.controls


def status_words(codes: Any) -> np.ndarray:
    distinct, which = np.unique(codes, return_inverse=True)
    # Whatever else is wrong with a run of an invalid parameter follows from that.
    flags = [Status(int(code)) for code in distinct]
    return np.array([str(flag & Status.INVALID_PARAMETER or flag) for flag in flags])[which]
