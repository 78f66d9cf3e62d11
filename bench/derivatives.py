"""Takes the gradient in every parameter of every shipped scene and catalogue scenario.

    python -m bench.derivatives [NAME ...]

The function is a random blend of all bodies' poses and velocities at ten instants. Each parameter
is also nudged, as if in the file. It exits with status 1 if a gradient is not finite, or if it is
zero where the function has a slope.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator
from pathlib import Path

import jax
import numpy as np

import jaxsim

SCENES = Path(__file__).parent.parent / "scenes"
STEPS, SAMPLES = 500, 10
NUDGES = 1e-5, 1e-6  # Relative, or absolute from 0. There is a slope if both find the same one.


def subjects() -> Iterator[tuple[str, jaxsim.Scene, list[str]]]:
    """A scenario comes twice, as its own parameters set the fields of its file."""
    for path in sorted(SCENES.glob("*/*.*")):
        if path.suffix in (".json", ".rig", ".urdf"):
            yield path.stem, (scene := jaxsim.load(path)), list(scene.parameters())
    for entry in jaxsim.catalogue():
        scene = jaxsim.scenario(entry["id"])
        own = [name for name in scene.parameters() if "." not in name]
        yield entry["id"], scene, own
        yield f"{entry['id']}, its fields", scene, [x for x in scene.parameters() if x not in own]


def blend(scene: jaxsim.Scene, steps: int = STEPS, backend: str = "fused") -> Callable:
    def function(values: dict):
        model, state = scene.compile(values, backend=backend)
        path = jaxsim.rollout(model, state, steps, steps // SAMPLES)
        series = [x for body in scene.bodies for x in path.body(body).values()]
        random = np.random.default_rng(0)
        return sum((random.normal(size=x.shape) * x).sum() for x in series)

    return function


def nudged_slope(function: Callable, values: dict[str, float], name: str, middle: float) -> float:
    """From one side, since a value may be on its bound. NaN if there is no clear slope."""
    value = values[name]
    for side in (1, -1):
        try:
            changes = side * np.array(NUDGES) * (abs(value) or 1)
            rises = np.array([function(values | {name: value + x}) - middle for x in changes])
        except jaxsim.SceneError:
            continue
        wide, narrow = rises / changes
        is_clear = abs(rises[1]) > 1e-11 * abs(middle) and abs(wide - narrow) < 0.01 * abs(narrow)
        return narrow if is_clear else np.nan
    return np.nan


def slopes(function: Callable, values: dict[str, float]) -> tuple[np.ndarray, np.ndarray]:
    """The gradient, and what nudging finds."""
    middle, gradient = function(values), jax.grad(function)(values)
    nudged = [nudged_slope(function, values, name, middle) for name in values]
    return np.array([gradient[name] for name in values]), np.array(nudged)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="a file's stem or a scenario's id")
    chosen, totals = parser.parse_args().names, np.zeros(5, int)
    jax.config.update("jax_enable_x64", True)
    warnings.filterwarnings("ignore", ".*stale")
    print("| Scene | Parameters | Not finite | With a slope | Of those, zero | Over 1 % off |")
    print("|---" * 6 + "|")
    for title, scene, names in subjects():
        if chosen and title.partition(",")[0] not in chosen:
            continue
        found, nudged = slopes(blend(scene), {name: scene.parameters()[name] for name in names})
        sloped, is_off = np.isfinite(nudged), abs(found - nudged) > 0.01 * abs(nudged)
        flags = [np.ones_like(sloped), ~np.isfinite(found), sloped, sloped & (found == 0), is_off]
        totals += (counts := np.sum(flags, axis=1))
        print(f"| {title} | {' | '.join(map(str, counts))} |", flush=True)
        for i in np.flatnonzero(flags[1] | is_off)[:12]:
            print(f"    {names[i]}: {found[i]:.6g}, nudged {nudged[i]:.6g}", file=sys.stderr)
    print(f"| All | {' | '.join(map(str, totals))} |")
    return int(totals[1] + totals[3] > 0 or not totals[0])


if __name__ == "__main__":
    sys.exit(main())
