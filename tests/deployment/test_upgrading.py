"""A federation that version 0.1.0 set up goes on: its kits, its ledgers and its unfinished run."""

import shutil
from pathlib import Path

import numpy as np

from deployment.federations import SITES
from formats.write import STORED
from s2cfcm_coordinator.checkpoints import BEGUN_AGAIN

KITS = Path(__file__).with_name("stored") / "kits-0.1.0"  # their settings; certificates are made as they were then


def test_old_kits_ledgers_and_checkpoints(deployment):
    shutil.copy(KITS / "coordinator.yaml", deployment.file())
    (deployment.out / "checkpoint").mkdir(parents=True)
    shutil.copy(STORED / "checkpoint-1/rows/state.npz", deployment.out / "checkpoint")
    for name in SITES:
        shutil.copy(KITS / "site.yaml", deployment.file(name))
        (deployment.folder / name).mkdir()
        shutil.copy(STORED / "ledger-1/ledger.npz", deployment.folder / name)
        deployment.site(name, data=deployment.folder / f"{name}.csv", coordinator=deployment.address)
    deployment.coordinator(listen=deployment.address).ends(2, "unfinished run", "--resume")
    coordinator = deployment.coordinator("--resume", listen=deployment.address)
    coordinator.ends(0)

    found = deployment.results()
    assert coordinator.events(BEGUN_AGAIN)
    assert BEGUN_AGAIN in found["summary"]["notes"]
    assert all(found[name] == deployment.expected[name] for name in SITES)
    assert deployment.privacy("north")["unaccounted_tables"] == 1
    with np.load(deployment.folder / "north/ledger.npz") as now, np.load(STORED / "ledger-1/ledger.npz") as before:
        assert now["format"] == 2
        assert (now["tables"] == before["tables"]).all()
