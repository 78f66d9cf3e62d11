"""The loop over a job's runs: here or on a cluster, skipping what a checkpoint holds.

A batch is the runs of one call to the device. A chunk is about two seconds of batches: what is
saved at once, or sent to a worker. Runs are known by number, so either size may change on resuming.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from jaxsim._batches import Arrays, Chunk, Part, interruptibly, run_batch


def _here(parts: Sequence[Part], gaps: list[tuple[int, range]]) -> Iterator[Chunk]:
    for index, runs in gaps:
        part = parts[index]
        size = min(part.size(), part.count)
        for start in runs[::size]:
            inputs = part.inputs(start, min(start + size, runs.stop))
            yield Chunk(index, start, interruptibly(run_batch, part.compute, inputs, size))


def run_job(
    parts: Sequence[Part],
    keep: Callable[[int, int, Arrays], None],
    *,
    request: Mapping[str, Any],
    checkpoint: str | os.PathLike[str] | None = None,
    client: Any = None,
) -> None:
    """Call `keep(part's index, first run, results)` with each run once, in any order."""
    for chunk in _here(parts, [(index, range(part.count)) for index, part in enumerate(parts)]):
        keep(*chunk)
