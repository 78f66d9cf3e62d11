"""Takes the gradient in every parameter of every shipped scene and catalogue scenario.

    python -m bench.derivatives [NAME ...]

The function is a random blend of the bodies' motion, the joints' motion and forces, and the
energies, at ten instants. Up to 30 parameters are also nudged both ways, as if in the file. A slope
is smooth if both ways find it, and otherwise at a kink or on a bound. It exits with status 1 if a
gradient is not finite, or if it is zero where there is a smooth slope.
"""

import argparse
import sys
import warnings
from collections.abc import Callable, Iterator

import jax
import numpy as np

import jaxsim
from bench.scenes import shipped_files

STEPS, SAMPLES, MOST_NUDGED = 500, 10, 30
NUDGES = 1e-5, 1e-6  # Relative, or absolute from 0. There is a slope if both find the same one.


def subjects() -> Iterator[tuple[str, jaxsim.Scene, list[str]]]:
    """A scenario comes twice, as its own parameters set the fields of its file."""
    for path in shipped_files():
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
        series += [x for joint in scene.joints for x in path.joint(joint).values()]
        series = [x for x in (*series, *path.energy().values()) if x.dtype != bool]
        random = np.random.default_rng(0)
        return sum((random.normal(size=x.shape) * x).sum() for x in series)

    return function


def nudged_slope(function: Callable, values: dict, name: str, side: int, middle: float) -> float:
    """NaN if there is no clear slope on this side, or the file could not hold such a value."""
    changes = side * np.array(NUDGES) * (abs(values[name]) or 1)
    try:
        rises = np.array([function(values | {name: values[name] + x}) - middle for x in changes])
    except jaxsim.SceneError:
        return np.nan
    wide, narrow = rises / changes
    return narrow if abs(rises[1]) > 1e-11 * abs(middle) and agree(wide, narrow) else np.nan


def agree(one, other):
    return abs(one - other) < 0.01 * abs(other)


def slopes(function: Callable, values: dict[str, float], most: int | None = None) -> np.ndarray:
    """Three rows: the gradient, and what nudging finds above and below."""
    middle, gradient = function(values), jax.grad(function)(values)
    found = np.full((3, len(values)), np.nan)
    found[0] = [gradient[name] for name in values]
    for i in np.random.default_rng(0).permutation(len(values))[:most]:
        found[1:, i] = [nudged_slope(function, values, [*values][i], x, middle) for x in (1, -1)]
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="a file's stem or a scenario's id")
    chosen, totals = parser.parse_args().names, np.zeros(5, int)
    jax.config.update("jax_enable_x64", True)
    warnings.filterwarnings("ignore", ".*stale")
    print("| Scene | Parameters | Not finite | Smooth | Of those, zero | Over 1 % off |")
    print("|---" * 6 + "|")
    for title, scene, names in subjects():
        if chosen and title.partition(",")[0] not in chosen:
            continue
        values = {name: scene.parameters()[name] for name in names}
        found, above, below = slopes(blend(scene), values, MOST_NUDGED)
        smooth, is_lost = agree(above, below), ~np.isfinite(found)
        is_off = smooth & ~agree(found, (above + below) / 2)
        flags = [np.ones_like(smooth), is_lost, smooth, smooth & (found == 0), is_off]
        totals += (counts := np.sum(flags, axis=1))
        print(f"| {title} | {' | '.join(map(str, counts))} |", flush=True)
        for i in np.flatnonzero(is_lost | is_off)[:12]:
            print(f"    {names[i]}: {found[i]:.6g}, nudged {above[i]:.6g}", file=sys.stderr)
    print(f"| All | {' | '.join(map(str, totals))} |")
    return int(totals[1] + totals[3] > 0 or not totals[0])


if __name__ == "__main__":
    sys.exit(main())
