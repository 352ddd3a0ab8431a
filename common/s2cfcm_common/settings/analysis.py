"""What a run reports of its clusters."""

from pydantic import Field

from s2cfcm_common.settings.base import Settings
from s2cfcm_common.settings.schema import Names


class Analysis(Settings):
    describe: Names = Field(default_factory=list)
    """Columns for Table 1 that are not features."""

    @property
    def described(self) -> tuple[str, ...]:
        """The columns that are summarised by cluster, and are never features."""
        return tuple(self.describe)
