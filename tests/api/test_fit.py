"""Fits to data from closed forms, against linear regression where the model is linear."""

import shutil
from xml.etree import ElementTree

import jax.numpy as jnp
import numpy as np
import pandas as pd
import planes
import pytest
import rigs
from experiments import STONE, T, spun, thrown, wheel
from rigs import ROOT, G, close
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

import jaxsim
from jaxsim import Recording, SceneError
from jaxsim._fit import replay

pytestmark = pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")

Y = {"y": "stone.position.y"}
THROW = {"world.gravity.y": (-20, 0), "stone.velocity.y": (-10, 10)}


def regression(design, y):
    """Values and covariance."""
    values, (cost,), *_ = np.linalg.lstsq(design, y)
    return values, np.linalg.inv(design.T @ design) * cost / (len(y) - len(values))


def numbers(named):
    return np.array(list(named.values()))


def warned(fit, *words):
    return any(all(word in warning for word in words) for warning in fit.warnings)


@pytest.mark.parametrize("backend", ["auto", "xla"])
@pytest.mark.long
def test_a_linear_fit_equals_linear_regression(backend):
    data = thrown(noise=0.01)
    fit = jaxsim.fit(STONE, data, THROW, Y, backend=backend)
    design = np.c_[T**2 / 2, T]
    values, covariance = regression(design, data["y"])
    errors = np.sqrt(np.diag(covariance))
    close(numbers(fit.values), values, atol=1e-3 * errors.min())
    close(numbers(fit.errors), errors, rtol=1e-6)
    close(fit.correlations, covariance / np.outer(errors, errors), atol=1e-9)
    close(fit.residuals["y"], data["y"] - design @ values, atol=1e-6)
    close(fit.rms, np.sqrt(np.mean((data["y"] - design @ values) ** 2)), rtol=1e-6)
    assert (fit.converged, fit.warnings) == (True, [])
    assert fit.values.items() <= fit.scene.parameters().items()
    assert f"world.gravity.y   {values[0]:.4f} ± {errors[0]:.4f}" in str(fit)


def test_each_column_has_its_own_noise_and_fits_of_one_shape_compile_once():
    columns, before = Y | {"v": "stone.velocity.y"}, replay._batched.cache_info().misses
    design = np.r_[np.c_[T**2 / 2, T], np.c_[T, T**0]]
    for random in map(np.random.default_rng, range(2)):
        data = thrown(noise=0.001) | {"v": random.normal(3 - 9.6 * T, 0.1)}
        fit = jaxsim.fit(STONE, data, THROW, columns)
        variances = np.repeat((fit.residuals**2).mean().to_numpy(), 40) * 80 / 78
        close(numbers(fit.errors), np.sqrt(np.linalg.pinv(design) ** 2 @ variances), rtol=1e-6)
    assert replay._batched.cache_info().misses == before + 1


def test_uneven_times_gaps_and_units():
    data = thrown(np.sort(np.random.default_rng(1).uniform(0, 2, 40)))
    table = pd.DataFrame({"Time (ms)": 1000 * data["t"], "Y (cm)": 100 * data["y"]})
    table.iloc[10:15, 1] = np.nan
    fit = jaxsim.fit(STONE, table, THROW, Y)
    # A chord across a step misses the parabola by g dt² / 8 at most.
    assert fit.rms < G * 0.01**2 / 8
    close(numbers(fit.values), [-9.6, 3], atol=5e-4)
    assert fit.residuals["y"].isna().sum() == 5


def test_weights_multiply_the_residuals():
    sigma = np.where(np.arange(40) % 2, 0.1, 0.001)
    data = thrown(noise=sigma) | {"sigma": sigma}
    fit = jaxsim.fit(STONE, data, THROW, Y, weights={"y": lambda run: 1 / run["sigma"]})
    values, covariance = regression(np.c_[T**2 / 2, T] / sigma[:, None], data["y"] / sigma)
    close(numbers(fit.values), values, atol=1e-6)
    close(numbers(fit.errors), np.sqrt(np.diag(covariance)), rtol=1e-6)


def test_a_vector_is_weighed_by_its_columns_and_an_empty_one_is_named():
    data = thrown(noise=0.01) | {"x": T * np.nan}
    alone = jaxsim.fit(STONE, data, THROW, {("x", "y"): "stone.position"})
    close(numbers(alone.values), regression(np.c_[T**2 / 2, T], data["y"])[0], atol=1e-5)
    assert warned(alone, "column 'x' has no values") and "nan" not in str(alone)
    # One speed along a line, measured twice, is their mean by the squares of the weights.
    twice = {("x", "y"): lambda path: path.body("stone")["position"][:, (0, 0)]}
    data, speed = {"t": T, "x": T, "y": 2 * T}, {"stone.velocity.x": (0, 9)}
    fit = jaxsim.fit(STONE, data, speed, twice, weights={"y": 3})
    close(fit.values["stone.velocity.x"], (1 + 9 * 2) / (1 + 9), rtol=1e-6)


@pytest.mark.parametrize("loss", ["soft_l1", "huber", "cauchy"])
def test_a_robust_loss_is_scipys_and_finds_its_own_scale(loss):
    data = thrown(noise=0.01)
    data["y"][[5, 20, 37]] += 3
    fit = jaxsim.fit(STONE, data, THROW, Y, loss=loss, loss_scale=0.03)
    design = np.c_[T**2 / 2, T]
    theirs = least_squares(lambda x: design @ x - data["y"], [-9.6, 3], loss=loss, f_scale=0.03)
    close(numbers(fit.values), theirs.x, atol=1e-4)  # A hundredth of the errors.
    fit = jaxsim.fit(STONE, data, THROW, Y, loss=loss)
    # Clean data leave g within 0.008. The outliers move plain least squares by 0.3.
    assert abs(fit.values["world.gravity.y"] + 9.6) < 3 * fit.errors["world.gravity.y"] < 0.04


@pytest.mark.parametrize("dense", [300, 0])
def test_recordings_share_parameters_and_fit_their_own_starts(dense, monkeypatch):
    monkeypatch.setattr("jaxsim._fit.search._MOST_DENSE", dense)
    times = [T, T[:25], T[:30]]
    tables = [thrown(t, 0.01, i, i) for i, t in enumerate(times)]
    starts = [{"stone.velocity.y": given} for given in ((-9, 9), 1.0, (-9, 9))]
    data = list(map(Recording, tables, starts))
    fit = jaxsim.fit(STONE, data, {"world.gravity.y": (-20, 0)}, Y)
    which, t = np.repeat([0, 1, 2], list(map(len, times))), np.concatenate(times)
    y = np.concatenate([table["y"] for table in tables]) - t * (which == 1)
    values, covariance = regression(np.c_[t**2 / 2, t * (which == 0), t * (which == 2)], y)
    errors = np.sqrt(np.diag(covariance))
    close(fit.values["world.gravity.y"], values[0], atol=1e-5)
    close(fit.errors["world.gravity.y"], errors[0], rtol=1e-6)
    close(fit.initial["stone.velocity.y"], [values[1], 1, values[2]], atol=1e-5)
    close(fit.initial_errors["stone.velocity.y"], [errors[1], 0, errors[2]], rtol=1e-6)


def test_the_scene_starts_at_zero_or_at_start():
    late = thrown() | {"t": T + 50}
    assert warned(jaxsim.fit(STONE, late, THROW, Y), "starts 50.05 s before", "start=")
    close(numbers(jaxsim.fit(STONE, Recording(late, start=50), THROW, Y).values), [-9.6, 3], 1e-7)


def test_a_value_on_its_bound_is_named():
    fit = jaxsim.fit(STONE, thrown(noise=0.01), THROW | {"stone.velocity.y": (0, 2.9)}, Y)
    close(fit.values["stone.velocity.y"], 2.9, atol=1e-6)
    assert warned(fit, "'stone.velocity.y' is on its upper bound")
    assert fit.converged and not warned(fit, "gravity")


def test_residuals_that_the_scene_cannot_explain_are_named():
    data = thrown(noise=0.01)
    data["y"] += 0.05 * np.sin(9 * T)
    assert warned(jaxsim.fit(STONE, data, THROW, Y), "residuals of 'y' are correlated", "too small")
    assert warned(jaxsim.fit(STONE, data, {}, Y), "are correlated", "Nothing was fitted")


def test_too_few_evaluations_or_rows_are_named():
    fit = jaxsim.fit(STONE, thrown(), THROW, Y, evaluations=2)
    assert not fit.converged and warned(fit, "no convergence")
    fit = jaxsim.fit(STONE, thrown(), THROW, Y, weights={"y": np.arange(40) < 2})
    assert np.isinf(numbers(fit.errors)).all() and warned(fit, "no more measurements")


def test_a_falling_mass_has_no_effect():
    fit = jaxsim.fit(STONE, thrown(noise=0.01), THROW | {"stone.mass": (0.1, 10)}, Y)
    assert (fit.values["stone.mass"], fit.errors["stone.mass"]) == (1, np.inf)
    assert len(fit.warnings) == 1 and warned(fit, "'stone.mass' has no effect")
    assert fit.errors["world.gravity.y"] < 0.01


@pytest.mark.long
def test_an_atwood_machine_gives_only_the_ratio_of_its_masses():
    rope = planes.rope(planes.knot("m1"), planes.pulley((0, 5), 0.1), planes.knot("m2"))
    pair = planes.point("m1", (-0.1, 0)), planes.point("m2", (0.1, 0))
    atwood, t = planes.scene(*pair, constraints=[rope]), T / 2
    y = -G * (3 - 2) / (3 + 2) * t**2 / 2 + np.random.default_rng(0).normal(0, 1e-3, 40)
    masses = {"m1.mass": (0.1, 10), "m2.mass": (0.1, 10)}
    fit = jaxsim.fit(atwood, {"t": t, "y": y}, masses, {"y": "m2.position.y"})
    assert fit.converged and np.isinf(numbers(fit.errors)).all()
    (warning,) = fit.warnings
    assert "only in combination: their ratio m1.mass / m2.mass is" in warning
    ratio, error = map(float, warning.split(" is ")[1].split(". ")[0].split(" ± "))
    # The fall is g (1 - r) / (1 + r) t² / 2, so its slope in r is g t² / (1 + r)².
    close(error, 1e-3 * (5 / 3) ** 2 / G / np.linalg.norm(t**2), rtol=0.3)
    close([ratio, fit.values["m1.mass"] / fit.values["m2.mass"]], 2 / 3, atol=3 * error)


def test_a_parameter_that_an_initial_value_makes_up_for_is_named():
    data = Recording(thrown(noise=0.01), {"stone.velocity.y": (-9, 9)})
    square = {"y": lambda path: path.body("stone")["velocity"][-1, 1] * path.t}
    fit = jaxsim.fit(STONE, data, {"world.gravity.y": (-20, 0)}, square)
    assert warned(fit, "'world.gravity.y' and 'stone.velocity.y' are known only in combination")
    assert fit.errors["world.gravity.y"] == fit.initial_errors.iloc[0, 0] == np.inf


def oscillator(**push):
    """A mass of 1 kg, 0.1 m from rest."""
    spring = {"a": {"fixed": (-5, 0)}, "b": planes.on("bob"), "stiffness": 20, "rest_length": 5}
    forces = [
        {"spring": spring},
        {"linear_drag": {"body": "bob", "coefficient": 0.1}},
        {"driving": {"body": "bob", "amplitude": (0, 0), "angular_frequency": 2, **push}},
    ]
    return planes.scene(planes.point("bob", (0.1, 0)), gravity=(0, 0), dt=0.002, forces=forces)


def swing(t, stiffness, drag):
    rate = np.sqrt(stiffness - drag**2 / 4)
    return 0.1 * np.exp(-drag * t / 2) * (np.cos(rate * t) + drag / 2 / rate * np.sin(rate * t))


STIFFNESS, DRAG = "forces.0.spring.stiffness", "forces.1.linear_drag.coefficient"
SPRING, X = {STIFFNESS: (1, 200), DRAG: (0, 2)}, {"x": "bob.position.x"}


@pytest.mark.parametrize("stiffness", [3, 45, 150])
def test_an_oscillation_is_found_from_far_out_of_step(stiffness):
    t = np.arange(500) * 0.04
    fit = jaxsim.fit(oscillator(), {"t": t, "x": swing(t, stiffness, 0.05)}, SPRING, X)
    # Leapfrog's squared frequency is too high by the share (ω dt)² / 12.
    close(numbers(fit.values), [stiffness, 0.05], rtol=2 * 150 * 0.002**2 / 12)


def test_windows_start_from_their_rows_and_keep_the_clock_of_a_driving_force():
    t, response = np.arange(200) * 0.02, 1 / (30 - 2**2 + 0.5 * 2j)
    x = response * np.exp(2j * t)
    state = {"bob.position.x": "x", "bob.velocity.x": "v"}
    data = Recording({"t": t, "x": x.real, "v": (2j * x).real}, state)
    fit = jaxsim.fit(oscillator(amplitude=(1, 0)), data, SPRING, X, window=0.9)
    close(numbers(fit.values), [30, 0.5], rtol=1e-4)
    assert fit.residuals.groupby("window").size().tolist() == [45, 45, 45, 65]


def test_more_starts_escape_a_false_minimum(capsys):
    def wavy(path):  # Of the speed: it is 0 at 7, and has a dip near each turn away from there.
        off = path.body("stone")["velocity"][:, 0] - 7
        return jnp.sin(off / 2) ** 2 + (off / 9) ** 2

    request = STONE, {"t": T, "y": 0 * T}, {"stone.velocity.x": (-10, 10)}, {"y": wavy}
    assert jaxsim.fit(*request).values["stone.velocity.x"] < 2
    close(jaxsim.fit(*request, starts=8, progress=True).values["stone.velocity.x"], 7, atol=0.01)
    assert "8 of 8 starts going" in capsys.readouterr().err


def test_orientations_are_compared_as_rotations():
    spin, first = np.array([3.0, -2, 5]), Rotation.from_rotvec([0.3, 2, 1])
    turned = (Rotation.from_rotvec(np.outer(T - T[0], spin)) * first).as_quat()
    turned[::3] *= -1
    turned[7] = np.nan
    names = ("qx", "qy", "qz", "qw")
    data = Recording({"t": T, **dict(zip(names, turned.T, strict=True))}, {"top.rotation": names})
    top = rigs.weightless(rigs.body("top", shape=rigs.sphere()))
    spins = {f"top.angularVelocityDegrees.{axis}": (-900, 900) for axis in "xyz"}
    fit = jaxsim.fit(top, data, spins, {names: "top.rotation"})
    close(np.radians(numbers(fit.values)), spin, rtol=spin @ spin * rigs.DT**2)
    still = jaxsim.fit(top, data, {}, {names: "top.rotation"}).residuals
    close(still.iloc[15], Rotation.from_rotvec(spin * (T[15] - T[0])).as_rotvec(), atol=1e-9)


@pytest.mark.parametrize(
    ("least", "words"), [(0.001, "acts as a threshold"), (50, "a threshold that they do not reach")]
)
def test_recorded_controls_drive_each_window_and_a_threshold_is_named(least, words):
    state = {"axle.position": "angle", "axle.velocity": "speed"}  # The file's are in degrees.
    data = Recording(spun(2), state, {"motor": "u"})
    ranges = {"wheel.mass": (0.5, 4), "axle.breakForce": (least, 200)}
    fit = jaxsim.fit(wheel(), data, ranges, {"angle": "axle.position"}, window=0.5)
    close(fit.values["wheel.mass"], 2, rtol=1e-5)
    assert fit.values["axle.breakForce"] == 100 and warned(fit, "'axle.breakForce'", words)


@pytest.fixture
def interrupt(monkeypatch):
    """Presses Ctrl-C at the nth evaluation, and counts them."""
    calls, real = [], replay.Replay.__call__

    def at(count):
        def call(self, points):
            calls.append(points)
            if len(calls) == count:
                raise KeyboardInterrupt
            return real(self, points)

        calls.clear()
        monkeypatch.setattr(replay.Replay, "__call__", call)
        return calls

    return at


def test_ctrl_c_gives_the_best_so_far_and_a_checkpoint_resumes_from_it(interrupt, tmp_path):
    request = STONE, thrown(noise=0.01), THROW, Y
    whole, first = (jaxsim.fit(*request, starts=3, evaluations=count) for count in (99, 1))
    interrupt(3)
    early = jaxsim.fit(*request, starts=3, checkpoint=tmp_path)
    assert whole.rms < early.rms < first.rms
    assert not early.converged and warned(early, "interrupted")

    calls = interrupt(0)
    resumed = jaxsim.fit(*request, starts=3, checkpoint=tmp_path)
    assert list(early.values.values()) in np.array(calls[0]).tolist()
    close(numbers(resumed.values), numbers(whole.values), atol=1e-5)
    calls = interrupt(0)
    again = jaxsim.fit(*request, starts=3, checkpoint=tmp_path)
    assert (again.values, again.converged, len(calls)) == (resumed.values, True, 1)
    with pytest.raises(SceneError, match="differs in data"):
        jaxsim.fit(STONE, thrown(), THROW, Y, starts=3, checkpoint=tmp_path)
    interrupt(1)
    with pytest.raises(KeyboardInterrupt):
        jaxsim.fit(*request)


def test_ctrl_c_after_the_search_keeps_its_answer(interrupt):
    request = STONE, thrown(noise=0.01), THROW | {"stone.mass": (0.1, 10)}, Y
    calls = interrupt(0)
    whole = jaxsim.fit(*request)
    interrupt(len(calls))  # The last one asks whether the mass is a threshold.
    assert jaxsim.fit(*request).values == whole.values


def stored_fit(folder):
    """The call that wrote `tests/checkpoints/v1/fit`."""
    t = np.arange(8) / 4
    start = {"stone.position.y": "y", "stone.velocity.y": (-20, 20)}
    data = Recording({"t": t, "y": 3 * t - 5 * t**2, "w": 1 + t}, start)
    options = {"window": 1, "starts": 2, "weights": {"y": "w"}, "checkpoint": folder}
    return jaxsim.fit(STONE, data, {"world.gravity.y": (-20, 0)}, Y, **options)


def test_a_checkpoint_of_version_1_resumes(interrupt, tmp_path):
    shutil.copytree(ROOT / "tests" / "checkpoints" / "v1" / "fit", tmp_path / "fit")
    calls = interrupt(0)
    fit = stored_fit(tmp_path / "fit")
    close([fit.values["world.gravity.y"], *fit.initial["stone.velocity.y"]], [-10, 3, -7], 1e-7)
    assert len(calls) == 1


def test_the_plot_shows_data_fit_and_residuals(tmp_path):
    data = thrown(noise=0.01)
    fit = jaxsim.fit(STONE, data, THROW, Y)
    upper, lower = fit.plot(tmp_path / "fit.png").axes
    measured, fitted = (line.get_ydata()[:40] for line in upper.lines)
    close(measured, data["y"])
    close([measured - fitted, lower.lines[1].get_ydata()[:40]], fit.residuals["y"], atol=1e-12)
    assert (tmp_path / "fit.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(SceneError, match=r"ends in \.png"):
        fit.plot(tmp_path / "fit")


def test_a_notebook_shows_the_summary_with_the_title_as_text():
    scene = jaxsim.from_dict(STONE.to_dict() | {"title": "<script>"})
    fit = jaxsim.fit(scene, thrown(noise=0.01), THROW | {"stone.mass": (0.1, 10)}, Y)
    shown = list(ElementTree.fromstring(fit._repr_html_()).itertext())
    assert shown[0] == "Fit of '<script>' to 40 rows, 1 recording"
    assert shown[5:9] == ["stone.mass", "1, undetermined", "rms of y", f"{fit.rms:.3g} m"]
    assert shown[-1].strip() == fit.warnings[0]


def test_a_column_sets_a_scenarios_parameter_in_its_own_unit():
    data = Recording({"t": T / 4, "lean (deg)": 0 * T + 2, "x": 0 * T}, {"amplitude": "lean"})
    fit = jaxsim.fit(jaxsim.scenario("simple-pendulum"), data, {}, {"x": "bob.position.x"})
    close(fit.scene.parameters()["amplitude"], 2)


def starting(initial, **options):
    return {"data": Recording(thrown(), initial, **options)}


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"scene": "stone.json"}, "fit takes a Scene"),
        ({"data": []}, "there are no data"),
        ({"data": thrown(T - 1)}, "begin before 0.*start="),
        ({"data": thrown(T + 1e5)}, "starts 100000 s before.*start="),
        ({"data": thrown(T * 1e9)}, "over 1,000,000,000 steps"),
        ({"data": {"t": T, "y": T * np.nan}}, "nothing to fit"),
        ({"parameters": ["stone.mass"]}, "Give a range for each"),
        ({"parameters": {"stone.mas": (1, 2)}}, "Did you mean 'stone.mass'"),
        ({"parameters": {"stone.mass": 2}}, r"as \(low, high\)"),
        ({"parameters": {"stone.mass": (2, 1)}}, "range is empty"),
        ({"parameters": {"stone.mass": (2, np.inf)}}, "no value in its range"),
        ({"parameters": {"stone.mass": (0, np.inf)}, "starts": 2}, "finite bounds"),
        ({"parameters": {"stone.mass": (-2, -1)}}, "mass"),
        ({"parameters": {"stone.velocity": (0, 1)}}, "such as 'stone.velocity.x'"),
        ({"parameters": {"world.dt": (0.1, 1)}}, "is the step"),
        ({"columns": None}, "say which output"),
        ({"columns": {"z": "stone.position.y"}}, "no column named 'z'"),
        ({"columns": {"stone.position.y": "y"}}, "name the column first"),
        ({"columns": Y | {"Y": "stone.position.y"}}, "'Y' is compared twice"),
        ({"columns": {"y": "stone.position"}}, "Give 2 columns"),
        ({"columns": {"y": lambda path: path.t[0]}}, "1 value for each time"),
        ({"columns": {"y": lambda path: np.sin(path.t)}}, "jax.numpy"),
        ({"columns": {"y": lambda path: path.t[path.t > 0]}}, "jnp.where for an if or a mask"),
        ({"weights": {"x": 1}}, "not a key of columns"),
        ({"weights": {"y": -1}}, "0 or more"),
        ({"window": 0}, "above 0"),
        ({"window": 0.5}, "every window needs a state"),
        ({"loss": "hubert"}, "Did you mean 'huber'"),
        ({"starts": 10**6}, "from 1 to 256"),
        (starting({"stone.velocity.y": 1}), "both initial and parameters"),
        (starting({"stone.position": 1}), "Give 2 numbers"),
        (starting({"stone.position.x": (1, 2, 3)}), "one number, or a range"),
        (starting({"stone.position.x": lambda run: [1, 2]}), "each of its 40 rows"),
        (starting({}, start=9), "no row from the start on"),
        (starting({}, controls={"motor": 1}), "no actuator named"),
        (starting({}) | {"time": "t"}, "Give time= to it"),
    ],
)
def test_a_bad_request_says_what_to_do(change, message):
    request = {"scene": STONE, "data": thrown(), "parameters": THROW, "columns": Y}
    with pytest.raises(SceneError, match=message):
        jaxsim.fit(**request | change)
