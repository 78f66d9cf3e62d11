"""`jaxsim examples`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from jaxsim._base.errors import SceneError
from jaxsim._base.files import replacing
from jaxsim._cli.console import say

_PACKAGE = Path(__file__).parent.parent
FOLDER = Path("scenes")  # As the manual calls it.


def shipped_examples() -> dict[Path, Path]:
    """Each example scene's file, by its path within `scenes/`."""
    built = _PACKAGE / "_scenes"  # Where a wheel has them. A clone keeps them beside the package.
    root = built if built.is_dir() else _PACKAGE.parent / "scenes"
    return {file.relative_to(root): file for file in sorted(root.glob("*/*")) if file.is_file()}


def examples(
    folder: Annotated[Path, typer.Argument(help="Where to put them.", metavar="[FOLDER]")] = FOLDER,
) -> None:
    """Write the example scenes to a folder. No file is replaced."""
    contents = {folder / name: file.read_bytes() for name, file in shipped_examples().items()}
    for path, content in contents.items():
        if path.exists() and path.read_bytes() != content:
            raise SceneError(f"{path} exists, and is not the example. Name another folder.")
    for path, content in contents.items():
        if not path.exists():
            with replacing(path) as draft:
                draft.write_bytes(content)
    say(f"{len(contents)} example scenes are in {folder}")
