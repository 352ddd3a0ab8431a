"""What the quality benchmarks share: which tables to score, and how to read, shift and pool them."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
import polars as pl
from joblib import Parallel, delayed
from sklearn.preprocessing import StandardScaler

from s2cfcm_common.arrays import Floats, Integers

Job = TypeVar("Job")
Scores = TypeVar("Scores")

MAX_STEPS = 12  # a column with no more values is a scale or a code, and no scenario changes it
MIN_SITE = 15  # objects
MAX_DEALS = 1000
OFFSET = 0.5  # the deviation of a site's offsets, in each column's standard deviations


@dataclass(frozen=True)
class Choice:
    """The command line's. One of `data` and `tables` is set."""

    data: Path | None
    tables: Path | None
    only: Sequence[str] | None
    scenarios: Sequence[str]
    seeds: int | None
    every_table: bool
    peers: bool
    workers: int

    def wants(self, name: str) -> bool:
        return not self.only or name in self.only

    def among(self, scenarios: Sequence[str]) -> list[str]:
        return [scenario for scenario in scenarios if scenario in self.scenarios]

    def paths(self, *patterns: str) -> list[Path]:
        """The wanted tables that match under `data`, or else all the wanted ones in `tables`."""
        found = list(self.tables.glob("[!.]*")) if self.tables else []
        if self.data:
            found = [path for pattern in patterns for path in self.data.glob(pattern)]
        readable = [path for path in found if {".csv", ".parquet"} & set(path.suffixes)]
        return sorted(path for path in readable if self.wants(name_of(path)))

    def each(self, measure: Callable[[Job], Scores], jobs: Sequence[Job]) -> list[Scores]:
        first = [_quietly(measure, job) for job in jobs[:1]]  # here, so that workers find the kernels compiled
        rest: list[Scores] = Parallel(self.workers)(delayed(_quietly)(measure, job) for job in jobs[1:])
        return first + rest


def _quietly(measure: Callable[[Job], Scores], job: Job) -> Scores:
    with warnings.catch_warnings(action="ignore"):
        return measure(job)


def name_of(path: Path) -> str:
    return path.name.partition(".")[0]


@dataclass(frozen=True)
class Known:
    """Objects whose classes are known."""

    features: pl.DataFrame
    classes: Integers  # from 0

    @classmethod
    def sample(cls, path: Path, most: int, rng: np.random.Generator) -> Self:
        """Up to `most` rows of a file, in a random order."""
        if ".parquet" in path.suffixes:
            table = pl.read_parquet(path)
        else:
            table = pl.read_csv(path, infer_schema_length=None, null_values=["", "NA"])
        if "label" not in table.columns:
            raise SystemExit(f"{path} has no column `label`")
        table = table.drop_nulls("label")
        table = table[rng.permutation(table.height)[:most]]
        return cls(table.drop("label"), np.unique(table["label"].to_numpy(), return_inverse=True)[1])


def measurements(table: pl.DataFrame) -> list[str]:
    """The columns that hold many different numbers."""
    return [own.name for own in table if own.dtype.is_numeric() and own.drop_nulls().n_unique() > MAX_STEPS]


def standardised(name: str) -> pl.Expr:
    column = pl.col(name)
    return (column - column.mean()) / column.std()


def with_offsets(table: pl.DataFrame, sites: Integers, rng: np.random.Generator) -> pl.DataFrame:
    """`sites` holds each row's."""
    return table.with_columns(
        pl.col(name) + pl.col(name).std() * pl.Series(rng.normal(0, OFFSET, sites.max() + 1)[sites])
        for name in measurements(table)
    )


def uneven_sites(groups: Integers, count: int, rng: np.random.Generator) -> Integers:
    """Each group is shared out among the sites by a flat Dirichlet distribution."""
    for _ in range(MAX_DEALS):
        bounds = rng.dirichlet(np.ones(count), groups.max() + 1).cumsum(1)[:, :-1]
        sites: Integers = (rng.random((len(groups), 1)) > bounds[groups]).sum(1)
        if all(np.count_nonzero(sites == site) >= MIN_SITE for site in range(count)):
            return sites
    raise SystemExit(f"{len(groups)} objects are too few for {count} uneven sites of {MIN_SITE}.")


def dealt(table: pl.DataFrame, sites: Integers) -> list[pl.DataFrame]:
    return [table.filter(sites == site) for site in range(sites.max() + 1)]


def in_table_order(by_site: Sequence[Floats], sites: Integers) -> Floats:
    """Undo `dealt` for something that each site gives for its rows."""
    joined = np.concatenate(by_site)
    ordered = np.empty_like(joined)
    ordered[np.argsort(sites, kind="stable")] = joined
    return ordered


def pooled(table: pl.DataFrame) -> Floats:
    """As scikit-learn needs it: categories as indicators, medians in the gaps, and all standardised."""
    texts = [column.name for column in table if column.dtype == pl.String]
    numeric = (table.to_dummies(texts, drop_nulls=True) if texts else table).cast(pl.Float64)
    filled = numeric.select(pl.all().fill_null(pl.all().median()).fill_null(0))
    scaled: Floats = StandardScaler().fit_transform(filled.to_numpy())
    return scaled
