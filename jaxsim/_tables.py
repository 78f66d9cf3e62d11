"""Results as flat tables."""

from __future__ import annotations

import os
import re
from typing import TYPE_CHECKING

from jaxsim._files import replacing

if TYPE_CHECKING:
    import pandas
    import xarray

_VECTOR_DIMENSIONS = ("axis", "quaternion")


def split_vectors(dataset: xarray.Dataset) -> xarray.Dataset:
    """One variable for each component, as in `cube.position.x`."""
    scalars = {}
    for name, variable in dataset.data_vars.items():
        axis = next((axis for axis in _VECTOR_DIMENSIONS if axis in variable.dims), None)
        if axis is None:
            scalars[str(name)] = variable
        else:
            parts = variable[axis].values
            scalars |= {f"{name}.{part}": variable.sel({axis: part}, drop=True) for part in parts}
    inputs = dataset.drop_vars([*dataset.data_vars, *_VECTOR_DIMENSIONS], errors="ignore")
    renamed = {name: f"initial.{name}" for name in inputs.coords if name in scalars}
    return inputs.rename(renamed).assign(
        {
            name: variable.rename({k: v for k, v in renamed.items() if k in variable.coords})
            for name, variable in scalars.items()
        }
    )


def to_table(dataset: xarray.Dataset) -> pandas.DataFrame:
    """A row for each run and time, with the inputs first and `status` last."""
    flat = split_vectors(dataset)
    order = [*flat["status"].dims, *(["t"] if "t" in flat.dims else [])]
    frame = (
        flat.to_dataframe(order).reset_index() if order else flat.expand_dims("run").to_dataframe()
    )
    return frame[[*flat.coords, *flat.data_vars]]


def write_csv(table: pandas.DataFrame, path: str | os.PathLike[str]) -> None:
    # Column names begin with a user's ids, which a spreadsheet could take for formulas.
    safe = table.rename(columns=lambda name: re.sub(r"^(?=\s*[=+\-@]|[\t\r])", "'", name))
    with replacing(path) as draft:
        safe.to_csv(draft, index=False, errors="backslashreplace")
