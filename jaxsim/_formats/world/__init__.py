"""World model v1: Platonic solids and spheres."""

from jaxsim._formats.world.document import WorldDocument

__all__ = ["WorldDocument"]
