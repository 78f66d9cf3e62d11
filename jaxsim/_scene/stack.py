"""Scenes of like structure as one batch."""

from __future__ import annotations

import dataclasses
import functools
import operator
from collections.abc import Hashable, Iterable, Sequence
from typing import Any

import jax
import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._model.types import Backend, Integrator, Model, Names, Options, State
from jaxsim._runtime.engine import settled
from jaxsim._runtime.precision import on_device
from jaxsim._scene.scene import Scene, loaded_of

Start = tuple[Model, State]


def structure(start: Start) -> Hashable:
    """Equal for scenes that can share a batch."""
    model = dataclasses.replace(start[0].rolled(), names=Names())
    leaves, tree = jax.tree.flatten((model, start[1]))
    return tree, tuple(leaf.shape for leaf in leaves)


def stacked(starts: Sequence[Start], names: Names, join: Any = np.stack) -> Start:
    shared = functools.reduce(operator.and_, (model.alignment for model, _ in starts))
    renamed = [(dataclasses.replace(x, names=names, alignment=shared), own) for x, own in starts]
    return jax.tree.map(lambda *leaves: join(leaves), *renamed)


def _difference(one: Start, other: Start) -> str:
    """How the second differs in structure from the first."""
    ours, theirs = one[0].topology, other[0].topology
    parts = [field.name for field in dataclasses.fields(ours) if field.name != "forest"]
    for field in ("dimensions", "links", *parts, "forest"):
        a, b = getattr(ours, field), getattr(theirs, field)
        field = "bodies" if field == "links" else field
        what = field.replace("_", " ")
        if a != b and type(a) is tuple:
            if len(a) != len(b):
                world = field == "bodies"
                return f"it has {len(b) - world} {what}, not {len(a) - world}"
            row = next(row for row in range(len(a)) if a[row] != b[row])
            ids = getattr(other[0].names, field, None)
            a, b, what = a[row], b[row], f"{what}[{ids[row] if ids else row!r}]"
        if a != b and hasattr(a, "_fields"):
            key = next(key for key in a._fields if getattr(a, key) != getattr(b, key))
            a, b, what = getattr(a, key), getattr(b, key), f"{what}.{key}"
        if a != b:
            return f"{what} is {b!r}, not {a!r}"
    if one[0].options != other[0].options:
        return f"its integrator is {other[0].options.integrator}. Give integrator"
    first, second = (
        {jax.tree_util.keystr(path[1:]): x.shape for path, x in jax.tree.leaves_with_path(start)}
        for start in (one, other)
    )
    key = next(key for key in first | second if first.get(key) != second.get(key))
    return f"{key[1:]} has the shape {second.get(key)}, not {first.get(key)}"


def stack(
    scenes: Iterable[Scene],
    *,
    dt: float | None = None,
    clip: str | None = None,
    backend: Backend = "auto",
    integrator: Integrator | None = None,
    iterations: int = Options.iterations,
) -> tuple[Model, State]:
    """Compile several scenes into one batched `Model` and `State`, for `jax.vmap`.

    The scenes must have the same structure, or the error says how they differ. Bodies and joints
    are matched by their order, and take the first scene's ids. The options are those of
    `Scene.compile`.

    Use this, or `vmap` over `compile`, rather than `jax.tree.map` over several models. A small 3D
    model is specialised for joint axes and rest rotations that lie exactly along the coordinate
    axes, so two models of one structure may be different pytrees.
    """
    listed = list(scenes) if isinstance(scenes, Iterable) else []
    if not listed or not all(isinstance(scene, Scene) for scene in listed):
        raise SceneError(f"stack takes a list of Scenes, not {scenes!r:.60}. Use jaxsim.load.")
    starts = [
        loaded_of(scene).unsettled(
            dt=dt, clip=clip, backend=backend, integrator=integrator, iterations=iterations
        )
        for scene in listed
    ]
    shared = structure(starts[0])
    for index, start in enumerate(starts):
        if structure(start) != shared:
            first, other = (loaded_of(listed[place]).source for place in (0, index))
            raise SceneError(
                f"stack: scene {index} ({other}) differs in structure from scene 0 "
                f"({first}): {_difference(starts[0], start)}. Stack each structure by "
                "itself, or give them all to sweep."
            )
    model, state = jax.tree.map(on_device, stacked(starts, starts[0][0].names))
    return model, jax.vmap(settled)(model, state)
