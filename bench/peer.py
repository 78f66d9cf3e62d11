"""MuJoCo's side of a benchmark scene."""

import copy

import numpy as np

from bench.accuracy import Motion
from bench.scenes import ROOT, STEPS, variations
from bench.standing import STANCES, mujoco_twin
from jaxsim._compiler import core_count


class MuJoCo:
    def __init__(self, name: str = "", mjcf: str | None = None) -> None:
        """Of the benchmark scene with this name, or else of this text."""
        import mujoco.rollout  # Only after jaxsim's memory has been measured.

        self.api = mujoco
        if mjcf is not None:
            self.model = mujoco.MjModel.from_xml_string(mjcf)
        elif name in STANCES:
            self.model = mujoco_twin(name)
        else:
            self.model = mujoco.MjModel.from_xml_path(
                str(ROOT / "bench" / "mujoco" / f"{name}.xml")
            )

    def start(self):
        data = self.api.MjData(self.model)
        self.api.mj_resetDataKeyframe(self.model, data, 0)
        return data

    def sweeper(self, runs: int):
        """Models, outputs and threads are all made beforehand, outside the timing."""
        api, data, models = self.api, self.start(), []
        for mass, gravity in variations(runs).T:
            model = copy.copy(self.model)
            model.body_mass[1] *= mass
            model.body_inertia[1] *= mass
            model.opt.gravity *= gravity
            api.mj_setConst(model, self.start())
            models.append(model)
        whole = api.mjtState.mjSTATE_FULLPHYSICS
        first = np.empty(api.mj_stateSize(self.model, whole))
        api.mj_getState(self.model, data, first, whole)
        arguments = {
            "initial_state": np.tile(first, (runs, 1)),
            "control": np.tile(data.ctrl, (runs, STEPS, 1)) if self.model.nu else None,
            "state": np.zeros((runs, STEPS, len(first))),
        }
        workers = [self.start() for _ in range(core_count())]
        pool = api.rollout.Rollout(nthread=core_count())
        return lambda: pool.rollout(models, workers, nstep=STEPS, **arguments)

    def root_height(self, seconds: float) -> float:
        """Of a floating robot, after so long."""
        self.api.mj_step(self.model, data := self.start(), round(seconds / self.model.opt.timestep))
        return float(data.qpos[2])

    def motion(self, seconds: float) -> Motion:
        api, data, samples = self.api, self.start(), []
        self.model.opt.enableflags |= api.mjtEnableBit.mjENBL_ENERGY
        for _ in range(round(seconds / self.model.opt.timestep) + 1):
            api.mj_step(self.model, data)  # Leaves the derived quantities of the step's start.
            axes = data.xmat[1:].reshape(-1, 3, 3)
            samples.append((data.xipos[1:].copy(), axes.copy(), data.energy.sum()))
        return Motion(*map(np.array, zip(*samples, strict=True)))
