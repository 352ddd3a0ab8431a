"""What can be read in the columns layout? python benchmarks/disclosure_columns.py [--data FOLDER]

Each trial is run with its protection off, with the defaults, and with the defaults several times on the same tables.
Readers are given every object's true class, and scored by the share of the remaining variance that they explain.
"""

import argparse
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import polars as pl
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeCV
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.extmath import randomized_svd

from s2cfcm.simulation.direct import DirectLink
from s2cfcm_common.privacy.masks import Masks
from s2cfcm_common.protocol.columns import Align, Costs, FinalStatistics, Hits, Part, Pseudonyms
from s2cfcm_common.settings.method import Method
from s2cfcm_common.settings.policy import Policy
from s2cfcm_coordinator.plan import Plan
from s2cfcm_coordinator.running import drive
from s2cfcm_site.columns.keys import Keys, id_digests
from s2cfcm_site.columns.sums import BlindSums
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import table_from_data
from timing import cores, show

_COMPONENTS = 80
KNOWN = 50
SECRET = b"the sites' own"
# A coordinator that wants to see more may change the settings from run to run.
OTHER_MODELS = ({}, {"model": {"metric": "diagonal"}}, {"model": {"supervision": 1}})


@dataclass(frozen=True)
class Case:
    views: list[np.ndarray]
    truth: np.ndarray
    labels: np.ndarray  # at the first site
    seed: int = 0


@dataclass(frozen=True)
class Seen:
    """What one run showed, with the objects in the tables' order."""

    peer: np.ndarray  # the principal components of every number that the first site decoded
    votes: np.ndarray  # the coordinator's sum of the votes on labels
    pseudonyms: np.ndarray


def dealt(x: np.ndarray, y: np.ndarray, sites: int, seed: int) -> Case:
    rng = np.random.default_rng(seed)
    kept = rng.permutation(len(y))[:3000]
    x, y, labels = x[kept], y[kept], np.full(len(kept), -1)
    for label in np.unique(y):
        members = np.flatnonzero(y == label)
        labels[rng.permutation(members)[: max(4, len(members) // 20)]] = label
    return Case(np.array_split(rng.permutation(x, axis=1), sites, axis=1), y, labels, seed)


def sites_of(case: Case, policy: Policy) -> tuple[dict[str, Site], list[InMemory]]:
    ids = pl.Series([f"id{number}" for number in range(len(case.truth))])
    labels = [case.labels, *[None] * (len(case.views) - 1)]
    storage = [InMemory(replace(table, ids=ids)) for table in map(table_from_data, case.views, labels)]
    return {str(k): Site.simulated(str(k), own, policy, SECRET, case.seed) for k, own in enumerate(storage)}, storage


def runs(
    case: Case, max_readable: float = 0.5, settings: Sequence[dict[str, Any]] = ({},), masked: bool = True
) -> list[Seen]:
    """One for each of the settings. The same sites take part in all, as deployed ones would."""
    sites, storage = sites_of(case, Policy(layouts=["columns"], max_readable=max_readable))
    objects = len(case.truth)
    sites["0"].recording = True
    heard = {}

    class Tap(DirectLink):
        def exchange(self, number, requests, replay_logs):
            replies = super().exchange(number, requests, replay_logs)
            if isinstance(replies[0], Pseudonyms) or isinstance(requests[0], Align):
                heard[type(replies[0])] = replies
            return replies

    seen = []
    with ExitStack() as stack:
        if not masked:
            stack.enter_context(patch.object(Masks, "apply", lambda *_: None))
            stack.enter_context(patch.object(BlindSums, "_shared_mask", lambda _, __, *shape: np.zeros(shape, "u8")))
        for keys in settings:
            _, state = drive(Plan(Method(layout="columns", table1=False, **keys), tuple(sites)), Tap(sites))
            # The secret serves only to score the coordinator's guesses.
            pseudonyms = Keys(state.run, SECRET, b"", b"").pseudonyms(id_digests(storage[0].table))
            ranks = np.searchsorted(heard[Pseudonyms][0].ids, pseudonyms)
            votes = np.add.reduce([part.masked[:-1] for part in heard[Part]]).reshape(objects, -1)[ranks, 0]
            decoded = [array.reshape(objects, -1) for array in storage[0].result.transcript.values()]
            seen.append(Seen(_components(np.hstack(decoded)), votes, heard[Pseudonyms][0].ids))
    return seen


def coordinator(case: Case, masked: bool) -> tuple[float, float]:
    """The share of the labels that it reads from the votes, and of the pseudonyms that it meets again."""
    first, second = runs(case, settings=OTHER_MODELS[:2], masked=masked)
    labelled = case.labels >= 0
    guesses = np.log2(np.maximum(first.votes & -first.votes, 1).astype(float))  # the lowest bit that is set
    read = (guesses == case.labels) & (np.bitwise_count(first.votes) == 1)
    return float(read[labelled].mean()), float(np.isin(first.pseudonyms, second.pseudonyms).mean())


def readable(case: Case, seen: Sequence[Seen], site: int, known: int = KNOWN, others: bool = False) -> np.ndarray:
    """For each of a site's columns, what the messages add to what the class and the first site's own columns tell.

    It is a share of the variance beyond the class. With `others`, the reader starts from the true columns of all other
    sites, so that their copies add nothing, and the share is what this site's messages give away.
    """
    target = case.views[site][:, case.views[site].std(0) > 0]
    views = [view for k, view in enumerate(case.views) if k != site] if others else case.views[:1]
    given = np.hstack([np.eye(case.truth.max() + 1)[case.truth] * 10, *map(_standard, views)])

    def beyond(values: np.ndarray) -> np.ndarray:
        return values - given @ np.linalg.lstsq(given, values)[0]

    clues, left = beyond(np.hstack([own.peer for own in seen])), beyond(target)
    ridge = RidgeCV(np.logspace(-4, 6, 11), alpha_per_target=True).fit(clues[:known], left[:known])
    linear = ridge.predict(clues).reshape(left.shape)
    # Neighbours along the linear guess find what a line cannot, such as the two values of a flag.
    guesses = (linear + target - left).T[:, :, None]
    stepped = [
        KNeighborsRegressor(round(known**0.5)).fit(guess[:known], column[:known]).predict(guess)
        for guess, column in zip(guesses, target.T, strict=True)
    ]
    errors = [((left - linear)[known:] ** 2).mean(0), ((target - np.array(stepped).T)[known:] ** 2).mean(0)]
    rest = (left[known:] ** 2).mean(0)
    means = np.array([target[case.truth == label].mean(0) for label in range(case.truth.max() + 1)])
    beyond_class = ((target - means[case.truth])[known:] ** 2).mean(0)
    return (rest - np.min(errors, 0)) / np.maximum(beyond_class, 1e-12)


def rare_class(min_support: int, trials: int = 120) -> float:
    """How often the coordinator tells whether a class has one label or two, from every scalar that it is sent.

    It has learned from as many other such federations as it likes. The rare class lies 4 to 32 deviations away.
    """
    scalars, counts = [], 1 + np.arange(trials) % 2
    for seed, count in enumerate(counts):
        truth = (np.arange(60) < count).astype(int)
        rng = np.random.default_rng(seed)
        views = list(rng.normal(size=(2, 60, 2)) + 2 ** rng.uniform(2, 5) * truth[:, None])
        case = Case(views, truth, np.where(np.arange(60) < 20, truth, -1), seed)
        sites, _ = sites_of(case, Policy(layouts=["columns"], min_support=min_support))
        method = Method(layout="columns", table1=False, model={"min_support": min_support, "prototypes": 1})
        replies: dict[type, list[Any]] = {}

        def keep(_: int, __: Any, result: Any, replies: dict[type, list[Any]] = replies) -> None:
            if isinstance(result, tuple):
                replies.setdefault(type(result[0]), []).append(result)

        drive(Plan(method, tuple(sites)), DirectLink(sites), record=keep)
        read = (*replies[Costs][0], *replies[Costs][-1], *replies[Hits][0], *replies[FinalStatistics][0])
        scalars.append(np.hstack([value for own in read for value in vars(own).values() if not isinstance(value, str)]))
    return float(cross_val_score(RandomForestClassifier(50, random_state=0), scalars, counts, cv=4).mean())


def one_feature_a_run(offered_together: bool) -> float:
    """What a peer reads of a site's four near copies of one number, when each of four runs chooses another.

    Unless `offered_together`, the site meets each as if it had no others.
    """
    rng, truth = np.random.default_rng(0), np.arange(600) % 2
    number = 2 * truth + rng.normal(size=600)
    views = [rng.normal(size=(600, 4)), number[:, None] + 0.1 * rng.normal(size=(600, 4))]
    case = Case(views, truth, np.where(np.arange(600) < 100, truth, -1))
    if offered_together:
        seen = runs(case, settings=[{"features": [f"x{k}"]} for k in range(4)])
    else:
        seen = [runs(replace(case, views=[view[:, [k]] for view in views]))[0] for k in range(4)]
    return float(readable(case, seen, 1, known=300).max())


def with_flag(case: Case, share: float) -> Case:
    """The first site, and one whose only column is a yes/no that is related to the class."""
    risk = (case.truth == 0) + np.random.default_rng(case.seed).normal(size=len(case.truth))
    return replace(case, views=[case.views[0], (risk > np.quantile(risk, 1 - share))[:, None].astype(float)])


def _components(values: np.ndarray) -> np.ndarray:
    """The rounds repeat each other, so a few components hold nearly all of thousands of numbers."""
    left, strengths, _ = randomized_svd(_standard(values).astype(np.float32), _COMPONENTS, n_iter=1, random_state=0)
    return (left * strengths).astype(float)


def _standard(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / (values.std(0) + 1e-9)


def _tables(data: Path | None) -> list[tuple[np.ndarray, np.ndarray]]:
    if not data:
        return [load(return_X_y=True) for load in (load_iris, load_wine, load_breast_cancer)]
    frames = [pl.read_csv(path, infer_schema_length=None) for path in sorted((data / "tables").glob("*.csv"))]
    return [
        (own.drop("label").to_numpy().astype(float), np.unique(own["label"], return_inverse=True)[1]) for own in frames
    ]


def peer_trial(cases: Sequence[Case]) -> list[list[str]]:
    """A row for each reader: the mean over sites, and the worst, without noise, by default, and after several runs."""
    readers = {f"{KNOWN}": (False, False), "half": (True, False), "half, and the other sites' columns": (True, True)}
    scores: dict[str, list[list[float]]] = {name: [] for name in readers}
    for case in cases:
        noisy = runs(case, settings=OTHER_MODELS)
        arms = runs(case, 1.0), noisy[:1], noisy
        for (name, (half, others)), site in product(readers.items(), range(1, len(case.views))):
            known = len(case.truth) // 2 if half else KNOWN
            scores[name].append([readable(case, seen, site, known, others).max() for seen in arms])
    return [
        [name, *(f"{arm.mean():.2f} ({arm.max():.2f})" for arm in np.transpose(own))] for name, own in scores.items()
    ]


def report(data: Path | None) -> None:
    tables = _tables(data)
    cases = [dealt(x, y, 4, seed) for seed, (x, y) in enumerate(tables)]
    found = [np.mean([coordinator(case, masked) for case in cases], 0) for masked in (False, True)]
    rows = [["Labels read", *(f"{own[0]:.0%}" for own in found)], ["Pseudonyms met again", "", f"{found[1][1]:.0%}"]]
    rows.append(["One label or two? A coin gives 50%", *(f"{rare_class(least):.0%}" for least in (0, 3))])
    show("Columns: the coordinator", ["Trial", "No masks, or min_support: 0", "Default"], rows)
    rows = [[f"{one_feature_a_run(together):.2f}" for together in (False, True)]]
    show("Columns: R² after four runs on related features", ["A copy for each run", "Default"], rows)

    trials = {
        "Four sites": cases,
        "Two sites": [dealt(x, y, 2, seed) for seed, (x, y) in enumerate(tables)],
        "One yes/no column, 40% yes": [with_flag(case, 0.4) for case in cases],
        "One yes/no column, 10% yes": [with_flag(case, 0.1) for case in cases],
    }
    rows = [[name, *row] for name, group in trials.items() for row in peer_trial(group)]
    header = ["Federation", "Rows known", "max_readable: 1", "Default", f"{len(OTHER_MODELS)} runs"]
    show("Columns: R² of a site's most readable column at a peer; the mean over sites (the worst)", header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="a folder with tables/, each with a column `label`")
    with cores(1):
        report(parser.parse_args().data)


if __name__ == "__main__":
    main()
