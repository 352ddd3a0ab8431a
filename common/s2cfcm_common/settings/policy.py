"""What a site lets out."""

import sys
from typing import Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, PositiveInt

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.method import Layout, Method

Tool: TypeAlias = Literal["mountain", "search"]


class Policy(Settings):
    """A site's own rules. A coordinator can tighten them but never loosen them."""

    min_support: NonNegativeFloat = 3.0
    """The fewest objects that a centre, a mean or a category must be worth to leave this site."""
    min_change: NonNegativeFloat | None = None
    """A deployed site refuses a `rows` run on a table that differs from an earlier run's in fewer objects than this,
    because comparing the runs could reveal them. By default `min_support`; 0 allows any change."""
    layouts: list[Layout] = Field(default=["rows", "columns"])
    """The layouts that this site takes part in. In `columns`, memberships of single objects leave it."""
    max_rounds: PositiveInt = 2000
    """The most requests that this site answers in one run."""
    services: list[Tool] = Field(default_factory=list)
    """The tools that the coordinator may ask for. It gets only the means of groups, each worth `min_support`."""

    @property
    def least_change(self) -> float:
        return self.min_support if self.min_change is None else self.min_change

    @classmethod
    def simulating(cls, method: Method) -> Self:
        """For a simulated site, whose owner also runs the coordinator."""
        return cls(min_support=method.model.min_support, max_rounds=sys.maxsize)
