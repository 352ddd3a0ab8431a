"""An algorithm says `result = yield from ask(query)`. `together` lets several share their exchanges."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.queries import Query

Given = TypeVar("Given")
Returned = TypeVar("Returned")


@dataclass(frozen=True)
class Step:
    """One round of descent. The terms add up to J."""

    stage: str
    terms: dict[str, float]
    restarted: bool  # J is not comparable with the round before
    influence: Floats  # (sites,)

    @property
    def objective(self) -> float:
        return sum(self.terms.values())


@dataclass(frozen=True)
class Inquiry:
    queries: Query | Sequence[Query]  # one for all sites, or each site's own
    share: float  # of the run's privacy budget, if it has one
    classes: tuple[str, ...] = ()
    included: Flags | None = None  # the sites whose objects count in the sums; by default all


@dataclass(frozen=True)
class Result:
    """A query's statistics by name: a total, or each site's own along a first axis."""

    kind: str
    values: dict[str, Any]
    noise: dict[str, float]  # the standard deviation in a cell
    notes: tuple[tuple[str, ...], ...] = ()  # each site's, in answer to `Encode`

    def __getitem__(self, name: str) -> Floats:
        value: Floats = self.values[name]
        return value


Steps: TypeAlias = Generator[list[Inquiry] | Step, Any, Returned]


def ask(
    queries: Query | Sequence[Query], share: float, classes: tuple[str, ...] = (), included: Flags | None = None
) -> Steps[Result]:
    results: list[Result] = yield [Inquiry(queries, share, classes, included)]
    return results[0]


def for_each(make: Callable[[Given], Returned], each_sites: Sequence[Given]) -> list[Returned]:
    """Sites that share one object get one in return, so that it is made, hashed and sized only once."""
    made = {key: make(own) for key, own in {id(own): own for own in each_sites}.items()}
    return [made[id(own)] for own in each_sites]


def together(*algorithms: Steps[Any]) -> Steps[list[Any]]:
    """Run algorithms side by side, and return what each returns."""
    returned: list[Any] = [None] * len(algorithms)
    sending: dict[int, Any] = dict.fromkeys(range(len(algorithms)))
    while True:
        waiting: dict[int, list[Inquiry]] = {}
        for place, value in sending.items():
            try:
                action = algorithms[place].send(value)
                while isinstance(action, Step):
                    yield action
                    action = algorithms[place].send(None)
                waiting[place] = action
            except StopIteration as end:
                returned[place] = end.value
        if not waiting:
            return returned
        results = iter((yield [inquiry for inquiries in waiting.values() for inquiry in inquiries]))
        sending = {place: [next(results) for _ in inquiries] for place, inquiries in waiting.items()}


def finished(value: Returned) -> Steps[Returned]:
    """An algorithm that has nothing to ask."""
    yield from ()
    return value
