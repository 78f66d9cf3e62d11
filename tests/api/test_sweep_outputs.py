"""What a sweep varies and keeps, beyond grids and final values."""

import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from planes import point
from planes import scene as plane
from rigs import G, body, close, joint, scene, sphere

import jaxsim
from jaxsim._sweep.grid import read_grid

THROW = jaxsim.scenario("projectile")
STONE = plane(point("stone", (0, 0)))
RANGES = {"stone.velocity.x": (1, 3), "stone.mass": (1, 2)}


def test_range_against_launch_angle_and_its_slope():
    angles, g, speed = np.array([15, 30, 45, 60, 80, 90.5]), 9.8, 20
    throws = jaxsim.sweep(
        THROW,
        {"angle": angles},
        until=4,
        outputs=["ball.position.x", "ball.velocity.y"],
        at="ball.first_contact",
        gradient=True,
    )
    landed, turn = throws.isel(angle=slice(4)), np.radians(angles[:4])
    # The scenario starts the ball a little clear of the ground.
    clearance = THROW.parameters()["ball.position.y"] - THROW.parameters()["ball.shape.circle"]
    up, across = speed * np.sin(turn), speed * np.cos(turn)
    down = np.sqrt(up**2 + 2 * g * clearance)
    flight = (up + down) / g
    close(landed["ball.first_contact"], flight, 1e-9)
    close(landed["ball.position.x"], across * flight, 1e-8)
    close(landed["ball.velocity.y"], -down, 1e-8)
    later = np.radians(across * (1 + up / down) / g)  # s for each degree.
    close(landed["ball.first_contact.gradient"][:, 0], later, 1e-9)
    farther = across * later - np.radians(up) * flight
    close(landed["ball.position.x.gradient"].sel(parameter="angle"), farther, 1e-8)
    close(landed["ball.velocity.y.gradient"][:, 0], -np.radians(up * across / down), 1e-8)
    # One is still in the air, and the other has an impossible angle.
    assert throws["status"].values[4:].tolist() == ["ok", "invalid parameter"]
    assert throws.drop_vars("status").isel(angle=[4, 5]).isnull().all().to_dataarray().all()
    assert throws["angle"].attrs["units"] == "°"


def test_a_joint_breaks_when_its_spring_pulls_hard_enough():
    stiffness, forces = 100.0, np.array([5.0, 15, 25])
    spring = joint("wire", "spring", "bob", anchorB=(0, 1, 0), stiffness=stiffness, damping=0)
    hung = scene(body("bob", (0, 0, 0), sphere(), mass=1), spring)
    impulses = {"wire.breakForce": forces * hung.dt}
    table = jaxsim.sweep(hung, impulses, 1, "bob.position.y", at="wire.break")
    times = table["wire.break"].values
    # The pull is m g (1 - cos ωt). A break is dated to the end of the step that begins beyond it.
    close(times[:2], np.arccos(1 - forces[:2] / G) / stiffness**0.5 + 1.5 * hung.dt, 0.6 * hung.dt)
    # The extrapolation is off by at most 2 g dt².
    drop = G / stiffness * (1 - np.cos(stiffness**0.5 * times[:2]))
    close(table["bob.position.y"][:2], -drop, 2 * G * hung.dt**2)
    assert np.isnan(times[2])


def test_a_measure_sees_the_whole_path_and_has_a_gradient():
    def summary(path):
        stone = path.body("stone")
        return {"top": stone["position"][:, 1].max(), "mean": stone["velocity"].mean(0)}

    up = G * np.array([0.1, 0.2, 0.3])  # Each is at its highest at a sample.
    slopes = ["stone.velocity.y", "world.gravity.y"]
    table = jaxsim.sweep(STONE, {"stone.velocity.y": up}, 0.5, measure=summary, gradient=slopes)
    assert list(table) == ["top", "mean", "top.gradient", "mean.gradient", "status"]
    close(table["top"], up**2 / (2 * G), 1e-12)
    close(table["top.gradient"].T, [up / G, up**2 / (2 * G**2)], 1e-12)
    close(table["mean"][:, 1], up - G / 4, 1e-12)
    close(table["mean.gradient"], [[0, 0], [1, 0.25]], 1e-12)


def test_a_measure_reads_its_globals_anew_and_leaves_the_outputs_at_the_end():
    def scaled(path):
        return scale * path.body("stone")["position"][250, 1] + path.state.time

    for scale in (1, 2):
        table = jaxsim.sweep(STONE, {"stone.mass": [1, 2]}, 0.5, "stone.position.y", measure=scaled)
        close(table["measure"], 0.5 - scale * G / 32, 1e-12)
        close(table["stone.position.y"], -G / 8, 1e-12)


def draws(sampler, samples=64, seed=3):
    grid = read_grid(STONE._loaded, {}, False, samples, seed, ranges=RANGES, sampler=sampler)
    return np.array([(grid.axes[k].values - a) / (b - a) for k, (a, b) in RANGES.items()])


@pytest.mark.parametrize("sampler", ["random", "latin", "sobol"])
def test_each_sampler_is_seeded_and_as_even_as_it_promises(sampler):
    shares = draws(sampler)
    assert (shares == draws(sampler)).all() and (shares != draws(sampler, seed=4)).all()
    assert shares.min() >= 0 and shares.max() < 1 and draws(sampler, 5).shape == (2, 5)
    slices = [len(set((64 * own).astype(int))) for own in shares]
    squares = len(set(map(tuple, (8 * shares.T).astype(int))))
    assert (slices == [64, 64], squares == 64) == (sampler != "random", sampler == "sobol")


@pytest.mark.parametrize(
    ("sampler", "first"),
    [
        ("random", [0.753986785017, 0.078717606617]),
        ("latin", [0.473422000453, 0.104652374221]),
        ("sobol", [0.871310207061, 0.429486674257]),
    ],
)
def test_a_seed_gives_the_draws_that_it_gave_in_the_first_release(sampler, first):
    """A result's provenance keeps only the seed, and a checkpoint only a digest of the draws."""
    close(draws(sampler, 4)[:, 0], first, 1e-12)


@pytest.mark.parametrize("text", [",angle\n0,30\n1,45\n", '"","angle"\n"1",30\n"2",45\n'])
def test_the_row_numbers_of_pandas_and_r_are_no_parameter(tmp_path, text):
    (path := tmp_path / "runs.csv").write_text(text)
    axes = read_grid(THROW._loaded, {}, False, None, None, path).axes
    assert {name: axis.values.tolist() for name, axis in axes.items()} == {"angle": [30, 45]}
    path.write_text(text.replace("1", "7"))
    with pytest.raises(jaxsim.SceneError, match=r"remove any other.*'#1'"):
        read_grid(THROW._loaded, {}, False, None, None, path)


def test_a_table_and_ranges_cross_a_grid(tmp_path):
    (tmp_path / "runs.csv").write_bytes(
        "\ufeffstone.velocity.y; stone.mass (kg)\r\n1,5;2\r\n-3;4\r\n".encode()
    )
    table = jaxsim.sweep(
        STONE,
        {"world.gravity.y": [0, -2, -4]},
        1,
        "stone.position",
        rows=tmp_path / "runs.csv",
        ranges={"stone.velocity.x": (1, 3)},
        samples=4,
        sampler="sobol",
    )
    ends = table["stone.position"]
    assert ends.dims == ("world.gravity.y", "run", "sample", "axis")
    close(ends[..., 0], table["stone.velocity.x"], 1e-12)
    close(ends[..., 0, 1], [[1.5, -3], [0.5, -4], [-0.5, -5]], 1e-12)


def test_a_column_is_converted_to_a_scenarios_unit():
    rows = pd.DataFrame({"angle (rad)": [np.pi / 4], "speed [cm/s]": [150]})
    axes = read_grid(THROW._loaded, {}, False, None, None, rows).axes
    close([axes["angle"].values[0], axes["speed"].values[0]], [45, 1.5], 1e-13)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"rows": {"stone.mas": [1]}}, "each column must be a parameter.*'stone.mass'"),
        ({"rows": {"stone.mass": [1, np.nan], "stone.position.x": [0, 0]}}, "row 1.*empty"),
        ({"rows": {"stone.mass (g)": [1]}}, "unit is not converted"),
        ({"rows": {"stone.mass": [1]}, "parameters": {"stone.mass": [1]}}, "given twice"),
        ({"parameters": "runs.csv"}, "a table as rows="),
        ({"ranges": RANGES}, "without samples"),
        ({"ranges": {"stone.mass": (2, 1)}, "samples": 2}, "the lower first"),
        ({"ranges": RANGES, "samples": 2, "sampler": "sobel"}, "Did you mean 'sobol'"),
        ({"at": "stone.first_contact"}, "no event named"),
        ({"at": "stone.first_contact", "record_every": 1}, "Leave one"),
        ({"measure": "top"}, "Give a function"),
        ({"measure": lambda path: np.asarray(path.t)}, "Use jax.numpy"),
        ({"measure": lambda path: None}, "Return a number"),
        ({"measure": {"a": lambda path: 1, "b": lambda path: {"a": 2}}}, "two results are named"),
        ({"measure": {"status": lambda path: jnp.sum(path.t)}}, "is taken"),
        ({"gradient": True}, "no parameter is swept"),
        ({"gradient": ["stone.velocity"]}, "Sweep its parts"),
        ({"out": "table.xlsx"}, "ends in .csv or .parquet or .nc"),
    ],
)
def test_a_bad_request_is_refused(options, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.sweep(STONE, until=0.1, **options)
