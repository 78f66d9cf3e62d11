"""Fits a scene's parameters to measurements. It starts at `fitting.py`."""

from jaxsim._fit.fitting import fit
from jaxsim._fit.result import Fit

__all__ = ["Fit", "fit"]
