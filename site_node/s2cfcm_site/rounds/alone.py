"""What a site would have by itself, and whether to keep that instead of the federation's model."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels import passes
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Trial, Verdict
from s2cfcm_site.rounds.folds import Folds, softmax_of
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.offers import nearest_variance

_ROUNDS_ALONE = 6
_OWN_MODEL_MARGIN = 2.0  # standard errors, in a sign test
_ENOUGH_LABELS = 10


@dataclass(frozen=True)
class Alone:
    """What the site would have by itself, laid out on the federation's clusters."""

    trial: Trial
    centres: Floats
    precision: Floats


def fitted(folds: Folds, labels: Labels, sampled: Floats, shared: Design) -> Alone | None:
    """The federation's design, fitted to this site only. Nothing of it leaves, so no cluster is closed."""
    tiles, total, fuzziness, offers = folds.weighing.tiles, folds.weighing.total, folds.fuzziness, labels.offers
    most = np.bincount(shared.classes, minlength=offers.clusters.max(initial=0) + 1)
    founded, classes = views.found(offers.centres, offers.clusters, most)
    if not total or not len(classes):
        return None
    # The k-th own cluster of a class takes the place of the federation's k-th.
    places = np.searchsorted(shared.classes, classes) + np.arange(len(classes)) - np.searchsorted(classes, classes)
    founded = np.where(founded >= 0, places[founded], -1)
    design = views.founded_by(shared, offers.centres, founded, shared.classes)
    variance = nearest_variance(sampled, design.start[places]) + gaussian.VARIANCE_FLOOR
    design = replace(design, objects=tiles.objects, anchor=variance * design.width)

    second, centres = folds.weighing.second, design.start
    precision: Floats = np.eye(tiles.features) / variance
    mass: Floats = np.zeros(len(centres))
    for done in range(_ROUNDS_ALONE + 1):
        scores = gaussian.linear_scores(centres, precision)
        bias = scores.bias / fuzziness + views.best_log_shares(design, mass, tiles.objects)
        scoring = Scoring(0, np.arange(len(centres)), design.classes, scores.coefficients / fuzziness, bias)
        sums = passes.sums(tiles, softmax_of(scoring, folds.pull))
        mass, first = sums.mass / total, sums.first / total
        if done < _ROUNDS_ALONE:
            centres, precision = views.best_view(design, mass, first, second, centres)
    return Alone(Trial(design, scoring, mass, first, second, mass, 1.0, founded), centres, precision / fuzziness)


def verdict(alone: Flags, together: Flags, suspect: bool) -> Verdict:
    """Whether to keep the site's own model, from which held-out labels each model got right."""
    lead, differing = int(alone.sum() - together.sum()), int((alone != together).sum())
    # Peers that do not heed a site have data of another kind, so then the federation must prove itself.
    kept = lead >= 0 if suspect and len(alone) >= _ENOUGH_LABELS else lead > _OWN_MODEL_MARGIN * differing**0.5
    return Verdict(len(alone), int(alone.sum()), int(together.sum()), kept)
