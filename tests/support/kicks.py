"""The engine's step in two halves, so that a test can change the kick between them."""

import numpy as np

from jaxsim._physics import step
from jaxsim._physics.dynamics.loads import Purpose, WholeStep
from jaxsim._physics.impacts import departure


def _control(model, memory):
    return step.Control(WholeStep(model.dt, memory.steps), model.actuators.target, None)


def kick_from(model, state):
    return step.find_kick(model, state, _control(model, state.memory), np.int32(Purpose.MOVE), None)


def memory_after(kick):
    passage = departure(kick, kick.memory.loads, False)
    return step._handed_on(kick, passage, _control(kick.model, kick.memory))
