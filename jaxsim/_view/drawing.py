"""What every picture is painted from: F frames of N bodies, in D = 2 or 3 dimensions.

An array with a first axis of frames may have one row, for all of them. NaN hides a frame.
"""

from __future__ import annotations

import dataclasses
import enum
from collections.abc import Sequence
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.colors import to_hex

from jaxsim._description import Camera
from jaxsim._math.spatial import unit

INK, MUTED, PAPER = "#1f2937", "#64748b", "#ffffff"
STONE, STONE_EDGE, STEEL, ROPE = "#e2e6ec", "#94a3b8", "#475569", "#92600e"
_COLOURS = ("#2f7ed8", "#f08c2e", "#2ea36b", "#d94f5c", "#8a63d2", "#17a8b8", "#c9a227", "#d765ad")


def colour(index: int) -> str:
    return _COLOURS[index % len(_COLOURS)]


def mixed(first: str, second: str, share: float) -> str:
    """The colour `share` of the way from `first` to `second`."""
    pairs = zip(bytes.fromhex(first[1:]), bytes.fromhex(second[1:]), strict=True)
    return "#" + bytes(round(a + share * (b - a)) for a, b in pairs).hex()


def run_colours(count: int) -> list[str]:
    """A different one for each overlaid run. Many runs follow the spectrum, in their order."""
    if count <= len(_COLOURS):
        return list(_COLOURS[:count])
    spectrum = matplotlib.colormaps["turbo"](np.linspace(0.02, 1, count))
    return [mixed(to_hex(own), INK, 0.15) for own in spectrum]  # Its middle is too pale on paper.


class Layer(enum.IntEnum):
    """From the back to the front."""

    SCENERY = 0
    GUIDES = 1
    TRAILS = 2
    CORDS = 3
    BODIES = 4
    MARKS = 5


class Outline(NamedTuple):
    """A line through points, or a polygon if it has a `fill`."""

    layer: Layer
    body: int
    points: np.ndarray  # (F, P, D) in the body's frame, from its centre of mass.
    stroke: str
    width: float = 1.2  # Pixels.
    fill: str | None = None
    opacity: float = 1.0  # Of the fill.
    radius: float | None = None  # m, of a cord in space that states one.


class Solid(NamedTuple):
    """A lit mesh. Nothing lies behind one of the layer `SCENERY`."""

    layer: Layer
    body: int
    vertices: np.ndarray  # (V, 3) in the body's frame, from its centre of mass.
    triangles: np.ndarray  # (T, 3), counter-clockwise from outside.
    colour: str
    is_smooth: bool = False
    opacity: float = 1.0
    is_two_sided: bool = False  # Its triangles may be wound either way, and leave gaps.
    is_terrain: bool = False  # Shadows fall on it.


class Trail(NamedTuple):
    """The path of a body's centre, up to the frame that is shown."""

    body: int
    colour: str
    seconds: float | None  # None keeps it all.


class Label(NamedTuple):
    texts: list[str]  # (F,)
    points: np.ndarray  # (F, D) in the world.
    side: tuple[int, int]  # Of the point that the text lies on: -1, 0 or 1, to the right and up.
    colour: str


class Scatter(NamedTuple):
    """Rows of numbers, of which each frame has its own count."""

    starts: np.ndarray  # (F + 1,) the first row of each frame.
    rows: np.ndarray


class Aids(NamedTuple):
    """What the player's switches show."""

    shapes: list[Solid]  # That collide.
    axes: list[Solid]  # Of joints.
    points: Scatter  # (P, 3) of contact, in the world.
    forces: Scatter  # (P, 6) m: each arrow's tail, and the way from there to its tip.
    radius: float  # m, of a point.
    scale: str  # Says how long a force is drawn.


class Subject(NamedTuple):
    """A body that the camera can follow."""

    name: str
    body: int
    distance: float  # m from which all that is joined to it is in view.


@dataclasses.dataclass(frozen=True)
class Drawing:
    t: np.ndarray  # (F,) s
    position: np.ndarray  # (F, N, D). Body 0 is the world.
    rotation: np.ndarray  # (F, N, D, D)
    bounds: np.ndarray  # (2, D): the least and the greatest corner of what to show.
    outlines: list[Outline]  # From the back to the front.
    labels: list[Label]
    solids: list[Solid] = dataclasses.field(default_factory=list)
    trails: list[Trail] = dataclasses.field(default_factory=list)
    legend: list[tuple[str, str]] = dataclasses.field(default_factory=list)  # Names and colours.
    playback: float = 1.0  # Simulated seconds in each second watched.
    # The rest is for space.
    camera: Camera | None = None
    scale: str = ""  # Says how long the axes are drawn.
    up: int = 1  # The axis that is vertical.
    floor: float | None = None  # The height of a level floor under everything, for shadows.
    aids: Aids | None = None
    subjects: list[Subject] = dataclasses.field(default_factory=list)
    followed: Subject | None = None
    omissions: Sequence[str] = ()  # What could not be drawn.

    @property
    def is_flat(self) -> bool:
        return self.position.shape[-1] == 2

    def camera_at(self, frame: int) -> Camera | None:
        """One that follows a body looks the same way. It stays where a run has broken down."""
        if self.camera is None or self.followed is None:
            return self.camera
        path = self.position[: frame + 1, self.followed.body]
        target = path[max(np.isfinite(path).all(axis=1).sum() - 1, 0)]
        back = self.followed.distance * unit(self.camera.eye - self.camera.target)
        return self.camera._replace(eye=target + back, target=target)

    def posed(self, body: int, points: np.ndarray, frame: int) -> np.ndarray:
        return self.position[frame, body] + points @ self.rotation[frame, body].T


class Show(NamedTuple):
    """What one page, picture or animation holds: a drawing, or a grid of them."""

    drawings: Sequence[Drawing]  # With the same frames.
    title: str
    names: Sequence[str] = ()  # Of each, if it is a grid.


def at_frame(rows: np.ndarray | list[str], frame: int) -> np.ndarray:
    return np.asarray(rows[frame if len(rows) > 1 else 0])
