"""The guard on one site's conversation. Each end passes it every request and reply, in order.

Of an end's `own` messages it only notes the dimensions, since the other end checks them.
"""

import numpy as np

from s2cfcm_common.names import fold
from s2cfcm_common.objective.scale import width
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.forms import MalformedError, check

_MOST_DESIGNS = 8


class Guard:
    def __init__(self) -> None:
        self._run: dict[str, int] = {}  # the dimensions that set-up has fixed
        self._sizes: dict[str, int] = {}  # and those of the request now open
        self._request: messages.Request | None = None

    def request(self, request: messages.Request, own: bool = False) -> None:
        if type(request) not in messages.ANSWERS:
            raise MalformedError(f"{type(request).__name__} is not a request")
        if isinstance(request, messages.Describe):
            self._run = {}
        if isinstance(request, (messages.Prepare, messages.Enlist)):
            self._run["classes"] = len(request.classes)
        if isinstance(request, (messages.Prepare, messages.Consult)):
            self._run["features"] = sum(map(width, request.features))
        sizes = check(request, self._run, thorough=not own)
        if isinstance(request, messages.InducedFinish):
            sizes = check(request.last, sizes, thorough=False)
        designs = _designs(request)
        if designs is not None:
            if not 0 < len(designs) <= _MOST_DESIGNS or sizes.get("weighings", 1) > len(designs):
                raise MalformedError(f"{type(request).__name__} should hold 1 to {_MOST_DESIGNS} designs")
            sizes["designs"] = len(designs)
        self._request, self._sizes = request, sizes

    def reply(self, reply: messages.Reply, own: bool = False) -> None:
        request, self._request = self._request, None
        if request is None or not isinstance(reply, messages.ANSWERS[type(request)]):
            raise MalformedError(f"{type(reply).__name__} does not answer {type(request).__name__}")
        check(reply, self._sizes, thorough=not own)
        if isinstance(reply, messages.Description):
            _check_description(reply)
            self._run["objects"] = reply.objects
        elif not own and (fault := self._fault(request, reply)):
            raise MalformedError(f"{type(reply).__name__} {fault}")

    def _fault(self, request: messages.Request, reply: messages.Reply) -> str | None:
        """What is wrong with a reply whose fields are each well formed."""
        match request, reply:
            case messages.Prepare(classes=classes), messages.Offer(groups, peaks, within):
                if (groups.clusters >= len(classes)).any() or not peaks.mass.all() or np.diag(within).min() < 0:
                    return "has an unknown class, an empty peak or a negative variance"
            case _, messages.Judgement(by_means, by_neighbours, tested) if max(by_means, by_neighbours) > tested + 1e-6:
                return "has more labels right than it tested"
            case _, messages.Moments(second=second):
                least = -1e-5 * np.linalg.trace(second)
                if not np.array_equal(second, second.mT) or (np.linalg.eigvalsh(second)[:, 0] < least).any():
                    return "holds a matrix that is not a second moment"
            case messages.RowsRound(scorings), messages.RowsReply(sums):
                if len(sums) != len(scorings) or not all(map(_shares_out, scorings, sums)):
                    return "has masses that are not shares of the clusters asked for"
            case _, messages.InducedReply(prototypes) if (prototypes.clusters >= self._sizes["clusters"]).any():
                return "has a cluster that was not asked for"
            case messages.Group(groups=most), messages.Memberships(codes) if not 0 < codes.shape[1] <= most:
                return f"has {codes.shape[1]} groups, not 1 to {most}"
            case messages.ColumnsRound(parts=parts), messages.Memberships(codes):
                if codes.shape[1] != parts * self._sizes["clusters"]:
                    return f"has {codes.shape[1]} clusters, not as many as were asked for"
        return None


def _designs(request: messages.Request) -> tuple[object, ...] | None:
    match request:
        case messages.Weigh(starts=designs) | messages.RowsRound(designs) | messages.Validate(designs):
            return designs
    return None


def _shares_out(scoring: messages.Scoring, summed: messages.Summed) -> bool:
    sent = summed.prototypes
    return set(sent.clusters.tolist()) <= set(scoring.clusters.tolist()) and abs(sum(sent.mass.tolist()) - 1) < 1e-3


def _check_description(reply: messages.Description) -> None:
    for what, names in (("classes", reply.classes), ("features", [feature.name for feature in reply.features])):
        if len(set(map(fold, names))) < len(names):
            raise MalformedError(f"Description repeats one of its {what}")
    if len(reply.labelled) != len(reply.classes) or sum(reply.labelled) > reply.objects:
        raise MalformedError("Description's counts of labels do not fit its classes and objects")
