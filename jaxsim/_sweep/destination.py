"""Chooses between memory and disk for a sweep's result, and refuses one that fits in neither."""

from __future__ import annotations

import io
import mmap
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from jaxsim._base.errors import SceneError
from jaxsim._base.files import destination_fault, drafts, replacing, user_path
from jaxsim._data import result_files
from jaxsim._runtime import budget
from jaxsim._sweep.layout import Layout
from jaxsim._sweep.result_reader import ResultReader
from jaxsim._sweep.stores import InMemory, OnDisk, Results

if TYPE_CHECKING:
    import xarray

ENDINGS = (".csv", ".parquet", ".nc")
_STREAMED_BYTES = 256 * 2**20  # A larger result that is bound for a table gathers on disk.
_COPIED_BYTES = 256 * 2**20  # A smaller one in NetCDF reads a copy, and so outlives its file.
_STATUS_BYTES = 64  # In memory: a usual status, as NumPy's text.
_CELL_BYTES = {".csv": 20, ".parquet": 8, ".nc": 0}  # In a table, for a number with all its digits.
_LESS = "use fewer values or outputs, or raise record_every."


def read_out(out: Any) -> Path | None:
    if out is None:
        return None
    path = user_path(out) if isinstance(out, str | os.PathLike) else None
    if fault := destination_fault(path, ENDINGS) if path else "give the name of a file.":
        raise SceneError(f"out={out!s:.200}: {fault}")
    return path


def _is_streamed(layout: Layout, out: Path) -> bool:
    """Whether the results are to gather on disk."""
    room = min(_STREAMED_BYTES, budget.memory_limit())
    return out.suffix.lower() == ".nc" or layout.nbytes + layout.runs * _STATUS_BYTES > room


def check_room(layout: Layout, out: Path | None) -> None:
    """It changes nothing on disk."""
    if out is None:
        remedy = f"Stream it to disk with out='sweep.nc' (--out), {_LESS}"
        budget.check_result_size(layout.nbytes + layout.runs * _STATUS_BYTES, remedy)
        return
    if (ending := out.suffix.lower()) == ".parquet":
        result_files.import_parquet()
    size = _is_streamed(layout, out) * (layout.nbytes + layout.runs * len("ok"))
    size *= 1 + (ending == ".nc" and layout.nbytes <= _COPIED_BYTES)
    size += _CELL_BYTES[ending] * layout.cells
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    free = shutil.disk_usage(folder).free + sum(draft.stat().st_size for draft in drafts(out))
    if size > free:
        raise SceneError(
            f"{out}: the result would take about {budget.in_words(size)}, and its disk has "
            f"{budget.in_words(free)} free. Write it elsewhere, {_LESS}"
        )
    if not os.access(folder, os.W_OK):
        raise SceneError(f"{out}: {folder} cannot be written to. Give another place.")
    budget.check_result_size(layout.runs, "Split the sweep.", "a status for each run")


def _scratch_beside(out: Path) -> io.BufferedRandom:
    """It has no name, so it goes when the result does, or when the process is killed."""
    out.resolve().parent.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryFile(dir=out.resolve().parent)


def _copy(source: IO[bytes], destination: IO[bytes]) -> None:
    source.seek(0)
    shutil.copyfileobj(source, destination)
    destination.flush()


def _gather_in_netcdf(
    layout: Layout, out: Path, fill: Callable[[Results], None], attributes: dict[str, Any]
) -> xarray.Dataset:
    results, copy = OnDisk(layout), None
    with replacing(out) as draft, draft.open("w+b") as file:
        results.collect(fill, attributes, file)
        if not draft.exists():  # Another sweep to this file took it for a killed one's.
            with draft.open("wb") as again:
                _copy(file, again)
        if layout.nbytes <= _COPIED_BYTES:
            with _scratch_beside(out) as scratch:
                _copy(file, scratch)
                # Forked readers would share an open file's position, and do not share a map's.
                copy = mmap.mmap(scratch.fileno(), 0, access=mmap.ACCESS_READ)
    dataset = results.opened(ResultReader(out, copy))
    dataset.set_close(None)  # No file is held, and xarray could not open a reader a second time.
    return dataset


def gather(
    layout: Layout, out: Path | None, fill: Callable[[Results], None], attributes: dict[str, Any]
) -> xarray.Dataset:
    """The result of `fill`, which is written to `out` too. It is lazy if it gathered on disk."""
    if out is None:
        return InMemory(layout).collect(fill, attributes)
    for stale in drafts(out):
        stale.unlink(missing_ok=True)
    ending = out.suffix.lower()
    if not _is_streamed(layout, out):
        dataset = InMemory(layout).collect(fill, attributes)
    elif ending == ".nc":
        return _gather_in_netcdf(layout, out, fill, attributes)
    else:
        (results := OnDisk(layout)).collect(fill, attributes, scratch := _scratch_beside(out))
        dataset = results.opened(scratch)
    (result_files.save_csv if ending == ".csv" else result_files.save_parquet)(dataset, out)
    return dataset
