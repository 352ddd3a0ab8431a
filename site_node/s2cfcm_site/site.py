"""A site: it answers the coordinator's requests, and knows nothing of how they travel."""

from collections.abc import Callable

import numpy as np

from s2cfcm_common.errors import RunError
from s2cfcm_common.protocol import messages
from s2cfcm_common.protocol.messages import Describe, Description, Receipt, Reply, Request
from s2cfcm_common.settings.policy import Policy
from s2cfcm_site.door import release
from s2cfcm_site.preparing.describing import describe_features, level_counts
from s2cfcm_site.results import SiteResult
from s2cfcm_site.rounds.columns import ColumnsHalf
from s2cfcm_site.rounds.rows import RowsHalf
from s2cfcm_site.tables import Table


class Site:
    """Set-up requests build a site's state. A round changes nothing, so repeating one repeats its reply.

    `load` reads the table when a run begins, `deliver` takes the result when it ends, and `secret`
    keys the hashes of ids.
    """

    def __init__(
        self, load: Callable[[], Table], deliver: Callable[[SiteResult], None], policy: Policy, secret: bytes
    ) -> None:
        self._load, self._deliver, self._policy, self._secret = load, deliver, policy, secret
        self._half: RowsHalf | ColumnsHalf | None = None

    def answer(self, request: Request) -> Reply:
        reply = self._handle(request)
        if isinstance(reply, SiteResult):
            self._deliver(reply)
            reply = Receipt(np.bincount(reply.memberships.argmax(1), minlength=reply.memberships.shape[1]))
        return release(reply, self._policy)

    def _handle(self, request: Request) -> Reply | SiteResult:
        if isinstance(request, Describe):
            return self._describe(request)
        if isinstance(self._half, RowsHalf) and isinstance(request, messages.RowsRequest):
            return self._half.answer(request)
        if isinstance(self._half, ColumnsHalf) and isinstance(request, messages.ColumnsRequest):
            return self._half.answer(request)
        raise RunError(f"The coordinator sent {type(request).__name__} outside a run of that layout.")

    def _describe(self, request: Describe) -> Description:
        self._half = None
        table, min_support = self._load(), max(self._policy.min_support, request.min_support)
        if request.layout == "rows":
            self._half = RowsHalf(table, request.precision, min_support)
        else:
            self._half = ColumnsHalf(table, request.precision, min_support, self._secret)
        return Description(
            objects=table.rows,
            features=describe_features(table, min_support) if request.layout == "rows" else (),
            classes=table.labels.levels if table.labels else (),
            labelled=tuple(level_counts(table.labels)) if table.labels else (),
            notes=table.notes,
        )
