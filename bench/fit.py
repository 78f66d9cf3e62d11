"""Times a fit from a cold start, and checks what fits say of values that the data leave open.

    python -m bench.fit [pendulum] [atwood] [thresholds] [coverage] [--backend xla]

The data come from SciPy's integrator and from closed forms. It exits 1 if a target is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from scipy.integrate import solve_ivp

import jaxsim

G = 9.8
MOST_SECONDS = 30


def planar(*bodies, **lists):
    world = {"gravity": [0, -G], "dt": 0.001}
    return jaxsim.from_dict({"schema": 1, "title": "t", "world": world, "bodies": bodies, **lists})


def particle(id, position):
    return {"id": id, "kind": "particle", "shape": {"circle": 0}, "mass": 1, "position": position}


STONE = planar(particle("stone", [0, 0]))
SPRING = {"a": {"fixed": [-5, 0]}, "b": {"body": {"id": "bob"}}, "stiffness": 20, "rest_length": 5}
OSCILLATOR = planar(
    particle("bob", [0.1, 0]),
    forces=[{"spring": SPRING}, {"linear_drag": {"body": "bob", "coefficient": 0.1}}],
).replace({"world.gravity.y": 0})


def noisy(values, sigma=1e-3):
    return np.random.default_rng(0).normal(values, sigma)


def pendulum(backend):
    """A rod of 1 m with no drag, to 10 s of one of 0.8 m, by the command in a new process."""
    length, drag, angle, t = 0.8, 0.15, 0.6, np.arange(1001) / 100

    def rates(_, y):
        return y[1], -G / length * np.sin(y[0]) - drag * y[1]

    swing = solve_ivp(rates, (0, 10), (angle, 0), t_eval=t, rtol=1e-11, atol=1e-12).y[0]
    scene = planar(
        particle("bob", [np.sin(angle), -np.cos(angle)]),
        constraints=[{"rod": {"a": {"fixed": [0, 0]}, "b": {"body": {"id": "bob"}}, "length": 1}}],
        forces=[{"linear_drag": {"body": "bob", "coefficient": 0}}],
    )
    names = "constraints.0.rod.length", "forces.0.linear_drag.coefficient"
    with tempfile.TemporaryDirectory() as folder:
        file, data, out = (Path(folder, name) for name in ("a.json", "a.csv", "fitted.json"))
        scene.save(file)
        table = np.c_[t, noisy(length * np.sin(swing))]
        np.savetxt(data, table, delimiter=",", header="t,x", comments="")
        command = [sys.executable, "-m", "jaxsim", "fit", file, data, "--out", out]
        command += ["--fit", f"{names[0]}=0.2:3", "--fit", f"{names[1]}=0:2"]
        command += ["--column", "x=bob.position.x", "--backend", backend]
        started = time.perf_counter()
        subprocess.run(command, check=True, env=os.environ | {"JAXSIM_CACHE": "off"})
        seconds, found = time.perf_counter() - started, jaxsim.load(out).parameters()
    print(f"{seconds:.1f} s from a cold start (target: under {MOST_SECONDS} s)")
    is_right = np.allclose([found[name] for name in names], [length, drag], rtol=2e-3)
    return is_right and seconds < MOST_SECONDS


def atwood(backend):
    """Both masses, to the fall of one: only their ratio, 2/3, is known."""
    scene, t = jaxsim.scenario("atwood", m1=1, m2=1.2), np.arange(1, 51) / 50
    y = scene.parameters()["m2.position.y"] - G * (3 - 2) / (3 + 2) * t**2 / 2
    masses = {"m1.mass": (0.1, 10), "m2.mass": (0.1, 10)}
    data = {"t": t, "y": noisy(y)}
    print(fit := jaxsim.fit(scene, data, masses, {"y": "m2.position.y"}, backend=backend))
    ratio = fit.values["m1.mass"] / fit.values["m2.mass"]
    return abs(ratio - 2 / 3) < 3e-4 and any("their ratio" in line for line in fit.warnings)


def thresholds(backend):
    """A block that is pushed from rest: its static friction only decides whether it moves."""
    floor = {
        "id": "floor",
        "kind": "static",
        "shape": {"halfplane": {"normal": [0, 1], "offset": 0}},
    }
    block = {"id": "block", "kind": "particle", "shape": {"circle": 0.1}, "mass": 1}
    scene = planar(
        floor | {"position": [0, 0]},
        block | {"position": [0, 0.1], "friction": [0.2, 0.1]},
        forces=[{"applied": {"body": "block", "force": [6, 0]}}],
    )
    t, ranges = np.arange(1, 51) / 50, {"block.friction.0": (0.2, 1), "block.friction.1": (0, 0.2)}
    data = {"t": t, "x": noisy((6 - 0.15 * G) * t**2 / 2)}
    print(fit := jaxsim.fit(scene, data, ranges, {"x": "block.position.x"}, backend=backend))
    is_named = any("'block.friction.0' acts as a threshold" in line for line in fit.warnings)
    return is_named and abs(fit.values["block.friction.1"] - 0.15) < 1e-3


def oscillation(random, backend):
    """Two columns at uneven times, which differ in their noise, and the fit is not told so."""
    t, truth = np.sort(random.uniform(0, 2, 40)), np.array([25, 0.4])
    decay, rate = truth[1] / 2, np.sqrt(truth[0] - truth[1] ** 2 / 4)
    x = 0.1 * np.exp(-decay * t) * (np.cos(rate * t) + decay / rate * np.sin(rate * t))
    v = -0.1 * np.exp(-decay * t) * truth[0] / rate * np.sin(rate * t)
    data = {"t": t, "x": random.normal(x, 0.001), "v": random.normal(v, 0.03)}
    ranges = {"forces.0.spring.stiffness": (1, 200), "forces.1.linear_drag.coefficient": (0, 2)}
    columns = {"x": "bob.position.x", "v": "bob.velocity.x"}
    fit = jaxsim.fit(OSCILLATOR, data, ranges, columns, backend=backend)
    return list(fit.values.values()) - truth, list(fit.errors.values())


def throw(random, backend, outliers=0.0, **options):
    """A stone's gravity, which is shared, and its first speed, which is the recording's own."""
    t = np.arange(60) / 50
    sigma = np.where(random.random(len(t)) < outliers, 0.3, 0.01)
    start = {"stone.position.y": (-9, 9), "stone.velocity.y": (-20, 20)}
    data = jaxsim.Recording({"t": t, "y": random.normal(3 * t - 4.5 * t**2, sigma)}, start)
    gravity, columns = {"world.gravity.y": (-20, 0)}, {"y": "stone.position.y"}
    fit = jaxsim.fit(STONE, data, gravity, columns, backend=backend, **options)
    misses = fit.values["world.gravity.y"] + 9, fit.initial.iloc[0, 1] - 3
    return misses, (fit.errors["world.gravity.y"], fit.initial_errors.iloc[0, 1])


def coverage(backend):
    """The share of 200 trials in which 1.96 standard errors cover each of two true values."""
    shares = []
    for label, trial in {
        "oscillator": oscillation,
        "throw in three windows": partial(throw, window=0.4),
        "throw with 5 % outliers, huber": partial(throw, outliers=0.05, loss="huber"),
        "throw with 5 % outliers, cauchy": partial(throw, outliers=0.05, loss="cauchy"),
    }.items():
        random = np.random.default_rng(0)
        misses, errors = np.stack([trial(random, backend) for _ in range(200)], axis=1)
        shares.append(np.mean(np.abs(misses) < 1.96 * errors, axis=0))
        print(f"{label}: {shares[-1][0]:.1%} and {shares[-1][1]:.1%} (target: 90 to 99 %)")
    return np.min(shares) >= 0.9 and np.max(shares) <= 0.99


if __name__ == "__main__":
    checks = {check.__name__: check for check in (pendulum, atwood, thresholds, coverage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=list(checks))
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)  # A printed fit lists them.
    missed = [name for name in arguments.names if not checks[name](arguments.backend)]
    sys.exit(f"missed: {', '.join(missed)}" if missed else 0)
