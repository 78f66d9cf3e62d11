"""The geoms to draw."""

from __future__ import annotations

import contextlib
import dataclasses

import numpy as np

from jaxsim._base.errors import SceneError
from jaxsim._description import Findings, Presentation, Shape
from jaxsim._formats.mjcf.assets import Assets
from jaxsim._formats.mjcf.describe import Described
from jaxsim._formats.mjcf.geoms import is_clear, shape_of
from jaxsim._formats.mjcf.parts import Part
from jaxsim._formats.mjcf.spec import Spec
from jaxsim._math import spatial

_SHOWN_GROUPS = range(3)  # As MuJoCo's viewer starts.
_SHEET = 0.01  # The thickness of a plane that is drawn as a box, over its width.


def _is_shown(geom: Part) -> bool:
    return geom["group"] in _SHOWN_GROUPS and not is_clear(geom["rgba"])


def _look(spec: Spec, geom: Part, colliding: Shape | None) -> Shape:
    shape = colliding or shape_of(spec, geom, is_for_show=True)
    x, y, _ = geom["size"]
    is_level = spatial.rotate(shape.pose.rotation, spatial.y_axis())[2] > 1 - 1e-9
    if shape.kind != "halfspace" or is_level or min(x, y) <= 0:
        return shape
    # A wall or a ramp is drawn at its stated size, or it would fill the picture.
    half = np.array([x, _SHEET * min(x, y), y])
    pose = shape.pose._replace(position=shape.pose.point(-half * spatial.y_axis()))
    return dataclasses.replace(shape, kind="box", half=half, pose=pose)


def present(spec: Spec, described: Described) -> Presentation:
    """A body whose own looks are hidden or missing is drawn as it collides."""
    # With assets of its own, so that the document's hold only what is simulated.
    spec = dataclasses.replace(spec, assets=Assets(spec.assets.locations), findings=Findings(""))
    colliding = dict(zip(described.shape_geoms, described.description.shapes, strict=True))
    looks: list[Shape] = []
    for body, geoms in enumerate(spec.geoms_of):
        shown, own = [index for index in geoms if _is_shown(spec["geom"][index])], {}
        for index in shown:
            with contextlib.suppress(SceneError):  # Loading has warned of a mesh that is missing.
                own[index] = _look(spec, spec["geom"][index], colliding.get(index))
        if body and (not own or len(own) < len(shown)):
            own |= {index: colliding[index] for index in geoms if index in colliding}
        looks += own.values()
    return Presentation(looks=looks)
