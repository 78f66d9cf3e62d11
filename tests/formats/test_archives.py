"""`.rigz` files, as people and their file managers make them."""

import io
import json
import stat
import struct
import zipfile

import pytest
from rigs import body, document, sphere

import jaxsim
from jaxsim._formats.limits import ARCHIVE_BYTES, ARCHIVE_MEMBERS

WRITTEN = json.loads(json.dumps(document(body("ball", shape=sphere()))))
TEXT = json.dumps(WRITTEN)
USUAL = {"robot.rig": TEXT, "data/tür.png": b"\x89PNG", "data/parts/hand.rig": "{}"}


def zipped(members, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", compression) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def indexed(content, offset, form, value):
    """With one field changed in the index entry of the first member."""
    changed = bytearray(content)
    struct.pack_into(form, changed, content.index(b"PK\x01\x02") + offset, value)
    return bytes(changed)


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


@pytest.fixture
def load(tmp_path):
    def call(content):
        (tmp_path / "scene").write_bytes(content)
        return jaxsim.load(tmp_path / "scene")

    return call


@pytest.mark.parametrize(
    "content",
    [
        zipped(USUAL),
        zipped({**USUAL, "__MACOSX/._robot.rig": "", "._robot.rig": "", "data/.DS_Store": ""}),
        zipped({k.replace("ü", "##"): v for k, v in USUAL.items()}).replace(b"##", "ü".encode()),
        zipped({k.replace("/", "\\"): v for k, v in USUAL.items()} | {"Thumbs.db": ""}),
        zipped({f"./{k}": v for k, v in USUAL.items()} | {"./robot.rig": TEXT.encode("utf-16")}),
    ],
    ids=["plain", "finder", "unflagged-utf8", "powershell", "dotted-utf16"],
)
def test_an_archive_loads_and_its_sidecars_survive_edits_and_runs(load, tmp_path, content):
    scene = load(content)
    assert (scene.to_dict(), scene.warnings) == (WRITTEN, [])
    scene.replace({"ball.mass": 2}).run(0.01).final.save(tmp_path / "later.RIGZ")
    saved = members(tmp_path / "later.RIGZ")
    assert saved.keys() == {*USUAL, "data/"}
    assert saved["data/tür.png"] == b"\x89PNG"
    assert jaxsim.load(tmp_path / "later.RIGZ").parameters()["ball.mass"] == 2


def test_saving_as_text_says_what_is_left_out(load, tmp_path):
    with pytest.warns(UserWarning, match="saved without data/tür.png"):
        load(zipped(USUAL)).save(tmp_path / "bare.rig")
    assert jaxsim.load(tmp_path / "bare.rig").to_dict() == WRITTEN


def test_only_rig_is_saved_as_an_archive_and_nothing_as_urdf(load, tmp_path):
    bare = load(zipped({"a.rig": TEXT}))
    assert bare.warnings == ["archive: it has no data/ folder"]
    bare.save(tmp_path / "a.rigz")
    assert jaxsim.load(tmp_path / "a.rigz").warnings == []
    for scene, name in ((jaxsim.scenario("atwood"), "b.rigz"), (bare, "b.urdf")):
        with pytest.raises(jaxsim.SceneError, match="cannot be saved as"):
            scene.save(tmp_path / name)


LINK = zipfile.ZipInfo("data/link")
LINK.external_attr = (stat.S_IFLNK | 0o777) << 16
OUTSIDE = ["../a", "data/../../a", "/tmp/a", "C:\\a", "C:a", "..\\a", LINK]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        *((zipped({**USUAL, name: ""}), "outside the archive") for name in OUTSIDE),
        (indexed(zipped(USUAL), 24, "<I", ARCHIVE_BYTES + 1), "limits are 256 MiB"),
        (zipped(dict.fromkeys(map(str, range(ARCHIVE_MEMBERS + 1)), "")), "10,001 files"),
        (indexed(zipped(USUAL), 24, "<I", 10), "damaged"),  # It holds more than it says.
        (zipped(USUAL)[:-4] + b"\xff\0\0\0", "damaged"),  # Its index points before its start.
        (zipped(USUAL)[:-30], "damaged or incomplete"),
        (zipped({f"robot/{k}": v for k, v in USUAL.items()}), "inside the folder 'robot'"),
        (zipped({**USUAL, "other.rig": TEXT}), "both at its root"),
        (zipped({"robot.json": TEXT}), "ends in .rig"),
        (zipped({**USUAL, "./robot.rig": TEXT}), "twice"),
        (indexed(zipped(USUAL), 8, "<H", 1), "password"),
        (zipped(USUAL, zipfile.ZIP_BZIP2), "Deflate"),
        (zipped({"robot.rig": "{,}"}), "robot.rig: line 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_with_its_cause(load, content, words):
    with pytest.raises(jaxsim.SceneError, match=f"scene: .*{words}"):
        load(content)
