import numpy as np
import polars as pl
import pytest

from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.tables import read_table


@pytest.fixture
def blobs(tmp_path):
    """Three overlapping classes of 60, 90 and 150 objects, in `blobs.csv`."""
    rng = np.random.default_rng(0)
    classes = np.repeat([0, 1, 2], [60, 90, 150])
    points = rng.normal(size=(3, 6))[classes] * 1.5 + rng.normal(size=(300, 6))
    frame = pl.DataFrame(points, [f"{side}{k}" for side in "ab" for k in range(3)], orient="row").with_columns(
        id=pl.Series([f"o{n}" for n in range(300)]),
        town=pl.Series(rng.choice(["east", "north", "west"], 300)),
        label=pl.Series(np.array(["ash", "elm", "oak"])[classes]),
    )
    frame.write_csv(tmp_path / "blobs.csv")
    return frame


@pytest.fixture
def table(blobs, tmp_path):
    return read_table(tmp_path / "blobs.csv", Schema())


@pytest.fixture
def write(blobs, tmp_path):
    def write(text):
        (tmp_path / "study.yaml").write_text(text, encoding="utf-8")
        return tmp_path / "study.yaml"

    return write
