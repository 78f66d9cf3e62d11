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
    """Read a scene from an MJCF, URDF, Rig, World or planar file.

    The format is recognised from the content, not the extension. Passing an option that belongs to
    another format is an error.

    Args:
        path: The file. It may begin with `~`.
        keyframe: MJCF: the name or number of the keyframe to start from. By default the model
            starts at rest in its own pose.
        rigid: World: simulate the true solids, with rotation and friction.
        floating: URDF: free the base, add a floor at Z = 0, and raise the robot until its lowest
            point is 1 mm above it. If the root is named `world`, the links welded to it are freed.
        self_collision: URDF: let the robot's links collide with each other.
        drives: URDF: `{joint: fields}` replaces a joint's torque motor with a servo. The fields are
            `mode` (`"position"` by default, `"velocity"` or `"effort"`), `stiffness`, `damping`,
            `target`, `effort` and `maxSpeed`, with angles in radians. `effort` and `maxSpeed`
            default to the joint's limits, and `None` lifts them. Without a target or a command, a
            drive holds its starting position. The key `"*"` stands for every joint that is not a
            mimic and has no entry of its own.
        hollows: URDF: which concave meshes are cut into convex pieces. `"auto"` cuts those with a
            hollow that something in the scene could enter, `"keep"` all with a hollow deeper than a
            quarter of their thickness, and `"fill"` none. A dict chooses by link, with `"*"` for
            the rest.
        skip_missing: URDF: leave out, with a warning, collision shapes that cannot be read.

    Raises:
        SceneError: If the file is not valid. The message gives the place and the likely fix.
    """
    robot = UrdfOptions(floating, self_collision, drives, hollows, skip_missing)
    return Scene(read_file(user_path(path), os.fspath(path), rigid, robot, keyframe))


def from_json(text: str | bytes, *, rigid: bool = False) -> Scene:
    """Make a scene from the text of a Rig, World or planar file. `rigid` is as in `load`."""
    if not isinstance(text, str | bytes):
        raise SceneError(f"from_json takes text, not {text!r:.40}. Use from_dict or load.")
    return Scene(read_text(text, rigid))


def from_dict(document: Mapping[str, Any], *, rigid: bool = False) -> Scene:
    """Make a scene from what its JSON file would hold. `rigid` is as in `load`.

    NumPy arrays and tuples count as lists. `{"mujoco": text}` loads an MJCF model from a string.
    """
    return Scene(read_content(json_file.plain_copy(document, "<dict>"), "<dict>", rigid))


def scenario(id: str, **params: float) -> Scene:
    """Make one of the textbook problems in `catalogue()`, with any of its parameters changed.

    An unknown parameter or an impossible value, such as a mass of 0, raises `SceneError`. A value
    outside the parameter's usual `min` to `max`, or one that spoils the problem, is used as given,
    with a warning.
    """
    _refuse_traced("scenario", params)
    return Scene(read_scenario(id, params))


def _refuse_traced(function: str, values: Mapping[str, Any]) -> None:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(dict(values))):
        raise SceneError(f"{function} cannot take traced values. Pass them to compile instead.")


class Scene:
    """A checked, immutable scene. Make one with `load`, `from_json`, `from_dict` or `scenario`."""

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
        """The time step, in seconds."""
        return self._loaded.dt

    @property
    def bodies(self) -> list[str]:
        """The ids of the bodies, including those that are welded to others."""
        return list(self._loaded.ids["bodies"])

    @property
    def labels(self) -> list[str]:
        """Another name for `bodies`, as Soliton's notebooks use it."""
        return self.bodies

    @property
    def joints(self) -> list[str]:
        """The ids of the joints."""
        return list(self._loaded.ids["joints"])

    @property
    def actuators(self) -> list[str]:
        """The ids of the actuators, in the order of an array of controls."""
        return list(self._loaded.ids["actuators"])

    @property
    def tendons(self) -> list[str]:
        """The ids of an MJCF model's tendons."""
        return list(self._loaded.ids["tendons"])

    @property
    def sensors(self) -> list[str]:
        """The ids of the sensors."""
        return list(self._loaded.ids["sensors"])

    @property
    def clips(self) -> list[str]:
        """The ids of a Rig document's animation clips."""
        return list(self._loaded.ids["clips"])

    @property
    def coordinates(self) -> Mapping[str, Span]:
        """Where each joint and free body lies in `qpos` and `qvel`, for a 3D scene.

        `scene.coordinates["knee"].qpos` and `.qvel` are slices of those arrays. A joint with the
        same id as a free body is listed as `<id>.joint`. Welds, springs, distance joints and joints
        that close a loop have no coordinates. A mimic joint has its own.
        """
        model = self._loaded.built.model
        require_space(model.topology, "coordinates")
        return Coordinates(model.names, model.topology, self._loaded.document.aliases())

    @property
    def warnings(self) -> list[str]:
        """Everything that is not simulated as written. Each line begins with an id or a place.

        Loading issues only some of these as Python warnings: misspellings, and the first of the
        others with their count. For a planar scene it issues all.
        """
        return list(self._loaded.warnings)

    def answers(self) -> dict[str, float]:
        """The answers that a planar scene states, by name. They are never compared with a run."""
        return self._loaded.document.answers()

    def plot(self) -> Figure:
        """A picture of the scene as it starts. It needs no compilation."""
        from jaxsim._view.runs import plot_scene

        return plot_scene(self._loaded)

    def _repr_html_(self) -> str:
        from jaxsim._view.summary import of_scene

        return of_scene(self._loaded)

    def to_dict(self) -> dict[str, Any]:
        """A copy of the document, to edit and pass to `from_dict`.

        A URDF robot gives the Rig document that it was translated to. An MJCF model gives
        `{"mujoco": text}`, with the `"folder"` of any files that it names.
        """
        loaded = self._loaded
        copy: dict[str, Any] = json_file.plain_copy(loaded.document.content, loaded.source)
        return copy

    def to_json(self) -> str:
        """The text of the document, with everything that was loaded, simulated or not."""
        return text_of(self._loaded)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the scene to a file, with everything that was loaded, simulated or not.

        An MJCF model is written as one MJCF file, unless the name ends in `.json`. Other scenes are
        written as JSON, and a URDF robot as a Rig document. A name that ends in `.rigz` gives a Rig
        archive.
        """
        write_file(self._loaded, path)

    def parameters(self) -> dict[str, float]:
        """The numbers that can be set, swept or fitted, by name and in the file's units.

        Fields left at their defaults are listed too. A field whose absence has a meaning of its
        own, such as a joint limit, is not listed, but can still be set.
        """
        return self._loaded.listed_values()

    def replace(self, values: Mapping[str, Any]) -> Scene:
        """A new scene, as if the file had been edited to hold these values.

        Whatever depends on a value, such as an inertia or a rest length, is derived again. A vector
        can be given whole, as in `{"cube.velocity": [1, 0, 0]}`, or by its parts, as in
        `{"cube.velocity.x": 1}`. For traced values, use `compile`.
        """
        _refuse_traced("replace", values)
        edited = self._loaded.edited(values)
        return self if edited is self._loaded else Scene(edited)

    def with_neighbours(self, count: int) -> Scene:
        """A new scene with room for each shape to be near `count` others on average.

        The default is 26. Raise it if a large pile ends with the status `too many contacts`. It is
        not saved in the file.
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
        """Build the `Model` and the first `State`, for `step`, `observe` and `rollout`.

        The arrays have JAX's default float type, which is float32 unless x64 is enabled.

        Args:
            values: Parameters to change, as for `replace`. They may be traced, so that `vmap` and
                `grad` reach them. An invalid plain value raises `SceneError`, and an invalid traced
                one sets `State.status`. A plain value that has to be adjusted, such as a start
                outside a joint's limits, gives a warning. A traced one cannot.
            dt: The time step in seconds, instead of the file's.
            clip: The id of a Rig animation clip to play. It follows the state's time.
            backend: `"auto"` runs jaxsim's own kernel: on an NVIDIA GPU for a large batch, and
                otherwise on the CPU. It falls back to XLA, with a warning, if the kernel lacks an
                operation. `"fused"` keeps the kernel on JAX's default device, and raises instead
                of falling back. `"xla"` always uses XLA.
            integrator: `"leapfrog"` (second order) or `"semi_implicit_euler"` (first order). World
                scenes default to Euler, and all others to leapfrog.
            iterations: Iterations of the contact solver in each round: 8 by default, and at most
                1,000. The solver takes further rounds by itself while it has not converged.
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
        """Simulate the scene once. If the status is not `"ok"`, a `RuntimeWarning` says why.

        `dt`, `clip`, `backend`, `integrator` and `iterations` are as in `compile`.

        Args:
            until: Seconds to simulate. The run takes `round(until / dt)` steps.
            record_every: Steps between samples. The first sample is the start. The default is 10
                for a planar scene, and 1 for any other.
            controls: Commands for the actuators, or a controller, in any form that `rollout` takes.
            control_every: Steps between calls of a controller.
            pushes: External forces on bodies, as in `rollout`.
            dtype: `"float64"` or `"float32"`. JAX's global setting is left alone.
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
