"""`Scene`, and the functions that make one, as users call them."""

from __future__ import annotations

import functools
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import jax

from jaxsim._base.arguments import whole_number
from jaxsim._base.errors import SceneError
from jaxsim._base.files import user_path
from jaxsim._formats import json_file
from jaxsim._formats.meshes import Hollows
from jaxsim._formats.urdf import UrdfOptions
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._loaded.reading import read_content, read_file, read_scenario, read_text
from jaxsim._loaded.run_record import RunRecord
from jaxsim._loaded.writing import text_of, write_file
from jaxsim._model.coordinates import Span
from jaxsim._model.types import Backend, Integrator, Model, Options, State
from jaxsim._runtime.coordinates import Coordinates, require_space
from jaxsim._scene.ending import Ending
from jaxsim._scene.run import Run, run_of
from jaxsim._scene.running import record_run, scene_after

# `_view` imports matplotlib, which is slow, so whatever draws imports it on first use.
if TYPE_CHECKING:
    from matplotlib.figure import Figure


def load(
    path: str | os.PathLike[str],
    *,
    keyframe: str | int | None = None,
    rigid: bool = False,
    floating: bool = False,
    self_collision: bool = False,
    drives: Mapping[str, Mapping[str, Any]] | None = None,
    hollows: Hollows | Mapping[str, Hollows] = "auto",
    skip_missing: bool = False,
) -> Scene:
    """Read a scene file, whatever its extension. Raises `SceneError` if it is not valid.

    `keyframe` names or numbers the one that an MJCF model starts from, instead of its own pose.
    `rigid` makes a World scene's bodies true solids, which spin and rub. `floating` frees a URDF
    robot's base and adds a floor, `self_collision` has its links collide with each other, and
    `drives` gives its joints the fields of Rig actuators, by name or as `"*"` for all.

    A URDF mesh is cut into convex pieces if something could enter a hollow of it. `hollows` has
    that done to every hollow (`"keep"`) or to none (`"fill"`), and may be a dict by link, with
    `"*"` for the rest. `skip_missing` leaves out, with a warning, the collision shapes that cannot
    be found or read.
    """
    robot = UrdfOptions(floating, self_collision, drives, hollows, skip_missing)
    return Scene(read_file(user_path(path), os.fspath(path), rigid, robot, keyframe))


def from_json(text: str | bytes, *, rigid: bool = False) -> Scene:
    """A scene from the text of its file."""
    if not isinstance(text, str | bytes):
        raise SceneError(f"from_json takes text, not {text!r:.40}. Use from_dict or load.")
    return Scene(read_text(text, rigid))


def from_dict(document: Mapping[str, Any], *, rigid: bool = False) -> Scene:
    """A scene from what its file would hold. NumPy arrays and tuples count as lists."""
    return Scene(read_content(json_file.plain_copy(document, "<dict>"), "<dict>", rigid))


def scenario(id: str, **params: float) -> Scene:
    """A problem of `catalogue()`, with any of its parameters changed from their defaults."""
    _refuse_traced("scenario", params)
    return Scene(read_scenario(id, params))


def _refuse_traced(function: str, values: Mapping[str, Any]) -> None:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(dict(values))):
        raise SceneError(f"{function} cannot take traced values. Pass them to compile instead.")


class Scene:
    """An immutable scene. Make one with `load`, `from_json`, `from_dict` or `scenario`."""

    load = staticmethod(load)
    from_json = staticmethod(from_json)
    from_dict = staticmethod(from_dict)
    scenario = staticmethod(scenario)

    def __init__(self, _loaded: LoadedScene) -> None:
        self._loaded = _loaded

    def __repr__(self) -> str:
        kinds = [kind for kind in ("bodies", "joints", "actuators") if getattr(self, kind)]
        counts = ", ".join(f"{len(getattr(self, kind))} {kind}" for kind in kinds)
        return f"<Scene {self.title!r}: {counts or 'empty'}>"

    @property
    def title(self) -> str:
        """The file's title, or else where the scene came from."""
        return self._loaded.title

    @property
    def dt(self) -> float:
        """The step, in seconds."""
        return self._loaded.dt

    @property
    def bodies(self) -> list[str]:
        return list(self._loaded.ids["bodies"])

    @property
    def labels(self) -> list[str]:
        """The ids of the bodies, as `bodies` gives them."""
        return self.bodies

    @property
    def joints(self) -> list[str]:
        return list(self._loaded.ids["joints"])

    @property
    def actuators(self) -> list[str]:
        """The ids of the actuators, in the order of an array of controls."""
        return list(self._loaded.ids["actuators"])

    @property
    def tendons(self) -> list[str]:
        return list(self._loaded.ids["tendons"])

    @property
    def sensors(self) -> list[str]:
        return list(self._loaded.ids["sensors"])

    @property
    def clips(self) -> list[str]:
        return list(self._loaded.ids["clips"])

    @property
    def coordinates(self) -> Mapping[str, Span]:
        """For each joint and free body, in order: its slices `qpos` and `qvel` of those arrays."""
        model = self._loaded.built.model
        require_space(model.topology, "coordinates")
        return Coordinates(model.names, model.topology, self._loaded.document.aliases())

    @property
    def warnings(self) -> list[str]:
        """What is not simulated, or not as written. Each begins with an id or a place."""
        return list(self._loaded.warnings)

    def answers(self) -> dict[str, float]:
        """The answers that a planar scene states. They are never compared with a run."""
        return self._loaded.document.answers()

    def plot(self) -> Figure:
        """A picture of the scene as it starts. It needs no compilation."""
        from jaxsim._view.runs import plot_scene

        return plot_scene(self._loaded)

    def _repr_html_(self) -> str:
        from jaxsim._view.summary import of_scene

        return of_scene(self._loaded)

    def to_dict(self) -> dict[str, Any]:
        loaded = self._loaded
        copy: dict[str, Any] = json_file.plain_copy(loaded.document.content, loaded.source)
        return copy

    def to_json(self) -> str:
        """The text of the document, with everything that was loaded, simulated or not."""
        return text_of(self._loaded)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_json()` to a file. A name that ends in .rigz gets an archive of it.

        An MJCF model is written as MJCF, unless the name ends in .json.
        """
        write_file(self._loaded, path)

    def parameters(self) -> dict[str, float]:
        """Every number that can be swept or fitted, in the file's units.

        A field that is absent and has no number for a default, such as a limit, is not listed, but
        can be set all the same.
        """
        return self._loaded.listed_values()

    def replace(self, values: Mapping[str, Any]) -> Scene:
        """The scene of the file edited to these values."""
        _refuse_traced("replace", values)
        edited = self._loaded.edited(values)
        return self if edited is self._loaded else Scene(edited)

    def with_neighbours(self, count: int) -> Scene:
        """The scene with room for each shape to be near `count` others on average, rather than 26.

        It is the remedy for the status `too many contacts`, and is not saved in the file.
        """
        return Scene(self._loaded.with_neighbours(whole_number("count", count, 1)))

    def compile(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        dt: Any = None,
        clip: str | None = None,
        backend: Backend = "auto",
        integrator: Integrator | None = None,
        iterations: int = Options.iterations,
    ) -> tuple[Model, State]:
        """The model and first state, in JAX's default float type. `values` may be traced.

        A traced value that a file could not hold sets `State.status`; any other raises.
        """
        return self._loaded.compile(
            values, dt=dt, clip=clip, backend=backend, integrator=integrator, iterations=iterations
        )

    def initial_state(self, values: Mapping[str, Any] | None = None) -> State:
        """The state that `compile` gives for these values."""
        return self.compile(values)[1]

    def run(
        self,
        until: float,
        record_every: int | None = None,
        *,
        dt: float | None = None,
        controls: Any = None,
        control_every: int = 1,
        pushes: Mapping[str, Any] | None = None,
        clip: str | None = None,
        dtype: Any = "float64",
        backend: Backend = "auto",
        integrator: Integrator | None = None,
        iterations: int = Options.iterations,
    ) -> Run[Scene]:
        """Simulate `round(until / dt)` steps, sampling the start and every `record_every` steps.

        By default that is every tenth step of a planar scene, and every step of any other.
        `controls` may be a controller, which is asked every `control_every` steps.
        """
        options: dict[str, Any] = {"dt": dt, "clip": clip, "backend": backend}
        options |= {"integrator": integrator, "iterations": iterations}
        record, ending = record_run(
            self._loaded, until, record_every, controls, control_every, pushes, dtype, **options
        )
        return run_from(record, ending)


def run_from(record: RunRecord, ending: Ending) -> Run[Scene]:
    return run_of(record, functools.partial(_final, record.scene, ending))


def _final(scene: LoadedScene, ending: Ending) -> Scene:
    return Scene(scene_after(scene, ending))


def loaded_of(scene: Scene) -> LoadedScene:
    """The way in for the rest of the package, which works on what stands behind a `Scene`."""
    return scene._loaded
