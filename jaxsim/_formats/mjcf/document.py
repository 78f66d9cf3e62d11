"""An MJCF model, as `Scene` sees it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from jaxsim._description import Description, Findings
from jaxsim._formats import xml_file
from jaxsim._formats.appearance import Appearance
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.json_file import KeyPath
from jaxsim._formats.mjcf import includes, keyframes, locations, replicas
from jaxsim._formats.mjcf.appearance import appearance
from jaxsim._formats.mjcf.assets import Assets
from jaxsim._formats.mjcf.describe import describe
from jaxsim._formats.mjcf.editing import rewritten
from jaxsim._formats.mjcf.parameters import find_parameters
from jaxsim._formats.mjcf.reading import read_spec
from jaxsim._formats.mjcf.resume import values_at
from jaxsim._formats.mjcf.tree import split_names
from jaxsim._formats.parameters import Edit, Parameter, new_values
from jaxsim._formats.xml_file import Node


class MjcfDocument(Document):
    """Its content is the XML with its includes in it, and the folder of any files that it names."""

    def __init__(self, outer: Node, assets: Assets, findings: Findings) -> None:
        self._spec = keyframes.cued(read_spec(outer, assets, findings))
        self._described = describe(self._spec)
        self.description = self._described.description
        assets.warn_of_missing(outer, findings)
        self.content = {"mujoco": xml_file.text_of(outer)}
        if any(locations.named_files(outer)):
            self.content["folder"] = str(assets.locations.folder)

    @property
    def title(self) -> str | None:
        return self._spec.outer.attributes.get("model") or None

    @property
    def assets_digest(self) -> str:
        """Of the meshes and heights that are simulated, which its content only names."""
        return self._spec.assets.digest()

    def text_in(self, folder: Path) -> str:
        """Of a file there."""
        spec = self._spec
        return xml_file.text_of(locations.moved(spec.outer, spec.assets.locations, folder))

    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        return find_parameters(self._spec, self._described)

    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        return describe(self._spec.changed(new_values(edits), findings)).description

    def _with(self, values: Mapping[KeyPath, Any], findings: Findings) -> Document:
        outer = rewritten(self._spec.changed(values, findings), values)
        return MjcfDocument(outer, self._spec.assets, findings)

    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        return self._with(new_values(edits), findings)

    def resumed(self, now: Moment, findings: Findings) -> Document:
        return self._with(values_at(self._spec, self._described, now), findings)

    def aliases(self) -> dict[str, tuple[str, ...]]:
        spec, found = self._spec, {}
        for index, joint in enumerate(spec["joint"]):
            if joint["type"] == "free":
                body = spec["body"][joint.body].name
                is_split = index in self._described.joint_rows
                found[body] = found[joint.name] = (
                    *(split_names(spec, joint) if is_split else [body]),
                )
        return found

    def appearance(self) -> Appearance:
        return appearance(self._spec, self._described)


def read_xml(
    outer: Node, folder: Path, keyframe: str | int | None, findings: Findings
) -> MjcfDocument:
    """`folder` is where the file lies."""
    includes.inline(outer, folder := folder.resolve(), findings)
    replicas.write_out(outer, findings)
    locations.settle_included(outer, folder)
    if keyframe is not None:
        outer = keyframes.with_start(outer, keyframes.find_key(outer, keyframe, findings))
    return MjcfDocument(outer, Assets(locations.Locations(outer, folder)), findings)


def read_content(content: dict[str, Any], findings: Findings) -> MjcfDocument:
    """Of what `MjcfDocument.content` was."""
    for key, value in content.items():
        is_valid = key in ("mujoco", "folder") and isinstance(value, str) and "\0" not in value
        message = 'an MJCF scene has its XML in "mujoco", and may have a "folder". Both are text.'
        findings.require(is_valid, f"$.{key}", message)
    outer = xml_file.parse(content["mujoco"].encode(errors="surrogatepass"), findings)
    findings.require(outer.tag == "mujoco", outer.place, "its outer element must be <mujoco>.")
    return read_xml(outer, Path(content.get("folder", "")), None, findings)
