"""What `Scene` asks of a format."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from jaxsim._description import Description, Findings, Presentation, WarmStart
from jaxsim._formats.appearance import Appearance
from jaxsim._formats.parameters import Edit, Parameter
from jaxsim._math.spatial import Array, Pose


class Moment(NamedTuple):
    """The end of a run of N bodies, J joints and A actuators, in SI. Body 0 is the world.

    Shapes are given for space. In the plane, vectors and rotations are shorter: see `_spatial`.
    """

    time: float
    dt: float
    epsilon: float  # Of the run's precision. The arrays here are float64, whatever that was.
    clip: str | None  # The one that was playing.
    position: np.ndarray  # (N, 3) of the centres of mass.
    rotation: np.ndarray  # (N, 4)
    velocity: np.ndarray  # (N, 3)
    angular_velocity: np.ndarray  # (N, 3)
    rope_slack: np.ndarray  # In each segment of each rope.
    joint_position: np.ndarray  # (J,)
    joint_velocity: np.ndarray
    joint_broken: np.ndarray
    command: np.ndarray  # (A,)
    set_point: np.ndarray
    samples: dict[str, dict[str, np.ndarray]]  # By sensor, as `Run.sensor` gives them.
    warm_start: WarmStart | None
    # The rest was worked out at load, and a later pose would not give the same.
    centres: np.ndarray  # (N, 3) of mass, each in its body's frame.
    frames: tuple[Pose, Pose]  # (J, ...) of the joints in bodies a and b, from their centres.
    rest_length: np.ndarray  # (J,) of a spring with no bounds.
    stiffness: np.ndarray  # (A,)
    damping: np.ndarray


class Domain(NamedTuple):
    """A parameter that a sweep draws uniformly."""

    parameter: str
    low: float
    high: float
    seed: int


class Document(abc.ABC):
    """The content of one file, which has been checked. It is never changed."""

    record_every: ClassVar[int] = 1  # Steps between a run's samples, unless it says otherwise.
    announces_each_warning: ClassVar[bool] = False  # As a Python warning of its own.
    integrator: ClassVar[Literal["leapfrog", "semi_implicit_euler"]] = "leapfrog"

    domains: Sequence[Domain] = ()
    rigid: bool | None = None  # Whether its bodies are true solids, if the format has that choice.
    stale: bool = False  # Whether it was edited after its answers were worked out.
    content: dict[str, Any]
    description: Description

    @property
    @abc.abstractmethod
    def title(self) -> str | None: ...

    @abc.abstractmethod
    def parameters(self, starts: Mapping[str, tuple[Any, Any]]) -> dict[str, Parameter]:
        """Every accepted name. `starts` holds each joint's first position and velocity, in SI."""

    @abc.abstractmethod
    def describe(self, edits: Sequence[Edit], findings: Findings) -> Description:
        """The description of the file with these edits, whose numbers may be traced."""

    @abc.abstractmethod
    def edited(self, edits: Sequence[Edit], findings: Findings) -> Document:
        """The file with these edits, whose numbers are plain."""

    @abc.abstractmethod
    def resumed(self, now: Moment, findings: Findings) -> Document:
        """The file at a later moment, from which its motion carries on."""

    def step(self, edits: Sequence[Edit]) -> Array:
        """The step with these edits, whose numbers are NumPy arrays that broadcast together."""
        return next((edit.number for edit in edits if edit.field.is_step), self.description.dt)

    def answers(self) -> dict[str, float]:
        return {}

    def aliases(self) -> dict[str, tuple[str, ...]]:
        """Further names for spans of `qpos`, each with the joints or the free body in it."""
        return {}

    def presentation(self) -> Presentation:
        return Presentation()

    def appearance(self) -> Appearance:
        """It may read files, so it is asked for only to draw the scene."""
        looks = self.presentation().looks
        return Appearance(self.description.shapes if looks is None else looks)
