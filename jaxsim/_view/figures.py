"""The matplotlib figures: a scene, a run's graphs, a free-body diagram and an animation."""

from __future__ import annotations

import contextlib
import io
import math
import pathlib
from collections.abc import Iterator, Sequence
from typing import Any

import matplotlib
import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from jaxsim._view.drawing import INK, MUTED, STONE, STONE_EDGE, Drawing, Show
from jaxsim._view.free_body import Diagram
from jaxsim._view.graphs import Graph
from jaxsim._view.labels import shortened
from jaxsim._view.lens import ASPECT
from jaxsim._view.painting import add_legend, add_stage, in_rows, legend_height, paint, stage_size

MOST_PANELS = 12
_HEADING, _CAPTION = 0.35, 0.2  # Inches for the title of a grid, and for the name of each tile.
GIF_RATE = 25  # Frames a second.
_DASHES = ("-", "--", ":", "-.", (0, (5, 1, 1, 1, 1, 1)))
_STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # A file's text stays text.
    "text.usetex": False,
    "font.size": 9.5,
    "figure.titlesize": 11.5,
    "axes.titlesize": 11.5,
    "axes.edgecolor": STONE_EDGE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.formatter.limits": (-4, 5),
    "axes.formatter.use_mathtext": False,
    "grid.color": STONE,
    "legend.frameon": False,
    "legend.fontsize": 9,
    **dict.fromkeys(("text.color", "axes.labelcolor"), INK),
    **dict.fromkeys(("xtick.color", "ytick.color"), MUTED),
}


class Picture(Figure):
    """A figure that a notebook shows once, whether or not pyplot is in use."""

    def _repr_png_(self) -> bytes:
        self.savefig(buffer := io.BytesIO(), format="png")
        return buffer.getvalue()


@contextlib.contextmanager
def picture(width: float, height: float) -> Iterator[Figure]:
    """A figure of that size in inches, to be filled within the block."""
    with matplotlib.rc_context(_STYLE):
        yield Picture((width, height), layout="constrained")


def panel_grid(count: int) -> tuple[int, int]:
    """Rows and columns: three across, but four make a square."""
    columns = min(count, 2 if count == 4 else 3)
    return math.ceil(count / columns), columns


def _inches(drawing: Drawing) -> tuple[float, float]:
    """Inches, such that text has about the size that its place was chosen for."""
    width, height = stage_size(drawing)
    inches = 4.1 / max(height, width / ASPECT)
    across = inches * width + 0.9
    return across, inches * height + 1.0 + legend_height(drawing.legend, across)


def _title(text: str, inches: float) -> str:
    return shortened(text, int(11 * inches))


def tile_grid(count: int) -> tuple[int, int]:
    """Rows and columns, as near to a square as can be."""
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def _tiles_inches(drawings: Sequence[Drawing]) -> tuple[float, float]:
    (rows, columns), (width, height) = tile_grid(len(drawings)), stage_size(drawings[0])
    across = min(3.0 * columns, 12.0) / columns / max(1.0, height / width)
    return max(columns * across, 4.0), rows * (across * height / width + _CAPTION) + 2 * _HEADING


def _add_tiles(figure: Figure, drawings: Sequence[Drawing], names: Sequence[str]) -> list[Any]:
    """By hand, as matplotlib's own layout takes seconds for so many."""
    (rows, columns), (width, height) = tile_grid(len(drawings)), figure.get_size_inches()
    margin, tall = _HEADING / height, (height - 2 * _HEADING) / rows - _CAPTION
    figure.set_layout_engine("none")
    sides = {"left": 0.005, "right": 0.995, "bottom": margin, "top": 1 - margin - _CAPTION / height}
    places = figure.add_gridspec(rows, columns, wspace=0.03, hspace=_CAPTION / tall, **sides)
    stages = [add_stage(figure, drawing, places[i]) for i, drawing in enumerate(drawings)]
    for axes, name in zip(stages, names, strict=True):
        axes.set(xticks=[], yticks=[], xlabel="", ylabel="", frame_on=False)
        axes.set_title(shortened(name, int(15 * width / columns)), fontsize=8, pad=2, y=1)
    return stages


@contextlib.contextmanager
def _staged(show: Show) -> Iterator[tuple[Figure, list[tuple[Any, Drawing]]]]:
    """A figure with empty axes for each drawing."""
    drawings, title, names = show
    with picture(*(_tiles_inches(drawings) if names else _inches(drawings[0]))) as figure:
        stages = _add_tiles(figure, drawings, names) if names else [add_stage(figure, drawings[0])]
        figure.suptitle(_title(title, figure.get_figwidth()))
        add_legend(figure, drawings[0].legend)
        yield figure, list(zip(stages, drawings, strict=True))


def show_figure(show: Show, frame: int) -> Figure:
    with _staged(show) as (figure, stages):
        for axes, drawing in stages:
            paint(axes, drawing, frame)
    return figure


def scene_figure(drawing: Drawing, title: str) -> Figure:
    return show_figure(Show([drawing], title), 0)


def diagram_figure(diagram: Diagram, title: str) -> Figure:
    with picture(5.4, 4.7) as figure:
        across, up = (f"Force along {axis} (N)" for axis in diagram.axes)
        axes = figure.add_subplot(xlabel=across, ylabel=up, aspect="equal", title=title)
        xlim, ylim = diagram.newtons * diagram.drawing.bounds.T
        axes.set(xlim=xlim, ylim=ylim)
        paint(axes, diagram.drawing, 0, diagram.newtons)
    return figure


def _plot(axes: Any, runs: Sequence[tuple[np.ndarray, Graph]], colours: Sequence[str]) -> None:
    """Overlaid runs differ in colour, so that their series must differ in dashes."""
    graphs = [graph for _, graph in runs]
    names = list(dict.fromkeys(series.name for graph in graphs for series in graph.series))
    handles = {}
    for index, (t, graph) in enumerate(runs):
        for name, colour, values, is_dashed in graph.series:
            dashes: Any = _DASHES[names.index(name) % len(_DASHES)]
            if not colours:
                dashes = "--" if is_dashed else "-"
            marker, zorder = "o" if len(t) == 1 else "", 2 + (dashes != "-")
            shown = colours[index] if colours else colour
            style = {"ls": dashes, "lw": 1.5, "marker": marker, "zorder": zorder}
            axes.plot(t, values, color=shown, label=name, **style)
            handles[name] = Line2D([], [], color=INK if colours else colour, ls=dashes)
    limits = np.array([graph.limits for graph in graphs])
    axes.set(xlabel="Time (s)", ylabel=f"{graphs[0].title} ({graphs[0].unit})")
    axes.set(ylim=(limits.min(), limits.max()), xmargin=0)
    axes.grid()
    if any(graph.is_clipped for graph in graphs):
        axes.set_xlabel("Time (s); impacts run off the scale")
    if handles:
        tight = {"handlelength": 1.5, "columnspacing": 0.9, "handletextpad": 0.4, "borderpad": 0}
        above = {"loc": "lower right", "bbox_to_anchor": (1, 1)}
        axes.legend(**in_rows(list(handles.values()), list(handles), 3), **above, **tight)


def graph_figure(
    panels: Sequence[Sequence[tuple[np.ndarray, Graph]]], title: str, legend: list[tuple[str, str]]
) -> Figure:
    """Each panel has the times and the graph of every run."""
    columns = len(panels) if len(panels) <= 3 else math.ceil(len(panels) / 2)
    rows = math.ceil(len(panels) / columns)
    width = max(3.9 * columns, 5.4)
    with picture(width, 2.75 * rows + 0.6 + legend_height(legend, width)) as figure:
        grid = figure.add_gridspec(rows, columns)
        for index, runs in enumerate(panels):
            row, column = divmod(index, columns)
            place = grid[row, column:] if index == len(panels) - 1 else grid[row, column]
            _plot(figure.add_subplot(place), runs, [colour for _, colour in legend])
        figure.suptitle(_title(title, figure.get_figwidth()))
        add_legend(figure, legend)
    return figure


def _palette(images: list[Image.Image]) -> Image.Image:
    """The colours of the large areas exactly, and others that span the rest."""
    whole = Image.fromarray(np.concatenate([np.asarray(image) for image in images]))
    counted: Any = whole.getcolors(whole.width * whole.height)
    common = [rgb for _, rgb in sorted(counted, reverse=True)[:16]]
    palette = whole.quantize(160, Image.Quantize.MAXCOVERAGE)
    kept: list[Sequence[int]] = []
    for rgb in [*common, *np.reshape(palette.getpalette() or [], (-1, 3)).tolist()]:
        # Pillow matches a pixel by six bits of each part, so it would confuse closer colours.
        if all(math.dist(rgb, other) > 11 for other in kept):
            kept.append(rgb)
    palette.putpalette([part for rgb in kept for part in rgb])
    return palette


def _clock(time: float, end: float) -> str:
    """To the third digit of the end, so that it moves in a run of any length."""
    return f"t = {time:.{max(2 - math.floor(math.log10(end or 1)), 0)}f} s"


def write_gif(show: Show, path: pathlib.Path) -> None:
    """It plays for as long as the drawing does, and holds its last frame for a second."""
    images, drawing = [], show.drawings[0]
    with _staged(show) as (figure, stages):
        canvas = FigureCanvasAgg(figure)
        clock = figure.text(0.99, 0.01, "", ha="right", va="bottom", color=MUTED)
        canvas.draw()
        figure.set_layout_engine("none")  # Or the axes would move with the labels.
        empty = canvas.copy_from_bbox(figure.bbox)
        for frame, time in enumerate(drawing.t):
            canvas.restore_region(empty)
            clock.set_text(_clock(time, drawing.t[-1]))
            figure.draw_artist(clock)
            for axes, own in stages:
                for artist in sorted(paint(axes, own, frame), key=lambda artist: artist.zorder):
                    axes.draw_artist(artist)
                    artist.remove()
            images.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    # One palette for every frame keeps still pixels the same, and so the file small.
    palette = _palette([images[i] for i in (0, len(images) // 2, -1)])
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    # A GIF counts hundredths of a second, and browsers slow down fewer than two.
    ticks = np.diff(np.round(100 * drawing.t / drawing.playback))
    durations = [*(10 * np.clip(ticks, 2, 6000)).astype(int).tolist(), 1000]
    first.save(
        path, "GIF", save_all=True, append_images=rest, duration=durations if rest else 1000, loop=0
    )
