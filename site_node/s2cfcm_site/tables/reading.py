"""From a file to a table: split it into cells, infer the columns' roles, parse, and review."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from s2cfcm_common.arrays import Floats
from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables.binary import read_npy, read_parquet
from s2cfcm_site.tables.categories import spelled
from s2cfcm_site.tables.cells import Cells, Pieces, empty_file
from s2cfcm_site.tables.columns import Column
from s2cfcm_site.tables.delimited import read_delimited
from s2cfcm_site.tables.inference import infer_roles
from s2cfcm_site.tables.review import review
from s2cfcm_site.tables.roles import Kinds, Roles
from s2cfcm_site.tables.stat_packages import PACKAGES, read_stat_package
from s2cfcm_site.tables.table import Coded, Table
from s2cfcm_site.tables.totals import refuse_totals
from s2cfcm_site.tables.workbook import read_workbook

_WORKBOOKS = {".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"}
_UNSUPPORTED = {".json", ".jsonl", ".xml", ".html", ".arff", ".npz", ".pkl", ".mat", ".zst", ".tar", ".tgz"}


def read_table(path: Path, schema: Schema, kinds: Kinds | None = None) -> Table:
    """Read a file, or raise `InputError` with the place, the cause and the remedy.

    With a saved model's `kinds`, exactly its features are read, and the columns that the schema names may be absent.
    """
    with as_input_errors(path):
        return whole_table(read_pieces(path, schema, kinds or {}), schema, kinds)


def whole_table(pieces: Pieces, schema: Schema, kinds: Kinds | None) -> Table:
    cells = pieces.whole()
    if cells.frame.is_empty():
        raise empty_file(cells.source)
    refuse_totals(cells)
    return interpret(cells, infer_roles(cells, schema, kinds), schema)


def interpret(cells: Cells, roles: Roles, schema: Schema) -> Table:
    """Return the table that these cells make, once each column has its role."""
    return review(parse(cells, roles, schema), cells, roles, schema, cells.place)


def parse(cells: Cells, roles: Roles, schema: Schema) -> Table:
    """Parse each column as its role says, guessing nothing. Levels are the spellings, until `review` names them."""
    ids = None
    if roles.id is not None:
        column = Column(cells, roles.id, schema)
        ids = column.ids()
        if not roles.id_inferred and (fault := column.id_fault(ids)):
            raise InputError(fault)
    features: dict[str, Floats | Coded] = {}
    for index, categorical in roles.features.items():
        column = Column(cells, index, schema)
        if categorical:
            features[column.name] = spelled(column.where, column.text())
        else:
            features[column.name] = column.numbers(may_be_categorical=not roles.from_model)
    labels = None
    given = None
    if roles.label is not None:
        column = Column(cells, roles.label, schema)
        given = column.text().alias("label")
        labels = spelled(column.where, given)
    return Table(cells.source, cells.frame.height, features, ids, labels, given, cells.notes)


def read_pieces(path: Path, schema: Schema, kinds: Kinds) -> Pieces:
    """Open a file with the reader that its ending selects."""
    suffix = path.suffix.lower()
    if not path.is_file():
        problem = "is not a file" if path.exists() else "does not exist"
        raise InputError(f"{path} {problem}. Check the path to the table.")
    if suffix in _UNSUPPORTED or Path(path.stem).suffix.lower() == ".tar":
        raise InputError(f"{path} is in a format that is not read. Save it as CSV, Parquet or Excel.")
    if suffix in {".parquet", ".pq"}:
        return read_parquet(path)
    if suffix == ".npy":
        return read_npy(path, schema)
    if suffix in _WORKBOOKS:
        return Pieces.of(read_workbook(path, schema, kinds))
    if suffix in PACKAGES:
        return Pieces.of(read_stat_package(path, schema, kinds))
    return read_delimited(path, schema, kinds)


@contextmanager
def as_input_errors(path: Path) -> Iterator[None]:
    """Turn whatever a library raises on a file into `InputError`, so that a bad table cannot crash a site."""
    try:
        yield
    except (S2CFCMError, MemoryError):
        raise
    except OSError as error:
        reason = error.strerror or error
        raise InputError(f"{path} cannot be read ({reason}). Check the file and its permissions.") from None
    except BaseException as error:
        # Each library written in Rust has a class of its own for a panic, and none of them is an Exception.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        reason = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(
            f"{path} cannot be read as a table ({reason}). "
            "Copy or export it again, with columns of plain numbers and text."
        ) from error
