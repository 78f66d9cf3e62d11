"""A fit's data and predictions against time, as they are plotted."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Curve(NamedTuple):
    """One column of the data. The arrays are (W, T), and NaN where there is nothing."""

    name: str
    unit: str | None
    measured: np.ndarray
    predicted: np.ndarray


class Curves(NamedTuple):
    """Every column, in W windows of up to T rows."""

    columns: Sequence[Curve]
    t: np.ndarray  # (W, T) s
    recording: np.ndarray  # (W,) that each window is cut from.
    sources: Sequence[str]  # Of each recording.
