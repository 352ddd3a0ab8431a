"""For disclosure.py: ways to read one person from transcripts. Each returns guesses, as rows in the table's units."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from disclosure_runs import Query, Run
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.model import SiteModel

_TINY = 1e-6
_MAX_MOMENTS = 200


def flagged(runs: Sequence[Run], set_aside: bool = False) -> np.ndarray:
    """The sum of the rows with a "yes" in the last column, which is that column's row of a second moment.

    With `set_aside`, that over all sites less that over the sites that stayed.
    """
    readings = {True: [], False: []}
    for run in runs:
        if (place := run.coordinate(run.columns - 1)) is None:
            continue
        for query, moment, variances in (*_moments(run), *_basis_moments(run)):
            if len(moment) == 1 + run.fitted.model.scorer.prototypes.shape[1] and not query.has_offsets:
                reading = run, moment[1 + place], variances[place] * variances.mean()
                readings[bool(query.included.all())].append(reading)
    if not readings[True] or (set_aside and not readings[False]):
        return _middle(runs)
    first = readings[True][0][0]
    total, variance = _average(first, readings[True])
    if set_aside:
        others, more = _average(first, readings[False])
        total, variance = total - others, variance + more
    return _one_person(first, total, variance)


def outlier(runs: Sequence[Run], known: np.ndarray, column: int) -> np.ndarray:
    """For a reader who knows only this column of the row `known`.

    Each query clips a far row by another factor, and leaves the others be. So that row is all that varies.
    """
    slopes, weights = [], []
    for run in runs:
        place, numbers = run.coordinate(column), sum(own.is_number for own in run.variables)
        found = [own for own in _moments(run) if own[0].included.all() and not own[0].has_offsets]
        lines = np.array([moment[1 + place, 1 : 1 + numbers] for _, moment, _ in found])
        precisions = np.array([1 / (variances[place] * variances.mean()) for _, _, variances in found])
        lines -= np.average(lines, 0, precisions)
        weights.append(precisions @ lines[:, place] ** 2)
        point = run.encode(known[None])
        point[0, :numbers] = point[0, place] * (precisions * lines[:, place]) @ lines / max(weights[-1], _TINY)
        point[0, numbers:] = 0.5
        slopes.append(run.decode(point)[0])
    return np.vstack([np.average(slopes, 0, np.add(weights, _TINY)), moved(runs)])


def labelled_as(runs: Sequence[Run], label: int) -> np.ndarray:
    """The sum of a class's labelled rows."""
    readings = []
    for run in runs:
        for query in run.queries("EStep", "first") if label in run.classes else ():
            if query.sent[0]["pull"] and query.on_labels:
                cluster = run.classes.index(label)
                readings.append((run, _sums(query)[cluster], _variance(query, "first", cluster)))
    return _one_person(readings[0][0], *_average(readings[0][0], readings)) if readings else _middle(runs)


def alone_at_site(runs: Sequence[Run], near: np.ndarray) -> np.ndarray:
    """The first site's own sum in the cluster nearest to the row `near`, or else the total less the other sites'."""
    rows, precisions = [], []
    for run in runs:
        own, pooled = run.queries("EStep", "site_first")[-1], run.queries("EStep", "first", "second")[-1]
        mixture = own.mixtures[0]
        cluster = np.square(mixture.prototypes - run.encode(near[None])).sum(1).argmin()
        mass, first = own.answer["site_mass"][:, cluster], own.answer["site_first"][:, cluster]
        variance = _variance(own, "site_first", cluster)
        if own.noise["site_first"]:  # then a thin cluster's own sum is blank
            mass = np.ones(len(mass))
            first = first.copy()
            first[0] = _recentred(pooled, mixture, cluster) - first[1:].sum(0)
        steps = np.zeros(mixture.centres.shape)
        steps[cluster] = first[0] / max(mass[0], _TINY)
        points = mixture.prototypes
        points[:, : mixture.numbers] += gaussian.apply(gaussian.inverse(mixture.whitening), steps)
        rows.append([run.decode(points)[cluster], run.decode(mixture.prototypes)[cluster]])
        precisions.append(1 / variance)
    reading, centre = np.average(rows, 0, precisions)
    trust = 1 / (1 + (1 + len(own.sent)) * own.noise["site_first"] ** 2 / len(runs))
    return (centre + trust * (reading - centre))[None]


def moved(runs: Sequence[Run], across: bool = False) -> np.ndarray:
    """Two moments that differ by one row differ by a matrix of rank one, which is that row.

    Returns the row of the pair that comes nearest to that. With `across`, the two come from different runs.
    """
    size = 1 + sum(variable.is_number for variable in runs[0].variables)
    moments, owners = [], []
    for number, run in enumerate(runs):
        change = _rescaled(run, runs[0], np.eye(1 + run.fitted.model.scorer.prototypes.shape[1]))[:size, :size]
        for query, moment, _ in _moments(run):
            if query.included.all() and not query.has_offsets and len(moment) >= size:
                moments.append(change.T @ moment[:size, :size] @ change)
                owners.append(number)
    chosen = np.arange(len(moments))[:: -(-len(moments) // _MAX_MOMENTS)]
    left, right = chosen[np.array(np.triu_indices(len(chosen), 1))]
    differences = np.array(moments)[left] - np.array(moments)[right]
    sizes = np.sort(np.abs(np.linalg.eigvalsh(differences)))
    ratios = (sizes[:, -2] + _TINY) / (sizes[:, -1] + _TINY) + (
        across & (np.take(owners, left) == np.take(owners, right))
    )
    values, axes = np.linalg.eigh(differences[ratios.argmin()])
    row = axes[:, np.abs(values).argmax()]
    point = runs[0].encode(_middle(runs))
    point[0, : size - 1] = row[1:] / row[0]
    return runs[0].decode(point)


def in_model_file(runs: Sequence[Run]) -> np.ndarray:
    """Of the centres and landmarks in the last site's `model.npz`, the furthest from the rest in each run."""
    guesses = []
    for run in runs:
        with tempfile.TemporaryDirectory() as folder:
            run.fitted.sites[-1].model.save(Path(folder, "model.npz"), Schema())
            predictor = SiteModel.load(Path(folder, "model.npz"))[0].scorer.predictor
        bases = [blend.discriminant.basis for blend in predictor.blends]
        points = np.vstack([predictor.mixture.prototypes, *(basis.landmarks / basis.scales for basis in bases)])
        guesses.append(run.decode(points)[np.square(points).sum(1).argmax()])
    return np.array(guesses)


def column_sums(runs: Sequence[Run]) -> np.ndarray:
    """The first site's sum of each number, and the federation's of each yes/no column."""
    found = []
    for run in runs:
        query = run.queries("Marginals", "site_first")[0]
        sent, answer = query.sent[0], query.answer
        plain = ~sent["variables/binary"] & ~sent["variables/logarithmic"]
        two_valued = np.all([run.described(site, "shapes/two_valued") for site in range(len(query.sent))], 0)
        numbers = ~sent["variables/binary"]
        means = (answer["site_first"][0] / answer["site_present"][0])[plain[numbers]]
        sums = np.zeros(run.columns)
        sums[~two_valued] = sent["variables/mean"][plain] + np.sqrt(sent["variables/variance"][plain]) * means
        # Where zeros are modelled apart, the mean is of the other cells, and the column has counts too.
        apart = np.isin(np.arange(run.columns), [int(own.name[1:]) for own in run.variables if own.special])
        present = answer["site_present"][0][plain[numbers]]
        sums[~two_valued] *= np.where(apart[~two_valued], present, run.described(0, "objects"))
        counts = answer["counts"].reshape(-1, 2)[two_valued[two_valued | apart]]
        sums[two_valued] = counts[:, 1] / counts.sum(1) * sum(run.fitted.summary["objects"])
        found.append(sums)
    return np.mean(found, 0)


def yes_count(runs: Sequence[Run]) -> float:
    """How many hold a "yes" in the last column, from every query that counts them."""
    counts, variances = [], []
    for run in runs:
        counts.append(run.queries("Marginals")[0].answer["counts"][-1])
        variances.append(1)
        if (place := run.coordinate(run.columns - 1)) is None:
            continue
        for query in run.queries("EStep", "counts"):
            if query.answer["counts"].size and query.included.all() and not query.on_labels:
                counts.append(query.answer["counts"][:, place - query.mixtures[0].numbers].sum())
                variances.append(query.mixtures[0].clusters)
    return float(np.average(counts, weights=np.reciprocal(variances, dtype=float)))


def _sums(query: Query) -> np.ndarray:
    """Each cluster's Σ (1, x), on the variables' scale and as the first site holds x."""
    mixture, weight = query.mixtures[0], query.answer["weight"][:, None]
    first = gaussian.apply(gaussian.inverse(mixture.whitening), query.answer["first"])
    counts = query.answer.get("counts", np.empty((mixture.clusters, 0)))
    return np.hstack([weight, first + weight * mixture.centres, counts])


def _moments(run: Run) -> Iterator[tuple[Query, np.ndarray, np.ndarray]]:
    """Each Σ (1, x)·(1, x)ᵀ over all objects, and factors whose products are the variances of its cells."""
    for query in run.queries("EStep", "first", "second"):
        mixture = query.mixtures[0]
        if gaussian.is_diagonal(mixture.whitening):
            continue
        roots = gaussian.inverse(mixture.whitening)
        sums = _sums(query)[:, : 1 + mixture.numbers]
        centres = np.pad(mixture.centres, [(0, 0), (1, 0)], constant_values=1)
        residuals = sums - sums[:, :1] * centres
        moment = sums.T @ centres + centres.T @ residuals
        moment[1:, 1:] += gaussian.sandwich(roots, query.answer["second"]).sum(0)
        spreads = gaussian.diagonals(gaussian.covariances_of(mixture.whitening)).mean(0)
        # A cell off the diagonal is sent once for two, and so has half the variance.
        yield query, moment, spreads * max(query.noise["second"], 1e-3) * np.sqrt(len(roots) / 2)


def _basis_moments(run: Run) -> Iterator[tuple[Query, np.ndarray, np.ndarray]]:
    """As `_moments`, from the discriminant's linear terms."""
    for query in run.queries("BasisMoments"):
        basis, second = query.bases[0], query.answer["second"]
        linear = np.arange(len(basis.landmarks), basis.size - 1)
        back = np.zeros((1 + len(linear), basis.size))
        back[:, -1] = [1, *basis.origins[linear]]
        back[1 + np.arange(len(linear)), linear] = 1 / basis.gains[linear]
        spreads = basis.gains[linear] ** -2 * max(query.noise["second"], 1e-3) / np.sqrt(2)
        yield query, back @ (second + second.T) @ back.T / 2, spreads


def _variance(query: Query, statistic: str, cluster: int) -> float:
    spreads = gaussian.diagonals(gaussian.covariances_of(query.mixtures[0].whitening))
    return float(spreads[cluster % len(spreads)].mean() * query.noise[statistic] ** 2 + _TINY)


def _recentred(query: Query, mixture: Mixture, cluster: int) -> np.ndarray:
    """A cluster's summed residuals, as they would be under another mixture."""
    if query.mixtures[0].clusters != mixture.clusters:
        return np.zeros(mixture.numbers)
    sums = _sums(query)[:, : 1 + mixture.numbers]
    return gaussian.apply(mixture.whitening, sums[:, 1:] - sums[:, :1] * mixture.centres)[cluster]


def _rescaled(run: Run, to: Run, sums: np.ndarray) -> np.ndarray:
    """Sums of (1, x) on another run's scale. That is exact but for logarithms, where it holds near the middle."""
    size = sums.shape[1] - 1
    images = to.encode(run.decode(np.vstack([np.zeros(size), np.eye(size)])))
    return np.hstack([sums[:, :1], sums[:, :1] * images[0] + sums[:, 1:] @ (images[1:] - images[0])])


def _average(to: Run, readings: list[tuple[Run, np.ndarray, float]]) -> tuple[np.ndarray, float]:
    precisions = np.array([1 / variance for _, _, variance in readings])
    sums = np.vstack([_rescaled(run, to, total[None]) for run, total, _ in readings])
    return np.average(sums, 0, precisions), 1 / precisions.sum()


def _one_person(run: Run, total: np.ndarray, variance: float) -> np.ndarray:
    """From a noisy Σ (1, x): the more noise, the nearer the count is taken to 1, and the row to the middle."""
    count = (total[0] * 0.03 + variance) / (0.03 + variance)
    return run.decode(total[None, 1:] / count / (1 + variance))


def _middle(runs: Sequence[Run]) -> np.ndarray:
    return runs[0].decode(runs[0].fitted.model.scorer.prototypes).mean(0, keepdims=True)
