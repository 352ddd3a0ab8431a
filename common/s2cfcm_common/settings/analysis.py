"""What a run reports of its clusters."""

from typing import Annotated

from pydantic import BeforeValidator, ConfigDict, Field

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Names

MAX_OUTCOMES = 100
MAX_RESAMPLES = 10_000


class Event(Settings):
    """An outcome that happens or does not, with or without the time until it does."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    event: Annotated[str, Field(min_length=1)]
    """The column that says whether it happened."""
    time: str = ""
    """The column of follow-up times: until the event, or until the object was last seen without it."""
    level: str = ""
    """The value that means it happened. By default a word such as yes or dead, 1 of 0 and 1, or 2 of 1 and 2. For
    numbers, `not 0` means any other value."""


def _listed(value: object) -> object:
    return [value] if isinstance(value, str | dict) else value


class Analysis(Settings):
    describe: Names = Field(default_factory=list)
    """Columns for Table 1 that are not features. `*` stands for any text."""
    outcomes: Annotated[list[str | Event], BeforeValidator(_listed), Field(max_length=MAX_OUTCOMES)] = Field(
        default_factory=list
    )
    """Columns to compare between the clusters, which are never features. A yes/no column gives rates, any other number
    means, and `{time: days, event: died}` survival."""
    table1: bool = True
    """Whether to describe the clusters in Table 1. Under `epsilon` that takes a part of the budget."""
    stability: Annotated[int, Field(ge=0, le=MAX_RESAMPLES)] = 100
    """In rows without labels, how many resamples judge the clusters' stability; 0 for none."""
    cluster_names: Names = Field(default_factory=list)
    """A name for each cluster, from cluster 0 on, for the report and its tables."""

    @property
    def described(self) -> tuple[str, ...]:
        """The columns that are summarised by cluster, and are never features."""
        of_outcomes = ([own] if isinstance(own, str) else [own.event, own.time] for own in self.outcomes)
        return tuple(dict.fromkeys([*self.describe, *(name for names in of_outcomes for name in names if name)]))
