"""A study's results as the summary holds them. None is a figure that is suppressed, lost in the noise or undefined."""

from typing import Literal, Self, TypeAlias

from pydantic import BaseModel, ConfigDict, model_validator

Group: TypeAlias = int | Literal["all"]
Role: TypeAlias = Literal["feature", "described"]


class SummaryPart(BaseModel):
    model_config = ConfigDict(frozen=True, allow_inf_nan=False, defer_build=True)


class Table1Row(SummaryPart):
    variable: str
    level: str | None = None
    cluster: Group
    n: int | None = None
    missing: int | None = None
    mean: float | None = None
    sd: float | None = None
    q1: float | None = None
    median: float | None = None
    q3: float | None = None
    share: float | None = None
    count: int | None = None
    smd: float | None = None
    role: Role = "feature"
    site: str | None = None


class ClusterEstimate(SummaryPart):
    cluster: Group
    n: int | None = None
    events: int | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


class SiteEstimates(SummaryPart):
    site: str
    clusters: list[ClusterEstimate]


class HypothesisTest(SummaryPart):
    name: str
    statistic: float
    df: int
    p: float


class Heterogeneity(HypothesisTest):
    i2: float


class SurvivalCurve(SummaryPart):
    cluster: int
    time: list[float]
    at_risk: list[int | None]
    survival: list[float | None]
    low: list[float | None]
    high: list[float | None]

    @model_validator(mode="after")
    def _of_one_length(self) -> Self:
        if len({len(own) for own in (self.time, self.at_risk, self.survival, self.low, self.high)}) > 1:
            raise ValueError("a curve's lists differ in length")
        return self


class OutcomeResult(SummaryPart):
    outcome: str
    kind: Literal["rate", "mean", "survival"]
    time: str | None = None
    level: str | None = None
    reference: int | None = None
    site: str | None = None
    clusters: list[ClusterEstimate]
    overall: ClusterEstimate
    by_site: list[SiteEstimates] = []
    test: HypothesisTest | None = None
    adjusted_test: HypothesisTest | None = None
    heterogeneity: Heterogeneity | None = None
    curves: list[SurvivalCurve] = []


class Finding(SummaryPart):
    """A note, as a record."""

    site: str | None = None
    kind: str = "data"
    severity: Literal["warning", "info"] = "info"
    text: str


class ClusterTables(SummaryPart):
    table1: list[Table1Row] = []
    outcomes: list[OutcomeResult] = []
    findings: list[Finding] = []

    def with_findings(self, first: list[Finding]) -> Self:
        return self.model_copy(update={"findings": first + self.findings})


class SiteAgreement(SummaryPart):
    site: str
    agreement: float | None


class Resampling(SummaryPart):
    resamples: int
    without_site: list[SiteAgreement] = []


class ModelFit(SummaryPart):
    certainty: float
    untypical: float


class SharePair(SummaryPart):
    cluster: int
    original: float
    here: float


class ProfileAgreement(SummaryPart):
    cluster: int
    correlation: float | None


class FitPair(SummaryPart):
    original: ModelFit | None
    here: ModelFit | None


class OutcomeAgreement(HypothesisTest):
    outcome: str


class ExternalValidation(SummaryPart):
    """A frozen model at other sites, beside the run that fitted it."""

    run: str
    name: str
    sites: list[str]
    shares: list[SharePair]
    shares_test: HypothesisTest | None
    profiles: list[ProfileAgreement]
    fit: FitPair
    agreement: list[OutcomeAgreement]
    table1: list[Table1Row]
    outcomes: list[OutcomeResult]
