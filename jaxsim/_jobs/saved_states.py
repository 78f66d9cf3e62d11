"""`save_state` and `load_state`: a state, or any batch of them, in a checkpoint folder."""

from __future__ import annotations

import dataclasses
import itertools
import os
import typing
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.errors import SceneError, warn_caller
from jaxsim._jobs.batches import Arrays
from jaxsim._jobs.checkpoints import check_folder, open_checkpoint
from jaxsim._jobs.store import Folder, Store
from jaxsim._model.types import State
from jaxsim._physics.restart import misfits, refitted

_KIND = "saved state"


def _name(path: tuple[Any, ...]) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _check_state(argument: str, state: Any) -> None:
    if not isinstance(state, State):
        raise SceneError(f"{argument}: found {state!r:.40}. Give a State, or a batch of them.")


def save_state(folder: Folder, state: State) -> None:
    """Write a state, or a batch of them, to a folder. This needs the extra `checkpoint`.

    The solver's warm starts are saved too. A state that the folder already holds is removed once
    the new one is completely written.
    """
    _check_state("state", state)
    leaves = {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(state)}
    if any(isinstance(leaf, jax.core.Tracer) for leaf in leaves.values()):
        raise SceneError("save_state cannot take a traced state. Call it outside jit and vmap.")
    with open_checkpoint(folder, _KIND, {}) as store:
        store.replace(jax.device_get(leaves))


def load_state(folder: Folder, like: State | None = None) -> State:
    """Read what `save_state` wrote. A run carries on from it bit for bit.

    Load a float64 state under `jax.enable_x64`, or it is rounded, with a warning. A state from
    release 0.1.0 has no joint coordinates. They are derived from its poses and velocities, so a
    scene with joints carries on to within the time step's error.

    Args:
        folder: As given to `save_state`.
        like: A state of the same scene, such as `scene.initial_state()`. A save with other counts
            of bodies or joints is then refused. Pass it when reading saves of earlier releases:
            anything that they lack is taken from it, with a warning.
    """
    is_known, source = check_folder(folder, _KIND), os.fspath(folder)
    store = Store(folder)
    if not (is_known and store.saves()):
        raise SceneError(f"{source}: no state is saved here. Give the folder of a save_state.")
    arrays, _ = store.read(store.saves()[-1])
    if arrays["time"].dtype != jax.dtypes.canonicalize_dtype(arrays["time"].dtype):
        warn_caller(f"{source}: this state is rounded to float32. Load it under jax.enable_x64.")
    is_current = "memory.twist" not in arrays
    arrays = arrays if is_current else _from_version_1(arrays)
    if like is not None:
        _check_state("like", like)
        return _fitted(arrays, like, source, is_current)
    try:
        state: State = _rebuilt(State, "", arrays)
    except KeyError as error:
        raise SceneError(
            f"{source}: this state is from a release that had no {error}. Give the scene's first "
            "state to fill that in, as in load_state(folder, scene.initial_state())."
        ) from None
    return state


def _from_version_1(old: Arrays) -> Arrays:
    """Its engine moved every link by itself, so it has no joint coordinates.

    They are taken from the links' poses and velocities at the next step, which also gives the
    shapes of what stands for them. A scene without joints goes on from its lagging velocities.
    """
    twist, none = old["memory.twist"], old["memory.twist"][..., :0, :]
    kept = old["memory.coordinates"].shape[-1] == 0
    no = np.zeros(old["time"].shape, bool)
    new = {
        "is_placed": no,
        "is_warm": (old["memory.steps"] > 0) & kept,
        "configuration.angles": none[..., 0],
        "configuration.remainders": none[..., 0],
        "configuration.swings": np.zeros((*no.shape, 0, 4), twist.dtype),
        "velocity.roots": twist * kept,
        "velocity.rates": none[..., 0],
        "velocity.momentum": none,
        "owed": old["memory.owed"] * kept,
        "strain": np.zeros_like(old["time"]),
        "doubt": np.zeros_like(old["time"]),
        "recent_impacts": np.zeros_like(old["time"]),
        "shown.twist": old["memory.reported"] * kept,
        "pushes": np.zeros_like(twist),
        "is_pushed": no,
        "clearing": np.zeros_like(old["memory.steps"]),
        "work": old["memory.books.work"],
        "jolts.step": old["memory.steps"],
        "jolts.links": old["memory.books.jolt"],
        "jolts.forces": old["memory.books.jolt_forces"],
        "jolts.joints": np.zeros((*old["memory.coordinates"].shape, twist.shape[-1]), twist.dtype),
    }
    for part, owner in itertools.product(("position", "rotation"), ("configuration", "shown")):
        new[f"{owner}.pose.{part}"] = old[part]
    return {**old, **{f"memory.{name}": array for name, array in new.items()}}


def _rebuilt(kind: Any, prefix: str, arrays: Arrays) -> Any:
    """The value of the type `kind` whose leaves have names that start with `prefix`."""

    def part(kind: Any, key: Any) -> Any:
        return _rebuilt(kind, f"{prefix}{key}.", arrays)

    keys = {name[len(prefix) :].split(".")[0] for name in arrays if name.startswith(prefix)}
    origin, parameters = typing.get_origin(kind), typing.get_args(kind)
    if origin is tuple:
        return tuple(part(parameters[0], index) for index in range(len(keys)))
    if origin is dict:
        return {key: part(parameters[1], key) for key in sorted(keys)}
    if dataclasses.is_dataclass(kind) or hasattr(kind, "_fields"):
        return kind(**{key: part(hint, key) for key, hint in typing.get_type_hints(kind).items()})
    return jnp.asarray(arrays[prefix[:-1]])


def _fitted(arrays: Arrays, like: State, source: str, is_current: bool) -> State:
    batch, own_axes = arrays["time"].shape, np.ndim(like.time)

    def fit(first: Any) -> jax.Array:
        return jnp.broadcast_to(first[(0,) * own_axes], (*batch, *first.shape[own_axes:]))

    like = jax.tree.map(fit, like)
    missing = {
        _name(path): x for path, x in jax.tree.leaves_with_path(like) if _name(path) not in arrays
    }
    state: State = _rebuilt(State, "", {**arrays, **missing})
    # These follow from the scene's bodies and joints alone, whatever the engine.
    pairs = {"position": (state.position, like.position)}
    pairs["memory.coordinates"] = state.memory.coordinates, like.memory.coordinates
    for name, (own, wanted) in pairs.items():
        if own.shape != wanted.shape:
            raise SceneError(
                f"{source}: this state is of another scene: its {name} has the shape "
                f"{own.shape}, not {wanted.shape}. Give the scene that it was saved from."
            )
    lacking = [name.split(".")[1] for name in missing]
    fields = list(dict.fromkeys(lacking + misfits(state.memory, like.memory)))
    if fields and is_current:
        afresh = ", ".join(f"memory.{field}" for field in fields)
        warn_caller(
            f"{source}: {afresh} will start afresh, as the scene or the engine has changed."
        )
    state = dataclasses.replace(state, memory=refitted(state.memory, like.memory, fields))
    return jax.tree.map(lambda own, first: own.astype(first.dtype), state, like)
