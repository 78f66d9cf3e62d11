"""`jaxsim fit`."""

from __future__ import annotations

import contextlib
import functools
import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from jaxsim import _fit
from jaxsim._base.errors import SceneError
from jaxsim._base.files import PICTURES, NotReplacedError
from jaxsim._cli import options
from jaxsim._cli.console import say, show, stopping_on_interrupt
from jaxsim._cli.files import check_destination, load_scene
from jaxsim._cli.options import option, repeated
from jaxsim._cli.values import Texts, by_name, ranges
from jaxsim._data import Recording
from jaxsim._data.result_files import write_csv
from jaxsim._fit.unknowns import first_part, settable
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.writing import check_ending
from jaxsim._scene.scene import loaded_of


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


def _initial(scene: LoadedScene, name: str, text: str) -> Any:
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


def _write(path: Path | None, write: Callable[[Path], Any]) -> bool:
    """False if it had to go under another name, which must not cost the fit's other files."""
    if path is not None:
        try:
            write(path)
        except NotReplacedError as error:
            say(f"error: {error}")
            return False
        say(f"wrote {path}")
    return True


@stopping_on_interrupt()
def fit(
    file: options.File,
    data: Annotated[
        list[Path], typer.Argument(help="Tables of measurements against time.", metavar="DATA...")
    ],
    fitted: Annotated[Texts, repeated("A parameter to fit.", "--fit", "NAME=LOW:HIGH")] = None,
    columns: Annotated[
        Texts,
        repeated(
            "What a column measures, as in y=ball.position.y or x,y=ball.position.",
            "--column",
            "COLUMN=OUTPUT",
        ),
    ] = None,
    initial: Annotated[
        Texts,
        repeated(
            "What each table or window starts from: a number, a column, or LOW:HIGH to fit it.",
            "--initial",
            "NAME=VALUE",
        ),
    ] = None,
    controls: Annotated[
        Texts, repeated("A number, or the column of commands.", "--control", "ACTUATOR=VALUE")
    ] = None,
    weights: Annotated[
        Texts, repeated("A number or a column, times its residuals.", "--weight", "COLUMN=WEIGHT")
    ] = None,
    out: Annotated[
        Path | None, option("The fitted scene to write: .json, .rig, .rigz or .xml.")
    ] = None,
    residuals: Annotated[Path | None, option("The CSV file of residuals to write.")] = None,
    plot: options.Plot = None,
    window: Annotated[float | None, option("Seconds after which a run starts afresh.")] = None,
    starts: Annotated[int, option("Searches, from values spread over the ranges.")] = 1,
    seed: Annotated[int, option("Of those values.")] = 0,
    loss: Annotated[str, option("linear, soft_l1, huber or cauchy.")] = "linear",
    loss_scale: Annotated[
        float | None, option("Where a robust loss flattens. Default: twice the noise.")
    ] = None,
    evaluations: Annotated[int, option("The most that each start may take.")] = 500,
    checkpoint: Annotated[
        Path | None, option("A folder that keeps the progress, to resume from.", metavar="DIR")
    ] = None,
    times: Annotated[
        Texts,
        repeated(
            "The column of times, or one for each of several runs. Default: t or time.",
            "--time",
            "COLUMN",
        ),
    ] = None,
    start: Annotated[float | None, option("The table's time at which the scene starts.")] = None,
    units: Annotated[Texts, repeated("A column's unit.", "--unit", "COLUMN=UNIT")] = None,
    *,
    layout: options.TableLayout,
    settings: options.Settings = None,
    loading: options.Loading,
    running: options.Running,
) -> None:
    """Fit some parameters of a scene to measurements, and say how far to trust them."""
    check_destination("--out", out, (".json", ".rig", ".rigz", ".xml"), file, *data)
    check_destination("--residuals", residuals, (".csv",), file, *data)
    check_destination("--plot", plot, PICTURES, file, *data)
    scene = load_scene(file, settings, *loading)
    if out is not None:
        check_ending(loaded_of(scene), out)
    for warning in scene.warnings:
        say(f"warning: {warning}")
    starting = by_name("--initial", initial, _text, "NAME=VALUE")
    states = {name: _initial(loaded_of(scene), name, text) for name, text in starting.items()}
    commands = by_name("--control", controls, _value, "ID=0.5 or ID=COLUMN")
    weighing = by_name("--weight", weights, _value, "NAME=0.5 or NAME=COLUMN")
    outputs = by_name("--column", columns, _text, "COLUMN=OUTPUT")
    reading: dict[str, Any] = {"start": start, **layout._asdict()}
    reading["units"] = by_name("--unit", units, _text, "COLUMN=UNIT")
    clocks: list[str | None] = list(dict.fromkeys(times)) if times else [None]
    result = _fit.fit(
        scene,
        [
            Recording(table, states, commands, time=time, **reading)
            for table in data
            for time in clocks
        ],
        ranges("--fit", fitted),
        {_columns(names): output for names, output in outputs.items()} or None,
        weights={_columns(names): weight for names, weight in weighing.items()},
        window=window,
        starts=starts,
        seed=seed,
        loss=loss,
        loss_scale=loss_scale,
        evaluations=evaluations,
        checkpoint=checkpoint,
        progress=True,
        **running._asdict(),
    )
    show(result._lines())
    table = result.residuals.reset_index(allow_duplicates=True)
    is_written = [
        _write(out, result.scene.save),
        _write(residuals, functools.partial(write_csv, table)),
        _write(plot, result.plot),
    ]
    if result._is_interrupted:
        raise KeyboardInterrupt("interrupted")
    if not all(is_written):
        raise typer.Exit(2)
