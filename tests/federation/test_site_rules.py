"""A site's own rules, each at its boundary."""

import json

import numpy as np
import pytest

from s2cfcm import InputError, RunError
from s2cfcm_common.features import Feature
from s2cfcm_common.protocol.messages import Consult, Describe, Description, Judge, Prepare, Prototypes
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.door import release
from s2cfcm_site.site import Site
from s2cfcm_site.source import OnDisk

DESCRIBE = Describe("run", "rows", "float64", 0)


@pytest.fixture
def new_site(tmp_path):
    """A site with twelve objects, a column of dates, and wards of three and nine."""
    rows = [f"{n / 2},{'a' if n < 3 else 'b'},2020-01-{n + 10},{n % 2}" for n in range(12)]
    (tmp_path / "site.csv").write_text("\n".join(["x,ward,diagnosed,label", *rows]))

    def new_site(secret=b"secret", features=None, **policy):
        return Site(OnDisk(tmp_path / "site.csv", Schema(), tmp_path.joinpath, features), Policy(**policy), secret)

    return new_site


def prepared(site):
    features = site.answer(1, DESCRIBE).features
    site.answer(2, Prepare(features, ("0", "1"), 0, "mountain", 0))
    return features


def test_a_coordinator_can_tighten_the_rule(new_site):
    for asked, named in ((0, ("a", "b")), (4, ("b",))):
        assert new_site().answer(1, Describe("run", "rows", "float64", asked)).features[1].categories == named


def test_a_site_answers_exactly_max_rounds_requests(new_site):
    prepared(site := new_site(max_rounds=3))
    judge = Judge(np.zeros((1, 3)), np.zeros(1, np.int64), np.ones(1))
    site.answer(3, judge)
    site.answer(4, judge)
    with pytest.raises(RunError, match=r"policy\.max_rounds"):
        site.answer(5, judge)


def test_a_run_cannot_be_set_up_twice(new_site):
    prepared(site := new_site())
    with pytest.raises(RunError, match="twice"):
        site.answer(3, DESCRIBE)


def test_a_tool_cannot_follow_other_sums_in_one_run(new_site):
    features = prepared(site := new_site(services=["mountain"]))
    with pytest.raises(RunError, match="out of turn"):
        site.answer(3, Consult("mountain", features, 2, 0))


@pytest.mark.parametrize("name", ["run/../other", "run/inner", "run\n", "r" * 65, "-run"])
def test_the_whole_of_a_runs_name_is_checked(new_site, name):
    with pytest.raises(RunError, match="run's name"):
        new_site().answer(1, Describe(name, "rows", "float64", 0))


def test_the_fingerprint_is_keyed(new_site):
    first, same, other = (new_site(secret).answer(1, DESCRIBE).fingerprint for secret in (b"one", b"one", b"two"))
    assert first == same != other


def test_columns_that_are_not_allowed_stay_unnamed(new_site):
    assert "diagnosed" in repr(new_site().answer(1, DESCRIBE))
    described = repr(new_site(features=("x",)).answer(1, DESCRIBE))
    assert "diagnosed" not in described
    assert "ward" not in described


def test_an_unforeseen_error_does_not_leave_in_its_own_words(new_site):
    assert "Smith" not in new_site().refuse(1, ValueError("could not convert 'Smith'")).reason


def test_a_refusal_names_the_table_but_not_its_folder(new_site):
    site = new_site()
    with pytest.raises(InputError) as refused:
        site.answer(1, Describe("run", "columns", "float64", 0))
    assert site.refuse(1, refused.value).reason.startswith("site.csv")


def test_the_door_holds_back_a_thin_mean():
    def described(support):
        return Description(9, (Feature("x", support=support, mean=1),), (), (), (), "")

    assert release(described(3), Policy(), None, "run", 1) == described(3)
    with pytest.raises(RunError, match="held back"):
        release(described(2), Policy(), None, "run", 1)


def test_the_audit_log_tells_messages_apart_by_one_number(tmp_path):
    for value in (1.0, 1.0, 1.0001):
        sent = Prototypes(np.array([0]), np.ones(1), np.array([[0, value]]), np.array([3.0]))
        release(sent, Policy(), tmp_path / "audit.jsonl", "run", 1)
    first, same, other = (json.loads(line)["digest"] for line in (tmp_path / "audit.jsonl").read_text().splitlines())
    assert first == same != other
