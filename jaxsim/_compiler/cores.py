"""How many threads compile a kernel, and run it."""

import os


def core_count() -> int:
    """The cores that this process may use. Processes that share some set `JAXSIM_THREADS`."""
    if given := os.environ.get("JAXSIM_THREADS", "").strip():
        if not given.isdecimal() or int(given) < 1:
            raise ValueError(f"JAXSIM_THREADS: found {given!r}. Give a whole number, 1 or more.")
        return int(given)
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
