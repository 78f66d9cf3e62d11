"""The values that a sweep gives its parameters, and the dimensions along which they lie."""

from __future__ import annotations

import dataclasses
import math
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from jaxsim._base.arguments import numbers, one_of, whole_number
from jaxsim._base.errors import SceneError
from jaxsim._data import Table, read_table
from jaxsim._data.units import parse_unit
from jaxsim._formats.document import Domain
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._scenarios.document import ScenarioDocument

MAX_SAMPLES = 10_000_000
Sampler = Literal["random", "latin", "sobol"]


class Axis(NamedTuple):
    dimension: str
    values: np.ndarray


@dataclasses.dataclass(frozen=True)
class Grid:
    axes: dict[str, Axis]  # By parameter.

    @property
    def sizes(self) -> dict[str, int]:
        return {axis.dimension: len(axis.values) for axis in self.axes.values()}

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.sizes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def indices(self, runs: np.ndarray) -> tuple[np.ndarray, ...]:
        return np.unravel_index(runs, self.shape or (1,))

    def at(self, indices: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        """Each parameter's values, given indices along each dimension."""
        along = dict(zip(self.sizes, indices, strict=False))
        return {name: axis.values[along[axis.dimension]] for name, axis in self.axes.items()}


def check_names(scene: LoadedScene, names: Iterable[str]) -> None:
    for name in names:
        if scene.parameter(name).shape:
            fix = f"Sweep its parts, such as '{name}.0'."
            raise SceneError(f"{scene.source}: parameter {name!r}: it is a vector. {fix}")


def unit_of(scene: LoadedScene, name: str) -> str:
    """Only a scenario states the units of its parameters."""
    document = scene.document
    own = document.scenario.problem.parameters() if isinstance(document, ScenarioDocument) else {}
    return own[name].unit if name in own else ""


def _lists(place: str, given: Any, example: str) -> dict[str, np.ndarray]:
    if not hasattr(given, "items"):
        fix = f"Give a dict of lists, as in {{'cube.mass': {example}}}"
        table = ", or a table as rows=" if place == "parameters" else ""
        raise SceneError(f"{place}: found {given!r:.40}. {fix}{table}.")
    lists = {}
    for name, values in given.items():
        own = f"{place}[{name!r}]"
        lists[name] = np.atleast_1d(numbers(values, own))
        if lists[name].ndim != 1 or lists[name].size == 0:
            raise SceneError(f"{own}: found the shape {lists[name].shape}. Give a list of values.")
    return lists


def _column(table: Table, name: str, scene: LoadedScene | None) -> np.ndarray:
    """In the parameter's own unit."""
    values, written = table.numbers(name), table.unit(name)
    if np.isnan(values).any():
        place = table.place(int(np.isnan(values).argmax()))
        raise SceneError(f"{place}, column {name!r}: it is empty. Give a value, or remove the row.")
    wanted = unit_of(scene, name) if scene else ""
    stated, own = parse_unit(written), parse_unit(wanted)
    if written and wanted and stated and own and stated.kind == own.kind:
        return values * (stated.size / own.size)
    # Every format has kilograms and seconds, but each has its own lengths and angles.
    if written and (wanted or not stated or stated.size != 1 or stated.kind[0] or stated.kind[3]):
        unit = repr(wanted) if wanted else "the scene file's own unit"
        fix = f"Give the values in {unit}, and remove {written!r} from the heading."
        raise SceneError(f"{table.source}: column {name!r}: its unit is not converted. {fix}")
    return values


def _has_row_numbers(table: Table) -> bool:
    """Whether a nameless first column counts the rows, as pandas and R write one."""
    if len(table.names) < 2 or table.names[0] != "#1":
        return False
    counts = table.numbers("#1")
    return counts[0] in (0, 1) and bool((np.diff(counts) == 1).all())


def _rows(rows: Any, scene: LoadedScene | None) -> dict[str, np.ndarray]:
    table = rows if isinstance(rows, Table) else read_table(rows, source="rows")
    names = table.names[_has_row_numbers(table) :]
    try:
        if scene:
            check_names(scene, names)
    except SceneError as error:
        rule = "each column must be a parameter, so remove any other"
        raise SceneError(f"{table.source}: {rule}. {error}") from None
    return {name: _column(table, name, scene) for name in names}


def _domains(scene: LoadedScene | None, listed: Iterable[str], ranges: Any) -> list[Domain]:
    """The caller's ranges, and then those of the file's domains that nothing else sets."""
    domains = []
    for name, ends in _lists("ranges", ranges, "(1, 2)").items():
        if ends.shape != (2,) or not 0 <= float(ends[1]) - float(ends[0]) < np.inf:
            fix = "Give two finite numbers, the lower first."
            raise SceneError(f"ranges[{name!r}]: found {ends.tolist()!r:.40}. {fix}")
        domains.append(Domain(name, float(ends[0]), float(ends[1]), 0))
    if scene is None:
        return domains

    def number(name: str) -> tuple[Any, ...]:
        return scene.parameter(name).field.path, scene.parameter(name).part

    taken = {*map(number, listed), *map(number, ranges)}
    return domains + [own for own in scene.document.domains if number(own.parameter) not in taken]


def _stream(*keys: Any) -> np.random.Generator:
    return np.random.default_rng(list(" ".join(map(str, keys)).encode(errors="replace")))


def _draw(domains: list[Domain], samples: int, seed: int, sampler: Sampler) -> list[np.ndarray]:
    # A stream for each parameter, so that other domains do not change its draws.
    streams = [_stream(seed, own.seed, own.parameter) for own in domains]
    if sampler == "random":
        return [s.uniform(d.low, d.high, samples) for s, d in zip(streams, domains, strict=True)]
    if sampler == "latin":
        shares = [
            (own.random(samples).argsort() + own.random(samples)) / samples for own in streams
        ]
    else:
        from scipy.stats import qmc  # Slow to import.

        points = qmc.Sobol(len(domains), seed=_stream(seed, *(own.seed for own in domains)))
        with warnings.catch_warnings(action="ignore"):  # That a power of two would be more even.
            shares = list(points.random(samples).T)
    return [d.low + (d.high - d.low) * share for d, share in zip(domains, shares, strict=True)]


def _nothing_to_draw(scene: LoadedScene | None) -> SceneError:
    if scene is None:
        return SceneError(
            "samples: a sweep of many scenes draws no domains. Give ranges (--range)."
        )
    why = "it has no domain of a simulated number"
    why = "every domain's field is swept" if scene.document.domains else why
    fix = "Give ranges (--range), add a rig.sim.domain to a Rig document, or leave out samples."
    return SceneError(f"{scene.source}: samples: there is nothing to draw, as {why}. {fix}")


def read_grid(
    scene: LoadedScene | None,
    parameters: Mapping[str, Any],
    paired: bool,
    samples: int | None,
    seed: int | None,
    rows: Any = None,
    ranges: Mapping[str, Any] | None = None,
    sampler: Sampler = "random",
) -> Grid:
    """`scene` is None if there are many."""
    axes: dict[str, Axis] = {}

    def add(name: str, dimension: str, values: np.ndarray) -> None:
        if name in axes:
            raise SceneError(f"parameter {name!r}: it is given twice. Keep one.")
        axes[name] = Axis(dimension, values)

    for name, values in _lists("parameters", parameters, "[1, 2]").items():
        add(name, "run" if paired else name, values)
    for name, values in ({} if rows is None else _rows(rows, scene)).items():
        add(name, "run", values)
    lengths = {name: len(axis.values) for name, axis in axes.items() if axis.dimension == "run"}
    if len(set(lengths.values())) > 1:
        raise SceneError(f"paired lists must be equally long, and these have {lengths}.")

    one_of("sampler", sampler, get_args(Sampler))
    if samples is None:
        given = {"seed": seed is not None, "ranges": ranges, "sampler": sampler != "random"}
        if idle := next((name for name, is_given in given.items() if is_given), None):
            raise SceneError(f"{idle}: nothing is drawn without samples. Give both, or neither.")
        return Grid(axes)
    samples = whole_number("samples", samples, 1, MAX_SAMPLES)
    seed = whole_number("seed", 0 if seed is None else seed, 0, 2**64 - 1)
    if not (domains := _domains(scene, axes, {} if ranges is None else ranges)):
        raise _nothing_to_draw(scene)
    for domain, values in zip(domains, _draw(domains, samples, seed, sampler), strict=True):
        add(domain.parameter, "sample", values)
    return Grid(axes)
