"""A genetic search for a clustering."""

from typing import Any, ClassVar, Self, get_args

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils._param_validation import StrOptions

from s2cfcm.estimators.centred import AUTO, COUNT, FUZZIFIER, SHARE, Centred, seed_of, unless_auto, weights_of
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_site.toolbox.codings import CodingName, Fitness
from s2cfcm_site.toolbox.genetic_clustering import SearchSettings, search


class GeneticFCM(Centred):
    """Breeds clusterings, each of which takes one FCM step in a generation, towards the best validity index.

    Parameters
    ----------
    n_clusters : int, or (least, most)
    coding : "refresh", "centres" or "memberships"
        What a chromosome holds. "refresh" holds centres, and finds memberships again before
        judging them; "memberships" is for small tables.
    fitness : "xie_beni", "hypervolume" or "objective"
    m : float above 1, or "auto"
    population, generations : int
    patience : int
        Stop after this many generations without a gain.
    crossover, mutation : float
        The chance of each, for one child.
    polish : bool
        Run FCM from the winner, and keep that if it is fitter.
    random_state : int, RandomState or None

    Attributes
    ----------
    cluster_centers_, memberships_, labels_, n_clusters_, m_
    fitness_ : the index of the result; lower is better
    history_ : the best index so far, at the start and after each generation
    n_generations_ : int
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        "n_clusters": [COUNT, tuple, list],
        "coding": [StrOptions(set(get_args(CodingName)))],
        "fitness": [StrOptions(set(get_args(Fitness)))],
        "m": [FUZZIFIER, AUTO],
        "population": [COUNT],
        "generations": [COUNT],
        "patience": [COUNT],
        "crossover": [SHARE],
        "mutation": [SHARE],
        "polish": ["boolean"],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_clusters: int | tuple[int, int] = SearchSettings.clusters,
        *,
        coding: CodingName = SearchSettings.coding,
        fitness: Fitness = SearchSettings.fitness,
        m: float | str = "auto",
        population: int = SearchSettings.population,
        generations: int = SearchSettings.generations,
        patience: int = SearchSettings.patience,
        crossover: float = SearchSettings.crossover,
        mutation: float = SearchSettings.mutation,
        polish: bool = SearchSettings.polish,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.coding, self.fitness, self.m = n_clusters, coding, fitness, m
        self.population, self.generations, self.patience = population, generations, patience
        self.crossover, self.mutation, self.polish, self.random_state = crossover, mutation, polish, random_state

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        rows, chosen = self._fitting_rows(X), self.get_params()
        seed, chosen["m"] = seed_of(chosen.pop("random_state")), unless_auto(self.m)
        found = search(rows, SearchSettings(chosen.pop("n_clusters"), **chosen), weights_of(sample_weight), seed)
        self._keep(found.model, found.model.centres.astype(rows.dtype))
        self.memberships_ = found.model.memberships(rows)
        self.labels_, self.m_, self.fitness_ = winners(self.memberships_), found.model.m, found.fitness
        self.history_, self.n_generations_ = np.array(found.history), found.generations
        return self
