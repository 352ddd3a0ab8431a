"""The three ways in which a chromosome stands for a clustering, and each one's fitness, crossover and mutation."""

import math
from abc import ABC, abstractmethod
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.objects import Objects
from s2cfcm_common.clustering.validity import log_hypervolume
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.partitions import separation
from s2cfcm_common.kernels.stepping import Stepper

Fitness: TypeAlias = Literal["xie_beni", "hypervolume", "objective"]
CodingName: TypeAlias = Literal["refresh", "centres", "memberships"]

_RIDGE = 1e-12  # of the data's variance; a constant feature would otherwise make every volume zero
_REDRAWN = 0.1  # the share of objects whose memberships a mutation draws again


class Chromosome(NamedTuple):
    score: float  # the logarithm of the fitness index; lower is better
    genes: Floats
    centres: Floats


class Evaluator:
    """Scores centres on one table."""

    def __init__(self, objects: Objects, m: float, fitness: Fitness) -> None:
        self.objects = objects
        self.m = m
        self.fitness = fitness
        self._weight = float(objects.tiles.weights.sum(dtype=np.float64))
        self._steppers: dict[int, Stepper] = {}

    def stepped(self, centres: Floats) -> Stepper:
        """Return a stepper that has made one FCM pass from these centres."""
        if len(centres) not in self._steppers:
            self._steppers[len(centres)] = Stepper(self.objects.tiles, len(centres), self.m)
        stepper = self._steppers[len(centres)]
        stepper.place(centres)
        stepper.step()
        return stepper

    def memberships(self, centres: Floats) -> Floats:
        return passes.memberships(self.objects.tiles, passes.Power(centres, self.m))

    def of_centres(self, centres: Floats) -> float:
        """Return the score of centres with their own memberships."""
        if self.fitness == "hypervolume":
            return self.of_volume(self.memberships(centres), centres)
        return self.of_cost(self.stepped(centres).cost, centres)

    def of_volume(self, memberships: Floats, centres: Floats) -> float:
        return log_hypervolume(self.objects.tiles, memberships, centres, _RIDGE * self.objects.spread**2)

    def of_cost(self, cost: float, centres: Floats) -> float:
        divisor = self._weight * separation(centres) if self.fitness == "xie_beni" else 1.0
        if not (0 < divisor < math.inf and cost < math.inf):  # centres coincide, or there is only one
            return math.inf
        return math.log(cost) - math.log(divisor) if cost else -math.inf

    def value(self, score: float) -> float:
        """Return the fitness index itself, in the data's own units."""
        power = {"xie_beni": 0, "objective": 2, "hypervolume": self.objects.tiles.features}[self.fitness]
        heaviest = self.objects.heaviest if self.fitness == "objective" else 1.0
        with np.errstate(over="ignore"):
            return float(np.exp(score + power * math.log(self.objects.frame.unit)) * heaviest)


class Coding(ABC):
    """What the genes are. Evaluation takes an FCM step, whose result replaces them (a Lamarckian search)."""

    def __init__(self, evaluator: Evaluator, rng: np.random.Generator) -> None:
        self.evaluator = evaluator
        self.rng = rng

    @abstractmethod
    def encode(self, centres: Floats) -> Floats: ...

    @abstractmethod
    def evaluate(self, genes: Floats) -> Chromosome: ...

    @abstractmethod
    def cross(self, first: Chromosome, second: Chromosome) -> Floats: ...

    @abstractmethod
    def mutate(self, genes: Floats, change: int) -> Floats:
        """Return genes with one cluster more or fewer if `change` is ±1, and otherwise disturbed."""

    def _aligned(self, first: Chromosome, second: Chromosome) -> list[Integers]:
        """Return the order of each parent's clusters along one random direction, so that similar ones pair up."""
        direction = self.rng.standard_normal(first.centres.shape[1])
        return [(parent.centres @ direction).argsort() for parent in (first, second)]


class Centres(Coding):
    """The genes are (clusters, features) centres. Fitness uses the memberships from before the step."""

    def encode(self, centres: Floats) -> Floats:
        return centres

    def evaluate(self, genes: Floats) -> Chromosome:
        stepper = self.evaluator.stepped(genes)
        centres = stepper.centres
        if self.evaluator.fitness == "hypervolume":
            return Chromosome(self.evaluator.of_volume(self.evaluator.memberships(genes), centres), centres, centres)
        return Chromosome(self.evaluator.of_cost(stepper.cost_after, centres), centres, centres)

    def cross(self, first: Chromosome, second: Chromosome) -> Floats:
        first_order, second_order = self._aligned(first, second)
        cut = 1 + int(self.rng.random() * (min(len(first_order), len(second_order)) - 1))
        return np.concatenate([first.genes[first_order[:cut]], second.genes[second_order[cut:]]])

    def mutate(self, genes: Floats, change: int) -> Floats:
        points = self.evaluator.objects.points
        place = int(self.rng.random() * len(genes))
        point = points[int(self.rng.random() * len(points))]
        if change > 0:
            return np.insert(genes, place, point, axis=0)
        if change < 0:
            return np.delete(genes, place, axis=0)
        moved = genes.copy()
        moved[place] = point
        return moved


class Refresh(Centres):
    """The same genes, but memberships are found again before the fitness."""

    def evaluate(self, genes: Floats) -> Chromosome:
        centres = self.evaluator.stepped(genes).centres
        return Chromosome(self.evaluator.of_centres(centres), centres, centres)


class Memberships(Coding):
    """The genes are (objects, clusters) memberships."""

    def encode(self, centres: Floats) -> Floats:
        return self.evaluator.memberships(centres)

    def evaluate(self, genes: Floats) -> Chromosome:
        centres = passes.given_sums(self.evaluator.objects.tiles, genes**self.evaluator.m).centres()
        genes = self.encode(centres)
        by_volume = self.evaluator.fitness == "hypervolume"
        score = self.evaluator.of_volume(genes, centres) if by_volume else self.evaluator.of_centres(centres)
        return Chromosome(score, genes, centres)

    def cross(self, first: Chromosome, second: Chromosome) -> Floats:
        first_order, second_order = self._aligned(first, second)
        if len(first_order) != len(second_order):
            return second.genes
        cut = int(self.rng.random() * len(first.genes))
        return np.concatenate([first.genes[:cut, first_order], second.genes[cut:, second_order]])

    def mutate(self, genes: Floats, change: int) -> Floats:
        if change < 0:
            genes = np.delete(genes, self.rng.integers(genes.shape[1]), axis=1) + np.finfo(genes.dtype).eps
        else:
            genes = np.pad(genes, ((0, 0), (0, change)))
            redrawn = self.rng.integers(len(genes), size=math.ceil(_REDRAWN * len(genes)))
            genes[redrawn] = self.rng.exponential(size=(len(redrawn), genes.shape[1]))
        return np.asarray(genes / genes.sum(1, keepdims=True))


CODINGS: dict[str, type[Coding]] = {"refresh": Refresh, "centres": Centres, "memberships": Memberships}
