"""What each tool can be told. The fields are those of its request in node.proto."""

from typing import Annotated, Literal, Self, TypeAlias, TypeVar

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from s2cfcm_common.clustering.chromosomes import CodingName, Fitness
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import validate
from s2cfcm_site.toolbox.discriminants.settings import TrainingSettings
from s2cfcm_site.toolbox.scales.settings import ScaleSettings

Options = TypeVar("Options", bound=Settings)
Request = TypeVar("Request", bound=Message)
Counts: TypeAlias = Annotated[list[PositiveInt], BeforeValidator(lambda v: v if isinstance(v, list) else [v])]

METHOD_KEYS = {
    "subtractive": {"radius", "squash", "accept", "reject", "exact_up_to"},
    "lattice": {"resolution", "alpha", "beta", "squared", "epsilon"},
}


class ClusteringOptions(Settings):
    """The defaults are the tools' own, and the tools check the ranges."""

    standardise: bool = True
    """Whether numbers are measured in standard deviations, as in a run, rather than in their own units."""
    seed: int = Field(default=0, ge=0)
    """Seeds every random choice."""


class MountainOptions(ClusteringOptions):
    method: Literal["subtractive", "lattice"] = "subtractive"
    """Whether the candidates for peaks are the objects, or the nodes of a lattice."""
    clusters: PositiveInt | None = None
    """How many peaks. By default, until they grow low."""
    low: list[float] | None = None
    """The box's least corner, in the table's units. By default the data's."""
    high: list[float] | None = None
    """Its greatest corner."""
    radius: float | None = None
    """Subtractive: a peak's reach, as a share of the box. By default 0.5, or more with over six features."""
    squash: float = 1.25
    """Subtractive: the radius of subtraction, as a multiple of `radius`."""
    accept: float = 0.5
    """Subtractive: a peak above this share of the first is always taken."""
    reject: float = 0.15
    """Subtractive: a peak below this share of the first ends the search."""
    exact_up_to: PositiveInt = 30_000
    """Subtractive: beyond this many objects, a sample of this size stands in for them."""
    resolution: Counts | None = None
    """Lattice: the nodes along every feature, or along each. By default about 50,000 in all."""
    alpha: float | None = None
    """Lattice: how fast an object's part in a height falls with distance. By default from the data's spread."""
    beta: float | None = None
    """Lattice: the same for what a peak subtracts. By default from `alpha`."""
    squared: bool = False
    """Lattice: whether distances are squared."""
    epsilon: float = 0.2
    """Lattice: a peak below this share of the first ends the search."""

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        for method, keys in METHOD_KEYS.items():
            if method != self.method and (stray := sorted(keys & self.model_fields_set)):
                raise ValueError(f"{stray[0]} belongs to the {method} method. Remove it, or choose that method")
        return self


class SearchOptions(ClusteringOptions):
    clusters: Annotated[Counts, Field(min_length=1, max_length=2)] = Field(default=[2, 10])
    """How many clusters: a number, or the least and the most."""
    coding: CodingName = "refresh"
    """What a chromosome holds. `refresh` is centres, with memberships found again before the fitness."""
    fitness: Fitness = "xie_beni"
    """What is minimised. `objective` needs one number of clusters."""
    m: float | None = None
    """The fuzzifier. By default 2, or lower if the centres would fall together."""
    population: PositiveInt = 20
    """Chromosomes in a generation."""
    generations: PositiveInt = 100
    """The most generations."""
    patience: PositiveInt = 15
    """Stop after this many generations without a gain."""
    crossover: float = 0.8
    """The chance that two parents are crossed."""
    mutation: float = 0.3
    """The chance that a child mutates."""
    polish: bool = True
    """Whether to run FCM from the winner, and keep that if it is fitter."""


class ScalesOptions(ScaleSettings):
    name: str | None = None
    """Store the scales under this name."""
    overwrite: bool = False
    """Whether to replace scales of that name."""


class TrainOptions(TrainingSettings):
    name: str
    """Store the classifier under this name."""
    overwrite: bool = False
    """Whether to replace a classifier of that name."""
    run: str | None = None
    """A finished run, or `latest`, whose memberships stand in for the labels."""


def options_of(request: Message, kind: type[Options]) -> Options:
    try:
        return validate(MessageToDict(request, preserving_proto_field_name=True), kind, request.DESCRIPTOR.name)
    except ValueError as error:  # protobuf's own, for a number in `hierarchies` that is not finite
        raise InputError(str(error)) from None


def request_of(options: Settings, kind: type[Request]) -> Request:
    try:
        return ParseDict(options.model_dump(mode="json", exclude_defaults=True), kind())
    except ParseError as error:
        raise InputError(f"{error} Give a smaller number.") from None
