"""Links without mass or inertia stay as they are written, also in a saved Rig document."""

import jax
import numpy as np
import pytest
from rigs import DT, close
from robots import components, inertial, joint, link, load_text, robot

import jaxsim

SINGULAR = "x.jaxsim.rigidbody"
SPECK = """<inertial><mass value="1e-6"/>
    <inertia ixx="1e-6" ixy="1e-6" ixz="1e-6" iyy="1e-6" iyz="1e-6" izz="1e-6"/></inertial>"""
SPECK_ON_TRUNK = robot(
    link("base", SPECK), link("trunk", inertial(5)), joint("weld", "fixed", "base", "trunk")
)


def gimbal(bob):
    return robot(
        link("base"),
        link("cross"),
        link("bob", bob),
        joint("turn", "continuous", "base", "cross", axis="1 0 0"),
        joint("lean", "continuous", "cross", "bob"),
    )


POINT_ON_GIMBAL = gimbal(inertial(2, "0 0 -1", (0, 0, 0)))


def inertia_of(scene, name):
    return [scene.parameters()[f"{name}.inertia.{part}"] for part in range(6)]


def test_a_massless_link_and_a_point_mass_are_as_written_and_are_saved_so(tmp_path):
    scene = load_text(tmp_path, POINT_ON_GIMBAL)
    scene.save(tmp_path / "saved.rig")
    for own in (scene, jaxsim.load(tmp_path / "saved.rig")):
        assert own.warnings == []
        assert [own.parameters()[f"{name}.mass"] for name in ("cross", "bob")] == [0, 2]
        assert inertia_of(own, "cross") == inertia_of(own, "bob") == [0] * 6
    # Other programs read a plain rigidbody, whose mass and inertia may not be 0.
    assert components(scene, "cross")["rig.sim.rigidbody"].keys() == {"centerOfMass"}
    assert components(scene, "bob")["rig.sim.rigidbody"].keys() == {"mass", "centerOfMass"}


def test_a_massless_link_can_be_given_a_mass_and_an_inertia(tmp_path):
    scene = load_text(tmp_path, POINT_ON_GIMBAL)
    edited = scene.replace({"cross.mass": 3, "cross.inertia": [1, 1, 1, 0, 0, 0]})
    assert components(edited, "cross")[SINGULAR] == {"mass": 3, "inertia": [1, 1, 1, 0, 0, 0]}
    status = jax.vmap(lambda moment: scene.initial_state({"bob.inertia.0": moment}).status)
    assert status(np.array([0, 1, -1.0])).tolist() == [0, 0, jaxsim.Status.INVALID_PARAMETER]


def test_a_root_with_six_equal_entries_loads_as_written(tmp_path):
    scene = load_text(tmp_path, SPECK_ON_TRUNK, floating=True)
    assert scene.parameters()["base.mass"] == 1e-6
    assert inertia_of(scene, "base") == [1e-6] * 6


def test_a_root_with_six_equal_entries_just_turns(tmp_path):
    scene = load_text(tmp_path, SPECK_ON_TRUNK, floating=True)
    run = scene.replace({"base.angularVelocityDegrees.z": 30}).run(100 * DT)
    # The root's products of inertia tilt the principal axis by about 1e-6 / 0.05 rad.
    close(run.body("trunk")["angular_velocity"], [0, 0, np.radians(30)], 1e-5)


@pytest.mark.parametrize(
    ("moments", "expected"),
    [
        ((-5e-20, 0.1, 0.1), (0, 0.1, 0.1)),
        ((-5e-5, 0.1, 0.1), (0, 0.1, 0.1)),
        ((-5e-20, 0, 5e-20), (0, 0, 0)),
        ((-5e-20, -5e-20, -5e-20), (0, 0, 0)),
    ],
)
def test_a_negative_moment_that_rounding_explains_is_zero(tmp_path, moments, expected):
    scene = load_text(tmp_path, gimbal(inertial(0.3, "0 0 -1", moments)))
    close(inertia_of(scene, "bob"), [*expected, 0, 0, 0], 1e-18 * max(expected))


@pytest.mark.parametrize("moments", [(-0.002, 0.1, 0.1), (-1e-9, 0, 1e-9), (-1, -1, -1)])
def test_a_negative_moment_is_refused_with_the_name_of_its_link(tmp_path, moments):
    bad = inertial(0.3, moments=moments)
    lent = robot(link("base"), link("bob", bad), joint("weld", "fixed", "base", "bob"))
    for text in (gimbal(bad), lent):
        with pytest.raises(jaxsim.SceneError, match="the inertia of 'bob' has the principal"):
            load_text(tmp_path, text, floating=True)


@pytest.mark.parametrize(
    ("plain", "singular", "words"),
    [
        ({"mass": 0}, None, "rig.sim.rigidbody.mass"),
        ({"inertia": [0, 1, 1, 0, 0, 0]}, None, "not positive definite"),
        ({}, {"inertia": [1, 1, 1, 2, 0, 0]}, "a principal moment is negative"),
        ({}, {"inertia": [0, 0, 0, 1, 0, 0]}, "a principal moment is negative"),
        ({}, {"mass": 0, "inertia": [1, 1, 1, 0, 0, 0]}, "without mass has no inertia"),
        ({"mass": 1}, {"mass": 0, "inertia": [0] * 6}, "states it too"),
    ],
)
def test_a_rig_body_with_impossible_mass_properties_is_refused(plain, singular, words):
    parts = {"rig.sim.rigidbody": plain} | ({SINGULAR: singular} if singular else {})
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.from_dict({"rig": "1.0.0", "entities": [{"id": "it", "components": parts}]})
