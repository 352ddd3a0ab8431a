"""All that an experiment file may say: the federation, and the trials to run on it."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, ConfigDict, Field

from s2cfcm_common.settings.experiment import Experiment, SiteEntry, TableMethod, distinct_names
from s2cfcm_common.settings.loading import FilePath
from s2cfcm_common.settings.method import MOST_SITES
from s2cfcm_common.settings.split import Conflict, Split, existing

MOST_TRIALS = 200_000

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
        Annotated[list[LocalSite], Field(min_length=1, max_length=MOST_SITES), AfterValidator(distinct_names)] | None
    ) = None
    """Each site's `name` and `data`."""
    split: Split | None = None
    """One table to deal out to sites, in place of `sites`."""
    repeats: Annotated[int, Field(ge=1, le=MOST_TRIALS)] = 1
    """How many times to run each setting. Repeat r splits and fits with `seed` + r."""
    compare: list[Rival] = Field([])
    """Other methods to run on the same splits."""
    variants: dict[str, dict[str, Any]] = Field({})
    """More methods to compare: each a name, with the keys that it changes, such as `model.supervision: 0`."""
    sweep: dict[str, list[Any] | dict[str, Any]] = Field({})
    """Keys such as `split.labelled`, each with a list of values. Every combination is run."""
    workers: Annotated[int, Field(ge=1, le=4096)] | Literal["auto"] = "auto"
    """How many processes run trials. `auto` uses every core, once there is enough work to pay for starting them."""
    scheduler: Annotated[str, Field(min_length=1)] | None = None
    """The address of a Dask scheduler to run trials on, such as tcp://127.0.0.1:8786."""

    def conflicts(self) -> Iterator[Conflict]:
        """Keys that are valid alone, but not together."""
        if self.sites and self.split:
            yield "split", "stands in for `sites`. Keep one of the two."
        if not self.sites and not self.split:
            yield "sites", "this key or `split` is required. Add one."
        if self.layout != "rows" and "induced" in self.compare:
            yield "compare", "`induced` needs the rows layout. Remove it."
        if self.split:
            yield from self.split.conflicts(self.layout)

    def written(self) -> dict[str, Any]:
        """Every key that a trial depends on, as plain data. A site's `schema` keeps only its overrides."""
        keys = self.model_dump(mode="json", by_alias=True, exclude={"sites", *ABOUT_TRIALS})
        if self.sites:
            del keys["split"]
            keys["sites"] = [site.model_dump(mode="json", by_alias=True, exclude_unset=True) for site in self.sites]
        return keys

    def federation(self, **changes: Any) -> Experiment:
        """The one federation of files that this describes."""
        return Experiment.model_validate(
            {key: value for key, value in self.written().items() if key != "split"} | changes
        )
