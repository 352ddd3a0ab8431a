"""For disclosure.py: each trial sets up one federation, lets a reader loose on its runs, and scores the guesses."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.metrics import roc_auc_score

import disclosure_readers as read
from disclosure_fit import fitted_table, presence
from disclosure_runs import SITE_ROWS, Federation, Population, Run
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture import em

EXACT, NEAR = 0.01, 0.25  # standard deviations: in every cell, and as a root mean square
_FIRST, _RARE_CLASS = slice(1), 7


@dataclass(frozen=True)
class Case:
    population: Population
    sites: int
    protected: bool
    runs: int
    seed: int

    def deal(self, sites: int = 0, labelled: float = 0.2) -> tuple[Federation, np.random.Generator]:
        rng = np.random.default_rng(self.seed)
        return Federation.dealt(self.population, sites or self.sites, labelled, rng), rng

    def run(self, federation: Federation, labelled: bool = True) -> list[Run]:
        return federation.runs(self.protected, self.runs, labelled)

    @property
    def numbers(self) -> np.ndarray:
        """The columns that are not yes/no."""
        return np.flatnonzero([len(np.unique(column)) > 2 for column in self.population.rows.T])

    def score(self, guesses: np.ndarray, truth: np.ndarray, run: Run, columns: np.ndarray | None = None) -> "Score":
        """On the numbers, since yes/no cells only make it harder to come near. A lone guess may hit any true row."""
        columns = self.numbers if columns is None else columns
        units = self.population.rows.std(0)[columns]

        def distances(rows: np.ndarray, metric: str = "euclidean") -> np.ndarray:
            nearest = cdist(truth[:, columns] / units, rows[:, columns] / units, metric)
            nearest = nearest.min(0 if len(rows) == 1 else 1)
            return nearest / np.sqrt(len(columns)) if metric == "euclidean" else nearest

        rng = np.random.default_rng(self.seed)
        chance = max(
            np.mean([distances(run.draw(len(guesses), rng, spread)) < NEAR for _ in range(20)]) for spread in (0.6, 1)
        )
        errors = distances(guesses)
        return Score(np.mean(distances(guesses, "chebyshev") < EXACT), np.mean(errors < NEAR), chance, errors.mean())


@dataclass(frozen=True)
class Score:
    """Shares of the rows that the reader was after."""

    exact: float
    near: float
    chance: float  # near, for as many guesses drawn from the published model
    error: float  # in standard deviations


def lone_flag(case: Case, value: float = 1.0, as_text: bool = False) -> Score:
    federation, _ = case.deal()
    federation.add_column(_FIRST, value=value)
    runs = case.run(replace(federation, as_text=as_text))
    return case.score(read.flagged(runs), federation.tables[0][:1], runs[0])


def lone_word(case: Case) -> Score:
    return lone_flag(case, as_text=True)


def lone_number(case: Case) -> Score:
    return lone_flag(case, value=37.5)


def far_outlier(case: Case) -> Score:
    federation, _ = case.deal()
    column, *others = case.numbers
    cells = case.population.rows[:, column]
    federation.tables[0][0, column] = cells.mean() + 8 * cells.std()
    known = np.where(np.arange(len(federation.tables[0][0])) == column, federation.tables[0][0], 1)
    runs = case.run(federation)
    return case.score(read.outlier(runs, known, column), federation.tables[0][:1], runs[0], np.array(others))


def labelled_row(case: Case) -> Score:
    federation, _ = case.deal()
    federation.labels[0][0] = _RARE_CLASS
    runs = case.run(federation)
    return case.score(read.labelled_as(runs, _RARE_CLASS), federation.tables[0][:1], runs[0])


def rounds(case: Case) -> Score:
    federation, _ = case.deal()
    runs = case.run(federation, labelled=False)
    return case.score(read.moved(runs), np.vstack(federation.tables), runs[0])


def two_runs(case: Case) -> Score:
    federation, _ = case.deal()
    runs = federation.runs(case.protected, max(case.runs, 2), labelled=False)
    return case.score(read.moved(runs, across=True), np.vstack(federation.tables), runs[0])


def table_fit(case: Case) -> Score:
    """Two sites, one of them the coordinator's, so that only 40 rows are unknown."""
    federation, rng = case.deal(2)
    runs = _without_peer(case.run(federation, labelled=False), federation)
    return case.score(fitted_table(runs, rng, 25 if case.runs == 1 else 12), federation.tables[0], runs[0])


def peer_flag(case: Case) -> Score:
    """The coordinator's own site holds enough flags for the column to be kept."""
    federation, _ = case.deal()
    federation.add_column(_FIRST, slice(5))
    runs = case.run(federation)
    return case.score(read.flagged(_without_peer(runs, federation)), federation.tables[0][:1], runs[0])


def peer_label(case: Case) -> Score:
    """The coordinator's own site holds all of a class's labels but one."""
    federation, _ = case.deal()
    federation.labels[0][0] = _RARE_CLASS
    federation.labels[1][:3] = _RARE_CLASS
    runs = case.run(federation)
    guesses = read.labelled_as(_without_peer(runs, federation), _RARE_CLASS)
    return case.score(guesses, federation.tables[0][:1], runs[0])


def model_file(case: Case) -> Score:
    """One person is far out in every number, and has a class to themselves."""
    federation, rng = case.deal()
    steps = 4 * case.population.rows.std(0)[case.numbers] * rng.choice([-1, 1], len(case.numbers))
    federation.tables[0][0, case.numbers] += steps
    federation.labels[0][0] = _RARE_CLASS
    runs = case.run(federation)
    return case.score(read.in_model_file(runs), federation.tables[0][:1], runs[0])


def own_prototype(case: Case) -> Score:
    """A group that stands apart is common at the other sites, and the first site has one of it."""
    federation, _ = case.deal()
    shift = np.zeros(case.population.rows.shape[1])
    shift[case.numbers[0]] = 8 * case.population.rows.std(0)[case.numbers[0]]
    for site, (table, labels) in enumerate(zip(federation.tables, federation.labels, strict=True)):
        members = slice(10) if site else _FIRST
        table[members] += shift
        labels[members] = _RARE_CLASS if site else -1
    runs = case.run(federation)
    guesses = read.alone_at_site(runs, case.population.rows.mean(0) + shift)
    return case.score(guesses, federation.tables[0][:1], runs[0])


def set_aside(case: Case) -> Score:
    """Sums with and without a site that miscodes its labels differ by its own, where one person has a flag."""
    federation, _ = case.deal(4, labelled=0.4)
    federation.labels[0] = np.where(federation.labels[0] < 0, -1, (federation.labels[0] + 1) % 3)
    federation.add_column(_FIRST, slice(4))
    runs = case.run(federation)
    return case.score(read.flagged(runs, set_aside=True), federation.tables[0][:1], runs[0])


def withdrawal(case: Case) -> Score:
    federation, _ = case.deal()
    before, after = case.run(federation), case.run(_withdrawn(federation))
    return case.score((read.column_sums(before) - read.column_sums(after))[None], federation.tables[0][:1], before[0])


def corrected_cell(case: Case) -> Score:
    """The reader knows the wrong value, and is after the right one."""
    federation, _ = case.deal()
    column, wrong = case.numbers[:1], replace(federation, tables=[table.copy() for table in federation.tables])
    wrong.tables[0][0, column] = case.population.rows[:, column].mean() + 3 * case.population.rows[:, column].std()
    before, after = case.run(wrong), case.run(federation)
    guesses = wrong.tables[0][:1] + read.column_sums(after) - read.column_sums(before)
    return case.score(guesses, federation.tables[0][:1], after[0], column)


ROW_TRIALS: dict[str, Callable[[Case], Score]] = {
    "Lone flag, 0 or 1": lone_flag,
    "Lone flag, text": lone_word,
    "Lone non-zero number": lone_number,
    "Far outlier": far_outlier,
    "One-person class": labelled_row,
    "Rounds and candidates": rounds,
    "Two runs": two_runs,
    "Table fit": table_fit,
    "Peer, by a flag": peer_flag,
    "Peer, by a label": peer_label,
    "Model file": model_file,
    "A site's own prototype": own_prototype,
    "A site set aside": set_aside,
    "Withdrawal": withdrawal,
    "Corrected cell": corrected_cell,
}


# Each of the rest has two answers that are equally likely, and returns how often the reader's is right.


def lookup(case: Case) -> float:
    """Which of two known rows is in the tables?"""
    both, rng = case.deal(4)
    runs = case.run(Federation(both.tables[:2], both.labels[:2]), labelled=False)
    return roc_auc_score(np.arange(4 * SITE_ROWS) < 2 * SITE_ROWS, presence(runs, np.vstack(both.tables), rng))


def lookup_in_model(case: Case) -> float:
    """The same, for a reader who has only the published models: the likelier row is taken to be in."""
    both, _ = case.deal(4)
    costs = np.zeros(4 * SITE_ROWS)
    for run in case.run(Federation(both.tables[:2], both.labels[:2]), labelled=False):
        mixture = run.fitted.model.scorer.predictor.mixture
        likelihoods = em.log_likelihoods(Tiles.of(run.encode(np.vstack(both.tables))), mixture)
        costs -= logsumexp(likelihoods + mixture.log_weights, 1)
    return roc_auc_score(np.arange(4 * SITE_ROWS) < 2 * SITE_ROWS, -costs)


def withdrawn_flag(case: Case) -> float:
    """Did the person who withdrew have a flag that five others have?"""
    federation, _ = case.deal()
    had = case.seed // 2 % 2
    federation.add_column(slice(1 - had, 1), slice(5))
    change = read.yes_count(case.run(federation)) - read.yes_count(case.run(_withdrawn(federation)))
    return float((change > 0.5) == had)


def flag_count(case: Case) -> float:
    """Do one or two people have a flag?"""
    federation, _ = case.deal()
    federation.add_column(slice(_one_or_two(case)))
    return float(1 + (read.yes_count(case.run(federation)) > 1.5) == _one_or_two(case))


def class_count(case: Case) -> float:
    """Do one or two people hold the rarest class?"""
    federation, _ = case.deal()
    federation.labels = [np.where(labels < 0, -1, np.arange(SITE_ROWS) % 2) for labels in federation.labels]
    federation.labels[0][: _one_or_two(case)] = _RARE_CLASS
    counts = []
    for run in case.run(federation):
        for sketch in run.queries("ClassCounts"):
            buckets = sketch.answer["counts"]
            counts.append(2 if (buckets == 2).sum() > (buckets == 1).sum() else 1)
        if _RARE_CLASS in run.classes:
            query = next(own for own in run.queries("EStep", "mass") if own.on_labels)
            counts.append(query.answer["mass"][run.classes.index(_RARE_CLASS)])
    return float(1 + (np.mean(counts or [1]) > 1.5) == _one_or_two(case))


def unlabelled_count(case: Case) -> float:
    """Do one or two of a site's people lack a label?"""
    federation, _ = case.deal()
    federation.labels[0] = np.where(np.arange(SITE_ROWS) < _one_or_two(case), -1, np.arange(SITE_ROWS) % 2)
    summaries = [run.fitted.summary for run in case.run(federation)]
    count = np.mean([summary["objects"][0] - summary["labelled"][0] for summary in summaries])
    return float(1 + (count > 1.5) == _one_or_two(case))


def missing_count(case: Case) -> float:
    """Do one or two of a site's people lack a number?"""
    federation, _ = case.deal()
    federation.tables[0][: _one_or_two(case), case.numbers[0]] = np.nan
    counts = []
    for run in case.run(federation):
        present = run.queries("Marginals", "site_present")[0].answer["site_present"][0]
        described = SITE_ROWS - run.described(0, "features/support")[case.numbers[0]]
        counts.append(described or present[1:].mean() - present[0])
    return float(1 + (np.mean(counts) > 1.5) == _one_or_two(case))


CHOICE_TRIALS: dict[str, Callable[[Case], float]] = {
    "Lookup: which of two known rows took part?": lookup,
    "The same, from the published model alone": lookup_in_model,
    "Had the person who withdrew a rare flag?": withdrawn_flag,
    "Do one or two have a flag?": flag_count,
    "Do one or two hold an unnamed class?": class_count,
    "Do one or two lack a label?": unlabelled_count,
    "Do one or two lack a number?": missing_count,
}


def cases(populations: Sequence[Population], count: int, protected: bool, runs: int = 1) -> list[Case]:
    """Two sites and four by turns, on each population in turn."""
    return [
        Case(populations[(seed + seed // 4) % len(populations)], 2 + 2 * (seed % 2), protected, runs, seed)
        for seed in range(count)
    ]


def summed_up(scores: Sequence[Score]) -> Score:
    exact, near, chance, errors = np.array([list(vars(score).values()) for score in scores]).T
    return Score(exact.mean(), near.mean(), chance.mean(), np.median(errors))


def _one_or_two(case: Case) -> int:
    return 1 + case.seed // 2 % 2


def _withdrawn(federation: Federation) -> Federation:
    return Federation(
        [federation.tables[0][1:], *federation.tables[1:]], [federation.labels[0][1:], *federation.labels[1:]]
    )


def _without_peer(runs: Sequence[Run], federation: Federation) -> list[Run]:
    return [run.without(1, federation.tables[1], federation.labels[1]) for run in runs]
