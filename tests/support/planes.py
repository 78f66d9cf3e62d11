"""Short ways to write planar documents."""

import numpy as np
from rigs import DT, G

import jaxsim


def _body(id, kind, shape, at, **fields):
    return {"id": id, "kind": kind, "shape": shape, "position": at, **fields}


def point(id, at, radius=0.0, mass=1.0, **fields):
    return _body(id, "particle", {"circle": radius}, at, mass=mass, **fields)


def disc(id, at, radius=0.1, mass=1.0, **fields):
    return _body(id, "rigid", {"circle": radius}, at, mass=mass, **fields)


def box(id, at, size=(0.4, 0.2), mass=1.0, **fields):
    return _body(id, "rigid", {"rectangle": size}, at, mass=mass, **fields)


def slab(id, at, size, **fields):
    return _body(id, "static", {"rectangle": size}, at, **fields)


def outline(id, *vertices, **fields):
    return _body(id, "static", {"polygon": vertices}, (0, 0), **fields)


def ground(id="ground", normal=(0, 1), offset=0.0, **fields):
    return _body(
        id, "static", {"halfplane": {"normal": normal, "offset": offset}}, (0, 0), **fields
    )


def on(id, local=(0, 0)):
    return {"body": {"id": id, "local": local}}


def pin(a, b):
    return {"pin": {"a": a, "b": b}}


def knot(id, local=(0, 0)):
    return {"attach": {"body": id, "local": local}}


def pulley(centre, radius, wrap="clockwise"):
    return {"pulley": {"center": centre, "radius": radius, "wrap": wrap}}


def wheel(id, radius, wrap="clockwise"):
    return {"wheel": {"body": id, "radius": radius, "wrap": wrap}}


def rope(*nodes, **fields):
    return {"rope": {"nodes": nodes, **fields}}


def push(id, force, **fields):
    return {"applied": {"body": id, "force": force, **fields}}


def scene(*bodies, gravity=(0, -G), dt=DT, **lists):
    world = {"gravity": gravity, "dt": dt}
    return jaxsim.from_dict({"schema": 1, "title": "t", "world": world, "bodies": bodies, **lists})


def tilted(degrees):
    """Gravity, as seen from a slope that falls towards +X."""
    return G * np.array([np.sin(np.radians(degrees)), -np.cos(np.radians(degrees))])


def kinds(run):
    return [event["kind"] for event in run.events]


def times(run, kind):
    return np.array([event["time"] for event in run.events if event["kind"] == kind])


def imbalance(run):
    return np.ptp(run.energy()["conserved"])
