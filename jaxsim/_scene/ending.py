"""How a run ended, and the `Moment` that any format saves of it."""

from __future__ import annotations

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._formats.document import Moment
from jaxsim._model.build import Built
from jaxsim._model.types import Model, State
from jaxsim._model.warm_start import warm_start_of
from jaxsim._physics.reports.readings import Readings
from jaxsim._physics.reports.tangents import tangent_motion
from jaxsim._runtime.kernels import evaluate
from jaxsim._runtime.precision import precision
from jaxsim._runtime.results import Observation


class Ending(NamedTuple):
    """Its arrays are NumPy's, in the precision of the run."""

    dt: float
    clip: str | None
    model: Model
    state: State
    last: Readings

    def _rates(self) -> tuple[np.ndarray, ...]:
        model, last = self.model, self.last
        if model.topology.is_planar or not len(model.topology.row_joints):
            return last.velocity, last.angular_velocity, last.joint_velocity
        with precision(model.dt.dtype):
            return tuple(jax.device_get(evaluate(tangent_motion, model, self.state)))

    def moment(self, built: Built, source: str) -> Moment:
        last, memory, model = self.last, self.state.memory, built.model
        motion = (last.position, last.rotation, last.velocity, last.angular_velocity)
        if not all(np.isfinite(part).all() for part in motion):
            raise SceneError(f"{source}: the run ended non-finite. Use a shorter step.")
        velocity, spin, joint_velocity = self._rates()
        seen = Observation(last, model.names, model.topology)
        now = Moment(
            time=int(memory.steps) * self.dt,
            dt=self.dt,
            epsilon=float(np.finfo(last.position.dtype).eps),
            clip=self.clip,
            position=last.position,
            rotation=last.rotation,
            velocity=velocity,
            angular_velocity=spin,
            rope_slack=last.rope_slack,
            joint_position=last.joint_position,
            joint_velocity=joint_velocity,
            joint_broken=last.joint_broken,
            command=memory.command,
            set_point=memory.set_point,
            samples={name: seen.sensor(name) for name in model.names.sensors},
            warm_start=warm_start_of(model.topology, self.state),
            centres=np.array(built.centres),
            frames=(model.joints.frame_a, model.joints.frame_b),
            rest_length=model.joints.lower,
            stiffness=model.actuators.stiffness,
            damping=model.actuators.damping,
        )
        widened: Moment = jax.tree.map(_widened, now)
        return widened


def _widened(leaf: Any) -> Any:
    return leaf.astype(float) if getattr(leaf, "dtype", None) == np.float32 else leaf
