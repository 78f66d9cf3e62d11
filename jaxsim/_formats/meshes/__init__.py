"""From a triangle mesh to the convex pieces that it collides as, in any format."""

from jaxsim._formats.meshes.decomposition import DecompositionError
from jaxsim._formats.meshes.hollows import Girth, Hollows, Visitor, girth
from jaxsim._formats.meshes.parts import Surface
from jaxsim._formats.meshes.pieces import Pieces, TriangleMesh

__all__ = [
    "DecompositionError",
    "Girth",
    "Hollows",
    "Pieces",
    "Surface",
    "TriangleMesh",
    "Visitor",
    "girth",
]
