"""The part of a site's table that a job uses."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import matches
from s2cfcm_common.protocol.job import Job
from s2cfcm_site.tables import Table


def select(table: Table, job: Job) -> Table:
    """A column that this site lacks is passed over, since other sites may have it."""
    described = _matching(table.columns, job.described)
    features = _matching(table.columns, job.features or ["*"]) - described
    if not features:
        raise InputError("This site offers none of the run's `features`. Choose others, or leave the site out.")
    return replace(
        table,
        columns={name: column for name, column in table.columns.items() if name in features},
        described={name: column for name, column in table.columns.items() if name in described},
    )


def _matching(names: Iterable[str], patterns: Sequence[str]) -> set[str]:
    return {name for name in names if any(matches(name, pattern) for pattern in patterns)}
