"""The nine benchmark scenes, and the sweep of each that is timed."""

from pathlib import Path

import numpy as np

import jaxsim
from bench.standing import STANCES, standing

ROOT = Path(__file__).parent.parent
STEPS = 500
# Runs for each core, in jaxsim and in MuJoCo: about a second's work.
PLAN = {
    "chain2": (2048, 512),
    "chain8": (1024, 256),
    "cube": (2048, 256),
    "stack5": (256, 64),
    "balls27": (128, 24),
    "walker": (256, 128),
}
PLAN_WITH_ROBOTS = PLAN | {"a1": (256, 48), "go1": (256, 48), "talos": (64, 16)}
_TRUNKS = ("trunk", "base_link")  # Of the stock robots.


def shipped(name: str) -> jaxsim.Scene:
    return jaxsim.load(ROOT / "scenes" / "rig" / f"{name}.rig")


def benchmark_scene(name: str) -> jaxsim.Scene:
    """Any scene of `PLAN_WITH_ROBOTS`."""
    return standing(name) if name in STANCES else shipped(name)


def shipped_files() -> list[Path]:
    return [x for x in sorted(ROOT.glob("scenes/*/*.*")) if x.suffix in (".json", ".rig", ".urdf")]


def variations(runs: int) -> np.ndarray:
    """Factors on mass and on gravity."""
    return np.random.default_rng(0).uniform(0.9, 1.1, (runs, 2)).T


def _varied_body(scene: jaxsim.Scene) -> str:
    return next((name for name in _TRUNKS if name in scene.bodies), scene.bodies[1])


def varied(scene: jaxsim.Scene, mass, gravity) -> dict:
    known = scene.parameters()
    down = "world.gravity.y" if known["world.gravity.y"] else "world.gravity.z"
    factors = {f"{_varied_body(scene)}.mass": mass, down: gravity}
    return {name: known[name] * factor for name, factor in factors.items()}


def sweeper(scene: jaxsim.Scene, runs: int, dtype: str, backend: str = "auto"):
    body, values = _varied_body(scene), varied(scene, *variations(runs))

    shown = "base" if "base" in scene.bodies else body  # A1's carries the mass of its trunk.

    def sweep(until: float = STEPS * scene.dt) -> np.ndarray:
        table = jaxsim.sweep(
            scene, values, until, paired=True, dtype=dtype, backend=backend, progress=False
        )
        assert (table["status"] == "ok").all(), np.unique(table["status"])
        return table[f"{shown}.position"].values

    return sweep
