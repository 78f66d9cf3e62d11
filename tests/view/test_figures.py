"""The figures and files of scenes and runs."""

import dataclasses
import sys
import types
import urllib.request
import webbrowser

import numpy as np
import pytest
import sights
from matplotlib.patches import Polygon
from PIL import Image, ImageSequence
from sights import HOSTILE

import jaxsim
from jaxsim._view import figures, page
from jaxsim._view.film import film_of
from jaxsim._view.free_body import _LABEL as LABEL
from jaxsim._view.free_body import free_body


@pytest.fixture(scope="module")
def fall():
    return jaxsim.scenario("atwood").run(1.0)


@pytest.fixture(scope="module")
def swing(tmp_path_factory):
    return jaxsim.load(sights.write("urdf", tmp_path_factory.mktemp("robot"))).run(0.4)


def lines(axes):
    names = [text.get_text() for text in axes.get_legend().get_texts()]
    assert sorted(names) == sorted(line.get_label() for line in axes.lines)
    return {line.get_label(): line.get_ydata() for line in axes.lines}


def arrows(figure):
    """By its label, the vector of each in newtons."""
    (axes,) = figure.axes
    shapes = (each.get_xy() for each in axes.get_children() if isinstance(each, Polygon))
    vectors = [points[3] - (points[0] + points[6]) / 2 for points in shapes if len(points) == 8]
    return dict(zip((text.get_text() for text in axes.texts), vectors, strict=True))


def test_a_scene_is_drawn_with_units_and_names():
    figure = jaxsim.scenario("projectile", speed=12).plot()
    (axes,) = figure.axes
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("x (m)", "y (m)")
    assert {text.get_text() for text in axes.texts} == {"ball", "ground", "12 m/s"}
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert jaxsim.world.create_platonic_scene().plot().axes[0].get_xlabel().endswith(" m long")


def test_graphs_show_the_focus_and_the_ledger(fall):
    position, velocity, force, energy = axes = fall.plot().axes
    labels = ["Position (m)", "Velocity (m/s)", "Force (N)", "Energy (J)"]
    assert [each.get_ylabel() for each in axes] == labels
    assert {each.get_xlabel() for each in axes} == {"Time (s)"}
    assert lines(position)["y"] == pytest.approx(-5 - 1.96 * fall.t**2 / 2)
    assert lines(velocity)["y"] == pytest.approx(-1.96 * fall.t)
    assert lines(force) == {"gravity": pytest.approx(29.4), "tension": pytest.approx(23.52)}
    assert lines(energy)["kinetic"] == pytest.approx(5 * (1.96 * fall.t) ** 2 / 2)
    (other,) = fall.plot("m1", "acceleration").axes
    assert lines(other)["y"] == pytest.approx(1.96)


def test_an_impact_runs_off_the_graph_of_forces():
    run = jaxsim.scenario("atwood").run(1.8, 1)
    (axes,) = run.plot(quantities="force").axes
    assert lines(axes)["normal"].max() > 1000 and 29.4 < axes.get_ylim()[1] < 40
    assert "impacts" in axes.get_xlabel()


def test_a_free_body_has_an_arrow_to_scale_for_each_force(fall, swing):
    assert arrows(fall.free_body()) == {
        "gravity\n29.4 N": pytest.approx([0, -29.4]),
        "tension\n23.5 N": pytest.approx([0, 23.52]),
    }
    assert "gravity\n19.6 N" in arrows(fall.free_body("m1", np.array(0.5)))
    figure = swing.free_body(t=0.4)
    assert figure.axes[0].get_ylabel() == "Force along z (N)"
    gravity, reaction = arrows(figure).values()
    assert gravity == pytest.approx([0, -9.81])
    assert reaction == pytest.approx(swing.force("bob", "reaction")[-1, ::2])


def test_the_labels_of_forces_never_cover_each_other():
    run = jaxsim.scenario("vertical-circle").run(1.2)  # The tension turns through the weight.
    first, second = free_body(run._record, 1, run.t).drawing.labels
    assert not (abs(first.points - second.points) < 2 * LABEL).all(axis=1).any()


def test_overlaid_runs_are_named_by_what_differs_and_share_a_clock(fall):
    light = jaxsim.scenario("atwood", m1=1).run(0.5)
    both = jaxsim.overlay([light, fall])
    figure = both.plot("m2", "velocity")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["m1 = 1", "m1 = 2"]
    assert [line.get_ydata()[-1] for line in figure.axes[0].lines[1::2]] == pytest.approx(
        [-2.45, -1.96]
    )
    drawing = both._staged([film_of(run._record, fall.t) for run in (light, fall)], "figure", None)[
        0
    ][0]
    assert drawing.t == pytest.approx(fall.t)
    ends = [run.body("m2")["position"][-1] for run in (light, fall)]
    assert drawing.position[-1, [trail.body for trail in drawing.trails]] == pytest.approx(
        np.array(ends)
    )


def test_many_overlaid_runs_keep_their_own_colours_and_their_stage(fall):
    def drawn(count):
        many = jaxsim.overlay({f"the rather long name of run {i}": fall for i in range(count)})
        drawing = many._show("animation", None).drawings[0]
        (figure := figures.scene_figure(drawing, "")).draw_without_rendering()
        colours = [own for _, own in drawing.legend]
        assert [trail.colour for trail in drawing.trails] == colours
        assert len(set(colours)) == count
        return figure.axes[0].bbox.height

    assert drawn(16) > 0.9 * drawn(2)


def test_the_clock_of_a_gif_moves_in_a_short_run():
    clocks = [figures._clock(end / 3, end) for end in (0.003, 1.5, 6000, 0)]
    assert clocks == ["t = 0.00100 s", "t = 0.50 s", "t = 2000 s", "t = 0.00 s"]


@pytest.mark.parametrize("name", ["fall", "swing"])
def test_a_gif_plays_the_run_at_its_pace(name, request, tmp_path):
    run = request.getfixturevalue(name)
    run.save(path := tmp_path / "new" / "run.GIF")
    frames = [
        (np.asarray(each.convert("RGB"), int), each.info["duration"])
        for each in ImageSequence.Iterator(Image.open(path))
    ]
    watched = {"fall": 1000, "swing": 2000}[name]  # ms. So short a swing is slowed down.
    assert sum(duration for _, duration in frames[:-1]) == watched
    assert (frames[0][0][0, 0] == 255).all()
    assert name == "swing" or (frames[0][0] == (0xE2, 0xE6, 0xEC)).all(axis=-1).mean() > 0.02
    first, last = (
        np.nonzero(rgb[..., 2] - rgb[..., 0] > 100)[0].mean() for rgb, _ in (frames[0], frames[-1])
    )
    assert last < first - 20 if name == "fall" else last > first + 20  # The light mass rises.


def test_a_run_that_broke_down_is_drawn_as_far_as_it_goes(fall, swing, tmp_path):
    for run in (fall, swing):
        late = run.t > 0.2
        spoiled = {
            key: getattr(run._readings, key).copy()
            for key in ("position", "rotation", "force", "kinetic")
        }
        for values in spoiled.values():
            values[late] = np.nan
        spoiled["position"][late.argmax()] = np.inf
        samples = run._readings._replace(**spoiled)
        record = dataclasses.replace(run._record, samples=samples, status="non-finite")
        run = dataclasses.replace(run, _record=record)
        for figure in (run.plot(), run.free_body(t=0.3)):
            assert np.isfinite(figure.axes[0].get_ylim()).all()
        run.save(tmp_path / "run.png")
        run.save(path := tmp_path / "run.html")
        assert "cannot be trusted: non-finite" in path.read_text(encoding="utf-8")


def test_a_files_text_is_never_read_as_mathematics(tmp_path):
    scene = jaxsim.from_dict(sights.hostile() | {"title": "$a^$\0 <b>"})
    run = scene.run(0.1)
    for figure in (scene.plot(), run.plot(), run.free_body(), jaxsim.overlay({"$^$": run}).plot()):
        figure.savefig(tmp_path / "figure.svg")
    assert scene.plot().get_suptitle() == "$a^$  <b>"
    assert HOSTILE not in scene._repr_html_() + run._repr_html_()


def test_show_uses_the_notebook_or_else_the_browser(fall, monkeypatch, tmp_path):
    opened, displayed = [], []
    monkeypatch.setattr(webbrowser, "open", lambda url: opened.append(url) or True)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    fall.show()
    assert b"Atwood" in urllib.request.urlopen(*opened).read()

    kernel, display = (
        types.SimpleNamespace(kernel=1),
        types.SimpleNamespace(display=displayed.append),
    )
    notebook = types.SimpleNamespace(get_ipython=lambda: kernel, display=display)
    monkeypatch.setitem(sys.modules, "IPython", notebook)
    fall.show()
    assert len(opened) == 1 and displayed[0]._repr_html_().startswith("<iframe")


def test_only_a_player_in_space_needs_the_extra(fall, swing, monkeypatch, tmp_path):
    page.space_library.cache_clear()
    monkeypatch.setitem(sys.modules, "k3d", None)
    fall.save(tmp_path / "flat.html")
    (kept := tmp_path / "space.html").write_text("old")
    with pytest.raises(jaxsim.SceneError, match=r"jaxsim-scenes\[view\]"):
        swing.save(kept)
    assert kept.read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda run, _: run.plot("m3"), "no body named"),
        (lambda run, _: run.plot(quantities=["forces"]), "Did you mean 'force'"),
        (lambda _, run: run.plot(quantities="acceleration"), "no graph 'acceleration'"),
        (lambda run, _: run.plot("energy"), "write quantities='energy'"),
        (lambda run, _: run.plot(quantities=3), "no graph '3'"),
        (lambda run, _: run.free_body(0.5), "write t=0.5"),
        (lambda run, _: run.free_body(t=1.5), "from 0 to 1"),
        (lambda run, _: run.free_body(t=float("nan")), "from 0 to 1"),
        (lambda run, _: run.free_body("floor"), "is static"),
        (lambda run, _: run.save("run.mp4"), "ends in .html or .gif"),
        (lambda run, _: jaxsim.overlay(run), "a list or a dict of runs"),
        (lambda run, _: jaxsim.overlay([]), "a list or a dict of runs"),
        (lambda run, _: jaxsim.overlay([run] * 17), "limit is 16"),
        (lambda *runs: jaxsim.overlay(runs), "cannot share a stage"),
    ],
)
def test_bad_input_gets_a_clear_error(fall, swing, call, message):
    with pytest.raises(jaxsim.SceneError, match=message):
        call(fall, swing)
