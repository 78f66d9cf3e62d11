"""What is public, and what importing it may do.

`interface.txt` is a promise: add to it, but never change or drop a line. After adding a name, run
`python tests/api/test_interface.py > tests/api/interface.txt`.
"""

import dataclasses
import inspect
import os
import subprocess
import sys
from pathlib import Path

import typer

import jaxsim
from jaxsim._cli import app
from jaxsim._view.runs import Grid, Overlay

PINNED = Path(__file__).with_name("interface.txt")
ENGINES_OWN = ("jaxsim.Model.", "jaxsim.State.memory")  # As their docstrings say.


def signature(function):
    whole = inspect.signature(function)
    bare = [p.replace(annotation=p.empty) for p in whole.parameters.values() if p.name != "self"]
    return str(inspect.Signature(bare))


def members(name, cls):
    own = [base for base in cls.__mro__ if base.__module__.startswith("jaxsim")]
    fields = [f.name for f in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
    for key in sorted({*fields, *(key for base in own for key in vars(base))}):
        if not key.startswith("_") or key in ("__getitem__", "__contains__"):
            found = getattr(cls, key, None)
            yield f"{name}.{key}{signature(found) if inspect.isfunction(found) else ''}"


def python_names(module):
    for key in sorted(module.__all__):
        name, found = f"{module.__name__}.{key}", getattr(module, key)
        if inspect.ismodule(found):
            yield from python_names(found)
        elif module is not jaxsim and found is getattr(jaxsim, key, None):
            yield f"{name} is jaxsim.{key}"
        elif inspect.isfunction(found) or found is jaxsim.Recording:
            yield name + signature(found)
            yield from members(name, found) if inspect.isclass(found) else ()
        elif found is jaxsim.Status:
            yield from (f"{name}.{flag.name} = {flag.value}, {str(flag)!r}" for flag in found)
        elif issubclass(found, Exception):
            yield f"{name} is a {found.__base__.__name__}"
        else:
            yield name
            yield from (line for line in members(name, found) if not line.startswith(ENGINES_OWN))


def flags():
    group = typer.main.get_command(app)
    commands = {"jaxsim": group} | {f"jaxsim {k}": v for k, v in sorted(group.commands.items())}
    for name, command in commands.items():
        for each in command.params:
            text = " / ".join(each.opts + each.secondary_opts)
            text = text if text.startswith("-") else each.metavar
            default = "" if each.default is None else f" = {each.default}"
            yield f"{name} {text}{' (required)' if each.required else default}"


def interface():
    returned = ["jaxsim.Model.dt", *members("jaxsim.overlay(...)", Overlay)]
    returned += members("jaxsim.grid(...)", Grid)
    return [*python_names(jaxsim), *returned, *flags()]


def test_the_public_names_signatures_and_flags_are_those_promised():
    assert interface() == PINNED.read_text("utf-8").splitlines()


def test_the_reference_has_every_public_name_and_each_has_a_docstring():
    page = (PINNED.parents[2] / "docs" / "reference.md").read_text("utf-8").split()
    for module in (jaxsim, jaxsim.envs):
        for key in module.__all__:
            if inspect.ismodule(found := getattr(module, key)):
                continue
            assert f"{module.__name__}.{key}" in page
            named = inspect.getmembers(found, inspect.isfunction)
            named += inspect.getmembers(found, lambda own: isinstance(own, property))
            bare = [name for name, own in named if name[0] != "_" and not own.__doc__]
            assert found.__doc__ and not bare, key


def test_what_is_not_listed_starts_with_an_underscore():
    assert {name for name in dir(jaxsim) if not name.startswith("_")} == set(jaxsim.__all__)
    recording = jaxsim.Recording({"t": [0, 1], "x": [0, 1]})
    public = {name for name in vars(recording) if not name.startswith("_")}
    assert public == {"t", "start", "initial", "controls"}
    assert "dt" in {field.name for field in dataclasses.fields(jaxsim.Model)}


IMPORTING = """
import gc, logging, os, signal, sys, threading, warnings
import jax, numpy as np

def settings():
    return {
        "jax": dict(jax.config.values),
        "numpy": (np.geterr(), np.get_printoptions(), np.random.get_state()[1].tolist()),
        "environment": dict(os.environ),
        "warnings": (list(warnings.filters), warnings.showwarning),
        "logging": (logging.root.level, list(logging.root.handlers)),
        "interpreter": (sys.getrecursionlimit(), gc.get_threshold(), sys.excepthook, [*sys.path]),
        "process": (signal.getsignal(signal.SIGINT), threading.active_count()),
    }

before = settings()
import jaxsim
after = settings()
print([key for key in before if before[key] != after[key]])
print(sorted(sys.modules.keys() & {"distributed", "k3d", "matplotlib", "orbax", "pyarrow"}))
try:
    jax.devices()
except RuntimeError:
    print("any use of a device fails")
"""


def test_importing_touches_no_device_no_setting_and_no_extra(tmp_path):
    given = {"JAX_PLATFORMS": "absent", "JAXSIM_CACHE": str(tmp_path / "kernels")}
    done = subprocess.run(
        [sys.executable, "-c", IMPORTING],
        cwd=PINNED.parent.parent,
        env=os.environ | given,
        capture_output=True,
        text=True,
    )
    assert (done.stdout, done.stderr) == ("[]\n[]\nany use of a device fails\n", "")
    assert not any(tmp_path.iterdir())


if __name__ == "__main__":
    print("\n".join(interface()))
