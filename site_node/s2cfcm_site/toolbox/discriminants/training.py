"""Training a discriminant classifier on a site's labels or on memberships."""

from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.clustering.objects import Progress, unwatched
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature, width
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.preparing.encoding import encode
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.toolbox.discriminants.model import Discriminant, function_owners
from s2cfcm_site.toolbox.discriminants.parts import CANDIDATES, choose_parts, fit_parts
from s2cfcm_site.toolbox.discriminants.settings import TrainingSettings
from s2cfcm_site.toolbox.discriminants.solvers import logistic_loss, minimise, separating_plane, softmax_loss
from s2cfcm_site.toolbox.discriminants.targets import Targets, check_size
from s2cfcm_site.toolbox.labelled import all_alike, stage

MAX_PAIRED_CLASSES = 100
MAX_WEIGHTS = 2_000_000
NOT_SEPARABLE = (
    "The classes are not linearly separable, so no threshold unit gets every object right. "
    "The piecewise scheme can follow a border that bends."
)
_NEGLIGIBLE = 1e-6


def train(
    table: Table,
    settings: TrainingSettings | None = None,
    targets: Targets | None = None,
    progress: Progress | None = None,
) -> Discriminant:
    """Learn from `targets`, or by default from the table's labelled objects."""
    settings = settings or TrainingSettings()
    report = progress or unwatched
    targets = targets or Targets.of_labels(table)
    report(0.0)
    features = describe_features(table, min_support=0)
    if settings.scheme == "threshold":
        features = tuple(_on_unit_range(feature, table.columns[feature.name]) for feature in features)
    _check_limits(table, settings, targets, sum(map(width, features)))
    encoded = encode(table, features, "float64")
    rows = np.insert(encoded.tiles.rows(targets.objects), 0, 1, axis=1)
    if (rows == rows[0]).all():
        raise all_alike(table)
    shares = targets.shares
    penalty = settings.penalty
    separable = None
    owners = function_owners(settings.scheme, shares.shape[1])
    zeros = np.zeros((len(owners), rows.shape[1]))
    match settings.scheme:
        case "threshold":
            weights = minimise(rows, logistic_loss(shares[:, 1:], shares[:, :1]), zeros, penalty, stage(report, 0, 0.5))
            plane = separating_plane(rows, shares[:, 1] > shares[:, 0], weights[0], stage(report, 0.5, 1))
            separable = plane is not None
            if plane is not None:
                weights = plane[None]
        case "one-against-rest":
            weights = minimise(rows, logistic_loss(shares, 1 - shares), zeros, penalty, report)
        case "pairwise":
            weights = _fit_pairs(rows, shares, penalty, report)
        case "maximum":
            weights = minimise(rows, softmax_loss(shares, owners), zeros, penalty, report)
        case "piecewise":
            weights, owners = _fit_pieces(rows, shares, settings, report)
    report(1.0)
    notes = (*encoded.notes(), NOT_SEPARABLE) if separable is False else encoded.notes()
    return Discriminant(
        settings.scheme, features, targets.classes, weights, owners, settings.margin, separable, notes=notes
    )


def _fit_pieces(
    rows: Floats, shares: Floats, settings: TrainingSettings, progress: Progress
) -> tuple[Floats, Integers]:
    rng = np.random.default_rng(settings.seed)
    if settings.parts != "auto":
        return fit_parts(rows, shares, settings.parts, settings.penalty, rng, progress)
    parts = choose_parts(rows, shares, settings.penalty, rng, stage(progress, 0, 0.6))
    return fit_parts(rows, shares, parts, settings.penalty, rng, stage(progress, 0.6, 1))


def _fit_pairs(rows: Floats, shares: Floats, penalty: float, progress: Progress) -> Floats:
    pairs = list(zip(*np.triu_indices(shares.shape[1], 1), strict=True))
    weights = np.zeros((len(pairs), rows.shape[1]))
    for number, (first, second) in enumerate(pairs):
        if len(involved := np.flatnonzero(shares[:, first] + shares[:, second] > _NEGLIGIBLE)):
            loss = logistic_loss(shares[involved, first, None], shares[involved, second, None])
            report = stage(progress, number / len(pairs), (number + 1) / len(pairs))
            weights[number] = minimise(rows[involved], loss, weights[number : number + 1], penalty, report)[0]
    return weights


def _on_unit_range(feature: Feature, column: Floats | Coded) -> Feature:
    """Return a feature with its range as its unit, so that separability is judged with no cell clipped."""
    if isinstance(column, Coded) or not feature.support:
        return feature
    span = float(np.nanmax(column)) - float(np.nanmin(column))
    return replace(feature, variance=span * span)


def _check_limits(table: Table, settings: TrainingSettings, targets: Targets, features: int) -> None:
    classes = len(targets.classes)
    if settings.scheme == "threshold" and classes > 2:
        raise InputError(
            f"{table.source}: has {classes} classes. Only binary classification is supported by a threshold unit; "
            "use the maximum scheme."
        )
    if settings.scheme == "pairwise" and classes > MAX_PAIRED_CLASSES:
        raise InputError(
            f"{table.source}: has {classes} classes, and the pairwise scheme takes up to {MAX_PAIRED_CLASSES}. "
            "Use the maximum scheme."
        )
    parts = max(CANDIDATES) if settings.parts == "auto" else settings.parts
    functions = classes * (parts if settings.scheme == "piecewise" else 1)
    if functions * features > MAX_WEIGHTS:
        raise InputError(
            f"{table.source}: {functions:,} functions of {features:,} features pass the limit of "
            f"{MAX_WEIGHTS:,} weights. Use fewer parts, classes or features."
        )
    check_size(table, len(targets.objects), features, "features")
    check_size(table, len(targets.objects), functions, "functions")
