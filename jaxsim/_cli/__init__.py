"""The `jaxsim` command."""

from __future__ import annotations

import sys
import warnings

import typer

from jaxsim._cli import check, fit, simulate, view
from jaxsim._cli.options import say
from jaxsim._errors import SceneError, SceneWarning
from jaxsim._files import FULL_DISK

app = typer.Typer(
    help="Simulate rigid-body scenes, one at a time or by the thousand.",
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (simulate.run, simulate.sweep, fit.fit, check.check, view.view):
    app.command()(command)


def main() -> None:
    try:
        # The commands print a scene's warnings themselves.
        with warnings.catch_warnings(action="ignore", category=SceneWarning):
            app(prog_name="jaxsim")
    except SceneError as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        remedy = "" if error.errno in FULL_DISK else " Check the path and its permissions."
        say(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror}.{remedy}")
        sys.exit(2)
