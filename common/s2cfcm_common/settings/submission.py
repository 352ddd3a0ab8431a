"""What an analyst submits to a standing coordinator: an experiment as plain data, with no table and no path."""

import itertools
import json
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Self, get_args

from pydantic import Field, PositiveInt, model_validator

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.experiment import SiteName
from s2cfcm_common.settings.loading import MAX_MISTAKES, Document, assign, attempt, refusal
from s2cfcm_common.settings.method import MAX_SITES, Method
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.study import ABOUT_TRIALS
from s2cfcm_common.settings.sweeps import Change, axes_of, describe_mistake, variants_of

MAX_QUEUED = 1000  # runs that have not ended
MAX_JOB_BYTES = 1 << 18
MAX_SUBMISSION_BYTES = 1 << 23
ENDED = ("finished", "failed", "cancelled")


def _holds_path(annotation: Any) -> bool:
    return annotation is Path or any(map(_holds_path, get_args(annotation)))


# In a file these name a folder of results. In a submission they name a run.
EARLIER_RUNS = tuple(name for name, field in Method.model_fields.items() if _holds_path(field.annotation))


class JobSettings(Method):
    sites: Annotated[list[SiteName], Field(min_length=1, max_length=MAX_SITES)] | None = None
    """The sites to run on, by name. By default all that the federation has when the run starts."""
    quorum: PositiveInt | None = None
    """If set, the run goes on without sites that refuse it or miss the coordinator's `deadline`, so long as this many
    remain."""

    @model_validator(mode="after")
    def _sites_are_distinct(self) -> Self:
        if self.sites and len(set(self.sites)) < len(self.sites):
            raise ValueError("`sites` names a site twice; keep one")
        return self


class SubmittedMethod(JobSettings):
    """A job once the coordinator has accepted it."""

    analyst: str


class _Trials(Settings):
    repeats: Annotated[int, Field(ge=1, le=MAX_QUEUED)] = 1
    compare: list[str] = Field(default_factory=list)
    variants: dict[str, dict[str, Any]] = Field(default_factory=dict)


@dataclass(frozen=True)
class Draft:
    """One run to submit."""

    keys: dict[str, Any]
    swept: dict[str, Any]


def drafts_of(document: Document, overrides: Sequence[str], provisioned: Schema) -> list[Draft]:
    """The runs that an experiment asks for, all checked. `provisioned` is the schema in the sites' kits."""
    document = document.override(overrides)
    base = _without_tables(document, provisioned)
    pinned = {override.partition("=")[0].strip() for override in overrides}
    axes = [axis for key, axis in axes_of(document).items() if key not in pinned]
    trials = _trials(document)
    variants = variants_of(document) | {own: [Change("method", own, ("compare",))] for own in trials.compare}
    count = math.prod(map(len, axes)) * trials.repeats * (1 + len(variants))
    if count > MAX_QUEUED:
        cause = f"asks for more than the {MAX_QUEUED:,} runs that a queue holds. Use fewer values."
        raise InputError(document.describe(("sweep",), cause))

    drafts: list[Draft] = []
    mistakes = dict.fromkeys(document.mistakes)
    for changes, (variant, own) in itertools.product(itertools.product(*axes), [("", []), *variants.items()]):
        keys = dict(base)
        for change in (*changes, *own):
            assign(keys, change.key, change.value)
        job, found = attempt(keys, JobSettings, Path())
        mistakes |= {describe_mistake(document, (*changes, *own), place, cause): None for place, cause in found.items()}
        if len(mistakes) > MAX_MISTAKES:
            break
        if job:
            swept = {change.key: _as_read(change.value) for change in changes}
            swept |= {"variant": variant or job.method} if variants else {}
            drafts += _repeated(Draft(keys, swept), job.seed, trials.repeats)
    if mistakes:
        raise refusal(list(mistakes))
    return drafts


def _repeated(draft: Draft, seed: int, repeats: int) -> Iterator[Draft]:
    if repeats == 1:
        yield draft
        return
    for repeat in range(repeats):
        yield Draft(draft.keys | {"seed": seed + repeat}, draft.swept | {"repeat": repeat})


def _as_read(value: Any) -> Any:
    """A file's scalars are all text. People expect its numbers back as numbers."""
    try:
        number = json.loads(value)
    except (TypeError, ValueError):
        return value
    return number if isinstance(number, int | float) and math.isfinite(number) else value


def _trials(document: Document) -> _Trials:
    given = {key: document.data[key] for key in _Trials.model_fields if key in document.data}
    trials, found = attempt(given, _Trials, Path())
    if trials and set(trials.compare) - {"joint", "induced"}:
        found[("compare",)] = "a federation compares only `joint` and `induced`; the others need pooled tables."
    document.mistakes += [document.describe(place, cause) for place, cause in found.items()]
    return trials if trials and not found else _Trials()


def _without_tables(document: Document, provisioned: Schema) -> dict[str, Any]:
    """An experiment for `s2cfcm run` or `provision` may be submitted as it is. Its tables are the sites' own affair."""
    keys = {key: value for key, value in document.data.items() if key not in (*ABOUT_TRIALS, "schema", "split")}
    if isinstance(sites := keys.get("sites"), list):
        keys["sites"] = [site.get("name") if isinstance(site, dict) else site for site in sites]
    if "split" in document.data:
        document.mistakes.append(document.describe(("split",), "a federation's tables are at its sites. Remove it."))
    schema, _ = attempt(document.data.get("schema", {}), Schema, Path(document.source).parent)
    if not schema or any(getattr(schema, key) != getattr(provisioned, key) for key in schema.model_fields_set):
        cause = (
            "is each site's own, and this differs from the one that was provisioned. Remove it, and choose with "
            "`features`, `subgroup`, `classes` and `categories`."
        )
        document.mistakes.append(document.describe(("schema",), cause))
    return keys


def as_json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=_plain)


def _plain(value: Any) -> Any:
    if isinstance(value, Path):
        return str(value)
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):  # NumPy's and pandas' values
        return value.tolist()
    raise InputError(f"An experiment holds numbers, text, lists and dicts, not a {type(value).__name__}.")
