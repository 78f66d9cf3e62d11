"""Runs the measurements of `bench.gpu`, each in its own process. They take the GPU in turn."""

import functools
import multiprocessing.connection
import os
import signal
import sys
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from bench import gpu_offline, gpu_timing

DTYPES = ("float32", "float64")
CAPABILITY = "8.9"  # Without a GPU: that of an L4 or an RTX 4090.
LATE, FAILED, ABSENT = "out of time", "failed", "not installed"
IDLE, WAITING, HOLDING = range(3)


class Job(NamedTuple):
    engine: str
    case: str
    dtype: str


Results = dict[Job, Any]  # A measurement, or why there is none.


def _compiles_for_minutes(job: Job) -> bool:
    return job.engine in ("gradient", "xla") and job.case in ("go1", "walker")


def attempt(job: Job, take_turn: Callable[[], None]) -> Any:
    try:
        if job.engine == "ptxas":
            return gpu_offline.resources(job.case, job.dtype, CAPABILITY)
        if job.engine == "waits":
            return gpu_offline.host_waits(job.case)
        return gpu_timing.measure(*job, take_turn)
    except (ImportError, SystemExit) as error:  # The latter is for the stock robots.
        return f"{ABSENT}: {error}"
    except Exception as error:
        last = str(error).strip().rpartition("\n")[2]
        return f"{FAILED}: {type(error).__name__}: {last[:200]}"


class _Turns:
    """Gives the GPU to the first job in the plan that waits for it."""

    def __init__(self, context: Any, count: int) -> None:
        self._lock, self._states = context.Semaphore(), context.RawArray("b", count)

    def take(self, rank: int) -> None:
        self._states[rank] = WAITING
        while WAITING in self._states[:rank] or not self._lock.acquire(block=False):
            time.sleep(0.02)
        self._states[rank] = HOLDING

    def end(self, rank: int) -> None:
        """For the parent to call, once the job's process has gone and its memory is free."""
        state, self._states[rank] = self._states[rank], IDLE
        if state == HOLDING:
            self._lock.release()


def _serve(job: Job, take_turn: Callable[[], None], pipe: Any) -> None:
    os.setpgid(0, 0)  # So that its ptxas ends with it.
    pipe.send(attempt(job, take_turn))


def run_all(jobs: list[Job], seconds: float, at_once: int) -> Results:
    context, deadline = multiprocessing.get_context("spawn"), time.monotonic() + seconds
    results, running = dict.fromkeys(jobs, LATE), {}
    # Half of the processes may go to those that would otherwise start too late.
    early = [*filter(_compiles_for_minutes, jobs)][: at_once // 2]
    waiting = [*dict.fromkeys([*early, *jobs])][::-1]
    turns = _Turns(context, len(jobs))
    try:
        while (waiting or running) and (left := deadline - time.monotonic()) > 0:
            while waiting and len(running) < at_once:
                ours, theirs = context.Pipe(duplex=False)
                take_turn = functools.partial(turns.take, jobs.index(job := waiting.pop()))
                process = context.Process(target=_serve, args=(job, take_turn, theirs))
                process.start()
                theirs.close()
                running[ours] = job, process
            for pipe in multiprocessing.connection.wait(list(running), left):
                job, process = running.pop(pipe)
                try:
                    results[job] = pipe.recv()
                except EOFError:
                    results[job] = f"{FAILED}: its process died"
                process.kill()
                process.join()
                turns.end(jobs.index(job))
                said = results[job] if isinstance(results[job], str) else "done"
                print(f"{' '.join(job)}: {said}", file=sys.stderr, flush=True)
    finally:
        for _, process in running.values():
            try:
                os.killpg(process.pid, signal.SIGKILL)
            except ProcessLookupError:  # It has not yet got that far.
                process.kill()
            process.join()
    return results
