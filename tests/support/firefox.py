"""Firefox as it is installed, driven by WebDriver BiDi. Playwright needs a build of its own."""

import base64
import contextlib
import io
import itertools
import json
import os
import re
import shutil
import signal
import subprocess
import time

from PIL import Image
from websockets.sync.client import connect

PATIENCE = 300  # s, on a machine that may be busy.
_PREFERENCES = {
    "webgl.force-enabled": True,  # Without a GPU, WebGL is drawn in software only on request.
    "network.dns.disabled": True,  # It would call its makers.
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
}


def find_firefox():
    found = filter(None, map(shutil.which, ("firefox-esr", "firefox")))
    return os.environ.get("FIREFOX") or next(found, None)


class Tab:
    def __init__(self, socket):
        self._socket, self._ids, self.faults = socket, itertools.count(), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._where = {"context": self._send("browsingContext.create", type="tab")["context"]}
        self._send(
            "browsingContext.setViewport", viewport={"width": 900, "height": 640}, **self._where
        )

    def _send(self, method, **params):
        self._socket.send(json.dumps({"id": next(self._ids), "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(PATIENCE)))["type"] == "event":
            self.faults += [reply["params"]["text"]] * (reply["params"]["level"] == "error")
        assert reply["type"] == "success", reply
        return reply["result"]

    def goto(self, url):
        self._send("browsingContext.navigate", url=url, wait="complete", **self._where)

    def evaluate(self, expression):
        """Its value, once any promise is kept, if that is a string, a number or a boolean."""
        reply = self._send(
            "script.evaluate", expression=expression, target=self._where, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return reply["result"].get("value")

    def screenshot(self):
        shot = self._send("browsingContext.captureScreenshot", **self._where)
        return Image.open(io.BytesIO(base64.b64decode(shot["data"]))).convert("RGB")


@contextlib.contextmanager
def firefox(folder):
    """A tab. `folder` is for its profile. On Linux its WebGL needs a display, which Xvfb gives."""
    (profile := folder / "profile").mkdir()
    lines = (f'user_pref("{key}", {json.dumps(value)});\n' for key, value in _PREFERENCES.items())
    (profile / "user.js").write_text("".join(lines))
    command = [find_firefox(), "--no-remote", "--profile", profile, "--remote-debugging-port", "0"]
    command = ["xvfb-run", "-a", *command] if shutil.which("xvfb-run") else [*command, "--headless"]
    log, deadline = folder / "firefox.log", time.monotonic() + PATIENCE
    with log.open("w") as output:
        settings = {"env": os.environ | {"TMPDIR": str(folder)}, "start_new_session": True}
        process = subprocess.Popen(command, stdout=output, stderr=output, **settings)
    try:
        while not (address := re.search(r"(ws://127\.0\.0\.1:\d+)\s", log.read_text())):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.1)
        with connect(
            f"{address[1]}/session", max_size=None, proxy=None, ping_interval=None
        ) as socket:
            yield Tab(socket)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGTERM)
        process.wait()
