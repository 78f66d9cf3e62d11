"""The reasons not to trust a fit, each with its names and its remedy."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from jaxsim._fit.race import Outcome
from jaxsim._fit.replay import Replay, Trial
from jaxsim._fit.search import Problem
from jaxsim._fit.uncertainty import Uncertainty

_MOST_CORRELATION = 0.25  # Between neighbouring residuals. Errors are then 30 % too small.


def _listed(names: Sequence[str]) -> str:
    *others, last = map(repr, names)
    return f"{', '.join(others)} and {last}" if others else last


class Doubts:
    """Masks are (W, S + L), as in `Uncertainty`."""

    def __init__(self, problem: Problem, trial: Trial, found: Uncertainty) -> None:
        self._problem, self._trial, self._found = problem, trial, found
        unknowns, table = problem.unknowns, problem.unknowns.table
        self._names = (*unknowns.shared, *unknowns.initial)
        self._shared = len(unknowns.shared)
        self._values = values = unknowns.spread(trial.point)
        self._idle = table.free & (found.lengths == 0)

        def presses(gap: np.ndarray, step: np.ndarray) -> np.ndarray:
            near = np.minimum(np.maximum(step, 0), 1e-3 * table.size) + 1e-8 * table.size
            return table.free & ~self._idle & (gap <= near)

        self._on_low = presses(values - table.low, -found.steps)
        self._on_high = presses(table.high - values, found.steps)
        self._stalled = (found.gains > 1) & ~self._on_low & ~self._on_high
        if problem.noise(trial) < problem.rounding ** (2 / 3) * problem.spread:
            self._stalled[:] = False  # The data are met exactly.

    @property
    def is_stalled(self) -> bool:
        return bool(self._stalled.any())

    def _each(self, mask: np.ndarray) -> Iterator[tuple[int, str]]:
        """The place and name of each value that is marked in some window."""
        for place in np.flatnonzero(mask.any(axis=0)):
            count, is_own = mask[:, place].sum(), place >= self._shared and len(mask) > 1
            where = f", in {count} of {len(mask)} windows," * int(is_own)
            yield int(place), f"{self._names[place]!r}{where}"

    def of_search(self, outcome: Outcome) -> Iterator[str]:
        if outcome.is_interrupted:
            yield (
                "no convergence: the search was interrupted, and this is its best so far. "
                "With a checkpoint, the same call resumes it."
            )
        elif not outcome.has_ended:
            yield "no convergence: the search ran out of evaluations. Raise evaluations=."
        elif self.is_stalled:
            names = [self._names[place] for place, _ in self._each(self._stalled)]
            yield (
                f"no convergence: the search stalled, though the slope in {_listed(names)} still "
                "leads down. It met a jump, as contacts cause, or values that no file could hold. "
                "Try shorter windows, more starts or narrower ranges."
            )
        if status := self._trial.status:
            yield f"the fitted run cannot be trusted: {status}."

    def of_idle(self, replay: Replay | None) -> Iterator[str]:
        """Replaying far values tells a threshold from what is unused."""
        problem, trial, ranges = self._problem, self._trial, self._problem.unknowns.ranges

        def matters(places: np.ndarray, way: int) -> bool:
            far = np.clip(trial.point + way * 10 * ranges.size, ranges.low, ranges.high)
            point = trial.point.copy()
            point[places] += (1 - 1e-9) * (far - point)[places]  # A bound itself may be invalid.
            if replay is None or not (other := replay([point])[0]).is_usable:
                return False
            change = np.abs(other.residuals - trial.residuals).max()
            return bool(change > problem.rounding ** (2 / 3) * problem.spread)

        for place, name in self._each(self._idle):
            places = problem.unknowns.places[self._idle[:, place], place]
            if matters(places, 1) or matters(places, -1):
                yield (
                    f"{name} acts as a threshold: it has no effect near this value, but has "
                    "elsewhere in its range. No slope leads there, so its value is not fitted. "
                    "Use more starts, or sweep it."
                )
            else:
                yield (
                    f"{name} has no effect on these data, so its value is not fitted. It cancels "
                    "out, is unused, or is a threshold that they do not reach. Leave it out."
                )

    def of_bounds(self) -> Iterator[str]:
        for side, mask in (("lower", self._on_low), ("upper", self._on_high)):
            for _, name in self._each(mask):
                yield (
                    f"{name} is on its {side} bound, where its standard error does not hold. "
                    "Widen the range, or set it and leave it out."
                )

    def of_combinations(self) -> Iterator[str]:
        from scipy.sparse.csgraph import connected_components

        found, shared, table = self._found, self._shared, self._problem.unknowns.table
        if self._problem.used.sum() <= len(self._trial.point):
            yield "there are no more measurements than unknowns, so the errors cannot be estimated."
            return
        errors, values, named = (
            found.errors[0, :shared],
            self._values[0, :shared],
            self._idle.copy(),
        )
        projector = found.weak.T @ found.weak
        is_weak = ((np.diag(projector) > 0.01) | np.isinf(errors)) & ~self._idle[0, :shared]
        links = (np.abs(projector) > 1e-4) & is_weak & is_weak[:, None]
        groups = connected_components(links)[1] if shared else np.zeros(0)
        for group in np.unique(groups[is_weak]):
            (members,) = np.nonzero(groups == group)
            if (errors[members] < 0.1 * np.abs(values[members])).all():
                continue
            # The changes that go together, and those of initial values that make up for them.
            directions = projector[members][:, members] / found.lengths[0, members, None]
            moved = found.offsets[..., members] @ directions * found.lengths[:, shared:, None]
            partners = shared + np.flatnonzero(np.linalg.norm(moved, axis=(0, 2)) > 0.1)
            named[:, members] = named[:, partners] = True
            names = _listed([self._names[place] for place in (*members, *partners)])
            known = None if len(partners) else self._combination(members, directions)
            yield (
                f"{names} are known only in combination{known or ''}. "
                "Set one of them and leave it out, or measure something that tells them apart."
            )
        for _, name in self._each((found.errors > (table.high - table.low) / 2) & ~named):
            yield (
                f"{name} is barely determined: its standard error exceeds half of its range. "
                "Use more data, longer windows or fewer unknowns."
            )

    def _combination(self, members: np.ndarray, directions: np.ndarray) -> str | None:
        """What stays the same along a lone direction that the data miss, if it is simple."""
        if len(members) != 2 or np.linalg.matrix_rank(directions, rtol=1e-3) != 1:
            return None
        (a, b), (first, second) = self._values[0, members], (self._names[i] for i in members)
        covariance = self._found.covariance[np.ix_(members, members)]
        simple = [("sum", "+", a + b, (1, 1)), ("difference", "-", a - b, (1, -1))]
        if a * b:
            simple[:0] = [
                ("ratio", "/", a / b, (1 / b, -a / b**2)),
                ("product", "*", a * b, (b, a)),
            ]
        for word, sign, value, slope in simple:
            changes = np.array(slope) * directions[:, 0]
            if abs(changes.sum()) < 0.005 * np.abs(changes).sum():
                error = np.sqrt(slope @ covariance @ slope)
                return f": their {word} {first} {sign} {second} is {value:.6g} ± {error:.2g}"
        return None

    def of_residuals(self, parts: Sequence[str]) -> Iterator[str]:
        problem, trial = self._problem, self._trial
        pulls = problem.loss.scaled(problem.noise(trial)).pulls(trial.residuals)[0]
        found = {}
        for place, name in enumerate(parts):
            window, row = np.nonzero(problem.used[..., place])
            series, is_pair = pulls[window, row, place], np.diff(window) == 0
            if series @ series <= len(series) * problem.rounding ** (4 / 3) * problem.spread**2:
                continue
            correlation = (series[1:] * series[:-1]) @ is_pair / (series @ series)
            if correlation > max(_MOST_CORRELATION, 3 / np.sqrt(len(series))):
                found[name] = correlation
        if found:
            worst = max(found.values())
            meaning = (
                "the standard errors are too small, by a factor of about "
                f"{np.sqrt((1 + worst) / (1 - worst)):.1f}. The scene lacks something or starts "
                "elsewhere, the data were smoothed, or this is a false minimum: look at the plot."
            )
            if not trial.point.size:
                meaning = "they are more than noise. Nothing was fitted: name parameters (--fit)."
            yield (
                f"the residuals of {_listed(list(found))} are correlated ({worst:.2f} from one row "
                f"to the next), so {meaning}"
            )
