"""Which file a URDF mesh is, which way up it lies, and what happens if it is missing."""

import functools
import os

import numpy as np
import pytest
import trimesh
from hollows import block, hulls
from rigs import close
from robots import collision, inertial, joint, link, load_text, robot

import jaxsim

BALL = collision('<sphere radius="0.1"/>')
LOST = collision('<mesh filename="lost.stl"/>')


@pytest.fixture
def load(tmp_path, monkeypatch):
    for variable in ("ROS_PACKAGE_PATH", "AMENT_PREFIX_PATH"):
        monkeypatch.delenv(variable, raising=False)
    return functools.partial(load_text, tmp_path)


def naming(*filenames):
    meshes = (collision(f'<mesh filename="{name}"/>') for name in filenames)
    return robot(link("part", inertial(), *meshes))


def package(folder, name=None, size=None):
    folder.mkdir(parents=True, exist_ok=True)
    if name:
        (folder / "package.xml").write_text(f"<package><name> {name} </name></package>")
    if size:
        trimesh.creation.box([size] * 3).export(folder / "m.stl")


def sizes(scene):
    return [np.ptp(own.hull.vertices) for own in hulls(scene)]


@pytest.mark.parametrize("manifest", ["b", None])
def test_a_mesh_is_not_taken_from_another_package(load, tmp_path, manifest):
    package(tmp_path / "b", manifest, 1)
    text = naming("package://a/m.stl", *["package://b/m.stl"] * (manifest is None))
    with pytest.raises(jaxsim.SceneError, match=r"a/m\.stl' was not found"):
        load(text, "b/urdf/r.urdf", floating=True)


def test_nor_if_a_folder_has_the_packages_name(load, tmp_path):
    package(tmp_path / "a")
    package(tmp_path / "b", None, 1)
    with pytest.raises(jaxsim.SceneError, match="not found in"):
        load(naming("package://a/m.stl"), "b/urdf/r.urdf", floating=True)


def test_nor_from_a_package_that_another_of_its_name_hides(load, tmp_path, monkeypatch):
    package(tmp_path / "over" / "a", "a")
    package(tmp_path / "under" / "a", "a", 1)
    tops = (str(tmp_path / name) for name in ("over", "under"))
    monkeypatch.setenv("ROS_PACKAGE_PATH", os.pathsep.join(tops))
    with pytest.raises(jaxsim.SceneError, match=r"not found in .*over"):
        load(naming("package://a/m.stl"), floating=True)


def test_a_renamed_package_is_known_by_its_manifest_or_else_draws_a_warning(load, tmp_path):
    package(tmp_path / "download", None, 1)
    (warning,) = load(naming("package://a/m.stl"), "download/urdf/r.urdf").warnings
    assert "'download' is taken for it" in warning
    package(tmp_path / "download", "a")
    package(tmp_path / "hand-main", "hand", 2)
    world = load(naming("package://a/m.stl", "package://hand/m.stl"), "download/urdf/r.urdf")
    assert sizes(world) == [1, 2] and not world.warnings


def test_the_package_path_is_searched_downwards(load, tmp_path, monkeypatch):
    top = tmp_path / "ws"
    package(top / "vendor" / "robots" / "checkout", "a", 2)
    for decoy in (".hidden/a", "ignored/a", "other/a"):
        package(top / decoy, "a", 1)
    package(top / "other", "other")
    package(top / "a", "renamed", 1)
    (top / "ignored" / "CATKIN_IGNORE").touch()
    (top / "loop").symlink_to(top)
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(top))
    assert sizes(load(naming("package://a/m.stl"))) == [2]


@pytest.mark.parametrize("form", ["glb", "embedded", "beside"])
def test_gltf_is_turned_from_y_up_to_z_up(load, tmp_path, form):
    drawn, name = trimesh.Scene(), "a.glb" if form == "glb" else "model.gltf"
    drawn.add_geometry(block((0, 0, 0), (1, 2, 3)), transform=np.eye(4) + np.eye(4, k=3))
    if form == "glb":
        drawn.export(tmp_path / name)
    else:
        for file, content in drawn.export(
            file_type="gltf", embed_buffers=form == "embedded"
        ).items():
            (tmp_path / file).write_bytes(content)
    (shape,) = hulls(load(naming(name), floating=True))
    close(
        [shape.hull.vertices.min(axis=0), shape.hull.vertices.max(axis=0)], [[1, -3, 0], [2, 0, 2]]
    )
    if form == "beside":
        next(tmp_path.glob("*.bin")).unlink()
        assert ".bin', which was not found" in load(naming(name)).warnings[0]


def chain(first, last, kind="continuous"):
    links = link("a", inertial(), first), link("b", inertial()), link("c", inertial(), last)
    return robot(*links, joint("j", "continuous", "a", "b"), joint("k", kind, "b", "c", at="1 0 0"))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (chain(LOST, ""), {"floating": True}),
        (chain(LOST, BALL, "floating"), {}),
        (chain(BALL, LOST, "floating"), {}),
        (chain(LOST, LOST), {"self_collision": True}),
        (chain(collision('<cone radius="1"/>'), ""), {"floating": True}),
        (chain(collision('<box size="1 1 0"/>'), BALL, "floating"), {}),
    ],
    ids=range(6),
)
def test_a_missing_shape_that_could_touch_something_is_an_error(load, text, options):
    with pytest.raises(jaxsim.SceneError, match=r"can touch something.*skip_missing=True"):
        load(text, **options)
    assert "not simulated: its" in load(text, skip_missing=True, **options).warnings[0]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        (chain(LOST, BALL), {}),
        (chain(LOST, "", "floating"), {}),
        (chain(LOST, BALL, "fixed"), {"self_collision": True}),
        (chain(LOST, "").replace('"a"', '"world"'), {"floating": True}),
    ],
    ids=range(4),
)
def test_one_that_could_touch_nothing_is_a_warning(load, text, options):
    (warning,) = load(text, **options).warnings
    assert "lost.stl" in warning
