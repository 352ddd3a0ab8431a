"""The two-stage adaptive genetic search. A chromosome is one level a feature.

Every child is refined until it meets the criterion and then coarsened until no step is left, so
the population holds only feasible choices, and fitness is granularity with no penalty to weigh against it.
"""

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_site.toolbox.scales.settings import ScaleSettings
from s2cfcm_site.toolbox.scales.stepwise import LocalSearch


def evolve(local: LocalSearch, settings: ScaleSettings, rng: np.random.Generator) -> tuple[Integers, list[float]]:
    """Return the best choice, and the best granularity at the start and after each generation."""
    size = settings.population
    rounds = 1 + settings.first_generations + settings.generations
    children: Integers = np.zeros((size, len(local.finest)), np.int8)
    ranked: list[tuple[tuple[float, float], bytes]] = []
    history = []
    for generation in range(rounds):
        pool = set(ranked)
        for number, child in enumerate(children):
            local.advance((generation + number / size) / rounds)
            repaired = local.coarsen(local.refine(child, rng), rng.permutation(len(child)))
            pool.add((local.rank(repaired), repaired.tobytes()))
        ranked = sorted(pool)[:size]
        population = np.array([np.frombuffer(genes, np.int8) for _, genes in ranked])
        granularities = np.array([rank[0] for rank, _ in ranked])
        history.append(float(granularities[0]))
        crossover = np.full(len(ranked), settings.crossover)
        mutation = settings.mutation
        if generation >= settings.first_generations:
            crossover, mutation = adapted_rates(population, granularities, settings)
        children = _mutate(_cross(population, crossover, size, rng), local.finest, mutation, rng)
    return population[0], history


def adapted_rates(population: Integers, granularities: Floats, settings: ScaleSettings) -> tuple[Floats, float]:
    """Return each chromosome's chance of crossover, and the chance of mutation. The best chromosome is first."""
    lead = np.maximum(granularities.mean() - granularities, 0)
    crossover = np.full(len(lead), settings.crossover)
    if lead[0] > 1e-9:
        crossover *= 1 - lead / (2 * lead[0])
    shared = np.minimum(population, population[0]).sum(1)
    either = np.maximum(population, population[0]).sum(1)
    bunched = (shared / np.maximum(either, 1)).mean() > settings.bunching
    return crossover, settings.raised_mutation if bunched else settings.mutation


def _cross(population: Integers, chances: Floats, count: int, rng: np.random.Generator) -> Integers:
    """Return the children of uniform crossover between tournament winners, at the better parent's chance."""
    first, second = rng.integers(len(population), size=(2, 2, count)).min(0)
    crossed = rng.random(count) < chances[np.minimum(first, second)]
    swapped = crossed[:, None] & (rng.random((count, population.shape[1])) < 0.5)
    children: Integers = np.where(swapped, population[second], population[first])
    return children


def _mutate(children: Integers, finest: Integers, chance: float, rng: np.random.Generator) -> Integers:
    """Move genes to another level. No more dropped features return than used ones move, to keep choices sparse."""
    used = (children > 0).sum(1, keepdims=True)
    restoring = np.minimum(1, np.maximum(used, 1) / np.maximum(len(finest) - used, 1))
    mutated = rng.random(children.shape) < chance * np.where(children > 0, 1, restoring)
    others = (children + rng.integers(1, finest + 1, children.shape)) % (finest + 1)
    return np.where(mutated, others, children).astype(np.int8)
