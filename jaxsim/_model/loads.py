"""The model's rows for applied forces, springs, drag and gravitation."""

from __future__ import annotations

from typing import TypeVar

import numpy as np

from jaxsim._description import Attraction, Couple, Description, Drag, Push, Shake, Spring
from jaxsim._math import spatial
from jaxsim._math.spatial import Array
from jaxsim._model import types
from jaxsim._model.specs import LoadSpecs
from jaxsim._model.stacking import given, stack

T = TypeVar("T")


def _spring_row(spring: Spring) -> types.Springs:
    points = spatial.array([spring.a.point, spring.b.point])
    pulling = 0.0 if spring.pushes_only else spring.stiffness
    return types.Springs(points, spring.stiffness, pulling, spring.rest_length)


def gather_loads(scene: Description) -> tuple[LoadSpecs, types.Loads | None]:
    if not scene.loads:
        return LoadSpecs(), None

    def each(kind: type[T]) -> list[T]:
        return [load for load in scene.loads if isinstance(load, kind)]

    pushes, couples, shakes, springs = each(Push), each(Couple), each(Shake), each(Spring)
    drags, attractions = each(Drag), each(Attraction)
    specs = LoadSpecs(
        tuple(push.at.body for push in pushes),
        tuple(couple.body for couple in couples),
        tuple(shake.body for shake in shakes),
        tuple((spring.a.body, spring.b.body) for spring in springs),
        windows=sum(push.start is not None or push.end is not None for push in pushes),
        has_drag=bool(drags),
        has_quadratic_drag=any(drag.is_quadratic for drag in drags),
        has_attraction=bool(attractions),
    )

    coefficients: list[list[Array]] = [[0.0, 0.0] for _ in scene.bodies]
    for drag in drags:
        coefficients[drag.body][drag.is_quadratic] += drag.coefficient
    push_rows = [
        types.Pushes(
            p.at.point, p.force, given(p.start, -types.UNBOUNDED), given(p.end, types.UNBOUNDED)
        )
        for p in pushes
    ]
    sources = [types.Sources(at, a.constant * mass) for a in attractions for at, mass in a.fixed]
    vector = np.zeros(2)
    return specs, types.Loads(
        stack(push_rows, types.Pushes(vector, vector, 0, 0)),
        stack([couple.torque for couple in couples], np.zeros(1)),
        stack([types.Shakes(*shake[1:]) for shake in shakes], types.Shakes(vector, 0, 0)),
        stack(list(map(_spring_row, springs)), types.Springs(np.eye(2), 0, 0, 0)),
        spatial.array(coefficients),
        spatial.array(sum(attraction.constant for attraction in attractions)),
        stack(sources, types.Sources(vector, 0)),
    )
