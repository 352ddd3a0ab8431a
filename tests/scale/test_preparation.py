"""The steps that avoid sorting everything, against twins that do."""

import numpy as np
import pytest

from s2cfcm_common.kernels import partitions, passes
from s2cfcm_common.kernels.ranking import order_along
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_site.fingerprints import digest_and_order
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.tables import table_from_data

OBJECTS = 300_001
COLUMNS = {
    "far from zero": lambda rng: 1e9 + rng.normal(size=OBJECTS),
    "wild": lambda rng: rng.standard_cauchy(OBJECTS),
    "tied": lambda rng: rng.integers(3, size=OBJECTS).astype(float),
    "nearly constant": lambda rng: 1.0 + (rng.random(OBJECTS) < 0.001),
    "gappy": lambda rng: np.where(rng.random(OBJECTS) < 0.9999, np.nan, rng.normal(size=OBJECTS)),
    "in step with the sample": lambda rng: rng.normal(size=OBJECTS) * np.where(np.arange(OBJECTS) % 16, 1, 1000),
    "missing in the sample": lambda rng: np.where(np.arange(OBJECTS) % 16, rng.normal(size=OBJECTS), np.nan),
}


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_long_column_is_described_by_its_winsorised_moments_in_any_order(kind):
    column = COLUMNS[kind](np.random.default_rng(0))
    cells = np.sort(column[~np.isnan(column)])
    tamed = max(2, len(cells) // 200)
    cells = cells.clip(cells[tamed], cells[-1 - tamed])
    (found,), (resorted,) = (describe_features(table_from_data(own[:, None]), 3) for own in (column, np.sort(column)))
    assert found == resorted
    assert (found.support, found.variance) == (len(cells), float(f"{cells.var():.2g}"))
    assert abs(found.mean - cells.mean()) <= cells.std() / 15


def test_the_order_along_a_direction_is_an_argsort():
    rng = np.random.default_rng(0)
    rows, direction = rng.normal(size=(OBJECTS, 8)), rng.normal(size=8)
    order = order_along(Tiles.of(rows), direction)
    assert np.array_equal(np.sort(order), np.arange(OBJECTS))
    assert np.diff((rows @ direction)[order]).min() > -1e-9


def test_a_long_table_has_the_same_digest_and_order_however_its_rows_are_ordered():
    rng = np.random.default_rng(0)
    rows, labels, found = rng.normal(size=(OBJECTS, 4)), rng.integers(-1, 3, OBJECTS), []
    for places in (np.arange(OBJECTS), rng.permutation(OBJECTS)):
        digest, order = digest_and_order(table_from_data(rows[places], labels[places]))
        found.append((digest, places[order].tobytes()))
    assert found[0] == found[1]
    rows[-1, -1] += 1
    assert digest_and_order(table_from_data(rows, labels))[0] != found[0][0]


def test_nearest_and_sizes_are_those_of_argmax():
    rng = np.random.default_rng(0)
    tiles, model = Tiles.of(rng.normal(size=(OBJECTS, 3))), passes.Power(rng.normal(size=(7, 3)))
    shares = passes.memberships(tiles, model)
    assert np.array_equal(passes.nearest(tiles, model), shares.argmax(1))
    assert np.array_equal(partitions.sizes(shares), np.bincount(shares.argmax(1)))
