import pytest

from s2cfcm_coordinator.driver import State


@pytest.fixture(autouse=True)
def same_run(monkeypatch):
    """Under a budget the noise follows from the run's name, which is otherwise random."""
    monkeypatch.setattr(
        State, "begin", classmethod(lambda cls, sites, notes=(): cls("run", tuple(sites), tuple(notes)))
    )
