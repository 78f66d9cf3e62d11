"""Finish rules: when a run's problem is over, and why."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from jaxsim._formats.planar import schema

_DELAY = 2  # Steps from a trigger until its result appears.
_LASTING_REST = 0.5  # s of stillness after a finish, which then takes its place.
_ROUNDING = 1e-6  # Of a step.


class History(NamedTuple):
    """What the rules watch for in a run."""

    dt: float
    steps: int
    events: Sequence[Mapping[str, Any]]
    stills: Sequence[tuple[float, float]]  # When each span in which nothing moves begins and ends.

    def step_at(self, time: float) -> int:
        """The first step that ends at `time` or later, or else one beyond the run."""
        return math.ceil(min(max(time / self.dt - _ROUNDING, 0), self.steps + 1))

    def still_for(self, seconds: float, after: float = 0.0) -> float | None:
        """When the first stillness began that lasted so long `after` that time."""
        for start, end in self.stills:
            if end - max(start, after) >= seconds - _ROUNDING * self.dt:
                return start
        return None


class Firing(NamedTuple):
    moment: float
    rule: schema.FinishRule
    result: dict[str, Any]


def _result(time: float, reason: str) -> dict[str, Any]:
    return {"time": float(time), "reason": reason}


def _rest(began: float) -> dict[str, Any]:
    if began == 0:
        return _result(began, "nothing moves, it is in equilibrium from the start")
    return _result(began, "everything came to rest")


def _fire(rule: schema.FinishRule, history: History) -> Firing | None:
    given = rule.when.inside
    match rule.when.kind:
        case "time":
            result = _result(given + rule.hold, "the problem's time window ended")
            return Firing(given, rule, result)
        case "rest":
            began = history.still_for(given)
            return None if began is None else Firing(began + given, rule, _rest(began))
    kind, verb = ("contact_begin", "touched") if rule.when.contact else ("contact_end", "left")
    for event in history.events:
        if event["kind"] == kind and set(event["bodies"]) == set(given):
            result = _result(event["time"] + rule.hold, f"{given[0]} {verb} {given[1]}")
            return Firing(event["time"], rule, result)
    return None


def first_firing(rules: Sequence[schema.FinishRule], history: History) -> Firing | None:
    firings = [firing for rule in rules if (firing := _fire(rule, history))]
    return min(firings, key=lambda firing: history.step_at(firing.moment), default=None)


def finished(rules: Sequence[schema.FinishRule], history: History) -> dict[str, Any] | None:
    if (firing := first_firing(rules, history)) is None:
        return None
    moment, rule, result = firing
    if max(history.step_at(moment) + _DELAY, history.step_at(moment + rule.hold)) > history.steps:
        return None
    began = None if rule.when.kind == "rest" else history.still_for(_LASTING_REST, moment)
    return result if began is None else _rest(began)
