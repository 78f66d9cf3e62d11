"""Deals a kernel's functions out into modules, for several cores to compile at once."""

from __future__ import annotations

import re
from collections.abc import Sequence

_LEAST = 2**20  # Characters for each module: about half a second of LLVM's time.
_GLOBAL = re.compile(r"@[\w.]+")


def in_shares(definitions: Sequence[str], most: int) -> list[str]:
    """Modules of about equal length. The `definitions` are functions, declarations and tables."""
    named = {_name(text): text for text in definitions}
    functions = sorted(filter(_is_function, definitions), key=len, reverse=True)
    count = max(1, min(most, len(functions), sum(map(len, functions)) // _LEAST))
    shares: list[list[str]] = [[] for _ in range(count)]
    for function in functions:
        min(shares, key=lambda share: sum(map(len, share))).append(function)

    def module(share: list[str]) -> str:
        used = {name for function in share for name in _GLOBAL.findall(function)}
        others = sorted(used.difference(map(_name, share)))
        return "\n".join([*share, *(_declared(named[name]) for name in others)])

    return [*map(module, shares)]


def _name(definition: str) -> str:
    return next(_GLOBAL.finditer(definition)).group()


def _is_function(definition: str) -> bool:
    return definition.startswith("define")


def _declared(definition: str) -> str:
    """A table is copied into each module that reads it."""
    if not _is_function(definition):
        return definition
    return "declare" + definition[len("define") : definition.index(" {\n")]
