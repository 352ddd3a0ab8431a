"""Where a site's table comes from and its results go: memory, or files."""

import json
import logging
import zlib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from s2cfcm_common.errors import InputError, RunError
from s2cfcm_common.logs import log
from s2cfcm_common.names import caseless, listed
from s2cfcm_common.protocol.job import Merger
from s2cfcm_common.settings.schema import Schema
from s2cfcm_common.settings.selection import with_mergers
from s2cfcm_common.storage import whole_files
from s2cfcm_site.columns.joint import JointModel, no_model
from s2cfcm_site.results import SiteResult
from s2cfcm_site.selection import matching
from s2cfcm_site.tables import Coded, Table, open_table, read_table
from s2cfcm_site.toolbox.scales import on_scales


def read_allowed(
    data: Path,
    schema: Schema,
    features: tuple[str, ...] | None,
    read: Callable[[Path, Schema], Table] = read_table,
    others: tuple[str, ...] = (),
) -> Table:
    """Return a site's table before any scales, with only the `features` that may be used.

    `others` name columns that its policy allows for other uses. Those that it has are in `described`.
    """
    table = read(data, schema)
    table = replace(table, described={name: table.columns[name] for name in matching(table.columns, others)})
    if features is None:
        return table
    present = {caseless(name): name for name in table.columns}
    if unknown := [name for name in features if caseless(name) not in present]:
        raise InputError(f"{data}: has no feature {listed(unknown)}. Correct the site's `features`.")
    allowed = {present[caseless(name)] for name in features}
    barred = [column for name, column in table.columns.items() if name not in allowed and schema.is_by_row(name)]
    if not all(isinstance(column, Coded) for column in barred):
        raise InputError(
            f"{data}: schema.standardise_rows covers columns that are not among the site's `features`. "
            "List under it only those that are."
        )
    # The notes name columns, and those that are not allowed stay unnamed.
    return replace(table, columns={n: c for n, c in table.columns.items() if n in allowed}, notes=())


class SiteStorage(Protocol):
    """Gives a site its table, and keeps its results."""

    def load(self) -> tuple[Table, bytes]:
        """Return the table, and a digest that changes when it does."""

    def audit(self, run: str) -> Path | None:
        """Return the path of a run's audit log, if one is kept."""

    def deliver(self, run: str, result: SiteResult, mergers: tuple[Merger, ...] = ()) -> None:
        """Keep a run's result. A saved model must join levels as its job did."""

    def conclude(self, run: str, summary: str) -> None:
        """Take the coordinator's summary of a finished run."""

    def saved_model(self, run: str) -> JointModel:
        """Return this site's part of the model that a columns run fitted."""


@dataclass
class InMemory:
    table: Table
    result: SiteResult | None = None
    joint: JointModel | None = None  # to apply

    def load(self) -> tuple[Table, bytes]:
        return self.table, b""

    def audit(self, run: str) -> None:
        return None

    def deliver(self, run: str, result: SiteResult, mergers: tuple[Merger, ...] = ()) -> None:
        self.result = result

    def conclude(self, run: str, summary: str) -> None:
        pass

    def saved_model(self, run: str) -> JointModel:
        if not self.joint or self.joint.run != run:
            raise no_model(run)
        return self.joint


@dataclass(frozen=True)
class OnDisk:
    data: Path
    schema: Schema
    folder: Callable[[str], Path]  # of a run; "" is outside any
    features: tuple[str, ...] | None = None  # the only ones that may be used
    on_summary: Callable[[Path, str], None] | None = None
    applied: Path | None = None  # the results of the run to apply, if they are not next to this run's
    others: tuple[str, ...] = ()  # columns that the policy allows for other uses than as features

    def load(self) -> tuple[Table, bytes]:
        with ThreadPoolExecutor(1) as background:
            checksum = background.submit(_checksum, self.data)
            allowed = read_allowed(self.data, self.schema, self.features, open_table, self.others)
            table = on_scales(allowed, self.schema.scales)
        table = replace(table, described={n: c for n, c in table.described.items() if n not in table.columns})
        settings = self.schema.model_dump(mode="json", exclude_defaults=True)
        digest = json.dumps([checksum.result(), settings, self.features, *self.others]).encode()
        return replace(table, source=self.data.name), digest  # errors may leave the site, so they get no path

    def audit(self, run: str) -> Path:
        return self.folder(run) / "audit.jsonl"

    def deliver(self, run: str, result: SiteResult, mergers: tuple[Merger, ...] = ()) -> None:
        if (self.folder(run) / "summary.json").exists():
            raise RunError(f"This site already holds a finished run named {run}, and will not replace it.")
        with whole_files(self.folder(run)) as draft:
            result.write(draft, with_mergers(self.schema, mergers))

    def conclude(self, run: str, summary: str) -> None:
        if self.on_summary:
            self.on_summary(self.folder(run), summary)

    def saved_model(self, run: str) -> JointModel:
        try:
            joint = JointModel.load(self.applied or self.folder("") / run)
        except InputError as error:  # its message names a path, so it must not leave the site
            log("cannot read a saved model", logging.ERROR, cause=str(error))
            raise no_model(run) from None
        if joint.run != run:
            raise no_model(run)
        return joint


def _checksum(path: Path) -> tuple[int, int]:
    """Return a file's size and CRC. A site trusts its own file, so a cryptographic hash would only be slower."""
    checksum = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
        return file.tell(), checksum
