"""What a study takes from a fitted estimator: data frames, figures and a folder of results."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from sklearn.utils.validation import check_is_fitted

from s2cfcm import report
from s2cfcm.result_tables import frames
from s2cfcm.summary import Summary, write_results
from s2cfcm_common.arrays import Floats
from s2cfcm_common.storage import whole_folder
from s2cfcm_site.model import SiteModel


class StudyResultsMixin:
    """Frames are pandas' if pandas frames were fitted, and otherwise Polars'."""

    summary_: Summary
    _index: Any  # of the fitted objects, if pandas gave one
    _run_model: SiteModel | None  # with its clusters in the summary's order

    @property
    def table1_(self) -> Any:
        """As table1.csv."""
        return self._table("table1")

    @property
    def outcomes_(self) -> Any:
        """As outcomes.csv."""
        return self._table("outcomes")

    @property
    def outcomes_by_site_(self) -> Any:
        """As outcomes_by_site.csv."""
        return self._table("outcomes_by_site")

    @property
    def survival_(self) -> Any:
        """As survival.csv."""
        return self._table("survival")

    @property
    def stability_(self) -> Floats | None:
        """(n_clusters,): each one's mean Jaccard index over resamples. None with classes, or with one cluster."""
        check_is_fitted(self, "summary_")
        return None if self.summary_["stability"] is None else np.array(self.summary_["stability"])

    def figures(self) -> "dict[str, report.Plot]":
        """The run's figures by name, such as profiles, stability and survival. Each is matplotlib's, and has `save`."""
        check_is_fitted(self, "summary_")
        return report.figures(self.summary_)

    def methods_paragraph(self) -> str:
        """For a paper, from the run's own settings."""
        check_is_fitted(self, "summary_")
        return report.methods_paragraph(self.summary_)

    def write_results(self, out: str | PathLike[str], *, overwrite: bool = False) -> Path:
        """Write a results folder with its report and paper/, but no object's own row. Returns the report's path."""
        check_is_fitted(self, "summary_")
        with whole_folder(Path(out), overwrite) as folder:
            write_results(self.summary_, folder, self._run_model)
            name = report.write_report(folder, paper=True).name
        return Path(out) / name

    def _table(self, name: str) -> Any:
        check_is_fitted(self, "summary_")
        frame = frames(self.summary_)[name]
        return frame if self._index is None else as_pandas(frame)


def index_of(X: Any) -> Any:
    return X.index if hasattr(X, "iloc") else None


def results_frame(columns: dict[str, Any], memberships: Floats, index: Any) -> Any:
    """With the columns of memberships.csv."""
    columns = {"cluster": memberships.argmax(1)} | columns
    columns |= {f"cluster_{number}": own for number, own in enumerate(memberships.T)}
    if index is None:
        return pl.DataFrame({name: _for_polars(cells) for name, cells in columns.items()})
    import pandas as pd  # type: ignore[import-untyped]

    return pd.DataFrame(columns, index)


def as_pandas(frame: pl.DataFrame) -> Any:
    """Without pyarrow, which Polars' own conversion needs."""
    import pandas as pd

    kinds = {pl.Int64: "Int64", pl.Float64: "float64", pl.String: "object"}
    return pd.DataFrame({column.name: pd.Series(column.to_list(), dtype=kinds[type(column.dtype)]) for column in frame})


def _for_polars(cells: Any) -> Any:
    """Names of classes may stand beside the −1 of an unlabelled group."""
    return pl.Series(cells.tolist(), strict=False) if cells.dtype == object else cells
