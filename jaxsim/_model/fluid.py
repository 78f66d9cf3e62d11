"""The model's rows for a fluid's drag. Each link counts as the box that has its inertia."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from jaxsim._description import Description, Medium
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, divide, join, matmul, where
from jaxsim._model.stacking import given, stack
from jaxsim._model.types import Drags, Links


def dragged_links(scene: Description) -> tuple[int, ...]:
    named = (i for i, body in enumerate(scene.bodies) if body.kind == "dynamic" and body.id)
    return () if scene.medium is None else tuple(named)


def _row(medium: Medium, link: Links, principal: Array | None) -> Drags:
    axes = spatial.matrix(given(principal, spatial.identity()))
    moments = spatial.diagonal(matmul(matmul(axes.T, link.inertia), axes))
    squares = divide(6 * (moments.sum() - 2 * moments), link.mass, link.mass > 0)
    sides = where(squares > 0, where(squares > 0, squares, 1.0) ** 0.5, 0.0)
    one, other = sides[np.array([1, 2, 0])], sides[np.array([2, 0, 1])]
    quadratic = medium.density * join(one * other / 2, sides * (one**4 + other**4) / 64)
    # Stokes's law, for the ball whose diameter is the mean side.
    ball = join(3 * sides.mean() * np.ones(3), sides.mean() ** 3 * np.ones(3))
    viscous, inertias = np.pi * medium.viscosity * ball, join(link.mass * np.ones(3), moments)
    rates = divide(spatial.array([viscous, quadratic]), inertias, inertias > 0)
    in_body = matmul(spatial.matrix(link.seat.rotation), axes)
    return Drags(in_body, viscous, quadratic, rates, 0.0)


def drag_rows(scene: Description, links: Sequence[Links]) -> Drags | None:
    if scene.medium is None or not (dragged := dragged_links(scene)):
        return None
    rows = [_row(scene.medium, links[link], scene.bodies[link].principal) for link in dragged]
    return stack(rows, rows[0])._replace(wind=spatial.array(scene.medium.wind))
