"""URDF robots, which are translated into Rig documents."""

from jaxsim._formats.urdf.document import UrdfDocument
from jaxsim._formats.urdf.elements import MAX_BYTES
from jaxsim._formats.urdf.translate import to_rig

__all__ = ["MAX_BYTES", "UrdfDocument", "to_rig"]
