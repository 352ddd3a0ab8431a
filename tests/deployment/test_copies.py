import json

import numpy as np
import pytest

from federations import blobs
from s2cfcm import S2CFCM
from s2cfcm.deployment import copies
from s2cfcm.report import write_report
from s2cfcm.summary import write_summary


@pytest.mark.parametrize("layout", ["rows", "columns"])
def test_a_sites_copy_names_few_sites_and_keeps_the_totals(layout, monkeypatch, tmp_path):
    federation = blobs(layout, [60] * 7, apart=6)
    summary = S2CFCM(layout).fit(federation.tables, federation.labels).summary_
    assert copies.copy_for(summary, 5) == summary

    monkeypatch.setattr(copies, "MAX_NAMED", 4)
    copy = json.loads(json.dumps(copies.copy_for(summary, 5)))
    *named, others = copy["sites"]
    favourites = np.argsort(-np.array(summary["beta"][5]), kind="stable")[:2]
    assert (named, others) == ([f"site{k}" for k in sorted([5, *favourites])], "4 others")
    assert sum(copy["beta"][named.index("site5")]) == pytest.approx(1)
    assert sum(copy["objects"]) == (420 if layout == "rows" else 240)
    write_summary(copy, tmp_path)
    write_report(tmp_path)
    assert "4 others" in (tmp_path / "report.html").read_text()
