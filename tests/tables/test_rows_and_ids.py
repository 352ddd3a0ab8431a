"""Which rows are objects, and which column names them."""

from itertools import pairwise

import numpy as np
import pytest

from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import delimited, open_table, write_memberships

VALUES = np.random.default_rng(0).normal(5, 2, (12, 4)).round(2)
NAMES = [f"p{number}" for number in range(1, 13)]


def lines(first_cells, separator=",", values=VALUES):
    return "".join(separator.join(map(str, [cell, *row])) + "\n" for cell, row in zip(first_cells, values, strict=True))


@pytest.mark.parametrize("header", ["gene,0,2,8,24", "gene,4.5,5.5,6.5,7.5", "Sample,950,700,420,810", ",0,15,30,60"])
def test_numbers_as_column_names(read, header):
    table = read(header + "\n" + lines(NAMES))
    assert list(table.columns) == header.split(",")[1:]
    assert table.ids.to_list() == NAMES


def test_a_first_object_is_not_a_header_of_numbers(read, refusal):
    assert read("p0,3.1,4.2,5.3,6.4\n" + lines(NAMES)).rows == 13
    assert "schema.header" in refusal("0,2,4,8,24\n" + lines(VALUES[:, 0]))


ANSWERS = "".join(f"{['never', 'often'][n % 2]},{['yes', 'no'][n % 3 > 0]}\n" for n in range(15))


@pytest.mark.parametrize(
    ("text", "rows", "place", "objects"),
    [
        ('Q1,Q2\nDo you walk?,Do you cook?\n"{""Id"":1}","{""Id"":2}"\n' + ANSWERS, 3, "line 2 to line 3:", 15),
        ("Q1,Q2\nDo you walk?,Do you cook?\n" + ANSWERS, 2, "line 2:", 15),
        ("Q1,Q2\nHow old?,How tall?\n" + "".join(f"{a},{b}\n" for a, b in pairwise("abcaabdbcea")), 2, "line 2:", 10),
        ("id,a,b,c,d\n,cm,cm,kg,\n" + lines(NAMES), 2, "line 2:", 12),
    ],
)
def test_further_header_rows_need_a_setting(read, refusal, text, rows, place, objects):
    message = refusal(text)
    assert place in message
    assert f"schema.header_rows to {rows}" in message
    assert read(text, header_rows=rows).rows == objects


def test_a_models_header_rows_drop_no_new_object(refusal):
    assert "looks like an object" in refusal("Q1,Q2\n" + ANSWERS, kinds={"q1": True, "q2": True}, header_rows=3)


@pytest.mark.parametrize(
    "summaries",
    [
        {"Mean": np.mean, "SD": np.std},
        {"Std. Dev.": lambda values, axis: values.std(axis, ddof=1)},
        {"Min": np.min, "Max": np.max},
        {"Median": np.median},
        {"Mean": lambda values, axis: values[:5].mean(axis)},
        {"Mittelwert": np.mean},
        {"": np.sum},
    ],
    ids=lambda rows: ", ".join(rows),
)
def test_closing_statistics_are_refused(refusal, summaries):
    below = lines(summaries, values=[statistic(VALUES, 0).round(2) for statistic in summaries.values()])
    message = refusal("id,a,b,c,d\n" + lines(NAMES) + "\n" + below)
    assert "line 15: this row" in message


@pytest.mark.parametrize(("name", "row"), [("Max", [VALUES[:, 0].max(), 4, 5, 6]), ("p13", VALUES.mean(0))])
def test_an_object_that_resembles_a_statistic_stays(read, name, row):
    assert read("id,a,b,c,d\n" + lines(NAMES) + lines([name], values=[row])).rows == 13


@pytest.mark.parametrize(
    ("text", "ids"),
    [
        ('"a" "b" "c" "d"\n' + lines([f'"{name}"' for name in NAMES], " "), NAMES),
        ("a\tb\tc\td\n" + lines(NAMES, "\t"), NAMES),
        ('"","a","b","c","d"\n' + lines(NAMES), NAMES),
        ('"a" "b" "c" "d"\n' + lines([f'"{n}"' for n in range(36, 0, -3)], " "), [str(n) for n in range(36, 0, -3)]),
        ("a b c d\n" + lines(range(1, 13), " "), None),
        (",a,b,c,d\n" + lines(range(12)), None),
    ],
)
def test_row_names(read, contents, text, ids):
    table = read(text)
    assert contents(table) == dict(zip("abcd", VALUES.T.tolist(), strict=True)) | ({"id": ids} if ids else {})
    assert not table.has_unused_ids


def test_a_header_that_lacks_its_last_name_is_refused(refusal):
    assert "5 cells" in refusal("id,a,b,c\n" + lines(NAMES))


def test_a_name_that_starts_like_compressed_data(read, contents):
    assert contents(read("x^2,b\n1,2\n4,3\n")) == {"x^2": [1, 4], "b": [2, 3]}


@pytest.fixture
def first_column(tmp_path):
    def first_column(table):
        write_memberships(tmp_path / "out.csv", table, np.ones((table.rows, 1)), ["all"], None)
        return [line.partition(",")[0] for line in (tmp_path / "out.csv").read_text().splitlines()]

    return first_column


@pytest.mark.parametrize(
    ("text", "options", "written"),
    [
        ("a,patient_id\n1.5,007\n2.5,12345678901234567\n", {}, ["id", "007", "12345678901234567"]),
        ("a,patient_id\n1.5,17\n2.5,4\n", {"kinds": {"a": False}}, ["id", "17", "4"]),
        ("index,a,patient_id\n5,1.5,17\n9,2.5,4\n", {}, ["id", "17", "4"]),
        ("a,patient_id,visit_id\n1.5,17,v1\n2.5,17,v2\n", {}, ["id", "v1", "v2"]),
        ("a,patient_id\n1.5,17\n2.5,17\n", {}, ["row", "1", "2"]),
        ("a,patient_id\n1.5,17\n2.5,NA\n", {}, ["row", "1", "2"]),
        ("a,patient_id,visit_id\n1.5,17,v1\n2.5,4,v2\n", {}, ["row", "1", "2"]),
        ("a,patient_id\n1.5,17\n2.5,4\n", {"ignore": "patient_id"}, ["row", "1", "2"]),
        ("a,patient_id\n1.5,17\n2.5,4\n", {"id": ""}, ["row", "1", "2"]),
        ("a\n1.5\n2.5\n", {}, ["id", "1", "2"]),
    ],
)
def test_what_names_the_objects_in_results(read, first_column, text, options, written):
    assert first_column(read(text, **options)) == written


@pytest.mark.parametrize(("last", "heading"), [("p500", "id"), ("p1", "row"), ("", "row")])
def test_an_inferred_id_must_hold_in_every_piece(tmp_path, monkeypatch, first_column, last, heading):
    monkeypatch.setenv("S2CFCM_LARGE_MB", "0")
    monkeypatch.setattr(delimited, "PIECE_BYTES", 500)
    ids = [*(f"p{number}" for number in range(500)), last]
    (tmp_path / "large.csv").write_text("patient_id,a\n" + "".join(f"{name},1.5\n" for name in ids))
    written = first_column(open_table(tmp_path / "large.csv", Schema()))
    assert written == [heading, *(ids if heading == "id" else map(str, range(1, 502)))]


def test_the_inferred_schema_reads_the_same_table(read, contents):
    text = "Ward 4\n\nMRN;dose;sex;seen;label\n07;1,5;F;2024-01-31;ill\n08;2,5;M;2024-02-01;\n"
    table = read(text)
    settings = table.schema.model_dump(exclude_defaults=True)
    assert settings == {
        "id": "MRN",
        "label": "label",
        "ignore": ["seen"],
        "categorical": ["sex"],
        "numeric": ["dose"],
        "header": True,
        "skip": 2,
        "separator": ";",
        "decimal": ",",
    }
    assert contents(read(text, **settings)) == contents(table)
