"""Values that stand for "not known" are never taken for measurements or classes."""

import pytest

AGES = [23, 31, 45, 52, 38, 67, 29, 71, 58, 44, 36, 49]
SCALE = [1, 2, 3, 2, 1, 3] * 3


def table_of(name, cells):
    return f"size,{name}\n" + "".join(f'1.5,"{cell}"\n' for cell in cells)


@pytest.mark.parametrize("marker", [".", ".a", ".Z", "._", "#NULL!", "#DIV/0!", "#SPILL!"])
def test_markers_of_other_programs_are_missing(read, contents, marker):
    assert contents(read(table_of("pain", [1, marker, 6] * 5)))["pain"] == [1, None, 6] * 5
    assert contents(read(table_of("sex", ["f", marker, "m"])))["sex"] == ["f", None, "m"]
    assert contents(read(table_of("label", [1, marker, 2])))["label"] == ["1", None, "2"]


@pytest.mark.parametrize(
    ("values", "code", "times"),
    [
        (AGES, -999, 1),
        (AGES, 9999, 1),
        (AGES, -99.9, 2),
        (AGES, -1, 5),
        (AGES, -200, 3),
        (AGES[:3], -99, 1),
        ([], -999, 4),
        (SCALE, 99, 2),
        (SCALE, 9, 5),
        ([age * 40 for age in AGES], -999, 1),
        ([age / 10 - 5 for age in AGES], -9999, 1),
    ],
)
def test_a_code_among_numbers_needs_a_setting(read, refusal, contents, values, code, times):
    text = table_of("dose", [*values, *[code] * times])
    message = refusal(text)
    assert all(part in message for part in [f"line {len(values) + 2}", f" {code} ", "schema.missing"]), message
    assert contents(read(text, missing=code))["dose"] == [*values, *[None] * times]
    assert contents(read(text, numeric="dose"))["dose"] == [*values, *[code] * times]


def test_one_code_does_not_hide_another(refusal):
    text = table_of("dose", [*SCALE, 77, 77, 99, 99])
    assert " 99 " in refusal(text)
    assert " 77 " in refusal(text, missing=99)


@pytest.mark.parametrize(
    "values",
    [
        [*AGES, 99, 99],
        [*SCALE, 9],
        [*AGES, -200],
        [-1, 0, 1] * 6,
        [-1, 1] * 9,
        list(range(10)) * 6,
        [-999, -800, *AGES, 950],
    ],
)
def test_numbers_that_only_look_like_codes_stay(read, contents, values):
    assert contents(read(table_of("dose", values)))["dose"] == values


@pytest.mark.parametrize("word", ["unknown", "Unlabeled", "not assessed", "MISSING", "-", "??"])
def test_a_word_for_no_label_is_no_class(read, contents, word):
    text = table_of("label", ["ill", word, "well"])
    table = read(text)
    assert contents(table)["label"] == ["ill", None, "well"]
    assert "schema.classes" in table.notes[0]
    assert contents(read(text, classes={word: word}))["label"] == ["ill", word, "well"]


@pytest.mark.parametrize("labels", [["+", "-"], ["none", "mild"], ["0", "1", "9"], ["97", "98", "99", "60"]])
def test_classes_that_only_look_like_no_label_stay(read, contents, labels):
    assert contents(read(table_of("label", labels)))["label"] == labels


@pytest.mark.parametrize("labels", [["1", "2", "99"], ["ill", "well", "-999"], ["1", "2", "none"]])
def test_a_doubtful_label_needs_a_setting(read, refusal, contents, labels):
    text = table_of("label", labels)
    assert f"{labels[-1]!r} could be a class" in refusal(text)
    assert contents(read(text, missing=labels[-1]))["label"] == [*labels[:-1], None]
    assert contents(read(text, classes={labels[-1]: labels[-1]}))["label"] == labels


@pytest.mark.parametrize(
    "labels",
    [[n / 8 + 0.01 for n in range(40)], [n * 7 % 61 for n in range(200)], [f"person {n}" for n in range(40)]],
    ids=["fractions", "ages", "names"],
)
def test_a_label_that_hardly_recurs_is_refused(read, refusal, labels):
    text = table_of("label", labels)
    assert "measurements or names" in refusal(text)
    assert read(text, label="").labels is None
    assert len(read(text, label="label", categorical="label").labels.levels) == len(set(labels))


def test_many_classes_with_one_label_each_are_classes(read):
    assert len(read(table_of("label", [*range(30), *[""] * 200])).labels.levels) == 30


@pytest.mark.parametrize("start", [15_000, 25_600, 39_000])
def test_early_spreadsheet_days_get_a_note(read, start):
    assert "may hold dates" in read(table_of("seen", range(start, start + 400, 31))).notes[0]
