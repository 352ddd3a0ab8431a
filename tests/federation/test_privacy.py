"""The messages of real runs are searched for what should stay at a site."""

import numpy as np
import pytest

from federations import blobs, tapped
from s2cfcm_common.protocol.contents import parts
from s2cfcm_common.protocol.messages import Answer, Description
from s2cfcm_common.settings.policy import Policy

FEATURES = 9


def awkward(labelled, seed=0):
    """Sites of 1 to 60 objects, one with a single label and one with a lone outlier."""
    federation = blobs(sizes=(60, 1, 2, 4, 7, 25, 30), features=FEATURES, labelled=labelled, apart=7, seed=seed)
    federation.labels[5][1:] = -1
    federation.tables[6][0] += 9
    return federation


@pytest.mark.parametrize("method", ["joint", "induced"])
@pytest.mark.parametrize(("labelled", "clusters"), [(0.12, "auto"), (0.12, 4), (1, "auto"), (0, 3), (0, "auto")])
def test_a_site_with_too_few_objects_gets_memberships_but_says_nothing_of_its_own(method, labelled, clusters):
    run = tapped(awkward(labelled), method=method, clusters=clusters, model={"noise": 0})
    speakers = {site for site, _, reply in run.link.heard if isinstance(reply, Answer) and reply.own.any()}
    assert speakers == {0, 3, 4, 5, 6}
    for site, _, reply in run.link.heard:
        if isinstance(reply, Description) and site in (1, 2):
            assert not any([reply.objects, reply.labelled, *(feature.mean for feature in reply.features)])
    assert [len(result.memberships) for result in run.results] == [60, 1, 2, 4, 7, 25, 30]


def test_a_coordinator_cannot_loosen_a_sites_rules():
    run = tapped(awkward(0.12), Policy(min_support=5, noise=2), model={"min_support": 0, "noise": 0})
    asks = [request for _, request, reply in run.link.heard if isinstance(reply, Answer)]
    assert min(question.noise for ask in asks for question in ask.questions) == 2
    assert run.outcome.census.objects.tolist() == [60, 0, 0, 0, 7, 25, 30]
    assert run.outcome.sizes[run.outcome.sizes > 0].min() >= 5


def test_rare_categories_are_not_named():
    federation = blobs(sizes=(60, 60))
    towns = np.array(["Oslo"] * 30 + ["Bergen"] * 29 + ["Utsira"], object)
    federation.tables = [np.column_stack([table.astype(object), towns]) for table in federation.tables]
    run = tapped(federation)
    texts = {part for _, _, reply in run.link.heard for part in parts(reply) if isinstance(part, str)}
    assert "Oslo" in texts
    assert not any("Utsira" in text for text in texts)


@pytest.mark.parametrize("labelled", [0, 0.1])
def test_columns_sends_only_pseudonyms_masked_words_and_totals(labelled):
    federation = blobs("columns", [300] * 3, features=FEATURES, labelled=labelled, apart=5)
    federation.tables[2] = federation.tables[2][:, :2]
    run = tapped(federation, clusters=3)
    for _, _, reply in run.link.heard:
        for part in parts(reply):
            assert not (isinstance(part, str) and part.startswith("id"))
            assert not (isinstance(part, np.ndarray) and part.dtype.kind == "f" and part.size > 3)
