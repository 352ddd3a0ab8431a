"""A site's passes on its own Dask cluster. The tiles are sent once, and each round only sums return.

Workers add up the spans that the site's threads would, and the site adds those in order, so no bit differs.
"""

import uuid
import weakref
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import Any

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.kernels import fused, passes
from s2cfcm_common.kernels.tiles import Tiles

PATIENCE = 60.0  # seconds to wait for the scheduler, or for a first worker
_ATTEMPTS = 5
_CARRY = fused.TILES_BETWEEN_CARRIES  # a partition starts at a multiple, so that the kernel rounds alike

_Span = tuple[int, int]


class Workers:
    """Holds several weighings of the same tiles on the cluster of `scheduler`, until it is closed."""

    def __init__(self, scheduler: str, weighings: Sequence[Tiles]) -> None:
        try:
            import distributed
        except ImportError:
            raise InputError("This site's `dask` setting needs Dask. Install s2cfcm[dask], or remove it.") from None
        try:
            self._client = distributed.Client(scheduler, timeout=PATIENCE, set_as_default=False)
        except OSError as error:
            # Messages reach the coordinator, so they leave the address out.
            raise RunError("This site cannot reach its Dask scheduler. Start it, or correct `dask`.") from error
        self.close = weakref.finalize(self, self._client.close)
        self._weighings, self._partitions = weighings, weighings[0].spans()
        self._held: dict[int, Any] = {}

    def totals(self, weighing: int, rule: fused.Rule, spans: list[_Span]) -> list[Floats]:
        """`passes.span_totals` for each span. What a dead worker held is sent again."""
        starts = [first for first, _ in self._partitions]
        wanted = {place: list(own) for place, own in groupby(spans, lambda span: bisect_right(starts, span[0]) - 1)}
        found: dict[int, list[Floats]] = {}
        failure: BaseException | None = None
        for _ in range(_ATTEMPTS):
            try:
                self._gather(weighing, rule, {k: own for k, own in wanted.items() if k not in found}, found)
            except Exception as error:  # Dask has no common class for a lost worker, scheduler or task
                failure = error
            if len(found) == len(wanted):
                return [totals for place in wanted for totals in found[place]]
        raise RunError(
            "This site's Dask cluster keeps failing. Check that it has workers with this version of s2cfcm "
            "and room for the table, or remove the `dask` setting."
        ) from failure

    def _gather(
        self, weighing: int, rule: fused.Rule, wanted: dict[int, list[_Span]], found: dict[int, list[Floats]]
    ) -> None:
        tasks = {
            place: self._client.submit(
                _partition_totals, self._partition(place), self._start(place), weighing, _Whole(rule), spans, pure=False
            )
            for place, spans in wanted.items()
        }
        failure: Exception | None = None
        for place, task in tasks.items():
            try:
                found[place] = task.result()
            except Exception as error:
                failure = error
                del self._held[place]
        if failure:
            raise failure

    def _start(self, place: int) -> int:
        return self._partitions[place][0] // _CARRY * _CARRY

    def _partition(self, place: int) -> Any:
        if place not in self._held or self._held[place].status != "finished":
            parts = [tiles.part(self._start(place), self._partitions[place][1]) for tiles in self._weighings]
            content = parts[0].values, parts[0].labels, np.array([part.weights for part in parts])
            key = f"s2cfcm-tiles-{uuid.uuid4().hex}"
            self._held[place] = self._client.scatter({key: content}, direct=False, timeout=PATIENCE)[key]
        return self._held[place]


class _Whole:
    """Keeps Dask from taking a tuple apart to look for tasks in it."""

    def __init__(self, rule: fused.Rule) -> None:
        self.rule = rule


def _partition_totals(
    content: tuple[Floats, Floats, Floats], start: int, weighing: int, whole: _Whole, spans: list[_Span]
) -> list[Floats]:
    values, labels, weights = content
    tiles = Tiles(weights.shape[1], values, weights[weighing], labels)
    return [passes.span_totals(tiles, whole.rule, (first - start, last - start)) for first, last in spans]
