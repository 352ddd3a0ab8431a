"""Guesses against hidden labels.

Every score comes from one table of counts. scikit-learn's functions give the same values, but each
checks its input again, which together costs more than a small fit.
"""

from dataclasses import dataclass

import numpy as np

from s2cfcm.experiments.federation import SiteTables
from s2cfcm.experiments.methods import Guess, MethodOutput
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.names import fold
from s2cfcm_site.tables import Coded

Scores = dict[str, float | None]

AGAINST_LABELS = ("accuracy", "macro_f1", "ari", "nmi")


@dataclass(frozen=True)
class SiteScores:
    site: str
    faulty: bool
    beta: float | None  # the mean that its peers give it
    accuracy: float | None
    ari: float | None


def score(federation: SiteTables, found: MethodOutput) -> tuple[Scores, list[SiteScores]]:
    """The scores over the sound sites' unlabelled objects, and each site's own."""
    count = len(federation.tables)
    named = any(guess.classes for guess in found.guesses)
    counts = _counts_by_site(federation, found)
    scored = [counts[site] for site in federation.scored if counts[site].any()]
    overall = _overall(scored, named, found.shared) if scored else {}
    if found.beta is not None and 0 < len(federation.faulty) < count:
        overall["faulty_beta"] = float(found.beta[np.ix_(federation.scored, sorted(federation.faulty))].mean())
    betas = [None] * count if found.beta is None or count == 1 else (found.beta.sum(0) / (count - 1)).tolist()
    sites = [
        SiteScores(
            name,
            faulty=site in federation.faulty,
            beta=betas[site],
            accuracy=accuracy(own) if named and own.any() else None,
            ari=adjusted_rand(own) if own.any() else None,
        )
        for site, (name, own) in enumerate(zip(federation.tables, counts, strict=True))
    ]
    return overall, sites


def _counts_by_site(federation: SiteTables, found: MethodOutput) -> list[Integers]:
    if not federation.hidden:
        return [np.zeros((0, 0), np.int64) for _ in federation.tables]
    classes = {fold(name): place for place, name in enumerate(federation.hidden[0].levels)}
    width = len(classes) + 1 + max(int(guess.groups.max()) for guess in found.guesses)
    return [_counts(*pair, classes, width) for pair in zip(federation.hidden, found.guesses, strict=True)]


def _overall(counts: list[Integers], named: bool, shared: bool) -> Scores:
    total = np.sum(counts, axis=0)
    scores: Scores = {"accuracy": accuracy(total), "macro_f1": macro_f1(total)} if named else {}
    parts = [total] if named or shared else counts  # sites that cluster alone have no groups in common
    for name, index in (("ari", adjusted_rand), ("nmi", normalised_mutual_information)):
        scores[name] = float(sum(index(part) * (part.sum() / total.sum()) for part in parts))
    return scores


def _counts(truth: Coded, guess: Guess, classes: dict[str, int], width: int) -> Integers:
    """(classes, groups). A group named after a class has that class's number, so hits are on the diagonal."""
    places = np.arange(len(classes), width + len(guess.classes))
    places[: len(guess.classes)] = [classes[fold(name)] for name in guess.classes]
    asked = truth.codes >= 0
    cells = truth.codes[asked] * width + places[guess.groups[asked]]
    return np.bincount(cells, minlength=len(classes) * width).reshape(-1, width)


def accuracy(counts: Integers) -> float:
    return float(counts.trace() / counts.sum())


def macro_f1(counts: Integers) -> float:
    """The mean over the classes that occur or are guessed."""
    either = counts.sum(1) + counts.sum(0)[: len(counts)]
    return float((2 * counts.diagonal()[either > 0] / either[either > 0]).mean())


def adjusted_rand(counts: Integers) -> float:
    cells = counts.ravel()
    rows = counts.sum(1)
    columns = counts.sum(0)
    objects = int(rows.sum())
    # Ordered pairs, as Python's integers: their products pass 64 bits at about 50,000 objects.
    both, same_class, same_group = (int(part @ part) - objects for part in (cells, rows, columns))
    pairs = objects * (objects - 1)
    chance = same_class * same_group
    most = pairs * (same_class + same_group) - 2 * chance
    return 2 * (pairs * both - chance) / most if most else 1.0


def normalised_mutual_information(counts: Integers) -> float:
    """Mutual information over the arithmetic mean of the two entropies."""
    marginal = _entropy(counts.sum(1)) + _entropy(counts.sum(0))
    return max(0.0, 2 * (marginal - _entropy(counts)) / marginal) if marginal else 1.0


def _entropy(counts: Integers) -> float:
    shares: Floats = counts[counts > 0] / counts.sum()
    return float(-shares @ np.log(shares))
