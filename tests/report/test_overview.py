"""A site's overview, against plain loops and scikit-learn."""

import numpy as np
import polars as pl
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis

from s2cfcm.report.records import read_overview
from s2cfcm_common.features import Feature
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.protocol.messages import Clusters
from s2cfcm_site.model import SiteModel
from s2cfcm_site.overview_statistics import DOUBTS, SAMPLE, make_overview
from s2cfcm_site.scorers import LinearScorer
from s2cfcm_site.tables import Coded, Table


def site(objects, features, classes, names=(), labelled=0.1, dtype=np.float64):
    """A table, its linear discriminant, its memberships and its tiles, with each object's true cluster."""
    rng, clusters = np.random.default_rng(1), len(classes)
    truth = np.arange(objects) % clusters
    rows = 2 * rng.normal(size=(clusters, features))[truth] + rng.normal(size=(objects, features)) * rng.uniform(
        0.5, 3, features
    )
    centres = np.array([rows[truth == c].mean(0) for c in range(clusters)])
    within = rows - centres[truth]
    precision = np.linalg.inv(within.T @ within / objects + 1e-9 * np.eye(features))
    scale = tuple(Feature(f"x{k}", mean=10.0, variance=4.0) for k in range(features))
    scorer = LinearScorer(scale, centres, centres, np.zeros(clusters), precision)
    model = SiteModel(scale, Clusters(names, np.array(classes)), centres, scorer)
    codes = np.where(rng.random(objects) < labelled, 0, -1).astype(np.int32)
    ids = pl.Series([f"id{k}" for k in range(objects)])
    table = Table("table", objects, {}, ids, Coded(names, codes) if names else None)
    memberships = rng.dirichlet(np.full(clusters, 0.2), objects).astype(dtype)
    return (table, model, memberships, Tiles.of(rows.astype(dtype))), rows, truth


@pytest.mark.parametrize(("classes", "names"), [([0, 1, 2, 3], ()), ([0, 0, 1, 1, 2], ("a", "b"))])
def test_the_least_certain_are_those_that_a_loop_finds(classes, names):
    (table, *rest), _, _ = site(70_000, 3, classes, names)  # several blocks
    found, margins, clear = make_overview(table, *rest), [], 0
    for row, shares in enumerate(rest[1].tolist()):
        if names and table.labels.codes[row] >= 0:
            continue
        summed = [0.0] * (max(classes) + 1)
        for group, share in zip(classes, shares, strict=True):
            summed[group] += share
        first, second = sorted(range(len(summed)), key=lambda group: -summed[group])[:2]
        margins.append((summed[first] - summed[second], f"id{row}", (first, second)))
        clear += summed[first] >= 0.9
    assert [(doubt.id, doubt.groups) for doubt in found.doubts] == [entry[1:] for entry in sorted(margins)[:DOUBTS]]
    assert (found.clear, found.unlabelled) == (clear, len(margins))
    assert found.profiles.sizes == np.bincount(rest[1].argmax(1)).tolist()
    assert found.groups == (["a", "b", "unlabelled group 1"] if names else [f"cluster {k}" for k in range(4)])


def test_the_projection_is_the_discriminant_plane():
    (table, model, _, tiles), rows, truth = site(600, 6, [0, 1, 2, 3])
    found = make_overview(table, model, np.eye(4)[truth], tiles)
    expected = LinearDiscriminantAnalysis().fit_transform(rows, truth)
    for axis, values in enumerate((found.points.x, found.points.y)):
        assert abs(np.corrcoef(values, expected[:, axis])[0, 1]) > 0.9999
    assert found.points.groups == truth.tolist()
    np.testing.assert_allclose(found.profiles.centres, 10 + 2 * model.centres)


@pytest.mark.parametrize(
    ("objects", "features", "clusters", "flat"),
    [(200, 1, 3, True), (200, 4, 2, False), (200, 3, 1, False), (1, 2, 1, True)],
)
def test_degenerate_sites_still_fill_a_plane(objects, features, clusters, flat, tmp_path):
    found = make_overview(*site(objects, features, list(range(clusters)), dtype=np.float32)[0])
    assert found.flat == flat
    assert objects == 1 or abs(np.corrcoef(found.points.x, found.points.y)[0, 1]) < 0.2
    assert bool(found.doubts) == (clusters > 1)
    found.save(tmp_path / "overview.json")
    assert read_overview(tmp_path) == found


def test_a_fully_labelled_site_has_nothing_to_label():
    assert make_overview(*site(50, 2, [0, 1], ("a", "b"), labelled=1)[0]).doubts == []


@pytest.mark.parametrize(("objects", "features", "clusters"), [(300_000, 2, 3), (3000, 400, 100)])
def test_the_file_is_bounded(objects, features, clusters, tmp_path):
    found = make_overview(*site(objects, features, list(range(clusters)))[0])
    found.save(tmp_path / "overview.json")
    assert len(found.points.x) == SAMPLE
    assert len(found.profiles.features) + found.profiles.left_out == features
    assert (tmp_path / "overview.json").stat().st_size < 300_000
