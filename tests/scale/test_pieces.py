"""A file read in pieces gives the table that it gives when read whole."""

import errno
import gzip
import os
import stat

import numpy as np
import polars as pl
import pytest

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.scratch import scratch_file
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import Coded, open_table, read_table

ROWS = 900
ALL = slice(None)


def messy():
    rng = np.random.default_rng(0)
    late = np.arange(ROWS) > 500
    return pl.DataFrame(
        {
            "id": [f"p{n:04}" for n in range(ROWS)],
            "size": pl.Series(np.where(rng.random(ROWS) < 0.1, np.nan, rng.normal(size=ROWS)), nan_to_null=True),
            "colour": np.where(late, rng.choice(["Red", "amber", "two\nlines"], ROWS), "red"),
            "late kind": [["a, b", 'c "d"'][n % 2] if late[n] else None for n in range(ROWS)],
            "late number": [n / 7 if late[n] else None for n in range(ROWS)],
            "visit": ["2024-01-31"] * ROWS,
            "label": [["z", "=a"][n > 700] if n % 9 == 0 else None for n in range(ROWS)],
        }
    )


def contents(table):
    def cells(column):
        return (column.levels, column.codes.tolist()) if isinstance(column, Coded) else column.tobytes()

    texts = [
        own if own is None else own.fill_null("").to_list() for own in (table.ids_of(ALL), table.given_labels_of(ALL))
    ]
    columns = [(name, cells(column)) for name, column in table.columns.items()]
    return table.rows, columns, table.labels and cells(table.labels), texts, table.notes


PLAIN = "".join(f"{n % 13}.5,{n % 7}\n" for n in range(ROWS))
WRITERS = {
    "plain.csv": lambda path: messy().write_csv(path),
    "windows.csv": lambda path: messy().write_csv(path, line_terminator="\r\n", include_bom=True, null_value="NA"),
    "commas.csv": lambda path: messy().write_csv(path, separator=";", decimal_comma=True),
    "titled.csv": lambda path: path.write_text("Survey\n\n" + messy().write_csv() + "\n" * 9000),
    "packed.csv.gz": lambda path: path.write_bytes(gzip.compress(messy().write_csv().encode())),
    "returns.csv": lambda path: path.write_bytes(("a,b\n" + PLAIN).replace("\n", "\r").encode()),
    "spaces.txt": lambda path: path.write_text(PLAIN.replace(",", "   ").rstrip()),
    "inches.csv": lambda path: path.write_text("a,b,c\n" + PLAIN.replace("\n", ',pipe 5" wide\n')),
    "table.parquet": lambda path: messy().write_parquet(path, row_group_size=100),
    "array.npy": lambda path: np.save(path, np.random.default_rng(0).normal(size=(ROWS, 3)).astype(np.float32)),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("piece", [701, 4096])
def test_pieces_equal_the_whole(tmp_path, large, name, piece):
    WRITERS[name](path := tmp_path / name)
    scratch = large(piece)
    stored, whole = open_table(path, Schema()), read_table(path, Schema())
    assert stored.stored is not None
    assert contents(stored) == contents(whole)
    assert not list(scratch.iterdir())


def test_a_small_file_stays_in_memory(tmp_path):
    messy().write_csv(path := tmp_path / "table.csv")
    assert open_table(path, Schema()).stored is None


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ("q,oops", "line 903, column 'a': 'oops' is not a number"),
        ("q,inf", "line 903, column 'a': 'inf' is infinite"),
        ("q,1,2", "line 903: 3 cells"),
        (",1", "line 903, column 'id': the id is empty"),
        ("p3,1", r"'p3' \(line 5 and line 903\)"),
        ('"q,1', "line 90[23]: a quote is never closed"),
        (f"Total,{sum(n % 7 + 0.5 for n in range(ROWS))}", "line 903: this row, 'Total', sums up"),
    ],
)
@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_late_fault_is_named_by_its_line(tmp_path, large, row, words, ending):
    lines = ["id,a", *(f"p{n},{n % 7}.5" for n in range(ROWS)), "", row, ""]
    (path := tmp_path / "table.csv").write_bytes(ending.join(lines).encode())
    large(1000)
    with pytest.raises(InputError, match=words):
        open_table(path, Schema())


def test_a_late_fault_in_an_array_is_named_by_its_row(tmp_path, large):
    np.save(path := tmp_path / "array.npy", np.r_[np.linspace(0, 1, ROWS), np.inf])
    large(1000)
    with pytest.raises(InputError, match="row 901, column 'x0'"):
        open_table(path, Schema())


def test_scratch_files_are_private_and_nameless(large):
    large(1000)
    with scratch_file() as file:
        status = os.fstat(file.fileno())
    assert (stat.S_IMODE(status.st_mode), status.st_nlink) == (0o600, 0)


def test_a_full_disk_is_named_with_the_remedy(tmp_path, large, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    messy().write_csv(path := tmp_path / "table.csv")
    large(1000)
    monkeypatch.setattr(os, "posix_fallocate", full, raising=False)
    with pytest.raises(RunError, match=r"scratch: .*No space left.*TMPDIR"):
        open_table(path, Schema())
