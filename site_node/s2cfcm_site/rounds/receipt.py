"""The end of a run at a site: the result that stays, and the few sums about it that leave."""

from typing import NamedTuple

from s2cfcm_common.kernels import partitions
from s2cfcm_common.objective.validity import validity_sums
from s2cfcm_common.protocol.messages import Receipt, Verdict
from s2cfcm_site.results import SiteResult


class Finished(NamedTuple):
    result: SiteResult
    receipt: Receipt


def finished(result: SiteResult, verdict: Verdict | None = None) -> Finished:
    memberships = result.memberships
    sums = validity_sums(result.tiles, memberships, result.model.centres)
    sizes = partitions.sizes(memberships)
    return Finished(result, Receipt(sizes, verdict or Verdict(), sums.entropy, sums.squares, sums.scatter))
