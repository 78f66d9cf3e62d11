"""From a model's parts to its description."""

from __future__ import annotations

from typing import NamedTuple

from jaxsim._description import Description, Medium
from jaxsim._formats.mjcf.actuators import read_actuators, with_rotors
from jaxsim._formats.mjcf.contacts import read_contacts
from jaxsim._formats.mjcf.equalities import read_equalities, read_loops
from jaxsim._formats.mjcf.masses import body_masses
from jaxsim._formats.mjcf.parts import is_on
from jaxsim._formats.mjcf.poses import body_poses
from jaxsim._formats.mjcf.ratios import settle_ratios
from jaxsim._formats.mjcf.sensors import with_sensors
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.mjcf.tendons import read_tendon
from jaxsim._formats.mjcf.tree import grow, split_joints


class Described(NamedTuple):
    """The file's bodies, tendons and actuators keep their indices in the description."""

    description: Description
    joint_rows: dict[int, list[int]]  # By the file's joint. A free one has none, or four.
    shape_geoms: list[int]  # That each shape is made from.


def _medium(spec: Spec) -> Medium | None:
    option = spec.option
    is_passive = spec.has("spring") or spec.has("damper")
    if not is_passive or not is_on(option["density"], option["viscosity"]):
        return None
    for geom in spec["geom"]:
        message = "the ellipsoid model of a fluid is not simulated. Remove fluidshape."
        spec.require(geom["fluidshape"] == "none", geom, message)
    return Medium(option["density"], option["viscosity"], option.vector("wind"))


def describe(spec: Spec) -> Described:
    spec = with_rotors(spec)
    upright = {spec["joint"][index].body for index in split_joints(spec)}
    poses = body_poses(spec, upright=upright, cued=True)
    medium = _medium(spec)
    tree = grow(spec, poses, body_masses(spec, medium is not None), list(read_loops(spec, poses)))
    contacts = read_contacts(spec)
    tendons = [read_tendon(spec, tendon, tree.rows) for tendon in spec["tendon"]]
    actuators = list(read_actuators(spec, tree.rows, tendons))
    equalities = list(read_equalities(spec, tree.rows, tendons))
    description = Description(
        spec.option["timestep"],
        tree.bodies,
        contacts.shapes,
        tree.joints,
        actuators,
        tree.roots,
        contacts.ignoring,
        outline=tree.outline,
        is_inelastic=True,
        pairings=contacts.pairings,
        tendons=tendons,
        equalities=equalities,
        medium=medium,
        pyramid_ratio=spec.option["impratio"] if spec.option["cone"] == "pyramidal" else None,
    )
    description = with_sensors(spec, description, tree.rows, contacts.geoms)
    settle_ratios(spec, description, tree.rows)
    return Described(description, tree.rows, contacts.geoms)
