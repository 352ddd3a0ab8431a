"""What the tools work on: one table, its finished runs, and the models and scales stored by name."""

import re
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from s2cfcm_common.errors import InputError
from s2cfcm_common.objective.scale import listed
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.model import SiteModel
from s2cfcm_site.source import read_allowed
from s2cfcm_site.tables import Table
from s2cfcm_site.tables.memberships import inert
from s2cfcm_site.toolbox.discriminants import Discriminant
from s2cfcm_site.toolbox.discriminants.targets import Targets
from s2cfcm_site.toolbox.objects import UnsuitableError
from s2cfcm_site.toolbox.scales import on_scales

Kind: TypeAlias = Literal["models", "scales"]

LATEST = "latest"
_NAME = re.compile(r"[0-9A-Za-z][0-9A-Za-z_-]{0,63}")
_SUFFIXES = {"models": ".npz", "scales": ".yaml"}


class UnknownNameError(InputError):
    """No model or run has this name."""


class NameTakenError(InputError):
    """Something is already stored under this name."""


class Workshop(Settings):
    data: Path
    table_schema: Schema = Schema()
    features: tuple[str, ...] | None = None
    results: Path
    run_folder: Path | None = None
    """Stands for any run that a request names. Only a caller in this process can set it."""

    def table(self, scaled: bool = True) -> Table:
        try:
            table = read_allowed(self.data, self.table_schema, self.features)
            return on_scales(table, self.table_schema.scales) if scaled else table
        except InputError as error:
            raise UnsuitableError(str(error)) from None

    def place(self, kind: Kind, name: str) -> Path:
        # No run's name has an underscore, so a coordinator cannot have a run written into these folders.
        return self.results / f"stored_{kind}" / (_checked(name) + _SUFFIXES[kind])

    def free_place(self, kind: Kind, name: str, overwrite: bool) -> Path:
        if (path := self.place(kind, name)).exists() and not overwrite:
            raise NameTakenError(f"{name!r} is already among the stored {kind}. Choose another name, or overwrite it.")
        return path

    def model(self, name: str) -> Discriminant:
        if not (path := self.place("models", name)).exists():
            known = listed(sorted(stored.stem for stored in path.parent.glob("[!.]*.npz"))) or "none"
            raise UnknownNameError(f"There is no model {name!r}; {path.parent} holds {known}. Train one by that name.")
        try:
            return Discriminant.load(path)
        except InputError as error:
            raise UnsuitableError(str(error)) from None

    def run_targets(self, run: str, table: Table) -> Targets:
        """The memberships that a run wrote. In the columns layout they know more than this site's model does."""
        folder = self.run_folder or self._finished(run)
        path = folder / "memberships.csv"
        try:
            model, _ = SiteModel.load(folder / "model.npz")
            written = pl.read_csv(path.read_bytes(), infer_schema=False)
            memberships = written[:, -len(model.clusters.classes) :].cast(pl.Float64).to_numpy()
        except InputError as error:
            raise UnsuitableError(str(error)) from None
        except (OSError, pl.exceptions.PolarsError):
            raise UnsuitableError(f"{path}: is missing or damaged. Train on another run.") from None
        if not written.to_series().equals(inert(ids_of(table))):
            raise UnsuitableError(f"{path}: lists other objects than {table.source} now holds. Train on a newer run.")
        return Targets.of_run(table, model, memberships)

    def _finished(self, run: str) -> Path:
        models = sorted(self.results.glob("[!.]*/model.npz"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        runs = [path.parent.name for path in models if (path.parent / "memberships.csv").exists()]
        if runs and run == LATEST:
            return self.results / runs[0]
        if _checked(run) not in runs:
            raise UnknownNameError(
                f"There is no finished run {run!r}; this site has {listed(runs) or 'none'}. Name one, or use labels."
            )
        return self.results / run


def ids_of(table: Table) -> pl.Series:
    """The ids as results give them: the row numbers, if the table has none."""
    return pl.Series(np.arange(1, table.rows + 1)).cast(pl.String) if table.ids is None else table.ids


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} is not a name. Use up to 64 letters, digits, - and _, and no path.")
    return name
