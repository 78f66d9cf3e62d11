"""Joint space by id: where each joint and free body lies, and what each entry is called."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from jaxsim._base.errors import SceneError, suggest
from jaxsim._model.coordinates import PLACES, RATES, Span, layout_of
from jaxsim._model.specs import NO_JOINT
from jaxsim._model.topology import Topology
from jaxsim._model.types import Names

_UNITS = dict(zip(PLACES, ["m"] * 3 + [""] * 4 + ["rad"], strict=True))
_UNITS |= dict(zip(RATES, ["m/s"] * 3 + ["rad/s"] * 3, strict=True))


def require_space(topology: Topology, what: str) -> None:
    if topology.is_planar:
        raise SceneError(
            f"{what} is for scenes in space, and this one is planar. Its bodies' positions, angles "
            "and velocities are in `body(id)` of a result, and in the fields of a State."
        )


class Coordinates(dict[str, Span]):
    """By the id of a joint or of a free body, in the order of `qpos`."""

    def __init__(
        self, names: Names, topology: Topology, aliases: Mapping[str, Sequence[str]] | None = None
    ) -> None:
        """An alias stands for a run of neighbouring ids, and is not listed."""
        self._names, self._topology, self._aliases = names, topology, aliases or {}
        spans = layout_of(topology).spans
        free = {names.bodies[mount.link] for mount in spans if mount.joint == NO_JOINT}
        for mount, span in spans.items():
            if mount.joint == NO_JOINT:
                self[names.bodies[mount.link]] = span
            else:
                name = names.joints[mount.joint]
                self[f"{name}.joint" if name in free else name] = span

    def __missing__(self, name: str) -> Span:
        names, topology = self._names, self._topology
        if name in self._aliases:
            first, last = (self[self._aliases[name][end]] for end in (0, -1))
            return Span(*(slice(a.start, b.stop) for a, b in zip(first, last, strict=True)))
        if name and name in names.joints:
            spec = topology.joints[names.joints.index(name)]
            why = "is a weld" if spec.kind == "fixed" else "closes a loop"
            why = "holds only a length" if spec.traits.is_cord else why
            remedy = f"Read it with `joint({name!r})` of a result."
        elif name and name in names.bodies:
            joint = layout_of(topology).joint[names.bodies.index(name)]
            why = "is not dynamic" if joint == NO_JOINT else f"hangs from {names.joints[joint]!r}"
            why = "has no joint" if joint != NO_JOINT and not names.joints[joint] else why
            remedy = f"Read its pose with `frame({name!r})` of a result."
        else:
            raise SceneError(f"no joint or free body named {name!r}. {suggest(name, self)}")
        raise SceneError(f"{name!r} {why}, so it has no coordinates of its own. {remedy}")

    def units(self, array: str) -> dict[str, str]:
        """Of each entry of "qpos" or "qvel", by a label such as `elbow` or `torso.qw`."""
        entries = getattr(layout_of(self._topology), array)
        parts = [(PLACES if array == "qpos" else RATES)[part] for part in entries.part]
        return {
            name if len(own) == 1 else f"{name}.{part}": _UNITS[part]
            for name, span in self.items()
            for own in [parts[getattr(span, array)]]
            for part in own
        }


def find_site(names: Names, topology: Topology, name: str) -> int:
    """The index of a link's own frame, a sensor's mount or a marker.

    A marker is called `name.site`, `name.geom` or `name.camera`, and by its name alone if nothing
    before it has that.
    """
    sensors = zip(names.sensors, topology.sensors, strict=True)
    # A sensor collider is only a shape, and has no mount.
    sites = [*names.bodies, *("" if spec.kind == "trigger" else id for id, spec in sensors)]
    short = [*sites, *(marker.rpartition(".")[0] for marker in names.markers)]
    for own in (short, [*sites, *names.markers]):
        if name and name in own:
            return own.index(name)
    known, other = list(dict.fromkeys(filter(None, short))), "site" if names.markers else "sensor"
    raise SceneError(f"no body or {other} named {name!r}. {suggest(name, known)}")
