"""What `Scene` asks of a format."""

from __future__ import annotations

import abc
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from jaxsim._description import Description, Findings
from jaxsim._formats.parameters import Edit, Parameter
from jaxsim._spatial import Array


class Document(abc.ABC):
    """The content of one file, which has been checked. It is never changed."""

    record_every: ClassVar[int] = 1  # Steps between a run's samples, unless it says otherwise.
    announces_warnings: ClassVar[bool] = False  # Whether they are issued as Python's, too.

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

    def step(self, edits: Sequence[Edit]) -> Array:
        """The step with these edits, whose numbers are NumPy arrays that broadcast together."""
        return next((edit.number for edit in edits if edit.field.is_step), self.description.dt)

    def answers(self) -> dict[str, float]:
        return {}
