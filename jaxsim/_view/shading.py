"""The light on the solids of one frame, and their shadows, as a figure shows them."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import to_rgba

from jaxsim._description import Camera
from jaxsim._math.spatial import dot, norm, unit
from jaxsim._view import lens
from jaxsim._view.drawing import Drawing, Layer, Solid
from jaxsim._view.raster import Facets

_SHADOW = "#c3cad5"
_GLEAM = 0.22  # Of white, where a smooth solid mirrors the light. A dark one has little else.


def _seen(camera: Camera, points: np.ndarray) -> np.ndarray:
    """As `Facets` has them."""
    seen = (points - camera.target) @ lens.screen_axes(camera).T
    seen[..., 2] = 1 - seen[..., 2] / norm(camera.eye - camera.target)
    return np.asarray(seen)


def _facets(drawing: Drawing, solid: Solid, frame: int, camera: Camera) -> Facets:
    right, _, back = lens.screen_axes(camera)
    points, triangles = drawing.posed(solid.body, solid.vertices, frame), solid.triangles
    a, b, c = points[triangles].swapaxes(0, 1)
    areas = np.cross(b - a, c - a)
    facing = np.sign(dot(areas, camera.eye - a))
    normals = unit(areas, (0, 0, 0))[:, None].repeat(3, axis=1)
    if solid.is_smooth:
        sums = [np.bincount(triangles.ravel(), own.repeat(3), len(points)) for own in areas.T]
        normals = unit(np.stack(sums, axis=1), (0, 0, 0))[triangles]
    kept = abs(facing) > 0 if solid.is_two_sided else facing > 0
    normals = normals[kept] * facing[kept, None, None]
    light = unit(np.eye(3)[drawing.up] + 0.55 * back - 0.45 * right)
    shades, rgba = 0.76 + 0.36 * (normals @ light), to_rgba(solid.colour, solid.opacity)
    # White would burn out, and vanish into the paper.
    shades *= min(1, 0.82 / max(min(rgba[:3]), 1e-9)) if solid.layer == Layer.BODIES else 1
    if solid.is_two_sided:
        gleam = np.maximum(normals @ unit(light + back), 0) ** 12
        shades += _GLEAM * gleam * (1 - max(rgba[:3])) / max(*rgba[:3], 0.05)
    colours = np.broadcast_to(rgba, (len(shades), 4))
    return Facets(_seen(camera, points)[triangles[kept]], colours, shades)


def lit(drawing: Drawing, solids: Sequence[Solid], frame: int) -> list[Facets]:
    """Those that are opaque, and then the others."""
    camera = drawing.camera_at(frame)
    assert camera is not None
    whole = zip(*(_facets(drawing, solid, frame, camera) for solid in solids), strict=True)
    facets = Facets(*map(np.concatenate, whole))
    is_opaque = facets.colours[:, 3] == 1
    layers = [is_opaque] if is_opaque.all() else [is_opaque, ~is_opaque]
    return [Facets(*(part[kept] for part in facets)) for kept in layers]


def shadows(drawing: Drawing, frame: int) -> list[Facets]:
    """On the floor, straight under the solids."""
    camera, found = drawing.camera_at(frame), [np.zeros((0, 3, 3))]
    assert camera is not None
    for solid in drawing.solids:
        if solid.layer == Layer.BODIES and solid.opacity == 1:
            points = np.clip(drawing.posed(solid.body, solid.vertices, frame), *drawing.bounds)
            points[:, drawing.up] = drawing.floor
            a, b, c = points[solid.triangles].swapaxes(0, 1)
            is_upper = np.cross(b - a, c - a)[:, drawing.up] > 0
            found.append(_seen(camera, points)[solid.triangles[is_upper]])
    corners = np.concatenate(found)
    colours = np.broadcast_to(to_rgba(_SHADOW), (len(corners), 4))
    return [Facets(corners, colours, np.ones((len(corners), 3)))]
