"""The link to sites that live in this process."""

from collections.abc import Sequence

from s2cfcm_common.protocol.messages import Reply, Request
from s2cfcm_site.site import Site


class DirectLink:
    def __init__(self, sites: Sequence[Site]) -> None:
        self._sites = sites

    def exchange(self, number: int, requests: Sequence[Request | None]) -> list[Reply | None]:
        return [site.answer(request) if request else None for site, request in zip(self._sites, requests, strict=True)]
