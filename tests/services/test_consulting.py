"""What the coordinator gets when it asks a site for a tool."""

import json

import numpy as np
import pytest

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.features import means_and_units
from s2cfcm_common.protocol.codec import decode, encode
from s2cfcm_common.protocol.guard import Guard
from s2cfcm_common.protocol.messages import Conclude, Consult, Describe
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_proto.v1.federation_pb2 import Downlink, Uplink
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

POINTS = np.random.default_rng(0).normal(size=(90, 2)) + np.repeat([[0, 0], [12, 0], [0, 12]], 30, 0)


@pytest.fixture
def described(tmp_path):
    """A function that asks a site in a new run, through the codec and the guard; and the site's features."""

    def described(**policy):
        np.savetxt(tmp_path / "site.csv", POINTS, delimiter=",", header="x,y", comments="")
        premises = OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath, None, lambda *_: pytest.fail("no run"))
        site, guard = Site(premises, Policy(**policy), b"secret"), Guard()

        def ask(number, request):
            guard.request(request := next(decode(encode(request, Downlink, number)))[1])
            guard.reply(reply := next(decode(encode(site.answer(number, request), Uplink, number)))[1])
            return reply

        return ask, ask(1, Describe("run", "rows", "float64", 0)).features

    return described


@pytest.mark.parametrize("tool", ["mountain", "search"])
def test_an_allowed_tool_gives_the_means_of_groups_and_is_audited(described, tmp_path, tool):
    ask, features = described(services=[tool])
    found, (means, units) = ask(2, Consult(tool, features, 3, 0)), means_and_units(features)
    gaps = np.abs((found.centres * units + means)[:, None] - POINTS.reshape(3, 30, 2).mean(1)).max(2)
    assert gaps.min(0).max() < 0.25  # the site weighs its objects unevenly, on purpose
    assert found.mass.tolist() == [30, 30, 30]
    ask(3, Conclude(""))
    kinds = [json.loads(line)["kind"] for line in (tmp_path / "run/audit.jsonl").read_text().splitlines()]
    assert kinds == ["Description", "Prototypes", "Farewell"]


@pytest.mark.parametrize("tool", ["mountain", "search"])
@pytest.mark.parametrize("min_support", [0, 3, 7.5])
def test_no_count_gives_a_record_or_a_thin_group(described, tool, min_support):
    ask, features = described(services=[tool], min_support=min_support)
    found, (means, units) = ask(2, Consult(tool, features, 90, 0)), means_and_units(features)
    assert found.support.min() >= max(min_support, 2)
    assert np.abs((found.centres * units + means)[:, None] - POINTS).max(2).min() > 1e-6


@pytest.mark.parametrize("policy", [{}, {"services": ["search"]}])
def test_a_tool_that_is_not_listed_is_refused(described, policy):
    ask, features = described(**policy)
    with pytest.raises(InputError, match=r"policy\.services"):
        ask(2, Consult("mountain", features, 3, 0))


def test_a_run_has_one_answer_which_a_new_stream_gets_again(described):
    ask, features = described(services=["mountain"])
    first = ask(2, Consult("mountain", features, 3, 0))
    np.testing.assert_array_equal(ask(2, Consult("mountain", features, 3, 0)).centres, first.centres)
    with pytest.raises(RunError, match="out of turn"):
        ask(3, Consult("mountain", features, 4, 0))
