"""A job's chunks on the workers of a Dask cluster, which reruns those of a worker that dies."""

from __future__ import annotations

import functools
import math
import pickle
import threading
import time
from collections.abc import Generator, Sequence
from typing import Any

import jax
import numpy as np

from jaxsim._base import releases
from jaxsim._base.errors import SceneError
from jaxsim._base.recent import recent
from jaxsim._jobs.batches import (
    CHUNK_BYTES,
    CHUNK_SECONDS,
    Arrays,
    Chunk,
    Gap,
    Part,
    byte_count,
    row_count,
    run_batch,
)
from jaxsim._jobs.clients import import_dask

_ONE_TASK = threading.Lock()  # A batch uses every core, and two at once would each compile.


# Compilations are cached by the identity of what is unpickled, so a worker unpickles it once.
_unpickled = recent(16)(pickle.loads)


def _check_release(wanted: str | None) -> None:
    if releases.is_another(wanted):
        raise SceneError(
            f"a worker has jaxsim {releases.release()}, not {wanted}. Install one release on all."
        )


def _batch_size(work: bytes) -> int:
    with _ONE_TASK:
        size: int = _unpickled(work)[1]()
    return size


def _run_chunk(
    work: bytes, is_x64: bool, inputs: Any, most: int, callers_release: str | None
) -> tuple[Arrays, float, str]:
    """On a worker: the results, the seconds that a run took, and the name of the device."""
    _check_release(callers_release)
    size, count, batches = min(_batch_size(work), most), row_count(inputs), []
    with _ONE_TASK, jax.enable_x64(is_x64):
        started = time.perf_counter()
        for start in range(0, count, size):
            rows = jax.tree.map(lambda x: x[start : start + size], inputs)
            batches.append(run_batch(_unpickled(work)[0], rows, size))
        joined = {name: np.concatenate([own[name] for own in batches]) for name in batches[0]}
        return joined, (time.perf_counter() - started) / count, _unpickled(work)[2]()


class _Sender:
    """Cuts one part's runs into tasks, of a size that it learns from those that finish."""

    def __init__(self, client: Any, part: Part, share: int) -> None:
        """`share` is the most runs in a batch, so that a small job too reaches every worker."""
        pickled = import_dask().protocol.pickle.dumps((part.compute, part.size, part.device))
        self._client, self._part, self._share = client, part, share
        self._work = client.submit(bytes, pickled)  # Unlike scattered data, it outlives a worker.
        self._size = min(client.submit(_batch_size, self._work).result(), share)
        self._batches = 1

    def send(self, runs: range, most: int) -> tuple[Any, int]:
        """A task for the first of these runs, and their count."""
        count = min(len(runs), self._size * min(self._batches, math.ceil(most / self._size)))
        inputs = self._part.inputs(runs.start, runs.start + count)
        # Pickled here, so that Dask does not take a tuple or a name in it for a task of its own.
        task = functools.partial(
            _run_chunk, inputs=inputs, most=self._share, callers_release=releases.release()
        )
        return self._client.submit(task, self._work, jax.enable_x64.value, pure=False), count

    def learn(self, arrays: Arrays, seconds: float) -> None:
        runs = min(CHUNK_SECONDS / seconds, CHUNK_BYTES * row_count(arrays) / byte_count(arrays))
        self._batches = max(min(int(runs / self._size), 4 * self._batches), 1)


def on_cluster(client: Any, parts: Sequence[Part], gaps: Sequence[Gap]) -> Generator[Chunk]:
    """Two tasks for each worker are under way at a time, which bounds the results in memory."""
    waiting, left = list(reversed(gaps)), sum(len(runs) for _, runs in gaps)
    senders: dict[int, _Sender] = {}
    sent: dict[Any, tuple[int, int]] = {}
    finished = import_dask().as_completed(loop=client.loop)
    try:
        while waiting or sent:
            while waiting and len(sent) < 2 * (workers := max(len(client.nthreads()), 1)):
                index, runs = waiting.pop()
                if index not in senders:
                    share = math.ceil(sum(part.total for part in parts) / workers)
                    senders[index] = _Sender(client, parts[index], min(share, parts[index].total))
                # Tasks shrink towards the end, so that the workers finish together.
                future, count = senders[index].send(runs, math.ceil(left / (2 * workers)))
                sent[future], left = (index, runs.start), left - count
                waiting += [(index, runs[count:])] * (count < len(runs))
                finished.add(future)
            future = next(finished)
            (index, start), (arrays, seconds, device) = sent.pop(future), future.result()
            senders[index].learn(arrays, seconds)
            yield Chunk(index, start, arrays, device)
    finally:
        for future in sent:
            future.release()
