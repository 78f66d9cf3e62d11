"""`jaxsim fit`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated, Any

import typer

import jaxsim
from jaxsim._cli.options import (
    PICTURES,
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
    check_destination,
    load_scene,
    option,
    printable,
    ranges,
    say,
    stopping_on_interrupt,
)
from jaxsim._errors import SceneError
from jaxsim._tables import write_csv

Texts = list[str] | None
Separator = Annotated[str | None, option("Between a table's cells: a sign, tab or space.")]
Decimal = Annotated[str | None, option("A table's decimal mark: a point or a comma.")]
Header = Annotated[int | None, option("The line that names the columns, from 1; 0 for none.")]
Encoding = Annotated[str | None, option("A table's encoding, if it is not UTF-8.")]


def _pairs(flag: str, form: str, texts: Texts) -> dict[str, str]:
    found: dict[str, str] = {}
    for text in texts or []:
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name and value):
            raise SceneError(f"{flag} {text}: write {form}.")
        if name in found:
            raise SceneError(f"{flag} names {name!r} twice. Keep one.")
        found[name] = value
    return found


def _value(text: str) -> Any:
    """A number, a column's name, LOW:HIGH or a list with commas."""
    for mark in ":,":
        if mark in text:
            return tuple(map(_value, text.split(mark)))
    try:
        return float(text)
    except ValueError:
        return text.strip()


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

    def values(flag: str, texts: Texts) -> dict[str, Any]:
        return {name: _value(text) for name, text in _pairs(flag, "NAME=VALUE", texts).items()}

    check_destination("--out", out, (".json", ".rig", ".rigz"), file, *data)
    check_destination("--residuals", residuals, (".csv",), file, *data)
    check_destination("--plot", plot, PICTURES, file, *data)
    scene = load_scene(file, settings, rigid, floating)
    own = values("--initial", initial), values("--control", controls)
    reading = passed("start time separator decimal header encoding")
    reading["units"] = _pairs("--unit", "COLUMN=UNIT", units)
    outputs = _pairs("--column", "COLUMN=OUTPUT", columns)
    result = jaxsim.fit(
        scene,
        [jaxsim.Recording(table, *own, **reading) for table in data],
        ranges("--fit", fitted or []),
        {_columns(names): output for names, output in outputs.items()} or None,
        weights={_columns(names): weight for names, weight in values("--weight", weights).items()},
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
