import numpy as np
import pytest

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import Coded, read_table


def _cells(column):
    if isinstance(column, Coded):
        return [column.levels[code] if code >= 0 else None for code in column.codes]
    return [None if np.isnan(value) else value for value in column.tolist()]


@pytest.fixture
def contents():
    """A table as plain lists by column, with None for a missing cell."""

    def contents(table):
        found = {name: _cells(column) for name, column in table.columns.items()}
        if table.ids is not None:
            found["id"] = table.ids.to_list()
        if table.labels is not None:
            found["label"] = _cells(table.labels)
        assert {len(cells) for cells in found.values()} == {table.rows}
        return found

    return contents


@pytest.fixture
def read(tmp_path):
    """Saves text or bytes as a file and reads it, with keywords as the schema."""

    def read(content, name="table.csv", kinds=None, **schema):
        path = tmp_path / name
        if content is not None:
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(path, Schema(**schema), kinds)

    return read


@pytest.fixture
def refusal(read):
    """The message with which a file is refused."""

    def refusal(content, name="table.csv", **options):
        with pytest.raises(InputError) as caught:
            read(content, name, **options)
        assert name in str(caught.value)
        return str(caught.value)

    return refusal
