"""A site's own rules, each at its boundary."""

import json
from dataclasses import replace

import pytest

from s2cfcm import InputError, RunError
from s2cfcm_common.protocol.messages import Ask, Describe, Question
from s2cfcm_common.queries.fitting import ToolGroups
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

DESCRIBE = Describe("run", "rows", "float64", 0)


@pytest.fixture
def new_site(tmp_path):
    """A site with twelve objects, a column of dates, and wards of three and nine."""
    rows = [f"{n / 2},{'a' if n < 3 else 'b'},2020-01-{n + 10},{n % 2}" for n in range(12)]
    (tmp_path / "site.csv").write_text("\n".join(["x,ward,diagnosed,label", *rows]))

    def new_site(secret=b"secret", features=None, **policy):
        return Site.simulated(
            "site", OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath, features), Policy(**policy), secret
        )

    return new_site


def tool_request(site):
    """Begins a run."""
    return Ask((Question(ToolGroups("mountain", site.answer(1, DESCRIBE).features, 2, 0), noise=1),))


def test_a_coordinator_can_tighten_the_rule(new_site):
    for asked, named in ((0, ("a", "b")), (4, ("b",))):
        assert new_site().answer(1, Describe("run", "rows", "float64", asked)).features[1].categories == named


def test_a_site_answers_exactly_max_rounds_requests(new_site):
    request = tool_request(site := new_site(max_rounds=2, services=["mountain"]))
    site.answer(2, request)
    site.answer(3, request)
    with pytest.raises(RunError, match=r"policy\.max_rounds"):
        site.answer(4, request)


def test_a_tool_that_is_not_offered_is_refused(new_site):
    request = tool_request(site := new_site(services=["search"]))
    with pytest.raises(InputError, match=r"policy\.services"):
        site.answer(2, request)


def test_a_run_cannot_be_set_up_twice(new_site):
    site = new_site()
    site.answer(1, DESCRIBE)
    with pytest.raises(RunError, match="twice"):
        site.answer(3, DESCRIBE)


@pytest.mark.parametrize("name", ["run/../other", "run/inner", "run\n", "r" * 65, "-run"])
def test_the_whole_of_a_runs_name_is_checked(new_site, name):
    with pytest.raises(RunError, match="run's name"):
        new_site().answer(1, Describe(name, "rows", "float64", 0))


def test_the_fingerprint_is_keyed(tmp_path):
    (tmp_path / "site.csv").write_text("id,x\n" + "".join(f"p{n},{n / 7}\n" for n in range(12)))
    storage = OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath)
    policy, signer = Policy(layouts=["columns"]), SimulatedSigner("site", b"")
    sites = [Site(storage, policy, b"", signer, Ledger(secret)) for secret in (b"one", b"one", b"two")]
    first, same, other = (site.answer(1, Describe("run", "columns", "float64", 0)).fingerprint for site in sites)
    assert first == same != other


def test_columns_that_are_not_allowed_stay_unnamed(new_site):
    assert "diagnosed" in repr(new_site().answer(1, DESCRIBE))
    described = repr(new_site(features=("x",)).answer(1, DESCRIBE))
    assert "diagnosed" not in described
    assert "ward" not in described


def test_an_unforeseen_error_does_not_leave_in_its_own_words(new_site):
    assert "Smith" not in new_site().refuse(1, ValueError("could not convert 'Smith'")).reason


def test_a_refusal_names_the_table_but_not_its_folder(new_site):
    site = new_site(layouts=["columns"])
    with pytest.raises(InputError) as refused:
        site.answer(1, Describe("run", "columns", "float64", 0))
    assert site.refuse(1, refused.value).reason.startswith("site.csv")


def test_the_audit_log_tells_replies_apart(new_site, tmp_path):
    request = tool_request(site := new_site(services=["mountain"]))
    noisier = Ask((replace(request.questions[0], noise=1.5),))
    for own in (request, request, noisier):
        site.answer(2, own)
    lines = (tmp_path / "run/audit.jsonl").read_text().splitlines()
    first, same, other = (json.loads(line)["digest"] for line in lines[-3:])
    assert first == same != other
