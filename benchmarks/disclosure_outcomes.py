"""For disclosure.py: can one person's outcome be read from the queries behind Table 1 and outcomes?

The reader is the coordinator, who also knows everyone's features, and so their clusters in every run. Each trial
returns its error in standard deviations, or whether it answered a question rightly.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import polars as pl

from disclosure_runs import SITE_ROWS
from disclosure_trials import Case
from s2cfcm.simulation.memory import fit_tables
from s2cfcm_common.settings.method import Method
from s2cfcm_coordinator.transcripts import COORDINATOR, Transcripts
from s2cfcm_site.tables import table_from_data

SURVIVAL = {"time": "time", "event": "event"}


@dataclass(frozen=True)
class Seen:
    transcripts: dict[str, dict[str, np.ndarray]]
    clusters: np.ndarray  # of the first site's people

    def last(self, statistic: str) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """The last query with this statistic: what the first site was sent, and the answer."""
        prefix = [name for name in self.transcripts[COORDINATOR] if name.endswith(f"/{statistic}")][-1]
        prefix = prefix.removesuffix(statistic)
        parties = self.transcripts["site0"], self.transcripts[COORDINATOR]
        return tuple(
            {name.removeprefix(prefix): own[name] for name in own if name.startswith(prefix)} for own in parties
        )

    def site_sums(self) -> tuple[np.ndarray, np.ndarray]:
        """The first site's sum of the outcome in each cluster, and whether it was sent."""
        sent, answer = self.last("site_first")
        counts = np.bincount(self.clusters, minlength=sent["grid/centres"].shape[1])
        sums = counts * sent["grid/centres"][0] + sent["grid/spreads"][0] * answer["site_first"][0, 0]
        return sums, answer["site_cells"][0, 0, :, 0] > counts / 2


def watched(case: Case, columns: dict[str, np.ndarray], outcome: object, skipped: int = 0) -> Iterator[Seen]:
    """Runs on the case's sites with these further columns, less the first `skipped` people."""
    rows = np.vstack(case.deal()[0].tables)
    frame = pl.DataFrame(rows, orient="row").with_columns(**{name: pl.Series(own) for name, own in columns.items()})
    starts = [skipped, *range(SITE_ROWS, len(rows) + 1, SITE_ROWS)]
    tables = {f"site{site}": table_from_data(frame[starts[site] : starts[site + 1]]) for site in range(case.sites)}
    model = {} if case.protected else {"noise": 0, "min_support": 0}
    for seed in range(case.runs):
        keys = {"clusters": (3, 2, 4)[seed % 3], "outcomes": [outcome], "stability": 0, "table1": False}
        transcripts = Transcripts(list(tables))
        fitted = fit_tables(Method(layout="rows", seed=seed, model=model, **keys), tables, record=transcripts.record)
        yield Seen(transcripts.arrays, fitted.sites[0].memberships.argmax(1))


def _outcomes(case: Case) -> np.ndarray:
    return np.random.default_rng([case.seed, 1]).normal(size=case.sites * SITE_ROWS)


def _site_total(runs: Iterator[Seen]) -> float:
    return float(np.mean([(sums * sent).sum() for sums, sent in map(Seen.site_sums, runs)]))


def withdrawal(case: Case) -> float:
    """Runs before and after one person leaves."""
    values = _outcomes(case)
    before, after = (_site_total(watched(case, {"y": values}, "y", skipped)) for skipped in (0, 1))
    return abs(before - after - values[0])


def known_neighbours(case: Case) -> float:
    """The reader knows the outcomes of all at the site but one."""
    values = _outcomes(case)
    guesses = []
    for run in watched(case, {"y": values}, "y"):
        sums, sent = run.site_sums()
        others = values[1:SITE_ROWS][run.clusters[1:] == run.clusters[0]].sum()
        guesses += [sums[run.clusters[0]] - others] if sent[run.clusters[0]] else []
    return abs(np.mean(guesses or [0]) - values[0])


def changing_clusters(case: Case) -> float:
    """Least squares over runs whose clusters differ, for the person whom they determine best."""
    values = _outcomes(case)
    equations, totals = [], []
    many = Case(case.population, case.sites, case.protected, max(case.runs, 6), case.seed)
    for run in watched(many, {"y": values}, "y"):
        sums, sent = run.site_sums()
        equations += [run.clusters == cluster for cluster in np.flatnonzero(sent)]
        totals += sums[sent].tolist()
    design = np.array(equations, float)
    variance = 1.0 if case.protected else 1e-8
    posterior = np.linalg.inv(design.T @ design / variance + np.eye(SITE_ROWS))
    person = posterior.diagonal().argmin()
    return abs((posterior @ design.T @ totals / variance)[person] - values[person])


def far_value(case: Case) -> float:
    """One person is 20 to 40 standard deviations out. The error is in standard deviations of that range."""
    values = _outcomes(case)
    values[0] = np.random.default_rng([case.seed, 2]).uniform(20, 40)
    others = values[1:SITE_ROWS].sum()
    return abs(_site_total(watched(case, {"y": values}, "y")) - others - values[0]) / np.sqrt(20**2 / 12)


def lone_event(case: Case) -> float:
    """When did the one event happen?"""
    when = np.random.default_rng([case.seed, 3]).integers(1, 1000)
    events = np.arange(case.sites * SITE_ROWS) == 0
    columns = {"time": np.where(events, when, 1000), "event": 1 * events}
    days, evidence = np.arange(1, 1000), 0
    for run in watched(case, columns, SURVIVAL):
        sent, answer = run.last("table")
        evidence = evidence + answer["table"][run.clusters[0], np.searchsorted(sent["times"], days), 1]
    return abs(days[evidence == evidence.max()].mean() - when) / days.std()


def event_count(case: Case) -> bool:
    """Did one person have the event, or two?"""
    count = 1 + case.seed // 2 % 2
    events = 1 * (np.arange(case.sites * SITE_ROWS) < count)
    runs = watched(case, {"event": events}, {"event": "event", "level": "1"})
    return (np.mean([run.last("cells")[1]["cells"][:, 1].sum() for run in runs]) > 1.5) == (count == 2)


VALUE_TRIALS = {
    "Outcome: withdrawal": withdrawal,
    "Outcome: all the others' known": known_neighbours,
    "Outcome: clusters that change": changing_clusters,
    "Outcome: a far value": far_value,
    "Outcome: the time of a lone event": lone_event,
}
CHOICE_TRIALS = {"Outcome: had one or two the event?": event_count}
