"""The handlers, as the commands reach them with --data."""

import json
import re
from inspect import signature

import numpy as np
import polars as pl
import pytest

from s2cfcm_common.errors import InputError
from s2cfcm_proto.v1 import node_pb2 as wire
from s2cfcm_site.services import classifying, options
from s2cfcm_site.services.client import Direct
from s2cfcm_site.services.statuses import status_of
from s2cfcm_site.tables import table_from_data
from s2cfcm_site.toolbox.genetic_clustering import SearchSettings
from s2cfcm_site.toolbox.lattice import lattice_peaks
from s2cfcm_site.toolbox.subtractive import subtractive_peaks


@pytest.fixture
def node(command, workspace):
    return lambda tool, *arguments: command("node", tool, "--data", workspace.data, *arguments)


@pytest.fixture(autouse=True)
def _in_the_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("tool", ["Mountain", "Search", "Scales", "Train"])
def test_every_option_is_a_field_of_its_request(tool):
    fields = getattr(wire, f"{tool}Request").DESCRIPTOR.fields_by_name
    assert set(fields) == set(getattr(options, f"{tool}Options").model_fields)


def test_subtractive_peaks_of_iris(node, iris):
    peaks = json.loads(node("mountain", "--json"))["peaks"]
    assert [peak["id"] for peak in peaks] == ["f78", "f7", "f112", "f93"]
    assert peaks[0]["centre"] == list(iris.row(78)[:4])


def test_lattice_peaks_of_iris_petals(node):
    keys = ["standardise=false", "low=[0,0]", "high=[7,3]", "resolution=[71,31]", "alpha=4", "beta=1"]
    sets = [f"--set={key}" for key in (*keys, "schema.ignore=[sepal, sepal width]")]
    peaks = json.loads(node("mountain", "--method=lattice", "--clusters=3", "--json", *sets))["peaks"]
    np.testing.assert_allclose([peak["centre"] for peak in peaks], [[1.4, 0.2], [4.5, 1.5], [5.6, 2.2]])
    np.testing.assert_allclose([peak["height"] for peak in peaks], [28.576, 16.445, 5.363], atol=1e-3)


def test_search_reaches_the_published_objective(node):
    found = json.loads(node("search", "--clusters=3", "--fitness=objective", "--set=standardise=false", "--json"))
    assert found["fitness"] == pytest.approx(60.50571, abs=1e-3)
    assert sorted(int(cluster["objects"]) for cluster in found["clusters"]) == [40, 50, 60]


def test_categories_and_missing_cells_are_clustered(node, workspace):
    workspace.data.write_text("size,coat\n" + "1,short\n1.2,short\n,short\n9,long\n9.2,\n9.4,long\n" * 5)
    found = json.loads(node("search", "--clusters=2", "--json"))
    assert found["coordinates"] == ["size", "coat = long", "coat = short"]
    np.testing.assert_allclose(sorted(c["centre"] for c in found["clusters"]), [[1.1, 0, 1], [9.2, 1, 0]], atol=0.05)


def test_hierarchies_reach_the_search_for_scales(node, workspace, tmp_path):
    workspace.data.write_text("town,age,label\n" + "Oslo,1,n\nBergen,30,n\nLund,1,s\nMalmö,30,s\n" * 3)
    steps = "hierarchies={town: [{Norway: [Oslo, Bergen], Sweden: [Lund, Malmö]}], age: [[18]]}"
    assert "Features kept: 1 of 2" in node("scales", "--name=coarse", "--set", steps, "--set=search=stepwise")
    assert "Norway" in (tmp_path / "stored_scales/coarse.yaml").read_text()


def test_a_model_is_stored_and_used_by_name(node, iris, tmp_path):
    node("train", "--name=kinds", "--margin=3")
    node("classify", "--model=kinds", "--out=classes.csv")
    found = pl.read_csv(tmp_path / "classes.csv")
    assert found["id"].equals(iris["id"])
    assert (found["decided"] == (found["margin"] >= 3)).all()
    assert 0 < found["predicted"].null_count() == (~found["decided"]).sum() < 30
    assert (found["predicted"] == iris["label"]).all()
    with pytest.raises(InputError, match="overwrite"):
        node("train", "--name=kinds")
    assert "pairwise" in node("train", "--name=kinds", "--overwrite", "--scheme=pairwise")


def test_training_on_a_run_follows_its_memberships(node, command, iris, workspace, tmp_path):
    iris.drop("label").write_csv(workspace.data)
    command("cluster", workspace.data, "--out=run", "--clusters=3")
    node("train", "--name=groups", "--run=run")
    node("classify", "--model=groups", "--out=classes.csv")
    clusters = pl.read_csv(tmp_path / "run/memberships.csv")["cluster"]
    assert (pl.read_csv(tmp_path / "classes.csv")["predicted"] == clusters).mean() > 0.97
    iris.reverse().write_csv(workspace.data)
    with pytest.raises(InputError, match="other objects"):
        node("train", "--name=stale", "--run=run")


def status(call, *arguments):
    with pytest.raises(InputError) as failure:
        call(*arguments)
    code, details = status_of(failure.value)
    return f"{code.name}: {details}"


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (wire.MountainRequest(method="lattice", resolution=[200]), "INVALID_ARGUMENT.*subtractive"),
        (wire.MountainRequest(alpha=1), "INVALID_ARGUMENT.*lattice method"),
        (wire.MountainRequest(radius=float("nan")), "INVALID_ARGUMENT.*radius"),
        (wire.MountainRequest(low=[0]), "INVALID_ARGUMENT.*low and high"),
        (wire.SearchRequest(clusters=[5, 2]), "INVALID_ARGUMENT.*rising"),
        (wire.SearchRequest(coding="memberships", population=10**5), "INVALID_ARGUMENT.*refresh"),
        (wire.ScalesRequest(name="../x"), "INVALID_ARGUMENT.*no folder"),
        (wire.TrainRequest(), "INVALID_ARGUMENT.*name"),
        (wire.TrainRequest(name="/m"), "INVALID_ARGUMENT.*no folder"),
        (wire.TrainRequest(name="m", run=".."), "INVALID_ARGUMENT.*no folder"),
        (wire.TrainRequest(name="m", run="latest"), "NOT_FOUND.*no finished run"),
    ],
)
def test_bad_requests(workspace, request_, expected):
    assert re.match(expected, status(Direct(workspace).run, request_))
    assert not workspace.results.exists()


@pytest.mark.parametrize(
    ("table", "request_", "words"),
    [
        ("x\n1\n2\n", wire.TrainRequest(name="m"), "no labels"),
        ("x,label\n1,a\n2,a\n", wire.ScalesRequest(), "one class"),
        ("x,label\n1,a\n1,b\n", wire.TrainRequest(name="m"), "all equal"),
        ("x\n1\n1\n1\n", wire.MountainRequest(), "are equal"),
        ("x\n1\n1\n1\n", wire.SearchRequest(), "are equal"),
        ("", wire.MountainRequest(), "empty"),
    ],
)
def test_unsuitable_tables(workspace, table, request_, words):
    workspace.data.write_text(table)
    found = status(Direct(workspace).run, request_)
    assert found.startswith("FAILED_PRECONDITION")
    assert words in found


@pytest.fixture
def coats(workspace):
    workspace.data.write_text("size,coat,label\n" + "1,short,cat\n2,short,cat\n8,long,bear\n9,long,bear\n" * 3)
    Direct(workspace).run(wire.TrainRequest(name="m"))
    return Direct(workspace)


def test_plain_and_packed_batches_agree_however_they_are_cut(coats, monkeypatch):
    sizes, texts = [1.0, 9.0, np.nan, 8.0, 2.0], ["short", "LONG", "long", "", "striped"]
    columns = [wire.Column(name="Size", numbers=sizes), wire.Column(name="coat", texts=texts)]
    (plain,) = coats.classify([wire.ClassifyRequest(model="m", columns=columns)])
    assert [plain.classes[code] for code in plain.predicted] == ["cat", "bear", "bear", "bear", "cat"]
    monkeypatch.setattr(classifying, "_MAX_ROWS", 2)
    requests = list(classifying.requests_for("m", table_from_data(pl.DataFrame({"size": sizes, "coat": texts})), None))
    predicted, margins = classifying.unpacked(coats.classify(requests))
    assert (len(requests), predicted.codes.tolist()) == (3, plain.predicted)
    np.testing.assert_allclose(margins, plain.margins)


@pytest.mark.parametrize(
    ("column", "words"),
    [
        ({"name": "size", "numbers": [1, 2]}, "1 and 2 cells"),
        ({"name": "size", "numbers": [np.inf]}, "infinity"),
        ({"name": "size", "packed_numbers": b"123"}, "whole"),
        ({"name": "size", "packed_codes": b"\1\0\0\0", "levels": ["a"]}, "outside"),
        ({"name": "size", "texts": ["big"]}, "should hold numbers"),
        ({"name": "size"}, "one of"),
        ({"name": "COAT", "texts": ["long"]}, "twice"),
        ({"name": "mass", "numbers": [1]}, "lacks"),
    ],
)
def test_bad_batches(coats, column, words):
    request = wire.ClassifyRequest(model="m", columns=[{"name": "coat", "texts": ["long"]}, column])
    found = status(list, coats.classify([request]))
    assert found.startswith("INVALID_ARGUMENT")
    assert words in found


def test_the_defaults_are_the_tools_own():
    for method, tool in {"subtractive": subtractive_peaks, "lattice": lattice_peaks}.items():
        own = {key: signature(tool).parameters[key].default for key in options.METHOD_KEYS[method]}
        assert options.MountainOptions().model_dump(include=set(own)) == own
    keys = options.SearchOptions().model_dump(exclude={"standardise", "seed"})
    assert SearchSettings(**keys | {"clusters": tuple(keys["clusters"])}) == SearchSettings()


def test_a_folder_that_is_not_one_sites_results_leads_to_those_within(workspace, tmp_path):
    (tmp_path / "run/sites/north").mkdir(parents=True)
    (tmp_path / "run/sites/north/model.npz").touch()
    for folder, remedy in {"run": "Name one of .*north", "latest": "--run names the folder"}.items():
        with pytest.raises(InputError, match=remedy):
            workspace.model_copy(update={"run_folder": tmp_path / folder}).run_targets(folder, workspace.table())
