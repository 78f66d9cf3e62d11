"""Planar mechanics scenes, in Soliton's JSON format (schema 1)."""

from jaxsim._formats.planar.document import PlanarDocument

__all__ = ["PlanarDocument"]
