"""`summary.json` of one run, as it is written and as it is read. docs/reference/results.md says what each key holds.

A key that an earlier release lacked has a default.
"""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field

from s2cfcm_common.analysis.records import (
    ExternalValidation,
    Finding,
    ModelFit,
    OutcomeResult,
    Resampling,
    SummaryPart,
    Table1Row,
)
from s2cfcm_common.errors import InputError

FORMAT = 1


class OpenPart(SummaryPart):
    """Keeps the keys that it does not know."""

    model_config = ConfigDict(extra="allow")


class SiteDiagnostics(OpenPart):
    """How a site fared on held-out labels. None where there are too few to tell."""

    suspect: bool = False
    tested: int = 0
    accuracy_alone: float | None = None
    accuracy_together: float | None = None
    contribution: float | None = None
    kept_own_model: bool = False


class StandingEntry(SiteDiagnostics):
    influence: float
    expected_influence: float
    gain: float | None = None


class HistoryEntry(OpenPart):
    stage: str
    objective: float
    terms: dict[str, float]
    seconds: float
    bytes: int
    restarted: bool
    influence: list[float]


class EvidenceEntry(OpenPart):
    clusters: int
    bic: float


class ColumnEntry(OpenPart):
    name: str
    kind: str
    zero_inflated: bool
    placeholders: list[float]
    weight: float
    by_row: bool


class ClassPerformance(OpenPart):
    """One class against the rest. None where its labels are too few."""

    name: str
    share: float  # of the labelled classes' objects, by the model
    tested: int
    sensitivity: float | None
    specificity: float | None
    auc: float | None


class Performance(OpenPart):
    """How the federation does on held-out labels. Accuracy and baseline weight each class by its share."""

    tested: int
    accuracy: float
    baseline: float  # of always naming the largest class
    classes: list[ClassPerformance]


class DifferenceEntry(OpenPart):
    site: str
    feature: str
    offset: float
    deviations: float
    factor: float | None
    removed: bool


class PrivacyEntry(OpenPart):
    noise: float
    guaranteed: bool
    epsilon: float | None
    delta: float


class TrafficEntry(OpenPart):
    up: int
    down: int
    messages: int


class FederationEntry(OpenPart):
    objects: int
    labelled: int
    sizes: list[int]


class RunSummary(OpenPart):
    format: int = FORMAT
    version: str = ""
    run: str
    name: str = ""
    layout: Literal["rows", "columns"]
    method: str
    settings: dict[str, Any]
    converged: bool
    rounds: int
    exchanges: int = 0
    bytes: int
    sites: list[str]
    objects: list[int]
    labelled: list[int]
    classes: list[str]
    clusters: int
    cluster_classes: list[str | None]
    cluster_names: list[str | None] = Field(default_factory=list)
    sizes: list[list[int]]
    federation: FederationEntry | None = None
    notes: list[str]
    findings: list[Finding] = Field(default_factory=list)
    evidence: list[EvidenceEntry] = Field(default_factory=list)
    stability: list[float] | None = None
    resampling: Resampling | None = None
    site_nmi: float | None = None
    fit: ModelFit | None = None
    performance: Performance | None = None
    privacy: PrivacyEntry | None = None
    outcomes: list[OutcomeResult] = Field(default_factory=list)
    table1: list[Table1Row] = Field(default_factory=list)
    validation: ExternalValidation | None = None
    features: list[str]
    feature_means: list[float]
    feature_units: list[float]
    columns: list[ColumnEntry] = Field(default_factory=list)
    profiles: list[list[float]]
    differences: list[DifferenceEntry] = Field(default_factory=list)
    model: dict[str, Any]
    validity: dict[str, float | None]
    standings: list[StandingEntry]
    beta: list[list[float]]
    traffic: dict[str, TrafficEntry]
    history: list[HistoryEntry]

    @classmethod
    def of_rows_run(cls, folder: Path, setting: str) -> Self:
        """The earlier run in a folder that this `setting` names."""
        remedy = "Name the results of one run in the rows layout."
        try:
            summary = cls.model_validate_json((folder / "summary.json").read_bytes())
        except (OSError, ValueError):
            raise InputError(f"{setting}: {folder} holds no readable summary.json of a run. {remedy}") from None
        if summary.format > FORMAT:
            raise InputError(f"{setting}: a later version of s2cfcm wrote the results in {folder}. Upgrade this one.")
        if summary.layout != "rows":
            raise InputError(f"{setting}: the run in {folder} is of the columns layout. {remedy}")
        return summary

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(exclude=None if self.federation else {"federation"})

    def chosen(self, *keys: str) -> Mapping[str, Any]:
        """Those of these settings that the run gave."""
        return {key: self.settings[key] for key in keys if key in self.settings}
