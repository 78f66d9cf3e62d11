"""Small URDF robots, written element by element."""

import jax

import jaxsim

LIMIT = '<limit lower="-1" upper="2" effort="5" velocity="3"/>'


def inertial(mass=1, at="0 0 0", moments=(0.1, 0.2, 0.25), rpy="0 0 0"):
    xx, yy, zz = moments
    return f"""<inertial><origin xyz="{at}" rpy="{rpy}"/><mass value="{mass}"/>
        <inertia ixx="{xx}" iyy="{yy}" izz="{zz}" ixy="0" ixz="0" iyz="0"/></inertial>"""


def collision(shape, at="0 0 0", rpy="0 0 0"):
    return f'<collision><origin xyz="{at}" rpy="{rpy}"/><geometry>{shape}</geometry></collision>'


def link(name, *parts):
    return f'<link name="{name}">{"".join(parts)}</link>\n'


def joint(name, kind, parent, child, *parts, at="0 0 0", rpy="0 0 0", axis="0 1 0"):
    return f"""<joint name="{name}" type="{kind}"><parent link="{parent}"/><child link="{child}"/>
        <origin xyz="{at}" rpy="{rpy}"/><axis xyz="{axis}"/>{"".join(parts)}</joint>\n"""


def robot(*parts):
    return f'<?xml version="1.0"?>\n<robot name="test">\n{"".join(parts)}</robot>\n'


def arm(*parts, kind="revolute", **placing):
    hinge = joint("elbow", kind, "base", "arm", *parts, **placing)
    return robot(link("base"), link("arm", inertial()), hinge)


def load_text(folder, text, name="robot.urdf", **options):
    (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return jaxsim.load(path, **options)


def start(scene, values=None):
    """Each body's first position and velocity, without compiling a step."""
    with jax.enable_x64(True):
        state = jax.device_get(scene.initial_state(values))
    rows = zip(state.position[1:], state.rotation[1:], state.velocity[1:], strict=True)
    return dict(zip(scene.bodies, rows, strict=True))


def components(scene, name):
    return next(e["components"] for e in scene.to_dict()["entities"] if e["id"] == name)
