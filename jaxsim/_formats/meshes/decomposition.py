"""Cutting a concave part into convex pieces, with CoACD.

A hollow under 1.5 % of the part's width is too fine for it, and is refused. An open surface takes
longer than a closed one, and is thickened by about 1 %. The pieces are the same each time.
"""

from __future__ import annotations

import hashlib
import importlib.metadata

import numpy as np

from jaxsim._base.cache import cached
from jaxsim._base.errors import SceneError, import_extra
from jaxsim._formats.meshes.hollows import Hollow
from jaxsim._formats.meshes.parts import Surface
from jaxsim._formats.meshes.wrapping import wrap
from jaxsim._math.hulls import Hull, span

# How far a piece may stand off: a share of the hollow's depth, within shares of the part's width.
_OF_DEPTH, _FINEST, _COARSEST = 0.25, 0.015, 0.025
# The library's own search takes many times as long, to save a few pieces.
_SETTINGS = {"mcts_nodes": 10, "mcts_iterations": 30, "mcts_max_depth": 2, "resolution": 1000}
_THINNEST = 0.02  # Of its length: a thinner part is stretched as if it were this thick.
_TOO_FINE = "It is too narrow for CoACD to keep open."


class DecompositionError(Exception):
    """Why a hollow cannot be kept."""


def _to_cube(points: np.ndarray) -> np.ndarray:
    """A linear map (3, 3) that gives these points the width 1 along each axis.

    CoACD has one tolerance for all directions, so it would cut a flat tray into hundreds of
    pieces. What is convex stays so when the map is undone.
    """
    from trimesh.bounds import oriented_bounds

    def widths(axes: np.ndarray) -> np.ndarray:
        found = np.ptp(points @ axes.T, axis=0)
        return np.asarray(np.maximum(found, _THINNEST * found.max()))

    # It cuts only along the axes, so those of the tightest box suit walls that are at an angle.
    own, tightest = np.eye(3), oriented_bounds(points)[0][:3, :3]
    axes = tightest if widths(tightest).prod() < 0.9 * widths(own).prod() else own
    return np.asarray(axes / widths(axes)[:, None])


def decompose(part: Surface, hollow: Hollow) -> list[Hull]:
    try:
        coacd = import_extra("coacd", "meshes", "Keeping it open")
    except SceneError as error:
        raise DecompositionError(str(error)) from None
    to_cube, middle = _to_cube(part.points), part.points.mean(axis=0)
    # Rounded, so that one mesh gives the same pieces in any unit.
    points = ((part.points - middle) @ to_cube.T).round(9) + 0.0
    depth = hollow.depth * np.median(np.linalg.norm(to_cube, axis=1))
    if depth < _FINEST:
        raise DecompositionError(_TOO_FINE)
    # CoACD scales a mesh to the length 2.
    threshold = 2 * round(float(np.clip(_OF_DEPTH * depth, _FINEST, _COARSEST)), 3)

    def cut() -> list[np.ndarray]:
        coacd.set_log_level("off")
        found = coacd.run_coacd(coacd.Mesh(points, part.faces), threshold, seed=0, **_SETTINGS)
        return [corners for corners, _ in found]

    digest = hashlib.sha256(points.tobytes() + part.faces.tobytes()).hexdigest()
    key = f"coacd {importlib.metadata.version('coacd')} {_SETTINGS} {threshold} {digest}"
    placed = (middle + own @ np.linalg.inv(to_cube).T for own in cached(key, cut))
    pieces = [wrap(own, np.zeros((0, 3, 3))).hull for own in placed if span(own) > 1]
    # Measured to the planes of a piece, the gap is less than it is to its edges.
    gap = min((own.heights(hollow.mouth[None])[0] for own in pieces), default=0)
    if gap < hollow.depth / 3:
        raise DecompositionError(_TOO_FINE)
    return pieces
