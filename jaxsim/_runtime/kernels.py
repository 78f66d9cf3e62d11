"""The engine's functions as kernels, each compiled once for a structure and then kept."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import itertools
import pathlib
import sys
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxsim._base.recent import recent
from jaxsim._compiler import Closure, as_interrupt, fuse
from jaxsim._model.types import Backend, Model, Names, Options
from jaxsim._physics.crowding import may_crowd
from jaxsim._physics.integrator import simulate

_MOST_PROGRAMS = 64  # In memory. One that is needed again comes back from the disk.
_TRIAL_SAMPLES, _TRIAL_STEPS = 3, 4  # With which a GPU's kernel is checked, and the steps to each.
_MANY_STEPS = 100  # Copying a call's arrays from a GPU and back takes milliseconds.
# Nearly half of a state, which a single step without impacts or pushes leaves alone.
_SELDOM_USED = tuple(f"[1].state.memory.{x}" for x in ("jolts", "contact_jolts", "pushes"))
# All the modules that a kernel is made from. The others may change without touching any.
KERNEL_MODULES = ("_compiler", "_description", "_math", "_model", "_physics", "_runtime/kernels")


def _code_digest() -> str:
    package = pathlib.Path(__file__).parents[1]
    patterns = (f"{module}{ending}" for module in KERNEL_MODULES for ending in (".py", "/**/*.py"))
    files = sorted(file for pattern in patterns for file in package.glob(pattern))
    return hashlib.sha256(b"".join(map(pathlib.Path.read_bytes, files))).hexdigest()


_CODE = _code_digest()  # On import, as the files may be edited or upgraded under a live process.
_JITTED: Any = type(jax.jit(abs))
_programs_made = itertools.count(1)


def _forget_inner_traces() -> None:
    """Our modules' own `jit`s live for ever, and would keep a trace for every structure."""
    for name, module in sys.modules.copy().items():
        for value in vars(module).copy().values() if name.startswith("jaxsim.") else ():
            if isinstance(value, _JITTED):
                value.clear_cache()


def _few_steps(counts: np.ndarray) -> np.ndarray:
    """Of a `Schedule`. Over many, chaos would blow up the rounding of two devices' libraries."""
    is_early = np.arange(counts.shape[-1]) < _TRIAL_SAMPLES
    return np.where(is_early, np.minimum(counts, _TRIAL_STEPS), np.int32(-1))


def _hints_for_steps(longest: int | None, is_pile: bool) -> dict[str, Any]:
    return {
        "shorten": {"[2].counts": _few_steps},
        "seldom_used": _SELDOM_USED if longest == 1 else (),
        "is_long": longest is None or longest >= _MANY_STEPS,
        "diverges": is_pile,
    }


@recent(_MOST_PROGRAMS)
def _compiled(
    function: Callable[..., Any], backend: Backend, form: Any, is_pile: bool, **static: Any
) -> Callable[..., Any]:
    """A `jit` for each `form` of arguments, as JAX keeps a function's programs while it lives."""
    if next(_programs_made) % _MOST_PROGRAMS == 0:
        _forget_inner_traces()
    bound = functools.partial(function, **static)
    ordered = {key: sorted(x) if isinstance(x, frozenset) else x for key, x in static.items()}
    name = f"{_CODE} {function.__module__}.{function.__name__} {ordered}"
    hints = _hints_for_steps(static["longest"], is_pile) if function is simulate else {}
    strict, native = backend == "fused", backend != "xla"
    return jax.jit(fuse(bound, strict=strict, native=native, name=name, **hints))


def call_compiled(
    function: Callable[..., Any], backend: Backend, *arguments: Any, **static: Any
) -> Any:
    """`function` must be of the `KERNEL_MODULES`, and `static` must show in full in its `repr`."""
    leaves, structure = jax.tree.flatten(arguments)
    form = structure, *[getattr(leaf, "shape", ()) for leaf in leaves]
    is_pile = function is simulate and may_crowd(arguments[0].topology)
    with as_interrupt():
        return _compiled(function, backend, form, is_pile, **static)(*arguments)


def evaluate(function: Callable[[Model, Any], Any], model: Model, given: Any) -> Any:
    """A function that takes no step, on the model's back end. It compiles once for a structure."""
    bare = dataclasses.replace(model.rolled(), names=Names(), options=Options())
    return call_compiled(function, model.options.backend, bare, given)


def caller_for(model: Model) -> Callable[..., Any]:
    """Calls a `Closure` as one kernel, on the back end of the model that it steps."""
    return functools.partial(call_compiled, Closure.__call__, model.options.backend)
