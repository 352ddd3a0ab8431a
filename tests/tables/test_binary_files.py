import base64
import io
import zipfile
from datetime import date
from decimal import Decimal

import numpy as np
import polars as pl
import pytest
import xlsxwriter


@pytest.fixture
def workbook(tmp_path):
    def workbook(corner=(0, 0), **sheets):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "d/m/yy"}) as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for offset, row in enumerate(rows):
                    sheet.write_row(corner[0] + offset, corner[1], row)
        return (tmp_path / "book.xlsx").read_bytes()

    return workbook


@pytest.mark.parametrize("corner", [(0, 0), (3, 2)])
@pytest.mark.parametrize("schema", [{}, {"decimal": ","}])
def test_a_sheet_with_a_title(workbook, read, contents, corner, schema):
    rows = [
        ["Visits"],
        [],
        ["id", "dose", "seen", "smoker", "label"],
        ["007", 1.234567891234e-7, date(2024, 1, 31), True, 1],
        [],
        [7, "NA", date(2024, 2, 1), False, None],
        [123456789012, 1.234, date(2024, 2, 1), True, 2],
    ]
    table = read(workbook(corner, Data=rows, Spare=[]), "book.xlsx", **schema)
    assert contents(table) == {
        "id": ["007", "7", "123456789012"],
        "dose": [1.234567891234e-7, None, 1.234],
        "smoker": ["true", "false", "true"],
        "label": ["1", None, "2"],
    }
    assert "dates" in table.notes[-1]


def test_a_fault_is_named_by_the_sheets_own_row(workbook, refusal):
    book = workbook((2, 0), Data=[["a", "b"], [1, 2], [], [3, "oops"], [5, 6]])
    assert "row 6, column 'b': 'oops'" in refusal(book, "book.xlsx")


def test_choosing_a_sheet(workbook, read, refusal, contents):
    book = workbook(North=[["a"], [1]], South=[["a"], [2]])
    assert "schema.sheet" in refusal(book, "book.xlsx")
    assert "['North', 'South']" in refusal(book, "book.xlsx", sheet="East")
    assert contents(read(book, "book.xlsx", sheet="south")) == {"a": [2]}
    assert "is empty" in refusal(workbook(Data=[]), "book.xlsx")


def test_parquet(tmp_path, read, contents):
    pl.DataFrame(
        {
            "id": [2**60 + 1, 2],
            "dose": pl.Series([-9.9, 0.5], dtype=pl.Float32),
            "price": [Decimal("1.25"), None],
            "typed": ["1.5", "?"],
            "town": pl.Series(["Oslo", None], dtype=pl.Categorical),
            "seen": [date(2024, 1, 1)] * 2,
            "parts": [[1], [2]],
            "label": [1.0, float("nan")],
        }
    ).write_parquet(tmp_path / "table.parquet")
    table = read(None, "table.parquet", missing=[-9.9])
    assert contents(table) == {
        "id": [str(2**60 + 1), "2"],
        "dose": [None, 0.5],
        "price": [1.25, None],
        "typed": [1.5, None],
        "town": ["Oslo", None],
        "label": ["1", None],
    }
    assert len(table.notes) == 2


@pytest.mark.parametrize("dtype", ["<f8", ">f4", "f2", "i2"])
def test_npy(tmp_path, read, contents, dtype):
    np.save(tmp_path / "table.npy", np.array([[5, 0], [7, 1]], dtype=dtype))
    table = read(None, "table.npy", columns=["size", "label"])
    assert contents(table) == {"size": [5, 7], "label": ["0", "1"]}
    assert table.columns["size"].dtype == np.float64


def test_npy_with_named_fields(tmp_path, read, contents):
    np.save(tmp_path / "table.npy", np.array([("007", 1.5)], dtype=[("id", "U3"), ("size", "f8")]))
    assert contents(read(None, "table.npy")) == {"id": ["007"], "size": [1.5]}


@pytest.mark.parametrize(
    "array", [np.array([[{}]]), np.zeros((2, 2, 2)), np.zeros((0, 2)), np.zeros((2, 2), dtype=complex)]
)
def test_npy_that_is_no_table(tmp_path, refusal, array):
    np.save(tmp_path / "table.npy", array)
    assert "Save" in refusal(None, "table.npy")


@pytest.mark.parametrize("name", ["table.npy", "table.parquet", "table.xlsx"])
@pytest.mark.parametrize("content", ["", "a,b\n1,2\n3,4\n5,6\n"])
def test_a_file_that_is_not_what_its_name_says(refusal, name, content):
    assert "cannot be read as" in refusal(content, name)


def test_typed_numbers_in_a_sheet_are_read_as_in_a_text_file(workbook, read, refusal, contents):
    book = workbook(Data=[["a", "b", "c"], ["13,74", "1.060", 1.061], ["12,5", 480, 2.5]])
    assert contents(read(book, "book.xlsx")) == {"a": [13.74, 12.5], "b": [1060, 480], "c": [1.061, 2.5]}
    assert "schema.decimal" in refusal(workbook(Data=[["a", "b", "c"], ["1,5", "1.060", "2.5"]]), "book.xlsx")


@pytest.fixture
def formulas(tmp_path):
    """A sheet whose second column holds formulas with these stored values."""

    def formulas(*values):
        with xlsxwriter.Workbook(tmp_path / "book.xlsx") as book:
            sheet = book.add_worksheet()
            sheet.write_row(0, 0, ["a", "b"])
            for row, value in enumerate(values, 1):
                sheet.write(row, 0, row + 0.5)
                sheet.write_formula(row, 1, "=A2*2", None, value)
        return (tmp_path / "book.xlsx").read_bytes()

    return formulas


@pytest.mark.parametrize(("stored", "expected"), [((3, "", 0), [3, None, 0]), ((0, 0, 0), [None] * 3)])
def test_formulas_with_no_stored_value_get_a_note(formulas, read, contents, stored, expected):
    table = read(formulas(*stored), "book.xlsx")
    assert contents(table)["b"] == expected
    (note,) = table.notes
    assert "'b' has formulas with no stored value" in note


def test_newer_errors_are_missing_cells(formulas, read, contents):
    changed = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(formulas(3, "#REF!"))) as book, zipfile.ZipFile(changed, "w") as copy:
        for name in book.namelist():
            copy.writestr(name, book.read(name).replace(b"#REF!", b"#SPILL!"))
    assert contents(read(changed.getvalue(), "book.xlsx"))["b"] == [3, None]


@pytest.mark.parametrize(
    ("odd", "holds"),
    [
        (pl.Series([600, 601]).ext.to(pl.Extension("pandas.period", pl.Int64, '{"freq": "M"}')), "dates"),
        (pl.Series(["{}", "[]"]).ext.to(pl.Extension("arrow.json", pl.String, "")), "records"),
        (pl.Series([{"left": 0, "right": 1}] * 2), "records"),
        (pl.Series([2**62] * 2).cast(pl.Datetime("ms")), "dates"),
    ],
    ids=["period", "json", "interval", "far future"],
)
def test_odd_parquet_columns_are_left_out(tmp_path, read, refusal, contents, odd, holds):
    pl.DataFrame({"a": [1.5, 2.5], "odd": odd}).write_parquet(tmp_path / "table.parquet")
    table = read(None, "table.parquet")
    assert contents(table) == {"a": [1.5, 2.5]}
    assert holds in table.notes[0]
    refusal(None, "table.parquet", numeric="odd")


def test_a_parquet_time_with_an_offset_is_left_out(tmp_path, read, contents):
    seen = pl.Series([1, 2]).cast(pl.Datetime("us", "Poland"))
    pl.DataFrame({"a": [1.5, 2.5], "seen": seen}).write_parquet(path := tmp_path / "table.parquet")
    # Polars cannot write such a zone, so it takes the place of a name of the same length.
    types = pl.read_parquet_metadata(path)["ARROW:schema"].encode()
    changed = base64.b64encode(base64.b64decode(types).replace(b"Poland", b"+05:30"))
    assert changed != types
    assert contents(read(path.read_bytes().replace(types, changed), "changed.parquet")) == {"a": [1.5, 2.5]}


def test_parquet_decimals_and_names_like_patterns(tmp_path, read, contents):
    ids = pl.Series([Decimal(7), Decimal(100), Decimal("2.5")], dtype=pl.Decimal(38, 9))
    pl.DataFrame({"id": ids, "^a.*$": [1.5, 2, 3]}).write_parquet(tmp_path / "table.parquet")
    assert contents(read(None, "table.parquet")) == {"id": ["7", "100", "2.5"], "^a.*$": [1.5, 2, 3]}


def test_a_panic_is_a_refusal(refusal, monkeypatch):
    def panic(*_, **__):
        raise pl.exceptions.PanicException("an odd type")

    monkeypatch.setattr(pl, "scan_parquet", panic)
    assert "an odd type" in refusal("", "table.parquet")
