"""The files that a command names: its scene, and those that it will write."""

from __future__ import annotations

import warnings
from pathlib import Path
from typing import Any

from jaxsim._base.errors import SceneError, SceneWarning
from jaxsim._base.files import destination_fault, user_path
from jaxsim._cli.examples import FOLDER, shipped_examples
from jaxsim._cli.values import Texts, gains, numbers_or_vectors
from jaxsim._formats.urdf import EVERY_JOINT
from jaxsim._scenarios import catalogue
from jaxsim._scene.scene import Scene, load


def _explain_absence(file: Path) -> None:
    """Two kinds of name that the manual uses are not files until they are written."""
    if any(entry["id"] == str(file) for entry in catalogue()):
        raise SceneError(
            f"{file} is a scenario. Run `jaxsim view`, and choose it in the page, or write its "
            f"file in Python: jaxsim.scenario('{file}').save('{file}.json')."
        )
    if any(file == FOLDER / name for name in shipped_examples()):
        raise SceneError(f"{file}: there is no such file here. `jaxsim examples` writes it.")


def load_scene(
    file: Path,
    settings: Texts,
    keyframe: str | None,
    rigid: bool,
    floating: bool,
    self_collision: bool,
    drives: str | None,
    hollows: Any,
    skip_missing: bool,
) -> Scene:
    """Its warnings are left to the command, which lists them in full."""
    changes = numbers_or_vectors("--set", settings)
    driven = None if drives is None else {EVERY_JOINT: gains("--drives", drives)}
    if not file.exists():
        _explain_absence(file)
    with warnings.catch_warnings(action="ignore", category=SceneWarning):
        scene = load(
            file,
            keyframe=keyframe,
            rigid=rigid,
            floating=floating,
            self_collision=self_collision,
            drives=driven,
            hollows=hollows,
            skip_missing=skip_missing,
        )
        for name, value in changes.items():
            if value.shape and name in scene.parameters():
                raise SceneError(f"--set {name}: it is one number. Write it with a decimal point.")
        return scene.replace(changes)


def check_destination(flag: str, path: Path | None, endings: tuple[str, ...], *read: Path) -> None:
    """Before the work is done, rather than after. `read` are the command's input files."""
    if path is None:
        return
    if fault := destination_fault(path, endings):
        raise SceneError(f"{flag} {path}: {fault}")
    if any(user_path(path).resolve() == user_path(file).resolve() for file in read):
        raise SceneError(f"{flag} {path}: the command reads that file. Give another name.")
