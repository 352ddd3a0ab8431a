"""In the columns layout: Table 1 and outcomes of a site's own columns. Only the finished, noisy tables leave."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from s2cfcm_common.analysis import choosing, describing
from s2cfcm_common.analysis.context import Context
from s2cfcm_common.analysis.records import ClusterTables
from s2cfcm_common.arrays import Floats, Integers
from s2cfcm_common.kernels.partitions import winners
from s2cfcm_common.privacy.streams import Stream, subkey
from s2cfcm_common.protocol.contents import digest
from s2cfcm_common.queries.algorithms import Inquiry, Result, Steps
from s2cfcm_common.queries.describing import Commission, CoxScores, EventCounts, Partition, Tabulate
from s2cfcm_common.scratch import blocks, zeros
from s2cfcm_site.preparing.describing import describe_features
from s2cfcm_site.tables import Table
from s2cfcm_site.tabulating import Grouped

_SAMPLE = 20_000  # objects on which a large table's columns are surveyed


def own_tables(
    table: Table,
    memberships: Floats,
    sizes: Integers,
    commission: Commission,
    noise: float,
    min_support: float,
    key: bytes,
) -> str:
    """`ClusterTables` as JSON. Its counts add up to the clusters' `sizes` as the site shows them. `key` is secret."""
    groups = zeros((table.rows,), np.int16, table.stored is not None)
    for block in blocks(table.rows):
        groups[block] = winners(memberships[block])
    sample = np.arange(0, table.rows, table.rows // _SAMPLE) if table.rows > 2 * _SAMPLE else None
    grouped = Grouped(table, groups, np.broadcast_to(1.0, table.rows), sample)
    context = Context(("",), (Partition(groups=memberships.shape[1]),), table.rows, noise, min_support)

    steps = _describe(context, table, commission, sizes)
    results = None
    try:
        while True:
            inquiries = steps.send(results)
            assert isinstance(inquiries, list)
            results = [_answer(grouped, inquiry, noise, key) for inquiry in inquiries]
    except StopIteration as end:
        tables: ClusterTables = end.value
        return tables.model_dump_json(exclude_defaults=True)


def _describe(context: Context, table: Table, commission: Commission, sizes: Integers) -> Steps[ClusterTables]:
    features = describe_features(table, context.min_support) if commission.table1 else ()
    described = describe_features(replace(table, columns=table.described), context.min_support)
    chosen = choosing.choose(commission, {"": described})
    prepared = yield from describing.prepare(context, commission, choosing.of_features(features), chosen)
    return prepared.tables((yield from prepared.last_questions()), sizes[None])


def _answer(grouped: Grouped, inquiry: Inquiry, noise: float, key: bytes) -> Result:
    """Answer a query with noise. The noise is keyed by the exact answer, so asking again gains nothing."""
    query = inquiry.queries[0] if isinstance(inquiry.queries, Sequence) else inquiry.queries
    assert isinstance(query, Tabulate | EventCounts | CoxScores)
    if query.partition.groups == 1:
        grouped = replace(grouped, groups=np.broadcast_to(np.int16(0), grouped.table.rows))
    exact = grouped.answer(query)
    values: dict[str, Any] = {}
    deviations = {}
    for name, rule in query.statistics().items():
        value = np.asarray(exact[name], np.float64)
        stream = Stream(subkey(key, b"tables", digest((query, name, noise, value.round(6) + 0.0))))
        deviations[name] = noise * rule.unit
        values[name] = value + deviations[name] * stream.normal(rule.size).reshape(rule.shape)
    return Result(type(query).__name__, values, deviations)
