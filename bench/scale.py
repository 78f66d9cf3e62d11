"""Sweeps of `cube` that are large, checkpointed, killed, interrupted or shared out.

    python -m bench.scale million|checkpoint|kills|interrupts|workers|devices [--runs 100000]
    python -m bench.scale full-disk --folder FOLDER

Each prints its figures, and exits with 1 if it misses its target. `million` takes ten times
`--runs` too. `full-disk` fills FOLDER, which must be an empty file system of 2 to 16 MiB.
"""

import argparse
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

import jax
import numpy as np

import jaxsim
from jaxsim._jobs import chunks
from jaxsim._jobs.batches import row_count
from jaxsim._jobs.clients import connected
from jaxsim._jobs.store import Store

CUBE = Path(__file__).parents[1] / "scenes" / "rig" / "cube.rig"
SCENE = jaxsim.load(CUBE)
STEPS = 500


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


def million(folder, runs):
    sweep(10_000)  # To compile.
    rates = {count: count * STEPS / seconds(count) for count in (runs, 10 * runs)}
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    peak *= 1 if sys.platform == "darwin" else 1024
    for count, rate in rates.items():
        print(f"{count:>9,} runs: {rate / 1e6:.2f} M steps/s")
    share = rates[10 * runs] / rates[runs]
    print(f"throughput {share:.1%} (target 90 %), peak memory {peak / 1e9:.2f} GB (target 2)")
    return share >= 0.9 and peak < 2e9


def checkpoint(folder, runs):
    sweep(10_000, checkpoint=folder / "first")  # To compile, and to import Orbax.
    pairs = [(seconds(runs), seconds(runs, checkpoint=folder / str(i))) for i in range(4)]
    for plain, saved in pairs:
        print(f"{runs:,} runs: {plain:.2f} s, and {saved:.2f} s with a checkpoint")
    cost = np.median([saved / plain - 1 for plain, saved in pairs])
    print(f"median cost {cost:.1%} (target 5 %)")
    return cost < 0.05


def victim(folder, runs):
    """What `kills` kills. It prints each finished batch's runs, and a slash as a save begins."""
    run_batch, write = chunks.run_batch, chunks._write

    def counted(*arguments):
        results = run_batch(*arguments)
        print(row_count(results), flush=True)
        return results

    def marked(*arguments):
        print("/", flush=True)
        write(*arguments)

    chunks.run_batch, chunks._write = counted, marked
    sweep(runs, checkpoint=folder)
    return True


def saved_runs(folder):
    pieces = chunks.restored(Store(folder)) if folder.exists() else ()
    return sum(row_count(piece.arrays) for piece in pieces)


def kills(folder, runs):
    folder, seed, runs = folder / "killed", random.randrange(1000), 2 * runs
    chance, is_met = random.Random(seed), True
    sweep(10_000)  # To compile.
    started = time.perf_counter()
    whole = sweep(runs)
    window = (time.perf_counter() - started) / 8
    for kill in range(10):
        before = saved_runs(folder)
        command = [sys.executable, "-m", "bench.scale", "victim", f"--folder={folder}"]
        command += [f"--runs={runs}"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            # Two die while they start, restore or compile.
            first = process.stdout.readline() if kill % 5 else ""
            time.sleep(chance.uniform(0, window))
            process.kill()
            told = (first + process.stdout.read()).split("/")
        if process.returncode != -signal.SIGKILL:
            print("the sweep ended before it was killed")
            return False
        sizes = [sum(map(int, text.split())) for text in told if text.strip()] or [0]
        lost = sum(sizes) - (saved_runs(folder) - before)
        print(f"kill {kill + 1}: {before:,} runs restored, then chunks of {sizes}; {lost:,} lost")
        is_met &= lost in (0, sizes[-1])
    is_equal = same_bits(sweep(runs, checkpoint=folder), whole)
    print(f"seed {seed}: equal bit for bit: {is_equal}; only the last chunk is lost: {is_met}")
    return is_equal and is_met and saved_runs(folder) == runs


def interrupts(folder, runs):
    """Ctrl-C as a terminal sends it, to the whole process group, some seconds into the work."""
    os.environ["JAXSIM_CACHE"] = "off"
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


def workers(folder, runs):
    local, folder = sweep(runs), folder / "shared"
    with connected(None, 2) as client:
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


def devices(folder, runs):
    jax.config.update("jax_num_cpu_devices", 4)
    with jax.default_device(jax.devices("cpu")[0]):
        alone = sweep(runs)
    with jax.default_device("cpu"):
        is_equal = same_bits(sweep(runs), alone)
    print(f"{runs:,} runs on {len(jax.devices('cpu'))} devices equal one's bit for bit: {is_equal}")
    return is_equal


def full_disk(folder, runs):
    room = shutil.disk_usage(folder)
    if not 2**21 <= room.total <= 2**24 or any(folder.iterdir()):
        sys.exit(__doc__)
    runs, ballast, folder = 100 * (room.free // 20_000), folder / "ballast", folder / "sweep"
    chunks.CHUNK_BYTES = room.free // 80  # Uncompressed, the results take half the disk.
    ballast.write_bytes(bytes(room.free * 15 // 16))
    try:
        sweep(runs, 50, checkpoint=folder)
        print("the disk did not fill up")
        return False
    except OSError as error:
        before = saved_runs(folder)
        print(f"{error}\n{before:,} of {runs:,} runs are saved")
    ballast.unlink()
    is_equal = same_bits(sweep(runs, 50, checkpoint=folder), sweep(runs, 50))
    print(f"resumed, and equal bit for bit: {is_equal}")
    return is_equal and before > 0 and saved_runs(folder) == runs


if __name__ == "__main__":
    checks = (million, checkpoint, kills, victim, interrupts, workers, devices, full_disk)
    named = {check.__name__.replace("_", "-"): check for check in checks}
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("check", choices=named)
    parser.add_argument("--runs", type=int, default=100_000, help="a multiple of 100")
    parser.add_argument("--folder", type=Path)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not named[given.check](given.folder or Path(scratch), given.runs))
