"""The handlers of the long calls. Each takes its request, and returns the last update."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from s2cfcm_common.clustering.objects import Progress
from s2cfcm_common.errors import InputError
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.classifying import described
from s2cfcm_site.services.options import (
    METHOD_KEYS,
    MountainOptions,
    ScalesOptions,
    SearchOptions,
    TrainOptions,
    options_of,
)
from s2cfcm_site.services.points import FeatureMatrix
from s2cfcm_site.services.workspace import ToolWorkspace, ids_of
from s2cfcm_site.toolbox import genetic_clustering
from s2cfcm_site.toolbox.discriminants.targets import Targets
from s2cfcm_site.toolbox.lattice import lattice_peaks
from s2cfcm_site.toolbox.scales.search import search_scales
from s2cfcm_site.toolbox.subtractive import subtractive_peaks

LongRequest: TypeAlias = wire.MountainRequest | wire.SearchRequest | wire.ScalesRequest | wire.TrainRequest


def mountain(workspace: ToolWorkspace, request: wire.MountainRequest, progress: Progress) -> wire.Update:
    options = options_of(request, MountainOptions)
    table = workspace.table()
    points = FeatureMatrix.of(table, options.standardise)
    keys = options.model_dump(include=METHOD_KEYS[options.method], exclude_none=True)
    if options.resolution and len(options.resolution) == 1:
        keys["resolution"] = options.resolution[0]
    if options.low or options.high:
        if not len(options.low or ()) == len(options.high or ()) == len(points.names):
            raise InputError(f"Give low and high a number for each of the {len(points.names)} coordinates.")
        keys["bounds"] = points.inward(np.array([options.low, options.high])).T
    find = lattice_peaks if options.method == "lattice" else subtractive_peaks
    found = find(points.rows, count=options.clusters, seed=options.seed, progress=progress, **keys)
    ids = [""] * len(found.heights) if found.rows is None else ids_of(table).gather(found.rows).to_list()
    peaks = (
        wire.Peaks.Peak(centre=centre, height=height, id=name)
        for centre, height, name in zip(points.outward(found.centres), found.heights, ids, strict=True)
    )
    result = wire.Peaks(coordinates=points.names, peaks=peaks, exact=found.exact)
    return wire.Update(done=1, peaks=result, notes=table.notes)


def search(workspace: ToolWorkspace, request: wire.SearchRequest, progress: Progress) -> wire.Update:
    options = options_of(request, SearchOptions)
    keys = options.model_dump(exclude={"standardise", "seed"}, exclude_none=True)
    keys["clusters"] = (options.clusters[0], options.clusters[-1])
    settings = genetic_clustering.SearchSettings(**keys)
    table = workspace.table()
    points = FeatureMatrix.of(table, options.standardise)
    found = genetic_clustering.search(points.rows, settings, seed=options.seed, progress=progress)
    centres = points.outward(found.model.centres)
    sizes = np.bincount(found.model.labels(points.rows), minlength=len(centres)).tolist()
    result = wire.Clustering(
        coordinates=points.names,
        clusters=(wire.Clustering.Cluster(centre=c, objects=size) for c, size in zip(centres, sizes, strict=True)),
        m=found.model.m,
        fitness=found.fitness,
        history=found.history,
    )
    return wire.Update(done=1, clustering=result, notes=table.notes)


def scales(workspace: ToolWorkspace, request: wire.ScalesRequest, progress: Progress) -> wire.Update:
    options = options_of(request, ScalesOptions)
    if options.name is not None:
        workspace.free_place("scales", options.name, options.overwrite)  # fail before the long work
    table = workspace.table(scaled=False)  # what is found replaces the present scales
    found = search_scales(table, options, progress)
    levels = (wire.ChosenScales.Level(feature=f, level=at, finest=found.heights[f]) for f, at in found.levels.items())
    result = wire.ChosenScales(levels=levels, granularity=found.granularity, score=found.score, required=found.required)
    if options.name is not None:
        path = workspace.free_place("scales", options.name, options.overwrite)  # again: time has passed
        found.save(path)
        result.file = str(path)
    return wire.Update(done=1, scales=result, notes=table.notes)


def train(workspace: ToolWorkspace, request: wire.TrainRequest, progress: Progress) -> wire.Update:
    from s2cfcm_site.toolbox.discriminants import training  # its solvers are slow to import

    options = options_of(request, TrainOptions)
    workspace.free_place("models", options.name, options.overwrite)  # fail before the long work
    table = workspace.table()
    targets = Targets.of_labels(table) if options.run is None else workspace.run_targets(options.run, table)
    model = training.train(table, options, targets, progress)
    predicted = model.classify(table).predicted.codes[targets.objects]
    model = replace(model, scales=workspace.table_schema.scales)
    path = workspace.free_place("models", options.name, options.overwrite)  # again: time has passed
    model.save(path)
    result = described(model, path)
    result.training.objects = len(predicted)
    result.training.right = int((predicted == targets.shares.argmax(1)).sum())
    result.training.undecided = int((predicted < 0).sum())
    return wire.Update(done=1, classifier=result, notes=(*table.notes, *model.notes))


_HANDLERS: dict[type, Callable[[ToolWorkspace, Any, Progress], wire.Update]] = {
    wire.MountainRequest: mountain,
    wire.SearchRequest: search,
    wire.ScalesRequest: scales,
    wire.TrainRequest: train,
}


def handle(workspace: ToolWorkspace, request: LongRequest, progress: Progress) -> wire.Update:
    return _HANDLERS[type(request)](workspace, request, progress)
