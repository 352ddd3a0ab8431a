"""The link to sites that live in this process."""

from collections.abc import Mapping, Sequence

from s2cfcm_common.errors import ChangedError, InputError
from s2cfcm_common.protocol.messages import Reply, Request
from s2cfcm_coordinator.link import ReplayLog
from s2cfcm_site.site import Site


class DirectLink:
    def __init__(self, sites: Mapping[str, Site]) -> None:
        self._sites = sites
        self._replayed: set[str] = set()

    def exchange(
        self, number: int, requests: Sequence[Request | None], replay_logs: Sequence[ReplayLog]
    ) -> list[Reply | None]:
        return [
            self._ask(name, number, request, replay_log) if request else None
            for name, request, replay_log in zip(self._sites, requests, replay_logs, strict=True)
        ]

    def _ask(self, name: str, number: int, request: Request, replay_log: ReplayLog) -> Reply:
        site = self._sites[name]
        try:
            if name not in self._replayed:
                for earlier in replay_log.requests:
                    replay_log.require_unchanged(name, site.answer(*earlier))
                self._replayed.add(name)
            return site.answer(number, request)
        except ChangedError:
            raise
        except InputError as error:
            raise InputError(f"Site {name!r}: {error}" if len(self._sites) > 1 else str(error)) from None
