"""Follows the manual's first page with the installed package, in a folder that has the examples."""

import json
import re
import subprocess
import urllib.request
from pathlib import Path

page = (Path(__file__).parents[1] / "docs" / "start.md").read_text()
names = {}
for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
    if language == "sh":
        subprocess.run(["bash", "-ec", code], check=True)
    else:
        exec(code, names)
assert names["run"].status == names["hop"].status == "ok"
assert abs(names["fit"].values["length"] - 9.81 / 3.5**2) < 0.002  # The data swing at 3.5 rad/s.
assert len(Path("sweep.csv").read_text().splitlines()) > 64 * 3
assert "Joint axes" in Path("hop.html").read_text(encoding="utf-8")

with subprocess.Popen(
    ["jaxsim", "view", "--no-browser"], stdout=subprocess.PIPE, text=True
) as view:
    try:
        address = re.search(r"http://\S+", view.stdout.readline())[0].rstrip("/")
        ask = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
        assert b"Open a folder" in ask(address).read()
        assert json.load(ask(f"{address}/run", b'{"source": "simple-pendulum"}'))
    finally:
        view.terminate()
print("The ten-minute start works")
