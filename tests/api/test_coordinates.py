"""Joint space in each kind of result, in sweeps and fits, and what it says of bad input."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import rigs
import sights
from experiments import STONE
from rigs import G, body, close, hinge, joint

import jaxsim
from jaxsim import SceneError

pytestmark = pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")

SPIN = 40.0  # rad/s
MOMENT = 0.4 * 0.1**2  # m², of a ball, per unit mass.


def toys(axle="axle"):
    """A wheel that spins freely, and a stone that falls."""
    return rigs.scene(
        body("wheel", (1, 0, 0), rigs.sphere(), mass=1),
        hinge(axle, "wheel", anchorA=[0, 0, 0], position=0, velocity=np.degrees(SPIN)),
        body("stone", mass=2, inertia=[1, 1, 1, 0, 0, 0], centerOfMass=[0.5, 0, 0]),
    )


TOYS = toys()
LABELS = ["axle", *(f"stone.{part}" for part in ("x", "y", "z", "qw", "qx", "qy", "qz"))]


def expected(t):
    return np.stack(np.broadcast_arrays(SPIN * t, 0, -G * t**2 / 2, 0, 1, 0, 0, 0), axis=-1)


@pytest.mark.long
def test_a_run_answers_in_numpy_and_its_own_precision_even_under_jit():
    run = TOYS.run(0.5, 100)
    close(run.qpos, expected(run.t), 1e-9)
    close(run.qvel[:, TOYS.coordinates["axle"].qvel], SPIN, 1e-9)
    close(run.frame("stone")["position"], run.body("stone")["position"] - [0.5, 0, 0], 1e-12)
    found = run.qpos, run.mass_matrix(), run.bias(), run.jacobian("stone")
    assert [(type(x), x.dtype) for x in found] == [(np.ndarray, np.float64)] * 4
    assert [x.shape for x in found] == [(6, 8), (6, 7, 7), (6, 7), (6, 6, 7)]
    close(jax.jit(lambda x: x + run.qpos[-1, 0])(1.0), 21, 1e-5)


def test_batches_have_each_runs_own_model():
    masses = jnp.array([[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]])

    def placed(mass):
        model, state = TOYS.compile({"wheel.mass": mass})
        state = jaxsim.place(model, state, qvel=jnp.full(7, mass))
        return jaxsim.observe(model, state), jaxsim.rollout(model, state, 4)

    seen, path = jax.vmap(jax.vmap(placed))(masses)
    assert seen.qpos.dtype == np.float32 and path.qpos.shape == (2, 3, 5, 8)
    close(seen.qvel, masses[..., None], rtol=1e-6)
    close(seen.mass_matrix()[..., 0, 0], MOMENT * masses, rtol=1e-6)
    close(path.mass_matrix()[..., 0, 0], MOMENT * masses[..., None], rtol=1e-6)


def test_a_sweep_labels_the_coordinates_and_measures_may_use_them(tmp_path):
    table = jaxsim.sweep(
        TOYS,
        {"wheel.mass": [1, 3]},
        0.5,
        ["qpos", "qvel", "qvel.stone.vy"],
        record_every=250,
        measure=lambda path: path.mass_matrix()[-1, 0, 0],
        out=tmp_path / "out.csv",
    )
    assert table["qpos"].dims == ("wheel.mass", "t", "coordinate")
    assert list(table["coordinate"].values) == LABELS
    close(table["qpos"], expected(table["t"].values), 1e-9)
    close(table["qvel"].sel(dof="stone.vy"), -G * table["t"].values, 1e-9)
    assert table["qvel.stone.vy"].attrs["units"] == "m/s"
    close(table["measure"], MOMENT * np.array([1, 3]), 1e-12)
    close(pd.read_csv(tmp_path / "out.csv")["qpos.axle"][:3], [0, 10, 20], 1e-9)


def test_scenes_with_other_joints_fill_their_own_coordinates(tmp_path):
    scenes = {"a": TOYS, "b": toys("shaft")}
    table = jaxsim.sweep(scenes, until=0.5, outputs=["qpos"], out=tmp_path / "out.nc")
    found = table["qpos"].sel(coordinate=["axle", "shaft", "stone.y"])
    np.testing.assert_allclose(found, [[20, np.nan, -G / 8], [np.nan, 20, -G / 8]], atol=1e-9)


def test_a_fit_compares_coordinates_and_frames():
    t = np.arange(1, 11) * 0.02
    data = {"t": t, "qpos.axle": 35 * t, "y": -4 * t**2}
    columns = {"qpos.axle": "qpos.axle", "y": lambda path: path.frame("stone")["position"][:, 1]}
    ranges = {"axle.velocity": (0, 5000), "world.gravity.y": (-20, 0)}
    close(list(jaxsim.fit(TOYS, data, ranges, columns).values.values()), [np.degrees(35), -8], 1e-4)


def test_a_world_scene_has_free_bodies_and_a_picture_has_no_coordinates():
    scene = jaxsim.from_dict(sights.world())
    assert scene.coordinates == {"ball": (slice(0, 7), slice(0, 6))}
    close(jax.jit(lambda *own: jaxsim.observe(*own).qpos)(*scene.compile()), [0, 2, 0, 1, 0, 0, 0])
    model, state = jaxsim.world.create_platonic_scene().compile()
    seen = jax.jit(lambda: jaxsim.observe(model, jaxsim.place(model, state, [], [])).mass_matrix())
    assert seen().shape == (0, 0)


def test_a_broken_joint_keeps_its_coordinate_which_its_link_no_longer_follows():
    scene = rigs.scene(
        body("cart", mass=1, inertia=[1, 1, 1, 0, 0, 0], velocity=[2, 0, 0]),
        joint("rail", "slider", "cart", axis=[1, 0, 0], breakForce=1e-6),
    )
    run = scene.run(0.5, 100)
    assert run.joint("rail")["broken"][-1] and run.frame("cart")["position"][-1, 1] < -1
    close(run.qpos, 2 * run.t[:, None], 1e-9)


LOOPED = rigs.scene(
    *(body(name, mass=1, inertia=[1, 1, 1, 0, 0, 0]) for name in ("arm", "hand", "tip", "kite")),
    body("wall", bodyType="static"),
    hinge("shoulder", "arm"),
    hinge("wrist", "hand", "arm"),
    joint("glue", "fixed", "tip", "arm"),
    hinge("brace", "hand", "tip"),
    joint("string", "distance", "kite", "hand", max=1),
)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("brace", "closes a loop"),
        ("glue", "is a weld"),
        ("string", "holds only a length"),
        ("hand", "hangs from 'wrist'"),
        ("wall", "is not dynamic"),
        ("sholder", "Did you mean 'shoulder'"),
    ],
)
def test_what_has_no_coordinates_says_why(name, words):
    assert list(LOOPED.coordinates) == ["shoulder", "wrist", "kite"]
    assert name not in LOOPED.coordinates
    with pytest.raises(SceneError, match=words):
        LOOPED.coordinates[name]


def test_a_joint_with_the_id_of_a_free_body_is_told_apart():
    solid = {"mass": 1, "inertia": [1, 1, 1, 0, 0, 0]}
    base = rigs.having(body("base", **solid), "rig.sim.joint", kind="ball", a="arm", b="base")
    assert list(rigs.scene(base, body("arm", **solid)).coordinates) == ["base", "base.joint"]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda m, s: jaxsim.place(m, s, np.zeros(7)), r"qpos: found the shape \(7,\). Give 8 "),
        (lambda m, s: jaxsim.place(m, s, qvel=np.zeros((3, 7))), "jax.vmap"),
        (lambda m, s: jaxsim.place(m, s, qvel=[0, 0, np.nan, 0, 0, 0, 0]), "stone.vy is nan"),
        (lambda m, s: jaxsim.place(m, s, {"axle": 1}), "Give numbers"),
        (lambda m, s: jaxsim.place(s, m), "scene.compile"),
        (lambda m, s: jaxsim.place(*jaxsim.stack([TOYS] * 2)), "batch of scenes"),
        (lambda m, s: jax.jit(lambda: jaxsim.observe(m, s).frame("weel"))(), "mean 'wheel'"),
        (lambda m, s: jaxsim.sweep(TOYS, until=1, outputs=["qpos.axel"]), "mean 'qpos.axle'"),
        (lambda m, s: STONE.coordinates, "coordinates is for scenes in space"),
        (lambda m, s: jaxsim.place(*STONE.compile()), "place is for scenes in space"),
        (lambda m, s: jax.jit(lambda: jaxsim.observe(*STONE.compile()).qpos)(), "qpos is for"),
    ],
)
def test_bad_input_is_explained(call, words):
    with pytest.raises(SceneError, match=words):
        call(*TOYS.compile())
