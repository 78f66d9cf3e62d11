"""Robots, switches, grids and a camera that follows, in the saved player."""

import os

import numpy as np
import pytest
from dressed import ARM, BLUE, CRATE, GREEN, HILL, RED, YELLOW, load, middle, spots
from firefox import find_firefox, firefox
from scipy.ndimage import center_of_mass, label
from test_browser import browser, page, pixels, scrub  # noqa: F401

import jaxsim

pytestmark = pytest.mark.long

# As `aids.py` and `set.js` have them.
SHAPE, AXIS, POINT, FORCE = "#f08c2e", "#17a8b8", "#d92d3c", "#16a34a"


@pytest.fixture(scope="module")
def swing(tmp_path_factory):
    return load(tmp_path_factory.mktemp("arm"), ARM, detail=7).run(0.3)


@pytest.fixture(scope="module")
def crate(tmp_path_factory):
    return load(tmp_path_factory.mktemp("crate"), CRATE, keyframe="sliding")


@pytest.fixture
def visit(page, tmp_path):  # noqa: F811
    def visit(shown, **options):
        shown.save(path := tmp_path / "run.html", **options)
        assert path.stat().st_size < 15e6
        page.goto(path.as_uri())
        scrub(page, 0)
        assert page.is_hidden("#message")
        return page

    return visit


def tinted(image, colour):
    """(P, 2) across and down, the pixels of about that colour in any light."""
    rgb = np.array(list(bytes.fromhex(colour[1:])))
    cosines = image @ rgb / np.linalg.norm(rgb) / np.linalg.norm(image + 1e-9, axis=-1)
    return np.argwhere((cosines > 0.997) & (image.max(axis=-1) > 80))[:, ::-1]


def offered(tab):
    return tab.locator("#switches label:has(input):visible").all_text_contents()


def check_swing(first, last):
    """The base stays, and the bob and the tool on it go from its side to below it."""
    assert abs(middle(first, RED) - middle(last, RED)).max() < 1
    assert middle(first, RED)[0] < middle(first, BLUE)[0] < middle(first, GREEN)[0]
    assert middle(last, GREEN)[1] > middle(last, BLUE)[1] > middle(first, BLUE)[1] + 100


def test_a_robot_of_a_dense_mesh_plays_in_its_own_colours(visit, swing):
    first = pixels(tab := visit(swing))
    tab.click("#play")
    tab.wait_for_function("() => byId('time').value === byId('time').max")
    check_swing(first, pixels(tab))


def test_a_saved_page_plays_in_firefox(swing, tmp_path):
    if find_firefox() is None:
        reason = "no Firefox on PATH: install it, or set FIREFOX to its path"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    swing.save(path := tmp_path / "run.html")
    with firefox(tmp_path) as tab:
        tab.goto(path.as_uri())
        assert tab.evaluate("byId('message').textContent") == ""
        tab.evaluate("byId('time').value = 0; byId('time').dispatchEvent(new Event('input'))")
        first = tab.screenshot()
        tab.evaluate("byId('play').click()")
        tab.evaluate("new Promise((done) => setInterval(() => player.isPlaying || done(), 50))")
        assert tab.evaluate("byId('clock').value") == "0.3000 s"
        check_swing(first, tab.screenshot())
        tab.evaluate("byId('show-shapes').click()")
        assert len(tinted(np.asarray(tab.screenshot(), int), SHAPE)) > 1000
    assert not tab.faults


def test_switches_show_collision_shapes_and_joint_axes(visit, swing):
    plain = pixels(tab := visit(swing))
    assert offered(tab) == ["Collision shapes", "Joint axes"]  # It touches nothing.
    assert not len(tinted(plain, SHAPE)) and not len(tinted(plain, AXIS))
    tab.check("#show-shapes")
    box = tinted(pixels(tab), SHAPE)
    assert len(box) > 2 * len(spots(plain, BLUE))
    assert abs(box.mean(axis=0) - middle(plain, BLUE)).max() < 15
    tab.uncheck("#show-shapes")
    assert np.array_equal(pixels(tab), plain)
    tab.check("#show-axes")
    across, down = tinted(pixels(tab), AXIS).mean(axis=0) - middle(plain, RED)
    assert abs(across) < 30 < down  # The pivot is under the base.


def test_switches_show_contact_points_and_forces(visit, crate):
    tab = visit(crate.run(0.2, 10))
    scrub(tab, 1)
    plain = pixels(tab)
    assert offered(tab) == ["Collision shapes", "Contact points", "Contact forces"]
    assert not len(tinted(plain, POINT)) and not len(tinted(plain, FORCE))
    tab.check("#show-points")
    dots, marked = tinted(pixels(tab), POINT), np.zeros(plain.shape[1::-1])
    marked[tuple(dots.T)] = 1
    numbered, count = label(marked)
    assert count == 4
    centre = np.mean(center_of_mass(marked, numbered, [1, 2, 3, 4]), axis=0)
    tab.check("#show-forces")
    arrow = tinted(pixels(tab), FORCE)
    width, height = np.ptp(arrow, axis=0)
    foot = arrow[arrow[:, 1].argmax()]
    assert height > 5 * width and abs(foot - centre).max() < 15


def test_a_height_field_and_a_tendon_are_played(visit, tmp_path):
    image = pixels(visit(load(tmp_path, HILL).run(0.1)))
    assert middle(image, YELLOW)[1] < middle(image, BLUE)[1] < middle(image, RED)[1]


def test_a_mesh_that_is_not_drawn_is_named_in_the_page(visit, tmp_path):
    run = load(tmp_path, ARM.replace("ball.stl", "&lt;img src=x&gt;.stl")).run(0.1)
    with pytest.warns(jaxsim.SceneWarning, match="not drawn"):
        tab = visit(run)
    assert "'<img src=x>.stl' was not found" in tab.text_content("#omissions")
    assert tab.evaluate("document.images.length") == 0


def test_the_camera_follows_a_body(visit, crate):
    def travel():
        places = [middle(pixels(tab), BLUE) for share in (0, 1) if scrub(tab, share) >= 0]
        return abs(places[1] - places[0]).max()

    tab = visit(run := crate.run(3, 25))
    small = len(spots(pixels(tab), BLUE))
    assert travel() > 300
    tab.select_option("#follow", "crate")
    assert travel() < 1 and len(spots(pixels(tab), BLUE)) > 3 * small
    visit(run, follow="crate")
    assert tab.input_value("#follow") == "crate" and travel() < 1


def tiles(tab):
    """The pixels under each name, as far as the next row."""
    image, stage = pixels(tab), tab.locator("#stage").bounding_box()
    boxes = [caption.bounding_box() for caption in tab.locator(".caption").all()]
    places = np.array([[own["x"] - stage["x"], own["y"] - stage["y"]] for own in boxes]).round()
    width, height = int(boxes[0]["width"]), int(np.diff(np.unique(places[:, 1]))[0])
    return [image[y + 15 : y + height, x : x + width] for x, y in places.astype(int)]


def test_a_grid_plays_64_runs_in_space(visit, crate):
    speeds = np.linspace(0, 1.26, 64)
    runs = [crate.replace({"crate.qvel.0": speed}).run(0.6, 30) for speed in speeds]
    tab = visit(jaxsim.grid(runs))
    assert tab.text_content("#title") == "crate, by crate.qvel.0"
    assert tab.locator(".caption").all_text_contents() == [f"{speed:.4g}" for speed in speeds]

    def places(share):
        scrub(tab, share)
        return np.array([middle(tile, BLUE)[0] for tile in tiles(tab)])

    assert np.ptp(places(0)) < 1.5
    assert np.corrcoef(ends := places(1), speeds)[0, 1] > 0.99 and np.ptp(ends) > 20
    tab.select_option("#follow", "crate")
    tab.set_viewport_size({"width": 1600, "height": 1200})
    assert np.ptp(places(1)) < 1.5


def test_a_grid_plays_runs_in_the_plane(visit):
    throw = jaxsim.scenario("projectile")
    tab = visit(
        jaxsim.grid({f"<b>{a}": throw.replace({"angle": a}).run(0.9) for a in (20, 40, 60, 80)})
    )
    assert tab.locator(".caption").all_text_contents() == ["<b>20", "<b>40", "<b>60", "<b>80"]
    assert tab.is_hidden("#switches")
    scrub(tab, 1)
    balls = [np.argwhere(tile[..., 2] - tile[..., 0] > 100).mean(axis=0) for tile in tiles(tab)]
    assert (np.diff(balls, axis=0) < 0).all()  # A steeper throw is higher, and less far.
