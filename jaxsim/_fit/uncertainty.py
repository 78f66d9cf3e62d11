"""How far noise like the residuals would move the fitted values, to first order.

Each window's own unknowns are eliminated first, so the work grows with the windows, not their cube.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jaxsim._fit.replay import Trial
from jaxsim._fit.search import Problem

_WEAK = 0.02  # Of a singular value, with columns of length 1: a correlation of about 0.9996.


class Uncertainty(NamedTuple):
    """Of S shared parameters, and L initial values in each of W windows."""

    errors: np.ndarray  # (W, S + L). Infinite if the data leave a value open; 0 if it is given.
    covariance: np.ndarray  # (S, S), which holds only for what the data do not leave open.
    lengths: np.ndarray  # (W, S + L) of each column of the Jacobian, over all the rows it reaches.
    weak: np.ndarray  # (directions, S): orthonormal in `lengths`, and barely felt by the data.
    offsets: np.ndarray  # (W, L, S): the change in each initial value that mimics a shared one's.
    steps: np.ndarray  # (W, S + L): to the least cost, if only this value moved.
    gains: np.ndarray  # (W, S + L): those steps, in standard errors.


def _inverse(
    matrix: np.ndarray, lengths: np.ndarray, least: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The pseudo-inverse, which columns it leaves open, the singular values, and their vectors."""
    count, lengths = matrix.shape[-1], np.where(lengths > 0, lengths, 1.0)[..., None, :]
    rows = matrix.shape[-2]
    square = np.pad(matrix / lengths, [(0, 0)] * (matrix.ndim - 2) + [(0, count), (0, 0)])
    left, values, right = np.linalg.svd(square, full_matrices=False)
    is_kept = values > least
    inverse = (right / lengths / np.where(is_kept, values, np.inf)[..., None]).mT @ left.mT
    is_open = (right**2 * ~is_kept[..., None]).sum(axis=-2) > least
    return inverse[..., :rows], is_open, values, right


def uncertainty(problem: Problem, trial: Trial) -> Uncertainty:
    """Each column of data has its own noise, and a robust loss enters as in Huber's formula."""
    used, shared = problem.used, len(problem.unknowns.shared)
    pulls, curvatures = problem.loss.scaled(problem.noise(trial)).pulls(trial.residuals)
    rows = np.maximum(used.sum(axis=(0, 1)), 1)
    curvature = np.maximum((curvatures * used).sum(axis=(0, 1)) / rows, 1e-3)
    spare = used.sum() - len(trial.point)
    variance = (pulls**2).sum(axis=(0, 1)) / rows / curvature * used.sum() / max(spare, 1)
    variance += (problem.rounding * problem.spread) ** 2

    shape = len(used), used[0].size
    variances, pulls = (variance * used).reshape(shape), (pulls / curvature**0.5).reshape(shape)
    jacobian = problem.slopes(trial.jacobian) * curvature[:, None] ** 0.5
    jacobian = jacobian.reshape(*shape, jacobian.shape[-1])

    def total(left: np.ndarray, right: np.ndarray) -> np.ndarray:
        sums = np.einsum("wmu,wm->wu", left, right)
        sums[:, :shared] = sums[:, :shared].sum(axis=0)
        return sums

    lengths, least = np.sqrt(total(jacobian**2, np.ones(shape))), problem.rounding ** (2 / 3)
    common, own = jacobian[..., :shared], jacobian[..., shared:]
    own_inverse, own_open, *_ = _inverse(own, lengths[:, shared:], least)
    offsets = own_inverse @ common
    remainder = (common - own @ offsets).reshape(used.size, shared)
    inverse, is_open, values, right = _inverse(remainder, lengths[0, :shared], least)
    covariance = (inverse * variances.ravel()) @ inverse.T

    # An initial value moves with its window's noise, and by its offsets against the shared values.
    cross = np.einsum("wlm,wm,swm->wls", own_inverse, variances, inverse.reshape(shared, *shape))
    own_variance = np.einsum("wlm,wm->wl", own_inverse**2, variances)
    own_variance += ((offsets @ covariance - 2 * cross) * offsets).sum(axis=-1)
    unseen = right[values <= least] / np.where(lengths > 0, lengths, 1.0)[0, :shared]
    own_open |= (((offsets @ unseen.T) * lengths[:, shared:, None]) ** 2).sum(axis=-1) > least

    def for_windows(first: np.ndarray, rest: np.ndarray) -> np.ndarray:
        return np.hstack([np.tile(first, (len(used), 1)), rest])

    errors = np.sqrt(np.abs(for_windows(np.diag(covariance), own_variance)))
    errors[for_windows(is_open, own_open) | (spare <= 0)] = np.inf
    errors[~problem.unknowns.table.free] = 0.0
    slope, tiny = total(jacobian, pulls), np.finfo(float).tiny
    gains = np.abs(slope) / np.sqrt(total(jacobian**2, variances) + tiny)
    steps = -slope / (lengths**2 + tiny)
    return Uncertainty(errors, covariance, lengths, right[values < _WEAK], offsets, steps, gains)
