"""The one error for bad input, the warning for doubtful input, and the wording that they share."""

from __future__ import annotations

import difflib
import importlib
import inspect
import warnings
from collections.abc import Callable, Collection
from typing import Any
from unicodedata import normalize

_MOST_LISTED = 8


class SceneError(ValueError):
    """Bad input. The message names the file, the place in it and the remedy.

    A file that cannot be opened raises `OSError` instead.
    """


class SceneWarning(UserWarning):
    """Something is not simulated or saved as it was written, or a result is in doubt."""


class FitWarning(SceneWarning):
    """One of a `Fit`'s own `warnings`, which its summary lists too."""


# Ours, and those that JAX, a cached property or `numpy.errstate` calls ours through.
_NOT_CALLERS = ("jaxsim.", "jax.", "functools", "contextlib", "numpy._core._ufunc_config")


def warn_caller(message: str, category: type[Warning] = SceneWarning) -> None:
    """Issue a warning at the line that called into this package."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith(_NOT_CALLERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def backticked(name: str) -> str:
    """A name as Soliton's messages quote it."""
    return f"`{repr(name)[1:-1]}`"


def likeliest(wrong: str, choices: Collection[str]) -> str | None:
    folded = {choice.lower(): choice for choice in choices}
    word = str(wrong).lower()
    close = difflib.get_close_matches(word, folded, n=1, cutoff=0.7)
    # Two swapped letters are most of a short word, such as xzy.
    close = close or [own for own in folded if len(own) == 3 and sorted(own) == sorted(word)]
    return folded[close[0]] if close else None


def suggest(wrong: str, choices: Collection[str], quote: Callable[[str], str] = repr) -> str:
    """A sentence that offers the likeliest of `choices`, or else lists them."""
    if (close := likeliest(wrong, choices)) is not None:
        looks_alike = close != wrong and normalize("NFC", close) == normalize("NFC", str(wrong))
        return f"Did you mean {quote(close)}?" + " Its accents are encoded otherwise." * looks_alike
    if not choices:
        return "There are none."
    listed = ", ".join(map(quote, list(choices)[:_MOST_LISTED]))
    return f"Use one of {listed}{', ...' if len(choices) > _MOST_LISTED else '.'}"


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """A library that only `purpose` needs, and that the package's `extra` installs."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise SceneError(
            f"{purpose} needs {error.name}, which is not installed. It comes with "
            f"jaxsim-scenes[{extra}]: in the clone, run pip install -e '.[{extra}]'."
        ) from error
