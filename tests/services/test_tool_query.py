"""What the coordinator gets when it asks a site for a tool."""

import json
from dataclasses import replace

import numpy as np
import pytest

from s2cfcm.node.query import tool_query
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.messages import Ask, Describe, Question
from s2cfcm_common.queries.fitting import ToolGroups
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_coordinator.driver import State, run_algorithm
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

POINTS = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [12, 0], [0, 12]], 30, 0)


@pytest.fixture
def site_with(tmp_path):
    def site_with(**policy):
        np.savetxt(tmp_path / "site.csv", POINTS, delimiter=",", header="x,y", comments="")
        storage = OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath)
        return Site.simulated("north", storage, Policy(**policy), b"secret")

    return site_with


def groups_of(site, tool, clusters, **model):
    """Their centres and sizes."""
    plan = Plan(Method.model_validate({"layout": "rows", "model": model}), ("north",))
    algorithm = tool_query(plan, "run", tool, clusters)
    groups = run_algorithm(algorithm, DirectLink({"north": site}), State("run", plan.sites))[0]["north"]["clusters"]
    return np.array([group["centre"] for group in groups]), np.array([group["objects"] for group in groups])


@pytest.mark.parametrize("tool", ["mountain", "search"])
def test_an_allowed_tool_gives_noisy_means_of_groups_and_is_audited(site_with, tmp_path, tool):
    centres, sizes = groups_of(site_with(services=[tool]), tool, 3)
    gaps = np.abs(centres[:, None] - POINTS.reshape(3, 30, 2).mean(1)).max(2).min(0)
    assert 0.02 < gaps.max() < 1
    assert sizes == pytest.approx([30, 30, 30], abs=5)
    lines = [json.loads(line) for line in (tmp_path / "run/audit.jsonl").read_text().splitlines()]
    assert [line["queries"] for line in lines] == [[], [{"kind": "ToolGroups", "noise": 1}]]


@pytest.mark.parametrize("tool", ["mountain", "search"])
@pytest.mark.parametrize("min_support", [0, 3, 7.5])
def test_no_count_gives_a_record_or_a_thin_group_even_without_noise(site_with, tool, min_support):
    site = site_with(services=[tool], min_support=min_support, noise=0)
    centres, sizes = groups_of(site, tool, 90, min_support=0, noise=0)
    assert sizes.min() >= max(min_support, 2)
    assert np.abs(centres[:, None] - POINTS).max(2).min() > 1e-5


@pytest.mark.parametrize("policy", [{}, {"services": ["search"]}])
def test_a_tool_that_is_not_listed_is_refused(site_with, policy):
    with pytest.raises(InputError, match=r"policy\.services"):
        groups_of(site_with(**policy), "mountain", 3)


def test_a_site_with_a_budget_refuses_a_tool_that_it_lists(site_with):
    with pytest.raises(InputError, match="privacy budget"):
        groups_of(site_with(services=["mountain"], epsilon=1), "mountain", 3)


@pytest.mark.parametrize("seed", [0, 2**60])
def test_a_question_has_one_answer_and_another_seed_has_other_noise(site_with, seed):
    site = site_with(services=["mountain"])
    query = ToolGroups("mountain", site.answer(1, Describe("run", "rows", "float64", 0)).features, 1, seed)
    first, again, other = (
        site.answer(2, Ask((Question(own, 1),))).own for own in (query, query, replace(query, seed=seed + 1))
    )
    assert (first == again).all()
    assert (first != other).all()  # the one group is the same whatever the seed
