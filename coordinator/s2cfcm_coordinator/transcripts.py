"""Every number that each party to a run could decode. Masked values and keys are left out."""

import dataclasses
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from s2cfcm_common.errors import InputError
from s2cfcm_common.protocol.contents import fields_of
from s2cfcm_common.protocol.messages import Ask, Request
from s2cfcm_common.queries.algorithms import Result
from s2cfcm_common.storage import whole_file
from s2cfcm_coordinator.columns.sums import Added

COORDINATOR = "coordinator"
_MASKED = "words", "masked"


class Transcripts:
    """`arrays` is {party: {name: array}}. A name begins with its exchange's number.

    A site's are what it was sent. The coordinator's are what it decoded, and under `sent` what it sent: all of the
    first site's requests, and whatever differed in the others'.
    """

    def __init__(self, sites: Sequence[str]) -> None:
        if COORDINATOR in map(str.casefold, sites):
            raise InputError(f"A site is named {COORDINATOR!r}, as the coordinator's transcript is. Rename it.")
        self._sites = sites
        self.arrays: dict[str, dict[str, NDArray[Any]]] = {party: {} for party in (COORDINATOR, *sites)}

    def record(self, number: int, requests: Sequence[Request | None], result: Sequence[Any] | Added) -> None:
        exchange = f"{number:03}"
        own = self.arrays[COORDINATOR]
        first = None
        for site, request in zip(self._sites, requests, strict=True):
            sent = dict(_request_numbers(request))
            self.arrays[site] |= {f"{exchange}/{name}": array for name, array in sent.items()}
            new = {name: a for name, a in sent.items() if not (first and np.array_equal(a, first.get(name, ())))}
            own |= {f"{exchange}/sent/{site}/{name}": array for name, array in new.items()}
            first = first or sent
        for place, part in enumerate(result.parts if isinstance(result, Added) else result):
            if isinstance(part, Result):
                own |= _numbers(part.values, f"{exchange}/{place}-{part.kind}")
            else:
                own |= _numbers(part, f"{exchange}/{self._sites[place]}/{type(part).__name__}")

    def save(self, folder: Path) -> None:
        for party, arrays in self.arrays.items():
            with whole_file(folder / f"{party}.npz") as draft, draft.open("wb") as file:
                np.savez(file, allow_pickle=False, **arrays)


def _request_numbers(request: Request | None) -> Iterator[tuple[str, NDArray[Any]]]:
    if not isinstance(request, Ask):
        yield from _numbers(request, type(request).__name__)
        return
    for place, question in enumerate(request.questions):
        name = f"{place}-{type(question.query).__name__}"
        yield from _numbers({"noise": question.noise, "included": question.included}, name)
        yield from _numbers(question.query, name)


def _numbers(value: Any, name: str) -> Iterator[tuple[str, NDArray[Any]]]:
    if isinstance(value, np.ndarray | np.number | np.bool_ | int | float):
        yield name, np.asarray(value)
    elif isinstance(value, dict) or dataclasses.is_dataclass(value):
        for key, part in (value if isinstance(value, dict) else fields_of(value)).items():
            if key not in _MASKED:
                yield from _numbers(part, f"{name}/{key}")
    elif isinstance(value, tuple) and value and all(hasattr(item, "name") for item in value):
        # Columns: an array for each of their fields is easier to read than a name for each cell.
        for key, sample in vars(value[0]).items():
            if isinstance(sample, int | float):
                yield f"{name}/{key}", np.array([getattr(item, key) for item in value])
            elif key == "values":
                yield f"{name}/{key}", np.array([(*item.values, np.nan, np.nan)[:2] for item in value])
    elif isinstance(value, tuple):
        for place, item in enumerate(value):
            yield from _numbers(item, f"{name}/{place}")
