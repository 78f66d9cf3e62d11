"""`massScale`, which changes a body's mass and inertia together."""

import jax
import numpy as np
import pytest
from rigs import body, box, close, scene
from robots import arm, inertial, joint, link, load_text, robot

import jaxsim

pytestmark = pytest.mark.usefixtures("x64")


def weights(world, values=None):
    bodies = world.compile(values)[0].bodies
    return np.append(bodies.mass[-1], bodies.inertia[-1])


@pytest.mark.parametrize(
    "thing",
    [
        body("it", shape=box(), mass=2, inertia=[1, 2, 2.5, 0.1, 0, 0]),
        body("it", shape=box(density=30), inertia=[1, 2, 2.5, 0, 0, 0]),
        body("it", shape=box(), inertia=[1, 2, 2.5, 0, 0, 0]),
        body("it", shape=box(density=30)),
        body("it", shape=box(), mass=2),
    ],
)
def test_it_scales_a_rig_body_however_that_is_weighed(thing):
    world = scene(thing)
    close(weights(world, {"it.massScale": 3}), 3 * weights(world), rtol=1e-12)
    is_stated = "inertia" in thing["components"]["rig.sim.rigidbody"]
    assert ("it.massScale" in world.parameters()) == is_stated
    with pytest.raises(jaxsim.SceneError, match="above 0"):
        world.replace({"it.massScale": 0})


def test_it_is_saved_and_does_not_compound(tmp_path):
    plain = load_text(tmp_path, arm(kind="continuous"))
    plain.replace({"arm.massScale": 5}).replace({"arm.massScale": 2}).save(tmp_path / "a.rig")
    saved = jaxsim.load(tmp_path / "a.rig")
    assert saved.parameters()["arm.massScale"] == 2 and not saved.warnings
    close(weights(saved), 2 * weights(plain), rtol=1e-12)


def test_a_link_that_lends_its_mass_lends_its_scale(tmp_path):
    links = link("base"), link("ballast", inertial(4)), joint("weld", "fixed", "base", "ballast")
    lent = load_text(tmp_path, robot(*links), floating=True)
    assert lent.compile({"ballast.massScale": 2})[0].bodies.mass.sum() == 8


def test_it_can_be_swept_differentiated_and_fitted(tmp_path):
    wheel, push = load_text(tmp_path, arm(kind="continuous")), {"elbow": 1.0}
    # A torque of 1 on an inertia of 0.2 × the scale.
    scales = np.array([0.5, 1, 2])
    table = jaxsim.sweep(wheel, {"arm.massScale": scales}, 0.1, "elbow.velocity", controls=push)
    close(table["elbow.velocity"], 0.5 / scales, rtol=1e-6)

    def speed(scale):
        model, state = wheel.compile({"arm.massScale": scale})
        return jaxsim.rollout(model, state, 100, 100, controls=push).joint("elbow")["velocity"][-1]

    close(jax.jit(jax.grad(speed))(2.0), -0.5 / 4, rtol=1e-6)

    pushed = wheel.replace({"elbow.target": 1.0})
    times = np.linspace(0, 0.1, 11)
    measured = {"time": times, "elbow.velocity": times / (0.2 * 1.7)}
    close(
        jaxsim.fit(pushed, measured, {"arm.massScale": (0.5, 3)}).values["arm.massScale"], 1.7, 1e-4
    )
