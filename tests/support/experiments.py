"""Scenes to fit, and their measurements from closed forms."""

import numpy as np
import planes
import rigs

STONE = planes.scene(planes.point("stone", (0, 0)), dt=0.01)
T = np.arange(1, 41) * 0.05  # On steps, where leapfrog meets a parabola exactly.


def thrown(t=T, noise=0.0, seed=0, speed=3.0):
    scatter = np.random.default_rng(seed).normal(0, noise, len(t))
    return {"t": t, "y": speed * t - 9.6 * t**2 / 2 + scatter}


def wheel(**joint):
    """Its inertia is 0.004 kg m² for each kg."""
    axle = rigs.hinge("axle", "wheel", breakForce=100, **joint)
    motor = rigs.drive("motor", "axle", mode="effort")
    return rigs.scene(rigs.body("wheel", shape=rigs.sphere(), mass=1), axle, motor)


def spun(mass, t=T):
    """By a torque that rises steadily."""
    rate = 0.01 / (0.004 * mass)
    return {"t": t, "u": 0.01 * t, "angle": 0.3 + rate * t**3 / 6, "speed": rate * t**2 / 2}
