"""Reading and writing JSON, and wording what is wrong with it."""

from __future__ import annotations

import collections
import json
from collections.abc import Collection, Iterable
from typing import Annotated, Any

from pydantic import BeforeValidator
from pydantic_core import ErrorDetails

from jaxsim._errors import SceneError, suggest

INVALID = "invalid scene JSON"

# JSON has one kind of number, so 1.0 is as good an integer as 1.
Whole = Annotated[
    int, BeforeValidator(lambda x: int(x) if isinstance(x, float) and x.is_integer() else x)
]


def parse(content: bytes, source: str) -> Any:
    def unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        mapping = dict(pairs)
        if len(mapping) < len(pairs):
            ((key, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
            values = " and as ".join(shown(value) for name, value in pairs if name == key)
            message = f"the key {key!r} is given as {values}. Keep one."
            raise SceneError(f"{source}: {INVALID}: {message}")
        return mapping

    try:
        return json.loads(content, object_pairs_hook=unique_keys)
    except json.JSONDecodeError as error:
        hint = "Look there for a missing or extra comma, bracket or quote, or for a comment."
        if error.doc.startswith("```", error.pos):
            hint = "Remove the lines of ``` that were copied with it."
        raise SceneError(
            f"{source}: line {error.lineno}, column {error.colno}: {INVALID} ({error.msg}). {hint}"
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = "not UTF-8 text. Save it as UTF-8."
        raise SceneError(f"{source}: line {line}: {INVALID}: {message}") from None
    except SceneError:
        raise
    except (RecursionError, ValueError):
        message = "nested too deeply, or holding a number too long, to read. Simplify it."
        raise SceneError(f"{source}: {INVALID}: {message}") from None


def plain_copy(document: Any, source: str) -> Any:
    """What a file of the document would be read as. NumPy arrays and tuples become lists."""

    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise TypeError(f"found {value!r:.40}")
        return value.tolist()

    try:
        return json.loads(json.dumps(document, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise SceneError(f"{source}: {error}. Use only what JSON can hold.") from None


def shown(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=repr)
    return text if len(text) <= 40 else f"{text[:37]}..."


def path_of(keys: Iterable[str | int]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)


def complaint(errors: list[ErrorDetails], keys: Collection[str]) -> tuple[str, str]:
    """The place of the most telling of pydantic's errors in an object of `keys`, and its remedy."""
    # A misspelt key is also a missing one, and the spelling is the more useful to hear about.
    error = min(errors, key=lambda error: error["type"] != "extra_forbidden")
    found, context = shown(error["input"]), error.get("ctx", {})
    match error["type"]:
        case "extra_forbidden":
            message = f"unknown key. {suggest(str(error['loc'][-1]), keys)}"
        case "missing":
            message = "this key is required. Add it."
        case "too_short" | "too_long":
            count = context.get("min_length", context.get("max_length"))
            message = f"found {found}. Write exactly {count} numbers."
        case "model_type" | "dict_type":
            message = f"found {found}. Write an object, in braces."
        case "float_type" | "int_type" if isinstance(error["input"], str):
            message = f"found the text {found}. Write a number, without quotes."
        case _:
            wanted = error["msg"].replace("Input should", "It must").replace("a valid", "a")
            message = f"found {found}. {wanted}."
    return path_of(error["loc"]), message
