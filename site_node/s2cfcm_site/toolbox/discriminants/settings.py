"""What training can be told."""

from typing import Annotated, Literal

from pydantic import Field

from s2cfcm_common.settings.base import Settings
from s2cfcm_site.toolbox.discriminants.model import Scheme


class TrainingSettings(Settings):
    """How to train a discriminant classifier."""

    scheme: Scheme = "maximum"
    """How the functions decide: `maximum`, `one-against-rest`, `pairwise`, `piecewise` or `threshold`."""
    margin: float = Field(default=0.0, ge=0)
    """An object is undecided unless its class wins by this much."""
    penalty: float = Field(default=0.1, gt=0)
    """The weight on the squares of the standardised coefficients."""
    parts: Literal["auto"] | Annotated[int, Field(ge=1, le=100)] = "auto"
    """The most convex parts that a class has in the piecewise scheme."""
    seed: int = Field(default=0, ge=0)
    """For the piecewise scheme's parts."""
