"""The messages of federation.proto as Python values. That file says what each field means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, TypeAlias

import numpy as np

from s2cfcm_common import queries
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.features import Feature
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.queries import Query
from s2cfcm_common.settings.method import MOST_CLUSTERS, MOST_SITES, Init, Layout, Metric, Precision
from s2cfcm_common.settings.schema import Kind

PROTOCOL = 2
FOLDS = 4  # into which the columns layout deals the labels
_NUMBERS = int, float, np.integer, np.floating, np.bool_

Amount: TypeAlias = Annotated[float, Is(least=0)]
Noise: TypeAlias = Annotated[float, Is(least=0, most=1e12)]
Amounts: TypeAlias = Annotated[Floats, Is("clusters", 0)]
Classes: TypeAlias = Annotated[Integers, Is("clusters", 0, 2 * MOST_CLUSTERS, "int64")]
Tally: TypeAlias = Annotated[int, Is(least=0, most=1 << 40)]
Share: TypeAlias = Annotated[float, Is(least=0, most=1.001)]
Sizes: TypeAlias = Annotated[Integers, Is("clusters", 0, 1 << 40, "int64")]


@dataclass(frozen=True)
class Hello:
    protocol: int = PROTOCOL


@dataclass(frozen=True)
class Refusal:
    reason: str
    bad_input: bool


@dataclass(frozen=True)
class Describe:
    run: str
    layout: Layout
    precision: Precision
    min_support: Amount
    noise: Noise = 0.0
    epsilon: Annotated[float, Is(least=0, most=1e6)] = 0.0
    delta: Annotated[float, Is(least=1e-100, most=0.5)] = 1e-6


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
class Member:
    name: str = ""
    key: bytes = b""
    signature: bytes = b""
    certificates: bytes = b""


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
    member: Member = Member()
    noise: Noise = 0.0
    budget: Amount = 0.0
    whole_noise: bool = False
    min_support: Amount = 0.0
    total_weight: Annotated[float, Is(least=0, most=1 << 40)] = 0.0


@dataclass(frozen=True)
class Ring:
    sites: Annotated[int, Is(least=1, most=MOST_SITES)]
    place: Annotated[int, Is(least=0, most=MOST_SITES)]
    versions: bytes
    neighbours: tuple[Member, ...]


@dataclass(frozen=True)
class Question:
    query: Query
    noise: Noise
    classes: tuple[str, ...] = ()
    included: bool = True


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


@dataclass(frozen=True)
class Farewell:
    pass


@dataclass(frozen=True)
class Enlist:
    classes: tuple[str, ...]
    model: str = ""


@dataclass(frozen=True)
class Roster:
    ids: Annotated[Integers, Is("objects", types="uint64", rising=True)]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Rows:
    count: Annotated[int, Is(least=0, most=(1 << 31) - 1)]
    places: Annotated[Integers, Is("held", 0, types="int32")]


@dataclass(frozen=True)
class Total:
    words: Annotated[Integers, Is("held words", types="uint64")]
    block: Annotated[int, Is(least=1, most=1 << 31)] = 1
    contexts: bytes = b""


@dataclass(frozen=True)
class Part:
    masked: Annotated[Integers, Is("summed", types="uint64")]
    bic: Annotated[Floats, Is("counts")]


@dataclass(frozen=True)
class Align:
    ring: Ring
    rows: Rows
    holders: Annotated[Integers, Is("objects", 1, MOST_SITES, "int32")]
    counted: Annotated[Flags, Is("objects", types="bool")]
    voters: Annotated[int, Is(least=0, most=MOST_SITES)]
    digests: bytes = b""


@dataclass(frozen=True)
class Sample:
    votes: Total
    labelled_share: Share
    unlabelled_share: Share


@dataclass(frozen=True)
class Sampled:
    chosen: Annotated[Flags, Is("objects", types="bool")]
    labelled: Tally
    labelled_chosen: Tally
    disputed: Tally


@dataclass(frozen=True)
class Prepare:
    rows: Rows
    folds: Annotated[int, Is(least=0, most=FOLDS)]
    supervision: Amount
    total_weight: Annotated[float, Is(least=1)]
    pull: Annotated[float, Is(least=0, most=1e4)]
    shrinkage: Amount
    metric: Metric


@dataclass(frozen=True)
class Embed:
    digests: bytes = b""


@dataclass(frozen=True)
class Group:
    embedding: Total
    leads: bool
    clusters: Annotated[int, Is(least=0, most=MOST_CLUSTERS)]
    init: Init
    seed: int
    digests: bytes = b""


@dataclass(frozen=True)
class Maximise:
    groups: Total
    clusters: Annotated[int, Is(least=1, most=MOST_CLUSTERS)]
    heard: Amount
    gain: Amount
    digests: bytes = b""


@dataclass(frozen=True)
class Expect:
    evidence: Total
    shares: Annotated[Floats, Is("clusters", 1e-300, 1.001)]


@dataclass(frozen=True)
class Costs:
    fit: float
    baseline: float
    shrinkage: float
    entropy: float
    agreement: Amount
    mass: Amounts


@dataclass(frozen=True)
class Regress:
    scores: Total
    momentum: Share
    digests: bytes = b""


@dataclass(frozen=True)
class Calibrate:
    scores: Total


@dataclass(frozen=True)
class Hits:
    tested: Tally = 0
    commonest: Tally = 0
    alone: Tally = 0
    together: Tally = 0
    added: int = 0


@dataclass(frozen=True)
class Score:
    first: Tally
    count: Tally
    digests: bytes = b""


@dataclass(frozen=True)
class ColumnsFinish:
    total: Total


@dataclass(frozen=True)
class Receipt:
    sizes: Sizes
    counted: Sizes
    entropy: float
    squares: Amounts


Summed: TypeAlias = Align | Embed | Group | Maximise | Regress | Score
"""The requests that a `Part` of a sum answers."""
ColumnsSetUp: TypeAlias = Enlist | Align | Sample | Prepare | Embed | Group | Maximise | Expect | Regress | Calibrate
ColumnsRequest: TypeAlias = ColumnsSetUp | Score | ColumnsFinish
Request: TypeAlias = Describe | Ask | ColumnsRequest | Conclude
Reply: TypeAlias = Hello | Refusal | Description | Answer | Roster | Part | Sampled | Costs | Hits | Receipt | Farewell

ANSWERS: dict[type, type] = {
    Describe: Description,
    Ask: Answer,
    Enlist: Roster,
    Sample: Sampled,
    Expect: Costs,
    Calibrate: Hits,
    **dict.fromkeys((Align, Prepare, Embed, Group, Maximise, Regress, Score), Part),
    ColumnsFinish: Receipt,
    Conclude: Farewell,
}


def is_set_up(request: Request | None) -> bool:
    """Whether a request builds a site's state. Any other can be repeated or skipped without changing it."""
    if isinstance(request, Ask):
        return bool(request.rings) or any(isinstance(asked.query, queries.SetUp) for asked in request.questions)
    return isinstance(request, Describe | ColumnsSetUp)


def digest(message: Any) -> bytes:
    """The SHA-256 of a message's content. Messages that differ in any field or shape differ in this."""
    content = hashlib.sha256()
    for part in parts(message):
        if type(part) is np.ndarray:
            content.update(repr(part.shape).encode())
            content.update(np.ascontiguousarray(part).data)
        elif isinstance(part, _NUMBERS):  # a number is the same on either side of the wire, whatever its type
            is_exact = not isinstance(part, int) or float(part) == part
            content.update((float(part).hex() if is_exact else str(part)).encode())
        elif isinstance(part, str | bytes):
            content.update(repr(str(part) if isinstance(part, str) else part).encode())
        else:
            content.update(f"({len(part)}".encode() if type(part) is tuple else type(part).__name__.encode())
        content.update(b"\0")
    return content.digest()


def ask_digest(ring: Ring | None, encoding: bytes, questions: Sequence[bytes]) -> bytes:
    """Of all that fixes an answer, beside the site's table: its ring, and the digests of its `Encode` and questions."""
    place = f"{ring.place} {ring.sites} {ring.versions.hex()}" if ring else ""
    return hashlib.sha256(f"{place} {encoding.hex()} {b''.join(questions).hex()}".encode()).digest()


def chained_digest(earlier: bytes, request: ColumnsRequest) -> bytes:
    """Of all that fixes a site's answer in columns, beside its table: this request, and the set-up before it."""
    bare = replace(request, digests=b"") if isinstance(request, Summed) else request
    return hashlib.sha256(earlier + digest(bare)).digest()


def parts(message: Any, found: list[Any] | None = None) -> list[Any]:
    """A message and everything nested in it, in the order of the fields."""
    found = [] if found is None else found
    found.append(message)
    for part in message if type(message) is tuple else vars(message).values():
        if type(part) is tuple or hasattr(part, "__dict__"):
            parts(part, found)
        else:
            found.append(part)
    return found


def payload_bytes(everything: list[Any]) -> int:
    """The size of the numbers and text among a message's `parts`, without the transport's framing."""
    size = 0
    for part in everything:
        if type(part) is np.ndarray:
            size += part.nbytes
        elif isinstance(part, (int, float)):
            size += 8
        elif isinstance(part, str):
            size += len(part.encode())
        elif isinstance(part, bytes):
            size += len(part)
    return size
