"""A sweep's results on disk."""

import json
import resource
import shutil
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray
from planes import point, scene
from rigs import G, close

import jaxsim
from jaxsim import _sweep
from jaxsim._base.files import replacing
from jaxsim._data import result_files
from jaxsim._runtime import budget

STONE = scene(point("a/b", (0, 0)))
# Two batches or more, which end in the middle of a row.
GRID = {"a/b.velocity.x": np.linspace(0, 1, 67), "a/b.mass": np.linspace(0, 3, 31)}


def sweep(grid=GRID, until=0.1, **options):
    return jaxsim.sweep(STONE, grid, until, ["a/b.position"], record_every=50, **options)


def test_boxes_cover_any_span_in_order():
    numbers = np.arange(24).reshape(2, 3, 1, 4)
    for start, stop in zip(*np.triu_indices(25, 1), strict=True):
        found = [numbers[box].ravel() for box in result_files.boxes(start, stop, numbers.shape)]
        assert np.concatenate(found).tolist() == list(range(start, stop))


def test_a_netcdf_file_holds_the_result_and_opens_lazily(tmp_path):
    with sweep(out=tmp_path / "new" / "a.nc") as lazy:
        assert not any(own.variable._in_memory for own in lazy.values())
        xarray.testing.assert_identical(lazy, sweep())
    with xarray.open_dataset(tmp_path / "new" / "a.nc") as reopened:
        position = reopened["a%2Fb.position"]
        close(position[:, 1:, :, 1], -G * reopened["t"] ** 2 / 2, 1e-14)
        assert (position.attrs["units"], reopened["t"].attrs["units"]) == ("m", "s")
        assert reopened["status"].values[0, :2].tolist() == ["invalid parameter", "ok"]
    assert lazy.attrs["outcome"] == "2010 ok, 67 invalid parameter"


@pytest.mark.parametrize("ending", ["csv", "parquet"])
@pytest.mark.parametrize("memory", [2**30, 200_000])
def test_a_table_is_the_same_from_memory_and_from_disk(tmp_path, monkeypatch, ending, memory):
    monkeypatch.setattr(budget, "memory_limit", lambda: memory)
    monkeypatch.setattr(result_files, "_SLAB_CELLS", 5000)
    path = tmp_path / f"a.{ending}"
    assert sweep(out=path)["a/b.position"].variable._in_memory == (memory == 2**30)
    table = pd.read_csv(path) if ending == "csv" else pd.read_parquet(path)
    assert list(table) == [*GRID, "t", "a/b.position.x", "a/b.position.y", "status"]
    close(
        table[[*GRID, "t"]],
        pd.MultiIndex.from_product([*GRID.values(), [0, 0.05, 0.1]]).to_frame(),
        1e-15,
    )
    good = table[table["status"] == "ok"]
    assert len(good) == 67 * 30 * 3
    close(good["a/b.position.x"], good["a/b.velocity.x"] * good["t"], 1e-14)
    notes = table.attrs or json.loads((tmp_path / "a.csv.json").read_text())
    assert notes["units"] == {"t": "s", "a/b.position.x": "m", "a/b.position.y": "m"}
    assert len(list(tmp_path.iterdir())) == 1 + (ending == "csv")


def test_a_streamed_result_is_never_whole_in_memory(tmp_path):
    grid = {"a/b.velocity.x": np.linspace(0, 1, 400), "a/b.mass": np.linspace(1, 3, 500)}
    sweep(out=tmp_path / "a.nc")  # It compiles.
    tracemalloc.start()
    result = sweep(grid, out=tmp_path / "a.nc")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result["a/b.position"].nbytes / 2
    close(result["a/b.position"][-1, -1, -1], [0.1, -G / 200], 1e-14)


def test_the_provenance_repeats_the_sweep():
    options = {"rows": {"a/b.mass": [1, 2]}, "ranges": {"a/b.velocity.x": (0, 1)}, "samples": 5}
    first = sweep({}, sampler="latin", seed=np.int64(7), dt=0.002, dtype=np.float64, **options)
    record = json.loads(first.attrs["provenance"])
    (source,) = record["scenes"].values()
    again = jaxsim.from_dict(source["document"], rigid=source["rigid"])
    xarray.testing.assert_identical(jaxsim.sweep(again, **record["arguments"]), first)


def test_the_provenance_keeps_the_room_for_contacts():
    record = json.loads(jaxsim.sweep(STONE.with_neighbours(40), until=0).attrs["provenance"])
    assert [scene["neighbours"] for scene in record["scenes"].values()] == [40]


def test_a_robots_provenance_keeps_its_parameters_in_its_own_units(monkeypatch):
    monkeypatch.setattr(_sweep, "run_parts", lambda *_: None)
    robot = jaxsim.load(Path(__file__).parents[2] / "scenes" / "urdf" / "cartpole.urdf")
    tilted = robot.replace({"pivot.position": 0.5})
    (source,) = json.loads(jaxsim.sweep(tilted, until=0).attrs["provenance"])["scenes"].values()
    assert "document" not in source
    again = jaxsim.load(source["source"]).replace(source["values"])
    assert again.parameters() == tilted.parameters() != robot.parameters()
    close(jaxsim.from_dict(source["as_rig"]).parameters()["pivot.position"], np.degrees(0.5))


def test_a_result_with_no_room_is_refused_with_its_size_and_the_remedy(tmp_path, monkeypatch):
    huge = dict.fromkeys(GRID, np.ones(20_000))
    with pytest.raises(jaxsim.SceneError, match=r"take 41\.7 GiB.*out='sweep\.nc'"):
        sweep(huge)
    usage = shutil.disk_usage(tmp_path)._replace(free=2**30)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    with pytest.raises(jaxsim.SceneError, match=r"18\.6 GiB, and its disk has 1\.0 GiB free"):
        sweep(huge, out=tmp_path / "new" / "a.nc", checkpoint=tmp_path / "saves")
    monkeypatch.setattr(budget, "memory_limit", lambda: 2**28)
    with pytest.raises(jaxsim.SceneError, match=r"one batch of runs.*Raise record_every"):
        jaxsim.sweep(STONE, GRID, 9e3, measure=lambda path: path.t.sum())
    assert not list(tmp_path.iterdir())


def test_an_interrupted_sweep_leaves_the_old_file_and_clears_a_killed_ones_draft(
    tmp_path, monkeypatch
):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    with replacing(path := tmp_path / "a.nc") as draft:
        draft.write_text("precious")
    draft.write_text("left by a killed process")
    monkeypatch.setattr("jaxsim._sweep.run_parts", interrupt)
    with pytest.raises(KeyboardInterrupt):
        sweep(out=path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "precious")


def test_a_sweep_that_is_refused_its_checkpoint_leaves_the_others_draft(tmp_path, monkeypatch):
    places, run_parts = (
        {"out": tmp_path / "a.nc", "checkpoint": tmp_path / "saves"},
        _sweep.run_parts,
    )

    def meanwhile(*arguments):
        with pytest.raises(jaxsim.SceneError, match="in use"):
            sweep(**places)
        run_parts(*arguments)

    expected = sweep()
    monkeypatch.setattr(_sweep, "run_parts", meanwhile)
    xarray.testing.assert_identical(sweep(**places), expected)


def test_a_write_that_fails_midway_is_an_error_that_names_the_file(tmp_path, monkeypatch):
    limits, run_parts = resource.getrlimit(resource.RLIMIT_FSIZE), _sweep.run_parts

    def cramped(*arguments):
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))  # Half of the result.
        try:
            run_parts(*arguments)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)

    monkeypatch.setattr(_sweep, "run_parts", cramped)
    with pytest.raises(OSError, match=r"too large: .*a\.nc"):
        sweep(out=tmp_path / "a.nc")
    assert not list(tmp_path.iterdir())


def test_ids_stay_text_in_a_spreadsheet(tmp_path):
    risky = ["=1+1", "@a", " -x", "007", "1e5", "1-2", "MAR1", "3:15 pm", "true", "50%"]
    plain = ["a.json", "1.json", "e", "may", "x=1"]
    jaxsim.sweep(dict.fromkeys(risky + plain, STONE), until=0, outputs=[], out=tmp_path / "a.csv")
    written = pd.read_csv(tmp_path / "a.csv")["scene"].tolist()
    assert written == [f"'{label}" for label in risky] + plain
