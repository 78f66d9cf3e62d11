"""Calls that a newcomer gets wrong, and what is said of them."""

import unicodedata

import pytest
from planes import disc, point, scene
from rigs import body, sphere
from rigs import scene as rig

import jaxsim
from jaxsim import SceneError

STONE = scene(point("stone", (0, 0)))


@pytest.mark.parametrize(
    "call", [jaxsim.step, jaxsim.observe, lambda *pair: jaxsim.rollout(*pair, 1)]
)
def test_the_engine_takes_only_a_model_and_its_state(call):
    model, state = STONE.compile()
    other = scene(point("a", (0, 0)), point("b", (1, 0))).initial_state()
    for pair in ((STONE, state), (state, model), (model, other)):
        with pytest.raises(SceneError, match=r"model, state = scene\.compile"):
            call(*pair)


@pytest.mark.parametrize("name", ["stone.html", "stone.PNG", "stone.csv"])
def test_a_scene_is_not_saved_as_a_picture_or_a_table(tmp_path, name):
    with pytest.raises(SceneError, match=r"End it in \.json"):
        STONE.save(tmp_path / name)
    assert not any(tmp_path.iterdir())


def test_a_table_is_not_taken_for_a_broken_scene():
    with pytest.raises(SceneError, match="Is this a table"):
        jaxsim.from_json("t,y\n0,1\n")


def test_a_density_is_no_parameter_beside_a_stated_mass():
    dense = rig(body("ball", shape=sphere(density=2)))
    assert dense.parameters()["ball.density"] == 2
    with pytest.raises(SceneError, match=r"no parameter named 'ball\.density'"):
        dense.replace({"ball.mass": 1}).replace({"ball.density": 3})


def test_one_number_for_a_pair_is_shown_the_parts():
    with pytest.raises(SceneError, match=r"found one number.* such as 'puck\.velocity\.0'"):
        scene(disc("puck", (0, 0), 1)).replace({"puck.velocity": 1})


def test_names_that_look_alike_are_told_apart():
    with pytest.raises(SceneError, match="Its accents are encoded otherwise"):
        scene(point("bille é", (0, 0))).replace({unicodedata.normalize("NFD", "bille é.mass"): 1})


def test_sampling_too_seldom_to_see_any_motion_draws_a_warning():
    with pytest.warns(jaxsim.SceneWarning, match="only its start is sampled"):
        jaxsim.sweep(STONE, until=10 * STONE.dt, record_every=11)
