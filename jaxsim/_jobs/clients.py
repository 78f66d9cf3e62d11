"""A client of a Dask cluster: the caller's own, one that joins a scheduler, or a local one."""

from __future__ import annotations

import asyncio
import concurrent.futures
import contextlib
import logging
import os
import signal
from collections.abc import Iterator
from typing import Any

from jaxsim._base.arguments import whole_number
from jaxsim._base.errors import SceneError, import_extra
from jaxsim._compiler import core_count
from jaxsim._compiler.gpu import driver

MAX_WORKERS = 256
_CONNECT_SECONDS = 10


def import_dask() -> Any:
    return import_extra("distributed", "cluster", "a cluster")


def check_client(client: Any) -> None:
    if (
        not isinstance(client, import_dask().Client)
        or client.asynchronous
        or client.status != "running"
    ):
        raise SceneError(
            f"client: found {client!r:.60}. Give an open, blocking distributed.Client."
        )


def _worker_environments(workers: int) -> list[dict[str, str]]:
    """A GPU for each while they last, as JAX takes most of the memory of any that it sees."""
    count = driver.gpu_count()
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    gpus = visible.split(",")[:count] if visible else map(str, range(count))
    own = [{"CUDA_VISIBLE_DEVICES": gpu.strip()} for gpu in gpus]
    own += [{"JAX_PLATFORMS": "cpu"} if count else {}] * workers
    return [{"JAXSIM_THREADS": str(max(core_count() // workers, 1))} | x for x in own[:workers]]


def _local_cluster(workers: int) -> Any:
    environments = _worker_environments(workers)

    class Nanny(import_dask().Nanny):  # type: ignore[misc]
        def __init__(self, *arguments: Any, name: int, **options: Any) -> None:
            super().__init__(*arguments, name=name, env=environments[name], **options)

    loopback = "127.0.0.1:0"  # Even without a dashboard, each process serves HTTP.
    return import_dask().LocalCluster(
        worker_class=Nanny,
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=loopback,
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.ERROR,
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
    except import_dask().KilledWorker as error:
        why = "They may be short of memory: see their logs, or use fewer."
        raise SceneError(
            f"one chunk of runs has killed worker after worker. {why} {again}"
        ) from error
    except (concurrent.futures.CancelledError, import_dask().comm.CommClosedError) as error:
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
            client = stack.enter_context(import_dask().Client(cluster))
            client.run(_ignore_ctrl_c)
        elif scheduler is not None:
            try:
                client = stack.enter_context(
                    import_dask().Client(scheduler, timeout=_CONNECT_SECONDS)
                )
            except (OSError, ValueError) as error:
                raise SceneError(
                    f"--scheduler {scheduler}: {error}. Give the address that `dask scheduler` "
                    "printed, such as tcp://127.0.0.1:8786."
                ) from error
        with _failures_in_words() if client is not None else contextlib.nullcontext():
            yield client
