"""A site's part of the joint model: what it adds to the sum about an object, and how it reads the total."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.storage import Archive
from s2cfcm_site.columns import stacking
from s2cfcm_site.columns.fitting import SCORE_UNIT, from_best
from s2cfcm_site.columns.kernel_classifier import Inputs, KernelClassifier
from s2cfcm_site.columns.keys import Keys
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.model import SiteModel
from s2cfcm_site.scorers import MixtureScorer

FILE = "joint.npz"
ARCHIVE = Archive("joint model", format=1, remedy="Name the results of a run in the columns layout.")
_ARRAYS = "evidence", "regression", "weights", "log_shares"


@dataclass(frozen=True)
class JointModel:
    run: str
    own: SiteModel  # which `model.npz` holds
    perturbation: Perturbation
    evidence: Floats  # (coordinates + 1, clusters): coefficients, then a bias
    regression: Floats  # (coordinates, clusters), with no columns if there is none
    gain: float  # of this site's log-likelihoods in the sum of evidence
    weights: Floats  # of the terms that are stacked
    log_shares: Floats  # (clusters,)
    classifier: KernelClassifier | None

    @property
    def clusters(self) -> int:
        return len(self.log_shares)

    @property
    def width(self) -> int:
        """How many numbers are summed for each object."""
        return self.clusters + int(self.regression.shape[1])

    @property
    def own_mixture(self) -> Mixture:
        assert isinstance(self.own.scorer, MixtureScorer)
        return self.own.scorer.predictor.mixture

    def addends(self, cells: Floats, seeds: Integers, keys: Keys) -> Floats:
        """(objects, width), from their noisy copies."""
        slopes = np.hstack([self.evidence[:-1], SCORE_UNIT * self.regression])
        addends = self.perturbation.times(cells, seeds, keys, slopes)
        addends[:, : self.clusters] = from_best(addends[:, : self.clusters] + self.evidence[-1])
        return addends

    def inputs(self, cells: Floats, log_likelihoods: Floats, peers: Floats) -> Inputs:
        """`log_likelihoods` are the own model's, and `peers` is the sum of the other sites' addends."""
        own = self.gain * from_best(log_likelihoods)
        return Inputs(cells, own, peers[:, : self.clusters], peers[:, self.clusters :] / SCORE_UNIT)

    def log_odds(self, inputs: Inputs, estimates: Floats | None) -> Floats:
        """`estimates` are the classifier's."""
        terms = stacking.terms(inputs, self.log_shares, estimates)
        return sum((weight * term for weight, term in zip(self.weights, terms, strict=True)), np.zeros(1))

    def save(self, folder: Path) -> None:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _ARRAYS} | self.perturbation.arrays()
        if self.classifier:
            arrays |= {f"classifier_{name}": array for name, array in vars(self.classifier).items()}
        ARCHIVE.write(folder / FILE, run=self.run, gain=self.gain, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        own, _ = SiteModel.load(folder / "model.npz")
        with ARCHIVE.reading(folder / FILE) as saved:
            arrays = {name: saved[name] for name in _ARRAYS}
            copy = Perturbation.of(saved)
            classifier = None
            if arrays["regression"].size:
                classifier = KernelClassifier(*(saved[f"classifier_{own.name}"] for own in fields(KernelClassifier)))
            fitting = arrays["evidence"].shape == (len(copy.means) + 1, len(own.centres))
            if not fitting or own.scorer.features != copy.scale.variables:
                raise ValueError("the arrays do not fit together")
            return cls(str(saved["run"]), own, copy, gain=float(saved["gain"]), classifier=classifier, **arrays)


def no_model(run: str) -> InputError:
    return InputError(
        f"This site holds no readable {FILE} of run {run}. Restore that run's results there, or fit again."
    )
