"""What each tool can be told. The fields are those of its request in node.proto."""

from typing import Annotated, Literal, Self, TypeAlias, TypeVar

from google.protobuf.json_format import MessageToDict, ParseDict, ParseError
from google.protobuf.message import Message
from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.loading import validate
from s2cfcm_site.toolbox.codings import CodingName, Fitness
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
    """Whatever is left as None takes the tool's own default, and the tool checks the ranges."""

    standardise: bool = True
    """Whether numbers are measured in standard deviations, as in a run, rather than in their own units."""
    seed: int = Field(default=0, ge=0)


class MountainOptions(ClusteringOptions):
    method: Literal["subtractive", "lattice"] = "subtractive"
    clusters: PositiveInt | None = None
    low: list[float] | None = None
    high: list[float] | None = None
    radius: float | None = None
    squash: float | None = None
    accept: float | None = None
    reject: float | None = None
    exact_up_to: PositiveInt | None = None
    resolution: Counts | None = None
    alpha: float | None = None
    beta: float | None = None
    squared: bool | None = None
    epsilon: float | None = None

    @model_validator(mode="after")
    def _keys_suit_the_method(self) -> Self:
        for method, keys in METHOD_KEYS.items():
            if method != self.method and (stray := sorted(keys & self.model_fields_set)):
                raise ValueError(f"{stray[0]} belongs to the {method} method. Remove it, or choose that method")
        return self


class SearchOptions(ClusteringOptions):
    clusters: Annotated[Counts, Field(min_length=1, max_length=2)] | None = None
    coding: CodingName | None = None
    fitness: Fitness | None = None
    m: float | None = None
    population: PositiveInt | None = None
    generations: PositiveInt | None = None
    patience: PositiveInt | None = None
    crossover: float | None = None
    mutation: float | None = None
    polish: bool | None = None


class ScalesOptions(ScaleSettings):
    name: str | None = None
    overwrite: bool = False


class TrainOptions(TrainingSettings):
    name: str
    overwrite: bool = False
    run: str | None = None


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
