"""From a command's options to the tools of a running site, or the same tools on a file."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from s2cfcm import display
from s2cfcm.node import output
from s2cfcm_common.errors import InputError
from s2cfcm_common.names import fold
from s2cfcm_common.settings.deployment import SiteSettings
from s2cfcm_common.settings.experiment import TableSettings
from s2cfcm_common.settings.loading import load, settle
from s2cfcm_common.settings.schema import Schema
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services import options
from s2cfcm_site.services.classifying import requests_for
from s2cfcm_site.services.client import Direct, Node, connected
from s2cfcm_site.services.workspace import ToolWorkspace
from s2cfcm_site.tables import read_table

_LONGEST_DEADLINE = 1e7  # seconds; gRPC takes a far longer one as already passed
_TOOLS: dict[str, tuple[Any, Any]] = {
    "mountain": (options.MountainOptions, wire.MountainRequest),
    "search": (options.SearchOptions, wire.SearchRequest),
    "scales": (options.ScalesOptions, wire.ScalesRequest),
    "train": (options.TrainOptions, wire.TrainRequest),
}


@dataclass(frozen=True)
class Target:
    """Where a command's tool runs. Overrides of `schema` and `services` belong here, and the rest to the tool."""

    site: Path | None
    data: Path | None
    deadline: float | None
    overrides: Sequence[str]
    results: Path | None = None
    run_folder: Path | None = None

    def __post_init__(self) -> None:
        if (self.site is None) == (self.data is None):
            raise InputError("Give either a running site's site.yaml, or --data TABLE.")
        if self.site and self.results:
            raise InputError("A site stores models and scales in its own results folder. Remove --results.")
        if self.deadline is not None and (self.data or not 0 < self.deadline < math.inf):
            raise InputError("--deadline takes a number of seconds above 0, and only for a call to a site.")

    def run(self, tool: str, given: dict[str, Any], as_json: bool) -> None:
        if self.site and self._overrides("schema"):
            raise InputError(
                "A site reads its table by its own schema. Change site.yaml and restart it, or use --data."
            )
        kind, request = _TOOLS[tool]
        given = {key: value for key, value in given.items() if value is not None}
        chosen = settle(given, kind, "Options", self._tool_overrides())
        with self._connected() as (node, _), display.progress_bar(tool) as progress:
            update = node.run(options.request_of(chosen, request), progress)
        output.show(update, as_json)

    def classify(self, model: str, objects: Path | None, margin: float | None, out: Path) -> None:
        if stray := self._tool_overrides():
            raise InputError(f"--set {stray[0]}: classify takes only keys of `schema` and `services`. Remove it.")
        if objects and self.data:
            raise InputError("With --data, that table's objects are classified. Remove --objects.")
        with self._connected() as (node, schema), display.progress_bar("classify") as progress:
            table = None
            if objects:
                table = read_table(objects, schema, {fold(f.name): f.categorical for f in node.model(model).features})
            replies = []
            done = 0
            for reply in node.classify(requests_for(model, table, margin)):
                replies.append(reply)
                done += len(reply.packed_predicted) // 4
                progress(done / table.rows if table else reply.done)
        output.write_decisions(out, replies, table.ids if table else None)

    def _overrides(self, *groups: str) -> list[str]:
        return [own for own in self.overrides if own.partition("=")[0].strip().partition(".")[0] in groups]

    def _tool_overrides(self) -> list[str]:
        return [own for own in self.overrides if own not in self._overrides("schema", "services")]

    @contextmanager
    def _connected(self) -> Iterator[tuple[Node, Schema]]:
        overrides = self._overrides("schema", "services")
        if self.data:
            schema = settle({}, TableSettings, "Options", overrides).table_schema
            results = self.results or Path()
            workspace = ToolWorkspace(data=self.data, table_schema=schema, results=results, run_folder=self.run_folder)
            yield Direct(workspace), schema
            return
        assert self.site
        if self.site.suffix.lower() in (".csv", ".tsv", ".parquet", ".xlsx"):
            raise InputError(f"{self.site} is a table, not a site's file. Write --data before it.")
        settings = load(self.site, SiteSettings, overrides)
        if settings.services is None:
            raise InputError(f"{self.site}: the services are off. Add `services: true` and restart the site.")
        with connected(settings.services, self.deadline and min(self.deadline, _LONGEST_DEADLINE)) as node:
            yield node, settings.table_schema
