"""The tables that an experiment starts from, each read once, and their digests."""

import hashlib
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.split import BUNDLED
from s2cfcm_common.settings.study import Study
from s2cfcm_site.tables import Table, read_table, table_from_data
from s2cfcm_site.toolbox.scales import on_scales


class Sources:
    def __init__(self) -> None:
        self._tables: dict[tuple[str, str], Table] = {}

    def of(self, study: Study) -> dict[str, Table]:
        """The one table of a split, or else each site's, by name."""
        if split := study.split:
            schema = study.table_schema
            if split.by and split.data not in BUNDLED:
                schema = schema.model_copy(update={"categorical": [*schema.categorical, split.by]})
            return {split.data: self._table(split.data, schema)}
        places = {site.name: study.source_of(site) for site in study.sites or ()}
        return {name: self._table(str(path), schema) for name, (path, schema) in places.items()}

    def digests(self, study: Study, known: dict[str, str]) -> None:
        """Add the SHA-256 of each of a study's sources to `known`."""
        for name in [study.split.data] if study.split else [str(site.data) for site in study.sites or ()]:
            if name not in known:
                known[name] = _table_digest(self._table(name, Schema())) if name in BUNDLED else _file_digest(name)

    def notes(self) -> list[str]:
        """What reading the tables found worth saying."""
        notes = (f"{Path(table.source).name}: {note}" for table in self._tables.values() for note in table.notes)
        return list(dict.fromkeys(notes))

    def _table(self, name: str, schema: Schema) -> Table:
        key = name, schema.model_dump_json()
        if key not in self._tables:
            table = _bundled(name, schema) if name in BUNDLED else read_table(Path(name), schema)
            self._tables[key] = on_scales(table, schema.scales)
        return self._tables[key]


def _bundled(name: str, schema: Schema) -> Table:
    from sklearn import datasets

    bunch = getattr(datasets, f"load_{name}")()
    frame = pl.DataFrame(bunch.data, list(map(str, bunch.feature_names)), orient="row")
    if keys := sorted(schema.model_dump(exclude_defaults=True).keys() - {"ignore", "scales"}):
        raise InputError(
            f"schema.{keys[0]}: {name} is not read from a file, so only ignore and scales apply. Remove it."
        )
    if unknown := sorted(set(schema.ignore) - set(frame.columns)):
        raise InputError(f"schema.ignore: {name} has no column {unknown[0]!r}. Its first is {frame.columns[0]!r}.")
    return table_from_data(frame.drop(schema.ignore), bunch.target_names[bunch.target], name)


def _file_digest(name: str) -> str:
    try:
        with Path(name).open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise InputError(f"{name} cannot be read ({error.strerror}). Check the file and its permissions.") from None


def _table_digest(table: Table) -> str:
    assert table.labels
    return hashlib.sha256(np.array([*table.columns.values(), table.labels.codes], "<f8").tobytes()).hexdigest()
