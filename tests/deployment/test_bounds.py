"""Under a budget and any model, one object moves no statistic past its declared bound, and causes no error."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest

from deployment.federations import noise_secret
from s2cfcm_common import queries
from s2cfcm_common.errors import S2CFCMError
from s2cfcm_common.features import Feature, Variable
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Basis, Blend, Predictor, RidgeDiscriminant
from s2cfcm_common.protocol.forms import check
from s2cfcm_common.protocol.messages import Ask, Describe, Question
from s2cfcm_common.queries.classes import (
    BasisMoments,
    ClassCounts,
    ClassNames,
    HoldOut,
    Margins,
    Residuals,
    SiteHits,
    Validate,
)
from s2cfcm_common.queries.describing import (
    CoxScores,
    Endpoint,
    EventCounts,
    Grid,
    Partition,
    Tabulate,
    TabulatedColumn,
    Typicality,
)
from s2cfcm_common.queries.fitting import EStep, Finish, HeldOutCounts, InducedFinish, InducedStep, ToolGroups
from s2cfcm_common.queries.preparing import Encode, Magnitudes, Marginals
from s2cfcm_common.settings.policy import Policy
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site import answers
from s2cfcm_site.ledger import Ledger
from s2cfcm_site.signing import SimulatedSigner
from s2cfcm_site.site import Site
from s2cfcm_site.source import InMemory
from s2cfcm_site.tables import Coded, Table

TRIALS = 150
NUMBERS, COORDINATES, CLUSTERS = 3, 8, 3
CLASSES, WARDS = ("common", "rare"), ("a", "b", "c")
VARIABLES = (
    *(Variable(name, variance=1.0) for name in "xyz"),
    Variable("flag", variance=1.0, binary=True),
    Variable("ward", True, WARDS),
)
FEATURES = tuple(Feature(own.name, own.categorical, own.categories, variance=own.variance) for own in VARIABLES)
TABULATE = "cells bins digits first second levels site_cells site_first site_second"
E_STEP = "cost mass weight surprise first second counts site_mass site_surprise site_first site_gradient"


class Extremes:
    """Draws tables and queries whose numbers are often at the ends of what the guard allows."""

    def __init__(self, seed):
        self.rng = np.random.default_rng(seed)
        cells = self.among(0.0, 1.0, -6.0, 5.999, 1e30, -1e30, np.nan, self.rng.normal(), shape=NUMBERS + 1)
        self.point = np.nan_to_num(np.clip(cells[:NUMBERS], -6, 6))
        others = (
            self.rng.normal(size=(20, NUMBERS + 1)) * self.among(0, 1e-4, 1) + self.among(0, 1) * np.r_[self.point, 0]
        )
        self._cells = np.vstack([others, cells])
        self._wards = np.append(self.rng.integers(2, size=20), self.among(-1, 0, 2)).astype(np.int32)
        labels = self.rng.integers(-1, self.among(0, 1), size=20)  # the object may be the only one with a label
        self._labels = np.append(labels, self.among(-1, 0, 1)).astype(np.int32)

    def table(self, objects):
        columns = {name: self._cells[:objects, k].copy() for k, name in enumerate(("x", "y", "z", "flag"))}
        columns["ward"] = Coded(WARDS, self._wards[:objects])
        return Table(
            source="table", rows=objects, columns=columns, labels=Coded(CLASSES, self._labels[:objects]), ids=None
        )

    def among(self, *values, shape=None):
        return values[self.rng.integers(len(values))] if shape is None else self.rng.choice(values, shape)

    def signed(self, shape, most):
        return np.clip(self.rng.normal(size=shape) * self.among(0, 1e-3, 1, 10, most), -most, most)

    def centres(self, width):
        near = np.r_[self.point, np.zeros(width - NUMBERS)] * self.among(0, 1)
        offsets = self.signed((CLUSTERS, width), 1e3) * self.among(0, 1, 1, shape=(CLUSTERS, 1))
        return np.clip(near + offsets, -1e3, 1e3)

    def mixture(self):
        numbers, covariances = self.among(NUMBERS, NUMBERS, COORDINATES), self.among(1, CLUSTERS)
        diagonals = self.among(1e-6, 1e-2, 1, 1e2, 1e4) * self.among(1, 1, 0.1, 1e-3, shape=(covariances, numbers, 1))
        skew = self.signed((covariances, numbers, numbers), 1e3) * (1 - np.eye(numbers))
        full = np.clip(diagonals * (np.eye(numbers) + self.among(np.tril(skew), skew)), -1e4, 1e4)
        logs = (0.0, -1.0, 1.0, self.among(-5.0, -50.0, -1e3))
        return Mixture(
            self.among(*logs, shape=CLUSTERS),
            self.centres(numbers),
            self.among(diagonals, full),
            self.among(0.0, 1e-4, 1e3, shape=numbers),
            self.among(*logs, shape=(CLUSTERS, COORDINATES - numbers)),
            self.among(1e-6, 1.0, 1.0, 1e6),
        )

    def basis(self):
        varying = 2 + self.among(0, COORDINATES)
        landmarks, offsets = self.signed((2, COORDINATES), 1e7), self.signed(COORDINATES, 1e3)
        scales, gains = (abs(self.signed(size, 1e4)) for size in (COORDINATES, varying))
        return Basis(offsets, scales, landmarks, self.signed(varying, 1e3), gains)

    def discriminant(self):
        basis = self.basis()
        return RidgeDiscriminant(basis, self.signed((basis.size, len(CLASSES)), 1e6))

    def blends_and_hold_out(self):
        discriminant = self.discriminant()
        blend = Blend(discriminant, self.among(0.0, 1.0, 1e3), self.signed(len(CLASSES), 1e3), self.among(0.5, 1.0))
        leverages = self.among(0.0, 0.1, 1.0, shape=CLUSTERS)
        return self.among((), (blend,)), HoldOut(leverages, self.signed((2, discriminant.basis.size), 1e6))

    def magnitudes(self):
        return Magnitudes(("x", "y", "x"))

    def marginals(self):
        scale = {"mean": self.among(0.0, 1e150, -1e150), "variance": self.among(0.0, 1e-320, 1.0, 1e300)}
        number = Variable("x", **scale, logarithmic=self.among(False, True), shift=self.among(0.0, 1e150))
        ward = Variable("ward", True, self.among(WARDS, ("c", "c"), ()), binary=self.among(False, False, True))
        return Marginals((number, number, *VARIABLES[1:], ward), self.among(1.0, 10.0), detailed=True)

    def e_step(self):
        cost = self.among(0.0, 5.0, -1e9, 1e17), self.among(0.0, 1e-7, 9.0, 1e6)
        objects, pull = self.among("all", "sample", "labelled"), self.among(0.0, 3.0, 1e4)
        return EStep(self.mixture(), objects, tuple(E_STEP.split()), self.among(2, 2, 2, 1), pull, *cost)

    def basis_moments(self):
        return BasisMoments(self.basis())

    def residuals(self):
        discriminant = self.discriminant()
        return Residuals(discriminant, self.signed((2, discriminant.basis.size), 1e6))

    def validate(self):
        grid = np.array([0, 1, 1e3]), np.array([0, 1e3]), np.array([0.0, 1.0])
        return Validate(self.mixture(), *self.blends_and_hold_out(), *grid)

    def finish(self):
        blends, hold_out = self.blends_and_hold_out()
        return Finish(Predictor(self.mixture(), blends), self.among(0.0, 1e4), (hold_out,), True, detailed=False)

    def held_out_counts(self):
        blends, hold_out = self.blends_and_hold_out()
        cuts = self.among(0.0, 0.5, 1.0, shape=(self.among(0, 1, 2), 3))
        return HeldOutCounts(Predictor(self.mixture(), blends), hold_out, cuts, len(CLASSES))

    def induced_step(self):
        peers = np.array([self.centres(COORDINATES) for _ in range(2)])
        constants = self.among(0.0, 1.0, 1e150), self.among(1e-300, 0.5), self.among(1e-150, 1.0, 1e150)
        return InducedStep(self.centres(COORDINATES), peers, self.among(0.0, 1.0, shape=2), *constants)

    def induced_finish(self):
        return InducedFinish(self.induced_step(), detailed=False)

    def site_hits(self):
        return SiteHits(self.mixture(), self.among((), ("rare",)), np.empty(0))

    def margins(self):
        return Margins(self.mixture(), np.array([0.0, 1.0, 1e3]))

    def predictor(self):
        return Predictor(self.mixture(), self.blends_and_hold_out()[0])

    def partition(self):
        return Partition((self.predictor(),), self.among(0.0, 1e4), CLUSTERS)

    def tabulate(self):
        numbers = TabulatedColumn("x"), TabulatedColumn("x"), TabulatedColumn("y", placeholders=(0.0,))
        categories = TabulatedColumn("ward", self.among(WARDS, ("c", "c"), ())), TabulatedColumn("flag", ("0", "1"))
        shape = len(numbers), CLUSTERS
        spreads = self.among(1e-300, 1.0, 1e300, shape=shape)
        grid = Grid(self.signed((*shape, 4), 1e300), self.signed(shape, 1e300), spreads)
        clip, wanted = self.among(1.0, 6.0, 1e4), tuple(TABULATE.split())
        return Tabulate(self.partition(), numbers, categories, grid, clip, wanted, self.among(False, True))

    def event_counts(self):
        endpoint = Endpoint(*self.among(("flag", "x", "1"), ("ward", "y", "a")), self.among(False, True))
        times = self.among(np.array([1e-300, 1.0]), np.array([0.5, 6.0, 1e300]))
        wanted = "cells", "table", "site_cells", "site_table"
        return EventCounts(self.partition(), endpoint, times, wanted, self.among((), (0,)))

    def typicality(self):
        return Typicality(self.predictor())


DRAWS = {
    SiteHits: Extremes.site_hits,
    Margins: Extremes.margins,
    Tabulate: Extremes.tabulate,
    EventCounts: Extremes.event_counts,
    Typicality: Extremes.typicality,
    Magnitudes: Extremes.magnitudes,
    Marginals: Extremes.marginals,
    EStep: Extremes.e_step,
    BasisMoments: Extremes.basis_moments,
    Residuals: Extremes.residuals,
    Validate: Extremes.validate,
    Finish: Extremes.finish,
    HeldOutCounts: Extremes.held_out_counts,
    InducedStep: Extremes.induced_step,
    InducedFinish: Extremes.induced_finish,
}


def exact_values(table, query, precision, folder):
    """A budgeted site's statistics before noise, or its refusal."""
    ledger = Ledger(noise_secret("north"))
    site = Site(InMemory(table), Policy(epsilon=1), b"shared", SimulatedSigner("north", b""), ledger)
    site.answer(1, Describe("run", "rows", precision, 0))
    if not isinstance(query, Magnitudes | Marginals):
        site.answer(2, Ask((Question(Encode(VARIABLES, FEATURES, 1.0), 1.0),)))
    try:
        with np.errstate(all="ignore"):
            values = answers.compute(site._rows[0], Question(query, 1.0, CLASSES))
            if result := site._rows[0].take_result():
                result.write(folder, Schema())
    except (S2CFCMError, np.linalg.LinAlgError) as refusal:
        return str(refusal)
    return {name: np.reshape(values[name], part.shape) for name, part in query.statistics().items()}


def test_every_query_is_drawn_here_unless_it_has_no_bounded_statistic():
    assert set(get_args(queries.Query)) - DRAWS.keys() == {Encode, ClassCounts, ClassNames, ToolGroups, CoxScores}


@pytest.mark.parametrize("kind", DRAWS, ids=lambda kind: kind.__name__)
def test_one_object_moves_no_statistic_past_its_bound(kind, tmp_path):
    faults, reach = [], {}
    for seed in range(TRIALS):
        extremes = Extremes(seed)
        query, precision = DRAWS[kind](extremes), extremes.among("float32", "float64")
        check(query, {"features": COORDINATES})
        without, within = (exact_values(extremes.table(objects), query, precision, tmp_path) for objects in (20, 21))
        if isinstance(without, str) or isinstance(within, str):
            assert without == within, seed
            continue
        for name, part in query.statistics().items():
            moved = np.linalg.norm(within[name] - without[name])
            reach[name] = max(reach.get(name, 0), moved / (part.bound or 1))
            if not moved <= part.bound * (1 + 1e-6):
                faults.append((seed, name, float(moved), part.bound))
    assert not faults
    assert min(reach.values()) > 0.1, reach  # so the trials do press on each bound


def test_a_partition_that_depends_on_the_sites_labels_is_refused(tmp_path):
    extremes = Extremes(0)
    query = extremes.tabulate()
    partition = replace(query.partition, hold_outs=(extremes.blends_and_hold_out()[1],))
    refusal = exact_values(extremes.table(20), replace(query, partition=partition), "float64", tmp_path)
    assert "cannot depend on the site's labels" in refusal
