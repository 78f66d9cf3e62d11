"""Short ways to write the Rig colliders that take a second component."""

import numpy as np
import rigs

from jaxsim._math.hulls import platonic

PLATONIC = ("tetrahedron", "hexahedron", "octahedron", "dodecahedron", "icosahedron")


def mesh(points, indices=None, **fields):
    drawn = {"positions": np.ravel(points).tolist(), "mode": "lines"}
    if indices is not None:
        drawn |= {"mode": "triangles", "indices": np.ravel(indices).tolist()}
    return {"kind": "mesh", **fields, "with": {"rig.geometry.mesh": drawn}}


def die(name, size=0.1, **fields):
    return mesh(platonic(name).vertices * size, **fields)


def cylinder(radius=0.1, height=0.2, **fields):
    extension = {"x.jaxsim.collider": {"kind": "cylinder"}}
    return {**rigs.capsule(radius, height, **fields), "with": extension}


def ground(**fields):
    floor = rigs.floor(**fields)
    floor["components"]["x.jaxsim.collider"] = {"kind": "halfspace"}
    return floor


def _whole(entity):
    components = dict(entity["components"])
    if collider := components.get("rig.sim.collider"):
        components |= collider.get("with", {})
        components["rig.sim.collider"] = {k: v for k, v in collider.items() if k != "with"}
    return {**entity, "components": components}


def scene(*entities, **settings):
    return rigs.scene(*map(_whole, entities), **settings)
