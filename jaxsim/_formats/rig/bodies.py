"""Rig's rigid bodies, characters and colliders."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterable

import numpy as np
from pydantic.alias_generators import to_camel

from jaxsim._description import Body, Findings, Material, Shape
from jaxsim._description.shapes import ShapeKind
from jaxsim._formats.geometry import fixed_body
from jaxsim._formats.rig import schema
from jaxsim._formats.rig.entities import Entity, Stage, warn_unused
from jaxsim._formats.rig.meshes import placed_hull, read_mesh
from jaxsim._math import spatial
from jaxsim._math.spatial import Array, Pose, norm, where, y_axis

_ROUNDING = 1e-6  # Of an inertia's trace: how far below 0 float32 may put a moment that is 0.


def scaled(value: Array | None, factor: Array) -> Array | None:
    return None if value is None else factor * spatial.array(value)


def owner_of(entity: Entity) -> Entity | None:
    """The nearest body at or above an entity. A collider with none is a static body of its own."""
    return entity.body or (entity if entity.has(schema.Collider) else None)


def _is_positive_definite(tensor: Array) -> Array:
    """By the pivots of its elimination, which rounding upsets less than a determinant."""
    first = tensor[0, 0]
    rest = tensor[1:, 1:] - tensor[1:, :1] * (tensor[:1, 1:] / where(first > 0, first, 1.0))
    second = rest[0, 0]
    third = rest[1, 1] - rest[0, 1] * (rest[0, 1] / where(second > 0, second, 1.0))
    return (first > 0) & (second > 0) & (third > 0)


def _tensor(entity: Entity, values: list[float], findings: Findings) -> Array:
    xx, yy, zz, xy, xz, yz = values
    tensor = spatial.array([[xx, xy, xz], [xy, yy, yz], [xz, yz, zz]])
    if isinstance(tensor, np.ndarray) and np.isfinite(tensor).all():
        least, middle, most = np.linalg.eigvalsh(tensor)
        message = "no real body has its inertia, as one moment exceeds the sum of the other two"
        # A plate is on the edge, and its file rounds to a few digits.
        findings.warn(entity.id, message, only_if=most > 1.02 * (least + middle))
    return tensor


def _mass_and_inertia(
    entity: Entity, body: schema.Rigidbody, findings: Findings
) -> tuple[Array | None, Array | None]:
    """As stated, in the document's units."""
    if (more := entity.get(schema.RigidbodyExtension)) is None:
        if body.inertia is None:
            return body.mass, None
        findings.require(
            _is_positive_definite(tensor := _tensor(entity, body.inertia, findings)),
            entity.place(schema.Rigidbody, "inertia"),
            "not positive definite. "
            "Write [ixx, iyy, izz, ixy, ixz, iyz] with the first three above 0.",
        )
        return body.mass, tensor

    def require(condition: Array, field: str, message: str) -> None:
        findings.require(condition, entity.place(schema.RigidbodyExtension, field), message)

    for field in ("mass", "inertia"):
        is_once = getattr(body, field) is None or getattr(more, field) is None
        require(is_once, field, f"{schema.Rigidbody.key} states it too. Keep one.")
    tensor = _tensor(entity, more.inertia, findings)
    is_zero, rounding = (tensor == 0).all(), _ROUNDING * tensor.trace() * np.eye(3)
    message = "a principal moment is negative. Write [ixx, iyy, izz, ixy, ixz, iyz]."
    require(is_zero | _is_positive_definite(tensor + rounding), "inertia", message)
    if more.mass is None:
        return body.mass, tensor
    message = "a body without mass has no inertia. Write six zeros, or a mass above 0."
    require(is_zero | (more.mass > 0), "inertia", message)
    return more.mass, tensor


def with_mass_scale(
    entity: Entity, body: Body, shapes: Iterable[Shape], findings: Findings
) -> Body:
    """`shapes` are those of the body. Their densities are scaled as they are read."""
    if (more := entity.get(schema.MassExtension)) is None:
        return body
    message = f"{more.key}: no effect on a body that is not dynamic"
    findings.warn(entity.id, message, only_if=body.kind != "dynamic")
    is_dense = any(shape.density is not None and shape.sensor is None for shape in shapes)
    mass = 1.0 if body.mass is None and not is_dense else body.mass
    factor = more.mass_scale
    return dataclasses.replace(
        body, mass=scaled(mass, factor), inertia=scaled(body.inertia, factor)
    )


def read_body(entity: Entity, stage: Stage, findings: Findings) -> Body:
    unit, body = stage.unit, entity.get(schema.Rigidbody)
    if character := entity.get(schema.Character):
        findings.warn(entity.id, "not simulated: the character's control; it is a kinematic body")
        velocity = unit * spatial.array(character.velocity)
        return Body(entity.id, "kinematic", entity.pose, velocity, *np.zeros((2, 3)))
    if body is None:
        return fixed_body(entity.id, entity.pose)

    articulation = entity.get(schema.Articulation)
    kind = "static" if articulation and articulation.fixed_base else body.body_type
    velocity = unit * spatial.array(body.velocity)
    spin = np.pi / 180 * spatial.array(body.angular_velocity_degrees)
    if kind == "static":
        moves = norm(velocity) + norm(spin) > 0
        findings.warn(entity.id, "it is fixed, so its velocity has no effect", only_if=moves)
        velocity = spin = np.zeros(3)
    elif body.lock_rotation:
        findings.warn(
            entity.id, "its rotation is locked, so it does not spin", only_if=norm(spin) > 0
        )
        spin = np.zeros(3)
    has_drag = not body.model_fields_set.isdisjoint(("drag", "angular_drag"))
    centre, (mass, inertia) = body.center_of_mass, _mass_and_inertia(entity, body, findings)
    return Body(
        entity.id,
        kind,
        entity.pose,
        velocity,
        spin,
        body.gravity_scale * stage.gravity if body.gravity is None else scaled(body.gravity, unit),
        scaled(mass, 1.0),
        None if centre is None else entity.pose.inverse().point(entity.point(centre)),
        scaled(inertia, unit**2),
        1 - spatial.array([body.drag, body.angular_drag]) if has_drag else None,
        body.lock_rotation,
        0.5 * unit,
    )


def collider_of(entity: Entity) -> schema.Collider | None:
    if (character := entity.get(schema.Character)) and not entity.has(schema.Collider):
        sizes = {"radius": character.radius, "height": character.height}
        return schema.Collider.model_construct(None, kind="capsule", **sizes)
    return entity.get(schema.Collider)


def _kind_of(entity: Entity, collider: schema.Collider, findings: Findings) -> ShapeKind:
    if (extension := entity.get(schema.ColliderExtension)) is None:
        return "hull" if collider.kind == "mesh" else collider.kind
    place = entity.place(schema.ColliderExtension, "kind")
    base = {"cylinder": "capsule", "halfspace": "box"}[extension.kind]
    message = f"a {extension.kind} is sized by a {base}. Make the collider's kind {base!r}."
    findings.require(collider.kind == base, place, message)
    owner = owner_of(entity)
    if extension.kind == "halfspace" and owner and (body := owner.get(schema.Rigidbody)):
        articulation = owner.get(schema.Articulation)
        is_held = body.body_type != "dynamic" or bool(articulation and articulation.fixed_base)
        message = f"a halfspace has no finite mass. Make {owner.id!r} static or kinematic."
        findings.require(is_held or collider.sensor, place, message)
    return extension.kind


def _size(
    entity: Entity, collider: schema.Collider, kind: ShapeKind, scale: Array, findings: Findings
) -> tuple[Array, Array]:
    """A shape's `half` and `radius`."""
    directions = spatial.unit(entity.basis.T)
    skewed = abs(spatial.matmul(directions, directions.T) - np.eye(3)).max() > 1e-6
    findings.warn(
        entity.id, "not simulated: the skew from a parent's unequal scale", only_if=skewed
    )
    if collider.kind == "box":
        half = scale * spatial.array(collider.half_extents)
        message = "a side is not above 0. Write three positive half sides."
        findings.require((half > 0).all(), entity.place(schema.Collider, "half_extents"), message)
        return half, 0.0
    across = scale[::2] if kind == "cylinder" else scale
    largest = across.max()
    tied = across >= largest * (1 - 1e-6)
    findings.warn(
        entity.id, "its scale is unequal, so its radius takes the largest", only_if=~tied.all()
    )
    # Factors that differ only by rounding share the derivative.
    radius = collider.radius * (largest + where(tied, across - largest, 0.0).sum() / tied.sum())
    length = 0.0 if kind == "sphere" else scale[1] * collider.height / 2
    if kind == "cylinder":
        message = "a cylinder needs a height above 0. Write its length."
        findings.require(length > 0, entity.place(schema.Collider, "height"), message)
        return spatial.array([radius, length, radius]), 0.0
    return where(length > radius, length - radius, 0.0) * y_axis(), radius


def read_shape(
    entity: Entity, body: int, frame: Pose, stage: Stage, findings: Findings
) -> Shape | None:
    """The entity's collider, if it has one. `frame` is its body's pose. A mesh is one hull."""
    collider, unit = collider_of(entity), stage.unit
    if collider is None:
        if entity.has(schema.ColliderExtension):
            message = f"it is sized by a {schema.Collider.key}. Add one."
            raise findings.error(entity.place(schema.ColliderExtension, "kind"), message)
        return None
    needed = schema.SIZE_FIELDS.get(collider.kind, ())
    for field in needed:
        message = f"a {collider.kind} needs {to_camel(field)}. Add it."
        findings.require(
            getattr(collider, field) is not None, entity.place(schema.Collider, field), message
        )
    unused = {"radius", "height", "half_extents", "mesh"} - {*needed, collider.kind}
    warn_unused(entity, collider, unused, f"on a {collider.kind}", findings)

    scale = norm(entity.basis.T)
    message = (
        "a collider here would have no size. Use factors other than 0, here and in its parents."
    )
    findings.require((scale > 0).all(), entity.place(schema.Transform, "scale"), message)
    kind, hull = _kind_of(entity, collider, findings), None
    pose = Pose(entity.point(collider.offset), entity.pose.rotation)
    if kind == "hull":
        hull = placed_hull(read_mesh(entity, stage, findings).hull, entity)
        half, radius = np.zeros(3), 0.0
    else:
        half, radius = _size(entity, collider, kind, scale, findings)
    if kind == "halfspace":
        pose, half = Pose(pose.point(half * y_axis()), pose.rotation), np.zeros(3)

    material = Material(
        collider.friction,
        collider.restitution,
        scaled(collider.restitution_threshold, unit),
        collider.friction_combine,
        collider.restitution_combine,
    )
    denser = (owner_of(entity) or entity).get(schema.MassExtension)
    return Shape(
        kind,
        body,
        frame.inverse().then(pose),
        half,
        radius,
        scaled(collider.density, unit**-3 * (denser.mass_scale if denser else 1)),
        material,
        int(collider.layer),
        -1 if collider.mask is None else int(collider.mask),
        hull,
        entity.id if collider.sensor else None,
    )
