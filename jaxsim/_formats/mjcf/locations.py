"""Where the files of meshes, height fields, skins and textures lie."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from jaxsim._formats.confinement import is_file
from jaxsim._formats.xml_file import Node

_FOLDERS = {"mesh": "meshdir", "hfield": "meshdir", "skin": "meshdir", "texture": "texturedir"}


def named_files(outer: Node) -> Iterator[tuple[Node, str]]:
    """Each asset that names a file, and the attribute that does."""
    for section in outer.all("asset", "deformable"):
        for asset in section.all(*_FOLDERS):
            stated = asset.attributes.items()
            yield from ((asset, key) for key, name in stated if key.startswith("file") and name)


class Locations:
    def __init__(self, outer: Node, folder: Path) -> None:
        self.folder = folder  # Of the main file.
        self.folders = dict.fromkeys(_FOLDERS.values(), folder)
        self._strips = False
        for compiler in outer.all("compiler"):
            stated = compiler.attributes
            self._strips = stated.get("strippath", str(self._strips)).lower() == "true"
            for key in self.folders:
                if (name := stated.get(key, stated.get("assetdir"))) is not None:
                    self.folders[key] = folder / name.replace("\\", "/")

    def path(self, asset: Node, attribute: str = "file") -> Path:
        name = Path(asset.attributes[attribute].replace("\\", "/"))
        return self.folders[_FOLDERS[asset.tag]] / (name.name if self._strips else name)


def settle_included(outer: Node, folder: Path) -> None:
    """An included file's asset may lie beside that file. Its path then says so from now on."""
    locations = Locations(outer, folder)
    for asset, key in named_files(outer):
        beside = folder / Path(asset.file).parent / asset.attributes[key]
        if asset.file and not is_file(locations.path(asset, key)) and is_file(beside):
            asset.attributes[key] = beside.as_posix()


def moved(outer: Node, locations: Locations, folder: Path) -> Node:
    """The tree of a file in another folder, which finds the same assets."""
    if folder == locations.folder or not any(named_files(outer)):
        return outer
    stated = {
        key: (own.relative_to(folder) if own.is_relative_to(folder) else own).as_posix()
        for key, own in locations.folders.items()
    }
    children = []
    for child in outer.children:
        if child.tag == "compiler":
            kept = {k: v for k, v in child.attributes.items() if k not in (*stated, "assetdir")}
            children += [Node(child.tag, kept, child.children)] * bool(kept or child.children)
        else:
            children.append(child)
    return Node(outer.tag, outer.attributes, [Node("compiler", stated), *children])
