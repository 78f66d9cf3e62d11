"""Stock robots that stand on position drives, in jaxsim and as their twins in MuJoCo."""

import warnings
from typing import NamedTuple
from xml.etree import ElementTree

import numpy as np
from scipy.spatial.transform import Rotation

import jaxsim
from bench.robot_data import robots_folder
from jaxsim._formats.urdf.packages import MeshFinder

STEP, FRICTION, HULL_VERTICES = 0.001, 0.5, 64  # What jaxsim gives a URDF robot.


class Stance(NamedTuple):
    urdf: str
    srdf: str
    pose: str  # The name of a <group_state> there.
    root: str
    height: float  # m, of the root's origin: the feet start about 1 mm above the floor.
    stiffness: float  # N m/rad, of every drive.
    damping: float  # N m s/rad


STANCES = {
    "a1": Stance(
        "a1_description/urdf/a1.urdf", "a1_description/srdf/a1.srdf", "standing",
        "base", 0.267, 100, 2,
    ),
    "go1": Stance(
        "go1_description/urdf/go1.urdf", "go1_description/srdf/go1.srdf", "standing",
        "base", 0.275, 100, 2,
    ),
    "talos": Stance(
        "talos_data/robots/talos_reduced.urdf", "talos_data/srdf/talos.srdf", "half_sitting",
        "base_link", 1.021, 3000, 30,
    ),
}  # fmt: skip


def _angles(stance: Stance) -> dict[str, float]:
    srdf = ElementTree.parse(robots_folder() / stance.srdf)
    joints = srdf.findall(f"group_state[@name='{stance.pose}']/joint")
    values = {joint.attrib["name"]: joint.attrib["value"] for joint in joints}
    return {name: float(value) for name, value in values.items() if name != "root_joint"}


def standing(name: str) -> jaxsim.Scene:
    """Each drive holds the angle at which its joint starts."""
    stance = STANCES[name]
    drives = {"*": {"stiffness": stance.stiffness, "damping": stance.damping}}
    pose = {f"{joint}.position": angle for joint, angle in _angles(stance).items()}
    with warnings.catch_warnings(action="ignore", category=jaxsim.SceneWarning):
        robot = jaxsim.load(robots_folder() / stance.urdf, floating=True, drives=drives)
        return robot.replace(pose | {f"{stance.root}.position.z": stance.height})


def root_height(name: str, scene: jaxsim.Scene, seconds: float, **options) -> float:
    """Of the root link's origin, after so long."""
    root, run = STANCES[name].root, scene.run(seconds, round(seconds / scene.dt), **options)
    assert run.status == "ok", run.status
    centre = [scene.parameters()[f"{root}.centerOfMass.{axis}"] for axis in "xyz"]
    position, rotation = (np.array(run.body(root)[key][-1]) for key in ("position", "rotation"))
    return float((position - Rotation.from_quat(rotation).apply(centre))[2])


def mujoco_twin(name: str):
    """An `MjModel` of the same URDF file, whose first keyframe is the stance.

    MuJoCo reads the joints' damping, friction, stops and effort limits from the file itself.
    """
    import mujoco

    stance = STANCES[name]
    path, angles = robots_folder() / stance.urdf, _angles(stance)
    spec = mujoco.MjSpec.from_file(str(path))
    spec.option.timestep = STEP
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # It refuses the inertias of Go1's root and Talos's grippers as they are written.
    spec.compiler.balanceinertia = True
    spec.body(stance.root).fullinertia[:3] += 1e-12
    spec.strippath = False
    files = ElementTree.parse(path).iterfind("link/collision/geometry/mesh")
    names = [mesh.attrib["filename"] for mesh in files]
    found = [own.path for own in map(MeshFinder(path.parent, names).find, names)]
    by_name = {file.name: str(file) for file in found}
    for mesh in spec.meshes:
        mesh.file = by_name.get(mesh.file.rpartition("/")[2], mesh.file)
        mesh.maxhullvert = HULL_VERTICES

    for geom in spec.geoms:
        geom.conaffinity, geom.friction[0] = 0, FRICTION  # So it meets only the floor.
    floor = spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=[0, 0, 1])
    floor.friction[0] = FRICTION

    joints = [joint.name for joint in spec.joints]
    for joint in joints:
        drive = spec.add_actuator(name=joint, target=joint, trntype=mujoco.mjtTrn.mjTRN_JOINT)
        drive.set_to_position(stance.stiffness, stance.damping)
    spec.body(stance.root).add_freejoint()
    targets = [angles.get(joint, 0.0) for joint in joints]
    spec.add_key(qpos=[0, 0, stance.height, 1, 0, 0, 0, *targets], ctrl=targets)
    return spec.compile()
