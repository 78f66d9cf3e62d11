"""What the schemas of the JSON formats share: types, and the wording of pydantic's errors."""

from __future__ import annotations

from collections.abc import Collection
from typing import Annotated, Any

from pydantic import BeforeValidator, Field
from pydantic_core import ErrorDetails

from jaxsim._base.errors import likeliest, suggest
from jaxsim._formats.json_file import path_of, shown

# JSON has one kind of number, so 1.0 is as good an integer as 1.
Whole = Annotated[
    int, BeforeValidator(lambda x: int(x) if isinstance(x, float) and x.is_integer() else x)
]
Vector = Annotated[list[float], Field(min_length=3, max_length=3)]


def decimal_hint(found: Any, length: int) -> str:
    """For a list with too many numbers, as [0, -9,81] is."""
    is_split = isinstance(found, list) and any(type(x) is int and x >= 0 for x in found[1:])
    return " Decimals take a point, not a comma." if is_split and len(found) > length else ""


def complaint(errors: list[ErrorDetails], keys: Collection[str] = ()) -> tuple[str, str]:
    """The place of the most telling of pydantic's errors in an object of `keys`, and its remedy."""
    # A misspelt key is also a missing one, and the spelling is the more useful to hear about.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    found, context = shown(error["input"]), error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            message = f"unknown key. {suggest(str(error['loc'][-1]), keys)}"
        case "missing":
            near = likeliest(str(error["loc"][-1]), error["input"].keys() - set(keys))
            message = f"this key is required. Add it{f', or correct {near!r}' if near else ''}."
        case "too_short" | "too_long":
            count = context.get("min_length", context.get("max_length", 0))
            message = f"found {found}. Write exactly {count} numbers."
            message += decimal_hint(error["input"], count)
        case "model_type" | "dict_type":
            message = f"found {found}. Write an object, in braces."
        case "float_type" | "int_type" if isinstance(error["input"], str):
            point = " and with a decimal point" * ("," in error["input"])
            message = f"found the text {found}. Write a number, without quotes{point}."
        case _:
            wanted = error["msg"].replace("Input should", "It must").replace("a valid", "a")
            message = f"found {found}. {wanted}."
    return path_of(error["loc"]), message
