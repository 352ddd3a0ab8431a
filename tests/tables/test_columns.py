import numpy as np
import pytest
from pydantic import ValidationError

from s2cfcm_common.names import fold
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import Coded


def beside_a_feature(name, cells):
    return f"size,{name}\n" + "".join(f'1.5,"{cell}"\n' for cell in cells)


def test_fold():
    assert fold(" Body\u00a0 MASS ") == "body mass"
    assert fold("Zu\u0308rich") == fold("ZÜRICH") != fold("Zurich")
    assert fold("Straße") == fold("STRASSE")


def test_levels_do_not_depend_on_row_order(read):
    cells = ["pear", "Apple", " apple", "APPLE", "NA", "None"]
    forward, backward = (read(beside_a_feature("fruit", c)).columns["fruit"] for c in (cells, cells[::-1]))
    assert forward.levels == backward.levels == ("APPLE", "None", "pear")
    assert forward.codes.tolist() == backward.codes.tolist()[::-1] == [2, 0, 0, 0, -1, 1]
    assert forward.codes.dtype == np.int32


def test_numeric_classes_match_by_value(read, contents):
    table = read(beside_a_feature("label", ["1", "1.0", "1.000e+00", "10", "2.50", "?"]))
    assert contents(table)["label"] == ["1", "1", "1", "10", "2.5", None]
    assert table.given_labels.to_list()[:2] == ["1", "1.0"]


def test_merged_classes_and_markers_by_column(read, contents):
    table = read(
        "chol,sex,num\n0,0,0\n0.0,-9,1.0\n200,1,3\n-9.0,1,-9\n",
        label="NUM",
        missing={"Chol": 0, "*": ["-9"]},
        classes={"disease": [1, 2, 3, 4], "healthy": 0},
    )
    assert contents(table) == {
        "chol": [None, None, 200, None],
        "sex": [0, None, 1, 1],
        "label": ["healthy", "disease", "disease", None],
    }


def test_minus_one_in_a_file_is_a_class_with_a_note(read):
    table = read(beside_a_feature("label", [-1, 1]))
    assert table.labels.levels == ("-1", "1")
    assert "schema.missing" in table.notes[0]


@pytest.mark.parametrize("cell", ["", "?", "-"])
def test_an_empty_column_is_numeric(read, contents, cell):
    table = read(beside_a_feature("ca", [cell] * 3))
    assert table.columns["ca"].dtype == np.float64
    assert contents(table)["ca"] == [None] * 3


@pytest.mark.parametrize(
    ("name", "cells", "holds"),
    [
        ("n", [(7 * n) % 30 for n in range(30)], "identifiers"),
        ("Sample Number", [1, 2, 1, 2], "identifiers"),
        ("PatientID", [17, 4, 90], "identifiers"),
        ("Unnamed: 0", [0, 1, 2], "identifiers"),
        ("tag", [f"N{n}A" for n in range(30)], "identifiers"),
        ("ticket", [f"PC {n}" if n % 2 else n for n in range(60)], "identifiers"),
        ("seen", ["2024-01-31", "2024-02-01T10:00:00Z"], "dates"),
        ("seen", ["31.01.2024", "1/2/24", "3 Feb 2024", "March 4, 2024"], "dates"),
        ("seen", [20240131, 20231201] * 5, "dates"),
        ("visit_date", [45301, 45333], "dates"),
        ("Comments", ["Nest never seen.", "", ""], "free text"),
        ("story", [f"came in with a cough for {n} days" for n in range(12)] * 3, "free text"),
    ],
)
def test_what_is_no_feature_is_left_out_with_a_note(read, name, cells, holds):
    text = beside_a_feature(name, cells)
    table = read(text)
    assert list(table.columns) == ["size"]
    (note,) = table.notes
    assert name in note
    assert holds in note
    assert len(str(cells[0])) < 2 or str(cells[0]) not in note
    setting = note.removesuffix(".").rpartition("schema.")[2]
    assert name in read(text, **{setting: [name]}).columns


@pytest.mark.parametrize(
    ("name", "cells", "categorical"),
    [
        ("paid", [1, 2, 3, 4, 5], False),
        ("year", [2007, 2008, 2009] * 10, False),
        ("income", [n * n * 37 for n in range(40)], False),
        ("days_to_date", [3, 40, 7], False),
        ("doors", ["2", "3", "4", "5more"] * 5, True),
        ("age", ["10-19", "20-29", "30-39"] * 2, True),
        ("view", ["Neither agree nor disagree", "Agree"] * 5, True),
        ("smoker", ["True", "False"], True),
    ],
)
def test_lookalikes_stay(read, name, cells, categorical):
    table = read(beside_a_feature(name, cells))
    assert isinstance(table.columns[name], Coded) == categorical
    assert table.notes == ()


@pytest.mark.parametrize("start", [45301, 1_700_000_000])
def test_numbers_that_may_be_dates_stay_with_a_note(read, start):
    table = read(beside_a_feature("seen", range(start, start + 400, 31)))
    assert "seen" in table.columns
    assert "may hold dates" in table.notes[0]


@pytest.mark.parametrize(
    ("cells", "parts"),
    [
        ([1, 2, "l2", 4], ["line 4", "'l2' is not a number"]),
        ([*(n / 4 for n in range(20)), *["<0.1"] * 30], ["line 22", "'<0.1'", "29 other cells"]),
        ([f"{n}{'.,'[n % 2]}5" for n in range(60)], ["one decimal mark"]),
        (["12%", "15%"], ["line 2", "unit"]),
        ([f"{n} kg" for n in range(30)], ["'0 kg'", "unit"]),
        ([1, "-inf"], ["line 3", "infinite"]),
        ([1, "1e999"], ["line 3", "infinite"]),
    ],
)
def test_faulty_numbers_are_named(refusal, cells, parts):
    message = refusal(beside_a_feature("dose", cells))
    assert all(part in message for part in [*parts, "column 'dose'"]), message


def test_the_remedies_for_faulty_numbers_work(read, contents):
    text = beside_a_feature("dose", [1, "Lost", "inf", 4])
    assert contents(read(text, missing=["lost", "inf"]))["dose"] == [1, None, None, 4]
    assert contents(read(text, categorical="dose"))["dose"] == ["1", "Lost", "inf", "4"]
    assert list(read(text, ignore="DOSE").columns) == ["size"]


def test_ids_must_be_present_and_distinct(read, refusal):
    text = beside_a_feature("id", ["a", "b", "a ", "c", "b"])
    assert "2 repeated ids: 'a' (line 2 and line 4), 'b'" in refusal(text)
    assert read(text, ignore=["id"]).ids is None
    assert "line 3, column 'id': the id is empty" in refusal(beside_a_feature("id", ["a", ""]))
    assert read(beside_a_feature("id", ["NA", "na", "1.0", "1"])).ids.to_list() == ["NA", "na", "1.0", "1"]


@pytest.mark.parametrize("setting", ["id", "label", "ignore", "categorical", "numeric"])
def test_an_absent_name_suggests_the_nearest(refusal, setting):
    message = refusal("size,Species\n1,a\n", **{setting: "specie"})
    assert f"schema.{setting}" in message
    assert "Did you mean 'Species'?" in message


def test_other_refusals(refusal):
    assert "schema.columns" in refusal("1,5\n3,4\n", label="num")
    assert "names 1" in refusal("1,5\n3,4\n", columns=["a"])
    assert "no features" in refusal("id,label\n1,a\n")
    assert "limit" in refusal(beside_a_feature("label", range(1001)))


def test_a_model_decides_the_kinds(read, refusal, contents):
    kinds = {"cp": True, "sample number": False, "ca": True}
    schema = {"id": "name", "label": "class", "ignore": ["other"]}
    table = read("extra,Sample Number,CP,ca\n1x,3,4.0,\n", kinds=kinds, **schema)
    assert contents(table) == {"CP": ["4"], "Sample Number": [3], "ca": [None]}
    assert table.notes == ()
    assert "the model needs" in refusal("cp\n1\n", kinds=kinds)
    assert "'high' is not a number" in refusal("dose\nhigh\n", kinds={"dose": False})


def test_a_schema_survives_being_saved():
    schema = Schema(label="", missing=[0], classes={1: [2]}, separator="tab", header="no", skip="2")
    assert Schema(**schema.model_dump()) == schema == Schema.model_validate_json(schema.model_dump_json())
    assert (schema.separator, schema.header, schema.missing) == ("\t", False, {"*": ["0"]})


@pytest.mark.parametrize(
    "settings",
    [
        {"separator": ";;"},
        {"encoding": "hex"},
        {"categorical": ["a"], "numeric": ["A"]},
        {"classes": {"ill": [1], "well": [1]}},
    ],
)
def test_a_schema_refuses_nonsense(settings):
    with pytest.raises(ValidationError):
        Schema(**settings)
