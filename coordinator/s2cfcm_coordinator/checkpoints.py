"""The coordinator's state on disk: atomic, versioned, and free of pickle."""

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
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.storage import Archive
from s2cfcm_coordinator.driver import State
from s2cfcm_coordinator.plan import Plan

# The names and fields of the phases' classes are part of this format.
ARCHIVE = Archive("checkpoint", format=1, oldest=1, remedy="Start again with --overwrite, without --resume.")
_SECONDS_BETWEEN = 1.0
_SHARE_OF_TIME = 0.05
_OWN_MODULES = ("s2cfcm_coordinator.", "s2cfcm_common.")


class Checkpoints:
    """Rounds are deterministic, so one that was not saved is simply done again. That lets saving be rare."""

    def __init__(self, folder: Path, plan: Plan) -> None:
        self._path = folder / "state.npz"
        self._settings = {"sites": list(plan.sites)} | plan.method.essentials()
        self._unsaved: State | None = None
        self._due = 0.0

    def load(self) -> State | None:
        """The last state saved, if any."""
        if not self._path.exists():
            return None
        with ARCHIVE.reading(self._path) as saved:
            settings, tree = json.loads(saved["tree"].tobytes())
            state: State = _restore(tree, saved)
        if changed := [key for key in settings | self._settings if settings.get(key) != self._settings.get(key)]:
            raise InputError(
                f"The settings {listed(changed)} have changed since the run in {self._path.parent.parent} began. "
                "Restore them to resume, or start again with --overwrite, without --resume."
            )
        return state

    def offer(self, state: State) -> None:
        """Save this state if it is time to."""
        self._unsaved = state
        if time.monotonic() >= self._due:
            self.save(state)

    def save(self, state: State) -> None:
        began = time.monotonic()
        arrays: dict[str, Any] = {}
        tree = np.frombuffer(json.dumps([self._settings, _flatten(state, arrays)]).encode(), np.uint8)
        ARCHIVE.write(self._path, tree=tree, **arrays)
        ended = time.monotonic()
        self._unsaved = None
        self._due = ended + max(_SECONDS_BETWEEN, (ended - began) / _SHARE_OF_TIME)

    @contextmanager
    def saving_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            if self._unsaved:
                with suppress(InputError, RunError):  # the first failure is the one to report
                    self.save(self._unsaved)
            raise


def _flatten(value: Any, arrays: dict[str, Any]) -> Any:
    if isinstance(value, np.ndarray):
        if value.ndim == 1 and value.size < 256:  # a file for each would be slow
            return {"values": value.tolist(), "dtype": value.dtype.str}
        name = f"array{id(value)}"  # so that an array which several parts share is saved once
        arrays[name] = value
        return {"array": name}
    if dataclasses.is_dataclass(value) or hasattr(value, "_asdict"):
        names = [part.name for part in dataclasses.fields(value)] if dataclasses.is_dataclass(value) else value._fields
        fields = {name: _flatten(getattr(value, name), arrays) for name in names}
        return {"kind": [type(value).__module__, type(value).__name__], "fields": fields}
    if isinstance(value, dict):
        return {"items": _flatten(tuple(value.items()), arrays)}
    if isinstance(value, list):
        return {"list": _flatten(tuple(value), arrays)}
    if isinstance(value, tuple):
        return [_flatten(item, arrays) for item in value]
    return {"scalar": value.item(), "dtype": value.dtype.str} if isinstance(value, np.generic) else value


def _restore(tree: Any, arrays: Mapping[str, Any]) -> Any:
    match tree:
        case {"values": values, "dtype": dtype}:
            return np.array(values, dtype)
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
            if not kind.__module__.startswith(_OWN_MODULES) or not (
                dataclasses.is_dataclass(kind) or issubclass(kind, tuple)
            ):
                raise TypeError(f"{name} is not part of a run's state")
            return kind(**{name: _restore(item, arrays) for name, item in fields.items()})
        case list():
            return tuple(_restore(item, arrays) for item in tree)
    return tree
