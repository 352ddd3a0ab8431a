"""A site's passes on its own Dask cluster. The tiles are sent once, and each round only sums return.

Workers add up the spans that the site's threads would, and the site adds those in order, so no bit differs.
"""

import uuid
import weakref
from typing import Any

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels.estep import EStepSums
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.em import Pass

PATIENCE = 60.0  # seconds to wait for the scheduler, or for a first worker
_ATTEMPTS = 5


class Workers:
    """Holds some tiles on the cluster of `scheduler`, until it is closed."""

    def __init__(self, scheduler: str, tiles: Tiles) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("This site's `dask` setting needs Dask. Install s2cfcm[dask], or remove it.") from None
        try:
            self._client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)
        except OSError as error:
            # Messages reach the coordinator, so they leave the address out.
            raise RunError("This site cannot reach its Dask scheduler. Start it, or correct `dask`.") from error
        except TypeError as error:  # its way of saying that it has no certificates
            raise InputError(
                "This site's `dask` address needs certificates. Name them in Dask's own configuration, under "
                "distributed.comm.tls: ca-file, client.cert and client.key."
            ) from error
        self.close = weakref.finalize(self, self._client.close)
        self._parts = tiles.parts
        self._held: dict[int, Any] = {}

    def __call__(self, one_pass: Pass) -> list[EStepSums]:
        """The sums of each span. What a dead worker held is sent again."""
        found: dict[int, EStepSums] = {}
        failure: BaseException | None = None
        for _ in range(_ATTEMPTS):
            try:
                self._gather(one_pass, found)
            except Exception as error:  # Dask has no common class for a lost worker, scheduler or task
                failure = error
            if len(found) == len(self._parts):
                return [found[place] for place in range(len(self._parts))]
        raise RunError(
            "This site's Dask cluster keeps failing. Check that it has workers with this version of s2cfcm "
            "and room for the table, or remove the `dask` setting."
        ) from failure

    def _gather(self, one_pass: Pass, found: dict[int, EStepSums]) -> None:
        wanted = [place for place in range(len(self._parts)) if place not in found]
        tasks = {place: self._client.submit(_sum, self._part(place), _Whole(one_pass), pure=False) for place in wanted}
        failure: Exception | None = None
        for place, task in tasks.items():
            try:
                found[place] = EStepSums(*task.result())
            except Exception as error:
                failure = error
                del self._held[place]
        if failure:
            raise failure

    def _part(self, place: int) -> Any:
        if place not in self._held or self._held[place].status != "finished":
            key = f"s2cfcm-tiles-{uuid.uuid4().hex}"
            self._held[place] = self._client.scatter({key: self._parts[place]}, direct=False, timeout=PATIENCE)[key]
        return self._held[place]


class _Whole:
    """Keeps Dask from taking a value apart to look for tasks in it."""

    def __init__(self, one_pass: Pass) -> None:
        self.one_pass = one_pass


def _sum(tiles: Tiles, whole: _Whole) -> list[Any]:
    return list(whole.one_pass(tiles))
