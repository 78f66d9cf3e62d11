"""Digests that tell one request from another. Checkpoints store them, so they must never change."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import inspect
import io
import json
import logging
import types
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxsim._formats.mjcf import MjcfDocument
from jaxsim._formats.rig import RigDocument, schema
from jaxsim._formats.rig.meshes import MeshExtension
from jaxsim._formats.urdf import UrdfDocument
from jaxsim._loaded.loaded_scene import LoadedScene
from jaxsim._model.pairs import NEIGHBOURS
from jaxsim._scenarios.document import ScenarioDocument
from jaxsim._scene.scene import Scene, loaded_of


def digest(value: Any) -> str:
    """The same on every machine, for numbers, arrays, text, scenes, functions and nests of them."""
    return hashlib.sha256(json.dumps(_plain(value, _Way())).encode()).hexdigest()


@dataclasses.dataclass(frozen=True)
class Opened:
    """A value in which any object but a logger or a file counts by its attributes."""

    value: Any


class _Way(NamedTuple):
    """What lies on the way to a value. It may refer back to any of that."""

    functions: tuple[Any, ...] = ()
    objects: frozenset[int] | None = None  # Their ids, within what is `Opened`.


def _plain(value: Any, within: _Way) -> Any:
    """As JSON."""
    if isinstance(value, Opened):
        return _plain(value.value, within._replace(objects=frozenset()))
    if value is None or isinstance(value, str):
        return value
    if isinstance(value, int) and abs(value) > 2**53:  # A seed.
        return value
    if isinstance(value, jax.Array) and jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key):
        value = jax.random.key_data(value)
    if isinstance(value, int | float | np.generic | np.ndarray | jax.Array):
        array = np.asarray(value)
        if array.dtype.kind not in "biuf":
            return _plain(array.tolist(), within)
        numbers = np.ascontiguousarray(array, "<f8")  # So that 1 equals 1.0.
        return [array.shape, hashlib.sha256(numbers.data).hexdigest()]
    if isinstance(value, Scene | LoadedScene):
        return _scene(loaded_of(value) if isinstance(value, Scene) else value)
    if isinstance(value, Mapping) or hasattr(type(value), "columns"):  # Or a DataFrame.
        return [_plain(item, within) for item in value.items()]
    if isinstance(value, list | tuple | range):
        return [_plain(item, within) for item in value]
    if isinstance(value, set | frozenset):
        return sorted(json.dumps(_plain(item, within)) for item in value)
    if isinstance(value, functools.partial):
        return _plain((value.func, value.args, value.keywords), within)
    if isinstance(value, types.MethodType):
        return _plain((value.__func__, value.__self__), within)
    if callable(value) and isinstance(function := inspect.unwrap(value), types.FunctionType):
        return _function(function, within)
    if isinstance(value, types.ModuleType | type):
        return value.__name__
    if hasattr(value, "__array__"):
        return _plain(np.asarray(value), within)
    declared = dataclasses.fields(value) if dataclasses.is_dataclass(value) else ()
    fields = {field.name: getattr(value, field.name) for field in declared}
    if callable(value) and isinstance(type(value).__call__, types.FunctionType):
        fields = {"call": type(value).__call__, **getattr(value, "__dict__", {})}
    if within.objects is not None and not isinstance(value, logging.Logger | io.IOBase):
        fields = {} if id(value) in within.objects else fields | getattr(value, "__dict__", {})
        within = within._replace(objects=within.objects | {id(value)})
    return _plain([getattr(value, "__name__", type(value).__name__), fields], within)


def _scene(scene: LoadedScene) -> Any:
    document = scene.document
    if isinstance(document, ScenarioDocument):  # What it writes may round differently elsewhere.
        return _plain(
            [document.scenario.id, sorted(document.values.items()), document.fields], _Way()
        )
    content = json.loads(json.dumps(document.content), parse_float=_number)
    if isinstance(document, RigDocument):
        _drop_idle_extensions(content)
    marks: list[Any] = [bool(document.rigid)]
    if isinstance(document, MjcfDocument):  # Its meshes count, and not the folder that they are in.
        content["folder"] = document.assets_digest
    marks += ["urdf"] * isinstance(document, UrdfDocument)  # Its parameters have other units.
    marks += [scene.neighbours] * (scene.neighbours != NEIGHBOURS)
    return [json.dumps(content, sort_keys=True), *marks]


def _drop_idle_extensions(content: dict[str, Any]) -> None:
    """They change no result. Loading or `replace` writes them, and did not in the first release."""
    for entity in content["entities"]:
        if "hollows" not in entity["components"].get(MeshExtension.key, {}):
            entity["components"].pop(MeshExtension.key, None)
        if entity["components"].get(schema.MassExtension.key) == {"massScale": 1}:
            del entity["components"][schema.MassExtension.key]
        if (more := entity["components"].get(schema.JointExtension.key, {})).get("armature") == 0:
            del more["armature"]
            if not more:
                del entity["components"][schema.JointExtension.key]


def has_singular_robot(value: Any) -> bool:
    """Whether it is, or lists, a URDF scene with a link that lacks mass or some inertia."""
    if isinstance(value, list | tuple):
        return any(map(has_singular_robot, value))
    scene = loaded_of(value) if isinstance(value, Scene) else value
    if not (isinstance(scene, LoadedScene) and isinstance(scene.document, UrdfDocument)):
        return False
    entities = scene.document.content["entities"]
    return any(schema.RigidbodyExtension.key in entity["components"] for entity in entities)


def _number(text: str) -> float:
    """An editor that saves 1.0 as 1 has not changed the scene."""
    return int(number) if (number := float(text)).is_integer() else number


def _codes(code: types.CodeType) -> Iterator[types.CodeType]:
    yield code
    for constant in code.co_consts:
        yield from _codes(constant) if isinstance(constant, types.CodeType) else ()


def _function(function: types.FunctionType, within: _Way) -> Any:
    """Its code and the values that it reads. What it calls in other modules counts by name."""
    callers = within.functions
    if function in callers or (callers and function.__module__ != callers[0].__module__):
        return function.__name__
    codes = list(_codes(function.__code__))
    text: Any = [[code.co_code.hex(), code.co_names] for code in codes]
    # Bytecode changes with Python's version. But a lambda's source is its whole line.
    with contextlib.suppress(OSError):
        text = text if function.__name__ == "<lambda>" else inspect.getsource(function)
    constants = [
        x for code in codes for x in code.co_consts if not isinstance(x, types.CodeType | None)
    ]
    names = sorted({name for code in codes for name in code.co_names} & function.__globals__.keys())
    read = [function.__globals__[name] for name in names]
    read += [cell.cell_contents for cell in function.__closure__ or ()]
    parts = [text, read, function.__defaults__, function.__kwdefaults__]
    return _plain(
        [*parts, None if isinstance(text, str) else constants],
        within._replace(functions=(*callers, function)),
    )
