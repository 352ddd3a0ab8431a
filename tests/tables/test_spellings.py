"""Which spellings of a class or category are one, within a table and between sites."""

import pytest

from s2cfcm_common.codings import compare_codings
from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import table_from_data


def table_of(name, cells):
    return f"size,{name}\n" + "".join(f"1.5,{cell}\n" for cell in cells)


@pytest.mark.parametrize("cells", [["AA", "Aa", "aa"], ["RrYy", "RRYY", "rryy"], ["B/B", "B/b", "b/b"]])
@pytest.mark.parametrize("name", ["label", "gene"])
def test_genotypes_stay_apart(read, contents, name, cells):
    table = read(table_of(name, cells * 2))
    assert contents(table)[name] == cells * 2
    assert "kept apart" in table.notes[0]


@pytest.mark.parametrize("cells", [["Male", "male", "MALE"], ["No", "no"], ["F", "f"], ["McKay", "Mckay"]])
def test_words_in_another_case_are_one(read, cells):
    table = read(table_of("label", cells))
    assert table.labels.levels == (min(cells),)
    assert "count as one" in table.notes[0]


@pytest.mark.parametrize(("upper", "lower"), [("A", "a"), ("MM2", "mM2"), ("CO", "Co")])
def test_short_codes_in_another_case_need_a_setting(read, refusal, contents, upper, lower):
    labels = table_of("label", [upper, lower])
    assert "schema.classes" in refusal(labels)
    assert contents(read(labels, classes={upper: [upper, lower]}))["label"] == [upper, upper]
    assert contents(read(labels, classes={"one": upper, "other": lower}))["label"] == ["one", "other"]
    grades = table_of("grade", [upper, lower])
    assert "schema.categories.grade" in refusal(grades)
    assert contents(read(grades, categories={"Grade": {"x": upper, "y": lower}}))["grade"] == ["x", "y"]
    with pytest.raises(InputError, match="only in case"):
        table_from_data([[1], [2]], [upper, lower])


def test_closing_zeros_that_are_meant_are_kept(read, contents):
    assert contents(read(table_of("label", ["1.1", "1.10", "2.0", "2"])))["label"] == ["1.1", "1.10", "2", "2"]
    assert contents(read(table_of("label", ["1.10", "2.1"])))["label"] == ["1.10", "2.1"]
    assert contents(read(table_of("label", ["0.50", "0.25"])))["label"] == ["0.5", "0.25"]
    assert contents(read(table_of("label", ["1.1", "1.10"]), classes={"tenth": "1.10"}))["label"] == ["1.1", "tenth"]


def test_renaming_categories_makes_codes_categorical(read, contents):
    table = read(table_of("sex", [1, 2, "1.0"]), categories={"sex": {"F": [1], "M": [2]}})
    assert contents(table)["sex"] == ["F", "M", "F"]


def as_classes(*sites):
    return {f"site {number}": (names, {}) for number, names in enumerate(sites)}


def as_categories(*sites):
    return {f"site {number}": ((), {"kind": names}) for number, names in enumerate(sites)}


SETTINGS = [(as_classes, "schema.classes"), (as_categories, "schema.categories.kind")]


@pytest.mark.parametrize(("sites", "setting"), SETTINGS)
@pytest.mark.parametrize(
    ("north", "south"),
    [
        (["mild", "severe"], ["1", "2"]),
        (["F", "M"], ["Female", "Male"]),
        (["F", "M", "U"], ["female", "male", "other"]),
        (["B"], ["benign", "malignant"]),
        (["Y", "N", "unsure"], ["yes", "no", "unsure"]),
        (["true", "false"], ["yes", "no"]),
        (["man", "woman"], ["male", "female"]),
        (["smoker", "non-smoker"], ["smoker", "nonsmoker"]),
        (["01", "02"], ["1", "2"]),
        (["sévère", "mild"], ["severe", "mild"]),
        (["AA", "GG"], ["aa", "gg"]),
    ],
)
def test_other_codings_are_refused(sites, setting, north, south):
    with pytest.raises(InputError) as caught:
        compare_codings(sites(north, south))
    assert all(part in str(caught.value) for part in [*map(repr, north + south), "site 0", "site 1", setting])


@pytest.mark.parametrize(
    "names",
    [
        [["setosa"], ["versicolor"], []],
        [["0", "1"], ["1", "2"], ["3"]],
        [["Male", "Female"], ["male"]],
        [["A"], ["AB"], ["A+"], ["A-"]],
        [["I"], ["III"], ["IV"]],
        [["type 1"], ["type 10"]],
        [["AA"], ["Aa"], ["aa"]],
        [["f"], ["w"], ["n"]],
        [["1", "2"], ["more"], ["2", "more"]],
        [["car"], ["carrot"], ["car", "carrot"]],
    ],
)
def test_skewed_sites_pass(names):
    assert compare_codings(as_classes(*names)) == compare_codings(as_categories(*names)) == []


@pytest.mark.parametrize(("sites", "setting"), SETTINGS)
def test_sites_with_no_name_in_common_get_a_note(sites, setting):
    (note,) = compare_codings(sites(["mild", "severe"], ["leicht", "schwer"]))
    assert setting in note
