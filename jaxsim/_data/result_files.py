"""Results as flat tables, made and written a slab of runs at a time."""

from __future__ import annotations

import json
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsim._base.errors import import_extra
from jaxsim._base.files import NotReplacedError, replacing

if TYPE_CHECKING:
    import pandas
    import xarray

_SLAB_CELLS = 2**21
_FORMULA = r"\s*[=+\-@]|[\t\r]"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_VALUE = rf"(?:\s*(?:true|false)\s*|(?=.*\d)(?:[\d\s.,:/()%$€£+\-e]|{_MONTH}|[ap]m)+)$"
_NOT_TEXT = re.compile(rf"^(?={_FORMULA}|{_VALUE})", re.IGNORECASE)


def boxes(start: int, stop: int, shape: tuple[int, ...]) -> Iterator[tuple[slice, ...]]:
    """The few blocks of an array that hold the elements from `start` to `stop`, in order."""
    if not shape:
        yield ()
        return
    row = math.prod(shape[1:])
    while start < stop:
        index, within = divmod(start, row)
        if not within and (whole := (stop - start) // row):
            yield slice(index, index + whole), *(slice(0, size) for size in shape[1:])
            start += whole * row
        else:
            end = min(stop - index * row, row)
            yield from ((slice(index, index + 1), *box) for box in boxes(within, end, shape[1:]))
            start = index * row + end


def split_vectors(dataset: xarray.Dataset) -> xarray.Dataset:
    """One variable for each component, as in `cube.position.x`. Nothing is read from disk."""
    kept, scalars = {*dataset["status"].dims, "t"}, {}
    for name, array in dataset.data_vars.items():
        axes = [axis for axis in array.dims if axis not in kept]
        labels = [dataset[axis].values for axis in axes]
        for index in np.ndindex(*map(len, labels)):
            parts = [str(own[i]) for own, i in zip(labels, index, strict=True)]
            component = array.variable.isel(dict(zip(axes, index, strict=True)))
            scalars[".".join([str(name), *parts])] = component
    inputs = dataset.drop_vars([*dataset.data_vars, *set(dataset.dims) - kept], errors="ignore")
    renamed: dict[Any, Any] = {name: f"initial.{name}" for name in inputs.coords if name in scalars}
    for component in scalars.values():
        component.dims = tuple(renamed.get(axis, axis) for axis in component.dims)
    return inputs.rename(renamed).assign(scalars)


def _columns(flat: xarray.Dataset) -> list[Any]:
    """The inputs first, and `status` and any `error` last."""
    return sorted([*flat.coords, *flat.data_vars], key=lambda name: name == "error")


def tables(dataset: xarray.Dataset, runs: slice = slice(None)) -> Iterator[pandas.DataFrame]:
    """A row for each of these runs and each time, in pieces."""
    import pandas

    status = dataset["status"]
    first, last, _ = runs.indices(status.size)
    cells = sum(own.size for own in dataset.data_vars.values()) + row_count(dataset)
    step = max(_SLAB_CELLS * status.size // cells, 1)
    for start in range(first, last, step):
        for box in boxes(start, min(start + step, last), status.shape):
            flat = split_vectors(dataset.isel(dict(zip(status.dims, box, strict=True))).compute())
            order = [*flat["status"].dims, *(["t"] if "t" in flat.dims else [])]
            sizes = {axis: flat.sizes[axis] for axis in order}
            columns = {name: flat.variables[name].set_dims(sizes) for name in _columns(flat)}
            yield pandas.DataFrame({name: own.values.ravel() for name, own in columns.items()})


def row_count(dataset: xarray.Dataset) -> int:
    return int(dataset["status"].size * dataset.sizes.get("t", 1))


def _notes(dataset: xarray.Dataset) -> dict[str, Any]:
    """Each column's unit where it is known, and how the table was made."""
    flat = split_vectors(dataset)
    units = {name: flat.variables[name].attrs.get("units") for name in _columns(flat)}
    units = {name: unit for name, unit in units.items() if unit}
    device = {"device": dataset.attrs["device"]} if "device" in dataset.attrs else {}
    return {"units": units, "provenance": json.loads(dataset.attrs["provenance"]), **device}


def _as_text(text: str) -> str:
    """With an apostrophe if a spreadsheet would take it for a formula, a number or a date."""
    return _NOT_TEXT.sub("'", text)


def write_csv(table: pandas.DataFrame | Iterator[pandas.DataFrame], path: Path) -> None:
    with replacing(path) as draft:
        for index, piece in enumerate(table if isinstance(table, Iterator) else [table]):
            texts = [name for name, kind in piece.dtypes.items() if kind.kind not in "biuf"]
            safe = {name: {x: _as_text(x) for x in piece[name].unique()} for name in texts}
            piece = piece.assign(**{name: piece[name].map(own) for name, own in safe.items()})
            piece.rename(columns=_as_text).to_csv(
                draft, index=False, header=not index, mode="a", errors="backslashreplace"
            )


def save_csv(dataset: xarray.Dataset, path: Path) -> None:
    """The table stays plain, so its notes go in a file beside it."""
    notes = json.dumps(_notes(dataset))

    try:
        with replacing(f"{path}.json") as draft:
            draft.write_text(notes)
            write_csv(tables(dataset), path)
    except NotReplacedError as error:
        if error.filename == os.fspath(path):  # The old table keeps its notes.
            with replacing(f"{error.kept}.json") as draft:
                draft.write_text(notes)
        raise


def import_parquet() -> Any:
    return import_extra("pyarrow.parquet", "parquet", "writing Parquet")


def save_parquet(dataset: xarray.Dataset, path: Path) -> None:
    parquet = import_parquet()
    import pyarrow

    pieces = (pyarrow.Table.from_pandas(own, preserve_index=False) for own in tables(dataset))
    first = next(pieces)
    # Under this key, pandas gives the notes back as `DataFrame.attrs`.
    schema = first.schema.with_metadata({"PANDAS_ATTRS": json.dumps(_notes(dataset))})
    with replacing(path) as draft, parquet.ParquetWriter(draft, schema) as writer:
        writer.write_table(first)
        for piece in pieces:
            writer.write_table(piece)
