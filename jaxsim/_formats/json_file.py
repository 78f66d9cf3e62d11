"""Reading JSON as people save it, and saying where and why a text is not JSON."""

from __future__ import annotations

import collections
import itertools
import json
import re
from collections.abc import Iterable
from typing import Any

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import limits

INVALID = "invalid scene JSON"

KeyPath = tuple[Any, ...]  # Keys and list positions.

# What lies just before and just after the place where parsing stops, and the likely fix.
_SLIPS = (
    ("", r"```", "Remove the lines of ``` that were copied with it."),
    ("", r"//|/\*|#", "Remove the comment: JSON has none."),
    (r",\s*", r"[]}]", "Remove the comma before the closing bracket."),
    ("", r",\s*[]}]", "Remove the comma before the closing bracket."),  # From Python 3.13.
    (r"\d,", r"\d", "Write a decimal point, not a comma."),
    ("", r"['‘’“”„]", 'Use straight double quotes, as in "text".'),
    ("", r"True|False|None", "Write true, false or null, in lower case."),
    (r"[\s\d:,[-]", r"[.+−]|(?<=0)\d", "Write a number as in 0.5, -2 or 1e-3."),
    (r"[{,]\s*", r"\w+\s*:", "Put the key in double quotes."),
    ("", r"[\u00a0\u200b\u202f\u3000\ufeff]", "Retype the invisible character there as a space."),
    ("", r"\\", "Double the backslash, or write / in a path."),
    ("", r"\Z", "It ends early: close its brackets, or copy it again."),
)
_USUAL_SLIP = "Look there for a missing or extra comma, bracket or quote."
_NO_SCENE = "A scene begins with {. Is this a table, or some other kind of file?"


class _Ambiguous(dict[str, Any]):
    """An object that gives a key twice."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        ((self.key, _),) = collections.Counter(key for key, _ in pairs).most_common(1)
        self.given = [shown(value) for key, value in pairs if key == self.key]


_NESTED = {dict, list, _Ambiguous}


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    mapping = dict(pairs)
    return mapping if len(mapping) == len(pairs) else _Ambiguous(pairs)


def _likely_fix(text: str, at: int) -> str:
    for before, after, fix in _SLIPS:
        if re.compile(after).match(text, at) and re.search(f"{before}\\Z", text[:at][-200:]):
            return fix
    return _USUAL_SLIP if re.match(r"\s*[{[]", text) else _NO_SCENE


def _too_deep(findings: Findings) -> SceneError:
    message = f"it is nested too deeply: the limit is {limits.JSON_DEPTH} levels. Flatten it."
    return findings.error("$", message)


def _check_nesting(node: Any, path: KeyPath, findings: Findings) -> None:
    if len(path) >= limits.JSON_DEPTH:
        raise _too_deep(findings)
    if isinstance(node, _Ambiguous):
        message = f"the key {node.key!r} is given as {' and as '.join(node.given[:3])}. Keep one."
        raise findings.error(f"${path_of((*path, node.key))}", f"{INVALID}: {message}")
    keys, children = (node, node.values()) if isinstance(node, dict) else (range(len(node)), node)
    # A mesh is millions of numbers, which are passed over without a step of Python for each.
    for key in itertools.compress(keys, map(_NESTED.__contains__, map(type, children))):
        _check_nesting(node[key], (*path, key), findings)


def parse(content: bytes, source: str) -> Any:
    findings = Findings(source)
    limits.check_size(len(content), limits.JSON_BYTES, "JSON", findings)
    limits.check(content.count(b",") + 1, limits.JSON_VALUES, "values", "$", findings)
    containers = content.count(b"[") + content.count(b"{")
    limits.check(containers, limits.JSON_CONTAINERS, "lists and objects", "$", findings)
    try:
        document = json.loads(content, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        message = f"{INVALID} ({error.msg}). {_likely_fix(error.doc, error.pos)}"
        raise findings.error(f"line {error.lineno}, column {error.colno}", message) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        message = f"{INVALID}: not UTF-8 text. Save it as UTF-8."
        raise findings.error(f"line {line}", message) from None
    except RecursionError:
        raise _too_deep(findings) from None
    except ValueError:
        message = f"{INVALID}: a number has thousands of digits. Shorten it."
        raise findings.error("$", message) from None
    if isinstance(document, dict | list):
        _check_nesting(document, (), findings)
    return document


def plain_copy(document: Any, source: str) -> Any:
    """What a file of the document would be read as. NumPy arrays and tuples become lists."""

    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise TypeError(f"found {value!r:.40}")
        return value.tolist()

    try:
        text = json.dumps(document, default=plain, separators=(",", ":"))
    except (TypeError, ValueError, RecursionError) as error:
        raise SceneError(f"{source}: {error}. Use only what JSON can hold.") from None
    return parse(text.encode(), source)


def shown(value: Any) -> str:
    pieces = json.JSONEncoder(ensure_ascii=False, default=repr).iterencode(value)
    text = "".join(itertools.islice(pieces, 100))  # The value may be a whole document.
    text = text.encode(errors="backslashreplace").decode()  # Half an emoji cannot be printed.
    return text if len(text) <= 40 else f"{text[:37]}..."


def path_of(keys: Iterable[str | int]) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
