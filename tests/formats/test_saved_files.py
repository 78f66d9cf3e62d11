"""Every format and every table, as people really save and mistype them."""

import json
import re
import unicodedata
import zipfile

import jax
import numpy as np
import pytest
import rigs
from mutations import TEXTS

import jaxsim
from jaxsim._sweep.grid import read_grid

IDS = ["bille é.1", unicodedata.normalize("NFD", "Ü.position"), "Cube (1)", "nº  2 in µm", "a (m)"]
KINDS = [*TEXTS, "archive"]
JSON_KINDS = [kind for kind in KINDS if kind != "URDF"]


def reordered(text):
    if text.startswith("<"):
        return re.sub(r'( \w+="[^"]*")((?: \w+="[^"]*")+)', r"\2\1", text)
    return json.dumps(json.loads(text, object_pairs_hook=lambda pairs: dict(pairs[::-1])))


def with_points(text):
    if text.startswith("<"):
        return re.sub(r'(?<=[" ])(\d)(?=[" ])', r"\1.0", text)
    return json.dumps(json.loads(text, parse_int=float))


@pytest.fixture
def load(tmp_path):
    def load(kind, change=str, name="scene", encoding="utf-8"):
        text = TEXTS["Rig" if kind == "archive" else kind]
        content = change(text if kind == "URDF" else json.dumps(json.loads(text), indent=1))
        (path := tmp_path / name).parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode(encoding))
        if kind == "archive":
            with zipfile.ZipFile(path, "w") as archive:
                archive.writestr("scène 1.0.RIG", content.encode(encoding))
                archive.mkdir("data")
        return jaxsim.load(path)

    return load


def assert_same_physics(scene, clean):
    assert scene._loaded.built.model.topology == clean._loaded.built.model.topology
    assert scene.warnings == clean.warnings == []
    leaves = [
        jax.tree.leaves((own._loaded.built.model, own._loaded.built.state))
        for own in (scene, clean)
    ]
    jax.tree.map(np.testing.assert_array_equal, *leaves)


@pytest.mark.parametrize("kind", KINDS)
def test_a_scene_as_people_save_it_is_the_clean_one(load, kind):
    clean = load(kind)
    for way in (
        {"encoding": "utf-8-sig"},
        {"encoding": "utf-16"},
        {"change": lambda text: text.replace("\n", "\r\n")},
        {"change": reordered},
        {"change": with_points},
        *({"name": f"mes scènes.d/v1.2 é{end}"} for end in ("", ".TXT", ".urdf", ".json", ".rigz")),
    ):
        assert_same_physics(scene := load(kind, **way), clean)
        assert scene.parameters() == clean.parameters()
    for name in IDS:
        scene = load(kind, lambda text: text.replace('"ball"', f'"{name}"'))
        assert_same_physics(scene, clean)
        assert scene.replace({f"{name}.mass": 7})._loaded.built.model.bodies.mass.max() == 7


@pytest.mark.parametrize("kind", JSON_KINDS)
@pytest.mark.parametrize(
    ("slip", "words"),
    [
        (r'"mass": 2, "z": [1,]', r"line \d+, column \d+: .*Remove the comma"),
        (r'"mass": 2, "z": {"a": 1,\n}', r"line \d+, column \d+: .*Remove the comma"),
        (r'"mass": 2, "mass": 3', r"\$\..*\[\d\].*\.mass: .*given as 2 and as 3. Keep one"),
        (r'"mass": "2"', r"\$\..*\.mass: .*without quotes"),
        (r'"mass": "2,5"', r"\$\..*\.mass: .*without quotes and with a decimal point"),
        (r'"mass": 2,5', r"line \d+, column \d+: .*decimal point"),
        (r'"mass": .5', r"line \d+, column \d+: .*as in 0.5"),
        (r"mass: 2", r"line \d+, column \d+: .*key in double quotes"),
        (r"“mass”: 2", r"line \d+, column \d+: .*straight double quotes"),
        (r'"Mass": 2', r"\$\..*\[\d\].*Did you mean .mass."),
        (r'"mas": 2', r"\$\..*\[\d\].*Did you mean .mass."),
    ],
)
@pytest.mark.filterwarnings("error")  # A World scene may hold unknown keys, so it only warns.
def test_a_slip_in_json_gets_its_place_and_likely_fix(load, kind, slip, words):
    with pytest.raises((jaxsim.SceneError, UserWarning), match=words):
        load(kind, lambda text: re.sub(r'"mass": [\d.]+', slip, text))


@pytest.mark.parametrize(
    ("kind", "old", "new", "words"),
    [
        ("planar", "-9.81", "-9,81", r"world\.gravity: .*Decimals take a point"),
        ("World", "-9.5", "-9,5", r"sim\.gravity: .*Decimals take a point"),
        ("Rig", "-9.81", "-9,81", r"world\.gravity: .*Decimals take a point"),
        ("planar", '"schema"', '"Schema"', "Is `Schema` meant"),
        ("World", '"version"', '"Version"', "correct 'Version'"),
        ("World", '"dt"', '"dt": 1, "DT"', "Did you mean 'dt'"),
        ("Rig", '"rig"', '"Rig"', "Did you mean 'rig'"),
        ("Rig", "defaultUnit", "defaultunit", "Did you mean 'defaultUnit'"),
        ("Rig", "defaultUnit", "units", "Did you mean 'defaultUnit'"),
        ("Rig", "sim.rigidbody", "sim.rigid_body", "did you mean rig.sim.rigidbody"),
        ("URDF", "inertial", "Inertial", "line 5: .*Did you mean 'inertial'"),
        ("URDF", "rpy", "RPY", "line 6: .*Did you mean 'rpy'"),
        ("URDF", "<mass", "<Mass", "Is <Mass> meant"),
        ("URDF", "value", "Value", "Is Value meant"),
        ("URDF", "0.25", "0,25", r"line 8, <inertia>: .*with \. for decimals"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_no_slip_leaves_a_default_in_silence(load, kind, old, new, words):
    with pytest.raises((jaxsim.SceneError, UserWarning), match=words):
        load(kind, lambda text: text.replace(old, new))


@pytest.mark.parametrize("order", [1, -1])
def test_an_id_that_spells_a_components_name_keeps_its_own_parameters(order):
    ids = ("arm", "arm.collider")[::order]
    scene = rigs.scene(*(rigs.body(name, shape=rigs.sphere()) for name in ids))
    for name in ids:
        assert f"{name}.radius" in scene.parameters()
        radii = scene.replace({f"{name}.radius": 2})._loaded.built.model.shapes.radius
        assert radii[ids.index(name)] == 2


@pytest.mark.parametrize("name", IDS)
@pytest.mark.parametrize("use", ["data", "params", "controls"])
def test_a_table_as_people_save_it_gives_the_clean_numbers(tmp_path, name, use):
    scene = rigs.scene(rigs.body(name, shape=rigs.sphere()))
    first, second = {
        "data": ("t", f"{name}.position.x"),
        "params": (f"{name}.radius", f"{name}.mass"),
        "controls": ("t", f"{name}.motor"),
    }[use]

    def read(path):
        if use == "params":
            axes = read_grid(scene._loaded, {}, False, None, None, path).axes
            return {key: axis.values for key, axis in axes.items()}
        if use == "controls":
            return jaxsim.Recording({"t": [0, 1]}, controls=path).controls
        recording = jaxsim.Recording(path)
        return {key: recording[key] for key in recording.columns}

    (folder := tmp_path / "mes données.d").mkdir()
    for file, text in {
        "clean.csv": f"{first},{second}\n1,0.5\n2,3\n",
        "excel 1.0.TXT": f"\ufeff{first},{second}\r\n1.0,0.5\r\n2.0,3.0\r\n",
        "échangé": f'"{second}";"{first}"\n0,5;1\n3;2',
        "tabs.json": f"{first}\t{second}\n1\t5E-1\n2\t3\n\n",
    }.items():
        (folder / file).write_bytes(text.encode())
        found = {key: values.tolist() for key, values in read(folder / file).items()}
        assert found == {first: [1, 2], second: [0.5, 3]}
