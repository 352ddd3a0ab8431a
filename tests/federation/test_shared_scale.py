"""The shared centre and unit against hand calculations."""

import pytest

from s2cfcm_common.features import Feature
from s2cfcm_common.shared_scale import shared_scale


def merged(*moments):
    offers = {f"s{k}": [Feature("x", support=50, mean=m, variance=v)] for k, (m, v) in enumerate(moments)}
    (feature,), notes = shared_scale(offers)
    return feature.mean, feature.variance, notes


def test_the_unit_is_measured_about_the_median_mean_without_the_widest_site():
    assert merged((10, 4), (12, 2), (20, 9)) == (12, ((4 + 2**2) + 2) / 2, [])


def test_of_two_sites_neither_is_left_out():
    assert merged((10, 4), (12, 8)) == (11, ((4 + 1) + (8 + 1)) / 2, [])


@pytest.mark.parametrize("factor", [1000, 0.001])
def test_a_site_in_other_units_is_named_and_left_out(factor):
    mean, variance, notes = merged((10, 4), (12, 2), (20, 9), (11 * factor, 3 * factor**2))
    assert (mean, variance) == (12, 5)
    assert [note.split(":")[0] for note in notes] == ["s3"]


def test_other_units_stretch_the_mean_and_the_deviation_alike():
    assert merged((10, 4), (12, 2), (11_000, 400))[2] == []
