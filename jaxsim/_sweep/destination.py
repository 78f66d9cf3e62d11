"""Chooses between memory and disk for a sweep's result, and refuses one that fits in neither."""

from __future__ import annotations

import importlib.util
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jaxsim import _run, _tables
from jaxsim._errors import SceneError, import_extra
from jaxsim._files import destination_fault, remove_drafts, replacing
from jaxsim._sweep.layout import Layout
from jaxsim._sweep.stores import FileStore, MemoryStore, Store

if TYPE_CHECKING:
    import xarray

ENDINGS = (".csv", ".parquet", ".nc")
_STREAMED_BYTES = 256 * 2**20  # A larger result that is bound for a table gathers on disk.
_STATUS_BYTES = 64  # In memory: a usual status, as NumPy's text.
_CELL_BYTES = {".csv": 20, ".parquet": 8, ".nc": 0}  # In a table, for a number with all its digits.
_LESS = "use fewer values or outputs, or raise record_every."


def read_out(out: Any) -> Path | None:
    if out is None:
        return None
    is_path = isinstance(out, str | os.PathLike)
    if fault := destination_fault(Path(out), ENDINGS) if is_path else "give the name of a file.":
        raise SceneError(f"out={out!s:.200}: {fault}")
    return Path(out)


def _make_room(layout: Layout, out: Path) -> bool:
    """Whether the results are to gather on disk."""
    ending, has_netcdf = out.suffix.lower(), importlib.util.find_spec("h5netcdf")
    room = min(_STREAMED_BYTES, _run.memory_limit()) if has_netcdf else _run.memory_limit()
    streamed = ending == ".nc" or layout.nbytes + layout.runs * _STATUS_BYTES > room
    for module in ("h5netcdf", "h5py") * streamed:
        import_extra(module, "netcdf", f"writing {out}")
    if ending == ".parquet":
        _tables.import_parquet()
    remove_drafts(out)
    size = streamed * (layout.nbytes + layout.runs * len("ok")) + _CELL_BYTES[ending] * layout.cells
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    if size > (free := shutil.disk_usage(folder).free):
        raise SceneError(
            f"{out}: the result would take about {_run.in_words(size)}, and its disk has "
            f"{_run.in_words(free)} free. Write it elsewhere, {_LESS}"
        )
    if not os.access(folder, os.W_OK):
        raise SceneError(f"{out}: {folder} cannot be written to. Give another place.")
    _run.check_result_size(layout.runs, "Split the sweep.", "a status for each run")
    return streamed


def gather(
    layout: Layout, out: Path | None, fill: Callable[[Store], None], attributes: dict[str, Any]
) -> xarray.Dataset:
    """The result of `fill`, which is written to `out` too. It is lazy if it gathered on disk."""
    if out is None:
        remedy = f"Stream it to disk with out='sweep.nc' (--out), {_LESS}"
        _run.check_result_size(layout.nbytes + layout.runs * _STATUS_BYTES, remedy)
        return MemoryStore(layout).collect(fill, attributes)
    ending = out.suffix.lower()
    if not _make_room(layout, out):
        dataset = MemoryStore(layout).collect(fill, attributes)
    elif ending == ".nc":
        with replacing(out) as draft:
            (store := FileStore(layout)).collect(fill, attributes, draft)
        return store.opened(out)
    else:
        out.resolve().parent.mkdir(parents=True, exist_ok=True)
        # It has no name, so it goes when the result does, or when the process is killed.
        scratch = tempfile.TemporaryFile(dir=out.resolve().parent)  # noqa: SIM115
        (store := FileStore(layout)).collect(fill, attributes, scratch)
        dataset = store.opened(scratch)
    (_tables.save_csv if ending == ".csv" else _tables.save_parquet)(dataset, out)
    return dataset
