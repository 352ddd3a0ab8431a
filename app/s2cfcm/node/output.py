"""What the tools found, for the terminal and for files."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import polars as pl
from google.protobuf.json_format import MessageToDict

from s2cfcm.display import say, show_table
from s2cfcm_common.logs import printable
from s2cfcm_common.storage import whole_file
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.classifying import unpacked
from s2cfcm_site.tables.memberships import inert

_MAX_FEATURES = 40
_MAX_CLUSTERS = 8


def show(update: wire.Update, as_json: bool) -> None:
    result = getattr(update, str(update.WhichOneof("result")))
    if as_json:
        plain = MessageToDict(result, always_print_fields_with_no_presence=True, preserving_proto_field_name=True)
        print(json.dumps(plain, indent=1))
    elif isinstance(result, wire.Peaks):
        first = {"height": [f"{peak.height:.5g}" for peak in result.peaks]}
        if result.peaks[0].id:
            ids = [peak.id for peak in result.peaks]
            # A table with no ids is answered with row numbers, and the reply does not say which these are.
            first["id or row" if all(map(str.isdigit, ids)) else "id"] = ids
        title = f"Peaks: {len(result.peaks)}" + ("" if result.exact else ", found on a sample")
        _show_centres(title, first, result.coordinates, [peak.centre for peak in result.peaks])
    elif isinstance(result, wire.Clustering):
        title = (
            f"Clusters: {len(result.clusters)}, with fitness {result.fitness:.5g} at m = {result.m:g}, "
            f"after {len(result.history) - 1} generations"
        )
        sizes = {"objects": [f"{cluster.objects:,}" for cluster in result.clusters]}
        _show_centres(title, sizes, result.coordinates, [cluster.centre for cluster in result.clusters])
    elif isinstance(result, wire.ChosenScales):
        kept = [[own.feature, f"{own.level} of {own.finest}"] for own in result.levels if own.level]
        show_table(f"Features kept: {len(kept)} of {len(result.levels)}", ["feature", "level"], kept)
        print(f"Granularity {result.granularity:g}; score {result.score:.4g}, of {result.required:.4g} required.")
        print(f"To use them, set schema.scales to {result.file}" if result.file else "Pass --name to store them.")
    else:
        taught = result.training
        print(
            f"Trained {result.name!r} ({result.scheme}, {len(result.classes)} classes). Of its {taught.objects:,} "
            f"training objects, {taught.right:,} are right and {taught.undecided:,} undecided.\n"
            f"It is in {result.file}. To use it, pass --model {result.name} to `s2cfcm node classify`."
        )
    for note in update.notes:
        say(f"Note: {printable(note)}")


def show_answers(answers: Mapping[str, Any], as_json: bool) -> None:
    if as_json:
        print(json.dumps(answers, indent=1))
        return
    for site, answer in answers.items():
        clusters = answer["clusters"]
        sizes = [f"{own['objects']:,}" for own in clusters]
        centres = [own["centre"] for own in clusters]
        _show_centres(f"Clusters at {site}: {len(clusters)}", {"objects": sizes}, answer["coordinates"], centres)


def _show_centres(
    title: str, first: Mapping[str, Sequence[str]], names: Sequence[str], centres: Sequence[Sequence[float]]
) -> None:
    """A column for each centre, since features' names are long and many."""
    rows = [[name, *cells[:_MAX_CLUSTERS]] for name, cells in first.items()]
    for place, name in enumerate(names[:_MAX_FEATURES]):
        rows.append([name, *(f"{centre[place]:.4g}" for centre in centres[:_MAX_CLUSTERS])])
    show_table(title, ["cluster", *map(str, range(len(centres))[:_MAX_CLUSTERS])], rows)
    if len(names) > _MAX_FEATURES or len(centres) > _MAX_CLUSTERS:
        print(f"Pass --json for all {len(centres)} centres in all {len(names)} features.")


def write_decisions(path: Path, replies: Sequence[wire.Classified], ids: pl.Series | None) -> None:
    """One row for each object, in input order. `ids` are the caller's, if it sent the objects."""
    predicted, margins = unpacked(replies)
    if ids is None:
        ids = pl.Series([name for reply in replies for name in reply.ids], dtype=pl.String)
    columns = {
        "id": inert(ids) if len(ids) else pl.int_range(1, len(margins) + 1, eager=True),
        "predicted": inert(pl.Series([None, *predicted.levels], dtype=pl.String)).gather(predicted.codes + 1),
        "decided": predicted.codes >= 0,
        "margin": margins.astype("float32"),
    }
    with whole_file(path) as draft, draft.open("wb") as file:
        pl.DataFrame(columns).write_csv(file)
    if not len(ids):
        say(
            "Note: The table has no ids, so the column `id` holds each row's number, from 1. To use ids, set schema.id."
        )
    for note in next((reply.notes for reply in replies if reply.notes), ()):
        say(f"Note{', on one part of the objects' if len(replies) > 1 else ''}: {printable(note)}")
    print(f"Wrote the classes of {len(margins):,} objects to {path}; {(predicted.codes < 0).sum():,} are undecided.")
