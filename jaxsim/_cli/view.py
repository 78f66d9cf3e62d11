"""`jaxsim view`."""

from __future__ import annotations

import signal
import threading
import warnings
import webbrowser
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from jaxsim._base.errors import SceneError, SceneWarning
from jaxsim._base.files import user_path
from jaxsim._cli import options
from jaxsim._cli.console import stopping_on_interrupt
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option
from jaxsim._cli.values import gains
from jaxsim._scene.scene import loaded_of

if TYPE_CHECKING:
    from jaxsim._playground.shelf import SceneFile

_ENDINGS = [own for own in signal.Signals if own.name in ("SIGINT", "SIGTERM", "SIGHUP")]


def _stop(*_: object) -> None:
    """The uploads are then deleted. A terminal that closes signals twice, and must not end that."""
    for ending in _ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    raise KeyboardInterrupt


def _opened(file: Path, loading: options.Loading) -> SceneFile:
    from jaxsim._playground.shelf import Options, SceneFile
    from jaxsim._view import page

    scene = loaded_of(load_scene(file, None, *loading))
    if scene.description.dimensions == 3:
        page.space_library()
    own = {} if loading.drives is None else gains("--drives", loading.drives)
    chosen = Options.model_validate({**loading._asdict(), "drives": bool(own), **own})
    return SceneFile(user_path(file), file.name, None, chosen, (chosen, scene))


def view(
    file: Annotated[Path | None, typer.Argument(help=options.FILE_HELP, metavar="[FILE]")] = None,
    port: Annotated[int, option("On 127.0.0.1. Default: any free one.", min=0, max=65535)] = 0,
    browser: Annotated[bool, option("Open the page in the default browser.")] = True,
    *,
    loading: options.Loading,
) -> None:
    """Open the playground: change a scene with sliders, and watch it run."""
    from jaxsim._playground import playground, server  # The other commands start without them.

    for name, usual in loading._field_defaults.items():
        if file is None and getattr(loading, name) != usual:
            raise SceneError(f"--{name.replace('_', '-')} is an option of a FILE. Name one.")
    first = None if file is None else _opened(file, loading)
    try:
        listening = server.Server(playground.Playground(first), port)
    except OSError as error:
        raise SceneError(
            f"--port {port}: {error.strerror}. Give another, or leave it out."
        ) from None
    warnings.filterwarnings("ignore", "this run cannot be trusted")  # The page shows these.
    warnings.simplefilter("ignore", SceneWarning)
    for ending in _ENDINGS:
        if signal.getsignal(ending) != signal.SIG_IGN:  # As `nohup` leaves one.
            signal.signal(ending, _stop)
    with stopping_on_interrupt(), listening:
        typer.echo(f"The playground is at {listening.url} (Ctrl-C stops it)")
        if browser:  # Some browsers do not return until they are closed.
            threading.Thread(target=webbrowser.open, args=[listening.url], daemon=True).start()
        listening.serve_forever()
