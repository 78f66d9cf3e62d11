"""Measures what a notebook meets over hours: memory as structures come and go, and Ctrl-C.

    python -m bench.notebook [--structures 400] [memory] [interrupts]

`memory` runs scenes of ever new structures in one process, from an empty cache. It sweeps every
fourth as well, and takes a gradient of every eighth. `interrupts` presses Ctrl-C a second into a
call that would take hours, and times how long it is until a short call has returned.
"""

import argparse
import dataclasses
import gc
import itertools
import os
import pathlib
import signal
import sys
import threading
import time
import warnings

import jax
import jax.numpy as jnp
import numpy as np

import jaxsim
from bench.parts import parse_parts
from bench.scenes import shipped

LATENCY_TARGET = 1.0  # s
GROWTH_TARGET = 0.5  # MB for each structure over the last third, by when the caches are full.
SHAPES = [
    None,
    {"kind": "sphere", "radius": 0.1},
    {"kind": "capsule", "radius": 0.05, "height": 0.3},
]


def resident_megabytes() -> float:
    pages = int(pathlib.Path("/proc/self/statm").read_text().split()[1])
    return pages * os.sysconf("SC_PAGE_SIZE") / 1e6


def structures():
    """Loose bodies, of which each has no shape or one of two."""
    for count in itertools.count(1):
        for shapes in itertools.product(SHAPES, repeat=count):
            entities = []
            for i, shape in enumerate(shapes):
                parts = {"rig.spatial.transform": {"position": [i, 1, 0]}, "rig.sim.rigidbody": {}}
                parts |= {"rig.sim.collider": shape} if shape else {}
                entities.append({"id": f"b{i}", "components": parts})
            yield jaxsim.from_dict(shipped("cube").to_dict() | {"entities": entities})


def height(model, state, velocity, steps):
    moving = dataclasses.replace(state, velocity=velocity)
    return jaxsim.rollout(model, moving, steps, steps).state.position[-1, 1]


def memory(count: int) -> bool:
    print("| Structures | Resident, MB |\n|---|---|")
    sizes = []
    for done, scene in enumerate(itertools.islice(structures(), count), 1):
        scene.run(0.01)
        if done % 4 == 0:
            jaxsim.sweep(scene, {"b0.mass": [1, 2]}, 0.01, progress=False)
        if done % 8 == 0:
            model, state = scene.compile()
            jax.grad(height, 2)(model, state, state.velocity, 3)
        sizes.append(resident_megabytes())
        if done % 8 == 0:
            print(f"| {done} | {sizes[-1]:,.0f} |", flush=True)
    last = sizes[2 * count // 3 :]
    growth = np.polyfit(range(len(last)), last, 1)[0]
    before = sys.getallocatedblocks()
    jax.clear_caches()
    gc.collect()
    print(f"\nOver the last third, {growth:.1f} MB for each structure ({GROWTH_TARGET}).")
    print(
        f"jax.clear_caches() takes Python's objects from {before:,} to "
        f"{sys.getallocatedblocks():,}, and leaves {resident_megabytes():,.0f} MB resident.\n"
    )
    return growth <= GROWTH_TARGET


def calls():
    """Each is long or short, by its argument."""
    cube = shipped("cube")
    model, state = cube.compile()

    def fit(is_long):
        table = {"t": np.array([0, 0.5, 1]) * (1e6 if is_long else 0.1), "y": [0.1, 0.1, 0.1]}
        jaxsim.fit(cube, table, {"cube.mass": (1, 2)}, {"y": "cube.position.y"}, progress=False)

    def batch(function, runs, steps):
        """A count of steps is static, so the short call is of another function."""
        velocities = jnp.broadcast_to(state.velocity, (runs, *state.velocity.shape))
        long, short = (
            jax.jit(jax.vmap(lambda v, n=n: function(model, state, v, n)))
            .lower(velocities)
            .compile()
            for n in (steps, 1)
        )
        return lambda is_long: (long if is_long else short)(velocities).block_until_ready()

    masses = {"cube.mass": np.linspace(1, 2, 64)}
    yield "`run`", lambda is_long: cube.run(1e6 if is_long else 0.1, record_every=10**9)
    yield "`sweep`", lambda is_long: jaxsim.sweep(cube, masses, 1e6 * is_long, progress=False)
    yield "`fit`", fit
    yield "`jit` of one long `rollout`", batch(height, 1, 10**9)
    yield "`jit` of 20,000 short ones", batch(height, 20_000, 10**4)
    yield "`jit` of a gradient", batch(jax.grad(height, 2), 64, 10**7)


def interrupts() -> bool:
    print("| Call | `KeyboardInterrupt`, s | The next call's end, s |\n|---|---|---|")
    all_met = True
    for name, call in calls():
        call(False)
        pressed = time.perf_counter() + 1
        threading.Timer(1, signal.pthread_kill, (threading.get_ident(), signal.SIGINT)).start()
        try:
            call(True)
        except KeyboardInterrupt:
            raised = time.perf_counter() - pressed
        else:
            raise RuntimeError(f"{name} ended before it was interrupted")
        call(False)
        ended = time.perf_counter() - pressed
        all_met &= (met := ended <= LATENCY_TARGET)
        print(f"| {name} | {raised:.2f} | {ended:.2f} |" + " MISSED" * (not met), flush=True)
    return all_met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--structures", type=int, default=400)
    parts = {"memory": lambda: memory(arguments.structures), "interrupts": interrupts}
    arguments = parse_parts(parser, parts)
    os.environ["JAXSIM_CACHE"] = "off"
    warnings.simplefilter("ignore", jaxsim.SceneWarning)
    met = [parts[name]() for name in arguments.parts]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
