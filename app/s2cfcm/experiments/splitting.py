"""One table into a federation."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fnmatch import fnmatchcase

import numpy as np
import polars as pl

from s2cfcm.experiments.faults import damaged
from s2cfcm.experiments.federation import SiteTables, compact, taken
from s2cfcm_common.arrays import Flags, Floats, Integers
from s2cfcm_common.names import fold, listed
from s2cfcm_common.settings.experiment import SITE_NAME
from s2cfcm_common.settings.method import Layout
from s2cfcm_common.settings.split import Conflict, Split, site_places
from s2cfcm_site.tables import Coded, Table

# Each choice has a stream of its own, so that sweeping one key changes nothing else.
_SAMPLE, _DEAL, _LABELS, _FAULTS = range(4)


def split_conflicts(table: Table, layout: Layout, split: Split) -> Iterator[Conflict]:
    """Why this table cannot be split as asked."""
    objects = min(table.rows, split.objects or table.rows)
    if not (table.labels and table.labels.levels):
        if split.labelled:
            yield "split.data", "has no labels. Name their column under schema.label, or set split.labelled to 0."
        if split.skew:
            yield "split.skew", "needs classes, but the table has no labels. Name their column under schema.label."
    if split.by:
        column = table.columns.get(_named(table, split.by))
        if not isinstance(column, Coded) or len(table.columns) == 1:
            yield (
                "split.by",
                f"should name a column of categories, beside others. The table has {listed(list(table.columns))}.",
            )
        elif (column.codes < 0).any():
            yield "split.by", f"is empty in {(column.codes < 0).sum():,} rows. Give every object a site."
        elif objects < len(column.levels):
            yield "split.objects", f"is less than the {len(column.levels)} sites. Use more objects."
        else:
            yield from split.site_conflicts(layout, len(column.levels))
    elif split.features:
        for site, patterns in enumerate(split.features):
            if unmatched := [pattern for pattern in patterns if not _matching(table, [pattern])]:
                yield (
                    f"split.features.{site}",
                    f"nothing matches {listed(unmatched)}. The table has {listed(list(table.columns))}.",
                )
    elif split.count > (most := objects if layout == "rows" else len(table.columns)):
        kind = "objects" if layout == "rows" else "features"
        yield "split.sites", f"{split.count} sites cannot share {most} {kind}. Ask for fewer sites."


def split_table(table: Table, layout: Layout, split: Split, seed: int) -> SiteTables:
    """Deal out a table that has no `split_conflicts`. The same seed gives the same sites."""

    def stream(*choice: int) -> np.random.Generator:
        return np.random.default_rng([seed, *choice])

    truth = table.labels or Coded((), np.full(table.rows, -1, np.int32))
    shuffled = stream(_SAMPLE).permutation(table.rows)
    names, objects, features = _dealt(table, layout, split, shuffled, truth.codes, stream(_DEAL))
    holders = split.labelled_sites(layout, len(names))
    eligible = np.zeros(table.rows, np.bool_)
    for site in holders:
        eligible[objects[site]] = True
    labelled = _keep_labels(truth.codes, eligible, split, stream(_LABELS))
    given = np.where(labelled, truth.codes, -1)
    withheld = np.where(labelled, -1, truth.codes)

    tables = {}
    for site, (name, rows) in enumerate(zip(names, objects, strict=True)):
        columns = {feature: taken(table.columns[feature], rows) for feature in features[site]}
        labels = given[rows] if site in holders else np.full(len(rows), -1, np.int32)
        for place, fault in enumerate(split.faults):
            if site in site_places(fault.sites, len(names)):
                columns, labels = damaged(columns, labels, fault, table, stream(_FAULTS, place, site))
        ids = _ids(table, rows)
        own = compact(truth.levels, labels)
        dealt = Table(f"{table.source} at {name}", len(rows), columns, ids, own if own.levels else None)
        weights = None if table.weights is None else table.weights[rows]
        tables[name] = replace(dealt, schema=table.schema, weights=weights, max_weight=table.max_weight)
    hidden = [Coded(truth.levels, withheld[rows]) for rows in objects] if truth.levels else None
    faulty = frozenset(site for fault in split.faults for site in site_places(fault.sites, len(names)))
    return SiteTables(layout, tables, hidden, faulty)


def _ids(table: Table, rows: Integers) -> pl.Series:
    """The table's ids, or else its row numbers, which say so where they could be mistaken for its identifiers."""
    if table.ids is not None:
        return table.ids.gather(rows)
    numbers = pl.Series("id", rows + 1).cast(pl.String)
    return ("row " + numbers).alias("id") if table.has_unused_ids else numbers


def _dealt(
    table: Table, layout: Layout, split: Split, shuffled: Integers, truth: Integers, rng: np.random.Generator
) -> tuple[list[str], list[Integers], list[list[str]]]:
    """Each site's name, objects and features."""
    if split.by:
        by = _named(table, split.by)
        names, objects = _dealt_by(table.columns[by], shuffled, split.objects)
        return names, objects, [[name for name in table.columns if name != by]] * len(names)
    sample = shuffled[: split.objects]
    if layout == "rows":
        return _numbered(split.count), _dealt_objects(sample, truth, split, rng), [list(table.columns)] * split.count
    return _numbered(split.count), [np.sort(sample)] * split.count, _dealt_features(table, split, rng)


def _numbered(count: int) -> list[str]:
    return [f"site{number}" for number in range(1, count + 1)]


def _named(table: Table, name: str) -> str:
    return next((own for own in table.columns if fold(own) == fold(name)), name)


def _matching(table: Table, patterns: list[str]) -> list[str]:
    folded = [fold(pattern) for pattern in patterns]
    return [
        name for name in table.columns if fold(name) in folded or any(fnmatchcase(fold(name), own) for own in folded)
    ]


def _shares(split: Split) -> Floats:
    sizes = np.array(split.sizes or [1.0] * split.count)
    shares: Floats = sizes / sizes.sum()
    return shares


def _cut(items: Integers, shares: Floats) -> list[Integers]:
    return np.split(items, np.rint(np.cumsum(shares[:-1]) * len(items)).astype(np.int64))


def _topped_up(parts: list[Integers], least: int, rng: np.random.Generator) -> list[Integers]:
    """Move random items from the largest parts, until each has `least` or an even share."""
    least = min(least, sum(map(len, parts)) // len(parts))
    for small in range(len(parts)):
        while (lack := least - len(parts[small])) > 0:
            largest = max(range(len(parts)), key=lambda place: len(parts[place]))
            moved, parts[largest] = np.split(rng.permutation(parts[largest]), [min(lack, len(parts[largest]) - least)])
            parts[small] = np.concatenate([parts[small], moved])
    return [np.sort(part) for part in parts]


def _dealt_objects(shuffled: Integers, truth: Integers, split: Split, rng: np.random.Generator) -> list[Integers]:
    shares = _shares(split)
    if split.skew is None:
        return _topped_up(_cut(shuffled, shares), 1, rng)
    classes = truth[shuffled]
    concentration = split.skew * len(shares) * shares
    by_class = [_cut(shuffled[classes == label], rng.dirichlet(concentration)) for label in np.unique(classes)]
    return _topped_up([np.concatenate(own) for own in zip(*by_class, strict=True)], split.least_objects, rng)


def _dealt_by(column: Floats | Coded, shuffled: Integers, most: int | None) -> tuple[list[str], list[Integers]]:
    assert isinstance(column, Coded)
    # Each site's first object comes first, so that a sample leaves none empty.
    firsts = np.unique(column.codes[shuffled], return_index=True)[1]
    kept = np.sort(np.concatenate([shuffled[firsts], np.delete(shuffled, firsts)])[:most])
    objects = [kept[column.codes[kept] == site] for site in range(len(column.levels))]
    if all(re.fullmatch(SITE_NAME, level) for level in column.levels):
        return list(column.levels), objects
    return _numbered(len(objects)), objects


def _dealt_features(table: Table, split: Split, rng: np.random.Generator) -> list[list[str]]:
    if split.features:
        return [_matching(table, patterns) for patterns in split.features]
    names = list(table.columns)
    parts = _topped_up(_cut(rng.permutation(len(names)), _shares(split)), 1, rng)
    return [[names[place] for place in part] for part in parts]


def _keep_labels(truth: Integers, eligible: Flags, split: Split, rng: np.random.Generator) -> Flags:
    """Which objects keep their labels. A larger share keeps all that a smaller one does."""
    order = rng.permutation(len(truth))
    order = order[eligible[order] & (truth[order] >= 0)]
    classes = truth[order]
    labelled = np.zeros(len(truth), np.bool_)
    for label in np.unique(classes):
        members = order[classes == label]
        labelled[members[: max(split.least_labels, round(split.labelled * len(members)))]] = True
    return labelled
