"""One method on one repeat of one setting."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Literal, NamedTuple

from s2cfcm.experiments.federation import SiteTables
from s2cfcm.experiments.methods import MethodOutput, fit
from s2cfcm.experiments.scoring import Scores, SiteScores, score
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.splitting import split_conflicts, split_table
from s2cfcm_common.errors import InputError, S2CFCMError
from s2cfcm_common.settings.loading import refusal
from s2cfcm_common.settings.study import Study
from s2cfcm_common.settings.sweeps import Design
from s2cfcm_common.warming import warm
from s2cfcm_site.tables import Table

_warm_once = cache(warm)


class Key(NamedTuple):
    setting: int
    repeat: int
    method: str


@dataclass(frozen=True)
class TrialResult:
    key: Key
    status: Literal["ok", "unconverged", "failed"]
    scores: Scores = field(default_factory=dict)
    sites: list[SiteScores] = field(default_factory=list)
    error: str = ""
    bad_input: bool = False

    @classmethod
    def of(cls, key: Key, federation: SiteTables, found: MethodOutput, seconds: float) -> "TrialResult":
        overall, sites = score(federation, found)
        scores = overall | found.measures | {"seconds": seconds}
        finite: Scores = {name: value for name, value in scores.items() if value is not None and math.isfinite(value)}
        return cls(key, "ok" if found.converged else "unconverged", finite, sites)


@dataclass(frozen=True)
class Trial:
    """All that a worker needs, so that it reads no file."""

    key: Key
    study: Study
    tables: dict[str, Table]

    @property
    def seed(self) -> int:
        return (self.study.seed + self.key.repeat) % 2**32

    def federation(self) -> SiteTables:
        if split := self.study.split:
            return split_table(self.tables[split.data], self.study.layout, split, self.seed)
        return SiteTables(self.study.layout, self.tables)

    def run(self) -> TrialResult:
        try:
            federation = self.federation()
            method = self.study.model_copy(update={"seed": self.seed})
            _warm_once(method.precision)  # so that loading the kernels is not counted in a trial's seconds
            began = time.perf_counter()
            found = fit(self.key.method, method, federation)
            return TrialResult.of(self.key, federation, found, time.perf_counter() - began)
        except Exception as error:  # one trial's failure must not stop the rest
            words = str(error) if isinstance(error, S2CFCMError) else f"{type(error).__name__}: {error}"
            return TrialResult(self.key, "failed", error=words, bad_input=isinstance(error, InputError))


def list_trials(design: Design, sources: Sources) -> list[Trial]:
    """Every trial, once all tables are read and known to fit their splits."""
    tables = [sources.of(setting.study) for setting in design.settings]
    if mistakes := list(_misfits(design, tables)):
        raise refusal(mistakes)
    return [
        Trial(Key(place, repeat, method), setting.variants.get(method, setting.study), tables[place])
        for place, setting in enumerate(design.settings)
        for repeat in range(design.study.repeats)
        for method in design.methods
    ]


def _misfits(design: Design, tables: list[dict[str, Table]]) -> Iterator[str]:
    for setting, own in zip(design.settings, tables, strict=True):
        if split := setting.study.split:
            for key, cause in split_conflicts(own[split.data], setting.study.layout, split):
                yield design.describe(setting, key, cause)
