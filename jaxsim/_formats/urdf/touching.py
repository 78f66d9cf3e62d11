"""Which links of a robot can touch which."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from jaxsim._formats.urdf.robot import Link


def welded_groups(root: Link) -> dict[Link, list[Link]]:
    """The links that move as one, by the first of them. A floating joint ends the robot."""
    tops, groups = {root: root}, {root: [root]}
    for link in root.beyond()[1:]:
        if link.joint and link.joint.type != "floating" and link.joint.parent in tops:
            tops[link] = tops[link.joint.parent] if link.is_welded else link
            groups.setdefault(tops[link], []).append(link)
    return groups


def neighbourhoods(groups: Mapping[Link, list[Link]]) -> Iterator[list[Link]]:
    """Each group with the one that it hangs from, and onwards past any that has no mass."""
    tops = {link: top for top, group in groups.items() for link in group}
    for top, group in groups.items():
        near = list(group)
        while top.joint and top.joint.parent in tops:
            top = tops[top.joint.parent]
            near += groups[top]
            if any(link.inertial.mass > 0 for link in groups[top]):
                break
        yield near


class Reach:
    """`free` are the links that float. The root is fixed unless it is one of them."""

    def __init__(self, root: Link, free: list[Link], has_floor: bool, self_collision: bool) -> None:
        self._robot: dict[Link, Link] = {}
        self._passes: dict[Link, set[Link]] = {link: set() for link in root.beyond()}
        self.limbs: set[Link] = set()  # Those that hang from one joint and carry another.
        self._self_collision = self_collision
        for top in dict.fromkeys([root, *free]):
            groups = welded_groups(top)
            self._robot |= {link: top for group in groups.values() for link in group}
            bearers = {link.joint.parent for link in groups if link is not top and link.joint}
            for first, group in groups.items():
                if first is not top and not bearers.isdisjoint(group):
                    self.limbs.update(group)
            for near in neighbourhoods(groups) if self_collision else ():
                for link in near:
                    self._passes[link].update(near)
        fixed = [] if root in free else welded_groups(root)[root]
        self.over_floor = self._robot.keys() - fixed if has_floor else set()

    def are_kin(self, a: Link, b: Link) -> bool:
        return self._robot[a] is self._robot[b]

    def meet(self, a: Link, b: Link) -> bool:
        return not self.are_kin(a, b) or (self._self_collision and b not in self._passes[a])
