"""A scene's document as text, and as a file."""

from __future__ import annotations

import json
import os
import pathlib

from jaxsim._base.errors import SceneError, warn_caller
from jaxsim._base.files import PICTURES, replacing, user_path
from jaxsim._formats.mjcf import MjcfDocument
from jaxsim._formats.rig import RigDocument
from jaxsim._formats.rig.archive import pack
from jaxsim._loaded.loaded_scene import LoadedScene

XML_ENDINGS = (".xml", ".mjcf")


def text_of(scene: LoadedScene) -> str:
    return json.dumps(scene.document.content, indent=2, ensure_ascii=False)


def check_ending(scene: LoadedScene, path: str | os.PathLike[str]) -> None:
    ending, is_rig = pathlib.Path(path).suffix.lower(), isinstance(scene.document, RigDocument)
    is_view = ending in (".html", ".gif", *PICTURES)
    if is_mjcf := isinstance(scene.document, MjcfDocument):
        is_foreign = ending not in (*XML_ENDINGS, ".json")
    else:
        is_foreign = ending in (".urdf", ".csv", *XML_ENDINGS) or (ending == ".rigz" and not is_rig)
    if is_view or is_foreign:
        fix = f"End it in {'.xml' if is_mjcf else '.rig' if is_rig else '.json'}."
        fix += " For a picture or a player, use `save` of a run." * is_view
        raise SceneError(f"{os.fspath(path)}: this scene cannot be saved as {ending}. {fix}")


def write_file(scene: LoadedScene, path: str | os.PathLike[str]) -> None:
    check_ending(scene, path)
    ending, name = pathlib.Path(path).suffix.lower(), os.fspath(path)
    if isinstance(scene.document, MjcfDocument) and ending != ".json":
        text = scene.document.text_in(user_path(path).resolve().parent).encode()
    else:
        text = (text_of(scene) + "\n").encode(errors="backslashreplace")
    archive = scene.wrapping.archive
    if ending != ".rigz" and (lost := [sidecar for sidecar, _ in archive.sidecars]):
        files = ", ".join(lost[:3] + ["..."] * (len(lost) > 3))
        warn_caller(f"{name}: saved without {files}. A name that ends in .rigz keeps them.")
    with replacing(path) as draft:
        draft.write_bytes(pack(text, archive) if ending == ".rigz" else text)
