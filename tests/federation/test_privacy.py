"""Every message of real runs is searched for records."""

from itertools import combinations

import numpy as np
import pytest

from federations import blobs, tapped
from s2cfcm import RunError
from s2cfcm_common.features import means_and_units
from s2cfcm_common.protocol.messages import Description, Memberships, Moments, Prototypes, RowsReply, Summed, parts
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.door import release

FEATURES = 9


def awkward(labelled, seed=0):
    """Sites of 1 to 60 objects, one with a single label and one with a lone outlier."""
    federation = blobs(sizes=(60, 1, 2, 4, 7, 25, 30), features=FEATURES, labelled=labelled, apart=7, seed=seed)
    federation.labels[5][1:] = -1
    federation.tables[6][0] += 9
    return federation


def records(run, site):
    """The site's objects on the shared scale and in their own units."""
    scaled = run.results[site].tiles.rows(np.arange(run.results[site].table.rows))
    means, units = means_and_units(run.results[site].model.features)
    return scaled, scaled * units + means


def vectors(reply):
    for part in parts(reply):
        if isinstance(part, np.ndarray) and part.shape[-1] == FEATURES:
            yield from part.reshape(-1, FEATURES)
        if isinstance(part, Description):
            yield np.array([feature.mean for feature in part.features])


def closest_record(run):
    """The least distance from any vector that left a site to one of that site's records."""
    return min(
        np.linalg.norm(np.vstack(records(run, site)) - vector, axis=1).min()
        for site, _, reply in run.link.heard
        for vector in vectors(reply)
    )


@pytest.mark.parametrize("method", ["joint", "induced"])
@pytest.mark.parametrize(("labelled", "clusters"), [(0.12, "auto"), (0.12, 4), (1, "auto"), (0, 3), (0, "auto")])
@pytest.mark.parametrize("seed", range(3))
def test_no_message_in_rows_holds_a_record(method, labelled, clusters, seed):
    run = tapped(awkward(labelled, seed), method=method, clusters=clusters)
    assert closest_record(run) > 0.2
    for site, _, reply in run.link.heard:
        assert not any(len(part) == 60 for part in parts(reply) if isinstance(part, np.ndarray))
        assert site not in (1, 2, 3) or not any(vector.any() for vector in vectors(reply))
    assert [len(result.memberships) for result in run.results] == [60, 1, 2, 4, 7, 25, 30]


def test_the_search_finds_records_when_the_rule_is_off():
    assert closest_record(tapped(awkward(0.12), model={"min_support": 0})) < 1e-9


def test_a_coordinator_cannot_loosen_a_sites_rule():
    run = tapped(awkward(0.12), Policy(min_support=5), model={"min_support": 0})
    sent = [part for _, _, reply in run.link.heard for part in parts(reply) if isinstance(part, Prototypes)]
    assert np.concatenate([prototypes.support for prototypes in sent]).min() == 5


@pytest.mark.parametrize("seed", range(3))
def test_second_moments_never_differ_by_one_or_two_objects(seed):
    run, ranks = tapped(awkward(0.12, seed)), []
    for _, _, reply in run.link.heard:
        if isinstance(reply, Moments):
            totals = reply.second * reply.weights[:, None, None]
            ranks += [np.linalg.matrix_rank(one - other, tol=1e-8) for one, other in combinations(totals, 2)]
    assert set(ranks) - {0}
    assert not {1, 2} & set(ranks)


@pytest.mark.parametrize("seed", range(3))
def test_the_start_less_the_first_round_does_not_give_a_withheld_object(seed):
    run = tapped(awkward(0, seed), clusters=4)
    offer, moments, first = ([reply for site, _, reply in run.link.heard if site == 6][k] for k in (1, 2, 3))
    kept = first.sums[0].prototypes
    difference = offer.peaks.mass @ offer.peaks.centres - moments.weights[0] * kept.mass @ kept.centres
    assert np.linalg.norm(records(run, 6)[0] - difference, axis=1).min() > 0.3


def test_rare_categories_are_not_named():
    federation = blobs(sizes=(60, 60))
    towns = np.array(["Oslo"] * 30 + ["Bergen"] * 29 + ["Utsira"], object)
    federation.tables = [np.column_stack([table.astype(object), towns]) for table in federation.tables]
    run = tapped(federation)
    texts = {part for _, _, reply in run.link.heard for part in parts(reply) if isinstance(part, str)}
    assert "Oslo" in texts
    assert not any("Utsira" in text for text in texts)


def test_the_door_holds_back_a_thin_centre():
    thin = Prototypes(np.array([0]), np.array([1.0]), np.zeros((1, 2)), np.array([2.0]))
    with pytest.raises(RunError, match="held back"):
        release(RowsReply((Summed(thin, 0, 0),)), Policy(), None, "run", 1)


@pytest.mark.parametrize("labelled", [0, 0.1])
def test_columns_sends_only_hashes_labels_and_bytes(labelled):
    federation = blobs("columns", [300] * 3, features=FEATURES, labelled=labelled, apart=5)
    federation.tables[2] = federation.tables[2][:, :2]
    run = tapped(federation, clusters=3)
    for site, _, reply in run.link.heard:
        for part in parts(reply):
            assert not (isinstance(part, str) and part.startswith("id"))
            assert not (isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.size > 3)
        if isinstance(reply, Memberships):
            few_features = federation.tables[site].shape[1] <= reply.codes.shape[1]
            assert (reply.codes.max() <= 2) == few_features
    assert sum(isinstance(reply, Memberships) for site, _, reply in run.link.heard if site == 2) == 3
