"""What a run is called, and which part of each site's table it uses."""

from typing import Annotated

from pydantic import ConfigDict, Field

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Names


class Selection(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: Annotated[str, Field(max_length=200)] = ""
    """Names the analysis in results and lists of runs."""
    features: Names = Field(default_factory=list)
    """The columns to cluster on, among those that each site allows. `*` stands for any text. By default all."""
