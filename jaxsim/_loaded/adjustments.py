"""Finds the runs of a batch that do not take their values as given, as when a start is clamped.

A traced build cannot issue the warnings that a file with those values would draw. So the conditions
of the warnings are compiled by themselves, and tried on every run.
"""

from __future__ import annotations

import collections
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._base.recent import recent
from jaxsim._compiler import fuse
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._math.spatial import Array
from jaxsim._scenarios.document import ScenarioDocument

ValuesOf = Callable[[np.ndarray], Mapping[str, np.ndarray]]  # From runs to each one's values.
Hits = Iterator[tuple[str, np.ndarray]]  # A warning, and some runs that draw it.

_VALID = ""  # In place of a warning, for every run that is valid. Only those draw any.
_FEW_RUNS = 8  # Building each of so few is quicker than tracing one.
_SLAB_CELLS = 2**20  # Runs times parameters.
_MOST_SHOWN = 4  # Of a run's values, in a message.


class Adjustment(NamedTuple):
    warning: str
    runs: int  # That draw it.
    last: int
    values: str  # Of the last, as in `elbow.position=20`.


def _one_by_one(scene: LoadedScene, count: int, values_of: ValuesOf) -> Hits:
    for run in np.arange(count)[:, None]:
        try:
            findings = scene.findings_at({name: x[0] for name, x in values_of(run).items()})
        except SceneError:  # The run's status will say so.
            continue
        yield from ((warning, run) for warning in dict.fromkeys([_VALID, *findings.news(())]))


@recent(16)
def _conditions(scene: LoadedScene, names: tuple[str, ...]) -> tuple[list[str], Callable[..., Any]]:
    """The warnings that can come, and a function from runs' values to which of them do."""
    warnings: list[str] = []

    def conditions(values: list[Array]) -> Array:
        findings = scene.findings_at(dict(zip(names, values, strict=True)))
        found: dict[str, Array] = collections.defaultdict(bool, {_VALID: True})
        for warning, condition in [*((x, True) for x in findings.news(())), *findings.undecided]:
            found[warning] |= condition
        # Those that the scene has at any values have been issued.
        warnings[:] = [x for x, own in found.items() if own is not True or x not in scene.warnings]
        return jnp.array([found[warning] for warning in warnings], bool) & findings.valid

    fused = fuse(conditions)
    jax.eval_shape(fused, [np.zeros(scene.parameter(name).shape) for name in names])
    return warnings, jax.jit(jax.vmap(fused))


def _in_slabs(scene: LoadedScene, count: int, values_of: ValuesOf) -> Hits:
    names = tuple(values_of(np.arange(1)))
    warnings, conditions = _conditions(scene, names)
    size = min(count, _SLAB_CELLS // len(names) + 1)
    for start in range(0, count if warnings != [_VALID] else 0, size):
        # The last slab is filled up, so that all take one compilation.
        values = values_of(np.minimum(np.arange(start, start + size), count - 1))
        holds = np.asarray(conditions([values[name] for name in names]))
        for warning, own in zip(warnings, holds[: count - start].T, strict=True):
            yield warning, start + np.flatnonzero(own)


def _in_words(values: Mapping[str, np.ndarray], warning: str) -> str:
    """Of many values, those of whatever the warning is about."""
    names, owner = list(values), warning.partition(": ")[0]
    if len(names) > _MOST_SHOWN:
        names = [name for name in names if name.startswith(f"{owner}.")] or names
    shown = [
        f"{name}={','.join(f'{x:g}' for x in values[name].flat)}" for name in names[:_MOST_SHOWN]
    ]
    return ", ".join(shown + ["..."] * (len(names) > _MOST_SHOWN))


def find_adjustments(scene: LoadedScene, count: int, values_of: ValuesOf) -> list[Adjustment]:
    """Of `count` runs. A warning that the scene has by itself counts only if some runs lack it."""
    # A scenario takes any value as given. Its usual ranges are only for sliders.
    if isinstance(scene.document, ScenarioDocument) or not values_of(np.arange(1)):
        return []
    counts: collections.Counter[str] = collections.Counter()
    lasts: dict[str, np.ndarray] = {}
    with jax.enable_x64(True):  # As a file is read. Rounding must not pass for a change.
        search = _one_by_one if count <= _FEW_RUNS else _in_slabs
        for warning, runs in search(scene, count, values_of):
            if runs.size:
                counts[warning] += runs.size
                lasts[warning] = runs[-1:].copy()
    lasts.pop(_VALID, None)
    return [
        Adjustment(warning, counts[warning], int(last[0]), _in_words(values_of(last), warning))
        for warning, last in lasts.items()
        if counts[warning] < counts[_VALID] or warning not in scene.warnings
    ]
