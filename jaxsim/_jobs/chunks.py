"""The loop over a sweep's runs: here or on a cluster, skipping what a checkpoint holds.

A batch is the runs of one call to the device. A chunk is about two seconds of batches: what is
saved at once, or sent to a worker. A save knows only scenes, run numbers and the names of results,
so batches, chunks and which scenes share a compilation may all differ on resuming.

A chunk holds at most 64 MiB of results, and at least one batch. Where saving is slow, chunks grow,
up to a minute, so that it takes about 2.5 % of the time.
"""

from __future__ import annotations

import collections
import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from jaxsim._jobs.batches import (
    CHUNK_BYTES,
    CHUNK_SECONDS,
    Arrays,
    Chunk,
    Gap,
    Part,
    byte_count,
    interruptibly,
    row_count,
    run_batch,
)
from jaxsim._jobs.cluster import on_cluster
from jaxsim._jobs.store import Store

_SAVING_SHARE = 0.025  # Of the time. On a slow disk, chunks grow to keep to it.
_LONGEST_CHUNK_SECONDS = 60.0


class Piece(NamedTuple):
    """The results of consecutive runs of one scene."""

    scene: int
    start: int
    arrays: Arrays
    device: str | None = None  # None if they come from a checkpoint.


def _here(parts: Sequence[Part], gaps: Sequence[Gap]) -> Generator[Chunk]:
    for index, runs in gaps:
        part = parts[index]
        size = min(part.size(), part.total)
        for start in runs[::size]:
            inputs = part.inputs(start, min(start + size, runs.stop))
            arrays = interruptibly(run_batch, part.compute, inputs, size)
            yield Chunk(index, start, arrays, part.device())


def _pieces(part: Part, start: int, arrays: Arrays, device: str) -> Iterator[Piece]:
    stop = start + row_count(arrays)
    for number in range(start // part.runs, (stop - 1) // part.runs + 1):
        scene, first = part.scenes[number], max(start, number * part.runs)
        rows = slice(first - start, (number + 1) * part.runs - start)
        own = {name: values[rows] for name, values in part.named(scene, arrays).items()}
        yield Piece(scene, first % part.runs, own, device)


def _write(store: Store, pieces: Sequence[Piece]) -> None:
    """Rows of one type and shape share an array, since Orbax takes long over each array."""
    pools, notes = collections.defaultdict(list), []
    for scene, start, arrays, _ in pieces:
        keys = {name: "x".join(map(str, (x.dtype, *x.shape[1:]))) for name, x in arrays.items()}
        for name, key in keys.items():
            pools[key].append(arrays[name])
        notes.append([scene, start, row_count(arrays), list(keys.items())])
    store.add({key: np.concatenate(pool) for key, pool in pools.items()}, notes)


def restored(store: Store) -> Iterator[Piece]:
    for pools, notes in store.intact():
        for scene, start, count, keys in notes:
            arrays = {}
            for name, key in keys:
                arrays[name], pools[key] = pools[key][:count], pools[key][count:]
            yield Piece(scene, start, arrays)


class _Saver:
    """Gathers results into chunks. Nothing runs during a save, so a kill loses one at most."""

    def __init__(self, store: Store, thread: concurrent.futures.Executor) -> None:
        """In `thread`, Ctrl-C cannot break a save off."""
        self._store, self._thread = store, thread
        self._unsaved: list[Piece] = []
        self._bytes, self._due = 0, time.monotonic() + CHUNK_SECONDS

    def add(self, pieces: Sequence[Piece], ends_part: bool) -> None:
        """At the end of a part it saves at once, as a compilation comes next."""
        self._unsaved += pieces
        self._bytes += sum(byte_count(piece.arrays) for piece in pieces)
        if ends_part or self._bytes >= CHUNK_BYTES or time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        pieces, self._unsaved, self._bytes, started = self._unsaved, [], 0, time.monotonic()
        if pieces:
            self._thread.submit(_write, self._store, pieces).result()
        pause = min((time.monotonic() - started) / _SAVING_SHARE, _LONGEST_CHUNK_SECONDS)
        self._due = time.monotonic() + max(pause, CHUNK_SECONDS)


def _gaps(parts: Sequence[Part], done: Mapping[int, list[tuple[int, int]]]) -> list[Gap]:
    """The runs outside each scene's `done`, a list of starts and stops."""
    gaps = []
    for index, part in enumerate(parts):
        inner = [
            number * part.runs + edge
            for number, scene in enumerate(part.scenes)
            for span in sorted(done.get(scene, ()))
            for edge in span
        ]
        edges = [0, *inner, part.total]
        gaps += [(index, range(*edges[i : i + 2])) for i in range(0, len(edges), 2)]
    return [(index, runs) for index, runs in gaps if runs]


def run_parts(
    parts: Sequence[Part], keep: Callable[[Piece], None], store: Store | None, client: Any
) -> None:
    """Call `keep` with each run once, in any order."""
    done = collections.defaultdict(list)
    with contextlib.ExitStack() as stack:
        saver = None
        if store is not None:
            for piece in restored(store):
                done[piece.scene].append((piece.start, piece.start + row_count(piece.arrays)))
                keep(piece)
            saver = _Saver(store, stack.enter_context(concurrent.futures.ThreadPoolExecutor(1)))
            stack.callback(saver.save)  # What is finished is kept, whatever stops the loop.
        gaps = _gaps(parts, done)
        chunks = _here(parts, gaps) if client is None else on_cluster(client, parts, gaps)
        stack.callback(chunks.close)
        for index, start, arrays, device in chunks:
            pieces = list(_pieces(parts[index], start, arrays, device))
            if saver is not None:
                saver.add(pieces, start + row_count(arrays) == parts[index].total)
            for piece in pieces:
                keep(piece)
