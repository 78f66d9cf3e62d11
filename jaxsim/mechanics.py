"""Planar mechanics, under the names that notebooks written for Soliton use."""

from jaxsim._scenarios import catalogue
from jaxsim._scene.run import PlanarRun as Run
from jaxsim._scene.scene import Scene, from_json, load, scenario

__all__ = ["Run", "Scene", "catalogue", "from_json", "load", "scenario"]
