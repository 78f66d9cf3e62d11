"""`Controller`, and its gains as parameters."""

from __future__ import annotations

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxsim._base.arguments import numbers, whole_number
from jaxsim._base.errors import SceneError

PREFIX = "controller."  # Of a gain's name as a parameter.
_MOST_PARTS = 1000  # Of a gain that can be swept or fitted.


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Controller:
    """A control law with tunable gains, or memory, or both. Pass it as `controls`.

    To continue a run, use `dataclasses.replace(controller, memory=run.memory)`. Every run calls its
    controller at the start, so end the first on a multiple of `control_every`.

    Attributes:
        law: A JAX function of the `Observation`, then the gains if there are any, then the memory
            if there is one. It returns the commands, or with memory `(commands, memory)`. Applying
            a command that is NaN gives the status `non-finite`.
        gains: A dict. `sweep` and `fit` know its entry `kp` as the parameter `controller.kp`. The
            parts of a list or matrix of up to 1,000 numbers, counted row by row, are
            `controller.k.0` and so on.
        memory: The first value of any pytree of arrays, such as an integral or a random key.
    """

    law: Callable[..., Any] = dataclasses.field(metadata={"static": True})
    gains: Mapping[str, Any] | None = None
    memory: Any = None

    def __call__(self, seen: Any) -> tuple[Any, Controller]:
        """Call the law once, in a loop of your own: `commands, controller = controller(seen)`."""
        lists = {key: x for key, x in (self.gains or {}).items() if type(x) in (list, tuple)}
        arrays = {key: jnp.asarray(x) for key, x in _numeric(lists).items()}
        gains = () if self.gains is None else ({**self.gains, **arrays},)
        if self.memory is None:
            return self.law(seen, *gains), self
        answer = self.law(seen, *gains, self.memory)
        if not (isinstance(answer, tuple) and len(answer) == 2):
            raise SceneError("controls: a controller with memory must return (commands, memory).")
        return answer[0], dataclasses.replace(self, memory=answer[1])


def read_controller(controls: Any, control_every: Any) -> tuple[Controller | None, int]:
    """None if the controls are given in advance."""
    every = whole_number("control_every", control_every, 1)
    if not callable(controls):
        if every != 1:
            raise SceneError(
                "control_every is for a controller, and controls is not a function. To hold rows "
                "of commands, repeat each with np.repeat(rows, count, axis=0)."
            )
        return None, every
    controller = controls if isinstance(controls, Controller) else Controller(controls)
    if not callable(controller.law):
        raise SceneError(f"Controller: found {controller.law!r:.40}. Give a function first.")
    if controller.gains is not None and not isinstance(controller.gains, Mapping):
        fix = "Give a dict, such as {'kp': 10.0}."
        raise SceneError(f"Controller: gains: found {controller.gains!r:.40}. {fix}")
    return controller, every


def _numeric(gains: Mapping[str, Any] | None) -> dict[str, Any]:
    """Those that are a number, or an array or nested lists of them, as arrays."""
    found = {}
    for key, gain in (gains or {}).items():
        # Any other, such as a network's layers or a key, is handed on as it is.
        if hasattr(gain, "shape") or all(np.ndim(x) == 0 for x in jax.tree.leaves(gain)):
            with contextlib.suppress(TypeError, ValueError):
                found[key] = numbers(gain, key)
    return found


def tunable_gains(controller: Controller) -> dict[str, np.ndarray]:
    """By their names as parameters. A matrix is listed row by row."""
    found = _numeric(controller.gains).items()
    return {
        f"{PREFIX}{key}": x.ravel() if x.ndim else x for key, x in found if x.size <= _MOST_PARTS
    }


def with_gains(controller: Controller, values: Mapping[str, Any]) -> Controller:
    """`values` are parameters by name. Those that are not its own are passed over."""
    gains = dict(controller.gains or {})
    for key, whole in _numeric(gains).items():
        name = f"{PREFIX}{key}"
        gains[key] = values.get(name, gains[key])
        for part in range(min(whole.size, _MOST_PARTS) if whole.ndim else 0):
            if (new := values.get(f"{name}.{part}")) is not None:
                place = np.unravel_index(part, whole.shape)
                gains[key] = jnp.asarray(gains[key], float).at[place].set(new)
    return dataclasses.replace(controller, gains=gains) if gains else controller
