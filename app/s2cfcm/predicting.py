"""The work of `s2cfcm predict`: new objects under a saved model."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from s2cfcm import display
from s2cfcm.report.phrases import counted, percent
from s2cfcm_common.errors import InputError
from s2cfcm_common.logs import printable
from s2cfcm_common.names import listed
from s2cfcm_common.scratch import blocks
from s2cfcm_common.settings.experiment import TableSettings
from s2cfcm_common.settings.loading import settle
from s2cfcm_common.storage import whole_file
from s2cfcm_site.model import SiteModel
from s2cfcm_site.preparing.describing import level_counts
from s2cfcm_site.preparing.encoding import recode
from s2cfcm_site.preparing.new_site import at_new_site, on_fit, on_removed
from s2cfcm_site.preparing.novelty import unlike_training
from s2cfcm_site.results import MODEL_FILE, SiteResult
from s2cfcm_site.tables import Coded, open_table

_MAX_CLASSES = 20


def find_model(path: Path) -> Path:
    """The model's file, given that, its folder, or a folder of runs: a site's or a submitted sweep's."""
    if not path.is_dir():
        return path
    if (path / MODEL_FILE).exists():
        return path / MODEL_FILE
    if sites := sorted(found.parent.name for found in path.glob(f"sites/*/{MODEL_FILE}")):
        raise InputError(
            f"{path} holds a model for each of the sites {listed(sites)}. Name one, such as {path / 'sites' / sites[0]}"
        )
    runs = sorted(path.glob(f"[!.]*/{MODEL_FILE}"))  # their names sort by time
    runs = runs or sorted(path.glob(f"runs/*/{MODEL_FILE}"))
    if len(runs) > 1:
        raise InputError(f"{path} holds {len(runs):,} runs. Name one, such as {runs[-1].parent}")
    return runs[0] if runs else path / MODEL_FILE


def predict(model_file: Path, table_file: Path, out: Path, overrides: Sequence[str], fit_offsets: bool = False) -> None:
    model, schema = SiteModel.load(model_file)
    settings = settle({"schema": schema.model_dump()}, TableSettings, str(model_file), overrides)
    with display.working("Reading the table, and placing its objects."):
        table = model.read(table_file, settings.table_schema, open_table)
        encoded = model.encode(table)
        notes = unlike_training(table, model)
        if fit_offsets:
            model, offsets = at_new_site(model, encoded)
            notes.append(on_removed(offsets, table.rows))
        notes += on_fit(model, encoded, None if fit_offsets else "--fit-offsets")
        result = SiteResult(table, model, model.memberships(encoded), replace(encoded.tiles, missing=encoded.missing))
        with whole_file(out) as draft:
            result.write_memberships(draft)
    for note in (*notes, *encoded.notes()):
        display.say(f"Note: {printable(note)}")
    if result.predicted:
        _show_classes(model, result.predicted)
        if table.labels:
            _show_accuracy(table.labels, result.predicted)
    print(f"Wrote the memberships of {counted(table.rows, 'object')} to {out}")


def _show_classes(model: SiteModel, predicted: Coded) -> None:
    """Also the key to the file, whose columns are named by cluster."""
    rows = [
        [name, f"{count:,}", " + ".join(f"cluster_{k}" for k in np.flatnonzero(model.clusters.classes == code))]
        for code, (name, count) in enumerate(zip(predicted.levels, level_counts(predicted), strict=True))
    ]
    title = "Classes" if len(rows) <= _MAX_CLASSES else f"The first {_MAX_CLASSES} of {len(rows):,} classes"
    display.show_table(title, ["predicted", "objects", "column of memberships"], rows[:_MAX_CLASSES])


def _show_accuracy(labels: Coded, predicted: Coded) -> None:
    labelled = sum(level_counts(labels))
    if not labelled:
        return
    given = recode(labels, predicted.levels, len(labels.codes))
    right = sum(int(np.count_nonzero(given[block] == predicted.codes[block])) for block in blocks(len(given)))
    print(f"It agrees with {right:,} of the table's {counted(labelled, 'label')} ({percent(right / labelled)}).")
