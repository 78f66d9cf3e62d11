"""Triangles to pixels, with a depth buffer. Matplotlib has none, and its polygons would take
seconds for each frame of a robot."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.transforms import Affine2D
from PIL import Image

_SAMPLES = 2  # Across each pixel, to smooth the edges.
_VECTOR_DETAIL = 3  # Pixels in a point of an SVG or a PDF file.
_MOST_FRAGMENTS = 4_000_000  # That are in memory at once.


class Facets(NamedTuple):
    """T triangles. A corner (x, y, w) is seen at (x / w, y / w), and lies w in front of the eye."""

    corners: np.ndarray  # (T, 3, 3)
    colours: np.ndarray  # (T, 4)
    shades: np.ndarray  # (T, 3) the factor on that colour at each corner.


def _ranges(first: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """All the numbers of these ranges in turn, and the range that each is from."""
    owners = np.repeat(np.arange(len(counts)), counts)
    return np.arange(len(owners)) + (first - np.cumsum(counts) + counts)[owners], owners


def _edges(corners: np.ndarray) -> np.ndarray:
    """(3, 3, T) from (3, 3, T) coordinates of corners. The three factors times (x, y, 1) give each
    corner's weight at that pixel, over the depth.

    All three weights are positive only within the triangle, even if part of it is behind the eye.
    """
    (a, b, c), (d, e, f) = corners[:, [1, 2, 0]], corners[:, [2, 0, 1]]
    factors = np.array([b * f - c * e, c * d - a * f, a * e - b * d])
    return np.asarray(factors / (factors[:, 0] * corners[:, 0]).sum(axis=0))


def _nearest(corners: np.ndarray, edges: np.ndarray, width: int, height: int) -> np.ndarray:
    """For each pixel, 0 or a key of the nearest triangle: the bits of 1 / w, then its index."""
    heights, is_ahead = corners[1] / corners[2], corners[2] > 0
    is_whole = is_ahead.all(axis=0)
    is_seen = is_ahead.any(axis=0) & np.isfinite(edges.sum(axis=(0, 1)))
    low = np.where(is_seen & is_whole, np.ceil(heights.min(axis=0)), 0)
    high = np.where(is_seen, np.where(is_whole, np.ceil(heights.max(axis=0)), height), 0)
    low, high = (own.clip(0, height).astype(int) for own in (low, high))
    y, triangles = _ranges(low, high - low)

    slopes, rises, levels = edges.take(triangles, axis=2)
    levels += rises * y
    crossings = -levels / slopes
    left, right = np.where(slopes > 0, crossings, 0), np.where(slopes < 0, crossings, width)
    left, right = (np.ceil(x.clip(0, width)).astype(int) for x in (left.max(0), right.min(0)))
    counts = np.where(((slopes == 0) & (levels < 0)).any(axis=0), 0, np.maximum(right - left, 0))
    slope, level = slopes.sum(axis=0), levels.sum(axis=0)

    keys = np.zeros(width * height, np.int64)
    for rows in np.array_split(np.arange(len(y)), counts.sum() // _MOST_FRAGMENTS + 1):
        x, span = _ranges(left[rows], counts[rows])
        span += rows[:1]
        nearness = np.abs(slope[span] * x + level[span]).astype(np.float32).view(np.int32)
        np.maximum.at(keys, y[span] * width + x, nearness.astype(np.int64) << 32 | triangles[span])
    return keys


@np.errstate(all="ignore")  # A triangle may be seen edge on.
def pixels(layers: Sequence[Facets], to_pixels: np.ndarray, width: int, height: int) -> np.ndarray:
    """(height, width, 4) bytes from the bottom up, with the colours multiplied by their opacity.

    `to_pixels` (3, 3) is affine. Later layers are blended over the first, where they are nearer.
    """
    image, first = np.zeros((4, width * height), np.uint8), np.zeros(width * height, np.int64)
    for index, layer in enumerate(layers):
        # The triangles lie along the last axis, as NumPy is slow along a short one.
        corners = np.tensordot(to_pixels, layer.corners.T, 1)
        keys = _nearest(corners, edges := _edges(corners), width, height)
        (seen,) = np.nonzero(keys > first)
        (y, x), rows = np.divmod(seen, width), keys[seen] & 0xFFFFFFFF
        nearness = (keys[seen] >> 32).astype(np.int32).view(np.float32)
        a, b, c = (edges * layer.shades.T).sum(axis=1).take(rows, axis=1)
        colours = layer.colours.T.astype(np.float32).take(rows, axis=1)
        colours[:3] *= (a * x + b * y + c) / nearness
        colours[:3] = colours[:3].clip(0, 1) * colours[3]
        behind = (1 - colours[3]) * image[:, seen] if index else 0
        image[:, seen] = 255 * colours + behind + 0.5
        first = first if index else keys
    return image.T.reshape(height, width, 4)


class Raster(Artist):
    """Layers of triangles in the axes' units, made into pixels as finely as they are shown."""

    def __init__(self, layers: Callable[[], Sequence[Facets]], zorder: float) -> None:
        super().__init__()
        self.layers, self.zorder = layers, zorder
        self.set_in_layout(False)

    def draw(self, renderer: Any) -> None:
        axes: Any = self.axes
        layers = self.layers()
        x, y, w = np.concatenate([layer.corners for layer in layers]).reshape(-1, 3).T
        if not self.get_visible() or not (is_finite := np.isfinite(x + y + w)).any():
            return
        box = axes.bbox.get_points().round()
        if (w := w[is_finite]).min() > 0:  # Most of the picture may be empty.
            seen = np.array([x[is_finite], y[is_finite]]) / w
            low, high = axes.transData.transform([seen.min(axis=1), seen.max(axis=1)])
            box = np.clip([np.floor(low), np.ceil(high)], *box)
        detail = _VECTOR_DETAIL if (is_vector := renderer.option_scale_image()) else 1
        width, height = (_SAMPLES * detail * (box[1] - box[0])).astype(int)
        if not width or not height:
            return
        # The middle of each pixel gets whole coordinates.
        onto = Affine2D().translate(*-box[0]).scale(_SAMPLES * detail).translate(-0.5, -0.5)
        fine = pixels(layers, (axes.transData + onto).get_matrix(), width, height)
        image = Image.frombytes("RGBa", (width, height), fine.tobytes()).reduce(_SAMPLES)
        context, rgba = renderer.new_gc(), np.array(image.convert("RGBA"))
        if is_vector:
            renderer.draw_image(context, *box[0], rgba, Affine2D().scale(*box[1] - box[0]))
        else:
            renderer.draw_image(context, *box[0], rgba)
        context.restore()
