"""Folders of robots, and the zips that people make of them."""

import json
import unicodedata
import zipfile

import trimesh
from robots import collision, inertial, joint, link, robot

CUBE = trimesh.creation.box([0.2, 0.2, 0.2]).export(file_type="stl")


def arm(mesh):
    shape = collision(f'<mesh filename="{mesh}"/>', at="0.5 0 0")
    limit = '<limit lower="-1" upper="2" effort="50" velocity="3"/>'
    hinge = joint("elbow", "revolute", "base", "arm", limit)
    return robot(
        link("base", inertial()), link("arm", inertial(at="0.5 0 0"), shape), hinge
    ).encode()


def urdf_package(mesh="package://many-robots/robots/arm_description/meshes/tête.stl"):
    return {"arm_description/urdf/arm.urdf": arm(mesh), "arm_description/meshes/tête.stl": CUBE}


def mjcf_model(include="parts/lever.xml", mesh="cube.stl"):
    lever = f"""<mujoco><compiler angle="radian"/><option gravity="0 0 0"/>
      <asset><mesh name="cube" file="{mesh}"/></asset>
      <worldbody><body name="lever"><joint name="pivot" axis="0 1 0" range="-1 1"/>
        <geom type="mesh" mesh="cube" pos="0.3 0 0"/></body></worldbody>
      <actuator><position name="servo" joint="pivot" kp="80" kv="16"/></actuator></mujoco>"""
    scene = f"""<mujoco model="lever"><include file="{include}"/>
      <keyframe><key name="raised" qpos="-0.5" ctrl="-0.5"/><key qpos="1"/></keyframe></mujoco>"""
    return {
        "lever/parts/lever.xml": lever.encode(),
        "lever/parts/cube.stl": CUBE,
        "lever/scene.xml": scene.encode(),
        "lever/package.xml": b"<package><name>lever</name></package>",
        "lever/notes.json": b'{"version": 2}',
    }


def write(folder, files):
    """The one folder that they are all in."""
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return folder / name.split("/")[0]


def packed(files):
    """As the page sends a folder."""
    index = json.dumps([[name, len(content)] for name, content in files.items()])
    return index.encode() + b"\n" + b"".join(files.values())


class _Unmarked(zipfile.ZipInfo):
    """A member whose name is in `encoding`, with no flag to say so."""

    encoding = "utf-8"

    def _encodeFilenameFlags(self):
        return self.filename.encode(self.encoding), self.flag_bits


def zipped(folder, files, maker):
    if maker == "macOS":
        files = {unicodedata.normalize("NFD", name): x for name, x in files.items()}
        forks = {"__MACOSX/{}/._{}".format(*name.rsplit("/", 1)): b"\0\5\26\7" for name in files}
        files |= forks | {f"{next(iter(files)).split('/')[0]}/.DS_Store": b"\0"}
    elif maker == "PowerShell":
        files = {name.replace("/", "\\"): x for name, x in files.items()}
    elif maker == "Explorer":  # Of the folder's contents.
        files = {name.partition("/")[2]: x for name, x in files.items()}
    with zipfile.ZipFile(path := folder / "robot.zip", "w") as archive:
        for name, content in files.items():
            member = _Unmarked(name)
            member.encoding = "cp437" if maker == "Explorer" else "utf-8"
            archive.writestr(member, content, zipfile.ZIP_DEFLATED)
    return path
