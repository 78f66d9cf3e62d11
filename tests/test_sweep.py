import numpy as np
import pytest
from rigs import G, body, close, hinge, scene, shipped, sphere

import jaxsim


def stone():
    return scene(body("stone", shape=sphere()))


def test_a_row_equals_the_run_of_the_edited_file(tmp_path):
    mallet = shipped("mallet")
    grid = {
        "pivot.position": [-40, -70],
        "head.radius": [0.06, 0.07, 0.08],
        "block.friction": [0.2, 0.5],
        "pivot.max": [10],
    }
    table = jaxsim.sweep(mallet, grid, 1.0, ["block.position", "pivot.velocity", "energy.kinetic"])
    assert table["block.position"].dims == (*grid, "axis")
    for index in [(0, 0, 0, 0), (1, 2, 0, 0), (1, 1, 1, 0)]:
        mallet.replace(
            {name: values[i] for (name, values), i in zip(grid.items(), index, strict=True)}
        ).save(tmp_path / "edited.rig")
        run = jaxsim.load(tmp_path / "edited.rig").run(1.0)
        assert run.body("block")["position"][-1, 0] > 0.3
        # The derived inertia comes from XLA in one and NumPy in the other, a rounding apart.
        close(table["block.position"][index], run.body("block")["position"][-1], 1e-9)
        close(table["pivot.velocity"][index], run.joint("pivot")["velocity"][-1], 1e-9)
        close(table["energy.kinetic"][index], run.energy()["kinetic"][-1], 1e-9)


def test_a_grid_of_many_chunks_keeps_its_order():
    speeds, pulls = np.linspace(0, 1, 67), np.linspace(-9, -1, 31)
    grid = {"stone.velocity.y": speeds, "world.gravity.y": pulls}
    table = jaxsim.sweep(
        stone(), grid, 0.105, ["stone.position.y", "stone.rotation"], record_every=50
    )
    close(table["t"], [0, 0.05, 0.1], 1e-15)
    t = table["t"].values
    close(table["stone.position.y"], speeds[:, None, None] * t + pulls[:, None] * t**2 / 2, 1e-14)
    assert table["stone.rotation"].dims[-2:] == ("t", "quaternion")
    assert table["stone.position.y"].attrs["units"] == "m"


def test_paired_lists_lie_along_one_dimension_and_a_clashing_input_is_renamed():
    values = {"stone.position.y": [1, 2, 3], "stone.gravityScale": [0, 1, 2]}
    table = jaxsim.sweep(stone(), values, 1, ["stone.position.y"], paired=True)
    assert table["stone.position.y"].dims == ("run",)
    close(table["initial.stone.position.y"], [1, 2, 3])
    close(table["stone.position.y"], [1, 2 - G / 2, 3 - G], 1e-11)


def test_the_step_can_be_swept():
    table = jaxsim.sweep(
        stone(),
        {"world.stepSeconds": [0.1, 0.01, 0]},
        1,
        ["stone.position.y"],
        integrator="semi_implicit_euler",
    )
    close(table["stone.position.y"][:2], [-G * 0.55, -G * 0.505], 1e-12)
    assert table["status"][2] == "invalid parameter"


def test_bad_values_mark_their_own_runs():
    pendulum = scene(
        body("bob", (1, 0, 0), sphere()), hinge("pivot", "bob", anchorB=(0, 0, 0), max=90)
    )
    values = {
        "bob.mass": [1, 0, np.nan, 1, 1, 1, 1],
        "pivot.min": [-170, -170, -170, 100, -170, -170, -170],
        "pivot.axis.z": [1, 1, 1, 1, 0, 1, 1],
        "world.gravity.y": [-G] * 5 + [-1e308, -G],
    }
    table = jaxsim.sweep(pendulum, values, 0.3, ["bob.position"], paired=True)
    status = table["status"].values.tolist()
    assert status[:5] == ["ok"] + ["invalid parameter"] * 4
    assert "non-finite" in status[5]
    assert np.isnan(table["bob.position"][1:5]).all()
    close(table["bob.position"][[0, 6]], pendulum.run(0.3).body("bob")["position"][-1], 1e-12)


@pytest.mark.parametrize(
    ("values", "options", "words"),
    [
        ({"stone.mas": [1]}, {}, "Did you mean 'stone.mass'"),
        ({"stone.mass": []}, {}, "list of values"),
        ({"stone.mass": ["a"]}, {}, "Give numbers"),
        ({"stone.velocity": [1, 2, 3]}, {}, "Sweep its parts"),
        ({"stone.mass": [1], "stone.drag": [0, 1]}, {"paired": True}, "equally long"),
        ({"stone.mass": [1]}, {"outputs": ["stone.postion"]}, "Did you mean 'stone.position'"),
        (
            dict.fromkeys(["stone.mass", "stone.drag", "stone.radius"], np.ones(10**4)),
            {},
            "fewer values",
        ),
    ],
)
def test_a_bad_request_is_refused(values, options, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.sweep(stone(), values, 1, **options)
