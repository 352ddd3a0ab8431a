"""Objects' weights: as counts where nothing leaves a site, and trimmed where noise must hide each object."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from s2cfcm import S2CFCM, InputError, SemiSupervisedFCM, run
from s2cfcm_site.fingerprints import digest_and_order
from s2cfcm_site.preparing.weighting import object_weights
from s2cfcm_site.tables import table_from_data

OBJECTS = 900
TRUTH = np.arange(OBJECTS) // 3 % 2
CELLS = np.random.default_rng(0).normal(size=(OBJECTS, 3)) + 4 * TRUTH[:, None]
WEIGHTS = np.where(CELLS[:, 0] > 4, 4, 1)  # so the second group grows, and its mean moves up


def by_site(values):
    return [values[site::3] for site in range(3)]


def centres_and_shares(summary):
    centres, sizes = np.array(summary["profiles"]), np.sum(summary["sizes"], 0)
    order = centres[:, 0].argsort()
    return np.column_stack([centres[order], sizes[order] / sizes.sum()])


def expected():
    groups = [group == TRUTH for group in (0, 1)]
    return [[*np.average(CELLS[own], 0, WEIGHTS[own]), WEIGHTS[own].sum() / WEIGHTS.sum()] for own in groups]


def test_without_noise_whole_weights_act_as_repeated_rows():
    weighted = S2CFCM(n_clusters=2, noise=0).fit(by_site(CELLS), sample_weight=by_site(WEIGHTS)).summary_
    repeats = [np.repeat(cells, own, 0) for cells, own in zip(by_site(CELLS), by_site(WEIGHTS), strict=True)]
    repeated = S2CFCM(n_clusters=2, noise=0).fit(repeats).summary_
    np.testing.assert_allclose(centres_and_shares(weighted), centres_and_shares(repeated), atol=0.01)
    assert weighted["objects"] == [300] * 3
    gains = [own["evidence"][0]["bic"] - own["evidence"][1]["bic"] for own in (weighted, repeated)]
    assert gains[0] == pytest.approx(gains[1], rel=0.05)


@pytest.mark.parametrize("factor", [1, 1000, 0.001])
def test_one_table_takes_weights_of_any_size(factor):
    fitted = SemiSupervisedFCM(2).fit(CELLS, sample_weight=factor * WEIGHTS)
    np.testing.assert_allclose(centres_and_shares(fitted.summary_), expected(), atol=0.03)


def test_every_row_of_a_small_table_gets_memberships_even_at_no_weight():
    fitted = SemiSupervisedFCM().fit(CELLS[:60], TRUTH[:60], sample_weight=np.arange(60) % 3)
    assert fitted.labels_.tolist() == TRUTH[:60].tolist()


@pytest.mark.parametrize("model", [{}, {"epsilon": 50}], ids=["noise", "budget"])
def test_a_column_of_weights_counts_through_the_noise(tmp_path, model):
    labels = pl.Series(TRUTH).scatter(range(120, OBJECTS), None)
    frame = pl.DataFrame(CELLS, list("abc"), orient="row").with_columns(w=WEIGHTS, label=labels)
    for site, own in enumerate(by_site(frame)):
        own.write_csv(tmp_path / f"{site}.csv")
    sites = [{"name": f"site{site}", "data": str(tmp_path / f"{site}.csv")} for site in range(3)]
    keys = {"layout": "rows", "sites": sites, "model": model, "schema": {"weight": "w", "max_weight": 4}}
    summary = run(keys, tmp_path / "out", in_process=True, progress=False)
    assert summary["features"] == list("abc")
    found = centres_and_shares(summary)
    np.testing.assert_allclose(found[:, -1], np.array(expected())[:, -1], atol=0.04)
    assert found[1, 0] == pytest.approx(expected()[1][0], abs=0.25)


def test_with_noise_one_heavy_outlier_claims_no_cluster_and_moves_no_centre():
    cells, weights = CELLS.copy(), np.ones(OBJECTS)
    cells[0], weights[0] = [9, -5, 9], 1e6
    summary = S2CFCM().fit(by_site(cells), sample_weight=by_site(weights)).summary_
    np.testing.assert_allclose(centres_and_shares(summary), [[0, 0, 0, 0.5], [4, 4, 4, 0.5]], atol=0.2)


def test_how_weights_are_limited():
    def used(weights, noise=1, budgeted=False, limit=None):
        table = replace(table_from_data(CELLS[: len(weights)]), weights=np.array(weights, float), max_weight=limit)
        return object_weights(table, 3, noise, budgeted).tolist()

    assert used([1, 1, 2, 50, 90], noise=0) == [1, 1, 2, 50, 90]
    assert used([0.25, 0.75], noise=0) == [0.5, 1.5]
    assert used([1, 1, 2, 50, 90]) == [0.5, 0.5, 1, 1, 1]
    assert used([1] * 4 + [90] * 3) == [0.2] * 4 + [1] * 3
    # Under a budget an object's weight owes nothing to any other's.
    assert used([0.5, 2, 90], budgeted=True) == [0.5, 1, 1]
    assert used([0.5, 2, 90], budgeted=True, limit=4) == [0.125, 0.5, 1]


def test_changed_weights_get_new_noise():
    tables = [replace(table_from_data(CELLS[:2]), weights=np.array([1.0, last])) for last in (1, 2)]
    assert digest_and_order(tables[0])[0] != digest_and_order(tables[1])[0]


def test_bad_weights_are_named():
    with pytest.raises(InputError, match="sample_weight for site1, row 2: the weight -1 is negative"):
        S2CFCM().fit(by_site(CELLS[:9]), sample_weight=[None, [1, 1, -1], None])
