"""How well a design predicts labels that it has not seen: the federation's, and the site's own."""

from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Flags, Floats
from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.objective import gaussian, views
from s2cfcm_common.protocol.messages import Design, Scoring, Trial, Verdict
from s2cfcm_site.rounds.labels import Labels
from s2cfcm_site.rounds.offers import nearest_variance

_FOLDS = 5
_ROUNDS_ALONE = 6
_OWN_MODEL_MARGIN = 2.0  # standard errors, in a sign test
_ENOUGH_LABELS = 10


@dataclass(frozen=True)
class Tested:
    """For each tested label."""

    loss: Floats  # the Brier score
    right: Flags


def softmax_of(scoring: Scoring, pull: float) -> passes.Softmax:
    return passes.Softmax(scoring.coefficients, scoring.bias, scoring.classes, pull)


def held_out(tiles: Tiles, labels: Labels, trial: Trial, pull: float, fuzziness: float) -> Tested:
    """Take each fold of labels, with their groups, out of the trial's sums, and predict it from the rest."""
    design, objects = trial.design, np.union1d(labels.tested, labels.grouped)
    folds = np.zeros(len(objects), np.int64)
    folds[np.searchsorted(objects, labels.tested)] = np.arange(len(labels.tested)) % _FOLDS
    leaders = np.searchsorted(objects, np.array([group[0] for group in labels.groups], np.int64))
    for group, leader in zip(labels.groups, leaders, strict=True):
        folds[np.searchsorted(objects, group)] = folds[leader]
    rows, total = tiles.rows(objects), float(tiles.weights.sum(dtype=np.float64))
    weights, shares = tiles.weights[objects] / (total or 1), np.zeros((len(objects), len(design.classes)))
    shares[:, trial.scoring.clusters] = passes.memberships(tiles.some(objects), softmax_of(trial.scoring, pull))

    classes = np.arange(max(design.classes.max(), labels.given[objects].max()) + 1)
    beliefs = np.zeros((len(objects), len(classes)))
    for fold in np.unique(folds):
        out, founding = folds == fold, np.where(folds[leaders] == fold, trial.founded, -1)
        x, wu = rows[out], shares[out] * weights[out, None]
        gone = views.founded_by(design, labels.offers.centres, founding, design.classes)
        founders = design.founders - gone.founders
        start = design.start * design.founders[:, None] - gone.start * gone.founders[:, None]
        rest = replace(design, start=start / np.maximum(founders, 1)[:, None], founders=founders)
        taken = wu.sum(0), wu.T @ x, (x.T * weights[out]) @ x
        mass, first, second = (
            whole - trial.part * own for whole, own in zip((trial.mass, trial.first, trial.second), taken, strict=True)
        )
        model = gaussian.linear_scores(*views.best_view(rest, mass.clip(0), first, second, rest.start))
        scores = (x @ model.coefficients.T + model.bias) / fuzziness + views.best_log_shares(
            rest, trial.own_mass - taken[0], tiles.objects
        )
        odds = np.exp(scores - scores.max(1, keepdims=True))
        beliefs[out] = odds / odds.sum(1, keepdims=True) @ (design.classes[:, None] == classes)
    beliefs, truth = beliefs[np.searchsorted(objects, labels.tested)], labels.given[labels.tested]
    return Tested(((beliefs - (truth[:, None] == classes)) ** 2).sum(1), beliefs.argmax(1) == truth)


@dataclass(frozen=True)
class Alone:
    """What the site would have by itself, laid out on the federation's clusters."""

    trial: Trial
    centres: Floats
    precision: Floats


def alone(tiles: Tiles, labels: Labels, sampled: Floats, shared: Design, pull: float, fuzziness: float) -> Alone | None:
    """The federation's design, fitted to this site only. Nothing of it leaves, so no cluster is closed."""
    offers, total = labels.offers, float(tiles.weights.sum(dtype=np.float64))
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

    second, centres = passes.second_moment(tiles) / total, design.start
    precision: Floats = np.eye(tiles.features) / variance
    mass: Floats = np.zeros(len(centres))
    for done in range(_ROUNDS_ALONE + 1):
        scores = gaussian.linear_scores(centres, precision)
        bias = scores.bias / fuzziness + views.best_log_shares(design, mass, tiles.objects)
        scoring = Scoring(0, np.arange(len(centres)), design.classes, scores.coefficients / fuzziness, bias)
        sums = passes.sums(tiles, softmax_of(scoring, pull))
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
