"""What a simulation gives back, looked up by id. All values are SI, in the world frame."""

from __future__ import annotations

import dataclasses
from typing import Any

import jax
import numpy as np

from jaxsim._errors import SceneError, suggest
from jaxsim._model.topology import Topology
from jaxsim._model.types import Names, State, Status
from jaxsim._physics.readings import FORCE_KINDS, Readings
from jaxsim._spatial import Array

BODY_FIELDS = ("position", "velocity", "rotation", "angular_velocity")
JOINT_FIELDS = ("position", "velocity", "force", "torque", "broken")
ENERGIES = ("kinetic", "potential")
CONTACT_FIELDS = ("contact_depth", "contact_normal", "contact_force")
RECORDED = frozenset(Readings._fields).difference(CONTACT_FIELDS)


def _find(kind: str, name: str, names: tuple[str, ...]) -> int:
    if not name or name not in names:
        raise SceneError(f"no {kind} named {name!r}. {suggest(name, list(filter(None, names)))}")
    return names.index(name)


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class _Result:
    """Arrays have any batch axes first, then time if there is any."""

    _readings: Readings
    _names: Names = dataclasses.field(metadata={"static": True})

    def body(self, id: str) -> dict[str, Array]:
        """`position` and `velocity` of the centre of mass, `rotation` and `angular_velocity`."""
        row = _find("body", id, self._names.bodies)
        return {field: getattr(self._readings, field)[..., row, :] for field in BODY_FIELDS}

    def joint(self, id: str) -> dict[str, Array]:
        """`position`, `velocity`, `broken`, and `force` and `torque` on body a at its anchor."""
        row = _find("joint", id, self._names.joints)
        axis = np.ndim(self._readings.time)
        return {
            field: getattr(self._readings, f"joint_{field}")[(*[slice(None)] * axis, row)]
            for field in JOINT_FIELDS
        }

    def force(self, id: str, kind: str) -> Array:
        """The sum of one kind of force on a body: `gravity`, `normal` or `friction`."""
        row = _find("body", id, self._names.bodies)
        return self._readings.force[..., row, _find("force kind", kind, FORCE_KINDS), :]

    def energy(self) -> dict[str, Array]:
        """`kinetic`, and the `potential` of gravity (zero at the origin) and springs."""
        return {kind: getattr(self._readings, kind) for kind in ENERGIES}

    def __repr__(self) -> str:
        counts = f"{len(self._names.bodies) - 1} bodies, {len(self._names.joints)} joints"
        return f"<{type(self).__name__}: {counts}, shape {np.shape(self._readings.time)}>"


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Observation(_Result):
    """One instant, from `observe`."""

    _topology: Topology = dataclasses.field(metadata={"static": True})

    def contacts(self, a: str, b: str) -> dict[str, Array]:
        """Each contact slot of two bodies: `depth`, `normal` from b to a, and `force` on a.

        A slot that is not touching reads zero.
        """
        pair = [_find("body", name, self._names.bodies) for name in (a, b)]
        ends = self._topology.slot_bodies
        (slots,) = np.nonzero((np.sort(ends, axis=1) == sorted(pair)).all(axis=1))
        sign = np.where(ends[slots, :1] == pair[0], 1, -1).astype(np.int8)
        return {
            "depth": self._readings.contact_depth[..., slots],
            "normal": sign * self._readings.contact_normal[..., slots, :],
            "force": sign * self._readings.contact_force[..., slots, :],
        }


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Path(_Result):
    """The samples of a `rollout`, as JAX arrays, and its last `state`."""

    state: State

    @property
    def t(self) -> Array:
        return self._readings.time


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Run(_Result):
    """The samples of `Scene.run`, as NumPy arrays."""

    status: str  # "ok", or why the run cannot be trusted.

    @property
    def t(self) -> Array:
        return self._readings.time


def status_words(codes: Any) -> np.ndarray:
    distinct, which = np.unique(codes, return_inverse=True)
    # Whatever else is wrong with a run of an invalid parameter follows from that.
    flags = [Status(int(code)) for code in distinct]
    return np.array([str(flag & Status.INVALID_PARAMETER or flag) for flag in flags])[which]
