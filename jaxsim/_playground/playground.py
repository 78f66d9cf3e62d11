"""What the playground does for each request of its page. It knows nothing of HTTP."""

from __future__ import annotations

import collections
import functools
import pathlib
import re
import tempfile
import uuid
from typing import Any

import numpy as np
import pydantic

from jaxsim import _scenarios
from jaxsim._base.errors import SceneError
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.reading import read_content, read_file, read_scenario
from jaxsim._loaded.run_record import RunRecord
from jaxsim._loaded.writing import text_of
from jaxsim._math.spatial import norm
from jaxsim._playground.sliders import Slider, sliders_of
from jaxsim._runtime.budget import count_steps
from jaxsim._scene.run import record_of
from jaxsim._scene.scene import Scene, loaded_of
from jaxsim._view import graphs, page
from jaxsim._view.compose import compose, focus_of, moving_rows, playback_of
from jaxsim._view.film import film_of, readings_at, spread, times_of
from jaxsim._view.free_body import free_body
from jaxsim._view.labels import shortened

MOST_STEPS = 1_000_000
FIRST_SCENARIO = "projectile"
_MOST_FILES = 32  # That are kept open. The one that was used longest ago is dropped.
_SECONDS = 4.0  # To run a scene that states no duration, unless that is too few or many steps.
_STEPS = (200, 50_000)
_RATE = 50  # Samples in each second watched.
_LEAST_SAMPLES = 300
_GRAPHS = ("position", "velocity", "force", "energy")
_STALE = "The file's answers are for other values, so they are left out here and in the download."


class Request(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    source: str  # A scenario's id, or the key of a file that has been opened.
    values: dict[str, float] = {}
    body: str | None = None
    until: float | None = None
    clip: str | None = None  # None is the first, and "" is none.
    rigid: bool | None = None  # For a World scene. None is as it was opened.


def _request(text: bytes) -> Request:
    try:
        return Request.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise SceneError(f"request: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def _is_stale(scene: LoadedScene) -> bool:
    return scene.document.stale and bool(scene.document.answers())


@functools.lru_cache(maxsize=8)
def _scenario(id: str) -> LoadedScene:
    return read_scenario(id, {})


@functools.lru_cache(maxsize=1)
def _sliders(unedited: LoadedScene) -> list[Slider]:
    return sliders_of(unedited)


def _simulate(scene: LoadedScene, until: float, clip: str | None) -> tuple[RunRecord, int]:
    """The run, and its steps between samples."""
    if (steps := int(count_steps(until, scene.dt))) > MOST_STEPS:
        raise SceneError(
            f"{until:g} s takes {steps:,} steps, and the playground's limit is {MOST_STEPS:,}. "
            "Use a shorter duration or a longer step."
        )
    samples = np.clip(
        _RATE * until / playback_of(scene, until), _LEAST_SAMPLES, page.MOST_FRAMES - 2
    )
    every = max(1, int(np.ceil(steps / samples)))
    return record_of(Scene(scene).run(until, every, clip=clip)), every


def _whole_problem(scene: LoadedScene, clip: str | None) -> tuple[RunRecord, int, list[str]]:
    """A run to the last step before the problem finishes, and a note of how it does."""
    stated, dt = scene.document.presentation().duration, scene.dt
    usual = float(np.clip(_SECONDS, *dt * np.array(_STEPS)))
    until = usual if stated is None else min(max(stated, 0), MOST_STEPS * dt)
    notes = [f"Cut short at {MOST_STEPS:,} steps."] * (until == MOST_STEPS * dt)
    run, every = _simulate(scene, until, clip)
    if finish := run.finished():
        time, reason = finish["time"], finish["reason"]
        notes.append(f"Finished at {time:.4g} s: {reason}." if time else f"{reason.capitalize()}.")
        # Rest is noticed just after a landing, whose speed is what the last frame should show.
        impacts = (each["time"] for each in run.events() if each["kind"] == "contact_begin")
        last = next((at for at in impacts if time - 2 * dt < at < time), time)
        # One that ends on the clock has been run, and one that never moves is watched for a while.
        if 0 < (steps := int(last / dt)) < round(until / dt) - 1:
            run, every = _simulate(scene, steps * dt, clip)
    return run, every, notes


def _readings(vectors: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    """The sizes of vectors of one unit. Up to `noise` is what a solver leaves of zero."""
    sizes = {name: norm(each) for name, each in vectors.items()}
    usual = max((graphs.usual(np.nan_to_num(each)) for each in sizes.values()), default=0.0)
    noise = max(1e-6 * usual, 1e-12)
    return [{"name": name, "values": each, "noise": noise} for name, each in sizes.items()]


def _about_body(run: RunRecord, body: str | None, t: np.ndarray) -> dict[str, Any]:
    if body is None:
        return {"graphs": [], "readings": [], "diagram": None, "diagram_title": ""}
    row, seen = run.body_row(body), readings_at(run, t)
    sizes = {"Speed (m/s)": seen.velocity[:, row]}
    if run.topology.is_planar:
        sizes["Acceleration (m/s²)"] = seen.acceleration[:, row]
    if "angular_velocity" in graphs.quantities_of(run, row):
        sizes["Angular speed (rad/s)"] = seen.angular_velocity[:, row]
    forces = graphs.forces_on(run, seen, row)
    groups = [{name: vectors} for name, vectors in sizes.items()]
    groups.append({f"{kind.capitalize()} (N)": force for kind, force in forces.items()})
    diagram = free_body(run, row, t)
    plane = "" if run.topology.is_planar else f", in {' and '.join(diagram.axes)}"
    return {
        "graphs": [graphs.graph(run, seen, row, quantity) for quantity in _GRAPHS],
        "readings": [reading for group in groups for reading in _readings(group)],
        "diagram": diagram.drawing,
        "diagram_title": f"Forces on {shortened(body, 18)}{plane}",
    }


def _about_scene(scene: LoadedScene) -> dict[str, Any]:
    is_stale = _is_stale(scene)
    kept = [each for each in scene.warnings if not (is_stale and each.startswith("answers:"))]
    return {
        "title": scene.title,
        "caption": scene.document.presentation().caption or "",
        "rigid": scene.document.rigid,
        "clips": list(scene.ids["clips"]),
        "answers": [] if is_stale else list(scene.document.answers().items()),
        "warnings": kept + [_STALE] * is_stale,
    }


def _handout(name: str, run: RunRecord, every: int, clip: str | None) -> dict[str, str]:
    """The name of the download, and the Python that repeats the run from it."""
    stem = re.sub(r"[^\w-]+", "-", pathlib.PurePath(name).stem)[:60].strip("-")
    file_name = f"{stem or 'scene'}.json"
    rigid = ", rigid=True" * bool(run.scene.document.rigid)
    options = f"{run.time_end:.10g}, {every}" + (f", clip={clip!r}" if clip else "")
    code = f'scene = jaxsim.load("{file_name}"{rigid})\nrun = scene.run({options})'
    return {"name": name, "file_name": file_name, "code": code}


class Playground:
    """It serves one request at a time."""

    def __init__(self, first: Scene | None = None) -> None:
        self._files: collections.OrderedDict[str, LoadedScene] = collections.OrderedDict()
        self._first = FIRST_SCENARIO if first is None else self._keep(loaded_of(first))

    def start(self) -> dict[str, Any]:
        listed = [
            {"id": each["id"], "title": each["title"], "chapter": each["syllabus"]["chapter"]}
            for each in _scenarios.catalogue()
        ]
        return {"catalogue": listed, "source": self._first}

    def _keep(self, scene: LoadedScene) -> str:
        self._files[key := f"file {uuid.uuid4().hex}"] = scene
        if len(self._files) > _MOST_FILES:
            del self._files[next(old for old in self._files if old != self._first)]
        return key

    def open(self, name: str, content: bytes) -> str:
        """The key of the scene in an uploaded file. Its name is only ever shown."""
        ending = re.search(r"(\.[a-zA-Z]{1,8})?\Z", name)
        assert ending is not None
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, f"scene{ending[0]}")
            path.write_bytes(content)
            return self._keep(read_file(path, name))

    def _unedited(self, asked: Request) -> LoadedScene:
        if not asked.source.startswith("file "):
            return _scenario(asked.source)
        if asked.source not in self._files:
            raise SceneError("This file is no longer open. Open it again.")
        self._files.move_to_end(asked.source)
        scene = self._files[asked.source]
        if asked.rigid is not None and asked.rigid != scene.document.rigid:
            scene = read_content(Scene(scene).to_dict(), scene.source, asked.rigid)
        return scene

    def download(self, text: bytes) -> str:
        asked = _request(text)
        scene = self._unedited(asked).edited(asked.values)
        if _is_stale(scene):
            content = {k: v for k, v in scene.document.content.items() if k != "answers"}
            scene = read_content(content, scene.source, rigid=False)
        return text_of(scene) + "\n"

    def run(self, text: bytes) -> dict[str, Any]:
        asked = _request(text)
        scene = (unedited := self._unedited(asked)).edited(asked.values)
        if scene.description.dimensions == 3:
            page.space_library()  # If it is missing, say so before compiling.
        clip = next(iter(scene.ids["clips"]), None) if asked.clip is None else asked.clip or None
        if asked.until is None:
            run, every, notes = _whole_problem(scene, clip)
        else:
            (run, every), notes = _simulate(scene, asked.until, clip), []

        t = spread(times_of(run), page.most_frames([run]))
        bodies = [run.names.bodies[row] for row in moving_rows(scene)]
        body = next((id for id in (asked.body, focus_of(scene), *bodies) if id in bodies), None)
        name = pathlib.PurePath(scene.source).name if asked.source in self._files else asked.source
        return {
            **_about_scene(scene),
            **_about_body(run, body, t),
            **_handout(name, run, every, clip),
            "sliders": _sliders(unedited),
            "bodies": bodies,
            "body": body,
            "clip": clip,
            "until": run.time_end,
            "notes": notes,
            "doubt": "" if run.status == "ok" else f"This run cannot be trusted: {run.status}.",
            "drawing": compose([film_of(run, t)]),
        }
