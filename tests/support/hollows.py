"""Hollow things as meshes, 0.1 m across and open towards +Z, and where their hulls are."""

import numpy as np
import trimesh

from jaxsim._scene.scene import loaded_of


def block(low, high):
    return trimesh.creation.box(bounds=[low, high])


def cup_blocks():
    """A base 1 cm thick, and four walls. They share corners and edges."""
    return [
        block((-0.05, -0.05, 0), (0.05, 0.05, 0.01)),
        block((-0.05, -0.05, 0.01), (-0.04, 0.05, 0.1)),
        block((0.04, -0.05, 0.01), (0.05, 0.05, 0.1)),
        block((-0.04, -0.05, 0.01), (0.04, -0.04, 0.1)),
        block((-0.04, 0.04, 0.01), (0.04, 0.05, 0.1)),
    ]


def turned(*profile, sections=8):
    """From radii and heights."""
    return trimesh.creation.revolve(np.array(profile, float), sections=sections)


def channel(length=0.1):
    """An L, whose legs are 1 cm thick."""
    corners = [(0, 0), (0.1, 0), (0.1, 0.01), (0.01, 0.01), (0.01, 0.1), (0, 0.1)]
    faces = [(0, 1, 2), (0, 2, 3), (0, 3, 4), (0, 4, 5)]
    return trimesh.creation.extrude_triangulation(np.array(corners), np.array(faces), length)


def cup():
    return turned((0, 0), (0.05, 0), (0.05, 0.1), (0.04, 0.1), (0.04, 0.01), (0, 0.01))


def hulls(scene):
    return [shape for shape in loaded_of(scene).description.shapes if shape.hull is not None]


def clearance(scene, point):
    """At most the distance from a point to the hulls of a body at the origin. Negative inside."""
    local = ((own.hull, own.pose.inverse().point(np.array(point, float))) for own in hulls(scene))
    return min(hull.heights(own[None])[0] for hull, own in local)
