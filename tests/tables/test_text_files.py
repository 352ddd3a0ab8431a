import bz2
import gzip
import io
import lzma
import subprocess
import sys
import zipfile

import polars as pl
import pytest

from s2cfcm_site.tables import text_file

CLEAN = "id,age,dose,town,label\n007,61,1.5,Zürich,ill\n7,,-0.25,New York,\n8,45,2,Zürich,well\n"
EXPECTED = {
    "id": ["007", "7", "8"],
    "age": [61, None, 45],
    "dose": [1.5, -0.25, 2],
    "town": ["Zürich", "New York", "Zürich"],
    "label": ["ill", None, "well"],
}
ROWS = [line.split(",") for line in CLEAN.splitlines()]
QUOTED = "".join(",".join(f'"{cell}"' for cell in row) + "\n" for row in ROWS)
LONG = "a,b,label\n" + "1.5,2.5,x\n" * 300

FORMS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "byte-order mark": "\ufeff" + CLEAN,
    "windows lines": CLEAN.replace("\n", "\r\n"),
    "old mac lines": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "title": 'Visits, 2024\nscreen of 5"\n\n' + CLEAN,
    "padded title": "Visits,,,,\nMade by:,Ann,,,\n,,,,\n" + CLEAN,
    "comment": "# a, b, c, d, e, f\n" + CLEAN,
    "excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": CLEAN.replace("\n", "\n,,,,\n"),
    "rows of spaces": CLEAN.replace("\n", "\n , , , , \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": QUOTED,
    "spaces before quotes": QUOTED.replace(",", ",  "),
    "closing separators": CLEAN.replace("\n", ",\n"),
    "closing separators below the header": CLEAN.replace("\n", ",\n").replace("label,", "label"),
    "question marks": CLEAN.replace(",,", ",?,").replace(",\n", ",?\n"),
    "NA": CLEAN.replace(",,", ",NA,").replace(",\n", ",NA\n"),
    "dash": CLEAN.replace(",,", ",-,"),
    "typeset minus": CLEAN.replace("-", "−"),
    "accounting minus": CLEAN.replace("-0.25", "(0.25)"),
    "trailing minus": CLEAN.replace("-0.25", "0.25-"),
    "index column": "".join(f"{n - 1 if n else ''},{line}\n" for n, line in enumerate(CLEAN.splitlines())),
    "roles in capitals": CLEAN.replace("id,", "ID,").replace("label", "Label"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_clean_result(read, contents, form):
    assert contents(read(FORMS[form])) == EXPECTED


def zipped(content, names=("table.csv",)):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name in names:
            archive.writestr(name, content)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("suffix", "pack"), [("gz", gzip.compress), ("bz2", bz2.compress), ("xz", lzma.compress), ("zip", zipped)]
)
def test_compressed_files(read, refusal, contents, suffix, pack):
    packed = pack(FORMS["decimal commas"].encode())
    assert contents(read(packed, f"table.csv.{suffix}")) == EXPECTED
    assert "cannot be unpacked" in refusal(packed[:-30], f"table.csv.{suffix}")


def test_archives_that_are_refused(refusal, monkeypatch):
    assert "holds 2 files" in refusal(zipped(CLEAN, ["a.csv", "b.csv"]), "table.zip")
    monkeypatch.setattr(text_file, "MAX_UNPACKED_BYTES", 10)
    assert "limit" in refusal(zipped(CLEAN), "table.zip")


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_need_the_setting(read, refusal, contents, encoding):
    assert "schema.encoding" in refusal(CLEAN.encode(encoding))
    assert contents(read(CLEAN.encode(encoding), encoding=encoding)) == EXPECTED


def test_a_bad_byte_far_down(refusal):
    assert "schema.encoding" in refusal((LONG + "1,2,x\n" * 3000 + "1,2,é\n").encode("cp1252"))


def test_a_name_is_not_a_pattern(read, contents):
    assert contents(read(CLEAN, "table [1].csv")) == EXPECTED


@pytest.mark.parametrize(
    "text",
    ["63.0,?,1\n41.0,2.5,0\n", " 63  ?\t1\n 41  2.5 0 \n", "63;?;1\n41;2,5;0\n", "Ward 4\n63,,1\n41,2.5,0\n"],
)
def test_no_header(read, contents, text):
    table = read(text, "ward.data")
    assert contents(table) == {"x0": [63, 41], "x1": [None, 2.5], "x2": [1, 0]}
    assert "no header" in table.notes[-1]


def test_names_serve_only_files_without_a_header(read, contents):
    expected = {"age": [63, 41], "label": ["1", "0"]}
    assert contents(read("63,1\n41,0\n", columns=["age", "label"])) == expected
    assert contents(read("63,1,\n41,0,\n", columns=["age", "label"])) == expected
    assert contents(read("label,age\n1,63\n0,41\n", columns=["age", "label"])) == expected


def test_a_sparse_first_object_is_not_a_title(read, contents):
    assert contents(read("1,,,\n5,6,7,9\n2,3,4,4\n"))["x0"] == [1, 5, 2]


def test_header_of_an_all_text_table(read):
    rows = "red,big\nblue,small\nred,small\nblue,big\n"
    assert list(read("colour,size\n" + rows).columns) == ["colour", "size"]
    assert read(rows).rows == 4


@pytest.mark.parametrize("first", ["0,1,2", "2019,2020,2021", "63,unknown,1"])
def test_a_doubtful_header_needs_the_setting(read, refusal, first):
    text = first + "\n1.5,2.5,3.5\n4.5,5.5,6.5\n"
    assert "schema.header" in refusal(text)
    assert list(read(text, header=True).columns) == first.split(",")


def test_settings_override_every_guess(read, contents):
    text = "a,b\nc,d\n1:2,5\n3:4,5\n"
    table = read(text, skip=2, header=False, separator=":", decimal=",")
    assert contents(table) == {"x0": [1, 3], "x1": [2.5, 4.5]}


def test_one_column_of_decimal_commas_is_not_two_columns(read, refusal, contents):
    assert "schema.separator" in refusal("dose\n1,5\n2,5\n")
    assert contents(read("dose\n1,5\n2,5\n", separator=";")) == {"dose": [1.5, 2.5]}


@pytest.mark.parametrize(
    ("text", "values"),
    [
        ('a,b\n"1,234.5",1\n2,1\n', [1234.5, 2]),
        ("a;b\n1.234,5;1\n2;1\n", [1234.5, 2]),
        ("a;b\n1.234;1,5\n2;1\n", [1234, 2]),
        ("a;b\n1,234;1,5\n2;1\n", [1.234, 2]),
        ("a;b\n1 234,5;1\n2;1\n", [1234.5, 2]),
        ("a,b\n1.234,1\n2,1\n", [1.234, 2]),
        ("a;b\n1,5;1.5\n2;1\n", [1.5, 2]),
    ],
)
def test_thousands_and_decimals(read, contents, text, values):
    assert contents(read(text))["a"] == values


@pytest.mark.parametrize(("mark", "other"), [",.", ".,"])
def test_a_doubtful_mark_needs_the_setting(read, refusal, contents, mark, other):
    text = f"a;b\n7;1\n1{mark}234;2\n"
    assert all(part in refusal(text) for part in ["line 3", f"1{mark}234", "schema.decimal"])
    assert contents(read(text, decimal=mark))["a"] == [7, 1.234]
    assert contents(read(text, decimal=other))["a"] == [7, 1234]


@pytest.mark.parametrize("separator", ";\t")
def test_a_doubtful_point_is_not_settled_by_a_file_that_uses_both_marks(refusal, separator):
    text = "length;mass;carbon\n39,1;3.750;-25.21799\n38,9;3.625;-24.5\n".replace(";", separator)
    assert "line 2: the point in '3.750'" in refusal(text)


@pytest.mark.parametrize("marker", ["?", "NA"])
@pytest.mark.parametrize("empty", ["", "\n", ",\n"])
def test_a_row_of_markers_is_an_object(read, contents, marker, empty):
    table = read(f"a,b\n1,2\n{marker},{marker}\n{empty}3,4\n")
    assert contents(table) == {"a": [1, None, 3], "b": [2, None, 4]}
    assert contents(read(f"a\n1\n{marker}\n3\n")) == {"a": [1, None, 3]}


@pytest.mark.parametrize(
    ("line", "last"),
    [
        ("NA,3,y", (None, 3, "y")),
        ("4 , 3 ,y", (4, 3, "y")),
        ('4,3,5" disk', (4, 3, '5" disk')),
        ('4,3,"y,\nz"', (4, 3, "y,\nz")),
    ],
)
def test_surprises_below_the_head(read, contents, line, last):
    table = read(LONG + line + "\n")
    assert table.rows == 301
    assert tuple(cells[-1] for cells in contents(table).values()) == last


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("", ["is empty"]),
        ("\n ,\n", ["is empty"]),
        ("a,b\n", ["no rows"]),
        ("a,b,A\n1,2,3\n", ["columns 1 and 3", "'A'"]),
        ("a,b,c\n1,2,3\n\n4,5\n6,7,8\n", ["line 4", "2 cells", "3 columns"]),
        ("a,b\n1,2,3\n4,5,6\n", ["line 2", "3 cells"]),
        (LONG + "1,x\n", ["line 302", "2 cells"]),
        (LONG + '1,2,"x,y"\n1,2\n', ["line 303", "2 cells"]),
        (LONG + "1,2,x,4\n", ["line 302", "4 cells"]),
        ("a,b\n" + "1,2\n" * 300 + '1,"123', ["line 302", "never closed"]),
        ("a,b\n" + "1,2\n" * 300 + '1,"\n1,"\n1,2\n', ["line 302"]),
        ("a,b\n-,-\n1,2\n", ["line 2", "dashes"]),
        (LONG + '1,2,"x\n1,2,x\n', ["line 302", "never closed"]),
        (LONG + '1,2,"x\ny"\n\n1,oops,x\n', ["line 305", "column 'b'", "'oops'", "schema.missing"]),
        ("id,a\nx,1.5\ny,2\nTotal,3.5\n", ["line 4", "Delete it"]),
        (",".join(["1"] * 20_001), ["limit is 20,000"]),
        ("1" * (5 << 20), ["limit"]),
    ],
    ids=lambda value: " ".join(value) if isinstance(value, list) else "",
)
def test_faults_are_named(refusal, text, parts):
    message = refusal(text)
    assert all(part in message for part in parts), message


def test_paths_that_hold_no_table(refusal, tmp_path):
    assert "does not exist" in refusal(None)
    (tmp_path / "folder").mkdir()
    assert "not a file" in refusal(None, "folder")
    assert "Save it as CSV" in refusal("[]", "table.json")


@pytest.mark.parametrize("tail", ["", "1,2,\n", "1,,\n\n", '1,2,"x,y"\n1,2,\n'])
def test_a_clean_file_is_parsed_once(read, monkeypatch, tail):
    schemas = []
    read_csv = pl.read_csv
    monkeypatch.setattr(pl, "read_csv", lambda *a, **k: schemas.append(k["schema"]) or read_csv(*a, **k))
    monkeypatch.delattr("s2cfcm_site.tables.delimited._parse_row_by_row")
    read(LONG.replace("1.5", "?", 1) + tail)
    assert [list(schema.values()) for schema in schemas] == [[pl.Float64, pl.Float64, pl.String]]


def test_importing_is_light():
    code = "import sys, s2cfcm_site.tables; assert not {'sklearn', 'scipy', 'pandas'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
