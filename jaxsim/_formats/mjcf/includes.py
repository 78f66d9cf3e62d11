"""Puts the files that a model includes in its tree."""

from __future__ import annotations

from pathlib import Path

from jaxsim._description import Findings
from jaxsim._formats import limits, xml_file
from jaxsim._formats.confinement import is_file
from jaxsim._formats.xml_file import Node


class _Includer:
    def __init__(self, folder: Path, findings: Findings) -> None:
        self.folder, self.findings = folder, findings
        self.seen: set[Path] = set()
        self.size = self.elements = 0

    def _find(self, include: Node) -> str:
        """Its path from the main file's folder. It may also lie beside the file that names it."""
        if list(include.attributes) != ["file"] or include.children:
            raise self.findings.error(include.place, 'write it as <include file="..."/>.')
        name = include.attributes["file"].replace("\\", "/")
        for path in (Path(name), Path(include.file).parent / name):
            if is_file(self.folder / path):
                return path.as_posix()
        message = f"{name!r:.200} was not found from the main file's folder. Check the path."
        raise self.findings.error(include.place, message)

    def _read(self, include: Node) -> Node:
        name, findings = self._find(include), self.findings
        if (path := (self.folder / name).resolve()) in self.seen:
            message = f"{name!r} is included twice, or by itself. Include each file once."
            raise findings.error(include.place, message)
        self.seen.add(path)
        limits.check(len(self.seen), limits.INCLUDES, "included files", include.place, findings)
        self.size += path.stat().st_size
        limits.check_size(self.size, limits.XML_BYTES, "included XML", findings)
        outer = xml_file.parse(path.read_bytes(), Findings(f"{findings.source}: {name}"))
        for node in outer.walk():
            node.file = name
        return outer

    def expand(self, node: Node, depth: int) -> None:
        """An include counts as a level."""
        self.elements += 1
        limits.check(self.elements, limits.XML_ELEMENTS, "elements", node.place, self.findings)
        limits.check(depth, limits.XML_DEPTH, "levels", node.place, self.findings)
        children = []
        for child in node.children:
            own = self._read(child) if child.tag == "include" else child
            self.expand(own, depth + 1)
            children += [child] if own is child else own.children
        node.children = children


def inline(outer: Node, folder: Path, findings: Findings) -> None:
    _Includer(folder, findings).expand(outer, 1)
