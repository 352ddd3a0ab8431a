"""A site's first reply: its columns, classes and counts. It is sent before masks are agreed, so it says little."""

import math
from dataclasses import replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.features import Feature
from s2cfcm_common.privacy.accounting import naming_threshold
from s2cfcm_common.privacy.streams import Stream
from s2cfcm_common.protocol.messages import Description, Shape
from s2cfcm_site.preparing.describing import describe_features, describe_shapes, level_counts, rounded
from s2cfcm_site.preparing.weighting import object_weights
from s2cfcm_site.tables import Coded, Table


def for_columns(table: Table, min_support: float) -> Description:
    """Describe a site in the columns layout. Its labels reach the peers anyway, so every class is named."""
    _refuse_rows_settings(table)
    classes = table.labels.levels if table.labels else ()
    labelled = _reportable_part(table.rows, _count_labelled(table), min_support)
    return Description(
        table.rows, labelled, (), (), classes, table.notes, described=tuple(map(Feature, table.described))
    )


def for_rows(table: Table, min_support: float, noise: float, stream: Stream) -> Description:
    """Describe a site in the rows layout: noisy moments, and the levels that `min_support` objects hold."""

    def noisy_features(columns: dict[str, Floats | Coded]) -> tuple[Feature, ...]:
        exact = describe_features(replace(table, columns=columns), min_support, exact=True)
        draws = noise * stream.normal(3 * len(exact)).reshape(-1, 3)
        return tuple(_with_noise(own, table.rows, min_support, *draw) for own, draw in zip(exact, draws, strict=True))

    counts = level_counts(table.labels) if table.labels else []
    levels = table.labels.levels if table.labels else ()
    return Description(
        objects=_reportable(table.rows, min_support),
        labelled=_reportable_part(table.rows, sum(counts), min_support),
        features=noisy_features(table.columns),
        shapes=_with_schema_choices(describe_shapes(table, min_support), table),
        classes=tuple(level for level, count in zip(levels, counts, strict=True) if count >= min_support),
        notes=table.notes,
        total_weight=_total_weight(object_weights(table, min_support, noise, budgeted=False), noise, stream),
        described=noisy_features(table.described),
    )


def under_budget(
    table: Table, min_support: float, loss: float, chance: float, stream: Stream, min_subgroup: int = 0
) -> Description:
    """Describe a site under differential privacy: only counts, with noise that costs this privacy `loss`.

    A level that one object holds is named with at most this `chance`. A subgroup is refused by its noisy count, so
    that the refusal is private too.
    """
    # One for the labels, and one for each categorical column.
    histograms = 1 + sum(isinstance(column, Coded) for column in (table.columns | table.described).values())
    weights = object_weights(table, min_support, 0, budgeted=True)
    totals = 2 if weights is None else 3
    deviation = math.sqrt((totals + histograms) / loss)
    threshold_tests = histograms + 1 if min_subgroup else histograms
    threshold = max(min_support, naming_threshold(deviation, chance / threshold_tests))

    def common(column: Coded) -> tuple[str, ...]:
        counts = np.array(level_counts(column))
        passed = (counts + deviation * stream.normal(len(counts)) > threshold) & (counts > 0)
        return tuple(level for level, named in zip(column.levels, passed, strict=True) if named)

    def named(columns: dict[str, Floats | Coded]) -> tuple[Feature, ...]:
        return tuple(
            Feature(name, True, common(column)) if isinstance(column, Coded) else Feature(name)
            for name, column in columns.items()
        )

    objects, labelled = (np.array([table.rows, _count_labelled(table)]) + deviation * stream.normal(2)).round().tolist()
    if min_subgroup and not (table.rows and objects > max(threshold + 1, min_subgroup)):
        raise too_small(f"about {max(threshold + 1, min_subgroup):,.0f}, under this run's budget")
    objects = _reportable(max(int(objects), 0), min_support)
    features = named(table.columns)
    classes = common(table.labels) if table.labels else ()
    labelled = min(objects, int(labelled)) if labelled > threshold else 0
    total_weight = _total_weight(weights, deviation, stream)
    shapes = _with_schema_choices((), table)
    described = named(table.described)
    return Description(objects, labelled, features, shapes, classes, (), total_weight=total_weight, described=described)


def too_small(least: str) -> InputError:
    return InputError(
        f"This site has too few objects in the subgroup: it needs {least}. Widen the subgroup, or leave the site out."
    )


def _with_schema_choices(shapes: tuple[Shape, ...], table: Table) -> tuple[Shape, ...]:
    """Add the schema's modelling choices, which depend on no cell. A column with a choice always gets a shape."""
    schema = table.schema
    if not schema:
        return shapes
    by_name = {shape.name: shape for shape in shapes}
    for name, column in table.columns.items():
        blank = Shape(name, ties=0.0, sign=0, two_valued=False, values=())
        by_row = schema.is_by_row(name) and not isinstance(column, Coded)
        shape = by_name.get(name, blank)
        shape = replace(shape, kind=schema.kind_of(name), weight=schema.weight_of(name), by_row=by_row)
        if name in by_name or shape != blank:
            by_name[name] = shape
    return tuple(by_name.values())


def _refuse_rows_settings(table: Table) -> None:
    """Raise for settings that the columns layout would otherwise silently ignore."""
    shapes = _with_schema_choices((), table)
    if table.weights is not None or any(shape.kind != "auto" or shape.weight != 1 for shape in shapes):
        raise InputError(
            "Objects' weights, and schema.plain, logarithmic, ordinal and feature_weights, apply only to the rows "
            "layout. Remove them."
        )


def _total_weight(weights: Floats | None, deviation: float, stream: Stream) -> float:
    return 0.0 if weights is None else float(max(round(weights.sum() + deviation * stream.normal(1)[0]), 1))


def _count_labelled(table: Table) -> int:
    return sum(level_counts(table.labels)) if table.labels else 0


def _reportable(count: int, min_support: float) -> int:
    return count if count >= min_support else 0


def _reportable_part(objects: int, count: int, min_support: float) -> int:
    """Report a few objects as none, and all but a few as all, since the rest could be found by subtraction."""
    return _reportable(objects if count >= min_support > objects - count else count, min_support)


def _with_noise(feature: Feature, objects: int, min_support: float, *draws: float) -> Feature:
    """Add noise to a feature's count, mean and variance. A draw of 1 moves each as far as one typical cell does."""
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
