"""In the columns layout each site makes the tables of its own columns, and the coordinator puts them together."""

from collections.abc import Sequence

from s2cfcm_common.analysis.records import ClusterTables
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import matches
from s2cfcm_common.protocol.messages import Description
from s2cfcm_common.settings.analysis import Analysis, Event
from s2cfcm_coordinator.aggregation import nonsense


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


def joined_tables(sites: Sequence[str], texts: Sequence[str], clusters: int) -> ClusterTables:
    """`texts` are the sites' own `ClusterTables`, as JSON."""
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
