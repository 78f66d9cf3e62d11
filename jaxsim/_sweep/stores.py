"""Where a sweep's results gather as they come: in memory, or in a NetCDF file."""

from __future__ import annotations

import abc
import collections
import io
from collections.abc import Callable, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxsim._model.types import Status
from jaxsim._runtime.results import status_words
from jaxsim._sweep.layout import Layout

if TYPE_CHECKING:
    import xarray

INVALID_SCENE = "invalid scene"
_UNRUN = sum(Status) + 1  # The code of a run of such a scene.
_SLAB = 2**20  # Runs.


class Results(abc.ABC):
    """Runs are numbered through all their dimensions, and may come in any order."""

    def __init__(self, layout: Layout) -> None:
        self._layout, self._codes = layout, np.full(layout.runs, _UNRUN, np.uint16)
        self._places: dict[str, Any] = {}
        self.devices: set[str] = set()  # The names of those that have computed any.

    @abc.abstractmethod
    def _write(self, place: Any, start: int, values: np.ndarray) -> None: ...

    def put(self, start: int, codes: np.ndarray, arrays: Mapping[str, np.ndarray]) -> None:
        self._codes[start : start + len(codes)] = codes
        for name, values in arrays.items():
            self._write(
                self._places[name],
                start,
                values.astype(self._layout.variables[name].dtype, copy=False),
            )

    def _counts(self) -> np.ndarray:
        slabs = np.split(self._codes, range(_SLAB, len(self._codes), _SLAB))
        return np.asarray(sum(np.bincount(slab, minlength=_UNRUN + 1) for slab in slabs))

    def doubtful(self) -> dict[str, int]:
        """The runs that are not ok and yet are not blank, counted by status."""
        return {
            str(status_words([code])[0]): int(count)
            for code, count in enumerate(self._counts()[:_UNRUN])
            if code and count and not code & Status.INVALID_PARAMETER
        }

    def _outcome(self) -> tuple[np.ndarray, dict[str, str]]:
        """The text of each code that occurs, and the attributes that are known only at the end."""
        counts = self._counts()
        words = [
            "" if not count else INVALID_SCENE if code == _UNRUN else status_words([code])[0]
            for code, count in enumerate(counts)
        ]
        tally: collections.Counter[str] = collections.Counter()
        for word, count in zip(words, counts, strict=True):
            tally[word] += count
        late = {"outcome": ", ".join(f"{n} {word}" for word, n in tally.most_common() if n)}
        if self.devices:
            late["device"] = ", ".join(sorted(self.devices))
        return np.array(words), late


class InMemory(Results):
    def _write(self, place: Any, start: int, values: np.ndarray) -> None:
        place.reshape(self._layout.runs, *values.shape[1:])[start : start + len(values)] = values

    def collect(
        self, fill: Callable[[Results], None], attributes: dict[str, Any]
    ) -> xarray.Dataset:
        import xarray  # Slow to import, and only sweeps need it.

        layout = self._layout
        for name, own in layout.variables.items():
            self._places[name] = np.full((*layout.shape, *own.shape), own.blank, own.dtype)
        fill(self)
        words, late = self._outcome()
        variables: dict[str, Any] = {
            name: ([*layout.sizes, *own.sizes], self._places[name], own.attributes)
            for name, own in layout.variables.items()
        }
        variables["status"] = (list(layout.sizes), words[self._codes].reshape(layout.shape))
        return xarray.Dataset(variables, layout.coordinates, attributes | late)


def _in_file(name: str) -> str:
    return name.replace("/", "%2F")  # To NetCDF, that would make it a path.


class OnDisk(Results):
    """In a NetCDF file. Only the coordinates and two bytes for each run stay in memory.

    NetCDF is HDF5, whose library crashes the process once a write has failed. So it only lays the
    file out, and the numbers, which may fill the disk, are written into their places directly.
    """

    def collect(
        self, fill: Callable[[Results], None], attributes: dict[str, Any], file: io.BufferedRandom
    ) -> None:
        import h5netcdf
        import xarray

        self._file = file
        skeleton = xarray.Dataset(coords=self._layout.coordinates, attrs=attributes)
        skeleton = skeleton.rename({name: _in_file(str(name)) for name in skeleton.coords})
        skeleton.to_netcdf(file, engine="h5netcdf")
        with h5netcdf.File(file, "r+") as netcdf:
            for name, own in self._layout.variables.items():
                is_flag = own.dtype == np.bool_
                made = self._declare(netcdf, name, own.sizes, np.int8 if is_flag else own.dtype)
                made.attrs.update(own.attributes | ({"dtype": "bool"} if is_flag else {}))
        self._places = self._offsets(self._layout.variables)
        fill(self)
        words, late = self._outcome()
        letters = words.astype("S").view("S1").reshape(len(words), -1)
        with h5netcdf.File(file, "r+") as netcdf:
            netcdf.attrs.update(late)
            # Text of a fixed width, as xarray would read any other kind whole.
            status = self._declare(netcdf, "status", {"letter": letters.shape[1]}, "S1")
            status.attrs["_Encoding"] = "utf-8"
        offset = self._offsets(["status"])["status"]
        for start in range(0, len(self._codes), _SLAB):
            self._write(offset, start, letters[self._codes[start : start + _SLAB]])
        file.flush()

    def _offsets(self, names: Iterable[str]) -> dict[str, int]:
        """Where each variable's block of bytes starts."""
        import h5py

        with h5py.File(self._file, "r+") as hdf:
            blocks = {name: hdf[_in_file(name)] for name in names}
            for block in blocks.values():
                if block.size:  # It gets its place at its first write.
                    block[(0,) * block.ndim] = block.fillvalue
            return {name: block.id.get_offset() for name, block in blocks.items()}

    def _declare(self, netcdf: Any, name: str, own: Mapping[str, int], dtype: Any) -> Any:
        sizes = {_in_file(axis): size for axis, size in {**self._layout.sizes, **own}.items()}
        for axis in sizes.keys() - netcdf.dimensions.keys():
            netcdf.dimensions[axis] = sizes[axis]
        # Only among many scenes is anything left unwritten, and filling takes a pass of its own.
        fill = np.nan if "scene" in sizes and np.dtype(dtype).kind == "f" else None
        return netcdf.create_variable(_in_file(name), tuple(sizes), dtype, fillvalue=fill)

    def _write(self, place: Any, start: int, values: np.ndarray) -> None:
        if values.size:
            self._file.seek(place + start * values[0].nbytes)
            self._file.write(values.tobytes())

    def opened(self, file: Any) -> xarray.Dataset:
        import xarray

        dataset = xarray.open_dataset(file, engine="h5netcdf", decode_timedelta=False)
        names = [*self._layout.variables, *self._layout.coordinates]
        renamed = dataset.rename({_in_file(name): name for name in names if "/" in name})
        renamed.set_close(dataset.close)
        return renamed
