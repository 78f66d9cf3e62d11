"""Pages for the browser, each one file that asks the network for nothing."""

from __future__ import annotations

import base64
import dataclasses
import functools
import html
import importlib.resources
import json
import re
import sys
import tempfile
import webbrowser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._base.errors import import_extra
from jaxsim._loaded.run_record import RunRecord
from jaxsim._view.drawing import Drawing

MOST_FRAMES = 1200
_LEAST_FRAMES = 200
_MOST_POSES = 24_000  # Frames times bodies, unless that leaves too few frames.
_EXACT = ("t", "position", "values", "bounds", "eye", "target")  # Other arrays are only drawn.
_NOTEBOOK_HEIGHT = 480  # Pixels.


def most_frames(runs: Sequence[RunRecord]) -> int:
    bodies = sum(len(run.names.bodies) for run in runs)
    return int(np.clip(_MOST_POSES // bodies, _LEAST_FRAMES, MOST_FRAMES))


def _plain(item: Any, key: str = "") -> Any:
    """What JSON can hold. An array is its shape and its bytes, which `assets/data.js` reads."""
    if type(item) in (str, float, int, bool):  # Most items, so they skip the slower tests.
        return item
    if dataclasses.is_dataclass(item):
        item = vars(item)
    elif hasattr(item, "_asdict"):
        item = item._asdict()
    if isinstance(item, dict):
        return {name: _plain(value, name) for name, value in item.items()}
    if isinstance(item, list | tuple):
        return [_plain(each) for each in item]
    if isinstance(item, np.ndarray):
        kind = "<f8" if key in _EXACT else "<f4"
        packed = base64.b64encode(item.astype(kind).tobytes()).decode()
        return {"packed": packed, "is_double": kind == "<f8", "shape": item.shape}
    return item.item() if isinstance(item, np.generic) else item


def to_json(item: Any) -> str:
    """Text that cannot end the script element that it is put in."""
    return json.dumps(_plain(item), separators=(",", ":")).replace("<", "\\u003c")


def asset(name: str) -> str:
    return (importlib.resources.files(__package__) / "assets" / name).read_text(encoding="utf-8")


@functools.cache
def space_library() -> str:
    """A script that defines `THREE`: the three.js in K3D's browser bundle."""
    k3d = import_extra("k3d", "view", "playing a scene in space")
    files = importlib.resources.files(k3d) / "static"
    notices, bundle = (
        (files / name).read_text(encoding="utf-8")
        for name in ("standalone.js.LICENSE.txt", "standalone.js")
    )
    credit = "/*! K3D-jupyter and three.js, under the MIT licence. */"
    define = "(name, needs, make) => { window.THREE = make().ThreeJsProvider.THREE; }"
    # It also adds styles for K3D's own panels, with fonts that the page has no use for.
    tidy = 'document.querySelectorAll("style ~ style").forEach((style) => style.remove());'
    return f"{credit}\n{notices}\n((define) => {{\n{bundle}\n}})({define});\n{tidy}"


def assembled(template: str, scripts: Sequence[str], **parts: str) -> str:
    """A template of `assets/` with its style, its scripts and the `parts` that it names."""
    names = ("data.js", "flat.js", "space.js", "player.js", *scripts)
    parts |= {"style": asset("style.css"), "script": "\n".join(map(asset, names))}
    parts["player"] = asset("controls.html")
    return re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], asset(template))


def player(drawing: Drawing, title: str, runs: Sequence[RunRecord]) -> str:
    doubts = dict.fromkeys(run.status for run in runs if run.status != "ok")
    warning = f"This cannot be trusted: {'; '.join(doubts)}" if doubts else ""
    data = to_json({"title": title, "warning": warning, "drawing": drawing})
    library = "" if drawing.is_flat else space_library()
    return assembled("player.html", ["exported.js"], data=data, library=library)


class _Framed:
    """A page in a notebook, where it can reach nothing of the notebook's own."""

    def __init__(self, page: str) -> None:
        self.page = page

    def __repr__(self) -> str:
        return "<A player, which needs a notebook that shows HTML>"

    def _repr_html_(self) -> str:
        style = f"width:100%;max-width:760px;height:{_NOTEBOOK_HEIGHT}px;border:0"
        settings = f'title="Player" sandbox="allow-scripts" style="{style}"'
        return f'<iframe {settings} srcdoc="{html.escape(self.page)}"></iframe>'


def show(page: str) -> None:
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if hasattr(shell, "kernel"):
        sys.modules["IPython"].display.display(_Framed(page))
        return
    with tempfile.NamedTemporaryFile(prefix="jaxsim-", suffix=".html", delete=False) as file:
        file.write(page.encode())
    if not webbrowser.open(Path(file.name).as_uri()):
        print(f"No browser opened. The player is {file.name}", file=sys.stderr)
