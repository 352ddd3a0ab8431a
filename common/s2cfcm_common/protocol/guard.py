"""The guard on one site's conversation. Each end passes it every request and reply, in order.

Of an end's `own` messages it only notes the dimensions, since the other end checks them. Masked sums cannot be read
one by one, so the coordinator checks those once they are added up.
"""

import math

from s2cfcm_common.features import width
from s2cfcm_common.names import fold
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.columns import Hits, Maximise
from s2cfcm_common.protocol.forms import MalformedError, check
from s2cfcm_common.queries.preparing import Encode

MAX_QUESTIONS = 1024
MAX_CELLS = 1 << 27  # in an answer: 1 GiB


def answer_sizes(ask: messages.Ask) -> tuple[int, int]:
    """The lengths of an answer's masked words, checksum included, and of its own."""
    statistics = [part for question in ask.questions for part in question.rules.values()]
    summed = sum(part.size for part in statistics if part.summed)
    return summed + bool(summed), sum(part.size for part in statistics if not part.summed)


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
        if isinstance(request, Maximise):
            self._run["clusters"] = request.clusters
        for question in request.questions if isinstance(request, messages.Ask) else ():
            if isinstance(question.query, Encode):
                self._run["features"] = sum(map(width, question.query.variables))
        sizes = check(request, self._run, thorough=not own)
        if isinstance(request, messages.Ask):
            sizes["summed"], sizes["own"] = answer_sizes(request)
            if len(request.questions) > MAX_QUESTIONS or sizes["summed"] + sizes["own"] > MAX_CELLS:
                raise MalformedError(
                    f"Ask holds over {MAX_QUESTIONS} questions, or asks for over {MAX_CELLS:,} numbers"
                )
        self._request, self._sizes = request, sizes

    def reply(self, reply: messages.Reply, own: bool = False) -> None:
        request, self._request = self._request, None
        if request is None or not isinstance(reply, messages.ANSWERS[type(request)]):
            raise MalformedError(f"{type(reply).__name__} does not answer {type(request).__name__}")
        check(reply, self._sizes, thorough=not own)
        if isinstance(reply, messages.Description):
            _check_description(reply)
            self._run["objects"] = reply.objects
        elif isinstance(reply, Hits) and _exceeds_tested(reply):
            raise MalformedError("Hits has more right than were tested")


def _exceeds_tested(hits: Hits) -> bool:
    return max(hits.alone, hits.together, abs(hits.added)) > hits.tested


def _check_description(reply: messages.Description) -> None:
    for what, names in (("classes", reply.classes), ("features", [feature.name for feature in reply.features])):
        if len(set(map(fold, names))) < len(names):
            raise MalformedError(f"Description repeats one of its {what}")
    if reply.labelled > reply.objects:
        raise MalformedError("Description has more labels than objects")
    if not all(len(shape.values) <= 2 and all(map(math.isfinite, shape.values)) for shape in reply.shapes):
        raise MalformedError("Description has a two-valued feature that is not one")
