"""Nothing catches on an edge that lies within a flat surface of several shapes."""

import numpy as np
import planes
import pytest
from rigs import DT, G, body, box, capsule, close, entity, rotate, sphere, turn
from solids import cylinder, mesh, scene

import jaxsim

pytestmark = pytest.mark.long

R, SKIN, LENGTH = 0.0213, G * DT**2, 2.0
SLIPPERY = {"restitution": 0.6, "friction": 0.0, "restitutionThreshold": 0.0}
CUBE = np.array([[x, y, z] for x in (-1, 1) for y in (-1, 1) for z in (-1, 1)])
ON_ITS_SIDE = turn((1, 0, 0), 90)
SHAPES = {
    "sphere": (sphere(R, **SLIPPERY), None),
    "capsule": (capsule(R, 0.1, **SLIPPERY), ON_ITS_SIDE),
    "capsule, end first": (capsule(R, 0.1, **SLIPPERY), turn((0, 0, 1), 90)),
    "wheel": (cylinder(R, 0.05, **SLIPPERY), ON_ITS_SIDE),
    "puck": (cylinder(0.04, 2 * R, **SLIPPERY), None),
    "box": (box(R, **SLIPPERY), turn((0, 1, 0), 30)),
    "hull": (mesh(R * CUBE, **SLIPPERY), turn((0, 1, 0), 30)),
}
SPEEDS = np.linspace(1, 20, 32)


def tile(kind, index):
    at = (0.25 + LENGTH * (index - 0.5), -0.05, 0)
    if kind == "box":
        return entity(f"tile{index}", at, box(LENGTH / 2, 0.05, 0.25, **SLIPPERY))
    # Its vertices are tilted and its entity is turned back, so no face lies along its own axes.
    points = rotate(np.array(turn((1, 2, 3), 25)), CUBE * [LENGTH / 2, 0.05, 0.25])
    return entity(f"tile{index}", at, mesh(points, **SLIPPERY), turn((1, 2, 3), -25))


def assert_glides(world, height, values):
    """The slowest crosses one seam, and the fastest two."""
    values["it.position.x"] = 0.15 - 0.01 * SPEEDS
    outputs = ["it.velocity.x", "it.velocity.y", "it.position.y"]
    ends = jaxsim.sweep(world, values, 0.2, outputs, paired=True)
    assert set(ends["status"].values) == {"ok"}
    close(ends["it.position.y"], height, 1.01 * SKIN)
    close(ends["it.velocity.y"], 0, G * DT)
    close(ends["it.velocity.x"], values["it.velocity.x"], 1e-6)


@pytest.mark.parametrize(
    ("shape", "tiles"),
    [*((shape, "box") for shape in SHAPES), *((x, "hull") for x in ("sphere", "wheel", "box"))],
)
def test_a_shape_glides_over_flush_tiles(shape, tiles):
    it = body("it", (0, R, 0), *SHAPES[shape])
    world = scene(*(tile(tiles, index) for index in range(3)), it)
    sunk = R - SKIN * np.resize([0, 0.9, -0.9], len(SPEEDS))
    assert_glides(world, R, {"it.velocity.x": SPEEDS, "it.position.y": sunk})


@pytest.mark.parametrize("kind", ["disc", "box", "point"])
def test_a_figure_glides_over_flush_slabs(kind):
    height, lively = R * (kind != "point"), {"restitution": 0.6}
    it = {
        "disc": planes.disc("it", (0, R), R, **lively),
        "box": planes.box("it", (0, R), (0.1, 2 * R), **lively),
        "point": planes.point("it", (0, 0), **lively),
    }[kind]
    slabs = [
        planes.slab(f"tile{i}", (2 * i - 0.75, -0.05), (LENGTH, 0.1), **lively) for i in range(3)
    ]
    sunk = height - SKIN * np.resize([0, 0.9, -0.9], len(SPEEDS))
    assert_glides(
        planes.scene(*slabs, it), height, {"it.velocity.x": SPEEDS, "it.position.y": sunk}
    )


def test_a_ball_that_lands_beside_a_seam_bounces_as_anywhere():
    world = scene(
        *(tile("box", i) for i in range(3)), body("it", (0, R + 0.01, 0), *SHAPES["sphere"])
    )
    fall = np.sqrt(2 * 0.01 / G)
    starts = 0.25 - 5 * fall + np.linspace(-2e-3, 2e-3, 41)
    values = {"it.position.x": starts, "it.velocity.x": np.full(41, 5.0)}
    ends = jaxsim.sweep(world, values, 0.06, ["it.velocity.x", "it.velocity.y"], paired=True)
    close(ends["it.velocity.x"], 5, 1e-6)
    close(ends["it.velocity.y"], 0.6 * G * fall - G * (0.06 - fall), 1e-6)


def test_a_step_of_a_tenth_of_a_millimetre_is_still_felt():
    step = entity("step", (0.5, 1e-4 - 0.05, 0), box(0.25, 0.05, 0.25, **SLIPPERY))
    ball = body("it", (0.2, R, 0), *SHAPES["sphere"], velocity=(5, 0, 0))
    speed = scene(tile("box", 0), step, ball).run(0.012).body("it")["velocity"][-1]
    cosine = 1 - 1e-4 / R
    # An impact may be struck up to three skins early, where the step looks that much lower.
    close(5 - speed[0], 1.6 * 5 * (1 - cosine**2), rtol=3 * SKIN / 1e-4)
