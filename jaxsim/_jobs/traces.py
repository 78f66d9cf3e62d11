"""Digests of what a user's function computes, which only tracing it can tell.

A trace holds every number that the function takes from any object, class or module, and none of
the counters, caches and logs that it keeps. But it changes with JAX's release, and with ours.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

from jaxsim._compiler import close_over
from jaxsim._jobs.digests import Opened, digest
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.types import Model, State
from jaxsim._physics.reports.linkage import linkage_of
from jaxsim._runtime.formulas import on_samples
from jaxsim._runtime.laws import close_loop, observable
from jaxsim._runtime.results import Path


def _trace(given: Any, function: Callable[..., Any], *arguments: Any) -> str:
    def once() -> str:
        closure = close_over(lambda *own: function(*own), *arguments)  # JAX remembers no lambda.
        return digest([closure.code.digest, closure.code.used, closure.numbers, closure.arrays])

    # A call back to Python, or a random draw, never gives the same trace twice.
    return first if (first := once()) == once() else digest(Opened(given))


def formula_trace(
    given: Any, function: Callable[[Path], Any], count: int, model: Model, last: State | None
) -> str:
    """`function` applies what the user has `given` to a path of `count` samples."""
    applied, arguments = on_samples(function, count, model, last)
    return _trace(given, applied, *arguments)


def controller_trace(scene: LoadedScene, varied: Iterable[str], model: Model, state: State) -> str:
    """Gains among the `varied` parameters are traced, or one that is 0 could hide a factor."""

    def answer(gains: Any, state: State, *seen: Any) -> Any:
        law, first = close_loop(scene.controller_at(gains), scene.control_every, model, state)
        assert law is not None and first is not None
        return law.given, law.every, first.memory, law.function(*seen, first.memory)

    gains = dict.fromkeys(scene.gains.keys() & set(varied), 0.0)
    return _trace(scene.controller, answer, gains, state, observable(model), linkage_of(model))
