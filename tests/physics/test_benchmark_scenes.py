"""The benchmark's accuracy targets, at the default settings that it times."""

import pytest
from rigs import shipped

from bench.accuracy import FIGURES, motion_of

pytestmark = pytest.mark.long


@pytest.mark.parametrize("dtype", ["float64", "float32"])
@pytest.mark.parametrize("name", FIGURES)
def test_accuracy(name, dtype):
    figure = FIGURES[name]
    assert figure.measure(motion_of(shipped(name), figure.seconds, dtype=dtype)) < figure.limit
