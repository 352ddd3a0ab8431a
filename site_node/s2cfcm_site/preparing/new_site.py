"""A saved model at a site that it was not fitted to: that site's offsets, and how well the model fits there."""

import math
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import evenly
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Variable, unit
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.adapting import Adaptation, adapt, without_offsets
from s2cfcm_common.mixture.untypicality import untypicality
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.encoding import Encoded
from s2cfcm_site.scorers import MixtureScorer

MIN_OBJECTS = 20  # fewer cannot tell a site's offsets from their own clusters
_SAMPLE = 5000
_NOTABLE = 0.25  # standard deviations
_UNTYPICAL = 0.999
_MAX_UNTYPICAL = 0.2  # of the objects; real clusters have heavier tails than a Gaussian's
_MAX_NAMED = 8


@dataclass(frozen=True)
class Offset:
    name: str
    amount: float  # in the column's units; for a logarithmic one, at a typical value
    deviations: float  # the same in standard deviations


def at_new_site(model: SiteModel, encoded: Encoded) -> tuple[SiteModel, list[Offset]]:
    """Return the model with these objects' own offsets and mixing weights, and the offsets, largest first."""
    scorer = model.scorer
    if not isinstance(scorer, MixtureScorer):
        raise InputError("This model is linear, so it has no offsets to fit. Use one from a run in the rows layout.")
    if encoded.tiles.objects < MIN_OBJECTS:
        raise InputError(
            f"Fitting a site's offsets takes at least {MIN_OBJECTS} objects, but there are {encoded.tiles.objects}. "
            "Give more of the site's objects at once, or predict without offsets."
        )
    found = adapt(_sample(encoded), scorer.predictor.mixture)
    adapted = replace(model, scorer=replace(scorer, predictor=found.applied(scorer.predictor)))
    return adapted, _offsets(scorer, encoded, found)


def on_removed(offsets: list[Offset], objects: int) -> str:
    """Return a note that names the offsets that were removed."""
    if notable := _notable(offsets, objects):
        return f"Removed this table's offsets: {_listed(notable)}."
    return "Fitted this table's offsets, and none is notable."


def on_fit(model: SiteModel, encoded: Encoded, option: str | None) -> list[str]:
    """Return notes if the model fits these objects badly.

    option: the name by which the user can have offsets fitted, or None if they already are.
    """
    scorer = model.scorer
    tiles = _sample(encoded)
    if not isinstance(scorer, MixtureScorer) or tiles.objects < MIN_OBJECTS:
        return []
    mixture = scorer.predictor.mixture
    notes = []
    if option:
        found = adapt(tiles, mixture)
        notable = _notable(_offsets(scorer, encoded, found), tiles.objects)
        bic_penalty = mixture.numbers * math.log(tiles.objects) / 2
        if notable and without_offsets(tiles, mixture).cost - found.cost > bic_penalty:
            mixture = mixture.at_site(found.log_weights, found.offsets)
            notes.append(
                f"This table is unlike the training data, by these offsets: {_listed(notable)}. "
                f"If it comes from another site or instrument, remove them with {option}."
            )
    share = float((untypicality(tiles, mixture, scorer.features) > _UNTYPICAL).mean())
    if share > _MAX_UNTYPICAL:
        notes.append(
            f"The model fits this table badly: even with any offsets removed, {share:.0%} of its objects are untypical "
            "of every cluster. Check its columns and units, or these memberships may be wrong."
        )
    return notes


def _sample(encoded: Encoded) -> Tiles:
    return replace(encoded.tiles, missing=encoded.missing).some(evenly(np.arange(encoded.tiles.objects), _SAMPLE))


def _offsets(scorer: MixtureScorer, encoded: Encoded, found: Adaptation) -> list[Offset]:
    offsets = [
        Offset(variable.name, _in_units(variable, offset), offset / math.sqrt(variable.weight))
        for variable, offset, absent in zip(scorer.features, found.offsets.tolist(), encoded.absent, strict=False)
        if variable.is_number and absent < encoded.tiles.objects
    ]
    return sorted(offsets, key=lambda offset: -abs(offset.deviations))


def _in_units(variable: Variable, offset: float) -> float:
    amount = offset * unit(variable)
    return math.exp(variable.mean) * math.expm1(amount) if variable.logarithmic else amount


def _notable(offsets: list[Offset], objects: int) -> list[Offset]:
    return [offset for offset in offsets if abs(offset.deviations) > max(_NOTABLE, 3 / math.sqrt(objects))]


def _listed(offsets: list[Offset]) -> str:
    named = ", ".join(f"{offset.name!r} {offset.amount:+.3g}" for offset in offsets[:_MAX_NAMED])
    return named + (f" and {len(offsets) - _MAX_NAMED} more" if len(offsets) > _MAX_NAMED else "")
