"""Saving a running Rig scene, and carrying on from the file."""

import functools
import json
import pickle

import jsonschema
import numpy as np
import pytest
from rigs import (
    SAMPLES,
    body,
    box,
    close,
    drive,
    entity,
    hinge,
    joint,
    needs_samples,
    scene,
    shipped,
    sphere,
    turn,
    weightless,
)

import jaxsim

NOTE = {"x.acme.note": {"n": [1, None]}}


def link(id, at, k=1, **fields):
    return body(id, k * np.array(at), inertia=k**2 * np.array([2, 3, 4, 0.5, 0, 0]) / 100, **fields)


def machines(k=1, unit="m"):
    """Separate mechanisms that leave all they can to be inferred. `k` units make a metre."""
    zero, swung = (0, 0, 0), turn((1, 2, 3), 40)
    return scene(
        link("wheel", (0, 0, 0), k, spin=(0, 0, 20), rotation=turn((0, 0, 1), 30)),
        hinge("axle", "wheel"),
        link("flipped", (0.3, 0, 1), k, rotation=turn((1, 0, 0), 180)),
        hinge("flip", "flipped", anchorB=(0, 0, k)),
        link("upper", (0.4, 0, 2), k),
        link("lower", (0.4, 0, 0), k, parent="upper", centerOfMass=(0.1 * k, 0, 0)),
        link("shadow", (0, 0, 3), k),
        hinge("shoulder", "upper", anchorB=(0, 0, 2 * k)),
        hinge("elbow", "upper", "lower", damping=0.01 * k**2),
        hinge("copy", "shadow", mimic="elbow", mimicMultiplier=-0.5, mimicOffset=10),
        drive("slow", "shoulder", target=80, maxSpeed=50),
        drive("hold", "elbow"),
        link("cart", (0, 0, 4), k),
        link("pole", (0.2, 0.5, 4), k),
        joint("rail", "slider", "cart", axis=(1, 0.1, 0)),
        hinge("pivot", "pole", "cart", anchorB=zero),
        drive("cruise", "rail", mode="velocity", target=0.3 * k),
        drive("push", "pivot", mode="effort"),
        link("top", (0.3, -0.2, 5), k, rotation=swung, spin=(1, 5, 0)),
        joint("socket", "ball", "top", anchorB=(0, 0, 5 * k)),
        link("bob", (0.5, -0.5, 6), k, rotation=swung),
        joint(
            "spring",
            "spring",
            "bob",
            anchorA=(0, 0.1 * k, 0),
            anchorB=(0, 0, 6 * k),
            stiffness=90,
            damping=0.5,
        ),
        link("weight", (0.6, -0.8, 7), k),
        link("badge", (0.7, -0.8, 7), k, rotation=swung),
        joint("rod", "distance", "weight", anchorB=(0, 0, 7 * k), min=k, max=k),
        joint("glue", "fixed", "badge", "weight"),
        link("crank", (0.15, -0.2, 8), k),
        link("coupler", (0.8, -0.4, 8), k),
        link("rocker", (1.2, -0.2, 8), k),
        hinge("first", "crank", anchorB=(0, 0, 8 * k)),
        hinge("second", "coupler", "crank", anchorA=(-0.5 * k, 0, 0)),
        hinge("third", "rocker", "coupler", anchorB=(0.5 * k, 0, 0)),
        hinge("fourth", "rocker", anchorB=(1.1 * k, 0, 8 * k)),
        gravity=(0, -9.81 * k, 0),
        unit=unit,
    )


def continued(world, folder, **options):
    """The second of two seconds, unbroken and after saving and loading; and the loaded scene."""
    whole = world.run(2, **options)
    world.run(1, 300, **options).final.save(folder / "later.rig")
    later = jaxsim.load(folder / "later.rig")
    options.pop("controls", None), options.pop("dt", None)  # The file holds them now.
    rest = later.run(1, **options)
    assert (whole.status, rest.status) == ("ok", "ok")
    return whole, rest, later


def worst(whole, rest, later, field):
    """The largest difference in that second."""
    parts = [(whole.body(name), rest.body(name)) for name in later.bodies]
    parts += [(whole.joint(name), rest.joint(name)) for name in later.joints]
    return max(abs(a[field][-len(b[field]) :] - b[field]).max() for a, b in parts if field in a)


@pytest.mark.parametrize(
    ("make", "options"),
    [
        (functools.partial(shipped, "chain2"), {}),
        (functools.partial(shipped, "chain8"), {}),
        (machines, {}),
        (functools.partial(machines, 1000, "mm"), {"controls": {"push": 0.4}, "dt": 5e-4}),
    ],
    ids=["chain2", "chain8", "machines", "millimetres"],
)
def test_jointed_scenes_continue_as_if_unbroken(tmp_path, make, options):
    whole, rest, later = continued(make(), tmp_path, **options)
    assert later.warnings == []
    assert worst(whole, rest, later, "position") < 1e-6
    assert worst(whole, rest, later, "rotation") < 1e-6


@pytest.mark.parametrize("name", ["cube", "mallet"])
def test_scenes_with_contacts_continue_within_a_millimetre(tmp_path, name):
    assert worst(*continued(shipped(name), tmp_path), "position") < 1e-3


def components(world, name):
    return next(e["components"] for e in world.to_dict()["entities"] if e["id"] == name)


@pytest.mark.parametrize(
    ("kind", "fields", "start"),
    [
        ("hinge", {"max": 90, "position": 90.001}, np.radians(90.001)),
        ("hinge", {"max": 90, "position": 90.1}, np.pi / 2),
        ("slider", {"min": 0, "max": 0.04, "position": -1e-5}, -1e-5),
        ("slider", {"min": 0, "max": 1e-4, "position": -1e-5}, 0),
        ("distance", {"max": 1, "position": 1 + 1e-5}, 1 + 1e-5),
        ("distance", {"min": 1, "max": 1, "position": 1 + 1e-5}, 1),
    ],
)
def test_a_joint_saved_a_little_way_into_its_stop_starts_there(kind, fields, start):
    world = scene(link("bob", (1, 0, 0)), joint("stop", kind, "bob", **fields))
    close(world._loaded.built.joints["stop"].position, start, 1e-14)


def test_the_saved_file_counts_turns_and_can_be_edited():
    later = machines().run(1).final
    close(later.parameters()["axle.position"], 30 + np.degrees(20), 0.1)
    close(later.parameters()["slow.target"], 80)
    close(components(later, "slow")["x.jaxsim.actuator"]["setPoint"], 50, 1e-9)
    pushed = later.replace({"axle.velocity": 0, "bob.velocity.z": 3}).run(0.001)
    close(pushed.joint("axle")["velocity"], 0, 1e-9)
    close(pushed.body("bob")["velocity"][0, 2], 3, 1e-12)


@pytest.mark.parametrize("scale", [(2, 2, 2), (1, 2, -3)])
def test_bodies_keep_their_poses_and_shapes_under_moving_scaled_parents(tmp_path, scale):
    alone = {"mask": 0}
    world = scene(
        entity("shelf", (1, 2, 3), rotation=turn((1, 1, 0), 50), scale=(0.5,) * 3),
        body("carrier", (10, 0, 0), box(**alone), scale=scale, parent="shelf", spin=(1, 2, 0)),
        body(
            "rider",
            (0, 50, 0),
            box(10, 20, 30, offset=(5, 0, 0), **alone),
            parent="carrier",
            spin=(3, 1, 2),
        ),
        entity("bump", (0, 40, 0), sphere(10, **alone), parent="rider"),
        body("post", (0, 0, 70), box(**alone), parent="rider", bodyType="static"),
        entity(
            "walker",
            parent="carrier",
            shape=sphere(**alone),
            character={"radius": 1, "height": 3, "velocity": (9, 0, 0)},
        ),
        gravity=(0, -98, 0),
        unit="cm",
    )
    whole, rest, later = continued(world, tmp_path)
    assert set(later.warnings) <= set(world.warnings)
    assert worst(whole, rest, later, "position") < 1e-11
    assert worst(whole, rest, later, "rotation") < 1e-11


def snapping():
    ramp = {"clip": "clip", "times": [0, 1], "values": [0, 1], "stride": 1, "propertyKey": "target"}
    extras = {
        "clip": {"rig.anim.clip": {"duration": 1}},
        "ramp": {"rig.anim.track": {**ramp, "target": "motor"}},
        "take": {"rig.sim.episode": {"clip": "clip", "actions": ["ramp"]}},
        "mind": {"rig.ai.policy": {"actions": ["motor"], "observations": ["heavy"]}},
    }
    draw = {"min": 1, "max": 2}
    entities = [
        link("heavy", (0, -1, 0), mass=100),
        link("light", (1, 0, 0)),
        hinge("weak", "heavy", breakForce=0.1),
        hinge("follower", "light", mimic="weak", mimicMultiplier=2),
        drive("motor", "weak"),
        entity("strength", domain={"target": "weak", "propertyKey": "breakForce", **draw}),
        entity("weight", domain={"target": "heavy", "propertyKey": "mass", **draw}),
        *({"id": name, "components": own} for name, own in extras.items()),
    ]
    entities[4]["components"] |= NOTE
    return scene(*entities)


def test_a_broken_joint_goes_with_all_that_refers_to_it(tmp_path):
    whole, rest, later = continued(snapping(), tmp_path)
    assert whole.joint("weak")["broken"][-1]
    assert worst(whole, rest, later, "position") < 1e-9
    ids = [entity["id"] for entity in later.to_dict()["entities"]]
    assert ids == ["world", "heavy", "light", "follower", "motor", "weight", "clip", "take", "mind"]
    assert components(later, "motor") == NOTE
    assert components(later, "take")["rig.sim.episode"]["actions"] == []
    assert components(later, "mind")["rig.ai.policy"] == {"actions": [], "observations": ["heavy"]}
    assert "mimic" not in components(later, "follower")["rig.sim.joint"]


def test_the_latest_sensor_samples_are_saved_in_the_documents_units():
    probe = body(
        "probe", (0, 200, 0), sphere(), turn((1, 0, 0), -90), spin=(0, 1, 0), gravityScale=0.5
    )
    probe["components"] |= {"rig.sensor.imu": {}, "rig.sensor.range": {"distance": 7}}
    ground = entity("ground", (0, -50, 0), box(500, 50, 500))
    later = scene(probe, ground, gravity=(0, -400, 0), unit="cm").run(1, 300).final
    close(components(later, "probe")["rig.sensor.range"]["distance"], 100, 1e-9)
    close(
        components(later, "probe")["rig.sensor.imu"]["angularVelocityDegrees"],
        [0, 0, np.degrees(1)],
        1e-9,
    )
    missed = later.replace({"ground.position.x": 1000}).run(0).final
    assert components(missed, "probe")["rig.sensor.range"] == {}


def test_saving_raises_the_version_and_keeps_the_rest():
    entities = [body("b", shape=sphere()), {"id": "note", "components": NOTE}]
    written = {"rig": "0.34.0", "document": {"author": "Zoë"}, "entities": entities}
    world = jaxsim.from_dict(written)
    saved = pickle.loads(pickle.dumps(world.run(0.1))).final.to_dict()
    assert (saved["rig"], saved["document"]) == ("0.36.0", written["document"])
    assert saved["entities"][1] == entities[1]
    assert world.to_dict() == written
    assert jaxsim.from_dict({**written, "rig": "1.2.3"}).run(0).final.to_dict()["rig"] == "1.2.3"


def test_what_an_import_left_out_is_still_said_after_an_edit_and_a_run(tmp_path):
    mesh = '<collision><geometry><mesh filename="lost.stl"/></geometry></collision>'
    (tmp_path / "r.urdf").write_text(f'<robot name="r"><link name="base">{mesh}</link></robot>')
    later = jaxsim.load(tmp_path / "r.urdf").replace({"world.gravity.z": -1}).run(0).final
    assert sum("lost.stl" in warning for warning in later.warnings) == 1


def test_a_run_that_ended_non_finite_cannot_be_saved():
    with pytest.warns(RuntimeWarning):
        run = weightless(body("b", shape=sphere(), velocity=(1e300, 0, 0)), dt=1e10).run(1e10)
    with pytest.raises(jaxsim.SceneError, match="non-finite"):
        run.final.to_dict()


def schema_errors(document):
    """Against the envelope's schema, and that of every component that has one."""
    folder = SAMPLES / "schemas"
    schemas = {p.name: json.loads(p.read_text("utf-8")) for p in folder.iterdir()}

    def local(node, file):
        if not isinstance(node, dict):
            return node
        if "$ref" in node:
            name, _, pointer = node["$ref"].removeprefix("./").partition("#")
            return {"$ref": f"#/$defs/{name or file}{pointer}"} if (name or file) in schemas else {}
        return {key: local(x, file) for key, x in node.items() if key not in ("$id", "$schema")}

    whole = local(schemas["rig.document.schema.json"], "rig.document.schema.json")
    known = {name.removesuffix(".schema.json"): local({"$ref": "#"}, name) for name in schemas}
    whole["properties"]["entities"]["items"]["properties"]["components"]["properties"] = known
    whole["$defs"] = {name: local(own, name) for name, own in schemas.items()}
    return [error.message for error in jsonschema.Draft202012Validator(whole).iter_errors(document)]


@needs_samples
@pytest.mark.parametrize("name", ["robot-lab", machines, snapping])
def test_saved_files_are_valid_rig(name):
    world = name() if callable(name) else jaxsim.load(SAMPLES / f"{name}.json")
    saved = world.run(0.5).final.to_dict()
    assert schema_errors(saved) == []
    moving = next(e["components"] for e in saved["entities"] if "rig.sim.joint" in e["components"])
    moving["rig.sim.joint"]["anchorA"] = [0, 0]
    assert len(schema_errors(saved)) == 1
