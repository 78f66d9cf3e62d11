"""The playground as a user works it, in headless Chromium."""

import contextlib
import html
import json
import math
import re

import browsing
import dressed
import numpy as np
import pytest
import sights
import test_browser
import uploading
from browsing import settle
from sights import HOSTILE
from test_browser import blue_spot, number, pixels, scrub

import jaxsim

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")]
browser, tab = test_browser.browser, test_browser.page  # Fixtures.

DIGITS = 5e-5  # A table shows five significant digits, and a graph four.


@pytest.fixture(scope="module")
def server():
    with browsing.serving() as server:
        yield server


@pytest.fixture
def page(tab, server):
    tab.goto(server.url)
    settle(tab)
    return tab


def table(page, id):
    names, values = (page.locator(f"#{id} {cell}").all_text_contents() for cell in ("th", "td"))
    return dict(zip(names, map(number, values), strict=True))


def said(page):
    return page.text_content("#message")


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def choose(page, value, list="#scenario"):
    page.select_option(list, value)
    settle(page)


def upload(page, path):
    with page.expect_response(re.compile("/open")):
        page.set_input_files("#folder" if path.is_dir() else "#file", path)
    settle(page)


def box(page, name):
    return page.locator(f'input.number[name="{name}"]')


def type_in(page, name, value):
    (own := page.locator("#until") if name == "until" else box(page, name)).fill(value)
    own.press("Enter")
    settle(page)


def unfold(page, group):
    page.click(f'#sliders summary:text-is("{group}")')


def saved(folder, id, edit=lambda content: None, **values):
    """A scenario's file, changed as in an editor."""
    edit(content := jaxsim.scenario(id, **values).to_dict())
    (path := folder / f"{id}.json").write_text(json.dumps(content))
    return path


@contextlib.contextmanager
def held_up(page, path):
    """The page's requests for that path are under way until the block ends."""
    page.evaluate(
        """(path) => {
          const send = window.fetch, gate = new Promise((open) => (window.release = open));
          window.fetch = (to, ...rest) =>
            to.startsWith(path) ? gate.then(() => send(to, ...rest)) : send(to, ...rest);
        }""",
        path,
    )
    yield
    page.evaluate("release()")
    settle(page)


def test_a_downloaded_problem_gives_the_numbers_of_the_page(page, tmp_path, monkeypatch):
    choose(page, "atwood")
    page.fill("input[type=range][name=m1]", "5")
    settle(page)
    page.select_option("#body", "m1")
    settle(page)
    frame = scrub(page, 0.5)
    answers = {"Acceleration (m/s²)": 9.8 * 2 / 8, "Tension (N)": 2 * 5 * 3 * 9.8 / 8}
    assert table(page, "answers") == pytest.approx(answers)

    monkeypatch.chdir(tmp_path)
    assert download(page, tmp_path).name == "atwood.json"
    exec(page.text_content("#code"), made := {"jaxsim": jaxsim})
    scene, run = made["scene"], made["run"]
    assert scene.parameters()["m1.mass"] == 5 and scene.answers() == pytest.approx(answers)
    assert run.time_end == pytest.approx(np.sqrt(2 * 2.3 / 2.45), abs=scene.dt)  # It lands then.
    assert page.text_content("#clock") == f"{run.t[frame]:.3f} s"
    mass = run.body("m1")
    assert table(page, "readings") == pytest.approx(
        {
            "Speed (m/s)": -mass["velocity"][frame, 1],
            "Acceleration (m/s²)": -mass["acceleration"][frame, 1],
            "Gravity (N)": -run.force("m1", "gravity")[frame, 1],
            "Tension (N)": run.force("m1", "tension")[frame, 1],
        },
        rel=DIGITS,
    )
    graphed = [number(text) for text in page.locator("#graphs output").all_text_contents()]
    assert graphed[:2] == pytest.approx(mass["position"][frame], rel=10 * DIGITS)
    assert page.text_content("#diagram-title") == "Forces on m1"
    assert (pixels(page, "#diagram") == (0xF0, 0x8C, 0x2E)).all(axis=-1).any()  # The tension.


def test_what_cannot_be_built_shows_its_message_and_leaves_the_scene(page, tmp_path, monkeypatch):
    choose(page, "atwood")
    type_in(page, "m1", "1")
    scrub(page, 1)
    before = table(page, "answers"), table(page, "readings"), page.text_content("#title")
    broken = jaxsim.scenario("atwood").to_dict()
    broken["bodies"][1]["mass"] = -1
    monkeypatch.chdir(tmp_path)
    (tmp_path / "broken.json").write_text(json.dumps(broken))
    with pytest.raises(jaxsim.SceneError) as error:
        jaxsim.load("broken.json")

    page.set_input_files("#file", "broken.json")
    assert page.wait_for_selector("#message").text_content() == str(error.value)
    type_in(page, "m2", "-4")
    assert said(page) == "Mass on the right (kg) cannot be -4: it must be positive."
    assert page.input_value("input.number[name=m2]") == "3"
    assert (table(page, "answers"), table(page, "readings"), page.text_content("#title")) == before
    assert jaxsim.load(download(page, tmp_path)).parameters()["m1.mass"] == 1

    type_in(page, "m2", "4")
    assert page.is_hidden("#message")
    assert table(page, "answers")["Acceleration (m/s²)"] == pytest.approx(9.8 * 3 / 5)


def test_a_files_text_stays_text_in_the_playground(page, tmp_path):
    path = tmp_path / "<img src=x onerror=hacked=1>.json"
    path.write_text(json.dumps(sights.hostile()))
    upload(page, path)
    assert page.title() == page.text_content("#title") == page.text_content("#caption") == HOSTILE
    assert page.input_value("#body") == HOSTILE and list(table(page, "stated")) == [HOSTILE]
    assert HOSTILE in page.locator("summary").all_text_contents()
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_a_robots_names_and_its_folders_stay_text(page, tmp_path):
    name = "<img src=x onerror=hacked=1> “Leave them out”"
    (folder := tmp_path / name).mkdir()
    for stem in ("a", "b"):  # Its mesh is missing, so a warning names the link.
        (folder / f"{stem}.urdf").write_text(dressed.ARM.replace("bob", html.escape(name)))
    upload(page, folder)
    assert page.input_value("#body") == name and page.text_content("#notes").count(name) == 2
    buttons = page.locator("#notes button").all_text_contents()
    assert buttons == ["Hold the joints", "Open a folder"]
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


def test_editing_a_file_renews_or_withdraws_its_answers(page, tmp_path):
    upload(page, sights.write("planar", tmp_path))
    assert table(page, "answers")
    type_in(page, "m2.mass", "6")
    assert table(page, "answers")["Acceleration (m/s²)"] == pytest.approx(9.8 * 4 / 8)
    type_in(page, "m2.velocity.y", "-0.1")
    scrub(page, 0.5)
    assert table(page, "readings")["Acceleration (m/s²)"] == pytest.approx(9.8 * 4 / 8)
    assert page.is_hidden("#answers") and "answers" in page.text_content("#notes")
    saved = jaxsim.load(download(page, tmp_path))
    assert saved.parameters()["m2.mass"] == 6 and not saved.answers()


def test_the_playground_goes_from_the_plane_to_space_and_back(page, tmp_path):
    upload(page, sights.write("urdf", tmp_path))
    scrub(page, 0)
    assert table(page, "readings")["Gravity (N)"] == pytest.approx(9.81)
    assert page.text_content("#diagram-title") == "Forces on bob, in x and z"
    in_space = blue_spot(page)
    choose(page, "atwood")
    scrub(page, 0)
    assert page.locator("#stage canvas:visible").count() == 1
    assert abs(blue_spot(page) - in_space).max() > 20


@pytest.mark.parametrize(
    "edit",
    [
        lambda content: content["bodies"][1].update(velocity=[1, 0]),
        lambda content: content["world"].update(gravity=[0, -1.6]),
        lambda content: (
            content.update(title="Mine") or content["bodies"][2].update(position=[0.5, -4])
        ),
        lambda content: content.pop("constraints"),
    ],
)
def test_a_file_changed_in_an_editor_shows_none_of_its_old_answers(page, tmp_path, edit):
    upload(page, saved(tmp_path, "atwood", edit))
    assert not table(page, "answers") and not table(page, "stated")
    assert "answers are for other values" in page.text_content("#notes")
    assert not jaxsim.load(download(page, tmp_path)).answers()


def test_a_changed_file_that_is_still_the_problem_gets_its_own_answers(page, tmp_path):
    upload(page, saved(tmp_path, "atwood", lambda content: content["bodies"][1].update(mass=7)))
    assert list(table(page, "answers").values()) == pytest.approx([9.8 * 4 / 10, 9.8 * 42 / 10])
    upload(page, saved(tmp_path, "projectile", lambda x: x["bodies"][1].update(velocity=[12, 5])))
    answers = table(page, "answers")
    assert answers["Time of flight (s)"] == pytest.approx(2 * 5 / 9.8, rel=DIGITS)
    assert jaxsim.load(download(page, tmp_path)).answers() == pytest.approx(answers, rel=DIGITS)


def test_answers_that_nothing_can_check_are_not_shown_as_the_textbooks(page, tmp_path):
    upload(page, saved(tmp_path, "atwood", lambda x: x.update(answers=[{"name": "a", "value": 2}])))
    assert page.is_hidden("#textbook") and page.is_hidden("#stated")
    page.click("#unchecked summary")
    assert page.is_visible("#stated") and table(page, "stated") == {"a": 2}


def test_a_download_has_what_was_just_typed_or_there_is_none(page, tmp_path):
    choose(page, "atwood")
    box(page, "m1").fill("7.5")
    assert jaxsim.load(download(page, tmp_path)).parameters()["m1.mass"] == 7.5
    with page.expect_download() as started, held_up(page, "run"):
        page.fill("input[type=range][name=m2]", "4")
        page.click("#download")
    assert jaxsim.load(started.value.path()).parameters()["m2.mass"] == 4

    downloads = []
    page.on("download", lambda each: downloads.append(each))
    for typed in ("-1", "1,5"):
        box(page, "m1").fill(typed)
        page.click("#download")
        settle(page)
        assert said(page).startswith(f"Mass on the left (kg) cannot be {typed}: ")
    assert jaxsim.load(download(page, tmp_path)).parameters()["m1.mass"] == 7.5
    assert len(downloads) == 1


@pytest.mark.parametrize("selector", ["#until", "input.number[name=m2]"])
@pytest.mark.parametrize("earlier", ["5", "-5"])
def test_a_box_is_left_alone_while_it_is_typed_in(page, selector, earlier):
    choose(page, "atwood")
    with held_up(page, "run"):  # It is answered, or refused, between two keys.
        box(page, "m1").fill(earlier)
        page.locator(selector).select_text()
        page.keyboard.type("1.")
    page.keyboard.type("25\n")
    settle(page)
    assert page.input_value(selector) == "1.25"
    request = page.evaluate("current.request")
    assert (request["until"] if selector == "#until" else request["values"]["m2"]) == 1.25


def test_the_seesaw_shows_each_force_where_it_acts(page):
    choose(page, "seesaw")
    scrub(page, 0.5)
    forces = {"Gravity": 19.6, "Reaction: pivot": 68.6, "Reaction: m1": 29.4, "Reaction: m2": 19.6}
    readings = table(page, "readings")
    assert {name: readings[f"{name} (N)"] for name in forces} == pytest.approx(forces)
    labels = page.evaluate(
        "() => diagram.drawing.labels.map((x) => [x.texts[0], row(x.points, 0)[0]])"
    )
    across = dict(labels)
    assert across["m1\n29.4 N"] < across["pivot\n68.6 N"] < across["m2\n19.6 N"]
    image = pixels(page, "#diagram")
    down, right = np.nonzero((image == (0x8A, 0x63, 0xD2)).all(axis=-1))  # The pivot's arrow.
    assert abs(right.mean() - image.shape[1] / 2) < 3 and down.mean() < image.shape[0] / 2


def test_a_closing_note_dates_the_impact_and_says_rest_only_at_rest(page):
    def closing(id):
        choose(page, id)
        scrub(page, 1)
        return page.text_content("#notes li"), table(page, "readings")["Speed (m/s)"]

    note, speed = closing("projectile")
    assert note.startswith("At 2.886 s, ball touched ground.") and speed > 19.9
    assert closing("collision-1d")[0] == "At 0.8 s, mass 1 touched mass 2."
    assert page.text_content("#clock") == "1.799 s"
    note, speed = closing("stopping-distance")
    assert note == f"At {10 / 4.9:.4g} s, everything came to rest." and speed < 1e-3


def test_a_number_too_large_to_compute_with_gets_a_message(page, tmp_path):
    choose(page, "atwood")
    for typed in ("1e308", "1e999", "1e-320"):
        type_in(page, "m1", typed)
        assert said(page).startswith("Mass on the left (kg) cannot be ")
        assert box(page, "m1").input_value() == "2"
    upload(page, saved(tmp_path, "projectile", lambda x: x["bodies"][1].update(mass=1e308)))
    assert said(page).startswith("projectile.json: Mass (kg) of ball cannot be 1e308: ")
    upload(page, saved(tmp_path, "projectile", lambda x: x["bodies"][1].update(position=[0, 1e60])))
    assert "too large to draw" in said(page)
    assert page.input_value("#scenario") == "atwood"


@pytest.mark.filterwarnings("ignore:this run cannot be trusted")
def test_an_absurd_value_names_its_slider_and_its_limit_and_the_scene_stays(page, tmp_path):
    def refusal(name, typed):
        scrub(page, 0.5)
        before = page.evaluate("current.request"), table(page, "readings")
        type_in(page, name, typed)
        assert (page.evaluate("current.request"), table(page, "readings")) == before
        return said(page)

    assert refusal("speed", "1e12") == (
        "Launch speed (m/s) cannot be 1e12: the limit on its size is 60000. "
        "Its slider goes from 5 to 60."
    )
    assert refusal("angle", "1e12").endswith("(°) cannot be 1e12: it must be from 0 to 90.")
    assert "from 0 to 1000, as the limit is 1,000,000 steps" in refusal("until", "1e12")
    type_in(page, "speed", "70")
    assert "Launch speed is outside its usual range of 5 to 60" in page.text_content("#notes")
    upload(page, saved(tmp_path, "atwood"))
    assert refusal("m2.velocity.y", "-1e12").startswith("Velocity y (m/s) of m2 cannot be -1e12")
    unfold(page, "Rope 1")
    assert "cannot be trusted" in refusal("constraints.0.rope.nodes.1.pulley.radius", "1e9")


@pytest.mark.parametrize("size", [(360, 640), (800, 400)])
def test_a_refusal_is_in_view_in_a_small_window(page, size):
    page.set_viewport_size({"width": size[0], "height": size[1]})
    type_in(page, "angle", "-4")
    assert page.evaluate("scrollY") > 0
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    left, top, width, height = page.locator("#message").bounding_box().values()
    assert left >= 0 and top >= 0 and left + width <= size[0] and top + height <= size[1]
    page.click("#dismiss")
    assert page.is_hidden("#message")


@pytest.mark.parametrize("slow", ["open", "run"])
def test_the_inputs_of_a_scene_are_ignored_while_another_loads(page, tmp_path, slow):
    with held_up(page, slow):
        page.set_input_files("#file", saved(tmp_path, "atwood"))
        page.wait_for_function("(slow) => Boolean(slow === 'open' ? upload : asking)", arg=slow)
        assert page.locator(".of-scene:not([inert])").count() == 0
        page.dispatch_event("input[type=range][name=speed]", "input")
        page.dispatch_event("#body", "change")
    assert not said(page) and page.text_content("#title") == "Atwood's machine"
    assert list(page.evaluate("current.request")) == ["source"]


def test_a_scene_chosen_during_an_upload_is_the_one_that_stays(page, tmp_path):
    with held_up(page, "open"):
        page.set_input_files("#file", saved(tmp_path, "atwood"))
        page.select_option("#scenario", "seesaw")
    assert not said(page) and page.text_content("#title") == "A seesaw"


def test_a_reload_keeps_the_scene_and_its_settings(page, tmp_path):
    def settings():
        inputs = "select, input.number, input[type=checkbox]"
        script = "(all) => all.map((x) => [x.id || x.name, x.value, x.checked])"
        return page.locator(inputs).evaluate_all(script), page.text_content("#code")

    choose(page, "atwood")
    type_in(page, "m1", "1.5")
    type_in(page, "until", "0.5")
    choose(page, "m1", "#body")
    page.select_option("#speed", "0.25")
    before = settings()
    page.reload()
    settle(page)
    assert settings() == before and box(page, "m1").input_value() == "1.5"

    rough = sights.world()
    rough["sim"]["bodies"][0]["friction"] = 0.3
    (path := tmp_path / "world.json").write_text(json.dumps(rough))
    for _ in range(2):
        upload(page, path)
    page.click("#notes button:text('Solids spin and rub')")
    settle(page)
    unfold(page, "World")
    type_in(page, "sim.ground.friction", "0.2")
    before = settings()
    page.reload()
    settle(page)
    assert settings() == before and page.is_checked("#rigid") and "rigid=True" in before[1]
    assert page.locator("#scenario option").all_text_contents().count("world.json") == 1


def test_a_reload_says_when_its_file_is_gone(page):
    page.evaluate("current.request = wanted = {source: 'file gone'}")
    page.reload()
    settle(page)
    assert "no longer open" in said(page) and page.input_value("#scenario") == "projectile"


def test_a_reopened_scenario_is_framed_for_its_present_values(page, tmp_path):
    def share_of_frame(body=2):
        """Of its width or height, whichever is more, that the watched body's path takes."""
        drawing = page.evaluate(
            """(body) => [current.reply.drawing].map((x) => [[...x.bounds.data],
                 Array.from(x.t.data, (_, i) => [...row(x.position, i, body)])])[0]""",
            body,
        )
        (low, high), path = np.reshape(drawing[0], (2, 2)), np.array(drawing[1])
        assert (low <= path).all() and (path <= high).all()
        return (np.ptp(path, axis=0) / (high - low)).max()

    upload(page, download(page, tmp_path))
    for speed in ("40", "2"):
        type_in(page, "ball.velocity.x", speed)
        assert share_of_frame() > 0.5
    upload(page, saved(tmp_path, "projectile", lambda x: x["world"].update(gravity=[0, -4])))
    assert share_of_frame() > 0.5
    choose(page, "collision-1d")
    choose(page, "mass 2", "#body")
    type_in(page, "until", "20")
    assert share_of_frame(3) > 0.5


def test_the_plane_zooms_and_pans_until_another_scene_is_chosen(page):
    choose(page, "atwood")
    scrub(page, 0.5)
    start, stage = blue_spot(page), page.locator("#stage").bounding_box()
    corner = np.array([stage["x"], stage["y"]])
    page.mouse.move(*(corner + start + (40, 0)))
    page.mouse.wheel(0, -500 * math.log(2))
    page.wait_for_function("() => player.stage.moved")
    assert blue_spot(page) == pytest.approx(start - (40, 0), abs=2)
    page.mouse.down()
    page.mouse.move(*(corner + start + (140, 30)))
    page.mouse.up()
    assert blue_spot(page) == pytest.approx(np.add(start, (60, 30)), abs=2)
    page.click(".zoom button:text('Fit')")
    page.mouse.move(0, 0)  # A button under it has a blue rim.
    assert blue_spot(page) == pytest.approx(start, abs=1)

    page.click("button[title='Zoom out']")
    page.mouse.move(0, 0)
    choose(page, "projectile")
    choose(page, "atwood")
    scrub(page, 0.5)
    assert blue_spot(page) == pytest.approx(start, abs=1)


def test_sliders_have_words_units_and_whole_numbers(page, tmp_path):
    def tiny(content):
        content["bodies"][1].update(position=[-1.234567e-12, 1.234567e7])

    upload(page, saved(tmp_path, "projectile", tiny))
    labels = page.locator("#sliders label").all_text_contents()
    assert {"Static friction", "Mass (kg)", "Velocity x (m/s)", "Radius (m)"} <= set(labels)
    assert box(page, "ball.position.x").input_value() == "-1.23457e-12"
    type_in(page, "ball.mass", "1.23456789e-7")
    assert box(page, "ball.mass").input_value() == "1.23456789e-7"
    script = "(all) => all.filter((x) => x.scrollWidth > x.clientWidth).map((x) => x.name)"
    assert page.locator("input.number").evaluate_all(script) == []


def test_a_robot_comes_with_its_meshes_and_its_warnings_can_be_followed(page, tmp_path):
    folder = uploading.write(tmp_path, uploading.urdf_package())
    upload(page, folder / "urdf" / "arm.urdf")
    assert "ROS_PACKAGE_PATH" not in page.text_content("#notes")
    with page.expect_file_chooser() as asked:
        page.click("#notes button:text('Open a folder')")
    with page.expect_response("**/run"):
        asked.value.set_files(folder)
    settle(page)
    assert "not found" not in page.text_content("#notes")
    assert "arm.collision" in page.locator("summary").all_text_contents()

    upload(page, folder / "urdf" / "arm.urdf")
    page.click("#floating")
    settle(page)
    assert "can touch something" in said(page) and not page.is_checked("#floating")
    page.click("#message button:text('Leave them out')")
    settle(page)
    assert not said(page) and page.is_checked("#floating")


def test_joints_stay_within_their_limits_and_drives_take_commands(page, tmp_path):
    def ends(name):
        own = page.locator(f'input[type=range][name="{name}"]')
        return [float(own.get_attribute(end)) for end in ("min", "max")]

    def reach(share):
        scrub(page, share)
        x, _, z = map(number, page.locator("#graphs output").all_text_contents()[:3])
        return math.atan2(-z, x)

    upload(page, uploading.zipped(tmp_path, uploading.urdf_package(), "macOS"))
    assert ends("elbow.position") == [-1, 2] and ends("elbow.target") == [-50, 50]
    type_in(page, "elbow.position", "2.5")
    assert said(page) == "elbow (rad) cannot be 2.5: it must be from -1 to 2."
    page.click("#notes button:text('Hold the joints')")
    settle(page)
    assert page.is_checked("#drives") and ends("elbow.target") == [-1, 2]
    page.fill('input[type=range][name="elbow.position"]', "-0.5")
    settle(page)
    assert box(page, "elbow.target").input_value() == "-0.5"  # It holds where the joint starts.
    type_in(page, "elbow.target", "1.57")
    assert [reach(0), reach(1)] == pytest.approx([-0.5, 1.57], abs=2e-3)
    type_in(page, "elbow.target", "0")
    page.fill("#stiffness", "1000")
    assert jaxsim.load(download(page, tmp_path)).parameters()["elbow.stiffness"] == 1000
    assert reach(1) == pytest.approx(9.81 * 0.5 / 1000, abs=1e-4)  # It sags by its load.
    unfold(page, "elbow")
    type_in(page, "elbow.upper", "3")
    assert ends("elbow.position") == [-1, 3]


def test_a_slider_neither_sends_nor_builds_a_mesh_again(page, tmp_path):
    def enter(name, value):
        """The reply's size, and what three.js has made of the largest mesh."""
        with page.expect_response("**/run") as reply:
            type_in(page, name, value)
        scrub(page, 0)
        assert not said(page) and len(dressed.spots(pixels(page), dressed.BLUE)) > 20
        shapes = page.evaluate(
            "() => player.stage.sets[0].solids.map(({geometry: x}) => [x.index.count, x.id])"
        )
        return len(reply.value.body()), max(shapes)

    (folder := tmp_path / "arm").mkdir()
    dressed.load(folder, dressed.ARM, detail=5)
    upload(page, folder)
    _, first = enter("until", "0.02")
    size, posed = enter("pivot.position", "0.3")
    assert posed == first and size < first[0] == 3 * 20 * 4**5
    held = page.evaluate("player.stage.props.shapes.size")
    source = page.input_value("#scenario")
    choose(page, "atwood")
    choose(page, source)
    assert enter("until", "0.02")[1] != first
    assert page.evaluate("player.stage.props.shapes.size") == held


def test_a_folder_offers_its_scenes_and_a_model_its_keyframes(page, tmp_path, monkeypatch):
    upload(page, folder := uploading.write(tmp_path, uploading.mjcf_model()))
    offered = page.locator("#scenario optgroup[label=lever] option").all_text_contents()
    assert offered == ["lever/scene.xml", "lever/parts/lever.xml"]
    assert page.locator("#keyframe option").all_text_contents() == ["None", "raised", "1"]
    choose(page, "raised", "#keyframe")
    assert [box(page, name).input_value() for name in ("pivot.qpos", "servo.ctrl")] == ["-0.5"] * 2
    type_in(page, "servo.ctrl", "0.25")

    monkeypatch.chdir(folder)
    assert "jaxsim-upload" not in download(page, folder).read_text()
    exec(page.text_content("#code"), made := {"jaxsim": jaxsim})
    assert made["run"].qpos[[0, -1], 0] == pytest.approx([-0.5, 0.25], abs=1e-3)
    choose(page, "1", "#keyframe")
    assert box(page, "servo.ctrl").input_value() == "0"
    choose(page, page.get_attribute("option:text('lever/parts/lever.xml')", "value"))
    assert not said(page) and page.is_hidden("#keyframe")


def test_several_files_open_together_and_too_many_bytes_are_not_sent(page, tmp_path):
    paths = [saved(tmp_path, "projectile", lambda x: x.update(world=0)), saved(tmp_path, "atwood")]
    paths[0] = paths[0].rename(tmp_path / "a.json")
    with page.expect_response("**/run"):
        page.set_input_files("#file", paths)
    settle(page)
    assert said(page).startswith("a.json: $.world")  # The other can still be chosen.
    choose(page, page.get_attribute("optgroup[label^='a.json'] option:text('atwood')", "value"))
    assert page.text_content("#title") == "Atwood's machine"

    with (large := tmp_path / "large.zip").open("wb") as file:
        file.truncate(256 * 2**20 + 1)
    page.set_input_files("#file", large)
    assert said(page).startswith("large.zip: the limits are 256 MiB and 10,000 files.")
