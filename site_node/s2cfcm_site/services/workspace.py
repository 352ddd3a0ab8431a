"""What the tools work on: one table, its finished runs, and the models and scales stored by name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import polars as pl

from s2cfcm_common.clustering.objects import UnsuitableError
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import listed
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.model import SiteModel
from s2cfcm_site.source import read_allowed
from s2cfcm_site.tables import Table
from s2cfcm_site.tables.memberships import inert
from s2cfcm_site.toolbox.discriminants import Discriminant
from s2cfcm_site.toolbox.discriminants.targets import Targets
from s2cfcm_site.toolbox.scales import on_scales

Kind: TypeAlias = Literal["models", "scales"]

LATEST = "latest"
_NAME = re.compile(r"[0-9A-Za-z][0-9A-Za-z_-]{0,63}")
_SUFFIXES = {"models": ".npz", "scales": ".yaml"}


class UnknownNameError(InputError):
    """No model or run has this name."""


class NameTakenError(InputError):
    """Something is already stored under this name."""


@contextmanager
def _site_files() -> Iterator[None]:
    """Report a fault in the site's own files as the site's, and not the request's."""
    try:
        yield
    except InputError as error:
        raise UnsuitableError(str(error)) from None


class ToolWorkspace(Settings):
    data: Path
    table_schema: Schema = Schema()
    features: tuple[str, ...] | None = None
    results: Path
    run_folder: Path | None = None
    """Stands for any run that a request names. Only a caller in this process can set it."""

    def table(self, scaled: bool = True) -> Table:
        """Read the site's table afresh, with only its allowed features."""
        with _site_files():
            table = read_allowed(self.data, self.table_schema, self.features)
            return on_scales(table, self.table_schema.scales) if scaled else table

    def table_for(self, model: Discriminant) -> Table:
        """Return the table with each feature of the kind that it was in training."""
        with _site_files():
            return model.read(self.data, self.table_schema)

    def place(self, kind: Kind, name: str) -> Path:
        # No run's name has an underscore, so a coordinator cannot have a run written into these folders.
        return self.results / f"stored_{kind}" / (_checked(name) + _SUFFIXES[kind])

    def free_place(self, kind: Kind, name: str, overwrite: bool) -> Path:
        """Return where to store something under this name. Raise if that would replace a file unasked."""
        path = self.place(kind, name)
        if path.exists() and not overwrite:
            raise NameTakenError(f"{name!r} is among the stored {kind}. Choose another name, or pass --overwrite.")
        return path

    def model(self, name: str) -> Discriminant:
        path = self.place("models", name)
        if not path.exists():
            known = listed(sorted(stored.stem for stored in path.parent.glob("[!.]*.npz"))) or "none"
            raise UnknownNameError(f"There is no model {name!r}; {path.parent} holds {known}. Name or train one.")
        with _site_files():
            return Discriminant.load(path)

    def run_targets(self, run: str, table: Table) -> Targets:
        """Return the memberships that a run wrote. In the columns layout they know more than this site's model does."""
        folder = _one_sites_results(self.run_folder) if self.run_folder else self._finished(_checked(run))
        path = folder / "memberships.csv"
        with _site_files():
            model, _ = SiteModel.load(folder / "model.npz")
        try:
            written = pl.read_csv(path.read_bytes(), infer_schema=False)
            memberships = written[:, -len(model.clusters.classes) :].cast(pl.Float64).to_numpy()
        except (OSError, pl.exceptions.PolarsError):
            raise UnsuitableError(f"{path}: is missing or damaged. Train on another run.") from None
        if not written.to_series().equals(inert(ids_of(table))):
            raise UnsuitableError(f"{path}: lists other objects than {table.source} now holds. Train on a newer run.")
        return Targets.of_run(table, model, memberships)

    def _finished(self, run: str) -> Path:
        models = sorted(self.results.glob("[!.]*/model.npz"), key=lambda path: path.stat().st_mtime_ns, reverse=True)
        runs = [path.parent.name for path in models if (path.parent / "memberships.csv").exists()]
        if not runs:
            raise UnknownNameError("This site has no finished run. Wait for one, or drop --run to learn its labels.")
        if run == LATEST:
            return self.results / runs[0]
        if run not in runs:
            raise UnknownNameError(f"There is no finished run {run!r}. Name one of {listed(runs)}, or {LATEST}.")
        return self.results / run


def _one_sites_results(folder: Path) -> Path:
    if (folder / "model.npz").exists() and not (folder / "sites").is_dir():  # else it is the federation's
        return folder
    within = sorted(str(path.parent) for depth in ("*", "sites/*") for path in folder.glob(f"{depth}/model.npz"))
    remedy = f"Name one of {listed(within)}" if within else "With --data, --run names the folder that holds model.npz"
    raise UnknownNameError(f"{folder}: holds no site's results. {remedy}.")


def ids_of(table: Table) -> pl.Series:
    """Return the ids as results give them: the row numbers, if the table has none."""
    return pl.Series(np.arange(1, table.rows + 1)).cast(pl.String) if table.ids is None else table.ids


def _checked(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise InputError(
            f"{name[:80]!r} is not a name. Use up to 64 letters, digits, - and _, and no folder or suffix."
        )
    return name
