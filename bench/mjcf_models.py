"""Other people's MJCF models, where they are installed, and what MuJoCo makes of each.

pip install gymnasium && pip install --no-deps dm-control mjlab
"""

import importlib.util
import warnings
from pathlib import Path

import mujoco
import numpy as np

SAMPLES = Path(__file__).parents[2] / "shared" / "samples" / "mjcf"
HOLD = 10  # Steps for which a random command lasts.
_PATTERNS = {
    "gymnasium": "envs/mujoco/assets/*.xml",
    "dm_control": "suite/*.xml",
    "mjlab": "asset_zoo/robots/*/xmls/*.xml",
}


def _found() -> dict[str, Path]:
    models = {f"menagerie/{file.parent.name}": file for file in sorted(SAMPLES.glob("*/scene.xml"))}
    for package, pattern in _PATTERNS.items():
        if spec := importlib.util.find_spec(package):  # None of them is imported.
            files = sorted(Path(spec.submodule_search_locations[0]).glob(pattern))
            models |= {f"{package}/{file.stem}": file for file in files}
    return models


MODELS = _found()


def mujoco_twin(file: Path):
    """Without absent meshes, which MuJoCo would refuse, or skins, which are slow to compile."""
    spec = mujoco.MjSpec.from_file(str(file))
    folder = Path(file).parent / spec.meshdir
    lost = [mesh for mesh in spec.meshes if mesh.file and not (folder / mesh.file).exists()]
    names = {mesh.name or Path(mesh.file).stem for mesh in lost}
    for part in [*(geom for geom in spec.geoms if geom.meshname in names), *lost, *spec.skins]:
        spec.delete(part)
    with warnings.catch_warnings(action="ignore"):  # Of attributes that it means to drop.
        return spec.compile()


def random_commands(twin, runs: int, steps: int) -> np.ndarray:
    """(runs, steps, actuators), over each one's range, or else from -1 to 1."""
    low, high = np.where(twin.actuator_ctrllimited[:, None], twin.actuator_ctrlrange, [-1, 1]).T
    drawn = np.random.default_rng(0).uniform(low, high, (runs, -(-steps // HOLD), twin.nu))
    return drawn.repeat(HOLD, axis=1)[:, :steps]
