"""Rig documents (rig.works): the physics subset."""

from jaxsim._formats.rig.describe import describe
from jaxsim._formats.rig.entities import set_stage
from jaxsim._formats.rig.parameters import Parameter, edit, find_parameters
from jaxsim._formats.rig.validate import validate

__all__ = ["Parameter", "describe", "edit", "find_parameters", "set_stage", "validate"]
