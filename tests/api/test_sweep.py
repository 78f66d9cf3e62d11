import numpy as np
import pytest
from rigs import G, body, close, entity, hinge, scene, shipped, sphere, weightless

import jaxsim
from jaxsim._sweep.grid import read_grid


def stone():
    return scene(body("stone", shape=sphere()))


@pytest.mark.long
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
        "bob.mass": [1, 0, np.nan, 1, 1, 100, 1],
        "pivot.min": [-170, -170, -170, 100, -170, -170, -170],
        "pivot.axis.z": [1, 1, 1, 1, 0, 1, 1],
        "world.gravity.y": [-G] * 5 + [-1e308, -G],  # That weight overflows.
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
        (["stone.mass"], {}, "Give a dict of lists"),
        ({"stone.mass": [1]}, {"clip": ["walk"]}, "no clip named"),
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


def domain(id, key, low, high, target="stone", **fields):
    return entity(
        id, domain={"target": target, "propertyKey": key, "min": low, "max": high, **fields}
    )


def drawn(*domains):
    return scene(body("stone", (0, 0, 5), sphere()), *domains)


THROWN = drawn(domain("high", "position.1", 1, 3), domain("fast", "velocity.x", -1, 1, seed=7))


def test_domains_are_drawn_uniformly_and_apart_and_reach_the_runs():
    count = 4096
    table = jaxsim.sweep(THROWN, samples=count, seed=1, until=0.5, outputs=["stone.position"])
    y, speed = table["stone.position.y"], table["stone.velocity.x"]
    assert y.dims == speed.dims == table["status"].dims == ("sample",)
    close(table["stone.position"][:, :2].T, [speed / 2, y - G / 8], 1e-11)
    # Kolmogorov's bound, and that of a correlation, each at one chance in a thousand.
    close(np.sort(y), np.linspace(1, 3, count), 2 * 1.95 / count**0.5)
    close(np.corrcoef(y, speed)[0, 1], 0, 3.3 / count**0.5)


def test_the_draws_depend_on_both_seeds_and_on_nothing_else():
    def speeds(world=THROWN, samples=5, seed=None, **listed):
        return (
            read_grid(world._loaded, listed, False, samples, seed)
            .axes["stone.velocity.x"]
            .values[:5]
        )

    alone = drawn(domain("renamed", "velocity.x", -1, 1, seed=7))
    for same in (speeds(seed=0), speeds(samples=50), speeds(alone), speeds(**{"stone.mass": 2})):
        close(same, speeds())
    for other in (speeds(seed=1), speeds(drawn(domain("fast", "velocity.x", -1, 1, seed=-8)))):
        assert (other != speeds()).all()


@pytest.mark.parametrize(("paired", "dimension"), [(False, "stone.position.y"), (True, "run")])
def test_samples_combine_with_listed_values_which_win(paired, dimension):
    listed = {"stone.position.y": [5, 6]}
    table = jaxsim.sweep(THROWN, listed, 0.5, ["stone.position"], samples=3, paired=paired)
    ends = table["stone.position"]
    assert ends.dims == (dimension, "sample", "axis")
    close(ends[..., 0], table["stone.velocity.x"] / 2, 1e-11)
    close(ends[..., 1].T, np.array([5, 6]) - G / 8, 1e-11)


def test_a_domain_takes_the_first_component_with_its_field_or_says_why_not():
    elbow = entity(
        "elbow", (0, 0, 0), sphere(), joint={"kind": "hinge", "a": "elbow", "b": None}, rigidbody={}
    )
    good = domain("rate", "velocity", 0, 1, "elbow"), domain("size", "radius", 1, 2)
    idle = (
        domain("twice", "radius", 1, 2),
        domain("typo", "mas", 1, 2),
        domain("none", "mass", 1, 2, None),
    )
    world = drawn(elbow, *good, *idle)
    assert list(read_grid(world._loaded, {}, False, 2, 0).axes) == [
        "elbow.joint.velocity",
        "stone.radius",
    ]
    assert [warning.split(":")[0] for warning in world.warnings] == ["twice", "typo", "none"]
    with pytest.raises(jaxsim.SceneError, match="above max"):
        drawn(domain("backwards", "mass", 2, 1))


@pytest.mark.parametrize(
    ("world", "options", "words"),
    [
        (drawn(), {"samples": 2}, "it has no domain"),
        (THROWN, {"samples": 0}, "samples: found 0"),
        (THROWN, {"samples": 2, "seed": 0.5}, "seed: found 0.5"),
        (THROWN, {"seed": 1}, "without samples"),
        (THROWN, {"samples": 2, "until": None}, "needs until"),
        (THROWN, {"samples": 2, "clip": "walk"}, "walk"),
    ],
)
def test_bad_sampling_is_refused(world, options, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.sweep(world, **{"until": 1.0, **options})


def test_a_step_may_be_given_as_an_array():
    ball, speeds = weightless(body("ball")), {"ball.velocity.x": [1.0, 2.0]}
    table = jaxsim.sweep(ball, speeds, 1.0, dt=np.array(0.25))
    close(table["ball.position"].sel(axis="x"), [1, 2], 1e-12)
