"""What a search for scales can be told."""

from typing import Literal, Self, TypeAlias

from pydantic import ConfigDict, Field, field_validator, model_validator

from s2cfcm_common.settings.base import Settings

Grouping: TypeAlias = dict[str, list[str]]
Hierarchy: TypeAlias = list[Grouping] | list[list[float]]


class ScaleSettings(Settings):
    """The criterion, the scales on offer, and the search."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    criterion: Literal["optimal", "satisfactory", "accuracy"] | None = None
    """`optimal`: every object keeps its generalised decision. `satisfactory`: `share` of them do. `accuracy`:
    cross-validated accuracy does not fall. By default `satisfactory` if `share` is given, and otherwise `optimal`.
    """
    share: float | None = Field(default=None, gt=0, le=1)
    """ζ: the share of the objects that must keep their generalised decision; 0.95 if `satisfactory` names none."""
    folds: int = Field(default=5, ge=2, le=20)
    """How many folds the accuracy criterion cross-validates over."""
    bins: int = Field(default=16, ge=0, le=1024)
    """The bins of a numeric feature's finest scale, a power of two; 0 to keep or drop numbers as they are."""
    hierarchies: dict[str, Hierarchy] = Field(default_factory=dict)
    """By feature, from fine to coarse: groupings of its categories, or lists of cuts between its numbers."""
    search: Literal["genetic", "stepwise"] = "genetic"
    """`genetic`, in two stages, or `stepwise`, which coarsens one feature after another."""
    orders: int = Field(default=1, ge=1, le=100_000)
    """How many orders of the features stepwise search tries: the table's own, then random ones."""
    population: int = Field(default=60, ge=2, le=10_000)
    """How many choices of scales each generation holds."""
    first_generations: int = Field(default=5, ge=0, le=100_000)
    """How many generations the first stage has, whose rates are fixed."""
    generations: int = Field(default=40, ge=0, le=100_000)
    """How many generations the second stage has, whose rates adapt."""
    crossover: float = Field(default=0.8, ge=0, le=1)
    """The chance that two parents are crossed. In the second stage it falls to half for the best."""
    mutation: float = Field(default=0.1, ge=0, le=1)
    """The chance that a child's feature moves to another scale."""
    raised_mutation: float = Field(default=0.4, ge=0, le=1)
    """Stands in for `mutation` in the second stage, while the population is bunched."""
    bunching: float = Field(default=0.5, ge=0, le=1)
    """The population's likeness to its best above which mutation is raised."""
    seed: int = Field(default=0, ge=0)
    """Seeds every random choice."""

    @field_validator("bins")
    @classmethod
    def _halves_evenly(cls, value: int) -> int:
        if value == 1 or value & (value - 1):
            raise ValueError("should be 2, 4, 8, 16 and so on, or 0 for no bins")
        return value

    @model_validator(mode="after")
    def _share_is_used(self) -> Self:
        if self.criterion in ("optimal", "accuracy") and self.share is not None:
            raise ValueError(f"share belongs to the satisfactory criterion, not to {self.criterion}. Remove one")
        return self

    @property
    def required_share(self) -> float:
        return self.share or (0.95 if self.criterion == "satisfactory" else 1.0)
