"""The options that several commands take."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer

from jaxsim._cli.values import Texts
from jaxsim._model.types import Options


def option(help: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, **settings)


def repeated(help: str, flag: str, form: str) -> Any:
    return option(f"{help} Repeatable.", flag, metavar=form)


# The scene.
FILE_HELP = "A planar, World, Rig, URDF or MJCF file."
File = Annotated[Path, typer.Argument(help=FILE_HELP, metavar="FILE")]
Settings = Annotated[Texts, repeated("Change a parameter.", "--set", "NAME=VALUE")]
Keyframe = Annotated[
    str | None, option("MJCF: the keyframe to start from, by name or number.", metavar="NAME")
]
Rigid = Annotated[
    bool, option("World: simulate the true solids, with rotation and friction.", "--rigid")
]
Floating = Annotated[bool, option("URDF: free the base, and add a floor.", "--floating")]
SelfCollision = Annotated[bool, option("URDF: links collide with each other.", "--self-collision")]
Drives = Annotated[
    str | None,
    option("URDF: a position drive on every joint.", "--drives", metavar="STIFFNESS,DAMPING"),
]
Hollows = Annotated[
    str, option("URDF: keep or fill every hollow of a mesh. auto keeps what something can enter.")
]
SkipMissing = Annotated[
    bool, option("URDF: go on without the meshes that cannot be read.", "--skip-missing")
]


class Loading(NamedTuple):
    """The options of `load`."""

    keyframe: Keyframe = None
    rigid: Rigid = False
    floating: Floating = False
    self_collision: SelfCollision = False
    drives: Drives = None
    hollows: Hollows = "auto"
    skip_missing: SkipMissing = False


# How it is run.
Until = Annotated[float, option("Seconds to simulate.")]
Controls = Annotated[Texts, repeated("A constant command.", "--control", "ACTUATOR=VALUE")]

# What is kept.
Outputs = Annotated[
    Texts, repeated("What to keep, such as cube.position. Default: all motion.", "--output", "NAME")
]
Out = Annotated[
    Path | None, option("A .csv, .parquet or .nc file to write. Without it, the table is printed.")
]
Plot = Annotated[Path | None, option("A picture to write: .png, .svg or .pdf.")]


class Running(NamedTuple):
    """The options that `run`, `sweep` and `fit` share, under their names in Python."""

    clip: Annotated[str | None, option("Rig: the id of a clip to play.", metavar="ID")] = None
    dt: Annotated[float | None, option("The step in seconds, instead of the file's.")] = None
    dtype: Annotated[str, option("float64 or float32.")] = "float64"
    backend: Annotated[str, option("auto, fused or xla.")] = "auto"
    integrator: Annotated[
        str | None, option("leapfrog, or semi_implicit_euler, which is a World scene's default.")
    ] = None
    iterations: Annotated[int, option("Iterations of the contact solver in each round.")] = (
        Options.iterations
    )


class TableLayout(NamedTuple):
    """How a table is read, where its file leaves that open."""

    separator: Annotated[str | None, option("Between cells: a character, tab or space.")] = None
    decimal: Annotated[str | None, option("A table's decimal mark: a point or a comma.")] = None
    header: Annotated[int | None, option("The line of names, from 1; 0 for none.")] = None
    encoding: Annotated[str | None, option("A table's encoding, if it is not UTF-8.")] = None
