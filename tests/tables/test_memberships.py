import csv

import numpy as np
import pytest

from s2cfcm_site.tables import Coded, table_from_data, write_memberships


@pytest.fixture
def written(tmp_path):
    def written(table, memberships, names, predicted=None):
        write_memberships(tmp_path / "memberships.csv", table, np.array(memberships), names, predicted)
        with (tmp_path / "memberships.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.reader(file))

    return written


def test_without_ids_or_labels(written):
    assert written(table_from_data(np.eye(2)), [[0.25, 0.75], [1, 0]], ["a", "b"]) == [
        ["id", "cluster", "a", "b"],
        ["1", "1", "0.25", "0.75"],
        ["2", "0", "1.0", "0.0"],
    ]


def test_small_memberships_keep_their_digits(written):
    shares = [1 - 1e-9 / 3, 1e-9 / 3]
    row = written(table_from_data([[0]]), [shares], ["a", "b"])[1]
    assert [float(cell) for cell in row[2:]] == pytest.approx(shares, rel=1e-6, abs=0)


def test_labels_are_written_as_given(written, read):
    table = read("a,label\n1,3\n2,\n3,=x\n", classes={"ill": [3]})
    predicted = Coded(("=x", "ill"), np.array([1, -1, 0], dtype=np.int32))
    rows = written(table, [[1.0, 0.0]] * 3, ["=x", "label"], predicted)
    assert rows[0] == ["id", "cluster", "label", "predicted", "'=x", "label_"]
    assert [row[2:4] for row in rows[1:]] == [["3", "ill"], ["", ""], ["'=x", "'=x"]]


def test_a_site_without_labels_still_gets_predictions(written):
    predicted = Coded(("ill",), np.zeros(1, dtype=np.int32))
    assert written(table_from_data([[0]]), [[1.0]], ["ill"], predicted)[1] == ["1", "0", "", "ill", "1.0"]


def test_ids_stay_text_and_join_back(written, read):
    ordinary = ["007", "-5", "+1.5", "a-b", "O'Neil", "x,y", "Zürich"]
    formulas = ["=1+1", "+A1", "-5+3", "@SUM(A1)", "'=1+1", "'t Hooft"]
    table = read("id,a\n" + "".join(f'"{name}",1\n' for name in ordinary + formulas))
    ids = [row[0] for row in written(table, [[1.0]] * table.rows, ["a"])[1:]]
    assert ids == ordinary + ["'" + name for name in formulas]
    assert [name.removeprefix("'") for name in ids] == table.ids.to_list()
