"""What a run is called, and which part of each site's table it uses."""

import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from s2cfcm_common.names import caseless, fold
from s2cfcm_common.protocol.job import MAX_CONDITIONS, Condition, Merger
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Names, Schema

_CONDITION = re.compile(r"""("[^"]+"|'[^']+'|[^<>=!]+?) ?(<=|>=|!=|==?|<|>) ?(.+)""")
_VALUE = re.compile(r""" ?("[^"]+"|'[^']+'|[^<>=|"' ][^<>=|]*?) ?""")
_MAX_CONDITION_LENGTH = 2000


def parse_condition(text: str) -> Condition:
    """Read `COLUMN RELATION VALUE`. A name or value that holds a relation's sign goes in quotes."""
    match = _CONDITION.fullmatch(" ".join(text.split()))
    values = [found[1] for part in match[3].split("|") if (found := _VALUE.fullmatch(part))] if match else []
    if not match or len(values) != match[3].count("|") + 1:
        raise ValueError("should be one condition, such as `age >= 65` or `stage = II | III`; list several apart")
    relation: Any = "=" if match[2] == "==" else match[2]
    if relation not in ("=", "!=") and not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]+)?", match[3]):
        raise ValueError(f"should have one number after {relation}")
    return Condition(_unquoted(match[1]), relation, tuple(map(_unquoted, values)))


def _unquoted(text: str) -> str:
    return text[1:-1] if len(text) > 2 and text[0] == text[-1] and text[0] in "'\"" else text


def _condition(text: str) -> str:
    parse_condition(text)
    return text


Conditions = Annotated[
    list[Annotated[str, Field(max_length=_MAX_CONDITION_LENGTH), AfterValidator(_condition)]],
    Field(max_length=MAX_CONDITIONS),
    BeforeValidator(lambda given: [given] if isinstance(given, str) else given),
]


class Selection(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, Field(max_length=200)] = ""
    """Names the analysis in results and lists of runs."""
    features: Names = Field(default_factory=list)
    """The columns to cluster on, among those that each site allows. `*` stands for any text. By default all."""
    subgroup: Conditions = Field(default_factory=list)
    """In rows, conditions that an object must all meet, such as `[age >= 65, stage = II | III]`. The relations are
    `=`, `!=`, `<`, `<=`, `>` and `>=`, and a missing cell meets none. With noise, each site leaves out about six of
    the subgroup's objects, in secret. With `apply`, by default that run's; `[]` for all objects."""
    classes: dict[str, Names] = Field(default_factory=dict)
    """Classes to join for this run, after each site's own schema: each new name, with the classes that it takes."""
    categories: dict[Annotated[str, Field(min_length=1)], dict[str, Names]] = Field(default_factory=dict)
    """Categories to join for this run, likewise, by column."""

    @model_validator(mode="after")
    def _can_be_selected(self) -> Self:
        if self.subgroup and getattr(self, "layout", "rows") == "columns":
            raise ValueError("`subgroup` exists only for layout: rows, since in columns peers would see who is in it")
        owners: dict[tuple[str, str], str] = {}
        for merger in self.mergers:
            for level in merger.levels:
                if (owner := owners.setdefault((caseless(merger.column), fold(level)), merger.name)) != merger.name:
                    raise ValueError(f"{level!r} is joined into both {owner!r} and {merger.name!r}; keep one")
        return self

    @property
    def conditions(self) -> tuple[Condition, ...]:
        """In a fixed order, so that the same subgroup gets the same noise."""
        return tuple(sorted(set(map(parse_condition, self.subgroup)), key=str))

    @property
    def mergers(self) -> tuple[Merger, ...]:
        return tuple(
            Merger(column, name, tuple(sorted(levels)))
            for column, merged in sorted([("", self.classes), *self.categories.items()], key=lambda pair: pair[0])
            for name, levels in sorted(merged.items())
        )


def with_mergers(schema: Schema, mergers: tuple[Merger, ...]) -> Schema:
    """The schema under which a new table reads as a run's did."""
    if not mergers:
        return schema
    categories = dict(schema.categories)
    for column in dict.fromkeys(merger.column for merger in mergers if merger.column):
        key = next((key for key in categories if caseless(key) == caseless(column)), column)
        categories[key] = _composed(categories.get(key, {}), column, mergers)
    return schema.model_copy(update={"classes": _composed(schema.classes, "", mergers), "categories": categories})


def _composed(first: dict[str, list[str]], column: str, mergers: tuple[Merger, ...]) -> dict[str, list[str]]:
    """One step that merges as `first` and then the mergers do."""
    renamed = {level: merger.name for merger in mergers if merger.column == column for level in merger.levels}
    by_fold = {fold(level): name for level, name in renamed.items()}
    taken = {fold(level) for levels in first.values() for level in levels}
    composed: dict[str, list[str]] = {}
    for name, levels in first.items():
        composed.setdefault(by_fold.get(fold(name), name), []).extend(levels)
    for level, name in renamed.items():
        if fold(level) not in taken:
            composed.setdefault(name, []).append(level)
    return composed
