"""What the readers of a planar scene's parts share: its bodies by id, and their wording."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

from jaxsim._base.errors import SceneError
from jaxsim._description import Anchor, Body, Findings
from jaxsim._formats.json_file import KeyPath, path_of
from jaxsim._formats.planar import schema
from jaxsim._math import spatial
from jaxsim._math.spatial import Array


@dataclasses.dataclass(frozen=True)
class Place:
    """Somewhere in the file, to report from."""

    findings: Findings
    path: KeyPath = ()
    subject: str = ""  # Begins each error's message.

    def at(self, *keys: str | int) -> Place:
        return dataclasses.replace(self, path=(*self.path, *keys))

    @property
    def name(self) -> str:
        return ".".join(map(str, self.path))

    def require(self, condition: Array, message: str) -> None:
        self.findings.require(condition, f"${path_of(self.path)}", self.subject + message)

    def error(self, message: str) -> SceneError:
        return self.findings.error(f"${path_of(self.path)}", self.subject + message)

    def warn(self, message: str, *, only_if: Array = True) -> None:
        self.findings.warn(self.name, message, only_if=only_if)


class Stage:
    """The bodies, as the file poses them. Row 0 is the world."""

    def __init__(self, bodies: list[Body]) -> None:
        self.bodies = bodies
        self.rows = {body.id: row for row, body in enumerate(bodies)}

    def on(self, body: str, local: Array = (0.0, 0.0)) -> Anchor:
        return Anchor(self.rows[body], spatial.array(local))

    def fixed(self, point: Array) -> Anchor:
        return Anchor(0, spatial.array(point))

    def anchor(self, anchor: schema.Anchor) -> Anchor:
        return (
            self.on(anchor.body.id, anchor.body.local) if anchor.body else self.fixed(anchor.fixed)
        )

    def in_world(self, anchor: Anchor) -> Array:
        return self.bodies[anchor.body].pose.point(anchor.point)

    def distance(self, ends: schema.Between) -> Array:
        return spatial.norm(self.in_world(self.anchor(ends.a)) - self.in_world(self.anchor(ends.b)))

    def moves(self, row: int) -> bool:
        return self.bodies[row].kind == "dynamic"

    def why_idle(self, rows: Iterable[int], *, turning: bool = False) -> str | None:
        """Why something that pulls at these bodies, or is `turning` them, can have no effect."""
        rows = list(rows)
        if not any(map(self.moves, rows)):
            return "it touches no body that can move"
        if turning and all(self.bodies[row].locks_rotation for row in rows):
            return "a particle does not turn"
        return None

    def why_idle_between(self, ends: schema.Between) -> str | None:
        a, b = self.anchor(ends.a).body, self.anchor(ends.b).body
        return self.why_idle([a, b]) or ("both ends are on one body" if a == b else None)
