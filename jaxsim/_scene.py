"""`Scene`: a document that has been read and checked, ready to edit, compile or run."""

from __future__ import annotations

import dataclasses
import functools
import json
import os
import pathlib
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim import _run
from jaxsim._controls import numbers
from jaxsim._description import Findings
from jaxsim._engine import with_options
from jaxsim._errors import SceneError, suggest
from jaxsim._files import replacing
from jaxsim._formats import json_file, rig
from jaxsim._model.build import Built, build
from jaxsim._model.types import Backend, Integrator, Model, State
from jaxsim._results import Run


def load(path: str | os.PathLike[str]) -> Scene:
    """Read a scene file, whatever its extension. Raises `SceneError` if it is not valid."""
    source = os.fspath(path)
    return Scene(json_file.parse(pathlib.Path(path).read_bytes(), source), source)


def from_dict(document: Mapping[str, Any]) -> Scene:
    """A scene from what its file would hold. NumPy arrays and tuples count as lists."""

    def plain(value: Any) -> Any:
        if not hasattr(value, "tolist"):
            raise TypeError(f"found {value!r:.40}")
        return value.tolist()

    try:
        copy = json.loads(json.dumps(document, default=plain))
    except (TypeError, ValueError, RecursionError) as error:
        raise SceneError(f"<dict>: {error}. Use only what JSON can hold.") from None
    return Scene(copy, "<dict>")


class Scene:
    """An immutable scene. Make one with `load` or `from_dict`."""

    from_dict = staticmethod(from_dict)

    def __init__(self, _document: Any, _source: str) -> None:
        self._document, self._source = _document, _source
        findings = Findings(_source)
        if not isinstance(_document, dict) or not {"rig", "entities"} & _document.keys():
            raise findings.error(
                "$", 'not a Rig document, which has the keys "rig" and "entities".'
            )
        rig.validate(_document, findings)
        with np.errstate(all="ignore"):
            self._stage = rig.set_stage(_document, findings)
            self._description = rig.describe(self._stage, findings)
            self._built = build(self._description, findings)
        leaves = jax.tree.leaves((self._built.model, self._built.state))
        message = "its sizes or masses are too extreme to compute with. Check their exponents."
        findings.require(all(np.isfinite(leaf).all() for leaf in leaves), "$", message)
        self._warnings = findings.warnings

    def __repr__(self) -> str:
        counts = ", ".join(
            f"{len(getattr(self, k))} {k}" for k in ("bodies", "joints", "actuators")
        )
        return f"<Scene {self.title!r}: {counts}>"

    @property
    def title(self) -> str:
        return str(self._document.get("document", {}).get("title") or self._source)

    @property
    def dt(self) -> float:
        """The step, in seconds."""
        return float(self._description.dt)

    @property
    def bodies(self) -> list[str]:
        return list(self._built.model.names.bodies[1:])

    @property
    def joints(self) -> list[str]:
        return list(self._built.model.names.joints)

    @property
    def actuators(self) -> list[str]:
        """The ids of the actuators, in the order of an array of controls."""
        return list(self._built.model.names.actuators)

    @property
    def warnings(self) -> list[str]:
        """What is not simulated, or not as written. Each begins with an entity's id."""
        return list(self._warnings)

    def to_dict(self) -> dict[str, Any]:
        copy: dict[str, Any] = json.loads(json.dumps(self._document))
        return copy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the document, with everything that was loaded, simulated or not."""
        text = json.dumps(self._document, indent=2, ensure_ascii=False) + "\n"
        with replacing(path) as draft:
            draft.write_text(text, encoding="utf-8", errors="backslashreplace")

    @functools.cached_property
    def _parameters(self) -> dict[str, rig.Parameter]:
        starts = {name: (fit.position, fit.velocity) for name, fit in self._built.joints.items()}
        return rig.find_parameters(self._stage, self._description, starts)

    def parameters(self) -> dict[str, float]:
        """Every number that can be swept or fitted, in the file's units.

        A field that is absent and has no number for a default, such as a limit, is not listed, but
        can be set all the same.
        """
        return {name: float(p.value) for name, p in self._parameters.items() if p.listed}

    def _parameter(self, name: str) -> rig.Parameter:
        if name not in self._parameters:
            own = [known for known in self._parameters if not known[-1].isdigit()]
            hint = f"{suggest(name, own)} `jaxsim check --parameters` lists them."
            raise SceneError(f"{self._source}: no parameter named {name!r}. {hint}")
        return self._parameters[name]

    def _edited(self, values: Mapping[str, Any], findings: Findings) -> Any:
        checked = {}
        for name, given in values.items():
            parameter, place = self._parameter(name), f"parameter {name!r}"
            value = numbers(given, f"{self._source}: {place}")
            if value.shape != parameter.shape:
                wanted = f"{parameter.shape[0]} numbers" if parameter.shape else "one number"
                raise findings.error(place, f"found the shape {value.shape}. Give {wanted}.")
            parameter.check(name, value, findings)
            checked[name] = parameter, value.tolist() if isinstance(value, np.ndarray) else value
        return rig.edit(self._document, checked, findings)

    def replace(self, values: Mapping[str, Any]) -> Scene:
        """The scene of the file edited to these values."""
        if any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(dict(values))):
            raise SceneError("replace cannot take traced values. Pass them to compile instead.")
        document = self._edited(values, Findings(self._source))
        if all(np.array_equal(self._parameters[name].value, x) for name, x in values.items()):
            return self
        return Scene(document, self._source)

    def _build(self, values: Mapping[str, Any] | None) -> Built:
        if not values:
            return self._built
        findings = Findings(self._source)
        stage = rig.set_stage(self._edited(values, findings), findings)
        return build(rig.describe(stage, findings), findings)

    def compile(
        self,
        values: Mapping[str, Any] | None = None,
        *,
        dt: Any = None,
        backend: Backend = "auto",
        integrator: Integrator = "leapfrog",
        iterations: int = 8,
    ) -> tuple[Model, State]:
        """The model and first state, in JAX's default float type. `values` may be traced.

        A traced value that a file could not hold sets `State.status`; any other raises.
        """
        built = self._build(values)
        model = with_options(built.model, backend, integrator, iterations)
        if dt is not None:
            model = dataclasses.replace(model, dt=checked_step(dt))
        return jax.tree.map(_on_device, (model, built.state))

    def initial_state(self, values: Mapping[str, Any] | None = None) -> State:
        """The state that `compile` gives for these values."""
        return jax.tree.map(_on_device, self._build(values).state)

    def run(
        self,
        until: float,
        record_every: int = 1,
        *,
        dt: float | None = None,
        controls: Any = None,
        dtype: Any = "float64",
        backend: Backend = "auto",
        integrator: Integrator = "leapfrog",
        iterations: int = 8,
    ) -> Run:
        """Simulate `round(until / dt)` steps, sampling the start and every `record_every` steps."""
        steps = int(_run.count_steps(until, self.dt if dt is None else checked_step(dt)))
        with _run.precision(dtype):
            model, state = self.compile(
                dt=dt, backend=backend, integrator=integrator, iterations=iterations
            )
            return _run.run(model, state, steps, record_every, controls)


def checked_step(dt: Any) -> Any:
    step = numbers(dt, "dt")
    if step.shape or (isinstance(step, np.ndarray) and not 0 < step < np.inf):
        raise SceneError(f"dt: found {dt!r}. Give a step in seconds, above 0.")
    return step


def _on_device(leaf: Any) -> jax.Array:
    # Naming the type also makes it strong, so that a step's output has its input's types.
    dtype = jnp.result_type(float) if leaf.dtype.kind == "f" else leaf.dtype
    return jnp.asarray(leaf if isinstance(leaf, jax.Array) else np.array(leaf, dtype), dtype)
