"""URDF robots, which are translated into Rig documents."""

from jaxsim._formats.urdf.document import UrdfDocument
from jaxsim._formats.urdf.translate import EVERY_JOINT, UrdfOptions, to_rig
from jaxsim._formats.urdf.visuals import Visuals

__all__ = ["EVERY_JOINT", "UrdfDocument", "UrdfOptions", "Visuals", "to_rig"]
