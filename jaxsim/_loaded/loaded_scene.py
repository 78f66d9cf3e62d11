"""A document that has been read and checked, and the models that its parameters give."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Collection, Mapping
from typing import Any

import jax
import numpy as np

from jaxsim._base.arguments import checked_step, numbers, whole_number
from jaxsim._base.errors import SceneError, suggest, warn_caller
from jaxsim._base.forks import refuse_if_forked
from jaxsim._description import Description, Findings
from jaxsim._formats import Wrapping
from jaxsim._formats.appearance import Appearance
from jaxsim._formats.document import Document, Moment
from jaxsim._formats.parameters import Edit, Field, Parameter, read_edits
from jaxsim._formats.planar import PlanarDocument
from jaxsim._math.spatial import Array
from jaxsim._model.build import Built, build
from jaxsim._model.pairs import NEIGHBOURS
from jaxsim._model.types import Backend, Integrator, Model, State
from jaxsim._runtime import engine
from jaxsim._runtime.controllers import Controller, read_controller, tunable_gains, with_gains
from jaxsim._runtime.precision import on_device
from jaxsim._runtime.traced_build import build_start
from jaxsim._scenarios.document import ScenarioDocument


# Compared by identity, as it keys the caches of compiled sweeps and fits.
@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LoadedScene:
    """Wherever a method takes `values`, they are parameters by name, in the file's units."""

    document: Document
    source: str  # What messages call it.
    wrapping: Wrapping
    neighbours: int  # That each shape has room for, in the pools of contacts.
    built: Built  # With the file's own values.
    warnings: tuple[str, ...]
    controller: Controller | None = None  # Of a sweep or a fit. Its gains are parameters too.
    control_every: int = 1

    @classmethod
    def of(
        cls,
        document: Document,
        findings: Findings,
        wrapping: Wrapping | None = None,
        neighbours: int = NEIGHBOURS,
        announced: Collection[str] = (),
    ) -> LoadedScene:
        """Builds it, and issues the warnings that are not among those `announced`."""
        built = build(document.description, findings, None, neighbours)
        leaves = jax.tree.leaves((built.model, built.state))
        message = "its sizes or masses are too extreme to compute with. Check their exponents."
        findings.require(all(np.isfinite(leaf).all() for leaf in leaves), "$", message)
        _announce(document, findings, announced)
        warnings = tuple(findings.warnings)
        return cls(document, findings.source, wrapping or Wrapping(), neighbours, built, warnings)

    @property
    def description(self) -> Description:
        return self.document.description

    @property
    def title(self) -> str:
        return self.source if self.document.title is None else self.document.title

    @property
    def dt(self) -> float:
        return float(self.description.dt)

    @functools.cached_property
    def ids(self) -> dict[str, tuple[str, ...]]:
        """Of its `bodies`, `joints`, `actuators`, `sensors`, `tendons` and `clips`, if any."""
        names = self.built.model.names
        return {
            "bodies": tuple(filter(None, names.bodies)),
            "joints": tuple(filter(None, names.joints)),
            "actuators": names.actuators,
            "sensors": (*dict.fromkeys(names.sensors), *names.gauges),
            "tendons": tuple(filter(None, names.tendons)),
            "clips": tuple(clip.id for clip in self.description.clips),
        }

    @functools.cached_property
    def appearance(self) -> Appearance:
        """It reads the meshes that are only drawn, and warns of those that cannot be."""
        visuals = self.wrapping.visuals
        found = visuals.appearance(self.description) if visuals else self.document.appearance()
        if lost := found.omissions:
            more = f" (and {len(lost) - 1} more)" * bool(lost[1:])
            warn_caller(f"{self.source}: not drawn: {lost[0]}{more}")
        return found

    def steps_between_samples(self, record_every: int | None) -> int:
        if record_every is None:
            return self.document.record_every
        least = 0 if isinstance(self.document, PlanarDocument) else 1
        return max(whole_number("record_every", record_every, least), 1)

    # Parameters.

    @functools.cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every name that can be set, listed or not."""
        starts = {name: (fit.position, fit.velocity) for name, fit in self.built.joints.items()}
        return self.document.parameters(starts) | self.gains

    @functools.cached_property
    def gains(self) -> dict[str, Parameter]:
        found = {}
        for name, values in tunable_gains(self.controller).items() if self.controller else ():
            found[name] = Parameter(field := Field((name,), values.tolist()), None, not values.ndim)
            found |= {f"{name}.{i}": Parameter(field, i, True) for i in range(field.length or 0)}
        return found

    def under(self, controls: Any, control_every: Any) -> LoadedScene:
        """With the controller, if `controls` is one."""
        controller, every = read_controller(controls, control_every)
        if controller is None:
            return self
        scene = dataclasses.replace(self, controller=controller, control_every=every)
        for name in scene.gains.keys() & self.parameters.keys():
            raise SceneError(f"{self.source}: it has a parameter {name!r}. Rename that gain.")
        return scene

    def controller_at(self, values: Mapping[str, Any]) -> Controller | None:
        return self.controller and with_gains(self.controller, values)

    def listed_values(self) -> dict[str, float]:
        return {name: float(p.value) for name, p in self.parameters.items() if p.listed}

    def parameter(self, name: str) -> Parameter:
        if name not in self.parameters:
            known = [k for k, p in self.parameters.items() if p.listed or p.part is None]
            owner = str(name).rpartition(".")[0]
            siblings = [k for k in known if k.startswith(f"{owner}.")]
            listing = "`scene.parameters()` and `jaxsim check --parameters` list them."
            hint = f"{suggest(name, siblings or known)} {listing}"
            raise SceneError(f"{self.source}: no parameter named {name!r}. {hint}")
        return self.parameters[name]

    def _numbers(self, values: Mapping[str, Any]) -> dict[str, Array]:
        for name in values:
            self.parameter(name)
        own = {name: x for name, x in values.items() if name not in self.gains}
        return {name: numbers(x, f"{self.source}: parameter {name!r}") for name, x in own.items()}

    def _edits(self, values: Mapping[str, Any], findings: Findings) -> list[Edit]:
        given = self._numbers(values)
        return read_edits({name: (self.parameters[name], x) for name, x in given.items()}, findings)

    def _describe(self, values: Mapping[str, Any], findings: Findings) -> Description:
        if not values:
            return self.description
        return self.document.describe(self._edits(values, findings), findings)

    # Scenes that are made from this one. They do not issue its warnings again.

    def _successor(
        self, document: Document, findings: Findings, announced: Collection[str] = ()
    ) -> LoadedScene:
        known = (*self.warnings, *announced)
        return LoadedScene.of(document, findings, self.wrapping, self.neighbours, known)

    def edited(self, values: Mapping[str, Any], announced: Collection[str] = ()) -> LoadedScene:
        """The values are plain. If they change nothing, it is this very scene."""
        findings = Findings(self.source, [*self.wrapping.warnings])
        edits = self._edits(values, findings)
        if not any(edit.is_change for edit in edits):
            return self if self.controller is None else dataclasses.replace(self, controller=None)
        with np.errstate(all="ignore"):
            return self._successor(self.document.edited(edits, findings), findings, announced)

    def resumed(self, now: Moment) -> LoadedScene:
        findings = Findings(self.source, [*self.wrapping.warnings])
        with np.errstate(all="ignore"):
            return self._successor(self.document.resumed(now, findings), findings)

    def with_neighbours(self, count: int) -> LoadedScene:
        with np.errstate(all="ignore"):
            built = build(self.description, Findings(""), None, count)
        return dataclasses.replace(self, neighbours=count, built=built)

    # Models, from values that may be traced.

    def _build(self, values: Mapping[str, Any], clip: str | None, findings: Findings) -> Built:
        with np.errstate(all="ignore"):
            return build(self._describe(values, findings), findings, clip, self.neighbours)

    def build(self, values: Mapping[str, Any], clip: str | None = None) -> Built:
        """It issues the warnings that plain values add."""
        if not values and clip is None:
            return self.built
        built = self._build(values, clip, findings := Findings(self.source))
        is_plain = not all(isinstance(value, jax.Array) for value in values.values())
        if is_plain and not isinstance(self.document, ScenarioDocument):
            _announce(self.document, findings, self.warnings)
        return built

    def unsettled(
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
        refuse_if_forked()
        model, state = build_start(self.build, self._numbers(values or {}), clip, backend != "xla")
        integrator = self.document.integrator if integrator is None else integrator
        model = engine.with_options(model, backend, integrator, iterations)
        return (model if dt is None else dataclasses.replace(model, dt=checked_step(dt))), state

    def compile(self, values: Mapping[str, Any] | None, **options: Any) -> tuple[Model, State]:
        """The options are those of `unsettled`."""
        model, state = jax.tree.map(on_device, self.unsettled(values, **options))
        return model, engine.settled(model, state)

    def findings_at(self, values: Mapping[str, Any]) -> Findings:
        """What building it finds, such as a start outside a joint's limits. Nothing is issued."""
        findings = Findings(self.source)
        self._build(values, None, findings)
        return findings


def _announce(document: Document, findings: Findings, said: Collection[str]) -> None:
    """A robot may have a hundred warnings, so the first stands for all but misspellings."""
    new = findings.news(said)
    singly = set(new if document.announces_each_warning else findings.misspellings)
    lines = [warning for warning in new if warning in singly]
    if rest := [warning for warning in new if warning not in singly]:
        lines.append(rest[0] + f" (and {len(rest) - 1} more in scene.warnings)" * bool(rest[1:]))
    for line in lines:
        warn_caller(f"{findings.source}: {line}")
