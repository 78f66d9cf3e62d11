"""`jaxsim check`."""

from __future__ import annotations

from typing import Annotated

import typer

from jaxsim._cli.options import File, Floating, Rigid, load_scene, option, printable


def check(
    file: File,
    parameters: Annotated[bool, option("List the parameters too.", "--parameters")] = False,
    rigid: Rigid = False,
    floating: Floating = False,
) -> None:
    """Validate a scene, and list whatever in it is not simulated."""
    scene = load_scene(file, None, rigid, floating)
    lines = [f"{file}: valid, with a step of {scene.dt:g} s"]
    for kind in ("bodies", "joints", "actuators"):
        lines.append(f"{kind}: {', '.join(getattr(scene, kind)) or 'none'}")
    for kind in ("sensors", "clips"):
        lines += [f"{kind}: {', '.join(ids)}"] if (ids := getattr(scene, kind)) else []
    lines += [f"answer: {name} = {value:g}" for name, value in scene.answers().items()]
    lines += [f"warning: {warning}" for warning in scene.warnings]
    if parameters:
        lines += [f"{name} = {value:g}" for name, value in scene.parameters().items()]
    typer.echo("\n".join(map(printable, lines)))
