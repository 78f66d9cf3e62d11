"""The playground's server. It listens on loopback, and answers only its own page."""

from __future__ import annotations

import contextlib
import threading
import traceback
import urllib.parse
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from jaxsim._base.errors import SceneError
from jaxsim._playground import uploads
from jaxsim._playground.playground import Playground, meshes_held
from jaxsim._view import page

HOST = "127.0.0.1"
MOST_BYTES = uploads.MOST_BYTES + 1024 * uploads.MOST_FILES  # With room for a folder's paths.
_SCRIPTS = ("graphs.js", "sliders.js", "playground.js")
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self' 'unsafe-inline'; "
    "style-src 'unsafe-inline'; img-src data:; font-src data:; connect-src 'self'; "
    "frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}


class _RefusalError(Exception):
    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


class _Handler(BaseHTTPRequestHandler):
    server: Server
    timeout = 30  # s, for a client that stops sending.

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is for errors."""

    def _check_caller(self) -> None:
        """Another site can point its own name at this address, or have a browser post to it."""
        port = self.server.server_port
        own = [f"{name}:{port}".removesuffix(":80") for name in (HOST, "localhost")]
        host = self.headers["Host"]
        if host not in own or self.headers["Origin"] not in (None, f"http://{host}"):
            message = f"The playground answers only its own page, at {self.server.url}"
            raise _RefusalError(HTTPStatus.FORBIDDEN, message)

    def _content(self) -> bytes:
        stated = self.headers["Content-Length"] or ""
        if not stated.isdecimal():
            raise _RefusalError(HTTPStatus.LENGTH_REQUIRED, "State the request's length.")
        if len(stated) > 12 or int(stated) > MOST_BYTES:
            message = f"The upload: {uploads.TOO_LARGE}"
            raise _RefusalError(HTTPStatus.REQUEST_ENTITY_TOO_LARGE, message)
        return self.rfile.read(int(stated))

    def _reply(self) -> tuple[str, str]:
        """Its type and its text."""
        self._check_caller()
        address, playground = urllib.parse.urlsplit(self.path), self.server.playground
        match self.command, address.path:
            case "GET", "/":
                data = page.to_json(playground.start())
                return "text/html", page.assembled("playground.html", _SCRIPTS, data=data)
            case "GET", "/space-library.js":
                return "text/javascript", page.space_library()
            case "POST", "/open" | "/open-folder" | "/run" | "/download":
                content = self._content()
                with self.server.turn:
                    if address.path == "/run":
                        reply = playground.run(content)
                        return "application/json", page.to_json(reply, held=meshes_held(content))
                    if address.path == "/download":
                        return "text/plain", playground.download(content)
                    name = dict(urllib.parse.parse_qsl(address.query)).get("name", "the upload")
                    opened = playground.open(name, content, address.path == "/open-folder")
                    return "application/json", page.to_json(opened)
        raise _RefusalError(HTTPStatus.NOT_FOUND, "There is no such page.")

    def _answer(self) -> None:
        status, kind = HTTPStatus.OK, "text/plain"
        try:
            kind, text = self._reply()
        except _RefusalError as refusal:
            status, text = refusal.status, str(refusal)
        except SceneError as error:
            status, text = HTTPStatus.UNPROCESSABLE_ENTITY, str(error)
        except Exception as error:  # The page must say something, and the server must go on.
            traceback.print_exc()
            status = HTTPStatus.INTERNAL_SERVER_ERROR
            text = f"jaxsim failed with {type(error).__name__}. The terminal has the details."
        content = text.encode(errors="backslashreplace")
        own = {"Content-Type": f"{kind}; charset=utf-8", "Content-Length": str(len(content))}
        with contextlib.suppress(ConnectionError):  # The tab was closed.
            self.send_response(status)
            for name, value in (own | _HEADERS).items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = _answer


class Server(ThreadingHTTPServer):
    def __init__(self, playground: Playground, port: int = 0) -> None:
        """Port 0 takes any that is free."""
        self.playground, self.turn = playground, threading.Lock()
        super().__init__((HOST, port), _Handler)

    def server_close(self) -> None:
        super().server_close()
        self.playground.close()

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.server_port}/"
