"""Sweeps of `cube` that are large, checkpointed, killed, interrupted or shared among workers.

    python bench/scale.py million|checkpoint|kills|interrupts|workers|full-disk [FOLDER]

Each prints its figures, and exits with 1 if it misses its target. `full-disk` fills FOLDER, which
must be an empty file system of 2 to 16 MiB.
"""

import os
import random
import resource
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

import jaxsim
from jaxsim import _checkpoints, _chunks, _cluster
from jaxsim._batches import row_count

CUBE = Path(__file__).parents[1] / "scenes" / "rig" / "cube.rig"
SCENE = jaxsim.load(CUBE)
STEPS = 500
KILLED_RUNS = 200_000


def sweep(runs, steps=STEPS, **options):
    values = {
        "cube.friction": np.linspace(0.1, 0.9, 100),
        "cube.velocity.x": np.linspace(0, 5, runs // 100),
    }
    return jaxsim.sweep(SCENE, values, until=steps * SCENE.dt, progress=False, **options)


def seconds(runs, **options):
    started = time.perf_counter()
    sweep(runs, **options)
    return time.perf_counter() - started


def same_bits(a, b):
    numbers = [name for name in a.data_vars if name != "status"]
    return a.equals(b) and all(a[x].values.tobytes() == b[x].values.tobytes() for x in numbers)


def million(folder):
    sweep(10_000)  # To compile.
    rates = {runs: runs * STEPS / seconds(runs) for runs in (100_000, 1_000_000)}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    for runs, rate in rates.items():
        print(f"{runs:>9,} runs: {rate / 1e6:.2f} M steps/s")
    share = rates[1_000_000] / rates[100_000]
    print(f"throughput {share:.1%} (target 90 %), peak memory {peak / 1e9:.2f} GB (target 2)")
    return share >= 0.9 and peak < 2e9


def checkpoint(folder):
    sweep(10_000, checkpoint=folder / "first")  # To compile, and to import Orbax.
    pairs = [(seconds(100_000), seconds(100_000, checkpoint=folder / str(i))) for i in range(4)]
    for plain, saved in pairs:
        print(f"100,000 runs: {plain:.2f} s, and {saved:.2f} s with a checkpoint")
    cost = np.median([saved / plain - 1 for plain, saved in pairs])
    print(f"median cost {cost:.1%} (target 5 %)")
    return cost < 0.05


def victim(folder):
    """What `kills` kills. It prints the count of runs in each batch that it finishes."""
    run_batch = _chunks.run_batch

    def counted(*arguments):
        results = run_batch(*arguments)
        print(row_count(results), flush=True)
        return results

    _chunks.run_batch = counted
    sweep(KILLED_RUNS, checkpoint=folder)
    return True


def saved_chunks(folder):
    store = _checkpoints.Store(folder)
    return [row_count(store.read(path)[0]) for path in store.saves()] if folder.exists() else []


def kills(folder):
    folder, seed = folder / "killed", random.randrange(1000)
    chance, repeats = random.Random(seed), []
    started = time.perf_counter()
    whole = sweep(KILLED_RUNS)
    window = min((time.perf_counter() - started) / 8, 5)
    for kill in range(10):
        before = sum(saved_chunks(folder))
        command = [sys.executable, __file__, "victim", folder]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            # Two die while they start, restore or compile.
            first = process.stdout.readline() if kill % 5 else ""
            time.sleep(chance.uniform(0, window))
            process.kill()
            computed = sum(map(int, (first + process.stdout.read()).split()))
        if process.returncode != -signal.SIGKILL:
            print("the sweep ended before it was killed")
            return False
        repeats.append(computed - (sum(saved_chunks(folder)) - before))
        print(f"kill {kill + 1}: {before:,} runs restored, {computed:,} run, {repeats[-1]:,} lost")
    is_equal = same_bits(sweep(KILLED_RUNS, checkpoint=folder), whole)
    chunks = saved_chunks(folder)
    worst = max(repeats) / max(chunks)
    print(f"seed {seed}: equal bit for bit: {is_equal}; at worst {worst:.2f} chunks repeated")
    # A kill during a save also takes the first few batches of the next chunk.
    return is_equal and sum(chunks) == KILLED_RUNS and worst < 1.25


def interrupts(folder):
    """Ctrl-C as a terminal sends it, to the whole process group, some seconds into the work."""
    started = time.perf_counter()
    sweep(1000)
    compiling = time.perf_counter() - started
    moments = {"tracing": 0.15, "lowering": 0.5, "compiling": 0.8, "a long batch": 2}
    cases = [(name, share * compiling, []) for name, share in moments.items()]
    is_met = True
    for name, delay, flags in [*cases, ("two workers", 4 * compiling, ["--workers", "2"])]:
        command = [sys.executable, "-m", "jaxsim", "sweep", CUBE, "--until", "1e5", *flags]
        command += ["--vary", "cube.friction=0.1:0.9:1000", "--checkpoint", folder / name]
        with subprocess.Popen(
            command, stderr=subprocess.PIPE, text=True, start_new_session=True
        ) as process:
            while process.poll() is None and not (folder / name / "jaxsim.json").exists():
                time.sleep(0.05)
            time.sleep(delay)
            started = time.perf_counter()
            os.killpg(process.pid, signal.SIGINT)
            said = process.communicate()[1].strip()
        took = time.perf_counter() - started
        print(f"{name}: exit {process.returncode} after {took:.2f} s (target 2): {said}")
        is_met &= took < 2 and process.returncode == 130 and "To resume" in said
    return is_met


def workers(folder):
    runs, folder = 100_000, folder / "shared"
    local = sweep(runs)
    with _cluster.connected(None, 2) as client:
        sweep(10_000, client=client)  # To compile.
        here, there = seconds(runs), seconds(runs, client=client)
        print(f"{runs:,} runs: {here:.1f} s here, {there:.1f} s on two workers")
        pid = min(client.run(os.getpid).values())
        (killer := threading.Timer(there / 2, os.kill, (pid, signal.SIGKILL))).start()
        remote = sweep(runs, client=client, checkpoint=folder)
        was_killed = pid not in client.run(os.getpid).values()
        killer.cancel()
    is_equal = same_bits(remote, local)
    print(f"a worker was killed midway: {was_killed}; equal bit for bit: {is_equal}")
    return was_killed and is_equal


def full_disk(folder):
    room = shutil.disk_usage(folder)
    if not 2**21 <= room.total <= 2**24 or any(folder.iterdir()):
        sys.exit(__doc__)
    runs, ballast, folder = 100 * (room.free // 20_000), folder / "ballast", folder / "sweep"
    _chunks.CHUNK_BYTES = room.free // 20  # Results take half the disk, in about ten saves.
    ballast.write_bytes(bytes(room.free * 3 // 4))
    try:
        sweep(runs, 50, checkpoint=folder)
        return False
    except OSError as error:
        before = saved_chunks(folder)
        print(f"{error}\n{sum(before):,} of {runs:,} runs are saved")
    ballast.unlink()
    is_equal = same_bits(sweep(runs, 50, checkpoint=folder), sweep(runs, 50))
    print(f"resumed, and equal bit for bit: {is_equal}")
    return is_equal and sum(before) > 0 and sum(saved_chunks(folder)) == runs


if __name__ == "__main__":
    checks = (million, checkpoint, kills, victim, interrupts, workers, full_disk)
    named = {check.__name__.replace("_", "-"): check for check in checks}
    if len(sys.argv) < 2 or sys.argv[1] not in named:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not named[sys.argv[1]](Path([*sys.argv, scratch][2])))
