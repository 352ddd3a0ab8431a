"""A run's journal on disk: atomic, versioned, and free of pickle."""

import dataclasses
import json
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.names import listed
from s2cfcm_common.protocol.contents import fields_of
from s2cfcm_common.storage import Archive
from s2cfcm_coordinator.driver import Entry, State
from s2cfcm_coordinator.plan import Plan

# The names and fields of the classes in an exchange's result are part of this format.
ARCHIVE = Archive("checkpoint", format=2, remedy="Start again with --overwrite, without --resume.")
BEGUN_AGAIN = "The checkpoint was of an earlier protocol, which did not protect records, so the run began again."
_SECONDS_BETWEEN = 1.0
_OWN_MODULES = ("s2cfcm_coordinator.", "s2cfcm_common.")


class Checkpoints:
    """Exchanges are deterministic, so one that was not saved is simply done again. That lets saving be rare.

    Unless it `keeps_last`, a resumed run does its last exchange again, at which the sites write their results.
    """

    def __init__(self, folder: Path, plan: Plan, keeps_last: bool = True) -> None:
        self._folder = folder
        self._plan = plan
        self._keeps_last = keeps_last
        self._settings = {"sites": list(plan.sites)} | plan.method.essentials()
        self._run = ""
        self._unsaved: dict[int, Entry] = {}
        self._due = 0.0

    def load(self) -> State | None:
        """The beginning of the saved run, if there is one. One of format 1 gives a new run, with a note."""
        if not (path := self._folder / "state.npz").exists():
            return None
        with ARCHIVE.reading(path) as saved:
            if saved["format"] == 1:
                return State.begin(self._plan.sites, [BEGUN_AGAIN])
            settings, run, sites, notes = _read(saved)
        if changed := [key for key in settings | self._settings if settings.get(key) != self._settings.get(key)]:
            raise InputError(
                f"The settings {listed(changed)} have changed since the run in {self._folder.parent} began. "
                "Restore them to resume, or start again with --overwrite, without --resume."
            )
        return State(run, sites, notes)

    def begin(self, state: State) -> None:
        """From here on, the journal is this run's."""
        self._run = state.run
        self._unsaved = {}
        _write(self._folder / "state.npz", (self._settings, state.run, state.sites, state.notes))

    def entries(self) -> Iterator[Entry]:
        number = 1
        while (path := self._path(number)).exists():
            with ARCHIVE.reading(path) as saved:
                batch: list[Entry] = _read(saved)
            number += len(batch)
            while batch:
                yield batch.pop(0)

    def append(self, number: int, entry: Entry, last: bool) -> None:
        if last and not self._keeps_last:
            return
        self._unsaved[number] = entry
        if last or time.monotonic() >= self._due:
            self.save()

    def save(self) -> None:
        if self._unsaved:
            _write(self._path(min(self._unsaved)), list(self._unsaved.values()))
        self._unsaved = {}
        self._due = time.monotonic() + _SECONDS_BETWEEN

    @contextmanager
    def saving_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            with suppress(InputError, RunError):  # the first failure is the one to report
                self.save()
            raise

    def _path(self, number: int) -> Path:
        """The file of the batch of entries that begins with this number."""
        return self._folder / f"journal-{self._run}-{number:05}.npz"


def _write(path: Path, value: Any) -> None:
    arrays: dict[str, Any] = {}
    tree = np.frombuffer(json.dumps(_flatten(value, arrays)).encode(), np.uint8)
    ARCHIVE.write(path, tree=tree, **arrays)


def _read(saved: Mapping[str, Any]) -> Any:
    return _restore(json.loads(saved["tree"].tobytes()), saved)


def _flatten(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        if value.size < 256:  # a file for each would be slow
            return {"values": value.ravel().tolist(), "dtype": value.dtype.str, "shape": value.shape}
        name = f"array{id(value)}"  # so that an array which several parts share is saved once
        arrays[name] = value
        return {"array": name}
    if dataclasses.is_dataclass(value):
        fields = {name: _flatten(part, arrays) for name, part in fields_of(value).items()}
        return {"kind": [type(value).__module__, type(value).__name__], "fields": fields}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, dict):
        return {"items": _flatten(tuple(value.items()), arrays)}
    if isinstance(value, list):
        return {"list": _flatten(tuple(value), arrays)}
    if isinstance(value, tuple):
        return [_flatten(item, arrays) for item in value]
    return {"scalar": value.item(), "dtype": value.dtype.str} if isinstance(value, np.generic) else value


def _restore(tree: Any, arrays: Mapping[str, Any]) -> Any:
    match tree:
        case {"values": values, "dtype": dtype, "shape": shape}:
            return np.array(values, dtype).reshape(shape)
        case {"bytes": text}:
            return bytes.fromhex(text)
        case {"array": name}:
            return arrays[name]
        case {"items": items}:
            return dict(_restore(items, arrays))
        case {"list": items}:
            return list(_restore(items, arrays))
        case {"scalar": value, "dtype": dtype}:
            return np.dtype(dtype).type(value)
        case {"kind": [module, name], "fields": fields}:
            kind = getattr(sys.modules[module], name)
            if not kind.__module__.startswith(_OWN_MODULES) or not hasattr(kind, "__dataclass_fields__"):
                raise TypeError(f"{name} is not part of a run's journal")
            return kind(**{name: _restore(item, arrays) for name, item in fields.items()})
        case list():
            return tuple(_restore(item, arrays) for item in tree)
    return tree
