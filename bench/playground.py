"""How long a slider's change takes to reach the screen, once its scene has been compiled.

python -m bench.playground                  Every scenario, and the shipped scenes
python -m bench.playground atwood FILE ...  Only these

It needs Chromium and the `test` extra. The time is taken in the page, from the slider's event to
the start of the frame after the one that paints the new run. It fails if any took over 0.5 s.
"""

import statistics
import sys
import warnings
from pathlib import Path

import jaxsim
from tests.support import browsing

ROOT = Path(__file__).parent.parent
FORMATS = ("planar", "world", "rig", "urdf")
CHANGES = 5
MOST_MS = 500

# It moves the first slider that is a mass, or else the first, by one more step each time.
_CHANGE = """async () => {
  const frame = () => new Promise(requestAnimationFrame);
  const sliders = [...document.querySelectorAll("#sliders input[type=range]")];
  const slider = sliders.find((each) => each.name.endsWith("mass")) ?? sliders[0];
  const before = current;
  await frame();
  slider.stepUp();
  const start = performance.now();
  slider.dispatchEvent(new Event("input"));
  while (document.body.ariaBusy === "true") await new Promise((done) => setTimeout(done, 1));
  if (current === before) throw new Error(byId("message").textContent);
  player.pause();
  await frame();
  await frame();
  return performance.now() - start;
}"""


def measure(page, source: str) -> list[float]:
    if Path(source).is_file():
        with page.expect_response("**/run"):
            page.set_input_files("#file", source)
    else:
        page.select_option("#scenario", source)
    browsing.settle(page)
    return [page.evaluate(_CHANGE) for _ in range(CHANGES)]


def main() -> int:
    files = [str(path) for kind in FORMATS for path in sorted(ROOT.glob(f"scenes/{kind}/*"))]
    sources = sys.argv[1:] or [entry["id"] for entry in jaxsim.catalogue()] + files
    slow = []
    warnings.filterwarnings("ignore", ".*they are stale")
    with browsing.serving() as server, browsing.chromium() as browser:
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        page.set_default_timeout(browsing.PATIENCE)
        page.goto(server.url)
        browsing.settle(page)
        print("| Scene | Median (ms) | Slowest (ms) |\n|---|---|---|")
        for source in sources:
            times, name = measure(page, source), Path(source).name
            print(f"| {name} | {statistics.median(times):.0f} | {max(times):.0f} |", flush=True)
            slow += [name] * (max(times) > MOST_MS)
    print(f"\nOver {MOST_MS} ms: {', '.join(slow) or 'none'}")
    return bool(slow)


if __name__ == "__main__":
    sys.exit(main())
