"""Cuts recordings into W windows of at most T rows, each a short run of its own."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.arguments import MAX_STEPS, numbers
from jaxsim._base.errors import SceneError
from jaxsim._data import Recording
from jaxsim._fit.columns import Column, for_each_row
from jaxsim._fit.unknowns import Ranges, ranges_of, settable
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import Array
from jaxsim._model.types import Commands
from jaxsim._runtime.budget import check_result_size
from jaxsim._runtime.controls import read_controls

_ON_STEP = 1e-6  # Of a step: a time this near to one needs no second sample.
_LONGEST_LEAD = 1_000_000  # Steps before the first row. More are likelier the time of day.
_GIVE_START = "Give the time at which the scene starts as start= (--start)."


class Lane(NamedTuple):
    """What the simulation of one window needs. Padding repeats its last row."""

    given: dict[str, Array]  # Initial values that no window fits.
    clock: Array  # () int32: the steps since its recording's start.
    counts: Array  # (samples,) int32: the steps before each, or -1.
    around: Array  # (T, 2) int32: the samples before and after each row.
    fraction: Array  # (T,) of the way between them.
    commands: Commands
    measured: tuple[Array, ...]  # (T, names) for each column, with NaN for a gap.


@dataclasses.dataclass(frozen=True)
class Windows:
    lanes: Lane  # With a first axis of W.
    fitted: dict[str, Ranges]  # (W,) of each initial value that some window fits.
    recording: np.ndarray  # (W,) its place in the list.
    start: np.ndarray  # (W,) s, on its table's clock.
    t: np.ndarray  # (W, T) s on that clock, or NaN.
    weights: np.ndarray  # (W, T, parts), and 0 where there is nothing to compare.
    warnings: list[str]


def _is_range(scene: LoadedScene, name: str, given: Any) -> bool:
    return not settable(scene, name).shape and isinstance(given, tuple | list) and len(given) == 2


def _reads_table(given: Any) -> bool:
    if isinstance(given, tuple | list):
        return any(map(_reads_table, given))
    return isinstance(given, str) or callable(given)


def _initial(scene: LoadedScene, recording: Recording, name: str) -> Ranges:
    """What a window that began at each row would start from."""
    parameter, place = settable(scene, name), f"{recording._table.source}: initial[{name!r}]"
    given = recording.initial.get(name, parameter.value)
    if given is None:
        raise SceneError(f"{place}: the scene has no value for it. Give one in every recording.")

    def read(one: Any) -> np.ndarray:
        values = for_each_row(recording, one, place)
        return values / parameter.field.unit if isinstance(one, str) else values

    if _is_range(scene, name, given):
        low, high = map(read, given)
        if low.ndim == high.ndim == 1:
            if not _reads_table(given):
                return ranges_of(low, high, parameter.value, place)
            return ranges_of(low, high, None, place)._replace(guess=(low + high) / 2)
    is_list = isinstance(given, tuple | list) or (parameter.shape and np.ndim(given) == 1)
    values = np.stack([read(part) for part in given], 1) if is_list and len(given) else read(given)
    if values.shape[1:] != parameter.shape:
        one = "one number, or a range (low, high) in which to fit it"
        wanted = f"{parameter.shape[0]} numbers" if parameter.shape else one
        raise SceneError(f"{place}: found the shape {values.shape[1:]}. Give {wanted}.")
    return Ranges(values, values, values)


def _starts(
    recording: Recording, initial: dict[str, Ranges], window: float | None, dt: float, beat: int
) -> list[tuple[float, int]]:
    """The time and the first row of each window. A controller is asked every `beat` steps."""
    t, source = recording.t, recording._table.source
    gaps = [np.isnan(own.guess).reshape(len(t), -1).any(axis=1) for own in initial.values()]
    (whole,) = np.nonzero(~np.any([np.zeros(len(t), bool), *gaps], axis=0))
    reads = any(map(_reads_table, recording.initial.values()))
    if recording.start is not None:
        start = numbers(recording.start, f"{source}: start")
        if start.shape or not np.isfinite(start):
            raise SceneError(f"{source}: start: found {start}. Give a time in seconds.")
        whole = whole[t[whole] >= start]
    elif not reads and t[0] < 0:
        raise SceneError(f"{source}: its times begin before 0, at {t[0]:g} s. {_GIVE_START}")
    if not whole.size:
        raise SceneError(
            f"{source}: no row from the start on has every initial value. Check start and initial."
        )
    found = [(float(t[whole[0]] if reads else recording.start or 0), int(whole[0]))]
    if window is None:
        return found
    if not reads and not any(initial[name].free.any() for name in recording.initial):
        raise SceneError(
            f"{source}: every window needs a state to start from. Give initial= (--initial) with "
            "the columns that hold it, or with ranges in which to fit it."
        )
    if beat > 1:  # In between, the command that holds is not known.
        whole = whole[np.rint((t[whole] - found[0][0]) / dt) % beat == 0]
        if len(whole) < 2:
            raise SceneError(
                f"{source}: a window must start when the controller is asked, every "
                f"{beat * dt:g} s, and no later row is at such a time. Leave out window."
            )
    # A row that is due at a window's end opens the next, however its time was rounded.
    times, reach = t[whole], window - np.diff(t).min(initial=window) / 100
    while True:
        later = np.searchsorted(times, t[found[-1][1]] + reach, "right")
        if later == len(times) or t[-1] - times[later] < window / 2:  # A stub joins the last.
            return found
        found.append((float(times[later]), int(whole[later])))


def _check_start(recording: Recording, start: float, row: int, dt: float) -> Iterator[str]:
    t, source = recording.t, recording._table.source
    if recording.start is None and row:
        yield f"{source}: the rows before {start:g} s lack initial values, and are left out."
    if recording.start is None and (lead := t[0] - start) > t[-1] - t[0] > 0:
        message = f"{source}: the scene starts {lead:g} s before the first row. {_GIVE_START}"
        if lead / dt > _LONGEST_LEAD:
            raise SceneError(message)
        yield message
    if (t[-1] - start) / dt > MAX_STEPS:
        raise SceneError(f"{source}: it ends after over {MAX_STEPS:,} steps. Check its times.")


def _check_columns(
    source: str, columns: Sequence[Column], measured: Sequence[np.ndarray]
) -> Iterator[str]:
    for column, values in zip(columns, measured, strict=True):
        for name, is_empty in zip(column.names, np.isnan(values).all(axis=0), strict=True):
            if is_empty:
                yield f"{source}: column {name!r} has no values to compare, and is left out."


def _schedule(elapsed: np.ndarray, dt: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """A lane's counts, around and fraction."""
    steps = elapsed / dt
    sides = np.stack([np.floor(steps + _ON_STEP), np.ceil(steps - _ON_STEP)], axis=1)
    sampled, around = np.unique(sides, return_inverse=True)
    counts = np.diff(sampled, prepend=0).astype(np.int32)
    return counts, around.reshape(-1, 2).astype(np.int32), steps - sides[:, 0]


def _commands(
    scene: LoadedScene, recording: Recording, starts: np.ndarray, ends: np.ndarray, dt: float
) -> list[Commands]:
    """For each window, a row for each step, or one row if they are constant."""
    steps, actuators = int(np.rint((ends[-1] - starts[0]) / dt)), scene.ids["actuators"]
    try:
        columns, times = read_controls(recording.controls, actuators, steps)
    except SceneError as error:
        raise SceneError(f"{recording._table.source}: {error}") from None
    varies, found = any(column.ndim for column in columns.values()), []
    check_result_size(8 * steps * len(actuators) * varies, "Shorten the record, or raise dt.")
    flows = np.bool_(times is not None)
    if times is None:
        times = starts[0] + (np.arange(steps * varies) + 0.5) * dt
    for start, end in zip(starts, ends, strict=True):
        middles = start + (np.arange(int((end - start) / dt) + 1 if varies else 1) + 0.5) * dt
        rows = np.zeros((len(middles), len(actuators)))
        for index, column in columns.items():
            rows[:, index] = np.interp(middles, times, column) if column.ndim else column
        found.append(Commands(rows, np.isin(np.arange(len(actuators)), list(columns)), flows=flows))
    return found


def _stacked(arrays: Sequence[np.ndarray], fill: float | None = None) -> np.ndarray:
    """Padded to the longest, with `fill` or else with the last row."""
    longest = max(map(len, arrays))
    rows = np.arange(longest)
    stack = np.stack([x[np.minimum(rows, len(x) - 1)] for x in arrays])
    if fill is not None:
        stack[rows >= np.array([[len(x)] for x in arrays])] = fill
    return stack


class _Piece(NamedTuple):
    recording: int
    start: float
    clock: int
    t: np.ndarray
    initial: dict[str, Ranges]
    commands: Commands
    measured: list[np.ndarray]
    weights: np.ndarray


def cut(
    scene: LoadedScene,
    recordings: Sequence[Recording],
    columns: Sequence[Column],
    weights: Sequence[Any],
    window: float | None,
    dt: float,
) -> Windows:
    names = list(dict.fromkeys(name for recording in recordings for name in recording.initial))
    pieces: list[_Piece] = []
    warnings: list[str] = []
    for index, recording in enumerate(recordings):
        t, source = recording.t, recording._table.source
        initial = {name: _initial(scene, recording, name) for name in names}
        found = _starts(recording, initial, window, dt, scene.control_every)
        starts, firsts = map(np.array, zip(*found, strict=True))
        stops = np.append(firsts[1:], len(t))
        warnings += _check_start(recording, starts[0], firsts[0], dt)
        measured = [column.read(recording) for column in columns]
        each = zip(columns, measured, weights, strict=True)
        weighed = np.hstack([column.weigh(recording, *own) for column, *own in each])
        if not weighed[firsts[0] :].any():
            raise SceneError(f"{source}: the columns hold nothing to fit. Check them and weights.")
        warnings += _check_columns(source, columns, [own[firsts[0] :] for own in measured])
        commands = _commands(scene, recording, starts, t[stops - 1], dt)
        for start, first, stop, command in zip(starts, firsts, stops, commands, strict=True):
            rows, clock = slice(first, stop), round((start - starts[0]) / dt)
            own = {name: Ranges(*(x[first] for x in ranges)) for name, ranges in initial.items()}
            data = [values[rows] for values in measured]
            pieces.append(_Piece(index, start, clock, t[rows], own, command, data, weighed[rows]))
    return _joined(pieces, dt, warnings)


def _joined(pieces: Sequence[_Piece], dt: float, warnings: list[str]) -> Windows:
    recording, start, clock, t, initial, commands, measured, weights = zip(*pieces, strict=True)
    counts, around, fraction = zip(*(_schedule(p.t - p.start, dt) for p in pieces), strict=True)
    ranges = {
        name: Ranges(*np.stack([own[name] for own in initial], axis=1)) for name in initial[0]
    }
    fitted = {name: own for name, own in ranges.items() if own.free.any()}
    # Rounded up, so that records of like length share a kernel.
    samples = _stacked(counts, -1)
    spare = 2 ** (samples.shape[1] - 1).bit_length() - samples.shape[1]
    given, flows = np.stack([c.given for c in commands]), np.stack([c.flows for c in commands])
    lanes = Lane(
        {name: own.guess for name, own in ranges.items() if name not in fitted},
        np.array(clock, np.int32),
        np.pad(samples, ((0, 0), (0, spare)), constant_values=-1),
        _stacked(around),
        _stacked(fraction),
        Commands(_stacked([c.rows for c in commands]), given, flows=flows),
        tuple(_stacked(parts, np.nan) for parts in zip(*measured, strict=True)),
    )
    times, weighed = _stacked(t, np.nan), _stacked(weights, 0)
    return Windows(lanes, fitted, np.array(recording), np.array(start), times, weighed, warnings)
