"""The columns layout: its noise over runs, partial overlap, blind sums, and scoring new objects."""

import json
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from federations import Tap, blobs, tapped
from s2cfcm import S2CFCM, InputError, RunError, run
from s2cfcm_common.protocol.columns import Maximise, Pseudonyms, Sampled
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.columns import algorithm, scoring
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.columns.counts import shown_sizes
from s2cfcm_site.columns.keys import id_digests
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data

HELD = [np.arange(450), np.arange(150, 600)]


@pytest.fixture(scope="module")
def federation():
    return blobs("columns", [600] * 2, features=3, apart=2.5, labelled=0.4)


def fit_overlapping(federation, **parameters):
    tables = [table[held] for table, held in zip(federation.tables, HELD, strict=True)]
    return S2CFCM("columns", **parameters).fit(tables, [federation.labels[0][HELD[0]], None], ids=HELD)


@pytest.fixture(scope="module")
def overlapping(federation):
    return fit_overlapping(federation, record=True)


def test_a_site_takes_part_only_if_it_lists_the_layout(federation):
    with pytest.raises(InputError, match=r"policy\.layouts"):
        tapped(federation, Policy())


def test_counts_are_the_federations(overlapping):
    counts = overlapping.summary_["federation"]
    assert (counts["objects"], sum(counts["sizes"]), counts["labelled"]) == (600, 600, 240)


def test_an_object_that_one_site_holds_gets_that_sites_own_model(federation, overlapping):
    own = overlapping.predict_proba(federation.tables[1][450:], site=1)
    np.testing.assert_allclose(overlapping.memberships_[1][300:], own, atol=1e-4)


def test_probabilities_are_calibrated():
    confidences, hits = [], []
    for seed in range(6):
        federation = blobs("columns", [600] * 2, features=3, apart=2.5, labelled=0.4, seed=seed)
        memberships = fit_overlapping(federation).memberships_[1][90:]
        confidences.append(memberships.max(1))
        hits.append(memberships.argmax(1) == federation.truths[0][240:])
    assert np.mean(confidences) == pytest.approx(np.mean(hits), abs=0.04)


def test_a_site_is_sent_the_rows_that_it_holds_and_no_transcript_has_masked_words(overlapping):
    decoded = [array for name, array in overlapping.transcripts_["site1"].items() if name.startswith("decoded")]
    assert {len(array) for array in decoded} == {450}
    for name, array in overlapping.transcripts_["coordinator"].items():
        assert array.size <= 3 or name.endswith(("ids", "places", "holders", "counted")), name


def test_blocks_and_waves_change_nothing(federation, overlapping, monkeypatch):
    monkeypatch.setattr(scoring, "MAX_CELLS_AT_ONCE", 1000)
    for found, expected in zip(fit_overlapping(federation).memberships_, overlapping.memberships_, strict=True):
        np.testing.assert_array_equal(found, expected)


def test_a_sample_serves_a_large_table(monkeypatch):
    monkeypatch.setattr(algorithm, "MAX_SAMPLED", 100)
    federation = blobs("columns", [1500] * 2, apart=5)
    fitted = S2CFCM("columns").fit(federation.tables, federation.labels)
    assert federation.accuracy(fitted.labels_) > 0.95


def test_a_dict_of_tables_uses_every_sites_columns(federation):
    tables = dict(zip("ab", federation.tables, strict=True))
    fitted = S2CFCM("columns").fit(
        {name: table[:300] for name, table in tables.items()}, {"a": federation.labels[0][:300]}
    )
    new, truth = {name: table[300:] for name, table in tables.items()}, federation.truths[0][300:]
    together = fitted.predict(new)
    assert (together == truth).mean() > max((fitted.predict(new[name], name) == truth).mean() for name in new)
    backwards = {"a": new["a"], "b": new["b"][::-1]}
    np.testing.assert_array_equal(fitted.predict(backwards, ids=[range(300), range(300)[::-1]]), together)
    with pytest.raises(InputError, match="no site 'c'"):
        fitted.predict({"c": new["a"]})


def test_apply_scores_as_the_run_did_and_keeps_the_limit(federation, tmp_path):
    experiment, quiet = federation.write(tmp_path, model={"prototypes": 1}), {"in_process": True, "progress": False}
    run(experiment, tmp_path / "fit", **quiet)
    run(experiment, tmp_path / "again", overrides={"apply": tmp_path / "fit"}, **quiet)
    first, second = (pl.read_csv(tmp_path / name / "sites/s1/memberships.csv")[240:] for name in ("fit", "again"))
    assert first.equals(second)
    figures = json.loads((tmp_path / "fit/sites/s1/readability.json").read_text())["columns"]
    assert f"up to {max(figures.values()):.0%} of a column" in (tmp_path / "fit/sites/s1/report.html").read_text()
    with pytest.raises(InputError, match="Fit it again"):
        run(experiment, tmp_path / "strict", overrides={"apply": tmp_path / "fit", "model.max_readable": 0.2}, **quiet)
    with pytest.raises(InputError, match="no readable summary"):
        run(experiment, tmp_path / "lost", overrides={"apply": tmp_path}, **quiet)


def restarted(federation, folder, limit=0.5, link=Tap):
    """A run of sites that have just started, with their ledgers on disk. Returns the first one's result."""
    ids = pl.int_range(600, eager=True).cast(pl.String)
    storage = [InMemory(replace(own, ids=ids)) for own in map(table_from_data, federation.tables, federation.labels)]
    policy, sites = Policy(layouts=["columns"], max_readable=limit), {}
    for name, own in zip("ab", storage, strict=True):
        (folder / name).mkdir(exist_ok=True)
        sites[name] = Site(own, policy, b"secret", SimulatedSigner(name, b"secret"), Ledger.open(folder / name))
    drive(Plan(Method(layout="columns", model={"prototypes": 1}), tuple(sites)), link(sites))
    return storage[0].result


def test_a_site_remembers_its_noise_and_counts_it_against_a_new_limit(federation, tmp_path):
    first = restarted(federation, tmp_path)
    np.testing.assert_array_equal(restarted(federation, tmp_path).memberships, first.memberships)
    with pytest.raises(InputError, match="Earlier runs"):
        restarted(federation, tmp_path, 0.3)
    assert 0.55 < max(restarted(federation, tmp_path, 0.7).readability["columns"].values()) <= 0.7


def test_a_damaged_part_stops_the_run(federation, tmp_path):
    class Damaging(Tap):
        def exchange(self, number, requests, replay_logs):
            replies = super().exchange(number, requests, replay_logs)
            if isinstance(requests[0], Maximise):
                replies[1].masked[5] ^= 1
            return replies

    with pytest.raises(RunError, match="do not add up"):
        restarted(federation, tmp_path, link=Damaging)


def test_a_misjoined_site_is_suspect_and_a_sound_one_that_beta_ignores_is_not():
    federation = blobs("columns", [300] * 4, features=3, apart=5)
    federation.tables[2] = federation.tables[2] + 1.5 * np.random.default_rng(0).normal(size=(300, 3))
    federation.tables[3] = np.random.default_rng(0).permutation(federation.tables[3])
    for labels in (federation.labels, None):
        standings = S2CFCM("columns", 3).fit(federation.tables, labels).summary_["standings"]
        assert [standing["suspect"] for standing in standings] == [False, False, False, True]


def test_without_labels_groups_that_the_noise_blurs_are_still_counted():
    x, y = make_blobs(600, 12, centers=7, cluster_std=2, random_state=7)
    fitted = S2CFCM("columns").fit(np.hsplit(x, 3))
    assert fitted.summary_["clusters"] == 7
    assert np.mean([adjusted_rand_score(y, own) for own in fitted.labels_]) > 0.8
    related = np.random.default_rng(0).normal(size=(600, 13)) @ np.vstack([2 * np.ones(12), np.eye(12)])
    assert S2CFCM("columns").fit(np.hsplit(related, 3)).summary_["clusters"] == 1


def test_the_sample_cannot_be_found_among_the_pseudonyms(federation):
    heard = [reply for site, _, reply in tapped(federation, model={"prototypes": 1}).link.heard if site == 0]
    everyone, sample = (reply.ids for reply in heard if isinstance(reply, Pseudonyms | Sampled))
    assert len(sample) == 600
    assert not np.isin(sample, everyone).any()


@pytest.mark.parametrize(
    ("sizes", "shown"),
    [([9, 3, 0], [9, 3, 0]), ([9, 2, 0], [11, 0, 0]), ([9, 2, 2], [9, 0, 0]), ([2, 0, 0], [0, 0, 0])],
)
def test_no_small_size_shows_or_follows_from_the_total(sizes, shown):
    assert shown_sizes(np.repeat([0, 1, 2], sizes), 3, 3).tolist() == shown


def test_ids_of_any_length_stay_distinct():
    ids = ["", "a", "b", "é" * 8, "x" * 15, "x" * 16, "x" * 17, "x" * 16 + "y", "x" * 40]
    table = replace(table_from_data(np.zeros((len(ids), 1))), ids=pl.Series(ids))
    digests = id_digests(table)
    assert len(np.unique(digests[:, 0])) == len(np.unique(digests[:, 1])) == len(ids)
    np.testing.assert_array_equal(id_digests(replace(table, rows=2, ids=pl.Series(ids[-2:]))), digests[-2:])


def test_apply_keeps_the_runs_features_and_joined_levels(federation, tmp_path):
    experiment, quiet = federation.write(tmp_path, model={"prototypes": 1}), {"in_process": True, "progress": False}
    wards = np.array([["a", "b"], ["c", "c"], ["d", "d"]])[federation.truths[0], np.arange(600) % 2]
    pl.read_csv(tmp_path / "s1.csv").with_columns(ward=wards).write_csv(tmp_path / "s1.csv")
    chosen = {"features": ["s0*", "s1f0", "ward"], "categories": {"ward": {"ab": ["a", "b"]}}}
    run(experiment, tmp_path / "fit", overrides=chosen, **quiet)
    run(experiment, tmp_path / "again", overrides={"apply": tmp_path / "fit"}, **quiet)
    first, second = (pl.read_csv(tmp_path / name / "sites/s0/memberships.csv")[240:] for name in ("fit", "again"))
    assert first.equals(second)
