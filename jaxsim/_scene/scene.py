"""`Scene`: a document that has been read and checked, ready to edit, compile or run."""

from __future__ import annotations

import copy
import dataclasses
import functools
import json
import os
import pathlib
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim import _formats, _scenarios
from jaxsim._base.arguments import checked_step, numbers, whole_number
from jaxsim._base.errors import SceneError, suggest, warn_caller
from jaxsim._base.files import PICTURES, replacing, user_path
from jaxsim._description import Description, Findings
from jaxsim._formats import json_file
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.parameters import Edit, Parameter, read_edits
from jaxsim._formats.planar import PlanarDocument
from jaxsim._formats.rig import RigDocument
from jaxsim._formats.rig.archive import pack
from jaxsim._math.spatial import Array, dot
from jaxsim._model.build import Built, build
from jaxsim._model.pairs import NEIGHBOURS
from jaxsim._model.types import Backend, Integrator, Model, Options, State
from jaxsim._runtime import budget, engine
from jaxsim._runtime.hazards import Hazard, stiff_spring, tunnelling
from jaxsim._runtime.results import Run
from jaxsim._runtime.traced_build import build_start
from jaxsim._scenarios.document import ScenarioDocument
from jaxsim._scene.ending import Ending
from jaxsim._scene.planar_run import PlanarRun
from jaxsim._scene.run import check_request, precision, sample_run

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from jaxsim._view.runs import Overlay


def load(
    path: str | os.PathLike[str],
    *,
    rigid: bool = False,
    floating: bool = False,
    drives: Mapping[str, Mapping[str, Any]] | None = None,
) -> Scene:
    """Read a scene file, whatever its extension. Raises `SceneError` if it is not valid.

    `rigid` makes a World scene's bodies true solids, which spin and rub. `floating` frees a URDF
    robot's base and adds a floor, and `drives` gives its joints the fields of Rig actuators.
    """
    return read_file(user_path(path), os.fspath(path), rigid, floating, drives)


def read_file(
    path: pathlib.Path,
    source: str,
    rigid: bool = False,
    floating: bool = False,
    drives: Mapping[str, Mapping[str, Any]] | None = None,
) -> Scene:
    """Messages call the file `source`."""
    findings = Findings(source)
    with np.errstate(all="ignore"):
        document, wrapping = _formats.read_file(
            path, findings, rigid=rigid, floating=floating, drives=drives
        )
        return Scene(document, findings, _wrapping=wrapping)


def from_json(text: str | bytes, *, rigid: bool = False) -> Scene:
    """A scene from the text of its file."""
    if not isinstance(text, str | bytes):
        raise SceneError(f"from_json takes text, not {text!r:.40}. Use from_dict or load.")
    content = text.encode(errors="surrogatepass") if isinstance(text, str) else text
    if content.lstrip().startswith(b"<"):
        raise SceneError(
            f"<text>: {json_file.INVALID}: it is XML. Give a URDF file's path to load."
        )
    return read_content(json_file.parse(content, "<text>"), "<text>", rigid)


def from_dict(document: Mapping[str, Any], *, rigid: bool = False) -> Scene:
    """A scene from what its file would hold. NumPy arrays and tuples count as lists."""
    return read_content(json_file.plain_copy(document, "<dict>"), "<dict>", rigid)


def scenario(id: str, **params: float) -> Scene:
    """A problem of `catalogue()`, with any of its parameters changed from their defaults."""
    found, findings = _scenarios.find(id), Findings(f"scenario {id!r}")
    _refuse_traced("scenario", params)
    with np.errstate(all="ignore"):
        values = {name: numbers(x, f"{findings.source}: {name}") for name, x in params.items()}
        return Scene(ScenarioDocument(found, values, findings), findings)


def overlay(runs: Iterable[Run] | Mapping[Any, Run]) -> Overlay:
    """Several runs, to `plot`, `show` or `save` together.

    A dict's keys name them. Those of a list are named by the parameters in which they differ.
    """
    from jaxsim._view import runs as viewing

    return viewing.overlay(runs)


def read_content(content: Any, source: str, rigid: bool) -> Scene:
    findings = Findings(source)
    with np.errstate(all="ignore"):
        return Scene(_formats.read(content, findings, rigid=rigid), findings)


def _refuse_traced(function: str, values: Mapping[str, Any]) -> None:
    if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(dict(values))):
        raise SceneError(f"{function} cannot take traced values. Pass them to compile instead.")


class Scene:
    """An immutable scene. Make one with `load`, `from_json`, `from_dict` or `scenario`."""

    load = staticmethod(load)
    from_json = staticmethod(from_json)
    from_dict = staticmethod(from_dict)
    scenario = staticmethod(scenario)

    def __init__(
        self,
        _document: Document,
        _findings: Findings,
        _announced: Collection[str] = (),
        _wrapping: _formats.Wrapping | None = None,
        _neighbours: int = NEIGHBOURS,
    ) -> None:
        self._document, self._source = _document, _findings.source
        self._wrapping = _wrapping or _formats.Wrapping()
        self._neighbours = _neighbours
        self._built = build(_document.description, _findings, None, _neighbours)
        leaves = jax.tree.leaves((self._built.model, self._built.state))
        message = "its sizes or masses are too extreme to compute with. Check their exponents."
        _findings.require(all(np.isfinite(leaf).all() for leaf in leaves), "$", message)
        self._warnings = _findings.warnings
        self._announce(_findings, _announced)

    def _announce(self, findings: Findings, said: Collection[str]) -> None:
        """A robot may have a hundred warnings, so the first stands for all but misspellings."""
        new = findings.news(said)
        singly = set(new if self._document.announces_each_warning else findings.misspellings)
        lines = [warning for warning in new if warning in singly]
        if rest := [warning for warning in new if warning not in singly]:
            lines.append(
                rest[0] + f" (and {len(rest) - 1} more in scene.warnings)" * bool(rest[1:])
            )
        for line in lines:
            warn_caller(f"{self._source}: {line}")

    def _successor(self, document: Document, findings: Findings) -> Scene:
        """A scene made from this one, which does not issue the same warnings again."""
        return Scene(document, findings, self._warnings, self._wrapping, self._neighbours)

    def __repr__(self) -> str:
        kinds = [kind for kind in ("bodies", "joints", "actuators") if getattr(self, kind)]
        counts = ", ".join(f"{len(getattr(self, kind))} {kind}" for kind in kinds)
        return f"<Scene {self.title!r}: {counts or 'empty'}>"

    @property
    def title(self) -> str:
        """The file's title, or else where the scene came from."""
        return self._source if self._document.title is None else self._document.title

    @property
    def dt(self) -> float:
        """The step, in seconds."""
        return float(self._document.description.dt)

    @property
    def bodies(self) -> list[str]:
        return list(self._built.model.names.bodies[1:])

    @property
    def labels(self) -> list[str]:
        """The ids of the bodies, as `bodies` gives them."""
        return self.bodies

    @property
    def joints(self) -> list[str]:
        return list(self._built.model.names.joints)

    @property
    def actuators(self) -> list[str]:
        """The ids of the actuators, in the order of an array of controls."""
        return list(self._built.model.names.actuators)

    @property
    def sensors(self) -> list[str]:
        return list(dict.fromkeys(self._built.model.names.sensors))

    @property
    def clips(self) -> list[str]:
        return [clip.id for clip in self._document.description.clips]

    @property
    def warnings(self) -> list[str]:
        """What is not simulated, or not as written. Each begins with an id or a place."""
        return list(self._warnings)

    def answers(self) -> dict[str, float]:
        """The answers that a planar scene states. They are never compared with a run."""
        return self._document.answers()

    def plot(self) -> Figure:
        """A picture of the scene as it starts. It needs no compilation."""
        from jaxsim._view.runs import plot_scene

        return plot_scene(self)

    def _repr_html_(self) -> str:
        from jaxsim._view.summary import of_scene

        return of_scene(self)

    def to_dict(self) -> dict[str, Any]:
        copy: dict[str, Any] = json_file.plain_copy(self._document.content, self._source)
        return copy

    def to_json(self) -> str:
        """The text of the document, with everything that was loaded, simulated or not."""
        return json.dumps(self._document.content, indent=2, ensure_ascii=False)

    def _check_ending(self, path: str | os.PathLike[str]) -> None:
        ending, is_rig = pathlib.Path(path).suffix.lower(), isinstance(self._document, RigDocument)
        is_view = ending in (".html", ".gif", *PICTURES)
        if is_view or ending in (".urdf", ".csv") or (ending == ".rigz" and not is_rig):
            fix = f"End it in {'.rig' if is_rig else '.json'}."
            fix += " For a picture or a player, use `save` of a run." * is_view
            raise SceneError(f"{os.fspath(path)}: this scene cannot be saved as {ending}. {fix}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `to_json()` to a file. A name that ends in .rigz gets an archive of it."""
        self._check_ending(path)
        text = (self.to_json() + "\n").encode(errors="backslashreplace")
        ending, name = pathlib.Path(path).suffix.lower(), os.fspath(path)
        archive = self._wrapping.archive
        if ending != ".rigz" and (lost := [sidecar for sidecar, _ in archive.sidecars]):
            files = ", ".join(lost[:3] + ["..."] * (len(lost) > 3))
            warn_caller(f"{name}: saved without {files}. A name that ends in .rigz keeps them.")
        with replacing(path) as draft:
            draft.write_bytes(pack(text, archive) if ending == ".rigz" else text)

    @functools.cached_property
    def _parameters(self) -> dict[str, Parameter]:
        starts = {name: (fit.position, fit.velocity) for name, fit in self._built.joints.items()}
        return self._document.parameters(starts)

    def parameters(self) -> dict[str, float]:
        """Every number that can be swept or fitted, in the file's units.

        A field that is absent and has no number for a default, such as a limit, is not listed, but
        can be set all the same.
        """
        return {name: float(p.value) for name, p in self._parameters.items() if p.listed}

    def _parameter(self, name: str) -> Parameter:
        if name not in self._parameters:
            known = [k for k, p in self._parameters.items() if p.listed or p.part is None]
            owner = str(name).rpartition(".")[0]
            siblings = [k for k in known if k.startswith(f"{owner}.")]
            listing = "`scene.parameters()` and `jaxsim check --parameters` list them."
            hint = f"{suggest(name, siblings or known)} {listing}"
            raise SceneError(f"{self._source}: no parameter named {name!r}. {hint}")
        return self._parameters[name]

    def _numbers(self, values: Mapping[str, Any]) -> dict[str, Array]:
        for name in values:
            self._parameter(name)
        return {
            name: numbers(x, f"{self._source}: parameter {name!r}") for name, x in values.items()
        }

    def _edits(self, values: Mapping[str, Array], findings: Findings) -> list[Edit]:
        return read_edits(
            {name: (self._parameters[name], x) for name, x in values.items()}, findings
        )

    def replace(self, values: Mapping[str, Any]) -> Scene:
        """The scene of the file edited to these values."""
        _refuse_traced("replace", values)
        findings = Findings(self._source, [*self._wrapping.warnings])
        edits = self._edits(self._numbers(values), findings)
        if not any(edit.is_change for edit in edits):
            return self
        with np.errstate(all="ignore"):
            return self._successor(self._document.edited(edits, findings), findings)

    def with_neighbours(self, count: int) -> Scene:
        """The scene with room for each shape to be near `count` others on average, rather than 26.

        It is the remedy for the status `too many contacts`, and is not saved in the file.
        """
        scene = copy.copy(self)
        scene._neighbours = whole_number("count", count, 1)
        with np.errstate(all="ignore"):
            scene._built = build(self._document.description, Findings(""), None, scene._neighbours)
        return scene

    def _describe(self, values: Mapping[str, Array], findings: Findings) -> Description:
        if not values:
            return self._document.description
        return self._document.describe(self._edits(values, findings), findings)

    def _build(self, values: Mapping[str, Array], clip: str | None = None) -> Built:
        """`values` are as `_numbers` gives them."""
        if not values and clip is None:
            return self._built
        findings = Findings(self._source)
        with np.errstate(all="ignore"):
            return build(self._describe(values, findings), findings, clip, self._neighbours)

    def _unsettled(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        dt: Any,
        clip: str | None,
        backend: Backend,
        integrator: Integrator | None,
        iterations: int,
    ) -> tuple[Model, State]:
        """What `compile` builds, before it moves a planar scene to meet its constraints."""
        model, state = build_start(self._build, self._numbers(values or {}), clip, backend != "xla")
        integrator = self._document.integrator if integrator is None else integrator
        model = engine.with_options(model, backend, integrator, iterations)
        return (model if dt is None else dataclasses.replace(model, dt=checked_step(dt))), state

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
        start = self._unsettled(
            values, dt=dt, clip=clip, backend=backend, integrator=integrator, iterations=iterations
        )
        model, state = jax.tree.map(on_device, start)
        return model, engine.settled(model, state)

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
        clip: str | None = None,
        dtype: Any = "float64",
        backend: Backend = "auto",
        integrator: Integrator | None = None,
        iterations: int = Options.iterations,
    ) -> Run:
        """Simulate `round(until / dt)` steps, sampling the start and every `record_every` steps.

        By default that is every tenth step of a planar scene, and every step of any other.
        """
        step = self.dt if dt is None else float(checked_step(dt))
        steps, every = int(budget.count_steps(until, step)), self._sampling(record_every)
        with precision(dtype):
            given = check_request(self._built.model, steps, every, controls)
            model, state = self.compile(
                dt=dt, clip=clip, backend=backend, integrator=integrator, iterations=iterations
            )
            is_stiff = self._warn(stiff_spring(self._document.description, step))
            run, state = sample_run(self, model, state, steps, every, given)
        if not is_stiff:  # Whatever speeds a spring's blow-up gives are no news.
            unseen = min(every, steps) * step
            self._warn(tunnelling(self._built.model, run._readings, step, unseen))
        ending = Ending(step, clip, jax.device_get(model), jax.device_get(state), run._last)
        run = dataclasses.replace(run, _resume=functools.partial(self._resumed, ending))
        if isinstance(self._document, PlanarDocument):
            return PlanarRun._of(run, _document=self._document, _dt=step, _steps=steps)
        return run

    def _hazards(
        self, values: Mapping[str, Any], dt: float | None, until: float
    ) -> tuple[Hazard, Hazard]:
        """Those that show at the start of a run with these plain values."""
        findings = Findings(self._source)
        with np.errstate(all="ignore"):
            description = self._describe(self._numbers(values), findings)
            built = build(description, findings) if values else self._built
        step = float(description.dt if dt is None else dt)
        return stiff_spring(description, step), tunnelling(built.model, built.state, step, until)

    def _warnings_with(self, values: Mapping[str, Any]) -> list[str]:
        """Those that these plain values add, such as that of a start outside a joint's limits."""
        findings = Findings(self._source)
        with np.errstate(all="ignore"):
            build(self._describe(self._numbers(values), findings), findings)
        return findings.news(self._warnings)

    def _warn(self, hazard: Hazard) -> bool:
        if hazard.warning:
            warn_caller(f"{self._source}: {hazard.warning}")
        return bool(hazard.warning)

    def _resumed(self, ending: Ending) -> Scene:
        def at(now: Moment) -> Scene:
            findings = Findings(self._source, [*self._wrapping.warnings])
            with np.errstate(all="ignore"):
                return self._successor(self._document.resumed(now, findings), findings)

        later = at(now := ending.moment(self._built, self._source))
        # Each whole turn of a hinge negates the quaternions beyond it at load. Undoing that changes
        # no pose, but lets the samples of the two runs join up.
        negated = dot(later._built.state.rotation, now.rotation)[:, None] < 0
        if later.joints and not later._built.model.topology.is_planar and negated.any():
            return at(now._replace(rotation=np.where(negated, -now.rotation, now.rotation)))
        return later

    def _sampling(self, record_every: int | None) -> int:
        """The steps between samples."""
        if record_every is None:
            return self._document.record_every
        least = 0 if isinstance(self._document, PlanarDocument) else 1
        return max(whole_number("record_every", record_every, least), 1)


def on_device(leaf: Any) -> jax.Array:
    # Naming the type also makes it strong, so that a step's output has its input's types.
    dtype = jnp.result_type(float) if leaf.dtype.kind == "f" else leaf.dtype
    return jnp.asarray(leaf if isinstance(leaf, jax.Array) else np.array(leaf, dtype), dtype)
