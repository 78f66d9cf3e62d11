"""The `jaxsim` command."""

from __future__ import annotations

import sys
from typing import Annotated

import typer

from jaxsim._base.errors import SceneError
from jaxsim._base.files import FULL_DISK, NotReplacedError
from jaxsim._base.releases import release
from jaxsim._cli import check, examples, fit, run, sweep, view
from jaxsim._cli.console import say, saying_warnings
from jaxsim._cli.groups import with_groups
from jaxsim._cli.options import option

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    context_settings={"help_option_names": ["-h", "--help"]},
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (examples.examples, check.check, run.run, sweep.sweep, fit.fit, view.view):
    app.command()(with_groups(command))


def _show_release(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"jaxsim {release() or '(not installed)'}, on JAX {release('jax')}")
        raise typer.Exit


@app.callback()
def _jaxsim(
    version: Annotated[
        bool, option("Show the version and exit.", "--version", callback=_show_release)
    ] = False,
) -> None:
    """Simulate rigid-body scenes, one at a time or by the thousand."""


def main() -> None:
    try:
        with saying_warnings():
            app(prog_name="jaxsim")
    except (SceneError, NotReplacedError) as error:
        say(f"error: {error}")
        sys.exit(2)
    except OSError as error:
        remedy = "" if error.errno in FULL_DISK else " Check the path and its permissions."
        say(f"error: {f'{error.filename}: ' if error.filename else ''}{error.strerror}.{remedy}")
        sys.exit(2)
