"""The separate forces on a body, and where they act, against statics."""

import numpy as np
import pytest
from rigs import ROOT

import jaxsim
from jaxsim._view.acting import forces_acting
from jaxsim._view.film import film_of

pytestmark = pytest.mark.long

G = 9.8


def acting(scene, id, until=0.2):
    """By its name, each force and then its arm, at the end of a run."""
    run = scene.run(until)._record
    found = forces_acting(run, run.body_row(id), film_of(run, np.array([until])))
    return {own.name: [*own.force[0], *own.arm[0]] for own in found}


def near(**expected):
    return {name: pytest.approx(numbers, abs=2e-3) for name, numbers in expected.items()}


def fixed(id, x, y, radius):
    return {"id": id, "kind": "static", "shape": {"circle": radius}, "position": [x, y]}


def planar(*bodies, **more):
    world = {"gravity": [0, -G], "dt": 0.001}
    bodies = [{"restitution": 0, **body} for body in bodies]
    return jaxsim.from_dict({"schema": 1, "world": world, "bodies": bodies, **more})


def test_each_pin_of_a_seesaw_has_its_own_force():
    found = acting(jaxsim.scenario("seesaw"), "plank")
    assert list(found.values()) == [
        pytest.approx([0, -19.6, 0, 0], abs=1e-6),
        pytest.approx([0, 68.6, 0, 0], abs=1e-6),
        pytest.approx([0, -29.4, -1, 0.29], abs=1e-6),
        pytest.approx([0, -19.6, 1.5, 0.26], abs=1e-6),
    ]


def test_a_rope_pulls_on_each_side_of_a_heavy_pulley():
    scene = jaxsim.scenario("atwood-massive")
    found, answers = acting(scene, "pulley"), scene.answers()
    radius = scene.parameters()["pulley.shape.circle"]
    left, right = (answers[f"Tension on the {side} (N)"] for side in ("left", "right"))
    assert found["tension: m1"] == pytest.approx([0, -left, -radius, 0], abs=1e-6)
    assert found["tension: m2"] == pytest.approx([0, -right, radius, 0], abs=1e-6)


def test_the_normal_force_moves_forward_to_keep_a_pushed_block_from_tipping():
    ahead = 8 * 0.25 / (2 * G)
    assert acting(jaxsim.scenario("pushed-block"), "block") == near(
        gravity=[0, -2 * G, 0, 0],
        applied=[8, 0, -0.4, 0],
        normal=[0, 2 * G, ahead, -0.25],
        friction=[-8, 0, 0, -0.25],
    )


def test_opposed_springs_are_not_summed():
    scene = jaxsim.scenario("springs-in-series")
    found = acting(scene, "join")
    assert found["spring: anchor"][0] == pytest.approx(-found["spring: block"][0], rel=0.02)
    assert found["spring: block"][0] > 1


def test_two_supports_share_a_plank_by_its_moments_and_bear_what_lies_on_it():
    plank = {"id": "plank", "kind": "rigid", "mass": 3, "shape": {"rectangle": [4, 0.2]}}
    load = {"id": "load", "kind": "particle", "mass": 1, "shape": {"circle": 0.2}}
    scene = planar(
        plank,
        load | {"position": [1, 0.3]},
        fixed("a", -0.5, -0.2, 0.1),
        fixed("b", 1.5, -0.2, 0.1),
    )
    found = acting(scene, "plank")
    assert found["normal: load"] == pytest.approx([0, -G, 1, 0.1], abs=2e-3)
    assert found["normal: a"] == pytest.approx([0, 2.5 * G, -0.5, -0.1], abs=2e-3)
    assert found["normal: b"] == pytest.approx([0, 1.5 * G, 1.5, -0.1], abs=2e-3)


def test_what_statics_leaves_open_is_given_only_as_a_net_force():
    plank = {"id": "plank", "kind": "rigid", "mass": 3, "shape": {"rectangle": [4, 0.2]}}
    scene = planar(plank, *(fixed(f"at {x}", x, -0.2, 0.1) for x in (-1.5, 0.5, 1.5)))
    assert acting(scene, "plank") == near(
        gravity=[0, -3 * G, 0, 0], **{"net normal": [0, 3 * G, 0, 0]}
    )


def test_the_fingers_that_squeeze_a_block_are_not_summed():
    scene = jaxsim.load(ROOT / "scenes/rig/gripper.rig")
    run = scene.run(3, 100, clip=scene.clips[0])
    found = forces_acting(
        run._record, run._record.body_row("block"), film_of(run._record, run.t[-1:])
    )
    forces = {own.name: own for own in found}
    for finger in ("left", "right"):
        own = forces[f"normal: {finger}"]
        assert own.force[0] == pytest.approx(-run.force(finger, "normal")[-1], abs=1e-9)
        assert own.force[0] @ own.arm[0] < -0.05  # It presses inwards, with about 5 N.
