"""The way down from one start, by SciPy's bounded least squares."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from jaxsim._fit.losses import Loss
from jaxsim._fit.replay import Trial
from jaxsim._fit.unknowns import Unknowns
from jaxsim._fit.windows import Windows

_MOST_DENSE = 300  # Unknowns.
_POOR = 0.2  # Residuals above this share of the data's spread may be those of a false minimum.
_HORIZONS = (1 / 32, 1 / 16, 1 / 8, 1 / 4, 1 / 2)  # Shares of each window.


@dataclasses.dataclass(frozen=True)
class Problem:
    unknowns: Unknowns
    windows: Windows
    loss: Loss
    spread: float  # Of the weighted data about their means.
    rounding: float  # Relative changes below this are taken for the arithmetic's own.

    @functools.cached_property
    def used(self) -> np.ndarray:
        return self.windows.weights > 0

    def noise(self, trial: Trial) -> float:
        return max(self.loss.noise(trial.residuals[self.used]), self.rounding * self.spread)

    def best(self, trials: Sequence[Trial], margin: float = 0.0) -> int:
        """The first whose cost is within `margin` variances of the least."""
        noise = min(map(self.noise, trials))
        costs = np.array([self.loss.scaled(noise).cost(trial.residuals) for trial in trials])
        return int(np.argmax(costs <= costs.min() + margin * noise**2))

    def slopes(self, jacobian: np.ndarray) -> np.ndarray:
        """Without the columns that hold nothing but rounding."""
        largest = np.abs(jacobian).max(axis=(1, 2), keepdims=True)
        matters = largest * self.unknowns.table.size[:, None, None] > self.rounding * self.spread
        return jacobian * matters


class Search:
    """Call it with a function from a point to its `Trial`."""

    def __init__(
        self, problem: Problem, start: np.ndarray, has_ended: bool, evaluations: int
    ) -> None:
        self._problem, self._start, self._left = problem, start, evaluations
        self.best: Trial | None = None
        self.has_ended = has_ended or not start.size  # With evaluations to spare.

    @property
    def point(self) -> np.ndarray:
        return self._start if self.best is None else self.best.point

    def __call__(self, ask: Callable[[np.ndarray], Trial]) -> None:
        problem, self._ask = self._problem, ask
        if not (first := self._try(self._start)).is_usable or self.has_ended:
            return
        if problem.noise(self._settle(first)) > _POOR * problem.spread:
            # An oscillation at the wrong rate soon falls out of step, and then shows no way down.
            # Over its first few swings it does, and each answer is a good start for twice as many.
            elapsed = problem.windows.t - problem.windows.start[:, None]
            progress = elapsed / np.maximum(np.nanmax(elapsed, axis=1, keepdims=True), 1e-300)
            for horizon in _HORIZONS:
                early = problem.used & (progress <= horizon)[..., None]
                if early.sum() >= 4 * self._start.size:
                    first = self._descend(first, early, 1e-3)
            self._settle(first)
        self.has_ended = self._left > 0

    def _try(self, point: np.ndarray) -> Trial:
        trial, self._left = self._ask(point), self._left - 1
        if trial.is_usable and (self.best is None or self._problem.best([trial, self.best]) == 0):
            self.best = trial
        return trial

    def _settle(self, trial: Trial) -> Trial:
        """Descend until the scale of a robust loss, which follows the residuals, stays."""
        problem = self._problem
        while True:
            before, trial = problem.noise(trial), self._descend(trial, problem.used, 1e-9)
            follows = problem.loss.is_robust and problem.loss.scale is None
            if not follows or problem.noise(trial) > 0.95 * before:
                return trial

    def _descend(self, origin: Trial, rows: np.ndarray, tolerance: float) -> Trial:
        from scipy.optimize import least_squares  # Slow to import.

        if self._left <= 0:
            return origin
        problem, ranges = self._problem, self._problem.unknowns.ranges
        loss = problem.loss.scaled(problem.noise(origin))
        tried: list[Trial] = []  # The latest, and the latest that SciPy accepted.

        # SciPy's first step and its tolerance follow the size of x, so x starts as all ones.
        def scaled(point: np.ndarray) -> np.ndarray:
            return 1 + (point - origin.point) / ranges.size

        @functools.lru_cache(maxsize=1)
        def linearised(*x: float) -> tuple[np.ndarray, Any]:
            point = np.clip(origin.point + (np.array(x) - 1) * ranges.size, ranges.low, ranges.high)
            tried[:1] = [trial := self._try(point) if tried else origin]
            if not trial.is_usable:
                return np.full(1, np.nan), None  # SciPy then shortens the step.
            return _condensed(problem, trial, rows, loss)

        def jacobian(x: np.ndarray) -> Any:
            tried[1:] = tried[:1]
            return linearised(*x)[1]

        least_squares(
            lambda x: linearised(*x)[0],
            scaled(origin.point),
            jacobian,
            (scaled(ranges.low), scaled(ranges.high)),
            x_scale="jac",
            ftol=tolerance,
            xtol=problem.rounding / 10,
            gtol=1e-15,
            max_nfev=self._left + 1,
            tr_options={} if origin.point.size <= _MOST_DENSE else {"atol": 1e-12, "btol": 1e-12},
        )
        return tried[1]


def _condensed(
    problem: Problem, trial: Trial, rows: np.ndarray, loss: Loss
) -> tuple[np.ndarray, Any]:
    """Residuals and a Jacobian with the trial's cost, slope and curvature, but few rows.

    Each window is rotated into the triangle of its QR factors, so the solver's work does not grow
    with the length of the records.
    """
    from scipy import sparse

    unknowns, count = problem.unknowns, len(trial.point)
    roots, slopes = loss.roots(trial.residuals * rows)
    jacobian = problem.slopes(trial.jacobian * (slopes * rows)[..., None])
    whole = np.concatenate([jacobian, roots[..., None]], axis=-1)
    whole /= problem.spread * np.sqrt(rows.sum())
    triangles = np.asarray(np.linalg.qr(whole.reshape(len(whole), -1, whole.shape[-1]), mode="r"))
    entries = triangles[..., :-1] * unknowns.table.size[:, None]
    window, row, column = np.nonzero(entries)
    places = window * entries.shape[1] + row, unknowns.places[window, column]
    matrix = sparse.csr_array(
        (entries[window, row, column], places), (triangles[..., 0].size, count)
    )
    # Faint damping holds still whatever the data leave open. It has no residual, so no bias.
    lengths = np.sqrt(matrix.power(2).sum(axis=0))
    damping = np.where(lengths > 0, 1e-7 * lengths, 1.0)
    matrix = sparse.vstack([matrix, sparse.diags_array(damping)], "csr")
    residuals = np.append(triangles[..., -1], np.zeros(count))
    return residuals, matrix.toarray() if count <= _MOST_DENSE else matrix
