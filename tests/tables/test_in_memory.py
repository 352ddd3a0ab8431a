import numpy as np
import pandas as pd
import polars as pl
import pytest

from s2cfcm_common.errors import InputError
from s2cfcm_site.tables import in_memory, table_from_data


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_huge_array_is_viewed_and_another_is_copied_by_columns(contents, dtype, monkeypatch):
    X = np.array([[1, np.nan], [3, 4]], dtype=dtype)
    copied = table_from_data(X)
    monkeypatch.setattr(in_memory, "_MAX_COPIED_BYTES", 1)
    table = table_from_data(X)
    assert contents(table) == contents(copied) == {"x0": [1, 3], "x1": [None, 4]}
    assert all(column.flags.contiguous and column.dtype == dtype for column in copied.columns.values())
    assert all(np.shares_memory(column, X) and column.dtype == dtype for column in table.columns.values())


def test_lists_and_masks(contents):
    assert contents(table_from_data([[1, "a"], [None, "b"]])) == {"x0": [1, None], "x1": ["a", "b"]}
    assert contents(table_from_data([[1.5, "a"], [np.nan, "b"]]))["x0"] == [1.5, None]
    assert contents(table_from_data(np.ma.masked_equal([[1], [9]], 9))) == {"x0": [1, None]}
    assert list(table_from_data(pd.DataFrame(np.eye(2))).columns) == ["x0", "x1"]


PANDAS = pd.DataFrame(
    {
        "size": np.array([1.5, np.nan], dtype=np.float32),
        "count": pd.array([None, 2], dtype="Int64"),
        "town": ["Oslo", None],
        "grade": pd.Categorical([None, 3]),
        "smoker": pd.array([True, None], dtype="boolean"),
        "seen": pd.to_datetime(["2024-01-01", None]),
    }
)
POLARS = pl.DataFrame(
    {
        "size": pl.Series([1.5, None], dtype=pl.Float32),
        "count": [None, 2],
        "town": ["Oslo", None],
        "grade": pl.Series([None, "3"], dtype=pl.Categorical),
        "smoker": [True, None],
        "seen": pl.Series([0, None]).cast(pl.Date),
    }
)


@pytest.mark.parametrize("frame", [PANDAS, POLARS], ids=["pandas", "polars"])
def test_frames(contents, frame):
    table = table_from_data(frame)
    assert contents(table) == {
        "size": [1.5, None],
        "count": [None, 2],
        "town": ["Oslo", None],
        "grade": [None, "3"],
        "smoker": ["true", None],
    }
    assert table.columns["size"].dtype == np.float32
    assert "'seen'" in table.notes[0]


@pytest.mark.parametrize(
    "y",
    [
        [2, -1, 10],
        np.array([2.0, -1.0, 10.0]),
        np.array([[2], [np.nan], [10]]),
        ["2", np.nan, "10"],
        np.array(["2", "", "10"]),
        np.array(["2", -1, "10"], dtype=object),
        pd.Series(["2", pd.NA, "10"], dtype="string"),
        pd.Series([2, None, 10], dtype="Int64"),
        pl.Series(["2", None, "10"]),
    ],
)
def test_ways_to_leave_an_object_unlabelled(contents, y):
    assert contents(table_from_data(np.eye(3), y))["label"] == ["2", None, "10"]


def test_no_object_is_labelled():
    labels = table_from_data(np.eye(2), [None, None]).labels
    assert (labels.levels, labels.codes.tolist()) == ((), [-1, -1])


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.zeros(3), None, "Reshape"),
        (np.zeros((0, 3)), None, "at least one object"),
        ([[1, 2], [3]], None, "different lengths"),
        (np.eye(2, dtype=complex), None, "Complex"),
        (np.array([[1, 2], [3, np.inf]]), None, "row 1, column 'x1' is infinite"),
        (pl.DataFrame({"a": [np.inf]}), None, "infinite"),
        (pd.DataFrame([[1, 2]], columns=["a", "A"]), None, "both named"),
        (np.eye(2), [1], "one label for each row"),
    ],
)
def test_refusals(X, y, message):
    with pytest.raises(InputError, match=message):
        table_from_data(X, y)
