"""`jaxsim check`."""

from __future__ import annotations

from typing import Annotated

from jaxsim._cli import options
from jaxsim._cli.console import show
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option


def check(
    file: options.File,
    parameters: Annotated[bool, option("List the parameters too.", "--parameters")] = False,
    *,
    loading: options.Loading,
) -> None:
    """Validate a scene, and list whatever in it is not simulated."""
    scene = load_scene(file, None, *loading)
    lines = [f"{file}: valid, with a step of {scene.dt:g} s"]
    for kind in ("bodies", "joints", "actuators"):
        lines.append(f"{kind}: {', '.join(getattr(scene, kind)) or 'none'}")
    for kind in ("tendons", "sensors", "clips"):
        lines += [f"{kind}: {', '.join(ids)}"] if (ids := getattr(scene, kind)) else []
    lines += [f"answer: {name} = {value:g}" for name, value in scene.answers().items()]
    lines += [f"warning: {warning}" for warning in scene.warnings]
    if parameters:
        lines += [f"{name} = {value:g}" for name, value in scene.parameters().items()]
    show(lines)
