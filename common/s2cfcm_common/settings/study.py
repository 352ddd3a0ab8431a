"""All that an experiment file may say: the federation, and the trials to run on it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field

from s2cfcm_common.settings.experiment import Experiment, SiteEntry, TableMethod, distinct_names
from s2cfcm_common.settings.loading import FilePath
from s2cfcm_common.settings.method import MAX_SITES
from s2cfcm_common.settings.split import Conflict, Split, existing

MAX_TRIALS = 200_000

Rival: TypeAlias = Literal["alone", "pooled", "joint", "induced", "fixed_beta", "logistic", "label_spreading", "kmeans"]

# These say which trials to run and where, so no single trial depends on them.
ABOUT_TRIALS = ("repeats", "compare", "variants", "sweep", "workers", "scheduler")


class LocalSite(SiteEntry):
    """One site of a simulation."""

    data: Annotated[FilePath, AfterValidator(lambda path: existing(path))]
    """The site's table, relative to this file."""


class Study(TableMethod):
    """An experiment for `s2cfcm run`. It needs `layout`, and one of `sites` and `split`."""

    model_config = ConfigDict(title="s2cfcm experiment")

    sites: (
        Annotated[list[LocalSite], Field(min_length=1, max_length=MAX_SITES), AfterValidator(distinct_names)] | None
    ) = None
    """Each site's `name` and `data`, with an optional `schema` of its own."""
    split: Split | None = None
    """One table to deal out to sites, in place of `sites`. The labels that it hides score the result."""
    repeats: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 1
    """How many times to run each setting. Repeat r splits and fits with `seed` + r."""
    compare: list[Rival] = Field([])
    """Other methods to run on the same sites, labels and faults.
    `alone`: `joint` at each site with no peers. A site answers with the best of the classes that it has labels
    for, and one with no labels gets none right; in columns, every site is given the federation's labels.
    `pooled`: `joint` on all sites' data in one table, faults included.
    `joint`, `induced`: that method, with the same `model`.
    `fixed_beta`: the experiment's method with β held at its prior.
    `logistic`, `label_spreading`, `kmeans`: scikit-learn on the pooled table, standardised, with missing cells at
    the mean. Spreading uses 10 neighbours; k-means uses 10 starts, and `clusters` or else the number of classes.
    """
    variants: dict[str, dict[str, Any]] = Field({})
    """More methods to compare: each a name, with the keys that it changes, such as `model.supervision: 0`.
    A variant runs on the same splits, so it cannot change `layout`, `seed`, `schema`, `sites` or `split`.
    """
    sweep: dict[str, list[Any] | dict[str, Any]] = Field({})
    """Keys such as `split.labelled`, each with a list of values. Every combination is run, and `null` is a key's
    default. Any key can be swept but `repeats`, `compare`, `variants`, `workers` and `scheduler`. Sweeping `method`
    compares the methods, the first as the experiment's own. `--set` on a swept key holds it at that one value.
    """
    workers: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """How many processes run trials. `auto` uses every core, once there is enough work to pay for starting them."""
    scheduler: Annotated[str, Field(min_length=1)] | None = None
    """The address of a Dask scheduler to run trials on, such as tcp://127.0.0.1:8786. It needs the `dask` extra.
    Its workers need s2cfcm installed, and are sent the whole table.
    """

    def conflicts(self) -> Iterator[Conflict]:
        """Keys that are valid alone, but not together."""
        if self.sites and self.split:
            yield "split", "stands in for `sites`. Keep one of the two."
        if not self.sites and not self.split:
            yield "sites", "this key or `split` is required. Add one."
        if self.layout != "rows" and "induced" in self.compare:
            yield "compare", "`induced` needs the rows layout. Remove it."
        if self.split and (self.subgroup or self.classes):
            yield "split", "cannot be scored with `subgroup` or `classes`. Use schema.classes, or cut the table."
        if self.split:
            yield from self.split.conflicts(self.layout)

    def written(self) -> dict[str, Any]:
        """Every key that a trial depends on, as plain data. A site's `schema` keeps only its overrides."""
        keys = self.model_dump(mode="json", by_alias=True, exclude={"sites", *ABOUT_TRIALS})
        if self.apply and "subgroup" not in self.model_fields_set:  # so that it stays the earlier run's
            del keys["subgroup"]
        if self.sites:
            del keys["split"]
            keys["sites"] = [site.model_dump(mode="json", by_alias=True, exclude_unset=True) for site in self.sites]
        return keys

    def federation(self, **changes: Any) -> Experiment:
        """The one federation of files that this describes."""
        return Experiment.model_validate(
            {key: value for key, value in self.written().items() if key != "split"} | changes
        )
