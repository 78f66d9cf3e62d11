"""pymunk's nearest equivalents of three scenarios. Each builder adds one run to a space.

A builder takes the swept value and a distance along X at which to stand, and returns a function
that reads the run's speed.
"""

import math
import time

import numpy as np
import pymunk

G = 9.8
DT = 1e-3
SPACING = 20  # m between runs that share a space.


def add_ball(space, mass, radius, position):
    body = pymunk.Body(mass, math.inf)
    body.position = position
    space.add(body, pymunk.Circle(body, radius))
    return body


def atwood(space, m2, x):
    """pymunk has no pulley. The ropes hang from the ends of a light lever that is geared down to
    barely turn: 2 km long, with the inertia of 10 g at its tip."""
    arm = 1000
    lever = pymunk.Body(0.01, 0.01 * arm**2)
    lever.position = (x, 0)
    space.add(lever, pymunk.PivotJoint(space.static_body, lever, lever.position))
    for side, mass in ((-1, 2.0), (1, m2)):
        ball = add_ball(space, mass, 0.2, (x + side * arm, -5))
        space.add(pymunk.SlideJoint(lever, ball, (side * arm, 0), (0, 0), 0, 5))
    floor = (x + arm + 1, -7.5), (x + arm - 1, -7.5)  # Under the heavier mass.
    space.add(pymunk.Segment(space.static_body, *floor, 0))
    return lambda: ball.velocity.length


def incline_friction(space, angle, x):
    """pymunk has one coefficient, the product of the two shapes', so it takes the kinetic one."""
    slope = math.radians(angle)
    apex = pymunk.Vec2d(x, 6 * math.tan(slope))
    wedge = pymunk.Poly(space.static_body, [(x, 0), (x + 6, 0), apex])
    block = pymunk.Body(2, pymunk.moment_for_box(2, (0.6, 0.4)))
    block.position, block.angle = apex + pymunk.Vec2d(1, 0.2).rotated(-slope), -slope
    box = pymunk.Poly.create_box(block, (0.6, 0.4))
    wedge.friction, box.friction = 0.4, 1
    ground = pymunk.Segment(space.static_body, (x - 2, 0), (x + 12, 0), 0)
    space.add(ground, wedge, block, box)
    return lambda: block.velocity.length


def simple_pendulum(space, amplitude, x):
    swing = math.radians(amplitude)
    bob = add_ball(space, 1, 0.16, (x + 2 * math.sin(swing), -2 * math.cos(swing)))
    space.add(pymunk.PinJoint(space.static_body, bob, (x, 0), (0, 0)))
    return lambda: bob.velocity.length


BUILDERS = {
    "atwood": atwood,
    "incline-friction": incline_friction,
    "simple-pendulum": simple_pendulum,
}


def simulate(name, values, steps, together):
    """Each run's last speed, and the seconds spent stepping, with so many runs in each space."""
    speeds, seconds = [], 0.0
    for first in range(0, len(values), together):
        space = pymunk.Space()
        space.gravity = (0, -G)
        space.collision_slop = 1e-4  # The default, 0.1, is meant for pixels.
        own = enumerate(values[first : first + together])
        readers = [BUILDERS[name](space, value, index * SPACING) for index, value in own]
        start, step = time.perf_counter(), space.step
        for _ in range(steps):
            step(DT)
        seconds += time.perf_counter() - start
        speeds += [read() for read in readers]
    return np.array(speeds), seconds
