"""Numbers for unlabelled clusters that do not depend on the seed, so that they stay the same from run to run."""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.classical import squared_distances
from s2cfcm_common.features import coordinate_names, means_and_units
from s2cfcm_common.mixture.predictor import mixture_profiles
from s2cfcm_common.names import caseless
from s2cfcm_common.notes import Note
from s2cfcm_coordinator.plan import Census
from s2cfcm_coordinator.rows.finishing import Ending
from s2cfcm_coordinator.summary import RunSummary


def renumbered(
    census: Census, ending: Ending, earlier: RunSummary | None
) -> tuple[Census, Ending, tuple[str | None, ...]]:
    """Put the clusters in order. Also returns the names that they inherit from an `earlier` run."""
    mixture = ending.predictor.mixture
    order = from_low_to_high(mixture.prototypes)
    names: tuple[str | None, ...] = ()
    if earlier:
        centres = mixture_profiles(census.features, ending.cohort.variables, mixture)
        means, units = means_and_units(census.features)
        matched = matches(centres * units + means, coordinate_names(census.features), earlier)
        order = _keeping(matched, order)
        inherited = dict(enumerate(earlier.cluster_names))
        names = tuple(inherited.get(matched.get(cluster, -1)) for cluster in order.tolist())
        census = replace(census, notes=(_on_matches(matched, order, earlier), *census.notes))
    reordered = {id(own): own.reordered(order) for own in (ending.predictor, *ending.site_predictors)}
    site_predictors = [reordered[id(own)] for own in ending.site_predictors]
    return census, replace(ending, predictor=reordered[id(ending.predictor)], site_predictors=site_predictors), names


def from_low_to_high(centres: Floats) -> Integers:
    """Order the clusters by a weighted sum of coordinates. Those that vary most, and come first, weigh most.

    An order by size would turn on chance wherever two clusters are about as large.
    """
    weights = centres.var(0) / np.arange(1, centres.shape[1] + 1)
    return np.argsort(centres @ weights, kind="stable")


def matches(profiles: Floats, features: list[str], earlier: RunSummary) -> dict[int, int]:
    """Each cluster's number in the earlier run, if each is the other's nearest on the features that both used."""
    places = {caseless(name): place for place, name in enumerate(earlier.features)}
    ours = [place for place, name in enumerate(features) if caseless(name) in places]
    theirs = [places[caseless(features[place])] for place in ours]
    if not ours:
        return {}
    means = np.array(earlier.feature_means)[theirs]
    units = np.array(earlier.feature_units)[theirs]
    distances = squared_distances(
        (profiles[:, ours] - means) / units, (np.array(earlier.profiles)[:, theirs] - means) / units
    )
    nearest = distances.argmin(1).tolist()
    return {cluster: old for cluster, old in enumerate(nearest) if distances[:, old].argmin() == cluster}


def _keeping(matched: dict[int, int], order: Integers) -> Integers:
    """The clusters by their new numbers. Those with no match, or whose number is now too high, fill the gaps."""
    by_number = {old: cluster for cluster, old in matched.items() if old < len(order)}
    others = iter(cluster for cluster in order.tolist() if cluster not in by_number.values())
    return np.array([by_number[number] if number in by_number else next(others) for number in range(len(order))])


def _on_matches(matched: dict[int, int], order: Integers, earlier: RunSummary) -> Note:
    changes = [
        f"{number} was {matched[cluster]} there" if cluster in matched else f"{number} matches none"
        for number, cluster in enumerate(order.tolist())
        if matched.get(cluster) != number
    ]
    exceptions = f", but {', '.join(changes)}" if changes else ""
    return Note(f"The clusters are numbered as in run {earlier.run}{exceptions}.", "clusters")
