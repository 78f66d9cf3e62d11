"""Pages for the browser, each one file that asks the network for nothing."""

from __future__ import annotations

import base64
import dataclasses
import functools
import hashlib
import html
import importlib.resources
import json
import re
import sys
import tempfile
import webbrowser
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxsim._base.errors import import_extra
from jaxsim._loaded.run_record import RunRecord
from jaxsim._view.drawing import Show

MOST_FRAMES = 1200
_LEAST_FRAMES = 200
_MOST_POSES = 24_000  # Frames times bodies, unless that leaves too few frames.
_LEAST_TILED_FRAMES, _MOST_TILED_FRAMES, _MOST_TILED_POSES = 60, 600, 280_000  # Of a grid.
# How arrays are stored, by their names. Others are only drawn, and have single precision.
_KINDS = dict.fromkeys(("t", "position", "values", "bounds", "eye", "target"), "f8")
_KINDS |= dict.fromkeys(("triangles", "starts"), "u4")
_TILED_KINDS = _KINDS | {"position": "f4", "rotation": "i2"}  # That is for numbers from -1 to 1.
_MESHES = ("vertices", "triangles")
_NOTEBOOK_HEIGHT = 480  # Pixels.


def most_frames(runs: Sequence[RunRecord], *, is_grid: bool = False) -> int:
    bodies = sum(len(run.names.bodies) for run in runs)
    if is_grid:
        return int(np.clip(_MOST_TILED_POSES // bodies, _LEAST_TILED_FRAMES, _MOST_TILED_FRAMES))
    return int(np.clip(_MOST_POSES // bodies, _LEAST_FRAMES, MOST_FRAMES))


def _digest(array: np.ndarray) -> str:
    """Rounding differs as a robot is posed, so only what single precision shows is counted."""
    if array.dtype.kind == "f":
        # With these odd factors, no round number lies where the result steps.
        size = np.frexp(1.1 * abs(array).max(initial=0))[1]
        array = np.append(np.floor(np.ldexp(array, 25 - size) + 1 / 3), size)
    return hashlib.sha256(array.dtype.str.encode() + array.tobytes()).hexdigest()[:24]


class _Packer:
    """An array is its shape and its bytes, which `assets/data.js` reads. One that has been written
    before, as a mesh of each leg or each run is, is its place among those."""

    def __init__(self, kinds: Mapping[str, str], held: Collection[str] | None) -> None:
        self._kinds, self._held = kinds, held
        self._written: dict[tuple[str, tuple[int, ...], bytes], int] = {}

    def _array(self, array: np.ndarray, key: str) -> dict[str, Any]:
        if (kind := self._kinds.get(key, "f4")) == "u4" and array.max(initial=0) < 2**16:
            kind = "u2"
        numbers = np.round(32767 * np.nan_to_num(array)) if kind == "i2" else array
        content, count = numbers.astype(f"<{kind}").tobytes(), len(self._written)
        if (place := self._written.setdefault((kind, array.shape, content), count)) < count:
            return {"packed": place}
        packed: dict[str, Any] = {"packed": place}
        if self._held is not None and key in _MESHES:
            packed["digest"] = _digest(array)
            if packed["digest"] in self._held:
                return packed
        letters = base64.b64encode(content).decode()
        return packed | {"kind": kind, "shape": array.shape, "bytes": letters}

    def plain(self, item: Any, key: str = "") -> Any:
        """What JSON can hold."""
        if type(item) in (str, float, int, bool):  # Most items, so they skip the slower tests.
            return item
        if dataclasses.is_dataclass(item):
            item = vars(item)
        elif hasattr(item, "_asdict"):
            item = item._asdict()
        if isinstance(item, dict):
            return {name: self.plain(value, name) for name, value in item.items()}
        if isinstance(item, list | tuple):
            return [self.plain(each) for each in item]
        if isinstance(item, np.ndarray):
            return self._array(item, key)
        return item.item() if isinstance(item, np.generic) else item


def to_json(
    item: Any, kinds: Mapping[str, str] = _KINDS, held: Collection[str] | None = None
) -> str:
    """Text that cannot end the script element that it is put in.

    If `held` is given, the arrays of meshes have digests, and those that it lists have no bytes.
    """
    plain = _Packer(kinds, held).plain(item)
    return json.dumps(plain, separators=(",", ":")).replace("<", "\\u003c")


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
    names = ("data.js", "flat.js", "tiles.js", "set.js", "space.js", "player.js", *scripts)
    parts |= {
        "style": asset("style.css") + asset("stage.css"),
        "script": "\n".join(map(asset, names)),
    }
    parts["player"] = asset("controls.html")
    return re.sub(r"\{\{(\w+)\}\}", lambda found: parts[found[1]], asset(template))


def player(show: Show, runs: Sequence[RunRecord]) -> str:
    doubts = dict.fromkeys(run.status for run in runs if run.status != "ok")
    warning = f"This cannot be trusted: {'; '.join(doubts)}" if doubts else ""
    data = to_json(show._asdict() | {"warning": warning}, _TILED_KINDS if show.names else _KINDS)
    library = "" if show.drawings[0].is_flat else space_library()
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
