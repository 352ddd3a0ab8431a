"""The messages of columns.proto as Python values. That file says what each field means."""

import hashlib
from dataclasses import dataclass, replace
from typing import Annotated, TypeAlias

from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.protocol.basics import Amount, Ring
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.queries.describing import Commission
from s2cfcm_common.settings.method import MAX_CLUSTERS, MAX_SITES, Init, Metric

FOLDS = 4  # into which the columns layout deals the labels
MAX_COUNT = 24  # of clusters that evidence can choose
PATIENCE = 3  # counts that are tried past the best

Tally: TypeAlias = Annotated[int, Is(least=0, most=1 << 40)]
Share: TypeAlias = Annotated[float, Is(least=0, most=1.001)]
Sizes: TypeAlias = Annotated[Integers, Is("clusters", 0, 1 << 40, "int64")]


@dataclass(frozen=True)
class ListIds:
    classes: tuple[str, ...]
    model: str = ""


@dataclass(frozen=True)
class Pseudonyms:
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
    holders: Annotated[Integers, Is("objects", 1, MAX_SITES, "int32")]
    counted: Annotated[Flags, Is("objects", types="bool")]
    voters: Annotated[int, Is(least=0, most=MAX_SITES)]
    digests: bytes = b""


@dataclass(frozen=True)
class Sample:
    votes: Total
    labelled_share: Share
    unlabelled_share: Share


@dataclass(frozen=True)
class Sampled:
    ids: Annotated[Integers, Is("sampled", types="uint64", rising=True)]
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
    clusters: Annotated[int, Is(least=0, most=MAX_CLUSTERS)]
    init: Init
    seed: int
    digests: bytes = b""


@dataclass(frozen=True)
class Maximise:
    groups: Total
    clusters: Annotated[int, Is(least=1, most=MAX_CLUSTERS)]
    influence: Amount
    gain: Amount
    digests: bytes = b""


@dataclass(frozen=True)
class Expect:
    evidence: Total


@dataclass(frozen=True)
class Costs:
    fit: float
    baseline: float
    shrinkage: float
    partition: float
    agreement: Amount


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
    alone: Tally = 0
    together: Tally = 0
    added: int = 0
    unrelated: bool = False


@dataclass(frozen=True)
class Score:
    first: Tally
    count: Tally
    digests: bytes = b""


@dataclass(frozen=True)
class ColumnsFinish:
    total: Total
    commission: Commission


@dataclass(frozen=True)
class FinalStatistics:
    sizes: Sizes
    counted: Sizes
    entropy: float
    squares: Amount
    tables: str = ""


Summed: TypeAlias = Align | Embed | Group | Maximise | Regress | Score
"""The requests that a `Part` of a sum answers."""
ColumnsSetUp: TypeAlias = ListIds | Align | Sample | Prepare | Embed | Group | Maximise | Expect | Regress | Calibrate
ColumnsRequest: TypeAlias = ColumnsSetUp | Score | ColumnsFinish
ColumnsReply: TypeAlias = Pseudonyms | Part | Sampled | Costs | Hits | FinalStatistics

ANSWERS: dict[type, type] = {
    ListIds: Pseudonyms,
    Sample: Sampled,
    Expect: Costs,
    Calibrate: Hits,
    **dict.fromkeys((Align, Prepare, Embed, Group, Maximise, Regress, Score), Part),
    ColumnsFinish: FinalStatistics,
}


def chained_digest(earlier: bytes, request: ColumnsRequest) -> bytes:
    """Of all that fixes a site's answer in columns, beside its table: this request, and the set-up before it."""
    bare = replace(request, digests=b"") if isinstance(request, Summed) else request
    return hashlib.sha256(earlier + digest(bare)).digest()
