"""The columns of a site's table that a job may use, and those that it chooses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless, listed, matches
from s2cfcm_common.protocol.job import Job, Merger, Offer
from s2cfcm_common.scratch import zeros
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.tables.categories import level_names, named


@dataclass(frozen=True)
class Selected:
    table: Table
    unmatched: tuple[str, ...]  # the job's names that fit nothing here


def offer_of(table: Table, policy: Policy) -> Offer:
    """`table.described` holds the columns that the policy allows beside the features."""
    present = [*table.columns, *table.described]
    only_described = matching(present, policy.describe)
    described = tuple(name for name in present if name in table.columns or name in only_described)
    return Offer(
        layouts=tuple(policy.layouts),
        features=tuple(name for name in table.columns if name not in only_described),
        described=described,
        subgroups=described if policy.subgroups is None else matching(present, policy.subgroups),
        approval=policy.approval,
    )


def select(table: Table, job: Job, offer: Offer) -> Selected:
    """Cut the table to the job's columns. One that this site lacks or withholds is skipped: others may offer it."""
    described = matching(offer.described, job.described)
    excluded = set(described)
    features = [name for name in matching(offer.features, job.features or ["*"]) if name not in excluded]
    if not features:
        raise InputError(
            f"This site offers none of the run's `features`, but {listed(offer.features)}. "
            "Choose others, or leave the site out."
        )
    stored = table.stored is not None
    present = table.columns | table.described
    used = {name: _merged(name, present[name], job.mergers, stored) for name in (*features, *described)}
    labels = table.labels and _joined(table.labels, [own for own in job.mergers if not own.column], stored)
    selected = replace(
        table,
        columns={name: used[name] for name in features},
        described={name: used[name] for name in described},
        labels=labels,
        notes=_notes_on(table, list(used), only=bool(job.features)),
    )
    unmatched = [
        *(pattern for pattern in job.features if not matching(offer.features, [pattern])),
        *(pattern for pattern in job.described if not matching(offer.described, [pattern])),
        *(own.column for own in job.mergers if own.column and not matching(offer.described, [own.column])),
    ]
    return Selected(selected, tuple(dict.fromkeys(unmatched)))


def matching(names: Iterable[str], patterns: Sequence[str]) -> tuple[str, ...]:
    exact = {caseless(pattern) for pattern in patterns}
    wild = [pattern for pattern in patterns if "*" in pattern]
    return tuple(name for name in names if caseless(name) in exact or any(matches(name, own) for own in wild))


def _merged(name: str, column: Floats | Coded, mergers: Sequence[Merger], stored: bool) -> Floats | Coded:
    own = [merger for merger in mergers if caseless(merger.column) == caseless(name)]
    if isinstance(column, Coded):
        return _joined(column, own, stored)
    if own and not np.isnan(column).all():
        raise InputError(
            f"categories: {name!r} holds numbers at this site. Only the site can make them categories, "
            "under its schema.categorical."
        )
    return column


def _joined(column: Coded, mergers: Sequence[Merger], stored: bool) -> Coded:
    """Merge levels. One that this site lacks is skipped, since an error would tell which rare levels it has."""
    if not mergers:
        return column
    codes = zeros(column.codes.shape, np.int32, stored)
    codes[:] = column.codes
    names = level_names(column.levels, (), {own.name: own.levels for own in mergers}, usual_missing=())
    return named("A column", Coded(column.levels, codes), names)


def _notes_on(table: Table, used: Sequence[str], only: bool) -> tuple[str, ...]:
    """The notes that name no unused column. Unless `only`, those on columns that could not be read stay."""
    unused = {*table.columns, *table.described} - set(used)
    wanted = [*used, table.schema.label if table.schema and table.schema.label else "label"]

    def names(note: str, columns: Iterable[str]) -> bool:
        return any(repr(column) in note for column in columns)

    return tuple(
        note
        for note in table.notes
        if not names(note, unused) and (names(note, wanted) or not (only and "column " in note.lower()))
    )
