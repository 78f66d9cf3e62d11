"""What a residual costs. Robust losses let large ones count for less than their square."""

from __future__ import annotations

import dataclasses
from collections.abc import Callable

import numpy as np

_Terms = tuple[np.ndarray, np.ndarray, np.ndarray]

# Of z, the square of a residual over the scale: ρ / z, ρ′ and ρ′ + 2 z ρ″, with SciPy's ρ.
LOSSES: dict[str, Callable[[np.ndarray], _Terms]] = {
    "linear": lambda z: (np.ones_like(z),) * 3,
    "soft_l1": lambda z: (2 / (1 + np.sqrt(1 + z)), (1 + z) ** -0.5, (1 + z) ** -1.5),
    "huber": lambda z: ((share := np.maximum(z, 1) ** -0.5) * (2 - share), share, 1.0 * (z <= 1)),
    "cauchy": lambda z: (np.log1p(z) / z, 1 / (1 + z), (1 - z) / (1 + z) ** 2),
}


@dataclasses.dataclass(frozen=True)
class Loss:
    name: str
    scale: float | None  # Of a weighted residual. None follows the residuals.

    @property
    def is_robust(self) -> bool:
        return self.name != "linear"

    def noise(self, residuals: np.ndarray) -> float:
        """Their standard deviation, which for a robust loss outliers do not move."""
        if self.is_robust:
            return 1.4826 * float(np.median(np.abs(residuals)))
        return float(np.sqrt(np.mean(residuals**2)))

    def scaled(self, noise: float) -> Loss:
        # At twice the noise, each loss keeps over 90 % of its efficiency on clean data.
        return Loss(self.name, self.scale or 2 * noise)

    def _terms(self, residuals: np.ndarray) -> _Terms:
        return LOSSES[self.name]((residuals / self.scale) ** 2 + np.finfo(float).tiny)

    def roots(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Numbers whose squares are the costs, and their slopes in the residuals."""
        share, slope, _ = self._terms(residuals)
        return residuals * np.sqrt(share), slope / np.sqrt(share)

    def cost(self, residuals: np.ndarray) -> float:
        return float(np.sum(self.roots(residuals)[0] ** 2))

    def pulls(self, residuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second derivatives of half of each cost."""
        _, slope, curvature = self._terms(residuals)
        return residuals * slope, curvature
