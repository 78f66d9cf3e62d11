"""What must hold for any run whose status is ok, tried on random scenes.

    python -m bench.properties [--scenes 10000] [--part 0/1] [FAMILY ...]

It prints the share of each family that is flagged, and exits with status 1 if any ok run is wrong.

The scenes have every joint and shape, with masses, sizes, speeds and stiffnesses drawn over six
decades, and run for 200 steps of 1 ms. A run that is ok must:

- gain no energy, to 5 % of its greatest kinetic energy;
- keep its momentum to 1e-6, and its angular momentum to 1e-3, if nothing outside acts;
- stay out of its room's walls, to 5 % of the bodies' size;
- agree with a tenth of the step to 2 % of its size and path, plus g dt times the duration.

The last is waived for a chaotic scene: one where a change of 0.1 % in its speeds and masses, or
halving the finer step, uses a quarter of the tolerance.
"""

import argparse
import collections
import sys
import warnings
import zlib
from collections.abc import Iterator

import numpy as np
from scipy.spatial.transform import Rotation

import jaxsim
from bench.random_scenes import DT, FAMILIES, Draw, Family

STEPS = 200
ENERGY = 0.05  # Of the greatest kinetic energy. The longest part that is trusted swings it by 3 %.
MOMENTUM = 1e-6  # Of the sum of the bodies' own: the tolerance of a joint that is a row.
DEPTH = 0.05  # Of the scene's size. A pair may sink in by an eighth of the thinner one's.
DISTANCE = 0.02  # Of the scene's size and a body's path, at a tenth of the step.
NUDGE = 1e-3  # A scene is chaotic if such a change, or half the step, does a quarter of that.


def _series(run: jaxsim.Run, key: str) -> np.ndarray:
    """(bodies, samples, ...) of those that move."""
    return np.array([run.body(name)[key] for name in run.labels if name.startswith("b")])


def _gain(run: jaxsim.Run, masses: np.ndarray, draw: Draw) -> float:
    energy = run.energy()
    total = energy["kinetic"] + energy["potential"]
    settling = 16 * masses.sum() * (draw.gravity * DT) ** 2  # A fall through the slow speed.
    return (total - total[0]).max() / (ENERGY * energy["kinetic"].max() + settling)


def _drift(run: jaxsim.Run, masses: np.ndarray) -> float:
    momenta = masses[:, None, None] * _series(run, "velocity")
    total = momenta.sum(axis=0)[1:]  # The first sample may show what the joints forbid.
    return np.abs(total - total[0]).max() / (MOMENTUM * np.abs(momenta).sum(axis=0).max())


def _turning_drift(scene: jaxsim.Scene, run: jaxsim.Run) -> float:
    """Of the angular momentum. Friction acts at one point of two bodies that move within a step."""
    model, place, velocity = scene.compile()[0], _series(run, "position"), _series(run, "velocity")
    mass, inertia = (np.asarray(x)[1:] for x in (model.links.mass, model.links.inertia))
    spin = _series(run, "angular_velocity")
    if place.shape[-1] == 2:
        orbit = place[..., 0] * velocity[..., 1] - place[..., 1] * velocity[..., 0]
        parts = np.array([mass[:, None] * orbit, inertia[:, 0] * spin])
    else:
        axes = Rotation.from_quat(_series(run, "rotation").reshape(-1, 4)).as_matrix()
        axes = axes.reshape(*spin.shape, 3)
        own = np.einsum("btij,bjk,btlk,btl->bti", axes, inertia, axes, spin)
        parts = np.array([mass[:, None, None] * np.cross(place, velocity), own])
    total = parts.sum(axis=(0, 1))[1:]
    return np.abs(total - total[0]).max() / (1e-3 * np.abs(parts).sum(axis=(0, 1)).max())


def _reach(scene: jaxsim.Scene, run: jaxsim.Run) -> float:
    """m: the farthest that any body's surface gets from the origin, along an axis."""
    shapes, specs = scene._loaded.built.model.shapes, scene._loaded.built.model.topology.shapes
    names, farthest = scene._loaded.built.model.names.bodies, 0.0
    for index, spec in enumerate(specs):
        if not names[spec.link].startswith("b"):
            continue
        body, half = run.body(names[spec.link]), shapes.half[index]
        if "angle" in body:
            turns = np.exp(1j * body["angle"])[:, None]
            points = turns * ((shapes.sides.start[index] + shapes.offset[index]) @ [1, 1j])
            points = body["position"][:, None] + np.stack([points.real, points.imag], axis=-1)
            reach = np.abs(points)
        else:
            axes = np.abs(Rotation.from_quat(body["rotation"]).as_matrix()) * half
            widths = {"hull": axes.max(axis=2), "cylinder": axes[..., 1] + np.hypot(*axes.T[::2]).T}
            reach = np.abs(body["position"]) + widths.get(spec.kind, axes.sum(axis=2))
        farthest = max(farthest, reach.max() + shapes.radius[index])
    return farthest


def _distance(run: jaxsim.Run, other: jaxsim.Run, draw: Draw) -> float:
    place = _series(run, "position")
    path = np.linalg.norm(np.diff(place, axis=1), axis=-1).sum(axis=1)
    apart = np.linalg.norm(place - _series(other, "position"), axis=-1).max(axis=1)
    # A contact that catches a body, or ends its slide, may leave its speed off by g h.
    return (apart / (DISTANCE * (draw.size + path) + draw.gravity * DT * STEPS * DT)).max()


def _is_chaotic(scene: jaxsim.Scene, fine: jaxsim.Run, draw: Draw) -> bool:
    values = scene.parameters()
    moving = [x for x in values if x.startswith("b") and ".velocity." in x]
    masses = [x for x in values if x.endswith(".mass")]
    for _ in range(4):
        nudges = {x: values[x] + NUDGE * draw.speed * draw.random.normal() for x in moving}
        nudges |= {x: values[x] * (1 + NUDGE * draw.random.normal()) for x in masses}
        if _distance(fine, scene.replace(nudges).run(STEPS * DT, 10, dt=DT / 10), draw) > 0.25:
            return True
    return _distance(fine, scene.run(STEPS * DT, 20, dt=DT / 20), draw) > 0.25


def _excesses(
    family: Family, draw: Draw, scene: jaxsim.Scene, run: jaxsim.Run
) -> Iterator[tuple[str, float]]:
    """Each error as a multiple of its tolerance."""
    values = scene.parameters()
    masses = np.array([values[f"{name}.mass"] for name in run.labels if name.startswith("b")])
    yield "energy", _gain(run, masses, draw)
    if family.is_closed:
        yield "momentum", _drift(run, masses)
        yield "angular momentum", _turning_drift(scene, run)
    if draw.room is not None:
        yield "walls", (_reach(scene, run) - draw.room) / (DEPTH * draw.size)
    fine = scene.run(STEPS * DT, 10, dt=DT / 10)
    if (apart := _distance(run, fine, draw)) > 1 and _is_chaotic(scene, fine, draw):
        apart = 0.0
    yield "agreement", apart


def draw_scene(family: Family, seed: int) -> tuple[Draw, jaxsim.Scene]:
    draw = Draw.of((zlib.crc32(family.name.encode()), seed))
    return draw, jaxsim.from_dict(family.write(draw))


def try_scene(family: Family, seed: int) -> tuple[str, dict[str, float]]:
    """The status, and if that is ok, the errors that are over their tolerances."""
    with warnings.catch_warnings(action="ignore"):
        draw, scene = draw_scene(family, seed)
        for steps in (2, 20, STEPS):  # A run that is flagged can be very slow.
            if (run := scene.run(steps * DT, 1)).status != "ok":
                break
        found = _excesses(family, draw, scene, run) if run.status == "ok" else ()
        return run.status, {name: round(float(x), 2) for name, x in found if not x <= 1}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="FAMILY", help="a part of a family's name")
    parser.add_argument("--scenes", type=int, default=10_000, help="over all the families")
    parser.add_argument("--part", default="0/1", help="i/n takes every n-th family from the i-th")
    given, totals = parser.parse_args(), collections.Counter[str]()
    (part, parts), each = map(int, given.part.split("/")), -(-given.scenes // len(FAMILIES))
    for name in list(FAMILIES)[part::parts]:
        if given.names and not any(own in name for own in given.names):
            continue
        fates = collections.Counter[str]()
        for seed in range(each):
            status, faults = try_scene(FAMILIES[name], seed)
            fates["wrong" if faults else status] += 1
            if faults:
                print(f"    {name}, seed {seed}: {faults}", flush=True)
        print(f"{name}: {dict(fates)}", flush=True)
        totals += fates
    flagged = 1 - (totals["ok"] + totals["wrong"]) / totals.total()
    print(f"All {totals.total()}: {dict(totals)}; {flagged:.1%} flagged")
    return int(totals["wrong"] > 0)


if __name__ == "__main__":
    sys.exit(main())
