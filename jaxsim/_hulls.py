"""Convex polyhedra."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._spatial import Array


class Hull(NamedTuple):
    vertices: Array  # (V, 3) m, in the shape's frame. They may be traced.
    faces: tuple[tuple[int, ...], ...]  # Each one's vertices, counter-clockwise from outside.
