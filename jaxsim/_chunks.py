"""The loop over a job's runs: here or on a cluster, skipping what a checkpoint holds.

A batch is the runs of one call to the device. A chunk is about two seconds of batches: what is
saved at once, or sent to a worker. Runs are known by number, so either size may change on resuming.
"""

from __future__ import annotations

import concurrent.futures
import contextlib
import time
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from typing import Any

from jaxsim._batches import (
    CHUNK_BYTES,
    CHUNK_SECONDS,
    Arrays,
    Chunk,
    Gap,
    Part,
    byte_count,
    interruptibly,
    joined,
    row_count,
    run_batch,
)
from jaxsim._checkpoints import Folder, Store, open_checkpoint
from jaxsim._cluster import check_client, on_cluster


def _here(parts: Sequence[Part], gaps: Sequence[Gap]) -> Generator[Chunk]:
    for index, runs in gaps:
        part = parts[index]
        size = min(part.size(), part.count)
        for start in runs[::size]:
            inputs = part.inputs(start, min(start + size, runs.stop))
            yield Chunk(index, start, interruptibly(run_batch, part.compute, inputs, size))


class _Saver:
    """Gathers results into chunks, and saves each while the next is computed."""

    def __init__(self, store: Store, thread: concurrent.futures.Executor) -> None:
        self._store, self._thread = store, thread
        self._saving: concurrent.futures.Future[None] | None = None
        self._unsaved: list[Chunk] = []
        self._bytes, self._due = 0, time.monotonic() + CHUNK_SECONDS

    def add(self, chunk: Chunk, ends_part: bool) -> None:
        """At the end of a part it saves at once, as a compilation comes next."""
        self._unsaved.append(chunk)
        self._bytes += byte_count(chunk.arrays)
        if ends_part or self._bytes >= CHUNK_BYTES or time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        self.wait()
        if self._unsaved:
            chunks, self._unsaved = self._unsaved, []
            self._bytes, self._due = 0, time.monotonic() + CHUNK_SECONDS
            self._saving = self._thread.submit(self._write, chunks)

    def wait(self) -> None:
        if self._saving is not None:
            self._saving.result()

    def _write(self, chunks: list[Chunk]) -> None:
        for index in {chunk.part for chunk in chunks}:
            own = [chunk for chunk in chunks if chunk.part == index]
            spans = [(chunk.start, row_count(chunk.arrays)) for chunk in own]
            self._store.add(joined([c.arrays for c in own]), {"part": index, "runs": spans})


def _restored(store: Store) -> Iterator[Chunk]:
    for arrays, notes in store.intact():
        row = 0
        for start, count in notes["runs"]:
            yield Chunk(notes["part"], start, {k: x[row : row + count] for k, x in arrays.items()})
            row += count


def _gaps(parts: Sequence[Part], done: list[list[tuple[int, int]]]) -> list[Gap]:
    """The runs outside each part's `done`, a list of starts and stops."""
    gaps = []
    for index, (part, spans) in enumerate(zip(parts, done, strict=True)):
        edges = [0, *(edge for span in sorted(spans) for edge in span), part.count]
        gaps += [(index, range(*edges[i : i + 2])) for i in range(0, len(edges), 2)]
    return [(index, runs) for index, runs in gaps if runs]


def run_job(
    parts: Sequence[Part],
    keep: Callable[[int, int, Arrays], None],
    *,
    request: Mapping[str, Any],
    checkpoint: Folder | None = None,
    client: Any = None,
) -> None:
    """Call `keep(part's index, first run, results)` with each run once, in any order."""
    if client is not None:
        check_client(client)
    done: list[list[tuple[int, int]]] = [[] for _ in parts]
    with contextlib.ExitStack() as stack:
        saver = None
        if checkpoint is not None:
            store = stack.enter_context(open_checkpoint(checkpoint, "sweep", request))
            for chunk in _restored(store):
                done[chunk.part].append((chunk.start, chunk.start + row_count(chunk.arrays)))
                keep(*chunk)
            saver = _Saver(store, stack.enter_context(concurrent.futures.ThreadPoolExecutor(1)))
            stack.callback(saver.wait)
            stack.callback(saver.save)  # What is finished is kept, whatever stops the loop.
        gaps = _gaps(parts, done)
        chunks = _here(parts, gaps) if client is None else on_cluster(client, parts, gaps)
        stack.callback(chunks.close)
        for chunk in chunks:
            if saver is not None:
                saver.add(chunk, chunk.start + row_count(chunk.arrays) == parts[chunk.part].count)
            keep(*chunk)
