"""A folder of results in, its reports out."""

import json
from pathlib import Path

from s2cfcm.report.page import Answer, page
from s2cfcm_common.storage import whole_file


def write_report(folder: str | Path) -> Path:
    """Draw `report.html` from the files in a results folder, and return its path."""
    path = Path(folder) / "report.html"
    summary = json.loads(path.with_name("summary.json").read_bytes())
    answers = (
        [Answer("Did it converge?", "Yes" if summary["converged"] else "No", "")] if "converged" in summary else []
    )
    with whole_file(path) as draft:
        draft.write_text(page("Results", "", answers, [], ""), encoding="utf-8")
    return path
