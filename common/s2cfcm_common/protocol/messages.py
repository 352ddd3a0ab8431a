"""The messages of federation.proto as Python values. That file says what each field means."""

from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.settings.method import MOST_CLUSTERS, Init, Layout, Metric, Precision

PROTOCOL = 1
_FAR = 1e4  # on a scale that clips objects at 6

Amount: TypeAlias = Annotated[float, Is(least=0)]
Positive: TypeAlias = Annotated[float, Is(least=1e-150)]
Count: TypeAlias = Annotated[int, Is(least=0, most=2 * MOST_CLUSTERS)]
Centres: TypeAlias = Annotated[Floats, Is("clusters features", -_FAR, _FAR)]
ByCluster: TypeAlias = Annotated[Floats, Is("clusters")]
Coefficients: TypeAlias = Annotated[Floats, Is("clusters features")]
Square: TypeAlias = Annotated[Floats, Is("features features")]
Partition: TypeAlias = Annotated[Floats, Is("objects clusters", 0, 1.001, "float32")]
PeerCentres: TypeAlias = Annotated[Floats, Is("peers clusters features", -_FAR, _FAR)]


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


@dataclass(frozen=True)
class Feature:
    name: str
    categorical: bool = False
    categories: tuple[str, ...] = ()
    support: int = 0
    mean: float = 0.0
    variance: Annotated[float, Is(least=0, most=1e300)] = 0.0


@dataclass(frozen=True)
class Description:
    objects: Annotated[int, Is(least=1, most=1 << 40)]
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    labelled: tuple[int, ...]
    notes: tuple[str, ...]
    fingerprint: str


@dataclass(frozen=True)
class Clusters:
    class_names: tuple[str, ...]
    classes: Annotated[Integers, Is("clusters", 0, MOST_CLUSTERS, "int64")]


@dataclass(frozen=True)
class Receipt:
    sizes: Annotated[Integers, Is("clusters", 0, types="int64")]


@dataclass(frozen=True)
class Conclude:
    summary: str


@dataclass(frozen=True)
class Farewell:
    pass


@dataclass(frozen=True)
class Prototypes:
    clusters: Annotated[Integers, Is("prototypes", 0, 2 * MOST_CLUSTERS, "int64")]
    mass: Annotated[Floats, Is("prototypes", 0)]
    centres: Annotated[Floats, Is("prototypes features", -_FAR, _FAR)]
    support: Annotated[Floats, Is("prototypes", 0)]


@dataclass(frozen=True)
class Prepare:
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    peaks: Count
    init: Init
    seed: int


@dataclass(frozen=True)
class Offer:
    class_means: Prototypes
    peaks: Prototypes
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Supervision:
    weight: Amount
    own: float
    other: float


@dataclass(frozen=True)
class Weigh:
    clusters: Clusters
    centres: Centres
    supervision: Supervision
    fuzziness: Positive


@dataclass(frozen=True)
class Moment:
    weight: Amount
    second: Square
    variance: Amount


@dataclass(frozen=True)
class RowsRound:
    clusters: Annotated[Integers, Is("clusters", 0, MOST_CLUSTERS, "int64", rising=True)]
    coefficients: Coefficients
    bias: ByCluster


@dataclass(frozen=True)
class RowsReply:
    prototypes: Prototypes
    entropy: float
    label_cost: float


@dataclass(frozen=True)
class Judge:
    centres: PeerCentres
    precision: Square


@dataclass(frozen=True)
class Judgement:
    surprise: Annotated[Floats, Is("peers")]


@dataclass(frozen=True)
class RowsFinish:
    centres: Centres
    coefficients: Coefficients
    bias: ByCluster
    precision: Square


@dataclass(frozen=True)
class InducedRound:
    clusters: Clusters
    centres: Centres
    peers: PeerCentres
    beta: Annotated[Floats, Is("peers", 0, 1.001)]
    supervision: Amount
    label_noise: Annotated[float, Is(least=1e-300, most=0.5)]
    fuzziness: Positive


@dataclass(frozen=True)
class InducedReply:
    prototypes: Prototypes
    disagreement: Annotated[Floats, Is("peers")]
    unsupervised: float
    label_cost: float


@dataclass(frozen=True)
class InducedFinish:
    last: InducedRound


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


@dataclass(frozen=True)
class Memberships:
    codes: Annotated[Integers, Is("objects clusters", types="uint8")]
    step: Annotated[float, Is(least=0, most=8)]
    coarse: bool
    nearest_cost: float
    shrinkage_cost: float
    anchor: Amount


@dataclass(frozen=True)
class ColumnsFinish:
    clusters: Clusters
    last: ColumnsRound
    memberships: Partition
    shares: Annotated[Floats, Is("clusters", 1e-300, 1.001)]


RowsRequest: TypeAlias = Prepare | Weigh | RowsRound | Judge | RowsFinish | InducedRound | InducedFinish
ColumnsRequest: TypeAlias = Enlist | Group | ColumnsRound | ColumnsFinish
Request: TypeAlias = Describe | RowsRequest | ColumnsRequest | Conclude
SetUp: TypeAlias = Describe | Prepare | Weigh | Enlist
"""The requests that build a site's state. Any other can be repeated or skipped without changing it."""
Reply: TypeAlias = (
    Hello
    | Refusal
    | Description
    | Offer
    | Moment
    | RowsReply
    | Judgement
    | InducedReply
    | Roster
    | Memberships
    | Receipt
    | Farewell
)

ANSWERS: dict[type, type] = {
    Describe: Description,
    Prepare: Offer,
    Weigh: Moment,
    RowsRound: RowsReply,
    Judge: Judgement,
    RowsFinish: Receipt,
    InducedRound: InducedReply,
    InducedFinish: Receipt,
    Enlist: Roster,
    Group: Memberships,
    ColumnsRound: Memberships,
    ColumnsFinish: Receipt,
    Conclude: Farewell,
}


def parts(message: Any) -> Iterator[Any]:
    """A message and everything nested in it."""
    yield message
    for part in vars(message).values() if is_dataclass(message) else message if type(message) is tuple else ():
        yield from parts(part)


def payload_bytes(message: Request | Reply) -> int:
    """The size of a message's numbers and text, without the transport's framing."""
    size = 0
    for part in parts(message):
        if isinstance(part, np.ndarray):
            size += part.nbytes
        elif isinstance(part, str):
            size += len(part.encode())
        elif isinstance(part, int | float):
            size += 8
    return size
