"""Times Gymnasium's MuJoCo tasks from NumPy, under random actions: jaxsim's, its own and EnvPool's.

    python -m bench.envs [TASK ...] [--envpool PYTHON]

Figures are actions a second for each core, in float64, restarts included. jaxsim and EnvPool use
all cores. Gymnasium steps its environments in turn on one, which spares it all communication.
Each task gets a fresh process, and no kernel is cached.
"""

import argparse
import inspect
import os
import subprocess
import sys
import time

import gymnasium
import numpy as np

import jaxsim
from bench.processes import fresh_processes
from jaxsim._compiler import core_count
from jaxsim.envs._rules import TASKS

EPISODES, PEER_EPISODES, POOL_EPISODES = 1024, 16, 64
TARGETS = {"Ant-v5": 15}


def speed(envs, count: int, steps: int = 50, repeats: int = 4) -> float:
    """Actions a second at best. It is EnvPool's whole program too, so it uses no other names."""
    space = getattr(envs, "single_action_space", envs.action_space)
    generator, times = np.random.default_rng(0), []
    envs.reset()
    for _ in range(1 + repeats):
        actions = generator.uniform(space.low, space.high, (steps, count, *space.shape))
        began = time.perf_counter()
        for action in actions:
            envs.step(action)
        times.append(time.perf_counter() - began)
    return count * steps / min(times[1:])  # At first all are in the air together.


def pool_speed(python: str, name: str) -> float | None:
    """It may be installed elsewhere, as it pins libraries of its own."""
    if subprocess.run([python, "-c", "import envpool"], capture_output=True).returncode:
        return None
    made = f"envpool.make_gymnasium({name!r}, num_envs={POOL_EPISODES}, num_threads={core_count()})"
    program = f"import time, envpool, numpy as np\n{inspect.getsource(speed)}"
    program += f"print(speed({made}, {POOL_EPISODES}))"
    printed = subprocess.run([python, "-c", program], stdout=subprocess.PIPE, check=True).stdout
    return float(printed.split()[-1]) / core_count()


def measure(name: str, python: str) -> tuple[str, bool]:
    began, envs = time.perf_counter(), jaxsim.envs.vector(name, EPISODES)
    envs.reset(seed=0)
    envs.step(envs.action_space.sample())
    waited, ours = time.perf_counter() - began, speed(envs, EPISODES) / core_count()
    failed = [envs.step(envs.action_space.sample())[4].get("_status", False) for _ in range(50)]
    same_step = {"autoreset_mode": gymnasium.vector.AutoresetMode.SAME_STEP}
    peers = gymnasium.make_vec(name, PEER_EPISODES, "sync", vector_kwargs=same_step)
    peer, pool, target = speed(peers, PEER_EPISODES), pool_speed(python, name), TARGETS.get(name)
    cells = [name, f"{ours:,.0f}", f"{peer:,.0f}"]
    cells += [f"{ours / peer:.1f}" + f" ({target})" * bool(target)]
    cells += ["", ""] if pool is None else [f"{pool:,.0f}", f"{ours / pool:.1f}"]
    cells += [f"{waited:.0f}", f"{sum(map(np.sum, failed))} of {len(failed) * EPISODES:,}"]
    return f"| {' | '.join(cells)} |", ours / peer >= (target or 0)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tasks", nargs="*", metavar="TASK", help=f"of {', '.join(TASKS)}")
    parser.add_argument("--envpool", default=sys.executable, metavar="PYTHON", help="that has it")
    given, verdicts = parser.parse_args(), []
    os.environ["JAXSIM_CACHE"] = "off"
    print(f"{EPISODES:,} episodes, {core_count()} cores. Targets are in brackets.\n")
    print("| Task | jaxsim | Gymnasium | Ratio | EnvPool | Ratio | First step, s | Steps not ok |")
    print("|---" * 8 + "|")
    with fresh_processes() as pool:
        for name in given.tasks or TASKS:
            row, met = pool.submit(measure, name, given.envpool).result()
            print(row if met else f"{row} MISSED", flush=True)
            verdicts.append(met)
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
