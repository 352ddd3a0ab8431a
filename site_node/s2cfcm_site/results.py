"""What a run leaves at a site."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from s2cfcm_common.arrays import Floats
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.mixture.untypicality import untypicality
from s2cfcm_common.settings.schema import Schema
from s2cfcm_site import overview
from s2cfcm_site.columns.joint import JointModel
from s2cfcm_site.model import SiteModel
from s2cfcm_site.overview_statistics import make_overview
from s2cfcm_site.scorers import MixtureScorer
from s2cfcm_site.tables import Coded, Table, write_memberships

TRANSCRIPT_FILE = "transcript.npz"
MODEL_FILE = "model.npz"
PRIVACY_FILE = "privacy.json"


@dataclass(frozen=True)
class SiteResult:
    table: Table  # for its ids and labels
    model: SiteModel
    memberships: Floats  # (objects, clusters), in the table's order
    tiles: Tiles  # the objects on the scale of the model's scorer; a mixture's with their missing cells
    privacy: Mapping[str, Any] | None = None  # from a deployed site's ledger
    joint: JointModel | None = None  # only in the columns layout
    readability: Mapping[str, Any] | None = None  # likewise
    transcript: Mapping[str, Floats] | None = None

    @cached_property
    def predicted(self) -> Coded | None:
        return self.model.predicted(self.memberships, self.tiles.stored)

    @cached_property
    def untypicality(self) -> Floats | None:
        return untypicality_under(self.model, self.tiles)

    def write_memberships(self, path: Path) -> None:
        names = [f"cluster_{number}" for number in range(self.memberships.shape[1])]
        write_memberships(path, self.table, self.memberships, names, self.predicted, self.untypicality)

    def write(self, folder: Path, schema: Schema) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.write_memberships(folder / "memberships.csv")
        self.model.save(folder / MODEL_FILE, schema)
        make_overview(self.table, self.model, self.memberships, self.tiles).save(folder / overview.FILE)
        if self.privacy:
            _write_json(folder / PRIVACY_FILE, self.privacy)
        if self.joint:
            self.joint.save(folder)
        if self.readability:
            _write_json(folder / overview.READABILITY_FILE, self.readability)
        if self.transcript:
            np.savez(folder / TRANSCRIPT_FILE, allow_pickle=False, **self.transcript)


def _write_json(path: Path, content: Mapping[str, Any]) -> None:
    path.write_text(json.dumps(content, indent=1) + "\n", encoding="utf-8")


def untypicality_under(model: SiteModel, tiles: Tiles) -> Floats | None:
    """Return (objects,) scores from 0 to 1, or None under a linear model, which has no likelihood."""
    if not isinstance(model.scorer, MixtureScorer):
        return None
    return untypicality(tiles, model.scorer.predictor.mixture, model.scorer.features)
