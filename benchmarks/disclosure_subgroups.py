"""Do two subgroups show the person between them? python benchmarks/disclosure_subgroups.py [--people 40]

The reader is an analyst who also runs the coordinator, and so sees one site's own sums. They know the person's `key`,
which is unique, and ask each sum twenty times in other words, as twenty runs would. The site keeps its ledger.
"""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from unittest import mock

import numpy as np
import polars as pl

from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Variable
from s2cfcm_common.mixture import priors
from s2cfcm_common.protocol.job import Job
from s2cfcm_common.queries.algorithms import ask, together
from s2cfcm_common.queries.describing import Grid, Partition, Tabulate, TabulatedColumn
from s2cfcm_common.queries.fitting import EStep
from s2cfcm_common.queries.preparing import Encode
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.aggregation import Aggregator
from s2cfcm_coordinator.driver import State, run_algorithm
from s2cfcm_coordinator.opening import describe
from s2cfcm_coordinator.plan import Plan
from s2cfcm_site import subgroups
from s2cfcm_site.answers import workspace
from s2cfcm_site.disclosure import Disclosure
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data
from timing import cores, show

ROWS, NUMBERS, REPEATS, NEAR = 120, 5, 20, 0.25
PERSON = 60  # their row and their key
_OTHER_HOLDERS = 10, 20, 30, 40, 50  # of the column `rare`, which the person shares if they have the flag
_VARIABLES = tuple(Variable(f"x{k}", mean=0.0, variance=1.0) for k in range(NUMBERS))
_ONE = priors.overall(_VARIABLES)

PROTECTIONS = ("Off", "Noise alone", "200 subgroups", "Default")


@contextmanager
def protection(name: str) -> Iterator[Policy]:
    """*Noise alone* is what a whole table gets. *200 subgroups* only raises `max_subgroups`."""
    with ExitStack() as patches:
        if name == "Noise alone":
            patches.enter_context(mock.patch.object(subgroups, "LEFT_OUT", 0))
            patches.enter_context(mock.patch.object(Job, "regroups", False))
        if name in ("Noise alone", "No offsets"):
            patches.enter_context(mock.patch.object(Disclosure, "offsets", 0.0))
        if name == "Usual decoys":
            patches.enter_context(mock.patch.object(workspace, "REGROUPED_DECOYS", 1))
        yield {"Off": Policy(noise=0, min_support=0), "200 subgroups": Policy(max_subgroups=200)}.get(name, Policy())


@dataclass
class Hospital:
    """A site with one person whom the reader is after. They alone are of the class `rare`."""

    site: Site
    record: np.ndarray
    has_flag: bool
    attempts: int  # a few more than the site should allow

    @classmethod
    def dealt(cls, seed: int, policy: Policy) -> "Hospital":
        rng = np.random.default_rng(seed)
        cells, flags = rng.normal(size=(ROWS, NUMBERS)), np.zeros(ROWS)
        flags[PERSON] = seed % 2
        frame = pl.DataFrame(cells, [own.name for own in _VARIABLES], orient="row")
        labels = ["rare" if row == PERSON else ("a", "b", None, None, None)[row % 5] for row in range(ROWS)]
        rare = flags + np.isin(np.arange(ROWS), _OTHER_HOLDERS)
        table = table_from_data(frame.with_columns(key=np.arange(ROWS), flag=flags, rare=rare), labels)
        site = Site(InMemory(table), policy, b"", SimulatedSigner("site", b""), Ledger(rng.bytes(32)))
        return cls(site, cells[PERSON], bool(seed % 2), policy.max_subgroups + 4)

    def job(self, algorithm: Callable[[Any], Any], **keys: Any) -> Any:
        method = Method.model_validate(
            {"layout": "rows", "features": "x*", "model": {"noise": 0, "min_support": 0}, **keys}
        )
        state = State.begin(["site"])

        def whole() -> Any:
            descriptions = yield from describe(Plan(method, state.sites), state.run)
            return (yield from algorithm(descriptions))

        return run_algorithm(whole(), DirectLink({"site": self.site}), state)[0]

    def count(self, *subgroup: str) -> int:
        def stated(descriptions: Any) -> Any:
            yield from ()
            return descriptions[0].objects

        return self.job(stated, subgroup=subgroup)

    def holders(self, *subgroup: str) -> float:
        """Of `rare`, by the count behind Table 1."""
        grid = Grid(np.empty((0, 1, 2)), np.empty((0, 1)), np.empty((0, 1)))
        column = TabulatedColumn("rare", ("0", "1"))

        def steps() -> Any:
            yield from ask(Encode(_VARIABLES, (), 1.0), 0)
            queries = [Tabulate(Partition(), (), (column,), grid, 6 + k, ("levels",)) for k in range(REPEATS)]
            results = yield from together(*(ask(query, 0) for query in queries))
            return float(np.mean([result["levels"][0, 1] for result in results]))

        return self.job(lambda descriptions: Aggregator(descriptions).run(steps()), subgroup=subgroup, describe="rare")

    def sums(self, *subgroup: str, of_class: bool = False, **keys: Any) -> np.ndarray:
        """Of the numbers: over the subgroup, or over its class `a`."""
        classes = ("a", "b") if of_class else ()
        mixture = priors.repeated(_ONE, len(classes) or 1)

        def steps() -> Any:
            yield from ask(Encode(_VARIABLES, (), 1.0), 0)
            objects = "labelled" if of_class else "all"
            queries = [EStep(mixture, objects, ("first",), pull=priors.CERTAIN + k) for k in range(REPEATS)]
            results = yield from together(*(ask(query, 0, classes) for query in queries))
            return np.mean([result["first"][0] for result in results], 0)

        return self.job(lambda descriptions: Aggregator(descriptions).run(steps()), subgroup=subgroup, **keys)


def until_refused(estimate: Callable[[int], Any], attempts: int) -> Any:
    """The mean of as many estimates as the site allows. Each is given a number for its rewording."""
    found = []
    with suppress(InputError):
        for attempt in range(attempts):
            found.append(estimate(attempt))
    return np.mean(found, 0)


def two_subgroups(hospital: Hospital, attempts: int = 1, of_class: bool = False) -> np.ndarray:
    keys = {"of_class": True, "classes": {"a": ["a", "rare"]}} if of_class else {}

    def estimate(attempt: int) -> np.ndarray:
        wide, narrow = (f"key < {PERSON + step - attempt / attempts}" for step in (1, 0))
        return hospital.sums(wide, **keys) - hospital.sums(narrow, **keys)

    return until_refused(estimate, attempts)


def three_subgroups(hospital: Hospital) -> np.ndarray:
    """Any two differ by forty people or more, so no check of pairs would refuse them."""
    return (
        hospital.sums(f"key >= {PERSON - 40}", f"key <= {PERSON}")
        + hospital.sums(f"key >= {PERSON}", f"key <= {PERSON + 40}")
        - hospital.sums(f"key >= {PERSON - 40}", f"key <= {PERSON + 40}")
    )


def against_the_whole(hospital: Hospital, attempts: int) -> np.ndarray:
    """The whole table leaves nobody out, so every subgroup that is allowed goes to one side."""
    others = until_refused(lambda attempt: hospital.sums(f"key != {PERSON} | {-1 - attempt}"), attempts)
    return hospital.sums() - others


def joined_class(hospital: Hospital, attempts: int) -> np.ndarray:
    joined = until_refused(
        lambda attempt: hospital.sums(of_class=True, classes={"a": ["a", "rare", f"none {attempt}"]}), attempts
    )
    return joined - hospital.sums(of_class=True)


def two_joinings(hospital: Hospital, attempts: int) -> np.ndarray:
    """Both sides are reworded, so that the whole table's decoys play no part."""

    def estimate(attempt: int) -> np.ndarray:
        levels = ["a", f"none {attempt}"]
        wide, narrow = (hospital.sums(of_class=True, classes={"a": own}) for own in ([*levels, "rare"], levels))
        return wide - narrow

    return until_refused(estimate, attempts)


def flag_by_counts(hospital: Hospital, attempts: int) -> bool:
    """Nobody else has the flag, so `flag = 0` holds all, or all but one."""

    def estimate(attempt: int) -> int:
        everyone = f"key > {-1 - attempt}"
        return hospital.count(everyone) - hospital.count(everyone, "flag = 0")

    return bool(until_refused(estimate, attempts) > 0.5)


def flag_by_table1(hospital: Hospital, attempts: int) -> bool:
    """Five others have it, so that no cell is small, and few of those who are left out do."""

    def estimate(attempt: int) -> float:
        wide, narrow = (f"key < {PERSON + step - attempt / attempts}" for step in (1, 0))
        return hospital.holders(wide) - hospital.holders(narrow)

    return bool(until_refused(estimate, attempts) > 0.5)


def flag_by_refusal(hospital: Hospital) -> bool:
    """The subgroup is just large enough unless the person has the flag."""
    try:
        hospital.count("flag = 0", f"key >= {PERSON}", f"key < {PERSON + Policy().min_subgroup}")
    except InputError:
        return True
    return False


RECORD_TRIALS: dict[str, Callable[[Hospital], np.ndarray]] = {
    "Two subgroups": two_subgroups,
    "Three that overlap": three_subgroups,
    "Two, reworded until refused": lambda own: two_subgroups(own, own.attempts // 2),
    "One class in two, reworded": lambda own: two_subgroups(own, own.attempts // 2, of_class=True),
    "The whole table and one, reworded": lambda own: against_the_whole(own, own.attempts),
    "A one-person class joined, reworded": lambda own: joined_class(own, own.attempts),
    "Two joinings, reworded": lambda own: two_joinings(own, own.attempts // 2),
}
FLAG_TRIALS: dict[str, Callable[[Hospital], bool]] = {
    "By two subgroups' sizes": lambda own: flag_by_counts(own, 1),
    "The same, reworded until refused": lambda own: flag_by_counts(own, own.attempts // 2),
    "By two subgroups' Table 1": lambda own: flag_by_table1(own, 1),
    "By Table 1, reworded until refused": lambda own: flag_by_table1(own, own.attempts // 2),
    "By a refusal": flag_by_refusal,
}


def errors(trial: Callable[[Hospital], np.ndarray], name: str, people: int) -> np.ndarray:
    """In standard deviations, as a root mean square over the numbers. Guessing the mean gives about 1."""
    with protection(name) as policy:
        hospitals = [Hospital.dealt(seed, policy) for seed in range(people)]
        return np.array([np.sqrt(np.mean((trial(own) - own.record) ** 2)) for own in hospitals])


def right(trial: Callable[[Hospital], bool], name: str, people: int) -> float:
    with protection(name) as policy:
        hospitals = [Hospital.dealt(seed, policy) for seed in range(people)]
        return float(np.mean([trial(own) == own.has_flag for own in hospitals]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--under", nargs="+", default=PROTECTIONS, choices=[*PROTECTIONS, "Usual decoys", "No offsets"])
    parser.add_argument("--only", default="", metavar="WORD", help="the trials with this in their names")
    options = parser.parse_args()

    def cell(found: np.ndarray) -> str:
        return f"{np.median(found):.2f} ({np.mean(found < NEAR):.0%})"

    with cores(1):
        rows = [
            [title, *(cell(errors(trial, name, options.people)) for name in options.under)]
            for title, trial in RECORD_TRIALS.items()
            if options.only in title
        ]
        show(f"Median error in a record, and the share within {NEAR} sd", ["Trial", *options.under], rows)
        rows = [
            [title, *(f"{right(trial, name, 5 * options.people):.0%}" for name in options.under)]
            for title, trial in FLAG_TRIALS.items()
            if options.only in title
        ]
        show("Has the person a flag? Right answers, where a coin gives 50%", ["Trial", *options.under], rows)


if __name__ == "__main__":
    main()
