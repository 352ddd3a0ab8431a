"""Sizes that estimators refuse before any work, since they hold everything in memory."""

from collections.abc import Sequence

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.method import Method
from s2cfcm_site.preparing.encoding import MAX_FEATURES
from s2cfcm_site.tables import Coded, Table

MAX_CELLS = 1 << 30  # in an array that may be far larger than the input: 8 GiB of float64


def require_memberships_fit(objects: int, clusters: int) -> None:
    if objects * clusters > MAX_CELLS:
        raise InputError(
            f"The memberships of {objects:,} objects in {clusters:,} clusters pass the limit of {MAX_CELLS:,} cells. "
            "Use fewer clusters, or fit a sample and predict the rest in parts."
        )


def require_tables_fit(tables: Sequence[Table], method: Method) -> None:
    for table in tables:
        if (features := _categories(table) + _numbers(table)) > MAX_FEATURES:
            raise InputError(
                f"{table.source} has {features:,} features, counting each category as one, and the limit is "
                f"{MAX_FEATURES:,}. Drop columns, or reduce them first with PCA."
            )
    if (indicators := sum(table.rows * _categories(table) for table in tables)) > MAX_CELLS:
        raise InputError(
            f"The text columns would take {indicators:,} cells, one for each object and category, and the limit is "
            f"{MAX_CELLS:,}. Group rare categories, drop columns of names, or fit a sample."
        )
    classes = {level for table in tables if table.labels for level in table.labels.levels}
    clusters = len(classes) if method.clusters == "auto" else method.clusters
    require_memberships_fit(sum(table.rows for table in tables), clusters)


def _categories(table: Table) -> int:
    return sum(len(column.levels) for column in table.columns.values() if isinstance(column, Coded))


def _numbers(table: Table) -> int:
    return sum(not isinstance(column, Coded) for column in table.columns.values())
