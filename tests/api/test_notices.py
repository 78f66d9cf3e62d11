"""A long compilation shows that it is under way. Here each one lasts until it has."""

import io
import sys
import threading

import jax
import numpy as np
import pytest
from experiments import STONE, thrown
from IPython.core import display_functions
from rich import console

import jaxsim
from jaxsim._base import notices
from jaxsim._compiler import fuse, machine
from jaxsim._sweep import progress

ERASE = "\x1b[K\r"


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.has_notice = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "compiling" in text:
            self.has_notice.set()
        return super().write(text)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(notices, "PATIENCE", 0)
    monkeypatch.setattr(notices, "_TICK", 0.001)
    monkeypatch.setenv("TERM", "xterm")


@pytest.fixture
def terminal(monkeypatch):
    """To be called in the test, as pytest sets `sys.stderr` just before that."""
    return lambda: monkeypatch.setattr(sys, "stderr", made := Terminal()) or made


def compile_until(event, monkeypatch, error=None):
    make = machine.machine_code

    def slowly(*arguments):
        assert event.wait(30)
        if error:
            raise error
        return make(*arguments)

    monkeypatch.setattr(machine, "machine_code", slowly)
    return fuse(lambda x: 2 * x)(1.0)


def test_a_terminal_shows_it_on_standard_error_and_erases_it(terminal, monkeypatch, capsys):
    screen = terminal()
    assert compile_until(screen.has_notice, monkeypatch) == 2
    assert "jaxsim: compiling" in screen.getvalue() and screen.getvalue().endswith(ERASE)
    assert "\n" not in screen.getvalue() and not capsys.readouterr().out


def test_an_interrupt_erases_it(terminal, monkeypatch):
    screen = terminal()
    with pytest.raises(KeyboardInterrupt):
        compile_until(screen.has_notice, monkeypatch, KeyboardInterrupt)
    assert screen.getvalue().endswith(ERASE)


def test_a_notebook_shows_it_in_the_cell_and_empties_that(monkeypatch):
    shown, has_notice = [], threading.Event()

    def display(data, update=False, **_):
        shown.append((data["text/plain"], update))
        has_notice.set()

    monkeypatch.setattr(console, "_is_jupyter", lambda: True)
    monkeypatch.setattr(display_functions, "display", display)
    compile_until(has_notice, monkeypatch)
    assert shown[0][0].startswith("jaxsim: compiling") and not shown[0][1]
    assert shown[-1] == ("", True)


def test_a_short_one_shows_nothing_and_neither_does_a_log(terminal, monkeypatch):
    monkeypatch.setattr(sys, "stderr", io.StringIO())
    assert notices._display() is None
    monkeypatch.setattr(notices, "PATIENCE", np.inf)
    screen = terminal()
    fuse(lambda x: 2 * x)(1.0)
    assert not screen.getvalue()


def test_xlas_part_counts_only_for_a_program_of_ours(monkeypatch):
    def is_in_stage(function):
        lowered, found = jax.jit(function).lower(1.0), []

        def listener(event, *_, **__):
            found.append(bool(notices._stages))

        jax.monitoring.register_scalar_listener(listener)
        lowered.compile()
        jax.monitoring.unregister_scalar_listener(listener)
        return any(found)

    assert is_in_stage(fuse(lambda x: 3 * x, native=False))
    assert not is_in_stage(lambda x: 5 * x)
    assert not notices._stages


def height(path):
    """A new function each time that it is given, so something is always compiled."""
    return path.body("stone")["position"][:, 1]


JOBS = {
    "sweep": lambda **how: jaxsim.sweep(STONE, {"stone.mass": [1, 2]}, 0.1, measure=height, **how),
    "fit": lambda **how: jaxsim.fit(
        STONE, thrown(noise=0.01), {"world.gravity.y": (-20, 0)}, {"y": height}, **how
    ),
}


@pytest.mark.filterwarnings("ignore::jaxsim.SceneWarning")
@pytest.mark.parametrize("name", JOBS)
def test_a_job_without_progress_is_silent_and_one_with_it_keeps_to_its_own_line(terminal, name):
    screen = terminal()
    JOBS[name](progress=False)
    assert not screen.getvalue()
    JOBS[name]()
    while_it_runs = screen.getvalue().partition("\x1b[?25l")[2].rpartition("\x1b[?25h")[0]
    assert "compiling" in while_it_runs and "jaxsim: compiling" not in while_it_runs


def test_a_sweeps_bar_says_so_when_a_later_scene_compiles(terminal, monkeypatch):
    terminal()
    words, update = [], progress.progress.Progress.update

    def noted(*arguments, description, **rest):
        words.append(description)
        update(*arguments, description=description, **rest)

    monkeypatch.setattr(progress.progress.Progress, "update", noted)
    with progress.progress_bar(2, None) as report:
        report(1, ["cpu"])
        show = notices._display()
        show("jaxsim: compiling, 2 s"), show(None)
    assert words == ["runs on cpu", "compiling", "runs on cpu"]
