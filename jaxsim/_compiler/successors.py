"""Guesses which result replaces which argument, as a new state does the old one.

Such a pair can share memory, which spares XLA a copy of every array that a loop carries through a
kernel. A wrong guess costs a copy, and changes no result.
"""

from __future__ import annotations

import itertools
from typing import Any

import jax


def successors(arguments: Any, results: Any) -> dict[int, int]:
    """From leaves of the one tree to leaves of the other, of like type and with like names."""
    given, made = map(jax.tree.leaves_with_path, (arguments, results))
    candidates = [
        (-_common_ending(path, other), source, target)
        for target, (other, y) in enumerate(made)
        for source, (path, x) in enumerate(given)
        if (x.shape, x.dtype) == (y.shape, y.dtype) and x.size
    ]
    pairs: dict[int, int] = {}
    for likeness, source, target in sorted(candidates):
        if likeness and source not in pairs and target not in pairs.values():
            pairs[source] = target
    return pairs


def _common_ending(path: Any, other: Any) -> int:
    """How many last keys two paths share, if any of those is a name."""
    steps = zip(reversed(path), reversed(other), strict=False)
    common = [own for own, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], steps)]
    return len(common) * any(not isinstance(key, jax.tree_util.SequenceKey) for key in common)
