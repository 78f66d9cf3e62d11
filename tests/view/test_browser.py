"""The exported player, in headless Chromium."""

import io
import os
import re

import browsing
import numpy as np
import pytest
import sights
from PIL import Image
from sights import HOSTILE

import jaxsim
from jaxsim._view import page as pages

pytestmark = pytest.mark.long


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
