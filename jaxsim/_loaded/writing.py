"""A scene's document as text, and as a file."""

from __future__ import annotations

import json
import os
import pathlib

from jaxsim._base.errors import SceneError, warn_caller
from jaxsim._base.files import PICTURES, replacing
from jaxsim._formats.rig import RigDocument
from jaxsim._formats.rig.archive import pack
from jaxsim._loaded.loaded_scene import LoadedScene


def text_of(scene: LoadedScene) -> str:
    return json.dumps(scene.document.content, indent=2, ensure_ascii=False)


def check_ending(scene: LoadedScene, path: str | os.PathLike[str]) -> None:
    ending, is_rig = pathlib.Path(path).suffix.lower(), isinstance(scene.document, RigDocument)
    is_view = ending in (".html", ".gif", *PICTURES)
    if is_view or ending in (".urdf", ".csv") or (ending == ".rigz" and not is_rig):
        fix = f"End it in {'.rig' if is_rig else '.json'}."
        fix += " For a picture or a player, use `save` of a run." * is_view
        raise SceneError(f"{os.fspath(path)}: this scene cannot be saved as {ending}. {fix}")


def write_file(scene: LoadedScene, path: str | os.PathLike[str]) -> None:
    check_ending(scene, path)
    text = (text_of(scene) + "\n").encode(errors="backslashreplace")
    ending, name = pathlib.Path(path).suffix.lower(), os.fspath(path)
    archive = scene.wrapping.archive
    if ending != ".rigz" and (lost := [sidecar for sidecar, _ in archive.sidecars]):
        files = ", ".join(lost[:3] + ["..."] * (len(lost) > 3))
        warn_caller(f"{name}: saved without {files}. A name that ends in .rigz keeps them.")
    with replacing(path) as draft:
        draft.write_bytes(pack(text, archive) if ending == ".rigz" else text)
