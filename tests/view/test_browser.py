"""The exported player and the playground, in headless Chromium."""

import io
import json
import os
import re

import browsing
import numpy as np
import pytest
import sights
from browsing import settle
from PIL import Image
from sights import HOSTILE

import jaxsim
from jaxsim._view import page as pages

pytestmark = pytest.mark.long

DIGITS = 5e-5  # A table shows five significant digits, and a graph four.


@pytest.fixture(scope="module")
def browser():
    if browsing.find_chromium() is None:
        reason = "no Chromium on PATH: install it, or set CHROMIUM to its path"
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)
    with browsing.chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """It fails the test if a script does, or if the page asks for anything that is not its own."""
    page, faults = browser.new_page(viewport={"width": 1200, "height": 720}), []
    page.set_default_timeout(browsing.PATIENCE)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security" in line.text and faults.append(line.text))
    own = ("file:", "data:", "blob:", "http://127.0.0.1:")
    page.on("request", lambda sent: sent.url.startswith(own) or faults.append(sent.url))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def playground(page):
    with browsing.serving(jaxsim.scenario("atwood", m1=1)) as server:
        page.goto(server.url)
        settle(page)
        yield page


def pixels(page, selector="#stage"):
    shot = Image.open(io.BytesIO(page.locator(selector).screenshot()))
    return np.asarray(shot.convert("RGB"), int)


def blue_spot(page):
    """The middle (across, down) of the first body's colour, whose pale trail is left out."""
    red, _, blue = pixels(page).T
    across, down = np.nonzero((blue - red > 100) & (blue > 150))
    assert len(across) > 50
    return np.array([np.median(across), np.median(down)])


def scrub(page, share):
    last = int(page.get_attribute("#time", "max"))
    page.fill("#time", str(frame := round(share * last)))
    return frame


def number(text):
    return float(text.replace("−", "-"))


def table(page, id):
    names, values = (page.locator(f"#{id} {cell}").all_text_contents() for cell in ("th", "td"))
    return dict(zip(names, map(number, values), strict=True))


def download(page, folder):
    with page.expect_download() as started:
        page.click("#download")
    started.value.save_as(path := folder / started.value.suggested_filename)
    return path


def upload(page, path):
    with page.expect_response("**/run"):
        page.set_input_files("#file", path)
    settle(page)


def type_in(page, name, value):
    box = page.locator(f'input[type=number][name="{name}"]')
    box.fill(value)
    box.press("Enter")
    settle(page)


def test_a_downloaded_problem_gives_the_numbers_of_the_page(playground, tmp_path, monkeypatch):
    page = playground
    page.select_option("#scenario", "atwood")
    settle(page)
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


def test_what_cannot_be_built_shows_its_message_and_leaves_the_scene(
    playground, tmp_path, monkeypatch
):
    page = playground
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
    assert "`m2`: must be positive" in page.text_content("#message")
    assert page.input_value("input[type=number][name=m2]") == "3"
    assert (table(page, "answers"), table(page, "readings"), page.text_content("#title")) == before
    assert jaxsim.load(download(page, tmp_path)).parameters()["m1.mass"] == 1

    type_in(page, "m2", "4")
    assert page.is_hidden("#message")
    assert table(page, "answers")["Acceleration (m/s²)"] == pytest.approx(9.8 * 3 / 5)


def test_a_files_text_stays_text_in_the_playground(playground, tmp_path):
    page, path = playground, tmp_path / "<img src=x onerror=hacked=1>.json"
    path.write_text(json.dumps(sights.hostile()))
    upload(page, path)
    assert page.title() == page.text_content("#title") == page.text_content("#caption") == HOSTILE
    assert page.input_value("#body") == HOSTILE and list(table(page, "answers")) == [HOSTILE]
    assert HOSTILE in page.locator("summary").all_text_contents()
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]


@pytest.mark.filterwarnings("ignore:.*they are stale")
def test_editing_a_file_withdraws_its_answers(playground, tmp_path):
    page = playground
    upload(page, sights.write("planar", tmp_path))
    assert table(page, "answers")
    type_in(page, "m2.mass", "6")
    scrub(page, 0)
    assert table(page, "readings")["Acceleration (m/s²)"] == pytest.approx(9.8 * 4 / 8)
    assert page.is_hidden("#answers") and "answers" in page.text_content("#notes")
    saved = jaxsim.load(download(page, tmp_path))
    assert saved.parameters()["m2.mass"] == 6 and not saved.answers()


def test_the_playground_goes_from_the_plane_to_space_and_back(playground, tmp_path):
    page = playground
    upload(page, sights.write("urdf", tmp_path))
    scrub(page, 0)
    assert table(page, "readings")["Gravity (N)"] == pytest.approx(9.81)
    assert page.text_content("#diagram-title") == "Forces on bob, in x and z"
    in_space = blue_spot(page)
    page.select_option("#scenario", "atwood")
    settle(page)
    scrub(page, 0)
    assert page.locator("#stage canvas:visible").count() == 1
    assert abs(blue_spot(page) - in_space).max() > 20


@pytest.mark.parametrize(("kind", "falls"), [("planar", 0), ("world", 1), ("rig", 1), ("urdf", 1)])
def test_an_exported_page_plays_with_the_network_off(page, tmp_path, kind, falls):
    run = jaxsim.load(sights.write(kind, tmp_path)).run(1.2 if kind == "planar" else 0.48)
    run.save(path := tmp_path / "run.html")
    page.context.set_offline(True)
    page.goto(path.as_uri())
    scrub(page, 0)
    assert page.is_hidden("#message") and number(page.text_content("#clock")[:-2]) == 0
    start = blue_spot(page)

    page.click("#play")
    page.wait_for_function("() => byId('time').value === byId('time').max")
    assert page.text_content("#play") == "Play"
    assert number(page.text_content("#clock")[:-2]) == pytest.approx(run.time_end)
    drop = (blue_spot(page) - start)[1]
    assert drop > 40 if falls else drop < -40


def test_the_player_pauses_and_its_camera_orbits(page, tmp_path):
    jaxsim.load(sights.write("urdf", tmp_path)).run(30, 20).save(path := tmp_path / "run.html")
    page.set_viewport_size({"width": 600, "height": 420})
    page.goto(path.as_uri())
    page.wait_for_function("() => byId('time').value > 0")
    page.click("#play")
    clock = page.text_content("#clock")
    page.wait_for_timeout(300)
    assert page.text_content("#clock") == clock and number(clock[:-2]) < 30

    scrub(page, 0)
    before = blue_spot(page)
    page.mouse.move(200, 200)
    page.mouse.down()
    page.mouse.move(370, 200)  # About half a turn, which takes the bob to the other side.
    page.mouse.up()
    assert before[0] > 300 > blue_spot(page)[0]


def test_a_title_stays_text_in_an_exported_page_and_in_a_notebook(page, tmp_path):
    scene = jaxsim.from_dict(sights.hostile())
    run = scene.run(0.5)
    jaxsim.overlay({HOSTILE: run, "other": run}).save(path := tmp_path / "run.html")
    page.goto(path.as_uri())
    assert page.title() == page.text_content("#title") == HOSTILE
    assert page.text_content("#legend").startswith("</script><script>")
    assert page.evaluate("[window.hacked, document.images.length]") == [None, 0]

    outputs = scene, run, pages._Framed(path.read_text(encoding="utf-8"))
    page.goto("about:blank")
    page.set_content("".join(output._repr_html_() for output in outputs))
    assert page.locator("b").all_text_contents() == [HOSTILE, f"{HOSTILE}: a run"]
    player = page.frames[1]
    player.wait_for_function("() => byId('time').value > 0")
    assert player.text_content("#title") == HOSTILE
    assert [frame.evaluate("window.hacked") for frame in page.frames] == [None, None]
    assert re.match("data:image/png", page.get_attribute("img", "src"))
