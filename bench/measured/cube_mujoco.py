"""The tossed cube in MuJoCo, whose contacts have a time constant and damping but no restitution.

So both numbers of its `solref` are fitted instead, with elliptic friction cones and finite
differences for Jacobians. That fit varies from run to run, by about 0.4 % and 1.4° on the unseen
tosses.
"""

from collections.abc import Sequence

import mujoco
import numpy as np
import pandas
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from scipy.stats import qmc

# Low, first guess and high. The guesses of the last two are MuJoCo's defaults.
RANGES = {
    "friction": (0.05, 0.3, 0.6),
    "time constant": (0.002, 0.02, 0.05),  # s. MuJoCo raises one below two steps.
    "damping ratio": (0.05, 1.0, 2.0),
}
_POSE, _MOTION = ["x", "y", "z", "qw", "qx", "qy", "qz"], ["vx", "vy", "vz", "wx", "wy", "wz"]
_MODEL = """
<mujoco>
  <option timestep="{dt}" cone="elliptic"/>
  <worldbody>
    <geom type="plane" size="5 5 1"/>
    <body>
      <freejoint/>
      <inertial pos="0 0 0" mass="0.37" diaginertia="0.00081 0.00081 0.00081"/>
      <geom type="box" size="0.0524 0.0524 0.0524"/>
    </body>
  </worldbody>
</mujoco>
"""


class Cube:
    """Runs pieces of tosses, each from its first row, with `steps` of `dt` between rows."""

    def __init__(self, pieces: Sequence[pandas.DataFrame], dt: float, steps: int) -> None:
        self._model = mujoco.MjModel.from_xml_string(_MODEL.format(dt=dt))
        self._data, self._steps = mujoco.MjData(self._model), steps
        self._pieces = [(own[_POSE].to_numpy(), own[_MOTION].to_numpy()[0]) for own in pieces]

    def residuals(self, values: np.ndarray) -> list[np.ndarray]:
        """(rows, 6) for each piece, as jaxsim's: a displacement, then a rotation vector."""
        self._model.geom_friction[:, 0], self._model.geom_solref[:] = values[0], values[1:]
        return [self._replay(*piece) for piece in self._pieces]

    def _replay(self, poses: np.ndarray, motion: np.ndarray) -> np.ndarray:
        mujoco.mj_resetData(self._model, self._data)
        self._data.qpos, self._data.qvel, path = poses[0], motion, poses.copy()
        for row in path[1:]:
            mujoco.mj_step(self._model, self._data, self._steps)
            row[:] = self._data.qpos
        measured, found = (Rotation.from_quat(own[:, [4, 5, 6, 3]]) for own in (poses, path))
        return np.hstack([poses[:, :3] - path[:, :3], (measured * found.inv()).as_rotvec()])

    def fit(self, weights: np.ndarray, starts: int, loss: str, loss_scale: float) -> np.ndarray:
        """The best of the first guess and a Latin hypercube, with differences for derivatives."""
        low, guess, high = np.log(list(RANGES.values())).T
        drawn = qmc.scale(qmc.LatinHypercube(len(guess), seed=0).random(starts - 1), low, high)
        searches = [
            least_squares(
                lambda values: (np.vstack(self.residuals(values)) * weights).ravel(),
                np.exp(start),
                bounds=np.exp([low, high]),
                x_scale=np.exp(guess),
                diff_step=1e-3,
                ftol=1e-5,
                xtol=1e-3,
                loss=loss,
                f_scale=loss_scale,
            )
            for start in [guess, *drawn]
        ]
        return min(searches, key=lambda search: search.cost).x
