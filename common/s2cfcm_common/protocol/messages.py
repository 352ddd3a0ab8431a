"""The messages of federation.proto as Python values. That file says what each field means."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, is_dataclass
from typing import Any, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Floats, Integers

PROTOCOL = 1


@dataclass(frozen=True)
class Hello:
    protocol: int = PROTOCOL


@dataclass(frozen=True)
class Describe:
    layout: str
    precision: str
    min_support: float


@dataclass(frozen=True)
class Feature:
    name: str
    categorical: bool = False
    categories: tuple[str, ...] = ()
    support: int = 0
    mean: float = 0.0
    variance: float = 0.0


@dataclass(frozen=True)
class Description:
    objects: int
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    labelled: tuple[int, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Clusters:
    class_names: tuple[str, ...]
    classes: Integers  # (clusters,)


@dataclass(frozen=True)
class Receipt:
    sizes: Integers  # (clusters,)


@dataclass(frozen=True)
class Prototypes:
    clusters: Integers  # (prototypes,)
    mass: Floats  # (prototypes,)
    centres: Floats  # (prototypes, features)
    support: Floats  # (prototypes,)


@dataclass(frozen=True)
class Prepare:
    features: tuple[Feature, ...]
    classes: tuple[str, ...]
    peaks: int


@dataclass(frozen=True)
class Offer:
    class_means: Prototypes
    peaks: Prototypes
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Supervision:
    weight: float
    own: float
    other: float


@dataclass(frozen=True)
class Weigh:
    clusters: Clusters
    centres: Floats  # (clusters, features)
    supervision: Supervision
    fuzziness: float


@dataclass(frozen=True)
class Moment:
    weight: float
    second: Floats  # (features, features)
    variance: float


@dataclass(frozen=True)
class RowsRound:
    clusters: Integers  # (open,)
    coefficients: Floats  # (open, features)
    bias: Floats  # (open,)


@dataclass(frozen=True)
class RowsReply:
    prototypes: Prototypes
    entropy: float
    label_cost: float


@dataclass(frozen=True)
class Judge:
    centres: Floats  # (peers, clusters, features)
    precision: Floats  # (features, features)


@dataclass(frozen=True)
class Judgement:
    surprise: Floats  # (peers,)


@dataclass(frozen=True)
class RowsFinish:
    centres: Floats  # (clusters, features)
    coefficients: Floats  # (clusters, features)
    bias: Floats  # (clusters,)
    precision: Floats  # (features, features)


@dataclass(frozen=True)
class Enlist:
    classes: tuple[str, ...]


@dataclass(frozen=True)
class Roster:
    ids: Integers  # (objects,)
    labels: Integers  # (objects,)
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Group:
    groups: int


@dataclass(frozen=True)
class ColumnsRound:
    targets: Floats  # (objects, clusters)
    weights: Floats  # (objects,)
    heard: float
    anchor: float
    shrinkage: float
    metric: str


@dataclass(frozen=True)
class Memberships:
    codes: Integers  # (objects, clusters)
    step: float
    coarse: bool
    nearest_cost: float
    shrinkage_cost: float
    anchor: float


@dataclass(frozen=True)
class ColumnsFinish:
    clusters: Clusters
    last: ColumnsRound
    memberships: Floats  # (objects, clusters)
    shares: Floats  # (clusters,)


RowsRequest: TypeAlias = Prepare | Weigh | RowsRound | Judge | RowsFinish
ColumnsRequest: TypeAlias = Enlist | Group | ColumnsRound | ColumnsFinish
Request: TypeAlias = Describe | RowsRequest | ColumnsRequest
Reply: TypeAlias = Hello | Description | Offer | Moment | RowsReply | Judgement | Roster | Memberships | Receipt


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
