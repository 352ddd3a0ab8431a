"""Classify over gRPC beside the direct call, and a round's pass beside a long call."""

import argparse
import socket
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from s2cfcm_common.kernels import passes
from s2cfcm_common.kernels.compiler import one_blas_thread
from s2cfcm_common.kernels.tiles import Tiles
from s2cfcm_common.settings.services import Services
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services.classifying import requests_for, unpacked
from s2cfcm_site.services.client import Remote, connected
from s2cfcm_site.services.listener import listening
from s2cfcm_site.services.workspace import ToolWorkspace
from s2cfcm_site.tables import Coded, Table, table_from_data
from s2cfcm_site.toolbox.discriminants import Discriminant
from s2cfcm_site.toolbox.discriminants.training import train
from timing import best_seconds, show

SHAPES = ((4, 3), (16, 10), (64, 10))  # features, classes


def blobs(objects: int, features: int, classes: int) -> tuple[np.ndarray, np.ndarray]:
    """Column by column in memory, as a table read from a file is."""
    rng = np.random.default_rng(0)
    centres, labels = rng.normal(size=(classes, features)), rng.integers(classes, size=objects)
    return np.asfortranarray(centres[labels] + rng.normal(size=(objects, features))), labels


def directly(model: Discriminant, table: Table) -> Coded:
    return model.classify(table).predicted


def remotely(node: Remote, name: str, table: Table) -> Coded:
    return unpacked(node.classify(requests_for(name, table, None)))[0]


def classifying(node: Remote, workspace: ToolWorkspace, objects: int) -> None:
    rows = []
    for features, classes in SHAPES:
        values, labels = blobs(objects * 16 // max(features, 16), features, classes)
        model, table = train(table_from_data(values[:2000], labels[:2000])), table_from_data(values)
        model.save(workspace.place("models", name := f"model{features}"))
        jobs = {"direct": partial(directly, model, table), "gRPC": partial(remotely, node, name, table)}
        if not np.array_equal(jobs["direct"]().codes, jobs["gRPC"]().codes):
            raise SystemExit("The two ways disagree.")
        direct, remote = best_seconds(jobs).values()
        rows.append([f"{table.rows:,} × {features}", classes, 1000 * direct, 1000 * remote, remote / direct])
    show("Classify, with packing and mutual TLS", ["batch", "classes", "direct ms", "gRPC ms", "ratio (aim ≤ 3)"], rows)


def beside_a_call(node: Remote, objects: int) -> None:
    values, _ = blobs(objects, 16, 10)
    tiles, rule = Tiles.of(np.ascontiguousarray(values)), passes.Power(values[:10].copy(), 2.0)
    job = {"passes": lambda: [passes.sums(tiles, rule) for _ in range(20)]}
    alone = best_seconds(job)["passes"]
    call = node.stub.Search(wire.SearchRequest(generations=10**4, patience=10**4))
    next(update for update in call if update.done)
    beside = best_seconds(job)["passes"]
    call.cancel()
    show("A site's pass", ["alone ms", "beside a search ms", "ratio"], [[50 * alone, 50 * beside, beside / alone]])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--objects", type=int, default=1_000_000)
    objects = parser.parse_args().objects
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with tempfile.TemporaryDirectory() as name, one_blas_thread():
        workspace = ToolWorkspace(data=Path(name, "site.parquet"), results=Path(name))
        pl.DataFrame(blobs(objects // 5, 16, 10)[0], orient="row").write_parquet(workspace.data)
        services = Services(listen=f"127.0.0.1:{port}", credentials=Path(name, "operators"))
        with listening(services, workspace), connected(services) as node:
            classifying(node, workspace, objects)
            beside_a_call(node, objects)


if __name__ == "__main__":
    main()
