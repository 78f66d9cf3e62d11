"""`jaxsim run`."""

from __future__ import annotations

from typing import Annotated

from jaxsim._cli import options
from jaxsim._cli.console import stopping_on_interrupt
from jaxsim._cli.files import load_scene
from jaxsim._cli.options import option
from jaxsim._cli.tabulate import check_destinations, tabulate
from jaxsim._cli.values import commands
from jaxsim._model.types import Options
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
    keyframe: options.Keyframe = None,
    rigid: options.Rigid = False,
    floating: options.Floating = False,
    self_collision: options.SelfCollision = False,
    drives: options.Drives = None,
    hollows: options.Hollows = "auto",
    skip_missing: options.SkipMissing = False,
    controls: options.Controls = None,
    clip: options.Clip = None,
    dt: options.Step = None,
    dtype: options.Precision = "float64",
    backend: options.Backend = "auto",
    integrator: options.Integrator = None,
    iterations: options.Iterations = Options.iterations,
) -> None:
    """Run a scene once, and tabulate its motion against time."""
    check_destinations(out, plot, file)
    scene = load_scene(
        file, settings, keyframe, rigid, floating, self_collision, drives, hollows, skip_missing
    )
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
            clip=clip,
            dt=dt,
            dtype=dtype,
            backend=backend,
            integrator=integrator,
            iterations=iterations,
        )
