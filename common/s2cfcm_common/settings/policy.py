"""What a site lets out."""

import sys
from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveInt

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.method import Layout, Method, Readable
from s2cfcm_common.settings.schema import Names

Tool: TypeAlias = Literal["mountain", "search"]


class Policy(Settings):
    """A site's own rules. A coordinator can tighten them but never loosen them."""

    min_support: NonNegativeFloat = 3.0
    """The fewest objects that a centre, a count or a category of this site's own must rest on to leave it."""
    noise: Annotated[float, Field(ge=0, le=1e6)] = 1.0
    """The least noise on all that leaves this site in `rows`, in objects' worth."""
    epsilon: Annotated[float, Field(ge=1e-3, le=1e6)] | None = None
    """The differential-privacy budget ε of this site's table, over all runs. A run with no `model.epsilon` takes all
    that is left. The site then refuses `columns` and the coordinator's tools. By default none."""
    delta: Annotated[float, Field(ge=1e-30, le=0.1)] = 1e-6
    """The δ that goes with `epsilon`."""
    min_change: NonNegativeFloat | None = None
    """If set, a deployed site refuses a `rows` run on a table that differs from an earlier run's in fewer objects than
    this. By default any change is allowed, since a changed table gets new noise."""
    layouts: list[Layout] = Field(default=["rows"])
    """The layouts that this site takes part in. In `columns`, its labels and its evidence on single objects reach the
    peers that hold those objects, so it must be listed here."""
    max_readable: Readable = 0.5
    """In `columns`, the largest share of any column's variance, beyond the class, that a peer may read from all that
    this site sends in all runs. The site adds noise until that holds; 1 adds none."""
    max_rounds: PositiveInt = 2000
    """The most requests that this site answers in one run."""
    describe: Names = Field(default_factory=list)
    """Columns that a run may summarise by cluster, in Table 1 or as outcomes, but never cluster on. Features may
    always be summarised."""
    subgroups: Names | None = None
    """The only columns that a run's `subgroup` may use; `[]` for none. By default the features and `describe`."""
    min_subgroup: PositiveInt = 10
    """The fewest objects of a subgroup that this site uses. With fewer it refuses the run."""
    max_subgroups: NonNegativeInt = 20
    """How many different subgroups, or ways of joining classes and categories, this site answers for one version of
    its table. Many would average away what hides the objects between them. Under `epsilon` there is no need."""
    approval: bool = False
    """Whether each run waits for `s2cfcm approve` at this site."""
    services: list[Tool] = Field(default_factory=list)
    """The tools that the coordinator may ask for. It gets only noisy means of groups of `min_support`."""

    @classmethod
    def simulating(cls, method: Method) -> Self:
        """For a simulated site, whose owner also runs the coordinator."""
        limits = method.model.model_dump(include={"min_support", "noise", "max_readable"})
        if not method.model.min_support:
            limits["min_subgroup"] = 1
        return cls(**limits, layouts=[method.layout], max_rounds=sys.maxsize)
