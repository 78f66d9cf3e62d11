"""Environments for learning: a pure `Env` of your own, ready-made tasks, and Gymnasium's forms."""

from jaxsim.envs._adapters import single, vector
from jaxsim.envs._brax import ForBrax
from jaxsim.envs._env import Env
from jaxsim.envs._make import make
from jaxsim.envs._records import TimeStep, Transition
from jaxsim.envs._walking import walking

__all__ = ["Env", "ForBrax", "TimeStep", "Transition", "make", "single", "vector", "walking"]
