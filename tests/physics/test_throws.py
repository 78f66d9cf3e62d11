"""Bodies thrown on to each other in thousands of ways, so that the rare meetings occur too."""

import jax
import numpy as np
import pytest
from mjcf_models import load_text, model
from rigs import body, box, capsule, floor
from scipy.spatial.transform import Rotation
from solids import die, ground, mesh, scene

import jaxsim

pytestmark = pytest.mark.long

PLANE = '<geom type="plane" size="5 5 1"/>'
CARD = box(0.045, 0.001, 0.03)
RIM = np.radians(np.arange(0, 360, 15))
PLATE = mesh([(0.1 * np.cos(a), y, 0.1 * np.sin(a)) for a in RIM for y in (-0.01, 0.01)])


def thrown(base, shapes, throws, dtype="float64"):
    """The greatest rise in energy, as a share of the first, and the lowest that a centre came."""
    rng, names, starts = np.random.default_rng(0), [f"body{i}" for i in range(len(shapes))], {}
    bodies = [body(names[i], (0, 0.3 + 0.4 * i, 0), shape) for i, shape in enumerate(shapes)]
    for name in names:
        turns, spins = Rotation.random(throws, rng).as_quat(), rng.normal(0, 200, (3, throws))
        starts |= {f"{name}.rotation.{x}": turns[:, i] for i, x in enumerate("xyzw")}
        starts |= {f"{name}.angularVelocityDegrees.{x}": spins[i] for i, x in enumerate("xyz")}
    heights = [f"{name}.position.y" for name in names]
    outputs = ["energy.kinetic", "energy.potential", *heights]
    table = scene(base, *bodies)
    paths = jaxsim.sweep(table, starts, 0.8, outputs, paired=True, record_every=1, dtype=dtype)
    assert (paths["status"] == "ok").all()
    energy = (paths["energy.kinetic"] + paths["energy.potential"]).values
    rise = (energy - np.minimum.accumulate(energy, axis=1)) / energy[:, :1]
    return rise.max(), min(paths[height].min() for height in heights)


def test_thin_cards_need_few_stops():
    """A card that lands on a corner falls on while that corner stays, and edges meet sideways."""
    rise, lowest = thrown(floor(), [CARD] * 2, 512)
    assert rise < 1e-4
    assert lowest > 0.001 * 7 / 8  # A shape may sink in unseen by an eighth of its inner radius.


def test_a_corner_that_comes_in_from_the_side_is_not_traced_back():
    """It seems to have closed long ago. Stops that went back for it would never end."""
    _, lowest = thrown(floor(), [box(0.05), CARD, capsule(0.004, 0.18)], 1024)
    assert lowest > 0.001 * 7 / 8


def test_a_plate_gains_no_energy_as_its_load_passes_from_corner_to_corner():
    # Being eased out of an overlap of 1 mm gives it 1e-3 of the energy of its fall.
    assert thrown(floor(), [PLATE] * 2, 1024)[0] < 1e-3


def test_rods_gain_no_energy_where_they_cross_at_a_narrow_angle():
    """Their contact then races along them, and bears up to a thousand times their weight."""
    # The parts of a step aim at an error of 1 % in speed, in one contact's share of the energy.
    assert thrown(ground(), [capsule(0.02, 0.3)] * 3, 2048)[0] < 3e-3


def test_friction_gives_bouncing_dice_no_energy_in_float32():
    dice = [die("icosahedron", 0.06, restitution=0.9)] * 2
    # An impact is allowed 1e-4 for rounding, and 800 steps round about as much.
    assert thrown(floor(restitution=0.9), dice, 2048, "float32")[0] < 2e-4


def thrown_in_mjcf(folder, geoms, throws):
    """The greatest rise in energy, over the best of four samples: an impact makes one dip."""
    rng, free = np.random.default_rng(0), "".join(f"<body><freejoint/>{x}</body>" for x in geoms)
    places = [np.tile([0, 0, 0.3 + 0.4 * i], (throws, 1)) for i in range(len(geoms))]
    qpos = np.hstack([np.c_[at, Rotation.random(throws, rng).as_quat()] for at in places])
    qvel = np.hstack([np.c_[0 * at, rng.normal(0, 3.5, at.shape)] for at in places])
    with jax.enable_x64():
        compiled, state = load_text(folder, model(PLANE + free)).compile()

        def throw(qpos, qvel):
            path = jaxsim.rollout(compiled, jaxsim.place(compiled, state, qpos, qvel), 400)
            return path.state.status, path.energy()["kinetic"] + path.energy()["potential"]

        status, energy = jax.device_get(jax.jit(jax.vmap(throw))(qpos, qvel))
    assert not status.any()
    energy = np.lib.stride_tricks.sliding_window_view(energy, 4, axis=1).max(axis=2)
    return ((energy - np.minimum.accumulate(energy, axis=1)) / energy[:, :1]).max()


def test_rods_gain_no_energy_either_where_impacts_are_not_timed(tmp_path):
    # Parts there allow a quarter of a contact's speed in a step, and half of that in a kick.
    assert thrown_in_mjcf(tmp_path, ['<geom type="capsule" size=".02 .15"/>'] * 3, 4096) < 0.125**2


def test_a_ball_may_slap_a_disc_flat(tmp_path):
    """As the disc passes through level, its lowest point races round the rim at any speed."""
    geoms = ['<geom type="cylinder" size=".05 .006"/>', '<geom size=".05"/>']
    assert thrown_in_mjcf(tmp_path, geoms, 256) < 1e-3  # As for a coin that wobbles.
