"""A site that sends nonsense ends the run with a clear error, although nobody can read its part of a sum."""

from dataclasses import replace

import numpy as np
import pytest

from deployment.federations import SITES
from deployment.tapping import kind_of, recording
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol.messages import Answer
from s2cfcm_common.queries.fitting import EStep
from s2cfcm_coordinator.running import drive
from s2cfcm_site import answers

RUNS = [("rows", None), ("induced", None), ("rows", 300), ("induced", 300)]
FAULTY_SITE = """
from s2cfcm_site import answers
real = answers.compute
answers.compute = lambda *asked: {{name: {factor} * value for name, value in real(*asked).items()}}
"""


def drive_with_faulty_values(taken, monkeypatch, change, first):
    """The last site's values are changed before noise and masks, from the exchange numbered `first` on."""
    sites, real, reached = taken.fresh()[1], answers.compute, []

    class Link(DirectLink):
        def exchange(self, number, requests, replay_logs):
            reached.append(number)
            return super().exchange(number, requests, replay_logs)

    def compute(workspace, question):
        values = real(workspace, question)
        if workspace is not sites[SITES[-1]]._rows[0] or reached[-1] < first:
            return values
        return {name: change(np.asarray(value, float)) for name, value in values.items()}

    with monkeypatch.context() as patch:
        patch.setattr(answers, "compute", compute)
        return drive(taken.plan, Link(sites), state=taken.start)


CHANGES = {
    "zeros": lambda value: 0 * value,
    "twice its sums": lambda value: 2 * value,
    "huge values": lambda value: value + 1e9,
    "garbage": lambda value: np.random.default_rng(0).normal(0, 1e7, value.shape),
}


@pytest.mark.parametrize(("kind", "epsilon"), RUNS)
@pytest.mark.parametrize("change", CHANGES)
def test_values_that_go_wrong_before_masking_end_the_run(kind, epsilon, change, monkeypatch):
    taken = recording(kind, epsilon)
    assert drive_with_faulty_values(taken, monkeypatch, lambda value: value, 0)
    last = len(taken.exchanges)
    for first in (1, last // 2, last):
        with pytest.raises(RunError, match="a site has sent nonsense and there is no result"):
            drive_with_faulty_values(taken, monkeypatch, CHANGES[change], first)


def test_zeros_are_caught_before_any_site_has_a_result(monkeypatch):
    with pytest.raises(RunError, match=r"The sites' sums hold 1[56]\d objects, not 2[34]\d"):
        drive_with_faulty_values(recording("induced"), monkeypatch, CHANGES["zeros"], 1)


@pytest.mark.parametrize("damage", [lambda words: 0 * words, lambda words: words ^ (np.arange(len(words)) == 1)])
def test_words_that_are_damaged_after_masking_end_the_run(damage):
    taken = recording("rows")

    class Link(DirectLink):
        def exchange(self, number, requests, replay_logs):
            *sound, last = super().exchange(number, requests, replay_logs)
            if isinstance(last, Answer) and kind_of(requests[0]) is EStep:
                last = replace(last, masked=damage(last.masked))
            return [*sound, last]

    with pytest.raises(RunError, match="masked sums do not add up"):
        drive(taken.plan, Link(taken.fresh()[1]), state=taken.start)


@pytest.mark.parametrize("factor", [0, 1e6])
def test_a_deployment_with_such_a_site_has_no_result(deployment, factor):
    deployment.sites(SITES[1:])
    deployment.site("north", prelude=FAULTY_SITE.format(factor=factor))
    deployment.coordinator().ends(1, "a site has sent nonsense", "run again without each in turn")
    assert not [*deployment.folder.rglob("summary.json"), *deployment.folder.rglob("model.npz")]
