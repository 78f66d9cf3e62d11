"""Real measurements give the figures that come with them. `bench.measured` has the full set."""

import numpy as np
import pandas
import pytest
from scipy.integrate import solve_ivp

import jaxsim
from bench.measured import SAMPLES, SCENES, cube, smooth
from bench.measured.__main__ import main

needs_samples = pytest.mark.skipif(
    not SAMPLES.is_dir(), reason="the measured samples are not beside the clone"
)
# No scene explains real data down to independent noise.
pytestmark = [
    pytest.mark.long,
    pytest.mark.filterwarnings("ignore:the residuals of .* are correlated"),
]


@pytest.mark.parametrize(("gravity", "status"), [(9.6, 0), (9.7, 1)])
def test_the_benchmark_fails_on_a_miss(tmp_path, capsys, gravity, status):
    t = np.arange(21) * 0.04
    (tmp_path / "thrown-ball").mkdir()
    throw = pandas.DataFrame({"t": t, "x": 2 * t, "y": 3 * t - gravity * t**2 / 2})
    throw.to_csv(tmp_path / "thrown-ball" / "data2_avimeca3.txt", index=False)
    assert main(["ball", "--samples", str(tmp_path)]) == status
    assert f"{gravity} m/s²" in capsys.readouterr().out


@needs_samples
def test_the_untouched_avimeca_file_gives_its_parabola():
    file = SAMPLES / "thrown-ball" / "data2_avimeca3.txt"
    t, _, y = pandas.read_csv(file, sep=";", decimal=",", skiprows=3, header=None).to_numpy().T[:3]
    # Free fall is stepped exactly, so only the search's own tolerance remains.
    found = smooth.fit_ball(file).values["world.gravity.y"]
    assert found == pytest.approx(2 * np.polyfit(t, y, 2)[0], rel=1e-6)
    assert found == pytest.approx(-9.60, abs=0.005)


@needs_samples
def test_a_string_pendulum_gives_the_reference_length():
    fit = smooth.fit_string(SAMPLES / "string-pendulum" / "length-1137mm.csv")
    # The reference has three decimals.
    assert -fit.values["bob.centerOfMass.y"] == pytest.approx(1.168, abs=5e-4)
    assert fit.rms == pytest.approx(0.027, abs=5e-4)


@needs_samples
def test_the_arm_is_followed_through_its_widest_swings():
    swing = jaxsim.Recording(SAMPLES / "arm-pendulum" / "single.csv")
    fit = smooth.fit_arm(jaxsim.load(SCENES / "arm-pendulum.rig"), swing, slice(0, 901))
    arm = fit.scene.parameters()
    mass, reach = arm["arm.mass"], arm["arm.centerOfMass.y"]
    inertia = arm["arm.inertia.2"] + mass * reach**2
    # The two ratios that a swing fixes. The reference fits span these ranges, before rounding.
    assert 64.035 < mass * 9.81 * reach / inertia < 64.075
    assert 0.0525 < arm["pivot.damping"] / inertia < 0.0575
    assert fit.rms < 0.003


def double_pendulum(_, state):
    """Lagrange's equations in the angles from straight up, with the authors' values."""
    m1, a1, i1, m2, a2, i2 = 0.093844, 0.108565, 4.37529e-4, 0.137596, 0.116779, 1.26883e-3
    length, g, (upper, lower, w1, w2) = 0.172719, 9.80858, state
    cosine, sine = m2 * a2 * length * np.array([np.cos(upper - lower), np.sin(upper - lower)])
    inertia = [[i1 + m1 * a1**2 + m2 * length**2, cosine], [cosine, i2 + m2 * a2**2]]
    shoulder, elbow = 2.37143e-4 * w1, 1e-5 * (w2 - w1)
    torques = [
        (m1 * a1 + m2 * length) * g * np.sin(upper) - sine * w2**2 - shoulder + elbow,
        m2 * a2 * g * np.sin(lower) + sine * w1**2 - elbow,
    ]
    return [w1, w2, *np.linalg.solve(inertia, torques)]


@needs_samples
def test_the_authors_double_pendulum_is_scored_as_its_equations_would_be():
    scene = jaxsim.load(SCENES / "double-pendulum.rig").replace(smooth.AUTHORS_DOUBLE)
    pieces = list(smooth.double_pieces(SAMPLES / "arm-pendulum", is_fitted=False))
    expected = []
    for piece in pieces:
        states = np.array([piece[name] for name in ("theta1", "theta2", "omega1", "omega2")])
        path = solve_ivp(
            double_pendulum, piece.t[[0, -1]], states[:, 0], "DOP853", piece.t, rtol=1e-8, atol=1e-8
        )
        expected.append(np.sqrt(np.mean((states - path.y)[:2] ** 2)))
    found = smooth.rms_of_pieces(smooth.fit_double(scene, pieces, {}))
    # A second-order step errs by about (ω dt)² ≈ (20 × 5e-4)² of the swing, which is a radian.
    np.testing.assert_allclose(found, expected, atol=1e-4)


@needs_samples
def test_both_engines_are_given_the_same_toss():
    pytest.importorskip("mujoco")
    from bench.measured.cube_mujoco import Cube

    file, rows = SAMPLES / "cube-toss" / "toss-000.csv", 10  # It is still in the air.
    (ours,) = cube.replay(jaxsim.load(SCENES / "tossed-cube.rig"), [file])
    mujoco = Cube([pandas.read_csv(file)[:rows]], cube.DT, cube.STEPS)
    (theirs,) = mujoco.residuals(np.array([0.2, 0.02, 1.0]))
    # MuJoCo's first-order step falls too far by g t dt / 2.
    theirs[:, 2] -= 9.81 * np.arange(rows) / cube.RATE * cube.DT / 2
    np.testing.assert_allclose(ours[:rows], theirs, atol=1e-5)
    # It turns by 0.3 rad meanwhile, so a spin in the wrong frame would show.
    assert np.abs(ours[:rows, 3:]).max() < 0.02
