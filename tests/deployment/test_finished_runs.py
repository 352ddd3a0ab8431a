import pytest

from s2cfcm import RunError
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site.source import OnDisk


def test_a_coordinator_cannot_replace_a_finished_run_by_reusing_its_name(tmp_path):
    (tmp_path / "old").mkdir()
    (tmp_path / "old/summary.json").write_text("{}")
    with pytest.raises(RunError, match="will not replace it"):
        OnDisk(tmp_path / "table.csv", Schema(), tmp_path.joinpath).deliver("old", None)
