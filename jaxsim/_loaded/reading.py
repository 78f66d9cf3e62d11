"""A scene from a file, from the text or the content of one, or from the catalogue."""

from __future__ import annotations

import pathlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxsim import _formats, _scenarios
from jaxsim._base.arguments import numbers
from jaxsim._base.errors import SceneError
from jaxsim._description import Findings
from jaxsim._formats import json_file
from jaxsim._formats.urdf import UrdfOptions
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._scenarios.document import ScenarioDocument


def read_file(
    path: pathlib.Path,
    source: str,
    rigid: bool = False,
    robot: UrdfOptions | None = None,
    keyframe: str | int | None = None,
) -> LoadedScene:
    """Messages call the file `source`."""
    findings = Findings(source)
    with np.errstate(all="ignore"):
        document, wrapping = _formats.read_file(
            path, findings, rigid, robot or UrdfOptions(), keyframe
        )
        return LoadedScene.of(document, findings, wrapping)


def read_content(content: Any, source: str, rigid: bool) -> LoadedScene:
    """Of parsed JSON, which the scene keeps."""
    findings = Findings(source)
    with np.errstate(all="ignore"):
        return LoadedScene.of(_formats.read(content, findings, rigid=rigid), findings)


def read_text(text: str | bytes, rigid: bool) -> LoadedScene:
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if content.lstrip().startswith(b"<"):
        raise SceneError(
            f"<text>: {json_file.INVALID}: it is XML. Give a URDF or MJCF file's path to load."
        )
    return read_content(json_file.parse(content, "<text>"), "<text>", rigid)


def read_scenario(id: str, params: Mapping[str, Any]) -> LoadedScene:
    found, findings = _scenarios.find(id), Findings(f"scenario {id!r}")
    with np.errstate(all="ignore"):
        values = {name: numbers(x, f"{findings.source}: {name}") for name, x in params.items()}
        return LoadedScene.of(ScenarioDocument(found, values, findings), findings)
