"""What a site would send, found by a run with a coordinator in its own process."""

import dataclasses
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from s2cfcm.deployment.site import own_table
from s2cfcm.report import privacy
from s2cfcm.report.phrases import number
from s2cfcm.report.records import Privacy, Readability
from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.arrays import Floats
from s2cfcm_common.protocol.contents import fields_of, payload_bytes
from s2cfcm_common.protocol.messages import Answer, Ask, Question, Reply, Request
from s2cfcm_common.queries.algorithms import Result
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.link import ReplayLog
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.terms import in_columns

_SITES = ("this site", "a copy", "another copy")  # some messages go only when there are peers to judge
_LEGEND = (
    "The coordinator reads a masked sum only as the total over all sites, and the site's own as it is. "
    "Noise is the standard deviation that is added to each number that it reads. "
    "Two copies of this table stood in for the other sites, so the totals count each object three times, and may name "
    "a rare class or category that a real run would not. A real run also draws other noise."
)
_UNSPENT = "The preview takes all of policy.epsilon to be unspent, and spends none of it."


@dataclass(frozen=True)
class Release:
    """One statistic of one answer, as the coordinator decodes it."""

    query: str
    question: int  # its place in the request
    statistic: str
    leaves_as: Literal["masked sum", "site's own"]
    noise: float
    values: Floats


@dataclass(frozen=True)
class Turn:
    exchange: int
    request: Request
    reply: Reply
    releases: tuple[Release, ...]


@dataclass(frozen=True)
class Preview:
    turns: list[Turn]
    remarks: list[str]


def preview(settings: SiteSettings, method: Method) -> Preview:
    """A run in which copies of this site stand in for its peers. No connection is made, and no ledger is opened."""
    own_replies: dict[int, Reply | None] = {}
    turns: list[Turn] = []

    class Tap(DirectLink):
        def exchange(
            self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]
        ) -> list[Reply | None]:
            replies = super().exchange(number, requests, replay_logs)
            own_replies[number] = replies[0]
            return replies

    def record(exchange: int, requests: Sequence[Request | None], results: Sequence[Any]) -> None:
        request = requests[0]
        reply = own_replies.pop(exchange)
        if request and reply:
            releases = _releases(request.questions, results) if isinstance(request, Ask) else ()
            turns.append(Turn(exchange, request, reply, tuple(releases)))

    table = own_table(settings)
    secret = secrets.token_bytes(32)
    names = _SITES[:2] if method.layout == "columns" else _SITES  # there, a lone peer can read the most
    storage = [InMemory(table) for _ in names]
    sites = {
        name: Site.simulated(name, own, settings.policy, secret, method.seed)
        for name, own in zip(names, storage, strict=True)
    }
    outcome, _ = drive(Plan(method, names), Tap(sites), record=record)
    if readability := storage[0].result.readability if storage[0].result else None:
        detail = privacy.of_columns(Readability(readability["max_readable"], readability["columns"])).detail
        return Preview(turns, [f"Here, {in_columns(settings.policy)}.", detail])
    if not outcome.privacy:
        return Preview(turns, [])
    remarks = [_LEGEND, privacy.of_federation(Privacy(**outcome.privacy), for_all_sites=True).detail]
    if settings.policy.epsilon:
        remarks.append(_UNSPENT)
    return Preview(turns, remarks)


def _releases(questions: Sequence[Question], results: Sequence[Result]) -> Iterator[Release]:
    for place, (question, result) in enumerate(zip(questions, results, strict=True)):
        for name, rule in question.rules.items():
            if rule.summed:
                yield Release(result.kind, place, name, "masked sum", result.noise[name], result[name])
            else:
                yield Release(result.kind, place, name, "site's own", result.noise[name], result[name][0])


def as_data(turn: Turn) -> dict[str, Any]:
    """A reply and its request, for JSON. An answer's masked words give way to what could be decoded from them."""
    if isinstance(turn.reply, Answer):
        reply = {"kind": "Answer", "statistics": _plain(turn.releases), "notes": turn.reply.notes}
    else:
        reply = {"kind": type(turn.reply).__name__} | _plain(turn.reply)
    request = {"kind": type(turn.request).__name__} | _plain(turn.request)
    return reply | {"exchange": turn.exchange, "request": request}


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, tuple):
        return list(map(_plain, value))
    if not dataclasses.is_dataclass(value):
        return value
    fields = {field.name: _plain(getattr(value, field.name)) for field in dataclasses.fields(value)}
    if isinstance(value, Question):
        return {"kind": type(value.query).__name__} | fields
    return fields


def message_rows(turns: Sequence[Turn]) -> list[list[str]]:
    """A row for each kind of message: how often it goes, its bytes in all, and the fields of the first."""
    sent = [turn.reply for turn in turns]
    rows = []
    for kind in dict.fromkeys(map(type, sent)):
        replies = [reply for reply in sent if type(reply) is kind]
        size = payload_bytes(tuple(replies))
        holds = _answers_hold(replies) if kind is Answer else _fields(replies[0])
        rows.append([kind.__name__, str(len(replies)), f"{size:,}", holds])
    return rows


def _answers_hold(answers: Sequence[Any]) -> str:
    has_notes = any(answer.notes for answer in answers)
    return "the statistics below" + (", and notes that name columns" if has_notes else "")


def statistic_rows(turns: Sequence[Turn]) -> list[list[str]]:
    """A row for each statistic of each query: how often it goes, its largest shape, how it leaves, and its noise."""
    found: dict[str, dict[str, list[Release]]] = {}
    for turn in turns:
        for release in turn.releases:
            if np.size(release.values):
                found.setdefault(release.query, {}).setdefault(release.statistic, []).append(release)
    rows = []
    for query, statistics in found.items():
        for name, releases in statistics.items():
            largest = max((release.values for release in releases), key=np.size)
            shape = "×".join(map(str, np.shape(largest))) or "1"
            noise = _span([release.noise for release in releases])
            rows.append([query, name, str(len(releases)), shape, releases[0].leaves_as, noise])
    return rows


def _span(noises: Sequence[float]) -> str:
    if not any(noises):
        return "none"
    least = number(min(noises), 2)
    most = number(max(noises), 2)
    return least if least == most else f"{least}–{most}"


def _fields(message: Any) -> str:
    def described(name: str, value: Any) -> str:
        if dataclasses.is_dataclass(value):
            return f"{name} ({_fields(value)})"
        if isinstance(value, tuple) and value and dataclasses.is_dataclass(value[0]):
            return f"{len(value)} {name} ({_fields(value[0])})"
        if isinstance(value, np.ndarray):
            return f"{name} {'×'.join(map(str, value.shape))}"
        return f"{len(value)} {name}" if isinstance(value, tuple) else name

    return ", ".join(described(*field) for field in fields_of(message).items())
