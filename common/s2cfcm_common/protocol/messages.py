"""The messages of federation.proto as Python values. That file says what each field means."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.protocol.forms import Is
from s2cfcm_common.settings.method import MOST_CLUSTERS, Init, Layout, Metric, Precision
from s2cfcm_common.settings.policy import Tool

PROTOCOL = 1
_FAR = 1e4  # on a scale that clips objects at 6

Amount: TypeAlias = Annotated[float, Is(least=0)]
Positive: TypeAlias = Annotated[float, Is(least=1e-150)]
Count: TypeAlias = Annotated[int, Is(least=0, most=2 * MOST_CLUSTERS)]
Centres: TypeAlias = Annotated[Floats, Is("clusters features", -_FAR, _FAR)]
ByCluster: TypeAlias = Annotated[Floats, Is("clusters")]
Amounts: TypeAlias = Annotated[Floats, Is("clusters", 0)]
Classes: TypeAlias = Annotated[Integers, Is("clusters", 0, 2 * MOST_CLUSTERS, "int64")]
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
    classes: Classes


@dataclass(frozen=True)
class Verdict:
    tested: int = 0
    right_alone: int = 0
    right_together: int = 0
    kept_own_model: bool = False


@dataclass(frozen=True)
class Receipt:
    sizes: Annotated[Integers, Is("clusters", 0, types="int64")]
    verdict: Verdict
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
class Prototypes:
    clusters: Annotated[Integers, Is("prototypes", 0, 2 * MOST_CLUSTERS, "int64")]
    mass: Annotated[Floats, Is("prototypes", 0)]
    centres: Annotated[Floats, Is("prototypes features", -_FAR, _FAR)]
    support: Annotated[Floats, Is("prototypes", 0)]


@dataclass(frozen=True)
class Consult:
    tool: Tool
    features: tuple[Feature, ...]
    peaks: Count
    seed: int


@dataclass(frozen=True)
class Prepare:
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    peaks: Count
    init: Init
    seed: int


@dataclass(frozen=True)
class Offer:
    groups: Prototypes
    peaks: Prototypes
    within: Square
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Judge:
    centres: Annotated[Floats, Is("groups features", -_FAR, _FAR)]
    classes: Annotated[Integers, Is("groups", 0, "classes", "int64")]
    say: Annotated[Floats, Is("groups", 0, 1)]


@dataclass(frozen=True)
class Judgement:
    by_means: Amount
    by_neighbours: Amount
    tested: Amount


@dataclass(frozen=True)
class Pull:
    own: float
    other: float


@dataclass(frozen=True)
class Start:
    classes: Classes
    centres: Centres


@dataclass(frozen=True)
class Weigh:
    supervisions: Annotated[Floats, Is("weighings", 0, rising=True)]
    starts: tuple[Start, ...]
    pull: Pull
    fuzziness: Positive


@dataclass(frozen=True)
class Moments:
    weights: Annotated[Floats, Is("weighings", 0)]
    second: Annotated[Floats, Is("weighings features features", -(_FAR**2), _FAR**2)]
    variances: Annotated[Floats, Is("designs", 0)]


@dataclass(frozen=True)
class Scoring:
    weighing: int
    clusters: Annotated[Integers, Is("open", 0, 2 * MOST_CLUSTERS, "int64", rising=True)]
    classes: Annotated[Integers, Is("open", 0, 2 * MOST_CLUSTERS, "int64")]
    coefficients: Annotated[Floats, Is("open features")]
    bias: Annotated[Floats, Is("open")]


@dataclass(frozen=True)
class RowsRound:
    scorings: tuple[Scoring, ...]


@dataclass(frozen=True)
class Summed:
    prototypes: Prototypes
    entropy: float
    label_cost: float


@dataclass(frozen=True)
class RowsReply:
    sums: tuple[Summed, ...]


@dataclass(frozen=True)
class Design:
    classes: Classes
    start: Centres
    founders: Amounts
    class_shares: Amounts
    objects: Annotated[int, Is(least=1)]
    tie: Amount
    shrinkage: Amount
    anchor: Positive
    width: Positive
    metric: Metric


@dataclass(frozen=True)
class Trial:
    design: Design
    scoring: Scoring
    mass: Amounts
    first: Centres
    second: Square
    own_mass: Amounts
    part: Annotated[float, Is(least=0, most=1.001)]
    founded: Annotated[Integers, Is("groups", -1, "clusters", "int64")]


@dataclass(frozen=True)
class Validate:
    trials: tuple[Trial, ...]


@dataclass(frozen=True)
class Validation:
    tested: int
    gaps: Annotated[Floats, Is("designs")]
    squares: Annotated[Floats, Is("designs", 0)]


@dataclass(frozen=True)
class RowsFinish:
    clusters: Clusters
    centres: Centres
    coefficients: Coefficients
    bias: ByCluster
    precision: Square
    trial: tuple[Trial, ...]
    suspect: bool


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


RowsRequest: TypeAlias = Prepare | Judge | Weigh | RowsRound | Validate | RowsFinish | InducedRound | InducedFinish
ColumnsRequest: TypeAlias = Enlist | Group | ColumnsRound | ColumnsFinish
Request: TypeAlias = Describe | Consult | RowsRequest | ColumnsRequest | Conclude
SetUp: TypeAlias = Describe | Consult | Prepare | Weigh | Enlist
"""The requests that build a site's state. Any other can be repeated or skipped without changing it."""
Reply: TypeAlias = (
    Hello
    | Refusal
    | Description
    | Prototypes
    | Offer
    | Moments
    | Validation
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
    Consult: Prototypes,
    Prepare: Offer,
    Weigh: Moments,
    Validate: Validation,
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
    return size
