"""What a notebook shows of a run or a study."""

from typing import Any

from s2cfcm.experiments.tables import as_markdown, main_sheets, site_sheet
from s2cfcm.report.phrases import counted


class ShownSummary(dict[str, Any]):
    """The keys of `summary.json`. A notebook shows its main tables rather than every key."""

    def _repr_markdown_(self) -> str:
        if self.get("kind") == "study":
            ending = f"Of {self['trials']:,} trials, {self['failed']:,} failed and {self['unconverged']:,} stopped "
            return f"{as_markdown(main_sheets(self))}\n{ending}at `max_rounds`."
        ending = "Converged" if self["converged"] else "Stopped at `max_rounds`"
        line = f"{ending} after {self['rounds']} rounds, with {counted(self['clusters'], 'cluster')}."
        scored = self.get("scores", {}).get("ari") is not None
        return f"{line}\n\n{as_markdown([site_sheet(self)] if scored else [])}"
