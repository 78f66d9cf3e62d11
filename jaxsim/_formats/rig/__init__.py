"""Rig documents (rig.works): the physics subset."""

from jaxsim._formats.rig.document import RigDocument

__all__ = ["RigDocument"]
