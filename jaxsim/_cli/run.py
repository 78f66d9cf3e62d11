"""`jaxsim run`."""

from __future__ import annotations

from typing import Annotated

from jaxsim._cli import options
from jaxsim._cli.console import stopping_on_interrupt
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option
from jaxsim._cli.tabulate import check_destinations, tabulate
from jaxsim._cli.values import commands
from jaxsim._scene.scene import loaded_of


def run(
    file: options.File,
    until: options.Until,
    out: options.Out = None,
    plot: options.Plot = None,
    outputs: options.Outputs = None,
    record_every: Annotated[
        int | None, option("Steps between samples. Default: 10 for a planar scene, else 1.")
    ] = None,
    settings: options.Settings = None,
    *,
    loading: options.Loading,
    controls: options.Controls = None,
    running: options.Running,
) -> None:
    """Run a scene once, and tabulate its motion against time."""
    check_destinations(out, plot, file)
    scene = load_scene(file, settings, *loading)
    with stopping_on_interrupt():
        tabulate(
            scene,
            out,
            plot,
            until=until,
            outputs=outputs,
            record_every=loaded_of(scene).steps_between_samples(record_every),
            progress=False,
            controls=commands(controls),
            **running._asdict(),
        )
