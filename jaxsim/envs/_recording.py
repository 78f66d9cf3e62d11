"""One episode as a `Run`, to look at."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import jax
import numpy as np

from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.run_record import RunRecord
from jaxsim._model.types import Books, Commands, Model, State
from jaxsim._physics.integrator import Progress, Schedule
from jaxsim._physics.reports.events import blank_journal
from jaxsim._scene.ending import Ending
from jaxsim._scene.running import concluded, joined, run_block


def record_episode(
    scene: LoadedScene, model: Model, every: int, moves: Iterable[tuple[State, Commands]]
) -> tuple[RunRecord, Ending]:
    """Takes each of an episode's steps again, from its own state, with all readings and events.

    To replay its commands from the start instead would let rounding grow until a robot fell.
    """
    run: Progress | None = None
    blocks, pages, commands = [], [], []
    for state, rows in moves:
        if run is None:
            run, counts = Progress(state, blank_journal(model.topology, model.dt.dtype)), [0, every]
        else:  # An environment keeps no books that its task does not read.
            kept = {field: getattr(run.state.memory, field) for field in (*Books._fields, "held")}
            state = dataclasses.replace(state, memory=state.memory._replace(**kept))
            run, counts = run._replace(state=state), [-1, every]
        schedule = Schedule(np.array(counts, np.int32), rows, state.memory.steps)
        run, readings, entries = run_block(model, run, schedule)
        blocks.append(jax.tree.map(lambda x: x[np.array(counts) >= 0], readings))
        pages += entries
        commands.append(readings.controls[1])
    assert run is not None
    samples = joined(blocks)._replace(controls=np.stack(commands + commands[-1:]))
    last, dt = jax.tree.map(lambda x: x[-1], samples), float(model.dt)
    return concluded(scene, model, run.state, dt, None, samples, last, joined(pages))
