"""The guard on one site's conversation. Each end passes it every request and reply, in order."""

import numpy as np

from s2cfcm_common.names import fold
from s2cfcm_common.objective.scale import width
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.forms import MalformedError, check


class Guard:
    def __init__(self) -> None:
        self._run: dict[str, int] = {}  # the dimensions that set-up has fixed
        self._sizes: dict[str, int] = {}  # and those of the request now open
        self._request: messages.Request | None = None

    def request(self, request: messages.Request) -> None:
        if type(request) not in messages.ANSWERS:
            raise MalformedError(f"{type(request).__name__} is not a request")
        if isinstance(request, messages.Describe):
            self._run = {}
        if isinstance(request, messages.Prepare | messages.Enlist):
            self._run["classes"] = len(request.classes)
        if isinstance(request, messages.Prepare):
            self._run["features"] = sum(map(width, request.features))
        self._request, self._sizes = request, check(request, self._run)

    def reply(self, reply: messages.Reply) -> None:
        request = self._request
        if request is None or not isinstance(reply, messages.ANSWERS[type(request)]):
            raise MalformedError(f"{type(reply).__name__} does not answer {type(request).__name__}")
        check(reply, self._sizes)
        if isinstance(reply, messages.Description):
            _check_description(reply)
            self._run["objects"] = reply.objects
        if isinstance(reply, messages.Moment):
            _check_moment(reply)
        if isinstance(reply, messages.RowsReply) and isinstance(request, messages.RowsRound):
            sent = reply.prototypes
            if not np.isin(sent.clusters, request.clusters).all() or abs(sent.mass.sum() - 1) > 1e-3:
                raise MalformedError("RowsReply's masses are not shares of the clusters asked for")


def _check_description(reply: messages.Description) -> None:
    for what, names in (("classes", reply.classes), ("features", [feature.name for feature in reply.features])):
        if len(set(map(fold, names))) < len(names):
            raise MalformedError(f"Description repeats one of its {what}")
    if len(reply.labelled) != len(reply.classes) or sum(reply.labelled) > reply.objects:
        raise MalformedError("Description's counts of labels do not fit its classes and objects")


def _check_moment(reply: messages.Moment) -> None:
    second = reply.second
    if not np.array_equal(second, second.T) or np.linalg.eigvalsh(second)[0] < -1e-5 * np.trace(second):
        raise MalformedError("Moment.second is not a second moment")
