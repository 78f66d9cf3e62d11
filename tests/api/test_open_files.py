"""Results that are written over files which are open, under Windows' rule against that."""

import contextlib
import errno
import json
import os
import pickle
import sys
from pathlib import Path

import pandas as pd
import pytest
import xarray
from experiments import STONE, thrown
from rigs import close

import jaxsim
from jaxsim import _sweep
from jaxsim._cli import main
from jaxsim._sweep import destination

DESCRIPTORS = Path("/proc/self/fd")
pytestmark = pytest.mark.skipif(not DESCRIPTORS.is_dir(), reason="the mock lists open files there")


def is_open(path):
    return any(own.resolve() == Path(path).resolve() for own in DESCRIPTORS.iterdir())


@pytest.fixture(autouse=True)
def windows(monkeypatch, tmp_path):
    """No file that is open can be renamed or replaced."""

    def guarded(move):
        def attempt(source, target, **options):
            if is_open(source) or is_open(target):
                raise PermissionError(errno.EACCES, "Access is denied", str(source))
            move(source, target, **options)

        return attempt

    monkeypatch.setattr(os, "replace", guarded(os.replace))
    monkeypatch.setattr(os, "rename", guarded(os.rename))
    monkeypatch.chdir(tmp_path)


def sweep(speed, out):
    """After a second, the stone is at `speed`."""
    values = {"stone.velocity.x": [speed, speed]}
    return jaxsim.sweep(STONE, values, 1.0, ["stone.position.x"], paired=True, out=out)


def files():
    return sorted(path.name for path in Path().iterdir())


def test_a_sweep_replaces_the_file_of_a_result_that_is_still_in_use():
    first = sweep(1, "a.nc")
    second = sweep(2, "a.nc")
    assert files() == ["a.nc"] and not is_open("a.nc")
    close(first.copy(deep=True)["stone.position.x"], 1, 1e-12)
    first.close()  # A lazy dataset opens again when it is read.
    close(first["stone.position.x"], 1, 1e-12)
    close(pickle.loads(pickle.dumps(second))["stone.position.x"], 2, 1e-12)
    close(xarray.load_dataset("a.nc")["stone.position.x"], 2, 1e-12)


def test_a_result_too_large_to_copy_never_gives_a_later_sweeps_numbers(monkeypatch):
    monkeypatch.setattr(destination, "_COPIED_BYTES", 0)
    first = sweep(1, "a.nc")
    close(first["stone.position.x"][0], 1, 1e-12)
    close(sweep(2, "a.nc")["stone.position.x"], 2, 1e-12)
    with pytest.raises(OSError, match=r"a\.nc has changed"):
        first["stone.position.x"].load()


@pytest.mark.parametrize(
    ("ending", "read"),
    [("nc", xarray.load_dataset), ("csv", pd.read_csv), ("parquet", pd.read_parquet)],
)
def test_a_sweep_is_kept_beside_a_file_that_another_program_has_open(ending, read):
    sweep(1, out := Path(f"a.{ending}"))
    with out.open("rb"):
        for count in (1, 2):
            with pytest.raises(OSError, match=rf"^a\.{ending} cannot .*a-new{count}\.") as caught:
                sweep(1 + count, out)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    for speed, stem in enumerate(["a", "a-new1", "a-new2"], 1):
        close(read(f"{stem}.{ending}")["stone.position.x"], speed, 1e-12)
        if ending == "csv":
            notes = json.loads(Path(f"{stem}.csv.json").read_text())
            assert notes["provenance"]["arguments"]["rows"]["stone.velocity.x"][0] == speed
    assert len(files()) == (6 if ending == "csv" else 3)


def test_a_sweep_outlasts_another_to_the_same_file(monkeypatch):
    run_parts = _sweep.run_parts

    def meanwhile(*arguments):
        monkeypatch.setattr(_sweep, "run_parts", run_parts)
        sweep(1, "a.nc")
        run_parts(*arguments)

    monkeypatch.setattr(_sweep, "run_parts", meanwhile)
    sweep(2, "a.nc")
    close(xarray.load_dataset("a.nc")["stone.position.x"], 2, 1e-12)


def test_a_fit_writes_all_its_files_though_some_are_open(monkeypatch, capsys):
    STONE.save("stone.json")
    pd.DataFrame(thrown()).to_csv("a.csv", index=False)
    line = (
        "jaxsim fit stone.json a.csv --column y=stone.position.y --fit world.gravity.y=-20:0 "
        "--initial stone.velocity=0,3 --out fit.json --residuals r.csv --plot fit.svg"
    )
    monkeypatch.setattr(sys, "argv", line.split())
    with contextlib.ExitStack() as stack, pytest.raises(SystemExit, match="2"):
        stack.enter_context(Path("fit.json").open("w"))
        stack.enter_context(Path("fit.svg").open("w"))
        main()
    errors = capsys.readouterr().err
    assert "fit-new1.json" in errors and "wrote r.csv" in errors and "wrote fit" not in errors
    close(jaxsim.load("fit-new1.json").parameters()["world.gravity.y"], -9.6, 1e-7)
    assert "<svg" in Path("fit-new1.svg").read_text()
