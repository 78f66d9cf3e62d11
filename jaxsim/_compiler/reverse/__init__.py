"""Reverse mode on the intermediate form, where a row's adjoint costs about as much as the row."""

from jaxsim._compiler.reverse.adjoints import pull_back

__all__ = ["pull_back"]
