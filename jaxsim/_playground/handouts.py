"""What the page hands out of a scene: its file, and the Python that repeats its run."""

from __future__ import annotations

import pathlib
import re

from jaxsim._formats.mjcf import MjcfDocument
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.writing import text_of
from jaxsim._playground.mjcf import text_for_its_folder
from jaxsim._playground.running import Played


def file_text(scene: LoadedScene, upload: pathlib.Path | None) -> str:
    if isinstance(scene.document, MjcfDocument):
        return text_for_its_folder(scene.document, upload)
    return text_of(scene) + "\n"


def handout(name: str, played: Played, clip: str | None) -> dict[str, str]:
    document = played.run.scene.document
    stem = re.sub(r"[^\w-]+", "-", pathlib.PurePath(name).stem)[:60].strip("-") or "scene"
    is_mjcf = isinstance(document, MjcfDocument)
    has_assets = is_mjcf and "folder" in document.content
    file_name = stem + "-edited" * has_assets + (".xml" if is_mjcf else ".json")
    options = f"{played.run.time_end:.10g}, {played.every}" + (f", clip={clip!r}" if clip else "")
    lines = [f"# Put the download beside {name!r}, for its assets."] * has_assets
    lines.append(f'scene = jaxsim.load("{file_name}"{", rigid=True" * bool(document.rigid)})')
    lines.append(f"run = scene.run({options})")
    return {
        "file_name": file_name,
        "format": "MJCF" if is_mjcf else "JSON",
        "code": "\n".join(lines),
    }
