"""Reads the files of SPSS, Stata and SAS, whose numbers may carry value labels."""

import pickle
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.names import caseless
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.categories import as_text
from s2cfcm_site.tables.cells import Cells
from s2cfcm_site.tables.numerals import plain_spelling
from s2cfcm_site.tables.roles import Kinds, id_name, label_name, text_columns
from s2cfcm_site.tables.table import check_width

PACKAGES = {".sav": "SPSS", ".zsav": "SPSS", ".por": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS"}


def read_stat_package(path: Path, schema: Schema, kinds: Kinds) -> Cells:
    """Return the file's cells, with codes replaced by their value labels in the columns that are categories."""
    frame, value_labels = _read(path, schema)
    check_width(str(path), frame.width)
    as_categories = text_columns(schema, kinds)
    as_codes = {caseless(name) for name in [*schema.numeric, id_name(schema)]}
    as_codes |= {caseless(name) for name, categorical in kinds.items() if not categorical}
    columns: list[pl.Series] = []
    notes = []
    for column in frame:
        name = column.name
        labels = {plain_spelling(str(code)): label for code, label in value_labels.get(name, {}).items()}
        if labels and caseless(name) not in as_codes and not column.dtype.is_temporal():
            codes = as_text(f"{path}, column {name!r}", column)
            present = set(codes.drop_nulls().unique()) - set(schema.missing_in(name))
            if present <= labels.keys() or caseless(name) in as_categories or column.dtype == pl.String:
                column = _with_labels(codes, labels, schema)
            elif present & labels.keys():
                notes.append(
                    f"Column {name!r} has labels for only some of its values, so it is used as numbers. "
                    "If those values mean missing, list them under schema.missing."
                )
        columns.append(column.alias(str(len(columns))))
    return Cells(str(path), frame.columns, pl.DataFrame(columns), notes=tuple(notes))


def _with_labels(codes: pl.Series, labels: Mapping[str, str], schema: Schema) -> pl.Series:
    """Replace codes by their labels. Codes that the schema names stay, so that its settings still match them."""
    is_label = caseless(codes.name) == caseless(label_name(schema))
    merged = schema.classes if is_label else schema.categories_of(codes.name)
    kept = {*schema.missing_in(codes.name), *(old for olds in merged.values() for old in olds)}
    text = codes.replace({code: label for code, label in labels.items() if code not in kept and label})
    return text.cast(pl.Enum(text.drop_nulls().unique()))


def _read(path: Path, schema: Schema) -> tuple[pl.DataFrame, dict[str, dict[float | str, str]]]:
    encoding = schema.encoding if schema.encoding != "utf-8" else ""  # by default, the one that the file states
    program = Path(__file__).with_name("readstat.py")
    child = subprocess.run(
        [sys.executable, "-P", program, path.absolute(), encoding], stdin=subprocess.DEVNULL, capture_output=True
    )
    if child.returncode:
        last_message = child.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        reason = last_message if child.returncode > 0 else "the reader crashed on it"
        raise InputError(
            f"{path} cannot be read as a file of {PACKAGES[path.suffix.lower()]} ({reason}). "
            "Copy or export it again, or set schema.encoding if its text is at fault."
        )
    frame, value_labels = pickle.loads(child.stdout)
    return frame, value_labels
