"""The kinds of joint, and the traits that other code asks about."""

from __future__ import annotations

from typing import Literal, NamedTuple

JointKind = Literal["fixed", "hinge", "slider", "ball", "distance", "spring", "planar"]
PlanarJointKind = Literal["pin", "rod", "rail", "orientation"]
DofKind = Literal["hinge", "slider", "ball"]


class JointTraits(NamedTuple):
    # What is reported as its position, and what limits and drives act on: an angle about the Z of
    # its frames, a slide along it (along X in the plane), a swing away from it, or a length.
    coordinate: Literal["angle", "slide", "swing", "length"] | None
    held: tuple[int, int]  # Its equality rows: how many hold a distance, and how many an angle.
    # How it moves its frame a in its frame b: in turn, along or about these axes. In space, slides
    # come first, and a hinge is about Z. None if it fixes no pose, and so is always a row.
    motions: tuple[tuple[DofKind, int], ...] | None = None
    force: str = "reaction"  # What its force is reported as.
    slackness: int = 0  # Of the joints that a body could hang from, it takes the least slack.

    @property
    def is_angular(self) -> bool:
        return self.coordinate in ("angle", "swing")

    @property
    def counts_turns(self) -> bool:
        return self.coordinate == "angle"

    @property
    def is_cord(self) -> bool:
        """Whether it acts only along the line between two anchors."""
        return self.coordinate == "length"

    @property
    def slides(self) -> bool:
        return any(kind == "slider" for kind, _ in self.motions or ())


JOINTS: dict[str, JointTraits] = {
    "fixed": JointTraits(None, (3, 3), ()),
    "hinge": JointTraits("angle", (3, 2), (("hinge", 2),)),
    "slider": JointTraits("slide", (2, 3), (("slider", 2),)),
    "ball": JointTraits("swing", (3, 0), (("ball", 0), ("ball", 1), ("ball", 2))),
    "planar": JointTraits("angle", (1, 2), (("slider", 0), ("slider", 1), ("hinge", 2))),
    "distance": JointTraits("length", (0, 0), force="tension", slackness=1),
    "spring": JointTraits("length", (0, 0), force="spring", slackness=2),
    "pin": JointTraits("angle", (2, 0), (("hinge", 0),)),
    "rod": JointTraits("length", (1, 0), force="tension"),
    "rail": JointTraits("slide", (1, 0), (("slider", 0), ("hinge", 0)), force="normal"),
    "orientation": JointTraits("angle", (0, 1)),
}
