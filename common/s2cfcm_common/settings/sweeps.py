"""An experiment file as the list of settings that it asks for, all checked before any is run."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.loading import MAX_MISTAKES, Document, Place, assign, attempt, place_of, refusal
from s2cfcm_common.settings.study import ABOUT_TRIALS, MAX_TRIALS, Rival, Study

MAX_SETTINGS = 10_000
_MAX_CHECKED_VALUES = 5_000_000
_MAX_NAME = 64
# What makes the sites' tables: a variant that changed these would not be on the same splits.
_ABOUT_DATA = ("layout", "seed", "schema", "sites", "split")


@dataclass(frozen=True)
class Change:
    key: str
    value: Any
    written_at: Place


@dataclass(frozen=True)
class Setting:
    """One combination of the swept values."""

    changes: tuple[Change, ...]
    study: Study
    variants: dict[str, Study]

    @property
    def values(self) -> dict[str, Any]:
        """The swept values for people to read: numbers as numbers, and paths as they were typed."""
        given = self.study.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=set(ABOUT_TRIALS))
        found = {change.key: _at(given, change.key) for change in self.changes}
        return {c.key: c.value if isinstance(found[c.key], str) else found[c.key] for c in self.changes}


@dataclass(frozen=True)
class Design:
    document: Document
    folder: Path  # that its paths are relative to
    settings: tuple[Setting, ...]
    methods: tuple[str, ...]  # the experiment's own comes first

    @property
    def study(self) -> Study:
        """The first setting, which speaks for all on the keys that cannot be swept."""
        return self.settings[0].study

    @property
    def swept(self) -> list[str]:
        return [change.key for change in self.settings[0].changes]

    @property
    def trials(self) -> int:
        return len(self.settings) * self.study.repeats * len(self.methods)

    @property
    def single(self) -> bool:
        return self.trials == 1 and not self.swept

    def describe(self, setting: Setting, key: str, cause: str) -> str:
        """A line for an error message about one of a setting's keys."""
        return describe_mistake(self.document, setting.changes, place_of(key), cause)

    def resolved(self) -> dict[str, Any]:
        """Every key, with whole paths, for a file that repeats this experiment from anywhere."""
        keys = self.study.written()
        if self.single:
            return keys
        sweep: dict[str, dict[Place, Any]] = {key: {} for key in self.swept}
        for setting in self.settings:
            for change in setting.changes:
                if change.written_at not in sweep[change.key]:
                    default = change.value is None
                    sweep[change.key][change.written_at] = None if default else _at(setting.study.written(), change.key)
        return keys | {
            "repeats": self.study.repeats,
            "compare": [method for method in self.methods[1:] if method not in self.study.variants],
            "variants": self.study.variants,
            "sweep": {key: list(values.values()) for key, values in sweep.items()},
        }


def load_design(experiment: Path | Mapping[str, Any], overrides: Sequence[str] = ()) -> Design:
    """Read an experiment file or its keys, and report all mistakes at once. An override of a swept key pins it."""
    if isinstance(experiment, Path):
        document = Document.read(experiment)
        folder = experiment.parent
    else:
        document = Document("The experiment", experiment)
        folder = Path()
    document = document.override(overrides)
    base = {key: value for key, value in document.data.items() if key != "sweep"}
    pinned = {override.partition("=")[0].strip() for override in overrides}
    axes = {key: axis for key, axis in axes_of(document).items() if key not in pinned}
    if method_axis := axes.pop("method", None):  # methods are compared in pairs, not as separate settings
        rivals = base.get("compare", [])
        base["method"] = method_axis[0].value
        if isinstance(rivals, list):
            base["compare"] = [*rivals, *(change.value for change in method_axis[1:])]
    variants = variants_of(document)
    _require_modest(document, math.prod(map(len, axes.values())), len(variants))

    settings = _settings(document, folder, base, axes, variants)
    study = settings[0].study
    design = Design(document, folder, settings, tuple(dict.fromkeys([study.method, *study.compare, *study.variants])))
    if design.trials > MAX_TRIALS:
        cause = f"asks for {design.trials:,} trials, and the limit is {MAX_TRIALS:,}. Use fewer repeats or values."
        raise InputError(document.describe(("repeats",), cause))
    return design


def _settings(
    document: Document,
    folder: Path,
    base: Mapping[str, Any],
    axes: Mapping[str, list[Change]],
    variants: Mapping[str, list[Change]],
) -> tuple[Setting, ...]:
    settings = []
    mistakes = dict.fromkeys(document.mistakes)
    for changes in itertools.product(*axes.values()):
        study, found = _settle(document, base, changes, folder)
        mistakes |= dict.fromkeys(found)
        varied = {}
        for name, own in variants.items():
            variant, found = _settle(document, base, (*changes, *own), folder)
            mistakes |= dict.fromkeys(found)
            if variant:
                varied[name] = variant
        if len(mistakes) > MAX_MISTAKES:
            break
        if study:
            settings.append(Setting(changes, study, varied))
    if mistakes:
        raise refusal(list(mistakes))
    return tuple(settings)


def _flattened(data: Mapping[str, Any], place: Place, prefix: str = "") -> Iterator[Change]:
    """`split: {labelled: …}` means the same as `split.labelled: …`."""
    for key, value in data.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*place, key), f"{prefix}{key}.")
        else:
            yield Change(prefix + key, value, (*place, key))


def axes_of(document: Document) -> dict[str, list[Change]]:
    sweep = document.data.get("sweep", {})
    if not isinstance(sweep, dict):
        document.mistakes.append(document.describe(("sweep",), "should give each key a list, as in `seed: [0, 1]`."))
        return {}
    entries = {entry.key: entry for entry in _flattened(sweep, ("sweep",))}
    axes = {}
    for key, entry in entries.items():
        parts = key.split(".")
        if parts[0] in ABOUT_TRIALS:
            cause = "cannot be swept. Set it once, outside `sweep`."
        elif not isinstance(entry.value, list) or not entry.value:
            cause = "should be a list of values, such as [1, 2]."
        elif any(".".join(parts[:depth]) in entries for depth in range(1, min(len(parts), 8))):
            cause = "lies inside another swept key. Keep one."
        else:
            axes[key] = [Change(key, value, (*entry.written_at, k)) for k, value in enumerate(entry.value)]
            continue
        document.mistakes.append(document.describe(entry.written_at, cause))
    return axes


def variants_of(document: Document) -> dict[str, list[Change]]:
    given = document.data.get("variants")
    variants: dict[str, list[Change]] = {}
    for name, keys in given.items() if isinstance(given, dict) else ():  # `Study` reports other shapes
        if name in get_args(Rival) or not 0 < len(name) <= _MAX_NAME:
            cause = f"needs a name of up to {_MAX_NAME} characters that no built-in method has. Rename it."
            document.mistakes.append(document.describe(("variants", name), cause))
        variants[name] = []
        for change in _flattened(keys if isinstance(keys, dict) else {}, ("variants", name)):
            if change.key.partition(".")[0] in (*_ABOUT_DATA, *ABOUT_TRIALS):
                cause = "a variant runs on the same splits, so it can change only the method. Use `sweep` for this key."
                document.mistakes.append(document.describe(change.written_at, cause))
            else:
                variants[name].append(change)
    return variants


def _require_modest(document: Document, settings: int, variants: int) -> None:
    if settings > MAX_SETTINGS:
        count = f"{settings:,}" if settings < 10**12 else "countless"
        cause = f"has {count} combinations, and the limit is {MAX_SETTINGS:,}. Use fewer keys or values."
    elif settings * (1 + variants) * _size({**document.data, "sweep": None}) > _MAX_CHECKED_VALUES:
        cause = "has too many combinations for so long a file. Use fewer values or variants."
    else:
        return
    raise refusal([*document.mistakes, document.describe(("sweep",), cause)])


def _size(data: Any) -> int:
    return 1 + sum(map(_size, data.values() if isinstance(data, dict) else data if isinstance(data, list) else ()))


def _settle(
    document: Document, base: Mapping[str, Any], changes: Sequence[Change], folder: Path
) -> tuple[Study | None, list[str]]:
    data = dict(base)
    lines = []
    for change in changes:
        try:
            assign(data, change.key, change.value)
        except InputError as error:
            lines.append(document.describe((), str(error), change.written_at))
    study, found = attempt(data, Study, folder)
    # Without its bad keys the rest may be valid, and show conflicts that would otherwise wait for another try.
    rest = study or attempt(_without(data, set(found)), Study, folder)[0]
    conflicts = [(place_of(key), cause) for key, cause in rest.conflicts()] if rest else []
    if {place[:1] for place in found} & {("sites",), ("split",)}:
        conflicts = [conflict for conflict in conflicts if conflict[0] != ("sites",)]
    return study, lines + [
        describe_mistake(document, changes, place, cause) for place, cause in (*found.items(), *conflicts)
    ]


def _without(data: Any, places: set[Place], here: Place = ()) -> Any:
    if isinstance(data, dict):
        return {key: _without(item, places, (*here, key)) for key, item in data.items() if (*here, key) not in places}
    if isinstance(data, list):
        return [_without(item, places, (*here, k)) for k, item in enumerate(data) if (*here, k) not in places]
    return data


def describe_mistake(document: Document, changes: Sequence[Change], place: Place, cause: str) -> str:
    for change in reversed(changes):
        own = place_of(change.key)
        if place[: len(own)] == own:
            return document.describe(place, cause, (*change.written_at, *place[len(own) :]))
        if place and own[: len(place)] == place and place not in document.origins:
            return document.describe(place, cause, change.written_at)
    return document.describe(place, cause)


def _at(data: Any, key: str) -> Any:
    for part in key.split("."):
        data = data[int(part)] if isinstance(data, list) else (data or {}).get(part)
    return data
