"""What the playground does for each request of its page. It knows nothing of HTTP."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import pathlib
import re
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

import numpy as np
import pydantic

from jaxsim import _scenarios
from jaxsim._base.errors import SceneError
from jaxsim._formats.confinement import confined_to
from jaxsim._formats.mjcf import MjcfDocument
from jaxsim._formats.urdf import UrdfDocument
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.reading import read_scenario
from jaxsim._playground import handouts, running, sliders, uploads, wording
from jaxsim._playground.answers import answered, rewritten
from jaxsim._playground.mjcf import keyframes_of
from jaxsim._playground.panels import about_body, first_watched
from jaxsim._playground.shelf import Options, SceneFile, Shelf
from jaxsim._playground.sliders import Slider
from jaxsim._view import framing, page
from jaxsim._view.compose import compose, moving_rows
from jaxsim._view.contacts import contacts_of
from jaxsim._view.film import film_of, spread, times_of

FIRST_SCENARIO = "projectile"
_MOST_GAIN = 1e12
_LIMP = (
    "Nothing holds the joints, so they give way under gravity. "
    f"{wording.button('Hold the joints')} adds drives."
)
_SAGGING = (
    "The default gains suit a free limb. If legs sag, give the drives a stiffness, such as 100."
)


class Request(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(strict=True, extra="forbid", allow_inf_nan=False)

    source: str  # A scenario's id, or the key of a file that has been opened.
    options: Options = Options()  # Those that are not set are as the file was opened.
    values: dict[str, float] = {}  # The one that was changed last comes last.
    gains: dict[Literal["stiffness", "damping"], float] = {}  # Of a URDF robot's drives.
    body: str | None = None
    until: float | None = None
    clip: str | None = None  # None is the first, and "" is none.
    held: frozenset[str] = frozenset()  # The digests of the meshes that the page has already.


class _Source(NamedTuple):
    name: str
    scene: LoadedScene  # Before any slider is moved.
    options: Options
    upload: pathlib.Path | None = None


def _request(text: bytes) -> Request:
    try:
        return Request.model_validate_json(text)
    except pydantic.ValidationError as error:
        fault = error.errors()[0]
        raise SceneError(f"request: {'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None


def meshes_held(text: bytes) -> frozenset[str]:
    return _request(text).held


@functools.lru_cache(maxsize=8)
def _scenario(id: str) -> LoadedScene:
    return read_scenario(id, {})


@functools.lru_cache(maxsize=1)
def _sliders(unedited: LoadedScene) -> dict[str, Slider]:
    sliders.check_sizes(found := sliders.sliders_of(unedited), unedited.source)
    return {each.name: each for each in found}


def _refusal(message: str, values: dict[str, float], known: dict[str, Slider]) -> SceneError:
    """By the label of the slider that the scene names, or else of the one that was changed last."""
    named = (x for x in values if re.search(f"parameter ['`]{re.escape(x)}['`]", message))
    name = next(named, list(values)[-1])
    if (reason := wording.reason_in(message, name)) is None:
        for each, value in values.items():
            known[each].check(value)
    return known[name].refusal(values[name], reason or "that is too extreme to compute with.")


def _edited(unedited: LoadedScene, values: dict[str, float]) -> tuple[LoadedScene, list[Slider]]:
    """A limit of the scene's own is named before any of the page's."""
    known = _sliders(unedited)
    if not values:
        return unedited, list(known.values())
    for name in values.keys() - known.keys():
        unedited.parameter(name)
        raise SceneError(f"{name!r} has no slider.")
    try:
        scene = unedited.edited(values)
    except SceneError as error:
        message = str(error).removeprefix(f"{unedited.source}: ")
        raise _refusal(message, values, known) from None
    present = sliders.following(list(known.values()), scene)
    for each in present:
        if each.name in values and values[each.name] != known[each.name].value:
            each.check(values[each.name])
    return scene, present


def _refuse_excess(status: str, values: dict[str, float], known: dict[str, Slider]) -> None:
    """A typed value that breaks the run does not replace a good one."""
    for name, value in reversed(values.items()) if status != "ok" else ():
        if not (own := known[name]).min <= value <= own.max and value != own.value:
            raise own.refusal(value, f"the run then cannot be trusted ({status}). {own.ends}")


def _choices(source: _Source) -> dict[str, Any]:
    """The present value of each option that the scene's format has, and its keyframes."""
    document, options = source.scene.document, source.options.model_dump()
    names = ["rigid"] * (document.rigid is not None)
    names += ["floating", "self_collision", "drives"] * isinstance(document, UrdfDocument)
    keys = keyframes_of(document) if isinstance(document, MjcfDocument) else []
    chosen = source.options.keyframe
    if chosen is not None and chosen not in keys:
        chosen = dict(enumerate(keys)).get(int(chosen)) if chosen.isdecimal() else None
    switches, gains = ({x: options[x] for x in own} for own in (names, ("stiffness", "damping")))
    return {"switches": switches, "gains": gains, "keyframes": keys, "keyframe": chosen}


def _reply(source: _Source, asked: Request) -> dict[str, Any]:
    edited, present = _edited(source.scene, asked.values)
    scene, textbook, stated, warnings = answered(edited)
    if scene.description.dimensions == 3:
        page.space_library()  # If it is missing, say so before compiling.
    clip = next(iter(scene.ids["clips"]), None) if asked.clip is None else asked.clip or None
    if asked.until is None:
        played = running.to_its_end(scene, clip)
    else:
        played = running.for_duration(scene, asked.until, clip)
    _refuse_excess((run := played.run).status, asked.values, _sliders(source.scene))

    film = film_of(run, spread(times_of(run), page.most_frames([run])))
    if not (np.isfinite(film.position[0]).all() and np.isfinite(film.t).all()):
        raise SceneError(
            f"{source.name}: its distances or times are too large to draw. Check their exponents."
        )
    bodies = [run.names.bodies[row] for row in moving_rows(scene)]
    body = asked.body if asked.body in bodies else first_watched(scene)
    if body is not None and framing.leaves_view(film, run.body_row(body)):
        film = film._replace(scene=rewritten(scene, "view"))
    if not run.topology.is_planar:
        film = film._replace(contacts=contacts_of(film))
    drawing = compose([film])
    warnings += [f"Not drawn: {each}" for each in drawing.omissions]
    choices, in_clip = _choices(source), sliders.commanded_by(scene, clip)
    notes = [played.note] * bool(played.note)
    notes += [_LIMP] * (choices["switches"].get("drives") is False and bool(scene.ids["actuators"]))
    is_borne = source.options.floating and source.options.drives
    notes += [_SAGGING] * (is_borne and source.options.stiffness is None)
    is_unposed = bool(choices["keyframes"]) and choices["keyframe"] is None
    notes += ["The file has poses to start from. Choose one under Keyframe."] * is_unposed
    notes += ["The clip gives commands. To give them yourself, set Clip to None."] * bool(in_clip)
    return {
        "name": source.name,
        "title": scene.title,
        "caption": scene.document.presentation().caption or "",
        "answers": list(textbook.items()),
        "stated": list(stated.items()),
        "notes": notes,
        "warnings": wording.grouped(wording.for_the_page(x, source.upload) for x in warnings),
        "doubt": wording.doubt(run.status, asked.source.startswith("file ")),
        "sliders": [each for each in present if each.name not in in_clip],
        "bodies": bodies,
        "body": body,
        "clips": list(scene.ids["clips"]),
        "clip": clip,
        "until": run.time_end,
        "drawing": dataclasses.replace(drawing, omissions=()),
        **choices,
        **about_body(run, body, film),
        **handouts.handout(pathlib.PurePath(source.name).name, played, clip),
    }


class Playground:
    """It serves one request at a time."""

    def __init__(self, first: SceneFile | None = None) -> None:
        self._shelf = Shelf()
        self._first = FIRST_SCENARIO if first is None else self._shelf.add_file(first)

    def close(self) -> None:
        """Deletes what has been uploaded."""
        self._shelf.close()

    def start(self) -> dict[str, Any]:
        listed = [
            {"id": each["id"], "title": each["title"], "chapter": each["syllabus"]["chapter"]}
            for each in _scenarios.catalogue()
        ]
        limits = {"bytes": uploads.MOST_BYTES, "files": uploads.MOST_FILES}
        return {
            "catalogue": listed,
            "source": self._first,
            "files": self._shelf.listing(),
            "limits": limits | {"message": uploads.TOO_LARGE},
            "controls": [sliders.JOINTS, sliders.COMMANDS],
        }

    def open(self, name: str, content: bytes, is_folder: bool = False) -> dict[str, Any]:
        source = self._shelf.add_upload(name, content, is_folder)
        return {"source": source, "files": self._shelf.listing()}

    @contextlib.contextmanager
    def _reading(self, asked: Request) -> Iterator[_Source]:
        """Meshes are read as they are needed, so all the work on a scene is done in the block."""
        if not asked.source.startswith("file "):
            yield _Source(asked.source, _scenario(asked.source), Options())
            return
        file = self._shelf.file(asked.source)
        for name, gain in asked.gains.items():
            if not 0 <= gain <= _MOST_GAIN:
                own, most = wording.number(gain), wording.number(_MOST_GAIN)
                raise SceneError(
                    f"The drives' {name} cannot be {own}: it must be from 0 to {most}."
                )
        chosen: dict[Any, Any] = asked.options.model_dump(exclude_unset=True) | asked.gains
        options = file.options.model_copy(update=chosen)
        try:
            with confined_to(file.upload):
                yield _Source(file.name, file.read(options), options, file.upload)
        except SceneError as error:
            raise SceneError(wording.for_the_page(str(error), file.upload)) from None

    def download(self, text: bytes) -> str:
        with self._reading(asked := _request(text)) as source:
            edited, _ = _edited(source.scene, asked.values)
            return handouts.file_text(answered(edited).scene, source.upload)

    def run(self, text: bytes) -> dict[str, Any]:
        with self._reading(asked := _request(text)) as source:
            reply = _reply(source, asked)
        if asked.source.startswith("file "):
            self._shelf.mark_shown(asked.source)
            if others := self._shelf.count_beside(asked.source):
                note = f"This is {source.name}, one of {others + 1} scenes in the list at the top."
                reply["notes"].append(note)
        return reply | {"files": self._shelf.listing()}
