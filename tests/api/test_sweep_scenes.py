"""Many scenes in one call."""

import jax
import numpy as np
import pytest
import rigs
import xarray
from planes import ground, point, scene
from rigs import G, body, close, hinge, sphere

import jaxsim
from jaxsim._base.errors import SceneWarning


def thrown(speed, id="ball", dt=1e-3):
    return scene(point(id, (0, 0), velocity=(speed, 0)), dt=dt)


def dropped(height):
    return scene(ground(), point("ball", (0, height)))


@pytest.fixture
def compilations():
    seen = []

    def note(event, *_, **__):
        seen.extend([event] * event.endswith("backend_compile_duration"))

    jax.monitoring.register_event_duration_secs_listener(note)
    yield seen
    jax.monitoring.unregister_event_duration_listener(note)


def test_files_of_two_structures_compile_twice_and_equal_their_own_runs(tmp_path, compilations):
    for n in range(7):
        thrown(n, f"ball{n % 3}", 1e-3 * (1 + n % 2)).save(tmp_path / f"{n}a.json")
        dropped(0.1 * (n + 1)).save(tmp_path / f"{n}b.json")
    (tmp_path / "3c.json").write_text('{"schema": 1,')
    for other in ("notes.txt", "._0a.json", "old.csv.json"):
        (tmp_path / other).write_text("not a scene")
    with (
        pytest.warns(SceneWarning, match=r"3c\.json is not run: .*line 1"),
        pytest.warns(SceneWarning, match=r"are read, not notes\.txt\.$"),
    ):
        table = jaxsim.sweep(tmp_path, until=0.3)
    assert len(compilations) == 2
    assert table.attrs["outcome"] == "14 ok, 1 invalid scene"
    assert "line 1" in table["error"].sel(scene="3c.json").item()
    for name in table["scene"].values[table["status"] == "ok"]:
        own, row = jaxsim.load(tmp_path / name), table.sel(scene=name)
        for key, values in own.run(0.3, 1).body(ball := own.bodies[-1]).items():
            if "acceleration" not in key:
                close(row[f"{ball}.{key}"], values[-1], 1e-13)
        assert row[f"{'ball0' if ball == 'ball' else 'ball'}.position"].isnull().all()


def test_a_list_may_hold_folders(tmp_path):
    files = [tmp_path / "a" / "1.json", tmp_path / "b" / "1.json", tmp_path / "2.json"]
    for speed, file in enumerate(files):
        thrown(speed).save(file)
    table = jaxsim.sweep([tmp_path / "a", str(tmp_path / "b"), files[2]], until=0.3)
    assert table["scene"].values.tolist() == list(map(str, files))
    close(table["ball.velocity"][:, 0], [0, 1, 2])


def test_planar_and_solid_scenes_share_variables_in_memory_and_on_disk(tmp_path):
    spun = rigs.scene(body("ball", shape=sphere(), velocity=(0, 0, 2), spin=(1, 0, 0)))
    scenes = {"flat": thrown(3), "lost": tmp_path / "lost.json", "solid": spun}
    with pytest.warns(SceneWarning, match="No such file"):
        table, lazy = (jaxsim.sweep(scenes, until=1, out=out) for out in (None, tmp_path / "a.nc"))
    xarray.testing.assert_identical(table, lazy)
    nan = np.nan
    expected = [[3, -G / 2, nan], [nan] * 3, [0, -G / 2, 2]]
    np.testing.assert_allclose(table["ball.position"], expected, atol=1e-11)
    expected = [[nan, nan, 0], [nan] * 3, [1, 0, 0]]
    np.testing.assert_allclose(table["ball.angular_velocity"], expected, atol=1e-11)


def test_parameters_apply_to_each_scene_that_has_them():
    scenes, grid = [thrown(1), thrown(1, "other"), thrown(2)], {"ball.position.x": [0, 5]}
    with pytest.warns(SceneWarning, match="no parameter named"):
        table = jaxsim.sweep(scenes, grid, 1, "ball.position")
    assert table["scene"].values.tolist() == ["t", "t (2)", "t (3)"]
    assert table["status"].values[:, 0].tolist() == ["ok", "invalid scene", "ok"]
    close(table["ball.position"][::2, :, 0], [[1, 6], [2, 7]], 1e-12)


def test_with_parameters_more_scenes_of_a_structure_take_no_more_compilations(
    compilations, monkeypatch
):
    monkeypatch.setattr("jaxsim._sweep.batching._batch_size", lambda *_: 4)  # Less than a scene's.
    grid = {"ball.position.x": [0, 5, 7], "ball.mass": [1, -1]}
    jaxsim.sweep([thrown(0), thrown(1)], grid, 1, "ball.position.x")
    compilations.clear()
    table = jaxsim.sweep([thrown(n, dt=0.1 / n) for n in range(2, 7)], grid, 1, "ball.position.x")
    assert not compilations
    close(table["ball.position.x"][..., 0], np.add.outer(range(2, 7), [0, 5, 7]), 1e-12)
    assert (table["status"] == [["ok", "invalid parameter"]]).all()


def test_a_swept_parameter_brings_the_outputs_that_it_implies():
    puck = rigs.scene(body("puck", shape=sphere(), velocity=(2, 0, 0), mass=1), gravity=(0, 0, 0))
    losses = np.array([0.1, 0.5])  # Of the speed, in a second.
    table = jaxsim.sweep(puck, {"puck.drag": losses}, 0, "puck.force.drag.x")
    close(table["puck.force.drag.x"], 2 * np.log(1 - losses), rtol=rigs.DT)  # A step's decay.
    assert "pivot.broken" in jaxsim.sweep(pendulum(), {"pivot.breakForce": [1]}, 0)


@pytest.mark.parametrize(
    ("scenes", "options", "words"),
    [
        ([], {}, "not an empty list"),
        (__file__, {}, "jaxsim.load"),
        ("missing", {}, "no such folder of scenes. Check the path"),
        (["missing.json"], {}, "No such file"),
        (["missing.json", thrown(1)], {"dt": -1}, "dt: found -1"),
        ([thrown(1), thrown(1, dt=0.01)], {"record_every": 1}, "share no times"),
        ([thrown(1), thrown(1, "b")], {"outputs": ["b.positon"]}, "Did you mean 'b.position'"),
        ([thrown(1)], {"samples": 2}, "Give ranges"),
    ],
)
def test_a_bad_request_is_refused(scenes, options, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.sweep(scenes, until=1, **options)


def test_a_stack_is_each_scenes_own_model_and_state(x64):
    scenes = [thrown(1), thrown(2, "other", 0.002)]
    model, state = jaxsim.stack(scenes)
    path = jax.vmap(lambda *start: jaxsim.rollout(*start, 100, 100))(model, state)
    close(path.body("ball")["position"][:, -1], [[0.1, -G / 200], [0.4, -G / 50]], 1e-13)


def pendulum(**fields):
    return rigs.scene(body("bob", (1, 0, 0), sphere()), hinge("pivot", "bob", **fields))


@pytest.mark.parametrize(
    ("scenes", "words"),
    [
        ([thrown(1), thrown(2), dropped(1)], "scene 2 .* it has 2 bodies, not 1"),
        ([thrown(1), pendulum()], "dimensions is 3, not 2"),
        ([pendulum(), pendulum(breakForce=1)], r"joints\['pivot'\].can_break is True, not False"),
        (thrown(1), "a list of Scenes"),
    ],
)
def test_stack_names_the_difference_in_structure(scenes, words):
    with pytest.raises(jaxsim.SceneError, match=words):
        jaxsim.stack(scenes)
