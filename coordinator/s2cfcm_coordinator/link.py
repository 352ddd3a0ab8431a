"""The one way to reach the sites. Its two forms are a direct call and gRPC."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol, Self

from s2cfcm_common.errors import ChangedError, S2CFCMError
from s2cfcm_common.protocol.messages import Describe, Description, Reply, Request, is_set_up


@dataclass(frozen=True)
class ReplayLog:
    """What a site that has just started must be told again, to stand where it stood."""

    requests: tuple[tuple[int, Request], ...] = ()
    fingerprint: str = ""

    def after(self, number: int, request: Request | None, result: Any, site: int) -> Self:
        """`result` is the exchange's, of which only a `Describe`'s is read."""
        if not (request and is_set_up(request)):
            return self
        fingerprint = result[site].fingerprint if isinstance(request, Describe) else self.fingerprint
        return type(self)((*self.requests, (number, request)), fingerprint)

    def require_unchanged(self, site: str, reply: Reply) -> None:
        if isinstance(reply, Description) and self.fingerprint not in ("", reply.fingerprint):
            raise ChangedError(
                f"The data or settings of site {site!r} have changed since this run began. "
                "Restore them to resume, or start a new run."
            )


class SitesLostError(S2CFCMError):
    """Some sites cannot go on. The run's state is as it was before the exchange."""

    def __init__(self, sites: Sequence[str], cause: S2CFCMError) -> None:
        super().__init__(str(cause))
        self.sites, self.cause = sites, cause


class SitesSilentError(SitesLostError):
    """Some sites missed the deadline."""


class Link(Protocol):
    def exchange(
        self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]
    ) -> Sequence[Reply | None]:
        """Send each site its request, after any of its replay_log that it lacks. Replies are in site order."""
