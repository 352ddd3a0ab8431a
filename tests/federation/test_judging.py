"""Whose labels are trusted, and what a site's labels are worth to the others."""

import numpy as np
import pytest

from federations import blobs, graph_of, tapped
from s2cfcm import S2CFCM
from s2cfcm_common.protocol.messages import Judge
from s2cfcm_coordinator.rows.offers import LabelGroups

EVERYONE = np.ones(3, bool)


def groups(places, classes, owners):
    return LabelGroups(np.array(places, float)[:, None], np.array(classes), np.array(owners))


def with_wrong_labels(sites, shifts):
    federation = blobs(sizes=[100] * sites, classes=4, labelled=0.24, apart=6)
    for labels, shift in zip(federation.labels, shifts, strict=False):
        labels[labels >= 0] = (labels[labels >= 0] + shift) % 4
    return federation


def test_a_site_set_aside_keeps_a_thousandth_of_its_weight_and_pays_that_again():
    federation = with_wrong_labels(4, [1])
    fitted = S2CFCM(selectivity=1e-9, min_support=0).fit(federation.tables, federation.labels)
    assert fitted.beta_[1, 0] / fitted.beta_[1, 2] == pytest.approx(1e-6, rel=1e-3)


@pytest.mark.parametrize(("sites", "aside"), [(2, 0), (4, 1), (5, 2)])
def test_only_a_minority_is_set_aside(sites, aside):
    federation = with_wrong_labels(sites, [1, 2])
    notes = S2CFCM().fit(federation.tables, federation.labels).summary_["notes"]
    assert sum("set it aside" in note for note in notes) == aside


def test_a_site_is_judged_by_its_peers_alone():
    run = tapped(blobs(), model={"peers": {"s0": ["s1"]}})
    offered = next(reply.groups for site, _, reply in run.link.heard if site == 1 and hasattr(reply, "groups"))
    shown = next(request for site, request, _ in run.link.heard if site == 0 and isinstance(request, Judge))
    np.testing.assert_array_equal(shown.centres, offered.centres)


def test_no_site_outvotes_the_rest_by_its_size():
    offered = groups(range(12), [0] * 12, [0, 0, 1, 1, *[2] * 8])
    shown = offered.judge_requests(EVERYONE, graph_of(3))[0]
    assert shown.say.tolist() == [1, 1, *[2 / 8] * 8]


def test_a_distrusted_site_founds_only_the_classes_that_nobody_else_has():
    offered = groups(range(4), classes=[0, 1, 0, 2], owners=[0, 1, 2, 2])
    assert offered.usable(np.array([True, True, False])).tolist() == [True, True, False, True]


def test_a_site_contributes_the_share_of_others_groups_that_only_it_puts_right():
    # Site 2's group at 20 is the only one near to that of site 0, whose class is otherwise far away.
    offered = groups([0, 10, 21, 1, 11, 20], classes=[0, 1, 0, 0, 1, 0], owners=[0, 0, 0, 1, 1, 2])
    assert offered.contributions(np.eye(1), EVERYONE)[2] == pytest.approx(1 / 5)
