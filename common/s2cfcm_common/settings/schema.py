"""How to read a table: the roles of its columns, and answers to what a file leaves open."""

import io
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeAlias

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    WithJsonSchema,
    field_validator,
    model_validator,
)

from s2cfcm_common.names import caseless, normalise
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import Document, beside_the_file

EVERY_COLUMN = "*"

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | int | float) else value


Names = Annotated[list[str], BeforeValidator(_listed)]
Kind: TypeAlias = Literal["auto", "plain", "logarithmic", "ordinal"]


class Schema(Settings):
    """How to read a table. Most files need none of this."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str | None = None
    """The column that names each object. By default `id`, or else the one column of identifiers; "" for none."""
    label: str | None = None
    """The column of classes, empty where unlabelled. By default `label`, if present; "" for none."""
    ignore: Names = Field(default_factory=list)
    """Columns to leave out."""
    categorical: Names = Field(default_factory=list)
    """Columns to read as categories, whatever they look like."""
    numeric: Names = Field(default_factory=list)
    """Columns to read as numbers, whatever they look like."""
    plain: Names = Field(default_factory=list)
    """Numbers to model just as they are: not as yes/no, on a logarithm, in steps, or with their zeros apart."""
    logarithmic: Names = Field(default_factory=list)
    """Numbers to model on their logarithm. None may be negative."""
    ordinal: Names = Field(default_factory=list)
    """Numbers to model as a scale in steps, so that no step becomes a cluster."""
    feature_weights: dict[str, Annotated[float, Field(ge=1e-3, le=1e3)]] = Field(default_factory=dict)
    """How much each feature counts, beside 1 for those not named. Only the ratios matter."""
    standardise_rows: bool | list[str] = False
    """Give each object's numbers a mean of 0 and a deviation of 1: true for all numeric features, or a list of them."""
    weight: str | None = None
    """The column of the objects' weights. By default none."""
    max_weight: float | None = Field(default=None, gt=0, allow_inf_nan=False)
    """Heavier objects count as this. By default 1 under a privacy budget, and with noise judged from the weights."""
    missing: dict[str, Names] = Field(default_factory=dict)
    """Further values that mean a missing cell: a list, or a list by column with "*" for every column."""
    classes: dict[str, Names] = Field(default_factory=dict)
    """Classes to merge or rename: each new name, with the labels that it stands for."""
    categories: dict[str, dict[str, Names]] = Field(default_factory=dict)
    """Categories to merge or rename, by column: each new name, with the values that it stands for."""
    header: bool | None = None
    """Whether the table's first row holds the column names. By default, judged from the file."""
    header_rows: int | None = Field(default=None, ge=1, le=10)
    """How many rows the header takes, with the names in the first. By default one, unless more look like it."""
    columns: Names = Field(default_factory=list)
    """The column names of a file that has no header. By default x0, x1 and so on."""
    skip: int | None = Field(default=None, ge=0)
    """The number of lines above the table. By default, judged from the file."""
    separator: str | None = None
    """The character between cells, or `tab` or `space`. By default, judged from the file."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark. By default, judged from the file."""
    encoding: str = "utf-8"
    """The encoding of a text file, such as cp1252 or utf-16."""
    sheet: str | None = None
    """The name of the sheet, in a workbook that has several."""
    scales: Annotated[dict[str, Any], WithJsonSchema({"type": ["string", "object"]})] | None = None
    """A file from the search for scales, or its content: the features to keep, and how coarsely. "" for none."""

    def missing_in(self, column: str) -> list[str]:
        """The values under `missing` that apply to a column."""
        applying = {EVERY_COLUMN, caseless(column)}
        return [value.strip() for key, values in self.missing.items() if caseless(key) in applying for value in values]

    def categories_of(self, column: str) -> dict[str, list[str]]:
        return next((merged for key, merged in self.categories.items() if caseless(key) == caseless(column)), {})

    def is_categorical(self, column: str) -> bool:
        return caseless(column) in map(caseless, self.categorical)

    def kind_of(self, column: str) -> Kind:
        kinds: dict[Kind, list[str]] = {"plain": self.plain, "logarithmic": self.logarithmic, "ordinal": self.ordinal}
        return next((kind for kind, names in kinds.items() if caseless(column) in map(caseless, names)), "auto")

    def weight_of(self, column: str) -> float:
        return next((weight for key, weight in self.feature_weights.items() if caseless(key) == caseless(column)), 1.0)

    def is_by_row(self, column: str) -> bool:
        """Of a numeric feature."""
        return self.standardise_rows is True or caseless(column) in map(caseless, self.standardise_rows or ())

    @property
    def modelled_numbers(self) -> dict[str, list[str]]:
        """By setting, the columns that must be numbers because of how they are modelled."""
        return {
            "plain": self.plain,
            "logarithmic": self.logarithmic,
            "ordinal": self.ordinal,
            "standardise_rows": self.standardise_rows if isinstance(self.standardise_rows, list) else [],
            "weight": [self.weight] if self.weight else [],
        }

    @field_validator("scales", mode="before")
    @classmethod
    def _content_of_the_file(cls, value: object, info: ValidationInfo) -> object:
        """The content then goes wherever the schema does: into fingerprints, models and sites' kits."""
        if not isinstance(value, str | Path):
            return value
        if not value:
            return {}
        document = Document.read(beside_the_file(Path(value), info))
        if document.mistakes or "features" not in document.data:
            raise ValueError(next(iter(document.mistakes), "has no `features`; name a file from the search for scales"))
        return document.data

    @field_validator("missing", mode="before")
    @classmethod
    def _by_column(cls, value: object) -> object:
        return value if isinstance(value, dict) else {EVERY_COLUMN: value}

    @field_validator("separator")
    @classmethod
    def _one_character(cls, value: str | None) -> str | None:
        if value is None:
            return None
        value = _SEPARATOR_NAMES.get(value.lower(), value)
        if len(value) != 1 or not value.isascii() or value in '"\r\n':
            raise ValueError(f"{value!r} cannot separate cells; give one ASCII character, tab or space")
        return value

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, value: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=value)
        except LookupError:
            raise ValueError(f"{value!r} is not an encoding; try utf-8, cp1252 or utf-16") from None
        return value

    @model_validator(mode="after")
    def _one_role_each(self) -> Self:
        special = {"id": [self.id] if self.id else [], "label": [self.label] if self.label else []}
        _refuse_overlap({**special, "categories": list(self.categories), "numeric": self.numeric}, caseless)
        # The label may be listed as categorical, to say that its many values are classes.
        _refuse_overlap({"id": special["id"], "categorical": self.categorical, "numeric": self.numeric}, caseless)
        for merged in (self.classes, *self.categories.values()):
            _refuse_overlap(merged, normalise)  # A and a may be told apart here
        return self

    @model_validator(mode="after")
    def _one_model_each(self) -> Self:
        numbers = self.modelled_numbers
        by_row = {"standardise_rows": numbers.pop("standardise_rows")}
        others = {"id": [self.id or ""], "label": [self.label or ""], "ignore": self.ignore}
        others |= {"categorical": self.categorical, "categories": list(self.categories)}
        for setting, names in others.items():
            _refuse_overlap({setting: names, **numbers}, caseless)
            _refuse_overlap({setting: names, **by_row, "weight": numbers["weight"]}, caseless)
        if signed := next(filter(self.is_by_row, self.logarithmic), None):
            raise ValueError(f"{signed!r} is logarithmic, but standardise_rows makes it negative; keep one")
        if self.standardise_rows and self.scales:
            raise ValueError("scales may drop features that standardise_rows needs; keep one")
        if self.max_weight and not self.weight:
            raise ValueError("max_weight limits the objects' weights; name their column under weight")
        return self


def _refuse_overlap(groups: dict[str, list[str]], key: Callable[[str], str]) -> None:
    owners: dict[str, str] = {}
    for group, names in groups.items():
        for name in names:
            owner = owners.setdefault(key(name), group)
            if owner != group:
                raise ValueError(f"{name!r} is under both {owner} and {group}; keep one")
