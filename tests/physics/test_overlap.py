"""Bodies that start inside each other are moved apart at once, and gain no speed."""

import dataclasses

import jax
import pytest
from rigs import DT, G, body, box, capsule, close, drive, floor, hinge, sphere, turn
from solids import cylinder, die, ground, scene

import jaxsim

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")]
SKIN = G * DT**2
SHAPES = {"box": box(), "ball": sphere(), "can": cylinder(), "die": die("hexahedron")}


@pytest.mark.parametrize(
    ("shape", "under"), zip(SHAPES, (floor, floor, ground, ground), strict=True)
)
def test_a_body_in_the_floor_starts_on_it_with_a_warning(shape, under):
    with pytest.warns(jaxsim.SceneWarning, match="it: it overlaps 'floor'"):
        sunk = scene(under(), body("it", (0, 0.05, 0), SHAPES[shape]))
    it = sunk.run(0.2).body("it")
    close(it["position"], [0, 0.1, 0], 2 * SKIN)
    close(it["velocity"], 0, G * DT)
    assert sunk.replace({"it.position.y": 0.1}).warnings == []


def test_shapes_whose_boxes_alone_overlap_draw_no_warning():
    tilted = body("rod", (0, 0, 0), capsule(0.05, 1), turn((0, 0, 1), 45))
    assert scene(tilted, body("it", (0.15, 0.15, 0), box(0.1))).warnings == []
    assert len(scene(tilted, body("it", (0.12, 0.12, 0), box(0.1))).warnings) == 1


def test_two_bodies_part_in_proportion_to_inverse_mass_with_that_slope(x64):
    pair = scene(
        body("a", shape=sphere(), mass=3), body("b", (0.1, 0, 0), sphere()), gravity=(0, 0, 0)
    )

    def ends(start):
        model, state = pair.compile({"b.position.x": start})
        return jaxsim.rollout(model, state, 10, 10).state.position[1:, 0]

    close(ends(0.1), [-0.025, 0.175], 1e-9)
    close(jax.jacfwd(ends)(0.1), 0.25, 1e-9)


def test_a_stack_is_lifted_whole_in_a_sweep_and_after_an_edit():
    stack = scene(floor(), body("low", (0, 0.1, 0), box()), body("top", (0, 0.3, 0), box()))
    with pytest.warns(jaxsim.SceneWarning, match="overlaps"):
        ends = jaxsim.sweep(stack, {"low.position.y": [0.02, 0.1, 0.15]}, 0.1, ["top.position.y"])
    close(ends["top.position.y"][:2], 0.3, 4 * SKIN)
    model, state = stack.compile()
    state = jaxsim.step(model, state)
    sunk = dataclasses.replace(state, position=state.position.at[-2:, 1].add(-0.05))
    close(jaxsim.observe(model, sunk).contacts("low", "floor")["depth"], 0.05, 2 * SKIN)
    close(jaxsim.step(model, sunk).position[-2:, 1], [0.1, 0.3], 4 * SKIN)


def test_a_robot_with_its_feet_in_the_floor_is_lifted_in_its_pose():
    parts = [floor(), body("trunk", (0, 0.2, 0), box(0.3, 0.05, 0.1), mass=10)]
    for name, x in (("front", 0.25), ("rear", -0.25)):
        parts.append(body(name, (1.4 * x, 0, 0), box(0.03, 0.1, 0.1), mass=0.2))
        parts.append(hinge(f"{name}-hip", name, "trunk", anchorA=(-0.4 * x, 0.2, 0)))
        parts.append(drive(f"{name}-motor", f"{name}-hip", mode="position", stiffness=1e4))
    run = scene(*parts).run(0.1)
    close(run.joint("front-hip")["position"][0], 0, 1e-5)
    close(run.body("trunk")["position"][:, 1], 0.3, 1e-3)
