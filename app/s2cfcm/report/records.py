"""`summary.json` and a site's own files, checked as they are read."""

import json
import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Sized
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeAlias, TypeVar

import numpy as np
from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from s2cfcm.report.phrases import shortened
from s2cfcm_common.errors import InputError
from s2cfcm_coordinator.summary import PrivacyEntry, RunSummary, StandingEntry
from s2cfcm_site import overview
from s2cfcm_site.overview import READABILITY_FILE, Overview, Profiles

FORMAT = 1  # the newest of any of these files that can be drawn
PRIVACY_FILE = "privacy.json"

Results: TypeAlias = "str | Path | Mapping[str, Any] | Run | StudyRecord"
"""A folder of results, or a summary such as `run` returns."""

Privacy: TypeAlias = PrivacyEntry

_BEYOND_CHANCE = 1.645  # standard errors: a 90% interval
_MIN_SIGN_TEST_REPEATS = 6  # this many differences of one sign have a two-sided p below 0.05

_Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
_Count: TypeAlias = Annotated[int, Field(ge=0, lt=2**63)]
_Amount: TypeAlias = Annotated[float, Field(ge=0)]
_Record = TypeVar("_Record")


def _side_of_zero(low: float, high: float) -> int:
    """+1 or −1 for an interval above or below zero, and 0 for one that holds it."""
    if low > 0:
        return 1
    return -1 if high < 0 else 0


class SiteStanding(StandingEntry):
    noise: float = 0.0  # the deviation in each count of right labels; the summary states it for the whole run

    @property
    def relative_weight(self) -> float:
        """The mean β that its peers give it, as a share of what the prior would."""
        return self.influence / self.expected_influence if self.expected_influence else 1.0

    @property
    def accuracy_kept(self) -> float | None:
        """Of the model that the site ends with."""
        return self.accuracy_alone if self.kept_own_model else self.accuracy_together

    @property
    def flags(self) -> list[str]:
        return [flag for flag, holds in (("suspect", self.suspect), ("kept own model", self.kept_own_model)) if holds]

    @property
    def sign(self) -> int:
        """+1 or −1 if Agresti and Caffo's interval of the gain, widened for the noise, leaves out zero."""
        if self.accuracy_alone is None or self.accuracy_together is None:
            return 0
        count = self.tested + 2
        alone = (self.accuracy_alone * self.tested + 1) / count
        together = (self.accuracy_together * self.tested + 1) / count
        sampling = (alone * (1 - alone) + together * (1 - together)) / count
        reach = _BEYOND_CHANCE * math.sqrt(sampling + 2 * (self.noise / count) ** 2)
        gain = together - alone
        return _side_of_zero(gain - reach, gain + reach)


@dataclass(frozen=True)
class HiddenScores:
    accuracy: float | None = None
    macro_f1: float | None = None
    ari: float | None = None
    nmi: float | None = None
    by_site: dict[str, dict[str, float | None]] = field(default_factory=dict)


@dataclass(frozen=True)
class SitePrivacy:
    """Of a deployed site, by its own ledger."""

    noise: _Amount
    guaranteed: bool
    delta: _Share
    epsilon_run: _Amount | None
    epsilon_all_runs: _Amount | None
    epsilon_budget: _Amount | None
    runs: _Count
    runs_without_budget: _Count = 0
    unaccounted_tables: _Count = 0


@dataclass(frozen=True)
class Readability:
    """Of a site in the columns layout: the share of each column's variance that a peer could read."""

    max_readable: _Share
    columns: dict[str, _Share]


class Run(RunSummary):
    """A run's summary, with what a reader makes of it."""

    standings: list[SiteStanding]  # type: ignore[assignment]
    scores: HiddenScores | None = None
    site: str | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if not (self.sites and self.history):
            raise ValueError("it has no sites or no rounds")
        by_site: tuple[Sized, ...] = (self.objects, self.labelled, self.sizes, self.standings, self.beta, *self.beta)
        influences = (entry.influence for entry in self.history if entry.influence)
        if {len(entries) for entries in (*by_site, *influences)} != {len(self.sites)}:
            raise ValueError("not every list has one entry for each site")
        if set(map(len, [*self.sizes, self.totals] if self.federation else self.sizes)) != {len(self.cluster_classes)}:
            raise ValueError("the sizes do not fit the clusters")
        _ = self.shared_profiles  # checks their shape
        return self

    @property
    def totals(self) -> list[int]:
        """The clusters' sizes. In columns the sites share objects, so an older summary's largest site counts them."""
        if self.federation:
            return self.federation.sizes
        return max(self.sizes, key=sum) if self.layout == "columns" else list(np.sum(self.sizes, axis=0).tolist())

    @property
    def alone(self) -> bool:
        return len(self.sites) == 1

    @property
    def applied(self) -> bool:
        """Whether it took an earlier run's model, and fitted nothing."""
        return bool(self.validation or self.settings.get("apply"))

    @property
    def is_noisy(self) -> bool:
        """Whether the counts that the sites reported carry noise."""
        return bool(self.privacy and (self.privacy.noise or self.privacy.guaranteed))

    @property
    def has_classes(self) -> bool:
        return any(name is not None for name in self.cluster_classes)

    @property
    def is_for_a_paper(self) -> bool:
        """A site's copy is not: the analyst has the same summary."""
        return not self.site and bool(self.outcomes or self.validation or self.settings.get("describe"))

    @property
    def feature_count(self) -> int:
        """Each category has a centre of its own, but the user counts columns."""
        return len({name.partition(" = ")[0] for name in self.features})

    @property
    def labels(self) -> int:
        if self.federation:
            return self.federation.labelled
        return max(self.labelled) if self.layout == "columns" else sum(self.labelled)

    @cached_property
    def names(self) -> list[str]:
        given = dict(enumerate(self.cluster_names))
        return cluster_names([given.get(cluster) or name for cluster, name in enumerate(self.cluster_classes)])

    def warnings(self, kind: str | None = None) -> list[str]:
        """The notes that change how the result should be read, of one kind or of any."""
        return [
            f"{own.site}: {own.text}" if own.site else own.text
            for own in self.findings
            if own.severity == "warning" and kind in (own.kind, None)
        ]

    @property
    def has_own_budget(self) -> bool:
        """Whether the run set `epsilon`, rather than some of its sites."""
        model = self.settings.get("model")
        return isinstance(model, dict) and bool(model.get("epsilon"))

    @cached_property
    def shared_profiles(self) -> Profiles:
        """With no features in columns, where they stay at the sites."""
        centres = self.profiles if self.features else [[] for _ in self.cluster_classes]
        return Profiles(self.features, centres, self.feature_units, self.totals, self.cluster_classes).bounded()

    def pooled_standing(self) -> SiteStanding | None:
        """The sites' held-out labels taken together. None in columns, where all sites are tested on the same ones."""
        tested = sum(own.tested for own in self.standings)
        if self.layout == "columns" or not tested:
            return None
        alone = 0.0
        together = 0.0
        for own in self.standings:
            alone += own.tested * (own.accuracy_alone or 0)
            together += own.tested * (own.accuracy_kept or 0)
        noise = math.hypot(*(own.noise for own in self.standings if own.tested))
        gain = (together - alone) / tested
        accuracies = {"accuracy_alone": alone / tested, "accuracy_together": together / tested}
        return self.standings[0].model_copy(update=accuracies | {"tested": tested, "gain": gain, "noise": noise})

    def by_weight(self) -> list[int]:
        """The sites from the lowest relative weight up, with the suspect ones first."""
        return sorted(
            range(len(self.sites)), key=lambda k: (not self.standings[k].suspect, self.standings[k].relative_weight)
        )


@dataclass(frozen=True)
class Estimate:
    setting: _Count
    method: str
    score: str
    n: _Count
    mean: float
    low: float | None = None
    high: float | None = None
    wins: _Count = 0
    losses: _Count = 0

    @property
    def interval(self) -> tuple[float, float]:
        return (self.mean, self.mean) if self.low is None or self.high is None else (self.low, self.high)

    @property
    def sign(self) -> int:
        """+1 or −1 if there is an interval and it leaves out zero.

        Repeats that happen to agree exactly give an interval of no width, so a sign test judges those.
        """
        if self.low is None or self.high is None:
            return 0
        if math.isclose(self.low, self.high) and self.n < _MIN_SIGN_TEST_REPEATS:
            return 0
        return _side_of_zero(self.low, self.high)


@dataclass(frozen=True)
class SiteMeansRecord:
    setting: _Count
    site: str
    faulty: bool
    beta: float | None
    scores: dict[str, float | None]


@dataclass(frozen=True)
class Failure:
    setting: _Count
    repeat: _Count
    method: str
    error: str


@dataclass(frozen=True)
class StudyRecord:
    layout: str
    method: str
    methods: list[str]
    repeats: _Count
    swept: list[str]
    settings: Annotated[list[dict[str, Any]], Field(min_length=1)]
    scores: list[str]
    headline: str
    confidence: float
    trials: _Count
    failed: _Count
    unconverged: _Count
    means: list[Estimate]
    differences: list[Estimate]
    by_site: list[SiteMeansRecord]
    failures: list[Failure]
    notes: list[str]

    def __post_init__(self) -> None:
        entries: list[Estimate | Failure] = [*self.means, *self.differences, *self.failures]
        if any(entry.setting >= len(self.settings) or entry.method not in self.methods for entry in entries):
            raise ValueError("a result names a setting or method that the study lacks")
        if any(entry.setting >= len(self.settings) for entry in self.by_site):
            raise ValueError("a site's result names a setting that the study lacks")
        if any(set(self.swept) - setting.keys() for setting in self.settings):
            raise ValueError("a setting lacks a swept key")

    @property
    def lead_score(self) -> str:
        """With no hidden labels the clusters are judged by their fit, and only failing that by what they cost."""
        candidates = ("accuracy", "ari", "bic", "validity_xie_beni", "validity_modified_partition_coefficient")
        return next((score for score in candidates if score in self.scores), self.headline)

    def value(self, setting: int, key: str) -> str:
        value = self.settings[setting][key]
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)

    def describe(self, setting: int, without: str = "") -> str:
        """`labelled = 0.05, skew = 1`, with the keys' full paths only where their ends clash."""
        ends = [key.rpartition(".")[2] for key in self.swept]
        return ", ".join(
            f"{end if ends.count(end) == 1 else key} = {self.value(setting, key)}"
            for key, end in zip(self.swept, ends, strict=True)
            if key != without
        )


def cluster_names(given: Sequence[str | None]) -> list[str]:
    """What to call each cluster: its name or class, and its number where that alone would not tell it."""
    uses = Counter(given)
    return [
        f"Cluster {cluster}" if name is None else shortened(name, 40) + (f" (#{cluster})" if uses[name] > 1 else "")
        for cluster, name in enumerate(given)
    ]


def read_summary(results: Results) -> Run | StudyRecord:
    if isinstance(results, Run | StudyRecord):
        return results
    if isinstance(results, Mapping):
        found = results
        source = "The summary"
    else:
        path = Path(results) / "summary.json"
        found = _load(path, "Name a finished run's --out folder, or at a site node a run's folder in it.")
        source = str(path)
    if found.get("kind") == "study":
        return _checked(StudyRecord, found, source)
    if found.get("kind") == "sweep":
        raise InputError(f"{source}: lists the runs of a submitted sweep. Name one run's folder, under runs/.")
    run = _checked(Run, found, source)
    if not run.privacy:
        return run
    noise = {"noise": run.privacy.noise}
    return run.model_copy(update={"standings": [own.model_copy(update=noise) for own in run.standings]})


def read_run(results: Results) -> Run:
    if isinstance(summary := read_summary(results), StudyRecord):
        raise InputError("These are a study's results. Use plot_comparison, plot_differences or plot_sweep.")
    return summary


def read_overview(folder: Path) -> Overview:
    path = folder / overview.FILE
    return _checked(Overview, _load(path, "Name a site's own folder, such as results/sites/NAME."), str(path))


def read_site_privacy(folder: Path) -> SitePrivacy | None:
    """Only a deployed site in the rows layout has this file."""
    path = folder / PRIVACY_FILE
    if not path.exists():
        return None
    return _checked(SitePrivacy, _load(path, "Make it readable."), str(path))


def read_readability(folder: Path) -> Readability | None:
    """Only a site in the columns layout has this file."""
    path = folder / READABILITY_FILE
    return _checked(Readability, _load(path, "Make it readable."), str(path)) if path.exists() else None


def _load(path: Path, remedy: str) -> Mapping[str, Any]:
    try:
        found = json.loads(path.read_bytes(), parse_constant=_refuse)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: is damaged: {error}. Restore it, or repeat the run.") from None
    return found if isinstance(found, dict) else {}


def _refuse(constant: str) -> float:
    raise ValueError(f"{constant} is not a number")


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    # pydantic applies a configuration to a dataclass only from a type around it.
    return TypeAdapter(tuple[kind], config=ConfigDict(allow_inf_nan=False))


def _checked(kind: Callable[..., _Record], found: Mapping[str, Any], source: str) -> _Record:
    if not isinstance(number := found.get("format"), int):
        raise InputError(f"{source}: was not written by s2cfcm. Name the folder of a run's results.")
    if number > FORMAT:
        raise InputError(f"{source}: was written by a newer s2cfcm. Upgrade to draw it.")
    try:
        record: _Record = _adapter(kind).validate_python((dict(found),))[0]
    except ValidationError as error:
        mistake = error.errors()[0]
        place = ".".join(map(str, mistake["loc"][1:]))
        cause = ": ".join(filter(None, [place, mistake["msg"].removeprefix("Value error, ")]))
        raise InputError(f"{source}: is damaged: {cause}. Repeat the run.") from None
    return record
