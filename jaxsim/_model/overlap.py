"""Warns of bodies that a file puts inside each other. The engine parts them as a run starts."""

from __future__ import annotations

import dataclasses
import functools

import jax
import numpy as np

from jaxsim._description import Description, Findings, Shape
from jaxsim._description.convex import convex_of, overlap, reach_below, sinks_into
from jaxsim._math import spatial
from jaxsim._math.spatial import Pose, dot, norm
from jaxsim._model.materials import are_soft
from jaxsim._model.types import Model, State

_SLIGHT = 0.03  # Of the thinner shape's inner radius.
_MOST_NAMED = 10
_MOST_TRIED = 100  # Pairs whose bounds overlap, from the deepest on.


def _suspects(model: Model, state: State, soft: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The pairs (P, 2) whose boxes and balls overlap, and the depth that each may have unwarned."""
    topology, shapes = model.topology, model.shapes
    pairs = np.delete(
        topology.pairs.shapes, [*(x for x, _ in topology.pairs.unless_joined_by), *soft], 0
    )
    links = np.array([own.link for own in topology.shapes])
    turn = np.array([spatial.matrix(own) for own in state.rotation])[links]
    offset = shapes.offset - model.links.seat.position[links]
    centre = state.position[links] + dot(turn, offset[:, None])
    grown = np.where([own.traits.is_bottomless for own in topology.shapes], np.inf, shapes.radius)
    width = dot(np.abs(turn @ shapes.axes), shapes.half[:, None]) + grown[:, None]

    # A scene that a run saved may overlap by what its contacts sag, or close in two steps.
    speed = norm(state.velocity)[links] + norm(state.angular_velocity)[links] * shapes.swing
    sag = 2 * model.dt * (speed + norm(model.links.gravity).max() * 2 * model.dt)
    slight = _SLIGHT * np.where(grown < np.inf, shapes.inner, np.inf)
    allowed = slight[pairs].min(axis=1) + sag[pairs].max(axis=1)
    apart = np.abs(centre[pairs[:, 0]] - centre[pairs[:, 1]])
    depth = (shapes.corner + grown)[pairs].sum(axis=1) - norm(apart)
    depth = np.minimum(depth, (width[pairs].sum(axis=1) - apart).min(axis=1))
    deep = np.flatnonzero(depth > allowed)
    deep = deep[np.argsort(-depth[deep], kind="stable")]
    return pairs[deep], allowed[deep]


def warn_of_overlap(scene: Description, model: Model, state: State, findings: Findings) -> None:
    topology = model.topology
    is_traced = any(isinstance(x, jax.Array) for x in jax.tree.leaves((model, state)))
    if is_traced or topology.is_planar or not len(topology.pairs) or state.memory.is_warm:
        return

    @functools.cache
    def placed(index: int) -> Shape:
        assert model.centres is not None
        own = scene.shapes[index]
        seat = Pose(own.pose.position - model.centres[own.body], own.pose.rotation)
        pose = Pose(state.position[own.body], state.rotation[own.body]).then(seat)
        return dataclasses.replace(own, pose=pose)

    named, tried = set[tuple[int, ...]](), 0
    for pair, depth in zip(
        *_suspects(model, state, np.flatnonzero(are_soft(scene, topology.pairs))), strict=True
    ):
        a, b = map(placed, pair)
        links = tuple(sorted((a.body, b.body), key=lambda x: (topology.links[x] != "dynamic", x)))
        if links in named:
            continue
        if b.kind == "halfspace":
            up = spatial.matrix(b.pose.rotation)[:, 1]
            below = reach_below(a, up @ spatial.matrix(a.pose.rotation))
            meets = dot(a.pose.position - b.pose.position, up) - below < -depth
        elif b.kind == "heightfield":
            meets = sinks_into(a, b, depth)
        else:
            meets, tried = overlap(convex_of(a), convex_of(b), depth), tried + 1
        if meets:
            named.add(links)
            own, other = (model.names.bodies[link] for link in links)
            what = repr(other) if other else "the ground"
            findings.warn(own, f"it overlaps {what}, so a run first moves them apart")
        if len(named) == _MOST_NAMED or tried == _MOST_TRIED:
            return
