"""Lets a command take a group of options as one parameter, which Typer cannot do by itself."""

from __future__ import annotations

import functools
import inspect
import typing
from collections.abc import Callable, Iterator
from inspect import Parameter
from typing import Any


def _options(function: Callable[..., Any]) -> Iterator[Parameter]:
    hints = typing.get_type_hints(function, include_extras=True)
    for name, own in inspect.signature(function).parameters.items():
        yield own.replace(kind=Parameter.KEYWORD_ONLY, annotation=hints[name])


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Each parameter that is a `NamedTuple` becomes its fields, and is put together for a call."""
    groups = {}
    flat: list[Parameter] = []
    for own in _options(command):
        if hasattr(own.annotation, "_fields"):
            groups[own.name] = own.annotation
            flat += _options(own.annotation)
        else:
            flat.append(own)

    @functools.wraps(command)
    def called(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(*map(given.pop, group._fields))
        command(**given)

    vars(called)["__signature__"] = inspect.Signature(flat)
    called.__annotations__ = {own.name: own.annotation for own in flat}
    return called
