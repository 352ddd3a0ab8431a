"""The method and its model: all that the coordinator needs to know."""

from pathlib import Path
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import (
    ConfigDict,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    PositiveInt,
    ValidationInfo,
    field_validator,
)

from s2cfcm_common.settings.analysis import Analysis
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import FilePath
from s2cfcm_common.settings.selection import Selection

MAX_CLUSTERS = 1000
MAX_SITES = 2000

Layout: TypeAlias = Literal["rows", "columns"]
Metric: TypeAlias = Literal["mahalanobis", "diagonal", "euclidean", "cluster_diagonal", "cluster_mahalanobis"]
Init: TypeAlias = Literal["mountain", "genetic"]
Precision: TypeAlias = Literal["float32", "float64"]
Clusters: TypeAlias = Annotated[int, Field(ge=1, le=MAX_CLUSTERS)] | Literal["auto"]
Readable: TypeAlias = Annotated[float, Field(ge=0.01, le=1)]
Peers: TypeAlias = dict[str, list[str] | dict[str, NonNegativeFloat]] | list[list[NonNegativeFloat]]


class Model(Settings):
    """The constants of the objective. Those left empty are chosen from the data."""

    model_config = ConfigDict(coerce_numbers_to_str=True)  # classes may be named 0 and 1

    supervision: Annotated[float, Field(ge=0, le=1e9)] | None = None
    """α: a labelled object weighs 1 + α. 0 uses labels only for the start. By default chosen from the data."""
    label_noise: Annotated[float, Field(ge=1e-300, lt=0.5)] | None = None
    """ε: the share of a label's belief that goes to other classes. By default almost 0 in rows, else 0.001."""
    fuzziness: Annotated[float, Field(ge=1e-6, le=1e6)] | None = None
    """λ: the weight of entropy, in nats. By default 1 in rows, then calibrated if there are labels. In columns it is
    sites^−¾, or 1/sites without labels."""
    self_trust: Annotated[float, Field(ge=0, le=1)] = 0.3
    """The least weight κ that a site's view gives to its own data."""
    selectivity: Annotated[float, Field(ge=0, le=1e9)] | None = None
    """δ: how sharply β follows disagreement; 0 keeps it at its prior. By default 4/features in rows. In columns it is
    2, or 0.25 without labels."""
    max_influence: Annotated[float, Field(ge=1)] = 2.0
    """The most that a peer may weigh, as a multiple of its prior."""
    peers: Peers | None = None
    """β's prior ρ: for each site a list of its peers or their weights, or a whole matrix. The pooled
    model rests on all sites, whatever it says."""
    metric: Metric | None = None
    """The covariance Σ that the clusters share: a full one, a variance for each feature, or one for all.
    In rows, the last two give each cluster its own. By default chosen from the data."""
    shrinkage: Annotated[float, Field(ge=0, le=1e9)] | None = None
    """ν: pulls Σ towards a sphere, so that constant or surplus features do no harm. By default chosen from the data."""
    prototypes: Annotated[int, Field(ge=1, le=64)] | None = None
    """The most prototypes for each labelled class in the final blend; 1 turns it off.
    By default chosen from the data."""
    prevalence: dict[str, Annotated[float, Field(gt=0, lt=1)]] | None = None
    """In rows, each class's share of all objects, where the labels are no random sample. One class may be left out.
    By default the labels' shares, unless the objects show otherwise."""
    min_support: NonNegativeFloat = 3.0
    """The fewest objects that a site's own centre, count or category must rest on. A deployed site may demand more."""
    noise: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    """In rows, the least noise on all that leaves a site, in objects' worth. A deployed site may demand more."""
    epsilon: Annotated[float, Field(ge=1e-3, le=1e6)] | None = None
    """In rows, the run's differential-privacy budget ε, for adding or removing one object. By default none."""
    delta: Annotated[float, Field(ge=1e-30, le=0.1)] = 1e-6
    """The δ that goes with `epsilon`."""
    max_readable: Readable = 0.5
    """In columns, `policy.max_readable` for simulated sites and new kits. A deployed site keeps to its own."""


class Method(Analysis, Selection):
    """What to compute."""

    layout: Layout
    """`rows`: sites hold the same features of different objects. `columns`: different features of the same objects."""
    method: Literal["joint", "induced"] = "joint"
    """`joint`, one objective for the federation, or `induced`, the baseline from the literature (rows only)."""
    clusters: Clusters = "auto"
    """How many clusters. With labels, at least one for each class; the rest are for groups that nobody labelled."""
    seed: Annotated[int, Field(ge=0, lt=2**32)] = 0
    """Seeds every random choice."""
    model: Model = Model()
    """The constants of the objective."""
    init: Init = "mountain"
    """How starting centres are found where labels give none: at peaks of density, or by a genetic search."""
    tolerance: PositiveFloat = 1e-4
    """A stage has converged when J falls by less than this, or than its noise."""
    max_rounds: PositiveInt = 200
    """The most rounds in each stage."""
    precision: Precision = "float64"
    """The arithmetic at the sites. `float32` halves their memory and time."""
    apply: FilePath | None = None
    """The results of an earlier run. Nothing is fitted: its model scores the sites' present tables. In rows these may
    be other sites, and their clusters and outcomes are compared with that run's."""
    numbered_as: FilePath | None = None
    """In rows without labels, the results of an earlier run, whose numbers and names go to the clusters that match."""

    @field_validator("numbered_as")
    @classmethod
    def _numbering_needs_rows(cls, folder: Path | None, info: ValidationInfo) -> Path | None:
        if folder and info.data.get("layout") == "columns":
            raise ValueError("exists only for layout: rows")
        return folder

    @field_validator("method")
    @classmethod
    def _induced_needs_rows(cls, method: str, info: ValidationInfo) -> str:
        if method == "induced" and info.data.get("layout") == "columns":
            raise ValueError("exists only for layout: rows; use joint")
        if method == "induced" and (info.data.get("describe") or info.data.get("outcomes")):
            raise ValueError("is a baseline that gives no Table 1 or outcomes; use joint")
        return method

    @field_validator("model")
    @classmethod
    def _model_suits_layout(cls, model: Model, info: ValidationInfo) -> Model:
        if info.data.get("layout") == "columns" and model.epsilon:
            raise ValueError("`epsilon` exists only for layout: rows, since columns sends each object's memberships")
        if info.data.get("layout") == "columns" and model.prevalence:
            raise ValueError("`prevalence` exists only for layout: rows; remove it")
        if info.data.get("layout") == "columns" and str(model.metric).startswith("cluster_"):
            raise ValueError(f"`metric: {model.metric}` exists only for layout: rows; use a shared one")
        return model

    def essentials(self) -> dict[str, Any]:
        """The settings that decide a result, less those at their defaults and those that a subclass adds."""
        return self.model_dump(mode="json", include=set(Method.model_fields), exclude_defaults=True)
