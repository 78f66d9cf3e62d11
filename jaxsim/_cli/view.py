"""`jaxsim view`."""

from __future__ import annotations

import threading
import warnings
import webbrowser
from pathlib import Path
from typing import Annotated

import typer

from jaxsim._base.errors import SceneError, SceneWarning
from jaxsim._cli import options
from jaxsim._cli.console import stopping_on_interrupt
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option
from jaxsim._scene.scene import loaded_of


def view(
    file: Annotated[Path | None, typer.Argument(help=options.FILE_HELP, metavar="[FILE]")] = None,
    port: Annotated[int, option("On 127.0.0.1. Default: any free one.", min=0, max=65535)] = 0,
    browser: Annotated[bool, option("Open the page in the default browser.")] = True,
    keyframe: options.Keyframe = None,
    rigid: options.Rigid = False,
    floating: options.Floating = False,
    self_collision: options.SelfCollision = False,
    drives: options.Drives = None,
    hollows: options.Hollows = "auto",
    skip_missing: options.SkipMissing = False,
) -> None:
    """Open the playground: change a scene with sliders, and watch it run."""
    from jaxsim._playground import playground, server  # The other commands start without them.
    from jaxsim._view import page

    has_options = rigid or floating or self_collision or skip_missing or hollows != "auto"
    if file is None and keyframe is not None:
        raise SceneError("--keyframe is an option of a FILE. Name one.")
    if file is None and (has_options or drives is not None):
        flags = "--rigid, --floating, --self-collision, --drives, --hollows and --skip-missing"
        raise SceneError(f"{flags} are options of a FILE. Name one.")
    scene = (
        None
        if file is None
        else load_scene(
            file, None, keyframe, rigid, floating, self_collision, drives, hollows, skip_missing
        )
    )
    if scene is not None and loaded_of(scene).description.dimensions == 3:
        page.space_library()
    try:
        listening = server.Server(playground.Playground(scene), port)
    except OSError as error:
        raise SceneError(
            f"--port {port}: {error.strerror}. Give another, or leave it out."
        ) from None
    warnings.filterwarnings("ignore", "this run cannot be trusted")  # The page shows these.
    warnings.simplefilter("ignore", SceneWarning)
    with stopping_on_interrupt(), listening:
        typer.echo(f"The playground is at {listening.url} (Ctrl-C stops it)")
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[listening.url], daemon=True).start()
        listening.serve_forever()
