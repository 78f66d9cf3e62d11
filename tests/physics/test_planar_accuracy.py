import pytest

from bench.planar_accuracy import FIGURES

pytestmark = pytest.mark.long


@pytest.mark.parametrize("name", FIGURES)
def test_the_catalogue_is_as_accurate_as_its_format_demands(name):
    assert FIGURES[name].measure() < FIGURES[name].limit
