"""A checkpoint knows a user's function by what it computes."""

import logging
import subprocess
import sys
import time
import types

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from experiments import STONE, thrown
from rigs import ROOT

import jaxsim
from jaxsim import Controller, SceneError, SceneWarning
from jaxsim._base import releases
from jaxsim._fit import fitting
from jaxsim._jobs import chunks

CART = ROOT / "scenes" / "urdf" / "cartpole.urdf"


class Accepted(Exception):
    """The folder has been opened, and the simulation would begin."""


@pytest.fixture(autouse=True)
def nothing_runs(monkeypatch):
    def accept(*_):
        raise Accepted

    monkeypatch.setattr(chunks, "run_batch", accept)
    monkeypatch.setattr(fitting, "race", accept)


def height(path):
    return path.body("stone")["position"][:, 1]


class Ruler:
    def __init__(self, scale, log=None):
        self.scale, self.log = scale, log
        self.calls, self.seen, self.made = 0, {}, time.time_ns()
        self.logger = logging.getLogger(f"ruler{self.made}")

    def read(self, path):
        self.calls += 1
        self.seen[self.calls] = self.made
        self.logger.debug("call %d", self.calls)
        print(self.calls, file=self.log)
        return self.scale * height(path)

    __call__ = read


def closed_over(scale):
    settings = types.SimpleNamespace(inner=types.SimpleNamespace(scale=scale))
    return lambda path: settings.inner.scale * height(path)


def of_a_class(scale):
    kind = type("Settings", (), {"scale": scale})
    return lambda path: kind.scale * height(path)


def of_a_module(scale):
    (module := types.ModuleType("settings")).scale = np.array([scale])
    return lambda path: module.scale * height(path)


def printing(scale):
    ruler = Ruler(scale)
    return lambda path: (jax.debug.print("{}", path.t), ruler(path))[1]


def calling_back(scale):
    settings = types.SimpleNamespace(scale=scale, logger=logging.getLogger(str(time.time_ns())))
    return lambda path: jax.pure_callback(lambda x: x * settings.scale, path.t, height(path))


def sweep(function, folder):
    jaxsim.sweep(STONE, {"stone.velocity.y": [1, 2]}, 0.1, measure=function, checkpoint=folder)


def fit(function, folder):
    jaxsim.fit(STONE, thrown(), {"world.gravity.y": (-20, 0)}, {"y": function}, checkpoint=folder)


def accepted(job, *arguments):
    with pytest.raises(Accepted):
        job(*arguments)


KINDS = [lambda x: Ruler(x).read, closed_over, of_a_class, of_a_module, printing, calling_back]


@pytest.mark.parametrize("make", KINDS, ids=lambda make: make.__name__)
@pytest.mark.parametrize(("job", "part"), [(sweep, "measure"), (fit, "columns")])
def test_a_number_counts_wherever_the_function_finds_it(tmp_path, job, part, make):
    accepted(job, make(1.0), tmp_path)
    accepted(job, make(1.0), tmp_path)
    with pytest.raises(SceneError, match=f"differs in {part}\\."):
        job(make(2.0), tmp_path)


@pytest.mark.parametrize("job", [sweep, fit])
def test_counters_caches_and_logs_do_not_count(tmp_path, job):
    with (tmp_path / "log").open("w") as log:
        ruler = Ruler(3, log)
        for function in (ruler, ruler, Ruler(3), Ruler(3).read):
            accepted(job, function, tmp_path / "saves")


def test_another_process_finds_the_same_trace(tmp_path):
    script = f"""
import sys; sys.path[:0] = {[str(ROOT / "tests" / "api"), *sys.path]}
import test_checkpoint_functions as t
t.chunks.run_batch = lambda *_: (_ for _ in ()).throw(t.Accepted)
t.accepted(t.sweep, t.bent(1), sys.argv[1])
"""
    accepted(sweep, bent(1), tmp_path)
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True)


def bent(scale):
    ruler = Ruler(scale)
    return lambda path: {"sum": jnp.cumsum(jax.nn.relu(ruler(path))), "top": jnp.sort(path.t)[-1]}


def test_a_measure_is_known_by_its_names_too(tmp_path):
    accepted(sweep, {"a": height}, tmp_path)
    with pytest.raises(SceneError, match="differs in measure"):
        sweep({"b": height}, tmp_path)


@pytest.mark.parametrize("is_fit", [False, True])
def test_a_gain_that_starts_at_zero_hides_no_factor_of_a_controller(tmp_path, is_fit):
    cart = jaxsim.load(CART)
    output = f"{cart.compile()[0].names.joints[0]}.position"

    def steer(scale):
        kind = type("Settings", (), {"scale": scale, "calls": 0})

        def law(seen, gains):
            kind.calls += 1
            return jnp.full(len(cart.compile()[0].names.actuators), gains["k"] * kind.scale)

        options = {"controls": Controller(law, {"k": 0.0}), "checkpoint": tmp_path}
        if is_fit:
            table = {"t": [0, 0.1, 0.2], "x": [0, 1, 4]}
            jaxsim.fit(cart, table, {"controller.k": (-1, 1)}, {"x": output}, **options)
        else:
            jaxsim.sweep(cart, {"controller.k": [1, 2]}, 0.1, **options)

    accepted(steer, 1.0)
    accepted(steer, 1.0)
    with pytest.raises(
        SceneError, match="differs in controller" if is_fit else "differs in controls"
    ):
        steer(2.0)


def test_under_another_jax_a_trace_that_differs_leaves_the_code_to_decide(tmp_path, monkeypatch):
    accepted(sweep, closed_over(1.0), tmp_path)
    ours = releases.release()
    monkeypatch.setattr(releases, "release", lambda package=None: "99" if package else ours)
    with pytest.warns(SceneWarning, match="only the code of measure can be compared"):
        accepted(sweep, closed_over(2.0), tmp_path)
    with pytest.raises(SceneError, match="differs in measure"):
        sweep(lambda path: -height(path), tmp_path)
