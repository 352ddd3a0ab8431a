"""How a run begins and ends, whether it fits a model or applies one: match the objects, and score them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from s2cfcm_common.analysis.choosing import commission_of
from s2cfcm_common.analysis.records import ClusterTables
from s2cfcm_common.arrays import Integers
from s2cfcm_common.clustering.validity import ValiditySums
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import matches
from s2cfcm_common.protocol.columns import Align, ColumnsFinish, FinalStatistics, ListIds, Score, Total
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.settings.analysis import Analysis, Event
from s2cfcm_coordinator.aggregation import nonsense, rings
from s2cfcm_coordinator.columns.population import MatchedIds
from s2cfcm_coordinator.columns.sums import BlindAggregator, rows_held
from s2cfcm_coordinator.driver import Algorithm, Exchange
from s2cfcm_coordinator.plan import Plan, site_notes, validity

MAX_CELLS_AT_ONCE = 1 << 23  # sites × objects × clusters in one exchange, which bounds the coordinator's memory


@dataclass(frozen=True)
class Scored:
    sizes: Integers  # (sites, clusters)
    federation: dict[str, Any]  # as in the summary
    validity: dict[str, float | None]
    tables: ClusterTables


def require_events_with_times(settings: Analysis, descriptions: Sequence[Description]) -> None:
    """Before the fit, since no site can follow up an event whose times another holds."""
    for outcome in [own for own in settings.outcomes if isinstance(own, Event) and own.time]:
        for description in descriptions:
            names = [column.name for column in description.described]
            has_event, has_time = (any(matches(name, own) for name in names) for own in (outcome.event, outcome.time))
            if has_event and not has_time:
                raise InputError(
                    f"outcomes: no site holds both {outcome.event!r} and {outcome.time!r}. Put them in one table."
                )


def align(
    plan: Plan, descriptions: Sequence[Description], sums: BlindAggregator, request: ListIds
) -> Algorithm[tuple[MatchedIds, Total, tuple[str, ...]]]:
    """The objects, the sites' votes on their labels, and notes."""
    listings = yield from sums.ask([request] * sums.sites)
    population = MatchedIds.match([own.ids for own in listings])
    population.require_overlap(plan.sites)
    notes = (*site_notes(plan, [own.notes for own in listings]), *population.notes(plan.sites))
    del listings
    voters = 0 if request.model else sum(bool(own.classes) for own in descriptions)
    requests = [
        Align(ring, population.rows(site), population.holders(site), population.counted(site), voters)
        for site, ring in enumerate(rings(descriptions))
    ]
    votes, _ = yield from sums.add(requests, population.count)
    return population, votes, notes


def score(plan: Plan, sums: BlindAggregator, population: MatchedIds, clusters: int, labelled: int) -> Algorithm[Scored]:
    """One sum over all objects, from which each site finds the memberships of its own."""
    total = yield from _add_in_blocks(sums, population, clusters)
    commission = commission_of(plan.method)
    statistics: dict[int, FinalStatistics] = {}
    for wave in _waves(population, clusters):
        replies = yield Exchange(
            [
                ColumnsFinish(rows_held(total, population, site), commission) if site in wave else None
                for site in range(sums.sites)
            ]
        )
        statistics |= {site: replies[site] for site in wave}
    ordered = [statistics[site] for site in range(sums.sites)]
    held = [len(places) for places in population.places]
    if any(len(own.sizes) != clusters or own.sizes.sum() > most for own, most in zip(ordered, held, strict=True)):
        raise nonsense("A site's clusters do not fit its objects")
    entropy = sum(own.entropy for own in ordered)
    squares = np.full(clusters, sum(own.squares for own in ordered) / clusters)  # the indices need only their sum
    sizes = np.sum([own.counted for own in ordered], 0)
    return Scored(
        np.array([own.sizes for own in ordered]),
        {"objects": population.count, "labelled": labelled, "sizes": sizes.tolist()},
        validity(ValiditySums(float(sum(held)), entropy, squares, np.zeros(clusters)), None),
        _joined_tables(plan.sites, [own.tables for own in ordered], clusters),
    )


def _add_in_blocks(sums: BlindAggregator, population: MatchedIds, clusters: int) -> Algorithm[Total]:
    block = max(MAX_CELLS_AT_ONCE // (sums.sites * clusters), 1)
    words = np.empty((0, 0), np.uint64)
    contexts = b""
    for first in range(0, population.count, block):
        count = min(block, population.count - first)
        total, _ = yield from sums.add([Score(first, count)] * sums.sites, count)
        if not first:
            words = np.empty((population.count, total.words.shape[1]), np.uint64)
        words[first : first + count] = total.words
        contexts += total.contexts
    return Total(words, block, contexts)


def _waves(population: MatchedIds, clusters: int) -> list[set[int]]:
    """The sites that finish together. One that lacks objects needs a copy of its rows, and few are made at once."""
    waves: list[set[int]] = [set()]
    cells = 0
    for site, places in enumerate(population.places):
        copied = 0 if population.holds_all(site) else len(places) * clusters
        if cells and cells + copied > MAX_CELLS_AT_ONCE:
            waves.append(set())
            cells = 0
        waves[-1].add(site)
        cells += copied
    return waves


def _joined_tables(sites: Sequence[str], texts: Sequence[str], clusters: int) -> ClusterTables:
    """Put together the `ClusterTables` that the sites made of their own columns, and sent as JSON."""
    joined = ClusterTables()
    for site, text in zip(sites, texts, strict=True):
        try:
            own = ClusterTables.model_validate_json(text or "{}")
        except ValueError:
            raise nonsense(f"The tables of {site!r} cannot be read") from None
        named = {row.cluster for row in own.table1}
        for outcome in own.outcomes:
            named |= {estimate.cluster for estimate in outcome.clusters} | {curve.cluster for curve in outcome.curves}
        if named - {"all", *range(clusters)}:
            raise nonsense(f"The tables of {site!r} are of other clusters")
        held = {"site": site}
        joined.table1.extend(row.model_copy(update=held) for row in own.table1)
        joined.outcomes.extend(outcome.model_copy(update=held) for outcome in own.outcomes)
        joined.findings.extend(finding.model_copy(update=held) for finding in own.findings)
    return joined
