"""Two checks of large sweeps. Neither is timed.

python -m bench.sweeps mixed       1,000 planar files of 10 structures, against their own runs
python -m bench.sweeps streamed    The memory that 2 GB of trajectories take on the way to disk
"""

import argparse
import resource
import sys
import tempfile
import warnings
from pathlib import Path
from unittest import mock

import jax
import numpy as np

import jaxsim
from jaxsim._compiler import program

ROOT = Path(__file__).parent.parent
SCENARIOS = ("projectile", "atwood", "incline-friction", "simple-pendulum", "circular-orbit")
COPIES = 100
SECONDS = 1.0
ROUNDING = 1e-9  # Relative to 1 or the value, whichever is more.
MOST_MB = 1000


def write_files(folder: Path) -> int:
    """Each copy has its own masses, gravity and step. Returns the count of structures."""
    originals = [*map(jaxsim.load, sorted((ROOT / "scenes" / "planar").glob("*.json")))]
    originals += map(jaxsim.scenario, SCENARIOS)
    random = np.random.default_rng(0)
    for kind, scene in enumerate(originals):
        values = scene.parameters() | {"world.dt": 1e-3}
        varied = [name for name in values if name.endswith((".mass", "gravity.y", "world.dt"))]
        for copy in range(COPIES):
            changes = {name: values[name] * random.uniform(0.8, 1.2) for name in varied}
            scene.replace(changes).save(folder / f"{copy:03}-{kind}.json")
    return len(originals)


def mixed(folder: Path) -> bool:
    structures, compiled = write_files(folder), []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, *_, **__: compiled.append(event.endswith("backend_compile_duration"))
    )
    with mock.patch.object(program, "Kernel", wraps=program.Kernel) as kernels:
        table = jaxsim.sweep(folder, until=SECONDS, backend="fused")
    count, outcome = sum(compiled), table.attrs["outcome"]
    print(
        f"{outcome}. {count} compilations ({structures}), of {kernels.call_count} native kernels."
    )

    worst, identical, same_status = 0.0, 0, True
    for name in table["scene"].values:
        scene, row = jaxsim.load(folder / name), table.sel(scene=name)
        run = scene.run(SECONDS, round(SECONDS / scene.dt), backend="fused")
        errors = [
            np.max(abs(row[f"{body}.{key}"].values - own[-1]) / np.maximum(abs(own[-1]), 1))
            for body in scene.bodies
            for key, own in run.body(body).items()
            if f"{body}.{key}" in row
            and not (row[f"{body}.{key}"].isnull().all() and (own == own[0]).all())
        ]
        worst, identical = np.max([worst, *errors]), identical + (not any(errors))
        same_status &= run.status == row["status"]
    print(f"{identical} equal their own runs to the bit, and all to {worst:.1e} ({ROUNDING}).")
    return count <= structures and worst <= ROUNDING and same_status


def streamed(folder: Path) -> bool:
    grid = {"angle": np.linspace(10, 80, 1250), "speed": np.linspace(20, 40, 1000)}
    scene, out = jaxsim.scenario("projectile"), folder / "throws.nc"
    with jaxsim.sweep(scene, grid, 0.1, ["ball.position"], record_every=1, out=out) as table:
        last = table["ball.position"][-1, -1, -1, 0].item()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
    size = out.stat().st_size / 1e6
    print(f"{table.attrs['outcome']}: {size:,.0f} MB on disk, {peak:.0f} MB in memory ({MOST_MB}).")
    return peak < MOST_MB and abs(last - 4 * np.cos(np.radians(80))) < ROUNDING


def main() -> None:
    checks = {"mixed": mixed, "streamed": streamed}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("check", choices=checks)
    check = checks[parser.parse_args().check]
    warnings.filterwarnings("ignore", ".*answers")
    with tempfile.TemporaryDirectory() as folder:
        sys.exit(not check(Path(folder)))


if __name__ == "__main__":
    main()
