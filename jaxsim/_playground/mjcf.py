"""What the page needs to know of an MJCF model's XML."""

from __future__ import annotations

import functools
import os
from pathlib import Path

from jaxsim._description import Findings
from jaxsim._formats import xml_file
from jaxsim._formats.mjcf import MjcfDocument, keyframes, locations


def _tree(document: MjcfDocument) -> xml_file.Node:
    return xml_file.parse(document.content["mujoco"].encode(), Findings(""))


def is_in_degrees(document: MjcfDocument) -> bool:
    stated = [own.attributes.get("angle") for own in _tree(document).all("compiler")]
    return next(filter(None, stated[::-1]), "degree") == "degree"


@functools.lru_cache(maxsize=1)
def keyframes_of(document: MjcfDocument) -> list[str]:
    """As `load` takes them."""
    keys = (key for section in _tree(document).all("keyframe") for key in section.all("key"))
    names = (key.attributes.get("name") or str(index) for index, key in enumerate(keys))
    return [name for name in names if name != keyframes.START]


def text_for_its_folder(document: MjcfDocument, upload: Path | None) -> str:
    """An included file's assets have whole paths, which lead into the upload."""
    outer = _tree(document)
    places = locations.Locations(outer, Path(document.content.get("folder", "")))
    for asset, key in locations.named_files(outer):
        if upload and (path := Path(asset.attributes[key])).is_relative_to(upload):
            home = places.path(xml_file.Node(asset.tag, {"file": "."}))
            asset.attributes[key] = Path(os.path.relpath(path, home)).as_posix()
    return xml_file.text_of(outer)
