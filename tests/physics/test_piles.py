"""Piles in which many solids meet in each step."""

import numpy as np
import pytest
from rigs import G, rotate

from bench.piles import poured, rig_of

pytestmark = pytest.mark.long

CORNERS = np.array(np.meshgrid(*[(-1, 1)] * 3)).reshape(3, -1).T


def test_solids_that_are_poured_into_a_bin_lose_energy_and_stay_in_it():
    solids = poured()
    scene = rig_of(solids)
    run = scene.run(1.0, record_every=10, dtype="float64")
    assert run.status == "ok"
    energy = run.energy()["kinetic"] + run.energy()["potential"]
    assert np.diff(energy).max() < 1e-6 * energy[0]  # In free fall it is constant.
    assert energy[-1] < energy[0] / 3
    # An impact is at most a step late, in which the fastest solid has come so far.
    late = scene.dt * np.sqrt(2 * G * 0.95)
    for i, solid in enumerate(solids[:100]):
        if solid.kind == "box":
            body = run.body(f"solid{i}")
            turned = rotate(body["rotation"][:, None], CORNERS * solid.size)
            x, y, z = np.moveaxis(body["position"][:, None] + turned, -1, 0)
            assert y.min() > -late
            assert np.abs([x, z]).max() < 0.65 + late
