"""Scenes of ellipsoids and height fields, described directly, so that any number may be traced.

Y is up. The first shape is the ground's, and each of the others has a loose body.
"""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from rigs import DT, G
from scipy.spatial.transform import Rotation

import jaxsim
from jaxsim._compiler import fuse
from jaxsim._description import Body, Description, Findings, Material, Shape
from jaxsim._math import spatial
from jaxsim._math.hulls import hull_of
from jaxsim._model.build import build
from jaxsim._physics.collision import Outlook, Placed, collide, solid
from jaxsim._physics.collision.rays import cast

_POINTS = np.random.default_rng(1).normal(size=(16, 3))
LUMP = _POINTS / np.linalg.norm(_POINTS, axis=1, keepdims=True) * [1.0, 0.7, 0.5]


def shape(kind, half=(0, 0, 0), radius=0.0, friction=1.0, restitution=0.0, **fields):
    """A hull is `LUMP`, scaled by `half`."""
    material, half = Material(friction, restitution, None, None, None), spatial.array(half)
    if kind == "hull":
        fields["hull"] = hull_of(LUMP * half)
    pose = fields.pop("pose", spatial.origin())
    return Shape(kind, 0, pose, half, radius, 1000.0, material, 0, -1, **fields)


def field(heights, half=(1, 1), **fields):
    return shape("heightfield", (half[0], 0, half[1]), heights=heights, **fields)


def sampled(height, count=21, half=(1, 1), **fields):
    """The field of a function of x and z."""
    x, z = np.meshgrid(*(np.linspace(-own, own, count) for own in (half[0], -half[1])))
    return field(height(x, z) + 0 * x, half, **fields)


def loose(own, at, turn=(0, 0, 0), velocity=(0, 0, 0), spin=(0, 0, 0)):
    """`turn` is a rotation vector."""
    pose = spatial.Pose(spatial.array(at), Rotation.from_rotvec(turn).as_quat())
    return own, pose, spatial.array(velocity), spatial.array(spin)


def described(ground, *things, gravity=(0, -G, 0), dt=DT):
    gravity, zero = spatial.array(gravity), np.zeros(3)
    bodies, shapes = [Body("", "static", spatial.origin(), zero, zero, gravity)], [ground]
    for index, (own, *motion) in enumerate(things, 1):
        bodies.append(Body(f"b{index}", "dynamic", *motion, gravity))
        shapes.append(Shape(**{**vars(own), "body": index}))
    # Only MJCF has height fields, and nothing bounces there.
    return Description(dt, bodies, shapes, [], [], [], [], is_inelastic=ground.heights is not None)


def started(*parts, findings=None, **settings):
    built = build(described(*parts, **settings), findings or Findings("test"))
    return built.model, built.state


def rolled_out(*parts, steps, **settings):
    """The path, which must be sound. Equal structures share one kernel."""
    path = jaxsim.rollout(*started(*parts, **settings), steps, backend="fused")
    assert path.state.status == 0, jaxsim.Status(int(path.state.status))
    return path


@functools.cache
def collider(kinds):
    """Gives the gaps (N, slots), infinite where unused, and the `Touch`, of a model's shape 1 at N
    centres and axes against its shape 0. `kinds` lists them in the order of `SHAPES`."""

    def touches(model, centre, axes, reach):
        rows, order = model.shapes, [0, 1] if model.topology.shapes[1].kind != kinds[0] else [1, 0]
        frames = [(0 * centre, rows.axes[0]), (centre, axes)]
        own = [Placed(*frames[i], rows.half[i], rows.radius[i], rows.inner[i]) for i in order]
        solids = [
            solid(model, np.array([i]), np.int32(i), x) for i, x in zip(order, own, strict=True)
        ]
        touch = collide(kinds, *solids, Outlook(0 * centre, 0 * reach + 1e-6, reach))
        touch = touch if order[0] == 1 else touch.swapped()
        return jnp.where(touch.valid, touch.core_gap - rows.radius.sum(), np.inf), touch

    # A batch would take a SIMD kernel, which is slow to compile.
    return jax.jit(jax.vmap(fuse(touches, strict=True), (None, 0, 0, None)))


def _range(model, state, start, direction):
    return cast(model, spatial.Pose(state.position, state.rotation), start, direction, np.int32(1))


_ranges = jax.jit(jax.vmap(fuse(_range, strict=True), (None, None, 0, 0)))


def ranges(ground, starts, directions):
    """How far rays go before they meet a shape."""
    return _ranges(
        *started(ground, loose(shape("sphere", radius=1), (0, 99, 0))), starts, directions
    )


def reach_along(model, index, axes, directions):
    """How far a shape with these axes reaches from its centre along unit vectors (..., 3)."""
    local, rows = directions @ axes, model.shapes
    half = rows.half[index]
    match model.topology.shapes[index].kind:
        case "ellipsoid":
            return np.linalg.norm(local * half, axis=-1)
        case "cylinder":
            return half[0] * np.linalg.norm(local[..., ::2], axis=-1) + half[1] * abs(local[..., 1])
        case "hull":
            return (local @ rows.hulls.vertices.T).max(axis=-1)
    return abs(local) @ half + rows.radius[index]
