"""A job's chunks on the workers of a Dask cluster, which reruns those of a worker that dies."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import functools
import logging
import math
import pickle
import signal
import threading
import time
from collections.abc import Generator, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from jaxsim._engine import whole_number
from jaxsim._errors import SceneError, import_extra
from jaxsim._fused import core_count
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
from jaxsim._releases import release

MAX_WORKERS = 256
_CONNECT_SECONDS = 10
_ONE_TASK = threading.Lock()  # A batch uses every core, and two at once would each compile.


def _dask() -> Any:
    return import_extra("distributed", "cluster", "a cluster")


def check_client(client: Any) -> None:
    if not isinstance(client, _dask().Client) or client.asynchronous or client.status != "running":
        raise SceneError(
            f"client: found {client!r:.60}. Give an open, blocking distributed.Client."
        )


# Compilations are cached by the identity of what is unpickled, so a worker unpickles it once.
_unpickled = functools.lru_cache(maxsize=16)(pickle.loads)


def _check_release(wanted: str | None) -> None:
    if wanted and release() and wanted != release():
        raise SceneError(
            f"a worker has jaxsim {release()}, not {wanted}. Install one release on all."
        )


def _batch_size(work: bytes) -> int:
    with _ONE_TASK:
        size: int = _unpickled(work)[1]()
    return size


def _run_chunk(
    work: bytes, is_x64: bool, inputs: Any, most: int, callers_release: str | None
) -> tuple[Arrays, float]:
    """On a worker: the results, and the seconds that a run took."""
    _check_release(callers_release)
    size, count, batches = min(_batch_size(work), most), row_count(inputs), []
    with _ONE_TASK, jax.enable_x64(is_x64):
        started = time.perf_counter()
        for start in range(0, count, size):
            rows = jax.tree.map(lambda x: x[start : start + size], inputs)
            batches.append(run_batch(_unpickled(work)[0], rows, size))
        joined = {name: np.concatenate([own[name] for own in batches]) for name in batches[0]}
        return joined, (time.perf_counter() - started) / count


class _Sender:
    """Cuts one part's runs into tasks, of a size that it learns from those that finish."""

    def __init__(self, client: Any, part: Part, share: int) -> None:
        """`share` is the most runs in a batch, so that a small job too reaches every worker."""
        pickled = _dask().protocol.pickle.dumps((part.compute, part.size))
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
            _run_chunk, inputs=inputs, most=self._share, callers_release=release()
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
    finished = _dask().as_completed(loop=client.loop)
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
            (index, start), (arrays, seconds) = sent.pop(future), future.result()
            senders[index].learn(arrays, seconds)
            yield Chunk(index, start, arrays)
    finally:
        for future in sent:
            future.release()


def _local_cluster(workers: int) -> Any:
    loopback = "127.0.0.1:0"  # Even without a dashboard, each process serves HTTP.
    return _dask().LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=loopback,
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.ERROR,
        env={"JAXSIM_THREADS": max(core_count() // workers, 1)},
    )


def _ignore_ctrl_c() -> None:
    """A terminal sends it to the workers too, but it is for their parent to end them."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


async def _end_workers(cluster: Any) -> None:
    """Closing the cluster would give their tasks seconds to finish."""
    await asyncio.gather(*(nanny.close(timeout=0.6) for nanny in cluster.workers.values()))


@contextlib.contextmanager
def _failures_in_words() -> Iterator[None]:
    again = "With --checkpoint, the same command resumes."
    try:
        yield
    except _dask().KilledWorker as error:
        why = "They may be short of memory: see their logs, or use fewer."
        raise SceneError(
            f"one chunk of runs has killed worker after worker. {why} {again}"
        ) from error
    except (concurrent.futures.CancelledError, _dask().comm.CommClosedError) as error:
        raise SceneError(f"the connection to the scheduler is lost. {again}") from error


@contextlib.contextmanager
def connected(scheduler: str | None, workers: int | None) -> Iterator[Any]:
    """A client of the scheduler at an address, or of new workers on this machine, or else None."""
    if scheduler is not None and workers is not None:
        raise SceneError("--scheduler joins a cluster, and --workers starts one. Keep one of them.")
    with contextlib.ExitStack() as stack:
        client = None
        if workers is not None:
            count = whole_number("--workers", workers, 1, MAX_WORKERS)
            cluster = stack.enter_context(_local_cluster(count))
            stack.callback(cluster.sync, _end_workers, cluster)
            client = stack.enter_context(_dask().Client(cluster))
            client.run(_ignore_ctrl_c)
        elif scheduler is not None:
            try:
                client = stack.enter_context(_dask().Client(scheduler, timeout=_CONNECT_SECONDS))
            except (OSError, ValueError) as error:
                raise SceneError(
                    f"--scheduler {scheduler}: {error}. Give the address that `dask scheduler` "
                    "printed, such as tcp://127.0.0.1:8786."
                ) from error
        with _failures_in_words() if client is not None else contextlib.nullcontext():
            yield client
