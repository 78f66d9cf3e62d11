"""Holds what is read from an MJCF file to MuJoCo's model of it, field by field. Nothing is run."""

import copy

import mujoco
import numpy as np
from numpy.testing import assert_allclose

from jaxsim._formats.mjcf.geoms import lacks_mesh
from jaxsim._math import spatial
from jaxsim._scene.scene import loaded_of

FREE, BALL, SLIDE, HINGE = range(4)
KINDS = ["halfspace", "heightfield", "sphere", "capsule", "ellipsoid", "cylinder", "box", "hull"]


def same(actual, expected, what, tolerance=1e-9):
    assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, err_msg=what)


def axes_of(wxyz):
    return spatial.matrix(np.roll(wxyz, -1))


def or_zero(number):
    return 0.0 if number is None else number


def is_off(twin, flag):
    return bool(twin.opt.disableflags & getattr(mujoco.mjtDisableBit, f"mjDSBL_{flag}").value)


def moving(twin):
    return twin.body_dofnum[twin.body_weldid] > 0


def posed(twin, key=None):
    data = mujoco.MjData(twin)
    if key is not None:
        mujoco.mj_resetDataKeyframe(twin, data, twin.key(key).id)
    mujoco.mj_fwdKinematics(twin, data)
    mujoco.mj_comVel(twin, data)
    return data


def check_masses(loaded, twin):
    """MuJoCo finds principal axes only to about 1e-6."""
    for index, body in enumerate(loaded.description.bodies[: twin.nbody]):
        assert (body.kind == "dynamic") == moving(twin)[index]
        assert body.id == (twin.body(index).name or body.id) or not index
        if body.kind == "dynamic":
            assert_allclose(body.mass, twin.body_mass[index], rtol=1e-6, err_msg=body.id)
            same(or_zero(body.lift), twin.body_gravcomp[index], body.id)
        if body.kind == "dynamic" and body.mass:
            axes, moments = axes_of(twin.body_iquat[index]), twin.body_inertia[index]
            same(body.centre, twin.body_ipos[index], body.id, 1e-7)
            scale = moments.max() or 1
            same(body.inertia / scale, axes * moments @ axes.T / scale, body.id, 3e-6)
    assert all(not x.id and not x.mass for x in loaded.description.bodies[twin.nbody :])


def check_start(loaded, twin, data):
    state, bodies = loaded.built.state, loaded.description.bodies
    for index in range(1, twin.nbody):
        axes, name = spatial.matrix(state.rotation[index]), bodies[index].id
        arm = axes @ bodies[index].centre
        same(axes, data.xmat[index].reshape(3, 3), name)
        same(state.position[index] - arm, data.xpos[index], name)
        twist = np.zeros(6)
        mujoco.mj_objectVelocity(twin, data, mujoco.mjtObj.mjOBJ_XBODY, index, twist, False)
        same(state.angular_velocity[index], twist[:3], name)
        same(state.velocity[index], twist[3:] + np.cross(twist[:3], arm), name)


def check_joints(scene, twin, data):
    loaded = loaded_of(scene)
    joints = {joint.id: joint for joint in loaded.description.joints}
    assert sum(x.qpos.stop - x.qpos.start for x in scene.coordinates.values()) == twin.nq
    for index, kind in enumerate(twin.jnt_type):
        body = loaded.description.bodies[twin.jnt_bodyid[index]].id
        name = twin.joint(index).name or (body if kind == FREE else f"joint{index}")
        (place, dof), (nq, nv) = (
            (twin.jnt_qposadr[index], twin.jnt_dofadr[index]),
            [(7, 6), (4, 3), (1, 1), (1, 1)][kind],
        )
        assert scene.coordinates[name] == (slice(place, place + nq), slice(dof, dof + nv)), name
        if (joint := joints.get(f"{name}.turn" if kind == FREE else name)) is None:
            assert not twin.dof_damping[dof] + twin.dof_armature[dof] + twin.jnt_stiffness[index]
            continue
        driving = (twin.actuator_trntype == 0) & (twin.actuator_trnid[:, 0] == index)
        squared = twin.actuator_gear[driving, 0] ** 2
        armature = twin.dof_armature[dof] + squared @ twin.actuator_armature[driving]
        damping = twin.dof_damping[dof] + squared @ twin.actuator_damping[driving]
        same(joint.armature, armature, name)
        same(or_zero(joint.damping), damping * (not is_off(twin, "DAMPER")), name, 1e-6)
        same(joint.stiffness, twin.jnt_stiffness[index] * (not is_off(twin, "SPRING")), name, 1e-6)
        holds = not is_off(twin, "CONSTRAINT")
        rubs = holds and not is_off(twin, "FRICTIONLOSS")
        same(or_zero(joint.friction), twin.dof_frictionloss[dof] * rubs, name)
        is_limited = twin.jnt_limited[index] and holds and not is_off(twin, "LIMIT")
        assert (joint.upper is not None) == is_limited, name
        if is_limited:
            lower, upper = twin.jnt_range[index] + np.array([1, -1]) * twin.jnt_margin[index]
            same(joint.upper, upper, name)
            assert joint.lower is None if kind == BALL else np.isclose(joint.lower, lower)
            stated = np.concatenate(joint.softness or ([0.02, 1], [0.9, 0.95, 0.001, 0.5, 2]))
            same(stated, [*twin.jnt_solref[index], *twin.jnt_solimp[index]], name)
        if kind in (SLIDE, HINGE):
            same([joint.reference, joint.position], [twin.qpos0[place], data.qpos[place]], name)
            same(joint.axis, twin.jnt_axis[index], name)
            if joint.stiffness:
                same(joint.relaxed, twin.qpos_spring[place], name)


def geoms_of(loaded, twin):
    """The twin's geom of each shape. It may lack meshes that do not collide."""
    spec = loaded.document._spec
    kept = [index for index, geom in enumerate(spec["geom"]) if not lacks_mesh(spec, geom)]
    assert len(kept) == twin.ngeom
    return [kept.index(index) for index in loaded.document._described.shape_geoms]


def reach(kind, size, direction):
    """Of a primitive as MuJoCo has it, along a unit vector in its own axes."""
    along, across = abs(direction[2]), np.hypot(*direction[:2])
    return {
        "sphere": size[0],
        "capsule": size[0] + size[1] * along,
        "cylinder": size[0] * across + size[1] * along,
        "ellipsoid": np.linalg.norm(size * direction),
        "box": size @ abs(direction),
    }[kind]


def check_shapes(loaded, twin):
    directions = spatial.unit(np.random.default_rng(0).normal(size=(4, 3)))
    for shape, index in zip(loaded.description.shapes, geoms_of(loaded, twin), strict=True):
        geom, name = twin.geom(index), f"geom {index}"
        assert (shape.kind, shape.body) == (KINDS[geom.type[0]], geom.bodyid[0])
        ours, theirs = spatial.matrix(shape.pose.rotation), axes_of(geom.quat)
        if shape.kind == "hull":
            first, count = twin.mesh_vertadr[geom.dataid[0]], twin.mesh_vertnum[geom.dataid[0]]
            points = geom.pos + twin.mesh_vert[first : first + count] @ theirs.T
            corners = shape.pose.position + shape.hull.vertices @ ours.T
            same((corners @ directions.T).max(0), (points @ directions.T).max(0), name, 1e-6)
            continue
        same(shape.pose.position, geom.pos, name, 1e-6)
        if shape.kind in ("halfspace", "heightfield"):
            same(ours, theirs[:, [0, 2, 1]] * [1, 1, -1], name)
        else:
            swap = [0, 2, 1] if shape.kind in ("capsule", "cylinder") else [0, 1, 2]
            size = shape.half + np.array([shape.radius, 0, 0])
            for x in directions:
                expected = reach(shape.kind, geom.size, x @ theirs)
                same(reach(shape.kind, size, (x @ ours)[swap]), expected, name, 1e-5)
        if shape.kind == "heightfield":
            field = twin.hfield(geom.dataid[0])
            same(shape.heights, field.data * field.size[2], name, 1e-6)
            same(shape.half[::2], field.size[:2], name)
        finish = shape.material.finish
        assert (finish.priority, finish.directions) == (geom.priority[0], geom.condim[0])
        same([shape.material.friction, finish.torsion, finish.rolling], geom.friction, name)
        same(finish.margin, geom.margin[0], name)
        same(np.concatenate(finish.softness), [*geom.solref, *geom.solimp], name)


def colliding_pairs(twin):
    """What MuJoCo finds when every geom is a ball so large that it overlaps all others."""
    twin = copy.copy(twin)
    twin.geom_type[:], twin.geom_size[:], twin.geom_rbound[:] = 2, 999, 999
    twin.geom_aabb[:] = twin.bvh_aabb[:] = [0, 0, 0, 999, 999, 999]
    twin.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_MIDPHASE.value
    mujoco.mj_collision(twin, data := posed(twin))
    moves = moving(twin)[twin.geom_bodyid]
    return {frozenset(pair) for pair in data.contact.geom.tolist() if moves[pair].any()}


def check_pairs(loaded, twin):
    geoms = np.array(geoms_of(loaded, twin), int)
    ours = geoms[loaded.built.model.topology.pairs.shapes]
    assert set(map(frozenset, ours.tolist())) == colliding_pairs(twin)


def length(scene, tendon, data):
    """At the start, of a tendon over hinges, slides and sites."""
    ends = [
        [data.xpos[x.body] + data.xmat[x.body].reshape(3, 3) @ x.point for x in strand[:2]]
        for strand in tendon.strands
    ]
    spans = [
        x.share * np.linalg.norm(a - b) for x, (a, b) in zip(tendon.strands, ends, strict=True)
    ]
    return sum(spans) + sum(factor * scene.joints[j].position for j, factor in tendon.terms)


def check_tendons(loaded, twin, data):
    scene = loaded.description
    for index, tendon in enumerate(scene.tendons[: twin.ntendon]):
        same(length(scene, tendon, data), data.ten_length[index], tendon.id)
        same(or_zero(tendon.stiffness), twin.tendon_stiffness[index], tendon.id)
        same(or_zero(tendon.damping), twin.tendon_damping[index], tendon.id)
        if tendon.stiffness:
            same(tendon.slack, twin.tendon_lengthspring[index], tendon.id)
        assert (tendon.upper is not None) == twin.tendon_limited[index]
        if tendon.upper is not None:
            margins = np.array([1, -1]) * twin.tendon_margin[index]
            same([tendon.lower, tendon.upper], twin.tendon_range[index] + margins, tendon.id)
    tied = np.flatnonzero(np.isin(twin.eq_type, [2, 3]) & twin.eq_active0)
    for equality, index in zip(scene.equalities, tied, strict=True):
        same(equality.coefficients, twin.eq_data[index, :5], "polycoef")
        same(
            np.concatenate(equality.softness), [*twin.eq_solref[index], *twin.eq_solimp[index]], ""
        )
        lengths = twin.qpos0[twin.jnt_qposadr] if twin.eq_type[index] == 2 else twin.tendon_length0
        ends = [twin.eq_obj1id[index], twin.eq_obj2id[index]]
        same(equality.origins, [lengths[end] if end >= 0 else 0 for end in ends], "origins")


def check_actuators(loaded, twin, data):
    assert len(loaded.description.actuators) == twin.nu
    for index, actuator in enumerate(loaded.description.actuators):
        own, motor, name = twin.actuator(index), actuator.motor, actuator.id
        assert name == (own.name or name)
        same(motor.gain, own.gainprm[:3] * [1, *own.gaintype, *own.gaintype], name)
        same(motor.bias, own.biasprm[:3] * own.biastype, name, 1e-6)
        assert motor.dynamics == ["none", "integrator", "filter", "filter"][own.dyntype[0]]
        same(motor.lag, own.dynprm[0] if motor.dynamics == "filter" else 1, name)
        same(actuator.target, data.ctrl[index], name)
        if motor.dynamics != "none":
            same(motor.activation, data.act[own.actadr[0]], name)
        ranges = {"ctrl": motor.commands, "act": motor.activations, "force": motor.forces}
        if actuator.joint is not None:
            same(motor.gear, own.gear[0], name)
            assert actuator.joint == np.sum(twin.jnt_type[: own.trnid[0]] != FREE)
            if twin.jnt_actfrclimited[own.trnid[0]]:
                del ranges["force"]
        for key, bounds in ranges.items():
            assert (bounds is not None) == getattr(twin, f"actuator_{key}limited")[index], name
            if bounds is not None:
                same(bounds, getattr(twin, f"actuator_{key}range")[index], name)


def check_against(scene, twin, key=None):
    loaded, data = loaded_of(scene), posed(twin, key)
    assert scene.dt == twin.opt.timestep
    for body in (body for body in loaded.description.bodies if body.kind == "dynamic"):
        same(body.gravity, twin.opt.gravity * (not is_off(twin, "GRAVITY")), "gravity")
    check_masses(loaded, twin)
    check_start(loaded, twin, data)
    check_joints(scene, twin, data)
    check_shapes(loaded, twin)
    check_pairs(loaded, twin)
    check_tendons(loaded, twin, data)
    check_actuators(loaded, twin, data)
