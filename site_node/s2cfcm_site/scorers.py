"""The two ways in which a model finds memberships, and their arrays in a file."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Self

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.features import Feature, Variable, width
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.marginal import marginalise
from s2cfcm_common.mixture import gaussian
from s2cfcm_common.mixture.em import Mixture
from s2cfcm_common.mixture.predictor import Basis, Blend, Predictor, RidgeDiscriminant
from s2cfcm_common.protocol.contents import fields_of
from s2cfcm_common.protocol.forms import check
from s2cfcm_site.preparing.encoding import Encoded

_INDICATOR_PRECISION = 4.0  # that of a fair coin


@dataclass(frozen=True)
class LinearScorer:
    """For the columns layout: memberships ∝ exp(x · coefficients + bias), for x on the scale of `features`."""

    features: tuple[Feature, ...]
    prototypes: Floats  # (clusters, features)
    coefficients: Floats  # (clusters, features)
    bias: Floats  # (clusters,)
    precision: Floats  # (features, features): the inverse covariance, with which missing cells are marginalised

    @classmethod
    def of(cls, features: tuple[Feature, ...], saved: Mapping[str, Any]) -> Self:
        arrays = [saved[name] for name in ("centres", "coefficients", "bias", "precision")]
        clusters = len(arrays[0])
        size = sum(map(width, features))
        if [array.shape for array in arrays] != [(clusters, size), (clusters, size), (clusters,), (size, size)]:
            raise ValueError("the arrays do not fit together")
        if any(np.isnan(array).any() for array in arrays):
            raise ValueError("the arrays are not numbers")
        return cls(features, *arrays)

    def arrays(self) -> dict[str, Any]:
        return {"coefficients": self.coefficients, "bias": self.bias, "precision": self.precision}

    def memberships(self, encoded: Encoded) -> Floats:
        model = passes.Softmax(self.coefficients, self.bias)
        found = passes.memberships(encoded.tiles, model)
        if encoded.missing is not None:
            marginalise(encoded.tiles, encoded.missing, model, self.precision, found)
        return found

    def directions(self, differences: Floats) -> Floats:
        """Return (clusters, features) differences between prototypes, times the precision."""
        return differences @ self.precision


@dataclass(frozen=True)
class MixtureScorer:
    """For the rows layout: memberships are a mixture's responsibilities, perhaps blended with a discriminant's."""

    features: tuple[Variable, ...]
    predictor: Predictor

    @classmethod
    def of(cls, saved: Mapping[str, Any]) -> Self:
        variables = stored_variables(json.loads(str(saved["variables"])))
        blends: tuple[Blend, ...] = ()
        if "blend_weight" in saved:
            discriminant = RidgeDiscriminant(Basis(**_fields_in(saved, Basis, "basis")), saved["blend_coefficients"])
            blends = (
                Blend(discriminant, float(saved["blend_gain"]), saved["blend_bias"], float(saved["blend_weight"])),
            )
        predictor = Predictor(Mixture(**_fields_in(saved, Mixture, "mixture")), blends)
        coordinates = sum(map(width, variables))
        check(predictor, {"features": coordinates})
        predictor.mixture.require_fit(coordinates)
        return cls(variables, predictor)

    def arrays(self) -> dict[str, Any]:
        arrays: dict[str, Any] = {"variables": json.dumps([asdict(variable) for variable in self.features])}
        arrays |= {f"mixture_{name}": value for name, value in fields_of(self.predictor.mixture).items()}
        for blend in self.predictor.blends:
            arrays |= {f"basis_{name}": value for name, value in vars(blend.discriminant.basis).items()}
            arrays |= {f"blend_{name}": getattr(blend, name) for name in ("gain", "bias", "weight")}
            arrays["blend_coefficients"] = blend.discriminant.coefficients
        return arrays

    @property
    def prototypes(self) -> Floats:
        return self.predictor.mixture.prototypes

    def memberships(self, encoded: Encoded) -> Floats:
        return self.predictor.memberships(replace(encoded.tiles, missing=encoded.missing))

    def directions(self, differences: Floats) -> Floats:
        """Return (clusters, features) differences between prototypes, times the inverse of the mean covariance."""
        mixture = self.predictor.mixture
        numbers = gaussian.apply(gaussian.inverse(mixture.mean_covariance()), differences[:, : mixture.numbers])
        return np.hstack([numbers, _INDICATOR_PRECISION * differences[:, mixture.numbers :]])


def stored_variables(entries: list[Any]) -> tuple[Variable, ...]:
    """Return variables from the JSON that `asdict` gave."""
    variables = (Variable(**entry) for entry in entries)
    return tuple(replace(v, categories=tuple(v.categories), special=tuple(v.special)) for v in variables)


def _fields_in(saved: Mapping[str, Any], kind: type, prefix: str) -> dict[str, Any]:
    arrays = {field.name: saved[f"{prefix}_{field.name}"] for field in fields(kind)}
    return {name: array if array.ndim else array.item() for name, array in arrays.items()}
