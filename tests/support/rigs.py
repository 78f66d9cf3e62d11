"""Short ways to write Rig documents."""

import itertools
from pathlib import Path

import numpy as np
import pytest

import jaxsim

G = 9.81
DT = 1e-3
ROOT = Path(__file__).parents[2]
SAMPLES = ROOT.parent / "shared" / "samples" / "rig"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the Rig samples are not present")


def shipped(name):
    return jaxsim.load(ROOT / "scenes" / "rig" / f"{name}.rig")


def sphere(radius=0.1, **fields):
    return {"kind": "sphere", "radius": radius, **fields}


def box(*half, **fields):
    return {"kind": "box", "halfExtents": list(half * 3)[:3] if half else [0.1] * 3, **fields}


def capsule(radius=0.05, height=0.5, **fields):
    return {"kind": "capsule", "radius": radius, "height": height, **fields}


def turn(axis, degrees):
    half = np.radians(degrees) / 2
    return [*(np.sin(half) * np.array(axis) / np.linalg.norm(axis)), np.cos(half)]


def rotate(quaternion, vector):
    twice = 2 * np.cross(quaternion[..., :3], vector)
    return vector + quaternion[..., 3:] * twice + np.cross(quaternion[..., :3], twice)


def entity(id, at=None, shape=None, rotation=None, scale=None, parent=None, **components):
    given = {"position": at, "rotation": rotation, "scale": scale}
    parts = {
        "rig.spatial.transform": {k: v for k, v in given.items() if v is not None} or None,
        "rig.spatial.relationship": parent and {"parent": parent},
        "rig.sim.collider": shape,
        **{f"rig.sim.{name}": fields for name, fields in components.items()},
    }
    return {"id": id, "components": {k: v for k, v in parts.items() if v is not None}}


def body(id, at=None, shape=None, rotation=None, scale=None, parent=None, spin=None, **fields):
    """`spin` is in radians a second."""
    if spin is not None:
        fields["angularVelocityDegrees"] = np.degrees(spin)
    return entity(id, at, shape, rotation, scale, parent, rigidbody=fields)


def floor(**fields):
    return entity("floor", (0, -0.5, 0), box(50, 0.5, 50, **fields))


def joint(id, kind, a, b=None, **fields):
    return entity(id, joint={"kind": kind, "a": a, "b": b, **fields})


def hinge(id, a, b=None, **fields):
    return joint(id, "hinge", a, b, **{"axis": (0, 0, 1), **fields})


def drive(id, joint, **fields):
    return entity(id, actuator={"joint": joint, **fields})


def clip(duration=1.0, id="take", **fields):
    return {"id": id, "components": {"rig.anim.clip": {"duration": duration, **fields}}}


def track(target, key, times, values, id=None, **fields):
    keys = {"times": times, "values": np.ravel(values), "stride": np.size(values[0])}
    record = {"clip": "take", "target": target, "propertyKey": key, **keys, **fields}
    return {"id": id or f"{target}-{key}", "components": {"rig.anim.track": record}}


def document(*entities, gravity=(0, -G, 0), dt=DT, unit="m"):
    world = entity("world", world={"gravity": gravity, "stepSeconds": dt})
    return {"rig": "1.0.0", "document": {"defaultUnit": unit}, "entities": [world, *entities]}


def scene(*entities, **settings):
    return jaxsim.from_dict(document(*entities, **settings))


def weightless(*entities, **settings):
    return scene(*entities, gravity=(0, 0, 0), **settings)


def balls(spacing=0.5):
    """Twelve leaning columns of two, of several materials. They bounce, topple and roll."""
    rules = itertools.cycle([{}, {"frictionCombine": "minimum"}, {"restitutionThreshold": 0.1}])
    entities = []
    for i, (x, z, level) in enumerate(itertools.product(range(4), range(3), range(2))):
        at = (spacing * x + 0.01 * level, 0.1 + (0.2 + 0.003 * i) * level, spacing * z)
        shape = sphere(friction=0.2 + 0.03 * i, restitution=0.02 * i, **next(rules))
        entities.append(body(f"ball{i}", at, shape, mass=1 + i / 10))
    return scene(floor(), *entities, dt=0.002)


def sensor(id, kind, parent=None, at=None, rotation=None, **fields):
    return having(entity(id, at, rotation=rotation, parent=parent), f"rig.sensor.{kind}", **fields)


def having(own, key, **fields):
    return {"id": own["id"], "components": {**own["components"], key: fields}}


def total_energy(run):
    return run.energy()["kinetic"] + run.energy()["potential"]


def close(actual, expected, atol=0.0, rtol=0.0):
    np.testing.assert_allclose(
        actual, np.broadcast_to(expected, np.shape(actual)), rtol, atol, equal_nan=False
    )
