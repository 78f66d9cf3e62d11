"""The one error for bad input, and the wording that its messages share."""

from __future__ import annotations

import difflib
from collections.abc import Collection

_MOST_LISTED = 8


class SceneError(ValueError):
    """Bad input. The message names the file, the place in it and the remedy."""


def suggest(wrong: str, choices: Collection[str]) -> str:
    """A sentence that offers the likeliest of `choices`, or else lists them."""
    folded = {choice.lower(): choice for choice in choices}
    if close := difflib.get_close_matches(str(wrong).lower(), folded, n=1, cutoff=0.7):
        return f"Did you mean {folded[close[0]]!r}?"
    if not choices:
        return "There are none."
    listed = ", ".join(map(repr, list(choices)[:_MOST_LISTED]))
    return f"Use one of {listed}{', ...' if len(choices) > _MOST_LISTED else '.'}"
