"""`jaxsim fit`."""

from __future__ import annotations

import contextlib
import re
from pathlib import Path
from typing import Annotated, Any

import typer

import jaxsim
from jaxsim._cli.options import (
    Backend,
    Clip,
    File,
    Floating,
    Integrator,
    Iterations,
    Plot,
    Precision,
    Rigid,
    Settings,
    Step,
    by_name,
    check_destination,
    load_scene,
    option,
    printable,
    ranges,
    say,
    stopping_on_interrupt,
)
from jaxsim._errors import SceneError
from jaxsim._files import PICTURES
from jaxsim._fit.unknowns import first_part, settable
from jaxsim._tables import write_csv

Texts = list[str] | None
Separator = Annotated[str | None, option("Between a table's cells: a sign, tab or space.")]
Decimal = Annotated[str | None, option("A table's decimal mark: a point or a comma.")]
Header = Annotated[int | None, option("The line that names the columns, from 1; 0 for none.")]
Encoding = Annotated[str | None, option("A table's encoding, if it is not UTF-8.")]


def _text(text: str) -> str:
    if not text.strip():
        raise ValueError(text)
    return text.strip()


def _value(text: str) -> float | str:
    """A number, or a column's name."""
    if re.fullmatch(r"[-+]?\d*,\d+", text):  # A decimal comma.
        raise ValueError(text)
    try:
        return float(text)
    except ValueError:
        return _text(text)


def _initial(scene: jaxsim.Scene, name: str, text: str) -> Any:
    """Python writes both a range and a planar vector as a pair, so they are told apart here."""
    shape = settable(scene, name).shape
    parts = text.split("," if shape else ":")
    with contextlib.suppress(ValueError):
        if len(parts) in (shape or (1, 2)) and not (shape and ":" in text):
            values = tuple(map(_value, parts))
            return values if shape or len(values) > 1 else values[0]
    form = "a number with a decimal point, a column, or LOW:HIGH"
    if shape:
        form = (
            f"{shape[0]} numbers or columns, with commas between. "
            f"To fit a part, name it: {first_part(scene, name)}=LOW:HIGH"
        )
    raise SceneError(f"--initial {name}={text}: write {form}.")


def _columns(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.split(","))


def _repeated(help: str, flag: str, form: str) -> Any:
    return option(f"{help} Repeatable.", flag, metavar=form)


@stopping_on_interrupt()
def fit(
    file: File,
    data: Annotated[
        list[Path], typer.Argument(help="Tables of measurements against time.", metavar="DATA...")
    ],
    fitted: Annotated[Texts, _repeated("A parameter to fit.", "--fit", "NAME=LOW:HIGH")] = None,
    columns: Annotated[
        Texts,
        _repeated(
            "What a column measures, as in y=ball.position.y or x,y=ball.position.",
            "--column",
            "COLUMN=OUTPUT",
        ),
    ] = None,
    initial: Annotated[
        Texts,
        _repeated(
            "What each table or window starts from: a number, a column, or LOW:HIGH to fit it.",
            "--initial",
            "NAME=VALUE",
        ),
    ] = None,
    controls: Annotated[
        Texts, _repeated("A number, or the column of commands.", "--control", "ACTUATOR=VALUE")
    ] = None,
    weights: Annotated[
        Texts, _repeated("A number or a column, times its residuals.", "--weight", "COLUMN=WEIGHT")
    ] = None,
    out: Annotated[Path | None, option("The fitted scene to write: .json, .rig or .rigz.")] = None,
    residuals: Annotated[Path | None, option("The CSV file of residuals to write.")] = None,
    plot: Plot = None,
    window: Annotated[float | None, option("Seconds after which a run starts afresh.")] = None,
    starts: Annotated[int, option("Searches, from values spread over the ranges.")] = 1,
    seed: Annotated[int, option("Of those values.")] = 0,
    loss: Annotated[str, option("linear, soft_l1, huber or cauchy.")] = "linear",
    loss_scale: Annotated[
        float | None, option("Where a robust loss relents. Default: twice the noise.")
    ] = None,
    evaluations: Annotated[int, option("The most that each start may take.")] = 500,
    checkpoint: Annotated[
        Path | None, option("A folder that keeps the progress, to resume from.", metavar="DIR")
    ] = None,
    time: Annotated[
        str | None, option("The column of times. Default: t or time.", metavar="COLUMN")
    ] = None,
    start: Annotated[float | None, option("The table's time at which the scene starts.")] = None,
    units: Annotated[Texts, _repeated("A column's unit.", "--unit", "COLUMN=UNIT")] = None,
    separator: Separator = None,
    decimal: Decimal = None,
    header: Header = None,
    encoding: Encoding = None,
    settings: Settings = None,
    rigid: Rigid = False,
    floating: Floating = False,
    clip: Clip = None,
    dt: Step = None,
    dtype: Precision = "float64",
    backend: Backend = "auto",
    integrator: Integrator = None,
    iterations: Iterations = 8,
) -> None:
    """Fit some parameters of a scene to measurements, and say how far to trust them."""
    given = dict(locals())

    def passed(names: str) -> dict[str, Any]:
        return {name: given[name] for name in names.split()}

    def values(flag: str, name: str, texts: Texts) -> dict[str, Any]:
        return by_name(flag, texts or [], _value, f"{name}=0.5 or {name}=COLUMN")

    check_destination("--out", out, (".json", ".rig", ".rigz"), file, *data)
    check_destination("--residuals", residuals, (".csv",), file, *data)
    check_destination("--plot", plot, PICTURES, file, *data)
    scene = load_scene(file, settings, rigid, floating)
    states = by_name("--initial", initial or [], _text, "NAME=VALUE")
    states = {name: _initial(scene, name, text) for name, text in states.items()}
    commands, weighing = values("--control", "ID", controls), values("--weight", "NAME", weights)
    reading = passed("start time separator decimal header encoding")
    reading["units"] = by_name("--unit", units or [], _text, "COLUMN=UNIT")
    outputs = by_name("--column", columns or [], _text, "COLUMN=OUTPUT")
    result = jaxsim.fit(
        scene,
        [jaxsim.Recording(table, states, commands, **reading) for table in data],
        ranges("--fit", fitted or []),
        {_columns(names): output for names, output in outputs.items()} or None,
        weights={_columns(names): weight for names, weight in weighing.items()},
        progress=True,
        **passed("window starts seed loss loss_scale evaluations checkpoint"),
        **passed("clip dt dtype backend integrator iterations"),
    )
    for warning in scene.warnings:
        say(f"warning: {warning}")
    typer.echo("\n".join(map(printable, result._lines())))
    for path, write in (
        (out, result.scene.save),
        (
            residuals,
            lambda path: write_csv(result.residuals.reset_index(allow_duplicates=True), path),
        ),
        (plot, result.plot),
    ):
        if path is not None:
            write(path)
            say(f"wrote {path}")
    if result._is_interrupted:
        raise KeyboardInterrupt("interrupted")
