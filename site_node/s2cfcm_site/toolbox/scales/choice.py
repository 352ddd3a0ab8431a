"""A choice of scales: how it changes a table, and its file."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl
import yaml
from pydantic import ConfigDict, Field, field_validator, model_validator

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold, listed
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import load, validate
from s2cfcm_common.storage import whole_file
from s2cfcm_site.tables import Coded, Table
from s2cfcm_site.tables.categories import encode

FORMAT = 1


class FeatureScale(Settings):
    """One feature in bins, in groups, or with neither as it is. Numbers stay numbers, and missing cells missing."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    cuts: tuple[float, ...] = ()
    """Where each bin after the first begins."""
    values: tuple[float, ...] = ()
    """The number that stands for each bin."""
    groups: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """New categories, each with those that it replaces. Others stay as they are."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.cuts or self.values) and (self.groups or len(self.values) != len(self.cuts) + 1):
            raise ValueError("give either groups, or cuts with one more value than there are cuts")
        if any(low >= high for low, high in pairwise(self.cuts)):
            raise ValueError("the cuts must rise; sort them and give each once")
        _refuse_repeats([member for members in self.groups.values() for member in members])
        return self

    def apply(self, column: Floats | Coded, where: str) -> Floats | Coded:
        if isinstance(column, Coded):
            if self.values and (column.codes >= 0).any():
                raise InputError(f"{where} holds text, but its scale has bins. List it under schema.numeric.")
            if not self.groups:
                return column
            merged = encode(where, pl.Series(column.levels, dtype=pl.String), merged=self.groups, usual_missing=())
            return Coded(merged.levels, np.append(merged.codes, np.int32(-1))[column.codes])
        if self.groups and not np.isnan(column).all():
            raise InputError(f"{where} holds numbers, but its scale has groups. List it under schema.categorical.")
        if not self.values:
            return column
        binned = np.array(self.values, column.dtype)[np.searchsorted(self.cuts, column, "right")]
        return np.where(np.isnan(column), column, binned)


class Scales(Settings):
    """The features to keep, each on its scale. All others are dropped."""

    format: int = FORMAT
    features: dict[str, FeatureScale]

    @field_validator("format")
    @classmethod
    def _known_format(cls, value: int) -> int:
        if value > FORMAT:
            raise ValueError("these scales were saved by a newer s2cfcm; upgrade to open them")
        return value

    @field_validator("features")
    @classmethod
    def _each_once(cls, value: dict[str, FeatureScale]) -> dict[str, FeatureScale]:
        _refuse_repeats(list(value))
        return value

    def apply(self, table: Table) -> Table:
        """Return the same objects, ids and labels, on these scales."""
        if not self.features:
            raise InputError(f"{table.source}: the scales drop every feature. Search with a stricter criterion.")
        names = {fold(name): name for name in table.columns}
        if lacking := [name for name in self.features if fold(name) not in names]:
            raise InputError(f"{table.source}: lacks {listed(lacking)}, which the scales keep. Add them, even empty.")
        own = {names[fold(name)]: scale for name, scale in self.features.items()}
        columns = {
            name: scale.apply(table.columns[name], f"{table.source}, column {name!r}") for name, scale in own.items()
        }
        return replace(table, columns=columns)

    def as_data(self) -> dict[str, Any]:
        """Return plain data for JSON, which `from_data` reads back."""
        return {"format": self.format} | self.model_dump(mode="json", exclude_defaults=True)

    @classmethod
    def from_data(cls, data: dict[str, Any], source: str = "scales") -> Self:
        return validate(data, cls, source)

    def save(self, path: Path) -> None:
        text = yaml.safe_dump(self.as_data(), sort_keys=False, allow_unicode=True, default_flow_style=None, width=120)
        with whole_file(path) as draft:
            draft.write_text(text, "utf-8")

    @classmethod
    def load(cls, path: Path) -> Self:
        return load(path, cls)


def on_scales(table: Table, scales: dict[str, Any] | None) -> Table:
    """Return the table on the scales that a schema or a model holds, if any."""
    return Scales.from_data(scales, "schema.scales").apply(table) if scales else table


def _refuse_repeats(names: list[str]) -> None:
    seen = set()
    for name in names:
        if fold(name) in seen:
            raise ValueError(f"{name!r} appears twice (case and spacing do not count); keep one")
        seen.add(fold(name))
