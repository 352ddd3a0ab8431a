"""The messages of federation.proto as Python values. That file says what each field means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Annotated, TypeAlias

from s2cfcm_common import queries
from s2cfcm_common.arrays import Integers
from s2cfcm_common.features import Feature
from s2cfcm_common.protocol import columns
from s2cfcm_common.protocol.basics import Amount, Member, Ring
from s2cfcm_common.protocol.channels import PROTOCOL as PROTOCOL
from s2cfcm_common.protocol.columns import ColumnsReply, ColumnsRequest, ColumnsSetUp
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.protocol.job import Job, Offer
from s2cfcm_common.queries import Query, statistics
from s2cfcm_common.queries.statistics import Statistics
from s2cfcm_common.settings.method import MAX_CLUSTERS, Layout, Precision
from s2cfcm_common.settings.schema import Kind

Noise: TypeAlias = Annotated[float, Is(least=0, most=1e12)]
Classes: TypeAlias = Annotated[Integers, Is("clusters", 0, 2 * MAX_CLUSTERS, "int64")]


@dataclass(frozen=True)
class Hello:
    protocol: int = PROTOCOL
    offer: Offer = field(default_factory=Offer)


@dataclass(frozen=True)
class Refusal:
    reason: str
    bad_input: bool
    undecided: bool = False


@dataclass(frozen=True)
class Describe:
    run: str
    layout: Layout
    precision: Precision
    min_support: Amount
    noise: Noise = 0.0
    epsilon: Annotated[float, Is(least=0, most=1e6)] = 0.0
    delta: Annotated[float, Is(least=1e-100, most=0.5)] = 1e-6
    job: Job = field(default_factory=Job)


@dataclass(frozen=True)
class Shape:
    name: str
    ties: Annotated[float, Is(least=0, most=1)]
    sign: Annotated[int, Is(least=-1, most=1)]
    two_valued: bool
    values: tuple[float, ...]
    zeros: Annotated[float, Is(least=0, most=1)] = 0.0
    other_ties: Annotated[float, Is(least=0, most=1)] = 0.0
    kind: Kind = "auto"
    weight: Annotated[float, Is(least=1e-3, most=1e3)] = 1.0
    by_row: bool = False


@dataclass(frozen=True)
class Description:
    objects: Annotated[int, Is(least=0, most=1 << 40)]
    labelled: Annotated[int, Is(least=0, most=1 << 40)]
    features: tuple[Feature, ...]
    shapes: tuple[Shape, ...]
    classes: tuple[str, ...]
    notes: tuple[str, ...]
    fingerprint: str = ""
    version: bytes = b""
    member: Member = field(default_factory=Member)
    noise: Noise = 0.0
    budget: Amount = 0.0
    whole_noise: bool = False
    min_support: Amount = 0.0
    total_weight: Annotated[float, Is(least=0, most=1 << 40)] = 0.0
    described: tuple[Feature, ...] = ()
    unmatched: tuple[str, ...] = ()
    offsets: Noise = 0.0


@dataclass(frozen=True)
class Question:
    query: Query
    noise: Noise
    classes: tuple[str, ...] = ()
    included: bool = True

    @cached_property
    def digest(self) -> bytes:
        return digest(self)

    @cached_property
    def rules(self) -> Statistics:
        return self.query.statistics()

    @cached_property
    def loss(self) -> float:
        """Of privacy, if it is answered."""
        return statistics.loss(self.rules, self.noise)


@dataclass(frozen=True)
class Ask:
    questions: tuple[Question, ...]
    rings: tuple[Ring, ...] = ()
    digests: bytes = b""


@dataclass(frozen=True)
class Answer:
    masked: Annotated[Integers, Is("summed", types="uint64")]
    own: Annotated[Integers, Is("own", types="int64")]
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Clusters:
    class_names: tuple[str, ...]
    classes: Classes


@dataclass(frozen=True)
class Conclude:
    summary: str
    abandoned: bool = False


@dataclass(frozen=True)
class Farewell:
    pass


Request: TypeAlias = Describe | Ask | ColumnsRequest | Conclude
Reply: TypeAlias = Hello | Refusal | Description | Answer | ColumnsReply | Farewell

ANSWERS: dict[type, type] = {
    Describe: Description,
    Ask: Answer,
    **columns.ANSWERS,
    Conclude: Farewell,
}


def is_set_up(request: Request | None) -> bool:
    """Whether a request builds a site's state. Any other can be repeated or skipped without changing it."""
    if isinstance(request, Ask):
        return bool(request.rings) or any(isinstance(asked.query, queries.SetUp) for asked in request.questions)
    return isinstance(request, Describe | ColumnsSetUp)


def request_digest(request: Request) -> bytes:
    if isinstance(request, Ask):  # its questions are large, and keep their digests
        return digest((request.rings, request.digests, tuple(question.digest for question in request.questions)))
    return digest(request)


def ask_digest(ring: Ring | None, encoding: bytes, questions: Sequence[bytes]) -> bytes:
    """Of all that fixes an answer, beside the site's table: its ring, and the digests of its `Encode` and questions."""
    place = f"{ring.place} {ring.sites} {ring.versions.hex()}" if ring else ""
    return hashlib.sha256(f"{place} {encoding.hex()} {b''.join(questions).hex()}".encode()).digest()
