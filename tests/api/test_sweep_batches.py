"""How a sweep fills its batches, which decides its speed and memory but never its results."""

import numpy as np
import pytest
from rigs import close, shipped

import jaxsim
from jaxsim._compiler import core_count
from jaxsim._sweep import batching
from jaxsim._sweep.compute import _like_with_like

LANES = 16


@pytest.mark.parametrize(("sides", "spans"), [((64,), 15), ((16, 16), 3), ((1, 32, 8), (0, 7, 1))])
def test_the_runs_of_a_register_are_neighbours_in_every_parameter(sides, spans):
    places = np.random.default_rng(0).permutation(list(np.ndindex(sides)))
    order = _like_with_like(np.exp(places.T))  # Only ranks count, not the spacing.
    assert sorted(order) == list(range(len(places)))
    close(np.ptp(places[order].reshape(-1, LANES, len(sides)), axis=1), spans)


def test_short_runs_get_wider_batches_and_large_ones_narrower(monkeypatch):
    monkeypatch.setenv("JAXSIM_THREADS", "2")
    monkeypatch.setattr(batching.budget, "memory_limit", lambda: 2**33)

    def size(run_bytes, run_work):
        return batching._batch_size(run_bytes, run_work, "auto")

    assert size(1, 2**40) == 128 * core_count()
    assert size(1, 2**24) == 512 * core_count()
    assert size(1, 1) == 2048 * core_count()
    assert size(2**19, 1) == 128  # They fill 64 MiB,
    assert size(2**19 + 1, 1) == 112  # in whole registers,
    assert size(2**22, 1) == 64  # unless that leaves a core fewer than two,
    assert size(2**25, 1) == 32  # and an eighth of the memory has room for more.
    assert size(2**30, 1) == 8


def test_neither_order_nor_width_changes_a_bit(monkeypatch):
    frictions = np.linspace(0.1, 0.9, 41)
    shuffled = np.random.default_rng(0).permutation(len(frictions))

    def landings(values):
        table = jaxsim.sweep(shipped("cube"), {"cube.friction": values}, 1, "cube.position")
        return table["cube.position"].values

    usual = landings(frictions)
    assert len(np.unique(usual[:, 0])) == len(frictions)
    monkeypatch.setattr(batching, "_batch_size", lambda *_: 8)
    close(landings(frictions[shuffled]), usual[shuffled])
