"""How long the playground runs a scene for, and what it says of the end."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._playground.wording import number
from jaxsim._scenarios.document import ScenarioDocument
from jaxsim._scene.run import record_of
from jaxsim._scene.scene import Scene
from jaxsim._view import page
from jaxsim._view.closing import closing_of, endings_of
from jaxsim._view.compose import playback_of

MOST_STEPS = 1_000_000
_SECONDS = 4.0  # To run a scene that states no duration, unless that is too few or many steps.
_STEPS = (200, 50_000)
_PATIENCE = 4  # Times a scenario's duration, for which an impact that ends it is awaited.
_RATE = 50  # Samples in each second watched.
_LEAST_SAMPLES = 300


class Played(NamedTuple):
    run: RunRecord
    every: int  # Steps between samples.
    note: str = ""


def _simulate(scene: LoadedScene, until: float, clip: str | None) -> Played:
    watched = until / playback_of(scene, until)
    samples = np.clip(_RATE * watched, _LEAST_SAMPLES, page.MOST_FRAMES - 2)
    every = max(1, int(np.ceil(round(until / scene.dt) / samples)))
    return Played(record_of(Scene(scene).run(until, every, clip=clip)), every)


def for_duration(scene: LoadedScene, until: float, clip: str | None) -> Played:
    longest = MOST_STEPS * scene.dt
    if not 0 <= until <= longest:
        raise SceneError(
            f"Duration (s) cannot be {number(until)}: it must be from 0 to {number(longest)}, "
            f"as the limit is {MOST_STEPS:,} steps."
        )
    played = _simulate(scene, until, clip)
    return played._replace(note=closing.note if (closing := closing_of(played.run)) else "")


def to_its_end(scene: LoadedScene, clip: str | None) -> Played:
    stated, dt = scene.document.presentation().duration, scene.dt
    usual, longest = min(max(_SECONDS, dt * _STEPS[0]), dt * _STEPS[1]), MOST_STEPS * dt
    until = usual if stated is None else min(max(stated, 0), longest)
    played = _simulate(scene, until, clip)
    closing, run = closing_of(played.run), played.run
    awaited = next((rule.when.contact for rule in endings_of(run) if rule.when.contact), None)
    if closing is None and awaited and isinstance(scene.document, ScenarioDocument):
        closing = closing_of(_simulate(scene, min(_PATIENCE * until, longest), clip).run)
    if closing is None:
        note = f"It is cut short at {number(until)} s, as the limit is {MOST_STEPS:,} steps."
        early = f"The run ends at {until:.4g} s, before any impact. Duration makes it longer."
        is_early = awaited and not run.events()
        return played._replace(note=note if until == longest else early if is_early else "")

    # A rest is shown once it has begun. An impact is not, so that its speed is the last one.
    steps = min((closing.time + closing.hold) / dt + 2 * closing.is_rest, MOST_STEPS)
    if not closing.time or steps < 1:  # What never moves is watched for a while.
        return played._replace(note=closing.note)
    stops = " The run stops just before that." * (not closing.is_rest and not closing.hold)
    return _simulate(scene, int(steps) * dt, clip)._replace(note=closing.note + stops)
