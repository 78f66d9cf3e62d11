"""URDF robots, which are translated into Rig documents."""

from jaxsim._formats.urdf.document import UrdfDocument
from jaxsim._formats.urdf.translate import to_rig

__all__ = ["UrdfDocument", "to_rig"]
