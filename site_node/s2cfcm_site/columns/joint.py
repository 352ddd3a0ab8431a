"""A site's part of the joint model: what it adds to the sum about an object, and how it reads the total."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.errors import InputError
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.storage import Archive
from s2cfcm_site.columns import blending
from s2cfcm_site.columns.blending import Blend, View
from s2cfcm_site.columns.fitting import SCORE_UNIT, affine, from_best
from s2cfcm_site.columns.keys import Keys
from s2cfcm_site.columns.perturbation import Perturbation
from s2cfcm_site.columns.variables import filled
from s2cfcm_site.model import SiteModel

FILE = "joint.npz"
ARCHIVE = Archive("joint model", format=1, remedy="Name the results of a run in the columns layout.")


@dataclass(frozen=True)
class JointModel:
    run: str
    own: SiteModel  # which `model.npz` holds
    perturbation: Perturbation
    evidence: Floats  # (coordinates + 1, clusters): coefficients, then a bias
    regression: Floats  # the same, with no columns if there is none
    gain: float  # of this site's log-likelihoods in the sum of evidence
    weights: Floats  # (terms,)
    offsets: Floats  # (clusters,)
    blend: Blend | None

    @property
    def clusters(self) -> int:
        return len(self.offsets)

    @property
    def width(self) -> int:
        """How many numbers are summed for each object."""
        return self.clusters + int(self.regression.shape[1])

    def addends(self, tiles: Tiles, objects: Integers, seeds: Integers, keys: Keys) -> Floats:
        """(objects, width), from their noisy copies."""
        both = np.hstack([self.evidence, SCORE_UNIT * self.regression])
        addends = self.perturbation.times(tiles, objects, seeds, keys, both[:-1])
        addends += both[-1]
        addends[:, : self.clusters] = from_best(addends[:, : self.clusters])
        return addends

    def view(self, tiles: Tiles, objects: Integers, peers: Floats, own: Floats) -> View:
        """`peers` is the sum of the other sites' addends, and `own` holds the own model's log-likelihoods."""
        scores = affine(filled(tiles, objects, self.perturbation.means), self.regression)
        return View(peers[:, : self.clusters], from_best(own), scores + peers[:, self.clusters :] / SCORE_UNIT)

    def log_odds(self, view: View, estimates: Floats | None = None) -> Floats:
        """`estimates` are the blend's, where they are known already."""
        if self.blend and estimates is None:
            estimates = self.blend.estimates(view, self.gain)
        terms = blending.terms(view, estimates)
        return sum((weight * term for weight, term in zip(self.weights, terms, strict=True)), self.offsets)

    def save(self, folder: Path) -> None:
        arrays: dict[str, Any] = {name: getattr(self, name) for name in _PLAIN} | self.perturbation.arrays("copy_")
        if self.blend:
            arrays |= {f"blend_{name}": array for name, array in vars(self.blend).items()}
        ARCHIVE.write(folder / FILE, run=self.run, gain=self.gain, **arrays)

    @classmethod
    def load(cls, folder: Path) -> Self:
        own, _ = SiteModel.load(folder / "model.npz")
        with ARCHIVE.reading(folder / FILE) as saved:
            blended = "blend_scales" in saved
            blend = Blend(*(saved[f"blend_{field.name}"] for field in fields(Blend))) if blended else None
            copy, arrays = Perturbation.of(saved, "copy_"), {name: saved[name] for name in _PLAIN}
            fitting = arrays["evidence"].shape == (len(copy.means) + 1, len(own.centres))
            if not fitting or own.scorer.features != copy.scale.variables:
                raise ValueError("the arrays do not fit together")
            return cls(str(saved["run"]), own, copy, gain=float(saved["gain"]), blend=blend, **arrays)


_PLAIN = "evidence", "regression", "weights", "offsets"


def no_model(run: str) -> InputError:
    return InputError(
        f"This site holds no readable {FILE} of run {run}. Restore that run's results there, or fit again."
    )
