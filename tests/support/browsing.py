"""Headless Chromium, and a playground for it to visit. The benchmark uses these too."""

import contextlib
import os
import shutil
import threading

from playwright.sync_api import sync_playwright

from jaxsim._playground.playground import Playground
from jaxsim._playground.server import Server

PATIENCE = 300_000  # ms: a first run compiles, on a machine that may be busy.
_NAMES = ("chromium", "chromium-browser", "google-chrome", "chrome")
# Without a GPU, WebGL is drawn in software only on request.
_FLAGS = ["--disable-background-networking", "--enable-unsafe-swiftshader"]


def find_chromium():
    return os.environ.get("CHROMIUM") or next(filter(None, map(shutil.which, _NAMES)), None)


@contextlib.contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=find_chromium(), args=_FLAGS)


@contextlib.contextmanager
def serving():
    with Server(Playground()) as server:
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def settle(page):
    """Waits until the playground has shown all that it was asked for."""
    page.wait_for_selector('body[aria-busy="false"]')
