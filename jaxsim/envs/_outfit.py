"""Edits a robot's document for walking: a ground, servos for its motors, and fewer contacts."""

from __future__ import annotations

import functools
import warnings
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxsim._base.errors import SceneWarning
from jaxsim._description import Actuator, Findings, Motor
from jaxsim._formats import xml_file
from jaxsim._formats.document import Document
from jaxsim._formats.mjcf import keyframes
from jaxsim._formats.mjcf.assets import Assets
from jaxsim._formats.mjcf.contacts import read_contacts
from jaxsim._formats.mjcf.document import MjcfDocument
from jaxsim._formats.mjcf.editing import as_text
from jaxsim._formats.mjcf.geoms import lacks_mesh
from jaxsim._formats.mjcf.locations import Locations
from jaxsim._formats.mjcf.reading import read_spec
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.bodies import owner_of
from jaxsim._formats.rig.entities import set_stage
from jaxsim._formats.urdf import UrdfDocument
from jaxsim._formats.xml_file import Node
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._scene.scene import Scene, loaded_of
from jaxsim.envs._ground import LEVELS, Ground
from jaxsim.envs._legs import Angles, Skeleton

_FEET = 1 << 30  # A bit of `contype` that files are unlikely to use.
_ALL = (1 << 31) - 1


class Outfit(NamedTuple):
    ground: Ground
    soles: Collection[int] | None  # The robot's only shapes that collide. None keeps them all.
    stiffness: float  # N m/rad, of the servos that replace torque motors.
    damping: float  # N m s/rad


def is_mjcf(scene: Scene) -> bool:
    return isinstance(loaded_of(scene).document, MjcfDocument)


def is_urdf(scene: Scene) -> bool:
    return isinstance(loaded_of(scene).document, UrdfDocument)


def _is_torque(actuator: Actuator) -> bool:
    if (motor := actuator.motor) is None:
        return actuator.mode == "effort"
    return not motor.feeds_back and motor.dynamics == "none" and bool(motor.gear * motor.gain[0])


def _tree(scene: Scene) -> Node:
    """A copy of an MJCF scene's, to edit."""
    return xml_file.parse(loaded_of(scene).document.content["mujoco"].encode(), Findings(""))


def keyframe_poses(robot: Skeleton, wanted: Any = None) -> list[Angles]:
    """Of the keyframe that is `wanted`, or of all, with the likeliest to stand in first."""
    outer = _tree(robot.scene)
    keys = [key for section in outer.all("keyframe") for key in section.all("key")]
    keys.sort(key=lambda key: not key.attributes.get("name", "").startswith(("home", "stand")))
    if wanted is not None:
        keys = [keyframes.find_key(outer, wanted, Findings(robot.source))]
    coordinates = robot.scene.coordinates
    rows = {id: coordinates[id].qpos.start for id in robot.start if id in coordinates}
    arrays = [key.attributes.get("qpos", "").split() for key in keys]
    return [
        robot.start | {id: float(qpos[row]) for id, row in rows.items() if row < len(qpos)}
        for qpos in arrays
    ]


def _assets(scene: Scene, outer: Node) -> Assets:
    folder = loaded_of(scene).document.content.get("folder", "")
    return Assets(Locations(outer, Path(folder).resolve()))


def _successor(scene: Scene, read: Callable[[Findings], Document]) -> Scene:
    loaded = loaded_of(scene)
    findings = Findings(loaded.source, [*loaded.wrapping.warnings])
    # Loading has issued the file's warnings, and no episode starts where the file overlaps a bump.
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore", category=SceneWarning):
        return Scene(LoadedScene.of(read(findings), findings, loaded.wrapping, loaded.neighbours))


def _lay(outer: Node, level: float, attributes: dict[str, str]) -> None:
    # Whatever the file's own defaults say, the ground is level and solid, and it rubs.
    common = {"pos": as_text(0, 0, level), "quat": "1 0 0 0", "group": "0", "condim": "3"}
    common |= dict.fromkeys(("contype", "conaffinity"), str(_ALL))
    outer.children.append(Node("worldbody", {}, [Node("geom", attributes | common)]))


def with_floor(scene: Scene) -> Scene:
    """Of an MJCF scene. Without one, it may have dropped its feet, as they could meet nothing."""
    outer = _tree(scene)
    _lay(outer, 0.0, {"name": "walking_floor", "type": "plane", "size": "0 0 1"})
    return _successor(scene, functools.partial(MjcfDocument, outer, _assets(scene, outer)))


def _lay_bumps(outer: Node, ground: Ground) -> None:
    if ground.bumps is None:
        return
    name, top, count = "walking_bumps", ground.bumps.max(), str(len(ground.bumps))
    field = {"name": name, "nrow": count, "ncol": count}
    field["size"] = as_text(ground.half, ground.half, top, top)
    field["elevation"] = as_text(np.round(LEVELS * ground.bumps[::-1] / top))  # From the +Y end.
    outer.children.append(Node("asset", {}, [Node("hfield", field)]))
    _lay(outer, ground.level, {"name": name, "type": "hfield", "hfield": name})


def _keep_soles(spec: Spec, robot: Skeleton, soles: Collection[int]) -> None:
    """They meet all that is not the robot, and the rest of the robot meets nothing."""
    colliding = read_contacts(spec).geoms
    feet, ghosts = {colliding[shape] for shape in soles}, set()
    unseen = {geom.body for geom in spec["geom"] if lacks_mesh(spec, geom)}
    first, last = spec.compiler["inertiagrouprange"]
    for index, geom in enumerate(spec["geom"]):
        attributes = geom.node.attributes
        if geom.body not in robot.bodies:
            if geom["contype"] or geom["conaffinity"]:
                attributes["conaffinity"] = str(geom["conaffinity"] | _FEET)
            continue
        attributes |= {"contype": str(_FEET * (index in feet)), "conaffinity": "0"}
        ghosts |= set() if index in feet else {geom.name}
        # Such a body is drawn as it collided. A group also decides whether a geom weighs.
        if index in colliding and geom.body in unseen and first <= 2 < geom["group"] <= last:
            attributes["group"] = "2"
    unused = [x.node for x in spec["pair"] if ghosts & {x["geom1"], x["geom2"]}]
    for section in spec.outer.all("contact"):
        section.children = [node for node in section.children if node not in unused]


def _servo(motor: Motor, outfit: Outfit) -> dict[str, str]:
    """A <general> actuator's law. Its command is an angle, and its torque stays in its bounds."""
    gear, forces = motor.gear, motor.forces
    if motor.commands is not None:
        reach = np.sort(motor.gain[0] * motor.commands + motor.bias[0])
        forces = reach if forces is None else np.clip(reach, *forces)
    law = {"dyntype": "none", "gaintype": "fixed", "biastype": "affine", "ctrllimited": "false"}
    law["gainprm"] = as_text(outfit.stiffness / gear)
    law["biasprm"] = as_text(0, -outfit.stiffness / gear**2, -outfit.damping / gear**2)
    return law if forces is None else law | {"forcelimited": "true", "forcerange": as_text(forces)}


def _mjcf(robot: Skeleton, outfit: Outfit, torques: list[int], findings: Findings) -> Document:
    assets = _assets(robot.scene, outer := _tree(robot.scene))
    spec = read_spec(outer, assets, Findings(robot.source))
    if outfit.soles is not None:
        _keep_soles(spec, robot, outfit.soles)
    for index in torques:
        node, motor = spec["actuator"][index].node, robot.description.actuators[index].motor
        assert motor is not None
        node.tag, node.attributes = "general", node.attributes | _servo(motor, outfit)
    _lay_bumps(outer, outfit.ground)
    return MjcfDocument(outer, assets, findings)


def _urdf(robot: Skeleton, outfit: Outfit, torques: list[int], findings: Findings) -> Document:
    content, scene = robot.scene.to_dict(), robot.description
    parts = {entity["id"]: entity["components"] for entity in content["entities"]}
    if outfit.soles is not None:
        feet = {scene.shapes[shape].body for shape in outfit.soles}
        ghosts = {scene.bodies[body].id for body in robot.bodies if body not in feet}
        for entity in set_stage(content, Findings("")).entities.values():
            if entity.has(schema.Collider) and (body := owner_of(entity)) and body.id in ghosts:
                parts[entity.id][schema.Collider.key]["mask"] = 0
    for index in torques:
        drive = parts[scene.actuators[index].id][schema.Actuator.key]
        drive |= {"mode": "position", "stiffness": outfit.stiffness, "damping": outfit.damping}
        drive.pop("target", None)
    return UrdfDocument(content, findings)


def outfitted(robot: Skeleton, outfit: Outfit) -> Scene:
    """Its bodies, joints and actuators keep their names and their order."""
    scene = robot.description
    torques = [
        index
        for index, own in enumerate(scene.actuators)
        if own.joint is not None and scene.joints[own.joint].id in robot.start and _is_torque(own)
    ]
    edit = _mjcf if is_mjcf(robot.scene) else _urdf
    return _successor(robot.scene, functools.partial(edit, robot, outfit, torques))
