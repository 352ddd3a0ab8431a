import polars as pl
import pytest
from sklearn.datasets import load_iris

from s2cfcm_site.services.workspace import ToolWorkspace


@pytest.fixture(scope="session")
def iris():
    bunch = load_iris()
    frame = pl.DataFrame(bunch.data, ["sepal", "sepal width", "petal", "petal width"], orient="row")
    return frame.with_columns(id=pl.format("f{}", pl.int_range(150)), label=bunch.target_names[bunch.target])


@pytest.fixture
def workspace(iris, tmp_path):
    iris.write_csv(tmp_path / "iris.csv")
    return ToolWorkspace(data=tmp_path / "iris.csv", results=tmp_path / "results")


@pytest.fixture
def command(capsys):
    """Run `s2cfcm` in this process, and return what it printed. Its errors are raised."""
    from s2cfcm.commands import app

    def command(*arguments):
        capsys.readouterr()
        assert not app(list(map(str, arguments)), standalone_mode=False)
        return capsys.readouterr().out

    return command
