"""The messages of job.proto as Python values. That file says what each field means."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

Relation: TypeAlias = Literal["=", "!=", "<", "<=", ">", ">="]

MAX_CONDITIONS = 20


@dataclass(frozen=True)
class Condition:
    column: str
    relation: Relation
    values: tuple[str, ...]

    def __str__(self) -> str:
        return f"{self.column} {self.relation} {' | '.join(self.values)}"


@dataclass(frozen=True)
class Merger:
    column: str
    name: str
    levels: tuple[str, ...]


@dataclass(frozen=True)
class Job:
    name: str = ""
    features: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    subgroup: tuple[Condition, ...] = ()
    mergers: tuple[Merger, ...] = ()
    analyst: str = ""
    method: str = ""

    @property
    def regroups(self) -> bool:
        """Whether it changes which objects enter a sum, so that two jobs' sums could differ by a few."""
        return bool(self.subgroup or self.mergers)


@dataclass(frozen=True)
class Offer:
    layouts: tuple[str, ...] = ()
    features: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    subgroups: tuple[str, ...] = ()
    approval: bool = False
    undecided: tuple[str, ...] = ()
