"""Which problem a saved planar document came from, and whether it still is that problem."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from jaxsim._scenarios.problem import Json
from jaxsim._scenarios.scenario import Scenario, physics_of

_PHYSICS = ("world", "bodies", "forces", "constraints", "ignore_collisions")
_STEP = ("world", "dt")  # It changes no answer.
_ROUNDING = 1e-9  # Of a number's size.


def _leaves(item: Any, path: tuple[Any, ...] = ()) -> Iterator[tuple[tuple[Any, ...], Any]]:
    if isinstance(item, dict | list | tuple):
        for key, inner in item.items() if isinstance(item, dict) else enumerate(item):
            yield from _leaves(inner, (*path, key))
    elif path != _STEP:
        yield path, item


def _parts(content: Json) -> tuple[dict[Any, Any], dict[Any, float]]:
    """What moves the scene, by path: its words and switches, and its numbers."""
    leaves = dict(_leaves({key: content[key] for key in _PHYSICS if key in content}))
    words = {path: x for path, x in leaves.items() if x is None or isinstance(x, str | bool)}
    return words, {path: x for path, x in leaves.items() if path not in words}


def is_source_of(scenario: Scenario, content: Json) -> bool:
    """Whether the document has answers of this problem, however it has been changed since."""
    problem = scenario.problem({name: np.float64(x) for name, x in scenario.defaults.items()})
    own, stated = problem.apparatus().bodies, content["bodies"]
    is_alike = content.get("title") == problem.title or (
        {body["id"] for body in own} == {body["id"] for body in stated}
    )
    names = (answer["name"] for answer in content.get("answers", ()))
    return is_alike and not problem.answers().keys().isdisjoint(names)


@np.errstate(all="ignore")
def values_behind(scenario: Scenario, content: Json) -> dict[str, float] | None:
    """The parameters for which the problem is this very scene, if there are any."""
    from scipy.optimize import least_squares

    def parts_at(values: np.ndarray) -> tuple[dict[Any, Any], dict[Any, float]]:
        return _parts(physics_of(scenario.problem(dict(zip(names, values, strict=True)))))

    def misfit(values: np.ndarray) -> np.ndarray:
        own = parts_at(values)[1]
        return np.nan_to_num(([own[path] for path in numbers] - stated) / sizes).clip(-1e9, 1e9)

    names, start = list(scenario.defaults), np.array(list(scenario.defaults.values()))
    (words, numbers), (own_words, own_numbers) = _parts(content), parts_at(start)
    if words != own_words or numbers.keys() != own_numbers.keys():
        return None
    stated = np.array(list(numbers.values()), float)
    sizes = np.maximum(abs(stated), 1.0)
    parameters = scenario.problem.parameters().values()
    low, high, _ = np.array([each.slider for each in parameters]).T
    # From a far start, an angle may go round to one that the problem forbids.
    for guess in (start, 0.2 * low + 0.8 * high, 0.8 * low + 0.2 * high):
        found = least_squares(
            misfit, guess, x_scale=high - low, xtol=1e-15, gtol=1e-15, max_nfev=30
        )
        # People set short numbers, and an answer may hang on a tie between two of them.
        for values in (np.array([float(f"{x:.7g}") for x in found.x.round(9)]), found.x):
            is_valid = all(own.domain.holds(x) for own, x in zip(parameters, values, strict=True))
            if is_valid and abs(misfit(values)).max() < _ROUNDING:
                return dict(zip(names, values.tolist(), strict=True))
    return None
