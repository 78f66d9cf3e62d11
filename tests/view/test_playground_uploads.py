"""Folders and zips in the playground. A download reads the scene, and compiles nothing."""

import json
import zipfile

import pytest
import uploading
from uploading import CUBE, mjcf_model, packed, urdf_package, zipped

import jaxsim
from jaxsim._playground import uploads
from jaxsim._playground.playground import Playground

pytestmark = pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")


@pytest.fixture
def playground(tmp_path, monkeypatch):
    (tmp_path / "uploads").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "uploads"))
    yield (playground := Playground())
    playground.close()
    assert not list((tmp_path / "uploads").iterdir())


def read(playground, files, **options):
    """The text of the first scene of a folder, or of a zip at that path."""
    is_folder = isinstance(files, dict)
    opened = playground.open("robot", packed(files) if is_folder else files.read_bytes(), is_folder)
    return playground.download(
        json.dumps({"source": opened["source"], "options": options}).encode()
    )


@pytest.mark.parametrize("maker", ["macOS", "PowerShell", "Explorer"])
def test_a_zip_gives_what_its_folder_does(playground, tmp_path, maker):
    for files in (urdf_package(), mjcf_model()):
        whole = read(playground, files)
        assert "mesh" in whole and read(playground, zipped(tmp_path, files, maker)) == whole


@pytest.mark.parametrize(
    "mesh",
    [
        "package://arm_description/meshes/tête.stl",
        "package://renamed/meshes/tête.stl",
        "../meshes/tête.stl",
        "file:///home/someone/ws/arm_description/meshes/tête.stl",
        "C:\\ws\\arm_description\\meshes\\tête.stl",
    ],
)
def test_a_mesh_is_found_in_the_upload_however_it_is_named(playground, mesh):
    assert read(playground, urdf_package(mesh), floating=True) == read(
        playground, urdf_package(), floating=True
    )


def test_no_path_of_a_scene_leaves_the_upload(playground, tmp_path, monkeypatch):
    outside = uploading.write(tmp_path, {"private/own.stl": CUBE, "private/own.xml": b"<mujoco/>"})
    monkeypatch.setenv("ROS_PACKAGE_PATH", str(tmp_path))
    monkeypatch.chdir(outside)
    up = "../../../../private"  # From a folder that is two down in the upload.
    (outside / "own.bin").write_bytes(b"\0" * 36)
    gltf = {"buffers": [{"uri": f"{up}/own.bin", "byteLength": 36}]}
    borrowing = urdf_package("../meshes/a.gltf")
    borrowing["arm_description/meshes/a.gltf"] = json.dumps(gltf).encode()
    named = [f"{up}/own.stl", f"{outside}/own.stl"]
    wrapped = {"mujoco": '<mujoco><include file="own.xml"/></mujoco>'}
    for files in (
        *map(urdf_package, [*named, f"file://{outside}/own.stl", "package://private/own.stl"]),
        borrowing,
        *(mjcf_model(mesh=name) for name in named),
        mjcf_model(include=f"{outside}/own.xml"),
        mjcf_model(include=f"{up[3:]}/own.xml"),
        {"a.json": json.dumps(wrapped).encode()},
        {"a.json": json.dumps(wrapped | {"folder": str(outside)}).encode()},
    ):
        options = {"floating": True} if "arm_description/urdf/arm.urdf" in files else {}
        with pytest.raises(jaxsim.SceneError, match=r"not found.*Open a folder") as refusal:
            read(playground, files, **options)
        assert "jaxsim-upload" not in str(refusal.value)
        # Without the playground, the same path does lead to the file.
        if "a.json" not in files and files is not borrowing:
            uploading.write(copy := tmp_path / "plain" / "copy", files)
            jaxsim.load(copy / uploads.scenes_among("", files)[0], **options)


@pytest.mark.parametrize("name", ["../a.urdf", "a/../../a.urdf", "..\\a.urdf", "C:/a.urdf", "{}/a"])
def test_no_file_is_written_outside_the_upload(playground, tmp_path, name):
    files = urdf_package() | {name.format(tmp_path): b"<robot/>"}
    for sent in (files, zipped(tmp_path, files, None)):
        with pytest.raises(jaxsim.SceneError, match="outside"):
            read(playground, sent)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["robot.zip"]


def test_an_upload_past_a_limit_is_refused(playground, tmp_path):
    with pytest.raises(jaxsim.SceneError, match="10,000 files"):
        read(playground, {f"{index}.urdf": b"" for index in range(uploads.MOST_FILES + 1)})
    with zipfile.ZipFile(path := tmp_path / "large.zip", "w") as archive:
        archive.writestr("a.urdf", b"")
        archive.filelist[0].file_size = uploads.MOST_BYTES + 1
    with pytest.raises(jaxsim.SceneError, match="256 MiB"):
        read(playground, path)


@pytest.mark.parametrize(
    ("content", "is_folder", "message"),
    [
        (packed({"a/cube.stl": CUBE}), True, "holds no scene"),
        (packed({"a/arm.urdf.xacro": b"<robot/>"}), True, "xacro"),
        (packed({"a.urdf": b"", "a.urdf/b": b""}), True, "could not be stored"),
        (packed({"a.urdf": b"<robot/>"})[:-1], True, "did not arrive whole"),
        (b"PK\3\4", False, "damaged"),
    ],
    ids=range(5),
)
def test_an_upload_with_no_scene_to_open_says_why(playground, content, is_folder, message):
    with pytest.raises(jaxsim.SceneError, match=message):
        playground.open("robot", content, is_folder)


def test_old_uploads_are_deleted(playground, tmp_path):
    first = playground.open("robot", packed(mjcf_model()), is_folder=True)["source"]
    for _ in range(16):
        playground.open("other.json", b"{}")
    assert len(list((tmp_path / "uploads").iterdir())) == 16 and not playground.start()["files"]
    with pytest.raises(jaxsim.SceneError, match="no longer open"):
        playground.download(json.dumps({"source": first}).encode())
