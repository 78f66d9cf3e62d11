"""Checks every installed MJCF model against MuJoCo, and runs it under random commands.

    python -m bench.mjcf_accuracy [MODEL ...]

The terms of the equations of motion are compared at a random state. Free motion goes on from there
under random commands, without contacts and limits, which are rigid here and soft in MuJoCo. Its
reference is MuJoCo's RK4 at a twentieth of the step, or finer where that is unstable.
 The status is that of 2 s of the file as it is.
"""

import argparse
import copy
import sys
import tempfile
import warnings
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import jax
import mujoco
import numpy as np

import jaxsim
from bench.mjcf_models import MODELS, mujoco_twin, random_commands

SECONDS, FREE_SECONDS, FINER, RUNS = 2.0, 0.3, 20, 8
TERMS = 1e-6  # Of the greatest entry.


class Errors(NamedTuple):
    terms: float  # Of the mass matrix, the bias and the bodies' frames.
    ours: float  # The greatest of any entry of `qpos` in free motion.
    eulers: float

    @property
    def are_small(self) -> bool:
        return self.terms < TERMS and self.ours < max(self.eulers, 1e-9)


def unbounded(file: Path) -> jaxsim.Scene:
    with tempfile.TemporaryDirectory() as folder:
        jaxsim.load(file).save(saved := Path(folder, "free.xml"))
        tree = ElementTree.parse(saved)
        option = ElementTree.SubElement(tree.getroot(), "option")
        ElementTree.SubElement(option, "flag", contact="disable", limit="disable")
        tree.write(saved)
        return jaxsim.load(saved)


def motion(twin, start, commands: np.ndarray, integrator, finer: int) -> np.ndarray:
    given, twin, found = twin, copy.copy(twin), []
    twin.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT | mujoco.mjtDisableBit.mjDSBL_LIMIT
    twin.opt.integrator, twin.opt.timestep = integrator, twin.opt.timestep / finer
    data = mujoco.MjData(twin)
    data.qpos, data.qvel = start.qpos, start.qvel
    for data.ctrl in commands:
        mujoco.mj_step(twin, data, finer)
        found.append(data.qpos.copy())
    if finer == FINER and data.warning.number.any():  # RK4 takes stiff dampers explicitly.
        return motion(given, start, commands, integrator, 10 * finer)
    return np.array(found)


def errors_of(file: Path) -> Errors:
    twin, scene, random = mujoco_twin(file), unbounded(file), np.random.default_rng(0)
    data = mujoco.MjData(twin)
    mujoco.mj_integratePos(twin, data.qpos, random.uniform(-0.02, 0.02, twin.nv), 1)
    data.qvel = random.uniform(-1, 1, twin.nv)
    mujoco.mj_forward(twin, data)
    model, state = scene.compile()
    state, steps = jaxsim.place(model, state, data.qpos, data.qvel), round(FREE_SECONDS / scene.dt)
    commands = random_commands(twin, 1, steps)[0]
    path = jaxsim.rollout(model, state, steps, controls=commands)

    masses = np.zeros((twin.nv, twin.nv))
    mujoco.mj_fullM(twin, data, masses)
    origins = np.array([path.frame(name)["position"][0] for name in scene.bodies]).reshape(-1, 3)
    pairs = (
        (path.mass_matrix()[0], masses),
        (path.bias()[0], data.qfrc_bias),
        (origins, data.xpos[1:]),
    )
    terms = max(np.abs(x - y).max(initial=0) / np.abs(y).max(initial=1e-9) for x, y in pairs)
    wanted = motion(twin, data, commands, mujoco.mjtIntegrator.mjINT_RK4, FINER)
    eulers = motion(twin, data, commands, mujoco.mjtIntegrator.mjINT_EULER, 1)
    free = (np.abs(np.asarray(own) - wanted).max(initial=0) for own in (path.qpos[1:], eulers))
    return Errors(terms, *free)


def statuses_of(file: Path) -> set[str]:
    scene = jaxsim.load(file)
    steps, (model, state) = round(SECONDS / scene.dt), scene.compile()
    run = jax.vmap(lambda own: jaxsim.rollout(model, state, steps, steps, own).state.status)
    codes = np.asarray(run(random_commands(mujoco_twin(file), RUNS, steps)))
    return {str(jaxsim.Status(code)) for code in codes.tolist()}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("models", nargs="*", metavar="MODEL", help=f"of {', '.join(MODELS)}")
    names, verdicts = parser.parse_args().models or list(MODELS), []
    jax.config.update("jax_enable_x64", True)
    warnings.simplefilter("ignore")  # Of visual meshes that are missing.
    print("| Model | Terms | Free motion | MuJoCo's Euler | Status |\n" + "|---" * 5 + "|")
    for name in names:
        errors, statuses = errors_of(MODELS[name]), statuses_of(MODELS[name])
        verdicts.append(errors.are_small and statuses == {"ok"})
        cells = [name, *(f"{error:.1e}" for error in errors), ", ".join(sorted(statuses))]
        print(f"| {' | '.join(cells)} |" + " MISSED" * (not verdicts[-1]), flush=True)
        jax.clear_caches()
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
