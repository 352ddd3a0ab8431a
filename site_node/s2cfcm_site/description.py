"""A site's first reply: what it holds, as far as it may say before any sum can be secure."""

import math
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.privacy.accounting import naming_threshold
from s2cfcm_common.privacy.streams import Stream
from s2cfcm_common.protocol.messages import Description
from s2cfcm_site.preparing.declaring import declared, refuse_in_columns
from s2cfcm_site.preparing.describing import describe_features, describe_shapes, level_counts, rounded
from s2cfcm_site.preparing.weighting import object_weights
from s2cfcm_site.tables import Coded, Table


def for_columns(table: Table, min_support: float) -> Description:
    """The labels reach the peers in this layout, so every class is named."""
    refuse_in_columns(table)
    classes = table.labels.levels if table.labels else ()
    labelled = _part_of(table.rows, _labelled(table), min_support)
    return Description(
        table.rows, labelled, (), (), classes, table.notes, described=tuple(map(Feature, table.described))
    )


def for_rows(table: Table, min_support: float, noise: float, stream: Stream) -> Description:
    def blurred(columns: dict[str, Floats | Coded]) -> tuple[Feature, ...]:
        exact = describe_features(replace(table, columns=columns), min_support, exact=True)
        draws = noise * stream.normal(3 * len(exact)).reshape(-1, 3)
        return tuple(_blurred(own, table.rows, min_support, *draw) for own, draw in zip(exact, draws, strict=True))

    counts = level_counts(table.labels) if table.labels else []
    levels = table.labels.levels if table.labels else ()
    return Description(
        objects=_supported(table.rows, min_support),
        labelled=_part_of(table.rows, sum(counts), min_support),
        features=blurred(table.columns),
        shapes=declared(describe_shapes(table, min_support), table),
        classes=tuple(level for level, count in zip(levels, counts, strict=True) if count >= min_support),
        notes=table.notes,
        total_weight=_total_weight(object_weights(table, min_support, noise, budgeted=False), noise, stream),
        described=blurred(table.described),
    )


def under_budget(
    table: Table, min_support: float, loss: float, chance: float, stream: Stream, min_subgroup: int = 0
) -> Description:
    """Only counts, with noise of this privacy loss. A level of one object is named with at most this `chance`.

    A subgroup is refused by its noisy count, as a level is left unnamed, so that the refusal is private too.
    """
    coded = 1 + sum(isinstance(column, Coded) for column in (table.columns | table.described).values())
    weights = object_weights(table, min_support, 0, budgeted=True)
    totals = 2 if weights is None else 3
    deviation = math.sqrt((totals + coded) / loss)
    threshold = max(min_support, naming_threshold(deviation, chance / (coded + bool(min_subgroup))))

    def common(column: Coded) -> tuple[str, ...]:
        counts = np.array(level_counts(column))
        passed = (counts + deviation * stream.normal(len(counts)) > threshold) & (counts > 0)
        return tuple(level for level, named in zip(column.levels, passed, strict=True) if named)

    def named(columns: dict[str, Floats | Coded]) -> tuple[Feature, ...]:
        return tuple(
            Feature(name, True, common(column)) if isinstance(column, Coded) else Feature(name)
            for name, column in columns.items()
        )

    objects, labelled = (np.array([table.rows, _labelled(table)]) + deviation * stream.normal(2)).round().tolist()
    if min_subgroup and not (table.rows and objects > max(threshold + 1, min_subgroup)):
        raise too_small(f"about {max(threshold + 1, min_subgroup):,.0f}, under this run's budget")
    objects = _supported(max(int(objects), 0), min_support)
    features = named(table.columns)
    classes = common(table.labels) if table.labels else ()
    labelled = min(objects, int(labelled)) if labelled > threshold else 0
    total_weight = _total_weight(weights, deviation, stream)
    shapes, described = declared((), table), named(table.described)
    return Description(objects, labelled, features, shapes, classes, (), total_weight=total_weight, described=described)


def too_small(least: str) -> InputError:
    return InputError(
        f"This site has too few objects in the subgroup: it needs {least}. Widen the subgroup, or leave the site out."
    )


def _total_weight(weights: Floats | None, deviation: float, stream: Stream) -> float:
    return 0.0 if weights is None else float(max(round(weights.sum() + deviation * stream.normal(1)[0]), 1))


def _labelled(table: Table) -> int:
    return sum(level_counts(table.labels)) if table.labels else 0


def _supported(count: int, min_support: float) -> int:
    return count if count >= min_support else 0


def _part_of(objects: int, count: int, min_support: float) -> int:
    """A few objects show as none, and all but a few as all, since the rest can be found by subtraction."""
    return _supported(objects if count >= min_support > objects - count else count, min_support)


def _blurred(feature: Feature, objects: int, min_support: float, *draws: float) -> Feature:
    """With noise of one cell's worth for each unit of the draws."""
    if not feature.support:
        return feature
    count = feature.support
    noisy = max(round(count + draws[0]), math.ceil(min_support), 1)
    support = noisy if objects - max(count, noisy) >= max(min_support, 1) else objects  # few missing cells show as none
    if not feature.variance:
        return replace(feature, support=support)
    mean = feature.mean + draws[1] * math.sqrt(feature.variance) / count
    variance = feature.variance * math.exp(min(max(2 * draws[2] / count, -3), 3))
    return rounded(replace(feature, support=support, mean=mean, variance=variance))
