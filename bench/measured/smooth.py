"""A thrown ball and three kinds of pendulum.

A string pendulum is a point mass on a hinge. Its length, linear damping and initial state are
fitted to the angle in the first 12 s of each video, always from a guess of 0.87 m. The reference is
a separate fit of the same model.

The arm's centre of mass, damping and initial state are fitted to each 9 s piece by itself. Every
possible piece lies within one of 57 pieces of 9.49 s, which are fitted too, so the largest RMS over
any 9 s of their residuals bounds them all.

The double pendulum uses its authors' 26 pieces of 2.67 s. Free swings fix six numbers, so the
masses, gravity and the lower arm's centre of mass are held at the authors' values, rounded, and the
other six parameters are shared by all pieces. The errors are of both absolute angles.
"""

from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas

import jaxsim
from bench.measured import SCENES, Figure, at_most, near

# m: a point mass with linear drag, fitted to the same 12 s by the notes that come with the data.
STRING_LENGTHS = {
    "length-1137mm": 1.168,
    "length-0870mm": 0.896,
    "length-0641mm": 0.672,
    "mass-1012g": 0.915,
    "long-decay": 1.063,
}
ARM_PIECE, ARM_STRIDE = 901, 50  # Rows: 9 s, and 0.5 s from one piece to the next.
# Kaheman et al. fitted these to the same pieces.
AUTHORS_DOUBLE = {
    "world.gravity.y": -9.80858,
    "upper.mass": 0.0938440,
    "upper.centerOfMass.y": 0.108565,
    "upper.inertia.2": 4.37529e-4,
    "lower.mass": 0.137596,
    "lower.centerOfMass.y": 0.116779,
    "lower.inertia.2": 1.26883e-3,
    "elbow.anchorB.y": 0.172719,
    "shoulder.damping": 2.37143e-4,
    "elbow.damping": 1e-5,
}


def fit_ball(file: Path) -> jaxsim.Fit:
    start = {f"ball.{key}.{axis}": (-10, 10) for key in ("position", "velocity") for axis in "xy"}
    scene, parameters = jaxsim.load(SCENES / "thrown-ball.json"), {"world.gravity.y": (-20, -1)}
    return jaxsim.fit(scene, file, parameters | start, columns={("x", "y"): "ball.position"})


def thrown_ball(folder: Path) -> Iterator[Figure]:
    fit = fit_ball(folder / "data2_avimeca3.txt")
    yield near("g from the AviMéca file", -fit.values["world.gravity.y"], 9.60, 0.05, "m/s²")
    yield Figure("its standard error", f"{fit.errors['world.gravity.y']:.2g} m/s²")


def _fit_swing(scene: jaxsim.Scene, t, angle, rate, parameters: dict) -> jaxsim.Fit:
    """The initial angle and rate are fitted too, starting from the first measured ones."""
    first, speed = np.degrees([angle[0], rate])
    initial = {"pivot.position": (first - 15, first + 15)}
    initial["pivot.velocity"] = (speed - 100, speed + 100)
    recording = jaxsim.Recording({"t": t, "angle": angle}, initial, start=t[0])
    return jaxsim.fit(scene, recording, parameters, columns={"angle": "pivot.position"})


def fit_string(file: Path) -> jaxsim.Fit:
    if file.name.startswith("length"):
        track = jaxsim.Recording(file)
        angle = np.arctan2(track["x"], -track["y"])
    else:  # These call the time X and the angle Y.
        track = jaxsim.Recording(file, time="X")
        angle = track["Y"]
    scene, early = jaxsim.load(SCENES / "string-pendulum.rig"), track.t <= 12
    parameters = {"bob.centerOfMass.y": (-2, -0.3), "pivot.damping": (0, 1)}
    return _fit_swing(scene, track.t[early], angle[early], 0, parameters)


def string_pendulums(folder: Path) -> Iterator[Figure]:
    for name, reference in STRING_LENGTHS.items():
        fit = fit_string(folder / f"{name}.csv")
        length, label = -fit.values["bob.centerOfMass.y"], f"{name} ({fit.rms:.3f} rad RMS)"
        yield near(label, length, reference, 0.01 * reference, "m")


def fit_arm(scene: jaxsim.Scene, swing: jaxsim.Recording, rows: slice) -> jaxsim.Fit:
    parameters = {"arm.centerOfMass.y": (0.1, 0.2), "pivot.damping": (0, 0.01)}
    rate = swing["omega1"][rows.start]
    return _fit_swing(scene, swing.t[rows], swing["theta1"][rows], rate, parameters)


def single_arm(folder: Path) -> Iterator[Figure]:
    scene, swing = jaxsim.load(SCENES / "arm-pendulum.rig"), jaxsim.Recording(folder / "single.csv")

    def fits(rows: int) -> list[jaxsim.Fit]:
        last = len(swing.t) - rows
        firsts = [*range(0, last, ARM_STRIDE), last]
        return [fit_arm(scene, swing, slice(first, first + rows)) for first in firsts]

    rms = [fit.rms for fit in fits(ARM_PIECE)]
    yield Figure(f"RMS, best of {len(rms)} pieces of 9 s", f"{min(rms):.3g} rad")
    yield at_most("RMS, worst of them", max(rms), 0.003, "rad")
    # Every piece lies within one of these longer ones, whose fit its own best can only improve on.
    longer = fits(ARM_PIECE + ARM_STRIDE - 1)
    squares = [(fit.residuals["angle"] ** 2).rolling(ARM_PIECE).mean().max() for fit in longer]
    label = f"RMS, bound on all {len(swing.t) - ARM_PIECE + 1:,} pieces"
    yield at_most(label, np.sqrt(np.max(squares)), 0.003, "rad")


def double_pieces(folder: Path, is_fitted: bool) -> Iterator[jaxsim.Recording]:
    """The authors' 26 pieces of 2,667 samples at 1 kHz, each from its recorded state or near it."""
    table = pandas.read_csv(folder / "double.csv")
    for first, stop in pairwise(np.ceil(np.arange(27) * 2667 / 10).astype(int)):
        row, initial = table.iloc[first], {}
        for key, name, margin in (("position", "theta", 2), ("velocity", "omega", 30)):
            upper, lower = np.degrees([row[f"{name}1"], row[f"{name}2"]])
            # The recorded angles are absolute, and a joint's is relative.
            for joint, value in (("shoulder", upper), ("elbow", lower - upper)):
                initial[f"{joint}.{key}"] = (value - margin, value + margin) if is_fitted else value
        yield jaxsim.Recording(table[first:stop], initial, start=row["t"])


def fit_double(scene: jaxsim.Scene, pieces: list[jaxsim.Recording], parameters: dict) -> jaxsim.Fit:
    columns = {"theta1": "shoulder.position", "theta2": _lower_angle}
    return jaxsim.fit(scene, pieces, parameters, columns)


def _lower_angle(path: jaxsim.Path):
    return path.joint("shoulder")["position"] + path.joint("elbow")["position"]


def rms_of_pieces(fit: jaxsim.Fit) -> pandas.Series:
    return np.sqrt((fit.residuals**2).mean(axis=1).groupby("recording").mean())


def double_arm(folder: Path) -> Iterator[Figure]:
    scene = jaxsim.load(SCENES / "double-pendulum.rig")
    # Free swings fix six numbers, so the masses, g and the lower arm's centre are held.
    parameters = {
        "upper.centerOfMass.y": (0.02, 0.2),
        "upper.inertia.2": (1e-5, 0.003),
        "lower.inertia.2": (1e-5, 0.003),
        "elbow.anchorB.y": (0.1, 0.3),
        "shoulder.damping": (0, 0.01),
        "elbow.damping": (0, 0.01),
    }
    start = scene
    for label, is_fitted in (("recorded starts", False), ("fitted starts", True)):
        pieces = list(double_pieces(folder, is_fitted))
        fit = fit_double(start, pieces, parameters)
        authors = fit_double(scene.replace(AUTHORS_DOUBLE), pieces, {})
        ours, theirs = rms_of_pieces(fit), rms_of_pieces(authors)
        yield at_most(f"{label}: RMS, against the authors'", fit.rms, authors.rms, "rad")
        yield at_most(f"{label}: the worst piece", ours.max(), theirs.max(), "rad")
        yield Figure(f"{label}: pieces closer than theirs", f"{(ours < theirs).sum()} of 26")
        start = fit.scene
    for name, value in fit.values.items():
        yield Figure(f"{name} (the authors')", f"{value:.4g} ({AUTHORS_DOUBLE[name]:.4g})")
