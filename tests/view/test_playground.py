"""The playground's server, and the command that starts it."""

import contextlib
import http.client
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import browsing
import pytest
import sights
import uploading

import jaxsim
from jaxsim._cli.options import Loading
from jaxsim._cli.view import _opened, view
from jaxsim._loaded.reading import read_content, read_scenario
from jaxsim._playground import server as serving
from jaxsim._playground.answers import answered
from jaxsim._playground.playground import Playground
from jaxsim._view.closing import closing_of


@pytest.fixture(scope="module")
def server():
    with browsing.serving() as server:
        yield server


def ask(server, path="/", body=None, **headers):
    connection = http.client.HTTPConnection(*server.server_address)
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    content = json.dumps(body) if isinstance(body, dict) else body
    connection.request("GET" if body is None else "POST", path, content, named)
    response = connection.getresponse()
    return response.status, response.read().decode()


def test_it_answers_only_its_own_page_on_loopback(server):
    host, port = server.socket.getsockname()
    assert host == "127.0.0.1"
    wanted = {"source": "atwood"}
    for name in ("127.0.0.1", "localhost"):
        own = {"Host": f"{name}:{port}", "Origin": f"http://{name}:{port}"}
        assert ask(server, "/download", wanted, **own)[0] == 200
    for foreign in (
        {"Host": f"example.test:{port}"},
        {"Host": f"example.test:{port}", "Origin": f"http://example.test:{port}"},
        {"Origin": "http://example.test"},
        {"Origin": f"http://127.0.0.1:{port + 1}"},
        {"Origin": "null"},
    ):
        assert ask(server, **foreign)[0] == ask(server, "/download", wanted, **foreign)[0] == 403
    assert ask(server, "/assets/../page.py")[0] == 404


def test_a_large_upload_is_refused_before_it_is_read(server):
    status, text = ask(server, "/open", b"", Content_Length=str(serving.MOST_BYTES + 1))
    assert status == 413 and "256 MiB" in text
    assert ask(server, "/open", b"", Content_Length="-1")[0] == 411


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (b"{", "Invalid JSON"),
        ({"source": "atwod"}, "Did you mean 'atwood'"),
        ({"source": "file 0"}, "no longer open"),
        ({"source": "atwood", "values": {"m3": 1}}, "no parameter named 'm3'"),
        ({"source": "atwood", "values": {"m1": "2"}}, "values.m1"),
        ({"source": "atwood", "until": -1}, "from 0 to 1000"),
        ({"source": "atwood", "until": 1e4}, "limit is 1,000,000"),
        ({"source": "atwood", "clip": "wave"}, "wave"),
    ],
)
def test_a_bad_request_gets_its_reason(server, body, message):
    status, text = ask(server, "/run", body)
    assert status == 422 and message in text


def test_an_upload_of_any_format_comes_back_as_a_file_that_loads(server, tmp_path):
    jaxsim.load(sights.write("rig", tmp_path)).save(archive := tmp_path / "stone.rigz")
    kinds = ("planar", "world", "rig", "urdf")
    for path in (archive, *(sights.write(kind, tmp_path) for kind in kinds)):
        _, opened = ask(server, f"/open?name=../../{path.name}", path.read_bytes())
        _, text = ask(server, "/download", {"source": json.loads(opened)["source"]})
        assert json.loads(text) == jaxsim.load(path).to_dict()


def test_an_upload_copied_with_its_code_fence_is_told_so(server):
    fenced = f"```json\n{jaxsim.scenario('atwood').to_json()}\n```"
    _, opened = ask(server, "/open?name=pasted.json", fenced.encode())
    status, text = ask(server, "/run", {"source": json.loads(opened)["source"]})
    assert status == 422 and text.startswith("pasted.json: line 1") and "lines of ```" in text


@pytest.mark.parametrize(
    ("name", "saved"), [("atwood (1).json", "atwood-1.json"), ("?.json", "scene.json")]
)
def test_a_download_has_a_plain_name(server, name, saved):
    source = server.playground.open(name, jaxsim.scenario("atwood").to_json().encode())["source"]
    assert server.playground.run(json.dumps({"source": source}).encode())["file_name"] == saved


def test_a_problem_runs_until_it_finishes_unless_it_never_moves():
    def reply(**asked):
        return Playground().run(json.dumps({"source": "atwood", **asked}).encode())

    landing = (2 * 2.3 / 1.96) ** 0.5
    assert landing - 1e-3 < reply()["until"] <= landing
    assert reply()["notes"] == ["At 1.532 s, m2 touched floor. The run stops just before that."]
    assert reply(values={"m1": 2.8})["until"] == pytest.approx(
        (2 * 2.3 * 29 / 9.8) ** 0.5, abs=2e-3
    )
    assert reply(values={"m1": 3})["until"] == pytest.approx(2)
    assert reply(until=0.25)["until"] == pytest.approx(0.25)
    speed = reply(source="projectile")["readings"][0]["values"]
    assert speed[-1] == pytest.approx(20, abs=9.8 * 1e-3)  # Within a step of landing, and before.


@pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")
@pytest.mark.parametrize("share", [0.1, pytest.param(0.9, marks=pytest.mark.long)])
def test_a_saved_scenario_is_recognised_at_any_values(share):
    for entry in jaxsim.catalogue():
        values = {x["name"]: x["min"] + share * (x["max"] - x["min"]) for x in entry["params"]}
        scene = read_scenario(entry["id"], values)
        found = answered(read_content(scene.document.content, "file", False))
        assert found.textbook == pytest.approx(scene.document.answers()), entry["id"]


@pytest.mark.long
def test_a_pause_before_a_late_force_is_no_equilibrium():
    content = jaxsim.scenario("pushed-block", push=30).to_dict()
    content["forces"][0]["applied"]["from"] = 1
    run = jaxsim.from_dict(content).run(2)
    assert "equilibrium" in run.finished["reason"] and closing_of(run._record) is None


def test_the_commands_options_hold_when_the_page_sets_another(tmp_path):
    path, gains = sights.write("urdf", tmp_path), {"stiffness": 100.0, "damping": 2.0}
    playground = Playground(_opened(path, Loading(drives="100,2")))
    asked = {"source": playground.start()["source"], "options": {"self_collision": True}}
    text = playground.download(json.dumps(asked).encode())
    assert json.loads(text) == jaxsim.load(path, self_collision=True, drives={"*": gains}).to_dict()


def test_the_command_tells_a_scenario_from_a_missing_file():
    with pytest.raises(jaxsim.SceneError, match="choose it in the page"):
        view(Path("atwood"), browser=False, loading=Loading())


@pytest.mark.parametrize("ending", ["SIGINT", pytest.param("SIGTERM", marks=pytest.mark.long)])
def test_the_command_serves_its_file_until_it_is_ended(tmp_path, monkeypatch, ending):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setenv("TMPDIR", str(temporary))
    path = sights.write("planar", tmp_path)
    command = [sys.executable, "-m", "jaxsim", "view", path, "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            url = process.stdout.readline().decode().split()[4]
            urllib.request.urlopen(f"{url}open", path.read_bytes())
            assert list(temporary.glob("jaxsim-upload-*"))
            assert '"source":"file ' in urllib.request.urlopen(url).read().decode()
            port = url.split(":")[2].strip("/")
            second = subprocess.run([*command, "--port", port], capture_output=True, text=True)
            assert second.returncode == 2 and second.stderr.startswith(f"error: --port {port}: ")
        finally:
            process.send_signal(signal.Signals[ending])
    assert process.returncode == 130 and not list(temporary.glob("jaxsim-upload-*"))


@contextlib.contextmanager
def _command(temporary, *wrapper):
    command = [*wrapper, sys.executable, "-m", "jaxsim", "view", "--no-browser"]
    settings = os.environ | {"TMPDIR": str(temporary)}
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=settings) as process:
        try:
            yield process, process.stdout.readline().decode().split()[4]
        finally:
            process.kill()


@pytest.mark.long
@pytest.mark.parametrize("is_stored", [True, False])
def test_no_upload_is_left_by_many_signals_or_by_one_while_it_is_stored(tmp_path, is_stored):
    files = {f"{index}.txt": b"" for index in range(3000)} | {"robot.urdf": b""}
    with _command(tmp_path) as (process, url):
        connection = http.client.HTTPConnection(url.split("/")[2])
        connection.request("POST", "/open-folder", uploading.packed(files))
        if is_stored:
            assert connection.getresponse().status == 200
        while not any(tmp_path.glob("jaxsim-upload-*")):
            assert process.poll() is None
        process.terminate()
        while process.poll() is None:
            if is_stored:
                process.terminate()
            time.sleep(0.002)
        connection.close()
    assert process.returncode == 130 and not list(tmp_path.glob("jaxsim-upload-*"))


@pytest.mark.long
def test_under_nohup_the_command_outlives_its_terminal(tmp_path):
    with _command(tmp_path, "nohup") as (process, url):
        urllib.request.urlopen(url)
        process.send_signal(signal.SIGHUP)
        assert all(urllib.request.urlopen(url).status == 200 for _ in range(3))
