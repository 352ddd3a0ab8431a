import json
from pathlib import Path

import jsonschema
import pytest
import yaml
from typer.testing import CliRunner

from s2cfcm.commands import app
from s2cfcm.experiments.sources import Sources
from s2cfcm.experiments.trials import list_trials
from s2cfcm_common.errors import InputError
from s2cfcm_common.settings.experiment import Experiment
from s2cfcm_common.settings.loading import dump, load
from s2cfcm_common.settings.sweeps import load_design

EXAMPLES = sorted((Path(__file__).parents[2] / "examples").glob("*.yaml"))
SPLIT = "layout: rows\nsplit: {data: blobs.csv}\n"


def mistakes(path, *overrides):
    with pytest.raises(InputError) as refusal:
        list_trials(load_design(path, overrides), Sources())
    return str(refusal.value).replace(f"{path}, ", "").splitlines()


def test_scalars_are_read_as_their_settings_ask(write):
    text = "layout: rows\ntolerance: 1e-5\nsites:\n- {name: no, data: a.csv}\n- {name: 007, data: ../b.csv}\n"
    path = write(text)
    experiment = load(path, Experiment, ["model.selectivity=2", "sites.1.data=c.csv"])
    assert (experiment.tolerance, experiment.model.selectivity) == (1e-5, 2)
    assert [(s.name, s.data) for s in experiment.sites] == [
        ("no", path.parent / "a.csv"),
        ("007", path.parent / "c.csv"),
    ]


def test_every_mistake_is_reported_at_once_with_its_line(write):
    found = mistakes(
        write(
            "layout: columns\n"
            "repeat: 3\n"
            "split:\n"
            "  data: blobs.csv\n"
            "  labeled: 0.1\n"
            "  skew: 0.5\n"
            "seed: 1\n"
            "seed: 2\n"
            "compare: [alone, pool]\n"
            "sweep:\n"
            "  model.selectivty: [1, 2]\n"
            "  tolerance:\n"
            "    - 0.1\n"
            "    - -1\n"
        ),
        "max_rounds=many",
    )
    expected = [
        "line 2: repeat: unknown key. Did you mean 'repeats'?",
        "line 5: split.labeled: unknown key. Did you mean 'labelled'?",
        "line 6: split.skew: applies only to the rows layout",
        "line 8: the key 'seed' appears twice",
        "line 9: compare.1: should be 'alone', 'pooled'",
        "line 11: model.selectivty: unknown key. Did you mean 'selectivity'?",
        "line 14: tolerance: should be greater than 0",
        "--set max_rounds=many: max_rounds: should be a valid integer",
    ]
    assert len(found) == len(expected)
    for start in expected:
        assert any(line.startswith(start) for line in found), start


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("layout: rows", "this key or `split` is required"),
        ("- a list", "expected lines of `key: value`"),
        ("layout: rows\nsplit: {data: [", "not valid YAML"),
        ("layout: rows\nsplit: blobs.csv", "line 2: split: should be lines of `key: value`"),
        ("layout: rows\nsplit: {data: digit}", "or name one of iris"),
        ("layout: rows\nsites:\n- {name: a, data: gone.csv}", "line 3: sites.0.data: there is no file"),
        (SPLIT + "sites: [{name: a, data: blobs.csv}]", "Keep one of the two"),
        (SPLIT + "model.selectivity: 2", "Write each part on a line of its own"),
        (SPLIT + "sweep: [1]", "should give each key a list"),
        (SPLIT + "sweep: {seed: []}", "should be a list of values"),
        (SPLIT + "sweep: {repeats: [1, 2]}", "cannot be swept"),
        (SPLIT + "sweep: {model: [{}], model.metric: [diagonal]}", "inside another swept key"),
        (SPLIT + "sweep: {layout.x: [1]}", "line 3: layout.x: there is no such place"),
        (SPLIT + "sweep: {split.sites: [2, 301]}", "line 3: split.sites: 301 sites cannot share 300 objects"),
        (SPLIT + "variants: {more: {split.labelled: 1}}", "can change only the method"),
        (SPLIT + "variants: {alone: {clusters: 4}}", "Rename it"),
        (SPLIT + "variants:\n  v: {model.metrik: x}", "line 4: model.metrik: unknown key. Did you mean 'metric'?"),
        (SPLIT + "schema: {label: ''}", "has no labels"),
        ("layout: rows\nsplit: {data: blobs.csv, faults: [{sites: [5]}]}", "there is no site 5"),
        ("layout: rows\nsplit: {data: blobs.csv, sites: 3, sizes: [1, 2]}", "2 entries for 3 sites"),
        ("layout: rows\nsplit: {data: blobs.csv, by: town, labels_at: [4]}", "from 1 to 3"),
        ("layout: columns\nsplit: {data: blobs.csv, features: [[a*], [c*]]}", "nothing matches 'c*'"),
        ("layout: columns\nsplit: {data: blobs.csv, faults: [{scrambled: 1}]}", "Use `misjoined`"),
        ("layout: columns\nsplit: {data: blobs.csv, faults: [{sites: [2], wrong_labels: 1}]}", "have no labels"),
        ("layout: columns\nsplit: {data: blobs.csv}\ncompare: [induced]", "line 3: compare: `induced` needs the rows"),
    ],
)
def test_one_mistake_makes_one_line(write, text, words):
    (line,) = mistakes(write(text))
    assert words in line


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (SPLIT + "sweep:\n" + "".join(f"  k{k}: {list(range(50))}\n" for k in range(40)), "countless combinations"),
        (SPLIT + "repeats: 200000\ncompare: [alone]", "400,000 trials"),
        ("a0: &a0 [x, x]\n" + "".join(f"a{k + 1}: &a{k + 1} [{f'*a{k}, ' * 9}]\n" for k in range(9)), "Shorten"),
        ("a: &a [*a]", "Shorten"),
        ("- " * 500_000, "Shorten"),
        ("#" * (1 << 21), "larger than 1 MiB"),
    ],
    ids=["sweep", "trials", "aliases", "cycle", "depth", "bytes"],
)
def test_absurd_files_are_refused(write, text, words):
    assert words in mistakes(write(text))[-1]


def test_a_sweep_is_every_combination(write):
    path = write(
        SPLIT + "sweep:\n  split: {faults.0.noise: [0, 1e-1]}\n  clusters: [3, null]\n  method: [induced, joint]"
    )
    design = load_design(path)
    assert design.methods == ("induced", "joint")
    found = [(s.study.split.faults[0].noise, s.study.clusters) for s in design.settings]
    assert found == [(0, 3), (0, "auto"), (0.1, 3), (0.1, "auto")]
    assert design.settings[2].values == {"split.faults.0.noise": 0.1, "clusters": 3}
    pinned = load_design(path, ["clusters=5", "sweep.split.sites=[2, 3]"])
    assert pinned.swept == ["split.faults.0.noise", "split.sites"]
    assert {s.study.clusters for s in pinned.settings} == {5}


def test_the_resolved_file_means_the_same_from_anywhere(write, tmp_path):
    design = load_design(
        write(
            "layout: rows\nrepeats: 2\ncompare: [joint, alone]\nvariants: {v: {model: {metric: diagonal}}}\n"
            "sweep: {split.data: [blobs.csv, iris], model: [{}, {selectivity: 1}], schema.label: [null, 'null']}"
        )
    )
    moved = tmp_path / "elsewhere" / "experiment.yaml"
    moved.parent.mkdir()
    moved.write_text(dump(design.resolved()))
    again = load_design(moved)
    assert again.resolved() == design.resolved()
    assert again.methods == design.methods == ("joint", "alone", "v")
    for ours, theirs in zip(design.settings, again.settings, strict=True):
        assert ours.study.written() == theirs.study.written()
        assert ours.variants["v"].written() == theirs.variants["v"].written()


@pytest.fixture(scope="module")
def schema():
    return jsonschema.Draft202012Validator(json.loads(CliRunner().invoke(app, ["schema"]).stdout))


@pytest.mark.parametrize("path", EXAMPLES, ids=lambda path: path.stem)
def test_examples_fit_the_schema_and_run(path, schema):
    schema.validate(yaml.safe_load(path.read_bytes()))
    schema.validate(load_design(path).resolved())
    # With fewer objects, no class would have enough labels to be named.
    last = list_trials(load_design(path, ["split.objects=700", "repeats=1"]), Sources())[-1].run()
    assert last.error == ""
    assert last.scores["accuracy"] > 0.2


def test_the_schema_rejects_what_loading_does(schema):
    schema.check_schema(schema.schema)
    assert not schema.is_valid({"layout": "rows", "split": {"data": "iris", "labelled": 2}})
    assert not schema.is_valid({"layout": "rows", "repeat": 2})
