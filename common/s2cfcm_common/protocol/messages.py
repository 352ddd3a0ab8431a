"""The messages of federation.proto as Python values. That file says what each field means."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from s2cfcm_common import queries
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.features import Feature
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.queries import Query
from s2cfcm_common.settings.method import MOST_CLUSTERS, MOST_SITES, Init, Layout, Metric, Precision
from s2cfcm_common.settings.schema import Kind

PROTOCOL = 2
_NUMBERS = int, float, np.integer, np.floating, np.bool_

Amount: TypeAlias = Annotated[float, Is(least=0)]
Noise: TypeAlias = Annotated[float, Is(least=0, most=1e12)]
Count: TypeAlias = Annotated[int, Is(least=0, most=2 * MOST_CLUSTERS)]
Amounts: TypeAlias = Annotated[Floats, Is("clusters", 0)]
Classes: TypeAlias = Annotated[Integers, Is("clusters", 0, 2 * MOST_CLUSTERS, "int64")]
Partition: TypeAlias = Annotated[Floats, Is("objects clusters", 0, 1.001, "float32")]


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
class Receipt:
    sizes: Annotated[Integers, Is("clusters", 0, types="int64")]
    entropy: float
    squares: Amounts
    scatter: Amounts


@dataclass(frozen=True)
class Conclude:
    summary: str


@dataclass(frozen=True)
class Farewell:
    pass


@dataclass(frozen=True)
class Enlist:
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Roster:
    ids: Annotated[Integers, Is("objects", types="uint64", rising=True)]
    labels: Annotated[Integers, Is("objects", -1, "classes", "int32")]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    groups: Count
    init: Init
    seed: int


@dataclass(frozen=True)
class ColumnsRound:
    targets: Partition
    weights: Annotated[Floats, Is("objects", 0, 1)]
    heard: Amount
    anchor: Amount
    shrinkage: Amount
    metric: Metric
    parts: Annotated[int, Is(least=1, most=64)]


@dataclass(frozen=True)
class Memberships:
    codes: Annotated[Integers, Is("objects prototypes", types="uint8")]
    step: Annotated[float, Is(least=0, most=8)]
    coarse: bool
    nearest_cost: float
    shrinkage_cost: float
    anchor: Amount


@dataclass(frozen=True)
class ColumnsFinish:
    clusters: Clusters
    result: ColumnsRound
    shares: Annotated[Floats, Is("clusters", 1e-300, 1.001)]


ColumnsRequest: TypeAlias = Enlist | Group | ColumnsRound | ColumnsFinish
Request: TypeAlias = Describe | Ask | ColumnsRequest | Conclude
Reply: TypeAlias = Hello | Refusal | Description | Answer | Roster | Memberships | Receipt | Farewell

ANSWERS: dict[type, type] = {
    Describe: Description,
    Ask: Answer,
    Enlist: Roster,
    Group: Memberships,
    ColumnsRound: Memberships,
    ColumnsFinish: Receipt,
    Conclude: Farewell,
}


def is_set_up(request: Request | None) -> bool:
    """Whether a request builds a site's state. Any other can be repeated or skipped without changing it."""
    if isinstance(request, Ask):
        return bool(request.rings) or any(isinstance(asked.query, queries.SetUp) for asked in request.questions)
    return isinstance(request, Describe | Enlist)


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
