"""Times a value with its gradient against the value alone, and measures a long gradient's memory.

    python -m bench.gradients

The gradient is of the last body's final position in every parameter of the scene, in float64.
"""

import sys

import jax
import numpy as np

import jaxsim
from bench.processes import fresh_processes
from bench.scenes import STEPS, shipped, variations
from bench.speed import REPEATS, peak_megabytes, timed

MOST_COST = 6
RUNS = 1024
LONG_STEPS, LONG_MB = 100_000, 1000
SMALL_SWING = 1.0  # Degrees. A wide swing is chaotic: in 200 s its true gradient overflows.


def objective(scene: jaxsim.Scene, steps: int):
    """A function of a vector of all the parameters, and that vector."""
    values = scene.parameters()

    def function(vector):
        path = jaxsim.rollout(*scene.compile(dict(zip(values, vector, strict=True))), steps, steps)
        return path.body(scene.bodies[-1])["position"][-1].sum()

    return function, np.array([*values.values()])


def cost(name: str) -> tuple[str, bool]:
    scene = shipped(name)
    function, vector = objective(scene, STEPS)
    batch = np.tile(vector, (RUNS, 1))
    batch[:, list(scene.parameters()).index("world.gravity.y")] *= variations(RUNS)[1]
    cells, met = [], True
    for mapping, given in ((jax.vmap, batch), (lambda same: same, vector)):
        both = [jax.jit(mapping(own)) for own in (function, jax.value_and_grad(function))]
        calls = [lambda own=own: jax.block_until_ready(own(given)) for own in both]
        first = [timed(call) for call in calls]
        value, gradient = np.min([[timed(call) for call in calls] for _ in range(REPEATS)], axis=0)
        met &= gradient < MOST_COST * value and bool(np.isfinite(calls[1]()[1]).all())
        cells += [f"{1e3 * value:.3g}", f"{gradient / value:.1f} ({MOST_COST})", f"{first[1]:.0f}"]
    return f"| {name} | {len(vector)} | {' | '.join(cells)} |", met


def memory() -> tuple[str, bool]:
    chain = shipped("chain8")
    tilt = np.radians(SMALL_SWING)
    function, vector = objective(
        chain.replace({"world.gravity": 9.81 * np.array([np.cos(tilt), np.sin(tilt), 0])}),
        LONG_STEPS,
    )
    gradient = jax.block_until_ready(jax.jit(jax.grad(function))(vector))
    peak = peak_megabytes()
    line = f"\nThe gradient of {LONG_STEPS:,} steps of chain8 peaks at {peak:.0f} MB ({LONG_MB})."
    return line, peak < LONG_MB and bool(np.isfinite(gradient).all())


def in_float64(job, *arguments):
    with jax.enable_x64(True):
        return job(*arguments)


def main() -> int:
    columns = " | Value, ms | With gradient, times | First call, s"
    print(f"| Scene | Parameters{columns.replace('Value', f'{RUNS:,} runs')}", end="")
    print(f"{columns.replace('Value', 'One run')} |\n{'|---' * 8}|")
    all_met = True
    with fresh_processes() as pool:
        for job in [*((cost, name) for name in ("chain2", "chain8", "cube")), (memory,)]:
            line, met = pool.submit(in_float64, *job).result()
            print(line if met else f"{line} MISSED", flush=True)
            all_met &= met
    return 0 if all_met else 1


if __name__ == "__main__":
    sys.exit(main())
