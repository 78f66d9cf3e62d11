"""Every search at once: with a line of progress, a checkpoint, and an ear for Ctrl-C."""

from __future__ import annotations

import contextlib
import math
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from rich.console import Console

from jaxsim._base import notices
from jaxsim._fit.replay import Replay, Trial
from jaxsim._fit.search import Problem, Search
from jaxsim._fit.side_by_side import side_by_side
from jaxsim._jobs.store import Store

_PAUSE = 3.0  # s between lines of a log, and between checkpoints.
_TIE = 1e-3  # Variances. Searches this close have the same answer, and the earlier one gives it.


class Outcome(NamedTuple):
    trial: Trial
    has_ended: bool
    is_interrupted: bool = False


def _leader(problem: Problem, searches: Sequence[Search]) -> Outcome | None:
    found = [Outcome(search.best, search.has_ended) for search in searches if search.best]
    return found[problem.best([own.trial for own in found], _TIE)] if found else None


@contextlib.contextmanager
def _status(shown: bool) -> Iterator[Callable[[str, bool], None]]:
    """Yields a function of the text, and of whether a log, which cannot be redrawn, is due it."""
    console = Console(stderr=True, highlight=False, quiet=not shown)
    in_place = shown and (console.is_interactive or console.is_jupyter)
    if in_place:
        with console.status("compiling") as status, notices.hidden():
            yield lambda text, is_due: status.update(text)
    else:
        yield lambda text, is_due: console.print(text) if is_due else None


def race(
    problem: Problem,
    replay: Replay,
    points: np.ndarray,
    evaluations: int,
    store: Store | None,
    progress: bool | None,
) -> Outcome | None:
    """The best of the searches from these points, or None if none of them can be simulated."""
    saved = (store and store.latest()) or {"points": points, "ended": np.zeros(len(points), bool)}
    searches = [
        Search(problem, point, bool(has_ended), evaluations)
        for point, has_ended in zip(saved["points"], saved["ended"], strict=True)
    ]
    shown, count, due = sys.stderr.isatty() if progress is None else progress, 0, -math.inf

    def save() -> None:
        if store:
            points, ended = zip(*((own.point, own.has_ended) for own in searches), strict=True)
            store.replace({"points": np.array(points), "ended": np.array(ended)})

    def answer(asked: list[np.ndarray]) -> list[Trial]:
        nonlocal count, due
        if is_due := count > 0 and time.monotonic() > due:
            save()
            due = time.monotonic() + _PAUSE
        if shown and (leader := _leader(problem, searches)):
            going = f", {len(asked)} of {len(points)} starts going" * (len(points) > 1)
            show(f"evaluation {count}: residual {problem.noise(leader.trial):.6g}{going}", is_due)
        count += 1
        return replay(asked)

    try:
        with _status(shown) as show:
            side_by_side(searches, answer)
    except KeyboardInterrupt:
        if (leader := _leader(problem, searches)) is None:
            raise
        return leader._replace(is_interrupted=True)
    finally:
        save()
    return _leader(problem, searches)
