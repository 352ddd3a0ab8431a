"""A genetic search for a clustering."""

from contextlib import nullcontext
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from s2cfcm import display
from s2cfcm.estimators.centred import Centred, weights_of
from s2cfcm.estimators.limits import require_memberships_fit
from s2cfcm.estimators.parameters import Auto, seed_of, typed_parameters
from s2cfcm_common.clustering.chromosomes import CodingName, Fitness
from s2cfcm_common.kernels.partitions import winners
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
    random_state : int, NumPy generator or None
    verbose : bool
        Show progress on standard error.

    Attributes
    ----------
    cluster_centers_, memberships_, labels_, n_clusters_, m_
    fitness_ : the index of the result; lower is better
    history_ : the best index so far, at the start and after each generation
    n_generations_ : int
    """

    def __init__(
        self,
        n_clusters: int | tuple[int, int] = SearchSettings.clusters,
        *,
        coding: CodingName = SearchSettings.coding,
        fitness: Fitness = SearchSettings.fitness,
        m: float | Auto = "auto",
        population: int = SearchSettings.population,
        generations: int = SearchSettings.generations,
        patience: int = SearchSettings.patience,
        crossover: float = SearchSettings.crossover,
        mutation: float = SearchSettings.mutation,
        polish: bool = SearchSettings.polish,
        random_state: Any = None,
        verbose: bool = False,
    ) -> None:
        self.n_clusters = n_clusters
        self.coding = coding
        self.fitness = fitness
        self.m = m
        self.population = population
        self.generations = generations
        self.patience = patience
        self.crossover = crossover
        self.mutation = mutation
        self.polish = polish
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Fit a table with a row for each object. `y` is ignored."""
        given = typed_parameters(self)
        seed = seed_of(given.pop("random_state"))
        verbose = given.pop("verbose")
        settings = SearchSettings(given.pop("n_clusters"), **given)
        rows = self._fitting_rows(X)
        require_memberships_fit(len(rows), settings.counts[1])
        with display.progress_bar("Searching") if verbose else nullcontext() as progress:
            found = search(rows, settings, weights_of(sample_weight), seed, progress)
        self._keep(found.model, found.model.centres.astype(rows.dtype))
        self.memberships_ = found.model.memberships(rows)
        self.labels_ = winners(self.memberships_)
        self.m_ = found.model.m
        self.fitness_ = found.fitness
        self.history_ = np.array(found.history)
        self.n_generations_ = found.generations
        return self
