"""Times large piles against MuJoCo's threaded C `rollout`, and a tall stack against a short one.

    python -m bench.piles [heap] [bin] [stacks]

Each scene is written once, as a list of solids, for both engines. It is swept as in `bench.speed`,
in float64. The command exits with status 1 if a target is missed, or if a run is not `ok`.
"""

import argparse
import itertools
import sys
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

import jaxsim
from bench.parts import parse_parts
from bench.peer import MuJoCo
from bench.scenes import STEPS, shipped, sweeper
from bench.speed import best_time
from jaxsim._compiler import core_count

LEAST_RATIO, MOST_FOR_EACH_BOX = 3, 1.3
REPEATS, ENOUGH_SECONDS = 5, 10
FRICTION, DT = 0.5, 0.002


class Solid(NamedTuple):
    """Of 1 kg, unless it is a wall."""

    kind: str  # "sphere", "box" or "mesh"
    size: np.ndarray  # m: a radius, (3,) half extents, or (V, 3) corners.
    position: tuple
    rotation: tuple = (0, 0, 0, 1)
    is_wall: bool = False


def heap() -> list[Solid]:
    """9 by 10 of the leaning columns of three balls, of which `balls27` has 3 by 3."""
    return [
        Solid("sphere", np.array(0.1), (0.22 * x + 0.03 * y, 0.15 + 0.22 * y, 0.22 * z + 0.02 * y))
        for x, y, z in itertools.product(range(9), range(3), range(10))
    ]


def poured() -> list[Solid]:
    """Four layers of 25 boxes and hulls of 12 corners, which fall into a bin 1.3 m wide."""
    random, solids = np.random.default_rng(0), []
    for i, (y, x, z) in enumerate(itertools.product(range(4), range(-2, 3), range(-2, 3))):
        corners = random.normal(size=(12, 3))
        corners *= 0.1 / np.linalg.norm(corners, axis=1, keepdims=True)
        shape = ("mesh", corners) if i % 2 else ("box", random.uniform(0.04, 0.07, 3))
        turn = Rotation.from_quat(random.normal(size=4)).as_quat()
        solids.append(Solid(*shape, (0.25 * x, 0.15 + 0.25 * y, 0.25 * z), tuple(turn)))
    for x, z in ((1, 0), (-1, 0), (0, 1), (0, -1)):
        half = np.array([0.05, 0.6, 0.75] if x else [0.75, 0.6, 0.05])
        solids.append(Solid("box", half, (0.7 * x, 0.6, 0.7 * z), is_wall=True))
    return solids


def stack(count: int) -> list[Solid]:
    """As in `stack5`, every other box is 1 cm aside."""
    return [Solid("box", np.full(3, 0.1), (0.01 * (i % 2), 0.1 + 0.2 * i, 0)) for i in range(count)]


def rig_of(solids: list[Solid]) -> jaxsim.Scene:
    document = shipped("stack5").to_dict()
    entities = [own for own in document["entities"] if own["id"] in ("world", "ground")]
    for i, (kind, size, position, rotation, is_wall) in enumerate(solids):
        collider = {"kind": kind, "friction": FRICTION}
        components = {
            "rig.spatial.transform": {"position": [*position], "rotation": [*rotation]},
            "rig.sim.rigidbody": {"bodyType": "static"} if is_wall else {"mass": 1.0},
            "rig.sim.collider": collider,
        }
        if kind == "mesh":
            components["rig.geometry.mesh"] = {"positions": size.ravel().tolist(), "mode": "lines"}
        else:
            collider["radius" if kind == "sphere" else "halfExtents"] = size.tolist()
        entities.append({"id": f"solid{i}", "components": components})
    return jaxsim.from_dict(document | {"entities": entities})


def mjcf_of(solids: list[Solid]) -> str:
    def words(numbers) -> str:
        return " ".join(map(str, np.ravel(numbers)))

    meshes = bodies = ""
    for i, (kind, size, position, rotation, is_wall) in enumerate(solids):
        shape = f'mesh="hull{i}"' if kind == "mesh" else f'size="{words(size)}"'
        meshes += f'<mesh name="hull{i}" vertex="{words(size)}"/>' * (kind == "mesh")
        bodies += (
            f'<body pos="{words(position)}" quat="{words(np.roll(rotation, 1))}">'
            f'{"" if is_wall else "<freejoint/>"}<geom type="{kind}" {shape} mass="1"/></body>'
        )
    return f"""<mujoco><option timestep="{DT}" gravity="0 -9.81 0"/><size memory="200M"/>
        <default><geom friction="{FRICTION}"/></default><asset>{meshes}</asset>
        <worldbody><geom type="plane" size="50 50 1" zaxis="0 1 0"/>{bodies}</worldbody></mujoco>"""


def step_time(sweep, runs: int) -> float:
    """µs of one core for a step of one run."""
    return 1e6 * best_time(sweep, REPEATS, ENOUGH_SECONDS) * core_count() / (runs * STEPS)


def both_times(solids: list[Solid], runs: int) -> tuple[float, float]:
    """`runs` is for each core. A run that is not `ok` raises."""
    ours = sweeper(rig_of(solids), runs := runs * core_count(), "float64")
    ours(0)
    theirs = MuJoCo(mjcf=mjcf_of(solids)).sweeper(runs)
    return step_time(ours, runs), step_time(theirs, runs)


def row(label: str, own: float, peer: float, target: str = "") -> None:
    print(f"| {label} | {own:,.1f} | {peer:,.1f} | {peer / own:.2f}{target} |", flush=True)


def pile(label: str, solids: list[Solid]) -> bool:
    own, peer = both_times(solids, 32)
    met = peer / own >= LEAST_RATIO
    row(label, own, peer, f" ({LEAST_RATIO})" + " MISSED" * (not met))
    return met


def stacks() -> bool:
    for_each_box = []
    for count in (4, 12):
        own, peer = both_times(stack(count), 64)
        row(f"A stack of {count}", own, peer)
        for_each_box.append(own / count)
    met = (growth := for_each_box[1] / for_each_box[0]) <= MOST_FOR_EACH_BOX
    verdict = f"{growth:.2f} times as much ({MOST_FOR_EACH_BOX})" + " MISSED" * (not met)
    print(f"| Each box of the taller | {verdict} | | |")
    return met


def main() -> int:
    parts = {
        "heap": lambda: pile("270 balls", heap()),
        "bin": lambda: pile("100 boxes and hulls in a bin", poured()),
        "stacks": stacks,
    }
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    chosen = parse_parts(parser, parts).parts
    print("| Scene | µs a step | MuJoCo | Ratio |\n|---|---|---|---|")
    verdicts = [parts[name]() for name in chosen]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
