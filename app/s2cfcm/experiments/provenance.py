"""What it takes to repeat an experiment: its resolved settings, versions and data digests."""

import hashlib
import json
import platform
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from s2cfcm.experiments.sources import Sources
from s2cfcm_common.settings.loading import dump
from s2cfcm_common.settings.sweeps import Design

FORMAT = 1
_NAME = "provenance.json"
_PACKAGES = ("s2cfcm", "numpy", "numba", "scipy", "polars", "scikit-learn")


@dataclass(frozen=True)
class Provenance:
    resolved: dict[str, Any]
    digests: dict[str, str]

    @classmethod
    def of(cls, design: Design, sources: Sources) -> Self:
        digests: dict[str, str] = {}
        for setting in design.settings:
            sources.digests(setting.study, digests)
        return cls(design.resolved(), digests)

    @property
    def fingerprint(self) -> str:
        """Equal for two runs whose trials can stand in for each other."""
        return hashlib.sha256(json.dumps([self.resolved, self.digests, _versions()["s2cfcm"]]).encode()).hexdigest()

    def write(self, folder: Path) -> None:
        (folder / "experiment.yaml").write_text(dump(self.resolved), encoding="utf-8")
        record = {"format": FORMAT, "experiment": self.fingerprint, "versions": _versions(), "sha256": self.digests}
        (folder / _NAME).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")

    def is_recorded_in(self, folder: Path) -> bool:
        """Whether a folder's record is of this very experiment, on the same data."""
        return bool(_recorded(folder).get("experiment") == self.fingerprint)

    def changes_since(self, folder: Path) -> list[str]:
        """Notes on the data that differ from those recorded in a folder, if it has a record."""
        before = _recorded(folder).get("sha256", {})
        changed = [name for name, digest in self.digests.items() if before.get(name, digest) != digest]
        return [f"{name} has changed since the run in {folder}, so the numbers may differ." for name in changed]


@cache
def _versions() -> dict[str, str]:
    system = {"python": platform.python_version(), "system": f"{platform.system()} {platform.machine()}"}
    return {name: version(name) for name in _PACKAGES} | system


def _recorded(folder: Path) -> dict[str, Any]:
    try:
        record = json.loads((folder / _NAME).read_bytes())
    except (OSError, ValueError):
        return {}
    return record if isinstance(record, dict) and isinstance(record.get("sha256"), dict) else {}
